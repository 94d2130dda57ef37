"""Rules that judge a binding: alone, with its organisation's credentials, and with the tool that serves it."""

from collections.abc import Iterator, Mapping

from registry_compiler.diagnostics import Finding, Severity, closest, did_you_mean, listing, rule
from registry_compiler.model.binding import Binding, Credential
from registry_compiler.model.guardrails import writes
from registry_compiler.model.tool import Tool, is_url
from registry_compiler.model.wiring import fill
from registry_compiler.rules import schemas, tools
from registry_compiler.schema import fits
from registry_compiler.source import secrets

# Organisation → id → credential.
Credentials = Mapping[str, Mapping[str, Credential]]


@rule("write-without-approval", Severity.ERROR, policy=True)
def write_without_approval(binding: Binding) -> Iterator[Finding]:
    """Each call of a write binding waits for an expert, unless the registry's settings say that it need not."""
    if binding.approval == "none":
        fix = "delete this line, or lower write-without-approval under rules in registry.yaml"
        yield Finding("writes would run without an expert's approval", ("approval",), fix)


@tools.secret_in_file.also
def secret_parameter(binding: Binding) -> Iterator[Finding]:
    yield from map(tools.secret_finding, secrets.find(binding.parameters, (), ("parameters",)))


@rule("unknown-credential", Severity.ERROR)
def unknown_credential(binding: Binding, org: str, credentials: Credentials) -> Iterator[Finding]:
    """`credentialRef` must be listed in the organisation's own credentials file."""
    ref = binding.credentialRef
    if ref and ref not in credentials.get(org, ()) and not any(ref in held for held in credentials.values()):
        fix = did_you_mean(ref, credentials.get(org, ()), f"add it to credentials/{org}.yaml")
        yield Finding(f"{org} has no credential {ref}", ("credentialRef",), fix)


@rule("foreign-credential", Severity.ERROR)
def foreign_credential(binding: Binding, org: str, credentials: Credentials) -> Iterator[Finding]:
    """One organisation would act with another's secret."""
    ref = binding.credentialRef
    if ref and ref not in credentials.get(org, ()):
        for owner in (owner for owner, held in credentials.items() if ref in held):
            fix = f"use one from credentials/{org}.yaml"
            yield Finding(f"this credential belongs to {owner}, not to {org}", ("credentialRef",), fix)


@rule("nango-credential", Severity.ERROR)
def nango_credential(binding: Binding, org: str, credentials: Credentials) -> Iterator[Finding]:
    """A `nango` binding calls through the Nango connection that its credential names."""
    if binding.kind != "nango":
        return
    if binding.credentialRef is None:
        fix = f"add credentialRef with the id of a credential in credentials/{org}.yaml that has nango"
        yield Finding("a nango binding needs a Nango credential", ("kind",), fix)
    elif (credential := credentials.get(org, {}).get(binding.credentialRef)) and credential.nango is None:
        fix = "give that credential nango: {providerConfigKey, connectionId}, or use kind: bespoke"
        yield Finding("this credential names no Nango connection", ("credentialRef",), fix)


@rule("unknown-operation", Severity.ERROR)
def unknown_operation(binding: Binding, tool: Tool) -> Iterator[Finding]:
    """The name matches no operation, so it allows or disables nothing."""
    for name in binding.constraints.allowedOps or ():
        if tool.operation(name) is None:
            names = [operation.name for operation in tool.operations]
            otherwise = f"use one of {listing(names)}; to keep one that was removed, pin its major" if names else ""
            fix = did_you_mean(name, names, otherwise or "declare it under the tool's operations")
            yield Finding(f"{tool.technical_name} has no operation {name!r}", ("constraints", "allowedOps", name), fix)


@rule("write-in-read-binding", Severity.ERROR)
def write_in_read_binding(binding: Binding, tool: Tool) -> Iterator[Finding]:
    """A read binding never allows a writing operation, so listing one is a mistake in one of the two."""
    for name in (binding.accessClass == "read" and binding.constraints.allowedOps) or ():
        if (operation := tool.operation(name)) and writes(risk := tool.risk_of(operation)):
            fix = "move it to a binding with accessClass: write"
            yield Finding(f"{name} is {risk}, but this binding only reads", ("constraints", "allowedOps", name), fix)


@rule("sql-profile", Severity.ERROR)
def sql_profile(binding: Binding, tool: Tool) -> Iterator[Finding]:
    """A binding names the SQL profiles that it may use, so that a new profile is granted to nobody by default."""
    known = [profile.profile for profile in tool.config.allowed_connection_profiles or ()]
    allowed = binding.constraints.allowedProfiles
    if allowed is None and len(known) > 1:
        fix = f"add constraints.allowedProfiles with some of: {listing(known)}"
        yield Finding(f"{tool.technical_name} has several SQL profiles", ("constraints", "allowedProfiles"), fix)
    for name in allowed or ():
        if name not in known:
            fix = did_you_mean(name, known, "" if known else "delete allowedProfiles")
            at = ("constraints", "allowedProfiles", name)
            yield Finding(f"{tool.technical_name} has no SQL profile {name!r}", at, fix)


@tools.unknown_parameter.also
def unknown_parameter(binding: Binding, tool: Tool) -> Iterator[Finding]:
    for name in binding.parameters:
        if name not in tool.parameters:
            fix = did_you_mean(name, tool.parameters, "delete it, or declare it under the tool's parameters")
            yield Finding(f"{tool.technical_name} has no parameter {name!r}", ("parameters", name), fix, on_key=True)


@rule("missing-parameter", Severity.ERROR)
def missing_parameter(binding: Binding, tool: Tool) -> Iterator[Finding]:
    """The tool's wiring needs a value from each binding."""
    misspelt = binding.parameters.keys() - tool.parameters.keys()
    for name, parameter in tool.parameters.items():
        if parameter.default is None and name not in binding.parameters and not closest(name, misspelt):
            fix = f"add parameters: {{{name}: VALUE}}"
            yield Finding(f"{tool.technical_name} needs the parameter {name!r}", ("parameters", name), fix)


@schemas.invalid_pattern.also
def invalid_parameter(binding: Binding, tool: Tool) -> Iterator[Finding]:
    for name, value in binding.parameters.items():
        if (parameter := tool.parameters.get(name)) and not fits(parameter.pattern, value):
            yield Finding(f"{name} does not match {parameter.pattern}", ("parameters", name), "change the value")


@tools.endpoint_not_allowed.also
def endpoint_not_allowed(binding: Binding, tool: Tool) -> Iterator[Finding]:
    if not binding.parameters or any(invalid_parameter.find(binding, tool)):
        return
    values = tool.parameter_values(binding.parameters)
    at = ("parameters", next((name for name in binding.parameters if name in (tool.endpoint or "")), ""))
    if tool.endpoint and len(values) == len(tool.parameters) and not is_url(fill(tool.endpoint, values)):
        yield Finding("with these parameters the endpoint is not a URL", at, "change the value")
        return
    for _, host in set(tools.hosts(tool, values)) - set(tools.hosts(tool, tool.parameter_values({}))):
        if not tool.network_restrictions.permits(host):
            fix = f"change the value, or add the host to the egress allowlist of {tool.technical_name}"
            yield Finding(f"with these parameters calls go to {host}, which is not on the egress allowlist", at, fix)


ALONE = (write_without_approval, secret_parameter)
WITH_CREDENTIALS = (unknown_credential, foreign_credential, nango_credential)
WITH_TOOL = (
    *(unknown_operation, write_in_read_binding, sql_profile),
    *(unknown_parameter, missing_parameter, invalid_parameter, endpoint_not_allowed),
)
