"""OpenAPI's schema objects as JSON Schemas that stand alone."""

import json
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from registry_compiler.importers.draft import Json, Note, as_list, as_map, ascii_words, without
from registry_compiler.importers.openapi.document import MAX_HOPS, OpenApiDocument, Unsupported
from registry_compiler.importers.schemas import MAX_SCHEMA_DEPTH, allow_null, translate_shared
from registry_compiler.schema import ONE_SCHEMA, SCHEMA_LISTS, SCHEMA_MAPS, mapped, subschemas

# A definition is written in place only this far down, so that a chain of them cannot nest without end.
MAX_INLINE_DEPTH = 12
TEXT = ("title", "description", "examples", "default", "deprecated", "readOnly", "writeOnly", "$comment")

# Any other key is OpenAPI's own, an extension, or an identifier that would not hold once the schema is moved.
_KEPT = (ONE_SCHEMA | SCHEMA_LISTS | SCHEMA_MAPS) - {"$defs", "definitions"} | {
    *(*TEXT, "$ref", "$recursiveRef", "$dynamicRef", "type", "nullable", "enum", "const", "format", "pattern"),
    *("required", "dependentRequired", "uniqueItems", "multipleOf", "contentEncoding", "contentMediaType"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *(bound + what for bound in ("min", "max") for what in ("Length", "Items", "Properties", "Contains")),
}


@dataclass
class _Definition:
    schema: Any
    references: list[str]
    size: int


class Schemas:
    """One side's view of the document: requests lack what is `readOnly`, and responses what is `writeOnly`.

    Until `bundled`, references keep the document's spelling.
    """

    def __init__(self, document: OpenApiDocument, absent: str) -> None:
        self.document, self.absent = document, absent
        self._definitions: dict[str, _Definition] = {}
        # By reference. An entry is there before it is worked out, which ends a definition that includes itself.
        self._opened: dict[str, Json] = {}
        self._absent_in: dict[str, set[str]] = {}

    def converted(self, schema: Any, within: str = "", depth: int = 0) -> Any:
        if not isinstance(schema, dict) or depth > MAX_SCHEMA_DEPTH:
            return schema
        node = {key: value for key, value in schema.items() if key in _KEPT}
        if "$ref" in node and self.document.version.startswith("3.0"):
            node = {key: value for key, value in node.items() if key in ("$ref", "nullable", "required", *TEXT)}
        if "example" in schema and not isinstance(node.get("examples"), list):
            node["examples"] = [schema["example"]]
        if node.keys() & {"$recursiveRef", "$dynamicRef"}:
            node = without(node, "$recursiveRef", "$dynamicRef") | {"$ref": within}
        if "discriminator" in schema and "oneOf" in node and "anyOf" not in node:
            # The discriminator picks the branch, so the branches themselves may overlap.
            node["anyOf"] = node.pop("oneOf")
        if absent := self._absent(node):
            node = self._lacking(node, absent)
        node = mapped(node, lambda child: self.converted(child, within, depth + 1))
        translate_shared(node)
        if node.pop("nullable", None) is True or schema.get("x-nullable") is True:
            allow_null(node)
        return node

    def _absent(self, node: Json, hops: int = 0) -> set[str]:
        """One part of an `allOf` may require a property that another declares."""
        names = set()
        for name, child in as_map(node.get("properties")).items():
            with suppress(Unsupported):
                names |= {name} if self.document.follow(child).get(self.absent) is True else set()
        for part in map(as_map, as_list(node.get("allOf")) if hops < MAX_HOPS else ()):
            if not isinstance(reference := part.get("$ref"), str):
                names |= self._absent(part, hops + 1)
                continue
            if reference not in self._absent_in:
                self._absent_in[reference] = set()
                self._absent_in[reference] = self._absent(as_map(self.document.target(reference)), hops + 1)
            names |= self._absent_in[reference]
        return names

    def _lacking(self, node: Json, names: set[str]) -> Json:
        node = dict(node)
        if isinstance(node.get("properties"), dict):
            node["properties"] = without(node["properties"], *names)
        if isinstance(node.get("required"), list):
            node["required"] = [name for name in node["required"] if str(name) not in names]
        if isinstance(node.get("allOf"), list):
            node["allOf"] = [self._lacking(part, names) if isinstance(part, dict) else part for part in node["allOf"]]
        return without(node, "required") if node.get("required") == [] else node

    def _definition(self, reference: str) -> _Definition:
        if reference not in self._definitions:
            target = self.document.target(reference) if reference else None
            schema = self.converted(target, reference) if isinstance(target, dict | bool) else None
            self._definitions[reference] = _Definition(schema, _references(schema), len(json.dumps(schema)))
        return self._definitions[reference]

    def opened(self, schema: Any, hops: int = 0) -> Json:
        """A converted schema with the reference at its root followed, and an `allOf` of plain objects joined."""
        node = as_map(schema)
        if hops > MAX_HOPS:
            return node
        if isinstance(reference := node.get("$ref"), str) and node.keys() <= {"$ref", "type", *TEXT}:
            if reference not in self._opened:
                self._opened[reference] = {"$ref": reference}
                if (target := self._definition(reference).schema) is not None:
                    self._opened[reference] = self.opened(target, hops + 1)
            return self._opened[reference] | without(node, "$ref")
        parts = [self.opened(part, hops + 1) for part in as_list(node.get("allOf"))]
        if len(parts) == 1 and node.keys() <= {"allOf", *TEXT}:
            return parts[0] | without(node, "allOf")
        parts.append(without(node, "allOf"))
        if len(parts) == 1 or not all(is_plain_object(part) for part in parts):
            return node
        properties: Json = {}
        for name, child in (pair for part in parts for pair in as_map(part.get("properties")).items()):
            properties[name] = child if properties.get(name, child) == child else {"allOf": [properties[name], child]}
        required = list(dict.fromkeys(name for part in parts for name in as_list(part.get("required"))))
        joined = {"type": "object", "properties": properties} | ({"required": required} if required else {})
        return {key: node[key] for key in TEXT if key in node} | joined

    def is_object(self, schema: Any, hops: int = 0) -> bool:
        node = self.opened(schema)
        if "type" in node or hops > 3:
            return node.get("type") == "object"
        choices = as_list(node.get("anyOf") or node.get("oneOf"))
        return (
            "properties" in node
            or any(self.is_object(part, hops + 1) for part in as_list(node.get("allOf")))
            or (bool(choices) and all(self.is_object(choice, hops + 1) for choice in choices))
        )

    def bundled(self, schema: Json, room: float, note: Note) -> Json:
        """With what it refers to: in place where that is used once, else under `$defs`. The nearest fit in `room`."""
        uses = Counter(_references(schema))
        queue, kept = list(uses), set()
        for reference in queue:
            definition = self._definition(reference)
            if definition.schema is None:
                note(f"{reference[:200] or 'a recursive reference'} was not found, so any value passes there")
            elif (room := room - definition.size) < 0:
                note("the tool would be too large, so the deeper parts of a schema accept any value; choose with --tag")
            else:
                kept.add(reference)
                queue += [each for each in dict.fromkeys(definition.references) if each not in uses]
                uses.update(definition.references)
        names: dict[str, str] = {}
        taken: set[str] = set()
        queue = []

        def written(node: Any, depth: int) -> Any:
            if not isinstance(node, dict) or depth > MAX_SCHEMA_DEPTH:
                return node
            reference = node.get("$ref")
            if isinstance(reference, str) and reference not in kept:
                return written(without(node, "$ref"), depth)
            result = mapped(node, lambda child: written(child, depth + 1))
            if "oneOf" in result and not kept.issuperset(_references(node) if len(kept) < len(uses) else ()):
                result.setdefault("anyOf", result.pop("oneOf"))
            if not isinstance(reference, str):
                return result
            target = self._definition(reference).schema
            fits = depth < MAX_INLINE_DEPTH and isinstance(target, dict) and node.keys() <= {"$ref", *TEXT}
            if fits and (uses[reference] == 1 or _is_simple(target)):
                return written(target, depth + 1) | without(result, "$ref")
            if reference not in names:
                name = ascii_words(reference.rpartition("/")[2], "A-Za-z0-9_.-", "_") or "schema"
                names[reference] = f"{name}_{len(names)}" if name in taken else name
                taken.add(names[reference])
                queue.append(reference)
            return result | {"$ref": f"#/$defs/{names[reference]}"}

        bundle: Json = written(schema, 0)
        definitions = {names[reference]: written(self._definition(reference).schema, 1) for reference in queue}
        return bundle | ({"$defs": dict(sorted(definitions.items()))} if definitions else {})


def _references(schema: Any) -> list[str]:
    return [node["$ref"] for _, node in subschemas(schema) if isinstance(node.get("$ref"), str)]


def _is_simple(schema: Json) -> bool:
    return schema.keys() <= {"type", "format", "minimum", "maximum"}


def is_plain_object(schema: Json) -> bool:
    """Whether it says no more than which properties an object has."""
    return schema.get("type", "object") == "object" and schema.keys() <= {"type", "properties", "required", *TEXT}
