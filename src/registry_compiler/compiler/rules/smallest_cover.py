"""The fewest things to remove so that each of some combinations loses one of its parts."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")

# The problem is NP-hard, so after this many steps the best answer so far is given.
MAX_STEPS = 5000


def smallest_cover(combinations: Iterable[Sequence[frozenset[T]]]) -> frozenset[T]:
    """A smallest set that holds one whole part of each combination. Of equals, it is the one with earlier parts."""
    distinct = list(dict.fromkeys(map(tuple, combinations)))
    best = min((frozenset[T]().union(*same_part) for same_part in zip(*distinct, strict=True)), key=len)
    pending = [(frozenset[T](), distinct)]
    for _ in range(MAX_STEPS):
        if not pending:
            break
        chosen, before = pending.pop()
        costs = {each: cost for each in before if (cost := min(len(part - chosen) for part in each))}
        if len(chosen) + max(costs.values(), default=0) >= len(best):
            continue
        if not costs:
            best = chosen
            continue
        dearest = max(costs, key=costs.__getitem__)
        pending += [(chosen | part, list(costs)) for part in reversed(dearest)]
    return best
