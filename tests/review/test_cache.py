"""The cache never changes a result."""

import random
import shutil
import subprocess

import pytest

from registry_compiler.compiler.build import workspace
from registry_compiler.compiler.git import cache
from registry_compiler.compiler.releases import stored_release
from support import PROGRAM, binding, operation, run, tool
from support.released import BROKEN, FILE, Team

NOW = "2026-02-10"


def edit(chance):
    name = f"t{chance.randrange(6)}"
    contents = [
        tool(name, timeout_ms=chance.randint(1, 9), environment=["dev", "prod"]),
        tool(name, operations=[operation(required=["q"])], environment=["dev", "prod"]),
        tool(name, state="deprecated", overrides={"dev": {"timeout_ms": 1}}, environment=["dev", "prod"]),
    ]
    bindings = [binding(f"t{n}", constraints={"rateLimitPerHour": chance.randint(1, 2)}) for n in range(3)]
    return chance.choice([{f"tools/{name}.yaml": chance.choice(contents)}] * 4 + [{"bindings/acme/all.yaml": bindings}])


@pytest.fixture
def busy(repo):
    chance = random.Random(1)
    repo.commit(
        {f"tools/t{n}.yaml": tool(f"t{n}") for n in range(9)} | {"tools/loud.yaml": tool("loud", config={"a": 1})}
    )
    for day in range(1, 29):
        repo.commit(edit(chance), f"2026-01-{day:02}")
    repo.cache = repo.path / ".git" / "registry-compiler"
    return repo


def results(repo):
    return repo.build(now=NOW), repo.run("plan", "--now", NOW, "--format", "json", "--base", "HEAD").stdout


def without_cache(repo, tmp_path):
    shutil.move(repo.cache, tmp_path / "aside")
    found = results(repo)
    shutil.rmtree(repo.cache)
    shutil.move(tmp_path / "aside", repo.cache)
    return found


def test_results_are_the_same_warm_resumed_and_cold(busy, tmp_path):
    chance = random.Random(2)
    results(busy)
    others = [
        {"tools/t7.yaml": tool("t7", operations=[operation("a__search")])},
        {"tools/t8.yaml": None},
        {"bindings/acme/new.yaml": binding("t6")},
    ]
    for files in [*(edit(chance) for _ in range(4)), *others]:
        busy.write(files)
        assert results(busy) == without_cache(busy, tmp_path)
        if chance.random() < 0.5:
            busy.commit(date="2026-02-01")


def test_a_warm_plan_parses_only_what_it_needs_and_still_sees_a_collision(busy, monkeypatch):
    busy.commit({"tools/t7.yaml": tool("t7", operations=[operation("a__search")])})
    busy.run("plan", "--now", NOW)
    parsed, parse = [], workspace.load_file
    monkeypatch.setattr(workspace, "load_file", lambda path, *rest: parsed.append(path) or parse(path, *rest))
    output = busy.write({"tools/new.yaml": tool("new")}).run("plan", "--now", NOW).stdout
    assert ("new -> 1.0.0" in output, "unknown-config-key" in output, "tools/t8.yaml" in parsed) == (True, True, False)
    assert "wire-name-collision" in busy.write({"tools/new.yaml": tool("t7__a")}).run("plan", "--now", NOW).stdout


def test_a_warm_plan_does_not_replay_even_a_short_history(repo, monkeypatch):
    repo.commit({"tools/a.yaml": tool(), "tools/b.yaml": tool("b")})
    cold = repo.write({"tools/b.yaml": tool("b", timeout_ms=1)}).run("plan", "--now", NOW).stdout
    parsed, parse = [], workspace.load_file
    monkeypatch.setattr(workspace, "load_file", lambda path, *rest: parsed.append(path) or parse(path, *rest))
    assert repo.run("plan", "--now", NOW).stdout == cold
    assert ("tools/b.yaml" in parsed, "tools/a.yaml" in parsed) == (True, False)


def test_a_plan_for_a_later_day_hides_no_sunset_from_an_earlier_one(repo):
    repo.commit({"tools/a.yaml": tool(state="deprecated", sunset="2026-03-01"), "tools/b.yaml": tool("b")})
    repo.commit({"bindings/acme/a.yaml": binding()})
    repo.write({"tools/b.yaml": tool("b", timeout_ms=1)})
    assert ["Coming sunsets" in repo.run("plan", "--now", now).stdout for now in ("2026-06-01", NOW)] == [False, True]


def test_a_release_is_verified_once_for_its_keys_and_gives_the_same_results(tmp_path, monkeypatch):
    team = Team(tmp_path)
    team.publish("--first")
    team.push({FILE: BROKEN})
    team.publish()
    repo = team.main.write({FILE: tool(operations=[operation("find")]), "bindings/acme/a.yaml": None})
    cold = results(repo)
    with monkeypatch.context() as patch:
        patch.setattr(stored_release, "read_envelopes", lambda *args: pytest.fail("the release was read again"))
        assert results(repo) == cold
    team.new_key("other")
    assert "no key in the registry's keys/ signed" in repo.write({"keys/release.pub": None}).run("plan").stderr


def test_a_corrupt_cache_is_a_miss(busy):
    expected = results(busy)
    for spoil in (lambda data: data[: len(data) // 2], lambda data: data.replace(b"Test", b"Best"), lambda data: b""):
        for path in busy.cache.iterdir():
            path.write_bytes(spoil(path.read_bytes()))
        assert results(busy) == expected


def test_what_one_version_of_a_library_cached_is_not_read_by_another(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_compiler", cache._compiler.__wrapped__)
    cache.Cache(tmp_path).put("value", "key")
    assert cache.Cache(tmp_path).get("key") == "value"
    installed = cache.version
    monkeypatch.setattr(cache, "version", lambda name: "99" if name == "jsonschema-rs" else installed(name))
    assert cache.Cache(tmp_path).get("key") is None


def test_concurrent_builds_agree(busy):
    commands = [[PROGRAM, "build", "--now", NOW, "--out", f"out{n}"] for n in range(3)]
    processes = [subprocess.Popen(command, cwd=busy.path, stdout=subprocess.DEVNULL) for command in commands]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert len({(busy.path / f"out{n}" / "prod.manifest.json").read_bytes() for n in range(3)}) == 1


def test_a_release_key_never_reads_or_writes_the_cache(busy, tmp_path, monkeypatch):
    results(busy)
    run("keygen", "--out", tmp_path / "k")
    monkeypatch.setattr(workspace.Cache, "_name", lambda *args: pytest.fail("the cache was used"))
    assert busy.build("--key", tmp_path / "k.pem")["source"]["preview"] is False
