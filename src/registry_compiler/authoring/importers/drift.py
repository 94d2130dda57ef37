"""Where live MCP servers differ from their files."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from registry_compiler.authoring.importers.draft import Draft, Json, Notes, upstream_name, without
from registry_compiler.authoring.importers.live import Server, ask
from registry_compiler.authoring.importers.mcp_tools import operations_of
from registry_compiler.authoring.importers.merge import with_operations
from registry_compiler.authoring.importers.placing import data_of, files_of
from registry_compiler.authoring.importers.saving import Outcome, placed
from registry_compiler.compiler.build.compile_tree import compile_leniently
from registry_compiler.compiler.build.workspace import Workspace
from registry_compiler.compiler.changes.tools import compare
from registry_compiler.compiler.manifest.state import RegistryState
from registry_compiler.compiler.rules.fatal import load_file
from registry_compiler.compiler.source.parse import Parsed
from registry_compiler.compiler.source.writer import dump
from registry_compiler.model.change import Change
from registry_compiler.model.diagnostics import Refused, RegistryError, did_you_mean, listing
from registry_compiler.model.manifest import AccessRow
from registry_compiler.model.tool import Tool, slug_of
from registry_compiler.permissions import Org
from registry_compiler.permissions.own_values import Incomplete, credential_for, parameters_for
from registry_compiler.permissions.rows import Unreadable

_WIRING = {"type", "transport", "endpoint", "command", "config", "required_env_vars", "parameters"}
_WIRING |= {"network_restrictions", "filesystem_restrictions", "execution_restrictions"}


@dataclass
class Drift:
    """One file's tool, in the environments for which it is the same."""

    name: str
    path: str
    environments: list[str] = field(default_factory=list)
    offered: list[Json] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    error: RegistryError | None = None


def find(
    workspace: Workspace, names: Sequence[str], environments: Sequence[str], seconds: float, now: datetime
) -> list[Drift]:
    """Ask the servers of the named tools, or of all, and compare each with its file.

    A server that several environments reach in the same way is asked once.
    """
    drifts: list[Drift] = []
    questions: dict[tuple[int, str], tuple[Drift, Tool]] = {}
    servers: dict[str, Server] = {}
    for parsed in _chosen_files(workspace, names):
        if parsed.problems:
            drifts.append(_unreadable(parsed))
            continue
        for environment, tool in _mcp_tools(parsed, environments, is_named=bool(names)):
            server = _server(workspace, tool, environment, now)
            key = repr((tool.model_dump_json(include=_WIRING), server.parameters, server.credential))
            servers.setdefault(key, server)
            if (id(tool), key) not in questions:
                drifts.append(Drift(tool.technical_name, parsed.path))
                questions[id(tool), key] = drifts[-1], tool
            questions[id(tool), key][0].environments.append(environment)
    for name in names:
        if not any(slug_of(drift.name) == slug_of(name) for drift in drifts):
            message = f"{name} is not an MCP tool{f' in {listing(environments)}' if environments else ''}"
            raise RegistryError(message, "drift asks only mcp_stdio and mcp_http tools; import another kind again")
    unfilled = {key: error for key, server in servers.items() if (error := _unfilled(server))}
    asked = {key: server for key, server in servers.items() if key not in unfilled}
    answers = unfilled | dict(zip(asked, ask(list(asked.values()), seconds), strict=True))
    for (_, key), (drift, tool) in questions.items():
        if isinstance(answer := answers[key], RegistryError):
            drift.error = answer
        else:
            _compare(workspace, drift, tool, answer.entries)
    return drifts


def _chosen_files(workspace: Workspace, names: Sequence[str]) -> list[Parsed]:
    files = [parsed for parsed in workspace.snapshot.files if parsed.kind == "tool"]
    for name in names:
        if not files_of(workspace, name):
            known = {slug for parsed in files for slug in parsed.slugs}
            raise RegistryError(f"there is no tool {name!r}", did_you_mean(name, known, "use a tool's technical_name"))
    return [parsed for parsed in files if not names or parsed.slugs & set(map(slug_of, names))]


def _unreadable(parsed: Parsed) -> Drift:
    first = parsed.problems[0]
    error = RegistryError(f"its file has an error on line {first.line}", "run `registry-compiler check`")
    return Drift(min(parsed.slugs, default=parsed.path), parsed.path, error=error)


def _mcp_tools(parsed: Parsed, environments: Sequence[str], *, is_named: bool) -> Iterator[tuple[str, Tool]]:
    """A file's MCP tools to ask, by environment.

    A tool may have been switched off because its program is harmful, so only naming it starts it.
    """
    for environment in (parsed.tool and parsed.tool.environments) or ():
        here = parsed.tool and parsed.tool.within(environment)
        is_chosen = not environments or environment in environments
        if here and is_chosen and here.value.type.startswith("mcp_") and (is_named or here.value.state != "disabled"):
            yield environment, here.as_model


def _server(workspace: Workspace, tool: Tool, environment: str, now: datetime) -> Server:
    """How to reach a tool's server.

    A tool that cannot be reached without a binding's parameters or credential is asked as the first organisation
    that has them.
    """
    needs_credential = tool.transport == "hmac" or (tool.config.auth is not None and not tool.config.auth.env)
    if needs_credential or _unfilled(Server(tool)):
        state = RegistryState.of(workspace.snapshot, compile_leniently(workspace, now, [tool.slug]).ledgers)
        permissions = state.permissions(environment, tool.slug)
        rows = permissions.rows
        for org in sorted(rows.named):
            row = next((each.row for each in permissions.held(org, tool.slug)), None)
            if isinstance(row, AccessRow) and not isinstance(member := rows.member(Org(org)), str):
                with suppress(Incomplete, Unreadable):
                    credential = credential_for(rows, row, member) if needs_credential else None
                    return Server(tool, parameters_for(rows, row, member), org, credential)
    return Server(tool)


def _unfilled(server: Server) -> RegistryError | None:
    """The error for a parameter that has no value, if there is one."""
    missing = sorted(server.tool.parameters.keys() - server.tool.parameter_values(server.parameters).keys())
    fix = "give it a default, or add a binding that fills it"
    return RegistryError(f"the parameter {missing[0]} has no value", fix) if missing else None


def _compare(workspace: Workspace, drift: Drift, tool: Tool, entries: list[object]) -> None:
    """The file against what importing the server again would make of it."""
    notes = Notes()
    # A file that holds no hints for an operation has not drifted by lacking them, or the exposure that they imply.
    unhinted = {operation.upstream_name or operation.name for operation in tool.operations if not operation.hints}
    offered = operations_of(entries, notes)
    drift.offered = [
        without(each, "hints", "exposure") if upstream_name(each) in unhinted else each for each in offered
    ]
    drift.notes = [line for line in notes.lines() if line.startswith("left out")]
    data = with_operations(data_of(workspace, drift.path), drift.offered, drift.environments, Notes())
    parsed = load_file("tools/live.json", dump(data, is_json=True))
    if parsed.problems or not (live := parsed.tool and parsed.tool.within(drift.environments[0])):
        drift.error = RegistryError(f"its tools fit in no file: {parsed.problems[0].message}", parsed.problems[0].fix)
    else:
        drift.changes = compare(tool, live.as_model)


def updates(workspace: Workspace, drifts: Sequence[Drift]) -> list[Outcome]:
    """The changes that `--update` writes.

    A file has one contract, so it is changed only when every server that was asked for it agrees.
    """
    results: list[Draft | Outcome] = []
    for path in dict.fromkeys(drift.path for drift in drifts if drift.changes):
        first, *_ = group = [drift for drift in drifts if drift.path == path]
        environments = [name for drift in group for name in drift.environments]
        if any(drift.error or _sorted(drift.offered) != _sorted(first.offered) for drift in group):
            message = f"{listing(environments)} share its file, and their servers did not give one answer"
            fix = "choose the server to follow with --env, or give each environment a file of its own"
            results.append(Outcome(first.name, environments, error=Refused(message, fix)))
        else:
            results.append(Draft(first.name, environments, first.offered, {"type": "mcp_http"}, Notes()))
    return placed(workspace, results)


def _sorted(operations: list[Json]) -> list[Json]:
    return sorted(operations, key=lambda operation: operation["name"])
