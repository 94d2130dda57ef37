"""The one way to compile a JSON Schema, walk its subschemas and follow a JSON Pointer.

Nothing is fetched, `format` is not asserted, and patterns run in linear time.
"""

import json
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

import jsonschema_rs

from registry_compiler.analysis.keywords import ONE_SCHEMA, SCHEMA_LISTS, SCHEMA_MAPS
from registry_compiler.model.diagnostics import KeyPath, RegistryError

Json = dict[str, Any]
Validator = jsonschema_rs.Draft202012Validator | jsonschema_rs.Draft7Validator

_LINEAR_TIME = jsonschema_rs.RegexOptions()


class SchemaError(RegistryError):
    """A schema that cannot be compiled. `at` is the key path within it."""

    def __init__(self, message: str, at: KeyPath) -> None:
        super().__init__(message)
        self.at = at


def dialect(schema: Any) -> str | None:
    """The dialect that a schema declares: `2020-12` (the default), `draft-07`, or None for any other."""
    declared = schema.get("$schema") if isinstance(schema, dict) else None
    if declared is None:
        return "2020-12"
    name = str(declared).partition("://")[2].removesuffix("#")
    return {"json-schema.org/draft/2020-12/schema": "2020-12", "json-schema.org/draft-07/schema": "draft-07"}.get(name)


def compile_schema(schema: Any) -> Validator:
    """A validator for the schema, in the dialect that it declares. Raises SchemaError."""
    name = dialect(schema)
    if name is None:
        raise SchemaError("$schema is neither JSON Schema 2020-12 nor draft-07", ("$schema",))
    if isinstance(schema, dict) and "$schema" in schema:
        # People write the dialect's URL with either scheme, and the library knows one.
        schema = {key: value for key, value in schema.items() if key != "$schema"}
    kind = jsonschema_rs.Draft7Validator if name == "draft-07" else jsonschema_rs.Draft202012Validator
    try:
        return kind(schema, offline=True, pattern_options=_LINEAR_TIME, validate_formats=False)
    except jsonschema_rs.ValidationError as error:
        raise SchemaError(error.message, tuple(error.instance_path)) from None
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise SchemaError(str(error), ()) from None


def compiles(schema: Any) -> bool:
    try:
        compile_schema(schema)
    except SchemaError:
        return False
    return True


@lru_cache(maxsize=4096)
def matcher(pattern: str) -> Validator | None:
    """A validator of the strings in which the pattern is found, or None if it cannot be compiled."""
    try:
        return compile_schema({"type": "string", "pattern": pattern})
    except SchemaError:
        return None


@lru_cache(maxsize=4096)
def _whole_matcher(pattern: str) -> Validator | None:
    return matcher(f"^(?:{pattern})$")


def fits(pattern: str, value: str | None) -> bool:
    """Whether the whole value matches the pattern."""
    whole = _whole_matcher(pattern)
    return whole is not None and whole.is_valid(value)


def pointer_tokens(pointer: str) -> list[str]:
    """The keys and indexes that a JSON Pointer names, unescaped. It is written as in a `$ref`, with or without `#`."""
    return [token.replace("~1", "/").replace("~0", "~") for token in unquote(pointer).split("/")[1:]]


def along(document: Any, pointer: str) -> list[Any]:
    """`document`, then each value on the way to the one that a JSON Pointer names. Raises LookupError."""
    values = [document]
    try:
        for token in pointer_tokens(pointer):
            parent = values[-1]
            values.append(parent[int(token) if isinstance(parent, list) else token])
    except (ValueError, TypeError) as error:
        raise LookupError(pointer) from error
    return values


def resolve_local(document: Any, reference: str) -> Any:
    """What a reference such as `#/$defs/name` names within `document`.

    None if it names nothing, or is not a JSON Pointer into this document, as an anchor or another file is not.
    """
    if reference != "#" and not reference.startswith("#/"):
        return None
    try:
        return along(document, reference)[-1]
    except LookupError:
        return None


def subschemas(schema: Any, at: KeyPath = ()) -> Iterator[tuple[KeyPath, dict[str, Any]]]:
    """Every object schema within `schema`, itself first, with its key path. References are not followed."""
    stack = [(at, schema)]
    while stack:
        path, node = stack.pop()
        if not isinstance(node, dict):
            continue
        yield path, node
        for key, value in node.items():
            if isinstance(value, dict):
                if key in SCHEMA_MAPS:
                    stack.extend(((*path, key, name), child) for name, child in value.items())
                elif key in ONE_SCHEMA:
                    stack.append(((*path, key), value))
            elif key in SCHEMA_LISTS and isinstance(value, list):
                stack.extend(((*path, key, index), child) for index, child in enumerate(value))


def mapped(schema: dict[str, Any], change: Callable[[Any], Any]) -> dict[str, Any]:
    """`schema` with `change` applied to each schema directly within it."""
    result = dict(schema)
    for key, value in schema.items():
        if key in SCHEMA_MAPS and isinstance(value, dict):
            result[key] = {name: change(child) for name, child in value.items()}
        elif key in SCHEMA_LISTS and isinstance(value, list):
            result[key] = [change(child) for child in value]
        elif key in ONE_SCHEMA:
            result[key] = change(value)
    return result


def without(schema: Json, *keywords: str) -> Json:
    return {key: value for key, value in schema.items() if key not in keywords}


def as_text(schema: Any) -> str:
    """One text for equal JSON data, to compare by. Python's own == takes 1 and true to be equal."""
    return json.dumps(schema, sort_keys=True)
