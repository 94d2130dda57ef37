"""A JSON Schema as the lines of a table. It is a summary for people: the page also holds the schema itself."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any
from urllib.parse import unquote

from registry_compiler.diagnostics import listing

MAX_LINES = 300
MAX_DEPTH = 6
MAX_CHOICES = 30
# References can multiply a small schema without bound.
MAX_STEPS = 20_000

_LIMITS = {
    "minimum": "at least {}",
    "exclusiveMinimum": "more than {}",
    "maximum": "at most {}",
    "exclusiveMaximum": "less than {}",
    "multipleOf": "a multiple of {}",
    "minLength": "length at least {}",
    "maxLength": "length at most {}",
    "minItems": "{} or more items",
    "maxItems": "{} or fewer items",
    "format": "format {}",
    "pattern": "matches {}",
}
_UNSHOWN = frozenset({"if", "not", "contains", "dependentRequired", "dependentSchemas", "dependencies", "$dynamicRef"})

Node = dict[str, Any]


@dataclass(frozen=True)
class FieldLine:
    """`is_label` marks a name of ours, such as `option 1`, and not a property's."""

    depth: int
    name: str
    type: str
    description: str
    notes: list[str]
    required: bool = False
    is_label: bool = False


@dataclass(frozen=True)
class FieldTable:
    whole: FieldLine
    lines: list[FieldLine]
    is_cut: bool


def table_of(schema: Any) -> FieldTable:
    reader = _FieldReader(schema)
    whole, *lines = islice(reader.lines("", schema, -1, frozenset()), MAX_LINES + 2)
    return FieldTable(whole, lines[:MAX_LINES], reader.is_cut or len(lines) > MAX_LINES)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _list(node: Node, key: str) -> list[Any]:
    return value if isinstance(value := node.get(key), list) else []


def _map(node: Node, key: str) -> Node:
    return value if isinstance(value := node.get(key), dict) else {}


def _options(node: Node) -> list[Any]:
    return _list(node, "oneOf") + _list(node, "anyOf")


def _notes(node: Node) -> list[str]:
    notes = [text.format(node[key]) for key, text in _LIMITS.items() if key in node]
    if "enum" in node:
        notes.insert(0, f"one of {listing(map(_json, _list(node, 'enum')), MAX_CHOICES)}")
    notes += [
        f"{word} {_json(node[key])}" for key, word in (("const", "always"), ("default", "default")) if key in node
    ]
    notes += [text for key, text in (("uniqueItems", "no repeats"), ("deprecated", "deprecated")) if node.get(key)]
    return notes if _UNSHOWN.isdisjoint(node) else [*notes, "further conditions in the schema"]


def _type_of_value(value: Any) -> str:
    names = {str: "string", bool: "boolean", int: "integer", float: "number", list: "list", dict: "object"}
    return names.get(type(value), "null")


class _FieldReader:
    def __init__(self, root: Any) -> None:
        self.root = root
        self.steps = 0
        self.is_cut = False

    def target(self, reference: str) -> Any:
        node = self.root if reference == "#" or reference.startswith("#/") else None
        for step in unquote(reference).split("/")[1:]:
            children = {str(index): item for index, item in enumerate(node)} if isinstance(node, list) else node
            node = children.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(children, dict) else None
        return node

    def flat(self, schema: Any) -> Node:
        """One node for a schema, what it refers to, its `allOf`, and the one option of a value that may be null."""
        merged: Node = {}
        queue, seen = [schema], set()
        for node in queue:
            self.steps += 1
            if not isinstance(node, dict) or id(node) in seen:
                continue
            if self.steps > MAX_STEPS:
                self.is_cut = True
                break
            seen.add(id(node))
            queue += _list(node, "allOf")
            if isinstance(node.get("$ref"), str):
                # An anchor or an `$id` is left to the schema itself.
                found = self.target(node["$ref"])
                queue.append({"$dynamicRef": node["$ref"]} if found is None else found)
            real = [option for option in _options(node) if option != {"type": "null"}]
            if len(real) == 1:
                queue += real
                nullable = {"or null": len(_options(node)) > 1}
                node = {key: value for key, value in node.items() if key not in ("anyOf", "oneOf")} | nullable
            properties = _map(merged, "properties") | {
                name: {"allOf": [merged["properties"][name], child]} if name in merged.get("properties", ()) else child
                for name, child in _map(node, "properties").items()
            }
            required = _list(merged, "required") + _list(node, "required")
            merged = node | merged | {"properties": properties, "required": required}
        return merged

    def type(self, node: Node, depth: int = 0) -> str:
        names = _list(node, "type") or ([node["type"]] if "type" in node else [])
        names = names or list(map(_type_of_value, _list(node, "enum") + ([node["const"]] if "const" in node else [])))
        if not names and depth < 2:
            names = [self.type(self.flat(option), depth + 1) for option in _options(node)]
        names = names or ["object" if node.get("properties") else "array" if "items" in node else "any"]
        item = self.type(self.flat(node.get("items")), depth + 1) if "array" in names and depth < 2 else "any"
        array = "list" if item == "any" else f"list of ({item})" if " or " in item else f"list of {item}"
        words = [array if name == "array" else str(name) for name in names] + ["null"] * bool(node.get("or null"))
        return " or ".join(dict.fromkeys(words))

    def lines(self, name: str, schema: Any, depth: int, above: frozenset[object], **flags: bool) -> Iterator[FieldLine]:
        node = self.flat(schema)
        item = self.flat(node.get("items"))
        notes = _notes(node) + [f"each item: {note}" for note in _notes(item)]
        children = [*self.children(node), *self.children(item)]
        identity = tuple((name, id(child)) for name, child, _ in children)
        if repeats := identity in above:
            notes.append("the same fields as above")
        description = str(node.get("description") or item.get("description") or "")
        yield FieldLine(depth, name, "not allowed" if schema is False else self.type(node), description, notes, **flags)
        if children and depth + 1 >= MAX_DEPTH:
            self.is_cut = True
        elif not repeats:
            for child_name, child, child_flags in children:
                yield from self.lines(child_name, child, depth + 1, above | {identity}, **child_flags)

    def children(self, node: Node) -> Iterator[tuple[str, Any, dict[str, bool]]]:
        label, required = {"is_label": True}, dict.fromkeys(map(str, _list(node, "required")), True)
        properties = _map(node, "properties")
        for name, child in (properties | required | properties).items():
            yield name, child, {"required": name in required}
        for pattern, child in _map(node, "patternProperties").items():
            yield f"names matching {pattern}", child, label
        if other := _map(node, "additionalProperties"):
            yield "any other name" if properties else "any name", other, label
        for number, child in enumerate(_list(node, "prefixItems") + _list(node, "items"), 1):
            yield f"item {number}", child, label
        options = _options(node)
        # The type's own words say all there is about options such as "string or integer".
        if any(isinstance(option, dict) and option.keys() - {"type"} for option in options):
            for number, option in enumerate(options, 1):
                yield f"option {number}", option, label
