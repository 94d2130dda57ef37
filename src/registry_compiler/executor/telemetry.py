"""One log line and one span for each call. Neither holds an argument, a result or the text of a failure."""

import json
import logging
import time
from datetime import UTC, datetime

from opentelemetry.trace import Span, StatusCode

from registry_compiler.executor.audit import Record
from registry_compiler.executor.exchange import Exchange
from registry_compiler.executor.result import OK

CALL_LOG = "registry_compiler.calls"
log = logging.getLogger(CALL_LOG)


def known_tool(exchange: Exchange) -> str:
    """The tool's name if the manifest has it. Callers choose the others, which would be endless as labels."""
    if exchange.permission:
        return exchange.permission.tool.technical_name
    return exchange.tool if exchange.decision is not None and exchange.decision.version else ""


def report(exchange: Exchange, record: Record, span: Span) -> None:
    if span.is_recording():
        _fill(span, exchange, record)
    if log.isEnabledFor(logging.INFO):
        log.info("%s", _line(exchange, record, span))


def _line(exchange: Exchange, record: Record, span: Span) -> str:
    trace = span.get_span_context()
    fields = {
        "at": datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        "event": "call",
        **record.subject.columns(),
        "code": exchange.code,
        "duration_ms": round((time.perf_counter() - exchange.started) * 1000, 1),
        "request_id": exchange.request_id,
        "audit_id": exchange.audit_id,
        "may_have_run": exchange.may_have_run or None,
        "trace_id": f"{trace.trace_id:032x}" if trace.is_valid else None,
    }
    return json.dumps({name: value for name, value in fields.items() if value is not None})


def _fill(span: Span, exchange: Exchange, record: Record) -> None:
    """The `gen_ai` and `error` names are OpenTelemetry's conventions for running a tool."""
    span.set_attribute("gen_ai.operation.name", "execute_tool")
    if exchange.permission:
        name = exchange.permission.operation.wire_name
        span.update_name(f"execute_tool {name}")
        span.set_attribute("gen_ai.tool.name", name)
    for field, value in (record.subject.columns() | exchange.facts()).items():
        if value:
            span.set_attribute(f"registry_compiler.{field}", value)
    if exchange.code != OK:
        span.set_attribute("error.type", exchange.code)
        span.set_status(StatusCode.ERROR)
