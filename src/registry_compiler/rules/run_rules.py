"""Applies every rule to a snapshot. Each runs once for each distinct value, however many environments share it."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import count
from typing import Any

from registry_compiler.changes.access import level_of, stricter_level
from registry_compiler.diagnostics import CHECKS, Diagnostic, Severity, did_you_mean
from registry_compiler.ledger.history import ToolHistory
from registry_compiler.ledger.ledgers import Ledgers
from registry_compiler.ledger.served import served
from registry_compiler.model.binding import Binding
from registry_compiler.model.settings import Settings
from registry_compiler.model.tool import Tool
from registry_compiler.rules import bindings, registry
from registry_compiler.rules import history as rules
from registry_compiler.source.definition import Definition, Origin, Placed
from registry_compiler.source.document import Document
from registry_compiler.source.redact import redacted
from registry_compiler.source.snapshot import Snapshot
from registry_compiler.source.validation import Unknown

# Looking for a near name costs a pass over all names, and a hundred unknown slugs have some other cause.
MAX_SUGGESTIONS = 100


def needs_history(snapshot: Snapshot, slug: str) -> bool:
    """Whether a rule cannot judge this slug from the tree alone."""
    defined = {name for definition in snapshot.tools(slug) for name in definition.environments or ()}
    parameters: set[str] = set()
    with suppress(Unknown):
        for tool in (placed.value for definition in snapshot.tools(slug) for placed in definition.variants()):
            parameters.update(tool.parameters)
            unexplained = tool.state == "disabled" and not tool.state_reason
            if unexplained or tool.previous_versions or not all(map(tool.operation, tool.disabled_operations)):
                return True
    for _, definition in snapshot.bindings(slug):
        if not defined or not defined.issuperset(definition.environments or ()):
            return True
        for fields in (vars(placed.value) for placed in definition.variants()):
            if fields.get("major") is not None or not parameters.issuperset(fields.get("parameters", ())):
                return True
    return False


def run_rules(
    snapshot: Snapshot, slugs: Collection[str], ledgers: Ledgers, known: Collection[str], *also: Settings
) -> list[Diagnostic]:
    """The diagnostics for `slugs` and for the files that are about no tool, in file order.

    `ledgers` are as the snapshot leaves them, and may lack a slug that does not need history. `known` holds the slug of
    every tool, for suggestions. A rule is as severe as the snapshot's settings or any of `also` make it.
    """
    found = {}
    for diagnostic in _Judge(snapshot, ledgers, known).run(slugs):
        level = stricter_level(*(level_of(diagnostic.rule, settings) for settings in (snapshot.settings, *also)))
        if diagnostic.rule == rules.binding_to_disabled.rule.id and level == "error":
            level = "warning"
        if level != "ignore":
            key = (diagnostic.file, diagnostic.line, diagnostic.column, diagnostic.rule, diagnostic.message)
            found[key] = replace(diagnostic, severity=Severity(level))
    return redacted([found[key] for key in sorted(found)])


class _Judge:
    def __init__(self, snapshot: Snapshot, ledgers: Ledgers, known: Collection[str]) -> None:
        self.snapshot = snapshot
        self.ledgers = ledgers
        self.tool_checks = tuple(check for check in CHECKS[Tool] if not check.fatal)
        self.rewiring_checks = [rules.rewiring(check) for check in CHECKS[Tool] if check.rewired]
        self.environments = snapshot.settings.environments
        self.wire_names: dict[str, dict[str, tuple[str, str]]] = {name: {} for name in self.environments}
        self.adopted: dict[str, dict[str, str]] = {name: {} for name in self.environments}
        self.unsure_orgs = {file.org for file in snapshot.files if file.kind == "credentials" and file.problems}
        # A tool's file so broken that it gives no name could be the one that any binding means.
        self.unsure_slugs = any(file.kind == "tool" and file.problems and not file.slugs for file in snapshot.files)
        asked = count()
        otherwise = "use the technical_name of a tool in tools/, with _ for -"
        self.suggest = cache(lambda slug: did_you_mean(slug, known if next(asked) < MAX_SUGGESTIONS else (), otherwise))

    def run(self, slugs: Collection[str]) -> Iterator[Diagnostic]:
        seen: set[tuple[str, str, str]] = set()
        owners: dict[str, str] = {}
        for parsed in self.snapshot.files:
            yield from parsed.problems
            if parsed.settings:
                yield from parsed.settings.origin.run(registry.unknown_rule, parsed.settings.value)
            for placed in parsed.credentials:
                yield from placed.origin.run(registry.duplicate_credential, placed.value, parsed.org, seen)
                yield from placed.origin.run(registry.shared_credential_id, placed.value, parsed.org, owners)
                yield from placed.origin.run(registry.ambiguous_credential, placed.value)
                yield from placed.origin.run(registry.secret_credential, placed.value)
            if parsed.tool and not parsed.slugs:
                yield from self.definition(parsed.tool, self.tool_checks)
        for extra in self.snapshot.settings_files[1:]:
            first = self.snapshot.settings_files[0].path
            yield from Origin(Document(extra.path, b"")).run(registry.duplicate_settings, first)
        for slug in sorted(slugs):
            entries = {
                name: self.ledgers[name][slug] for name in self.environments if slug in self.ledgers.get(name, ())
            }
            sound = not any(file.kind == "tool" and file.problems for file in self.snapshot.about(slug))
            yield from self.tool(slug, entries if sound else None)
            yield from self.bindings(slug, entries if sound else None)

    def definition(self, definition: Definition[Any], checks: tuple[Any, ...]) -> Iterator[Diagnostic]:
        if self.snapshot.settings_are_sound:
            yield from definition.origin.run(registry.unknown_environment, definition, self.environments)
            yield from definition.origin.run(registry.unused_override, definition, self.environments)
        for placed in definition.variants():
            for check in checks:
                yield from placed.origin.run(check, placed.value)

    def tool(self, slug: str, entries: dict[str, ToolHistory] | None) -> Iterator[Diagnostic]:
        """`entries` is None when a broken file kept the ledger from following the tree."""
        first: dict[str, Placed[Tool]] = {}
        for definition in self.snapshot.tools(slug):
            yield from self.definition(definition, self.tool_checks)
            yield from definition.origin.run(registry.shared_adopted_id, definition)
            homes = {name: placed for name in self.environments if (placed := definition.within(name))}
            for name, placed in homes.items():
                if first.setdefault(name, placed) is not placed:
                    yield from placed.origin.run(registry.duplicate_tool, placed.value, first[name])
                    yield from placed.origin.run(registry.slug_collision, placed.value, first[name])
                    continue
                yield from placed.origin.run(registry.wire_name_collision, placed.value, self.wire_names[name])
                yield from placed.origin.run(registry.duplicate_adopted_id, placed.value, self.adopted[name])
                if entries and name in entries:
                    yield from self.majors(placed, entries[name], [entries[each] for each in homes if each in entries])

    def majors(self, placed: Placed[Tool], entry: ToolHistory, everywhere: list[ToolHistory]) -> Iterator[Diagnostic]:
        tool, origin = placed.value, placed.origin
        if tool.previous_versions:
            yield from origin.run(rules.unknown_previous_major, tool, everywhere)
            for check in self.rewiring_checks:
                yield from origin.run(check, entry)
        if tool.sunset:
            yield from origin.run(rules.sunset_too_late, tool, entry)
        if tool.disabled_operations:
            yield from origin.run(rules.unknown_disabled_operation, tool, everywhere)
        if tool.state == "disabled":
            yield from origin.run(rules.missing_state_reason, tool, entry)
        if len(entry.rows) > 1:
            yield from origin.run(rules.previous_version_unreachable, tool, entry)

    def bindings(self, slug: str, entries: dict[str, ToolHistory] | None) -> Iterator[Diagnostic]:
        definitions = self.snapshot.tools(slug)
        defined = {name: tool.value for name in self.environments for d in definitions if (tool := d.within(name))}
        homes = [name for name in self.environments if name in defined or name in (entries or ())]
        held: dict[tuple[str, str], list[Placed[Binding]]] = {}
        for org, definition in self.snapshot.bindings(slug):
            yield from self.definition(definition, bindings.ALONE)
            for placed in () if org in self.unsure_orgs else definition.variants():
                for check in bindings.WITH_CREDENTIALS:
                    yield from placed.origin.run(check, placed.value, org, self.snapshot.credentials)
            if entries is not None and not self.unsure_slugs and self.snapshot.settings_are_sound:
                missing = [
                    name for name in definition.environments or () if name in self.environments and name not in homes
                ]
                if missing or not (homes or definitions):
                    binding = definition.variants()[0].value
                    yield from definition.origin.run(
                        rules.unknown_tool, binding, missing if homes or definitions else None, self.suggest
                    )
            judged: dict[tuple[int, int], Tool] = {}
            for name in homes:
                if here := definition.within(name):
                    for other in held.setdefault((org, name), [])[:2]:
                        yield from here.origin.run(registry.duplicate_binding, here.value, org, other)
                        yield from here.origin.run(registry.pins_differ, here.value, org, other)
                    held[org, name].append(here)
                    yield from self.served(here, name, defined.get(name), (entries or {}).get(name), judged)

    def served(
        self,
        placed: Placed[Binding],
        name: str,
        tool: Tool | None,
        entry: ToolHistory | None,
        judged: dict[tuple[int, int], Tool],
    ) -> Iterator[Diagnostic]:
        binding, origin = placed.value, placed.origin
        with suppress(Unknown):
            if entry:
                row = entry.serving(binding)
                if row is None or row.state == "disabled":
                    yield from origin.run(rules.unknown_major, binding, entry, name)
                    yield from origin.run(rules.binding_to_disabled, binding, entry)
                tool = served(row, entry) if row and not row.retired else None
                if tool and binding.parameters.keys() - tool.parameters.keys():
                    # A binding may keep the parameters of the older majors that its callers can still name.
                    older = {
                        name: parameter.model_copy(update={"default": ""})
                        for each in entry.majors_of(binding)
                        for name, parameter in each.tool.parameters.items()
                    }
                    tool = tool.model_copy(update={"parameters": older | tool.parameters})
            elif binding.major is not None:
                tool = None
            if tool and (id(placed), id(tool)) not in judged:
                judged[id(placed), id(tool)] = tool
                for check in bindings.WITH_TOOL:
                    yield from origin.run(check, binding, tool)
