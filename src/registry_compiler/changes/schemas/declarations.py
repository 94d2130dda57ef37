"""What two schemas declare at each place, whatever they accept: properties, defaults and text."""

from collections import deque
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from registry_compiler.changes.schemas.notes import PROSE, CompatibleChanges
from registry_compiler.changes.schemas.spelling import key
from registry_compiler.changes.schemas.terms import (
    UNIONS,
    Outline,
    Steps,
    Term,
    in_place,
    is_false,
    meet,
    outline,
    reachable,
)
from registry_compiler.changes.schemas.wording import LocatedChange, Side, Where, place, step

_CONTAINERS = frozenset({"object", "array"})


class _Variant:
    """One of the forms that a value can take: the terms around a union, and those of one branch."""

    def __init__(self, roots: list[Term], taken: dict[Term, Term]) -> None:
        self.roots, self.taken = roots, taken
        self.terms = in_place(roots, lambda union: [taken[union]] if union in taken else union.parts, tests=False)
        self.inner: dict[str, list[Term]] = {}
        self.names: dict[str, None] = {}
        for term in self.terms:
            if term.word == "property":
                self.names[step(term.arg)] = None
                self.inner.setdefault(step(term.arg), []).append(term.parts[0])
            elif term.word in ("item", "items", "additional", "patternProperty"):
                label = {"item": f"[{term.arg}]", "items": "[]"}.get(term.word, ".*")
                self.inner.setdefault(label, []).append(term.parts[0])

    @cached_property
    def outline(self) -> Outline:
        return meet(outline(term) for term in [*self.roots, *self.taken.values()])

    @cached_property
    def meanings(self) -> set[int]:
        return {term.meaning for term in self.terms if term.word not in UNIONS}

    @cached_property
    def prose(self) -> set[str]:
        terms = self.terms + [term for terms in self.inner.values() for term in terms]
        return {str(term.written[word]) for term in terms for word in PROSE if word in term.written}

    def within(self, label: str) -> list[Term]:
        """A tuple's slot and a list's items stand in for one another."""
        if label in self.inner or not (label == "[]" or label[1:-1].isdigit()):
            return self.inner.get(label, [])
        slots = [part for term in self.terms if term.word == "item" for part in term.parts]
        return self.inner.get("[]", []) if label != "[]" else slots

    def takes_anything(self, label: str) -> bool:
        """Items and map values that lost their schema lost its properties with it."""
        if label == ".*":
            return "object" in self.outline.kinds and not self.names
        return label == "[]" and "array" in self.outline.kinds

    def likeness(self, other: "_Variant") -> tuple[float, ...]:
        """Empty for forms that a type or a tag tells apart. Their text decides between forms that are built alike."""
        kinds = self.outline.kinds & other.outline.kinds
        clashes = (
            name for name in self.outline.clashes(other.outline) if self.outline.tags[name] or other.outline.tags[name]
        )
        if not kinds & _CONTAINERS or ("array" not in kinds and any(clashes)):
            return ()
        build = _overlap(self.meanings, other.meanings) + _overlap(set(self.inner), set(other.inner))
        return build, _overlap(self.prose, other.prose)


def _overlap(first: set[Any], second: set[Any]) -> float:
    return len(first & second) / (len(first | second) or 1)


def _variants(roots: list[Term], steps: Steps) -> list[_Variant]:
    """Unions within a branch are split too. Of several side by side, only the first is."""
    found, stack = [], [(roots, dict[Term, Term]())]
    while stack:
        within, taken = stack.pop()
        forms: list[Term] = []
        for union in reachable(within, lambda term: term.parts if term.word == "schema" else ()):
            if union.word in UNIONS and union.keyword != "enum" and union not in taken:
                forms = [branch for branch in union.parts if outline(branch).kinds & _CONTAINERS]
                if any(term.parts and term.word not in ("schema", "not", *UNIONS) for term in in_place(forms)):
                    stack += (([branch], taken | {union: branch}) for branch in reversed(forms))
                    break
        else:
            found.append(_Variant(roots, taken))
            steps.take(8 + len(found[-1].terms))
    return found


def _pairs(olds: list[_Variant], news: list[_Variant], steps: Steps) -> Iterator[tuple[_Variant, list[_Variant]]]:
    """Each old form with the new ones that succeed it, the most alike first."""
    if len(olds) == len(news) == 1:
        yield olds[0], news
        return
    steps.take(2 * len(olds) * len(news))
    scores = [[old.likeness(new) for new in news] for old in olds]
    best = [max(range(len(news)), key=row.__getitem__) for row in scores]
    # A form that is split has several successors.
    tops = {at: max(row[at][:1] for row in scores) for at in range(len(news)) if at not in best}
    for old, row, first in zip(olds, scores, best, strict=True):
        if row[first]:
            yield old, [news[first], *(news[at] for at, top in tops.items() if top and row[at][:1] == top)]


class Declarations:
    def __init__(self, side: Side, notes: CompatibleChanges, steps: Steps) -> None:
        self.side, self.notes, self.steps = side, notes, steps
        self.queue: deque[tuple[list[Term], list[list[Term]], Where]] = deque()
        # The terms of the properties and forms that only one schema has.
        self.unpaired: list[Term] = []
        self.seen: set[Any] = set()
        # Each removed property for which a like one was added, and that one.
        self.successors: list[tuple[LocatedChange, LocatedChange]] = []

    def first(self, *what: Any) -> bool:
        """A definition is reported once, however many paths lead to it."""
        fresh = what not in self.seen
        self.seen.add(what)
        return fresh

    def compare(self, old: Term, new: Term) -> Iterator[LocatedChange]:
        self.queue.append(([old], [[new]], ()))
        while self.queue:
            olds, alternatives, where = self.queue.popleft()
            news = [term for terms in alternatives for term in terms]
            self.steps.take()
            if not self.first(frozenset(olds), frozenset(news)):
                continue
            if len(olds) == len(news) == 1 and _same_leaf(olds[0], news[0]):
                self.notes.settle(olds + news)
                continue
            befores = _variants(olds, self.steps)
            afters = [variant for terms in alternatives for variant in _variants(terms, self.steps)]
            pairs = list(_pairs(befores, afters, self.steps))
            old_terms = _around(olds) + [term for before, _ in pairs for term in before.terms]
            new_terms = _around(news) + [term for _, successors in pairs for each in successors for term in each.terms]
            self.steps.take(len(old_terms) + len(new_terms))
            yield from self.notes.compare(old_terms, new_terms, where)
            gone, came = (
                {term for each in variants for term in each.terms}.difference(terms)
                for variants, terms in ((befores, old_terms), (afters, new_terms))
            )
            # Where one form went and another came, its text may have been changed and not merely added.
            self.unpaired += () if gone and came else gone | came
            for before, successors in pairs:
                if not before.outline.kinds & _CONTAINERS and not before.inner:
                    self.unpaired += (term for terms in successors[0].inner.values() for term in terms)
                # Forms that were merged bring their properties with them.
                merged = {name for other, others in pairs if others[0] is successors[0] for name in other.names}
                yield from self.properties(before, successors, merged, where)
                for label in dict.fromkeys([*before.inner, *successors[0].inner]):
                    inner = {tuple(terms): terms for each in successors if (terms := each.within(label))}
                    if before.within(label) and (inner or successors[0].takes_anything(label)):
                        self.queue.append((before.within(label), list(inner.values()) or [[]], (*where, label)))
        self.notes.settle(reachable(self.unpaired))

    def properties(
        self, before: _Variant, successors: list[_Variant], merged: set[str], where: Where
    ) -> Iterator[LocatedChange]:
        after = {name: each.inner[name] for each in reversed(successors) for name in each.names}
        if "object" not in before.outline.kinds:
            return
        # A value that can no longer be an object is one edit, which the search reports unless it promises more.
        kinds = frozenset[str]().union(*(each.outline.kinds for each in successors))
        if "object" not in kinds and (self.side == "input" or kinds - {"null"}):
            return
        self.steps.take(len(before.names) + len(after))
        removed = {name: before.inner[name] for name in before.names if name not in after}
        # A name that was only there to be ruled out was never offered.
        removed = {name: terms for name, terms in removed.items() if not all(map(is_false, terms))}
        added = {name: terms for name, terms in after.items() if name not in merged}
        findings = []
        for verb, properties in (("removed", removed), ("added", added)):
            for name, terms in properties.items():
                self.unpaired += (term for each in (before, *successors) for term in each.inner.get(name, ()))
                if self.first(verb, terms[0]):
                    message = f"{place((*where, name), self.side)} was {verb}"
                    text = _new_prose(terms) if verb == "added" else None
                    findings.append(LocatedChange(f"property-{verb}", (*where, name), message, tuple(terms), text=text))
        if len(removed) == len(added) == 1 and len(findings) == 2:
            (gone,), (came,) = removed.values(), added.values()
            if gone[0].meaning == came[0].meaning:
                self.successors.append((findings[0], findings[1]))
                self.queue.append((gone, [came], findings[1].where))
        yield from findings


def _new_prose(terms: list[Term]) -> tuple[str, str] | None:
    """A new property's description is new text for a model, which a reviewer should read too."""
    prose = dict.fromkeys(str(term.written["description"]) for term in in_place(terms) if "description" in term.written)
    return ("", " ".join(prose)) if prose else None


def _around(roots: list[Term]) -> list[Term]:
    """The terms of a value but for its objects and arrays, which are compared form by form."""
    return in_place(
        roots, lambda union: [each for each in union.parts if not outline(each).kinds & _CONTAINERS], tests=False
    )


def _same_leaf(old: Term, new: Term) -> bool:
    if old.word != "schema" or any(part.parts or part.written for part in (*old.parts, *new.parts)):
        return False
    return key(old.written) == key(new.written)
