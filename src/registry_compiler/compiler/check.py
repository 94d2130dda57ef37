"""Validating the working tree."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime

from registry_compiler.compiler.baseline import Baseline, baseline, find_release, last_step
from registry_compiler.compiler.workspace import Workspace
from registry_compiler.diagnostics import Diagnostic, InvalidRegistry, Severity
from registry_compiler.git.repository import UNSHALLOW
from registry_compiler.ledger.history import ToolHistory
from registry_compiler.ledger.ledgers import slugs_in, stepped
from registry_compiler.rules.run_rules import needs_history, run_rules
from registry_compiler.source.snapshot import Snapshot

# What missing history can cause.
_HISTORY_RULES = ("unknown-major", "unknown-tool")


@dataclass(frozen=True)
class Compiled:
    """The working tree, and the ledgers as it leaves them."""

    snapshot: Snapshot
    baseline: Baseline
    ledgers: dict[str, dict[str, ToolHistory]]
    diagnostics: list[Diagnostic]


def has_errors(diagnostics: Iterable[Diagnostic]) -> bool:
    return any(diagnostic.severity is Severity.ERROR for diagnostic in diagnostics)


def check(workspace: Workspace, now: datetime) -> list[Diagnostic]:
    """History is read only when a rule needs it."""
    snapshot = workspace.snapshot
    if slugs := [slug for slug in snapshot.by_slug if needs_history(snapshot, slug)]:
        return compile_leniently(workspace, now, slugs).diagnostics
    return workspace.shown(run_rules(snapshot, snapshot.by_slug, {}, snapshot.tool_slugs()))


def compile_tree(workspace: Workspace, now: datetime, *, fetch: bool = False) -> Compiled:
    """Raises InvalidRegistry."""
    compiled = compile_leniently(workspace, now, None, fetch)
    if has_errors(compiled.diagnostics):
        raise InvalidRegistry(compiled.diagnostics)
    return compiled


def compile_leniently(
    workspace: Workspace, now: datetime, slugs: Iterable[str] | None, fetch: bool = False
) -> Compiled:
    """Errors are among the diagnostics. The ledgers hold `slugs`, or every slug for None."""
    snapshot, settings = workspace.snapshot, workspace.snapshot.settings
    if any(parsed.problems for parsed in snapshot.files if parsed.path.startswith("keys/")):
        # The release cannot be verified, and saying only that would hide the cause.
        start = Baseline({}, "none")
    else:
        start = baseline(workspace, find_release(workspace, snapshot.keys, fetch=fetch), workspace.head)
    slugs = slugs_in(start.ledgers) | snapshot.by_slug.keys() if slugs is None else slugs
    ledgers = stepped(start.ledgers, slugs, snapshot.about, settings.environments, last_step(workspace, settings, now))
    diagnostics = [
        replace(each, fix=f"this clone is shallow, so first {UNSHALLOW}; then {each.fix}")
        if start.is_shallow and each.rule in _HISTORY_RULES and not each.fix.startswith("did you mean")
        else each
        for each in run_rules(snapshot, snapshot.by_slug, ledgers, snapshot.tool_slugs())
    ]
    return Compiled(snapshot, start, ledgers, workspace.shown(diagnostics))
