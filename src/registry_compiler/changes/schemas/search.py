"""Find a value that one schema accepts and the other refuses, or prove that there is none.

For each kind of value the search settles the choices that unions and negations leave, until only plain claims remain,
and hands those to that kind's solver. The solvers ask the search in turn for properties and items.
"""

from typing import Any

from registry_compiler.changes.schemas.arrays import Arrays
from registry_compiler.changes.schemas.cases import Case, as_enum, urgency, ways
from registry_compiler.changes.schemas.objects import Habits, Objects
from registry_compiler.changes.schemas.scalars import find_scalar
from registry_compiler.changes.schemas.terms import (
    KINDS,
    UNIONS,
    Answer,
    Claim,
    Found,
    Steps,
    Term,
    Undecided,
    meet,
    outline,
)

DEEPEST_VALUE = 64
# From so many properties or branches on, a shortcut repays its cost.
_WIDE = 16
_CHOICES = ("schema", "if", *UNIONS)
_SAMPLES = {
    "date": "2025-01-31",
    "date-time": "2025-01-31T12:00:00Z",
    "email": "a@example.com",
    "uri": "https://example.com",
    "uuid": "00000000-0000-4000-8000-000000000000",
}
# While choices are open, the names that they could yet declare. None stands for all names.
PendingNames = frozenset[str] | None
_Goal = tuple[frozenset[Claim], PendingNames]


class Search:
    """Finds values by JSON Schema's own rules, under which an object may have any property that nothing forbids."""

    def __init__(self, steps: Steps) -> None:
        self.steps = steps
        self.excuses: dict[Term, list[Term]] = {}
        self.answers: dict[_Goal, Answer] = {}
        # The goals being worked on, and whether each has been met again inside itself.
        self.active: dict[_Goal, bool] = {}
        self.enums: dict[Term, Term | None] = {}

    def find(self, claims: list[Claim], undecided: PendingNames) -> Answer:
        self.steps.take()
        goal = frozenset(claims), undecided
        if goal in self.answers:
            return self.answers[goal]
        if goal in self.active:
            # A smallest value never holds another answer to the same question.
            self.active[goal] = True
            return None
        if len(self.active) >= DEEPEST_VALUE:
            return Undecided("$ref")
        self.active[goal] = False
        before = len(self.answers)
        answer = self.solve(claims, undecided, KINDS)
        if self.active.pop(goal) and answer is not None:
            # What was proved meanwhile took this goal to have no answer.
            for later in list(self.answers)[before:]:
                if self.answers[later] is None:
                    del self.answers[later]
        self.answers[goal] = answer
        return answer

    def solve(self, claims: list[Claim], undecided: PendingNames, kinds: tuple[str, ...]) -> Answer:
        doubt = None
        possible = meet(outline(term) for term, wanted in claims if wanted).kinds
        for kind in (kind for kind in kinds if kind in possible):
            stack: list[tuple[Case, list[Claim], list[Term]]] = [(Case(kind), claims, [])]
            while stack:
                parent, option, spare = stack.pop()
                if self.hopeless(parent, option):
                    continue
                case = parent.copy()
                case.spare += spare
                self.steps.take(2 + len(case.claims) // 32)
                if not self.assume(case, option):
                    continue
                if case.choices:
                    stack += reversed(self.split(case, undecided))
                    continue
                answer = self.settle(case, undecided)
                if isinstance(answer, Found):
                    return answer
                doubt = doubt or answer
                stack += self.widen(case, undecided)
        return doubt

    def hopeless(self, case: Case, option: list[Claim]) -> bool:
        """Rules out breaking one property of a wide object, at a cost that does not grow with the others."""
        if len(case.plain) < _WIDE or len(option) != 1 or option[0][1] or option[0][0].word != "property":
            return False
        term = option[0][0]
        return self.find([*case.properties.get(term.arg, ()), (term.parts[0], False)], None) is None

    def assume(self, case: Case, claims: list[Claim]) -> bool:
        """Add the claims and all that follows without a choice. False if they contradict the case."""
        case.outline = meet([case.outline, *(outline(term) for term, wanted in claims if wanted)])
        stack = claims[::-1]
        while stack:
            term, wanted = claim = stack.pop()
            if claim in case.claims:
                continue
            self.steps.take()
            case.claims[claim] = None
            if case.meanings.setdefault(term.meaning, wanted) != wanted:
                return False
            if not wanted and term in self.excuses:
                stack += ((values, False) for values in self.excuses[term])
            if case.kind not in term.applies:
                if not wanted:
                    return False
            elif term.word == "not":
                stack.append((term.parts[0], not wanted))
            elif term.word == "schema" and wanted:
                stack += ((part, True) for part in reversed(term.parts))
            elif not (self.postpone(case, term, wanted) if term.word in _CHOICES else case.add(term, wanted)):
                return False
        return True

    def postpone(self, case: Case, term: Term, wanted: bool) -> bool:
        """Note a claim that leaves a choice. False if it contradicts the case."""
        if term.word in UNIONS and len(term.parts) >= _WIDE:
            if term not in self.enums:
                self.enums[term] = as_enum(term, self.steps)
            if enum := self.enums[term]:
                return case.add(enum, wanted)
        case.choices.append((term, wanted))
        if term.word != "anyOf" or wanted:
            return True
        self.steps.take(len(term.parts) // 16)
        return not any(case.meanings.setdefault(part.meaning, False) for part in term.parts)

    def split(self, case: Case, undecided: PendingNames) -> list[tuple[Case, list[Claim], list[Term]]]:
        """Take the choice that is likeliest to end the search, and return the cases that it leads to."""
        alone = sum(term.word == "schema" for term, _ in case.choices) == 1
        self.steps.take(sum(1 + len(term.parts) // 4 for term, _ in case.choices))
        term, wanted = choice = min(case.choices, key=lambda claim: urgency(case, claim, alone))
        options = ways(case, term, wanted)
        if len(options) > 1 and len(case.plain) > case.checked:
            case.checked = len(case.plain)
            if self.settle(case, self.still_undecided(case, undecided)) is None:
                return []
        case.choices.remove(choice)
        if wanted and self.keeps_spare_branches(case, term):
            branches = [option[0][0] for option in options]
            return [(case, option, branches[index + 1 :]) for index, option in enumerate(options)]
        return [(case, option, []) for option in options]

    def settle(self, case: Case, undecided: PendingNames) -> Answer:
        """Solve the plain claims of a case."""
        self.steps.take(2 + len(case.claims) // 8)

        def find(claims: list[Claim]) -> Answer:
            return self.find(claims, undecided)

        if case.kind == "object":
            return Objects(case.plain, self.habits(case, undecided), find, self.steps).solve()
        if case.kind == "array":
            return Arrays(case.plain, find, self.steps).solve()
        hints = [hint for term, wanted in case.claims if wanted for hint in _hints(term.written)]
        return find_scalar(case.kind, case.plain, hints, self.steps)

    # The version comparison overrides the rest, since it limits which properties a value may have.

    def habits(self, case: Case, undecided: PendingNames) -> Habits:
        return Habits(names=set(), patterns=[], free=True, open=True, noticed=lambda ban: None)

    def keeps_spare_branches(self, case: Case, choice: Term) -> bool:
        return False

    def widen(self, case: Case, undecided: PendingNames) -> list[tuple[Case, list[Claim], list[Term]]]:
        return []

    def still_undecided(self, case: Case, undecided: PendingNames) -> PendingNames:
        return undecided


def _hints(schema: dict[str, Any]) -> list[Any]:
    """The author's own values make the most natural witnesses."""
    if not schema:
        return []
    examples = schema.get("examples")
    hints = [schema.get("default"), *(examples[:1] if isinstance(examples, list) else ())]
    hints.append(_SAMPLES.get(str(schema.get("format"))))
    return [hint for hint in hints if isinstance(hint, int | float) or (isinstance(hint, str) and 0 < len(hint) <= 40)]
