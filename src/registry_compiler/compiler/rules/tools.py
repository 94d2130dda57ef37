"""Rules that judge one tool."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from registry_compiler.compiler.rules.subjects import ToolSchemas
from registry_compiler.compiler.source import secrets
from registry_compiler.model.allowlist import is_loopback
from registry_compiler.model.diagnostics import Finding, KeyPath, Severity, closest, did_you_mean, rule
from registry_compiler.model.guardrails import writes
from registry_compiler.model.tool import COMMAND_TYPES, Tool, host_of, is_url, origin_of
from registry_compiler.model.wiring import PLACEHOLDER, Config, fill


@rule("wrong-wiring", Severity.ERROR, fatal=True, rewired=True)
def wrong_wiring(tool: Tool) -> Iterator[Finding]:
    """A command needs `command` and that transport, a network tool `endpoint` and another, and a function neither."""
    runs_command = tool.type in COMMAND_TYPES
    needed = () if tool.type == "function" else ("transport", "command" if runs_command else "endpoint")
    transports = "command" if runs_command else "oauth, api, hmac or webhook"
    for key in ("transport", "endpoint", "command"):
        if key in needed and getattr(tool, key) is None:
            fix = f"add transport: {transports}" if key == "transport" else f"add {key}"
            yield Finding(f"a tool of type {tool.type} needs {key}", ("type",), fix)
        elif key not in needed and getattr(tool, key) is not None:
            yield Finding(f"a tool of type {tool.type} has no {key}", (key,), "delete it, or change type", on_key=True)
    if needed and tool.transport and runs_command != (tool.transport == "command"):
        yield Finding(f"transport {tool.transport} does not fit type {tool.type}", ("transport",), f"use {transports}")
    if tool.endpoint and not is_url(PLACEHOLDER.sub("1", tool.endpoint)):
        yield Finding("endpoint has no valid host and port", ("endpoint",), "write it as https://host:port/path")


@rule("command-with-arguments", Severity.ERROR, rewired=True)
def command_with_arguments(tool: Tool) -> Iterator[Finding]:
    """No shell splits `command`, so the whole text would be taken for a program's name."""
    if tool.command and re.match(r"[^\s/\\]+\s|.*\s-", tool.command):
        yield Finding("command holds more than a program's name", ("command",), "move the rest to config.args")


@rule("restriction-not-applicable", Severity.ERROR)
def restriction_not_applicable(tool: Tool) -> Iterator[Finding]:
    """Filesystem and execution limits bind only a command, and no limit binds a function. They would only look safe."""
    names = [] if tool.type in COMMAND_TYPES else ["filesystem_restrictions", "execution_restrictions"]
    for name in names + ["network_restrictions"] * (tool.type == "function"):
        if getattr(tool, name).model_dump(exclude_defaults=True):
            yield Finding(f"{name} cannot bind a tool of type {tool.type}", (name,), "delete it", on_key=True)


@rule("duplicate-operation", Severity.ERROR, fatal=True)
def duplicate_operation(tool: Tool) -> Iterator[Finding]:
    """A call names its operation, so two cannot share a name."""
    seen: Counter[str] = Counter()
    for index, operation in enumerate(tool.operations):
        seen[operation.name] += 1
        if seen[operation.name] > 1:
            yield Finding(f"{operation.name!r} is defined twice", ("operations", index, "name"), "rename or delete one")


@rule("writing-operation-in-reading-tool", Severity.ERROR)
def writing_operation(tool: Tool) -> Iterator[Finding]:
    """A reviewer who sees a reading tool must be able to trust that nothing in it writes."""
    for index, operation in enumerate(() if writes(tool.risk_level) else tool.operations):
        if writes(risk := tool.risk_of(operation)):
            yield Finding(
                f"{operation.name} is {risk}, but the tool is {tool.risk_level}",
                ("operations", index, "risk_level"),
                f"make the tool {risk}, and mark its reading operations {tool.risk_level}",
            )


def hosts(tool: Tool, parameters: dict[str, str]) -> Iterator[tuple[KeyPath, str]]:
    """Each host that calls go to, unless it depends on a parameter that has no value."""
    urls = {
        ("endpoint",): tool.endpoint,
        ("config", "auth", "token_url"): tool.config.auth and tool.config.auth.token_url,
    }
    for at, url in urls.items():
        if url and "{" not in (host := host_of(fill(origin_of(url), parameters))):
            yield at, host


@rule("endpoint-not-allowed", Severity.ERROR)
def endpoint_not_allowed(tool: Tool) -> Iterator[Finding]:
    """The gateway would refuse every call, since it may reach only the hosts on the egress allowlist."""
    for at, host in hosts(tool, tool.parameter_values({})):
        if host and not tool.network_restrictions.permits(host):
            fix = "add the host to network_restrictions.egress_allowlist"
            yield Finding(f"{host} is not on the egress allowlist", at, fix)


@rule("plain-http", Severity.WARNING, rewired=True)
def plain_http(tool: Tool) -> Iterator[Finding]:
    """Arguments, results and credentials would cross the network unencrypted."""
    if tool.endpoint and tool.endpoint.lower().startswith("http:") and not is_loopback(host_of(tool.endpoint)):
        yield Finding(f"{host_of(tool.endpoint)} is reached over plain http", ("endpoint",), "use https")


@rule("confirmation-off", Severity.WARNING)
def confirmation_off(tool: Tool) -> Iterator[Finding]:
    """A model could change or send something without its user being asked."""
    if tool.requires_human_confirmation is False:
        risky = [operation.name for operation in tool.operations if writes(tool.risk_of(operation))]
        if risky or (writes(tool.risk_level) and not tool.operations):
            yield Finding(
                f"confirmation is switched off for {risky[0] if risky else 'a tool'}, which writes",
                ("requires_human_confirmation",),
                "delete this line: writing operations then need confirmation, and reading ones do not",
            )


@rule("writing-method", Severity.WARNING)
def writing_method(tool: Tool) -> Iterator[Finding]:
    """A read binding would allow the request, with no approval and no confirmation."""
    for index, operation in enumerate(tool.operations):
        if (
            operation.http
            and operation.http.method in ("DELETE", "PUT", "PATCH")
            and not writes(tool.risk_of(operation))
        ):
            message = f"{operation.name} is {tool.risk_of(operation)}, but sends {operation.http.method}"
            yield Finding(message, ("operations", index, "http", "method"), "raise its risk_level to WRITE or above")


@rule("unused-sunset", Severity.WARNING)
def unused_sunset(tool: Tool) -> Iterator[Finding]:
    """`sunset` counts only while the tool is deprecated."""
    if tool.sunset and tool.state == "active":
        yield Finding("sunset has no effect on an active tool", ("sunset",), "add state: deprecated, or delete it")


@rule("misspelt-config-key", Severity.ERROR)
def misspelt_config_key(tool: Tool) -> Iterator[Finding]:
    """A near miss of a key that the product reads would pass through unread, and it may be a guardrail."""
    for at, key, meant in _unknown_config_keys(tool):
        if meant:
            yield Finding(f"config has no key {key!r}", at, meant, on_key=True)


@rule("unknown-config-key", Severity.WARNING)
def unknown_config_key(tool: Tool) -> Iterator[Finding]:
    """The key goes into the manifest for your own runtime, but nothing here checks or enforces it."""
    for at, key, meant in _unknown_config_keys(tool):
        if not meant:
            fix = "delete it, or set unknown-config-key: ignore under rules if your runtime reads it"
            yield Finding(f"nothing here reads the config key {key!r}", at, fix, on_key=True)


def _unknown_config_keys(tool: Tool) -> Iterator[tuple[KeyPath, str, str | None]]:
    configs: dict[KeyPath, Config | None] = {("config",): tool.config}
    configs |= {("previous_versions", major, "config"): old.config for major, old in tool.previous_versions.items()}
    for at, config in configs.items():
        for key in (config and config.model_extra) or ():
            meant = closest(key, Config.model_fields, cutoff=0.8)
            misplaced = key in Tool.model_fields and key.endswith(("_restrictions", "_policy", "_confirmation"))
            yield (*at, key), key, "move it out of config" if misplaced else meant and f"did you mean {meant!r}?"


def _strings(value: Any, at: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    if isinstance(value, str):
        yield at, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _strings(item, (*at, key))


@rule("unknown-parameter", Severity.ERROR, rewired=True)
def unknown_parameter(tool: Tool) -> Iterator[Finding]:
    """A parameter must be declared under the tool's `parameters`, which says what values it takes."""
    for at, text in _strings({"endpoint": tool.endpoint, "config": tool.config.model_dump()}, ()):
        for name in PLACEHOLDER.findall(text):
            if name not in tool.parameters:
                fix = did_you_mean(name, tool.parameters, f"declare {name} under parameters")
                yield Finding(f"the tool has no parameter {name!r}", at, fix)


@rule("parameter-in-schema", Severity.WARNING)
def parameter_in_schema(schemas: ToolSchemas) -> Iterator[Finding]:
    """Parameters are filled in `endpoint` and `config` only. In a schema `{params.x}` is plain text."""
    for place, schema in schemas.by_place.items() if b"{params." in schemas.json else ():
        for at, text in _strings(schema, place):
            if match := PLACEHOLDER.search(text):
                fix = "to limit an argument for each organisation, use constraints.arguments in its binding or grant"
                yield Finding(f"nothing fills {match[0]} in a schema", at, fix)


@rule("secret-in-file", Severity.ERROR)
def secret_in_file(tool: Tool) -> Iterator[Finding]:
    """Whoever can read the repository or a manifest could use it."""
    for at in secrets.secret_paths(tool):
        yield secret_finding(at)


def secret_finding(at: KeyPath) -> Finding:
    fix = "revoke it, keep the new one in a variable, and name that in required_env_vars or a credential"
    return Finding("this looks like a secret", at, fix)
