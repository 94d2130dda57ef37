"""Forks, partial clones and monorepos give the answers that a plain clone gives."""

import json
import re
import shutil

import pytest

from support import Repo, run, tool
from support.released import BROKEN, FILE, Team


@pytest.fixture
def team(tmp_path):
    team = Team(tmp_path)
    team.publish("--first")
    return team


def plan(repo):
    result = repo.run("plan", "--format", "json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def baseline_of(repo):
    return int(re.match(r"release (\d+)", plan(repo)["baseline"])[1])


@pytest.mark.parametrize("copies", [["--single-branch"], []], ids=["default branch only", "a stale copy"])
def test_a_fork_reads_and_halts_the_releases_of_upstream(team, copies):
    team.main.git("clone", "--quiet", "--bare", *copies, team.remote, team.folder / "fork.git")
    team.main.git("clone", "--quiet", team.folder / "fork.git", team.folder / "fork")
    fork = Repo(team.folder / "fork")
    fork.git("remote", "add", "upstream", team.remote)
    team.publish()
    if not copies:
        fork.git("fetch", "--quiet", "upstream")
    assert baseline_of(fork) == 2
    assert "pushed to upstream" in team.halt("orders-api", repo=fork).stdout
    assert team.releases() == 3


def test_a_single_branch_clone_follows_new_releases_and_works_offline(team):
    single = team.clone("--single-branch")
    assert baseline_of(single) == 1
    team.publish()
    single.git("fetch", "--quiet")
    assert baseline_of(single) == 2
    team.remote.rename(team.folder / "away")
    assert baseline_of(single) == 2


def test_what_a_sparse_checkout_leaves_out_is_not_removed(team):
    sparse = team.clone()
    sparse.git("sparse-checkout", "set", "registry/tools")
    assert not (sparse.registry / "bindings").exists()
    assert team.publish(repo=sparse)["bindings"] == team.publish()["bindings"] != []
    planned = plan(sparse.write({FILE: BROKEN}))
    assert ([each["affected_orgs"] for each in planned["tools"]], planned["bindings"]) == ([["acme"]], [])


@pytest.mark.parametrize("place", ["ops/registry", "ops/agent-tools"])
def test_commands_find_the_registry_from_any_folder_of_a_monorepo(repo, monkeypatch, place):
    repo.registry = repo.path / place
    (repo.path / "registry" / "app").mkdir()
    repo.commit({FILE: tool()})
    if place != "ops/registry":
        repo.commit({"registry.yaml": "name: ours"})
    for folder in (".", "registry/app", "ops", place, f"{place}/tools"):
        monkeypatch.chdir(repo.path / folder)
        assert "1 tool" in run("build", "--env", "prod").stdout, folder
        (repo.path / "ops/dist/prod.manifest.json").unlink()
    shutil.copytree(repo.registry, repo.path / "other" / repo.registry.name)
    monkeypatch.chdir(repo.path)
    result = run("check")
    assert (result.exit_code, f"several registries: {place}, other/" in result.stderr) == (2, True)
