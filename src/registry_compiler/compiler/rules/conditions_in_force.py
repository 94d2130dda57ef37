"""Rules that hold a condition against the operations that it limits, to find one that cannot do what it seems to."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from registry_compiler.analysis.input_schema import ALL_TYPES, ValuePath, own_types
from registry_compiler.analysis.json_schema import as_text, subschemas
from registry_compiler.analysis.solver import find_value
from registry_compiler.compiler.rules import adapters
from registry_compiler.compiler.rules.conditions import forgotten_quotes, invalid_condition
from registry_compiler.compiler.rules.holders import Holders, described
from registry_compiler.compiler.rules.subjects import HeldEntry
from registry_compiler.model.diagnostics import Finding, KeyPath, Severity, did_you_mean, listing, rule
from registry_compiler.permissions import placeholders
from registry_compiler.permissions.conditions import Condition, Filling, entry_for
from registry_compiler.permissions.places import listed_values, parts_of, place_of
from registry_compiler.permissions.rows import ServedOperation
from registry_compiler.permissions.unbound import unbound_types


@dataclass
class _AppliedCondition:
    """One entry of a condition on one operation."""

    at: KeyPath
    written: dict[str, Any]
    served: ServedOperation
    holders: dict[Filling, list[Holders]] = field(default_factory=dict)
    """Those to whom it applies, by what they fill in."""

    def filled(self, filling: Filling) -> dict[str, Any]:
        if not filling.values:
            return self.written
        return placeholders.fill_entry(self.written, dict(filling.values), self.served.input_schema)

    @cached_property
    def arguments(self) -> dict[str, Any]:
        """As filled in for one holder, which tells the types of the values for all."""
        return self.filled(next(iter(self.holders)))


def _applied_conditions(subject: HeldEntry) -> Iterable[_AppliedCondition]:
    """Each operation that the binding serves under a condition."""
    binding = subject.holdings[0].binding
    places = {("constraints", "arguments"): binding.constraints.arguments or {}}
    places |= {("approval", "unless"): binding.unless} if binding.accessClass == "write" else {}
    found: dict[tuple[KeyPath, ServedOperation], _AppliedCondition] = {}
    for holding in subject.holdings if any(places.values()) else ():
        for operation, served in holding.operations().items():
            for place, conditions in places.items():
                key = entry_for(conditions, operation)
                if key and conditions[key].keys() <= served.input_schema.declared:
                    each = found.setdefault((place, served), _AppliedCondition((*place, key), conditions[key], served))
                    each.holders.setdefault(holding.reach.filling, []).append(holding.holders)
    return found.values()


@rule("unbound-condition", Severity.ERROR)
def unbound_condition(subject: HeldEntry) -> Iterator[Finding]:
    """A keyword limits one type of value and passes the others, as `maximum: 500` passes the string "900"."""
    told = set()
    for applied in _applied_conditions(subject):
        for name, schema in () if any(_bounds_of_text(applied)) else applied.arguments.items():
            unbound = list(unbound_types(schema, applied.served.input_schema, (name,)))
            if unbound and (applied.at, name) not in told:
                told.add((applied.at, name))
                path = unbound[0][0]
                kinds = [kind for place, kind in unbound if place == path]
                limited = sorted(applied.served.input_schema.types_at(path) - set(kinds))
                message = (
                    f"{applied.served.row.name} also takes {place_of(path)} as {listing(kinds)}, "
                    "which this does not limit"
                )
                fix = (
                    f"add `type: {limited[0]}`"
                    if len(limited) == 1
                    else "add `type`, with the types that it does limit"
                )
                yield Finding(message, (*applied.at, name), fix, on_key=True)


def _parts(applied: _AppliedCondition) -> Iterator[tuple[ValuePath, KeyPath, Any]]:
    """Each schema within an entry, with the path of the value that it limits. Deliveries are judged as written."""
    for name, schema in () if applied.served.is_inbound else applied.arguments.items():
        yield from parts_of(schema, (name,), (*applied.at, name))


@adapters.unknown_argument.also
def unknown_property(subject: HeldEntry) -> Iterator[Finding]:
    for applied in _applied_conditions(subject):
        yield from _unknown_properties(applied)


def _unknown_properties(applied: _AppliedCondition) -> Iterator[Finding]:
    unknown: list[ValuePath] = []
    for path, place, _ in _parts(applied):
        name, declared = path[-1], applied.served.input_schema.declared_at(path[:-1])
        if name is not None and name not in declared and not any(path[: len(each)] == each for each in unknown):
            unknown.append(path)
            message = f"the {place_of(path[:-1])} of {applied.served.row.name} has no property {name!r}"
            fix = did_you_mean(name, declared, "declare it in input_schema, or delete it")
            yield Finding(message, place, fix, on_key=True, spares_released=True)


@rule("bare-boolean", Severity.ERROR)
def bare_boolean(subject: HeldEntry) -> Iterator[Finding]:
    """In a condition, `true` allows any value and `false` means "left out". Neither compares a value."""
    for applied in _applied_conditions(subject):
        yield from _bare_booleans(applied)


def _bare_booleans(applied: _AppliedCondition) -> Iterator[Finding]:
    for path, place, schema in _parts(applied):
        if not isinstance(schema, bool) or path[-1] is None:
            continue
        types, name = applied.served.input_schema.types_at(path), place_of(path)
        if "boolean" in types and types != ALL_TYPES:
            meaning = "allows any value of" if schema else "means that a call leaves out"
            message, value = f"a bare {as_text(schema)} {meaning} {name}, which is a boolean", as_text(schema)
        elif not schema and (defaults := applied.served.input_schema.defaults(*path)):
            value = as_text(defaults[0])[:200]
            message = f"false means that a call leaves out {name}, and the tool then takes its default"
        else:
            continue
        yield Finding(message, place, f"to require that value, write {{const: {value}}}", spares_released=True)


@invalid_condition.also
def placeholder_as_bound(subject: HeldEntry) -> Iterator[Finding]:
    for applied in _applied_conditions(subject):
        yield from _bounds_of_text(applied)


def _bounds_of_text(applied: _AppliedCondition) -> Iterator[Finding]:
    """A placeholder becomes a number only where the argument takes numbers and no strings."""
    for name, schema in applied.arguments.items():
        for at, node in subschemas(schema, (*applied.at, name)):
            for keyword in placeholders.BOUNDS:
                if isinstance(node.get(keyword), str):
                    message = f"this stays text, since {applied.served.row.name} does not take only numbers there"
                    yield Finding(message, (*at, keyword), "declare the argument as an integer, or write a number")


def _misread(applied: _AppliedCondition) -> Iterator[Finding]:
    """The mistakes that other rules report, and that may be why no call meets an entry."""
    yield from _unknown_properties(applied)
    yield from _bare_booleans(applied)
    yield from _bounds_of_text(applied)


@rule("mistyped-value", Severity.ERROR)
def mistyped_value(subject: HeldEntry) -> Iterator[Finding]:
    """A condition lists a value of a type that the argument never has, so listing it allows or denies nothing."""
    for applied in _applied_conditions(subject):
        if not forgotten_quotes(applied.arguments, applied.at):
            yield from (replace(each, is_symptom=True) for each in _mistyped(applied))


def _mistyped(applied: _AppliedCondition) -> Iterator[Finding]:
    for path, place, schema in _parts(applied):
        values = listed_values(schema) if isinstance(schema, dict) else []
        types = applied.served.input_schema.types_at(path)
        mistyped = [each for each in values if each is not None and types and not own_types({"const": each}) & types]
        # One entry may serve operations that take the same value in different types.
        spellings = {_spelling(each) for each in values if own_types({"const": each}) & types} if mistyped else set()
        for value in mistyped:
            if _spelling(value) not in spellings:
                key = ("enum", schema["enum"].index(value)) if value in schema.get("enum", ()) else ("const",)
                wanted, (kind,) = " or ".join(sorted(types - {"null"})), own_types({"const": value})
                message = f"{applied.served.row.name} takes {place_of(path)} as {wanted}, and this is of type {kind}"
                is_unquoted = "string" in types and kind in ("number", "boolean")
                fix = "put it in quotes" if is_unquoted else f"write a value of type {wanted}"
                yield Finding(message, (*place, *key), fix, spares_released=True)
                break


def _spelling(value: Any) -> str:
    return value if isinstance(value, str) else as_text(value)


@rule("unsatisfiable-condition", Severity.ERROR)
def unsatisfiable_condition(subject: HeldEntry) -> Iterator[Finding]:
    """No call that the operation accepts meets the condition."""
    for applied in _applied_conditions(subject):
        served, at = applied.served, applied.at
        if served.row.input_schema is False or not applied.written or any(_misread(applied)):
            continue
        unmet = [filling for filling in applied.holders if not _is_satisfiable(applied.filled(filling), served)]
        holders = [each for filling in unmet for each in applied.holders[filling]]
        message = f"no valid call of {served.row.name} meets this"
        if len(unmet) == len(applied.holders):
            fix = "correct the condition; to refuse an operation altogether, list it under deniedOps"
            mistyped = [replace(each, message=f"{message}: {each.message}") for each in _mistyped(applied)]
            for each in forgotten_quotes(applied.written, at) or mistyped or [Finding(message, at, fix, on_key=True)]:
                yield replace(each, orgs=described(holders), spares_released=True)
        # One organisation's odd label blocks nobody, and only its host knows those of an unlisted one.
        elif listed := described(each for each in holders if each.example.labels is None):
            fix = "correct the name or label that is filled in, or list the organisation under `except`"
            yield Finding(message, at, fix, on_key=True, severity=Severity.WARNING, orgs=listed)


def _is_satisfiable(arguments: dict[str, Any], served: ServedOperation) -> bool:
    return find_value([served.closed_schema, Condition(arguments, None, served.is_inbound).schema]) is not None
