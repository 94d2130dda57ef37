"""The commit that a change will land on, and the tree that landing it would make."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import product

from registry_compiler.compiler.build.workspace import Tree, Workspace, differing
from registry_compiler.compiler.git.default_branch import default_branch
from registry_compiler.compiler.git.repository import UNSHALLOW, Repository
from registry_compiler.model.diagnostics import RegistryError

_PULL_REQUEST_TARGETS = ("GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME")
# git compares two files by their lines, cut at 64 bytes.
_PIECE = re.compile(rb"[^\r\n]{1,64}")


def find_base(repository: Repository, asked: str | None) -> tuple[str, str | None]:
    """The base's name and its commit, which is None before the first one. `asked` is the value of `--base`."""
    remote = repository.remote
    named = asked or next(filter(None, map(os.environ.get, _PULL_REQUEST_TARGETS)), None)
    if not named and repository.head is None:
        return "nothing", None
    base = named or default_branch(repository)
    if base is None and remote is None:
        return "HEAD", repository.head
    if base:
        on_remote = [f"{remote}/{base}"] if remote else []
        for name in (base, *on_remote) if asked else (*on_remote, base):
            if commit := repository.resolve(name):
                return name, commit
    branch = (base or "main").removeprefix(f"{remote}/")
    fetch = f"git fetch{' --unshallow' * repository.is_shallow} {remote} {branch}:refs/remotes/{remote}/{branch}"
    fix = f"run `{fetch}`, or name another with --base" if remote else "name a branch or a commit with --base"
    raise RegistryError(f"this clone has no {'base ' + branch if base else 'default branch'}", fix)


def _moves(workspace: Workspace, old: Tree, new: Tree, other_side: Tree) -> list[tuple[str, str]]:
    """The old and new path of each renamed file. It is recognised by what it defines, or else as git does."""

    def by_subject(tree: Tree, other: Tree) -> dict[object, str]:
        files = workspace.parse_all([(path, tree[path]) for path in sorted(tree.keys() - other.keys())])
        return {(parsed.kind, parsed.org, *sorted(parsed.slugs)): parsed.path for parsed in files if parsed.slugs}

    gone = by_subject(old, new)
    added = by_subject(new, old) if gone else {}
    moves = {path: added[subject] for subject, path in gone.items() if subject in added}
    # Only a file that the other side has edited needs to be followed.
    sources = [path for path in old.keys() - new.keys() - moves.keys() if other_side.get(path, old[path]) != old[path]]
    targets = new.keys() - old.keys() - set(moves.values()) if sources else ()
    return [*moves.items(), *_similar(_lines(workspace, old, sources), _lines(workspace, new, targets))]


def _lines(workspace: Workspace, tree: Tree, paths: Iterable[str]) -> dict[str, Counter[bytes]]:
    files = [(path, tree[path]) for path in sorted(paths)]
    contents = zip(files, workspace.contents(files), strict=True)
    return {path: Counter(_PIECE.findall(data or b"")) for (path, _), data in contents}


def _similar(gone: dict[str, Counter[bytes]], added: dict[str, Counter[bytes]]) -> Iterator[tuple[str, str]]:
    """Pairs of files that share at least half of their bytes, the most alike first."""

    def size(lines: Counter[bytes]) -> int:
        return sum(len(line) * times for line, times in lines.items())

    def likeness(source: str, target: str) -> float:
        return size(gone[source] & added[target]) / max(size(gone[source]), size(added[target]), 1)

    paired: set[str] = set()
    for share, *pair in sorted(((likeness(*pair), *pair) for pair in product(gone, added)), reverse=True):
        if share >= 0.5 and paired.isdisjoint(pair):
            paired.update(pair)
            yield pair[0], pair[1]


def merged_tree(workspace: Workspace, repository: Repository, name: str, base: str | None) -> Tree:
    """The working tree with the base's newer commits merged in, so that being behind reverses nothing."""
    if base is None or workspace.head is None:
        return workspace.tree
    fork = repository.merge_base(base, workspace.head)
    if fork is None:
        fix = UNSHALLOW if repository.is_shallow else "name another with --base"
        raise RegistryError(f"HEAD and {name} have no commit in common in this clone", fix)
    tree = dict(workspace.tree)
    old, theirs = workspace.tree_at(fork), workspace.tree_at(base)
    if differing(old, theirs):
        old, theirs = dict(old), dict(theirs)
        for side, other in ((tree, theirs), (theirs, tree)):
            for source, target in _moves(workspace, old, side, other):
                for each in (old, other):
                    if source in each:
                        each.setdefault(target, each.pop(source))
    for path in differing(old, theirs):
        if tree.get(path) == old.get(path):
            tree[path] = theirs.get(path, "")
        elif tree.get(path) != theirs.get(path):
            sides = workspace.contents([(path, side[path]) for side in (old, tree, theirs) if path in side])
            texts = [side.replace(b"\r\n", b"\n") for side in sides if side is not None]
            merged = repository.merged(*texts) if len(texts) == 3 else None
            if merged is None:
                raise RegistryError(
                    f"{path} conflicts with {name}", f"run `git merge {name}`, and resolve the conflict"
                )
            tree[path] = workspace.add_blob(merged)
    return {path: blob for path, blob in tree.items() if blob}
