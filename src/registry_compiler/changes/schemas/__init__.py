"""What a change to a JSON Schema means for its callers or consumers."""

from typing import Any, Literal

from registry_compiler.changes.change import Change
from registry_compiler.changes.schemas.spelling import canonical

__all__ = ["canonical", "compare"]


def compare(old: Any, new: Any, side: Literal["input", "output"]) -> list[Change]:
    """The changes from `old` to `new`. None is an output that promises nothing. Never raises."""
    from registry_compiler.changes.schemas.spelling import key

    if key(canonical(old, text=True)) == key(canonical(new, text=True)):
        return []
    if key(canonical(old, text=False)) == key(canonical(new, text=False)):
        return [Change("text-changed", "patch", f"the text of the {side} changed")]
    return [Change("schema-undecided", "major", f"the {side} changed")]
