"""Rules that need to know which majors a tool has."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from registry_compiler.diagnostics import Check, Finding, Severity, did_you_mean, listing, rule
from registry_compiler.ledger.history import ToolHistory
from registry_compiler.ledger.served import rewired, served
from registry_compiler.model.binding import Binding
from registry_compiler.model.tool import Tool
from registry_compiler.model.wiring import SQL_KEYS
from registry_compiler.rules import bindings, sql, tools


@rule("unknown-tool", Severity.ERROR)
def unknown_tool(binding: Binding, missing_in: list[str] | None, suggest: Callable[[str], str]) -> Iterator[Finding]:
    """A binding names a tool that has, or once had, a row in each of the binding's environments."""
    if missing_in is None:
        yield Finding(f"no tool has the slug {binding.toolSlug!r}", ("toolSlug",), suggest(binding.toolSlug))
    for environment in missing_in or ():
        fix = f"add {environment} to the tool's environment, or take it out here"
        yield Finding(f"{binding.toolSlug} is not in {environment}", ("environment", environment), fix)


@rule("unknown-major", Severity.ERROR)
def unknown_major(binding: Binding, entry: ToolHistory, environment: str) -> Iterator[Finding]:
    """A pin names a major that the tool has, and `previous_versions` one that a later major has replaced."""
    if binding.major is not None and entry.row(binding.major) is None:
        fix = f"use one of {listing(row.major for row in entry.rows)}; each environment counts its own majors"
        yield Finding(f"{binding.toolSlug} has no major {binding.major} in {environment}", ("major",), fix)


@unknown_major.also
def unknown_previous_major(tool: Tool, entries: list[ToolHistory]) -> Iterator[Finding]:
    previous = sorted({row.major for entry in entries for row in entry.rows[:-1]})
    for major in tool.previous_versions:
        if int(major) not in previous:
            fix = f"use one of {listing(previous)}" if previous else "delete it: no break has made a second major"
            yield Finding(f"{major} is not a previous major", ("previous_versions", major), fix, on_key=True)


@rule("binding-to-disabled", Severity.WARNING)
def binding_to_disabled(binding: Binding, entry: ToolHistory) -> Iterator[Finding]:
    """Every call through the binding is refused. Time alone can bring this about, so it is never an error."""
    row = entry.serving(binding)
    if row and row.state == "disabled":
        why = f"reached its sunset on {row.sunset_at:%Y-%m-%d}" if row.retired else "is disabled"
        newest = entry.rows[-1]
        fix = (
            f"move the pin to {newest.major}"
            if newest.state != "disabled"
            else "delete the binding if that is for good"
        )
        at = "toolSlug" if binding.major is None else "major"
        yield Finding(f"major {row.major} of {row.tool.technical_name} {why}", (at,), fix)


@bindings.unknown_operation.also
def unknown_disabled_operation(tool: Tool, entries: list[ToolHistory]) -> Iterator[Finding]:
    rows = [row for entry in entries for row in entry.rows]
    known = {op.name for each in (tool, *(row.tool for row in rows)) for op in each.operations}
    # A retired row has dropped its operations, but the major that removed one remembers its name.
    known |= {name for row in rows for name in row.broke}
    for name in tool.disabled_operations:
        if name not in known:
            fix = did_you_mean(name, known, "delete it")
            yield Finding(f"no major has an operation {name!r}", ("disabled_operations", name), fix)


@tools.unused_sunset.also
def sunset_too_late(tool: Tool, entry: ToolHistory) -> Iterator[Finding]:
    row = entry.rows[-1]
    if row.retired and row.sunset_at and tool.sunset and tool.sunset > row.sunset_at:
        fix = "to bring it back as the next major, make it active for one release"
        yield Finding(f"the tool was disabled for good on {row.sunset_at:%Y-%m-%d}", ("sunset",), fix)


def rewiring(check: Check[[Tool]]) -> Check[[ToolHistory]]:
    """A tool's rule, applied to the wiring that `previous_versions` gives its live majors."""

    def find(entry: ToolHistory) -> Iterator[Finding]:
        for row in entry.rows[:-1]:
            if row.overlay and not row.retired:
                own = list(check.find(row.tool))
                for finding in check.find(rewired(row)):
                    if finding not in own:
                        yield replace(finding, at=("previous_versions", str(row.major), *finding.at))

    return check.also(find)


@rule("missing-state-reason", Severity.ERROR)
def missing_state_reason(tool: Tool, entry: ToolHistory) -> Iterator[Finding]:
    """Callers get no migration window, so they and the reviewer are owed the reason."""
    if tool.state == "disabled" and not (tool.state_reason or "").strip() and entry.rows[-1].abrupt:
        fix = "add state_reason, or use state: deprecated to give callers a window"
        yield Finding("the tool goes straight from active to disabled with no reason", ("state",), fix)


@rule("previous-version-unreachable", Severity.ERROR)
def previous_version_unreachable(tool: Tool, entry: ToolHistory) -> Iterator[Finding]:
    """Today's guardrails bind deprecated majors too, and must leave them able to work until their sunset."""
    for row in entry.rows[:-1]:
        if row.state == "disabled":
            continue
        old, way_out = served(row, entry), f"previous_versions: {{{row.major}: {{state: disabled}}}}"
        users = [b for b in entry.bindings().values() if any(each is row for each in entry.majors_of(b))]
        values = [old.parameter_values(given) for given in ({}, *(binding.parameters for binding in users))]
        for host in sorted({host for each in values for _, host in tools.hosts(old, each)}):
            if not old.network_restrictions.permits(host):
                keep = "keep the host on the list, " if row.tool.network_restrictions.permits(host) else ""
                fix = f"{keep}give that major an allowed endpoint under previous_versions, or stop it with {way_out}"
                message = f"{row.number} is still live, but may no longer reach {host}"
                yield Finding(message, ("network_restrictions", "egress_allowlist"), fix)
        policy = old.config.sql_policy()
        for operation in old.operations if policy and row.tool.config.sql_policy() is None else ():
            today, argument = tool.operation(operation.name), policy.argument if policy else ""
            if today and argument in sql.arguments_of(today) - sql.arguments_of(operation):
                message = f"{row.number} is still live, but its {operation.name} has no argument {argument!r} to guard"
                yield Finding(
                    message, ("config",), f"add the policy before renaming the argument, or stop it with {way_out}"
                )
        if policy and not policy.profiles:
            message = f"{row.number} is still live, but none of its SQL profiles is left"
            yield Finding(message, ("config", "allowed_connection_profiles"), f"keep one, or stop it with {way_out}")


@rule("guardrail-in-previous-version", Severity.ERROR)
def guardrail_in_previous_version(tool: Tool) -> Iterator[Finding]:
    """A deprecated major takes the stricter of its own SQL policy and today's; it cannot be given another."""
    for major, previous in tool.previous_versions.items():
        for key in sorted(SQL_KEYS & previous.config.model_fields_set) if previous.config else ():
            at = ("previous_versions", major, "config", key)
            yield Finding(f"{key} cannot be set for a previous major", at, "change the tool's own config", on_key=True)
