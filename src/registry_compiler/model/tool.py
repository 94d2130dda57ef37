"""A tool as its file defines it for one environment."""

import hashlib
import re
from collections.abc import Mapping
from functools import lru_cache
from operator import not_
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import Field

from registry_compiler.model.allowlist import normal_host
from registry_compiler.model.base import (
    JsonSchema,
    Model,
    Name,
    OperationName,
    Positive,
    Scope,
    SetOf,
    Shape,
    Text,
    Time,
    Uuid,
    Variable,
    Version,
    optional,
)
from registry_compiler.model.fixed_arguments import FixedByOperation
from registry_compiler.model.guardrails import (
    AuditPolicy,
    ExecutionRestrictions,
    Exposure,
    FilesystemRestrictions,
    NetworkRestrictions,
    Risk,
    joint_exposure,
    writes,
)
from registry_compiler.model.http import HeaderName, HttpRequest
from registry_compiler.model.wiring import Config, Parameter, RetryPolicy, Url

ToolType = Literal["mcp_http", "mcp_stdio", "cli", "http_api", "webhook_in", "webhook_out", "function"]
Transport = Literal["command", "oauth", "api", "hmac", "webhook"]
State = Literal["active", "deprecated", "disabled"]
Major = Annotated[str, Shape(r"^(0|[1-9][0-9]{0,8})$", "a major version", "use the number alone, such as 1")]
ParameterName = Annotated[str, Shape(r"^[A-Za-z_][A-Za-z0-9_-]{0,63}$", "a parameter name", "use letters, digits, _")]
WIRE_NAME = re.compile(r"^[A-Za-z][A-Za-z0-9_-]{0,63}$")
WireName = Annotated[
    str,
    Shape(WIRE_NAME.pattern, "a wire name", "use up to 64 letters, digits, _ and -, with a letter first"),
]

COMMAND_TYPES = ("mcp_stdio", "cli")
WIRE_NAME_LIMIT = 64


def slug_of(technical_name: str) -> str:
    return technical_name.replace("-", "_")


def wire_name(technical_name: str, operation: str) -> str:
    """`<slug>__<operation>` in the form that model APIs accept. A hash keeps long names apart once cut."""
    name = f"{slug_of(technical_name)}__{operation.replace('.', '_')}"
    if not name[0].isalpha():
        name = f"t_{name}"
    if len(name) > WIRE_NAME_LIMIT:
        return f"{name[: WIRE_NAME_LIMIT - 9]}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"
    return name


@lru_cache(maxsize=4096)
def host_of(url: str) -> str:
    """The host that a URL reaches, or "" when it has none."""
    try:
        return normal_host(urlsplit(url).hostname or "")
    except ValueError:
        return ""


@lru_cache(maxsize=4096)
def origin_of(url: str) -> str:
    """A URL up to its path. Filling parameters into the rest cannot change the host that it reaches."""
    origin = re.match(r"[^/]*//[^/?#]*", url)
    return origin[0] if origin else url


@lru_cache(maxsize=4096)
def is_url(url: str) -> bool:
    """Whether a URL has a host, and a port that can be used."""
    try:
        return re.fullmatch(r"[\w.:-]+", host_of(url)) is not None and urlsplit(url).port != 0
    except ValueError:
        return False


class Hints(Model):
    """What MCP clients are told of an operation, in MCP's words. They enforce nothing."""

    destructive: bool | None = optional()
    """`false` says that a write only adds. It is not passed on for an operation whose risk is `DESTRUCTIVE`."""
    idempotent: bool | None = optional()
    """Repeating a call has no further effect."""
    open_world: bool | None = optional()
    """It deals with the world outside the tool, as a web search does."""


class Operation(Model):
    """One thing that a model can ask a tool to do."""

    name: OperationName
    """Unique within the tool."""
    wire_name: WireName | None = optional()
    """The name that models see, unique in the environment. `<slug>__<name>` unless set."""
    description: str = ""
    """What the model reads about it."""
    input_schema: JsonSchema = Field(default_factory=lambda: {"type": "object"})
    """JSON Schema (2020-12 or draft-07, local references only) for the arguments."""
    output_schema: JsonSchema | None = None
    """JSON Schema for the result."""
    scope: Scope | None = None
    """A scope that callers need besides the tool's `required_scopes`."""
    risk_level: Risk | None = None
    """Defaults to the tool's."""
    exposure: SetOf[Exposure] | None = optional()
    """What it exposes besides the tool's `exposure`."""
    hints: Hints | None = optional()
    """What MCP clients are told besides whether it writes."""
    upstream_name: Text | None = optional()
    """For `mcp_stdio` and `mcp_http`: the server's name for it, if that is not `name`."""
    http: HttpRequest | None = optional()
    """For `http_api`: the request to make. Without it the arguments are posted to the endpoint as JSON."""
    args: list[str] | None = optional()
    """For `cli`: arguments that follow `config.args`. `{name}` stands for that argument of the call."""


class ToolFields(Model):
    """The fields that a tool's file and its row in a manifest share."""

    technical_name: Name
    """The tool's identity, unique in an environment. Bindings name it with `_` for `-`."""
    visible_name: Text
    """The name shown to people."""
    description: str = ""
    """What the tool is for. Models read it."""
    type: ToolType
    """How the tool is run."""
    transport: Transport | None = optional()
    """`command` for `mcp_stdio` and `cli`, none for `function`, and for the other types how a call proves itself."""
    endpoint: Url | None = None
    """The URL of a network tool. For `webhook_in`, where deliveries are forwarded."""
    command: Text | None = None
    """The program of an `mcp_stdio` or `cli` tool. Its arguments go in `config.args`."""
    config: Config = Field(default_factory=Config)
    """Arguments, headers, authentication and the SQL policy. Never secrets."""
    parameters: dict[ParameterName, Parameter] = {}
    """Values that each binding fills, used as `{params.NAME}` in `endpoint` and `config`."""
    state: State = "active"
    """`deprecated` starts the migration window. `disabled` stops every major at once, until it is taken out."""
    state_reason: str | None = None
    """Why. Needed to go straight from `active` to `disabled`."""
    operations: list[Operation] = []
    """The tool's contract."""
    disabled_operations: SetOf[OperationName] = []
    """Operations switched off at once, in every major."""
    required_scopes: SetOf[Scope] = []
    """Scopes that every operation needs."""
    risk_level: Risk
    """The default for its operations. A reading tool has only reading operations."""
    fixed_arguments: FixedByOperation | None = optional()
    """Operation, or `"*"` for all that declare the argument → argument → the value that the runtime sets it to."""
    exposure: SetOf[Exposure] | None = optional()
    """`private`: results must not leave. `untrusted`: outsiders write results. `outbound`: outsiders see arguments."""
    timeout_ms: Positive
    """How long a call may take, in milliseconds."""
    retry_policy: RetryPolicy = Field(default_factory=RetryPolicy)
    """How a failed call is repeated. One attempt by default."""
    idempotency_header: HeaderName | None = optional()
    """The header in which each write carries a key, which stays the same when that call is sent again."""
    receives_caller: bool = Field(default=False, exclude_if=not_)
    """Tell the tool the caller and the organisation of each call."""
    connection_per_caller: bool = Field(default=True, exclude_if=bool)
    """Give each caller its own connection to an MCP server. With `false`, an organisation's callers share one."""
    audit_policy: AuditPolicy = Field(default_factory=AuditPolicy)
    """What is recorded. By default calls are, and their contents are not."""
    requires_human_confirmation: bool | None = None
    """If set, holds for every operation. Otherwise true for operations from `WRITE` up."""
    required_env_vars: SetOf[Variable] = []
    """Names of the variables that the tool needs, never their values."""
    network_restrictions: NetworkRestrictions = Field(default_factory=NetworkRestrictions)
    """Hosts that calls may reach, and senders that may deliver."""
    filesystem_restrictions: FilesystemRestrictions = Field(default_factory=FilesystemRestrictions)
    """Paths open to a command."""
    execution_restrictions: ExecutionRestrictions = Field(default_factory=ExecutionRestrictions)
    """CPU, memory and network limits for a command."""
    breaking_changes: list[Text] = []
    """Notes on breaks that no schema shows. A new entry forces a major version."""

    @property
    def slug(self) -> str:
        return slug_of(self.technical_name)

    def operation(self, name: str) -> Operation | None:
        return next((operation for operation in self.operations if operation.name == name), None)

    def wire_name_of(self, operation: Operation) -> str:
        return operation.wire_name or wire_name(self.technical_name, operation.name)

    def exposure_of(self, operation: Operation) -> list[Exposure] | None:
        """None if neither the operation nor the tool states any."""
        return joint_exposure(self.exposure, operation.exposure)

    def parameter_values(self, given: Mapping[str, str]) -> dict[str, str]:
        """A binding's values for this tool's parameters, with defaults. One that has neither is left out."""
        values = {name: given.get(name, parameter.default) for name, parameter in self.parameters.items()}
        return {name: value for name, value in values.items() if value is not None}


class PreviousVersion(Model):
    """Changes to a deprecated major. Wiring given here replaces that major's own; `config` merges."""

    sunset: Time | None = None
    """The date that replaces its window."""
    state: Literal["deprecated", "disabled"] | None = None
    """`disabled` stops this major at once, until it is taken out."""
    state_reason: str | None = None
    """Why."""
    type: ToolType | None = None
    """How that major is run."""
    transport: Transport | None = None
    """How its calls prove themselves."""
    endpoint: Url | None = None
    """Where that major is served."""
    command: Text | None = None
    """The program that serves it."""
    config: Config | None = None
    """Merged into its `config`. The SQL policy is a guardrail, and cannot be set here."""
    required_env_vars: SetOf[Variable] | None = None
    """The variables that it needs."""
    timeout_ms: Positive | None = None
    """How long its calls may take."""
    retry_policy: RetryPolicy | None = None
    """How its failed calls are repeated."""

    def wiring(self) -> dict[str, Any]:
        return {name: value for name, value in self if value is not None and not name.startswith(("sunset", "state"))}


class Adopted(Model):
    """Identity from an earlier system, read only when the tool first appears."""

    version: Version | None = None
    """The version to start from."""
    id: Uuid | None = None
    """The id to keep for that major."""
    created_at: Time | None = None
    """When the tool was created."""
    created_by: str | None = None
    """Who created it."""


class Tool(ToolFields):
    """A tool as its file defines it, in one environment."""

    owner: Text | None = optional()
    """Who answers for the tool, such as a team or an address. The plan and the catalog show it."""
    sunset: Time | None = None
    """With `state: deprecated`, the date that replaces the migration window."""
    previous_versions: dict[Major, PreviousVersion] = {}
    """Major → a sunset, `state: disabled` or new wiring for that deprecated major."""
    adopted: Adopted | None = None
    """The version, id and origin that the tool had in an earlier system."""

    def risk_of(self, operation: Operation) -> Risk:
        return operation.risk_level or self.risk_level

    def confirms(self, risk: Risk) -> bool:
        """Whether an operation of this risk needs the user's confirmation."""
        return writes(risk) if self.requires_human_confirmation is None else self.requires_human_confirmation
