"""What the ledger knows about one slug in one environment. No entry depends on another."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from registry_compiler.model.binding import Binding
from registry_compiler.model.manifest import Event
from registry_compiler.model.tool import PreviousVersion, State, Tool

EVERY_OPERATION = "*"


@dataclass(frozen=True)
class Step:
    """When a snapshot is taken, who made it, and the migration window in force."""

    at: datetime
    window_days: int
    commit: str | None
    author: str


@dataclass(frozen=True)
class MajorVersion:
    """One major. `tool` is as last declared, without what the newest row or `previous_versions` lay over it."""

    tool: Tool
    version: tuple[int, int, int]
    created_at: datetime
    updated_at: datetime
    created_by: str
    state: State = "active"
    state_reason: str | None = None
    deprecated_at: datetime | None = None
    # Where `sunset_at` returns to if a typed sunset is taken out.
    window_end: datetime | None = None
    sunset_at: datetime | None = None
    # Disabled for good.
    retired: bool = False
    # Disabled straight from active.
    abrupt: bool = False
    overlay: PreviousVersion | None = None
    # The operations that this major broke, which stop a pin from moving to it.
    broke: tuple[str, ...] = ()
    adopted_id: str | None = None
    # Known once released or retired; otherwise computed when it is needed.
    digest: str | None = None
    # The last version of each earlier contract of this major → its digest, to recognise one that is restored.
    contracts: dict[str, str] = field(default_factory=dict)
    history: tuple[Event, ...] = ()

    @property
    def major(self) -> int:
        return self.version[0]

    @property
    def number(self) -> str:
        return "{}.{}.{}".format(*self.version)


@dataclass(frozen=True)
class BindingHistory:
    """`binding` is None once removed, so that its revisions go on if it returns."""

    binding: Binding | None
    revision: int
    history: tuple[Event, ...]


@dataclass(frozen=True)
class ToolHistory:
    """Rows are oldest first. Grants are keyed by `grant_key`."""

    rows: tuple[MajorVersion, ...] = ()
    grants: dict[str, BindingHistory] = field(default_factory=dict)
    # No file defines the tool in this environment any more.
    removed: bool = False

    @cached_property
    def served_tools(self) -> dict[int, Tool]:
        """Major → what `served` has worked out, since thousands of bindings may ask for the same row."""
        return {}

    def row(self, major: int) -> MajorVersion | None:
        return next((row for row in self.rows if row.major == major), None)

    def bindings(self) -> dict[str, Binding]:
        return {key: grant.binding for key, grant in self.grants.items() if grant.binding}

    def serving(self, binding: Binding) -> MajorVersion | None:
        """The newest row, or for a pin the latest in which nothing that the binding may call has broken."""
        if binding.major is None:
            return self.rows[-1] if self.rows else None
        row, used = self.row(binding.major), binding.constraints.allowedOps
        if row is None or used is None:
            return row
        for later in self.rows:
            if later.major > binding.major:
                if not {EVERY_OPERATION, *used}.isdisjoint(later.broke):
                    break
                row = later
        return row

    def majors_of(self, binding: Binding) -> list[MajorVersion]:
        """The rows that a call through this binding may name, whatever their state."""
        serving = self.serving(binding)
        return [row for row in self.rows if serving and (binding.major or 0) <= row.major <= serving.major]


def grant_key(org: str, access_class: str) -> str:
    return f"{org}/{access_class}"


def org_of(key: str) -> str:
    return key.partition("/")[0]
