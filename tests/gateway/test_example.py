"""The example registry, built by the compiler and served with every host replaced by a local server."""

import json
import os
import re
import shutil
from datetime import UTC, datetime
from pathlib import Path

import httpx2
import pytest
from standardwebhooks import Webhook

from support import PROGRAM, ROOT, Repo, need
from support.gateways import over_http, request_id, said
from support.reporting import reporting_url
from support.upstreams import WEBHOOK_SECRET, probe_over_http

pytestmark = pytest.mark.anyio
SCOPES = "code.read orders.read orders.write reports.read support.notify"


def localise(text, api, docs, repositories):
    text = text.replace("https://docs.example.com/mcp", docs).replace("/srv/repositories", str(repositories))
    text = re.sub(r"https://[\w{}.]+\.example\.com", api.url, text)
    return re.sub(r"(gress_allowlist): .*", r"\1: [127.0.0.1]", text)


@pytest.fixture
def example(site, api, repo, tmp_path, monkeypatch):
    for program in "mcp-server-time", "git", "bwrap", "prlimit":
        need(program)
    Repo(tmp_path / "acme-storefront").commit({"shop.txt": "open"}, message="Open the shop")
    secrets = dict.fromkeys(
        ("DOCS_CLIENT_ID", "DOCS_CLIENT_SECRET", "ACME_ORDERS_API_KEY", "NANGO_SECRET_KEY"), "s3cret"
    )
    secrets |= dict.fromkeys(("NOTIFY_TEAM_WEBHOOK_SECRET", "ACME_PAYMENTS_WEBHOOK_SECRET"), WEBHOOK_SECRET)
    places = {"NANGO_URL": api.url, "MCP_READONLY_SQL_DATABASE_URL": reporting_url()}
    for name, value in (secrets | places).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("PATH", str(Path(PROGRAM).parent), prepend=os.pathsep)
    with probe_over_http() as docs:
        shutil.copytree(ROOT / "registry", repo.registry, dirs_exist_ok=True)
        for path in repo.registry.glob("tools/*.yaml"):
            text = re.sub(r"timeout_ms: \d+(?=( #.*)?\n\w)", "timeout_ms: 100000", path.read_text())
            path.write_text(localise(text, api, docs, tmp_path))
        repo.commit()
        repo.build()
        site.manifest, site.key = repo.dist / "prod.manifest.json", repo.dist / "dev-key.pub"
        api.answers((200, {"id": "7", "status": "paid", "access_token": "docs-token"}, {}))
        yield


async def test_every_type_of_tool(example, site, api):
    with site.process() as process:
        async with over_http(process.url, scope=SCOPES) as client:
            assert len((await client.list_tools()).tools) == 10
            times = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
            assert "T21:00:00+09:00" in await said(client, "time__convert_time", times)

            assert (await said(client, "git_history__log", {"paths": ["registry"]})).endswith("Test: Open the shop\n")
            assert "shop.txt" in await said(client, "git_history__show", {"revision": "HEAD"})
            assert (await said(client, "git_history__show", {"revision": "--help"})).startswith("INVALID_ARGUMENTS")

            seen = json.loads(await said(client, "docs_search__search", {"query": "refunds"}))
            assert (seen["arguments"], seen["headers"]["authorization"]) == ({"query": "refunds"}, "Bearer [redacted]")

            counted = await client.call_tool(
                "mcp_readonly_sql__query", {"sql": "SELECT count(*) FROM vw_tramites_estado"}
            )
            assert counted.structured_content["rows"][0][0] > 0
            assert (await said(client, "mcp_readonly_sql__query", {"sql": "SELECT * FROM pg_roles"})).startswith(
                "SQL_NOT_ALLOWED"
            )

            await client.call_tool("shopify_query__orders_read", {"status": "open"})
            assert (await client.call_tool("order_lookup__get", {"order_id": "7"})).structured_content[
                "status"
            ] == "paid"
            for name, arguments in [
                ("order_lookup__cancel", {"order_id": "7", "reason": "late"}),
                ("notify_team__conversation_escalated", {"summary": "help"}),
            ]:
                site.run("approvals", "approve", request_id(await said(client, name, arguments)), "--as=bob")
                assert not (await client.call_tool(name, arguments)).is_error

        body = json.dumps({"type": "payment.succeeded", "data": {"order_id": "7", "amount_cents": 100}})
        now = datetime.now(UTC)
        signed = {"webhook-id": "msg_1", "webhook-timestamp": str(int(now.timestamp()))}
        signed["webhook-signature"] = Webhook(WEBHOOK_SECRET).sign("msg_1", now, body)
        # With no --proxy, a sender's claim about its own address is ignored.
        headers = signed | {"X-Forwarded-For": "203.0.113.9"}
        url = f"{process.url}/webhooks/acme/payment-events"
        assert httpx2.post(url, content=body, headers=headers, trust_env=False, timeout=60).json() == {"code": "OK"}

    assert [f"{request.method} {request.path}" for request in api.requests] == [
        "POST /oauth/token",
        "GET /proxy/admin/api/2026-07/orders.json?status=open",
        "GET /v1/orders/7",
        "POST /v1/orders/7/cancel",
        "POST /support",
        "POST /inbox/acme",
    ]
    assert "s3cret" not in process.log.read_text() + json.dumps(site.audit())
