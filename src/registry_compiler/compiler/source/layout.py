"""Which files make up a registry, and reading them from a folder."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Literal

from registry_compiler.compiler.source.reader import MAX_FILE_BYTES
from registry_compiler.model.diagnostics import RegistryError, closest
from registry_compiler.model.settings import FEATURES

Kind = Literal["settings", "tool", "binding", "credentials", "orgs", "grants", "policies", "agents", "key", "stray"]
# A path relative to the registry, with `/`, → its bytes, or None for a symlink.
Files = dict[str, bytes | None]

MAX_FILES = 200_000
EXTENSIONS = (".yaml", ".yml", ".json")
FOLDERS = ("tools", "bindings", "credentials", "agents", "keys")
# Where a change signs off what `plan --fail-on` would refuse. Only the gate reads it.
ACCEPTED = "accepted"


def kind_of(path: str) -> Kind | None:
    """None for a file that is none of our business, and `stray` for one that looks meant for us but is not read."""
    if path.startswith(".") or "/." in path:
        return None
    folder, _, rest = path.partition("/")
    is_data = path.lower().endswith(EXTENSIONS)
    if not rest:
        return "settings" if is_data and folder.rpartition(".")[0] == "registry" else None
    if folder == "keys":
        return "key" if rest.endswith(".pub") and "/" not in rest else "stray" if rest.endswith(".pem") else None
    for feature in FEATURES:
        if folder == feature:
            return feature if is_data else None
    if not is_data:
        return "stray" if folder in FOLDERS and path.lower().removesuffix(".txt").endswith(EXTENSIONS) else None
    if folder == "tools":
        return "tool"
    if folder == "agents":
        return "agents"
    if folder == "bindings":
        return "binding" if "/" in rest else "stray"
    if folder == "credentials":
        return "stray" if "/" in rest else "credentials"
    return "stray" if _is_ours(folder) else None


def _is_ours(folder: str) -> bool:
    return folder in FOLDERS or closest(folder, FOLDERS, cutoff=0.85) is not None


def is_switched_off(path: str, features: Collection[str]) -> bool:
    """Whether a file is in a folder that registry.yaml does not list under `features`."""
    folder = path.partition("/")[0]
    return folder in FEATURES and folder not in features


def read_folder(root: Path, unread: list[str] | None = None) -> Files:
    """The registry's files. Those that nothing reads are added to `unread`, a whole folder as `NAME/`."""
    if not root.is_dir():
        fix = "pass --registry DIR, or start one with `registry-compiler init`"
        raise RegistryError(f"there is no registry at {root}", fix)
    files: Files = {}
    for path, entry in _walk(str(root), "", [] if unread is None else unread):
        if len(files) >= MAX_FILES:
            raise RegistryError(f"{root} holds more than {MAX_FILES:,} files", "check that --registry names a registry")
        if entry.is_symlink():
            files[path] = None
        elif entry.is_file():
            files[path] = _read(entry.path)
    if not files and (root / "registry").is_dir():
        raise RegistryError(f"{root} holds no registry files", f"did you mean --registry {root / 'registry'}?")
    return dict(sorted(files.items()))


def _read(path: str) -> bytes:
    """A file's bytes, up to one past the limit. With a file object, small files take a third longer."""
    descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    try:
        return os.read(descriptor, min(os.fstat(descriptor).st_size, MAX_FILE_BYTES + 1))
    finally:
        os.close(descriptor)


def _walk(folder: str, prefix: str, unread: list[str]) -> Iterator[tuple[str, os.DirEntry[str]]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            path = prefix + entry.name
            if entry.name.startswith(".") or path == ACCEPTED:
                continue
            if not entry.is_dir():
                if kind_of(path):
                    yield path, entry
                else:
                    unread.append(path)
            elif not (prefix or entry.name in FEATURES or _is_ours(entry.name)):
                unread.append(f"{path}/")
            elif entry.is_symlink():
                yield path, entry
            else:
                yield from _walk(entry.path, f"{path}/", unread)
