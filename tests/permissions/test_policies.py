"""Policies: the routes that they catch, how severe a violation is, and changes to the policies themselves."""

import json

import pytest

from registry_compiler.analysis.solver import Unproved
from registry_compiler.permissions.places import has_parent_segment
from support import operation
from support.customers import NOW, OPERATIONS, ORGS, OWNER, diagnostics, grant, own, payments, planned, start
from support.released import Team

POLICIES, TOOL, BOUND = "policies/a.yaml", "tools/payments.yaml", "bindings/initech/a.yaml"
LIST, REFUND, CLOSE = OPERATIONS
FREE = {"name": "free-never-writes", "reason": "Writing is paid.", "never": {"orgs": {"plan": "free"}, "risk": "WRITE"}}
LARGE = {"operation": "refund", "approval": "none", "arguments": {"amount": {"exclusiveMinimum": 500}}}
KEEPS = {
    "name": "pro-lists",
    "always": {"orgs": {"plan": "pro"}, "environment": "prod", "tool": "payments", "operation": "list"},
}


def never(**fields):
    return {"name": "p", "never": fields}


def summary(found):
    return [(each["rule"], each["severity"]) for each in found if each["rule"].startswith("policy")]


def in_plan(repo):
    return diagnostics(repo, "plan", "--base", "HEAD")


def test_a_violation_stands_at_its_cause_once_with_the_reason_the_organisations_and_a_call(repo):
    orgs = [*ORGS, {"name": "umbrella", "labels": {"plan": "free"}}]
    writer = grant(access="write", constraints={"allowedOps": ["list", "refund"]})
    repo.commit(start(policies__a=FREE, orgs__all=orgs, grants__a=writer))
    (found,) = diagnostics(repo)
    assert found["message"] == (
        "free-never-writes (Writing is paid.) is violated: initech can call refund (WRITE) of payments in prod, "
        f"with {json.dumps(found['witness']['arguments'])}; likewise for umbrella"
    )
    assert (found["file"].endswith("grants/a.yaml"), found["line"]) == (True, 8)
    formats = [("check", each) for each in ("text", "github", "sarif")] + [
        ("plan", each) for each in ("text", "markdown", "github")
    ]
    for command, form in formats:
        result = repo.run(command, "--format", form)
        assert (result.exit_code, "initech can call refund" in result.stdout) == (1, True)
    assert repo.run("build", "--out", repo.dist).exit_code == 1


@pytest.mark.parametrize(
    ("policy", "before", "after", "words"),
    [
        (FREE, {TOOL: payments([LIST]), BOUND: own("write")}, {TOOL: payments()}, "call close"),
        (
            never(operation="refund"),
            {BOUND: own()},
            {TOOL: payments([LIST, REFUND | {"risk_level": "READ_ONLY"}])},
            "refund (READ_ONLY)",
        ),
        (
            FREE,
            {"bindings/acme/a.yaml": own("write")},
            {"orgs/all.yaml": [{"name": "acme", "labels": {"plan": "free"}}]},
            "acme can call",
        ),
        (FREE, {}, {TOOL: payments([LIST]), BOUND: own("write")}, "by naming major 1"),
        (FREE, {}, {BOUND: own(overrides={"prod": {"accessClass": "write"}})}, "call close"),
        (
            never(operation="list"),
            {BOUND: [own(constraints={"deniedOps": ["list"]}), own("write")]},
            {BOUND: [own(constraints={"deniedOps": ["list"]}, expires="2026-06-01"), own("write")]},
            "from 2026-06-01",
        ),
        (
            never(**LARGE),
            {BOUND: own("write", approval={"unless": {"refund": {"amount": {"maximum": 500}}}})},
            {BOUND: own("write", approval={"unless": {"refund": {"amount": {"maximum": 900}}}})},
            "without an expert, with",
        ),
    ],
    ids=["inherited", "relabelled", "label", "older major", "override", "takeover", "threshold"],
)
def test_never_catches_an_indirect_route(repo, policy, before, after, words):
    repo.commit(start(policies__a=policy) | before)
    assert summary(diagnostics(repo)) == []
    (found,) = (each for each in diagnostics(repo.write(after)) if each["rule"] == "policy-violated")
    assert words in found["message"]


def test_a_witness_for_an_sql_tool_holds_a_query_that_the_guard_passes(repo):
    query = operation("query", {"sql": {"type": "string"}}, required=["sql"], risk_level="READ_ONLY")
    tool = payments([query], config={"allowed_connection_profiles": [{"profile": "main"}]})
    (found,) = diagnostics(repo.write(start(tools__payments=tool, policies__a=never(), bindings__acme__a=own())))
    assert found["witness"]["arguments"] == {"sql": "SELECT 1"}


def test_what_cannot_be_decided_is_a_violation_and_only_a_warning_if_it_was_released(tmp_path, monkeypatch):
    team = Team(tmp_path)
    writer = own("write", approval={"unless": {"refund": {"amount": {"maximum": 500}}}})
    team.push(start(policies__a=never(**LARGE), bindings__initech__a=writer))
    team.publish("--first")
    monkeypatch.setattr(
        "registry_compiler.compiler.rules.proofs._find", lambda schemas: Unproved("it takes too many steps")
    )
    assert summary(diagnostics(team.main)) == [("policy-violated", "warning")]
    renewed = team.attempt()
    assert (renewed.exit_code, "warning[policy-violated]: p is undecided" in renewed.stderr) == (0, True)
    team.push({"bindings/acme/p.yaml": writer})
    assert ("policy-violated", "error") in summary(diagnostics(team.main))
    assert team.attempt().exit_code == 1


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"grants/a.yaml": None}, "acme cannot call list of payments in prod; likewise for globex"),
        ({"grants/a.yaml": grant(expires="2026-06-01")}, "only until 2026-06-01"),
        ({TOOL: payments(state="deprecated")}, "only until 2026-02-09"),
        ({TOOL: payments(disabled_operations=["list"])}, "cannot call list"),
    ],
)
def test_always_is_an_error_in_the_plan_that_breaks_it_and_afterwards_a_warning(repo, files, words):
    repo.commit(start(policies__a=KEEPS, grants__a=grant()))
    found = in_plan(repo.write(files))
    assert summary(found) == [("policy-violated", "error")]
    assert any(words in each["message"] for each in found)
    repo.commit(date=NOW)
    assert summary(diagnostics(repo)) == summary(in_plan(repo)) == [("policy-violated", "warning")]


@pytest.mark.parametrize(
    "files",
    [
        {TOOL: payments([LIST, REFUND | {"name": "repay"}])},
        {TOOL: payments([LIST, operation("refund", OWNER | {"cents": {"type": "integer"}})])},
        {TOOL: payments() | {"technical_name": "billing"}},
        {"orgs/all.yaml": [{"name": "acme", "labels": {"tier": "free"}}]},
        {"orgs/all.yaml": [*ORGS[:2], {"name": "initrode", "labels": {"plan": "gratis"}}]},
    ],
)
def test_a_rename_cannot_make_a_policy_hold(repo, files):
    repo.commit(start(policies__a=never(orgs={"plan": "free"}, tool="payments", **LARGE)))
    assert in_plan(repo) == []
    assert summary(in_plan(repo.write(files))) == [("policy-matches-nothing", "error")]
    repo.commit()
    assert summary(diagnostics(repo)) == summary(in_plan(repo)) == [("policy-matches-nothing", "warning")]


def test_the_last_organisation_with_a_policys_label_may_leave(repo):
    repo.commit(start(policies__a=never(orgs={"plan": "free"}, tool="payments", **LARGE)))
    assert summary(in_plan(repo.write({"orgs/all.yaml": ORGS[:2]}))) == [("policy-matches-nothing", "warning")]


def test_the_bases_policies_judge_a_change_that_removes_them_but_cannot_lock_a_broken_base(repo):
    repo.commit(start(policies__a=FREE))
    (found,) = in_plan(repo.write({POLICIES: None, BOUND: own("write")}))
    assert (found["rule"], "two pull requests" in found["fix"]) == ("policy-violated", True)
    repo.commit({POLICIES: FREE})
    assert in_plan(repo.write({POLICIES: None})) == []


@pytest.mark.parametrize(
    ("new", "is_weaker"),
    [
        (None, True),
        (never(**LARGE, orgs={"plan": "pro"}), True),
        (never(**LARGE) | {"never": LARGE | {"except": ["acme"]}}, True),
        (never(**LARGE | {"arguments": {"amount": {"exclusiveMinimum": 900}}}), True),
        (never(**LARGE, risk="DESTRUCTIVE"), True),
        (never(**LARGE | {"arguments": {"amount": {"minimum": 100}}}), False),
        (never(operation=["refund", "close"]), False),
        (never(**LARGE) | {"name": "renamed", "reason": "Why"}, False),
    ],
)
def test_removing_or_weakening_a_policy_is_widened(repo, new, is_weaker):
    repo.commit(start(policies__a=never(**LARGE)))
    (entry,) = planned(repo.write({POLICIES: new}))["settings"]
    assert (entry["name"], entry["access"]) == ("policies", ["widened"] * is_weaker)


@pytest.mark.parametrize(
    ("amount", "warned"), [({"const": "900"}, True), ({"enum": [1, "x"]}, True), ({"const": 900}, False)]
)
def test_a_value_that_no_call_can_give_does_not_make_a_policy_hold_unnoticed(repo, amount, warned):
    repo.commit(start(policies__a={"name": "p", "never": {"operation": "refund", "arguments": {"amount": amount}}}))
    assert [each["rule"] for each in diagnostics(repo)] == ["policy-matches-nothing"] * warned


def test_a_rename_is_caught_though_another_tool_keeps_the_name(repo):
    def policy(*names):
        return {"policies/a.yaml": {"name": "p", "never": {"operation": list(names)}}}

    repo.commit(start(tools__bank=payments(technical_name="bank")) | policy("refund"))
    assert diagnostics(repo, "plan", "--base", "HEAD") == []
    repo.write({TOOL: payments([LIST, operation("pay_back")])})
    (found,) = diagnostics(repo, "plan", "--base", "HEAD")
    assert (found["rule"], found["severity"]) == ("policy-matches-nothing", "error")
    assert diagnostics(repo.write(policy("refund", "pay_back")), "plan", "--base", "HEAD") == []
    assert diagnostics(repo.write(policy("refund") | {TOOL: payments([LIST])}), "plan", "--base", "HEAD") == []


@pytest.mark.parametrize(("expires", "severity"), [(None, "error"), ("2029-01-01", "error"), ("2031-01-01", "warning")])
def test_an_always_policy_that_warns_of_a_far_date_refuses_a_nearer_one(repo, expires, severity):
    promise = {"name": "p", "always": {"orgs": ["initech"], "operation": "list"}}
    repo.commit(start(policies__a=promise) | {BOUND: own(expires="2030-01-01")})
    repo.write({BOUND: own(expires=expires) if expires else None})
    assert [each["severity"] for each in diagnostics(repo, "plan", "--base", "HEAD")] == [severity]


TAGS = {"type": "array", "items": {"enum": ["a"]}}
FILTER = {"type": "object", "properties": {"shop": {"enum": ["a"]}}, "minProperties": 1}


@pytest.mark.parametrize(
    ("declared", "forbidden", "condition"),
    [
        (TAGS, {"contains": {"const": "b"}}, {"items": {"const": "a"}}),
        ({"enum": ["a", None]}, {"not": {"enum": ["a", None]}}, {"type": ["string", "null"]}),
        (FILTER, {"not": {"properties": {"shop": {"const": "a"}}}}, {"properties": {"shop": {"const": "a"}}}),
    ],
)
def test_an_empty_or_missing_value_matches_a_policy_until_a_condition_refuses_it(repo, declared, forbidden, condition):
    tool = payments([operation("find", {"x": declared}, required=["x"])])
    repo.commit(
        start(tools__payments=tool, policies__a=never(arguments={"x": forbidden}), grants__a=grant(access="write"))
    )
    assert summary(diagnostics(repo)) == [("policy-violated", "error")]
    repo.write({"grants/a.yaml": grant(access="write", constraints={"arguments": {"find": {"x": condition}}})})
    assert summary(diagnostics(repo)) == []


def test_a_path_prefix_proves_that_no_call_climbs_out_of_it(repo):
    climbs = never(arguments={"owner": {"pattern": r"(^|/)\.\.(/|$)"}})
    limits = {"arguments": {"*": {"owner": {"pattern": "^/data/{org.name}/"}}}}
    repo.commit(start(policies__a=climbs, grants__a=grant(constraints=limits)))
    assert diagnostics(repo) == []


@pytest.mark.parametrize(
    ("rest", "is_proved"),
    [
        *((rest, False) for rest in (".*", "[a-z0-9%]+", "[.]+ /a", "[.]%09[.]", "[.]%2%65")),
        *((rest, True) for rest in ("[a-z/]+", "[a-z]+[.]csv")),
    ],
)
def test_a_schemas_pattern_keeps_a_path_in_its_folder_only_if_no_value_can_climb(repo, rest, is_proved):
    path = {"type": "string", "pattern": f"^/data/{rest}$"}
    tool = payments(operations=[operation("find", properties={"path": path}, required=["path"])])
    policy = never(arguments={"path": {"not": {"pattern": "^/data/"}}})
    repo.commit(start(tools__payments=tool, policies__a=policy, grants__a=grant(access="write")))
    found = [each["witness"]["arguments"]["path"] for each in diagnostics(repo) if each["rule"] == "policy-violated"]
    assert [has_parent_segment(each) for each in found] == ([] if is_proved else [True])
    limits = {"arguments": {"find": {"path": {"pattern": "^/data/"}}}}
    repo.write({"grants/a.yaml": grant(access="write", constraints=limits)})
    assert summary(diagnostics(repo)) == []
