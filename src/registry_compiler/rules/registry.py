"""Rules that look across files: settings, names that must be unique, environments and credentials."""

from collections.abc import Collection, Iterator
from typing import Any

from registry_compiler.diagnostics import RULES, Finding, KeyPath, Severity, did_you_mean, rule
from registry_compiler.model.binding import Binding, Credential
from registry_compiler.model.settings import Settings
from registry_compiler.model.tool import Tool, wire_name
from registry_compiler.rules import tools
from registry_compiler.source import secrets
from registry_compiler.source.definition import Definition, Origin, Placed


def _where(origin: Origin) -> str:
    return origin.document.path + (f", entry {int(origin.at[0]) + 1}" if origin.at else "")


@rule("unknown-rule", Severity.ERROR)
def unknown_rule(settings: Settings) -> Iterator[Finding]:
    """`rules` sets the severity of policy rules. The others keep a manifest sound, and are always errors."""
    for name in settings.rules:
        if name not in RULES:
            fix = did_you_mean(name, [each.id for each in RULES.values() if each.policy])
            yield Finding(f"there is no rule {name!r}", ("rules", name), fix, on_key=True)
        elif not RULES[name].policy and settings.rules[name] != "error":
            yield Finding(f"{name} is not a policy rule", ("rules", name), "delete this line", on_key=True)


@rule("duplicate-settings", Severity.ERROR)
def duplicate_settings(first: str) -> Iterator[Finding]:
    """Only one settings file would be read."""
    yield Finding(f"the settings are also in {first}", (), "keep one of the two files")


@rule("unknown-environment", Severity.ERROR)
def unknown_environment(definition: Definition[Any], known: Collection[str]) -> Iterator[Finding]:
    """Only the environments in the settings get a manifest."""
    for key, names in (("environment", definition.environments or ()), ("overrides", definition.overridden)):
        for name in names:
            if name not in known:
                fix = did_you_mean(name, known, f"use one of {', '.join(known)}, or add it in registry.yaml")
                on_key = key == "overrides"
                yield Finding(f"there is no environment {name!r}", (key, name), fix, on_key)


@rule("unused-override", Severity.WARNING)
def unused_override(definition: Definition[Any], known: Collection[str]) -> Iterator[Finding]:
    """An override does not add its environment: only `environment` does."""
    for name in definition.overridden:
        if name in known and definition.environments and name not in definition.environments:
            fix = f"add {name} to environment, or delete the override"
            yield Finding(f"the override for {name} is not used", ("overrides", name), fix, on_key=True)


@rule("shared-adopted-id", Severity.WARNING)
def shared_adopted_id(definition: Definition[Tool]) -> Iterator[Finding]:
    """An id names one row, so a table that holds several environments cannot take it twice."""
    tools_by_environment = filter(None, map(definition.within, definition.environments or ()))
    ids = [adopted.id for placed in tools_by_environment if (adopted := placed.value.adopted) and adopted.id]
    if len(set(ids)) < len(ids):
        fix = "move the id under overrides, for the environment that had it"
        yield Finding("several environments adopt this id", ("adopted", "id"), fix)


@rule("duplicate-adopted-id", Severity.ERROR)
def duplicate_adopted_id(tool: Tool, taken: dict[str, str]) -> Iterator[Finding]:
    """Two rows of one manifest would have the same id."""
    if tool.adopted and tool.adopted.id and taken.setdefault(tool.adopted.id, tool.slug) != tool.slug:
        yield Finding(f"{taken[tool.adopted.id]} adopts this id too", ("adopted", "id"), "delete it from the copy")


@rule("duplicate-tool", Severity.ERROR)
def duplicate_tool(tool: Tool, first: Placed[Tool]) -> Iterator[Finding]:
    """A name is a tool's identity in an environment."""
    if tool.technical_name == first.value.technical_name:
        message = f"{tool.technical_name} is also defined in {_where(first.origin)}"
        yield Finding(message, ("technical_name",), "rename one, or give them different environments")


@rule("slug-collision", Severity.ERROR)
def slug_collision(tool: Tool, first: Placed[Tool]) -> Iterator[Finding]:
    """A binding names a tool by its slug, in which `-` and `_` are the same."""
    if tool.technical_name != first.value.technical_name:
        message = f"{first.value.technical_name} in {_where(first.origin)} has the same slug, {tool.slug}"
        yield Finding(message, ("technical_name",), "rename one")


@rule("wire-name-collision", Severity.ERROR)
def wire_name_collision(tool: Tool, taken: dict[str, tuple[str, str]]) -> Iterator[Finding]:
    """A model calls an operation by its wire name, in which `.` is `_`."""
    for index, operation in enumerate(tool.operations):
        own = (tool.slug, operation.name)
        # The derived name stays callable beside a name of the operation's own.
        names = {wire_name(tool.technical_name, operation.name): "name"}
        names |= {operation.wire_name: "wire_name"} if operation.wire_name else {}
        for name, field in names.items():
            if (other := taken.setdefault(name, own)) != own:
                message = f"{operation.name} and {other[1]} of {other[0]} share the wire name {name}"
                yield Finding(message, ("operations", index, field), "rename one")


@rule("duplicate-binding", Severity.ERROR)
def duplicate_binding(binding: Binding, org: str, first: Placed[Binding]) -> Iterator[Finding]:
    """An organisation holds at most one read and one write binding of a tool in an environment."""
    if binding.accessClass == first.value.accessClass:
        message = f"{org} already has a {binding.accessClass} binding of {binding.toolSlug}, in {_where(first.origin)}"
        yield Finding(message, ("toolSlug",), "join the two, or give them different environments")


@rule("pins-differ", Severity.ERROR)
def pins_differ(binding: Binding, org: str, first: Placed[Binding]) -> Iterator[Finding]:
    """An organisation's read and write bindings of a tool are written against one contract."""
    if binding.accessClass != first.value.accessClass and binding.major != first.value.major:
        message = f"the {first.value.accessClass} binding of {org}, in {_where(first.origin)}, has another pin"
        yield Finding(message, ("major",), "give both the same major, or neither")


@rule("duplicate-credential", Severity.ERROR)
def duplicate_credential(credential: Credential, org: str, seen: set[tuple[str, str, str]]) -> Iterator[Finding]:
    """An organisation has one credential for each id, and one for each `integrationType`."""
    for field in ("id", "integrationType"):
        if (key := (org, field, getattr(credential, field))) in seen:
            yield Finding(f"{org} already has a credential with this {field}", (field,), "keep one of the two")
        seen.add(key)


@rule("shared-credential-id", Severity.WARNING)
def shared_credential_id(credential: Credential, org: str, owners: dict[str, str]) -> Iterator[Finding]:
    """A host application that looks a credential up by its id alone would mix up the two organisations."""
    if (owner := owners.setdefault(credential.id, org)) != org:
        yield Finding(f"{owner} has a credential with this id too", ("id",), "give it a new UUID")


@rule("ambiguous-credential", Severity.ERROR)
def ambiguous_credential(credential: Credential) -> Iterator[Finding]:
    """A secret is found in one place."""
    places = [field for field in ("env", "file", "nango") if getattr(credential, field)]
    for other in places[1:]:
        yield Finding(f"this credential has both {places[0]} and {other}", (other,), "keep one of the two", on_key=True)


@tools.secret_in_file.also
def secret_credential(credential: Credential) -> Iterator[Finding]:
    places: Iterator[KeyPath] = secrets.find({"env": credential.env, "nango": dict(credential.nango or {})}, ())
    yield from map(tools.secret_finding, places)
