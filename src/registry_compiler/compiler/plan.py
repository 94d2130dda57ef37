"""What the working tree would do on top of its base, as one step."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from registry_compiler.changes.access import credential_changes, key_changes, settings_changes
from registry_compiler.compiler.affected_tools import find_scope, record_scope
from registry_compiler.compiler.baseline import Release, baseline, find_release
from registry_compiler.compiler.check import has_errors
from registry_compiler.compiler.merge_base import find_base, merged_tree
from registry_compiler.compiler.workspace import Workspace, differing
from registry_compiler.diagnostics import Diagnostic, RegistryError, listing
from registry_compiler.git.repository import UNSHALLOW, Repository
from registry_compiler.ledger import impact
from registry_compiler.ledger.history import Step, ToolHistory
from registry_compiler.ledger.impact import BindingImpact, Move, SettingImpact, Sunset, ToolImpact
from registry_compiler.ledger.ledgers import NO_ENTRY, Ledgers, comparing_once, expired, slugs_in, stepped
from registry_compiler.rules.run_rules import run_rules
from registry_compiler.source.parse import Parsed
from registry_compiler.source.snapshot import Snapshot


@dataclass(frozen=True)
class Plan:
    """With errors among `diagnostics`, nothing else is worked out."""

    base: str
    baseline: str
    diagnostics: list[Diagnostic]
    tools: list[ToolImpact] = field(default_factory=list)
    bindings: list[BindingImpact] = field(default_factory=list)
    settings: list[SettingImpact] = field(default_factory=list)
    sunsets: list[Sunset] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # A tool's name, or an organisation and a slug → the file to annotate.
    files: dict[tuple[str, ...], str] = field(default_factory=dict)

    @property
    def is_refused(self) -> bool:
        return has_errors(self.diagnostics)

    def holds(self, condition: str) -> bool:
        """Whether anything in it is `major`, `widened` or `narrowed`."""
        return any(condition in (each.bump, *each.access) for each in (*self.tools, *self.bindings, *self.settings))


def plan(workspace: Workspace, now: datetime, base: str | None = None) -> Plan:
    repository = workspace.repository
    if repository is None:
        raise RegistryError(f"{workspace.root} is not in a git repository", "run `git init`, and commit the registry")
    name, commit = find_base(repository, base)
    tree = merged_tree(workspace, repository, name, commit)
    keys = Snapshot(workspace.parsed(path, blob) for path, blob in tree.items() if path.startswith("keys/"))
    release = None if any(parsed.problems for parsed in keys.files) else find_release(workspace, keys.keys, save=True)
    notes = []
    if release and commit and commit != release.source:
        if repository.descends(release.source, commit):
            notes.append(f"{name} is older than release {release.sequence}, so that release's commit is the base")
            name, commit = release.source[:12], release.source
            tree = merged_tree(workspace, repository, name, commit)
        notes += _missing_source(repository, release)
    if repository.is_shallow and not release:
        raise RegistryError(
            "the clone is shallow, and until a release versions follow from the whole history", UNSHALLOW
        )

    start = baseline(workspace, release, commit, save=True)
    base_tree, key = workspace.tree_at(commit), (repository.prefix, commit, release and release.commit)
    scope = find_scope(workspace, base_tree, tree, key)
    slugs = scope.slugs
    if slugs is None:
        slugs = slugs_in(start.ledgers) | scope.before.by_slug.keys() | scope.after.by_slug.keys()

    def step(ledgers: Ledgers, snapshot: Snapshot) -> dict[str, dict[str, ToolHistory]]:
        settings = snapshot.settings
        return stepped(
            ledgers, slugs, snapshot.about, settings.environments, Step(now, settings.deprecation_window_days, None, "")
        )

    released, published = expired(start.ledgers, slugs, now), step(start.ledgers, scope.after)
    before = step(start.ledgers, scope.before) if release and scope.before.settings_are_sound else released
    unreleased = sorted(slug for slug in slugs if before is not released and _differs(released, before, slug))
    after = step(before, scope.after) if unreleased else published
    diagnostics = run_rules(scope.after, slugs, published, scope.tools, *([scope.before.settings] if base_tree else []))

    flagged = {diagnostic.file for diagnostic in diagnostics}
    noisy = {slug for parsed in scope.after.files if parsed.path in flagged for slug in parsed.slugs}
    noisy |= {slug for slug in slugs if _has_sunset(start.ledgers, slug) or _has_sunset(published, slug)}
    if not any(parsed.problems for parsed in scope.after.files):
        record_scope(workspace, scope, differing(base_tree, tree), {*noisy, *unreleased}, key)

    if unreleased:
        notes.append(f"the numbers also count what {name} has changed since the release, in {listing(unreleased)}")
    result = Plan(
        f"{name} ({commit[:12]})" if commit else name, start.description, workspace.shown(diagnostics), notes=notes
    )
    if not result.is_refused:
        result.settings.extend(_setting_impacts(scope.before, scope.after))
        for slug in sorted(slugs):
            _add_slug(result, slug, [released, before, after, published])
            result.files.update(_files(workspace, slug, scope.after.about(slug)))
        result.sunsets.sort(key=lambda sunset: sunset.sunset_at)
    return result


def _missing_source(repository: Repository, release: Release) -> list[str]:
    if repository.resolve(release.source):
        return []
    return [f"this clone lacks {release.source[:12]}, the commit of release {release.sequence}; try `git fetch`"]


def _has_sunset(ledgers: Ledgers, slug: str) -> bool:
    rows = (row for ledger in ledgers.values() if slug in ledger for row in ledger[slug].rows)
    return any(row.sunset_at and not row.retired for row in rows)


def _differs(first: Ledgers, second: Ledgers, slug: str) -> bool:
    def marks(entry: ToolHistory) -> object:
        rows = [(row.version, row.state, row.state_reason, row.sunset_at) for row in entry.rows]
        return rows, entry.removed, {key: grant.revision for key, grant in entry.grants.items()}

    return any(
        marks(first.get(name, {}).get(slug, NO_ENTRY)) != marks(second[name].get(slug, NO_ENTRY)) for name in second
    )


def _add_slug(result: Plan, slug: str, stages: list[dict[str, dict[str, ToolHistory]]]) -> None:
    compare = comparing_once()
    for environment in stages[-1]:
        move = Move(environment, *(stage.get(environment, {}).get(slug, NO_ENTRY) for stage in stages))
        if tool := impact.tool_impact(move, compare):
            result.tools.append(tool)
        result.bindings.extend(impact.binding_impacts(slug, move))
        result.sunsets.extend(impact.sunsets(environment, move.published))


def _files(workspace: Workspace, slug: str, files: list[Parsed]) -> Iterator[tuple[tuple[str, ...], str]]:
    for parsed in files:
        yield (parsed.org, slug) if parsed.org else (slug,), workspace.path_shown(parsed.path)


def _setting_impacts(old: Snapshot, new: Snapshot) -> Iterator[SettingImpact]:
    changes = {
        "settings": settings_changes(old.settings, new.settings),
        "release keys": key_changes(old.keys, new.keys),
    }
    for org in sorted(old.credentials.keys() | new.credentials.keys()):
        changes[f"credentials of {org}"] = credential_changes(
            old.credentials.get(org, {}), new.credentials.get(org, {})
        )
    for name, found in changes.items():
        if listed := list(found):
            yield SettingImpact(listed, name)
