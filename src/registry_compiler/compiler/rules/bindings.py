"""Rules that judge a binding or grant: alone, and with the major that serves it."""

from collections.abc import Collection, Iterable, Iterator

from registry_compiler.analysis.json_schema import fits
from registry_compiler.compiler.ledger.history import ToolHistory
from registry_compiler.compiler.rules import schemas, tools
from registry_compiler.compiler.rules.subjects import BindingDefinition, ServedBinding
from registry_compiler.compiler.source import secrets
from registry_compiler.compiler.source.inlining import conditions_of
from registry_compiler.model.base import short_time
from registry_compiler.model.binding import ANY_OPERATION, Binding, names_operation
from registry_compiler.model.diagnostics import Finding, Severity, closest, did_you_mean, listing, rule
from registry_compiler.model.guardrails import writes
from registry_compiler.model.tool import Tool, is_url, origin_of
from registry_compiler.model.wiring import fill
from registry_compiler.permissions import placeholders


@rule("write-without-approval", Severity.ERROR, configurable=True)
def write_without_approval(binding: Binding) -> Iterator[Finding]:
    """Each call of a write binding waits for an expert, unless the registry's settings say that it need not."""
    if binding.approval != "expert" and binding.accessClass == "write":
        lowered = f"write-without-approval: {{level: ignore, tools: [{binding.toolSlug}]}}"
        fix = f"delete this line, or first merge a change that puts `{lowered}` under rules in registry.yaml"
        which = "some writes" if binding.unless else "writes"
        yield Finding(f"{which} would run without an expert's approval", ("approval",), fix)


@tools.secret_in_file.also
def secret_parameter(binding: Binding) -> Iterator[Finding]:
    if binding.parameters:
        yield from map(tools.secret_finding, secrets.find(binding.parameters, (), ("parameters",)))


@rule("binding-expired", Severity.WARNING, never_an_error=True)
def binding_expired(subject: BindingDefinition) -> Iterator[Finding]:
    """It gives nothing any more, and stays in the manifest until it is deleted."""
    for placed in subject.definition.variants():
        expires = placed.value.expires
        if expires and expires <= subject.tree.now:
            yield placed.origin.finding(
                f"this expired at {short_time(expires)}", ("expires",), "delete it, or move the date"
            )


def operations_ever(histories: Iterable[ToolHistory]) -> set[str]:
    """The name of every operation that any major has had."""
    majors = [major for history in histories for major in history.majors]
    # A retired major has dropped its operations, but the major that removed one remembers its name.
    return {operation.name for each in majors for operation in each.tool.operations}.union(
        *(each.broke for each in majors)
    )


def _matching(pattern: str, names: Collection[str]) -> list[str]:
    if "*" not in pattern:
        return [pattern] if pattern in names else []
    return [name for name in names if names_operation([pattern], name)]


def _named(pattern: str) -> str:
    return f"that matches {pattern!r}" if "*" in pattern else repr(pattern)


@rule("unknown-operation", Severity.ERROR)
def unknown_operation(subject: ServedBinding) -> Iterator[Finding]:
    """The name matches no operation, so it allows, denies, limits or disables nothing."""
    tool, allowed = subject.tool, subject.binding.constraints.allowedOps
    names = [operation.name for operation in tool.operations] if allowed else []
    for name in allowed or ():
        if not _matching(name, names):
            otherwise = f"use one of {listing(names)}; to keep one that was removed, pin its major" if names else ""
            fix = did_you_mean(name, names, otherwise or "declare it under the tool's operations")
            message = f"{tool.technical_name} has no operation {_named(name)} in {listing(subject.environments)}"
            yield Finding(message, ("constraints", "allowedOps", name), fix)


@unknown_operation.also
def unknown_restricted_operation(subject: ServedBinding) -> Iterator[Finding]:
    binding, tool = subject.binding, subject.tool
    named = [(at, name, True) for at, name, _ in conditions_of(binding) if name != ANY_OPERATION]
    named += [(("approval", "budget", name), name, True) for name in binding.budget if name != ANY_OPERATION]
    named += [(("constraints", "deniedOps", name), name, False) for name in binding.constraints.deniedOps or ()]
    names = {operation.name for operation in tool.operations} if named else set()
    for at, name, on_key in named:
        if not _matching(name, names) and subject.histories and not _matching(name, operations_ever(subject.histories)):
            message = (
                f"no major of {tool.technical_name} in {listing(subject.environments)} has an operation {_named(name)}"
            )
            yield Finding(message, at, did_you_mean(name, names, "" if names else "delete it"), on_key)


@rule("write-in-read-binding", Severity.ERROR)
def write_in_read_binding(subject: ServedBinding) -> Iterator[Finding]:
    """A read binding never allows a writing operation, so listing one is a mistake in one of the two."""
    binding, tool = subject.binding, subject.tool
    allowed = binding.constraints.allowedOps if binding.accessClass == "read" else None
    risks = {each.name: tool.risk_of(each) for each in tool.operations} if allowed else {}
    for name in allowed or ():
        if (matched := _matching(name, risks)) and all(writes(risks[each]) for each in matched):
            message = f"{matched[0]} is {risks[matched[0]]}, but this binding only reads"
            yield Finding(message, ("constraints", "allowedOps", name), "move it to a binding with accessClass: write")


@rule("sql-profile", Severity.ERROR)
def sql_profile(subject: ServedBinding) -> Iterator[Finding]:
    """A binding names the SQL profiles that it may use, so that a new profile is granted to nobody by default."""
    tool, allowed = subject.tool, subject.binding.constraints.allowedProfiles
    known = [profile.profile for profile in tool.config.allowed_connection_profiles or ()]
    if allowed is None and len(known) > 1:
        fix = f"add constraints.allowedProfiles with some of: {listing(known)}"
        yield Finding(f"{tool.technical_name} has several SQL profiles", ("constraints", "allowedProfiles"), fix)
    for name in allowed or ():
        if name not in known:
            fix = did_you_mean(name, known, "" if known else "delete allowedProfiles")
            at = ("constraints", "allowedProfiles", name)
            yield Finding(f"{tool.technical_name} has no SQL profile {name!r}", at, fix)


@tools.unknown_parameter.also
def unknown_parameter(subject: ServedBinding) -> Iterator[Finding]:
    tool = subject.tool
    for name in subject.binding.parameters:
        # A binding may keep the parameters of the older majors that its callers can still name.
        if name not in tool.parameters and name not in _older_parameters(subject):
            fix = did_you_mean(name, tool.parameters, "delete it, or declare it under the tool's parameters")
            yield Finding(f"{tool.technical_name} has no parameter {name!r}", ("parameters", name), fix, on_key=True)


def _older_parameters(subject: ServedBinding) -> set[str]:
    histories, names = subject.tree.histories(subject.binding.toolSlug), set[str]()
    for history in (histories[name] for name in subject.environments if name in histories):
        serving = history.serving(subject.binding)
        for major in history.majors:
            if serving and (subject.binding.major or 0) <= major.major <= serving.major:
                names.update(major.tool.parameters)
    return names


@rule("missing-parameter", Severity.ERROR)
def missing_parameter(subject: ServedBinding) -> Iterator[Finding]:
    """The tool's wiring needs a value from each binding."""
    tool, given = subject.tool, subject.binding.parameters
    for name, parameter in tool.parameters.items():
        if parameter.default is None and name not in given:
            unknown = given.keys() - tool.parameters.keys()
            is_misspelt = unknown and closest(name, unknown - _older_parameters(subject))
            if not is_misspelt:
                fix = f"add parameters: {{{name}: VALUE}}"
                yield Finding(f"{tool.technical_name} needs the parameter {name!r}", ("parameters", name), fix)


@schemas.invalid_pattern.also
def invalid_parameter(subject: ServedBinding) -> Iterator[Finding]:
    for name, value in subject.binding.parameters.items():
        parameter = subject.tool.parameters.get(name)
        if parameter and not placeholders.known_in(value) and not fits(parameter.pattern, value):
            yield Finding(f"{name} does not match {parameter.pattern}", ("parameters", name), "change the value")


def fixed_parameters(tool: Tool, given: dict[str, str]) -> dict[str, str]:
    """The values that are the same for every organisation. A runtime judges the others once it has filled them in."""
    return {name: value for name, value in tool.parameter_values(given).items() if not placeholders.known_in(value)}


def _has_parameter_in_host(tool: Tool) -> bool:
    token_url = tool.config.auth and tool.config.auth.token_url
    return "{" in origin_of(tool.endpoint or "") or "{" in origin_of(token_url or "")


@tools.endpoint_not_allowed.also
def endpoint_not_allowed(subject: ServedBinding) -> Iterator[Finding]:
    tool, given = subject.tool, subject.binding.parameters
    if not given or not _has_parameter_in_host(tool) or any(invalid_parameter.find(subject)):
        return
    values = fixed_parameters(tool, given)
    at = ("parameters", next((name for name in given if name in (tool.endpoint or "")), ""))
    if tool.endpoint and len(values) == len(tool.parameters) and not is_url(fill(origin_of(tool.endpoint), values)):
        yield Finding("with these parameters the endpoint is not a URL", at, "change the value")
        return
    for place, host in tools.hosts(tool, values) if tool.network_restrictions.egress_allowlist is not None else ():
        # A host that is refused whatever the binding says is reported at the tool.
        if not tool.network_restrictions.permits(host) and (place, host) not in tools.hosts(
            tool, tool.parameter_values({})
        ):
            fix = f"change the value, or add the host to the egress allowlist of {tool.technical_name}"
            yield Finding(f"with these parameters calls go to {host}, which is not on the egress allowlist", at, fix)
