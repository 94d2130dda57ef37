"""The payload of a manifest.

Rows forbid unknown fields, so that a runtime denies a row that it does not fully understand. What is only descriptive
goes under `meta`, which no runtime needs to read.
"""

from datetime import datetime
from typing import Any, Literal

from pydantic import ConfigDict, Field, ValidationError

from registry_compiler.model.agent import AgentTools
from registry_compiler.model.base import Model, Scope, SetOf, Text, Time, Uuid, Version, is_empty, optional
from registry_compiler.model.binding import BindingFields, CredentialFields, CredentialPlace
from registry_compiler.model.diagnostics import printable
from registry_compiler.model.guardrails import Risk
from registry_compiler.model.labels import DeclaredLabels
from registry_compiler.model.organisation import Audience, Excepted
from registry_compiler.model.sql_policy import SqlPolicy
from registry_compiler.model.tool import Operation, State, ToolFields

FORMAT_VERSION = 2
READABLE_FORMATS = (1, 2)
UPGRADE = "upgrade registry-compiler to the version that built the manifest"


def first_problem(error: ValidationError) -> str:
    """Why a row cannot be read. It names the field and never its value."""
    problem = error.errors(include_url=False, include_input=False)[0]
    place = printable(".".join(str(key) for key in problem["loc"])[:200])
    state = {"extra_forbidden": "is unknown", "missing": "is missing"}.get(problem["type"], "has an unknown value")
    return f"the field {place} {state}"


class Event(Model):
    """One entry of a row's `meta.history`, which is oldest first."""

    model_config = ConfigDict(extra="ignore")

    at: Time
    version: str
    """A tool's version or a binding's revision after the event."""
    state: str
    """A tool's state after the event; `active` or `removed` for a binding."""
    commit: str | None = None
    author: str | None = None
    reasons: list[str] = []


class OperationRow(Operation):
    """An operation with its guardrails resolved."""

    wire_name: str
    """The name that models see, unique in the environment."""
    risk_level: Risk
    """The risk in force."""
    requires_human_confirmation: bool
    """Whether the caller's user must confirm each call."""
    carried_scopes: SetOf[Scope] = Field(default=[], exclude_if=is_empty)
    """Scopes needed besides `scope`, because the newest major asks for them."""
    meta: dict[str, Any] = Field(default={}, exclude_if=is_empty)
    """Descriptive data."""


class ToolRow(ToolFields):
    """One major of a tool as it is served: a deprecated row already carries the newest row's guardrails."""

    operations: list[OperationRow] = []  # type: ignore[assignment]  # No list of a frozen model is added to.
    """The tool's contract."""
    id: Uuid
    """Fixed by registry, environment, name and major, unless it was adopted."""
    environment: str
    """The manifest's environment."""
    version: Version
    """Derived from what changed."""
    contract_digest: str
    """A hash of the operations' names and schemas, without their text."""
    sql_policy: SqlPolicy | None = None
    """The SQL policy in force."""
    created_at: Time
    """When this major appeared."""
    updated_at: Time
    """When its version or state last changed."""
    created_by: str
    """The author of the commit that brought it."""
    deprecated_at: Time | None = None
    """When its migration window started."""
    sunset_at: Time | None = None
    """From this time on it is disabled, whatever `state` says."""
    meta: dict[str, Any] = Field(default={}, exclude_if=is_empty)
    """Its history, and what the compiler needs to continue the ledger."""

    @property
    def major(self) -> int:
        return int(self.version.partition(".")[0])

    def operation(self, name: str) -> OperationRow | None:
        return next((operation for operation in self.operations if operation.name == name), None)

    def state_at(self, now: datetime) -> State:
        return "disabled" if self.sunset_at is not None and now >= self.sunset_at else self.state

    def scopes_of(self, operation: OperationRow) -> frozenset[str]:
        """Every scope that a call needs."""
        own = [operation.scope] if operation.scope else []
        return frozenset(self.required_scopes + own + operation.carried_scopes)

    def history(self) -> list[Event]:
        return [Event.model_validate(event) for event in self.meta.get("history", ())]


class AccessRow(BindingFields):
    """What the rows of bindings and grants share. Their placeholders are not filled in."""

    credential: Text | CredentialPlace | None = optional()
    """The `integrationType` of the organisation's credential, or where its secret is found."""
    environment: str
    """The manifest's environment."""
    revision: int
    """Starts at 1, and rises whenever its own fields change."""
    major: int
    """The major that serves it."""
    pinned_major: int | None = optional()
    """The pin in its file. A call may ask for any live major from here to `major`; with no pin, for any live one."""
    meta: dict[str, Any] = Field(default={}, exclude_if=is_empty)
    """Its key, its history, where it is written, and the `reason` and `lifts` in its file."""

    def history(self) -> list[Event]:
        return [Event.model_validate(event) for event in self.meta.get("history", ())]


class BindingRow(AccessRow):
    """One organisation's own binding."""

    org: str
    """The organisation that holds it."""
    extends: str | None = optional()
    """The one grant that it replaces, whose fields are already merged in. Without it, it replaces all of its class."""


class GrantAudience(Model):
    """Whom a grant is for."""

    to: Audience
    """`all`, a list of names, or labels that must all match."""
    excepted: Excepted = Field(default=[], alias="except", exclude_if=is_empty)
    """Organisations that do not get it."""


class GrantRow(AccessRow, GrantAudience):
    """A grant, once for all the organisations that it selects."""

    model_config = ConfigDict(serialize_by_alias=True)

    name: str | None = optional()
    """What a binding's `extends` names."""


class OrgHaltRow(Model):
    """A halt of one organisation, listed or not."""

    org: str
    """The organisation that is stopped."""
    toolSlug: str | None = optional()
    """Only this tool."""
    operation: str | None = optional()
    """Only this operation."""


class AgentRow(Model):
    """An agent, and the operations that it has."""

    name: str
    """What a call's `agent` names."""
    tools: AgentTools
    """A tool's slug → its operations, in which `*` stands for any text."""
    meta: dict[str, Any] = Field(default={}, exclude_if=is_empty)
    """The `description` in its file."""


class CredentialRow(CredentialFields):
    """A credential and its owner."""

    org: str
    """The organisation that holds it."""
    meta: dict[str, Any] = Field(default={}, exclude_if=is_empty)
    """Descriptive data."""


class OrgRow(Model):
    """An organisation that the registry lists."""

    model_config = ConfigDict(extra="ignore")

    name: str
    """What the `org` of bindings and credentials names."""
    labels: dict[str, str | list[str]] = {}
    """Its labels."""


class Source(Model):
    """What a manifest was built from."""

    model_config = ConfigDict(extra="ignore")

    commit: str | None
    """HEAD at the time, or null outside a repository."""
    preview: bool
    """True when its numbers may differ from a release's. Only a development key signs a preview."""


class Header(Model):
    """What a runtime checks before it trusts any row."""

    model_config = ConfigDict(extra="ignore")

    format_version: Literal[1, 2]
    """A runtime refuses a version that it does not know."""
    registry: str
    """The registry's name."""
    environment: str
    """The one environment that it is for."""
    sequence: int = Field(ge=0)
    """0 from `build`; one more than the last release from `publish`. Ordered before `issued_at`."""
    issued_at: Time
    """When it was built."""
    expires_at: Time | None
    """From this time on every call is refused."""
    source: Source
    """What it was built from."""


class Manifest(Header):
    """The signed payload for one environment."""

    tools: list[ToolRow]
    """One row for each major that a tool has ever had, by slug and major."""
    bindings: list[BindingRow]
    """Organisations' own, by organisation, slug and access class."""
    grants: list[GrantRow] = Field(default=[], exclude_if=is_empty)
    """By slug. Of those that pass a call equally well, the first serves it."""
    credentials: list[CredentialRow]
    """By organisation and id."""
    orgs: list[OrgRow] = Field(default=[], exclude_if=is_empty)
    """By name. Absent unless the registry lists its organisations."""
    labels: DeclaredLabels = Field(default={}, exclude_if=is_empty)
    """The labels that organisations may have."""
    unlisted_orgs: bool = Field(default=False, exclude_if=is_empty)
    """Whether the host may give the labels of an organisation that `orgs` does not list."""
    agents: list[AgentRow] = Field(default=[], exclude_if=is_empty)
    """By name. Once there is one, a model's call can reach only what its agent has."""
    halts: list[OrgHaltRow] = Field(default=[], exclude_if=is_empty)
    """The halts of single organisations. A halt for everyone is in its tool's `disabled_operations`."""
    meta: dict[str, Any] = Field(default={}, exclude_if=is_empty)
    """What the compiler needs to continue the ledger."""
