"""One spelling for schemas that differ only in order, and JSON's own equality."""

import json
from typing import Any

from registry_compiler.schema import ONE_SCHEMA, SCHEMA_LISTS, SCHEMA_MAPS

_TEXT = frozenset({"$comment", "description", "example", "examples", "markdownDescription", "title"})
_BRANCHES = frozenset({"allOf", "anyOf", "oneOf"})
_SETS = _BRANCHES | {"enum", "required", "type"}
_REFERENCES = frozenset({"$ref", "$dynamicRef"})
_NAMING = SCHEMA_MAPS | {"dependentRequired"}
_ONLY_TEXT = frozenset({str})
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
    if not references:
        return result
    # A reference such as #/properties/a/anyOf/0 gives the order of the branches a meaning.
    counted = {word for word in _BRANCHES for reference in references if f"/{word}/" in reference}
    return _respell(schema, dropped, _SETS - counted, []) if counted else result


def _respell(schema: Any, dropped: frozenset[str], sets: frozenset[str], references: list[str]) -> Any:
    """Every schema of a build passes through here, so it makes as few calls as it can."""
    if type(schema) is not dict:
        return schema
    result = {}
    for word, value in schema.items():
        if word in dropped:
            continue
        kind = type(value)
        if kind is str:
            if word in _REFERENCES:
                references.append(value)
        elif kind is list:
            value = _respell_list(word, value, dropped, sets, references)
        elif kind is dict and word in _NAMING:
            named, value = value, {}
            for name, child in named.items():
                value[name] = _ordered(child) if type(child) is list else _respell(child, dropped, sets, references)
        elif kind is dict and word in ONE_SCHEMA:
            value = _respell(value, dropped, sets, references)
        elif kind is dict or kind is float:
            value = plain(value)
        result[word] = value
    return result


def _respell_list(
    word: str, items: list[Any], dropped: frozenset[str], sets: frozenset[str], references: list[str]
) -> Any:
    if not _ONLY_TEXT.issuperset(map(type, items)):
        items = [_respell(item, dropped, sets, references) for item in items] if word in SCHEMA_LISTS else plain(items)
    if word == "type" and len(items) == 1:
        return items[0]
    return _ordered(items) if word in sets else items


def _ordered(items: list[Any]) -> list[Any]:
    return sorted(items, key=None if _ONLY_TEXT.issuperset(map(type, items)) else encode)
