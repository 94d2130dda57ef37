"""The rules, and the sentence that each finding gets."""

import json
import re
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Literal

from registry_compiler.changes.change import Bump
from registry_compiler.changes.schemas.faults import Fault
from registry_compiler.changes.schemas.terms import KINDS, NUMBERS, Term, in_place, kind_of, listed, outline
from registry_compiler.diagnostics import printable

Side = Literal["input", "output"]
# Each step of a path as it is written: `.name`, `[]`, `[0]` or `.*`.
Where = tuple[str, ...]

_FAMILIES = ("required", "type", "enum", "limit", "pattern", "shape")
# The bump of each rule in an input and in an output.
RULES: dict[str, tuple[Bump, Bump]] = {
    "property-removed": ("major", "major"),
    "property-added": ("minor", "minor"),
    **{f"{family}-tightened": ("major", "minor") for family in _FAMILIES},
    **{f"{family}-loosened": ("minor", "major") for family in _FAMILIES},
    "output-schema-removed": ("major", "major"),
    "output-schema-added": ("minor", "minor"),
    "default-changed": ("minor", "minor"),
    "schema-text-changed": ("patch", "patch"),
    "schema-rewritten": ("patch", "patch"),
    "schema-undecided": ("major", "major"),
}
_KIND_NAMES = {"integer": "an integer", "fraction": "a number with a fraction", "object": "an object"}
_KIND_NAMES |= {"string": "a string", "boolean": "a boolean", "array": "an array", "null": "null"}
_UNITS = {"Length": ("character", "characters"), "Items": ("item", "items"), "Properties": ("property", "properties")}
_ACCEPTS = {
    ("input", True): "no longer accepts",
    ("input", False): "now accepts",
    ("output", True): "can no longer be",
    ("output", False): "may now be",
}


@dataclass(eq=False)
class Finding:
    """A change, and the place that it concerns. `terms` tells when two paths lead to one shared definition."""

    rule: str
    where: Where
    message: str
    terms: tuple[Term, ...] = ()
    # Empty, or the one witness, which may itself be null.
    witness: list[Any] = field(default_factory=list)
    text: tuple[str, str] | None = None
    # The word and argument of the term to blame, and the listed values that were lost or gained.
    word: str = ""
    arg: Any = None
    values: list[Any] = field(default_factory=list)

    def bump(self, side: Side) -> Bump:
        return RULES[self.rule][side == "output"]


def step(name: str) -> str:
    return f".{name}" if re.fullmatch(r"[\w$@-]+", name) else f"[{show(name)}]"


def place(where: Where, side: Side) -> str:
    if not where:
        return "the input" if side == "input" else "the result"
    return "".join(where).removeprefix(".") if side == "input" else "result" + "".join(where)


def show(value: Any) -> str:
    if isinstance(value, Fraction):
        value = int(value) if value.denominator == 1 else float(value)
    text = printable(json.dumps(value, ensure_ascii=False, default=str))
    return text if len(text) <= 80 else f"{text[:77]}..."


def series(words: list[str], last: str = "or") -> str:
    if len(words) > 6:
        words = [*words[:5], f"{len(words) - 5} more"]
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def describe(
    fault: Fault, where: Where, other: list[Term], values: list[Any], side: Side, new: bool
) -> tuple[str, str]:
    """The rule and sentence for a fault in the `new` schema or the old one.

    `other` is what the other schema says of the same value, and `values` are the ones that only it lists.
    """
    family, sentence = _sentence(fault, place(where, side), other, values, side, new)
    return f"{family}-{'tightened' if new else 'loosened'}", sentence + _condition(fault, where, side)


def _sentence(fault: Fault, name: str, other: list[Term], values: list[Any], side: Side, new: bool) -> tuple[str, str]:
    term, accepts, must = fault.term, _ACCEPTS[side, new], "must now" if new else "no longer has to"
    if term.word == "required":
        state = "required" if side == "input" else "always present"
        names = series([name, *map(_name, fault.alternatives)])
        return "required", f"{names} is {'now' if new else 'no longer'} {state}"
    if term.word == "additional":
        return "shape", f"{name} {'can no longer' if new else 'may now'} have undeclared properties"
    if fault.overlap:
        matches = "matches" if new else "matched"
        return "shape", f"{name} {accepts} {show(fault.value)}, which {matches} more than one branch of oneOf"
    kinds, had = outline(term).kinds, outline(other[0]).kinds
    if not kinds:
        return "type", f"{name} is {'no longer' if new else 'now'} allowed"
    if kind_of(fault.value) not in kinds and (term.word == "type" or (not values and listed(term) is None)):
        return "type", f"{name} {_retyping(kinds, had, accepts, must, new)}"
    if values:
        return "enum", f"{name} {accepts} {series([show(value) for value in values])}"
    if (allowed := listed(term)) is not None and fault.holder is term:
        return "enum", f"{name} {must} be {series([show(value) for _, value in sorted(allowed)])}"
    if demand := _demand(term):
        family = "pattern" if term.word == "pattern" else "shape" if term.parts else "limit"
        rivals = [each for each in other if each.word == term.word and not each.parts and each.arg != term.arg]
        note = f" ({'was' if new else 'now'} {_amount(rivals[0])})" if len(rivals) == 1 else ""
        return family, f"{name} {must} {demand}{note}"
    if term.keyword == "enum":
        return "enum", f"{name} {accepts} {show(fault.value)}"
    return "shape", f'{name} {accepts} {show(fault.value)}, by a change to "{term.keyword}"'


def _retyping(kinds: frozenset[str], had: frozenset[str], accepts: str, must: str, new: bool) -> str:
    if not kinds & had:
        before, after = (had, kinds) if new else (kinds, had)
        return f"changed from {_kinds(before)} to {_kinds(after)}"
    return f"{must} be {_kinds(kinds)}" if len(had - kinds) > 3 else f"{accepts} {_kinds(had - kinds)}"


def _name(name: str) -> str:
    return step(name).removeprefix(".")


def _kinds(kinds: frozenset[str]) -> str:
    names = _KIND_NAMES | ({"integer": "a number", "fraction": ""} if kinds >= NUMBERS else {})
    return series([names[kind] for kind in KINDS if kind in kinds and names[kind]])


def _amount(term: Term) -> str:
    if term.word == "minimum":
        return f"{'more than' if term.arg[1] else 'at least'} {show(term.arg[0])}"
    if term.word == "maximum":
        return f"{'less than' if term.arg[1] else 'at most'} {show(term.arg[0])}"
    return f"/{printable(term.arg)}/" if term.word == "pattern" else show(term.arg)


def _demand(term: Term) -> str | None:
    if units := _UNITS.get(term.word[3:]):
        return f"have at {'least' if term.word.startswith('min') else 'most'} {term.arg} {units[term.arg != 1]}"
    match term.word:
        case "minimum" | "maximum":
            return f"be {_amount(term)}"
        case "multipleOf":
            return f"be a multiple of {_amount(term)}"
        case "pattern":
            return f"match {_amount(term)}"
        case "uniqueItems":
            return "have unique items"
        case "contains":
            return f"contain {'an item' if term.arg == 1 else f'{term.arg} items'} like {show(term.parts[0].written)}"
        case "not" if (names := _asked(term.parts[0])) and not outline(term.parts[0]).tags:
            return f"omit {series([*map(_name, names)])}"
        case "propertyNames":
            return f"have property names like {show(term.parts[0].written)}"
    return None


def _asked(test: Term) -> list[str]:
    """The properties that a test asks about, if it asks only that they be present or have listed values."""
    shape = outline(test)
    simple = all(
        each.word in ("schema", "type", "required") or (each.word == "property" and each.arg in shape.tags)
        for each in in_place([test])
    )
    return sorted(shape.required | shape.tags.keys()) if simple else []


def _condition(fault: Fault, where: Where, side: Side) -> str:
    if fault.condition is None:
        return ""
    test, passed, depth = fault.condition
    tags = outline(test).tags
    clauses = [
        f"{place((*where[:depth], step(name)), side)} is "
        + (series([show(value) for _, value in sorted(tags[name])]) if name in tags else "present")
        for name in _asked(test)
    ]
    return f" {'when' if passed else 'unless'} {series(clauses, 'and') or f'{show(test.written)} holds'}"
