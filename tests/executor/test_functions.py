"""Tools that are functions in the application's process."""

import asyncio
import json
import sys
import threading
from collections import Counter
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import date
from functools import partial

import pytest
from mcp.types import CallToolResult, TextContent

from registry_compiler.executor import Executor
from registry_compiler.runtime import Registry
from support import binding, corpus, run, tool
from support.gateways import until
from support.publisher import op

pytestmark = pytest.mark.anyio
SEARCH, CANCEL = "orders_api__search", "orders_api__cancel"


@dataclass
class Order:
    due: date


class Abort(BaseException):
    pass


def abort(text):
    raise Abort(text)


def with_functions(site, functions, **fields):
    site.publish([site.tool(type="function", transport=None, endpoint=None, **fields)])
    return site.executor(functions={"orders_api": functions})


async def searched(site, search, arguments=None, **fields):
    async with with_functions(site, {"search": search}, **fields) as executor:
        return await executor.call("acme", SEARCH, arguments, caller="ann")


async def test_plain_and_async_functions_get_the_arguments_and_the_callers_context(site):
    request = ContextVar("request")
    request.set("r1")

    async def awaited(q):
        return [q, request.get()]

    class Callable:
        async def __call__(self, q):
            return await awaited(q)

    for search in awaited, lambda q: [q, request.get()], Callable(), lambda q: awaited(q):
        assert (await searched(site, search, {"q": "A"})).data == ["A", "r1"]


@pytest.mark.parametrize(
    ("value", "code", "text"),
    [
        ("é", "OK", "é"),
        (None, "OK", "null"),
        (0, "OK", "0"),
        (Order(date(2027, 1, 2)), "OK", '{"due":"2027-01-02"}'),
        (CallToolResult(content=[TextContent(text="No such order")], is_error=True), "TOOL_ERROR", "No such order"),
        (map(abort, "a"), "INVALID_RESULT", "INVALID_RESULT: the call ran, but its result is not JSON data"),
        (object(), "INVALID_RESULT", "INVALID_RESULT: the call ran, but its result is not JSON data"),
        ("\ud800", "INVALID_RESULT", "INVALID_RESULT: the call ran, but its result is not JSON data"),
    ],
    ids=["text", "none", "zero", "dataclass", "error", "lazy", "object", "surrogate"],
)
async def test_what_the_model_reads(site, value, code, text):
    result = await searched(site, lambda: value)
    assert (result.code, result.text) == (code, text)


@pytest.mark.parametrize("fail", [lambda text: int(text), sys.exit, abort], ids=["exception", "exit", "its own"])
async def test_an_exceptions_text_goes_only_to_the_log_and_without_secrets(site, caplog, monkeypatch, fail):
    monkeypatch.setenv("SHOP_TOKEN", "hunter2hunter2")
    result = await searched(site, partial(fail, "table users, hunter2hunter2"), required_env_vars=["SHOP_TOKEN"])
    assert result.code == "UPSTREAM_ERROR" and len(site.audit()) == 1
    assert "table users" not in result.text + json.dumps(site.audit())
    assert "table users, [redacted]" in caplog.text and "hunter2" not in caplog.text


async def test_a_function_that_is_cancelled_from_within_is_a_failed_call(site):
    async def search():
        raise asyncio.CancelledError

    assert (await searched(site, search)).code == "UPSTREAM_ERROR"


async def test_a_timeout_ends_the_call_and_lets_the_function_clean_up(site):
    release, steps = threading.Event(), []

    async def slow():
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0.01)
            steps.append("rolled back")

    try:
        for search in slow, release.wait:
            assert (await searched(site, search, timeout_ms=200)).code == "TIMEOUT"
    finally:
        release.set()
    assert await until(lambda: steps) == ["rolled back"]


@pytest.mark.parametrize("sequence", [list, tuple])
async def test_each_attempt_gets_the_arguments_as_they_were_judged(site, sequence):
    received = []

    def search(ids):
        received.append(list(ids[0]))
        ids[0].clear()
        raise ConnectionError

    operations = [op(input_schema={"type": "object", "properties": {"ids": {}}})]
    await searched(
        site,
        search,
        {"ids": sequence([[1]])},
        operations=operations,
        retry_policy={"max_attempts": 2, "backoff": "none"},
    )
    assert received == [[1], [1]]


async def test_a_whole_number_arrives_as_an_int(site):
    operations = [op(input_schema={"type": "object", "properties": {"n": {"type": "array"}}})]
    result = await searched(site, lambda n: repr(n), '{"n": [2.0, {"a": 1e2}, 2.5, true]}', operations=operations)
    assert result.text == "[2, {'a': 100}, 2.5, True]"


async def test_an_operation_with_no_function_is_named_not_offered_and_not_parked(site, caplog):
    async with with_functions(site, {"search": dict, "cancle": dict}) as executor:
        assert [offer.name for offer in executor.tools_for("acme")] == [SEARCH]
        assert (await executor.call("acme", CANCEL, caller="ann", confirmed=True)).code == "OPERATION_NOT_ALLOWED"
        assert await executor.pending("acme") == []
    assert "not offered: orders_api.cancel" in caplog.text and "type function: orders_api.cancle" in caplog.text
    async with site.client() as client:
        assert (await client.list_tools()).tools == []
    with pytest.raises(TypeError, match="must map each"):
        site.executor(functions={"search": dict})


@pytest.mark.parametrize(
    ("fields", "terms", "rule"),
    [
        ({"transport": "api"}, {}, "wrong-wiring"),
        ({"type": "http_api", "endpoint": "https://example.com"}, {}, "wrong-wiring"),
        ({"network_restrictions": {"egress_allowlist": ["example.com"]}}, {}, "restriction-not-applicable"),
        ({"config": {"auth": {"env": "TOKEN"}}}, {}, "incomplete-auth"),
        ({}, {"credential": {"file": "/run/secrets/{org.name}/key"}}, "credential-not-applicable"),
    ],
)
def test_check_refuses_what_would_only_look_like_wiring(repo, fields, terms, rule):
    function = tool(**{"type": "function", "transport": None, "endpoint": None} | fields)
    result = repo.write({"tools/a.yaml": function, "bindings/acme/a.yaml": binding(**terms)}).run("check")
    assert f"error[{rule}]" in result.output and "1 error, 0 warnings" in result.output


AIRLINE_YAML = {
    "tools/airline.yaml": """\
fixed_arguments:
  get_user_details: {user_id: "{caller.id}"}
  book_reservation: {user_id: "{caller.id}"}
  send_certificate: {user_id: "{caller.id}"}
""",
    "registry.yaml": """\
environments: [prod]
rules: {write-without-approval: ignore}
""",
    "bindings/air/airline.yaml": """\
- {toolSlug: airline, kind: bespoke, accessClass: read}
- toolSlug: airline
  kind: bespoke
  accessClass: write
  approval:
    unless: {"*": {}, send_certificate: {amount: {maximum: 200}}}
    budget: {send_certificate: {amount: 700}}
""",
}


async def test_an_airline_agents_recorded_calls_reach_its_functions_unchanged(repo, tmp_path):
    calls = [json.loads(line) for line in corpus("functions/airline.calls.jsonl").read_bytes().splitlines()]
    options = ["--name=airline", "--env=prod", "--keep-names", "--reads=get_*,search_*,list_*,calculate,think"]
    run("import", "functions", corpus("functions/airline.tools.json"), "--registry", repo.registry, *options)
    imported = {"tools/airline.yaml": (repo.registry / "tools/airline.yaml").read_text(encoding="utf-8")}
    repo.commit({name: imported.get(name, "") + text for name, text in AIRLINE_YAML.items()})
    repo.build()
    assert "".join(AIRLINE_YAML.values()).count("\n") < 30

    received = []
    names = {call["operation"] for call in calls}
    functions = {name: partial(lambda name, /, **given: received.append((name, given)), name) for name in names}
    registry = Registry.load(repo.dist / "prod.manifest.json", [repo.dist / "dev-key.pub"], "prod", refresh_every=None)
    async with Executor(registry, tmp_path / "store.db", functions={"airline": functions}) as executor:

        async def code(call, **changed):
            arguments = call["arguments"] | changed
            return (
                await executor.call("air", call["operation"], arguments, caller=call["caller"], confirmed=True)
            ).code

        assert Counter([await code(call) for call in calls]) == {"OK": 1164}
        for_others = [await code(call, user_id="someone_else") for call in calls if "user_id" in call["arguments"]]
        assert Counter(for_others) == {"ARGUMENTS_NOT_ALLOWED": 181}
        certificate = next(call for call in calls if call["operation"] == "send_certificate")
        assert await code(certificate, amount=1) == "APPROVAL_REQUIRED", "the recorded ones spent the whole budget"
    assert received == [(call["operation"], call["arguments"]) for call in calls]
