"""What one binding gives on one major of its tool. Nothing here depends on the call, so it is worked out once."""

from dataclasses import dataclass
from datetime import datetime

from pydantic import ValidationError

from registry_compiler.model.base import format_time
from registry_compiler.model.guardrails import writes
from registry_compiler.model.manifest import BindingRow, CredentialRow, ToolRow
from registry_compiler.model.sql_policy import SqlPolicy
from registry_compiler.model.tool import host_of
from registry_compiler.model.wiring import Config, fill
from registry_compiler.runtime.rows import Action, Major, Raw, Rows, Unreadable, parse
from registry_compiler.schema import fits, matcher


@dataclass(slots=True)
class Access:
    """Each part is None when it could not be read, and then `closed` or `unreadable` says why."""

    major: Major | None = None
    binding: BindingRow | None = None
    credential: CredentialRow | None = None
    tool: ToolRow | None = None
    """With the binding's parameters filled in."""
    actions: dict[str, Action] | None = None
    closed: str | None = None
    unreadable: str | None = None

    def closed_at(self, now: datetime) -> str | None:
        """Why no call can pass, whatever the rows go on to say."""
        if self.major is not None and (sunset := self.major.sunset_at) is not None and now >= sunset:
            return f"{self.major} is disabled: it reached its sunset at {format_time(sunset)}"
        return self.closed

    def action(self, name: str) -> Action | None:
        """The operation, if the binding covers it."""
        if self.binding is None or self.actions is None or (action := self.actions.get(name)) is None:
            return None
        return action if self.binding.covers(name, action.row.risk_level) else None


class Permission:
    """One operation that a binding covers, with what every call asks of it worked out."""

    def __init__(self, tool: ToolRow, action: Action, binding: BindingRow, credential: CredentialRow | None) -> None:
        if tool.sql_policy is not None and not writes(action.row.risk_level):
            # One policy serves all of a tool's operations, and a reading one must not be a way round approval.
            tool = tool.model_copy(update={"sql_policy": tool.sql_policy.reading_only()})
        self.tool, self.action, self.binding, self.credential = tool, action, binding, credential
        self.operation = action.row
        self.needs_approval = binding.accessClass == "write" and binding.approval != "none"
        self.rate_limit = binding.constraints.rateLimitPerHour
        self.rate_key = f"{binding.org}/{binding.toolSlug}/{binding.accessClass}"
        declared = tool.sql_policy.profiles if tool.sql_policy else []
        allowed = binding.constraints.allowedProfiles
        # A binding that names no SQL profile gets one only where there is no choice.
        self.profiles = {
            profile.profile: profile
            for profile in declared
            if (len(declared) == 1 if allowed is None else profile.profile in allowed)
        }

    @property
    def is_usable(self) -> bool:
        """False when no arguments could pass."""
        return self.action.row.input_schema is not False and (self.tool.sql_policy is None or bool(self.profiles))


def deprecation(tool: ToolRow) -> str | None:
    if tool.state != "deprecated":
        return None
    end = f" and stops working at {format_time(tool.sunset_at)}" if tool.sunset_at else ""
    return f"{tool.technical_name} {tool.version} is deprecated{end}{_because(tool.state_reason)}"


def _because(reason: object) -> str:
    return f": {reason}" if reason else ""


def access_of(rows: Rows, raw: Raw, asked: int | None, environment: str) -> Access:
    """`raw` is a binding, and `asked` the major that the call names."""
    access = Access()
    org, slug = raw["org"], raw["toolSlug"]
    number = raw["major"] if asked is None and type(raw.get("major")) is int else asked
    if number is not None:
        access.major = rows.tools.get(slug, {}).get(number)
        if access.major is None:
            access.closed = f"{slug} has no major version {number!r}"
        elif access.major.raw.get("state") == "disabled":
            access.closed = f"{access.major} is disabled{_because(access.major.raw.get('state_reason'))}"
    try:
        access.binding = binding = parse(BindingRow, raw, f"the binding of {slug}", environment)
        if access.major is None:
            return access
        first, last = binding.pinned_major, binding.major
        if first is not None and asked is not None and asked != last and not first <= asked <= last:
            span = f"major {last}" if first == last else f"majors {first} to {last}"
            access.closed = f"the binding of {slug} is pinned to {span}, so a call cannot ask for {asked}"
        access.tool, access.actions = access.major.read()
        if access.tool.parameters:
            access.closed = access.closed or _unfit_parameter(access.tool, binding)
            access.tool = _filled(access.tool, binding)
            access.closed = access.closed or _unfit_endpoint(access.tool)
        if binding.credentialRef is not None:
            credential = rows.credentials.get((org, binding.credentialRef))
            if credential is None:
                raise Unreadable(f"the credential for {slug} is not in the manifest")
            access.credential = parse(CredentialRow, credential, f"the credential for {slug}", environment)
    except Unreadable as error:
        access.unreadable = f"this runtime cannot read what the call depends on: {error}; upgrade registry-compiler"
    return access


def _unfit_parameter(tool: ToolRow, binding: BindingRow) -> str | None:
    """The compiler checks parameters against the major that serves a binding, but a call may ask for another."""
    values = tool.parameter_values(binding.parameters)
    for name, parameter in tool.parameters.items():
        if matcher(parameter.pattern) is None:
            raise Unreadable(f"the pattern of the parameter {name} cannot be compiled")
        if not fits(parameter.pattern, values.get(name)):
            return (
                f"the binding has no value for the parameter {name} that {tool.technical_name} {tool.version} accepts"
            )
    return None


def _unfit_endpoint(tool: ToolRow) -> str | None:
    if tool.endpoint is None or tool.network_restrictions.permits(host_of(tool.endpoint)):
        return None
    return f"the binding's parameters put the endpoint of {tool.technical_name} {tool.version} off its egress allowlist"


def _filled(tool: ToolRow, binding: BindingRow) -> ToolRow:
    values = tool.parameter_values(binding.parameters)
    try:
        config = Config.model_validate(fill(tool.config.model_dump(), values))
        policy = tool.sql_policy and SqlPolicy.model_validate(fill(tool.sql_policy.model_dump(), values))
    except ValidationError:
        raise Unreadable(f"the config of {tool.technical_name} is not valid with the binding's parameters") from None
    return tool.model_copy(update={"endpoint": fill(tool.endpoint, values), "config": config, "sql_policy": policy})
