"""Whether two operations can send the same request, whatever they and their tools are called."""

import re
from collections.abc import Hashable
from typing import Any
from urllib.parse import unquote

from registry_compiler.model.http import PATH_ARGUMENT, HttpRequest
from registry_compiler.model.tool import Operation, Tool, host_of, origin_of


def destination(tool: Tool, operation: Operation) -> Hashable:
    """Where an operation's calls go, and what they ask for there, apart from their arguments."""
    program = [tool.command, *tool.config.args]
    if tool.type == "cli":
        return "cli", *(PATH_ARGUMENT.sub("{}", word or "") for word in (*program, *(operation.args or ())))
    if tool.type in ("mcp_stdio", "mcp_http"):
        server = tuple(program) if tool.type == "mcp_stdio" else _address(tool.endpoint or "", "")
        return "mcp", server, operation.upstream_name or operation.name
    if tool.type == "http_api":
        http = operation.http or HttpRequest()
        return "http", http.method, _address(tool.endpoint or "", http.path)
    if tool.type == "webhook_out":
        return tool.type, _address(tool.endpoint or "", ""), operation.name
    # Deliveries and functions are found by these two names, so no other operation is the same.
    return tool.slug, operation.name


def are_told_apart(first: Operation, second: Operation) -> bool:
    """Whether two operations with one destination never send the same request, as with the methods of an RPC."""
    one, other = _constants(first), _constants(second)
    if any(not any(value in other[name] for value in one[name]) for name in one.keys() & other.keys()):
        return True
    # With no mapping of their own, every operation of a tool has the same destination, and only arguments differ.
    return is_unmapped(first) and is_unmapped(second) and (_lacks(first, second) or _lacks(second, first))


def _address(endpoint: str, path: str) -> Hashable:
    origin = origin_of(endpoint)
    start, _, query = endpoint.removeprefix(origin).partition("?")
    own, _, own_query = path.partition("?")
    port = re.search(r":(?!80$|443$)(\d+)$", origin)
    segments = PATH_ARGUMENT.sub("{}", unquote(f"{start}/{own}")).split("/")
    fixed = tuple(sorted(set(f"{query}&{own_query}".split("&")) - {""}))
    return host_of(origin) or origin, port and port[1], tuple(each for each in segments if each not in ("", ".")), fixed


def _constants(operation: Operation) -> dict[tuple[str, str], list[object]]:
    """The headers and required arguments that can have only a few values → those values."""
    headers = operation.http.default_headers if operation.http else {}
    found: dict[tuple[str, str], list[object]] = {("header", name.lower()): [value] for name, value in headers.items()}
    for name in _root(operation).get("required", ()):
        schema = _root(operation).get("properties", {}).get(name)
        if isinstance(schema, dict) and ("const" in schema or "enum" in schema):
            found["argument", name] = [schema["const"]] if "const" in schema else schema["enum"]
    return found


def _root(operation: Operation) -> dict[str, Any]:
    """The keywords at the top of its input schema, of which `true` and `false` have none."""
    return operation.input_schema if isinstance(operation.input_schema, dict) else {}


def is_unmapped(operation: Operation) -> bool:
    """Whether nothing but its name says where its calls go within the tool."""
    return not (operation.args or operation.upstream_name or (operation.http and operation.http.path))


def _lacks(operation: Operation, other: Operation) -> bool:
    """Whether it has no place for an argument that the other requires."""
    declared = _root(operation).get("properties")
    return bool(declared) and any(name not in (declared or ()) for name in _root(other).get("required", ()))
