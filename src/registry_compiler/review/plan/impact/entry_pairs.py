"""A tool's grants and own bindings, each paired with what it was before a change."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from registry_compiler.compiler.changes.binding_edits import BindingEdit, audience_in_words, binding_edits
from registry_compiler.compiler.ledger.history import BindingHistory, ToolHistory, org_of
from registry_compiler.model.binding import Binding
from registry_compiler.model.organisation import Grant
from registry_compiler.review.plan.impact.transition import Transition

# The fields from which a grant's key is made.
_NAMING = {("name",), ("to",), ("except",)}


@dataclass(frozen=True, eq=False)
class EntryPair:
    """One grant or own binding on both sides. It is None on a side that lacks it."""

    org: str | None
    """None for a grant."""
    old_key: str
    new_key: str
    old: Binding | None
    new: Binding | None

    @property
    def latest(self) -> Binding:
        found = self.new or self.old
        assert found is not None
        return found

    @property
    def grant(self) -> str | None:
        """What a plan calls the grant that it is, or that it extends."""
        latest = self.latest
        return latest.name or f"to {audience_in_words(latest.to)}" if isinstance(latest, Grant) else latest.extends

    @cached_property
    def edits(self) -> tuple[BindingEdit, ...]:
        return () if self.old is self.new else tuple(binding_edits(self.old, self.new))

    def undone(self, edit: BindingEdit, after: ToolHistory) -> ToolHistory:
        return self._put(after, self.new_key, self.new, edit.undone_in(self.new))

    def applied(self, edit: BindingEdit, before: ToolHistory) -> ToolHistory:
        return self._put(before, self.old_key, self.old, edit.applied_to(self.old))

    def _put(self, history: ToolHistory, key: str, held: Binding | None, value: Binding | None) -> ToolHistory:
        # On a side that lacks this grant, another may have its key.
        entry = {key if held or self.org else f"{key} (other side)": BindingHistory(value, 1, ())}
        if self.org:
            return replace(history, bindings=history.bindings | entry)
        return replace(history, grants=history.grants | entry)


def binding_pairs(transition: Transition) -> Iterator[EntryPair]:
    """Where the tool itself is unchanged, only those that may differ."""
    old, new = transition.before.held(), transition.after.held()
    keys = sorted(old.keys() | new.keys()) if transition.changes_tool else transition.changed_bindings
    if transition.before.is_written_out != transition.after.is_written_out:
        # Format 1 does not tell a binding from a grant that is written out.
        keys = [key for key in keys if key in (new if transition.before.is_written_out else old)]
    return (EntryPair(org_of(key), key, key, old.get(key), new.get(key)) for key in keys)


def grant_pairs(transition: Transition) -> Iterator[EntryPair]:
    """A grant's key changes with its name or audience, and may pass to its neighbour. So its content counts first."""
    if not transition.compares_grants:
        return
    old, new = transition.before.granted(), transition.after.granted()
    for key in sorted(old.keys() & new.keys()):
        if old[key] is new[key] or not binding_edits(old[key], new[key]):
            yield EntryPair(None, key, key, old.pop(key), new.pop(key))
    ways: list[Callable[[EntryPair], bool]] = [
        lambda pair: not pair.edits,
        lambda pair: pair.old_key == pair.new_key,
        lambda pair: all(edit.path[:1] in _NAMING for edit in pair.edits),
    ]
    candidates = [EntryPair(None, first, second, old[first], new[second]) for first in old for second in new]
    for is_match in ways:
        for pair in candidates:
            if pair.old_key in old and pair.new_key in new and is_match(pair):
                del old[pair.old_key], new[pair.new_key]
                yield pair
    yield from (EntryPair(None, key, key, grant, None) for key, grant in old.items())
    yield from (EntryPair(None, key, key, None, grant) for key, grant in new.items())
