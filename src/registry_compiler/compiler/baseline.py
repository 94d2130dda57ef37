"""What a tree is compared with: the last release, or before there is one, the history."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json, to_json

from registry_compiler.compiler.halts import without_halts
from registry_compiler.compiler.history import replay
from registry_compiler.compiler.workspace import Workspace
from registry_compiler.diagnostics import RegistryError
from registry_compiler.git import releases
from registry_compiler.git.repository import Repository
from registry_compiler.ledger import payload
from registry_compiler.ledger.history import Step, ToolHistory
from registry_compiler.ledger.ledgers import Ledger, Ledgers
from registry_compiler.model.base import Model
from registry_compiler.model.release import Halt, ReleaseRecord
from registry_compiler.model.settings import Settings


@dataclass(frozen=True)
class Release:
    """The last release. `commit` is on the release branch, and `source` is what it was built from.

    Its ledgers are as if every halt were lifted.
    """

    commit: str
    sequence: int
    source: str
    record: ReleaseRecord
    # Environment → the hash of its manifest.
    digests: dict[str, str]
    ledgers: Ledgers

    @property
    def halts(self) -> list[Halt]:
        return self.record.halts


class _CachedRelease(Model):
    """A verified release as the cache keeps it."""

    sequence: int
    source: str
    record: ReleaseRecord
    digests: dict[str, str]
    # Environment → slug → that tool's rows. In the cache they are JSON text, which costs nothing until it is used.
    rows: dict[str, dict[str, Any]]

    def for_cache(self) -> dict[str, Any]:
        texts = {}
        for environment, by_slug in self.rows.items():
            texts[environment] = {slug: to_json(rows).decode() for slug, rows in by_slug.items()}
        return self.model_dump(mode="json", exclude={"rows"}) | {"rows": texts}


@dataclass(frozen=True)
class Baseline:
    ledgers: Ledgers
    description: str
    release: Release | None = None
    is_shallow: bool = False


def find_release(
    workspace: Workspace, keys: Mapping[str, bytes], *, fetch: bool = False, save: bool = False
) -> Release | None:
    """The last release, verified by `keys`. `fetch` asks the remote for it first, and `save` caches it."""
    repository = workspace.repository
    if repository is None:
        return None
    tip = releases.latest(repository, ask=fetch, expected=bool(keys))
    if tip is None:
        return None
    cache_key = ("release", tip, sorted(keys.values()))
    if cached := workspace.cache.get(*cache_key):
        found = _CachedRelease.model_validate(cached)
    else:
        found = _verified(repository, tip, keys)
        if save and workspace.cache.folder:
            workspace.cache.put(found.for_cache(), *cache_key)
    releases.require_own(repository, found.record.folder)
    ledgers = {environment: Ledger(by_slug, _read_entry) for environment, by_slug in found.rows.items()}
    return Release(tip, found.sequence, found.source, found.record, found.digests, ledgers)


def baseline(workspace: Workspace, release: Release | None, commit: str | None, *, save: bool = False) -> Baseline:
    if release:
        description = f"release {release.sequence} on {releases.BRANCH}, built from {release.source[:12]}"
        return Baseline(release.ledgers, description, release)
    if workspace.repository is None or commit is None:
        return Baseline({}, "none, since there is no git history")
    shallow = workspace.repository.is_shallow
    description = f"the {'shallow ' * shallow}git history up to {commit[:12]}, as there is no release yet"
    return Baseline(replay(workspace, commit, always_save=save), description, is_shallow=shallow)


def last_step(workspace: Workspace, settings: Settings, now: datetime) -> Step:
    """The step from the baseline to the working tree."""
    if workspace.repository and workspace.head and not workspace.uncommitted:
        return Step(now, settings.deprecation_window_days, workspace.head, workspace.repository.author(workspace.head))
    return Step(now, settings.deprecation_window_days, None, "uncommitted")


def _verified(repository: Repository, tip: str, keys: Mapping[str, bytes]) -> _CachedRelease:
    # Imported here, so that a command that finds the release in the cache does not load the cryptography.
    from registry_compiler import signing
    from registry_compiler.compiler.stored_release import read_last

    stored = read_last(repository, tip, [signing.public_key(pem, path) for path, pem in keys.items()])
    rows = {environment: payload.split(without_halts(each)) for environment, each in stored.payloads.items()}
    return _CachedRelease(
        sequence=stored.header.sequence, source=stored.source, record=stored.record, digests=stored.digests, rows=rows
    )


def _read_entry(part: dict[str, Any] | str) -> ToolHistory:
    try:
        return payload.read_entry(from_json(part) if isinstance(part, str) else part)
    except ValidationError:
        message = f"the release on {releases.BRANCH} has fields that are unknown here"
        raise RegistryError(message, releases.UPGRADE) from None
