"""Runs an allowed call through its adapter: deadline, retries, result limit, output schema and redaction."""

import random
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial

import anyio
import httpx2
from mcp.types import CallToolResult

from registry_compiler.executor.adapters import command, http_api, webhooks
from registry_compiler.executor.adapters.auth import Authenticator
from registry_compiler.executor.adapters.functions import Functions
from registry_compiler.executor.adapters.interface import Call, CallError, Fault, Target
from registry_compiler.executor.adapters.mcp_pool import McpPool
from registry_compiler.executor.adapters.privacy import in_adapter
from registry_compiler.executor.adapters.results import checked, reply_of_write
from registry_compiler.executor.adapters.web import new_client
from registry_compiler.executor.shares import Holder, Lease, Shares
from registry_compiler.model.tool import ToolType
from registry_compiler.model.wiring import RetryPolicy

Adapter = Callable[[Call], Awaitable[CallToolResult]]
# Counts a result's memory, or raises CallError. A result that must not be dropped comes with the call's slots.
HoldResult = Callable[[CallToolResult, Sequence[Lease]], None]

MAX_RUNNING_CALLS = 512
# Of one caller to one tool, so that a tool that hangs leaves room for the others.
MAX_CALLS_AT_ONCE = 64
FIRST_PAUSE_SECONDS = 0.2
LONGEST_PAUSE_SECONDS = 10


@asynccontextmanager
async def open_runner(functions: Functions | None = None) -> AsyncIterator["Runner"]:
    """On exit every connection is closed and every process ended."""
    async with new_client() as client, anyio.create_task_group() as tasks:
        authenticator, pool = Authenticator(client), McpPool(tasks)
        deliver = partial(webhooks.deliver, client, authenticator)
        yield Runner(
            {
                "mcp_stdio": pool.run,
                "mcp_http": pool.run,
                "http_api": partial(http_api.run, client, authenticator),
                "cli": command.run,
                "webhook_out": deliver,
                "webhook_in": deliver,
                "function": (functions or Functions()).run,
            }
        )
        tasks.cancel_scope.cancel()


class Runner:
    def __init__(self, adapters: dict[ToolType, Adapter]) -> None:
        self._adapters = adapters
        self._running = Shares("running calls", MAX_RUNNING_CALLS)
        self._of_tool: dict[tuple[str, str], Shares] = {}

    async def run(self, call: Call, hold: HoldResult | None = None) -> CallToolResult:
        """Raises CallError. Neither it nor the result holds a secret."""
        target, tool = call.target, call.target.tool
        if target.through_nango and tool.type != "http_api":
            raise CallError(Fault.UPSTREAM_ERROR, f"Nango carries http_api tools only, and this one is {tool.type}")
        try:
            with in_adapter(), anyio.move_on_after(tool.timeout_ms / 1000) as scope:
                call.deadline = scope.deadline
                async with self._slot(target) as slots:
                    result = checked(call, await self._attempts(call))
                    if hold:
                        hold(result, slots if call.is_write else ())
                    return result
        except CallError as error:
            error.args = (target.secrets.redact(str(error)),)
            error.reply = reply_of_write(call, error)
            raise
        finally:
            # The check refers back to the call, and such a cycle would keep its arguments and result in memory.
            call.judge_again = _refuse_as_ended
        outcome = "; it may still have taken effect" if call.sent and call.is_write else ""
        raise CallError(Fault.TIMEOUT, f"no answer within {tool.timeout_ms} ms{outcome}", sent=call.sent)

    @asynccontextmanager
    async def _slot(self, target: Target) -> AsyncIterator[Sequence[Lease]]:
        key, holder = (target.org, target.tool.technical_name), Holder(target.org, target.caller)
        if (of_tool := self._of_tool.get(key)) is None:
            # A caller reaches a third of a pool.
            of_tool = self._of_tool[key] = Shares("calls of one tool", 3 * MAX_CALLS_AT_ONCE)
        try:
            with await of_tool.wait_for(holder) as first, await self._running.wait_for(holder) as second:
                yield first, second
        finally:
            if of_tool.is_unused and self._of_tool.get(key) is of_tool:
                del self._of_tool[key]

    async def _attempts(self, call: Call) -> CallToolResult:
        policy, renewed = call.target.tool.retry_policy, False
        while True:
            try:
                return await self._attempt(call)
            except CallError as error:
                if error.sent and call.is_write:
                    raise
                if error.stale and not renewed:
                    renewed = True
                    continue
                attempt = len(call.failures) + 1
                wait = max(pause(policy, attempt), error.retry_after)
                if (
                    not error.transient
                    or attempt >= policy.max_attempts
                    or anyio.current_time() + wait >= call.deadline
                ):
                    raise
                call.failures.append(call.target.secrets.redact(f"{error.code}: {error}"))
            await anyio.sleep(wait)

    async def _attempt(self, call: Call) -> CallToolResult:
        """An attempt counts as sent from its start, unless its adapter knows better."""
        sent_before = call.sent
        call.mark_sent()
        try:
            result = await self._adapters[call.target.tool.type](call)
            call.sent = True
            return result
        except httpx2.InvalidURL:
            call.sent = sent_before
            raise CallError(Fault.UPSTREAM_ERROR, "the tool's URL is not valid") from None
        except CallError as error:
            call.sent = sent_before or error.sent
            raise
        finally:
            call.sent |= sent_before


def _refuse_as_ended() -> None:
    raise CallError("CANCELLED", "the call has ended")


def pause(policy: RetryPolicy, attempt: int) -> float:
    """Seconds to wait after the failed attempt with this number."""
    factor = {"none": 0, "fixed": 1, "linear": attempt, "exponential": 1 << (attempt - 1)}[policy.backoff]
    seconds = min(FIRST_PAUSE_SECONDS * factor, LONGEST_PAUSE_SECONDS)
    return random.uniform(seconds / 2, seconds) if policy.jitter else seconds
