import json

import pytest
from mcp.types import ListToolsResult

from support import corpus, run
from support.publisher import OTHER_KEY, binding_row, day, op, payload, tool_row

OLD = tool_row(state="deprecated", sunset_at=day(10))


def verify(publisher, *args, now=1):
    return run("verify", publisher.path, "--key", publisher.key, "--now", day(now), *args)


def command(publisher, *args, now=1, org="acme"):
    return run(*args, "--manifest", publisher.path, "--key", publisher.key, "--org", org, "--now", day(now))


def test_verify_prints_the_contents(publisher):
    binding = binding_row(pinned_major=1, major=2, constraints={"allowedOps": ["search"], "rateLimitPerHour": 5})
    publisher.publish([OLD, tool_row(version="2.0.0")], [binding], registry="a\x1b[2J")
    assert verify(publisher).stdout == (
        "Verified: registry 'a\\x1b[2J', environment prod\n"
        "  sequence 1, issued 2026-01-01T00:00:00Z, expires 2026-01-31T00:00:00Z\n"
        f"  built from commit {'a' * 40}\n\n"
        "Tools (2)\n"
        "  orders-api  1.0.0  deprecated until 2026-01-11T00:00:00Z  http_api  WRITE  search, cancel\n"
        "  orders-api  2.0.0  active                                 http_api  WRITE  search, cancel\n\n"
        "Bindings (1)\n"
        "  acme  orders_api  read  bespoke, revision 1, major 2 (pinned at 1), allowedOps [search], 5 an hour\n\n"
        "Credentials (1)\n"
        "  acme  orders  00000000-0000-0000-0000-0000000000c1  variable ORDERS_TOKEN\n"
    )
    assert "disabled since 2026-01-11" in verify(publisher, now=10).stdout


def test_verify_prints_the_payload_and_warns_of_rows_that_it_cannot_read(publisher):
    result = verify(publisher.publish([tool_row(later=1)]), "--format", "json")
    assert (result.exit_code, json.loads(result.stdout)) == (0, payload([tool_row(later=1)]))
    assert result.stderr.startswith("warning: in the row of orders-api 1.0.0, the field later is unknown")


def test_verify_tells_a_refusal_from_a_failure_to_run(publisher):
    missing = verify(publisher)
    refused = [verify(publisher.publish(), "--env", "dev"), verify(publisher, now=30), verify(publisher, now=-1)]
    refused.append(verify(publisher.publish(keys=[OTHER_KEY])))
    publisher.key.write_text("nonsense")
    results = [missing, verify(publisher), *refused]
    assert [result.exit_code for result in results] == [2, 2, 1, 1, 1, 1]
    assert all(result.stdout == "" and "\n  fix: " in result.stderr for result in results)


def test_explain_shows_every_step_of_an_allowed_call(publisher, tmp_path):
    publisher.publish([OLD], [binding_row(), binding_row(access="write", constraints={"rateLimitPerHour": 1})])
    (tmp_path / "call.json").write_text('{"q": "é"}', "utf-16")
    result = command(publisher, "explain", "orders_api__cancel", "--approved", "--arguments", f"@{tmp_path}/call.json")
    assert result.exit_code == 0
    assert result.stdout == (
        "manifest      ok  registry, prod, sequence 1, issued 2026-01-01T00:00:00Z, expires 2026-01-31T00:00:00Z\n"
        "binding       ok  acme, write, bespoke, revision 1, major 1, 1 an hour\n"
        "tool          ok  orders-api 1.0.0, deprecated until 2026-01-11T00:00:00Z\n"
        "operation     ok  cancel, WRITE, offered as orders_api__cancel\n"
        "scopes        ok  none needed\n"
        "arguments     ok  checked against the input schema\n"
        "approval      ok  given\n"
        "confirmation  ok  not needed\n"
        "rate limit    ok  1 an hour; only a running process knows the count\n"
        "wiring        ok  http_api, https://api.example.com/v1, within 5000 ms\n\n"
        "ALLOWED: the call is allowed\n"
        "  note: orders-api 1.0.0 is deprecated and stops working at 2026-01-11T00:00:00Z\n"
    )


@pytest.mark.parametrize(
    ("args", "options", "step", "words"),
    [
        (["orders-api", "search"], {"now": 30}, "manifest", "MANIFEST_EXPIRED"),
        (["orders-api", "search"], {"org": "acne"}, "binding", "'acne' has no binding at all; did you mean 'acme'?"),
        (["order-api", "search"], {}, "binding", "prod has no such tool; did you mean 'orders_api'?"),
        (["unbound", "search"], {}, "binding", "add a binding with `toolSlug: unbound` under bindings/acme/"),
        (["orders-api", "search"], {"now": 10}, "tool", "it reached its sunset"),
        (["orders-api", "search", "--major", "3"], {}, "tool", "has no major version 3"),
        (["orders-api", "search"], {"org": "newer"}, "tool", "RUNTIME_TOO_OLD"),
        (["orders-api", "cancel"], {}, "operation", "may only read"),
        (["orders-api", "search", "--arguments", '{"q": 1}'], {}, "arguments", "q must be of type string"),
        (["orders-api", "cancel"], {"org": "writer"}, "approval", "pass --approved"),
        (["asks"], {}, "confirmation", "pass --confirmed"),
    ],
)
def test_explain_stops_at_the_step_that_refuses(publisher, args, options, step, words):
    tools = [OLD, tool_row("unbound"), tool_row("asks", operations=[op(requires_human_confirmation=True)])]
    others = [binding_row(org="newer", later=1), binding_row(org="writer", access="write")]
    result = command(
        publisher.publish(tools, [binding_row(), binding_row("asks"), *others]), "explain", *args, **options
    )
    chain, verdict = result.stdout.split("\n\n")
    assert result.exit_code == 1
    assert chain.splitlines()[-1].split()[:2] == [step, "refused"]
    assert words in verdict


def test_explain_needs_a_whole_call(publisher):
    vague = command(publisher.publish(), "explain", "orders-api")
    assert (vague.exit_code, vague.stderr.splitlines()[-1]) == (2, "  fix: name one after it: cancel, search")
    broken = command(publisher, "explain", "orders-api", "search", "--arguments", "{q: 1}")
    assert (broken.exit_code, "not JSON" in broken.stderr) == (2, True)


def test_export_has_each_apis_shape(publisher):
    search = op(description="Find.", input_schema={}, output_schema={"type": "object"})
    row = tool_row(state="deprecated", sunset_at=day(10), operations=[search])
    publisher.publish([row, tool_row("inbox", type="webhook_in")], [binding_row(), binding_row("inbox")])
    notice = "orders-api 1.0.0 is deprecated and stops working at 2026-01-11T00:00:00Z"
    common = {"name": "orders_api__search", "description": f"Find.\n\nNote: {notice}"}
    schema = {"type": "object", "properties": {}}
    openai, anthropic, mcp = (
        json.loads(command(publisher, "export", api).stdout) for api in ("openai", "anthropic", "mcp")
    )
    assert openai == [{"type": "function", "function": common | {"parameters": schema}}]
    assert anthropic == [common | {"input_schema": schema}]
    (listed,) = ListToolsResult.model_validate(mcp).tools
    assert (listed.name, listed.input_schema, listed.output_schema) == (common["name"], schema, {"type": "object"})
    assert (listed.annotations.read_only_hint, listed.annotations.destructive_hint) == (True, False)
    assert listed.meta["registry-compiler/deprecation"] == notice
    assert json.loads(command(publisher, "export", "openai", now=10).stdout) == []


def test_export_for_responses_strict_mode_and_gemini(publisher):
    publisher.publish([tool_row(operations=[op(), op("free", input_schema={"properties": {"any": {}}})])])
    responses = json.loads(command(publisher, "export", "openai-responses").stdout)
    assert [(tool["type"], tool["name"], tool["strict"]) for tool in responses] == [
        ("function", "orders_api__search", False),
        ("function", "orders_api__free", False),
    ]
    strict = command(publisher, "export", "openai", "--strict")
    assert [tool["function"]["strict"] for tool in json.loads(strict.stdout)] == [True, False]
    assert strict.stderr == "note: not in strict mode, which could not make some of their calls: orders_api__free\n"
    (gemini,) = json.loads(command(publisher, "export", "gemini").stdout)
    assert gemini["functionDeclarations"][0]["parametersJsonSchema"]["properties"] == {"q": {"type": "string"}}


def test_export_warns_of_more_tools_than_the_api_takes(publisher):
    publisher.publish([tool_row(operations=[op(f"o{number}") for number in range(129)])])
    warning = "warning: the API takes 128 tools, and these are 129; choose with --only\n"
    assert [command(publisher, "export", api).stderr for api in ("openai", "anthropic")] == [warning, ""]


def test_export_narrows_and_says_what_it_left_out(publisher):
    def names(*args):
        result = command(publisher, "export", "anthropic", *args)
        return [tool["name"] for tool in json.loads(result.stdout)], result.stderr

    tools = [tool_row("a", required_scopes=["x"]), tool_row("b", required_scopes=["y"]), tool_row("c", later=1)]
    publisher.publish(tools, [binding_row(slug) for slug in "abc"])
    assert names()[0] == ["a__search", "b__search"]
    assert "in the row of c 1.0.0, the field later is unknown" in names()[1]
    assert names("--only", "b") == (["b__search"], "")
    assert names("--only", "a", "--only", "b", "--scope", "x") == (
        ["a__search"],
        "note: left out operations that need: y\n",
    )


@pytest.mark.parametrize(
    ("args", "options", "words"),
    [
        ([], {"org": "acne"}, "did you mean 'acme'?"),
        (["--only", "order"], {}, "did you mean 'orders_api'?"),
        (["--env", "dev"], {}, "is for the environment 'prod'"),
        ([], {"now": 30}, "expired"),
    ],
)
def test_export_refuses(publisher, args, options, words):
    result = command(publisher.publish(), "export", "mcp", *args, **options)
    assert (result.exit_code, result.stdout) == (1, "")
    assert words in result.stderr


def test_real_servers_tools_are_offered_and_judged(publisher):
    captures = sorted(corpus("servers").glob("*/*.json"))
    assert captures
    for capture in captures:
        tools = json.loads(capture.read_bytes())["tools"]
        operations = [
            op(tool["name"], input_schema=tool.get("inputSchema") or {}, output_schema=tool.get("outputSchema"))
            for tool in tools
        ]
        publisher.publish([tool_row(operations=operations)])
        listed = ListToolsResult.model_validate_json(command(publisher, "export", "mcp").stdout).tools
        assert len(listed) == len(tools), capture
        registry = publisher.load()
        for tool in listed:
            decision = registry.authorize("acme", *registry.resolve("acme", tool.name))
            required = tool.input_schema.get("required")
            assert f'must have the property "{required[0]}"' in decision.reason if required else decision.allowed
