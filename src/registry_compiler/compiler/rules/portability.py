"""Warnings of what the Python runtime accepts in a schema, and a runtime in another language may refuse."""

from collections.abc import Iterator
from typing import Any

from pydantic_core import to_json

from registry_compiler.analysis.json_schema import compiles, dialect, matcher, subschemas
from registry_compiler.compiler.rules.conditions import condition_schemas
from registry_compiler.compiler.rules.portable_patterns import why_not_portable
from registry_compiler.compiler.rules.subjects import ToolSchemas
from registry_compiler.model.binding import Binding
from registry_compiler.model.diagnostics import Finding, KeyPath, Severity, rule

_MAX_EXACT_INTEGER = 2**53 - 1
_OTHER_ENCODINGS = ("base64url", "base32", "base32hex", "base16")
_DENIED = "so runtimes other than Python's may refuse the calls that depend on it"
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
# Most schemas have none of these once each digit is a zero, and need no walk.
_WORTH_A_LOOK = (b'"pattern', b'"contentEncoding"', b'"$schema"', b"0" * 16, b"0e00", b"0e+00")


@rule("not-portable", Severity.WARNING)
def tool_not_portable(schemas: ToolSchemas) -> Iterator[Finding]:
    """A pattern or schema outside what the manifest's format asks of every runtime works only in the Python one."""
    for at, schema in schemas.by_place.items() if _is_worth_a_look(schemas.json) else ():
        yield from unportable_parts(schema, at)
    for name, parameter in schemas.tool.parameters.items():
        yield from unportable_parts({"pattern": parameter.pattern}, ("parameters", name))


@rule("condition-not-portable", Severity.WARNING)
def condition_not_portable(binding: Binding) -> Iterator[Finding]:
    """A condition outside what the manifest's format asks of every runtime works only in the Python one."""
    for at, schema in condition_schemas(binding):
        yield from unportable_parts(schema, at)


def unportable_parts(schema: Any, at: KeyPath = ()) -> Iterator[Finding]:
    """A finding for each part of a schema that not every runtime has to judge as the Python one does."""
    if not _is_worth_a_look(to_json(schema)):
        return
    for place, node in subschemas(schema, at):
        yield from _unportable_pattern(node.get("pattern"), (*place, "pattern"), schema)
        if isinstance(node.get("patternProperties"), dict):
            for pattern in node["patternProperties"]:
                yield from _unportable_pattern(pattern, (*place, "patternProperties", pattern), schema, on_key=True)
        if "$schema" in node and dialect(node) != dialect(schema):
            message = f"this part is in another dialect than its schema, {_DENIED}"
            yield Finding(message, (*place, "$schema"), "delete $schema here, and write the part in the root's dialect")
        if dialect(schema) == "draft-07" and node.get("contentEncoding") in _OTHER_ENCODINGS:
            message = f"draft-07 checks this encoding, which is not base64, {_DENIED}"
            yield Finding(message, (*place, "contentEncoding"), "use a pattern instead")
        for keyword in ("const", "enum"):
            if _holds_large_number(node.get(keyword)):
                message = "JavaScript rounds a number this large, so the TypeScript runtime refuses a call that has it"
                yield Finding(message, (*place, keyword), "have callers pass it as a string")


def _is_worth_a_look(json: bytes) -> bool:
    text = json.translate(_DIGITS_AS_ZERO)
    return any(each in text for each in _WORTH_A_LOOK)


def _unportable_pattern(pattern: object, at: KeyPath, schema: Any, on_key: bool = False) -> Iterator[Finding]:
    """A finding for a pattern of `schema`, unless another rule has an error for it."""
    if not isinstance(pattern, str):
        return
    if matcher(pattern) is not None:
        problem = why_not_portable(pattern)
    else:
        # Python skips a part that has no effect, such as an `if` with no `then`.
        problem = "syntax that cannot be compiled" if compiles(schema) else None
    if problem:
        fix = "keep to the patterns of docs/manifest.md; write a long count as maxLength, and \\b as (^|\\W) or (\\W|$)"
        yield Finding(f"this pattern has {problem}, {_DENIED}", at, fix, on_key)


def _holds_large_number(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_holds_large_number, value.values() if isinstance(value, dict) else value))
    return isinstance(value, int | float) and abs(value) > _MAX_EXACT_INTEGER
