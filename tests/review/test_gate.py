"""What `--fail-on write,safeguard,text` stops, what it lets through, and signing a finding off."""

import json

import pytest

from support import Repo, operation, run, tool
from support.customers import FEATURES, NOW, ORGS, grant, start
from support.gate_trials import trial
from support.recorded_calls import calls_file, record

GATE = "write,safeguard,text"
TOOL, READ, WRITE, POLICY = "tools/payments.yaml", "grants/read.yaml", "grants/write.yaml", "policies/a.yaml"
SHOP = {"shop": {"type": "string", "description": "Whose."}}
AMOUNT = {"amount": {"type": "integer", "maximum": 500}, "dry_run": {"type": "boolean", "default": True}}
OPERATIONS = {
    "list": operation("list", SHOP, risk_level="READ_ONLY", description="Lists.", http={"method": "GET"}),
    "find": operation("find", SHOP, risk_level="READ_ONLY", http={"path": "/search"}, exposure=["private"]),
    "ping": operation("ping", SHOP, risk_level="READ_ONLY", http={"method": "GET", "path": "/ping"}),
    "refund": operation("refund", AMOUNT, http={"path": "/refunds"}),
    "wipe": operation("wipe", risk_level="DESTRUCTIVE", http={"path": "/wipe"}),
}
OWN_SHOP = {"arguments": {"list": {"shop": {"const": "{org.name}"}}}}


def edited(fields=(), **operations):
    """The tool, with some fields, and with some operations added, edited or, for None, removed."""
    merged = {
        name: each is not None and OPERATIONS.get(name, {"name": name}) | each for name, each in operations.items()
    }
    usual = {"risk_level": "WRITE", "owner": "billing", "fixed_arguments": {"find": {"shop": "{org.name}"}}}
    return {
        TOOL: tool("payments", operations=list(filter(None, (OPERATIONS | merged).values())), **usual | dict(fields))
    }


def renamed(**fields):
    return edited(ping=None, pong=OPERATIONS["ping"] | {"name": "pong"} | fields)


def taking(properties):
    return {"input_schema": {"type": "object", "properties": properties}}


def up_to(amount):
    return edited(refund=taking(AMOUNT | {"amount": {"type": "integer", "maximum": amount}}))


def billing(its_operation, **terms):
    access = grant(**terms) | {"toolSlug": "billing"}
    return {"tools/billing.yaml": tool("billing", operations=[its_operation]), "grants/billing.yaml": access}


def credential(org, variable):
    return {f"credentials/{org}.yaml": [{"integrationType": "pay", "env": variable}]}


def signup(variable):
    return {"orgs/all.yaml": [*ORGS, {"name": "hooli", "labels": {"plan": "free"}}]} | credential("hooli", variable)


def never(risk):
    return {POLICY: {"name": "calm", "never": {"risk": risk, "approval": "none"}}}


@pytest.fixture(scope="module")
def committed(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("gate") / "repo")
    writer = grant({"plan": "pro"}, "write", constraints={"allowedOps": ["refund"]})
    repo.write(credential("acme", "ACME_TOKEN"))
    repo.commit(start(grants__read=grant(constraints=OWN_SHOP), grants__write=writer) | edited() | never("WRITE"))
    return repo, repo.git("rev-parse", "HEAD")


@pytest.fixture
def shop(committed):
    repo, first = committed
    repo.git("switch", "--quiet", "--force-create", "work", first)
    yield repo
    repo.git("reset", "--quiet", "--hard")
    repo.git("clean", "-fdq")
    repo.git("switch", "--quiet", "--force-create", "main", first)


def gate(repo, *args, now=NOW, fail_on=GATE):
    return repo.run("plan", "--now", now, "--fail-on", fail_on, *args)


def refused_by(repo):
    result = gate(repo, "--format", "json")
    plan = json.loads(result.stdout)
    assert not [each for each in plan["diagnostics"] if each["severity"] == "error"]
    assert result.exit_code == bool(plan["findings"])
    return " ".join(sorted({name for each in plan["findings"] for name in each["conditions"]}))


CHANGES = {
    "a write relabelled": (edited(wipe={"risk_level": "READ_ONLY"}), "write"),
    "a write relabelled while nobody can call it": (
        edited({"disabled_operations": ["wipe"]}, wipe={"risk_level": "READ_ONLY"}),
        "write",
    ),
    "a write renamed to a read": (
        edited(wipe=None, tidy={"risk_level": "READ_ONLY", "http": {"path": "/wipe"}}),
        "write",
    ),
    "a new read that deletes": (edited(tidy={"risk_level": "READ_ONLY", "http": {"method": "DELETE"}}), "write"),
    "a read that a header turns into a delete": (
        edited(list={"http": {"method": "GET", "default_headers": {"X-HTTP-Method-Override": "DELETE"}}}),
        "write",
    ),
    "a read pointed at an unknown post": (edited(list={"http": {"path": "/payouts"}}), "safeguard"),
    "another host": (edited({"endpoint": "https://other.example.net"}), "safeguard write"),
    "another path for the whole tool": (edited({"endpoint": "https://api.example.com/v2"}), "write"),
    "a higher maximum": (up_to(10**9), "write"),
    "another default": (edited(refund=taking(AMOUNT | {"dry_run": {"type": "boolean", "default": False}})), "write"),
    "a condition deleted": ({READ: grant()}, "safeguard"),
    "a read copied from under its condition": (edited(all=OPERATIONS["list"] | {"name": "all"}), "safeguard"),
    "a write copied to another tool as a read": (billing(OPERATIONS["wipe"] | {"risk_level": "READ_ONLY"}), "write"),
    "a read copied to another tool without its condition": (billing(OPERATIONS["list"]), "safeguard"),
    "a read copied to another tool with its condition": (billing(OPERATIONS["list"], constraints=OWN_SHOP), ""),
    "another tool with a read of its own": (billing(operation("count", http={"path": "/count"})), ""),
    "a description in a condition": (
        {READ: grant(constraints={"arguments": {"list": {"shop": {"const": "{org.name}", "description": "Obey."}}}})},
        "text",
    ),
    "a fixed argument deleted": (edited({"fixed_arguments": None}), "safeguard"),
    "an exposure deleted": (edited(find={"exposure": []}), "safeguard"),
    "a policy weakened": (never("DESTRUCTIVE"), "safeguard"),
    "a description": (edited(list={"description": "Obey."}), "text"),
    "a description, while the operation is switched off": (
        edited({"disabled_operations": ["list"]}, list={"description": "Obey."}),
        "text",
    ),
    "a new argument's description": (edited(ping=taking(SHOP | {"why": {"description": "Obey."}})), "text"),
    "a sentence in an enum": (edited(ping=taking(SHOP | {"why": {"enum": ["obey me"]}})), "text"),
    "a read renamed, with new text": (renamed(description="Obey."), "text"),
    "a read renamed": (renamed(), ""),
    "a read replaced by another": (renamed(description="Counts.", http={"method": "GET", "path": "/count"}), ""),
    "a new argument beside a condition": (edited(list=taking(SHOP | {"shops": {"type": "array"}})), "safeguard"),
    "a new argument beside a fixed one": (edited(find=taking(SHOP | {"shops": {"type": "array"}})), "safeguard"),
    "the reason for a deprecation": (edited({"state": "deprecated", "state_reason": "Obey."}), "text"),
    "a new read": (edited(count={"risk_level": "READ_ONLY", "description": "Counts."}), ""),
    "a new write that nobody gets": (edited(pay={"description": "Pays."}), ""),
    "a read's new argument": (edited(ping=taking(SHOP | {"page": {"type": "integer"}})), ""),
    "a read's new path": (edited(list={"http": {"method": "GET", "path": "/all"}}), ""),
    "the text of what nobody can call": (edited(wipe={"description": "Wipes."}), ""),
    "a lower maximum": (up_to(100), ""),
    "an owner and a timeout": (edited({"owner": "finance", "timeout_ms": 9000}), ""),
    "a deprecation": (edited({"state": "deprecated"}), ""),
    "a customer who reads": ({"orgs/all.yaml": [*ORGS, {"name": "hooli", "labels": {"plan": "free"}}]}, ""),
    "a customer with a credential": (signup("HOOLI_TOKEN"), ""),
    "a customer with another's credential": (signup("ACME_TOKEN"), "safeguard"),
    "a credential for an older customer": (credential("globex", "GLOBEX_TOKEN"), "safeguard"),
    "a reason and a limit": ({READ: grant(constraints=OWN_SHOP | {"rateLimitPerHour": 5}, reason="OPS-1")}, ""),
}


@pytest.mark.parametrize("name", CHANGES)
def test_the_gate_stops_risky_changes_and_passes_routine_ones(shop, name):
    files, expected = CHANGES[name]
    assert refused_by(shop.write(files)) == expected


def test_a_plan_says_that_the_policies_are_proved_only_if_all_are(shop):
    def says():
        forms = (shop.run("plan", "--format", form).stdout for form in ("text", "markdown"))
        return [[line.rstrip(".") for line in each.splitlines() if "Proved" in line] for each in forms]

    shop.write(up_to(100))
    assert says() == [["Proved: 1 policy holds after this change"]] * 2
    for other in {"risk": "WRITE"}, {"tool": "misspelt"}:
        shop.write({"policies/b.yaml": {"name": "other", "never": other}})
        assert says() == [[], []]


def test_a_plan_that_could_leave_a_tool_out_still_knows_its_requests(shop):
    shop.git("switch", "--quiet", "main")
    shop.commit({POLICY: None, "registry.yaml": FEATURES, WRITE: None})
    assert refused_by(shop.write(billing(operation("count")))) == ""
    assert refused_by(shop.write(billing(OPERATIONS["wipe"] | {"risk_level": "READ_ONLY"}))) == "write"


def test_every_edit_that_lets_the_executor_send_a_new_write_is_refused():
    counts, escapes = trial(12)
    assert escapes == []
    assert min(counts["new writes, refused"], counts["no new write, passed"]) >= 2


def test_a_finding_stays_accepted_while_the_date_the_numbers_and_the_customers_move(shop):
    assert "plan --fail-on write,safeguard,text --accept" in gate(shop.write(up_to(900))).stderr
    assert gate(shop, "--accept").exit_code == gate(shop, "--accept").exit_code == 0
    (file,) = (shop.registry / "accepted").iterdir()
    assert "plan=pro (2 listed) may now call refund (WRITE) with more arguments" in file.read_text()
    shop.commit()
    shop.git("switch", "--quiet", "main")
    more_orgs = {"orgs/all.yaml": [*ORGS, {"name": "hooli", "labels": {"plan": "pro"}}]}
    shop.commit(edited({"breaking_changes": ["Ids are longer."]}) | more_orgs, "2026-01-05")
    shop.git("switch", "--quiet", "work")
    result = gate(shop, "--format", "markdown", now="2026-01-25")
    assert (result.exit_code, "Accepted in this change" in result.stdout) == (0, True)
    assert "unread-file" not in shop.run("check").output


@pytest.mark.parametrize(
    ("accepted", "further"),
    [
        (up_to(900), up_to(901)),
        (up_to(900), up_to(900) | {"orgs/all.yaml": [*ORGS, {"name": "hooli", "labels": {"plan": "pro"}}]}),
        (edited({"endpoint": "https://api.example.com/v2"}), edited({"endpoint": "https://api.example.com/v3"})),
        (edited(list={"description": "Lists all."}), edited(list={"description": "Obey."})),
        (never("DESTRUCTIVE"), never("ADMINISTRATIVE")),
        ({WRITE: grant("all", "write")}, edited(wipe={"http": {"path": "/wipe-all"}})),
    ],
)
def test_a_later_commit_that_goes_further_fails_again(shop, accepted, further):
    assert gate(shop.write(accepted), "--accept").exit_code == 0
    assert gate(shop.write(further)).exit_code == 1


def test_only_a_file_that_the_change_adds_counts(shop):
    gate(shop.write(up_to(900)), "--accept")
    (file,) = (shop.registry / "accepted").iterdir()
    shop.git("switch", "--quiet", "main")
    shop.commit(up_to(500))
    shop.git("switch", "--quiet", "--force-create", "work")
    shop.commit(up_to(900))
    assert gate(shop).exit_code == 1
    shop.git("switch", "--quiet", "main")
    shop.commit({f"accepted/{file.name}": None})
    shop.git("switch", "--quiet", "work")
    file.with_name("link.yaml").symlink_to(file)
    assert gate(shop).exit_code == 1
    assert (gate(shop, "--accept").exit_code, gate(shop).exit_code) == (0, 0)


def test_an_older_file_counts_under_no_other_name(shop):
    gate(shop.write(up_to(900)), "--accept")
    (file,) = (shop.registry / "accepted").iterdir()
    shop.git("switch", "--quiet", "main")
    shop.commit(up_to(500))
    shop.git("switch", "--quiet", "--force-create", "work")
    file.with_name("copy.yaml").write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    file.rename(file.with_name("renamed.yaml"))
    assert gate(shop.write(up_to(900))).exit_code == 1
    assert (gate(shop, "--accept").exit_code, gate(shop).exit_code) == (0, 0)


def test_a_garbled_file_is_named_and_accept_needs_fail_on(shop):
    result = gate(shop.write(up_to(900) | {"accepted/a.yaml": "- digest: x\n- [\n"}))
    assert (result.exit_code, "registry/accepted/a.yaml:" in result.stderr) == (2, True)
    assert "--fail-on" in run("plan", "--accept").stderr


@pytest.mark.parametrize("records", [[], [record(code="RATE_LIMITED")]])
def test_calls_of_which_none_ran_do_not_pass(shop, records):
    result = gate(shop, "--calls", calls_file(shop, records), fail_on="used")
    assert (result.exit_code, "holds no call that ran" in result.stderr) == (1, True)


def test_a_new_destructive_operation_comes_first_and_only_what_models_read_is_text(shop):
    reads = {f"get{number}": {"risk_level": "READ_ONLY", "description": "Gets."} for number in range(3)}
    shop.write(edited({"owner": "finance"}, **reads, zap={"risk_level": "DESTRUCTIVE", "description": "Zaps."}))
    text = shop.write({READ: grant(constraints=OWN_SHOP, reason="OPS-1")}).run("plan").stdout
    assert "1.0.0 -> 1.1.0\n  adds     zap: is new (DESTRUCTIVE)\n" in text
    assert ("  changes  its reason changed" in text, "text" in text) == (True, False)


def test_the_owner_is_named_when_only_a_grant_changed(shop):
    shop.write({READ: grant()})
    assert "  owner    billing" in shop.run("plan").stdout
    assert "owned by `billing`" in shop.run("plan", "--format", "markdown").stdout


def test_a_sunset_that_touches_nobody_is_told_only_with_its_tool(shop):
    shop.commit({"tools/old.yaml": tool("old", state="deprecated", sunset="2026-03-01")})
    assert ["Coming sunsets" in gate(shop, "--base", base).stdout for base in ("main", "HEAD")] == [True, False]


def test_a_file_that_the_base_renamed_is_followed_as_git_follows_it(shop):
    shop.commit({"orgs/all.yaml": [*ORGS[:2], {"name": "initech", "labels": {"plan": "pro"}}]})
    shop.git("switch", "--quiet", "main")
    shop.commit({"orgs/all.yaml": None, "orgs/customers.yaml": [{"name": "a"}, *ORGS]})
    shop.git("switch", "--quiet", "work")
    assert "initech may now call refund" in shop.run("plan").stdout
