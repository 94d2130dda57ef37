"""The rules for agents, fixed arguments, budgets and exposure, and how a broken policy about them is told."""

import json

import pytest

from registry_compiler.model.base import parse_time
from registry_compiler.permissions import Permissions
from support import binding, operation, tool
from support.customers import FEATURES, NOW, OPERATIONS, ORGS, diagnostics, grant, own, payments, planned, start

LIST, REFUND, CLOSE = OPERATIONS
SHOP = "{org.labels.shop}"
PRO = {"plan": "pro"}
SETTINGS = {"environments": FEATURES["environments"], "rules": {"write-without-approval": "ignore"}}
UNLISTED = SETTINGS | {"labels": {"plan": ["free", "pro"], "shop": "text"}, "unlisted_orgs": True}
SMALL = {"refund": {"amount": {"maximum": 100}}}
BUDGETED = {"unless": SMALL, "budget": {"refund": {"amount": 2000}}}
LEAK = [{"exposure": "private"}, {"exposure": "untrusted"}, {"exposure": "outbound", "approval": "none"}]


def files(**given):
    return {path: content for path, content in start(**{"registry": SETTINGS} | given).items() if content}


def agent(tools, name="support"):
    return {"name": name, "tools": tools}


def fixed(entries, operations=OPERATIONS):
    return {"tools__payments": payments(operations, fixed_arguments=entries)}


def waived(approval, **fields):
    return {"grants__a": grant(access="write", approval=approval, **fields)}


def never(**fields):
    return {"name": "p", "never": fields}


def told(repo, *args):
    return [f"{each['severity']} {each['rule']}: {each['message']}; {each['fix']}" for each in diagnostics(repo, *args)]


HOOK = tool("hook", type="webhook_in", transport="webhook", config={"signature": {"secret_env": "HOOK"}})
MANY = [operation(f"op{number}", risk_level="READ_ONLY") for number in range(129)]
PING = operation("ping", {"echo": {"type": "string"}})
OWNED_REFUND = operation("refund", {"owner": {"type": "string"}, "amount": {"type": "number"}}, risk_level="WRITE")
DIGITS = [operation("list", {"owner": {"type": "string", "pattern": "^g"}}, risk_level="READ_ONLY")]
BASE = grant(access="write", name="base", approval=BUDGETED)

MISTAKES = {
    "error duplicate-agent": {"agents__a": [agent(["payments"]), agent([])]},
    "error unknown-tool: no tool has the slug 'payment'; did you mean 'payments'?": {"agents__a": agent(["payment"])},
    "error unknown-operation: payments has no operation 'refnd'; did you": {"agents__a": agent({"payments": "refnd"})},
    "error unknown-operation: payments has no operation that matches": {"agents__a": agent({"payments": ["get_*"]})},
    "warning too-many-tools: the agent support of acme is shown 129 tools in prod, and OpenAI takes 128;": {
        "tools__payments": payments(MANY[:100]),
        "tools__more": tool("more", operations=MANY[100:]),
        "grants__a": [grant(), binding("more", to=PRO)],
        "agents__a": agent(["payments", "more"]),
    },
    "error fixed-argument-missing: ping has no argument 'owner'": fixed({"*": {"owner": "a"}}, [LIST, PING]),
    "error unknown-argument: no operation of payments has an argument 'ownr'; did": fixed({"*": {"ownr": "a"}}),
    "error unknown-argument: list has no argument 'amount'": fixed({"list": {"amount": 1}}),
    "error unknown-operation: no major in any environment has an operation 'lst'": fixed({"lst": {"owner": "a"}}),
    "error unknown-placeholder: nothing fills {caller.name}": fixed({"*": {"owner": "{caller.name}"}}),
    "error unknown-label: no organisation has a label 'shp'; did": fixed({"*": {"owner": "{org.labels.shp}"}}),
    "error unknown-label: the label 'shp' is not": fixed({"*": {"owner": "{org.labels.shp}"}}) | {"registry": UNLISTED},
    "error invalid-fixed-argument: in list, refund, close, no valid call has": fixed({"*": {"owner": 7}}),
    "error invalid-fixed-argument: in list, no valid call has": fixed({"*": {"owner": "x-{caller.id}"}}, DIGITS),
    'error invalid-fixed-argument: "*" fixes owner to another': fixed({"*": {"owner": "a"}, "list": {"owner": "b"}}),
    "error invalid-fixed-argument: in search, a server could take the argument 'Owner'": fixed(
        {"*": {"owner": "a"}}, [operation(properties={"owner": {}, "Owner": {}})]
    ),
    "error secret-in-file": fixed({"*": {"owner": "ghp_" + "a1" * 18}}),
    "warning org-incomplete: initech has no label 'shop'": fixed({"*": {"owner": SHOP}}) | {"grants__a": grant()},
    "warning org-incomplete: initech has no label 'shop',": fixed({"*": {"owner": SHOP}})
    | {"bindings__acme__a": own(), "bindings__initech__a": own()},
    "warning org-incomplete: acme has no label 'shop' that fits owner": fixed({"*": {"owner": SHOP}}, DIGITS)
    | {"grants__a": grant(PRO)},
    "error org-incomplete: no selected organisation has a label 'shop'": fixed({"*": {"owner": SHOP}})
    | {"grants__a": grant({"plan": "free"})},
    "error invalid-budget: no call of close runs without": waived({"unless": SMALL, "budget": {"close": {"x": 1}}}),
    "error invalid-budget: a read binding": {"grants__a": grant(approval=BUDGETED)},
    "error invalid-budget: owner is never a number": waived({"unless": SMALL, "budget": {"refund": {"owner": 1}}}),
    "error unknown-argument: there is no argument 'amont' to add up in refund": waived(
        {"unless": SMALL, "budget": {"*": {"amont": 1}}}
    ),
    "error safeguard-dropped: this gives refund with no expert and no budget for amount, though the grant that this "
    "extends": {"grants__a": BASE, "bindings__acme__a": {"extends": "base", "approval": "none"}},
    "error safeguard-dropped: this gives refund with no expert and no budget for amount, though the grant that this "
    "replaces": {"grants__a": BASE, "bindings__acme__a": own("write", approval={"unless": SMALL})},
    "error safeguard-dropped: this gives refund with no expert and no budget for amount, though the grant that this "
    "overlaps": {"grants__a": [BASE, grant(PRO, "write", approval={"unless": SMALL})]},
    'error safeguard-dropped: this gives refund with no expert and no budget for amount, though its own "*"': waived(
        {"unless": SMALL | {"close": {}}, "budget": {"*": {"amount": 5}, "refund": {}}},
        constraints={"allowedOps": ["refund"]},
    ),
    "error safeguard-dropped: this gives refund with no expert and no budget for amount, though what it": waived(
        BUDGETED, overrides={"prod": {"approval": "none"}}
    ),
    'error safeguard-dropped: this gives refund with no expert and any owner, though its own "*" limits owner': waived(
        {"unless": SMALL | {"*": {"owner": {"const": "a"}}}}, constraints={"allowedOps": ["refund"]}
    )
    | fixed(None, [OWNED_REFUND]),
    "error exposure-unstated: payments states no exposure for list,": {
        "grants__a": grant(),
        "policies__a": never(exposure="private"),
    },
    "warning policy-matches-nothing: p: there is no agent 'suport'; did you mean 'support'?": {
        "agents__a": agent(["payments"]),
        "policies__a": never(agent="suport"),
    },
    "warning policy-matches-nothing: p: there is no tool 'mail'": {
        "policies__a": never(together=[{}, {"tool": "mail"}])
    },
    "error invalid-value: never has `tool` beside `together`": {"policies__a": never(tool="payments", together=LEAK)},
    "error unknown-field": {"policies__a": never(together=[{}, {"orgs": "all"}])},
    "error invalid-value: together": {"policies__a": never(together=LEAK[:1])},
    "error invalid-value: exposure": {"policies__a": never(together=[{}, {"exposure": "secret"}])},
    "error invalid-condition: nothing fills {caller.name}": {
        "policies__a": never(together=[{}, {"arguments": {"owner": {"const": "{caller.name}"}}}])
    },
    "error unknown-label: the label 'shp' is not declared; did": {
        "registry": UNLISTED,
        "policies__a": never(arguments={"owner": {"const": "{org.labels.shp}"}}),
    },
}


@pytest.mark.parametrize("words", MISTAKES)
def test_a_mistake_is_told_once(repo, words):
    (found,) = told(repo.write(files(**MISTAKES[words])))
    assert found.startswith(words)


def test_an_inbound_webhook_has_no_agent_and_no_fixed_arguments(repo):
    hook = HOOK | {"fixed_arguments": {"*": {"q": "a"}}}
    found = diagnostics(repo.write(files(tools__hook=hook, agents__a=agent(["hook"]))))
    assert {"inbound-tool-in-agent", "invalid-fixed-argument"} <= {each["rule"] for each in found}


@pytest.mark.parametrize(
    "given",
    [
        fixed({"*": {"owner": SHOP}, "ping": {}}, [LIST, PING]) | {"grants__a": grant(PRO), "registry": UNLISTED},
        fixed({"refund": {"amount": "{caller.id}"}}),
        {"grants__a": BASE, "bindings__acme__a": {"extends": "base", "approval": "none", "lifts": ["budget"]}},
        {"grants__a": BASE, "bindings__acme__a": own("write")},
        {"grants__a": grant(), "tools__payments": payments(exposure=[]), "policies__a": never(exposure="private")},
        {"grants__a": grant(), "agents__a": agent({"payments": "refund"}), "policies__a": never(exposure="private")},
        {
            "tools__payments": payments(MANY[:100]),
            "tools__more": tool("more", operations=MANY[100:]),
            "grants__a": [grant({"plan": "free"}), binding("more", to=PRO)],
            "agents__a": agent(["payments", "more"]),
        },
    ],
)
def test_what_is_meant_passes(repo, given):
    assert told(repo.write(files(**given))) == []


@pytest.mark.parametrize("declared", [{}, {"echo": {"type": "string"}}])
@pytest.mark.parametrize(
    ("entry", "selector", "more", "holds"),
    [
        ({}, {}, {}, True),
        ({}, {"operation": ["list", "ping"]}, {}, False),
        ({}, {}, {"Owner": {"type": "string"}}, False),
        ({"user": "{caller.id}"}, {}, {"user": {"type": "string"}}, False),
    ],
)
def test_only_an_empty_entry_frees_an_operation_of_the_tenant_policy(repo, declared, entry, selector, more, holds):
    ping = operation("ping", declared | more, risk_level="READ_ONLY")
    policy = never(arguments={"owner": {"not": {"const": "{org.name}"}}}, **selector)
    given = fixed({"*": {"owner": "{org.name}"}, "ping": entry}, [LIST, ping])
    found = diagnostics(repo.write(files(**given, grants__a=grant(), policies__a=policy)))
    assert {each["witness"]["operation"] for each in found} == (set() if holds else {"ping"})


@pytest.mark.parametrize(("entries", "lifts"), [({"*": {"owner": "a"}}, {}), (None, {"lifts": ["owner"]})])
def test_a_waiver_need_not_limit_what_is_fixed_or_lifted(repo, entries, lifts):
    waivers = waived({"unless": SMALL | {"*": {"owner": {"const": "a"}}}}, **lifts)
    assert told(repo.write(files(**waivers, **fixed(entries, [OWNED_REFUND])))) == []


def test_an_entry_that_adds_to_the_rest_does_not_free_an_older_major(repo):
    def listing(tenant):
        return [operation("list", {name: {"type": "string"} for name in (tenant, "user")}, risk_level="READ_ONLY")]

    repo.commit(files(**fixed(None, listing("store")), grants__a=grant()))
    entries = {"*": {"owner": "{org.name}"}, "list": {"user": "{caller.id}"}}
    change = {"tools/payments.yaml": payments(listing("owner"), fixed_arguments=entries)}
    text = repo.write(change).run("plan", "--now", NOW).output
    assert "no pin keeps list" in text and "add `major: 1`" not in text
    repo.commit(change)
    permissions = Permissions(repo.build(now=NOW), "prod")
    assert {each.major for each in permissions.of("acme", "payments", parse_time(f"{NOW}T00:00:00Z"))} == {2}


def test_a_broken_tenant_policy_points_to_fixed_arguments(repo):
    policy = never(operation="list", arguments={"owner": {"not": {"const": "{org.name}"}}})
    (found,) = diagnostics(repo.write(files(grants__a=grant(), policies__a=policy)))
    assert found["fix"].startswith("add owner to the tool's `fixed_arguments`; or take")


def test_a_plan_says_that_an_operation_goes_without_the_tenant_and_shows_no_value_for_it(repo):
    before = [operation("list", {"q": {"type": "string"}}, risk_level="READ_ONLY")]
    after = [operation("list", {name: {"type": "string"} for name in ("q", "owner")}, risk_level="READ_ONLY"), PING]
    repo.commit(files(**fixed(None, before), grants__a=grant()))
    repo.write({"tools/payments.yaml": payments(after, fixed_arguments={"*": {"owner": "{org.name}"}, "ping": {}})})
    result = repo.run("plan", "--now", NOW, "--fail-on", "safeguard")
    assert result.exit_code != 0
    assert "widens   no fixed owner in the new ping" in result.output
    assert '{"owner":' not in result.output


def test_a_budget_reaches_the_manifest(repo):
    assert repo.write(files(**waived(BUDGETED))).build(now=NOW)["grants"][0]["approval"] == BUDGETED


def test_an_agent_may_keep_an_operation_that_only_an_older_major_has(repo):
    repo.commit(files(agents__a=agent({"payments": ["close"]})))
    assert told(repo.write({"tools/payments.yaml": payments([LIST])})) == []


@pytest.mark.parametrize(
    ("declared", "value", "forbidden", "caller"),
    [
        ({"type": "integer"}, "{caller.id}", {"not": {"const": "{caller.id}"}}, None),
        ({"pattern": "^u/[0-9]{3}$"}, "u/{caller.id}", {"not": {"const": "u/{caller.id}"}}, None),
        ({"type": "string"}, "u/{caller.id}", {"const": "u/root"}, "root"),
        ({"type": "string"}, "u/{caller.id}", {"const": "root"}, None),
        ({"type": "string"}, "{caller.id}", {"not": {"const": "u/{caller.id}"}}, "example-caller"),
        ({"type": "string"}, "{caller.id}", {"allOf": [{"const": "{caller.id}"}, {"pattern": "^r$"}]}, "r"),
    ],
)
def test_a_policy_holds_for_every_caller_or_names_one(repo, declared, value, forbidden, caller):
    listing = operation("list", {"owner": declared}, risk_level="READ_ONLY")
    given = fixed({"*": {"owner": value}}, [listing])
    found = diagnostics(
        repo.write(files(**given, grants__a=grant(), policies__a=never(arguments={"owner": forbidden})))
    )
    assert [each["witness"]["caller"] for each in found] == ([caller] if caller else [])


@pytest.mark.parametrize(("settings", "orgs"), [(SETTINGS, ["zeta"]), (UNLISTED, ["new-org"])])
def test_a_label_that_a_policy_uses_as_a_bound_is_judged_by_its_value(repo, settings, orgs):
    labels = {"acme": "100", "globex": "100"} | ({"zeta": "50"} if orgs == ["zeta"] else {})
    listed = [{"name": name, "labels": PRO | {"shop": shop}} for name, shop in labels.items()]
    policy = never(operation="refund", approval="none", arguments={"amount": {"exclusiveMinimum": SHOP}})
    repo.write(files(registry=settings, orgs__all=listed, policies__a=policy, **waived({"unless": SMALL})))
    (found,) = diagnostics(repo)
    assert [found["witness"]["org"]] == orgs


def test_a_promise_is_broken_by_a_condition_against_a_fixed_value_and_not_by_a_hosts_label(repo):
    promise = {"name": "p", "always": {"orgs": PRO, "operation": "list"}}
    given = fixed({"*": {"owner": SHOP}}, DIGITS) | {"registry": UNLISTED, "orgs__all": ORGS[1:2]}
    assert told(repo.write(files(**given, grants__a=grant(), policies__a=promise))) == []
    (found,) = told(repo.write({"grants/a.yaml": grant(constraints={"arguments": {"*": {"owner": {"const": "g"}}}})}))
    assert "globex cannot call list" in found


def leaky(**given):
    tools = {
        "tools__payments": payments([LIST], exposure=["private"], fixed_arguments={"*": {"owner": SHOP}}),
        "tools__web": tool("web", exposure=["untrusted"], operations=[operation("fetch"), operation("search")]),
        "tools__mail": tool("mail", exposure=["outbound"], risk_level="WRITE", operations=[operation("send")]),
        "grants__a": [grant(PRO), binding("web", to="all")],
        "grants__mail": binding("mail", "write", to="all", approval="none"),
        "agents__a": [agent(["payments", "web", "mail"]), agent(["web", "mail"], "research")],
        "policies__a": {"name": "no-leak", "never": {"together": LEAK}},
    }
    return files(**tools | given)


def test_a_violated_together_reads_as_a_story_at_the_agents_line(repo):
    (found,) = diagnostics(repo.write(leaky(registry=UNLISTED, orgs__all=ORGS[:2])))
    assert found["message"] == (
        "no-leak is violated: in prod, the agent support of acme can "
        '(1) read private data through list of payments, with {"owner": "acme-eu"}; '
        "(2) read an outsider's text through fetch of web, with {}; "
        "(3) send something out through send of mail without an expert, with {}; this hits plan=pro (2 listed)"
    )
    assert found["fix"] == "put send of mail behind an expert, or take it away from the agent support"
    assert (found["file"].endswith("agents/a.yaml"), found["line"]) == (True, 5)
    assert told(repo.write({"grants/mail.yaml": binding("mail", "write", to="all")})) == []


def test_together_is_about_one_time(repo):
    """The read binding of `web` refuses both its operations, and the write binding takes over when that expires."""
    denied = binding("web", constraints={"deniedOps": ["*"]}, expires="2026-03-01")
    given = {"grants__a": grant(PRO, expires="2026-03-01"), "bindings__acme__a": [denied, binding("web", "write")]}
    assert not any("policy" in each for each in told(repo.write(leaky(**given))))
    found = told(repo.write({"grants/a.yaml": grant(PRO, expires="2026-03-02")}))
    assert any("in prod from 2026-03-01, the agent support of acme can" in each for each in found)


def test_the_bases_together_judges_the_change_that_removes_it_but_cannot_lock_a_broken_base(repo):
    repo.commit(leaky(grants__mail=binding("mail", "write", to="all")))
    (found,) = told(repo.write(leaky() | {"policies/a.yaml": None}), "plan", "--base", "HEAD")
    assert found.startswith("error policy-violated") and "two pull requests" in found
    repo.commit(leaky())
    assert told(repo.write({"policies/a.yaml": None}), "plan", "--base", "HEAD") == []


def test_a_together_over_too_many_combinations_is_refused_unless_no_agent_could_break_it(repo):
    addons = {name: [f"{name}{number}" for number in range(7)] for name in ("web", "mail")}
    settings = UNLISTED | {"labels": UNLISTED["labels"] | {"addons": {"any_of": [*addons["web"], *addons["mail"]]}}}
    grants = [grant(PRO), binding("web", to={"addons": addons["web"]})]
    mail = binding("mail", "write", to={"addons": addons["mail"]})
    assert told(repo.write(leaky(registry=settings, grants__a=grants, grants__mail=mail))) == []
    (found,) = told(repo.write({"grants/mail.yaml": mail | {"approval": "none"}}))
    assert found.startswith("error limit-exceeded: no-leak cannot be proved")


@pytest.mark.parametrize("agents", [None, agent(["payments", "web", "mail"])])
def test_a_warm_plan_sees_a_leak_through_tools_that_the_change_does_not_touch(repo, agents):
    repo.commit(leaky(agents__a=agents, grants__mail=binding("mail", "write", to="all")))
    assert told(repo, "plan", "--base", "HEAD") == []
    repo.write({"grants/mail.yaml": binding("mail", "write", to="all", approval="none")})
    (found,) = told(repo, "plan", "--base", "HEAD")
    assert found.startswith("error policy-violated: no-leak")


OTHERS = {"arguments": {"owner": {"not": {"const": SHOP}}}}


@pytest.mark.parametrize(
    ("old", "new", "is_weaker"),
    [
        (never(), never(agent="support"), True),
        (never(agent="support"), never(), False),
        (never(), never(exposure="private"), True),
        (never(exposure=["private", "outbound"]), never(exposure="private"), True),
        (never(exposure="private"), never(exposure=["private", "outbound"]), False),
        (never(together=LEAK[:2]), never(together=LEAK), True),
        (never(together=LEAK), never(together=LEAK[:2]), False),
        (never(together=LEAK), never(together=LEAK[::-1]), False),
        (never(together=LEAK), never(together=LEAK, orgs=PRO), True),
        (never(together=LEAK), never(together=LEAK, agent="support"), True),
        (never(together=LEAK), never(together=[*LEAK[:2], LEAK[2] | {"risk": "WRITE"}]), True),
        (never(together=LEAK), never(**LEAK[0]), False),
        (never(**LEAK[0]), never(together=[LEAK[0], LEAK[0]]), True),
        (never(**OTHERS), never(arguments={"owner": {"not": {"enum": [SHOP], "pattern": "^[{]"}}}), True),
        (never(arguments={"owner": {"const": SHOP}}), never(arguments={"owner": {"pattern": "^[{]"}}), True),
        (never(**OTHERS, operation="list"), never(**OTHERS), False),
        (
            {"name": "p", "always": {"agent": "support", "orgs": ["acme"]}},
            {"name": "p", "always": {"orgs": ["acme"]}},
            True,
        ),
    ],
)
def test_weakening_a_policy_is_widened(repo, old, new, is_weaker):
    grants = grant(access="write") if "always" in old else None
    repo.commit(files(policies__a=old, agents__a=agent(["payments"]), orgs__all=ORGS[:2], grants__a=grants))
    (entry,) = planned(repo.write({"policies/a.yaml": new}))["settings"]
    assert entry["access"] == ["widened"] * is_weaker, json.dumps(entry)
