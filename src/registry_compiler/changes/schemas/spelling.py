"""One spelling for schemas that differ only in order, and JSON's own equality."""

import json
from typing import Any

from registry_compiler.schema import ONE_SCHEMA, SCHEMA_LISTS, SCHEMA_MAPS

_TEXT = frozenset({"$comment", "description", "example", "examples", "markdownDescription", "title"})
_BRANCHES = frozenset({"allOf", "anyOf", "oneOf"})
_SETS = _BRANCHES | {"enum", "required", "type"}
encode = json.JSONEncoder(sort_keys=True, default=str).encode


def plain(value: Any) -> Any:
    """`value` with 1.0 written as 1: JSON has one kind of number."""
    if isinstance(value, float):
        return int(value) if value.is_integer() and abs(value) <= 2**53 else value
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return value


def key(value: Any) -> str:
    """Equal for equal JSON values. Python's own `==` takes true for 1."""
    return encode(plain(value))


def canonical(schema: Any, *, text: bool) -> Any:
    """`schema` with its set-like lists in one order, and without its annotations unless `text`."""
    dropped = frozenset() if text else _TEXT
    references: list[str] = []
    result = _respell(schema, dropped, _SETS, references)
    # A reference such as #/properties/a/anyOf/0 gives the order of the branches a meaning.
    counted = {word for word in _BRANCHES for reference in references if f"/{word}/" in reference}
    return _respell(schema, dropped, _SETS - counted, []) if counted else result


def _respell(schema: Any, dropped: frozenset[str], sets: frozenset[str], references: list[str]) -> Any:
    if not isinstance(schema, dict):
        return schema
    result = {}
    for word, value in schema.items():
        if word in dropped:
            continue
        if isinstance(value, str):
            if word in ("$ref", "$dynamicRef"):
                references.append(value)
        elif isinstance(value, list):
            nested = word in SCHEMA_LISTS
            value = [_respell(child, dropped, sets, references) for child in value] if nested else plain(value)
            if word == "type" and len(value) == 1:
                value = value[0]
            elif word in sets:
                value = _ordered(value)
        elif isinstance(value, dict) and (word in SCHEMA_MAPS or word == "dependentRequired"):
            value = {
                name: _ordered(child) if isinstance(child, list) else _respell(child, dropped, sets, references)
                for name, child in value.items()
            }
        else:
            value = _respell(value, dropped, sets, references) if word in ONE_SCHEMA else plain(value)
        result[word] = value
    return result


def _ordered(items: list[Any]) -> list[Any]:
    return sorted(items, key=None if all(type(item) is str for item in items) else encode)
