"""The places in a call that a condition reaches, and what must hold at each beyond JSON Schema.

JSON Schema passes an empty list under `items`, an object that lacks what `properties` names, and `/acme/../globex`
under `^/acme/`. A tool reads each of those as something that nobody judged, so a condition refuses them.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from registry_compiler.analysis.input_schema import ValuePath
from registry_compiler.analysis.json_schema import matcher
from registry_compiler.analysis.keywords import BRANCHES
from registry_compiler.model.diagnostics import KeyPath, quoted

EMPTY_VALUES: tuple[Any, ...] = (None, "", [], {})
# Each round may undo as little as two characters, so without a bound a long value would take quadratic time.
MAX_DECODINGS = 16

# C ends a path at NUL, a URL at `?` or `#`, and Java's servers a segment at `;`. URL parsers drop blanks and controls.
_PARENT_SEGMENT = re.compile(r"(^|[/\\])[\x00- ]*\.[\x00-\x1f]*\.[\x00- ]*([/\\;?#\x00]|\Z)")
# An escape with a digit that is itself encoded, as in `%2%65`. No encoder writes one, and no proof can see through it.
_DISGUISED_ESCAPE = re.compile(r"%(?:25)*[0-9a-fA-F]?%(?:25)*(?:3[0-9]|[46][1-6])")
# For the solver, which cannot decode: both of those, where each character may be encoded.
_DOT, _BLANKS = r"(\.|%(25)*2[eE])", r"([\x00- ]|%(25)*([01][0-9a-fA-F]|20))*"
_PARENT_SEGMENT_AS_SENT = (
    rf"(^|[/\\]|%(25)*(2[fF]|5[cC])){_BLANKS}{_DOT}([\x00-\x1f]|%(25)*[01][0-9a-fA-F])*{_DOT}{_BLANKS}"
    rf"([/\\;?#\x00]|%(25)*(2[3fF]|5[cC]|3[bBfF]|00)|$)|{_DISGUISED_ESCAPE.pattern}"
)
_DEPENDENT_SCHEMAS = ("dependentSchemas", "dependencies")
_Json = dict[str, Any]


class Place:
    """What some schemas of one value reach, in all of their branches, whichever a call takes."""

    def __init__(self, schemas: Iterable[Any], declared: Iterable[str] = ()) -> None:
        """`declared` are the keys that the value usually has, which are then looked at once and not in each call."""
        found = [(node, is_negated) for schema in schemas for _, node, is_negated in _in_place(schema)]
        nodes = [node for node, _ in found]

        def within(pick: Callable[..., list[Any]], *step: Any) -> Place:
            # What stands under `not` or `if` lists no value, however deep it is.
            return Place({"not": each} if negated else each for node, negated in found for each in pick(node, *step))

        def reached(*keywords: str) -> Place | None:
            return within(_under, keywords) if any(_under(node, keywords) for node in nodes) else None

        listed = (value for node, is_negated in found if not is_negated for value in listed_values(node))
        self._named = [value for value in listed if not value or (isinstance(value, str) and has_parent_segment(value))]
        """The values that would have a fault, had the condition not named them."""
        self._has_pattern = any("pattern" in node for node in nodes)
        names = dict.fromkeys(name for node in nodes for name in _named_properties(node))
        self._properties = {name: within(_of_property, name) for name in names}
        self._folded_names = frozenset(name.casefold() for name in names)
        patterns = dict.fromkeys(pattern for node in nodes for pattern in node.get("patternProperties", ()))
        self._by_pattern = {pattern: within(_of_pattern, pattern) for pattern in patterns}
        self._order = (*names, *patterns)
        """It decides which of two faults is told, and equal maps may differ in it."""
        self._other_properties = reached("additionalProperties", "unevaluatedProperties")
        self._keys = reached("propertyNames")
        self._reaches_others = bool(self._by_pattern or self._other_properties or self._keys)
        others = () if self._reaches_others else (key for key in declared if key.casefold() not in self._folded_names)
        self._faultless_keys = frozenset([*names, *others])
        # Most values are of these types, and need no look unless they are empty.
        self._faultless_types = {int, float, bool} if self._has_pattern else {int, float, bool, str}
        length = max((len(node.get("prefixItems", ())) for node in nodes), default=0)
        self._first_items = [within(_of_item, index) for index in range(length)]
        self._other_items = reached("items", "contains", "unevaluatedItems")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Place) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(self._order)

    def fault(self, value: Any, name: str) -> str | None:
        """Why the value cannot meet the condition, whatever its keywords say. It quotes no value."""
        if not value:
            value = [] if value == () else value
            return f"{name} must not be empty" if value in EMPTY_VALUES and value not in self._named else None
        if isinstance(value, str):
            may_climb = self._has_pattern and ("." in value or "%" in value)
            if may_climb and has_parent_segment(value) and value not in self._named:
                return f"{name} must not have `..` as a segment"
        elif isinstance(value, dict):
            return self.fault_in_object(value, f"{name}.")
        elif isinstance(value, list | tuple):
            for index, item in enumerate(value):
                place = self._first_items[index] if index < len(self._first_items) else self._other_items
                if place and (fault := place.fault(item, f"{name}[]")):
                    return fault
        return None

    def fault_in_object(self, value: _Json, prefix: str = "") -> str | None:
        """The same for an object's properties. The object itself may be empty, as a call's arguments may."""
        for key in self._properties if self._faultless_keys.issuperset(value) else value:
            item = value.get(key, True)
            if (place := self._properties.get(key)) is not None:
                if not (item and type(item) in place._faultless_types) and (fault := place.fault(item, prefix + key)):
                    return fault
            elif key.casefold() in self._folded_names:
                return twin_fault(key)
            elif self._reaches_others and (fault := self._fault_of_other(key, item, prefix)):
                return fault
        return None

    def _fault_of_other(self, key: str, item: Any, prefix: str) -> str | None:
        places = [place for pattern, place in self._by_pattern.items() if _matches(pattern, key)]
        if places and has_parent_segment(key):
            return f"a key of {prefix[:-1]} must not have `..` as a segment"
        if not places and self._other_properties:
            places = [self._other_properties]
        for place in places:
            if fault := place.fault(item, f"{prefix}*"):
                return fault
        return self._keys.fault(key, f"a key of {prefix[:-1]}") if self._keys else None

    def schema(self) -> _Json:
        """A schema for the solver that accepts every value with no fault.

        It also accepts case twins, text that takes too many rounds to decode, and `..` in a key that a pattern reaches.
        """
        refused: list[_Json] = []
        if empty := [value for value in EMPTY_VALUES if value not in self._named]:
            refused.append({"enum": empty})
        if self._has_pattern:
            named = [value for value in self._named if isinstance(value, str)]
            climbing = {"type": "string", "pattern": _PARENT_SEGMENT_AS_SENT}
            refused.append(climbing | ({"not": {"enum": named}} if named else {}))
        return self.schema_within() | ({"not": {"anyOf": refused}} if refused else {})

    def schema_within(self) -> _Json:
        """The same for what the value holds."""
        others = {"additionalProperties": self._other_properties, "items": self._other_items}
        # A schema would apply a pattern's place to a named property too, which has a place of its own.
        by_pattern = {
            pattern: any(_matches(pattern, name) for name in self._properties) or place.schema()
            for pattern, place in self._by_pattern.items()
        }
        parts = {
            "properties": {name: place.schema() for name, place in self._properties.items()},
            "patternProperties": by_pattern,
            "prefixItems": [place.schema() for place in self._first_items],
            **{keyword: place and place.schema() for keyword, place in others.items()},
        }
        return {keyword: part for keyword, part in parts.items() if part}


@lru_cache(maxsize=256)
def shared(place: Place) -> Place:
    """One object for equal places, as those of a grant's organisations are, whatever labels they fill in."""
    return place


def twin_fault(key: str) -> str:
    """Some servers match keys whatever their case, and would read the one that was not judged."""
    return f"leave out {quoted(key)}, which could be taken for an argument that differs from it only in case"


def presence(schema: Any, *, in_every_branch: bool = False) -> _Json:
    """A schema that requires each property that `schema` names, but for those that it forbids. `{}` if it names none.

    Of alternatives, only the one that a value takes counts. Under `not` and `if` all do, since there a value could
    pass by leaving out what would have made it match.
    """
    if not isinstance(schema, dict):
        return {}

    def of(inner: Any) -> _Json:
        return presence(inner, in_every_branch=in_every_branch)

    properties = {name: inner for name, inner in schema.get("properties", {}).items() if inner is not False}
    parts = [of(each) for each in schema.get("allOf", ())]
    parts += [presence(schema.get(keyword), in_every_branch=True) for keyword in ("not", "if")]
    parts += _presence_in_branches(schema, in_every_branch)
    result: _Json = {"required": sorted(properties), "allOf": [part for part in parts if part]}
    for keyword in ("properties", "patternProperties", *_DEPENDENT_SCHEMAS):
        result[keyword] = {name: part for name, inner in schema.get(keyword, {}).items() if (part := of(inner))}
    if others := of(_of_other_properties(schema)):
        for keyword in ("properties", "patternProperties"):
            result[keyword] = {name: of(inner) for name, inner in schema.get(keyword, {}).items()}
        result["additionalProperties"] = others
    first_items = [of(each) for each in schema.get("prefixItems", ())]
    result["items"] = of(_of_other_items(schema))
    result["prefixItems"] = first_items if result["items"] or any(first_items) else []
    return {keyword: part for keyword, part in result.items() if part}


def _presence_in_branches(schema: _Json, in_every_branch: bool) -> Iterator[_Json]:
    def of(inner: Any) -> _Json:
        return presence(inner, in_every_branch=in_every_branch)

    for branches in (schema.get("anyOf", ()), schema.get("oneOf", ())):
        parts = [of(branch) for branch in branches]
        if in_every_branch:
            yield from parts
        elif any(parts):
            yield {"anyOf": [{"allOf": [branch, part]} for branch, part in zip(branches, parts, strict=True)]}
    outcomes = {keyword: part for keyword in ("then", "else") if (part := of(schema.get(keyword)))}
    if outcomes and "if" in schema:
        yield {"if": schema["if"], **outcomes}
    if contained := of(schema.get("contains")):
        yield {"items": contained} if in_every_branch else {"contains": {"allOf": [schema["contains"], contained]}}


def parts_of(schema: Any, path: ValuePath, at: KeyPath = ()) -> Iterator[tuple[ValuePath, KeyPath, Any]]:
    """`schema` and each schema within it that applies to a property or to items: its value's path, and its key path."""
    yield path, at, schema
    for within, node, _ in _in_place(schema, at):
        if node is not schema:
            yield path, within, node
        for name, inner in node.get("properties", {}).items():
            yield from parts_of(inner, (*path, name), (*within, "properties", name))
        for keyword in filter(node.__contains__, ("items", "contains")):
            yield from parts_of(node[keyword], (*path, None), (*within, keyword))
        for index, inner in enumerate(node.get("prefixItems", ())):
            yield from parts_of(inner, (*path, None), (*within, "prefixItems", index))


def listed_values(node: _Json) -> list[Any]:
    return [*([node["const"]] if "const" in node else ()), *node.get("enum", ())]


def place_of(path: ValuePath) -> str:
    """A value's place within the arguments, such as `lines[].amount`."""
    return "".join("[]" if step is None else f".{step}" for step in path).removeprefix(".")


def _in_place(schema: Any, at: KeyPath = (), is_negated: bool = False) -> Iterator[tuple[KeyPath, _Json, bool]]:
    """`schema` and every schema within it that applies to the same value, and whether it is under `not` or `if`.

    A condition has no references.
    """
    if isinstance(schema, dict):
        yield at, schema, is_negated
        for keyword in ("not", "if", "then", "else"):
            yield from _in_place(schema.get(keyword), (*at, keyword), is_negated or keyword in ("not", "if"))
        for keyword in BRANCHES:
            for index, inner in enumerate(schema.get(keyword, ())):
                yield from _in_place(inner, (*at, keyword, index), is_negated)
        for keyword in _DEPENDENT_SCHEMAS:
            for name, inner in schema.get(keyword, {}).items():
                yield from _in_place(inner, (*at, keyword, name), is_negated)


def _named_properties(node: _Json) -> Iterator[str]:
    yield from (*node.get("properties", ()), *node.get("required", ()))
    for keyword in ("dependentRequired", *_DEPENDENT_SCHEMAS):
        for name, needed in node.get(keyword, {}).items():
            yield from (name, *(needed if isinstance(needed, list) else ()))


def _under(node: _Json, keywords: tuple[str, ...]) -> list[Any]:
    """`true` and `false` under these keywords say whether there may be such values, and look at none."""
    return [node[keyword] for keyword in keywords if isinstance(node.get(keyword), dict)]


def _of_property(node: _Json, name: str) -> list[Any]:
    schemas = [schema for pattern, schema in node.get("patternProperties", {}).items() if _matches(pattern, name)]
    schemas += [node["properties"][name]] if name in node.get("properties", ()) else []
    return schemas or [_of_other_properties(node)]


def _of_pattern(node: _Json, pattern: str) -> list[Any]:
    return [node.get("patternProperties", {}).get(pattern, _of_other_properties(node))]


def _of_item(node: _Json, index: int) -> list[Any]:
    first = node.get("prefixItems", ())
    return [first[index] if index < len(first) else _of_other_items(node), node.get("contains")]


def _of_other_properties(node: _Json) -> Any:
    return node.get("additionalProperties", node.get("unevaluatedProperties"))


def _of_other_items(node: _Json) -> Any:
    return node.get("items", node.get("unevaluatedItems"))


def _matches(pattern: str, text: str) -> bool:
    validator = matcher(pattern)
    return validator is None or validator.is_valid(text)


def has_parent_segment(text: str) -> bool:
    """Decoding never removes such a segment, so only the last round matters. A text that takes too many counts."""
    if "%" in text and _DISGUISED_ESCAPE.search(text):
        return True
    rounds = 0
    while "%" in text and (decoded := unquote(text, encoding="latin-1")) != text:
        if rounds == MAX_DECODINGS:
            return True
        text, rounds = decoded, rounds + 1
    return _PARENT_SEGMENT.search(text) is not None
