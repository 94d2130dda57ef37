"""One repository, read through raw streams, which work for SHA-256 repositories as well."""

import hashlib
import os
import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, cached_property
from pathlib import Path
from typing import IO

from registry_compiler.model.diagnostics import RegistryError

# Stands for the id of a symlink, whose bytes are never read.
LINK = "link"
UNSHALLOW = "run `git fetch --unshallow` (with actions/checkout, set fetch-depth: 0)"
NO_PROMPT = {"GIT_TERMINAL_PROMPT": "0"}
# The first with `log --diff-merges`.
OLDEST_GIT = (2, 31)

# A user's settings must not change what is read.
_OPTIONS = (
    "--no-replace-objects",
    "--literal-pathspecs",
    "-c",
    "log.follow=false",
    "-c",
    "log.showSignature=false",
    "-c",
    "color.ui=false",
)
# Some of git's messages are recognised by their words.
_IN_ENGLISH = {"LANGUAGE": "C", "LC_ALL": "C"}
_RAW = ("--raw", "-z", "--no-abbrev", "--no-relative", "--no-ext-diff")
_SYMLINK_MODE, _SUBMODULE_MODE = "120000", "160000"
_HASHES = {"sha1": hashlib.sha1, "sha256": hashlib.sha256}
_BLOBS_IN_A_FETCH = 20_000
_LATEST = int(datetime(8000, 1, 1, tzinfo=UTC).timestamp())


@dataclass(frozen=True)
class Commit:
    """`changes` maps a path within the registry to its new blob, or to None when it was deleted."""

    id: str
    at: datetime
    author: str
    changes: dict[str, str | None]


def blob_id(data: bytes | None, algorithm: str) -> str:
    """The id that git would give a file's bytes. None stands for a symlink."""
    return LINK if data is None else _HASHES[algorithm](b"blob %d\0%s" % (len(data), data)).hexdigest()


def id_of(mode: str, blob: str) -> str:
    """What stands for an entry of a tree: its blob, or LINK for a symlink."""
    return LINK if mode == _SYMLINK_MODE else blob


def find(registry: Path) -> "Repository | None":
    """The repository that holds `registry`, if there is one."""
    folder = registry.resolve()
    if not any((parent / ".git").exists() for parent in (folder, *folder.parents)):
        return None
    return Repository(folder)


@cache
def _require_git() -> None:
    # Windows would otherwise prefer a git.exe in the folder under review.
    os.environ["NoDefaultCurrentDirectoryInExePath"] = "1"  # noqa: SIM112 (Windows' own spelling)
    try:
        said = subprocess.run(["git", "version"], capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        raise RegistryError("git is not installed", "install git, and put it on PATH") from None
    if (version := tuple(map(int, re.findall(rb"\d+", said)[:3]))) < OLDEST_GIT:
        found, needed = (".".join(map(str, each)) for each in (version, OLDEST_GIT))
        raise RegistryError(f"git {found} is too old", f"install git {needed} or later, and put it first on PATH")


class Repository:
    """The git repository around a registry. `prefix` is the registry's folder within it, ending in a slash."""

    def __init__(self, registry: Path) -> None:
        _require_git()
        # A hook sets this, and git would then take the registry's folder for the top of the working tree.
        os.environ.pop("GIT_DIR", None)
        self.root = registry
        facts = ("--show-toplevel", "--show-prefix", "--git-common-dir", "--show-object-format")
        root, self.prefix, common, self.algorithm, shallow = self.text(
            "rev-parse", *facts, "--is-shallow-repository"
        ).split("\n")
        self.root, self.common_dir, self.is_shallow = Path(root), registry / common, shallow == "true"

    def attempt(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> tuple[int, bytes, str]:
        """Run git, and return its exit status, output and error text. The text has no URL's password."""
        with self._start(*args, stdin=stdin, env=env) as process:
            output, error = process.communicate()
        return (
            process.returncode,
            output,
            re.sub(r"://[^/\s]*@", "://", " ".join(error.decode(errors="replace").split())),
        )

    def _start(
        self, *args: str, stdin: bytes, env: Mapping[str, str] | None = None, stderr: int = subprocess.PIPE
    ) -> subprocess.Popen[bytes]:
        # Input from a file cannot fill a pipe while the output waits to be read.
        with tempfile.TemporaryFile() as source:
            source.write(stdin)
            source.seek(0)
            return subprocess.Popen(
                ["git", *_OPTIONS, *args],
                cwd=self.root,
                env={**os.environ, **_IN_ENGLISH, **(env or {})},
                stdin=source,
                stdout=subprocess.PIPE,
                stderr=stderr,
            )

    def text(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        """The output of a git command that must succeed."""
        status, output, error = self.attempt(*args, stdin=stdin, env=env)
        if status:
            raise RegistryError(f"git {args[0]} failed: {error}")
        return output.decode(errors="replace").removesuffix("\n")

    def resolve(self, revision: str) -> str | None:
        """The commit that a name stands for, if this clone has it."""
        status, output, _ = self.attempt(
            "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}"
        )
        return None if status else output.decode().strip()

    @cached_property
    def head(self) -> str | None:
        return self.resolve("HEAD")

    @cached_property
    def remotes(self) -> list[str]:
        return self.text("remote").split()

    @property
    def remote(self) -> str | None:
        """The default remote."""
        return "origin" if "origin" in self.remotes else next(iter(self.remotes), None)

    def descends(self, commit: str, ancestor: str) -> bool:
        return commit == ancestor or self.attempt("merge-base", "--is-ancestor", ancestor, commit)[0] == 0

    def merge_base(self, first: str, second: str) -> str | None:
        return self.attempt("merge-base", first, second)[1].decode().strip() or None

    def author(self, commit: str) -> str:
        return self.text("log", "-1", "--encoding=UTF-8", "--format=%an", commit, "--")

    def first_parents(self, commit: str, most: int) -> list[str]:
        return self.text("rev-list", "--first-parent", f"--max-count={most}", commit, "--").split()

    def tree(self, commit: str, prefix: str) -> dict[str, str]:
        """Path → blob, for everything below `prefix`."""
        listing = self.text("ls-tree", "-r", "-z", commit, "--", prefix or ".")
        blobs = {}
        for line in filter(None, listing.split("\0")):
            facts, _, path = line.partition("\t")
            mode, kind, id = facts.split()
            if kind == "blob":
                blobs[path.removeprefix(prefix)] = id_of(mode, id)
        return blobs

    def blob_ids(self, commits: Sequence[str], path: str) -> list[str | None]:
        """The blob at a path in each commit, or None where there is none."""
        if self._promisor:
            # This fails in a treeless clone, where `cat-file` then fetches what it needs.
            with suppress(RegistryError):
                listed = self._objects(commits, "--sparse", path)
                self._fetch_blobs([line[1:] for line in listed if line.startswith("?")])
        lines = "".join(f"{commit}:{path}\n" for commit in commits)
        answers = self.text("cat-file", "--batch-check=%(objectname) %(objecttype)", stdin=lines.encode())
        return [line.removesuffix(" blob") if line.endswith(" blob") else None for line in answers.splitlines()]

    def blobs(self, ids: Sequence[str], limit: int) -> Iterator[bytes | None]:
        """At most `limit` bytes of each blob, or None for a link, from one process that works ahead of its reader."""
        if (stored := set(ids) - {LINK}) and self._promisor:
            present = {line.partition(" ")[0] for line in self._objects(stored, "--ignore-missing")}
            self._fetch_blobs(sorted(stored - present))
        wanted = "".join(f"{id}\n" for id in ids if id != LINK).encode()
        with self._start("cat-file", "--batch", "--buffer", stdin=wanted, stderr=subprocess.DEVNULL) as process:
            assert process.stdout is not None
            try:
                for id in ids:
                    yield None if id == LINK else _next_blob(process.stdout, id, limit)
            finally:
                process.kill()  # A forked process may hold the pipe open, and git would wait for it to read.

    @cached_property
    def _promisor(self) -> str | None:
        """In a partial clone, the remote that has the objects which were left out."""
        settings = self.attempt("config", "--bool", "--get-regexp", r"^remote\..*\.promisor$")[1]
        found = re.search(r"^remote\.(.*)\.promisor true$", settings.decode(errors="replace"), re.MULTILINE)
        return found[1] if found else None

    def _objects(self, ids: Iterable[str], option: str, *paths: str) -> list[str]:
        """What `rev-list` prints of some objects, which unlike other commands fetches none that is missing."""
        options = (option, "--objects", "--missing=print", "--no-walk", "--stdin", "--", *paths)
        return self.text("rev-list", *options, stdin="".join(f"{id}\n" for id in ids).encode()).splitlines()

    def _fetch_blobs(self, ids: Sequence[str]) -> None:
        """Git would ask for each by itself, and still does for any that this fails to bring."""
        options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--recurse-submodules=no", "--filter=blob:none")
        command = ("-c", "fetch.negotiationAlgorithm=noop", "fetch", *options, "--stdin", self._promisor or "")
        for start in range(0, len(ids), _BLOBS_IN_A_FETCH):
            wanted = "".join(f"{id}\n" for id in ids[start : start + _BLOBS_IN_A_FETCH])
            self.attempt(*command, stdin=wanted.encode(), env=NO_PROMPT)

    def filtered_ids(self, paths: Sequence[str]) -> list[str]:
        """The blobs that committing these files would make, after line-ending conversion and other filters."""
        quoted = ("".join(f"\\{byte:03o}" for byte in os.fsencode(self.prefix + path)) for path in paths)
        lines = "".join(f'"{path}"\n' for path in quoted)
        return self.text("hash-object", "--stdin-paths", stdin=lines.encode()).split()

    def log(self, commit: str, prefix: str, since: str | None = None) -> list[Commit]:
        """The first-parent commits that touched the registry, oldest first, also from before its folder was moved."""
        stream = self.text(
            *("log", "--first-parent", "--diff-merges=first-parent", "--root", "--reverse"),
            *(*_RAW, "--no-renames", "--encoding=UTF-8", "--format=%H %ct %an"),
            *(f"{since}..{commit}" if since else commit, "--", prefix or "."),
        )
        commits = list(_commits(stream, prefix))
        if since is not None or not commits:
            return commits
        first, parent = commits[0], f"{commits[0].id}^"
        earlier = self._moved_from(parent, first.id, prefix)
        if earlier is None:
            return commits
        gone: dict[str, str | None] = dict.fromkeys(self.tree(parent, earlier))
        moved = Commit(first.id, first.at, first.author, gone | first.changes)
        return [*self.log(parent, earlier), moved, *commits[1:]]

    def prefix_at(self, commit: str) -> str:
        """Where the registry is in a commit, which may be from before HEAD moved it."""
        if commit == self.head or self.head is None or self.text("ls-tree", commit, "--", f"{self.prefix}tools"):
            return self.prefix
        earlier = self._moved_from(commit, self.head, self.prefix)
        return self.prefix if earlier is None else earlier

    def _moved_from(self, before: str, commit: str, prefix: str) -> str | None:
        """The registry's folder at `before`, if it was moved to `prefix` between there and `commit`."""
        # A root commit has no parent, and so no output.
        renames = self.attempt("diff-tree", "-r", "-z", "-M", "--diff-filter=R", before, commit, "--")[1]
        fields = renames.decode(errors="replace").split("\0")
        for old, new in zip(fields[1::3], fields[2::3], strict=False):
            path = new.removeprefix(prefix)
            if new.startswith(f"{prefix}tools/") and (old == path or old.endswith(f"/{path}")):
                earlier = old.removesuffix(path)
                return None if self.tree(commit, f"{earlier}tools/") else earlier
        return None

    def merged(self, ancestor: bytes, ours: bytes, theirs: bytes) -> bytes | None:
        """The three-way merge of one file, or None on a conflict."""
        with tempfile.TemporaryDirectory() as folder:
            for name, data in (("ours", ours), ("ancestor", ancestor), ("theirs", theirs)):
                Path(folder, name).write_bytes(data)
            status, output, _ = self.attempt(
                "merge-file", "-p", *(f"{folder}/{n}" for n in ("ours", "ancestor", "theirs"))
            )
        return None if status else output


def _next_blob(stream: IO[bytes], id: str, limit: int) -> bytes:
    """At most `limit` bytes of the next object that `git cat-file --batch` prints. The rest of it is skipped."""
    header = stream.readline().split()
    if len(header) != 3:
        raise RegistryError(f"git has no object {id}", "run `git fetch`, or clone the repository again")
    data = stream.read(min(int(header[2]), limit))
    left = int(header[2]) - len(data) + 1
    while left and (skipped := stream.read(min(left, 2**20))):
        left -= len(skipped)
    return data


def _commits(stream: str, prefix: str) -> Iterator[Commit]:
    """The commits in the output of `git log --raw -z`."""
    commit = None
    fields = iter(stream.split("\0"))
    for field in (field.lstrip("\n") for field in fields):
        if field.startswith(":") and commit:
            _, mode, _, id, status = field.split()
            path = next(fields).removeprefix(prefix)
            is_gone = status == "D" or mode == _SUBMODULE_MODE
            commit.changes[path] = None if is_gone else id_of(mode, id)
        elif field:
            if commit:
                yield commit
            id, seconds, author = field.split(" ", 2)
            commit = Commit(id, datetime.fromtimestamp(min(int(seconds or 0), _LATEST), UTC), author, {})
    if commit:
        yield commit
