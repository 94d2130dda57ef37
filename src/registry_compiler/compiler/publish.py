"""Building a release, and recording it on the release branch."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from registry_compiler import signing
from registry_compiler.compiler.baseline import Release
from registry_compiler.compiler.build import Built, payloads, signed, unreleasable, write
from registry_compiler.compiler.check import compile_tree
from registry_compiler.compiler.workspace import Workspace
from registry_compiler.diagnostics import Refused
from registry_compiler.git import releases
from registry_compiler.git.repository import UNSHALLOW, Repository


def publish(
    workspace: Workspace,
    now: datetime,
    out: Path,
    keys: Sequence[signing.PrivateKey],
    *,
    first: bool = False,
    push: bool = True,
    history_rewritten: bool = False,
) -> Built:
    """`out` is written last, so it never holds a manifest that was not released."""
    compiled = compile_tree(workspace, now, fetch=push)
    repository, last = workspace.repository, compiled.baseline.release
    if (obstacle := unreleasable(workspace, compiled)) or repository is None:
        raise Refused(*(obstacle or ()))
    if not any(signing.public_pem(key.public_key()) in compiled.snapshot.keys.values() for key in keys):
        fix = f"commit the key's .pub file to {workspace.root / 'keys'}/"
        raise Refused("no signing key is listed in keys/, so the next run could not verify this release", fix)
    if last is None and not first:
        fix = "if this is the first release, pass --first; otherwise restore the branch"
        raise Refused(f"there is no branch {releases.BRANCH} to continue", fix)
    if last and not history_rewritten:
        _require_descent(repository, last)
    environments = compiled.snapshot.settings.environments
    closed = {name: digest for name, digest in (last.closed if last else {}).items() if name not in environments}
    closing = sorted(compiled.ledgers.keys() - {*environments, *closed})
    record = {
        "folder": repository.prefix,
        "open": environments,
        "closing": closing,
        "closed": dict(sorted(closed.items())),
    }
    sequence = last.sequence + 1 if last else 1
    source = {"commit": workspace.head, "preview": False}
    envelopes = dict(signed(payloads(compiled, [*environments, *closing], now, source, sequence, record), keys))
    out.mkdir(parents=True, exist_ok=True)
    release = releases.commit(repository, last.commit if last else None, envelopes, sequence, now)
    releases.record(repository, release, push=push)
    return Built(compiled, write(out, envelopes, {}), sequence=sequence)


def _require_descent(repository: Repository, last: Release) -> None:
    if repository.descends("HEAD", last.source):
        return
    message = f"HEAD does not descend from {last.source[:12]}, the commit of release {last.sequence}"
    if repository.is_shallow:
        raise Refused(f"as far as this shallow clone shows, {message}", UNSHALLOW)
    fix = "publish from the newest commit; if history was rewritten on purpose, pass --history-rewritten"
    raise Refused(f"{message}, so publishing could undo later changes", fix)
