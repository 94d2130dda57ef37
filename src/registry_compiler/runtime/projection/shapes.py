"""The ways in which a value can fit a portable schema, each as one schema with no reference or combinator on top."""

from collections.abc import Iterable
from typing import Any

from registry_compiler.runtime.projection.portable import DEFINITIONS, Json, types_of, without

MAX_SHAPES = 64
MAX_HOPS = 32

_COMBINATORS = ("$defs", "$ref", "allOf", "anyOf", "oneOf", "if", "then", "else")
_LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}


def type_of(value: Any) -> str:
    return _JSON_TYPES.get(type(value), "null")


def distinct(values: Iterable[Any]) -> list[Any]:
    """In their order. Python takes 1 and True to be equal, so they are told apart by how they are written."""
    return list({repr(value): value for value in values}.values())


def any_of(schemas: Iterable[Json]) -> Json:
    choices = distinct(schemas)
    return choices[0] if len(choices) == 1 else {"anyOf": choices}


def item_schema(shape: Json) -> Json:
    """One schema for every item of an array, whatever its position."""
    first = shape.get("prefixItems", [])
    is_tuple = bool(first) and not shape.get("items")
    return any_of(first if is_tuple else [*first, shape.get("items", {})])


class Shapes:
    """Works out the shapes of the parts of one portable schema. Together they accept at least what the part does."""

    def __init__(self, root: Json) -> None:
        self._definitions: Json = root.get("$defs", {})
        # An entry holds on to its schema, so that no other takes the same id.
        self._known: dict[int, tuple[Json, list[Json]]] = {}

    def of(self, schema: Json, hops: int = 0) -> list[Json]:
        if id(schema) not in self._known:
            # This is the answer for a schema that includes itself, and past the limit.
            self._known[id(schema)] = schema, [{}]
            if hops < MAX_HOPS:
                self._known[id(schema)] = schema, self._worked_out(schema, hops + 1)
        return self._known[id(schema)][1]

    def admits_null(self, schema: Json) -> bool:
        return any(
            "null" in (types_of(shape) or ["null"]) and None in shape.get("enum", [None]) for shape in self.of(schema)
        )

    def _worked_out(self, schema: Json, hops: int) -> list[Json]:
        if schema.get("not") == {}:
            return []
        own = without(schema, *_COMBINATORS, "const")
        if "const" in schema:
            own["enum"] = [schema["const"]]
        found = [own]
        for choices in self._demands(schema):
            shapes = [shape for choice in choices for shape in self.of(choice, hops)]
            if len(shapes) > 1 and len(found) * len(shapes) > MAX_SHAPES:
                shapes = [either(shapes)]
            pairs = (_both(first, second) for first in found for second in shapes)
            found = [shape for shape in pairs if shape is not None]
        return found

    def _demands(self, schema: Json) -> list[list[Json]]:
        """A value must fit at least one schema of each list."""
        demands = [[self._definitions[schema["$ref"].removeprefix(DEFINITIONS)]]] if "$ref" in schema else []
        demands += [[part] for part in schema.get("allOf", ())]
        demands += [schema[keyword] for keyword in ("anyOf", "oneOf") if keyword in schema]
        if "if" in schema:
            demands.append([schema.get("then", {}), schema.get("else", {})])
        return demands


def either(shapes: list[Json]) -> Json:
    """One shape that accepts what any of them does: every property of theirs, and the rules that all of them have."""
    first, *others = shapes
    shared = {key: value for key, value in first.items() if all(other.get(key) == value for other in others)}
    if all("type" in shape for shape in shapes) and "type" not in shared:
        shared["type"] = distinct(kind for shape in shapes for kind in types_of(shape))
    if all("enum" in shape for shape in shapes):
        shared["enum"] = distinct(value for shape in shapes for value in shape["enum"])
    declarations: dict[str, list[Json]] = {}
    for shape in shapes:
        for name, schema in shape.get("properties", {}).items():
            declarations.setdefault(name, []).append(schema)
    if declarations:
        shared["properties"] = {name: any_of(schemas) for name, schemas in declarations.items()}
    required = [name for name in first.get("required", ()) if all(name in each.get("required", ()) for each in others)]
    return shared | {"required": required} if required else shared


def _both(first: Json, second: Json) -> Json | None:
    """One shape for what fits both, or None if nothing can. Where two rules cannot be joined, the first is kept."""
    joined = first | without(second, *first)
    for key in first.keys() & second.keys():
        if key in _LOWER_BOUNDS:
            joined[key] = max(first[key], second[key])
        elif key in _UPPER_BOUNDS:
            joined[key] = min(first[key], second[key])
        elif key == "required":
            joined[key] = distinct(first[key] + second[key])
        elif key == "enum":
            joined[key] = [value for value in first[key] if value in second[key]]
        elif key == "items":
            joined[key] = _all_of(first[key], second[key])
        elif key == "type":
            common = _common_types(types_of(first), types_of(second))
            joined[key] = common[0] if len(common) == 1 else common
    if "properties" in joined:
        joined["properties"] = _common_properties(first, second)
    return None if [] in (joined.get("type"), joined.get("enum")) else joined


def _all_of(first: Json, second: Json) -> Json:
    return {"allOf": [first, second]} if first and second and first != second else first or second


def _common_types(first: list[str], second: list[str]) -> list[str]:
    def allows(kinds: list[str], kind: str) -> bool:
        return kind in kinds or (kind == "integer" and "number" in kinds)

    return [kind for kind in distinct(first + second) if allows(first, kind) and allows(second, kind)]


def _common_properties(first: Json, second: Json) -> Json:
    ours, theirs = first.get("properties", {}), second.get("properties", {})
    names = list(ours | theirs)
    for shape in (first, second):
        if shape.get("additionalProperties") is False and "patternProperties" not in shape:
            names = [name for name in names if name in shape.get("properties", {})]
    return {name: _all_of(ours.get(name, {}), theirs.get(name, {})) for name in names}
