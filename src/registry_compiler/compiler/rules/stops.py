"""The rules that keep an override or another name from undoing an emergency stop."""

from collections.abc import Iterator
from typing import Any

from registry_compiler.compiler.rules.subjects import ToolDefinition, ToolInEnvironment
from registry_compiler.model.diagnostics import Finding, KeyPath, Severity, listing, rule
from registry_compiler.model.tool import Tool
from registry_compiler.permissions import Org
from registry_compiler.permissions.segments import TooManyCombinations


@rule("stop-overridden", Severity.ERROR)
def stop_overridden(subject: ToolDefinition) -> Iterator[Finding]:
    """An override replaces a top-level `state` or `disabled_operations`, so its environment keeps running."""
    definition, written = subject.definition, subject.definition.top_level or {}
    running: dict[tuple[KeyPath, str], list[str]] = {}
    for environment, placed in definition.overridden.items():
        if environment in (definition.environments or ()) and placed.value.state != "disabled":
            for stop in _undone_stops(written, placed.as_model):
                running.setdefault(stop, []).append(environment)
    for (at, what), environments in running.items():
        message = f"{what} keeps running in {listing(environments, 64)}, where an override replaces this"
        yield Finding(message, at, f"say the same under overrides for {listing(environments, 64)}, or use `halt`")


def _undone_stops(written: dict[str, Any], tool: Tool) -> Iterator[tuple[KeyPath, str]]:
    """What the top level stops and `tool`, with an override applied, does not. The top level may not be valid."""
    if written.get("state") == "disabled":
        yield ("state",), tool.technical_name
    switched_off = written.get("disabled_operations")
    for name in map(str, switched_off) if isinstance(switched_off, list) else ():
        if name not in tool.disabled_operations:
            yield ("disabled_operations", name), name
    previous = written.get("previous_versions")
    for major, entry in previous.items() if isinstance(previous, dict) else ():
        here = tool.previous_versions.get(major)
        if isinstance(entry, dict) and entry.get("state") == "disabled" and here and here.state != "disabled":
            yield ("previous_versions", major, "state"), f"major {major}"


@rule("halt-escaped", Severity.ERROR)
def halt_escaped(subject: ToolInEnvironment) -> Iterator[Finding]:
    """A halt holds for a name, so an operation that sends the same request under another name would undo it."""
    tool = subject.tool
    for operation, (halt, halted_tool, halted) in subject.tree.halted().escaped_by(subject.environment, tool):
        if _is_callable(subject, operation.name, halt.org):
            who = f" for {halt.org}" if halt.org else ""
            yield Finding(
                f"{operation.name} sends the same request as {halted.name} of {halted_tool.technical_name}, "
                f"which is halted{who}: {halt.reason}",
                ("operations", tool.operations.index(operation), "name"),
                "put it in disabled_operations until the halt is lifted",
                spares_released=True,
            )


def _is_callable(subject: ToolInEnvironment, operation: str, org: str | None) -> bool:
    """Whether anyone can call it, now or later, or else whether one organisation can."""
    slug = subject.tool.slug
    permissions = subject.tree.permissions(subject.environment, slug)
    try:
        examples = [each.example for each in subject.tree.segments(subject.environment, slug)]
    except TooManyCombinations:
        return True
    if org is not None:
        # An unlisted organisation may come with any labels.
        examples = [Org(org), *(Org(org, each.labels) for each in examples if each.labels)]
    return any(
        each.operation.name == operation for one in examples for each in permissions.of(one, slug, subject.tree.now)
    )
