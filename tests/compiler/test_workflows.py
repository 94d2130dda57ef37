"""`init`, and the shell steps of the workflows that it writes, run as GitHub would run them."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from support import PROGRAM, ROOT, Repo, need, run, tool
from support.released import BROKEN, FILE, Team

WORKFLOWS = ROOT / ".github" / "workflows"
# Keeps comments in a file, and answers the three calls that the workflow makes.
FAKE_GH = """#!/bin/bash
store="$RUNNER_TEMP/../comments.json"; last="${@: -1}"; [ -f "$store" ] || echo '[]' > "$store"
case "$*" in
  *--jq*) jq -r "$last" "$store"; exit ;;
  *POST*) edit='. + [{id: (length + 7), user: {login: "github-actions[bot]"}, body: $body}]' ;;
  *PATCH*/comments/7*) edit='.[0].body = $body' ;;
esac
updated=$(jq --rawfile body "${last#body=@}" "$edit" "$store") && echo "$updated" > "$store"
"""


def run_steps(name, repo, folder, context):
    """Run each shell step but the install, and return the exit status of each."""
    workflow = yaml.safe_load((WORKFLOWS / name).read_text())
    (job,) = workflow["jobs"].values()
    (folder / "temp").mkdir(exist_ok=True)
    (folder / "gh").write_text(FAKE_GH)
    (folder / "gh").chmod(0o755)
    runner = {
        "PATH": os.pathsep.join([str(folder), str(Path(PROGRAM).parent), os.environ["PATH"]]),
        "RUNNER_TEMP": str(folder / "temp"),
        "GITHUB_STEP_SUMMARY": str(folder / "summary.md"),
        "GITHUB_REPOSITORY": "team/tools",
        "GITHUB_BASE_REF": "main" if "pull" in name else "",
    }
    statuses = {}
    for step in job["steps"]:
        if "run" in step and step["name"] != "Install":
            own = {
                key: re.sub(r"\$\{\{ (\S+).*\}\}", lambda m: context[m[1]], value)
                for key, value in step.get("env", {}).items()
            }
            environment = os.environ | runner | workflow["env"] | own
            statuses[step["name"]] = subprocess.run(
                ["bash", "-e", "-c", step["run"]], cwd=repo.path, env=environment
            ).returncode
    return statuses


def pull_request(team, files, depth=()):
    """A detached trial merge, fetched as actions/checkout fetches it."""
    author = team.clone()
    author.git("switch", "--quiet", "-c", "work")
    author.commit(files)
    author.git("switch", "--quiet", "--detach", "main")
    author.git("merge", "--quiet", "--no-ff", "--no-edit", "work")
    author.git("push", "--quiet", "--force", "origin", "HEAD:refs/pull/1/merge")
    runner = Repo(team.folder / f"runner{team.clones}")
    runner.git("remote", "add", "origin", f"file://{team.remote}")
    branches = [] if depth else ["+refs/heads/*:refs/remotes/origin/*"]
    runner.git("fetch", "--quiet", *depth, "origin", *branches, "+refs/pull/1/merge:refs/remotes/pull/1/merge")
    runner.git("checkout", "--quiet", "--detach", "refs/remotes/pull/1/merge")
    return runner


def test_the_workflows_publish_then_plan_and_keep_one_comment(tmp_path):
    need("jq")
    team = Team(tmp_path)
    secrets = {"secrets.REGISTRY_SIGNING_KEY": team.key.read_text()}
    for first, status in (("", 1), ("yes", 0), ("", 0)):
        assert run_steps("registry-publish.yml", team.clone(), tmp_path, secrets | {"inputs.first": first}) == {
            "Publish": status
        }
    assert team.releases() == 2

    def review(files):
        context = {"github.token": "token", "github.event.pull_request.number": "1"}
        statuses = run_steps("registry-pull-request.yml", pull_request(team, files), tmp_path, context)
        return statuses, [comment["body"] for comment in json.loads((tmp_path / "comments.json").read_text())]

    assert review({}) == ({"Check": 0, "Plan": 0, "Comment": 0}, [])
    statuses, (comment,) = review({FILE: BROKEN})
    assert (statuses["Plan"], "1.0.0 → 2.0.0" in comment, "release 2" in comment) == (0, True, True)
    statuses, (comment,) = review({FILE: tool(timeout_ms=0)})
    assert (statuses, "### Errors" in comment) == ({"Check": 1, "Plan": 1, "Comment": 0}, True)
    assert (tmp_path / "summary.md").read_text().count("## Registry plan") == 3


def test_a_pull_requests_default_checkout_is_told_the_command_that_mends_it(tmp_path, monkeypatch):
    runner = pull_request(Team(tmp_path), {FILE: BROKEN}, ["--depth=1"])
    monkeypatch.setenv("GITHUB_BASE_REF", "main")
    result = runner.run("plan")
    assert result.exit_code == 2
    runner.git(*re.search("`git (.*?)`", result.stderr)[1].split())
    assert "1.0.0 -> 2.0.0" in runner.run("plan").stdout


@pytest.mark.parametrize("folder", ["registry", "ops/tools"])
def test_init_a_commit_and_build_work_straight_away(tmp_path, monkeypatch, folder):
    repo = Repo(tmp_path)
    repo.registry = Path(folder)
    monkeypatch.chdir(tmp_path)
    Path(".gitignore").write_text("notes")
    assert repo.run("init", "--source", "https://git.example.com/registry-compiler@v1").exit_code == 0
    repo.commit()
    assert (repo.build()["source"]["preview"], repo.git("status", "--porcelain")) == (False, "")
    assert repo.run("check").stdout == "0 errors, 0 warnings\n"
    for path in repo.registry.rglob("*.yaml"):
        assert (path.parent / path.read_text().split("\n")[0].partition("$schema=")[2]).is_file()
    written = Path(".github/workflows/registry-publish.yml").read_text()
    assert '"git+https://git.example.com/registry-compiler@v1"' in written
    assert f'REGISTRY: "{folder}"' in written


def test_init_overwrites_nothing_and_adds_no_examples_to_a_registry(repo, monkeypatch):
    monkeypatch.chdir(repo.path)
    repo.commit({FILE: tool()})
    run("init")
    Path(".github/workflows/registry-publish.yml").write_text("mine")
    repo.commit()
    assert "wrote" not in run("init").stdout
    assert (repo.git("status", "--porcelain"), len(repo.build()["tools"])) == ("", 1)


def test_actionlint_passes(repo, monkeypatch):
    monkeypatch.chdir(repo.path)
    run("init")
    files = [*WORKFLOWS.iterdir(), *Path(".github/workflows").iterdir()]
    result = subprocess.run([need("actionlint"), *files], capture_output=True, text=True)
    assert (result.returncode, result.stdout, len(files)) == (0, "", 5)
