"""Some of a tool's segments, described as the files would describe them: by a few selectors and names."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from operator import and_, or_
from typing import Any, NamedTuple

from registry_compiler.model.diagnostics import listing
from registry_compiler.model.labels import Labels, values_of
from registry_compiler.model.organisation import EVERYONE
from registry_compiler.permissions.segments import Segment

NAMED_SELECTORS = 6

# A label, and values of which an organisation has at least one.
Clause = tuple[str, tuple[str, ...]]


class OrgSelector(NamedTuple):
    """The organisations whose labels meet every clause of `having`, and none of `without`."""

    having: tuple[Clause, ...] = ()
    without: tuple[Clause, ...] = ()

    def __str__(self) -> str:
        return " ".join(filter(None, [_clauses(self.having) or "every organisation", self._exclusion]))

    @property
    def as_condition(self) -> str:
        """The words that follow a name, such as `with plan=pro`."""
        return " ".join(filter(None, [f"with {_clauses(self.having)}" if self.having else "", self._exclusion]))

    @property
    def _exclusion(self) -> str:
        return f"without {_clauses(self.without, ' or ')}" if self.without else ""

    def matches(self, labels: Labels) -> bool:
        def meets(clause: Clause) -> bool:
            return any(value in clause[1] for value in values_of(labels, clause[0]))

        return all(map(meets, self.having)) and not any(map(meets, self.without))

    def as_json(self) -> str | dict[str, Any]:
        """The narrowest `to` of a grant that selects them all. A `to` cannot say `without`."""
        to = {key: values[0] if len(values) == 1 else list(values) for key, values in reversed(self.having)}
        return dict(sorted(to.items())) or EVERYONE


class NamedOrgs(NamedTuple):
    """Organisations that are told by their names. An unlisted one may count only when its host gives it some labels."""

    names: tuple[str, ...]
    selectors: tuple[OrgSelector, ...] = (OrgSelector(),)
    lacking: tuple[str, ...] = ()
    """The labels that are filled in, where it counts only when its host leaves those out."""


@dataclass(frozen=True)
class OrgSet:
    """Organisations that exist or could exist. `str()` gives them as the subject of a sentence."""

    selectors: tuple[OrgSelector, ...] = ()
    but_for: tuple[str, ...] = ()
    """Those whom the selectors would take in by mistake."""
    named: tuple[NamedOrgs, ...] = ()
    """Those whom the selectors miss."""
    orgs: tuple[str, ...] = field(default=(), hash=False)
    """The names of all that are listed or in `named`, sorted."""
    listed: int = 0
    """How many listed organisations the selectors take in."""
    has_unlisted: bool = False
    """Whether the selectors take in organisations that no file names."""
    lacking: tuple[str, ...] | None = None
    """Set where it is only those whose own values are unusual: the labels that they all lack, if there are any."""

    def __bool__(self) -> bool:
        return bool(self.selectors or self.named)

    def __str__(self) -> str:
        return self.words()

    @property
    def is_by_name(self) -> bool:
        """Whether `orgs` says it all."""
        return not self.selectors and all(each == NamedOrgs(each.names) for each in self.named)

    @property
    def exists(self) -> bool:
        """Whether any of them can call today. Otherwise they would first have to be listed."""
        return bool(self.orgs) or self.has_unlisted

    def words(self, most: int = 3) -> str:
        """At most `most` names are given in a row."""
        parts = [self._selected(most)] if self.selectors else []
        for each in self.named:
            condition = listing((selector.as_condition for selector in each.selectors), NAMED_SELECTORS)
            lacking = f"with no label {listing(each.lacking)}" if each.lacking else ""
            parts.append(" ".join(filter(None, [_some(each.names, most), condition, lacking])))
        return " and ".join(parts) or "nobody"

    def _selected(self, most: int) -> str:
        words = listing(self.selectors, NAMED_SELECTORS)
        if self.lacking is not None:
            words = f"{words} with no label {listing(self.lacking)}" if self.lacking else f"some of {words}"
        remarks = [f"{self.listed or 'none'} listed"] if self.listed or not self.has_unlisted else []
        remarks += [f"but for {_some(self.but_for, most)}"] if self.but_for else []
        return f"{words} ({', '.join(remarks)})" if remarks else words

    @property
    def labels(self) -> list[str | dict[str, Any]]:
        """The selectors as JSON data, each in the form of a grant's `to`."""
        found = [each.as_json() for each in self.selectors]
        return [each for index, each in enumerate(found) if each not in found[:index]]


def in_words(sets: Iterable[OrgSet], most: int = 20) -> str:
    """Several sets as one subject, such as those of each environment."""
    distinct = dict.fromkeys(filter(None, sets))
    by_name = [each for each in distinct if each.is_by_name]
    names = listing(sorted({name for each in by_name for name in each.orgs}), most)
    words = (each.words(most) for each in distinct if not each.is_by_name)
    return " and ".join(dict.fromkeys(filter(None, [*words, names]))) or "nobody"


class Audiences:
    """Describes parts of one list of segments.

    Labels are spoken of only where the list has unlisted or supposed segments, since listed ones alone cannot tell a
    rule from a coincidence. So get the list with `supposing=True`, and choose the supposed segments as well.
    `declared` is `OrgDirectory.declared`, by which `without plan=pro` can become `plan=free`.
    """

    def __init__(self, everyone: Sequence[Segment], declared: Mapping[str, Any] | None = None) -> None:
        self._everyone, self._declared = everyone, declared or {}
        self._described: dict[frozenset[Segment], OrgSet] = {}
        self._usual: dict[tuple[Clause, ...], Segment] = {}
        """For each combination of labels, its first nameless segment, which has every value that is filled in."""
        for segment in everyone:
            if not segment.orgs:
                self._usual.setdefault(_combination(segment), segment)

    def of(self, chosen: Iterable[Segment]) -> OrgSet:
        key = frozenset(chosen)
        if key not in self._described:
            self._described[key] = self._describe(key)
        return self._described[key]

    def _describe(self, chosen: frozenset[Segment]) -> OrgSet:
        nameless = [each for each in chosen if not each.orgs]
        covered = frozenset(map(_combination, nameless))
        selectors, lacking = self._selectors(covered), self._lacking(nameless)
        selected: list[str] = []
        missed: dict[NamedOrgs, list[str]] = defaultdict(list)
        but_for: list[str] = []
        unlisted: dict[tuple[str, ...], list[Segment]] = defaultdict(list)
        for segment in (each for each in self._everyone if each.orgs):
            if segment.kind == "unlisted":
                unlisted[tuple(segment.orgs)].extend([segment] if segment in chosen else ())
            elif any(each.matches(segment.combination) for each in selectors):
                (selected if segment in chosen else but_for if lacking is None else []).extend(segment.orgs)
            elif segment in chosen:
                missed[NamedOrgs(())] += segment.orgs
        for names, its_own in unlisted.items():
            combinations = frozenset(map(_combination, its_own))
            but_for += () if covered <= combinations else names
            for lacked, some in self._by_lacked(its_own).items() if combinations != covered else ():
                missed[NamedOrgs((), self._worded(self._selectors(some)), lacked)] += names
        named = tuple(each._replace(names=tuple(sorted(names))) for each, names in missed.items())
        orgs = tuple(sorted({*selected, *(name for each in named for name in each.names)}))
        has_unlisted = any(each.kind == "unlisted" for each in nameless)
        return OrgSet(
            self._worded(selectors), tuple(sorted(but_for)), named, orgs, len(selected), has_unlisted, lacking
        )

    def _lacking(self, nameless: list[Segment]) -> tuple[str, ...] | None:
        are_unusual = nameless and all(each is not self._usual[_combination(each)] for each in nameless)
        return self._lacked(nameless) if are_unusual else None

    def _by_lacked(self, some: list[Segment]) -> dict[tuple[str, ...], frozenset[tuple[Clause, ...]]]:
        """Their combinations, by the labels that the host must leave out for each to count."""
        alike: dict[tuple[Clause, ...], list[Segment]] = defaultdict(list)
        for segment in some:
            alike[_combination(segment)].append(segment)
        lacked = {combination: self._lacked(each) for combination, each in alike.items()}
        return {
            labels: frozenset(each for each in lacked if lacked[each] == labels)
            for labels in sorted({*lacked.values()})
        }

    def _lacked(self, some: list[Segment]) -> tuple[str, ...]:
        """The labels that all of these are without, and that others with the same combination have."""
        lacked = (_given(self._usual.get(_combination(each), each)) - _given(each) for each in some)
        return tuple(sorted(reduce(and_, lacked)))

    def _selectors(self, combinations: frozenset[tuple[Clause, ...]]) -> tuple[OrgSelector, ...]:
        """Each combination that is still left is widened as far as it can be, and then what is needless is dropped."""
        wanted = left = sum(1 << index for index, each in enumerate(self._usual) if each in combinations)
        found = []
        for index, combination in sorted(enumerate(self._usual), key=lambda each: sum(len(of) for _, of in each[1])):
            if left >> index & 1:
                found.append(self._widest(combination, wanted, left))
                left &= ~self._matching(found[-1])
        masks = {each: self._matching(each) for each in found}
        for selector in found:
            if reduce(or_, (mask for each, mask in masks.items() if each != selector), 0) == wanted:
                del masks[selector]
        return tuple(masks)

    def _widest(self, combination: tuple[Clause, ...], wanted: int, left: int) -> OrgSelector:
        has = [(key, value) for key, values in combination for value in values]
        having: list[Clause] = [(key, (value,)) for key, value in has]
        without: list[Clause] = [(key, (value,)) for key, value in self._having if (key, value) not in has]

        def matching() -> int:
            return self._matching(OrgSelector(tuple(having), tuple(without)))

        for clauses in (without, having):
            for clause in list(clauses):
                clauses.remove(clause)
                if matching() & ~wanted:
                    clauses.append(clause)
        for index, (key, _) in enumerate(having):
            for value in (value for label, value in self._having if label == key):
                clause, before = having[index], matching()
                having[index] = key, tuple(sorted({*clause[1], value}))
                if matching() & ~wanted or not matching() & ~before & left:
                    having[index] = clause
        return OrgSelector(tuple(sorted(having)), tuple(_joined(without)))

    def _matching(self, selector: OrgSelector) -> int:
        """The combinations that a selector matches, one bit for each."""

        def meeting(clause: Clause) -> int:
            return reduce(or_, (self._having[clause[0], value] for value in clause[1]))

        masks = (*map(meeting, selector.having), *(~meeting(each) for each in selector.without))
        return reduce(and_, masks, (1 << len(self._usual)) - 1)

    @cached_property
    def _having(self) -> dict[tuple[str, str], int]:
        """A label and one of its values → the combinations that have it, one bit for each."""
        masks: dict[tuple[str, str], int] = defaultdict(int)
        for index, combination in enumerate(self._usual):
            for pair in ((key, value) for key, values in combination for value in values):
                masks[pair] |= 1 << index
        return dict(sorted(masks.items()))

    def _worded(self, selectors: Iterable[OrgSelector]) -> tuple[OrgSelector, ...]:
        return tuple(sorted(map(self._as_declared, selectors)))

    def _as_declared(self, selector: OrgSelector) -> OrgSelector:
        """A label that has exactly one of some values is told by those that it may have."""
        having, without = list(selector.having), []
        for key, values in selector.without:
            choices = self._declared.get(key)
            if isinstance(choices, list) and (others := sorted(each for each in choices if each not in values)):
                having.append((key, tuple(others)))
            else:
                without.append((key, values))
        return OrgSelector(tuple(sorted(having)), tuple(without))


def _combination(segment: Segment) -> tuple[Clause, ...]:
    return tuple(segment.combination.items())


def _given(segment: Segment) -> set[str]:
    return {key for key, value in (segment.example.labels or {}).items() if value}


def _joined(clauses: Iterable[Clause]) -> Iterator[Clause]:
    by_key: dict[str, list[str]] = defaultdict(list)
    for key, values in sorted(clauses):
        by_key[key] += values
    return ((key, tuple(values)) for key, values in by_key.items())


def _clauses(clauses: Iterable[Clause], conjunction: str = " and ") -> str:
    return conjunction.join(f"{key}={'|'.join(values)}" for key, values in clauses)


def _some(names: Sequence[str], most: int) -> str:
    """A list is never cut to end in "and 1 more"."""
    return listing(names, most if len(names) <= most else max(most - 1, 1))
