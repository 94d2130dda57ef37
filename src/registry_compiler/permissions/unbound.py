"""Finding the types of value that a condition lets through without limiting them.

In JSON Schema a keyword limits one type and passes all others, so `maximum: 500` passes the string "900". Where the
operation accepts such a type, the condition would be no limit at all.
"""

from collections.abc import Iterator
from enum import Enum
from typing import Any

from registry_compiler.analysis.input_schema import InputSchema, ValuePath, own_types
from registry_compiler.analysis.keywords import BRANCHES, LIMITS, UNIONS

# These limit nothing by themselves, or nothing in the dialect of conditions.
_IDLE = {"additionalItems", "minContains", "maxContains", "dependencies"}
# Type → the keywords that limit its values.
TYPE_KEYWORDS = {kind: keywords - _IDLE for kind, keywords in LIMITS.items()}
_LIMITS = frozenset().union(*TYPE_KEYWORDS.values())


class _Coverage(Enum):
    """What a schema does to the values of one type, from the firmest to the loosest."""

    BOUND = 0
    """It limits them, or refuses them all."""
    FREE = 1
    """It passes them all, and is written to."""
    UNBOUND = 2
    """It passes them all, because its limits are for other types."""


def unbound_types(condition: Any, schema: InputSchema, path: ValuePath) -> Iterator[tuple[ValuePath, str]]:
    """Each place at or below `path`, and type, that the operation accepts and `condition` leaves unbound."""
    for kind in sorted(schema.types_at(path)):
        if _coverage(condition, kind) is _Coverage.UNBOUND:
            yield path, kind
    for step, inner in _nested(condition):
        yield from unbound_types(inner, schema, (*path, step))


def _nested(condition: Any) -> Iterator[tuple[str | None, Any]]:
    """The conditions on a value's properties, and under None on its items."""
    if not isinstance(condition, dict):
        return
    yield from condition.get("properties", {}).items()
    if "items" in condition:
        yield None, condition["items"]
    for keyword in BRANCHES:
        for part in condition.get(keyword, ()):
            yield from _nested(part)


def _coverage(condition: Any, kind: str) -> _Coverage:
    if not isinstance(condition, dict):
        return _Coverage.FREE if condition else _Coverage.BOUND
    coverages = [_own_coverage(condition, kind), *(_coverage(part, kind) for part in condition.get("allOf", ()))]
    for keyword in UNIONS:
        if keyword in condition:
            branches = [_coverage(branch, kind) for branch in condition[keyword]]
            coverages.append(max(branches, key=lambda coverage: coverage.value))
    if "not" in condition:
        coverages.append(_negated_coverage(condition["not"], kind))
    if _Coverage.BOUND in coverages:
        return _Coverage.BOUND
    return (
        _Coverage.UNBOUND
        if _Coverage.UNBOUND in coverages and not _is_named_without_keywords(condition, kind)
        else _Coverage.FREE
    )


def _own_coverage(condition: dict[str, Any], kind: str) -> _Coverage:
    limits_kind = not condition.keys().isdisjoint({"const", "enum", "if", *TYPE_KEYWORDS.get(kind, ())})
    if limits_kind or kind not in own_types(condition):
        return _Coverage.BOUND
    return _Coverage.FREE if _LIMITS.isdisjoint(condition) else _Coverage.UNBOUND


def _negated_coverage(negated: Any, kind: str) -> _Coverage:
    """`not: {const: x}` refuses one string, and so passes every array, `[x]` too."""
    if not isinstance(negated, dict) or kind in own_types(negated):
        return _Coverage.BOUND
    return _Coverage.FREE if negated.keys() == {"type"} else _Coverage.UNBOUND


def _is_named_without_keywords(condition: dict[str, Any], kind: str) -> bool:
    """No keyword limits null or a boolean, so naming one under `type` is all that an author can do."""
    return "type" in condition and kind not in TYPE_KEYWORDS
