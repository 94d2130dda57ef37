"""A caller that fills one of the gateway's pools takes nothing from the others."""

import asyncio
import gc
import json
import weakref
from contextlib import AsyncExitStack, asynccontextmanager
from urllib.parse import urlsplit

import anyio
import pytest

from registry_compiler.executor.shares import Holder
from registry_compiler.gateway import confirmation, intake, mcp_server, sessions
from registry_compiler.gateway.result_memory import MAX_RESULTS_BYTES
from support.gateways import HANDSHAKE, META, answering, bearer, over_http, rpc, said, token, until
from support.publisher import binding_row, op

pytestmark = pytest.mark.anyio
GLOBEX = {"org": "globex"}


def search(q=""):
    return {"name": "orders_api__search", "arguments": {"q": q}}


@pytest.fixture(autouse=True)
def two_organisations(site):
    site.publish(bindings=[binding_row(), binding_row(org="globex"), binding_row(access="write", approval="none")])


async def open_session(http, **claims):
    return {"Mcp-Session-Id": (await rpc(http, "initialize", version=HANDSHAKE, **claims)).headers["Mcp-Session-Id"]}


async def call_in(http, session, q="", **claims):
    return await rpc(http, "tools/call", search(q), HANDSHAKE, headers=session, **claims)


@asynccontextmanager
async def half_sent(url, path):
    async with await anyio.connect_tcp("127.0.0.1", urlsplit(url).port) as stream:
        head = (
            f"POST {path} HTTP/1.1\r\nHost: gateway\r\nAuthorization: Bearer {token()}\r\nContent-Length: 2\r\n\r\n{{"
        )
        await stream.send(head.encode())
        yield stream


async def test_a_client_that_opens_a_session_for_each_call_ends_only_its_own_idle_ones(site, api, monkeypatch):
    monkeypatch.setattr(mcp_server, "MAX_CLIENTS", 9)
    api.answer = lambda request: api.hang(request) if b"hang" in request.body else (200, {}, {})
    async with site.http(drain_seconds=0) as http, AsyncExitStack() as streams:
        theirs, busy = await open_session(http, **GLOBEX), await open_session(http)
        hung = asyncio.create_task(call_in(http, busy, "hang"))
        await until(lambda: api.requests)
        opened = []
        for _ in range(12):
            opened.append(session := await open_session(http))
            headers = session | bearer() | {"Accept": "text/event-stream"}
            assert (await streams.enter_async_context(http.stream("GET", "/mcp", headers=headers))).is_success
            assert (await call_in(http, session)).facts["code"] == "OK"
        assert [(await call_in(http, session)).status_code for session in opened] == [404] * 10 + [200] * 2
        assert (await call_in(http, theirs, **GLOBEX)).facts["code"] == "OK" and not hung.done()
        http.stop()
        assert (await hung).facts["code"] == "CANCELLED"


async def test_with_every_session_busy_another_is_refused(site, api, monkeypatch):
    monkeypatch.setattr(mcp_server, "MAX_CLIENTS", 3)
    release = api.hold()
    async with site.http() as http:
        running = asyncio.create_task(call_in(http, await open_session(http)))
        await until(lambda: api.requests)
        assert (await rpc(http, "initialize", version=HANDSHAKE)).status_code == 429
        assert await open_session(http, **GLOBEX)
        release.set()
        assert (await running).facts["code"] == "OK"


async def test_nothing_is_kept_of_a_client_that_has_gone(site, monkeypatch):
    async with site.http() as http:
        async with over_http(http.url, "legacy"), over_http(http.url) as client, client.listen(tools_list_changed=True):
            assert site.server.changes._by_org
        await until(lambda: site.server.clients.is_unused and not site.server.changes._by_org)
    monkeypatch.setattr(sessions, "IDLE_SECONDS", 0.1)
    async with site.http() as http:
        abandoned = await open_session(http)
        await until(lambda: site.server.clients.is_unused)
        assert (await call_in(http, abandoned)).status_code == 404


async def test_subscriptions_end_the_callers_oldest_and_are_no_open_requests(site, monkeypatch):
    monkeypatch.setattr(mcp_server, "MAX_CLIENTS", 9)
    monkeypatch.setattr(intake, "MAX_REQUESTS", 6)
    async with site.http() as http, AsyncExitStack() as held:
        ours, theirs = [await held.enter_async_context(over_http(http.url, **claims)) for claims in ({}, GLOBEX)]
        clients = [theirs, *[ours] * 4]
        other, oldest, *rest = [await held.enter_async_context(c.listen(tools_list_changed=True)) for c in clients]
        with anyio.fail_after(60):
            assert [event async for event in oldest] == []
            site.republish()
            assert all([await anext(subscription) for subscription in (other, *rest)])


async def test_a_call_counts_as_an_open_request_even_when_its_connection_has_closed(site, api, monkeypatch):
    monkeypatch.setattr(intake, "MAX_REQUESTS", 6)
    release = api.hold()
    async with site.http() as http:
        session = await open_session(http)
        for count in 1, 2:
            left = asyncio.create_task(call_in(http, session))
            await until(lambda count=count: len(api.requests) == count)
            left.cancel()
        await anyio.sleep(0.1)
        refused = await rpc(http, "tools/call", search())
        assert (refused.status_code, refused.headers["Retry-After"], len(api.requests)) == (429, "1", 2)
        for claims in GLOBEX, {"sub": "bob"}:
            assert (await rpc(http, "tools/list", **claims)).is_success
        release.set()
        await until(lambda: not site.pipeline.running)
        assert (await rpc(http, "tools/call", search())).facts["code"] == "OK"


async def test_an_answer_counts_as_an_open_request_until_it_is_read(site, api, monkeypatch):
    monkeypatch.setattr(intake, "MAX_REQUESTS", 3)
    size = 12 << 20
    site.publish([site.tool(config={"max_result_bytes": 2 * size})])
    api.answer = lambda request: (200, {"text": "x" * size}, {})
    headers = bearer() | {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": HANDSHAKE}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": search()}
    async with site.http(stateless=True) as http, http.stream("POST", "/mcp", json=message, headers=headers) as unread:
        await until(lambda: api.requests and not site.pipeline.running)
        await anyio.sleep(0.3)
        assert (await rpc(http, "tools/list")).status_code == 429
        assert len(await unread.aread()) > size
        assert (await rpc(http, "tools/list")).is_success


async def test_unread_results_fill_a_share_past_which_a_read_is_dropped_and_a_write_waits(site, api):
    size = 12 << 20
    tool = site.tool(config={"max_result_bytes": 2 * size}, operations=[op(), op("cancel", "WRITE")])
    site.publish([tool], [binding_row(), binding_row(org="globex"), binding_row(access="write", approval="none")])
    large, small = (200, b"x" * size, {"Content-Type": "text/plain"}), (200, {}, {})
    api.answers(large, large, small, large)
    headers = bearer() | {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": HANDSHAKE}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": search()}

    async def code(**claims):
        return (await rpc(http, "tools/call", search(), **claims)).facts["code"]

    async with site.http(stateless=True) as http:
        async with http.stream("POST", "/mcp", json=message, headers=headers):
            await until(lambda: api.requests and not site.pipeline.running)
            assert [await code(), await code(), await code(**GLOBEX)] == ["RATE_LIMITED", "OK", "OK"]
            write = asyncio.create_task(rpc(http, "tools/call", {"name": "orders_api__cancel"}))
            await until(lambda: len(api.requests) == 5 and not site.pipeline.running)
            assert not site.pipeline._runner._running.is_unused and not write.done()
        assert len((await write).message["result"]["content"][0]["text"]) == size
        await until(lambda: site.server._results.is_unused and site.pipeline._runner._running.is_unused)
    assert site.codes() == ["OK", "RATE_LIMITED", "OK", "OK", "OK"]


async def test_large_calls_wait_for_memory_and_hold_up_no_small_one(site, api, monkeypatch):
    monkeypatch.setattr(intake, "MAX_PARSED_BYTES", 2_000_000)
    monkeypatch.setattr(intake, "MAX_ARRIVING_BYTES", 600_000)
    release, large = api.hold(), search("x" * 100_000)
    async with site.http() as http:
        calls = [asyncio.create_task(rpc(http, "tools/call", large))]
        await until(lambda: api.requests)
        calls += [asyncio.create_task(rpc(http, "tools/call", large)) for _ in range(4)]
        await until(lambda: sum(call.done() for call in calls) == 2)
        calls.append(asyncio.create_task(rpc(http, "tools/call", search())))
        calls.append(asyncio.create_task(rpc(http, "tools/call", large, **GLOBEX)))
        await until(lambda: len(api.requests) == 3)
        release.set()
        assert sorted(each.status_code for each in await asyncio.gather(*calls)) == [200] * 5 + [429] * 2
    assert len(api.requests) == 5


@pytest.mark.parametrize(
    ("arguments", "status"), [([{}] * 260_000, 413), ('{},\\"' * 260_000, 200)], ids=["JSON", "text"]
)
async def test_a_body_of_too_many_values_is_not_parsed(site, arguments, status):
    body = json.dumps({"tool": "orders-api", "operation": "search", "arguments": {"q": arguments}})
    async with site.http() as http:
        assert (await http.post("/authorize", content=body, headers=bearer())).status_code == status


@pytest.mark.parametrize("path", ["/mcp", "/webhooks/acme/inbox"])
async def test_a_body_that_never_comes(site, monkeypatch, path):
    monkeypatch.setattr(intake, "BODY_SECONDS", 0.05)
    async with site.http() as http, half_sent(http.url, path) as stream:
        assert await stream.receive(12) == b"HTTP/1.1 408"


async def test_unsigned_webhooks_spend_nothing_of_the_organisation_that_they_name(site, monkeypatch):
    monkeypatch.setattr(intake, "MAX_REQUESTS", 12)
    async with site.http() as http, AsyncExitStack() as held:
        for _ in range(12):
            await held.enter_async_context(half_sent(http.url, "/webhooks/acme/inbox"))
        assert (await rpc(http, "tools/call", search())).facts["code"] == "OK"
        posted = [await http.post(f"/webhooks/{org}/inbox", json={"type": "search"}) for org in ("acme", "globex")]
        assert [response.status_code for response in posted] == [429, 404]


async def test_unanswered_questions_leave_room_for_other_callers(site, api, monkeypatch):
    monkeypatch.setattr(confirmation, "MAX_QUESTIONS", 6)
    asked, answer = [], anyio.Event()

    async def slowly(context, params):
        asked.append(params)
        await answer.wait()
        return await answering("accept")(context, params)

    async with (
        site.http() as http,
        over_http(http.url, "legacy", {"elicitation_callback": slowly}) as ann,
        over_http(http.url, "legacy", {"elicitation_callback": answering("accept")}, sub="bob") as bob,
    ):
        waiting = [asyncio.create_task(said(ann, "orders_api__cancel")) for _ in range(2)]
        await until(lambda: len(asked) == 2)
        assert (await said(ann, "orders_api__cancel")).startswith("RATE_LIMITED: too many calls already wait")
        assert await said(bob, "orders_api__cancel") == '{"ok": true}'
        answer.set()
        assert await asyncio.gather(*waiting) == ['{"ok": true}'] * 2
    assert len(api.requests) == 3


async def test_a_call_that_has_ended_is_freed_without_the_garbage_collector(site):
    """The collector counts objects, so calls of a few large ones would pile up before it ran."""
    ended = []
    async with site.http() as http:
        site.pipeline.observers.append(lambda exchange: ended.append(weakref.ref(exchange)))
        gc.disable()
        try:
            assert (await rpc(http, "tools/call", search())).facts["code"] == "OK"
            await until(lambda: ended[0]() is None)
        finally:
            gc.enable()


async def test_a_stored_result_with_no_room_is_refused_and_can_be_fetched_later(site, api):
    site.publish([site.tool(operations=[op("cancel", "WRITE")])])
    api.answer = lambda request: (200, {"text": "x" * 100_000}, {})
    async with site.http() as http:
        asked = (await rpc(http, "tools/call", {"name": "orders_api__cancel"})).facts["request_id"]
        assert site.run("approvals", "approve", asked, "--as=bob").exit_code == 0
        call = {"name": "orders_api__cancel", "_meta": {f"{META}request_id": asked}}
        codes = [(await rpc(http, "tools/call", call)).facts["code"]]
        await until(lambda: site.server._results.is_unused)
        with site.server._results.take(Holder("acme", "alice"), MAX_RESULTS_BYTES // 3):
            codes.append((await rpc(http, "tools/call", call)).facts["code"])
        codes.append((await rpc(http, "tools/call", call)).facts["code"])
    assert (codes, len(api.requests)) == (["OK", "RATE_LIMITED", "OK"], 1)
