"""A string, number, boolean or null that satisfies some claims."""

import math
from collections.abc import Iterator
from fractions import Fraction
from itertools import count, islice
from typing import Any

from registry_compiler.changes.schemas.patterns import find_text, matcher
from registry_compiler.changes.schemas.terms import Answer, Claim, Found, Steps, Term, Undecided, exact, kind_of

LONGEST_TEXT = 2**24
_PLAINEST: dict[str, tuple[Any, ...]] = {"null": (None,), "boolean": (True, False), "string": ("a",)}


def satisfies(term: Term, value: Any) -> bool:
    """Whether a value of a kind to which it applies satisfies a term without parts."""
    match term.word:
        case "type":
            return kind_of(value) in term.arg
        case "enum":
            return not isinstance(value, dict | list) and (kind_of(value), value) in term.arg
        case "minimum" | "maximum":
            bound, exclusive = term.arg
            return not exclusive if exact(value) == bound else (exact(value) > bound) == (term.word == "minimum")
        case "multipleOf":
            return not exact(value) % term.arg
        case "pattern":
            return matcher(term.arg)(value)
        case "required":
            return term.arg in value
    size: int = term.arg
    return len(value) >= size if term.word.startswith("min") else len(value) <= size


def sizes(claims: list[Claim], noun: str) -> tuple[int, float]:
    """The least and the most that the claims on `min<noun>` and `max<noun>` allow."""
    low, high = 0, math.inf
    least, most = f"min{noun}", f"max{noun}"
    for term, wanted in claims:
        if term.word == least:
            low, high = (max(low, term.arg), high) if wanted else (low, min(high, term.arg - 1))
        elif term.word == most:
            low, high = (low, min(high, term.arg)) if wanted else (max(low, term.arg + 1), high)
    return low, high


def find_scalar(kind: str, claims: list[Claim], hints: list[Any], steps: Steps) -> Answer:
    """`hints` are natural values, which are tried first."""

    def fits(value: Any) -> bool:
        steps.take()
        return all(satisfies(term, value) == wanted for term, wanted in claims)

    lists = [term.arg for term, wanted in claims if wanted and term.word == "enum"]
    excluded = [term.arg for term, wanted in claims if not wanted and term.word == "enum"]
    candidates = [hint for hint in hints if kind_of(hint) == kind]
    if lists:
        steps.take(len(lists[0]) // 32)
        candidates += sorted(value for of, value in lists[0].difference(*excluded) if of == kind)
    else:
        candidates += _PLAINEST.get(kind, ())
    for value in candidates:
        if fits(value):
            return Found(value)
    if lists or kind in ("null", "boolean"):
        return None
    taken = {value for values in excluded for of, value in values if of == kind}
    steps.take(len(taken) // 32)
    if kind == "string":
        return _find_string(claims, taken, steps)
    for number in _numbers(kind, claims, len(taken)):
        if number is None:
            return Undecided("multipleOf" if any(term.word == "multipleOf" for term, _ in claims) else "minimum")
        if number.denominator != 1 and abs(number) > 2**52:
            # No float this large has a fraction.
            return None
        if fits(value := int(number) if number.denominator == 1 else float(number)) and kind_of(value) == kind:
            return Found(value)
        if exact(value) != number:
            return Undecided("minimum")
    return None


def _find_string(claims: list[Claim], taken: set[str], steps: Steps) -> Answer:
    low, high = sizes(claims, "Length")
    if low > high:
        return None
    if low > LONGEST_TEXT:
        return Undecided("maxLength")
    steps.take(low // 4096)
    patterns = list(dict.fromkeys((term.arg, wanted) for term, wanted in claims if term.word == "pattern"))
    for text in ("a" * max(low, 1), "other".ljust(low, "a"), f"a{len(taken)}".ljust(low, "a")):
        if len(text) <= high and text not in taken and all(matcher(each)(text) == wanted for each, wanted in patterns):
            return Found(text)
    return find_text(patterns, taken, low, high, steps)


def _numbers(kind: str, claims: list[Claim], taken: int) -> Iterator[Fraction | None]:
    """Every candidate within the bounds, the plainest first. None where the rest cannot be listed."""
    bounds = [(term, wanted) for term, wanted in claims if term.word in ("minimum", "maximum")]
    low = max((term.arg[0] for term, wanted in bounds if (term.word == "minimum") == wanted), default=None)
    high = min((term.arg[0] for term, wanted in bounds if (term.word == "maximum") == wanted), default=None)
    whole = [Fraction(1)]
    factors = [term.arg for term, wanted in claims if wanted and term.word == "multipleOf"]
    avoided = [term.arg for term, wanted in claims if not wanted and term.word == "multipleOf"]
    factors, avoided = (factors + whole, avoided) if kind == "integer" else (factors, avoided + whole)
    # The validator compares numbers past 64 bits as floats, so a witness there needs room.
    yield from (
        2 * bound
        for bound in (low, high)
        if kind == "integer" and bound and 2**64 <= abs(bound) < 1e307 and bound.denominator == 1
    )
    if factors:
        step = Fraction(math.lcm(*(f.numerator for f in factors)), math.gcd(*(f.denominator for f in factors)))
        if all(step % other for other in avoided):
            yield from _multiples(step, low, high, taken)
    elif low is not None and high is not None and low >= high:
        yield from [low] if low == high and low.denominator != 1 else []
    else:
        for step in (Fraction(1, 2), *(Fraction(1, 10**digits) for digits in range(1, 18))):
            inner = (number for number in _multiples(step, low, high, 0) if number.denominator != 1)
            yield from islice(inner, taken + 4)
        if low is not None and high is not None:
            yield exact(float((low + high) / 2))
        yield None


def _multiples(step: Fraction, low: Fraction | None, high: Fraction | None, skip: int) -> Iterator[Fraction]:
    """Outwards from the first positive one, or from the nearest bound."""
    first = -math.inf if low is None else math.ceil(low / step)
    last = math.inf if high is None else math.floor(high / step)
    start = int(min(max(1, first), last))
    # When many values are taken they are usually the first ones, as in a long array of unique items.
    if skip > 8 and first <= start + skip <= last:
        yield (start + skip) * step
    for distance in count():
        near = [each for each in (start + distance, start - distance - 1) if first <= each <= last]
        if not near:
            return
        yield from (each * step for each in near)
