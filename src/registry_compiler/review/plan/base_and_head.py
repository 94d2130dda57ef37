"""Working a plan out: load the base, load the head, run the rules, and compare."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from registry_compiler.compiler.build.baseline import baseline, describe_baseline
from registry_compiler.compiler.build.compile_tree import halted_by, released_tree
from registry_compiler.compiler.build.workspace import Tree, Workspace
from registry_compiler.compiler.ledger.history import Step, ToolHistory
from registry_compiler.compiler.ledger.ledgers import Ledgers, expired, history_in, slugs_in, stepped
from registry_compiler.compiler.manifest.state import RegistryState
from registry_compiler.compiler.releases.stored_release import Release
from registry_compiler.compiler.rules.checked_tree import CheckedTree
from registry_compiler.compiler.rules.run_rules import run_rules
from registry_compiler.compiler.source.snapshot import Snapshot
from registry_compiler.model.diagnostics import has_errors, listing
from registry_compiler.review.plan.impact.compare import compare, gravest_first
from registry_compiler.review.plan.issued_state import issued_state
from registry_compiler.review.plan.plan_result import Plan
from registry_compiler.review.plan.starting_point import StartingPoint, baseline_as_of


@dataclass(frozen=True)
class Scope:
    """The part of the registry that a plan looks at. It may be all of it."""

    base: Snapshot
    head: Snapshot
    slugs: Collection[str]
    baseline: Ledgers
    """The last release, or before there is one, the base's history."""


@dataclass(frozen=True)
class Comparison:
    """A plan, and the two states that it compares, each as it would be published now."""

    plan: Plan
    base: RegistryState
    head: RegistryState
    # The tools that the base has changed since the baseline.
    unreleased: list[str]


def everything(workspace: Workspace, start: StartingPoint) -> Scope:
    is_working_tree = start.head_tree == workspace.tree
    head = workspace.snapshot if is_working_tree else read_snapshot(workspace, start.head_tree, workspace.unread)
    base = read_snapshot(workspace, start.base_tree)
    ledgers = baseline(workspace, start.release, start.commit, save=True).ledgers
    return Scope(base, head, slugs_in(ledgers) | base.by_slug.keys() | head.by_slug.keys(), ledgers)


def read_snapshot(workspace: Workspace, tree: Tree, unread: Sequence[str] = ()) -> Snapshot:
    stream = workspace.parse_all(list(tree.items()))
    return Snapshot((next(stream) for _ in workspace.progress(list(tree), "Reading files")), unread)


def compare_trees(workspace: Workspace, start: StartingPoint, scope: Scope, now: datetime) -> Comparison:
    released = expired(_baseline_of_base(workspace, start, scope), scope.slugs, now)
    base = _published(scope.base, released, scope.slugs, now)
    head = _published(scope.head, scope.baseline, scope.slugs, now)

    checked = CheckedTree.with_ledgers(scope.head, scope.slugs, now, head.ledgers)
    checked.base = CheckedTree.with_ledgers(scope.base, scope.slugs, now, base.ledgers) if start.base_tree else None
    checked.last_release = lambda: released_tree(workspace, start.release, now)
    checked.halted = lambda: halted_by(start.release)
    diagnostics = workspace.shown(run_rules(checked))

    numbers = base.ledgers if start.predates_release else released
    plan = Plan() if has_errors(diagnostics) else compare(base, head, now, released=numbers)
    if start.release and head.settings.format and not (base.settings.format or has_errors(diagnostics)):
        plan = _with_format_step(plan, start.release, expired(start.release.ledgers, scope.slugs, now), head, now)

    unreleased = sorted(slug for slug in scope.slugs if _differs(numbers, base.ledgers, slug))
    notes = [f"the numbers also count what {start.name} has changed since the release, in {listing(unreleased)}"]
    # An old violation is only a warning, and a policy that matches nothing holds only by mistake.
    is_in_doubt = has_errors(diagnostics) or any(each.rule.startswith("policy-") for each in diagnostics)
    plan = replace(
        plan,
        base=str(start),
        base_commit=start.commit,
        baseline=describe_baseline(workspace, start.release, start.commit),
        diagnostics=diagnostics,
        proved_policies=0 if is_in_doubt else len(scope.head.policies),
        halts=start.release.halts if start.release else [],
        notes=[*start.notes, *(notes if unreleased and start.release else ()), *plan.notes],
        files=dict(_files_to_annotate(workspace, scope)),
    )
    return Comparison(plan, base, head, unreleased)


def _with_format_step(plan: Plan, release: Release, released: Ledgers, head: RegistryState, now: datetime) -> Plan:
    """The plan that asks for format 2, with its permissions held against those that runtimes now have.

    The base would not do: it is read as format 2 as well, and so hides what the step itself changes.
    """
    if release.format != 1:
        return plan
    issued = replace(issued_state(release.payloads), ledgers=released)
    # Format 1 says nothing of the labels that nobody has, so only the base can tell what changes for those.
    supposed = [each for each in plan.permissions if not each.who.exists]
    permissions = sorted([*compare(issued, head, now).permissions, *supposed], key=gravest_first)
    note = f"this is the step to format 2, so permissions are compared with the manifests of release {release.sequence}"
    return replace(plan, permissions=permissions, notes=[note])


def _baseline_of_base(workspace: Workspace, start: StartingPoint, scope: Scope) -> Ledgers:
    if start.predates_release and workspace.repository and start.commit:
        return baseline_as_of(workspace, workspace.repository, start.commit)
    return scope.baseline


def _published(snapshot: Snapshot, ledgers: Ledgers, slugs: Collection[str], now: datetime) -> RegistryState:
    """A tree as it would be published now, one step from `ledgers`. With unreadable settings nothing moves."""
    if not snapshot.settings_are_sound:
        return RegistryState.of(snapshot, expired(ledgers, slugs, now))
    step = Step(now, snapshot.settings.deprecation_window_days, None, "")
    return RegistryState.of(snapshot, stepped(ledgers, slugs, snapshot, step))


def _differs(first: Ledgers, second: Ledgers, slug: str) -> bool:
    def numbers(history: ToolHistory, *, with_revisions: bool) -> object:
        majors = [(each.version, each.state, each.state_reason, each.sunset_at) for each in history.majors]
        entries = (history.bindings, history.grants) if with_revisions else ()
        return majors, history.removed, [{key: each.revision for key, each in table.items()} for table in entries]

    for name in second:
        old, new = history_in(first, name, slug), history_in(second, name, slug)
        # Revisions of grants start with format 2, which is no change by the base.
        with_revisions = not (old.is_written_out and new.grants)
        if numbers(old, with_revisions=with_revisions) != numbers(new, with_revisions=with_revisions):
            return True
    return False


def _files_to_annotate(workspace: Workspace, scope: Scope) -> Iterator[tuple[tuple[str, ...], str]]:
    """Where to annotate a tool, an organisation's binding of it, and under the organisation "" its grants."""
    for slug in scope.slugs:
        for parsed in scope.head.about(slug):
            yield (slug,) if parsed.kind == "tool" else (parsed.org, slug), workspace.path_shown(parsed.path)
