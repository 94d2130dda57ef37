"""A binding's conditions on the arguments of a call."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, cast

from registry_compiler.analysis.json_schema import SchemaError, Validator, compile_schema, subschemas
from registry_compiler.analysis.keywords import TEXT
from registry_compiler.model.binding import ANY_OPERATION, Conditions
from registry_compiler.model.diagnostics import listing, printable
from registry_compiler.permissions.placeholders import BOUNDS, fill_entry
from registry_compiler.permissions.places import Place, parts_of, place_of, presence, shared, twin_fault
from registry_compiler.permissions.rows import ServedOperation
from registry_compiler.permissions.unbound import unbound_types

MAX_SENTENCE = 2000

_PHRASES = {
    "const": "is {}",
    "minimum": "is at least {}",
    "exclusiveMinimum": "is more than {}",
    "maximum": "is at most {}",
    "exclusiveMaximum": "is less than {}",
    "multipleOf": "is a multiple of {}",
    "minLength": "has at least {} characters",
    "maxLength": "has at most {} characters",
    "minItems": "has at least {} items",
    "maxItems": "has at most {} items",
}


class Filling(NamedTuple):
    """What one organisation fills a row's conditions with."""

    values: tuple[tuple[str, str], ...] = ()
    is_example: bool = False
    """Whether it stands for other organisations too, so that its values are not to be shown."""


@dataclass(frozen=True, eq=False)
class Condition:
    """What one operation's arguments must be. `str()` gives it as a clause, such as `amount is at most 500`."""

    arguments: Mapping[str, Any]
    """Argument → the schema that it must fit, or `false` if it must be left out."""
    flaw: str | None = None
    """Why no call of this major meets it, if that is so."""
    is_for_deliveries: bool = False
    """A sender, and no model, writes an inbound webhook's payload, so JSON Schema's own reading holds for it."""
    written: Mapping[str, Any] | None = None
    """`arguments` with their placeholders, where that is how it is to be worded."""
    declared: frozenset[str] = frozenset()
    """The operation's arguments, if they are known. They only make judging quicker."""

    @cached_property
    def schema(self) -> Any:
        """The condition as a JSON Schema over the whole call, for the solver. See `Place.schema` for its limits."""
        if self.flaw or self.is_for_deliveries:
            return self._keywords
        return self._keywords | {"allOf": [*self._keywords.get("allOf", ()), self._place.schema_within()]}

    def holds(self, call: dict[str, Any]) -> bool:
        return self._validator.is_valid(call) and self.fault(call) is None

    @cached_property
    def fault(self) -> Callable[[dict[str, Any]], str | None]:
        """Tells what keeps a call from meeting it that the clause does not show, such as an empty value."""
        return self._twin_in if self.is_for_deliveries else self._place.fault_in_object

    def _twin_in(self, call: dict[str, Any]) -> str | None:
        folded = {name.casefold() for name in self.arguments}
        return next((twin_fault(key) for key in call if key.casefold() in folded and key not in self.arguments), None)

    def __str__(self) -> str:
        clauses = [f"{name} {_phrase(schema)}" for name, schema in (self.written or self.arguments).items()]
        return printable(" and ".join(clauses))[:MAX_SENTENCE]

    @cached_property
    def _keywords(self) -> Any:
        if self.flaw:
            return False
        written = {"type": "object", "properties": dict(self.arguments)}
        if self.is_for_deliveries:
            return written | {"required": sorted(self.arguments)}
        present = presence(written)
        nested = {"allOf": [{"properties": present["properties"]}]} if "properties" in present else {}
        return written | {"required": present.get("required", [])} | nested

    @cached_property
    def _validator(self) -> Validator:
        try:
            return compile_schema(self._keywords)
        except SchemaError:  # A label was filled in where it makes no sense, such as `z-a` in a pattern's class.
            return compile_schema(False)

    @cached_property
    def _place(self) -> Place:
        return shared(Place([{"properties": self.arguments}], self.declared))


def entry_for(conditions: Mapping[str, object], operation: str) -> str | None:
    """The key of the entry that applies to an operation: its own, else `"*"`."""
    return next((key for key in (operation, ANY_OPERATION) if key in conditions), None)


def condition_for(conditions: Conditions, served: ServedOperation, filling: Filling) -> Condition | None:
    """The condition on an operation, judged against it as one major declares it. None if there is none."""
    key = entry_for(conditions, served.row.name)
    if key is None or not conditions[key]:
        return None
    written = conditions[key]
    if filling.values:
        arguments = fill_entry(written, dict(filling.values), served.input_schema)
        return _condition(arguments, served, written if filling.is_example else None)
    # Organisations whose terms differ only in something else, such as a fixed argument, share its validator.
    if (text := repr(written)) not in served.conditions:
        served.conditions[text] = _condition(written, served, None)
    return cast(Condition, served.conditions[text])


def _condition(arguments: Mapping[str, Any], served: ServedOperation, written: Mapping[str, Any] | None) -> Condition:
    flaw = next(_flaws(arguments, served), None)
    return Condition(arguments, flaw, served.is_inbound, written, served.input_schema.declared)


def _flaws(arguments: Mapping[str, Any], served: ServedOperation) -> Iterator[str]:
    schema = served.input_schema
    for name, limit in arguments.items():
        if name not in schema.declared:
            yield f"it has no argument {name!r}"
        if any(isinstance(node.get(keyword), str) for _, node in subschemas(limit) for keyword in BOUNDS):
            yield f"its {name} takes text, so no label can be a bound on it"
        for path, kind in unbound_types(limit, schema, (name,)):
            yield f"its {place_of(path)} may be of type {kind}, which the condition cannot limit"
        for path, _, part in () if served.is_inbound else parts_of(limit, (name,)):
            if path[-1] is not None and path[-1] not in schema.declared_at(path[:-1]):
                yield f"its {place_of(path[:-1])} has no property {path[-1]!r}"
            if part is False and path[-1] is not None and schema.defaults(*path):
                yield f"its {place_of(path)} has a default, which leaving it out would not forbid"


def matching(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The schema of the calls that a `never` policy's `arguments` match.

    A value that is left out or empty matches, at any depth, since the tool may then take any value for it. So does one
    with `..` where the policy has a pattern, since it may lead anywhere.
    """

    def of_value(limit: Any) -> dict[str, Any]:
        is_definite = [Place([{"not": limit}]).schema(), presence(limit, in_every_branch=True)]
        return {"anyOf": [limit, {"not": {"allOf": is_definite}}]}

    return {"properties": {name: of_value(limit) for name, limit in arguments.items()}}


def _phrase(schema: Any) -> str:
    if not isinstance(schema, dict):
        return "is given" if schema else "is left out"
    keywords = {keyword: value for keyword, value in schema.items() if keyword not in TEXT}
    if not keywords.keys() <= {*_PHRASES, "enum", "pattern", "type"}:
        return f"fits the schema {_shown(keywords)}"
    return " and ".join(_keyword_phrase(keyword, value) for keyword, value in keywords.items()) or "is given"


def _keyword_phrase(keyword: str, value: Any) -> str:
    if keyword == "enum":
        return f"is one of {listing(map(_shown, value), 30)}"
    if keyword == "pattern":
        return f"matches {value}"
    if keyword == "type":
        return f"is of type {value if isinstance(value, str) else ' or '.join(value)}"
    return _PHRASES[keyword].format(_shown(value))


def _shown(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
