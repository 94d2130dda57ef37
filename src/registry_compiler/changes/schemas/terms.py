"""A schema as a graph of terms that is the same for every dialect, and what can be told of a term at a glance.

| word | arg | parts | holds when |
|---|---|---|---|
| schema | | any | every part holds |
| anyOf, oneOf, not | | branches | as in JSON Schema |
| if | | condition, then, else | as in JSON Schema |
| type, enum | kinds, scalars | | the value is among them |
| minimum, maximum | (bound, exclusive) | | |
| item, items | index | schema | the item at the index, or each from it on, satisfies the schema |
| contains | count | schema | at least so many items do |
| property, patternProperty | name, pattern | schema | |
| additional | (names, patterns, written as `true`) | schema | every other property satisfies it |
| opaque | what its meaning depends on | | only the validator can tell |

The other words are JSON Schema's own, with one name for each `required`.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple

# In the order in which a witness is sought. A fraction is a number that is not an integer.
KINDS = ("string", "integer", "fraction", "boolean", "object", "array", "null")
ANY_KIND = frozenset(KINDS)
NUMBERS = frozenset({"integer", "fraction"})
UNIONS = ("anyOf", "oneOf")
_APPLIES = {
    word: frozenset(kinds)
    for kinds, words in (
        (NUMBERS, "minimum maximum multipleOf"),
        ({"string"}, "minLength maxLength pattern"),
        ({"array"}, "item items contains minItems maxItems uniqueItems"),
        ({"object"}, "property patternProperty additional required propertyNames minProperties maxProperties"),
    )
    for word in words.split()
}
_KIND_OF = {str: "string", int: "integer", bool: "boolean", dict: "object", list: "array", type(None): "null"}

# A scalar goes with its kind, since Python takes true for 1.
Scalar = tuple[str, Any]


class Term:
    """One constraint. Terms with the same `meaning` accept the same values, whichever schema they are from."""

    __slots__ = ("applies", "arg", "keyword", "listed", "meaning", "new", "outline", "parts", "word", "written")

    def __init__(self, word: str, arg: Any = None, parts: Iterable["Term"] = (), keyword: str = "") -> None:
        self.word = word
        self.arg = arg
        self.parts = tuple(parts)
        self.keyword = keyword or word
        self.applies = _APPLIES.get(word, ANY_KIND)
        self.meaning = -id(self)
        # Which of the two schemas it is from; None for a term made during the search.
        self.new: bool | None = None
        self.written: dict[str, Any] = {}
        self.outline: Outline | None = None
        self.listed: tuple[frozenset[Scalar] | None] | None = None


# A term, and whether it must hold or fail.
Claim = tuple[Term, bool]


class Found(NamedTuple):
    value: Any


class Undecided(NamedTuple):
    keyword: str
    at: tuple[str | int, ...] = ()


# None is a proof that there is no such value.
Answer = Found | Undecided | None
Find = Callable[[list[Claim]], Answer]


class OutOfStepsError(Exception):
    """The bound on work was reached."""


@dataclass
class Steps:
    """Work is counted and never timed, so that every machine gives the same answer."""

    left: int

    def take(self, count: int = 1) -> None:
        self.left -= count
        if self.left < 0:
            raise OutOfStepsError


def kind_of(value: Any) -> str:
    if isinstance(value, float):
        return "integer" if value.is_integer() else "fraction"
    return _KIND_OF[type(value)]


def exact(number: float) -> Fraction:
    """The number as it was written: 0.1 is a tenth."""
    return Fraction(repr(number)) if isinstance(number, float) else Fraction(number)


def every(*parts: Term) -> Term:
    return Term("schema", parts=parts)


def of_kind(*kinds: str) -> Term:
    return Term("type", frozenset(kinds))


def among(values: Iterable[Any]) -> Term:
    """The term that accepts just these values. Arrays and objects are spelled out, so `enum` holds only scalars."""
    scalars, shapes = set(), []
    for value in values:
        if isinstance(value, dict):
            members = [Term("property", name, [among([item])]) for name, item in value.items()]
            present = [Term("required", name) for name in value]
            shapes.append(every(of_kind("object"), Term("maxProperties", len(value)), *present, *members))
        elif isinstance(value, list):
            items = [Term("item", index, [among([item])]) for index, item in enumerate(value)]
            shapes.append(every(of_kind("array"), Term("minItems", len(value)), Term("maxItems", len(value)), *items))
        else:
            scalars.add((kind_of(value), value))
    listing = Term("enum", frozenset(scalars))
    return Term("anyOf", parts=[listing, *shapes], keyword="enum") if shapes else listing


def reachable(roots: Iterable[Term], parts: Callable[[Term], Iterable[Term]] = lambda term: term.parts) -> list[Term]:
    """Each term once, nearest first."""
    found = list(dict.fromkeys(roots))
    seen = set(found)
    for term in found:
        for part in parts(term):
            if part not in seen:
                seen.add(part)
                found.append(part)
    return found


def in_place(
    roots: Iterable[Term], branches: Callable[[Term], Iterable[Term]] = lambda term: term.parts, tests: bool = True
) -> list[Term]:
    """The terms that describe the same value as `roots`. `branches` chooses among a union's; `tests` are of an `if`."""

    def parts(term: Term) -> Iterable[Term]:
        if term.word in UNIONS:
            return () if term.keyword == "enum" else branches(term)
        if term.word == "if":
            return term.parts if tests else term.parts[1:]
        return term.parts if term.word == "schema" else ()

    return reachable(roots, parts)


def is_false(term: Term) -> bool:
    """Whether the schema is written as `false`."""
    return not term.written and [(part.word, part.arg) for part in term.parts] == [("type", frozenset())]


@dataclass(frozen=True)
class Outline:
    """What every accepted value has in common. `tags` holds the values of the properties that list theirs."""

    kinds: frozenset[str] = ANY_KIND
    required: frozenset[str] = frozenset()
    tags: dict[str, frozenset[Scalar]] = field(default_factory=dict)

    def clashes(self, other: "Outline") -> Iterator[str]:
        """The properties that can have no value under both."""
        return (name for name, tag in self.tags.items() if name in other.tags and tag.isdisjoint(other.tags[name]))

    def excludes(self, other: "Outline", kind: str) -> bool:
        """Whether a value of this kind and outline is sure to lack the other."""
        if kind not in other.kinds:
            return True
        return kind == "object" and any(name in self.required or name in other.required for name in self.clashes(other))


_ANYTHING = Outline()


def outline(term: Term) -> Outline:
    if term.outline is None:
        term.outline = _ANYTHING  # what a reference cycle sees
        term.outline = _outline(term)
    return term.outline


def _outline(term: Term) -> Outline:
    match term.word:
        case "type":
            return Outline(term.arg)
        case "enum":
            return Outline(frozenset(kind for kind, _ in term.arg))
        case "required":
            return Outline(required=frozenset([term.arg]))
        case "property" if (values := listed(term.parts[0])) is not None:
            return Outline(tags={term.arg: values})
        case "schema":
            return meet(map(outline, term.parts))
        case "anyOf" | "oneOf":
            branches = [outline(part) for part in term.parts]
            first, *rest = [branch for branch in branches if "object" in branch.kinds] or [_ANYTHING]
            shared = [name for name in first.tags if all(name in other.tags for other in rest)]
            return Outline(
                frozenset().union(*(branch.kinds for branch in branches)),
                first.required.intersection(*(other.required for other in rest)),
                {name: first.tags[name].union(*(other.tags[name] for other in rest)) for name in shared},
            )
    return _ANYTHING


def meet(outlines: Iterable[Outline]) -> Outline:
    telling = [each for each in outlines if each is not _ANYTHING]
    if len(telling) < 2:
        return telling[0] if telling else _ANYTHING
    tags: dict[str, frozenset[Scalar]] = {}
    for each in telling:
        for name, values in each.tags.items():
            tags[name] = tags[name] & values if name in tags else values
    kinds = ANY_KIND.intersection(*(each.kinds for each in telling))
    return Outline(kinds, frozenset().union(*(each.required for each in telling)), tags)


def listed(term: Term) -> frozenset[Scalar] | None:
    """A list that holds every value that the term accepts, if it gives one."""
    if term.listed is None:
        term.listed = (term.arg if term.word == "enum" else None,)
        if term.word == "type" and term.arg <= {"null"}:
            term.listed = (frozenset((kind, None) for kind in term.arg),)
        elif term.word in ("schema", *UNIONS):
            lists = [values for values in map(listed, term.parts) if values is not None]
            if lists and term.word == "schema":
                term.listed = (frozenset.intersection(*lists),)
            elif lists and len(lists) == len(term.parts):
                term.listed = (frozenset.union(*lists),)
    return term.listed[0]
