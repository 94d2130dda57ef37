"""What a tool is told of a call besides its arguments: who calls, the trace, and a key against running it twice."""

from contextvars import ContextVar

from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from registry_compiler.adapters.call import Call

# The headers of the MCP call that is being sent. Calls share a connection, so they cannot be set on its client.
mcp_call_headers: ContextVar[dict[str, str] | None] = ContextVar("mcp_call_headers", default=None)

_TRACE = TraceContextTextMapPropagator()


def call_headers(call: Call) -> dict[str, str]:
    """For a tool that is reached over HTTP."""
    headers: dict[str, str] = {}
    _TRACE.inject(headers)
    return headers


def with_call_headers(call: Call, from_arguments: dict[str, str]) -> dict[str, str]:
    """No argument can stand in for one of the call's own headers, however it is spelled."""
    own = call_headers(call)
    taken = {name.lower() for name in own}
    return {name: value for name, value in from_arguments.items() if name.lower() not in taken} | own
