"""The tree that the rules judge, with the history and permissions that some of them ask for."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from registry_compiler.compiler.ledger.history import Step, ToolHistory
from registry_compiler.compiler.ledger.ledgers import NO_HISTORY, Ledgers, step_tool
from registry_compiler.compiler.ledger.served import served
from registry_compiler.compiler.manifest.halted_requests import NOTHING_HALTED, HaltedRequests
from registry_compiler.compiler.manifest.state import RegistryState, permissions_of
from registry_compiler.compiler.source.snapshot import Snapshot
from registry_compiler.model.diagnostics import did_you_mean
from registry_compiler.model.labels import values_of
from registry_compiler.model.tool import Operation, Tool
from registry_compiler.permissions import Permissions
from registry_compiler.permissions.agents import Agents
from registry_compiler.permissions.orgs import folded
from registry_compiler.permissions.segments import Segment, segments

# Looking for a near name costs a pass over all names, and a hundred unknown ones have some other cause.
MAX_SUGGESTIONS = 100

# Environment → the history of one tool there.
Histories = Mapping[str, ToolHistory]


@dataclass
class CheckedTree:
    """`read_history` gives a tool's histories as this tree leaves them. It may cost a pass over git's whole log.

    So `check` reads history exactly when some rule asks for it, and there is no list of such rules to keep.
    """

    snapshot: Snapshot
    slugs: Collection[str]
    """The tools to judge."""
    now: datetime
    read_history: Callable[[str], Histories]
    base: "CheckedTree | None" = None
    """In a plan, what the change lands on. Its rules and policies judge the change too."""
    last_release: "Callable[[], CheckedTree | None]" = lambda: None
    """The tree of the last release, if there is one. It is slow to read, so ask only on the way to an error."""
    halted: Callable[[], HaltedRequests] = lambda: NOTHING_HALTED
    """What the last release's halts stop."""
    _suggestions: dict[str, str] = field(default_factory=dict)
    _read: dict[str, Histories] = field(default_factory=dict)
    _permissions: dict[tuple[str, str], Permissions] = field(default_factory=dict)
    _segments: dict[tuple[str, str], list[Segment]] = field(default_factory=dict)

    @classmethod
    def with_ledgers(cls, snapshot: Snapshot, slugs: Collection[str], now: datetime, ledgers: Ledgers) -> "CheckedTree":
        """A tree whose history is at hand. `ledgers` are as it leaves them."""
        tree = cls(
            snapshot, slugs, now, lambda slug: {name: each[slug] for name, each in ledgers.items() if slug in each}
        )
        for slug in slugs:
            tree.histories(slug)
        return tree

    @property
    def environments(self) -> list[str]:
        return self.snapshot.settings.environments

    @cached_property
    def state(self) -> RegistryState:
        """The tree without its ledgers, for the directory of organisations that all its permissions share."""
        return RegistryState.of(self.snapshot, {})

    @property
    def agents(self) -> Agents:
        return self.state.toolsets

    @cached_property
    def knows_every_agent(self) -> bool:
        return not any(parsed.problems for parsed in self.snapshot.of_kind("agents"))

    def live_operations(self, environment: str, slug: str) -> Iterator[tuple[Tool, Operation]]:
        """Those of each major that is not retired, as it is served. Reads the tool's history."""
        history = self.histories(slug).get(environment, NO_HISTORY)
        for tool in (served(major, history) for major in history.majors if not major.retired):
            yield from ((tool, operation) for operation in tool.operations)

    def is_sound(self, slug: str) -> bool:
        """False when a broken file keeps the ledger from following the tree, so that history would mislead."""
        return not any(parsed.problems for parsed in self.snapshot.tool_files(slug))

    def knows_every_tool(self, slug: str) -> bool:
        """False when a broken file could be the one that defines this slug, or the environments are in doubt."""
        return self.snapshot.settings_are_sound and self.is_sound(slug) and not self._has_nameless_tool

    @cached_property
    def _has_nameless_tool(self) -> bool:
        return any(parsed.problems and not parsed.slugs for parsed in self.snapshot.of_kind("tool"))

    def suggest_tool(self, slug: str) -> str:
        """The fix for a slug that no tool has."""
        if slug not in self._suggestions:
            known = self.snapshot.tool_slugs() if len(self._suggestions) < MAX_SUGGESTIONS else ()
            self._suggestions[slug] = did_you_mean(
                slug,
                known,
                "use the technical_name of a tool in tools/, with _ for -; or delete this binding",
            )
        return self._suggestions[slug]

    def histories(self, slug: str) -> Histories:
        """A tool's history in each of today's environments that has one. Reads it, if that has not been done."""
        if slug not in self._read:
            found = self.read_history(slug) if self.is_sound(slug) else {}
            self._read[slug] = {name: found[name] for name in self.environments if name in found}
        return self._read[slug]

    def has_read(self, slug: str) -> bool:
        return slug in self._read

    def known_histories(self, slug: str) -> Histories:
        """The histories if they have been read. Otherwise the tool as if it were new, which tells its newest major."""
        if self.has_read(slug) or not self.is_sound(slug):
            return self.histories(slug)
        return step_tool({}, slug, self.snapshot, self._step)

    def permissions(self, environment: str, slug: str) -> Permissions:
        """Who can call a tool, in every live major. Reads its history."""
        if (environment, slug) not in self._permissions:
            history = self.histories(slug).get(environment, NO_HISTORY)
            self._permissions[environment, slug] = permissions_of(
                history, environment, self.state.directory(environment)
            )
        return self._permissions[environment, slug]

    def segments(self, environment: str, slug: str) -> list[Segment]:
        """Those of `permissions`. Raises TooManyCombinations."""
        if (environment, slug) not in self._segments:
            self._segments[environment, slug] = segments([self.permissions(environment, slug)], slug)
        return self._segments[environment, slug]

    def histories_by_entry(self, slug: str) -> Histories:
        """`known_histories`, in which each row is an entry's. A release in format 1 has its grants written out."""
        known = self.known_histories(slug)
        if not any(each.is_written_out for each in known.values()):
            return known
        return step_tool({name: {slug: each} for name, each in known.items()}, slug, self.snapshot, self._step)

    @property
    def _step(self) -> Step:
        return Step(self.now, self.snapshot.settings.deprecation_window_days, None, "")

    @cached_property
    def label_values(self) -> dict[str, set[str]]:
        """Each label that some listed organisation has → the values that they have."""
        values: dict[str, set[str]] = {}
        for labels in self.snapshot.organisations.labels.values():
            for key in labels:
                values.setdefault(key, set()).update(values_of(labels, key))
        return values

    @cached_property
    def listed_by_folded_name(self) -> dict[str, str]:
        return {folded(name): name for name in self.snapshot.organisations.labels}

    @cached_property
    def orgs_known_by_their_files(self) -> frozenset[str]:
        """Those that are not listed, and have a binding or, where nobody is listed, a credential or a grant."""
        snapshot = self.snapshot
        names = snapshot.org_names().union(parsed.org for parsed in snapshot.of_kind("binding"))
        return frozenset(names.difference(snapshot.organisations.labels))
