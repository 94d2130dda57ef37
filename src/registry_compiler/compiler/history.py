"""The ledgers that a commit's first-parent history makes. A checkpoint in the cache saves replaying it again."""

from collections import defaultdict
from functools import cache, partial
from itertools import chain
from typing import Any, NamedTuple

from pydantic import TypeAdapter
from pydantic_core import from_json

from registry_compiler.compiler.workspace import Workspace
from registry_compiler.git.repository import Commit
from registry_compiler.ledger.history import Step, ToolHistory
from registry_compiler.ledger.ledgers import Ledger, Ledgers, defined_tools, slugs_in, step_slug
from registry_compiler.model.settings import Settings
from registry_compiler.source.layout import kind_of
from registry_compiler.source.parse import Parsed

# How many commits back a checkpoint is looked for.
CHECKPOINT_REACH = 200
_READ = ("tool", "binding", "settings")


class _File(NamedTuple):
    """For an unreadable file, `slugs` also holds those that it was about before."""

    blob: str
    slugs: list[str]


def replay(workspace: Workspace, commit: str | None, *, always_save: bool = False) -> Ledgers:
    repository = workspace.repository
    if repository is None or commit is None:
        return {}
    state, since = _Replay(workspace), None
    prefix = repository.prefix_at(commit)
    for ancestor in repository.first_parents(commit, CHECKPOINT_REACH) if workspace.cache.folder else ():
        # From an empty registry on, the folder may have come by a move, with a history of its own.
        if (checkpoint := workspace.cache.get("history", prefix, ancestor)) and checkpoint["files"]:
            state.restore(checkpoint)
            since = ancestor
            break
    commits = [] if since == commit else repository.log(commit, prefix, since)
    written = [
        [(path, blob) for path, blob in each.changes.items() if blob and kind_of(path) in _READ] for each in commits
    ]
    stream = workspace.parse_all(list(chain.from_iterable(written)))
    for each, files in zip(workspace.progress(commits, "Reading history"), written, strict=True):
        state.apply(each, {path: next(stream) for path, _ in files})
    # After a short history, saving would cost more than the next build gains.
    if since != commit and (always_save or len(commits) > 20) and workspace.cache.folder:
        workspace.cache.put(state.checkpoint(), "history", prefix, commit)
    return state.ledgers


@cache
def _codec() -> TypeAdapter[ToolHistory]:
    return TypeAdapter(ToolHistory)


class _Replay:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.settings = Settings()
        self.files: dict[str, _File] = {}
        self.paths: dict[str, set[str]] = defaultdict(set)
        self.ledgers: dict[str, Ledger] = {}

    def about(self, slug: str) -> list[Parsed]:
        return [self.workspace.parsed(path, self.files[path].blob) for path in sorted(self.paths[slug])]

    def apply(self, commit: Commit, parsed: dict[str, Parsed]) -> None:
        changes = {path: blob for path, blob in commit.changes.items() if kind_of(path) in ("tool", "binding")}
        before = {path: self.files[path].slugs for path in changes if path in self.files}
        touched = {slug for slugs in before.values() for slug in slugs}
        deleted = [slug for path, slugs in before.items() if changes[path] is None for slug in slugs]
        for file in parsed.values():
            touched |= file.slugs
        for path, blob in changes.items():
            for slug in before.get(path, ()):
                self.paths[slug].discard(path)
            self.files.pop(path, None)
            if blob:
                slugs = parsed[path].slugs
                if parsed[path].problems:
                    slugs = slugs.union(before.get(path, () if slugs else deleted))
                self.track(path, _File(blob, sorted(slugs)))
        if self.settle(commit):
            touched |= slugs_in(self.ledgers) | self.paths.keys()
        step = Step(commit.at, self.settings.deprecation_window_days, commit.id, commit.author)
        for slug in touched:
            entries = step_slug(self.ledgers, slug, self.about(slug), self.settings.environments, step)
            for environment, entry in entries.items():
                self.ledgers.setdefault(environment, Ledger())[slug] = entry

    def track(self, path: str, file: _File) -> None:
        self.files[path] = file
        for slug in file.slugs:
            self.paths[slug].add(path)

    def settle(self, commit: Commit) -> bool:
        """Take the commit's settings, and say whether the environments changed. Unreadable ones change nothing."""
        changes = {path: blob for path, blob in commit.changes.items() if kind_of(path) == "settings"}
        if not changes:
            return False
        before = self.settings.environments
        files = [self.workspace.parsed(path, blob) for path, blob in changes.items() if blob]
        if not files:
            self.settings = Settings()
        elif files[0].settings and not files[0].problems:
            self.settings = files[0].settings.value
        return set(before) != set(self.settings.environments)

    def checkpoint(self) -> dict[str, Any]:
        ledgers = {
            environment: {slug: self.stored(environment, slug, slot) for slug, slot in ledger.slots.items()}
            for environment, ledger in self.ledgers.items()
        }
        return {"settings": self.settings.model_dump(), "files": self.files, "ledgers": ledgers}

    def stored(self, environment: str, slug: str, slot: Any) -> Any:
        """An entry as JSON text. Where a file defines its newest tool, it names that file instead of repeating it."""
        if not isinstance(slot, ToolHistory):
            return slot
        for file in self.about(slug):
            if any(tool is slot.rows[-1].tool for tool in defined_tools([file], environment)):
                text = _codec().dump_json(slot, exclude={"rows": {-1: {"tool"}}})
                return [text.decode(), file.path, self.files[file.path].blob]
        return [_codec().dump_json(slot).decode()]

    def restore(self, checkpoint: dict[str, Any]) -> None:
        self.settings = Settings.model_validate(checkpoint["settings"])
        for path, file in checkpoint["files"].items():
            self.track(path, _File(*file))
        for environment, stored in checkpoint["ledgers"].items():
            self.ledgers[environment] = Ledger(stored, partial(self.read, environment))

    def read(self, environment: str, stored: list[str]) -> ToolHistory:
        data = from_json(stored[0])
        if len(stored) > 1:
            data["rows"][-1]["tool"] = defined_tools([self.workspace.parsed(stored[1], stored[2])], environment)[0]
        return _codec().validate_python(data)
