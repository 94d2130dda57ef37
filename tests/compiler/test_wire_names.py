"""An operation's own wire name, from the file to the call."""

import json
from datetime import UTC, datetime

from registry_compiler.runtime import Registry
from support import Repo, binding, operation, tool

FILE = "tools/orders.yaml"
LONG = "list_" + "very_long_" * 5


def named(wire_name):
    return {FILE: tool(operations=[operation(LONG, **{"wire_name": wire_name} if wire_name else {})])}


def findings(repo):
    return [
        (each["rule"], each["line"]) for each in json.loads(repo.run("check", "--format=json").stdout)["diagnostics"]
    ]


def test_each_name_of_a_live_major_leads_to_the_operation(tmp_path):
    repo = Repo(tmp_path)
    repo.commit(named(None) | {"bindings/acme/orders.yaml": binding()}, date="2026-01-01")
    derived = repo.build(now="2026-01-01")["tools"][0]["operations"][0]["wire_name"]
    repo.commit(named("orders"), date="2026-01-02")
    assert [row["version"] for row in repo.build(now="2026-01-02")["tools"]] == ["1.1.0"]
    repo.commit(named("list-orders"), date="2026-01-03")
    assert [row["version"] for row in repo.build(now="2026-01-03")["tools"]] == ["1.1.0", "2.0.0"]
    repo.commit(named("find"), date="2026-01-04")
    repo.build(now="2026-01-04")
    keys, now = [repo.dist / "dev-key.pub"], datetime(2026, 1, 4, tzinfo=UTC)
    registry = Registry.load(repo.dist / "prod.manifest.json", keys, "prod", clock=lambda: now)
    assert [offer.name for offer in registry.tools_for("acme")] == ["find"]
    for name in ("find", "list-orders", derived):
        assert registry.resolve("acme", name) == ("orders-api", LONG)
    assert registry.resolve("globex", "find") == ("find", "")


def test_a_name_that_leaves_no_room_for_a_prefix_is_a_warning(tmp_path):
    repo = Repo(tmp_path).write({FILE: tool(operations=[operation("o" * 39)])})
    assert [rule for rule, _ in findings(repo)] == ["long-wire-name"]
    assert findings(repo.write({FILE: tool(operations=[operation("o" * 38)])})) == []
    assert findings(repo.write(named("short"))) == []


def test_a_name_is_unique_among_own_and_derived_names(tmp_path):
    other = tool("other", operations=[operation("a", wire_name="b")])
    for taken in ("b", "other__a"):
        repo = Repo(tmp_path).write(named(taken) | {"tools/other.yaml": other})
        assert [rule for rule, _ in findings(repo)] == ["wire-name-collision"]
