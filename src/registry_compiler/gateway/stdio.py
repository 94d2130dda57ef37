"""The gateway over standard input and output, for one caller."""

import logging
import os
import select
import signal
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import anyio
from mcp.server import ServerRequestContext
from mcp.server.stdio import stdio_server

from registry_compiler.executor.calls import Caller, Gateway
from registry_compiler.gateway.server import McpServer

log = logging.getLogger(__name__)

MAX_LINE_BYTES = 32 << 20


@dataclass(frozen=True)
class Stdio:
    caller: Caller

    def caller_of(self, context: ServerRequestContext) -> Caller:
        return self.caller

    async def serve(self, gateway: Gateway, server: McpServer) -> None:
        caller = self.caller
        count = len(gateway.offers(caller))
        hint = "" if count else "; check --org, and give the scopes that its tools need with --scope"
        log.info("on standard input for %s of %s; operations offered: %d%s", caller.name, caller.org, count, hint)
        files: tuple[Any, Any] = _lines(), _Output()
        with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
            async with anyio.create_task_group() as tasks:

                async def stop_on_signal() -> None:
                    await anext(signals)
                    tasks.cancel_scope.cancel()

                tasks.start_soon(stop_on_signal)
                async with stdio_server(*files) as (incoming, outgoing):
                    await server.run(incoming, outgoing, server.create_initialization_options())
                tasks.cancel_scope.cancel()


class _Output:
    """The SDK's writer goes through a thread twice for each message. A short one that cannot block needs none."""

    async def write(self, text: str) -> None:
        data = text.encode()
        with suppress(BrokenPipeError):  # the client has gone, and the end of the input follows
            if len(data) <= select.PIPE_BUF and select.select([], [1], [], 0)[1]:
                os.write(1, data)
                return
            rest = memoryview(data)
            while rest:
                rest = rest[await anyio.to_thread.run_sync(os.write, 1, rest) :]

    async def flush(self) -> None:
        pass


async def _lines() -> AsyncIterator[str]:
    """The SDK's reader has no limit and cannot be interrupted."""
    line = bytearray()
    while chunk := await _read():
        *ended, rest = chunk.split(b"\n")
        for part in ended:
            yield (line + part).decode(errors="replace")
            line.clear()
        line += rest
        if len(line) > MAX_LINE_BYTES:
            # Its id is unknown, so it cannot be answered, and the client would wait for ever.
            log.error("closing: a message is larger than %d MiB", MAX_LINE_BYTES >> 20)
            return


async def _read() -> bytes:
    with suppress(PermissionError):  # a plain file cannot be waited for, and is always ready
        await anyio.wait_readable(0)
    return os.read(0, 1 << 16)
