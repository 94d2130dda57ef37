"""Rules for what model APIs and MCP clients can be shown of a tool."""

from collections.abc import Iterator
from typing import Any

from pydantic_core import to_json

from registry_compiler.analysis.keywords import BRANCHES
from registry_compiler.compiler.rules.subjects import ToolSchemas
from registry_compiler.model.diagnostics import Finding, Severity, printable, rule
from registry_compiler.model.tool import WIRE_NAME_LIMIT, Tool
from registry_compiler.runtime.projection.root import aliases_of
from registry_compiler.runtime.projection.targets import ANTHROPIC_NAME

# One client allows 60 characters together with the server's name.
ROOMY_NAME_LENGTH = 50
_HEADER_MARK = b'"x-mcp-header"'
_SHORTER = "give the operation a shorter wire_name"


def _is_cut(tool: Tool, operation_name: str) -> bool:
    return len(f"{tool.slug}__{operation_name}") > WIRE_NAME_LIMIT


@rule("model-api-name", Severity.WARNING)
def model_api_name(tool: Tool) -> Iterator[Finding]:
    """Model APIs take tool names of up to 64 characters, and argument names of letters, digits, `_`, `.` and `-`."""
    for index, operation in enumerate(tool.operations):
        if not operation.wire_name and _is_cut(tool, operation.name):
            message = f"the name is too long for model APIs, and is cut to {tool.wire_name_of(operation)}"
            yield Finding(message, ("operations", index, "name"), _SHORTER)
        schema = operation.input_schema
        names = schema.get("properties", {}) if isinstance(schema, dict) else {}
        refused = [name for name in names if not ANTHROPIC_NAME.fullmatch(name)]
        aliases = aliases_of(names) if refused else {}
        for name in refused:
            message = f"some model APIs refuse the argument name {name!r}, so they are shown {aliases[name]}"
            fix = "rename it" + ("; http.parameters keeps its name in the query" if operation.http else " if you can")
            yield Finding(message, ("operations", index, "input_schema", "properties", name), fix, on_key=True)


@rule("long-wire-name", Severity.WARNING)
def long_wire_name(tool: Tool) -> Iterator[Finding]:
    """MCP clients put the server's name in front of a tool's, and some then allow only 60 characters in all."""
    for index, operation in enumerate(tool.operations if tool.type != "webhook_in" else ()):
        name = tool.wire_name_of(operation)
        if len(name) > ROOMY_NAME_LENGTH and (operation.wire_name or not _is_cut(tool, operation.name)):
            message = f"{name} has {len(name)} characters, which leaves a client no room for its prefix"
            at = ("operations", index, "wire_name" if operation.wire_name else "name")
            yield Finding(message, at, f"{_SHORTER}, of up to {ROOMY_NAME_LENGTH} characters")


def header_mark_problem(schema: Any) -> str | None:
    """Why MCP does not allow an input schema's `x-mcp-header` keywords."""
    if _HEADER_MARK not in to_json(schema):
        return None
    # The SDK takes half a second to load.
    from mcp.shared.inbound import find_invalid_x_mcp_header

    return find_invalid_x_mcp_header(schema)


@rule("invalid-mcp-header", Severity.WARNING)
def invalid_mcp_header(schemas: ToolSchemas) -> Iterator[Finding]:
    """MCP clients hide a tool whose input schema has an `x-mcp-header` that the protocol does not allow."""
    for index, operation in enumerate(schemas.tool.operations if _HEADER_MARK in schemas.json else ()):
        if problem := header_mark_problem(operation.input_schema):
            fix = "delete it, or give a string, integer or boolean property a header name of its own"
            yield Finding(printable(problem[:300]), ("operations", index, "input_schema"), fix, on_key=True)


@rule("model-api-schema", Severity.WARNING)
def model_api_schema(schemas: ToolSchemas) -> Iterator[Finding]:
    """Model APIs take only a plain object as a schema's root, so a model is not shown every rule that stands there."""
    for at, schema in schemas.by_place.items():
        if at[-1] == "output_schema" and schemas.tool.config.invalid_result == "warn":
            continue  # No client is shown it.
        if not isinstance(schema, dict) or schema.get("type") != "object":
            who = "model APIs" if at[-1] == "input_schema" else "older MCP clients"
            yield Finding(f"{who} need type: object at the root of {at[-1]}", (*at, "type"), "make the root an object")
        elif at[-1] == "input_schema":
            for keyword in (*BRANCHES, "not", "enum"):
                if keyword in schema:
                    message = f"model APIs refuse {keyword} at the root, so they are shown a looser schema"
                    yield Finding(
                        message, (*at, keyword), "move it inside a property, or split the operation", on_key=True
                    )
