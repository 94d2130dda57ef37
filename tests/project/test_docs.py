"""The docs' examples run, and their links lead somewhere."""

import re

import pytest
import yaml

from support import ROOT, payload_of
from support.pages import blocks, follow, shell
from support.released import BROKEN, FILE, Team

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("page", ["README.md", "docs/registry.md", "docs/guides.md"])
def test_the_examples_print_what_the_page_shows(page, tmp_path):
    follow(page, tmp_path)


def test_the_gitlab_jobs_plan_and_publish(tmp_path):
    (pipeline,) = (yaml.safe_load(text) for language, text in blocks("docs/pull-requests.md") if language == "yaml")
    team = Team(tmp_path)
    runner = team.clone()
    pushed_to = "https://publisher:t0ken@gitlab.test:8443/team/tools.git"
    (tmp_path / "gitconfig").write_text(f'[url "file://{team.remote}"]\ninsteadOf = {pushed_to}\n')
    tip = team.push({"bindings/acme/a.yaml": None})
    variables = {
        "GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig"),
        "REGISTRY_SIGNING_KEY": team.key.read_text(),
        "PUSH_TOKEN": "t0ken",
        "CI_DEFAULT_BRANCH": "main",
        "CI_SERVER_URL": "https://gitlab.test:8443",
        "CI_PROJECT_PATH": "team/tools",
        "FIRST": "--first",
    }
    for job in ("publish", "halt"):
        # GitLab flattens the list that an alias brings in.
        signing, *own = pipeline[job]["script"]
        shell("\n".join([*signing, *own]), runner.path, TOOL="orders-api", REASON="A test.", **variables)
    assert payload_of(team.manifest(repo=runner))["source"]["commit"] == tip
    assert "t0ken" not in (runner.path / ".git" / "config").read_text()
    runner.git("switch", "--quiet", "--detach")
    runner.commit({FILE: BROKEN})
    printed = shell("\n".join(pipeline["plan"]["script"]), runner.path, CI_MERGE_REQUEST_TARGET_BRANCH_NAME="main")
    assert (team.releases(), "1.0.0 -> 2.0.0" in printed) == (2, True)


def test_the_pre_commit_hook_checks_the_registry():
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_bytes())
    assert re.match(hook["files"], "registry/tools/a.yaml")
    assert hook["always_run"], "pre-commit would skip a commit that only deletes"
    assert shell(hook["entry"], ROOT) == "0 errors, 0 warnings\n"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page for page in PAGES[1:] if f"({page.relative_to(ROOT).as_posix()})" not in readme] == []
