"""An entry's new data as a change to files, together with what must change for it to hold."""

import os
import re
import uuid
from collections.abc import Callable
from itertools import chain, count, starmap
from typing import Any

from registry_compiler.authoring.ui.answers import AnswerError
from registry_compiler.authoring.ui.entries import EntryKind, Written
from registry_compiler.authoring.ui.field_kinds import Data, EntryData
from registry_compiler.authoring.ui.file_change import FileChanges, FileEdit
from registry_compiler.authoring.ui.forms import with_value
from registry_compiler.authoring.ui.working_tree import Tree
from registry_compiler.compiler.manifest.state import RegistryState
from registry_compiler.compiler.source import writer
from registry_compiler.compiler.source.reader import Flaw, read
from registry_compiler.model.diagnostics import RegistryError, closest
from registry_compiler.model.labels import nfc
from registry_compiler.model.organisation import ORG_NAME
from registry_compiler.model.text import decode
from registry_compiler.permissions.segments import segments

_SCHEMA_LINE = re.compile(rb"^# (yaml-language-server: \$schema=\S+)", re.MULTILINE)
_OWN_COMMENT = re.compile(r"#(?! *yaml-language-server:)")
_ID_NAMESPACE = uuid.UUID("0b5c7a52-6d0e-4f0b-9c1d-5a3e8f2b7c41")


def data_of(written: Written) -> EntryData:
    """Raises RegistryError for a file that cannot be rewritten safely."""
    data = _read(written.path, written.origin.document.data)
    return EntryData(data[written.index] if isinstance(data, list) else data, written.origin.spelling)


def inherited_from(grant: Written) -> Data:
    """The terms that an exception starts from. Its dates, reason and lifts are its own to give."""
    valid = grant.variants[0].valid if grant.variants else None
    own = {"name", "to", "excepted", "expires", "reason", "lifts"}
    return valid.model_dump(mode="json", exclude=own, exclude_unset=True) if valid else {}


def _read(path: str, content: bytes) -> Any:
    try:
        data, flaws = read(content, is_json=_is_json(path))
    except Flaw as flaw:
        data, flaws = None, [flaw]
    if flaws:
        raise RegistryError(f"{path} cannot be edited here: {flaws[0].message}", flaws[0].fix)
    return data


def _is_json(path: str) -> bool:
    return path.lower().endswith(".json")


def org_named(tree: Tree, typed: str, kind: EntryKind) -> str:
    """The organisation that a new entry is for. Raises AnswerError."""
    org, known = nfc(typed), tree.snapshot.org_names()
    if not org:
        raise AnswerError("Give the organisation's name.")
    if not re.fullmatch(ORG_NAME, org):
        raise AnswerError(f"{org[:130]!r} cannot name an organisation. Use letters, digits, _, - and dots.")
    # On many file systems the two would be one folder.
    twins = [name for name in known if name != org and name.casefold() == org.casefold()]
    if twins and org not in known:
        raise AnswerError(f"{org} differs from another organisation only by case. Did you mean {twins[0]}?")
    if {f"bindings/{org}", "bindings"} & tree.workspace.files.keys():
        raise AnswerError(f"The folder for {org} is a symbolic link. Replace the link with the folder itself.")
    listed = tree.snapshot.organisations.labels
    if kind == "organisation" and org in listed:
        raise AnswerError(f"{org} is there already. Change its labels on its own page.")
    if kind != "organisation" and listed and org not in listed and not tree.snapshot.settings.unlisted_orgs:
        alike = closest(org, listed)
        hint = f"Did you mean {alike}?" if alike else "Add it first, with New organisation."
        raise AnswerError(f"There is no organisation {org}. {hint}")
    return org


def _without_org(entry: Data, org: str) -> Data | None:
    """A grant or policy that no longer names an organisation. It is None for a grant that was to no other.

    A policy about no other is left as it is, since only its owner should delete it.
    """

    def others(names: Any) -> list[Any]:
        return [each for each in (names if isinstance(names, list) else [names]) if nfc(str(each)) != org]

    def stripped(fields: Data) -> Data:
        fields = dict(fields)
        for key, value in fields.items():
            if key in ("never", "always", "overrides") or key in entry.get("overrides", ()):
                fields[key] = stripped(value) if isinstance(value, dict) else value
            elif key == "except" and others(value) != [value]:
                fields[key] = others(value)
            elif key in ("to", "orgs") and isinstance(value, list):
                fields[key] = others(value) or value
        return fields

    if isinstance(entry.get("to"), list) and not others(entry["to"]) and "overrides" not in entry:
        return None
    after = stripped(entry)
    # In an override, an empty `except` still says something.
    return with_value(after, ("except",), None) if entry.get("except") and not after["except"] else after


class ChangeDraft:
    """Edits to a tree's files, gathered one at a time. Nothing is written."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.notes: list[str] = []
        """Why each file besides the entry's own is changed."""
        self._after: dict[str, bytes | None] = {}

    @property
    def changes(self) -> FileChanges:
        files = self.tree.workspace.files
        return FileChanges([FileEdit(path, files.get(path), after) for path, after in self._after.items()])

    def replace(self, written: Written, data: Data) -> None:
        """Put new data in an entry's place. The bindings that must share its pin get a new pin too."""
        self._put(written, data)
        pin = data.get("major")
        if pin == data_of(written).data.get("major"):
            return
        for partner in self._partners(written):
            self._put(partner, with_value(data_of(partner).data, ("major",), pin))
            self.notes.append(
                f"The {partner.field('accessClass')} {partner.kind} is {'unpinned' if pin is None else 'pinned'} too, "
                "because reading and writing must use the same major."
            )

    def remove(self, written: Written) -> None:
        """Take an entry out. A file that is left with no entry is deleted, unless comments remain in it."""
        self._rewrite(written.path, lambda index, data: None if index == written.index else data)

    def offboard(self, org: str) -> None:
        """Delete an organisation's own files, and take its name out of the list, the grants and the policies."""
        snapshot = self.tree.snapshot
        self._after |= {parsed.path: None for parsed in snapshot.files if parsed.org == org}
        for listing in reversed(self.tree.of_kind("organisation", org)):
            self.remove(listing)
        # Where it can still call as an unlisted organisation, the policies about it must go on holding.
        policies = [] if snapshot.settings.unlisted_orgs else snapshot.of_kind("policies")
        for parsed in (*snapshot.of_kind("grants"), *policies):
            if not parsed.problems:
                self._rewrite(parsed.path, lambda _, data: _without_org(data, org))

    def _rewrite(self, path: str, change: Callable[[int, Data], Data | None]) -> None:
        """Give each entry of a file to `change`, which returns None to take it out."""
        held = self._held(path) or []
        before = held if isinstance(held, list) else [held]
        kept = [each for each in starmap(change, enumerate(before)) if each is not None]
        if kept != before:
            if kept:
                self._write(path, kept if isinstance(held, list) else kept[0])
            else:
                rest = b"" if _is_json(path) else writer.edit(self._content(path) or b"", None)
                self._after[path] = rest if _OWN_COMMENT.search(decode(rest)) else None

    def add(self, kind: EntryKind, org: str, data: Data) -> tuple[int, ...]:
        """Add an entry, and return its place within its file. Only a credential goes into a file that exists."""
        if kind == "credential":
            return self.add_credential(org, data)
        stem = str(data.get("toolSlug", data.get("extends", "")))
        access = "exception" if "extends" in data else "write" if data.get("accessClass") == "write" else "read"
        if kind == "binding":
            self._new_file(self._bindings_folder(org), stem, access, data)
        elif kind == "grant":
            self._new_file("grants", stem, access, data)
            self._switch_on("orgs", "grants")
            self._list_everyone(but="")
        else:
            self._new_file("orgs", org, "org", data)
            self._switch_on("orgs")
            self._list_everyone(but=org)
        return ()

    def add_credential(self, org: str, data: Data) -> tuple[int, ...]:
        files = [parsed.path for parsed in self.tree.snapshot.of_kind("credentials") if parsed.org == org]
        path = files[0] if files else f"credentials/{org}.yaml"
        held = self._held(path) or []
        held = held if isinstance(held, list) else [held]
        self._write(path, [*held, {"id": self._new_id(org, data, str(held))} | data])
        return (len(held),)

    def _new_id(self, org: str, data: Data, in_use: str) -> str:
        """The same for the same answers, so that what is saved is what was reviewed."""
        seed = f"{self.tree.snapshot.settings.name}/{org}/{data.get('integrationType')}"
        ids = (str(uuid.uuid5(_ID_NAMESPACE, f"{seed}/{number}")) for number in count())
        return next(each for each in ids if each not in in_use)

    def _partners(self, written: Written) -> list[Written]:
        """The entries of its kind that some organisation holds together with it, and their partners in turn."""
        held_together: list[set[Written]] = []
        state = RegistryState.of(self.tree.snapshot, self.tree.compiled.ledgers)
        for environment in self.tree.environments:
            permissions = state.permissions(environment, written.slug)
            origins = {each.key: each.source.origin for each in self.tree.snapshot.entries(written.slug, environment)}
            for segment in segments([permissions], written.slug):
                # Each own binding of a segment is an entry of its own.
                own = set(permissions.own_holders(written.slug)).intersection(segment.orgs)
                for org in [segment.example._replace(name=name) for name in own] or [segment.example]:
                    keys = (each.raw["meta"].get("key") for each in permissions.held(org, written.slug))
                    sources = (self.tree.entry_at(origins[key]) for key in keys if key in origins)
                    held_together.append({each for each in sources if each.kind == written.kind})
        found = [written]
        for entry in found:
            linked = {other for group in held_together if entry in group for other in group}
            found += sorted(linked.difference(found), key=lambda each: (each.path, each.index))
        return found[1:]

    def _switch_on(self, *features: str) -> None:
        snapshot = self.tree.snapshot
        missing = [name for name in features if name not in snapshot.features]
        if missing and snapshot.settings_are_sound:
            path = snapshot.settings_files[0].path if snapshot.settings_files else "registry.yaml"
            settings = self._held(path) or {}
            self._write(path, settings | {"features": [*settings.get("features", ()), *missing]})
            self.notes.append(f"{path} switches on {' and '.join(missing)}, which this registry has not used before.")

    def _list_everyone(self, but: str) -> None:
        """Once `orgs/` lists anyone it must list everyone, so the first entry brings those that are there.

        A registry that takes unlisted organisations is the exception.
        """
        snapshot = self.tree.snapshot
        has_list = snapshot.organisations.labels or not snapshot.organisations.is_sound
        has_list = has_list or any(path.startswith("orgs/") for path in snapshot.switched_off)
        others = [] if has_list or snapshot.settings.unlisted_orgs else sorted(snapshot.org_names() - {but})
        if others:
            self._new_file("orgs", "organisations", "all", [{"name": name} for name in others])
            self.notes.append("The organisations that are there already get listed, since the list must be whole.")

    def _bindings_folder(self, org: str) -> str:
        """A folder's name may be spelt in another Unicode form than the organisation's."""
        paths = [parsed.path for parsed in self.tree.snapshot.of_kind("binding") if parsed.org == org]
        return "/".join(paths[0].split("/")[:2]) if paths else f"bindings/{org}"

    def _new_file(self, folder: str, name: str, suffix: str, data: Any) -> None:
        stem = re.sub(r"[^a-z0-9]", "-", name.lower())[:64].strip("-") or "new"
        stems = chain([stem, f"{stem}-{suffix}"], (f"{stem}-{suffix}-{number}" for number in count(2)))
        paths = (f"{folder}/{each}.yaml" for each in stems)
        root = self.tree.workspace.root
        self._write(next(path for path in paths if path not in self._after and not os.path.lexists(root / path)), data)

    def _put(self, written: Written, data: Data) -> None:
        held = self._held(written.path)
        is_list = isinstance(held, list)
        self._write(written.path, [*held[: written.index], data, *held[written.index + 1 :]] if is_list else data)

    def _content(self, path: str) -> bytes | None:
        return self._after.get(path, self.tree.workspace.files.get(path))

    def _held(self, path: str) -> Any:
        return _read(path, self._content(path) or b"")

    def _write(self, path: str, data: Any) -> None:
        content = self._content(path)
        if content is None:
            self._after[path] = writer.dump(data, comment=self._schema_line(path))
        else:
            self._after[path] = writer.edit(content, data, is_json=_is_json(path))

    def _schema_line(self, path: str) -> str:
        """The comment that names the schema for text editors, from a file of the same kind and depth."""
        folder = path.partition("/")[0]
        for other, content in self.tree.workspace.files.items():
            is_alike = other.startswith(f"{folder}/") and other.count("/") == path.count("/")
            if is_alike and (line := _SCHEMA_LINE.search(content or b"")):
                return line[1].decode(errors="replace")
        return ""
