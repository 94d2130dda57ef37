"""What a change to a JSON Schema means for its callers or consumers."""

from typing import Any, Literal

from registry_compiler.changes.change import Change
from registry_compiler.changes.schemas.spelling import canonical

__all__ = ["canonical", "compare"]


def compare(old: Any, new: Any, side: Literal["input", "output"]) -> list[Change]:
    """The changes from `old` to `new`, the gravest first. None is an output that promises nothing. Never raises."""
    # Digests need only `canonical`, and should not pay for importing the search.
    from registry_compiler.changes.schemas.comparison import changes

    return changes(old, new, side)
