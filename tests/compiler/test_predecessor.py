"""Which release a new one follows, when a clone has unpushed ones or no listed key vouches for the last."""

import base64
import json

import pytest

from support import binding, operation, payload_of, tool
from support.released import BROKEN, FILE, Team

GLOBEX = "bindings/globex/a.yaml"
ORDERS = tool(operations=[operation(), operation("count", http={"path": "/count"})])


@pytest.fixture
def team(tmp_path):
    team = Team(tmp_path)
    team.push({FILE: ORDERS})
    team.publish("--first")
    return team


def state(team, repo=None):
    """Who has a binding, and what is halted, in the manifest that a clone wrote last."""
    payload = payload_of(team.manifest(repo=repo))
    return [row["org"] for row in payload["bindings"]], payload["tools"][-1]["disabled_operations"]


def listed(team):
    result = team.clone().run("releases", "--format", "json")
    assert result.exit_code == 0, result.output
    return [(each["sequence"], each["kind"]) for each in json.loads(result.stdout)["releases"]]


def try_out(team, *options):
    team.main.git("switch", "--quiet", "-c", "trial")
    team.main.commit({GLOBEX: binding()})
    team.publish("--no-push", *options)
    team.main.git("switch", "--quiet", "main")


@pytest.mark.parametrize("command", ["halt", "renew", "publish"])
def test_a_trial_is_never_pushed_and_a_halt_made_on_top_of_it_is(team, command):
    try_out(team)
    team.halt("orders-api", "count", "--no-push")
    result = (
        team.halt("orders-api", "search") if command == "halt" else team.attempt(*["--renew"] * (command == "renew"))
    )
    assert "unpushed release 2, 3 is left out" in result.stderr, result.output
    assert state(team) == (["acme"], ["count", "search"] if command == "halt" else ["count"])
    assert listed(team) == [(3, command), (1, "publish")]
    assert "there is no release 2" in team.main.run("rollback", "--to", 2).stderr


def test_a_halt_pushes_no_trial_of_the_first_release(tmp_path):
    team = Team(tmp_path)
    try_out(team, "--first")
    assert "not pushed" in team.halt("orders-api").stdout
    assert team.main.git("ls-remote", "origin", "registry-releases") == ""


def test_an_unpushed_lift_is_not_pushed_along(team):
    team.halt("orders-api", "count")
    team.halt("orders-api", "count", "--lift", "--no-push")
    team.publish()
    assert state(team) == (["acme"], ["count"])


def test_a_local_halt_outlives_other_clones_releases_and_an_inherited_one_does_not_return(team):
    team.halt("orders-api", "search")
    team.halt("orders-api", "count", "--no-push")
    team.halt("orders-api", "search", "--lift", repo=team.clone())
    team.publish()
    assert state(team) == (["acme"], ["count"])


def test_a_remote_that_was_set_back_does_not_undo_what_this_clone_pushed(team):
    team.push({"bindings/acme/a.yaml": None})
    team.publish()
    team.main.git("push", "--quiet", "--force", "origin", "registry-releases~1:registry-releases")
    team.halt("orders-api", "count")
    assert (state(team), team.releases()) == (([], ["count"]), 3)


def test_a_halt_passes_over_what_only_a_retired_key_signed_and_keeps_its_halts(team):
    stale, new = team.clone(), team.new_key("next")
    team.push({})
    assert "added the key next.pub" in team.attempt("--key", new).stdout
    team.push({GLOBEX: binding(), "tools/b.yaml": tool("b", endpoint="https://b.example.com")})
    team.publish()
    team.halt("orders-api", "count")
    team.push({"keys/release.pub": None})
    for refused in (team.attempt("--renew", key=new), team.halt("orders-api", "count", "--lift", key=new)):
        assert "no key in the registry's keys/ signed" in refused.stderr
    assert "no signing key is listed" in team.halt("orders-api", repo=stale).stderr
    result = team.halt("b", key=new, repo=stale)
    assert "no listed key vouches for what follows release 2" in result.stderr, result.output
    assert state(team, stale) == (["acme"], ["count"])
    assert "retired the key release.pub" in team.attempt(key=new, now="2026-01-12").stdout
    assert state(team)[0] == ["acme", "globex"]
    assert listed(team) == [(6, "publish"), (5, "halt"), (2, "publish"), (1, "publish")]


@pytest.mark.parametrize("options", [[], ["--depth=1"]])
def test_a_garbled_key_file_stands_for_the_key_that_it_held(team, options):
    team.push({"keys/release.pub": "<<<<<<< HEAD\n"})
    clone = team.clone(*options)
    assert team.halt("orders-api", "count", repo=clone).exit_code == 0
    assert state(team, clone) == (["acme"], ["count"])


def test_a_key_that_was_deleted_does_not_return_as_a_garbled_file(team):
    team.push({"keys/release.pub": None})
    team.push({"keys/release.pub": "text"})
    assert (team.halt("orders-api").exit_code, team.releases()) == (1, 1)


@pytest.mark.parametrize(("branch", "exit_code"), [("main", 1), ("retire", 0)])
def test_a_key_is_retired_by_a_commit_on_the_default_branch_even_before_it_is_pushed(team, branch, exit_code):
    team.main.git("checkout", "--quiet", "-B", branch)
    team.main.commit({"keys/release.pub": None})
    assert team.halt("orders-api").exit_code == exit_code


def test_publish_and_releases_say_who_gained_and_who_lost(team):
    team.push({GLOBEX: binding(), "bindings/acme/a.yaml": None})
    lines = [
        "  widens   orders-api in prod: globex may now call search (READ_ONLY), count (READ_ONLY)",
        "  narrows  orders-api in prod: acme may no longer call search, count",
    ]
    assert team.attempt().stdout.splitlines()[-3:-1] == lines
    assert team.clone().run("releases").stdout.splitlines()[2:4] == lines
    assert "widens" not in team.attempt().stdout


def callable_at(team, sequence):
    result = team.clone().run("access", "--release", sequence, "--format", "json")
    return sorted((each["org"], each["operation"]) for each in json.loads(result.stdout)["permissions"])


@pytest.mark.parametrize(
    ("revocation", "left"),
    [
        ({GLOBEX: None}, [("acme", "search")]),
        ({GLOBEX: binding(constraints={"rateLimitPerHour": 1})}, [("acme", "search")]),
        ({FILE: ORDERS | {"disabled_operations": ["search"]}}, []),
        ({}, [("acme", "search"), ("globex", "search")]),
    ],
)
def test_a_halt_gives_back_nothing_that_a_release_which_it_passes_over_revoked(team, revocation, left):
    new = team.new_key("next")
    team.push({GLOBEX: binding()})
    team.attempt("--key", new)
    team.push(revocation)
    team.publish()
    team.push({"keys/release.pub": None})
    result = team.halt("orders-api", "count", key=new, repo=team.clone("--depth=1"))
    assert ("stopped until the next publish" in result.stdout) == bool(revocation), result.output
    assert team.attempt("--renew", key=new).exit_code == 0
    assert callable_at(team, 4) == callable_at(team, 5) == left
    team.push({GLOBEX: binding(), FILE: ORDERS})
    team.attempt(key=new, now="2026-01-12")
    assert callable_at(team, 6) == [("acme", "search"), ("globex", "search")]
    assert ("its files would give that back" in team.main.run("rollback", "--to=4").output) == bool(revocation)


def pass_over(team, *changes):
    """Release each change by the old key alone, retire that key, and halt. Gives the new key."""
    new = team.new_key("next")
    team.push({GLOBEX: binding()})
    team.attempt("--key", new)
    for change in changes:
        change()
    team.push({"keys/release.pub": None})
    assert team.halt("orders-api", "count", key=new, repo=team.clone("--depth=1")).exit_code == 0
    return new


def test_versions_go_on_from_the_merged_commits_of_releases_that_were_passed_over(team):
    def release(files):
        return lambda: (team.push(files), team.publish())

    def from_a_branch():
        team.main.git("switch", "--quiet", "-c", "unreviewed")
        team.main.commit({FILE: tool(operations=[operation("dump")])})
        team.publish()
        team.main.git("switch", "--quiet", "main")

    third = tool(operations=[operation("find")])
    new = pass_over(team, release({FILE: BROKEN}), release({FILE: third, GLOBEX: binding(major=2)}), from_a_branch)
    assert team.attempt("--renew", key=new).exit_code == 0
    assert team.main.run("plan", "--now=2026-01-12").exit_code == 0
    payload = team.publish(key=new, now="2026-01-12")
    assert [(row["version"], row["operations"][0]["name"]) for row in payload["tools"]] == [
        ("1.1.0", "search"),
        ("2.0.0", "search"),
        ("3.0.0", "find"),
    ]
    assert "passed_over" not in payload["meta"]["release"]


@pytest.mark.parametrize("revocation", [{GLOBEX: None}, {FILE: ORDERS | {"disabled_operations": ["search"]}}])
def test_a_rollback_says_that_it_gives_back_what_the_last_release_withholds(team, revocation):
    pass_over(team, lambda: (team.push(revocation), team.publish()))
    result = team.main.run("rollback", "--to=2", "--orgs", "--now=2026-01-12")
    assert "globex may now call search" in result.stdout, result.output


def test_a_manifest_that_no_key_ever_signed_revokes_nothing(team):
    forger = team.clone("--branch=registry-releases")
    file = forger.path / "prod.manifest.json"
    payload = json.dumps(payload_of(file) | {"sequence": 2, "bindings": []}).encode()
    file.write_text(json.dumps(json.loads(file.read_text()) | {"payload": base64.b64encode(payload).decode()}))
    forger.git("commit", "--quiet", "-am", "Forge")
    forger.git("push", "--quiet")
    result = team.halt("orders-api", "count", repo=team.clone("--depth=1"))
    assert (result.exit_code, "stopped until" in result.stdout) == (0, False), result.output
