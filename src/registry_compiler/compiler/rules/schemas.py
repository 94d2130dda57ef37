"""Rules for schemas, patterns and the text that models read."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from jsonschema_rs import meta
from pydantic_core import to_json

from registry_compiler.analysis.json_schema import (
    SchemaError,
    along,
    compile_schema,
    dialect,
    fits,
    mapped,
    matcher,
    subschemas,
)
from registry_compiler.analysis.keywords import NOT_IN_DRAFT_07, TYPES, types_of, with_role
from registry_compiler.compiler.rules.subjects import ToolSchemas
from registry_compiler.compiler.source.partly_valid import valid_field
from registry_compiler.model.diagnostics import Finding, KeyPath, Severity, did_you_mean, rule
from registry_compiler.model.tool import Tool

_PATTERN_FIX = "correct it; patterns run in linear time, so they have no look-around and no back-references"
_IGNORED_BY_DRAFT_07 = re.compile("|".join(map(re.escape, [*NOT_IN_DRAFT_07, "$defs", "contentSchema"])).encode())
_LIMITING = with_role("rule", "lower bound", "upper bound", "combinator", "definitions")
_ESCAPED_CONTROL = re.compile(rb"\\(?:u00|b|f)")
# Zero-width joiners and variation selectors are left out where they join emoji or letters outside ASCII.
_HIDDEN = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\xad\u061c\u115f\u1160\u180e\u200b\u200e\u200f\u202a-\u202e\u2060-\u206f"
    "\u3164\ufeff\uffa0\ufff9-\ufffb\U000e0000-\U000e0fff]"
    "|(?<![^\x00-\x7f])[\u200c\u200d]|(?<![^\x00-\x22\x24-\x29\x3a-\x7f])[\ufe00-\ufe0f]|[\ufe00-\ufe0f\u200c\u200d]{3}"
)


def schemas_of(tool: Tool) -> Iterator[tuple[KeyPath, Any]]:
    for index, operation in enumerate(valid_field(tool, "operations") or ()):
        for side in ("input_schema", "output_schema"):
            # A field that failed validation is missing, and must not hide the other operations.
            if (schema := vars(operation).get(side)) is not None:
                yield ("operations", index, side), schema


@rule("invalid-schema", Severity.ERROR, fatal=True)
def invalid_schema(tool: Tool) -> Iterator[Finding]:
    """A schema must compile as JSON Schema 2020-12 or draft-07, and every reference must resolve within it."""
    for at, schema in schemas_of(tool):
        if (text := to_json(schema)) not in _sound:
            problems = _problems(schema, text)
            yield from (Finding(found.message, (*at, *found.at), found.fix) for found in problems)
            if not problems and len(_sound) < 200_000:
                _sound.add(text)


# Most schemas are the same from one commit or environment to the next.
_sound: set[bytes] = set()


def schema_problems(schema: Any) -> list[Finding]:
    """Why a schema does not compile, with key paths within it."""
    return _problems(schema, to_json(schema))


def _problems(schema: Any, text: bytes) -> list[Finding]:
    return _compile_problems(schema, text) or list(_passed_over(schema, text))


def _passed_over(schema: Any, text: bytes) -> Iterator[Finding]:
    """A validator ignores the other dialect's keywords. Plans and tool lists read them, so they must be well formed."""
    if not (_IGNORED_BY_DRAFT_07.search(text) if dialect(schema) == "draft-07" else b'"additionalItems"' in text):
        return
    for at, node in subschemas(schema):
        for key, value in mapped(node, lambda each: True if isinstance(each, dict) else each).items():
            is_tuple = key == "items" and isinstance(value, list)
            if key in _LIMITING and not is_tuple and not meta.is_valid({key: value}):
                yield Finding(f"the schema is not valid: {key} has the wrong form", (*at, key), "correct the schema")


def _compile_problems(schema: Any, text: bytes) -> list[Finding]:
    # Only references and patterns can be wrong in a way that the metaschema does not see, and it is ten times quicker.
    if b'"$' not in text and b'"pattern' not in text and meta.is_valid(schema):
        return []
    try:
        compile_schema(schema)
    except SchemaError as error:
        fix = "delete $schema, or name 2020-12 or draft-07" if error.at == ("$schema",) else "correct the schema"
        return list(_explained(schema)) or [Finding(f"the schema is not valid: {str(error)[:200]}", error.at, fix)]
    # The library compiles only the parts that it needs, and resolves the URLs of the metaschemas.
    has_references = b'Ref"' in text or b'"$ref"' in text or b'"$defs"' in text or b'"definitions"' in text
    return list(_explained(schema)) if has_references else []


def _explained(schema: Any) -> Iterator[Finding]:
    nodes = list(subschemas(schema))
    anchors = {
        str(node[key]).lstrip("#") for _, node in nodes for key in ("$anchor", "$dynamicAnchor", "$id") if key in node
    }
    resources = [node for at, node in nodes if not at or "$id" in node]
    for at, node in nodes:
        for keyword in ("$ref", "$dynamicRef"):
            if isinstance(target := node.get(keyword), str) and not _resolves(target, resources, anchors):
                yield _bad_reference(target, (*at, keyword), schema)
        patterns = {(*at, "pattern"): node.get("pattern")}
        if isinstance(node.get("patternProperties"), dict):
            patterns |= {(*at, "patternProperties", pattern): pattern for pattern in node["patternProperties"]}
        for place, pattern in patterns.items():
            if isinstance(pattern, str) and matcher(pattern) is None:
                yield Finding("this pattern cannot be compiled", place, _PATTERN_FIX)
        yield from _common_slips(node, at)


def _common_slips(node: dict[str, Any], at: KeyPath) -> Iterator[Finding]:
    for index, name in enumerate(types_of(node)):
        if name is None:
            yield Finding("YAML reads a bare null as no value", (*at, "type", index), 'write "null" in quotes')
        elif isinstance(name, str) and name not in TYPES:
            yield Finding(f"{name!r} is not a type", (*at, "type", index), did_you_mean(name, TYPES))
    if isinstance(node.get("required"), bool):
        fix = "list the property's name under required in the object that holds it"
        yield Finding("required must be a list of names", (*at, "required"), fix)


def _resolves(target: str, resources: list[Any], anchors: set[str]) -> bool:
    base, _, fragment = target.partition("#")
    if base:
        resources = [node for node in resources if str(node.get("$id", "")).rstrip("#").endswith(base)]
    if not fragment.startswith("/"):
        return bool(resources) and (not fragment or fragment in anchors)
    for node in resources:
        with suppress(LookupError):
            return isinstance(along(node, fragment)[-1], dict | bool)
    return False


def _bad_reference(target: str, at: KeyPath, schema: dict[str, Any]) -> Finding:
    if not target.startswith("#"):
        fix = "copy what it names into $defs, and refer to '#/$defs/NAME'; nothing is ever fetched"
        return Finding("this reference points outside the schema", at, fix)
    known = [
        f"#/{key}/{name}" for key in ("$defs", "definitions") if type(schema.get(key)) is dict for name in schema[key]
    ]
    fix = did_you_mean(target, known, "define it under $defs in this same schema")
    return Finding(f"{target} names nothing in this schema", at, fix)


@rule("invalid-parameter", Severity.ERROR, fatal=True)
def invalid_pattern(tool: Tool) -> Iterator[Finding]:
    """A parameter's pattern must compile, and its default and every binding's value must match it in full."""
    for name, parameter in tool.parameters.items():
        if matcher(parameter.pattern) is None:
            yield Finding("this pattern cannot be compiled", ("parameters", name, "pattern"), _PATTERN_FIX)
        elif parameter.default is not None and not fits(parameter.pattern, parameter.default):
            message = f"the default of {name} does not match {parameter.pattern}"
            yield Finding(message, ("parameters", name, "default"), "change the default or the pattern")


@rule("hidden-characters", Severity.WARNING)
def hidden_characters(schemas: ToolSchemas) -> Iterator[Finding]:
    """A model reads characters that a reviewer cannot see, or sees in another order."""
    tool = schemas.tool
    texts: dict[KeyPath, Any] = {
        (name,): getattr(tool, name) for name in ("visible_name", "description", "state_reason")
    }
    texts |= {("operations", index, "description"): op.description for index, op in enumerate(tool.operations)}
    text = to_json(list(texts.values())) + schemas.json
    if not text.isascii() or b"\x7f" in text or _ESCAPED_CONTROL.search(text):
        for at, value in (texts | schemas.by_place).items():
            yield from _hidden(value, at)


def _hidden(value: Any, at: KeyPath, on_key: bool = False) -> Iterator[Finding]:
    if isinstance(value, str) and (found := _HIDDEN.search(value)):
        name = f"U+{ord(found[0][0]):04X} {unicodedata.name(found[0][0], '')}".strip()
        yield Finding(f"this text holds a hidden character, {name}", at, "delete it", on_key)
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _hidden(key, (*at, key), on_key=True)
            yield from _hidden(item, (*at, key))
