"""A manifest looked up by tool, by organisation and by date."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from registry_compiler.model.manifest import BindingRow, CredentialRow, Manifest, ToolRow


@dataclass(frozen=True)
class Holding:
    """A binding with the major that serves it. `operations` are those whose calls would use it."""

    binding: BindingRow
    row: ToolRow
    credential: CredentialRow | None
    operations: list[str]
    is_live: bool


@dataclass(frozen=True)
class Listed:
    """A tool's majors, oldest first, and who is bound to any of them."""

    rows: list[ToolRow] = field(default_factory=list)
    holdings: list[Holding] = field(default_factory=list)

    @property
    def newest(self) -> ToolRow:
        return self.rows[-1]

    @property
    def by_org(self) -> dict[str, list[Holding]]:
        grouped = defaultdict(list)
        for holding in self.holdings:
            grouped[holding.binding.org].append(holding)
        return grouped


@dataclass(frozen=True)
class ComingSunset:
    """`served` lose the tool on that date. `able` are served by a later major, and may still ask for this one."""

    at: datetime
    row: ToolRow
    successor: ToolRow | None
    served: list[str]
    able: list[str]


class Contents:
    def __init__(self, manifest: Manifest, now: datetime) -> None:
        self.manifest, self.now = manifest, now
        self.tools: dict[str, Listed] = {}
        for row in sorted(manifest.tools, key=lambda row: (row.slug, row.major)):
            self.tools.setdefault(row.slug, Listed()).rows.append(row)
        names = {each.org for each in manifest.bindings} | {each.org for each in manifest.credentials}
        self.orgs: dict[str, list[Holding]] = {org: [] for org in sorted(names, key=lambda org: (org.casefold(), org))}
        self.credentials: dict[str, dict[str | None, CredentialRow]] = {org: {} for org in self.orgs}
        for credential in manifest.credentials:
            self.credentials[credential.org][credential.id] = credential
        self._columns = {org: column for column, org in enumerate(self.orgs)}
        self._hold()
        sunsets = [
            self._sunset(row.sunset_at, row, tool) for tool in self.tools.values() for row in tool.rows if row.sunset_at
        ]
        sunsets.sort(key=lambda sunset: sunset.at)
        self.coming = [sunset for sunset in sunsets if sunset.at > now]
        self.overdue = [sunset for sunset in sunsets if sunset.at <= now and sunset.served]

    def is_live(self, row: ToolRow) -> bool:
        return row.state_at(self.now) != "disabled"

    def cells(self, tool: Listed) -> Iterator[tuple[int, list[Holding]]]:
        """A row of the grid: each filled cell with the number of empty ones before it, then those that remain."""
        column = 0
        for org, holdings in tool.by_org.items():
            yield self._columns[org] - column, holdings
            column = self._columns[org] + 1
        yield len(self.orgs) - column, []

    def _hold(self) -> None:
        rows = {(row.slug, row.major): row for row in self.manifest.tools}
        taken: dict[tuple[str, str], set[str]] = defaultdict(set)
        # A call that the read binding covers uses it, so that one goes first.
        order = sorted(
            self.manifest.bindings, key=lambda each: (self._columns[each.org], each.toolSlug, each.accessClass)
        )
        for binding in order:
            if (row := rows.get((binding.toolSlug, binding.major))) is None:
                continue
            used = taken[binding.org, binding.toolSlug]
            names = [
                operation.name
                for operation in row.operations
                if binding.covers(operation.name, operation.risk_level)
                and operation.name not in used
                and operation.name not in row.disabled_operations
            ]
            used.update(names)
            credential = self.credentials[binding.org].get(binding.credentialRef)
            holding = Holding(binding, row, credential, names, self.is_live(row))
            self.tools[binding.toolSlug].holdings.append(holding)
            self.orgs[binding.org].append(holding)

    def _sunset(self, at: datetime, row: ToolRow, tool: Listed) -> ComingSunset:
        bindings = [holding.binding for holding in tool.holdings]
        served = dict.fromkeys(each.org for each in bindings if each.major == row.major)
        able = dict.fromkeys(
            each.org
            for each in bindings
            if (each.pinned_major or 0) <= row.major < each.major and each.org not in served
        )
        successor = tool.newest if tool.newest is not row and self.is_live(tool.newest) else None
        return ComingSunset(at, row, successor, list(served), list(able))
