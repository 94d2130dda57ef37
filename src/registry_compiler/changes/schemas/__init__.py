"""What a change to a JSON Schema means for its callers or consumers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from registry_compiler.changes.change import Change
from registry_compiler.changes.schemas.spelling import canonical

__all__ = ["Unproved", "Witness", "canonical", "compare", "find_value"]


@dataclass(frozen=True)
class Witness:
    """An object that `find_value` found, and that the real validator confirmed."""

    value: dict[str, Any]


@dataclass(frozen=True)
class Unproved:
    """`find_value` could neither find an object nor prove that there is none. `reason` is a clause for a message."""

    reason: str


def compare(old: Any, new: Any, side: Literal["input", "output"]) -> list[Change]:
    """The changes from `old` to `new`, the gravest first. None is an output that promises nothing. Never raises."""
    # Digests need only `canonical`, and should not pay for importing the search.
    from registry_compiler.changes.schemas.comparison import changes

    return changes(old, new, side)


def find_value(accepted_by: Sequence[Any], refused_by: Sequence[Any] = ()) -> Witness | Unproved | None:
    """A small JSON object that every schema in `accepted_by` accepts and every schema in `refused_by` refuses.

    None is a proof that there is no such object. Each schema is a document of its own, with its own dialect and
    references. The object may have properties that no schema declares. Never raises.
    """
    from registry_compiler.changes.schemas.satisfiability import find_object

    return find_object(accepted_by, refused_by)
