"""`promote`: giving one environment the operations that a tool has in another, by editing the tool's files."""

from dataclasses import dataclass
from datetime import datetime

from registry_compiler.analysis.input_schema import InputSchema
from registry_compiler.authoring.environment_editor import (
    EnvironmentEditor,
    ResolvedTool,
    ToolFiles,
    environments_of,
    home_of,
)
from registry_compiler.authoring.importers.draft import Json, Notes, without
from registry_compiler.authoring.importers.placing import data_of, files_of
from registry_compiler.authoring.importers.saving import tool_in
from registry_compiler.authoring.permission_check import SCHEMA_RULES, in_words, mismatches
from registry_compiler.compiler.build.compile_tree import check, compile_leniently
from registry_compiler.compiler.build.workspace import Workspace
from registry_compiler.compiler.changes.tools import compare
from registry_compiler.compiler.changes.wiring import operation_wiring_changes
from registry_compiler.compiler.manifest.state import RegistryState
from registry_compiler.model import facets
from registry_compiler.model.change import Change
from registry_compiler.model.diagnostics import InvalidRegistry, Refused, did_you_mean, has_errors, listing
from registry_compiler.model.fixed_arguments import fixed_for
from registry_compiler.model.guardrails import RISKS, higher_risk, joint_exposure, writes
from registry_compiler.model.tool import Tool, slug_of
from registry_compiler.review.plan.impact.requests import WIRING_CHANGED
from registry_compiler.review.plan.plan_result import PermissionChange

_WIRING = facets.fields(facets.OPERATION, "wiring")


@dataclass(frozen=True)
class Promotion:
    """`edits` maps a path to its new bytes, or to None to delete it. `changes` are those in the target environment."""

    edits: dict[str, bytes | None]
    changes: list[Change]
    notes: list[str]
    more: list[str]
    """What the edits give besides the source's operations, in sentences."""


def promote(
    workspace: Workspace, name: str, source: str, target: str, now: datetime, *, takes_command: bool | None = None
) -> Promotion:
    """Work out the edits, and write nothing. Raises InvalidRegistry if they would bring an error.

    `takes_command` says whether the target gets the source's command too, and is None if the user has not said.
    """
    files = _tool_files(workspace, name, source)
    notes = Notes()
    if home_of(files, target) is None:
        home = home_of(files, source) or ""
        files[home] = files[home] | {"environment": [*environments_of(files[home]), target]}
        notes.add(f"the tool is new in {target}, and takes its wiring and guardrails from {home}: check them")
    editor = EnvironmentEditor(workspace, files, target)
    fields = _promoted_fields(editor.resolved(source), editor.resolved(target), target, notes)
    if takes_command:
        fields |= _command_fields(editor.resolved(source).tool, editor.resolved(target), notes)
    edits = editor.edits(fields)
    after = Workspace(workspace.root, edits=edits)
    old, new = tool_in(workspace, name, target), tool_in(after, name, target)
    changes = compare(old, new) if old and new else []
    if (
        takes_command is None
        and _needs_other_server(changes)
        and _command(editor.resolved(source).tool) != _command(editor.resolved(target).tool)
    ):
        raise Refused(
            f"{source} and {target} run {name} with different commands, so {target}'s may lack these operations",
            f"pass --take-command to run {source}'s command in {target} too, or --keep-command if {target}'s has them",
        )
    _refuse_new_errors(workspace, after, now)
    more = _beyond_the_operations(workspace, after, slug_of(name), target, now, takes_command=bool(takes_command))
    return Promotion(edits, changes, notes.lines(), more)


def _command(tool: Tool) -> list[str]:
    return [tool.command, *tool.config.args] if tool.command else []


def _needs_other_server(changes: list[Change]) -> bool:
    """Whether an operation is new, or has another schema. Any server can do without one, or with other text."""
    of_operations = (each for each in changes if each.operation and each.bump in ("minor", "major"))
    return any(each.rule != "operation-removed" and not each.access for each in of_operations)


def _command_fields(source: Tool, target: ResolvedTool, notes: Notes) -> Json:
    """The fields that make the target run the source's command, with the rest of its own `config`."""
    if _command(source) == _command(target.tool):
        return {}
    if not (source.command and target.tool.command):
        raise Refused("only one of the two environments runs a command", "pass --keep-command, or edit the wiring")
    notes.add("its command and config.args were taken too")
    if source.config.args == target.tool.config.args:
        return {"command": source.command}
    return {"command": source.command, "config": target.config | {"args": source.config.args}}


def _beyond_the_operations(
    before: Workspace, after: Workspace, slug: str, target: str, now: datetime, *, takes_command: bool
) -> list[str]:
    """What is widened apart from new operations and schemas in the target, and the command if that was asked for."""
    compiled = [compile_leniently(each, now, [slug]) for each in (before, after)]
    old, new = (RegistryState.of(each.snapshot, each.ledgers) for each in compiled)
    had = tool_in(before, slug, target)
    asked_for = (*SCHEMA_RULES, *[WIRING_CHANGED] * takes_command)

    def was_asked_for(each: PermissionChange) -> bool:
        is_new = had is None or had.operation(each.operation) is None
        return each.environment == target and (is_new or each.change.rule in asked_for)

    found = mismatches(old, new, [slug], now)
    return in_words([each for each in found if each.access == "widened" and not was_asked_for(each)])


def _tool_files(workspace: Workspace, name: str, source: str) -> ToolFiles:
    parsed_files = files_of(workspace, name)
    if not parsed_files:
        fix = did_you_mean(slug_of(name), workspace.snapshot.tool_slugs(), "give a tool's technical_name")
        raise Refused(f"there is no tool {name!r}", fix)
    if problems := [problem for parsed in parsed_files for problem in parsed.problems]:
        raise InvalidRegistry(workspace.shown(problems))
    files = {parsed.path: data_of(workspace, parsed.path) for parsed in parsed_files}
    if home_of(files, source) is None:
        present = [environment for data in files.values() for environment in environments_of(data)]
        raise Refused(f"{name} is not in {source}", f"promote it from one of: {listing(present)}")
    return files


def _promoted_fields(source: ResolvedTool, target: ResolvedTool, environment: str, notes: Notes) -> Json:
    """The fields that the target is to have: the source's operations, with its own wiring and guardrails."""
    risks, operations = {}, []
    as_written = {each["name"]: each for each in target.written}
    for operation, written in zip(source.tool.operations, source.written, strict=True):
        risk = source.tool.risk_of(operation)
        if own := target.tool.operation(operation.name):
            if higher_risk(risk, target.tool.risk_of(own)) != risk:
                notes.add(f"{environment} keeps its higher risk_level", own.name)
                risk = target.tool.risk_of(own)
            if own.scope and own.scope != operation.scope:
                notes.add(f"{environment} keeps its own scope", own.name)
                written = written | {"scope": own.scope}
            if (exposure := joint_exposure(own.exposure, operation.exposure)) != operation.exposure:
                notes.add(f"{environment} keeps its own exposure", own.name)
                written = written | {"exposure": exposure}
            if any(operation_wiring_changes(own, operation)):
                notes.add(f"{environment} keeps its own way of sending", own.name)
                kept = {name: value for name, value in as_written[own.name].items() if name in _WIRING}
                written = without(written, *_WIRING) | kept
        risks[operation.name] = risk
        operations.append(written)

    fields: Json = {}
    default = target.tool.risk_level
    highest = max(risks.values(), key=RISKS.index, default=default)
    if writes(highest) and not writes(default):
        notes.add(f"the tool now writes in {environment}, so its risk_level rose; its other operations keep theirs")
        default = fields["risk_level"] = source.tool.risk_level if writes(source.tool.risk_level) else highest
    fields["operations"] = [
        written if (written.get("risk_level") or default) == risk else written | {"risk_level": risk}
        for written, risk in zip(operations, risks.values(), strict=True)
    ]

    off = []
    for name in (name for name in risks if target.tool.operation(name) is None):
        if name in source.tool.disabled_operations:
            notes.add("put in disabled_operations, as it is switched off where it comes from", name)
            off.append(name)
        elif writes(risks[name]) and source.tool.confirms(risks[name]) and not target.tool.confirms(risks[name]):
            notes.add(f"put in disabled_operations, as it would need no confirmation in {environment}", name)
            off.append(name)
        elif unfixed := _fixed(source.tool, source.tool, name) - _fixed(target.tool, source.tool, name):
            notes.add(f"put in disabled_operations, as {environment} does not fix {listing(sorted(unfixed))}", name)
            off.append(name)
    if off:
        fields["disabled_operations"] = sorted({*target.tool.disabled_operations, *off})
    return fields


def _fixed(tool: Tool, source: Tool, name: str) -> set[str]:
    """The arguments that a tool would fix for one of the source's operations."""
    operation = source.operation(name)
    return set(fixed_for(tool.fixed_arguments, name, InputSchema(operation.input_schema).declared if operation else ()))


def _refuse_new_errors(before: Workspace, after: Workspace, now: datetime) -> None:
    errors = [each for each in check(after, now) if has_errors([each])]
    known = {(each.rule, each.message) for each in check(before, now)} if errors else set()
    if new := [each for each in errors if (each.rule, each.message) not in known]:
        raise InvalidRegistry(new)
