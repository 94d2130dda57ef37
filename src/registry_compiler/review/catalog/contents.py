"""A manifest looked up by tool, by organisation and by date. Each part is worked out when a page first needs it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from registry_compiler.compiler.manifest.halts import without_halts
from registry_compiler.model.guardrails import RISKS, Risk
from registry_compiler.model.labels import AnyOf
from registry_compiler.model.manifest import BindingRow, CredentialRow, GrantRow, Manifest, ToolRow
from registry_compiler.model.release import Halt
from registry_compiler.permissions import Permissions, endings
from registry_compiler.permissions.audiences import OrgSet
from registry_compiler.permissions.rows import Unreadable
from registry_compiler.review.catalog.flows import Flows, flows_of
from registry_compiler.review.catalog.groups import OrgGroup
from registry_compiler.review.catalog.holdings import ByLabels, Holdings, ShownBinding, Who
from registry_compiler.review.catalog.use import BindingUse, ShownTerms

_OWN_META = {"reason": "Reason:", "place": "Written in"}


@dataclass(frozen=True)
class Listed:
    """A tool's majors by number, oldest first."""

    majors: dict[int, ToolRow] = field(default_factory=dict)

    @property
    def rows(self) -> list[ToolRow]:
        return list(self.majors.values())

    @property
    def newest(self) -> ToolRow:
        return next(reversed(self.majors.values()))


class UnapprovedWrite(NamedTuple):
    """Operations that write, which one binding or grant gives with no expert, always or under a condition."""

    row: ToolRow
    terms: ShownTerms
    operations: list[str]
    held: ShownBinding


class LabelChoice(NamedTuple):
    """A label that some grant selects by, as a control."""

    values: list[str]
    takes_many: bool
    takes_others: bool


class ShownEnding(NamedTuple):
    """A sunset or an expiry, with the majors that its row links to."""

    ending: endings.TimedEnding
    row: ToolRow
    successor: ToolRow | None = None


def _successor(row: ToolRow, at: datetime, rows: list[ToolRow]) -> ToolRow | None:
    """The newest later major that is still there after the day of `at`."""
    later = [each for each in rows if each.major > row.major and each.state != "disabled"]
    return next((each for each in reversed(later) if not each.sunset_at or each.sunset_at.date() > at.date()), None)


def risks_of(*rows: ToolRow) -> list[Risk]:
    """The risks of these majors' operations, the highest first. With no operation, the last major's own risk."""
    risks = {operation.risk_level for row in rows for operation in row.operations} or {rows[-1].risk_level}
    return sorted(risks, key=RISKS.index, reverse=True)


class Contents:
    """What the pages of one environment say, as of `now`."""

    def __init__(self, manifest: Manifest, now: datetime) -> None:
        self.manifest, self.now = manifest, now
        self._payload = manifest.model_dump(mode="json", exclude={"meta"})
        self._payload["meta"] = manifest.meta
        self.permissions = Permissions(self._payload, manifest.environment)
        self.orgs = self.permissions.rows.named
        self.labels = {org.name: org.labels for org in manifest.orgs}
        self.agents = {agent.name: agent for agent in manifest.agents}
        self.policies: list[dict[str, Any]] = manifest.meta.get("policies", [])
        halts = map(Halt.model_validate, manifest.meta.get("release", {}).get("halts", ()))
        self.halts = [halt for halt in halts if halt.environment in (None, manifest.environment)]
        self.holdings = Holdings(manifest, self.permissions, now, self.halts)

        self.tools: dict[str, Listed] = {}
        for row in sorted(manifest.tools, key=lambda row: (row.slug, row.major)):
            self.tools.setdefault(row.slug, Listed()).majors[row.major] = row
        self.credentials: dict[str, list[CredentialRow]] = {org: [] for org in self.orgs}
        for credential in manifest.credentials:
            self.credentials[credential.org].append(credential)
        self._bindings: dict[str, list[BindingRow]] = {org: [] for org in self.orgs}
        for binding in manifest.bindings:
            self._bindings[binding.org].append(binding)

    def is_live(self, row: ToolRow) -> bool:
        return row.state_at(self.now) != "disabled"

    def live_rows(self, tool: Listed) -> list[ToolRow]:
        """The majors that are not disabled, or else the newest."""
        return list(filter(self.is_live, tool.rows)) or [tool.newest]

    def halts_of(self, row: ToolRow, operation: str | None = None) -> list[Halt]:
        """Those for everyone that stop an operation of a major, or any of them."""
        names = (None, operation) if operation else (None, *(each.name for each in row.operations))
        return [each for each in self.halts if not each.org and each.tool == row.slug and each.operation in names]

    def stopped(self, row: ToolRow) -> dict[str, list[str]]:
        """`halted` or `switched-off` → the operations of a live major that are."""
        found: dict[str, list[str]] = defaultdict(list)
        for name in (each.name for each in row.operations if each.name in row.disabled_operations):
            found["halted" if self.halts_of(row, name) else "switched-off"].append(name)
        return dict(sorted(found.items())) if self.is_live(row) else {}

    def state_of(self, row: ToolRow) -> str:
        """A live major of which no operation is left is `halted` or `switched-off`."""
        is_stopped = self.is_live(row) and _has_nothing_on(row.disabled_operations, (op.name for op in row.operations))
        return next(iter(self.stopped(row))) if is_stopped else row.state_at(self.now)

    def fixed_arguments(self, row: ToolRow, operation: str) -> dict[str, Any]:
        with suppress(Unreadable):
            return self.permissions.rows.tools[row.slug][row.major].read()[1][operation].fixed_arguments
        return {}

    def halts_for(self, group: OrgGroup, holdings: Iterable[ShownBinding]) -> list[Halt]:
        """Its own halts, and those for everyone of the tools that it holds."""
        slugs = {held.row.slug for held in holdings}
        return [each for each in self.halts if (each.org == group.names[0] if each.org else each.tool in slugs)]

    def holdings_of_major(self, tool: Listed, row: ToolRow) -> list[ShownBinding]:
        """Every binding for the newest major. For an older one, those that it serves or that can ask for it."""
        return [
            held
            for held in self.holdings.of_tool(row.slug)
            if row is tool.newest or held.row is row or any(terms.major == row.major for terms in held.use.calls)
        ]

    def callers_of(self, tool: Listed) -> list[ShownBinding]:
        """The bindings and grants through which something of a tool can be called now."""
        return [held for held in self.holdings.of_tool(tool.newest.slug) if held.use.operations]

    def members_of(self, *sets: OrgSet) -> list[Who]:
        names = (name for each in sets for name in each.orgs)
        return [*(each for each in sets if each.has_unlisted), *self.holdings.groups_among(names)]

    def own_values(self, org: str) -> dict[str, list[str]]:
        """What a shared page cannot say of an organisation's own bindings → their tools, unless it is all of them."""
        found: dict[str, dict[str, None]] = defaultdict(dict)
        for binding in self._bindings[org]:
            values = [f"{name}: {value}" for name, value in binding.parameters.items()]
            values += [f"{word} {binding.meta[key]}" for key, word in _OWN_META.items() if key in binding.meta]
            for value in values:
                found[value][binding.toolSlug] = None
        slugs = {binding.toolSlug for binding in self._bindings[org]}
        return {value: [] if len(tools) == len(slugs) > 1 else list(tools) for value, tools in found.items()}

    @cached_property
    def grid(self) -> dict[str, dict[OrgGroup, set[str]]]:
        """Slug → each listed group that holds it, in order → which of `read`, `write`, `unapproved`, `ending`…"""
        found = {}
        for slug in self.tools:
            uses: dict[OrgGroup, list[BindingUse]] = defaultdict(list)
            for held in self.holdings.of_tool(slug):
                for group in (each for each in held.holders if isinstance(each, OrgGroup)):
                    uses[group].append(held.use)
            found[slug] = {group: _kinds_of(uses[group]) for group in sorted(uses, key=lambda each: each.number)}
        return found

    @cached_property
    def tallies(self) -> dict[OrgGroup, Counter[str]]:
        """For each kind of the grid, of how many tools it holds."""
        found: dict[OrgGroup, Counter[str]] = {group: Counter() for group in self.holdings.groups}
        for group, kinds in (cell for cells in self.grid.values() for cell in cells.items()):
            found[group].update(kinds)
        return found

    @cached_property
    def columns(self) -> dict[OrgGroup, int]:
        """An unlisted organisation has none, since what it can call depends on the labels that its host gives."""
        return {group: at for at, group in enumerate(each for each in self.holdings.groups if not each.is_unlisted)}

    def cells(self, slug: str) -> Iterator[tuple[int, str, set[str]]]:
        """A row of the grid: the number of empty cells before each filled one, its group's title, and its kinds."""
        column = 0
        for group, kinds in self.grid[slug].items():
            yield self.columns[group] - column, group.title, kinds
            column = self.columns[group] + 1
        yield len(self.columns) - column, "", set()

    def _all_holdings(self) -> Iterator[ShownBinding]:
        return (held for slug in self.tools for held in self.holdings.of_tool(slug))

    @cached_property
    def grants(self) -> list[tuple[GrantRow, list[Who]]]:
        """Each grant, with those who hold it."""
        return [
            (grant, holders_of(each for each in self.holdings.of_tool(slug) if each.grant is stored))
            for slug in self.tools
            for stored, grant in zip(self.permissions.rows.grants.get(slug, ()), self._grants[slug], strict=True)
        ]

    @cached_property
    def _grants(self) -> dict[str, list[GrantRow]]:
        found = defaultdict(list)
        for grant in self.manifest.grants:
            found[grant.toolSlug].append(grant)
        return found

    @cached_property
    def exceptions(self) -> list[tuple[ShownBinding, GrantRow]]:
        """Each binding that extends a grant, with that grant."""
        return [
            (held, grant)
            for held in self._all_holdings()
            if isinstance(held.binding, BindingRow) and held.binding.extends
            for grant in self._grants[held.row.slug]
            if grant.name == held.binding.extends
        ]

    def label_choices(self, by_labels: ByLabels) -> dict[str, LabelChoice]:
        selected: dict[str, list[str]] = defaultdict(list)
        for label in sorted({label for lookup in by_labels.lookups for label in lookup.labels}):
            key, _, value = label.partition("=")
            selected[key].append(value)
        choices = {}
        for key in sorted(selected):
            declared = self.manifest.labels.get(key)
            if isinstance(declared, list):
                choices[key] = LabelChoice(declared, takes_many=False, takes_others=False)
            else:
                choices[key] = LabelChoice(selected[key], isinstance(declared, AnyOf), takes_others=True)
        return dict(sorted(choices.items(), key=lambda each: each[1].takes_many))

    def flows_of(self, agent: str | None) -> Flows:
        return flows_of(agent, self._all_holdings())

    @cached_property
    def unapproved_writes(self) -> list[UnapprovedWrite]:
        return [
            UnapprovedWrite(self.tools[held.row.slug].majors[terms.major], terms, names, held)
            for held in self._all_holdings()
            for terms, names in held.use.calls.items()
            if terms.is_unapproved_write
        ]

    @cached_property
    def _unstopped(self) -> Permissions:
        """With no halt, and no major switched off as a whole. Such a stop is for a while, and an ending outlasts it."""
        payload = without_halts(self._payload | {"tools": [{"meta": {}} | row for row in self._payload["tools"]]})
        for row in payload["tools"]:
            if _has_nothing_on(row["disabled_operations"], (each["name"] for each in row["operations"])):
                row["disabled_operations"] = []
        is_stopped = self.manifest.halts or any(row.disabled_operations for row in self.manifest.tools)
        return Permissions(payload, self.manifest.environment) if is_stopped else self.permissions

    @cached_property
    def sunsets(self) -> list[ShownEnding]:
        """Those ahead. A major that is disabled has ended already."""
        found = [
            ShownEnding(
                endings.sunset(self._unstopped, slug, row.major, row.sunset_at, self.now),
                row,
                _successor(row, row.sunset_at, tool.rows),
            )
            for slug, tool in self.tools.items()
            for row in tool.rows
            if row.sunset_at and row.state_at(self.now) != "disabled"
        ]
        return sorted(found, key=lambda each: each.ending.at)

    @cached_property
    def expiries(self) -> list[ShownEnding]:
        """Those of bindings that some call can use until then."""
        found = [
            ShownEnding(ending, tool.newest)
            for slug, tool in self.tools.items()
            for ending in endings.expiries(self._unstopped, slug, self.now)
            if any(each.exists for each in (*ending.losers.values(), ending.others))
        ]
        return sorted(found, key=lambda each: (each.ending.at, each.ending.slug))

    @cached_property
    def stranded(self) -> list[tuple[ToolRow, list[Who]]]:
        """The majors that are disabled, with the organisations whose bindings they still serve."""
        found = []
        for tool in self.tools.values():
            for row in tool.rows:
                held = () if self.is_live(row) else self.holdings.of_tool(row.slug)
                if holders := holders_of(each for each in held if each.row is row):
                    found.append((row, holders))
        return found


def _kinds_of(uses: list[BindingUse]) -> set[str]:
    """What an organisation's bindings of one tool come to, together."""
    kinds = {kind for use in uses for kind in use.kinds}
    if not kinds:
        return {"refused"}
    ending = {f"{kind} ends" for use in uses for kind in use.ending}
    return kinds | ending | ({"ending"} if ending else set())


def holders_of(holdings: Iterable[ShownBinding]) -> list[Who]:
    return list(dict.fromkeys(who for held in holdings for who in held.holders))


def holders_by_agent(holdings: list[ShownBinding]) -> dict[str, list[Who]]:
    agents = dict.fromkeys(agent for held in holdings for agent in held.use.agents)
    return {agent: holders_of(held for held in holdings if agent in held.use.agents) for agent in agents}


def operations_in(holdings: Iterable[ShownBinding], *, are_deliveries: bool = False) -> set[tuple[str, str]]:
    """The slug and name of each operation that a model can call now, in any major, or else of each delivery."""
    wanted = (held for held in holdings if (held.row.type == "webhook_in") == are_deliveries)
    return {(held.row.slug, name) for held in wanted for name in held.use.operations}


def _has_nothing_on(disabled: Iterable[str], operations: Iterable[str]) -> bool:
    return set() < set(operations) <= set(disabled)
