"""The real command, in its own process."""

import json
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import anyio
import httpx2
import pytest
from mcp.types import ToolListChangedNotification

from support import PROGRAM, need, run
from support.gateways import (
    AUDIENCE,
    INITIALIZE,
    ISSUER,
    answering,
    over_http,
    request_id,
    said,
    token,
    until,
)
from support.postgres import new_database
from support.publisher import OTHER_KEY, binding_row, envelope, op, payload
from support.upstreams import PROBE, eventually

pytestmark = pytest.mark.anyio
OK = '{"ok": true}'
HTTP = ["--http", "--issuer", ISSUER, "--audience", AUDIENCE]


def probe(site):
    wiring = {"type": "mcp_stdio", "transport": "command", "endpoint": None, "command": sys.executable}
    return site.tool("probe", config={"args": ["-S", PROBE]}, operations=[op("report", scope="probe")], **wiring)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "serve needs to know whose tools to offer\n  fix: pass --org, or --http to serve many"),
        (
            ["--http"],
            "--http needs --issuer, --audience, --jwks\n  fix: HTTP is served only to the holders of bearer JWTs",
        ),
        (["--org=acme", "--port=1"], "--port cannot be used without --http\n  fix: add --http"),
        (
            [*HTTP, "--scope=a"],
            "--scope cannot be used with --http\n  fix: over HTTP each token gives the caller and scopes",
        ),
        ([*HTTP, "--jwks=missing"], "--jwks could not be read: No such file or directory"),
    ],
)
def test_options_that_do_not_fit(site, args, message):
    result = run(*site.options(), *args)
    assert result.exit_code == 2 and f"error: {message}" in result.stderr


def test_a_proxy_is_an_address(site):
    result = run(*site.options(), *HTTP, "--proxy=10.0.0/8")
    assert result.exit_code == 2 and "write an address or a range, such as 10.0.0.0/8" in result.stderr


def test_a_port_that_is_taken(site, api):
    result = run(*site.options(), *HTTP, "--jwks", site.jwks, "--port", api.server_port)
    assert result.exit_code == 2 and f"error: cannot listen on 127.0.0.1:{api.server_port}: Address" in result.stderr


async def test_it_does_not_start_on_an_older_or_foreign_manifest(site):
    older = site.manifest.read_bytes()
    site.publish()
    async with site.inside():
        pass
    foreign = envelope(payload(sequence=9, expires_at=None), [OTHER_KEY])
    for content, cause in (older, "is older than the last one accepted"), (foreign, "sign"):
        site.manifest.write_bytes(content)
        result = run(*site.options(), "--org=acme")
        assert result.exit_code == 1 and cause in result.stderr


@pytest.mark.parametrize("ending", [None, signal.SIGTERM, signal.SIGHUP], ids=["close", "term", "hangup"])
def test_over_stdio_it_survives_bad_lines_and_ends_with_its_children(site, ending):
    site.publish([probe(site)], [binding_row("probe")])
    command = [PROGRAM, *site.options(), "--org=acme", "--scope=probe"]
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests may run under nohup
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    signal.signal(signal.SIGHUP, before)
    with process:

        def ask(message, before=""):
            print(before + json.dumps(message), file=process.stdin, flush=True)
            while (reply := json.loads(process.stdout.readline())).get("id") != message["id"]:
                pass
            return reply

        def call(number, text, before=""):
            params = {"name": "probe__report", "arguments": {"q": text}}
            return ask({"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}, before)

        try:
            ask(INITIALIZE)
            large = call(1, "x" * (5 << 20), '{"jsonrpc": "2.0", "method": "notifications/initialized"}\n')
            assert large["result"]["content"][0]["text"] == "INVALID_ARGUMENTS: the arguments are larger than 4 MiB"
            pid = json.loads(call(2, "é" * 50_000, "not json\n\n")["result"]["content"][0]["text"])["pid"]
            process.send_signal(ending) if ending else process.stdin.close()
            assert process.wait(60) == 0
        finally:
            process.kill()
    assert not Path(f"/proc/{pid}").exists()


def test_over_stdio_a_line_without_end_closes_the_connection(site):
    command = [need("prlimit"), f"--data={512 << 20}", PROGRAM, *site.options(), "--org=acme"]
    with Path("/dev/zero").open() as file:
        done = subprocess.run(command, stdin=file, capture_output=True, timeout=60)
    assert done.stderr.endswith(b"closing: a message is larger than 32 MiB\n")


async def test_over_http(site, api):
    tools = [site.tool(), probe(site)]
    bindings = [binding_row(), binding_row(access="write", approval="none"), binding_row("probe", org="globex")]
    site.publish(tools, bindings)
    with site.process() as process, httpx2.Client(base_url=process.url, trust_env=False, timeout=60) as http:
        assert process.url.startswith("http://127.0.0.1:")

        def post(message=INITIALIZE, headers=None, **claims):
            accept = {"Accept": "application/json, text/event-stream", "Authorization": f"Bearer {token(**claims)}"}
            return http.post("/mcp", json=message, headers=accept | (headers or {}))

        assert "resource_metadata=" in http.post("/mcp", json=INITIALIZE).headers["WWW-Authenticate"]
        assert http.get("/.well-known/oauth-protected-resource/mcp").json()["authorization_servers"] == [ISSUER]
        refused = [
            http.get("/mcp"),
            post(exp=1),
            post(headers={"Origin": "https://example.com"}),
            post(" " * (5 << 20)),
        ]
        assert [response.status_code for response in refused] == [401, 401, 403, 413]
        session = {"Mcp-Session-Id": post().headers["Mcp-Session-Id"]}
        ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
        assert [post(ping, session, **who).status_code for who in ({}, {"org": "globex"}, {"sub": "bob"})] == [
            200,
            404,
            404,
        ]

        for mode in "auto", "legacy":
            async with over_http(process.url, mode, {"elicitation_callback": answering("accept")}) as client:
                assert await said(client, "orders_api__cancel") == OK
            async with over_http(process.url, mode, org="globex", sub="gus", scope="probe") as client:
                assert [tool.name for tool in (await client.list_tools()).tools] == ["probe__report"]
                assert (await said(client, "orders_api__search")).startswith("TOOL_NOT_ALLOWED")
                pid = json.loads(await said(client, "probe__report"))["pid"]
        assert [request.headers["Authorization"] for request in api.requests] == [None, None]
        assert {record["caller"] for record in site.audit("--org=globex")} == {"gus"}

        told, older, sequence = anyio.Event(), site.manifest.read_bytes(), 50

        async def handle(message):
            if isinstance(message, ToolListChangedNotification):
                told.set()

        async with over_http(process.url, "legacy", {"message_handler": handle}) as client:
            await client.list_tools()
            site.publish(tools, bindings, sequence=sequence)
            await until(told.is_set)
        eventually(lambda: http.get("/health").json()["manifest"]["sequence"] == sequence)
        assert http.get("/health").json()["status"] == "ok"
        site.manifest.write_bytes(older)
        eventually(lambda: http.get("/health").json()["status"] == "stale")
        assert http.get("/health").json()["manifest"]["sequence"] == sequence
    assert process.returncode == 0 and not Path(f"/proc/{pid}").exists()
    assert "Traceback" not in process.log.read_text()


async def test_behind_a_proxy_with_a_manifest_url(site, api, monkeypatch):
    monkeypatch.setenv("REGISTRY_COMPILER_MANIFEST_TOKEN", "reader-token")
    api.answer = lambda request: (200, site.manifest.read_bytes(), {})
    with site.process("--manifest", api.url, "--refresh=0.1", "--proxy=127.0.0.1/8") as process:
        httpx2.post(f"{process.url}/webhooks/acme/x", headers={"X-Forwarded-For": "203.0.113.9"}, trust_env=False)
        assert site.audit()[0]["caller"] == "webhook from 203.0.113.9"

        def health():
            return httpx2.get(f"{process.url}/health", trust_env=False)

        site.publish([site.tool(state="disabled")], sequence=10)
        eventually(lambda: health().json()["manifest"]["sequence"] == 10)
        async with over_http(process.url) as client:
            assert (await said(client, "orders_api__search")).startswith("TOOL_NOT_ALLOWED")
    assert api.requests[0].headers["Authorization"] == "Bearer reader-token"


async def test_two_replicas_share_a_limit_and_an_approval(site, api):
    site.store = new_database()
    site.publish(bindings=[binding_row(constraints={"rateLimitPerHour": 25}), binding_row(access="write")])
    with site.process() as one, site.process() as two:
        async with over_http(one.url) as first, over_http(two.url) as second:

            async def at_once(name, times):
                texts = []

                async def call(client):
                    texts.append(await said(client, name))

                async with anyio.create_task_group() as tasks:
                    for client in (first, second) * times:
                        tasks.start_soon(call, client)
                return texts

            assert Counter(text[:12] for text in await at_once("orders_api__search", 40)) == {
                OK: 25,
                "RATE_LIMITED": 55,
            }
            [parked] = set(map(request_id, await at_once("orders_api__cancel", 15)))
            assert site.run("approvals", "approve", parked, "--as=bob").exit_code == 0
            assert (await at_once("orders_api__cancel", 15)).count(OK) == 1
    assert len(api.requests) == 26 and len(site.audit()) == 80 + 30 + 1 + 30


async def test_kill_9_loses_nothing_that_was_acknowledged(site, api, either_store):
    api.answer = lambda request: api.hang(request) if b"last" in request.body else (200, {"ok": True}, {})
    with site.process() as process:
        async with over_http(process.url) as client, anyio.create_task_group() as tasks:
            parked = [request_id(await said(client, "orders_api__cancel", {"q": q})) for q in ("last", "kept", "waits")]
            for each in parked[:2]:
                site.run("approvals", "approve", each, "--as=bob")
            tasks.start_soon(client.call_tool, "orders_api__cancel", {"q": "last"})
            await anyio.to_thread.run_sync(eventually, lambda: api.requests)
            for _ in range(20):
                assert await said(client, "orders_api__search") == OK
            process.kill()
            tasks.cancel_scope.cancel()
    assert Counter(site.codes()) == {"APPROVAL_REQUIRED": 3, "APPROVED": 2, "STARTED": 1, "OK": 20}
    async with site.client() as client:
        texts = [await said(client, "orders_api__cancel", {"q": q}) for q in ("last", "kept", "waits")]
    assert request_id(texts[0]) not in parked and texts[1] == OK and request_id(texts[2]) == parked[2]
