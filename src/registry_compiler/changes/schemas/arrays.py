"""An array that satisfies some claims."""

from itertools import combinations, product
from typing import Any, NamedTuple

from registry_compiler.changes.schemas.scalars import sizes
from registry_compiler.changes.schemas.terms import Answer, Claim, Find, Found, Steps, Term, Undecided, among

LONGEST_ARRAY = 100_000


class _Quota(NamedTuple):
    """Of the items from `start` on, at least `number` satisfy the claim or, unless `least`, fewer do."""

    claim: Claim
    start: int
    number: int
    least: bool


class Arrays:
    def __init__(self, claims: list[Claim], find: Find, steps: Steps) -> None:
        self.find, self.steps = find, steps
        self.low, self.high = sizes(claims, "Items")
        self.unique = {wanted for term, wanted in claims if term.word == "uniqueItems"}
        self.rules = [
            (term, wanted) for term, wanted in claims if term.word == "item" or (term.word == "items" and wanted)
        ]
        self.quotas = []
        for term, wanted in claims:
            if term.word == "item" and not wanted:
                self.low = max(self.low, term.arg + 1)
            elif term.word == "items" and not wanted:
                self.quotas.append(_Quota((term.parts[0], False), term.arg, 1, True))
            elif term.word == "contains":
                self.quotas.append(_Quota((term.parts[0], True), 0, term.arg, wanted))
        # From this index on, every position is under the same rules.
        ends = [term.arg + (term.word == "item") for term, _ in claims if term.word in ("item", "items")]
        self.tail = max(ends, default=0)

    def solve(self) -> Answer:
        if len(self.unique) > 1 or any(not quota.least and not quota.number for quota in self.quotas):
            return None
        if False in self.unique:
            return self.with_twins()
        slots = self.slots(self.low)
        if not isinstance(slots, list):
            return slots
        if not self.unique:
            return self.fill(slots)
        answer = self.fill(slots, distinct=True)
        # Choosing greedily proves nothing, unless there are fewer values than the shortest array has positions.
        if answer is None and (self.tail or self.fill([self.at(0)] * len(slots), distinct=True)):
            return self.fill(slots[::-1], distinct=True, backwards=True) or Undecided("uniqueItems")
        return answer

    def at(self, index: int) -> list[Claim]:
        self.steps.take(1 + len(self.rules) // 8)
        return [
            (term.parts[0], wanted)
            for term, wanted in self.rules
            if (term.arg == index if term.word == "item" else term.arg <= index)
        ]

    def slots(self, low: int) -> list[list[Claim]] | Undecided | None:
        """The claims on each position of a shortest array, by a breadth-first search over the quotas' counts."""
        layer: dict[tuple[int, ...], list[list[Claim]]] = {(0,) * len(self.quotas): []}
        seen = set()
        index = 0
        while layer and max(index, low) <= self.high:
            following: dict[tuple[int, ...], list[list[Claim]]] = {}
            for counts, slots in layer.items():
                if all(done >= quota.number for quota, done in zip(self.quotas, counts, strict=True) if quota.least):
                    if index >= low:
                        return slots
                    filler = self.at(index) + [(q.claim[0], False) for q in self.quotas if not q.least]
                    if index >= self.tail and self.find(filler):
                        return Undecided("maxItems") if low > LONGEST_ARRAY else slots + [filler] * (low - index)
                for picks in product(*(self.picks(*pair, index) for pair in zip(self.quotas, counts, strict=True))):
                    self.steps.take(1 + index // 64)
                    after = tuple(done for done, _ in picks)
                    claims = self.at(index) + [claim for _, claim in picks if claim]
                    state = min(index + 1, max(low, self.tail)), after
                    if state not in seen and self.find(claims):
                        seen.add(state)
                        following[after] = [*slots, claims]
            layer = following
            index += 1
        return None

    @staticmethod
    def picks(quota: _Quota, done: int, index: int) -> list[tuple[int, Claim | None]]:
        """What a position can do about a quota: the count after it, and the claim that this puts on the item."""
        if index < quota.start or (quota.least and done >= quota.number):
            return [(done, None)]
        if quota.least:
            return [(done + 1, quota.claim), (done, None)]
        avoid = (done, (quota.claim[0], False))
        return [avoid, (done + 1, None)] if done + 1 < quota.number else [avoid]

    def fill(self, slots: list[list[Claim]], distinct: bool = False, backwards: bool = False) -> Answer:
        values: list[Any] = []
        for index, claims in enumerate(slots):
            if not distinct and index and claims is slots[index - 1]:
                values.append(values[-1])
                continue
            self.steps.take(len(values) // 8 if distinct else 0)
            answer = self.unlike(claims, values) if distinct and values else self.find(claims)
            if not isinstance(answer, Found):
                return answer and Undecided(answer.keyword, (index, *answer.at))
            values.append(answer.value)
        self.steps.take(len(values) // 64)
        return Found(values[::-1] if backwards else values)

    def unlike(self, claims: list[Claim], values: list[Any]) -> Answer:
        """An item that is none of the values. Varying one member is far quicker than ruling out each value whole."""
        last = values[-1]
        for at in list(last) if isinstance(last, dict) else range(len(last)) if isinstance(last, list) else ():
            alike = (value for value in values if type(value) is type(last))
            used = among(value[at] for value in alike if at in (value if isinstance(at, str) else range(len(value))))
            differs = Term("property" if isinstance(at, str) else "item", at, [used])
            if isinstance(answer := self.find([*claims, (differs, False)]), Found):
                return answer
        return self.find([*claims, (among(values), False)])

    def with_twins(self) -> Answer:
        doubt: Answer = None
        for first, second in combinations(range(self.tail + 2 + sum(quota.number for quota in self.quotas)), 2):
            slots = self.slots(max(self.low, second + 1))
            if not isinstance(slots, list):
                doubt = doubt or slots
                continue
            slots[first] = slots[second] = slots[first] + slots[second]
            answer = self.fill(slots)
            if isinstance(answer, Found):
                return answer
            # Quotas can be met in other ways than the one that was tried.
            if answer or (self.quotas and self.find(self.at(first) + self.at(second))):
                doubt = doubt or answer or Undecided("uniqueItems")
        return doubt
