"""What a tree is compared with: the last release, or before there is one, the history."""

import base64
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json, to_json

from registry_compiler.compiler.history import replay
from registry_compiler.compiler.workspace import Workspace
from registry_compiler.diagnostics import ManifestError, Refused, RegistryError
from registry_compiler.git import releases
from registry_compiler.git.repository import Repository
from registry_compiler.ledger import payload
from registry_compiler.ledger.history import Step, ToolHistory
from registry_compiler.ledger.ledgers import Ledger, Ledgers
from registry_compiler.model.manifest import FORMAT_VERSION
from registry_compiler.model.settings import Settings

_UPGRADE = "upgrade registry-compiler to the version that published it"
_RESTORE = f"find out who wrote to {releases.BRANCH}, and restore its manifests from the last true release"


@dataclass(frozen=True)
class Release:
    """`commit` is on the release branch, and `source` is what it was built from."""

    commit: str
    sequence: int
    source: str
    ledgers: Ledgers
    # A removed environment → the hash of its last manifest.
    closed: dict[str, str]


@dataclass(frozen=True)
class Baseline:
    ledgers: Ledgers
    description: str
    release: Release | None = None
    is_shallow: bool = False


def find_release(
    workspace: Workspace, keys: Mapping[str, bytes], *, fetch: bool = False, save: bool = False
) -> Release | None:
    repository = workspace.repository
    if repository is None:
        return None
    if fetch or (keys and releases.tip(repository) is None):
        releases.fetch(repository)
    tip = releases.tip(repository)
    if tip is None:
        return None
    key = ("release", tip, sorted(keys.values()))
    if (found := workspace.cache.get(*key)) is None:
        found = _verified(repository, tip, keys)
        if save and workspace.cache.folder:
            # As text, an entry costs nothing to load until it is used.
            texts = {name: {s: to_json(p).decode() for s, p in parts.items()} for name, parts in found["parts"].items()}
            workspace.cache.put(found | {"parts": texts}, *key)
    if (folder := found["folder"]) != repository.prefix and repository.tree("HEAD", f"{folder}tools/"):
        fix = "a repository holds one registry's releases; give this one a repository of its own"
        raise Refused(f"{releases.BRANCH} holds the releases of the registry in {folder or './'}", fix)
    ledgers = {name: Ledger(parts, _read_entry) for name, parts in found["parts"].items()}
    return Release(tip, found["sequence"], found["source"], ledgers, found["closed"])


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


def _verified(repository: Repository, tip: str, keys: Mapping[str, bytes]) -> dict[str, Any]:
    """A whole release, signed by a listed key, and no older than any that the branch has held."""
    from registry_compiler import signing

    trusted = [signing.public_key(pem, path) for path, pem in keys.items()]
    blobs = releases.manifests(repository, tip)
    stream = repository.blobs(list(blobs.values()), signing.MAX_ENVELOPE_BYTES + 1)
    envelopes = {name: next(stream) or b"" for name in blobs}
    payloads = {}
    for name, envelope in envelopes.items():
        try:
            payloads[name] = from_json(signing.verify(envelope, trusted))
        except ManifestError:
            continue  # A removed environment's key may be gone too, so its manifest is judged below, by its hash.
    if any(each.get("format_version") != FORMAT_VERSION for each in payloads.values()):
        raise RegistryError(f"the release on {releases.BRANCH} has a newer format", _UPGRADE)
    newest: dict[str, Any] = max(payloads.values(), key=lambda each: each["sequence"], default={})
    record = newest.get("meta", {}).get("release")
    if record is None:
        fix = f"put the public key that signed it in keys/; if none of yours did, {_RESTORE}"
        raise Refused(f"no key in the registry's keys/ signed a release at the tip of {releases.BRANCH}", fix)
    digests = {name: hashlib.sha256(envelopes[name]).hexdigest() for name in envelopes.keys() - set(record["open"])}
    for name in sorted({*record["open"], *record["closing"], *record["closed"], *envelopes}):
        found = payloads.get(name, {})
        if name in digests and digests[name] == record["closed"].get(name):
            payloads[name] = from_json(base64.b64decode(from_json(envelopes[name])["payload"]))
        elif found.get("environment") != name or any(found[key] != newest[key] for key in ("sequence", "source")):
            raise Refused(f"{name}{releases.SUFFIX} is missing from the last release, or is not its own", _RESTORE)
    if (highest := releases.highest_sequence(repository, tip)) > newest["sequence"]:
        raise Refused(f"{releases.BRANCH} was set back from release {highest} to {newest['sequence']}", _RESTORE)
    return {
        "sequence": newest["sequence"],
        "source": newest["source"]["commit"],
        "folder": record["folder"],
        "closed": digests,
        "parts": {name: payload.split(each) for name, each in payloads.items()},
    }


def _read_entry(part: dict[str, Any] | str) -> ToolHistory:
    try:
        return payload.read_entry(from_json(part) if isinstance(part, str) else part)
    except ValidationError:
        raise RegistryError(f"the release on {releases.BRANCH} has fields that are unknown here", _UPGRADE) from None
