"""The ledger of every environment, and moving it by a snapshot."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, MutableMapping
from datetime import datetime
from typing import Any

from registry_compiler.changes.change import Change
from registry_compiler.changes.tools import compare
from registry_compiler.ledger.advance import Compare, advance, expire
from registry_compiler.ledger.history import Step, ToolHistory, grant_key, org_of
from registry_compiler.model.binding import Binding
from registry_compiler.model.tool import Tool
from registry_compiler.source.parse import Parsed

NO_ENTRY = ToolHistory()


class Ledger(MutableMapping[str, ToolHistory]):
    """Slug → entry. An entry that came from a release or a cache is read only when it is first used."""

    def __init__(self, stored: Mapping[str, Any] | None = None, read: Callable[[Any], ToolHistory] | None = None):
        self.slots: dict[str, Any] = dict(stored or {})
        self._read = read

    def __getitem__(self, slug: str) -> ToolHistory:
        slot = self.slots[slug]
        if not isinstance(slot, ToolHistory) and self._read:
            slot = self.slots[slug] = self._read(slot)
        entry: ToolHistory = slot
        return entry

    def __setitem__(self, slug: str, entry: ToolHistory) -> None:
        self.slots[slug] = entry

    def __delitem__(self, slug: str) -> None:
        del self.slots[slug]

    def __contains__(self, slug: object) -> bool:
        return slug in self.slots

    def __iter__(self) -> Iterator[str]:
        return iter(self.slots)

    def __len__(self) -> int:
        return len(self.slots)


Ledgers = Mapping[str, Mapping[str, ToolHistory]]


def slugs_in(ledgers: Ledgers) -> set[str]:
    return {slug for ledger in ledgers.values() for slug in ledger}


def comparing_once() -> Compare:
    """`compare`, remembering its answers: environments mostly share their tools."""
    known: dict[tuple[int, int], tuple[Tool, Tool, list[Change]]] = {}

    def remembered(old: Tool, new: Tool) -> list[Change]:
        if (id(old), id(new)) not in known:
            known[id(old), id(new)] = old, new, compare(old, new)
        return known[id(old), id(new)][2]

    return remembered


def defined_tools(files: Iterable[Parsed], environment: str) -> list[Tool]:
    return [placed.value for parsed in files if parsed.tool and (placed := parsed.tool.within(environment))]


def step_slug(
    ledgers: Ledgers, slug: str, files: Collection[Parsed], environments: Collection[str], step: Step
) -> dict[str, ToolHistory]:
    """The entry of one slug in each environment that has one, after a snapshot in which `files` are about it.

    A file that cannot be read is no deletion: its tool, or its organisation's bindings, stay as they were.
    """
    unreadable = [parsed for parsed in files if parsed.problems]
    frozen = any(parsed.kind == "tool" for parsed in unreadable)
    held = {parsed.org for parsed in unreadable}
    remembered = comparing_once()
    entries = {}
    for environment in dict.fromkeys([*environments, *ledgers]):
        entry = ledgers.get(environment, {}).get(slug, NO_ENTRY)
        if environment not in environments:
            entry = advance(entry, None, {}, step, closed=True)
        elif frozen or len(tools := defined_tools(files, environment)) > 1:
            entry = expire(entry, step.at)
        elif tools or entry.rows:
            bindings = _bindings(files, slug, environment, held)
            if held:
                bindings |= {key: binding for key, binding in entry.bindings().items() if org_of(key) in held}
            entry = advance(entry, tools[0] if tools else None, bindings, step, compare=remembered)
        if entry.rows:
            entries[environment] = entry
    return entries


def _bindings(files: Iterable[Parsed], slug: str, environment: str, held: Collection[str]) -> dict[str, Binding]:
    return {
        grant_key(parsed.org, placed.value.accessClass): placed.value
        for parsed in files
        if parsed.org not in held
        for definition in parsed.bindings.get(slug, ())
        if (placed := definition.within(environment))
    }


def stepped(
    ledgers: Ledgers,
    slugs: Iterable[str],
    about: Callable[[str], Collection[Parsed]],
    environments: Collection[str],
    step: Step,
) -> dict[str, dict[str, ToolHistory]]:
    """New ledgers that hold only `slugs`, each moved by one step."""
    moved: dict[str, dict[str, ToolHistory]] = {environment: {} for environment in (*environments, *ledgers)}
    for slug in slugs:
        for environment, entry in step_slug(ledgers, slug, about(slug), environments, step).items():
            moved[environment][slug] = entry
    return moved


def expired(ledgers: Ledgers, slugs: Iterable[str], now: datetime) -> dict[str, dict[str, ToolHistory]]:
    wanted = list(slugs)
    return {
        environment: {slug: expire(ledger[slug], now) for slug in wanted if slug in ledger}
        for environment, ledger in ledgers.items()
    }
