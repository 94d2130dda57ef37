"""The working tree as it is on disk now. Looking at it writes nothing."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from pydantic_core import to_jsonable_python

from registry_compiler.compiler.build import payloads
from registry_compiler.compiler.cache import KEPT, Cache
from registry_compiler.compiler.check import compile_leniently
from registry_compiler.compiler.workspace import Workspace
from registry_compiler.diagnostics import Diagnostic, Severity
from registry_compiler.exports.catalog.contents import Contents
from registry_compiler.git import releases
from registry_compiler.model.binding import Binding
from registry_compiler.model.manifest import BindingRow, Manifest
from registry_compiler.rules.loading import load_file
from registry_compiler.source.definition import Definition
from registry_compiler.source.parse import Parsed

# Time alone moves versions past their sunsets.
FRESH_FOR = timedelta(minutes=5)


@dataclass(frozen=True)
class Written:
    """A binding where its file holds it. `index` is its place in a list, and 0 for a file's only binding."""

    org: str
    slug: str
    path: str
    index: int
    definition: Definition[Binding]

    @property
    def link(self) -> str:
        return "edit?" + urlencode({"file": self.path, "entry": self.index}, errors="replace")

    @property
    def access_classes(self) -> list[str]:
        return sorted({access for placed in self.definition.variants() if (access := _access_of(placed.value))})


def _access_of(binding: object) -> str | None:
    """A binding with errors lacks the fields that failed."""
    return vars(binding).get("accessClass")


class Tree:
    """One state of the files, compiled as far as their errors allow."""

    def __init__(self, workspace: Workspace, now: datetime) -> None:
        self.workspace, self.now = workspace, now
        self.compiled = compile_leniently(workspace, now, None)
        self.environments = workspace.snapshot.settings.environments
        self.errors = [each for each in self.compiled.diagnostics if each.severity is Severity.ERROR]
        self.bindings = [
            Written(parsed.org, slug, parsed.path, int((*definition.origin.at, 0)[0]), definition)
            for parsed in workspace.snapshot.files
            for slug, definitions in parsed.bindings.items()
            for definition in definitions
        ]
        self.by_place = {(each.path, each.index): each for each in self.bindings}
        self._served = {
            (environment, each.org, each.slug, _access_of(placed.value)): each
            for each in reversed(self.bindings)
            for environment in self.environments
            if (placed := each.definition.within(environment))
        }
        self._contents: dict[str, Contents] = {}

    def contents(self, environment: str) -> Contents:
        if environment not in self._contents:
            source = {"commit": self.workspace.head, "preview": True}
            (payload,) = payloads(self.compiled, [environment], self.now, source)
            self._contents[environment] = Contents(Manifest.model_validate(to_jsonable_python(payload)), self.now)
        return self._contents[environment]

    def source_of(self, row: BindingRow) -> Written | None:
        return self._served.get((row.environment, row.org, row.toolSlug, row.accessClass))

    def subject_of(self, diagnostic: Diagnostic) -> Written | None:
        path = diagnostic.file.removeprefix(self.workspace.path_shown(""))
        first = diagnostic.at[0] if diagnostic.at else 0
        return self.by_place.get((path, first if isinstance(first, int) else 0))


class _Remembered(Cache):
    """Finds what other commands have stored, and keeps its own values in memory."""

    def __init__(self, folder: Path | None, values: dict[str, str]) -> None:
        super().__init__(folder)
        self.values = values

    def get(self, *key: object) -> Any:
        return json.loads(self.values[repr(key)]) if repr(key) in self.values else super().get(*key)

    def put(self, value: Any, *key: object) -> None:
        if self.folder:
            self.values[repr(key)] = json.dumps(value)
            for old in list(self.values)[:-KEPT]:
                del self.values[old]


class Folder:
    """The registry's folder. It is compiled again whenever a file, the commit or the last release changes."""

    def __init__(self, root: Path, clock: Callable[[], datetime]) -> None:
        self.root, self.clock = root, clock
        self._values: dict[str, str] = {}
        self._parsed: dict[str, tuple[bytes | None, Parsed]] = {}
        self._last: tuple[object, Tree] | None = None

    def open(self, edits: Mapping[str, bytes | None] | None = None) -> Workspace:
        workspace = Workspace(self.root, edits=edits, parse_own=self._parse)
        workspace.cache = _Remembered(workspace.cache.folder, self._values)
        return workspace

    def _parse(self, path: str, data: bytes | None) -> Parsed:
        if path not in self._parsed or self._parsed[path][0] != data:
            self._parsed[path] = data, load_file(path, data)
        return self._parsed[path][1]

    def tree(self) -> Tree:
        workspace, now = self.open(), self.clock()
        state = workspace.files, workspace.head, workspace.repository and releases.tip(workspace.repository)
        if self._last is None or self._last[0] != state or now - self._last[1].now > FRESH_FOR:
            self._last = state, Tree(workspace, now)
        return self._last[1]
