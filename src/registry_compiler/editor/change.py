"""A change to one binding's file: worked out, shown as a diff, and written."""

import hashlib
import os
import re
import unicodedata
from dataclasses import dataclass
from difflib import unified_diff
from itertools import chain, count
from pathlib import Path
from typing import Any

from registry_compiler.diagnostics import RegistryError, did_you_mean
from registry_compiler.editor.answers import IN_FORM, Answers, answered, answers_of
from registry_compiler.editor.tree import Tree, Written
from registry_compiler.files import write_atomically
from registry_compiler.source import writer
from registry_compiler.source.parse import parse
from registry_compiler.source.reader import decode, read

_SCHEMA_LINE = re.compile(rb"^# (yaml-language-server: \$schema=\S+)", re.MULTILINE)


class Stale(RegistryError):
    """The file is no longer the one that the operator saw."""

    def __init__(self, path: str) -> None:
        fix = "nothing was written; open the binding again to start from what is there now"
        super().__init__(f"{path} has changed on disk since this form was opened", fix)


class BadOrg(RegistryError):
    """The organisation's name cannot be used."""


def digest(*parts: bytes | None) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


@dataclass(frozen=True)
class FileEdit:
    """`before` is None for a new file, and `after` for one that is deleted."""

    path: str
    before: bytes | None
    after: bytes | None

    @property
    def digest(self) -> str:
        return digest(os.fsencode(self.path), self.before, self.after)

    def diff(self) -> list[str]:
        before, after = (decode(data or b"").splitlines() for data in (self.before, self.after))
        return list(unified_diff(before, after, n=8, lineterm=""))[2:]

    def write(self, root: Path) -> None:
        file = root / self.path
        if file.resolve() != root.resolve() / self.path:
            raise RegistryError(f"{file} is behind a symbolic link", "replace the link with the folder itself")
        try:
            if (file.read_bytes() if file.exists() else None) != self.before:
                raise Stale(self.path)
            if self.after is None:
                file.unlink()
            else:
                write_atomically({file: self.after}, 0o666 if self.before is None else file.stat().st_mode & 0o777)
        except OSError as error:
            raise RegistryError(f"{file} cannot be written: {error.strerror}", "mend that, and save again") from None


class Existing:
    """A binding that a file holds."""

    def __init__(self, written: Written) -> None:
        self.written, self.document = written, written.definition.origin.document
        self.data, flaws = read(self.document.data, is_json=self.document.is_json)
        if flaws:
            raise RegistryError(f"{written.path} cannot be edited here: {flaws[0].message}", flaws[0].fix)
        self.entry: dict[str, Any] = self.data[written.index] if isinstance(self.data, list) else self.data
        self.answers = answers_of(self.entry, written.definition.origin.spelling)

    @property
    def kept(self) -> str:
        """The fields that the form has no control for, as YAML."""
        fields = {key: value for key, value in self.entry.items() if key not in IN_FORM}
        return writer.dump(fields).decode() if fields else ""

    def edited(self, answers: Answers) -> FileEdit:
        return self._replaced([answered(self.entry, self.answers, answers)])

    def removed(self) -> FileEdit:
        return self._replaced([])

    def _replaced(self, entries: list[dict[str, Any]]) -> FileEdit:
        index, before = self.written.index, self.document.data
        if isinstance(self.data, list):
            data: Any = [*self.data[:index], *entries, *self.data[index + 1 :]]
        else:
            data = entries[0] if entries else None
        after = writer.edit(before, data, is_json=self.document.is_json) if data else None
        return FileEdit(self.written.path, before, after)


def created(tree: Tree, answers: Answers) -> FileEdit:
    """A new binding gets a file of its own, so that no other binding's file is touched."""
    folder, entry = _folder(tree, answers.text("org")), answered({}, Answers(), answers)
    stem = re.sub(r"[^a-z0-9]", "-", answers.text("toolSlug"))[:64] or "binding"
    access = "write" if answers.text("accessClass") == "write" else "read"
    names = chain([stem, f"{stem}-{access}"], (f"{stem}-{access}-{number}" for number in count(2)))
    paths = (f"{folder}/{name}.yaml" for name in names)
    path = next(path for path in paths if not os.path.lexists(tree.workspace.root / path))
    # Files at the same depth name the editor's schema by the same path.
    alike = (each.definition.origin.document.data for each in tree.bindings if each.path.count("/") == 2)
    schema = next((line[1].decode(errors="replace") for data in alike if (line := _SCHEMA_LINE.search(data))), "")
    return FileEdit(path, None, writer.dump(entry, comment=schema))


def _folder(tree: Tree, org: str) -> str:
    org = unicodedata.normalize("NFC", org)
    if not org:
        raise BadOrg("the organisation is missing", "pick one, or type the name of a new one")
    files = tree.workspace.snapshot.files
    for parsed in files:
        if parsed.bindings and parsed.org == org:
            return "/".join(parsed.path.split("/")[:2])
    trial = parse(f"bindings/{org}/new.yaml", b"")
    if trial.problems or trial.org != org:
        raise BadOrg(f"{org[:130]!r} cannot name an organisation", "use letters, digits, _, - and .")
    known = {parsed.org for parsed in files}
    # On many file systems the two would be one folder.
    if org not in known and (twins := [name for name in known if name.casefold() == org.casefold()]):
        raise BadOrg(f"{org!r} differs from another organisation only by case", did_you_mean(org, twins))
    if f"bindings/{org}" in tree.workspace.files or "bindings" in tree.workspace.files:
        raise BadOrg(f"the folder for {org} is a symbolic link", "replace the link with the folder itself")
    return f"bindings/{org}"
