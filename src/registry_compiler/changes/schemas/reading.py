"""From schemas that compile to terms: dialects, references and spellings end here."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any
from urllib.parse import urldefrag, urljoin

from registry_compiler.changes.schemas.meanings import number
from registry_compiler.changes.schemas.spelling import canonical, key
from registry_compiler.changes.schemas.terms import (
    NUMBERS,
    UNIONS,
    Steps,
    Term,
    among,
    every,
    exact,
    of_kind,
    reachable,
)
from registry_compiler.changes.schemas.unevaluated import unevaluated_items, unevaluated_properties
from registry_compiler.schema import along, dialect, subschemas

_COUNTS = ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties")
_BOUNDS = {"minimum": "minimum", "exclusiveMinimum": "minimum", "maximum": "maximum", "exclusiveMaximum": "maximum"}
_SINCE_DRAFT_07 = frozenset(
    {"$dynamicRef", "dependentRequired", "dependentSchemas", "maxContains", "minContains", "prefixItems"}
    | {"unevaluatedItems", "unevaluatedProperties"}
)
# Go and zod write `false` as a `not` of everything.
_NOTHING: tuple[Any, ...] = (False, {"not": {}}, {"not": True})
# Any base that relative references can be joined to. Nothing is fetched.
_BASE = "https://schema.invalid/"


def read(schemas: Iterable[Any], steps: Steps) -> list[Term]:
    """The root term of each schema. Terms that are built alike get one meaning, whichever schema they are from."""
    roots = [_Reader(schema).read() for schema in schemas]
    terms: list[Term] = []
    for index, root in enumerate(roots):
        own = reachable([root])
        for term in own:
            term.new = index > 0
        terms += reversed(own)
    number(terms, steps)
    return roots


class _Reader:
    def __init__(self, document: Any) -> None:
        self.document = document
        self.draft_07 = dialect(document) == "draft-07"
        self.terms: dict[tuple[int, str], Term] = {}
        self.unread: list[tuple[Term, str]] = []
        self.names: dict[str, tuple[Any, str]] = {}

    def read(self) -> Term:
        root = self.term(self.document, _BASE)
        unevaluated = []
        for term, base in self.unread:
            term.parts = tuple(self.constraints(term.written, base))
            for word in ("unevaluatedItems", "unevaluatedProperties"):
                if word in term.written and not self.draft_07:
                    unevaluated.append((term, word, self.term(term.written[word], base)))
        # These depend on what references lead to, so they wait until all is read.
        for term, word, rest in unevaluated:
            spell = unevaluated_items if word == "unevaluatedItems" else unevaluated_properties
            term.parts += tuple(spell(term, rest) or [Term("opaque", word, [every(*term.parts), rest], word)])
        return root

    def term(self, schema: Any, base: str) -> Term:
        if schema is True:
            return every()
        if schema in _NOTHING:
            return every(of_kind())
        if (id(schema), base) not in self.terms:
            term = self.terms[id(schema), base] = every()
            term.written = schema
            self.unread.append((term, self.base_within(schema, base)))
        return self.terms[id(schema), base]

    def base_within(self, schema: Any, base: str) -> str:
        name = schema.get("$id") if isinstance(schema, dict) else None
        if not isinstance(name, str) or (self.draft_07 and "$ref" in schema):
            return base
        return _join(base, name)[0]

    def opaque(self, keyword: str, detail: str) -> Term:
        """A term whose meaning may depend on anything in the document. `detail` tells it from others there."""
        return Term("opaque", (keyword, detail, self.spelling), keyword=keyword)

    @cached_property
    def spelling(self) -> str:
        return key(canonical(self.document, text=False))

    def constraints(self, schema: dict[str, Any], base: str) -> Iterator[Term]:
        if "$schema" in schema and "$id" in schema and dialect(schema) != dialect(self.document):
            yield self.opaque("$schema", base)
            return
        if self.draft_07:
            only = ["$ref"] if "$ref" in schema else schema.keys() - _SINCE_DRAFT_07
            schema = {word: schema[word] for word in only}
            # Draft-07 asserts these two, and later dialects only note them.
            content = schema.get("contentEncoding"), schema.get("contentMediaType")
            if any(content):
                term = Term("opaque", content, keyword="contentEncoding" if content[0] else "contentMediaType")
                term.applies = frozenset({"string"})
                yield term
        yield from _simple(schema)
        yield from self.of_objects(schema, base)
        yield from self.of_arrays(schema, base)
        yield from self.applicators(schema, base)

    def of_objects(self, schema: dict[str, Any], base: str) -> Iterator[Term]:
        names, patterns = schema.get("properties", {}), schema.get("patternProperties", {})
        yield from (Term("required", name) for name in sorted(schema.get("required", ())))
        yield from (Term("property", name, [self.term(names[name], base)]) for name in sorted(names))
        yield from (Term("patternProperty", each, [self.term(patterns[each], base)]) for each in sorted(patterns))
        if "additionalProperties" in schema:
            rest = schema["additionalProperties"]
            arg = frozenset(names), tuple(sorted(patterns)), rest is True
            yield Term("additional", arg, [self.term(rest, base)], "additionalProperties")
        if "propertyNames" in schema:
            yield Term("propertyNames", parts=[self.term(schema["propertyNames"], base)])
        for word in ("dependencies", "dependentRequired", "dependentSchemas"):
            for name, needs in sorted(schema.get(word, {}).items()):
                then = self.term({"required": needs} if isinstance(needs, list) else needs, base)
                yield Term("if", None, [every(of_kind("object"), Term("required", name)), then, every()], word)

    def of_arrays(self, schema: dict[str, Any], base: str) -> Iterator[Term]:
        first, rest = schema.get("prefixItems", ()), schema.get("items")
        if isinstance(rest, list):
            first, rest = rest, schema.get("additionalItems")
        yield from (Term("item", index, [self.term(item, base)]) for index, item in enumerate(first))
        if rest is not None:
            yield Term("items", len(first), [self.term(rest, base)])
        if "contains" in schema:
            wanted = [self.term(schema["contains"], base)]
            yield Term("contains", int(schema.get("minContains", 1)), wanted)
            if "maxContains" in schema:
                too_many = every(of_kind("array"), Term("contains", int(schema["maxContains"]) + 1, wanted))
                yield Term("not", parts=[too_many], keyword="maxContains")

    def applicators(self, schema: dict[str, Any], base: str) -> Iterator[Term]:
        yield from (self.follow(word, schema[word], base) for word in ("$ref", "$dynamicRef") if word in schema)
        yield from (self.term(part, base) for part in schema.get("allOf", ()))
        for word in UNIONS:
            if word in schema:
                yield Term(word, parts=[self.term(branch, base) for branch in schema[word]])
        if "not" in schema:
            yield Term("not", parts=[self.term(schema["not"], base)])
        if "if" in schema:
            yield Term("if", parts=[self.term(schema.get(word, True), base) for word in ("if", "then", "else")])

    def follow(self, word: str, reference: str, base: str) -> Term:
        self.names = self.names or self.index()
        resource, fragment = _join(base, reference)
        anchor = "" if fragment.startswith("/") else fragment
        rivals = word == "$dynamicRef" and anchor and sum(name.endswith(f"#{anchor}") for name in self.names) > 1
        if f"{resource}#{anchor}" not in self.names:
            # It compiled, so it names a meta-schema that the validator carries.
            return Term("opaque", (resource, fragment), keyword=word)
        if rivals:
            return self.opaque(word, f"{resource}#{anchor}")
        schema, base = self.names[f"{resource}#{anchor}"]
        *outers, schema = along(schema, fragment)
        for outer in outers:
            base = self.base_within(outer, base)
        return self.term(schema, base)

    def index(self) -> dict[str, tuple[Any, str]]:
        """Each resource and anchor, with the base that surrounds it."""
        names = {f"{_BASE}#": (self.document, _BASE)}
        bases: dict[Any, str] = {}
        for path, schema in subschemas(self.document):
            outer = bases.get(path[:-1]) or bases.get(path[:-2], _BASE)
            base = bases[path] = self.base_within(schema, outer)
            if base != outer:
                names[f"{base}#"] = schema, outer
            for anchor in (
                schema.get("$anchor"),
                schema.get("$dynamicAnchor"),
                str(schema.get("$id")).partition("#")[2],
            ):
                if anchor:
                    names[f"{base}#{anchor}"] = schema, outer
        return names


def _join(base: str, reference: str) -> tuple[str, str]:
    return (base, reference[1:]) if reference.startswith("#") else urldefrag(urljoin(base, reference))


def _simple(schema: dict[str, Any]) -> Iterator[Term]:
    if "type" in schema:
        names = [schema["type"]] if isinstance(schema["type"], str) else schema["type"]
        yield of_kind(*(kind for name in names for kind in (NUMBERS if name == "number" else [name])))
    if "const" in schema:
        yield among([schema["const"]])
    if "enum" in schema:
        yield among(sorted(schema["enum"], key=lambda value: key(value) if isinstance(value, dict | list) else ""))
    for word, side in _BOUNDS.items():
        if word in schema:
            yield Term(side, (exact(schema[word]), word != side), keyword=word)
    if "multipleOf" in schema:
        yield Term("multipleOf", exact(schema["multipleOf"]))
    yield from (Term(word, int(schema[word])) for word in _COUNTS if word in schema)
    if "pattern" in schema:
        yield Term("pattern", schema["pattern"])
    if schema.get("uniqueItems"):
        yield Term("uniqueItems")
