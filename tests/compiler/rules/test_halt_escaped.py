"""A halted request stays halted under any other name."""

import pytest

from registry_compiler.compiler.changes.requests import are_told_apart, destination
from registry_compiler.model.tool import Tool
from support import binding, operation, tool
from support.released import FILE, Team

NOW = "2026-01-12"
SEARCH = operation(http={"method": "GET", "path": "/search"})
EXPORT = operation("export", http={"method": "GET", "path": "/shops/{q}/export"})
DUMP = EXPORT | {"name": "dump"}


def escapes(result):
    return [line.partition("[")[0] for line in result.output.splitlines() if "[halt-escaped]" in line]


@pytest.fixture
def team(tmp_path):
    team = Team(tmp_path)
    team.push({FILE: tool(operations=[SEARCH, EXPORT])})
    team.publish("--first")
    return team


def test_a_renamed_operation_is_refused_until_it_is_switched_off(team):
    team.halt("orders-api", "export")
    team.main.commit({FILE: tool(operations=[SEARCH, DUMP])})
    for result in (team.main.run("check", "--now", NOW), team.main.run("plan", "--now", NOW), team.attempt(now=NOW)):
        assert (result.exit_code, escapes(result)) == (1, ["error"]), result.output
    assert "dump sends the same request as export of orders-api, which is halted: It leaks orders." in result.output
    team.push({FILE: tool(operations=[SEARCH, DUMP], disabled_operations=["dump"])})
    team.publish(now=NOW)


def test_a_copy_of_a_tool_escapes_the_halt_of_one_organisation_only_if_that_can_call_it(team):
    team.halt("--org", "acme", "orders-api")
    team.main.write({"tools/b.yaml": tool("b", operations=[DUMP]), "bindings/globex/b.yaml": binding("b")})
    assert escapes(team.main.run("check", "--now", NOW)) == []
    assert escapes(team.main.write({"bindings/acme/b.yaml": binding("b")}).run("check", "--now", NOW)) == ["error"]


def test_what_was_released_before_the_halt_is_warned_of_and_blocks_nothing(team):
    team.push({FILE: tool(operations=[SEARCH, EXPORT, DUMP])})
    team.publish()
    assert "orders-api dump can send the same request" in team.halt("orders-api", "export").stderr
    result = team.attempt(now=NOW)
    assert (result.exit_code, escapes(result)) == (0, ["warning"]), result.output


def rpc(method):
    return operation(method, {"method": {"const": method}}, ["method"], http={"path": "/rpc"})


MCP = {"type": "mcp_http"}
CLI = {"type": "cli", "transport": "command", "endpoint": None, "command": "orders"}
RESPELT = operation("a", {"id": {}}, http={"method": "GET", "path": "/v1/shops/{id}/export/"})


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        (tool(operations=[EXPORT]), tool(endpoint="https://API.example.com:443/", operations=[RESPELT]), True),
        (tool(operations=[EXPORT]), tool(endpoint="https://other.example.com/v1", operations=[EXPORT]), False),
        (tool(operations=[EXPORT]), tool(operations=[EXPORT | {"http": EXPORT["http"] | {"method": "HEAD"}}]), False),
        (tool(operations=[rpc("a")]), tool(operations=[rpc("a") | {"name": "b"}]), True),
        (tool(operations=[rpc("a")]), tool(operations=[rpc("b")]), False),
        (tool(operations=[operation(required=["q"])]), tool(operations=[operation("b", {"n": {}})]), False),
        (tool(operations=[operation(required=["q"])]), tool(operations=[{"name": "b", "input_schema": True}]), True),
        (tool(**MCP), tool("b", operations=[operation("find", upstream_name="search")], **MCP), True),
        (tool(**MCP), tool(operations=[operation("find")], **MCP), False),
        (
            tool(operations=[operation(args=["get", "{q}"])], **CLI),
            tool(config={"args": ["get"]}, operations=[operation("b", {"id": {}}, args=["{id}"])], **CLI),
            True,
        ),
    ],
)
def test_which_requests_are_the_same(first, second, is_same):
    tools = [
        Tool.model_validate({name: each[name] for name in each if name != "environment"}) for each in (first, second)
    ]
    one, other = (destination(each, each.operations[0]) for each in tools)
    assert (one == other and not are_told_apart(*(each.operations[0] for each in tools))) == is_same
