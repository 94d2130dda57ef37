"""`function`: a tool whose operations are functions in the application's own process."""

import asyncio
import inspect
import logging
import math
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import anyio
from mcp.types import CallToolResult, TextContent
from pydantic_core import from_json, to_json

from registry_compiler.executor.adapters.interface import Call, CallError, Fault
from registry_compiler.executor.adapters.privacy import in_application
from registry_compiler.executor.adapters.redaction import REDACTED
from registry_compiler.model.diagnostics import listing, printable
from registry_compiler.model.secrets import TOKEN
from registry_compiler.model.tool import ToolType, slug_of
from registry_compiler.permissions.rows import Rows, Unreadable

log = logging.getLogger("registry_compiler.functions")

Function = Callable[..., Any]


class Functions:
    """The application's functions, by tool and operation."""

    def __init__(self, by_tool: Mapping[str, Mapping[str, Function]] | None = None) -> None:
        self._functions: dict[tuple[str, str], Function] = {}
        for tool, operations in (by_tool or {}).items():
            if not isinstance(operations, Mapping) or not all(map(callable, operations.values())):
                raise TypeError(f"functions[{tool!r}] must map each of that tool's operations to a function")
            self._functions |= {(slug_of(tool), name): function for name, function in operations.items()}
        # The runner limits how many calls run. Anyio's default limiter is small, and shared with the application.
        self._threads = anyio.CapacityLimiter(math.inf)
        self._running: set[asyncio.Task[CallToolResult | CallError]] = set()

    def lacks(self, kind: ToolType, tool: str, operation: str) -> bool:
        """Whether the operation needs a function and has none."""
        return kind == "function" and (slug_of(tool), operation) not in self._functions

    def mismatches(self, rows: Rows) -> Iterator[str]:
        """A sentence for the operations that have no function, and one for the functions that have no operation."""
        wanted: set[tuple[str, str]] = set()
        for major in (major for majors in rows.tools.values() for major in majors.values()):
            if major.raw.get("type") == "function" and not major.is_disabled:
                with suppress(Unreadable):
                    row, operations = major.read()
                    wanted.update((row.slug, name) for name in operations)
        for names, sentence in (
            (wanted - self._functions.keys(), "these operations have no function here, so they are not offered"),
            (self._functions.keys() - wanted, "these functions are no operation of a tool of type function"),
        ):
            if names:
                yield f"{sentence}: {listing(sorted(map('.'.join, names)), 100)}"

    async def run(self, call: Call) -> CallToolResult:
        """In a task of its own, a function is cancelled once, as asyncio code expects, and is not waited for."""
        # This fails the call if a declared variable is missing, and has the secret ones redacted.
        call.target.variables()
        with in_application():
            task = asyncio.create_task(self._outcome(call))
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        try:
            await asyncio.wait([task])
        finally:
            task.cancel()
        outcome = _failure(call, asyncio.CancelledError()) if task.cancelled() else task.result()
        if isinstance(outcome, CallError):
            raise outcome
        return outcome

    async def _outcome(self, call: Call) -> CallToolResult | CallError:
        function = self._functions[call.target.tool.slug, call.operation.name]
        bound = partial(function, **_copy_of(call.arguments))
        try:
            if inspect.iscoroutinefunction(function):
                value = bound()
            else:
                value = await anyio.to_thread.run_sync(bound, abandon_on_cancel=True, limiter=self._threads)
            value = await value if inspect.isawaitable(value) else value
        except (asyncio.CancelledError, KeyboardInterrupt):
            raise
        except BaseException as error:
            return _failure(call, error)
        try:
            return _result_of(value)
        except Exception as error:
            _log(call, "returned what is not JSON data", error)
            return CallError(Fault.INVALID_RESULT, "the call ran, but its result is not JSON data", sent=True)


def _copy_of(value: Any) -> Any:
    """A copy, since the audit record and any later attempt must see the arguments as they were judged.

    2.0 is an integer to a schema, and Gemini writes integers so, but `range` and a list's index refuse a float.
    """
    if isinstance(value, dict):
        return {key: _copy_of(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_copy_of, value))
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) <= 2**53 else value


def _result_of(value: Any) -> CallToolResult:
    if isinstance(value, CallToolResult):
        return value
    text = to_json(value)
    data = from_json(text)
    if data is None or isinstance(data, str):
        return CallToolResult(content=[TextContent(text="null" if data is None else data)])
    return CallToolResult(content=[TextContent(text=text.decode())], structured_content=data)


def _failure(call: Call, error: BaseException) -> CallError:
    _log(call, "failed", error)
    outcome = "; it may still have taken effect" if call.is_write else ""
    message = f"the function failed, and the application's log says why{outcome}"
    return CallError(
        Fault.UPSTREAM_ERROR, message, sent=True, transient=isinstance(error, ConnectionError | TimeoutError)
    )


def _log(call: Call, what: str, error: BaseException) -> None:
    """As text, since a handler would print `exc_info` with its secrets. Indented, no line can pose as a record."""
    text = TOKEN.sub(REDACTED, call.target.secrets.redact("".join(traceback.format_exception(error))))
    lines = "".join(f"\n  {printable(line)}" for line in text.splitlines())
    log.error("the function of %s.%s %s:%s", call.target.tool.technical_name, call.operation.name, what, lines)
