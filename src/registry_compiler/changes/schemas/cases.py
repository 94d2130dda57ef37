"""What the search has assumed of one value, and the ways in which a choice can go from there."""

from collections import Counter
from dataclasses import dataclass, field

from registry_compiler.changes.schemas.terms import (
    Claim,
    Outline,
    Scalar,
    Steps,
    Term,
    in_place,
    listed,
    outline,
)


@dataclass
class Case:
    """What has been assumed of one value so far."""

    kind: str
    claims: dict[Claim, None] = field(default_factory=dict)
    meanings: dict[int, bool] = field(default_factory=dict)
    plain: list[Claim] = field(default_factory=list)
    choices: list[Claim] = field(default_factory=list)
    # Branches of the sender's `anyOf` that were not taken. A value may satisfy them too, and use their properties.
    spare: list[Term] = field(default_factory=list)
    outline: Outline = field(default_factory=Outline)
    checked: int = 0
    properties: dict[str, tuple[Claim, ...]] = field(default_factory=dict)

    def copy(self) -> "Case":
        rest = list(self.plain), list(self.choices), list(self.spare), self.outline, self.checked, dict(self.properties)
        return Case(self.kind, dict(self.claims), dict(self.meanings), *rest)

    def add(self, term: Term, wanted: bool) -> bool:
        """Note a claim that leaves no choice. False if no value of this kind can meet it."""
        if term.word == "type" or (term.word == "enum" and self.kind in ("object", "array")):
            return wanted == (self.kind in outline(term).kinds)
        # An opaque term is left to the validator, which has the last word on every witness.
        if term.word != "opaque":
            self.plain.append((term, wanted))
        if term.word == "property" and wanted:
            self.properties[term.arg] = (*self.properties.get(term.arg, ()), (term.parts[0], True))
        return True

    def possible(self, terms: tuple[Term, ...] | list[Term]) -> list[Term]:
        return [term for term in terms if not self.outline.excludes(outline(term), self.kind)]


def urgency(case: Case, claim: Claim, alone: bool) -> tuple[int, float]:
    term, wanted = claim
    if term.word == "schema":
        left = len(breakable(case, term))
        if left <= 1 or alone:
            return min(left, 2), 0
        # Of many branches that must all fail, the one most like what is known is the hardest to break.
        clashes = any(case.outline.clashes(outline(term)))
        return 6, clashes + left / len(term.parts)
    if term.word == "if":
        decided = term.parts[0].meaning in case.meanings
        return (1 if decided else 7 if wanted else 3), 0
    # A union that must fail waits for the ones that must hold, which rule out most of its branches.
    return (5, 0) if not wanted else (1 if len(case.possible(term.parts)) <= 1 else 4, 0)


def as_enum(union: Term, steps: Steps) -> Term | None:
    """A union of constants, as people write to give each a title, is an enum."""
    counts: Counter[Scalar] = Counter()
    for branch in union.parts:
        terms = in_place([branch])
        steps.take(len(terms))
        if (values := listed(branch)) is None or any(term.word not in ("schema", "type", "enum") for term in terms):
            return None
        counts.update(scalar for scalar in values if scalar[0] in outline(branch).kinds)
    return Term("enum", frozenset(scalar for scalar, count in counts.items() if count == 1 or union.word == "anyOf"))


def breakable(case: Case, schema: Term) -> list[Term]:
    return [part for part in schema.parts if case.kind in part.applies and not case.meanings.get(part.meaning)]


def _goes_deeper(term: Term) -> bool:
    """Tried last, so that an edit to a recursive definition is shown where it first appears."""
    return term.word == "property" and not outline(term.parts[0]).kinds.isdisjoint(("object", "array"))


def ways(case: Case, term: Term, wanted: bool) -> list[list[Claim]]:
    """The ways in which a claim can be met."""
    if term.word == "schema":
        return [[(part, False)] for part in sorted(breakable(case, term), key=_goes_deeper)]
    if term.word == "if":
        test, then, otherwise = term.parts
        return [[(test, False), (otherwise, wanted)], [(test, True), (then, wanted)]]
    branches = case.possible(term.parts)
    allowed = [index for index, branch in enumerate(branches) if case.meanings.get(branch.meaning, True)]
    if wanted and term.word == "anyOf":
        return [[(branches[index], True)] for index in allowed]
    if wanted:
        others = (Term("anyOf", parts=branches[:index] + branches[index + 1 :]) for index in allowed)
        return [[(branches[index], True), (rest, False)] for index, rest in zip(allowed, others, strict=True)]
    options = [[(branch, False) for branch in branches]]
    if term.word == "oneOf":
        left = [branches[index] for index in allowed]
        options += ([(left[at], True), (Term("anyOf", parts=left[at + 1 :]), True)] for at in range(len(left) - 1))
    return options
