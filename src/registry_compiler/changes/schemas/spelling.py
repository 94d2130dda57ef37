"""One spelling for schemas that differ only in order, and JSON's own equality."""

import json
from typing import Any

from registry_compiler.schema import ONE_SCHEMA, SCHEMA_LISTS, SCHEMA_MAPS

TEXT = frozenset({"$comment", "description", "example", "examples", "markdownDescription", "title"})
_SETS = frozenset({"allOf", "anyOf", "enum", "oneOf", "required", "type"})
_encode = json.JSONEncoder(sort_keys=True, default=str).encode


def plain(value: Any) -> Any:
    """`value` with 1.0 written as 1: JSON has one kind of number."""
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return value


def key(value: Any) -> str:
    """Equal for equal JSON values. Python's own `==` takes true for 1."""
    return _encode(plain(value))


def canonical(schema: Any, *, text: bool) -> Any:
    """`schema` with its set-like lists in one order, and without its annotations unless `text`."""
    if not isinstance(schema, dict):
        return schema
    result = {}
    for word, value in schema.items():
        if not text and word in TEXT:
            continue
        if isinstance(value, dict):
            if word in SCHEMA_MAPS or word == "dependentRequired":
                value = {
                    name: _ordered(child) if isinstance(child, list) else canonical(child, text=text)
                    for name, child in value.items()
                }
            else:
                value = canonical(value, text=text) if word in ONE_SCHEMA else plain(value)
        elif isinstance(value, list):
            value = [canonical(child, text=text) for child in value] if word in SCHEMA_LISTS else plain(value)
            if word in _SETS:
                value = _ordered(value)
        elif isinstance(value, float):
            value = plain(value)
        result[word] = value
    return result


def _ordered(items: list[Any]) -> list[Any]:
    return sorted(items, key=None if all(type(item) is str for item in items) else _encode)
