"""What a plan holds."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from registry_compiler.model.change import Access, Bump, Change, highest_bump
from registry_compiler.model.diagnostics import Diagnostic, has_errors
from registry_compiler.model.guardrails import Risk
from registry_compiler.model.release import Halt
from registry_compiler.permissions.audiences import OrgSet
from registry_compiler.permissions.terms.term import TermChange
from registry_compiler.review.replay.usage import Usage


@dataclass(frozen=True)
class PermissionChange:
    """One change to the calls of one operation, and everyone it holds for."""

    environment: str
    technical_name: str
    operation: str
    risk_level: Risk
    """The higher of its risks before and after."""
    change: TermChange
    qualifier: str
    """When it holds, and for which major, if not from now on and for every call."""
    since: datetime | None
    """None for a change that takes effect at once."""
    who: OrgSet
    binding_wide_for: OrgSet | None = None
    """If it is a term that changes for every operation that a binding serves: all who have it, in any operation."""
    agents: tuple[str, ...] = ()
    """Whose calls they are. Empty for deliveries, and where there are no agents."""
    is_by_agent: bool = False
    """Whether it is the agents that gain or lose the operation, while their organisations may have it throughout."""
    owner: str | None = None
    values: Callable[[], object] = field(default=list, compare=False, repr=False)
    """Gives the values before and after, which only the gate needs."""

    @property
    def orgs(self) -> tuple[str, ...]:
        return self.who.orgs

    @property
    def access(self) -> Access:
        return self.change.access

    def sentence(self, operations: str) -> str:
        """What the organisations may or will do, with `operations` in the place of the operation's name."""
        if self.change.rest is None:
            was = f", was {self.change.was}" if self.change.was else ""
            return f"{self.change.lead}{self.qualifier}{was}" + (f" (for {operations})" if operations else "")
        return f"{self.change.lead} {operations}{self.qualifier}{self.change.rest}"


@dataclass(frozen=True)
class Impact:
    """What the files changed in one subject."""

    changes: list[Change]

    @property
    def access(self) -> list[Access]:
        kinds: list[Access] = ["widened", "narrowed"]
        return [kind for kind in kinds if any(change.access == kind for change in self.changes)]

    @property
    def bump(self) -> Bump:
        return highest_bump(self.changes)


@dataclass(frozen=True)
class ToolImpact(Impact):
    technical_name: str
    environment: str
    old_version: str | None
    new_version: str
    old_state: str | None
    new_state: str
    owner: str | None
    affected: OrgSet
    # A broken operation, or "" for the whole tool → the organisations that can call it.
    callers: dict[str, OrgSet]
    notes: list[str]
    relabelled: dict[str, Risk]
    """A reading operation → the writing risk that its request had before, or that its HTTP method implies."""
    values: Callable[[str | None], object] = field(compare=False, repr=False)
    """Gives the values before and after of an operation, or with None of the rest of the tool."""


@dataclass(frozen=True)
class BindingImpact(Impact):
    """What was edited in an organisation's own binding, or in a grant."""

    org: str | None
    """None for a grant."""
    grant: str | None
    """A grant's name, or else whom it is for. For an own binding, the grant that it extends."""
    toolSlug: str
    accessClass: str
    environment: str
    old_revision: int | None
    new_revision: int | None
    owner: str | None


@dataclass(frozen=True)
class SettingImpact(Impact):
    name: str
    org: str | None = None
    """For credentials, whose they are."""
    is_signup: bool = False
    """Whether they are a new organisation's, from places of its own. Then they loosen no safeguard."""


@dataclass(frozen=True)
class TextChange:
    """Text that a model reads, on an operation that someone could already call."""

    environment: str
    technical_name: str
    operation: str | None
    """None for the tool's own text."""
    place: str
    old: str
    new: str


@dataclass(frozen=True)
class GateFinding:
    """One thing that `--fail-on` refuses, in all the environments that have it."""

    conditions: tuple[str, ...]
    """The values of `--fail-on` that refuse it."""
    message: str
    digest: str
    """Of what it is about, and of its values before and after."""
    accepted_in: str | None = None
    """The file that signs it off."""


@dataclass(frozen=True)
class Sunset:
    technical_name: str
    environment: str
    version: str
    sunset_at: datetime
    # Those that get this major when they name none.
    who: OrgSet


@dataclass(frozen=True)
class UpcomingExpiry:
    technical_name: str
    environment: str
    accessClass: str
    expires: datetime
    reason: str | None
    who: OrgSet


@dataclass(frozen=True)
class Plan:
    """With errors among `diagnostics`, nothing else is worked out."""

    base: str = ""
    base_commit: str | None = None
    baseline: str = ""
    # What is compared with the base, where that is not the working tree.
    head: str = ""
    diagnostics: list[Diagnostic] = field(default_factory=list)
    permissions: list[PermissionChange] = field(default_factory=list)
    tools: list[ToolImpact] = field(default_factory=list)
    bindings: list[BindingImpact] = field(default_factory=list)
    grants: list[BindingImpact] = field(default_factory=list)
    settings: list[SettingImpact] = field(default_factory=list)
    texts: list[TextChange] = field(default_factory=list)
    # What `--fail-on` finds, once the gate has run.
    findings: list[GateFinding] = field(default_factory=list)
    sunsets: list[Sunset] = field(default_factory=list)
    expiries: list[UpcomingExpiry] = field(default_factory=list)
    halts: list[Halt] = field(default_factory=list)
    # How many policies were proved of the head. 0 unless that is all of them.
    proved_policies: int = 0
    notes: list[str] = field(default_factory=list)
    # What becomes of the recorded calls, if there are any to replay.
    usage: Usage | None = None
    # A slug, or an organisation and a slug → the file to annotate.
    files: dict[tuple[str, ...], str] = field(default_factory=dict)

    @property
    def is_refused(self) -> bool:
        return has_errors(self.diagnostics)
