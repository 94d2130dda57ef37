"""The gateway over standard input and output, for one caller."""

import asyncio
import logging
import os
import select
from collections.abc import AsyncIterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import anyio
from mcp.server import ServerRequestContext
from mcp.server.stdio import stdio_server

from registry_compiler.adapters.message_streams import MessageWriter
from registry_compiler.executor.exchange import Caller
from registry_compiler.gateway.server import McpServer

log = logging.getLogger(__name__)

MAX_LINE_BYTES = 32 << 20
FLUSH_SECONDS = 5
_QUIET_SECONDS = 0.05


@dataclass(frozen=True)
class Stdio:
    caller: Caller

    def caller_of(self, context: ServerRequestContext) -> Caller:
        return self.caller

    async def serve(self, server: McpServer, stopping: anyio.Event) -> None:
        caller = self.caller
        count = len(server.pipeline.offers(caller))
        hint = "" if count else "; check --org, and give the scopes that its tools need with --scope"
        log.info("on standard input for %s of %s; operations offered: %d%s", caller.name, caller.org, count, hint)
        output = _Output()
        files: tuple[Any, Any] = _lines(), output
        async with anyio.create_task_group() as tasks:

            async def stop_when_told() -> None:
                await stopping.wait()
                await server.drain()
                with anyio.move_on_after(FLUSH_SECONDS):
                    await output.wait_for_quiet()
                tasks.cancel_scope.cancel()

            tasks.start_soon(stop_when_told)
            async with stdio_server(*files) as (incoming, outgoing), outgoing:
                await server.run(incoming, MessageWriter(output.write_line), server.create_initialization_options())
            tasks.cancel_scope.cancel()


class _Output:
    """The SDK's writer goes through a thread twice for each message. A short one that cannot block needs none."""

    def __init__(self) -> None:
        self._begun = self._ended = 0
        # One thread, so that lines stay whole and in order even when the task that sent one is cancelled.
        self._thread = ThreadPoolExecutor(1, "stdout")
        self._last_in_thread: Future[None] | None = None

    async def write_line(self, line: bytes) -> None:
        self._begun += 1
        try:
            is_idle = self._last_in_thread is None or self._last_in_thread.done()
            if is_idle and len(line) <= select.PIPE_BUF and select.select([], [1], [], 0)[1]:
                _write_all(line)
            else:
                self._last_in_thread = self._thread.submit(_write_all, line)
                await asyncio.shield(asyncio.wrap_future(self._last_in_thread))
        finally:
            self._ended += 1

    async def wait_for_quiet(self) -> None:
        """Until the answers of the calls that have just ended are out."""
        ended_before = -1
        while self._begun != ended_before:
            ended_before = self._ended
            await anyio.sleep(_QUIET_SECONDS)

    async def write(self, text: str) -> None:
        """With `flush`, the file through which the SDK answers a malformed line."""
        await self.write_line(text.encode())

    async def flush(self) -> None:
        pass


def _write_all(data: bytes) -> None:
    rest = memoryview(data)
    with suppress(BrokenPipeError):  # the client has gone, and the end of the input follows
        while rest:
            rest = rest[os.write(1, rest) :]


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
