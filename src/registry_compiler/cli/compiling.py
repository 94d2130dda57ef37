"""What the commands that read the registry share."""

import gc
import os
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from registry_compiler.model.diagnostics import printable
from registry_compiler.review.check.render import as_text, count

if TYPE_CHECKING:
    from registry_compiler.compiler.build.manifests import Built
    from registry_compiler.compiler.build.workspace import Workspace

LONG_WORK = 500


def open_workspace(registry: Path, *, use_cache: bool = True) -> "Workspace":
    """The registry's folder, for a command that compiles it and then exits.

    A compile makes millions of objects that live until the process ends. None is collected or freed, which saves
    nearly a third of a cold build.
    """
    gc.disable()
    # Finding pydantic's plugins reads every installed package, and one that logs would be shown the files' contents.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    from registry_compiler.compiler.build.workspace import Workspace

    kept: list[object] = []
    click.get_current_context().call_on_close(partial(_leave, kept))
    kept.append(workspace := Workspace(registry, use_cache=use_cache, progress=_progress))
    return workspace


def _leave(kept: list[object]) -> None:
    kept.append(kept)  # a frozen cycle is never freed
    gc.freeze()
    gc.enable()


def _progress(items: Sequence[Any], label: str) -> Iterator[Any]:
    quiet = len(items) < LONG_WORK or not sys.stderr.isatty()
    with click.progressbar(items, label=label, file=sys.stderr, hidden=quiet, update_min_steps=50) as bar:
        yield from bar


def report(built: "Built") -> None:
    if built.compiled.diagnostics:
        click.echo(as_text(built.compiled.diagnostics), err=True)
    lines = [f"baseline: {built.compiled.baseline.description}"]
    if built.preview:
        lines.append(f"preview: {built.preview}")
    for environment, path in built.paths.items():
        entries = built.compiled.ledgers[environment].values()
        bindings = sum(len(entry.held()) for entry in entries)
        grants = sum(len(entry.granted()) for entry in entries)
        granted = f", {count(grants, 'grant')}" if grants else ""
        lines.append(f"wrote {path}: {count(len(entries), 'tool')}, {count(bindings, 'binding')}{granted}")
    if built.development_key:
        lines.append(f"signed with the development key; verify with --key {built.development_key}")
    click.echo("\n".join(map(printable, lines)))
