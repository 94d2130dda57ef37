"""An object that satisfies some claims, and has only the properties that its sender would use."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product

from registry_compiler.changes.schemas.patterns import matcher
from registry_compiler.changes.schemas.scalars import sizes
from registry_compiler.changes.schemas.terms import Answer, Claim, Find, Found, Steps, Term, Undecided, among, of_kind

# The claims on the value of each property that is present.
_Members = dict[str, list[Claim]]


@dataclass(frozen=True)
class Habits:
    """The conventions as they bear on one object."""

    # What the sender declares. A free map may have any name, and an open object any that neither schema mentions.
    names: set[str]
    patterns: list[str]
    free: bool
    open: bool
    # For a ban on other properties, the only names that its holder would notice; None if it notices all.
    noticed: Callable[[Term], set[str] | None]


def governs(term: Term, name: str) -> bool:
    """Whether the value of the property `name` must satisfy the term's part."""
    if term.word == "property":
        return bool(term.arg == name)
    if term.word == "patternProperty":
        return matcher(term.arg)(name)
    return term.word == "additional" and name not in term.arg[0] and not any(matcher(p)(name) for p in term.arg[1])


class Objects:
    def __init__(self, claims: list[Claim], habits: Habits, find: Find, steps: Steps) -> None:
        self.habits, self.find, self.steps = habits, find, steps
        self.low, self.high = sizes(claims, "Properties")
        self.members: _Members = {}
        self.absent: set[str] = set()
        self.named: dict[str, list[Claim]] = {}
        self.general: list[Term] = []
        self.naming: list[Claim] = []
        # Terms that some property, whichever it is, must break.
        self.needs: list[Term] = []
        self.doubt: Undecided | None = None
        for term, wanted in claims:
            self.note(term, wanted)
        self.known = {*self.named, *self.members, *self.absent, *habits.names}
        self.patterns = dict.fromkeys(habits.patterns)
        for term in self.general + self.needs:
            if term.word == "additional":
                self.known |= term.arg[0]
                self.patterns |= dict.fromkeys(term.arg[1])
            elif term.word == "patternProperty":
                self.patterns[term.arg] = None

    def note(self, term: Term, wanted: bool) -> None:
        if term.word == "required" and wanted:
            self.members.setdefault(term.arg, [])
        elif term.word == "required":
            self.absent.add(term.arg)
        elif term.word == "property":
            (self.named if wanted else self.members).setdefault(term.arg, []).append((term.parts[0], wanted))
        elif term.word == "propertyNames" and wanted:
            self.naming.append((term.parts[0], True))
        elif term.parts:
            (self.general if wanted else self.needs).append(term)

    def solve(self) -> Answer:
        # What must break is the likeliest to be impossible, so it goes first.
        order = sorted(self.members, key=lambda name: not self.members[name])
        if max(self.low, len(order)) > self.high or not all(self.value(name, self.members[name]) for name in order):
            return None
        for members in self.assign(self.members, self.needs):
            if (padded := self.pad(members)) is None:
                continue
            values = {}
            for name, claims in padded.items():
                answer = self.value(name, claims)
                if not isinstance(answer, Found):
                    self.doubt = self.doubt or (answer and Undecided(answer.keyword, (name, *answer.at)))
                    break
                values[name] = answer.value
            else:
                return Found(values)
        return self.doubt

    def sendable(self, name: str) -> bool:
        habits = self.habits
        if habits.free or name in habits.names or (habits.open and name not in self.known):
            return True
        return any(matcher(pattern)(name) for pattern in habits.patterns)

    def value(self, name: str, claims: list[Claim]) -> Answer:
        self.steps.take()
        if name in self.absent or not self.sendable(name):
            return None
        if self.naming and not self.find([(among([name]), True), *self.naming]):
            return None
        general = [(term.parts[0], True) for term in self.general if governs(term, name)]
        return self.find([*self.named.get(name, ()), *general, *claims])

    def assign(self, members: _Members, needs: list[Term]) -> Iterator[_Members]:
        """Every way to give each need a property that meets it."""
        if not needs:
            yield members
            return
        need, *rest = needs
        by_name = need.word == "propertyNames"
        noticed = self.habits.noticed(need)
        for name in self.candidates(members, needs) if noticed is None else sorted(noticed):
            if name not in members and len(members) >= self.high:
                continue
            if self.find([(among([name]), True), (need.parts[0], False)]) if by_name else governs(need, name):
                claims = members.get(name, []) + ([] if by_name else [(need.parts[0], False)])
                if self.value(name, claims):
                    yield from self.assign(members | {name: claims}, rest)

    def candidates(self, members: _Members, needs: list[Term]) -> Iterator[str]:
        self.steps.take(len(self.known) // 8)
        yield from members
        yield from sorted(self.known - members.keys())
        for region in self.regions([term.parts[0] for term in needs if term.word == "propertyNames"]):
            if (name := self.fresh(region, members)) is not None:
                yield name

    def regions(self, naming: list[Term]) -> Iterator[list[Claim]]:
        """Names that no schema mentions differ only in the patterns, and the rules for names, that they satisfy."""
        if self.habits.free or self.habits.open or self.habits.patterns:
            tests = [Term("pattern", pattern) for pattern in self.patterns] + naming
            for signs in product((False, True), repeat=len(tests)):
                yield list(zip(tests, signs, strict=True))

    def fresh(self, region: list[Claim], members: _Members) -> str | None:
        taken = among([*self.known, *members])
        self.steps.take(len(taken.arg) // 32)
        answer = self.find([(of_kind("string"), True), (taken, False), *self.naming, *region])
        if isinstance(answer, Undecided):
            self.doubt = self.doubt or answer
        return answer.value if isinstance(answer, Found) else None

    def pad(self, members: _Members) -> _Members | None:
        """`members` and as many more as `minProperties` asks for."""
        if len(members) >= self.low:
            return members
        members = dict(members)
        for name in sorted(self.known - members.keys()):
            if len(members) < self.low and self.value(name, []):
                members[name] = []
        for region in self.regions([]):
            while len(members) < self.low and (new := self.fresh(region, members)) is not None and self.value(new, []):
                members[new] = []
        return members if len(members) >= self.low else None
