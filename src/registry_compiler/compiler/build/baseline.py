"""What a tree is compared with: the last release, or before there is one, the history."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from registry_compiler.compiler.build.commit_history import replay
from registry_compiler.compiler.build.workspace import Tree, Workspace
from registry_compiler.compiler.git import release_branch
from registry_compiler.compiler.ledger.history import Step
from registry_compiler.compiler.ledger.ledgers import Ledgers, slugs_in, stepped
from registry_compiler.compiler.releases.listed_keys import listed_keys
from registry_compiler.compiler.releases.release_store import ReleaseStore
from registry_compiler.compiler.releases.stored_release import Release
from registry_compiler.compiler.source.layout import is_switched_off, kind_of
from registry_compiler.compiler.source.snapshot import Snapshot
from registry_compiler.model.settings import Settings


@dataclass(frozen=True)
class Baseline:
    """The ledgers that versions count from. `is_shallow` says that they come from only part of the history."""

    ledgers: Ledgers
    description: str
    release: Release | None = None
    is_shallow: bool = False


def find_release(workspace: Workspace, keys: Mapping[str, bytes], *, save: bool = False) -> Release | None:
    """The last release, verified by `keys`. `save` caches it."""
    if workspace.repository is None:
        return None
    return ReleaseStore(workspace.repository, listed_keys(keys), workspace.cache).last(save=save)


def baseline(workspace: Workspace, release: Release | None, commit: str | None, *, save: bool = False) -> Baseline:
    """`save` caches a history, so that a later command can read some tools' ledgers without the other tools' files."""
    description = describe_baseline(workspace, release, commit)
    if release:
        return Baseline(_with_passed_over(workspace, release, commit), description, release)
    is_shallow = workspace.repository is not None and workspace.repository.is_shallow
    return Baseline(replay(workspace, commit, save=save), description, is_shallow=is_shallow)


def _with_passed_over(workspace: Workspace, release: Release, commit: str | None) -> Ledgers:
    """A release's ledgers, after a step for each release that a halt passed over, since pins name their majors.

    No listed key vouches for those, so their files come from git, and only from commits that were merged.
    """
    ledgers, made_at, repository = release.ledgers, release.record.passed_over, workspace.repository
    if not (made_at and repository and commit):
        return ledgers
    merged = repository.text("rev-list", "--first-parent", "--ignore-missing", commit, f"^{release.source}", "--")
    for source in (each for each in reversed(merged.split()) if each in made_at):
        tree = Snapshot(workspace.parse_all(list(workspace.tree_at(source).items())))
        if tree.settings_are_sound:
            step = Step(made_at[source], tree.settings.deprecation_window_days, source, repository.author(source))
            ledgers = stepped(ledgers, slugs_in(ledgers) | tree.by_slug.keys(), tree, step)
    return ledgers


def describe_baseline(workspace: Workspace, release: Release | None, commit: str | None) -> str:
    if release:
        return f"release {release.sequence} on {release_branch.BRANCH}, built from {release.source[:12]}"
    if workspace.repository is None or commit is None:
        return "none, since there is no git history"
    shallow = "shallow " if workspace.repository.is_shallow else ""
    return f"the {shallow}git history up to {commit[:12]}, as there is no release yet"


def files_released(workspace: Workspace, release: Release) -> Tree:
    """The files that a release was built from. Format 1 read only the optional folders that `features` listed."""
    tree = workspace.tree_at(release.source)
    settings_files = [(path, blob) for path, blob in tree.items() if kind_of(path) == "settings"]
    settings = Snapshot(workspace.parse_all(settings_files)).settings
    features = () if release.format == 1 and "features" not in settings.model_fields_set else settings.features
    return {path: blob for path, blob in tree.items() if not is_switched_off(path, features)}


def last_step(workspace: Workspace, settings: Settings, now: datetime) -> Step:
    """The step from the baseline to the working tree."""
    if workspace.repository and workspace.head and not workspace.uncommitted:
        return Step(now, settings.deprecation_window_days, workspace.head, workspace.repository.author(workspace.head))
    return Step(now, settings.deprecation_window_days, None, "uncommitted")
