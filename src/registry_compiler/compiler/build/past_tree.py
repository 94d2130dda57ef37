"""The registry's files while its history is replayed: which there are after each commit, and what they are about."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from registry_compiler.compiler.build.workspace import Workspace
from registry_compiler.compiler.source.entries import Entry, entries_in
from registry_compiler.compiler.source.extensions import completed, named_grants
from registry_compiler.compiler.source.layout import is_switched_off, kind_of
from registry_compiler.compiler.source.parse import Parsed
from registry_compiler.model.settings import Settings

# Organisations, credentials and policies have no versions.
READ_KINDS = ("tool", "binding", "grants", "settings")

# A slug → the organisations whose own bindings of it may have changed, or None for all.
Touched = dict[str, set[str] | None]


class _File(NamedTuple):
    """For an unreadable file, the lists also hold what it was about before."""

    blob: str
    org: str
    slugs: list[str]
    grant_names: list[str]
    """Those that a file of grants defines, or that an organisation's file extends."""


@dataclass(frozen=True)
class ToolView:
    """What the ledger reads of a past tree to move one tool, for some organisations or for all."""

    settings: Settings
    files: list[Parsed]

    def about(self, slug: str) -> list[Parsed]:
        return self.files

    def entries(self, slug: str, environment: str) -> list[Entry]:
        return entries_in(self.files, slug, environment)


class PastTree:
    """The tree at the commit being replayed. It keeps each file's blob and subject, and parses it only on demand."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.settings = Settings()
        self._files: dict[str, _File] = {}
        # A slug → an organisation, or "" for the tool's own files and its grants → paths.
        self._by_slug: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        # A grant's name → an organisation that extends it, or "" for the files that define it → paths.
        self._by_name: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))

    def slugs(self) -> set[str]:
        return set(self._by_slug)

    def blob_of(self, path: str) -> str:
        return self._files[path].blob

    def view(self, slug: str, orgs: set[str] | None) -> ToolView:
        shared = self._by_slug[slug][""]
        names = {name for path in shared for name in self._files[path].grant_names}
        paths = set(shared)
        for by_org in (self._by_slug[slug], *(self._by_name[name] for name in names)):
            paths.update(path for org in (by_org if orgs is None else orgs) if org for path in by_org.get(org, ()))
        read = (path for path in sorted(paths) if not is_switched_off(path, self.settings.features))
        files = [self._workspace.parsed(path, self._files[path].blob) for path in read]
        grants = named_grants(files)
        return ToolView(self.settings, [completed(parsed, grants) for parsed in files])

    def apply(self, changes: Mapping[str, str | None], parsed: Mapping[str, Parsed]) -> Touched | None:
        """Take a commit's changes, and return what they touch, or None if they can affect everything."""
        kinds = {path: kind for path in changes if (kind := kind_of(path)) in READ_KINDS}
        files = {path: changes[path] for path, kind in kinds.items() if kind != "settings"}
        before = {path: self._files[path] for path in files if path in self._files}
        self._replace(files, parsed, before)
        if self._take_settings([parsed.get(path) for path, kind in kinds.items() if kind == "settings"]):
            return None
        touched: Touched = {}
        for path in files:
            for file in filter(None, (before.get(path), self._files.get(path))):
                for slug in self._tools_of(file):
                    if kinds[path] == "grants":
                        touched[slug] = None
                    elif (orgs := touched.setdefault(slug, set())) is not None and file.org:
                        orgs.add(file.org)
        return touched

    def _tools_of(self, file: _File) -> Iterable[str]:
        extended = (path for name in file.grant_names if file.org for path in self._by_name[name][""])
        return {*file.slugs, *(slug for path in extended for slug in self._files[path].slugs)}

    def _replace(
        self, files: Mapping[str, str | None], parsed: Mapping[str, Parsed], before: Mapping[str, _File]
    ) -> None:
        deleted = [file for path, file in before.items() if files[path] is None]
        for path, blob in files.items():
            if path in before:
                self._forget(path)
            if blob:
                new = parsed[path]
                slugs, names = set(new.slugs), {*named_grants([new]), *(each.name for each in new.extensions)}
                if new.problems:
                    # A broken file keeps its tools. A new one that names none may be a deleted file, renamed.
                    for old in [before[path]] if path in before else [] if slugs else deleted:
                        slugs.update(old.slugs)
                        names.update(old.grant_names)
                self._track(path, _File(blob, new.org, sorted(slugs), sorted(names)))

    def _take_settings(self, changed: list[Parsed | None]) -> bool:
        """Say whether the environments or the features changed. Unreadable settings change nothing."""
        before, files = self.settings, [each for each in changed if each]
        if changed and not files:
            self.settings = Settings()
        elif files and files[0].settings and not files[0].problems:
            self.settings = files[0].settings.as_model
        return (set(before.environments), before.features) != (set(self.settings.environments), self.settings.features)

    def _indexes(self, file: _File) -> list[set[str]]:
        by_org = (*(self._by_slug[slug] for slug in file.slugs), *(self._by_name[name] for name in file.grant_names))
        return [each[file.org] for each in by_org]

    def _track(self, path: str, file: _File) -> None:
        self._files[path] = file
        for paths in self._indexes(file):
            paths.add(path)

    def _forget(self, path: str) -> None:
        for paths in self._indexes(self._files.pop(path)):
            paths.discard(path)

    def checkpoint(self) -> dict[str, Any]:
        files = {path: tuple(file) for path, file in self._files.items()}
        return {"settings": self.settings.model_dump(mode="json"), "files": files}

    def restore(self, checkpoint: dict[str, Any]) -> None:
        self.settings = Settings.model_validate(checkpoint["settings"])
        for path, file in checkpoint["files"].items():
            self._track(path, _File(*file))
