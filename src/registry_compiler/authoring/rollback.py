"""`rollback`: the edits that bring the working tree's tools and access back to those of a past release."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from registry_compiler.authoring.importers.draft import Notes
from registry_compiler.authoring.later_majors import closing_edits
from registry_compiler.authoring.moved_pins import pin_edits
from registry_compiler.authoring.permission_check import in_words, mismatches
from registry_compiler.authoring.restored_files import Edits, Restoration
from registry_compiler.compiler.build.baseline import files_released
from registry_compiler.compiler.build.compile_tree import Compiled, compile_leniently
from registry_compiler.compiler.build.workspace import Workspace
from registry_compiler.compiler.git.repository import UNSHALLOW
from registry_compiler.compiler.ledger.history import Step
from registry_compiler.compiler.ledger.ledgers import Ledger, Ledgers, expired, history_in, slugs_in, stepped
from registry_compiler.compiler.manifest.halts import with_halts, without_halts
from registry_compiler.compiler.manifest.state import RegistryState
from registry_compiler.compiler.manifest.to_ledger import read_history
from registry_compiler.compiler.publish.predecessor import predecessor_of_head
from registry_compiler.compiler.releases.release_store import ReleaseStore, required
from registry_compiler.compiler.releases.stored_release import Release
from registry_compiler.compiler.source.layout import kind_of
from registry_compiler.compiler.source.snapshot import Snapshot
from registry_compiler.model.diagnostics import (
    Diagnostic,
    InvalidRegistry,
    Refused,
    RegistryError,
    did_you_mean,
    listing,
)
from registry_compiler.model.tool import slug_of
from registry_compiler.permissions.agents import EVERY_TOOL, Agents
from registry_compiler.permissions.segments import Segment
from registry_compiler.review.diff.difference import Issued
from registry_compiler.review.plan.impact.compare import compare
from registry_compiler.review.plan.plan_result import Plan


@dataclass(frozen=True)
class Rollback:
    """`edits` maps a path to its new bytes, or to None to delete it."""

    edits: Edits
    notes: list[str]
    diagnostics: list[Diagnostic]
    plan: Plan | None = None
    """What publishing the edits would change. None if some file cannot be read."""
    more: list[str] = field(default_factory=list)
    """What the result gives that the release did not, in sentences."""
    less: list[str] = field(default_factory=list)
    """Likewise, what it does not give."""


def rollback(
    workspace: Workspace, sequence: int, now: datetime, tools: Sequence[str] = (), *, orgs: bool = False
) -> Rollback:
    """Work out the edits, and write nothing. The files that they replace may be broken."""
    snapshot = workspace.snapshot
    if not snapshot.settings_are_sound:
        raise InvalidRegistry(workspace.shown(each for parsed in snapshot.settings_files for each in parsed.problems))
    store = ReleaseStore.open(workspace.root)
    last = _last_release(store)
    release = store.up_to(last).numbered(sequence)
    if release.record.withheld:
        message = (
            f"release {sequence} stopped what an unverified release had revoked, and its files would give that back"
        )
        raise Refused(message, "choose a release that `publish` made, from `registry-compiler releases`")
    then = _released_files(workspace, release)
    known = then.snapshot.tool_slugs() | snapshot.tool_slugs() | slugs_in(release.ledgers)
    restoration = Restoration(workspace, then, _slugs_of(tools, known), orgs)
    edits = restoration.edits()

    restored, notes = Workspace(workspace.root, edits=edits), Notes()
    compiled = compile_leniently(restored, now, None, lambda: last)
    slugs = restoration.slugs or slugs_in(compiled.ledgers) | slugs_in(release.ledgers)
    asked = _ledgers_asked_for(release, then, slugs, now)
    edits |= closing_edits(restored, compiled, asked, slugs, f"Rolled back to release {sequence}.", notes)
    edits |= pin_edits(restored, compiled, asked, slugs, notes)
    edits = {path: data for path, data in edits.items() if _differs(workspace, path, data)}
    if lost := sorted(edits.keys() & set(workspace.uncommitted)):
        message = f"a rollback would overwrite uncommitted changes ({listing(lost, 3)})"
        raise Refused(message, "commit them, or discard them with `git restore` and `git clean`")

    compiled = compile_leniently(Workspace(workspace.root, edits=edits), now, None, lambda: last)
    outcome = Rollback(edits, [*notes.lines(), *_notes_on_orgs(restoration)], compiled.diagnostics)
    if any(parsed.problems for parsed in compiled.snapshot.files):
        return outcome
    result = RegistryState.of(compiled.snapshot, compiled.ledgers)
    more, less = _differences(restoration, asked, result, slugs, now)
    more += _gains_of_agents(release, result, slugs)
    return replace(outcome, plan=_plan(workspace, compiled, result, now), more=more, less=less)


def _last_release(store: ReleaseStore) -> Release:
    """The one that the edits will be published on, since they name the majors that follow from it."""
    try:
        return required(predecessor_of_head(store, push=True).release)
    except RegistryError:
        return required(predecessor_of_head(store, push=True, is_offline=True).release)


def _released_files(workspace: Workspace, release: Release) -> Workspace:
    repository, commit = workspace.repository, release.source
    if repository is None or repository.resolve(commit) is None:
        fix = UNSHALLOW if repository and repository.is_shallow else f"fetch it with `git fetch REMOTE {commit}`"
        raise RegistryError(f"this clone lacks {commit[:12]}, the commit of release {release.sequence}", fix)
    tree = files_released(workspace, release)
    files = dict(zip(tree, workspace.contents(list(tree.items())), strict=True))
    return Workspace(workspace.root, edits=dict.fromkeys(workspace.files) | files)


def _slugs_of(tools: Sequence[str], known: Collection[str]) -> set[str]:
    for name in tools:
        if slug_of(name) not in known:
            raise Refused(f"there is no tool {name!r}", did_you_mean(slug_of(name), known, "give its technical_name"))
    return set(map(slug_of, tools))


def _ledgers_asked_for(release: Release, then: Workspace, slugs: Collection[str], now: datetime) -> Ledgers:
    """The release as it would stand today. Format 1 wrote its grants out, so those come from its files."""
    if release.format != 1:
        return expired(release.ledgers, slugs, now)
    step = Step(release.entry.at, then.snapshot.settings.deprecation_window_days, None, "")
    return expired(stepped(release.ledgers, slugs, then.snapshot, step), slugs, now)


def _differs(workspace: Workspace, path: str, data: bytes | None) -> bool:
    return path in workspace.files if data is None else data != workspace.files.get(path)


def _notes_on_orgs(restoration: Restoration) -> Iterator[str]:
    labels = [each.snapshot.organisations.labels for each in (restoration.then, restoration.today)]
    relabelled = {org for org in labels[0].keys() & labels[1].keys() if labels[0][org] != labels[1][org]}
    for what, names in (
        ("removed since, and not brought back", restoration.gone),
        ("added since, and kept with their own bindings", restoration.added),
        ("relabelled since, and left so", set() if restoration.restores_orgs else relabelled),
    ):
        if names:
            yield f"organisations that were {what} without --orgs: {listing(sorted(names), 12)}"


def _differences(
    restoration: Restoration, asked: Ledgers, result: RegistryState, slugs: Collection[str], now: datetime
) -> tuple[list[str], list[str]]:
    """What the result gives beyond the release, and what it lacks, for the organisations that it has."""
    snapshot = restoration.today.snapshot
    with_own = restoration.added.intersection(each.org for each in snapshot.of_kind("binding"))
    exempt = with_own | restoration.gone

    def is_judged(segment: Segment) -> bool:
        return not (segment.orgs and exempt.issuperset(segment.orgs))

    found = mismatches(replace(result, ledgers=asked), result, slugs, now, is_judged)
    more, less = (in_words([each for each in found if each.access == access]) for access in ("widened", "narrowed"))
    return more, less


def _gains_of_agents(release: Release, result: RegistryState, slugs: Collection[str]) -> Iterator[str]:
    then = Agents({row["name"]: row for payload in release.own_payloads for row in payload.get("agents", ())})
    for agent in Agents({str(row["name"]): row for row in result.agent_rows}).each():
        had = then.named(agent.agent) if then.toolsets else EVERY_TOOL
        for slug in sorted(slugs):
            majors = (major for name in result.ledgers for major in history_in(result.ledgers, name, slug).majors)
            names = {each.name for major in majors if major.state != "disabled" for each in major.tool.operations}
            if gained := sorted(name for name in names if agent.has(slug, name) and not had.has(slug, name)):
                who = f"the agent {agent.agent}" if agent.agent else "a call that names no agent"
                yield f"{slug}: {who} has {listing(gained)}"


def _plan(workspace: Workspace, compiled: Compiled, head: RegistryState, now: datetime) -> Plan | None:
    """What changes from the last release, which is what callers have now."""
    last = compiled.baseline.release
    if last is None:
        return None
    ledgers, org_halts = last.ledgers, head.org_halts
    if withheld := last.record.withheld:
        # Unlike a halt, this ends with the next release, which so gives access.
        issued = Issued({name: with_halts(without_halts(each), withheld) for name, each in last.payloads.items()}, now)
        ledgers = {name: Ledger(rows, read_history) for name, rows in issued.rows.items()}
        org_halts = issued.beside_tools.org_halts
    base = replace(head, ledgers=expired(ledgers, slugs_in(ledgers), now), org_halts=org_halts)
    if workspace.repository and workspace.repository.resolve(last.source):
        files = [(path, blob) for path, blob in files_released(workspace, last).items() if kind_of(path) != "tool"]
        then = RegistryState.of(Snapshot(workspace.parse_all(files)), {})
        base = replace(base, credentials=then.credentials, labels=then.labels, agents=then.agents)
    plan = compare(base, head, now)
    return replace(plan, base=f"release {last.sequence}", baseline=compiled.baseline.description, halts=last.halts)
