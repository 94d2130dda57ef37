"""The path of every call: admission, the adapter, and the record. Also how calls end when the process must.

Each call runs in a task of its own. So whatever happens to the caller's task, the call is ended and recorded in order.
"""

import asyncio
import json
import logging
import time
import traceback
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import anyio
from opentelemetry import trace
from pydantic_core import to_json

from registry_compiler.executor.adapters.functions import Functions
from registry_compiler.executor.adapters.interface import CallError
from registry_compiler.executor.adapters.runner import Runner, open_runner
from registry_compiler.executor.admission import Admission
from registry_compiler.executor.approvals import Approvals
from registry_compiler.executor.digests import digest_of, digests_of
from registry_compiler.executor.exchange import Caller, Exchange
from registry_compiler.executor.notices import ApprovalWebhook
from registry_compiler.executor.recorder import Recorder
from registry_compiler.executor.result import OK, STARTED
from registry_compiler.executor.store import connections
from registry_compiler.executor.store.audit import Record
from registry_compiler.executor.store.database import Store, StoreError
from registry_compiler.executor.telemetry import Telemetry
from registry_compiler.model.diagnostics import printable
from registry_compiler.runtime import Code, Decision, Offer, Registry
from registry_compiler.runtime.registry import permissions_of

log = logging.getLogger(__name__)

MAX_ARGUMENT_BYTES = 4 << 20
PRUNE_SECONDS = 600


class Ending(NamedTuple):
    """Why a call ends, where the cause lies outside the manifest."""

    code: str
    reason: str
    retry_after: float | None = None


STORE_UNAVAILABLE = Ending(
    "STORE_UNAVAILABLE", "the gateway cannot record the call, so it did not run; try again later"
)
SHUTTING_DOWN = Ending("SHUTTING_DOWN", "this process is stopping, so the call did not run; try again", 1)
NO_FUNCTION = Ending(Code.OPERATION_NOT_ALLOWED, "this operation is a function that this process does not have")
CHANGED_MEANWHILE = Ending(
    "CANCELLED", "the tool changed while the user was asked, so the call did not run; try again", 1
)


@dataclass(frozen=True)
class PipelineOptions:
    approval_seconds: float = 86_400
    drain_seconds: float = 30
    webhook: ApprovalWebhook | None = None
    tracing: trace.TracerProvider | None = None
    """By default, the process's own."""
    state_dir: Path | None = None
    """Where records wait while the store is down. By default, the user's state folder."""
    functions: Functions = field(default_factory=Functions)


@dataclass(eq=False)
class _RunningCall:
    """A call that is under way."""

    exchange: Exchange
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    is_cut_by_shutdown: bool = False

    def abandon(self) -> None:
        """The caller has gone. An approval that is already spent runs on, so that its result can be fetched."""
        if self.exchange.call:
            self.exchange.call.on_progress = None
        if not (self.exchange.request_id and self.exchange.was_sent):
            self.scope.cancel()

    def cut_off(self) -> None:
        if not self.scope.cancel_called:
            self.is_cut_by_shutdown = True
            self.scope.cancel()

    def end_as_interrupted(self) -> None:
        exchange = self.exchange
        if not self.is_cut_by_shutdown:
            exchange.end("CANCELLED", "the caller went away before the answer")
        elif exchange.may_have_run:
            reason = "the write was sent, and then cut off by a shutdown; check whether it took effect before a repeat"
            exchange.end("OUTCOME_UNKNOWN", reason)
        else:
            exchange.end("CANCELLED", "a shutdown cut the call off, and it changed nothing; try again", 1)


class Pipeline:
    """An async context manager, for asyncio. Leaving it drains it."""

    _runner: Runner

    def __init__(self, registry: Registry, store: Store, options: PipelineOptions) -> None:
        self.registry, self.store, self._options = registry, store, options
        self._admission = Admission(registry, store, options.approval_seconds)
        self.recorder = Recorder(store, options.state_dir)
        self.approvals = Approvals(registry, store)
        self.observers: list[Callable[[Exchange], None]] = []
        """Each is told of every call that has ended."""
        self._telemetry = Telemetry(options.tracing)
        self._running_calls: dict[asyncio.Task[None], _RunningCall] = {}
        self._background: list[asyncio.Task[None]] = []
        self._drain_ends: float | None = None

    @property
    def is_draining(self) -> bool:
        return self._drain_ends is not None

    @property
    def running(self) -> int:
        return len(self._running_calls)

    def offers(self, caller: Caller, only: list[str] | None = None) -> list[Offer]:
        offers = self.registry.tools_for(
            caller.org, labels=caller.labels, agent=caller.agent, scopes=caller.scopes, only=only
        )
        return [each for each in offers if not self._options.functions.lacks(each.type, each.tool, each.operation)]

    def exchange_for(self, caller: Caller, name: str, arguments: Any = None) -> Exchange:
        """A call by the name that a model was offered."""
        tool, operation = self.registry.resolve(caller.org, name, labels=caller.labels, agent=caller.agent)
        return Exchange(caller, tool, operation, arguments)

    def preview(self, exchange: Exchange) -> Decision:
        """What the manifest alone says of the call now. Nothing is run, counted or recorded."""
        return self._admission.decide(exchange)

    async def dry_run(self, exchange: Exchange, major: int | None = None) -> Decision:
        """Like `preview`, with what is left of the call's budgets. Raises StoreError if it has any."""
        return await self._admission.dry_run(exchange, major)

    def digest(self, exchange: Exchange) -> str:
        """Equal for two decided calls only if the same caller would run the same thing."""
        digests = digests_of(self.registry.header.registry, exchange)
        return digest_of(digests.call, digests.wiring)

    async def call(self, exchange: Exchange) -> None:
        """Decide, run and audit. Every outcome is left in `exchange`."""
        ending = _flaw_in_arguments(exchange)
        if ending is None and self.is_draining:
            ending = SHUTTING_DOWN
        await self._run_shielded(exchange, ending)

    async def refuse(self, exchange: Exchange, ending: Ending) -> None:
        """End an exchange without running it, and audit that."""
        await self._run_shielded(exchange, ending)

    async def _run_shielded(self, exchange: Exchange, ending: Ending | None) -> None:
        running = _RunningCall(exchange)
        task = asyncio.create_task(self._process(running, ending))
        self._running_calls[task] = running
        task.add_done_callback(self._running_calls.pop)
        try:
            await asyncio.shield(task)
        except asyncio.CancelledError:
            running.abandon()
            raise

    async def _process(self, running: _RunningCall, ending: Ending | None) -> None:
        exchange = running.exchange
        # A call that asked for a confirmation comes here twice, and each time has a record of its own.
        exchange.started, exchange.audit_id = time.perf_counter(), None
        with self._telemetry.span() as span:
            if ending:
                if exchange.decision is None:
                    self._admission.decide(exchange)  # for the tool's version and audit policy
                exchange.end(*ending)
                record = self._admission.new_record(exchange)
            else:
                record = await self._admit(exchange)
            if exchange.call:
                await self._run(running, record)
            elif exchange.replayed is not None:
                _hold_replayed(exchange)
            await self.recorder.finish(exchange, record)
            self._telemetry.report(exchange, record, span)
        for observe in self.observers:
            observe(exchange)

    async def _admit(self, exchange: Exchange) -> Record:
        exchange.end(STARTED)
        exchange.sums = {}
        # A call is judged again only when the store has shown a budget to have less room than it was judged with.
        while True:
            checks = self._admission.judge(exchange)
            if (permission := exchange.permission) and self._options.functions.lacks(
                permission.tool.type, permission.tool.technical_name, permission.operation.name
            ):
                checks = None
                exchange.end(*NO_FUNCTION)
            record = self._admission.new_record(exchange)
            try:
                if checks is None or await self._admission.admit(exchange, record, checks):
                    return record
            except StoreError as error:
                log.error("%s", printable(str(error)))
                exchange.end(*STORE_UNAVAILABLE)
                return record

    async def _run(self, running: _RunningCall, record: Record) -> None:
        exchange, call, started = running.exchange, running.exchange.call, time.perf_counter()
        assert call
        try:
            with running.scope:
                if not running.scope.cancel_called:
                    exchange.reply = await self._runner.run(call, exchange.hold_result)
            if exchange.reply is None:
                running.end_as_interrupted()
            else:
                exchange.end("TOOL_ERROR" if exchange.reply.is_error else OK)
        except CallError as error:
            exchange.end(error.code, str(error), error.retry_after or None)
            if error.reply:
                exchange.reply = exchange.answer()
                exchange.reply.content += error.reply
        except Exception as error:
            # An exception's own text can quote arguments, results and secrets.
            log.error(
                "a call failed with %s:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
            )
            exchange.end("INTERNAL_ERROR", "the gateway failed, and its log says where; the call may have run")
        record.duration_ms = round((time.perf_counter() - started) * 1000)

    async def drain(self) -> None:
        """Take no new call, and let the running ones finish in their time. Then cut off the rest, and record them."""
        if self._drain_ends is None:
            self._drain_ends = time.monotonic() + self._options.drain_seconds
        if self._running_calls:
            await asyncio.wait(self._running_calls, timeout=max(self._drain_ends - time.monotonic(), 0))
        self.cut_off()
        if self._running_calls:
            await asyncio.wait(self._running_calls)

    def cut_off(self) -> None:
        """End the running calls now."""
        for running in self._running_calls.values():
            running.cut_off()

    async def __aenter__(self) -> Self:
        for mismatch in self._options.functions.mismatches(permissions_of(self.registry).rows):
            log.warning("%s", printable(f"warning: {mismatch}"))
        opened: asyncio.Future[Runner] = asyncio.get_running_loop().create_future()
        holder = self._start(_hold_runner(opened, self._options.functions))
        either: list[asyncio.Future[Any]] = [opened, holder]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if holder.done():
            holder.result()
        self._runner = opened.result()
        self._start(self.recorder.catch_up_for_ever())
        self._start(self._prune_for_ever())
        if webhook := self._options.webhook:
            self._start(webhook.send_for_ever(self.store, **self.approvals.within))
        return self

    async def __aexit__(self, *error: object) -> None:
        with anyio.CancelScope(shield=True):
            try:
                await self.drain()
                assert self._drain_ends is not None
                with suppress(TimeoutError):
                    async with asyncio.timeout(max(self._drain_ends - time.monotonic(), connections.WAIT_SECONDS)):
                        await self.recorder.wait_for_backlog()
            finally:
                self.cut_off()
                for task in self._background:
                    task.cancel()
                await asyncio.wait([*self._background, *self._running_calls])
                self.recorder.close()

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        task.add_done_callback(_log_failure)
        self._background.append(task)
        return task

    async def _prune_for_ever(self) -> None:
        while True:
            try:
                await self.store.prune()
            except StoreError as error:
                log.error("%s", printable(str(error)))
            await asyncio.sleep(PRUNE_SECONDS)


def _hold_replayed(exchange: Exchange) -> None:
    """The store keeps this result, so it can be dropped like that of a read."""
    try:
        if exchange.hold_result:
            exchange.hold_result(exchange.answer(), ())
    except CallError as error:
        exchange.replayed = None
        exchange.end(error.code, str(error), error.retry_after)


def _log_failure(task: asyncio.Task[None]) -> None:
    if not task.cancelled() and (error := task.exception()):
        log.error("background work has stopped", exc_info=error)


async def _hold_runner(opened: asyncio.Future[Runner], functions: Functions) -> None:
    """In a task of its own, or the runner's task group would wrap the application's exceptions in groups."""
    async with open_runner(functions) as runner:
        opened.set_result(runner)
        await anyio.sleep_forever()


def _flaw_in_arguments(exchange: Exchange) -> Ending | None:
    """Arguments that are too large to keep, or that no record could hold, are dropped from the exchange."""
    try:
        # Unlike `to_json`, it refuses a number too long to be read back, and never runs an iterator.
        json.dumps(exchange.arguments)
        if len(to_json(exchange.arguments)) <= MAX_ARGUMENT_BYTES:
            return None
        reason = f"the arguments are larger than {MAX_ARGUMENT_BYTES >> 20} MiB"
    except (ValueError, TypeError, RecursionError):
        reason = "the arguments are not JSON data, are nested too deeply, or hold a number that is too long"
    exchange.arguments = None
    return Ending(Code.INVALID_ARGUMENTS, reason)
