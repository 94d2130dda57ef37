"""The docs' examples run, and their links lead somewhere."""

import json
import re
import shutil
import tomllib

import pytest
import yaml

from support import ROOT, binding, payload_of, run, tool
from support.pages import blocks, follow, shell
from support.released import BROKEN, FILE, Team
from support.stored_releases import Clone

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
RUNNABLE = ("registry", "access", "policies", "agents", "versions", "pull-requests", "releases", "keys", "auditing")


@pytest.mark.parametrize("page", RUNNABLE)
def test_the_examples_print_what_the_page_shows(page, tmp_path):
    """test_wheel.py runs the tutorial."""
    follow(f"docs/{page}.md", tmp_path)


def test_the_readmes_plans_are_those_of_the_example_registry(tmp_path):
    (setup,) = (text for language, text in blocks("README.md") if language == "sh")
    shutil.copytree(ROOT / "examples/customers", tmp_path / "clone/examples/customers")
    shell(setup.splitlines()[-1], tmp_path / "clone")
    follow("README.md", tmp_path / "try")


def test_the_changelogs_commands_take_a_repository_of_version_1_1_to_a_release_in_format_2(tmp_path):
    clone = Clone(ROOT / "tests/project/release1.1/releases.bundle", tmp_path)
    old = [clone.path / ".github/workflows/registry-publish.yml", clone.path / "schemas/tool.schema.json"]
    for path in old:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("of version 1.1")
    (commands,) = (text for _, text in blocks("CHANGELOG.md") if "registry-compiler init" in text)
    now = "2026-01-11"
    commands = commands.replace("git+URL@COMMIT", "git+https://git.test/rc@1a2b").replace(
        " plan ", f" plan --now {now} "
    )
    printed = shell(commands, clone.path)
    assert "Plan: 1 other change" in printed
    assert [path for path in old if path.read_text() == "of version 1.1"] == []
    clone.commit({}, now)
    clone.git("push", "--quiet")
    assert payload_of(clone.release("publish", now=now))["format_version"] == 2


def test_the_program_both_packages_and_the_changelog_have_one_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["version"]
    assert run("--version").stdout == f"registry-compiler, version {version}\n"
    assert json.loads((ROOT / "runtimes/typescript/package.json").read_bytes())["version"] == version
    assert f"\n## {version}\n" in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")


def test_the_plans_json_fields_are_all_explained(repo):
    page = (ROOT / "docs/json.md").read_text(encoding="utf-8")
    repo.commit({FILE: tool()})
    repo.write({FILE: BROKEN, "bindings/acme/a.yaml": binding(expires="2027-02-01"), "registry.yaml": {"name": "new"}})
    plan = json.loads(repo.run("plan", "--format", "json", "--now", "2027-01-01").stdout)
    for name in "permissions", "tools", "bindings", "settings", "sunsets", "expiries":
        row = re.search(rf"^\| `{name}` \| (.*)", page, re.MULTILINE)[1]
        assert set(re.findall(r"`(\w+)`", row)) == set(plan[name][0]), name
    assert [name for name in plan if f"`{name}`" not in page] == []


def test_the_gitlab_jobs_plan_and_publish(tmp_path):
    (text,) = (text for language, text in blocks("docs/pull-requests.md") if language == "yaml" and "GIT_DEPTH" in text)
    header, pipeline = yaml.safe_load_all(text)
    assert set(re.findall(r"inputs\.(\w+)", text)) == header["spec"]["inputs"].keys()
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
    }
    for job, action in (("publish", "first"), ("halt", "halt"), ("halt", "lift")):
        # GitLab flattens the list that an alias brings in.
        signing, *own = pipeline[job]["script"]
        shell("\n".join([*signing, *own]), runner.path, ACTION=action, TOOL="orders-api", REASON="A test.", **variables)
    assert payload_of(team.manifest(repo=runner))["source"]["commit"] == tip
    assert "t0ken" not in (runner.path / ".git" / "config").read_text()
    runner.git("switch", "--quiet", "--detach")
    runner.commit({FILE: BROKEN})
    printed = shell("\n".join(pipeline["plan"]["script"]), runner.path, CI_MERGE_REQUEST_TARGET_BRANCH_NAME="main")
    assert (team.releases(), "1.0.0 -> 2.0.0" in printed) == (3, True)


def test_the_pre_commit_hook_checks_the_registry():
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_bytes())
    assert re.match(hook["files"], "registry/tools/a.yaml")
    assert hook["always_run"], "pre-commit would skip a commit that only deletes"
    assert shell(hook["entry"], ROOT) == "0 errors, 0 warnings\n"


@pytest.mark.parametrize("page", [*PAGES, ROOT / "examples/customers/README.md"], ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    paths = re.findall(r"\]\(([^)#]+)\)", PAGES[0].read_text(encoding="utf-8"))
    assert set(PAGES[1:]) - {ROOT / path for path in paths} == set()


def test_no_page_installs_the_project_from_a_package_index():
    """Whoever registered the name there could run code on the reader's machine."""
    for page in [*PAGES, *(ROOT / "registry/tools").iterdir()]:
        for command in re.findall(
            r"(?:pipx?|tool) install\W+registry-compiler[^`\n]*", page.read_text(encoding="utf-8")
        ):
            assert " @ git+" in command, page


@pytest.mark.parametrize("page", ["CONTRIBUTING.md", "docs/architecture.md"])
def test_the_files_that_contributors_are_sent_to_exist(page):
    paths = re.findall(r"`([a-z_]+/[\w./]*)`", (ROOT / page).read_text(encoding="utf-8"))
    folders = (ROOT, ROOT / "src" / "registry_compiler")
    assert paths
    assert [path for path in paths if not any((folder / path).exists() for folder in folders)] == []
