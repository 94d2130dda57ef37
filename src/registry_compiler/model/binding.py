"""What an organisation may call, and where its secrets are found."""

from typing import Annotated, Literal, Self

from pydantic import Field

from registry_compiler.model.allowlist import meet
from registry_compiler.model.base import Model, OperationName, SetOf, Shape, Text, Uuid, Variable, optional
from registry_compiler.model.guardrails import Risk, lower_limit, writes

AccessClass = Literal["read", "write"]
Slug = Annotated[
    str,
    Shape(r"^[a-z0-9_]{1,64}$", "a slug", "use the tool's technical_name with _ for -: 1 to 64 of a-z, 0-9 and _"),
]


class Constraints(Model):
    """Limits on a binding. An absent list is unrestricted; `[]` allows nothing."""

    allowedOps: SetOf[OperationName] | None = optional(max_length=64)
    """The only operations allowed. Without it the binding inherits every operation of its access class."""
    rateLimitPerHour: Annotated[int, Field(ge=1, le=10_000)] | None = optional()
    """The most allowed calls in any hour."""
    allowedProfiles: SetOf[Text] | None = optional()
    """The SQL profiles allowed. Required where the tool has several."""

    def stricter(self, other: Self) -> Self:
        return self.model_copy(
            update={
                "allowedOps": meet(self.allowedOps, other.allowedOps),
                "rateLimitPerHour": lower_limit(self.rateLimitPerHour, other.rateLimitPerHour),
                "allowedProfiles": meet(self.allowedProfiles, other.allowedProfiles),
            }
        )


class Binding(Model):
    """One organisation's access to one tool."""

    toolSlug: Slug
    """The tool's `technical_name`, with `_` for `-`."""
    kind: Literal["bespoke", "nango"]
    """`bespoke`: the runtime calls the tool itself, MCP tools included. `nango`: it calls through Nango."""
    accessClass: AccessClass
    """`read`: only reading operations. `write`: any operation, and each call waits for an expert's approval."""
    constraints: Constraints = Field(default_factory=Constraints)
    """Allowed operations, rate limit and SQL profiles."""
    credentialRef: Uuid | None = None
    """The id of one of this organisation's credentials."""
    parameters: dict[str, str] = {}
    """Values for the tool's parameters."""
    major: Annotated[int, Field(ge=0, le=10**9)] | None = None
    """Pins a major. With `allowedOps`, the pin follows later majors that break none of those operations."""
    approval: Literal["expert", "none"] = "expert"
    """Who approves the calls of a `write` binding. `none` needs `write-without-approval` lowered in `rules`."""

    def covers(self, operation: str, risk: Risk) -> bool:
        allowed = self.constraints.allowedOps
        return (self.accessClass == "write" or not writes(risk)) and (allowed is None or operation in allowed)


class NangoConnection(Model):
    """A connection that Nango holds."""

    providerConfigKey: Text
    """The integration's id in Nango."""
    connectionId: Text
    """The connection's id in Nango."""


class Credential(Model):
    """Where a secret is found, never the secret. With neither `env` nor `nango`, the host application resolves it."""

    id: Uuid
    """What a binding's `credentialRef` names."""
    integrationType: Text
    """The service that it opens. An organisation has one credential for each."""
    env: Variable | None = optional()
    """The variable that holds the secret."""
    nango: NangoConnection | None = optional()
    """The Nango connection that holds the secret."""
