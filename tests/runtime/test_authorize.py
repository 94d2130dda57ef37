from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from registry_compiler.model.tool import wire_name
from registry_compiler.runtime import Code
from support.publisher import CREDENTIAL, START, Publisher, binding_row, credential_row, day, op, tool_row

READ, WRITE = binding_row(), binding_row(access="write")
OLD = tool_row(state="deprecated", sunset_at=day(10), operations=[op(), op("legacy")])
NEW = tool_row(version="2.0.0")


def ask(registry, operation="search", arguments=None, org="acme", tool="orders-api", **options):
    return registry.authorize(org=org, tool=tool, operation=operation, arguments=arguments, **options)


def test_codes_come_in_order(publisher):
    schema = {"type": "object", "required": ["sql"], "properties": {"sql": {}}}
    policy = {"argument": "sql", "statements": ["SELECT"], "reject_multi_statement": True}
    operation = op("query", input_schema=schema, scope="b", carried_scopes=["c"], requires_human_confirmation=True)
    row = tool_row(operations=[operation], required_scopes=["a"], sql_policy=policy | {"profiles": [{"profile": "p"}]})
    limit = {"rateLimitPerHour": 1}
    limit["arguments"] = {"query": {"sql": {"type": "string", "maxLength": 20}}}
    bindings = [binding_row(access="write", constraints=limit), binding_row(org="b"), binding_row(org="c", later=1)]
    registry = publisher.publish([row], bindings).load()
    call, codes = {"org": "nobody", "operation": "x"}, []
    for change in (
        {},
        {"org": "c"},
        {"org": "acme"},
        {"operation": "query", "scopes": {"a", "b"}},
        {"scopes": {"a", "b", "c"}},
        {"arguments": {"sql": "DROP TABLE a_very_long_name"}},
        {"arguments": {"sql": "DROP TABLE t"}},
        {"arguments": {"sql": "SELECT 1"}, "confirmed": True},
        {"org": "b", "confirmed": False},
        {"org": "acme", "approved": True},
        {},
    ):
        call |= change
        codes.append(ask(registry, **call).code)
    assert codes == [*list(Code)[1:-2], "ALLOWED", "RATE_LIMITED"]
    publisher.wait(days=30)
    assert ask(registry, org="nobody").code == "MANIFEST_EXPIRED"
    assert registry.tools_for("acme", scopes="a b c") == []


def test_an_allowed_decision_holds_what_the_call_needs(publisher):
    row = tool_row(
        endpoint="https://{params.shop}.example.com/{params.api}",
        parameters={"shop": {}, "api": {"default": "v2"}},
        config={"headers": {"X-Shop": "{params.shop}"}, "own": ["{params.api}"]},
        retry_policy={"max_attempts": 3},
        audit_policy={"include_args": True},
    )
    bindings = [binding_row(org=org, parameters={"shop": org}) for org in ("acme", "globex")]
    bindings[0]["credentialRef"] = CREDENTIAL
    registry = publisher.publish([row], bindings).load()
    decision = ask(registry, tool="orders_api")
    assert decision.allowed is True
    assert (decision.version, decision.operation.name, decision.binding.org) == ("1.0.0", "search", "acme")
    assert decision.tool.endpoint == "https://acme.example.com/v2"
    assert decision.tool.config.model_dump() == {"headers": {"X-Shop": "acme"}, "own": ["v2"]}
    assert (decision.tool.timeout_ms, decision.tool.retry_policy.max_attempts) == (5000, 3)
    assert decision.audit_policy.include_args
    assert decision.credential.env == "ORDERS_TOKEN"
    assert decision.deprecation is None
    other = ask(registry, org="globex")
    assert (other.tool.endpoint, other.credential) == ("https://globex.example.com/v2", None)


def test_a_refusal_is_false_and_still_knows_how_to_be_audited(publisher):
    registry = publisher.publish([tool_row(audit_policy={"level": "full"})]).load()
    decision = ask(registry, "cancel")
    assert not decision
    assert (decision.version, decision.audit_policy.level, decision.tool) == ("1.0.0", "full", None)
    assert ask(registry, org="globex").audit_policy is None
    with pytest.raises(AttributeError):
        decision.allowed = True


def test_changing_what_was_handed_out_changes_nothing(publisher):
    binding = binding_row(constraints={"allowedOps": ["search"]}, access="write", approval="none")
    registry = publisher.publish([tool_row(disabled_operations=["x"])], [binding]).load()
    before, decision = registry.tools_for("acme")[0].as_mcp(), ask(registry)
    decision.binding.constraints.allowedOps.append("cancel")
    decision.tool.disabled_operations.append("search")
    decision.tool.config.headers["X"] = "y"
    decision.operation.input_schema["properties"].clear()
    registry.tools_for("acme")[0].input_schema["properties"].clear()
    assert ask(registry, "cancel").code == "OPERATION_NOT_ALLOWED"
    assert ask(registry).tool.config.headers == {}
    assert [offer.as_mcp() for offer in registry.tools_for("acme")] == [before]


def test_another_organisations_tool_looks_like_none_at_all(publisher):
    def reasons(tools, bindings):
        registry = publisher.publish(tools, bindings).load()
        calls = [("pay-roll", "a.b"), ("payrol", "a.b"), registry.resolve("acme", "pay_roll__a_b")]
        return [(d.code, d.reason, d.version) for d in (registry.authorize("acme", *call) for call in calls)]

    secret = tool_row("pay-roll", operations=[op("a.b")], state="disabled", state_reason="leak")
    assert reasons([tool_row(), secret], [READ, binding_row("pay_roll", org="globex")]) == reasons(None, None)


@pytest.mark.parametrize(
    ("row", "binding", "call", "reason"),
    [
        ({}, {}, {"tool": "order-api"}, "this organisation has no tool named 'order-api'; did you mean 'orders_api'?"),
        ({"state": "disabled", "state_reason": "incident"}, {}, {}, "orders-api 1.0.0 is disabled: incident"),
        ({}, {}, {"major": 7}, "orders_api has no major version 7"),
        ({}, {}, {"major": "1"}, "orders_api has no major version '1'"),
        ({}, {}, {"operation": "serach"}, "orders-api 1.0.0 has no operation 'serach'; did you mean 'search'?"),
        ({}, {}, {"operation": "\x1b[2J"}, "orders-api 1.0.0 has no operation '\\x1b[2J'; it may call: search"),
        ({"disabled_operations": ["search"]}, {}, {}, "search is switched off in orders-api; it may call: nothing"),
        (
            {},
            {},
            {"operation": "cancel"},
            "cancel is WRITE, and this organisation may only read from orders-api; it may call: search",
        ),
        (
            {},
            {"constraints": {"allowedOps": []}},
            {},
            "search is not in this organisation's allowedOps for orders-api; it may call: nothing",
        ),
        ({"required_scopes": ["a", "b"]}, {}, {"scopes": "ab"}, "search needs scopes that the caller lacks: a, b"),
    ],
)
def test_wording(publisher, row, binding, call, reason):
    assert ask(publisher.publish([tool_row(**row)], [READ | binding]).load(), **call).reason == reason


def test_a_call_that_the_read_binding_covers_uses_it(publisher):
    row = tool_row(operations=[op(), op("export"), op("cancel", "WRITE")])
    registry = publisher.publish([row], [READ | {"constraints": {"allowedOps": ["search"]}}, WRITE]).load()
    assert ask(registry, approved=True).binding.accessClass == "read"
    assert [ask(registry, name).code for name in ("export", "cancel")] == ["APPROVAL_REQUIRED"] * 2
    assert ask(registry, "cancel", approved=True).binding.accessClass == "write"


def test_a_write_without_approval_may_still_need_confirming(publisher):
    row = tool_row(operations=[op("cancel", "WRITE", requires_human_confirmation=True)])
    registry = publisher.publish([row], [WRITE | {"approval": "none"}]).load()
    assert ask(registry, "cancel").code == "CONFIRMATION_REQUIRED"
    assert ask(registry, "cancel", confirmed=True).allowed


def test_a_deprecated_major_works_until_its_sunset(publisher):
    registry = publisher.publish([OLD, NEW], [READ | {"major": 2}]).load()
    assert ask(registry).version == "2.0.0"
    assert ask(registry, "legacy").code == "OPERATION_NOT_ALLOWED"
    publisher.wait(days=10, seconds=-1)
    notice = "orders-api 1.0.0 is deprecated and stops working at 2026-01-11T00:00:00Z"
    assert ask(registry, "legacy", major=1).deprecation == notice
    publisher.wait(seconds=1)
    refused = ask(registry, "legacy", major=1)
    assert refused.code == "TOOL_NOT_ALLOWED"
    assert refused.reason == "orders-api 1.0.0 is disabled: it reached its sunset at 2026-01-11T00:00:00Z"
    assert ask(registry).allowed


def test_a_pin_bounds_the_majors_that_a_call_may_name(publisher):
    tools = [tool_row(version=f"{major}.0.0") for major in (1, 2, 3, 4)]
    registry = publisher.publish(tools, [READ | {"major": 3, "pinned_major": 2}]).load()
    assert [ask(registry, major=major).allowed for major in (1, 2, 3, 4)] == [False, True, True, False]
    assert ask(registry, major=4).reason.endswith("is pinned to majors 2 to 3, so a call cannot ask for 4")


def test_each_binding_is_served_by_its_own_major(publisher):
    write = WRITE | {"major": 2, "pinned_major": 1, "constraints": {"allowedOps": ["cancel"]}}
    registry = publisher.publish([OLD, NEW], [READ | {"pinned_major": 1}, write]).load()
    assert (ask(registry).version, ask(registry, "cancel").version) == ("1.0.0", "2.0.0")
    publisher.wait(days=10)
    assert (ask(registry).code, ask(registry, "cancel").code) == ("TOOL_NOT_ALLOWED", "APPROVAL_REQUIRED")


@pytest.mark.parametrize(
    "old",
    [
        {"parameters": {"region": {}}},
        {"parameters": {"shop": {"pattern": "a|b"}}},
        {
            "parameters": {"shop": {}},
            "endpoint": "https://{params.shop}.example.com",
            "network_restrictions": {"egress_allowlist": ["eu.example.com"]},
        },
    ],
)
def test_another_major_must_accept_the_bindings_parameters(publisher, old):
    tools = [OLD | old, NEW | {"parameters": {"shop": {}}}]
    registry = publisher.publish(tools, [READ | {"major": 2, "parameters": {"shop": "acme"}}]).load()
    assert (ask(registry).code, ask(registry, major=1).code) == ("ALLOWED", "TOOL_NOT_ALLOWED")


@pytest.mark.parametrize(
    "change",
    [
        {"later": True},
        {"type": "grpc"},
        {"state": "paused"},
        {"sunset_at": "soon"},
        {"environment": "dev"},
        {"network_restrictions": {"later": []}},
        {"operations": [op(), op("other", later=1)]},
        {"operations": [op(), op("other", input_schema={"$ref": "#/$defs/none"})]},
        {"operations": [op(output_schema={"$schema": "https://json-schema.org/draft/2031/schema"})]},
    ],
)
def test_a_tool_row_that_is_not_understood_is_denied_alone(publisher, change):
    tools = [tool_row(**change), tool_row("other", meta={"later": True})]
    registry = publisher.publish(tools, [READ, binding_row("other")], later="ignored").load()
    assert ask(registry).code == ask(registry, "unknown").code == "RUNTIME_TOO_OLD"
    assert ask(registry, *registry.resolve("acme", "orders_api__search")[1:]).code == "RUNTIME_TOO_OLD"
    assert ask(registry, org="globex").code == "TOOL_NOT_ALLOWED"
    assert [offer.name for offer in registry.tools_for("acme")] == ["other__search"]


@pytest.mark.parametrize("off", [{"state": "disabled"}, {"sunset_at": day(0)}])
def test_disabled_comes_before_not_understood(publisher, off):
    assert ask(publisher.publish([tool_row(later=1, **off)], [READ | {"later": 1}]).load()).code == "TOOL_NOT_ALLOWED"


@pytest.mark.parametrize(
    "change",
    [
        {"later": 1},
        {"constraints": {"allowedHours": []}},
        {"accessClass": "audit"},
        {"major": "latest"},
        {"major": 2},
        {"credentialRef": CREDENTIAL},
        {"credentialRef": CREDENTIAL[:-1] + "2"},
    ],
)
def test_a_read_binding_that_is_not_understood_never_falls_through_to_the_write_one(publisher, change):
    tools, bindings = [tool_row(), NEW | {"later": 1}], [READ | change, WRITE, binding_row(org="globex")]
    registry = publisher.publish(tools, bindings, credentials=[credential_row(vault="x")]).load()
    assert ask(registry, approved=True).code == "RUNTIME_TOO_OLD"
    assert ask(registry, "cancel", approved=True).allowed
    assert ask(registry, org="globex").allowed


def test_a_write_binding_that_is_not_understood_leaves_reads_alone(publisher):
    registry = publisher.publish(None, [READ, WRITE | {"approval": "quorum"}]).load()
    assert ask(registry).allowed
    assert ask(registry, "cancel", approved=True).reason == (
        "this runtime cannot read what the call depends on: in the binding of orders_api, "
        "the field approval has an unknown value; upgrade registry-compiler"
    )


def limited(limit, **fields):
    return binding_row(constraints={"rateLimitPerHour": limit}, **fields)


def test_the_rate_window_slides_and_counts_only_allowed_calls(publisher):
    registry = publisher.publish(None, [limited(2), limited(2, org="globex")]).load()
    assert ask(registry).allowed
    publisher.wait(minutes=40)
    assert ask(registry, arguments={"q": 1}).code == "INVALID_ARGUMENTS"
    assert ask(registry, dry_run=True).allowed
    assert ask(registry, tool="orders_api").allowed
    refused = ask(registry)
    assert refused.reason == "the limit of 2 an hour for orders-api is reached; try again in 1200 s"
    assert refused.retry_after == 1200
    assert ask(registry, org="globex").allowed
    publisher.wait(minutes=20)
    assert [ask(registry).allowed for _ in range(2)] == [True, False]


def test_counts_outlive_a_refresh_that_lowers_the_limit(publisher):
    registry = publisher.publish(None, [limited(3)]).load()
    for _ in range(3):
        publisher.wait(minutes=10)
        assert ask(registry).allowed
    publisher.publish(None, [limited(1, revision=2)], sequence=2)
    registry.refresh()
    assert ask(registry).retry_after == 3600


def test_threads_get_exactly_the_limit(publisher):
    registry = publisher.publish(None, [limited(500)]).load()
    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(lambda _: ask(registry).allowed, range(2000))) == 500


def test_a_limiter_of_ones_own(publisher):
    class Full(list):
        def take(self, key, limit, now):
            self.append((key, limit, now))
            return 7

    registry = publisher.publish(None, [limited(5)]).load(limiter=(limiter := Full()))
    assert ask(registry).retry_after == 7
    assert limiter == [("registry/prod/acme/orders_api/read", 5, START)]


@pytest.mark.parametrize("tool", ["orders-api", "3d", "a__b", "t" * 64, "9" * 64])
@pytest.mark.parametrize("operation", ["orders.read", "x__y", "o" * 64])
def test_wire_names_resolve_even_when_disabled(publisher, tool, operation):
    slug, name = tool.replace("-", "_"), wire_name(tool, operation)
    bindings = [binding_row(slug), binding_row("a")]
    registry = publisher.publish([tool_row(tool, operations=[op(operation)]), tool_row("a")], bindings).load()
    assert registry.resolve("acme", name) == (tool, operation)
    registry = publisher.publish([tool_row(tool, operations=[], state="disabled"), tool_row("a")], bindings).load()
    assert registry.authorize("acme", *registry.resolve("acme", name)).reason == f"{tool} 1.0.0 is disabled"


def test_only_intersects(publisher):
    registry = publisher.publish([tool_row(), tool_row("b"), tool_row("c")], [READ, binding_row("b")]).load()
    assert [offer.tool for offer in registry.tools_for("acme", only=["orders-api", "c"])] == ["orders-api"]
    assert registry.tools_for("acme", only=[]) == registry.tools_for("nobody") == []


NAMES = ["a", "b", "c"]
subsets = st.lists(st.sampled_from(NAMES), unique=True)
flaws = st.sampled_from([{}, {}, {}, {"later": 1}])
operations = st.lists(
    st.builds(op, st.sampled_from(NAMES), st.sampled_from(["READ_ONLY", "WRITE"]), scope=st.sampled_from([None, "s"])),
    unique_by=lambda each: each["name"],
)
states = st.sampled_from([{}, {}, {"state": "disabled"}, {"state": "deprecated", "sunset_at": day(0)}])
rows = st.builds(lambda ops, off, *more: tool_row(operations=ops, disabled_operations=off) | more[0] | more[1],
                 operations, subsets, states, flaws)  # fmt: skip
terms = st.builds(lambda major, ops, flaw: {"major": major, "constraints": {"allowedOps": ops}} | flaw,
                  st.integers(1, 2), st.none() | subsets, flaws)  # fmt: skip


@given(rows, rows, st.none() | terms, st.none() | terms, st.sampled_from([[], ["s"]]))
def test_tools_for_lists_exactly_what_could_be_allowed(tmp_path_factory, first, second, read, write, scopes):
    bindings = [base | own for base, own in ((READ, read), (WRITE, write)) if own]
    publisher = Publisher(tmp_path_factory.mktemp("offers"))
    registry = publisher.publish([first, second | {"version": "2.0.0"}], bindings).load()
    decisions = {name: ask(registry, name, scopes=scopes, approved=True) for name in NAMES}
    offered = [(offer.operation, offer.version) for offer in registry.tools_for("acme", scopes=scopes)]
    assert sorted(offered) == [(name, decision.version) for name, decision in decisions.items() if decision.allowed]
