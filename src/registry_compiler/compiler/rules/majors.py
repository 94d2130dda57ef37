"""Rules that need to know which majors a tool has."""

from collections.abc import Iterator
from dataclasses import replace

from registry_compiler.compiler.ledger.history import MajorVersion
from registry_compiler.compiler.ledger.served import rewired, served
from registry_compiler.compiler.rules import bindings, sql, tools
from registry_compiler.compiler.rules.subjects import (
    BindingDefinition,
    BindingInHistory,
    ToolInEnvironment,
    ToolWithMajors,
)
from registry_compiler.compiler.source.partly_valid import valid_field
from registry_compiler.model.binding import ANY_OPERATION
from registry_compiler.model.diagnostics import CHECKS, Finding, Severity, did_you_mean, listing, rule
from registry_compiler.model.tool import Tool
from registry_compiler.model.wiring import SQL_KEYS


@rule("unknown-tool", Severity.ERROR)
def unknown_tool(subject: BindingDefinition) -> Iterator[Finding]:
    """A binding names a tool that has, or once had, a row in each of the binding's environments."""
    tree, slug, definition = subject.tree, subject.slug, subject.definition
    definitions = tree.snapshot.tools(slug)
    wanted = [name for name in definition.environments or () if name in tree.environments]
    undefined = [name for name in wanted if not any(each.within(name) for each in definitions)]
    if (definitions and not undefined) or not tree.knows_every_tool(slug):
        return
    if not valid_field(definition.variants()[0].value, "toolSlug"):
        return
    histories = tree.histories(slug)
    if not (definitions or histories):
        yield Finding(f"no tool has the slug {slug!r}", ("toolSlug",), tree.suggest_tool(slug))
        return
    for environment in undefined:
        if environment not in histories:
            fix = f"add {environment} to the tool's environment, or take it out here"
            yield Finding(f"{slug} is not in {environment}", ("environment", environment), fix)


@rule("unknown-major", Severity.ERROR)
def unknown_major(subject: BindingInHistory) -> Iterator[Finding]:
    """A pin names a major that the tool has, and `previous_versions` one that a later major has replaced."""
    binding, history = subject.binding, subject.history
    if binding.major is not None and history.major(binding.major) is None:
        fix = f"use one of {listing(each.major for each in history.majors)}; each environment counts its own majors"
        yield Finding(f"{binding.toolSlug} has no major {binding.major} in {subject.environment}", ("major",), fix)


@unknown_major.also
def unknown_previous_major(subject: ToolInEnvironment) -> Iterator[Finding]:
    if not subject.tool.previous_versions or subject.history is None:
        return
    previous = sorted({each.major for history in subject.histories_everywhere for each in history.majors[:-1]})
    for major in subject.tool.previous_versions:
        if int(major) not in previous:
            fix = f"use one of {listing(previous)}" if previous else "delete it: no break has made a second major"
            yield Finding(f"{major} is not a previous major", ("previous_versions", major), fix, on_key=True)


@rule("binding-to-disabled", Severity.WARNING, never_an_error=True)
def binding_to_disabled(subject: BindingInHistory) -> Iterator[Finding]:
    """Every call through the binding is refused. Time alone can bring this about, so it is never an error."""
    binding, newest = subject.binding, subject.history.newest
    major = subject.history.serving(binding)
    if major is None or major.state != "disabled":
        return
    why = f"reached its sunset on {major.sunset_at:%Y-%m-%d}" if major.retired else "is disabled"
    fix = "delete the binding if that is for good" if newest.state == "disabled" else f"move the pin to {newest.major}"
    if binding.major is None:
        yield Finding(f"{major.tool.technical_name} {why}", ("toolSlug",), fix)
    else:
        yield Finding(f"major {major.major} of {major.tool.technical_name} {why}", ("major",), fix)


@bindings.unknown_operation.also
def unknown_operation_in_tool(subject: ToolInEnvironment) -> Iterator[Finding]:
    """A tool may still disable an operation, or fix its arguments, that only another major has."""
    tool = subject.tool
    named = [("disabled_operations", name) for name in tool.disabled_operations]
    named += [("fixed_arguments", name) for name in tool.fixed_arguments or () if name != ANY_OPERATION]
    if all(tool.operation(name) for _, name in named) or subject.history is None:
        return
    known = {each.name for each in tool.operations} | bindings.operations_ever(subject.histories_everywhere)
    for field, name in named:
        if name not in known:
            message, fix = (
                f"no major in any environment has an operation {name!r}",
                did_you_mean(name, known, "delete it"),
            )
            yield Finding(message, (field, name), fix, on_key=field == "fixed_arguments")


@tools.unused_sunset.also
def sunset_too_late(subject: ToolInEnvironment) -> Iterator[Finding]:
    sunset = subject.tool.sunset
    if sunset and subject.tree.has_read(subject.tool.slug) and subject.history:
        newest = subject.history.newest
        if newest.retired and newest.sunset_at and sunset > newest.sunset_at:
            fix = "to bring it back as the next major, make it active for one release"
            yield Finding(f"the tool was disabled for good on {newest.sunset_at:%Y-%m-%d}", ("sunset",), fix)


@tools.wrong_wiring.also
def wiring_of_previous_majors(subject: ToolInEnvironment) -> Iterator[Finding]:
    """The findings of the rules marked `rewired`, on the wiring that `previous_versions` gives to live majors."""
    history = subject.history if subject.tool.previous_versions else None
    rewired_majors = [each for each in history.majors[:-1] if each.overlay and not each.retired] if history else []
    for major in rewired_majors:
        for check in (each for each in CHECKS[Tool] if each.rewired):
            own = list(check.find(major.tool))
            for finding in check.find(rewired(major)):
                if finding not in own:
                    yield replace(finding, rule=check.rule, at=("previous_versions", str(major.major), *finding.at))


@rule("missing-state-reason", Severity.ERROR)
def missing_state_reason(subject: ToolInEnvironment) -> Iterator[Finding]:
    """Callers get no migration window, so they and the reviewer are owed the reason."""
    tool = subject.tool
    if (
        tool.state == "disabled"
        and not (tool.state_reason or "").strip()
        and subject.history
        and subject.history.newest.abrupt
    ):
        fix = "add state_reason, or use state: deprecated to give callers a window"
        yield Finding("the tool goes straight from active to disabled with no reason", ("state",), fix)


@rule("previous-version-unreachable", Severity.ERROR)
def previous_version_unreachable(subject: ToolWithMajors) -> Iterator[Finding]:
    """Today's guardrails bind deprecated majors too, and must leave them able to work until their sunset."""
    for major in subject.history.majors[:-1]:
        if major.state != "disabled":
            way_out = f"stop it with previous_versions: {{{major.major}: {{state: disabled}}}}"
            yield from _cut_off_hosts(subject, major, way_out)
            yield from _unguardable_sql(subject, major, way_out)


def _cut_off_hosts(subject: ToolWithMajors, major: MajorVersion, way_out: str) -> Iterator[Finding]:
    history, old = subject.history, served(major, subject.history)
    given: list[dict[str, str]] = [{}]
    for binding in (*history.held().values(), *history.granted().values()) if old.parameters else ():
        serving = history.serving(binding)
        if serving and (binding.major or 0) <= major.major <= serving.major:
            given.append(binding.parameters)
    for host in sorted({host for each in given for _, host in tools.hosts(old, bindings.fixed_parameters(old, each))}):
        if not old.network_restrictions.permits(host):
            keep = "keep the host on the list, " if major.tool.network_restrictions.permits(host) else ""
            fix = f"{keep}give that major an allowed endpoint under previous_versions, or {way_out}"
            message = f"{major.number} is still live, but may no longer reach {host}"
            yield Finding(message, ("network_restrictions", "egress_allowlist"), fix)


def _unguardable_sql(subject: ToolWithMajors, major: MajorVersion, way_out: str) -> Iterator[Finding]:
    old = served(major, subject.history)
    policy = old.config.sql_policy()
    if policy is None:
        return
    for operation in old.operations if major.tool.config.sql_policy() is None else ():
        today = subject.tool.operation(operation.name)
        if today and policy.argument in sql.arguments_of(today) - sql.arguments_of(operation):
            message = (
                f"{major.number} is still live, but its {operation.name} has no argument {policy.argument!r} to guard"
            )
            yield Finding(message, ("config",), f"add the policy before renaming the argument, or {way_out}")
    if not policy.profiles:
        message = f"{major.number} is still live, but none of its SQL profiles is left"
        yield Finding(message, ("config", "allowed_connection_profiles"), f"keep one, or {way_out}")


@rule("guardrail-in-previous-version", Severity.ERROR)
def guardrail_in_previous_version(tool: Tool) -> Iterator[Finding]:
    """A deprecated major takes the stricter of its own SQL policy and today's; it cannot be given another."""
    for major, previous in tool.previous_versions.items():
        for key in sorted(SQL_KEYS & previous.config.model_fields_set) if previous.config else ():
            at = ("previous_versions", major, "config", key)
            yield Finding(f"{key} cannot be set for a previous major", at, "change the tool's own config", on_key=True)
