"""Which slugs a plan must look at.

A first plan on a base looks at all of them, and records which were quiet: no diagnostic, no coming sunset, nothing
unreleased. Later plans skip the quiet slugs that they do not touch, which gives the same result without parsing them.
"""

from collections.abc import Collection
from dataclasses import dataclass

from registry_compiler.compiler.workspace import Tree, Workspace, differing
from registry_compiler.model.tool import wire_name
from registry_compiler.source.layout import kind_of
from registry_compiler.source.snapshot import Snapshot


@dataclass(frozen=True)
class Scope:
    """`slugs` is None for all. `tools` holds the slug of every tool in the changed tree."""

    before: Snapshot
    after: Snapshot
    slugs: set[str] | None
    tools: set[str]


def _family(slug: str) -> str:
    """Wire names can collide only between slugs of one family."""
    return wire_name(slug, "").partition("__")[0][:50] if slug else ""


def _is_shared(path: str) -> bool:
    return kind_of(path) not in ("tool", "binding")


def find_scope(workspace: Workspace, base: Tree, changed_tree: Tree, key: tuple[object, ...]) -> Scope:
    changed = differing(base, changed_tree)
    record = None if any(map(_is_shared, changed)) else workspace.cache.get("scope", *key)
    index: dict[str, list[str]] = record["index"] if record else {}
    slugs = None
    if record:
        slugs = {*record["noisy"], *(slug for path in changed for slug in index.pop(path, ()))}
        for path in changed:
            slugs |= workspace.parsed(path, changed_tree[path]).slugs if path in changed_tree else set()
        families = set(map(_family, slugs))
        slugs |= {slug for slug in record["tools"] if _family(slug) in families}

    def snapshot(tree: Tree) -> Snapshot:
        paths = [path for path in tree if not index.get(path) or not (slugs or set()).isdisjoint(index[path])]
        return Snapshot(workspace.parsed(path, tree[path]) for path in workspace.progress(paths, "Reading files"))

    after = snapshot(changed_tree)
    tools = after.tool_slugs() | {slug for path in index if path.startswith("tools/") for slug in index[path]}
    return Scope(snapshot(base), after, slugs, tools)


def record_scope(
    workspace: Workspace, scope: Scope, changed: list[str], noisy: Collection[str], key: tuple[object, ...]
) -> None:
    """Only a plan that judged every slug under the base's own settings and credentials can say which are quiet."""
    if scope.slugs is None and not any(map(_is_shared, changed)):
        index = {parsed.path: sorted(parsed.slugs) for parsed in scope.before.files}
        paths = set(changed)
        touched = {
            slug for each in (scope.before, scope.after) for f in each.files if f.path in paths for slug in f.slugs
        }
        families = set(map(_family, touched))
        tools = scope.before.tool_slugs()
        loud = {*noisy, *touched, *(slug for slug in tools if _family(slug) in families)}
        workspace.cache.put({"index": index, "noisy": sorted(loud), "tools": sorted(tools)}, "scope", *key)
