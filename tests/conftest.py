import os

import pytest
from hypothesis import HealthCheck, settings

from support import Repo
from support.rule_coverage import RuleCoverage

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# The tests' repositories live for a second, so they need no upkeep and no wait for the disk.
QUICK_GIT = "[maintenance]\nauto = false\n[receive]\nautogc = false\n[core]\nfsync = none\n"


def pytest_configure(config):
    config.pluginmanager.register(RuleCoverage())


@pytest.fixture(autouse=True, scope="session")
def isolated_environment(tmp_path_factory):
    """Keep the user's git settings, caches and state, and the CI's own variables, out of every test."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("GIT_", "GITHUB_", "CI_", "REGISTRY_")):
                patch.delenv(name)
        git_config = tmp_path_factory.mktemp("git") / "config"
        git_config.write_text(QUICK_GIT)
        patch.setenv("GIT_CONFIG_GLOBAL", str(git_config))
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        for role in ("AUTHOR", "COMMITTER"):
            patch.setenv(f"GIT_{role}_NAME", "Test")
            patch.setenv(f"GIT_{role}_EMAIL", "test@example.com")
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "repo")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """With NO_SKIPS set, as in CI, a test that skips for want of a program fails. Data cannot be installed."""
    report = yield
    lacks_data = report.skipped and "CORPUS_DIR" in str(report.longrepr)
    if report.skipped and os.environ.get("NO_SKIPS") and not lacks_data:
        report.outcome = "failed"
        report.longrepr = f"skipped while NO_SKIPS is set: {report.longrepr}"
    return report
