"""A gateway for tests: in this process for speed, or as the real command."""

import json
import os
import re
import subprocess
import time
from contextlib import asynccontextmanager, contextmanager
from datetime import UTC, datetime
from itertools import count

import anyio
import httpx2
import jwt
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import ElicitResult

from registry_compiler import signing
from registry_compiler.adapters.runner import open_runner
from registry_compiler.executor.calls import Caller, Gateway
from registry_compiler.executor.store import Store
from registry_compiler.files import write_atomically
from registry_compiler.gateway.serve import load_registry
from registry_compiler.gateway.server import McpServer
from registry_compiler.model.base import format_time
from support import PROGRAM, run
from support.publisher import OTHER_KEY, Publisher, binding_row, envelope, op, payload, tool_row
from support.upstreams import eventually

ISSUER, AUDIENCE = "https://login.example.com", "https://gateway.example.com/mcp"
CLIENT = {"protocolVersion": "2025-03-26", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
INITIALIZE = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": CLIENT}


def from_now(seconds):
    return format_time(datetime.fromtimestamp(time.time() + seconds, UTC))


def token(key=OTHER_KEY, algorithm="EdDSA", headers=None, **claims):
    """A claim given as None is left out."""
    usual = {"iss": ISSUER, "aud": AUDIENCE, "exp": time.time() + 3600, "sub": "alice", "org": "acme"}
    return jwt.encode({k: v for k, v in (usual | claims).items() if v is not None}, key, algorithm, headers)


def answering(action, asked=None):
    async def answer(context, params):
        if asked is not None:
            asked.append(params.message)
        return ElicitResult(action=action, content={} if action == "accept" else None)

    return answer


async def said(client, name, arguments=None):
    return (await client.call_tool(name, arguments or {})).content[0].text


def request_id(text):
    return re.fullmatch(r"APPROVAL_REQUIRED: request (\w+) waits for an expert.*", text)[1]


@asynccontextmanager
async def over_http(url, mode="auto", options=None, **claims):
    headers = {"Authorization": f"Bearer {token(**claims)}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=120, trust_env=False) as http,
        Client(streamable_http_client(f"{url}/mcp", http_client=http), mode=mode, **options or {}) as client,
    ):
        yield client


class Site:
    """A manifest, its key and a store. By default acme reads and writes `orders-api`, which is served at `url`."""

    def __init__(self, folder, url):
        self.folder, self.url, self.store = folder, url, str(folder / "store.db")
        self.manifest, self.key = folder / "prod.manifest.json", Publisher(folder).key
        self.jwks = folder / "issuer.pem"
        self.jwks.write_bytes(signing.public_pem(OTHER_KEY.public_key()))
        self._numbers = count(1)
        self.publish()

    def tool(self, name="orders-api", **fields):
        operations = [op(), op("cancel", "WRITE", requires_human_confirmation=True)]
        return tool_row(name, **{"endpoint": self.url, "timeout_ms": 60_000, "operations": operations} | fields)

    def publish(self, tools=None, bindings=None, **fields):
        bindings = [binding_row(), binding_row(access="write")] if bindings is None else bindings
        dates = {"sequence": next(self._numbers), "issued_at": from_now(-60), "expires_at": from_now(86_400)}
        write_atomically({self.manifest: envelope(payload(tools or [self.tool()], bindings, **dates | fields))})

    def options(self):
        files = ["--manifest", self.manifest, "--key", self.key, "--state-dir", self.folder / "state"]
        return ["serve", "--env", "prod", "--store", self.store, *map(str, files)]

    def run(self, *args):
        return run(*args, "--store", self.store)

    def audit(self, *filters):
        """Oldest first."""
        return json.loads(self.run("audit", "--format=json", "--limit=10000", *filters).stdout)["records"][::-1]

    def codes(self):
        return [record["code"] for record in self.audit()]

    @asynccontextmanager
    async def inside(self, approval_seconds=3600):
        with (
            Store(self.store, create=True) as store,
            load_registry(str(self.manifest), (self.key,), "prod", None, store, self.folder / "state", 1) as registry,
        ):
            async with open_runner() as runner:
                self.gateway = Gateway(registry, store, runner, approval_seconds)
                yield self.gateway

    @asynccontextmanager
    async def client(self, caller="alice", org="acme", scopes=(), approval_seconds=3600, **options):
        async with self.inside(approval_seconds) as gateway, anyio.create_task_group() as tasks:
            server = McpServer(gateway, lambda context: Caller(org, caller, frozenset(scopes)))
            tasks.start_soon(server.watch)
            async with Client(server, **options) as client:
                yield client
            tasks.cancel_scope.cancel()

    def republish(self, *args, **fields):
        self.publish(*args, **fields)
        self.gateway.registry.refresh()

    @asynccontextmanager
    async def over_stdio(self, *args, **options):
        command = StdioServerParameters(command=PROGRAM, args=[*self.options(), *args], env=dict(os.environ))
        with (self.folder / "stdio.log").open("w") as log:
            async with Client(stdio_client(command, log), **options) as client:
                yield client

    @contextmanager
    def process(self, *args, program=(PROGRAM,)):
        """`serve --http`. The process has `url` and `log`."""
        log = self.folder / f"{next(self._numbers)}.log"
        tokens = ["--http", "--port=0", "--issuer", ISSUER, "--audience", AUDIENCE, "--jwks", self.jwks]
        with (
            log.open("w") as file,
            subprocess.Popen([*program, *self.options(), *tokens, *args], stderr=file) as process,
        ):

            def listening():
                assert process.poll() is None, log.read_text()
                return re.search(r"listening on (\S+)/mcp", log.read_text())

            try:
                process.url, process.log = eventually(listening)[1], log
                yield process
            finally:
                process.terminate()
