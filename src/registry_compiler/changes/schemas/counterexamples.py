"""The search as the version comparison uses it: for a value that one schema accepts and the other refuses."""

from registry_compiler.changes.schemas.cases import Case
from registry_compiler.changes.schemas.objects import Habits
from registry_compiler.changes.schemas.search import PendingNames, Search
from registry_compiler.changes.schemas.terms import (
    Answer,
    Claim,
    Steps,
    Term,
    in_place,
    is_false,
    outline,
    reachable,
)


class CounterexampleSearch(Search):
    """Values that `sender` accepts and `receiver` refuses.

    In old `calls` the sender uses only the properties that it declares. Otherwise it may add some that neither schema
    declares, and the receiver ignores those that it does not declare itself, unless they are the keys of a map in
    `arguments`.
    """

    def __init__(self, sender: Term, receiver: Term, steps: Steps, *, arguments: bool) -> None:
        super().__init__(steps)
        self.sender, self.receiver, self.arguments = sender, receiver, arguments
        self.calls = arguments and not sender.new
        self.mentions: dict[Term, PendingNames] = {}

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

    def keeps_spare_branches(self, case: Case, choice: Term) -> bool:
        return choice.word == "anyOf" and choice.new == self.sender.new and case.kind in ("object", "array")

    def widen(self, case: Case, undecided: PendingNames) -> list[tuple[Case, list[Claim], list[Term]]]:
        """The cases in which the value also satisfies a spare branch, if its properties could make a difference."""
        self.steps.take(len(case.spare) // 4)
        unused = (term for term in case.possible(case.spare) if (term, True) not in case.claims)
        spare = case.spare = [term for term in unused if case.meanings.get(term.meaning, True)]
        if not spare or self.settle(case, self.still_undecided(case, undecided)) is None:
            return []
        case.spare = []
        return [(case, [(term, True)], spare[index + 1 :]) for index, term in enumerate(spare)]

    def still_undecided(self, case: Case, undecided: PendingNames) -> PendingNames:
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

    def habits(self, case: Case, undecided: PendingNames) -> Habits:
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
