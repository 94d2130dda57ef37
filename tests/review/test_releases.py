"""Questions about the past: `access --at` and `--release`, `diff`, and who `log` credits."""

import json
import subprocess

import pytest

from support import ROOT, Repo, operation, run, tool
from support.customers import OPERATIONS, ORGS, grant, own, payments, start

TOOL = "tools/payments.yaml"
TRIAL = own("write", expires="2026-01-15T12:00:00Z", reason="Migration, OPS-1234")


class Project:
    def __init__(self, folder):
        self.folder, self.repo = folder, Repo(folder / "repo")
        (self.repo.path / ".gitignore").write_text("dist/\n")
        self.key = self.new_key("first")

    def new_key(self, name):
        run("keygen", "--out", self.folder / name)
        self.repo.write({f"keys/{name}.pub": (self.folder / f"{name}.pub").read_bytes()})
        return self.folder / f"{name}.pem"

    def commit(self, author, subject, files):
        self.repo.write(files).git("add", "--all")
        self.repo.git("commit", "--quiet", "-m", subject, "--author", f"{author} <a@example.com>", date="2026-01-01")

    def release(self, day, command="publish", *args):
        result = self.repo.run(command, *args, "--key", self.key, "--out", self.folder / day, "--now", f"2026-{day}")
        assert result.exit_code == 0, result.output

    def json(self, *args):
        result = self.repo.run(*args, "--format", "json")
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    def callable(self, *args):
        return {(each["org"], each["operation"], each["major"]) for each in self.json("access", *args)["permissions"]}

    def manifest(self, day):
        return self.folder / day / "prod.manifest.json"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Seven releases, all expired, of which the first four were signed by a key that has been retired."""
    project = Project(tmp_path_factory.mktemp("past"))
    project.commit("Ann", "Start", start(grants__a=grant({"plan": "pro"}, reason="Part of the plan")))
    project.release("01-01", "publish", "--first")
    project.commit("Bob", "Let acme write", {"bindings/acme/a.yaml": TRIAL})
    project.commit(
        "Cy", "Upgrade initech", {"orgs/all.yaml": [*ORGS[:2], {"name": "initech", "labels": {"plan": "pro"}}]}
    )
    project.commit("Dee", "Drop close", {TOOL: payments(OPERATIONS[:2])})
    project.commit("Eve", "Add docs", {"tools/docs.yaml": tool("docs", description="Not about payments.")})
    project.release("01-10")
    project.release("01-11", "halt", "payments", "list", "--reason", "It leaks.")
    project.release("01-12", "halt", "payments", "list", "--lift")
    project.key = project.new_key("second")
    project.commit("Ann", "Add a key", {})
    project.release("01-20")
    project.commit("Ann", "Retire a key", {"keys/first.pub": None})
    project.release("01-21")
    project.release("02-15", "publish", "--renew")
    return project


def test_a_release_is_read_with_its_own_labels_though_its_key_is_retired(project):
    assert project.callable("--release", "1", "--label", "plan=pro") == {("acme", "list", 1), ("globex", "list", 1)}
    assert project.callable("--release", "2", "--org", "initech") == {("initech", "list", 1), ("initech", "list", 2)}


@pytest.mark.parametrize(
    ("moment", "release", "expected"),
    [
        ("2026-01-09T23:59:59Z", 1, {"list 1"}),
        ("2026-01-10", 2, {"list 1", "list 2", "refund 1", "refund 2", "close 1"}),
        ("2026-01-11T12:00:00Z", 3, {"refund 1", "refund 2", "close 1"}),
        ("2026-01-15T12:59:59+01:00", 4, {"list 1", "list 2", "refund 1", "refund 2", "close 1"}),
        ("2026-01-15T13:00:00+01:00", 4, {"list 1", "list 2"}),
        ("2026-02-10", 6, {"list 2"}),
    ],
)
def test_a_moment_has_its_own_release_halts_expiries_and_sunsets(project, moment, release, expected):
    answer = project.json("access", "--at", moment, "--org", "acme")
    assert {f"{each['operation']} {each['major']}" for each in answer["permissions"]} == expected
    assert (answer["release"], any("It leaks." in note for note in answer["notes"])) == (release, release == 3)


def test_nothing_could_be_called_once_the_manifest_had_expired(project):
    answer = project.json("access", "--at", "2026-06-01")
    assert answer["permissions"] == []
    assert "release 7 expired at 2026-03-17T00:00:00Z" in answer["warnings"][0]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("access --at 2025-01-01", "nothing had been released by"),
        ("access --release 8", "there is no release 8"),
        ("diff 0 1", "there is no release 0"),
        ("diff 1 main", "main is neither a release's number nor a file"),
    ],
)
def test_what_was_never_released_is_refused(project, args, message):
    result = project.repo.run(*args.split())
    assert result.exit_code != 0
    assert message in result.stderr


def test_a_manifest_that_was_changed_on_the_branch_is_refused(project, tmp_path):
    project.repo.git("clone", "--quiet", ".", tmp_path / "clone")
    clone = Repo(tmp_path / "clone")
    first = project.repo.git("rev-list", "--max-parents=0", "registry-releases")
    forged = clone.git("hash-object", "-w", project.manifest("01-10"))
    clone.git("switch", "--quiet", "--detach", first)
    clone.git("update-index", "--cacheinfo", f"100644,{forged},prod.manifest.json")
    clone.git("commit", "--quiet", "--amend", "--no-edit")
    clone.git("reset", "--quiet", "--hard")
    clone.git("rebase", "--quiet", "-X", "theirs", "--onto", "HEAD", first, "origin/registry-releases")
    clone.git("update-ref", "refs/remotes/origin/registry-releases", "HEAD")
    clone.git("switch", "--quiet", "main")
    for args in (["access", "--release", "1"], ["diff", "1", "2"]):
        result = clone.run(*args)
        assert (result.exit_code, result.stdout) == (1, "")
        assert "prod.manifest.json of release 1 has been changed" in result.stderr


def moves(plan, access):
    entries = [each for each in plan["permissions"] if each["access"] == access and each["since"] is None]
    return {(org, each["operation"]) for each in entries for org in each["orgs"]}


@pytest.mark.parametrize("pair", ["2 1", "2 3", "3 4", "4 5", "1 7", "5 6"])
def test_diff_tells_whatever_differs_between_the_two_lists_of_access(project, pair):
    first, second = (project.callable("--release", number) for number in pair.split())
    plan = project.json("diff", *pair.split())
    lost = {each[:2] for each in first} - {each[:2] for each in second}
    gained = {each[:2] for each in second} - {each[:2] for each in first}
    assert lost <= moves(plan, "narrowed")
    assert gained <= moves(plan, "widened")
    assert bool(plan["permissions"]) == (first != second)


def test_a_halt_narrows_and_a_lift_widens(project):
    halted, lifted = project.repo.run("diff", "2", "3"), project.repo.run("diff", "3", "4", "--fail-on", "widened")
    assert "plan=pro (3 listed) may no longer call list" in halted.stdout
    assert "note: halted: payments list in every environment, since 2026-01-11T00:00:00Z: It leaks." in halted.stdout
    assert (lifted.exit_code, "note: no longer halted: payments list" in lifted.stdout) == (1, True)


def test_a_date_that_passed_between_them_is_a_loss_though_no_file_changed(project):
    expired, sunset = project.json("diff", "4", "5"), project.json("diff", "6", "7")
    assert "the write binding of payments expired on 2026-01-15T12:00:00Z for acme" in expired["notes"]
    assert (expired["tools"], expired["bindings"], expired["expiries"]) == ([], [], [])
    assert "payments 1.0.0 reached its sunset on 2026-02-09" in sunset["notes"]
    assert project.repo.run("diff", "6", "7", "--fail-on", "narrowed").exit_code == 1


def test_diff_has_what_plan_has_in_every_format(project):
    plan = project.json("diff", "1", "2")
    versions = {each["technical_name"]: (each["old_version"], each["new_version"]) for each in plan["tools"]}
    assert versions == {"docs": (None, "1.0.0"), "payments": ("1.0.0", "2.0.0")}
    assert plan["settings"][0]["changes"][0]["message"] == "initech: plan changed from free to pro"
    assert plan["notes"][0] == "the changes between them are by Bob, Cy, Dee, Eve"
    for form in ("text", "markdown", "github"):
        result = project.repo.run("diff", "1", "2", "--format", form, "--fail-on", "major,write")
        assert (result.exit_code, "refuses: major, write" in result.stderr) == (1, True)
        assert "release 2, made 2026-01-10T00:00:00Z" in result.stdout
    assert "only the first of the two has docs" in project.json("diff", "2", "1")["notes"]


def test_manifests_are_verified_and_compare_as_their_releases_do(project, tmp_path, monkeypatch):
    files, key = [project.manifest("01-01"), project.manifest("01-10")], project.folder / "first.pub"
    expected = project.json("diff", "1", "2")["permissions"]
    assert project.json("diff", files[0], "2", "--key", key)["permissions"] == expected
    assert project.repo.run("diff", *files).exit_code == 1, "their key is no longer in keys/"
    assert project.json("diff", "6", project.manifest("01-21"))["permissions"] == []
    monkeypatch.chdir(tmp_path)
    assert json.loads(run("diff", *files, "--key", key, "--format", "json").stdout)["permissions"] == expected
    assert "there is no key to verify" in run("diff", *files).stderr


def test_two_environments_can_be_compared(repo):
    credential = {"id": "00000000-0000-0000-0000-000000000001", "integrationType": "orders"}
    both = tool(environment=["dev", "prod"], overrides={"dev": {"operations": [operation("count")]}})
    files = {
        "tools/a.yaml": both,
        "bindings/acme/a.yaml": own(credential="orders") | {"toolSlug": "orders_api"},
        "credentials/acme.yaml": [credential | {"env": name.upper(), "environment": name} for name in ("dev", "prod")],
    }
    repo.write(files).build()
    manifests = [repo.dist / f"{name}.manifest.json" for name in ("prod", "dev")]
    plan = json.loads(repo.run("diff", *manifests, "--key", repo.dist / "dev-key.pub", "--format", "json").stdout)
    found = {(each["operation"], each["rule"]) for each in plan["permissions"]}
    assert found == {("count", "permission-gained"), ("search", "credential-changed")}


def credits(entry):
    return [(each["release"], each["authors"], [c["subject"] for c in each["commits"]]) for each in entry["history"]]


def test_log_credits_the_commits_behind_each_event_and_not_the_last_of_the_release(project):
    log = project.json("log", "payments", "--now", "2026-01-22")
    assert credits(log["majors"][0]) == [(2, ["Dee"], ["Drop close"])]
    assert credits(log["majors"][1])[-1] == (1, ["Ann"], [])
    (trial,), (granted,) = log["bindings"], log["grants"]
    assert (credits(trial), trial["reason"], trial["grant"]) == (
        [(2, ["Bob"], ["Let acme write"])],
        TRIAL["reason"],
        None,
    )
    assert (credits(granted), granted["grant"]) == ([(1, ["Ann"], [])], "grants/a.yaml:1")


def test_log_shows_a_grant_once(project):
    text = project.repo.run("log", "payments", "--now", "2026-01-22").stdout
    assert (
        "  read grant to plan=pro: served by major 2\n    grant: grants/a.yaml:1\n    reason: Part of the plan\n"
    ) in text
    assert "    2026-01-10  2.0.0  Dee  release 2\n" in text
    assert "  Dee: Drop close\n" in text


def test_the_log_of_an_organisation_keeps_a_grant_that_held_before_its_own_binding_and_holds_after_it(repo):
    repo.commit(start(grants__a=grant(name="base")))
    repo.commit({"bindings/acme/a.yaml": own(expires="2026-03-01")})
    assert "grant base" in repo.run("log", "--org", "acme").stdout


def test_the_log_of_an_organisation_has_its_labels_and_only_what_it_holds(project):
    log = project.json("log", "--org", "initech", "--now", "2026-01-22")
    assert [(each["author"], *each["reasons"]) for each in log["history"]] == [
        ("Cy", "initech: plan changed from free to pro"),
        ("Ann", "initech is new, with plan=free"),
    ]
    (held,) = log["tools"]
    assert ([each["name"] for each in held["grants"]], held["bindings"]) == (["to plan=pro"], [])
    assert "acme, write binding" in project.repo.run("log", "payments", "--org", "acme").stdout
    assert "there is no organisation 'nobody'" in project.repo.run("log", "--org", "nobody").stderr


def test_log_credits_what_is_not_released_yet(tmp_path):
    project = Project(tmp_path)
    project.commit("Ann", "Start", start(bindings__acme__a=own(), bindings__globex__a=own()))
    project.release("01-01", "publish", "--first")
    project.commit("Bob", "Remove globex", {"bindings/globex/a.yaml": None})
    project.commit("Cy", "Move a file", {"bindings/acme/a.yaml": None, "bindings/acme/b.yaml": own()})
    removed = project.json("log", "payments")["bindings"][1]
    assert (removed["state"], credits(removed)[0]) == ("removed", (None, ["Bob"], ["Remove globex"]))
    project.repo.write({"bindings/acme/b.yaml": own(constraints={"rateLimitPerHour": 5})})
    edited, removed = project.json("log", "payments")["bindings"]
    assert credits(edited)[0] == (None, ["uncommitted"], [])
    assert "Bob" in credits(removed)[0][1]


def test_the_releases_of_format_1_answer_too(tmp_path):
    """They have no journal, the third removes the environment dev, and the first key is retired."""
    bundle = ROOT / "tests" / "project" / "format1" / "releases.bundle"
    subprocess.run(["git", "clone", "--quiet", "--branch=main", bundle, tmp_path / "repo"], check=True)
    old = Project(tmp_path)
    assert old.callable("--release", "1", "--env", "dev") == {("acme", "search", 1), ("acme", "count", 1)}
    assert old.callable("--release", "4", "--env", "dev") == set()
    assert {(each["environment"], each["access"]) for each in old.json("diff", "2", "3")["permissions"]} == {
        ("dev", "narrowed")
    }
    newest = old.json("log", "orders-api", "--env", "prod")["majors"][0]
    assert credits(newest) == [(2, ["Second author"], ["Drop count, and bind globex"])]


def test_log_still_answers_in_a_shallow_clone(project, tmp_path):
    options = ["--quiet", "--depth=1", "--no-single-branch"]
    project.repo.git("clone", *options, f"file://{project.repo.path}", tmp_path / "clone")
    result = Repo(tmp_path / "clone").run("log", "payments", "--now", "2026-02-16")
    assert (result.exit_code, "close: was removed" in result.stdout) == (0, True)
    assert "note: older events name only their release's last commit, since release 6 cannot be" in result.stdout


@pytest.mark.parametrize("org", ["acme", "hooli"])
def test_the_halt_of_one_organisation_is_a_change_of_its_permissions(tmp_path, org):
    project = Project(tmp_path)
    files = start(grants__a=grant({"plan": "pro"}))
    files["registry.yaml"] |= {"unlisted_orgs": True, "labels": {"plan": ["free", "pro"], "shop": "text"}}
    project.commit("Ann", "Start", files)
    project.release("01-01", "publish", "--first")
    project.release("01-02", "halt", "--org", org, "--reason", "Stolen.")
    project.release("01-03", "halt", "--org", org, "--lift")
    for pair, access in ((("1", "2"), "narrowed"), (("2", "3"), "widened")):
        found = project.json("diff", *pair)["permissions"]
        assert [(each["orgs"], each["operation"], each["access"]) for each in found] == [([org], "list", access)]
    assert project.repo.run("diff", "2", "3", "--fail-on", "widened").exit_code == 1
