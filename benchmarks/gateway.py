"""One call to mcp-server-time over stdio: directly, through the gateway, and through fastmcp's bare proxy.

The gateway checks a scope and the arguments, counts the call against a rate limit, audits it with its arguments,
logs it and counts it in its metrics.
The peers are installed from PyPI into a temporary environment, unless PEERS_VENV names one that has them.
"""

import os
import random
import subprocess
import sys
import time
from contextlib import AsyncExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import anyio
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

PROGRAM = str(Path(sys.executable).with_name("registry-compiler"))
ROUNDS, CALLS = 50, 10

TOOL = """
technical_name: time
visible_name: Time
type: mcp_stdio
transport: command
command: SERVER
environment: prod
risk_level: READ_ONLY
required_scopes: [time.read]
timeout_ms: 30000
audit_policy: {include_args: true}
operations:
  - name: get_current_time
    input_schema: {type: object, properties: {timezone: {type: string}}, required: [timezone]}
"""
BINDING = "{toolSlug: time, kind: bespoke, accessClass: read, constraints: {rateLimitPerHour: 10000}}"
# fastmcp can open a session for each call, or keep one. Both are timed, and the faster one counts.
PROXY = """
import asyncio, sys
from fastmcp import Client
from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy

async def main(transport, keep):
    target = await Client(transport).__aenter__() if keep else transport
    await create_proxy(target).run_stdio_async(show_banner=False)

asyncio.run(main(StdioTransport(sys.argv[1], []), sys.argv[2] == "keep"))
"""


def peers(folder: Path) -> Path:
    if "PEERS_VENV" in os.environ:
        return Path(os.environ["PEERS_VENV"], "bin")
    subprocess.run([sys.executable, "-m", "venv", folder / "peers"], check=True)
    subprocess.run([folder / "peers/bin/pip", "install", "--quiet", "fastmcp", "mcp-server-time"], check=True)
    return folder / "peers/bin"


def gateway(folder: Path, server: str) -> list[str]:
    for name, text in {"tools/time.yaml": TOOL.replace("SERVER", server), "bindings/acme/time.yaml": BINDING}.items():
        (folder / "registry" / name).parent.mkdir(parents=True)
        (folder / "registry" / name).write_text(text)
    subprocess.run([PROGRAM, "build"], cwd=folder, check=True, capture_output=True)
    files = "--manifest dist/prod.manifest.json --key dist/dev-key.pub --store store.db --state-dir state"
    return [PROGRAM, "serve", "--env=prod", "--org=acme", "--scope=time.read", "--metrics-port=0", *files.split()]


async def milliseconds(folder: Path, commands: dict[str, list[str]], mode: str) -> dict[str, float]:
    """The median wall time of a call to each, in rounds of shuffled order. The first round warms up."""
    times: dict[str, list[float]] = {name: [] for name in commands}
    order = random.Random(0)  # a call is slower after a contender that leaves work behind
    async with AsyncExitStack() as stack:
        log, clients = stack.enter_context((folder / "log").open("w")), {}
        for name, (program, *args) in commands.items():
            transport = stdio_client(StdioServerParameters(command=program, args=args, cwd=folder), log)
            clients[name] = await stack.enter_async_context(Client(transport, mode=mode, validate_tool_results=False))
        for _ in range(ROUNDS + 1):
            for name, client in order.sample(list(clients.items()), len(clients)):
                tool = "time__get_current_time" if name == "gateway" else "get_current_time"
                for _ in range(CALLS):
                    start = time.perf_counter()
                    result = await client.call_tool(tool, {"timezone": "UTC"})
                    times[name].append(time.perf_counter() - start)
                    assert not result.is_error, result
    return {name: median(seconds[CALLS:]) * 1000 for name, seconds in times.items()}


def measure() -> dict[str, float]:
    figures = {}
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        programs = peers(folder)
        server = str(programs / "mcp-server-time")
        commands = {"direct": [server], "gateway": gateway(folder, server)}
        commands |= {way: [str(programs / "python"), "-c", PROXY, server, way] for way in ("keep", "open")}
        for protocol, mode in ("modern", "auto"), ("handshake", "legacy"):
            took = anyio.run(milliseconds, folder, commands, mode)
            took["fastmcp"] = min(took.pop("keep"), took.pop("open"))
            figures |= {f"{protocol}_{name}_ms": figure for name, figure in took.items()}
            figures[f"{protocol}_ratio"] = took["gateway"] / took["fastmcp"]
    return figures


if __name__ == "__main__":
    for name, figure in measure().items():
        print(f"{name}: {figure:.2f}")
