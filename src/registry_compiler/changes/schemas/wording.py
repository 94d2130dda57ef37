"""The rules, and the sentence that each finding gets."""

import json
import re
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, Literal, NamedTuple

from registry_compiler.changes.change import Bump, Change
from registry_compiler.changes.schemas.faults import Rejection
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
_LIMITS = ("minimum", "maximum", "multipleOf", "pattern")
# By word, and whether the bound is exclusive.
_BOUNDS = {
    ("minimum", False): ("at least {}", "as low as {}", "less than {}"),
    ("minimum", True): ("more than {}", "anything above {}", "{} or less"),
    ("maximum", False): ("at most {}", "up to {}", "more than {}"),
    ("maximum", True): ("less than {}", "anything below {}", "{} or more"),
}
# By whether it is the new schema that refuses the value.
_MAY = {True: "can no longer", False: "may now"}
_MUST = {True: "must now", False: "no longer has to"}
_ACCEPTS = {
    ("input", True): "no longer accepts",
    ("input", False): "now accepts",
    ("output", True): "can no longer be",
    ("output", False): "may now be",
}


@dataclass(eq=False)
class LocatedChange:
    """A change, and the place that it concerns. `terms` tells when two paths lead to one shared definition."""

    rule: str
    where: Where
    message: str
    terms: tuple[Term, ...] = ()
    # Empty, or the one witness, which may itself be null.
    witness: list[Any] = field(default_factory=list)
    text: tuple[str, str] | None = None
    # What the search blamed, and the listed values that were lost or gained.
    fault: Rejection | None = None
    values: list[Any] = field(default_factory=list)
    # Whether the two schemas have no type in common here.
    retyped: bool = False
    # Whether it tells of something that could not be judged.
    doubt: bool = False

    def bump(self, side: Side) -> Bump:
        return RULES[self.rule][side == "output"]

    def change(self, side: Side) -> Change:
        change = Change(self.rule, self.bump(side), self.message, text=self.text)
        return replace(change, witness=self.witness[0], witnessed=True) if self.witness else change


def step(name: str) -> str:
    return f".{name}" if re.fullmatch(r"[\w$@-]+", name) else f"[{show(name)}]"


def place(where: Where, side: Side) -> str:
    if not where:
        return "the input" if side == "input" else "the result"
    if where == (".*",) and side == "input":
        return "an undeclared argument"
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
    fault: Rejection, where: Where, other: list[Term], values: list[Any], side: Side, new: bool
) -> tuple[str, str]:
    """The rule and sentence for a fault in the `new` schema or the old one.

    `other` is what the other schema says of the same value, and `values` are the ones that only it lists.
    """
    family, sentence = _sentence(fault, where, other, values, side, new)
    return f"{family}-{'tightened' if new else 'loosened'}", sentence + _condition(fault, where, side)


def _sentence(
    fault: Rejection, where: Where, other: list[Term], values: list[Any], side: Side, new: bool
) -> tuple[str, str]:
    name, may = place(where, side), _MAY[new]
    term, accepts, must = fault.term, _ACCEPTS[side, new], _MUST[new]
    if term.word == "required":
        state = "required" if side == "input" else "always present"
        names = series([name, *map(_name, fault.alternatives)])
        return "required", f"{names} is {'now' if new else 'no longer'} {state}"
    if term.word == "additional":
        return "shape", f"{name} {may} have undeclared properties"
    if fault.overlap:
        matches = "matches" if new else "matched"
        return "shape", f"{name} {accepts} {show(fault.value)}, which {matches} more than one branch of oneOf"
    kinds, had = outline(term).kinds, outline(other[0]).kinds
    if not kinds and where[-1:] == ("[]",):
        items = f"more than {_count(int(fault.path[-1]), 'Items')}" if fault.path[-1] else "items"
        return "limit", f"{place(where[:-1], side)} {may} have {items}"
    if not kinds:
        return "type", f"{name} is {'no longer' if new else 'now'} allowed"
    if kind_of(fault.value) not in kinds and (term.word == "type" or (not values and listed(term) is None)):
        return "type", f"{name} {_retyping(kinds, had, accepts, must, new)}"
    if values:
        return "enum", f"{name} {accepts} {series([show(value) for value in values])}"
    if (allowed := listed(term)) is not None and fault.holder is term:
        return "enum", f"{name} {must} be {series([show(value) for _, value in sorted(allowed)])}"
    return _other_sentence(fault, name, other, accepts, new)


def _other_sentence(fault: Rejection, name: str, other: list[Term], accepts: str, new: bool) -> tuple[str, str]:
    """For a value of an accepted type that no list rules out."""
    term, may, must = fault.term, _MAY[new], _MUST[new]
    if term.word in _LIMITS or term.word[3:] in _UNITS:
        rivals = [each for each in other if each.word == term.word and each.arg != term.arg]
        family = "pattern" if term.word == "pattern" else "limit"
        return family, f"{name} {_limit(term, rivals[0] if len(rivals) == 1 else None, new)}"
    if term.word == "uniqueItems":
        return "limit", f"{name} {may} have duplicate items"
    if term.word == "contains":
        items = "an item" if term.arg == 1 else f"{term.arg} items"
        return "shape", f"{name} {must} contain {items} like {show(term.parts[0].written)}"
    if term.word == "propertyNames":
        return "shape", f"each property name in {name} {must} fit {show(term.parts[0].written)}"
    if term.word == "not" and (names := _asked(term.parts[0])) and not outline(term.parts[0]).tags:
        return "shape", f"{name} {may} have {series([*map(_name, names)], 'and')}{' together' if names[1:] else ''}"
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


def _count(number: int, noun: str) -> str:
    return f"{number} {_UNITS[noun][number != 1]}"


def _limit(term: Term, rival: Term | None, new: bool) -> str:
    """`term` is the tighter limit, and `rival` the one of its kind that the other schema has."""
    tight = _phrases(term)
    if new:
        return f"must now {tight.demand}" + (f" (was {_phrases(rival).brief})" if rival else "")
    if rival:
        return f"may now {_phrases(rival).reach} (was {tight.brief})"
    return f"may now {tight.breach}" if tight.breach else f"no longer has to {tight.demand}"


class _Phrases(NamedTuple):
    """A limit as what it demands, how far it lets a value go, in brief, and what it rules out."""

    demand: str
    reach: str
    brief: str
    breach: str = ""


def _phrases(term: Term) -> _Phrases:
    if term.word in ("minimum", "maximum"):
        demand, reach, breach = (each.format(show(term.arg[0])) for each in _BOUNDS[term.word, term.arg[1]])
        return _Phrases(f"be {demand}", f"be {reach}", demand, f"be {breach}")
    if term.word == "pattern":
        text = f"/{printable(term.arg)}/"
        return _Phrases(f"match {text}", f"be anything that matches {text}", text)
    text = show(term.arg)
    if term.word == "multipleOf":
        return _Phrases(f"be a multiple of {text}", f"be any multiple of {text}", text)
    count = _count(term.arg, term.word[3:])
    if term.word.startswith("max"):
        return _Phrases(f"have at most {count}", f"have up to {count}", text, f"have more than {count}")
    reach = f"have as few as {count}" if term.arg else "be empty"
    return _Phrases(f"have at least {count}", reach, text, f"have fewer than {count}" if term.arg > 1 else "be empty")


def _asked(test: Term) -> list[str]:
    """The properties that a test asks about, if it asks only that they be present or have listed values."""
    shape = outline(test)
    simple = all(
        each.word in ("schema", "type", "required") or (each.word == "property" and each.arg in shape.tags)
        for each in in_place([test])
    )
    return sorted(shape.required | shape.tags.keys()) if simple else []


def _condition(fault: Rejection, where: Where, side: Side) -> str:
    if fault.condition is None:
        return ""
    test, passed, value, depth = fault.condition
    shape, clauses = outline(test), []
    for name in _asked(test):
        states = [show(tag) for _, tag in sorted(shape.tags[name])] if name in shape.tags else ["present"]
        # A test of a property's value also passes when there is no such property.
        states += ["absent"] if passed and isinstance(value, dict) and name not in value else []
        clauses.append(f"{place((*where[:depth], step(name)), side)} is {series(states)}")
    return f" {'when' if passed else 'unless'} {series(clauses, 'and') or f'{show(test.written)} holds'}"
