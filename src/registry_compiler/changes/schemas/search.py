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
    in_place,
    is_false,
    meet,
    outline,
    reachable,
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
_Undecided = frozenset[str] | None
_Goal = tuple[frozenset[Claim], _Undecided]


class Search:
    """Values that `sender` accepts and `receiver` refuses.

    In old `calls` the sender uses only the properties that it declares. Otherwise it may add some that neither schema
    declares, and the receiver ignores those that it does not declare itself, unless they are the keys of a map in
    `arguments`.
    """

    def __init__(self, sender: Term, receiver: Term, steps: Steps, *, arguments: bool) -> None:
        self.sender, self.receiver, self.steps, self.arguments = sender, receiver, steps, arguments
        self.calls = arguments and not sender.new
        self.excuses: dict[Term, list[Term]] = {}
        self.answers: dict[_Goal, Answer] = {}
        # The goals being worked on, and whether each has been met again inside itself.
        self.active: dict[_Goal, bool] = {}
        self.mentions: dict[Term, _Undecided] = {}
        self.enums: dict[Term, Term | None] = {}

    def counterexample(self, kinds: tuple[str, ...]) -> Answer:
        return self.solve([(self.sender, True), (self.receiver, False)], frozenset(), kinds)

    def excuse(self, term: Term, values: Term) -> None:
        """From now on take `term` to accept `values` too, so that the next counterexample shows another edit."""
        self.excuses.setdefault(term, []).append(values)
        self.answers = {
            goal: answer
            for goal, answer in self.answers.items()
            if answer is None or all(wanted for _, wanted in goal[0])
        }

    def find(self, claims: list[Claim], undecided: _Undecided) -> Answer:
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

    def solve(self, claims: list[Claim], undecided: _Undecided, kinds: tuple[str, ...]) -> Answer:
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

    def split(self, case: Case, undecided: _Undecided) -> list[tuple[Case, list[Claim], list[Term]]]:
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
        if wanted and term.word == "anyOf" and term.new == self.sender.new and case.kind in ("object", "array"):
            branches = [option[0][0] for option in options]
            return [(case, option, branches[index + 1 :]) for index, option in enumerate(options)]
        return [(case, option, []) for option in options]

    def widen(self, case: Case, undecided: _Undecided) -> list[tuple[Case, list[Claim], list[Term]]]:
        """The cases in which the value also satisfies a spare branch, if its properties could make a difference."""
        self.steps.take(len(case.spare) // 4)
        unused = (term for term in case.possible(case.spare) if (term, True) not in case.claims)
        spare = case.spare = [term for term in unused if case.meanings.get(term.meaning, True)]
        if not spare or self.settle(case, self.still_undecided(case, undecided)) is None:
            return []
        case.spare = []
        return [(case, [(term, True)], spare[index + 1 :]) for index, term in enumerate(spare)]

    def still_undecided(self, case: Case, undecided: _Undecided) -> _Undecided:
        if case.kind not in ("object", "array"):
            return undecided
        for term in [term for term, wanted in case.choices if wanted and term.new != self.receiver.new] + case.spare:
            if term not in self.mentions:
                inner = reachable([term])
                self.steps.take(len(inner) // 8)
                maps = (each for each in inner if each.word in ("additional", "patternProperty"))
                names = frozenset(each.arg for each in inner if each.word in ("property", "required"))
                self.mentions[term] = names if all(is_false(each.parts[0]) for each in maps) else None
            more = self.mentions[term]
            undecided = None if more is None or undecided is None else undecided | more
        return undecided

    def settle(self, case: Case, undecided: _Undecided) -> Answer:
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

    def habits(self, case: Case, undecided: _Undecided) -> Habits:
        own = [term for term, wanted in case.claims if wanted and term.new != self.receiver.new]
        tested = in_place(term.parts[0] for term in own if term.word == "if")
        names = {term.arg for term in own + tested if term.word in ("property", "required")} | (undecided or set())
        others = [term for term in own if term.word == "additional" and not is_false(term.parts[0])]
        if not self.calls:
            # The receiver may test for a property that nobody declares, as in `not: {required: [error]}`.
            theirs = [term for term, wanted in case.claims if wanted and term.new == self.receiver.new]
            names |= {t.arg for t in theirs if t.word == "required"} - {t.arg for t in theirs if t.word == "property"}
        # Only the whole value is sought while no goal is active.
        bare = bool(self.active or others) and not any(term.word == "property" for term in own)
        # Beside declared properties, `additionalProperties: true` only spells out the default.
        free = undecided is None or bare or any(not term.arg[2] for term in others)

        def noticed(ban: Term) -> set[str] | None:
            if self.calls or (self.arguments and free):
                return None
            if ban.new != self.receiver.new or ban.word != "additional" or not is_false(ban.parts[0]):
                return None

            def rivals(union: Term) -> list[Term]:
                return [term for term in case.possible(union.parts) if free or outline(term).required <= names]

            roots = [term for term, wanted in case.claims if not wanted and term.new == ban.new]
            terms = in_place(roots, rivals)
            self.steps.take(len(terms) // 8)
            return {term.arg for term in terms if term.word == "property"}

        patterns = [term.arg for term in own if term.word == "patternProperty"]
        return Habits(names, patterns, free, not self.calls, noticed)


def _hints(schema: dict[str, Any]) -> list[Any]:
    """The author's own values make the most natural witnesses."""
    if not schema:
        return []
    examples = schema.get("examples")
    hints = [schema.get("default"), *(examples[:1] if isinstance(examples, list) else ())]
    hints.append(_SAMPLES.get(str(schema.get("format"))))
    return [hint for hint in hints if isinstance(hint, int | float) or (isinstance(hint, str) and 0 < len(hint) <= 40)]
