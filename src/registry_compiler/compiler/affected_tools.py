"""Which slugs a plan must look at.

A first plan on a base looks at all of them, and records which were quiet: no diagnostic, no coming sunset, nothing
unreleased. Later plans skip the quiet slugs that they do not touch, which gives the same result without parsing them.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from registry_compiler.compiler.workspace import Tree, Workspace, differing
from registry_compiler.model.tool import wire_name
from registry_compiler.source.layout import kind_of
from registry_compiler.source.parse import Parsed
from registry_compiler.source.snapshot import Snapshot


@dataclass(frozen=True)
class Scope:
    """`slugs` is None for all. `tools` holds the slug of every tool in the changed tree."""

    before: Snapshot
    after: Snapshot
    slugs: set[str] | None
    tools: set[str]


def _links(parsed: Parsed) -> Iterator[str]:
    """What a tool must share with another for a rule to compare the two: its wire names' stem, or an adopted id."""
    if parsed.tool:
        yield from (wire_name(slug, "").partition("__")[0][:50] for slug in parsed.slugs)
        operations = (each for placed in parsed.tool.variants() for each in vars(placed.value).get("operations", ()))
        own_names = (vars(operation).get("wire_name") for operation in operations)
        yield from (name.partition("__")[0][:50] for name in own_names if name)
        adoptions = (vars(placed.value).get("adopted") for placed in parsed.tool.variants())
        yield from (adopted.id for adopted in adoptions if adopted and adopted.id)


def _is_shared(path: str) -> bool:
    return kind_of(path) not in ("tool", "binding")


def find_scope(workspace: Workspace, base: Tree, changed_tree: Tree, key: tuple[object, ...]) -> Scope:
    changed = differing(base, changed_tree)
    record = None if any(map(_is_shared, changed)) else workspace.cache.get("scope", *key)
    index: dict[str, list[str]] = record["index"] if record else {}
    slugs = None
    if record:
        slugs = {*record["noisy"], *(slug for path in changed for slug in index.pop(path, ()))}
        for parsed in workspace.parse_all([(path, changed_tree[path]) for path in changed if path in changed_tree]):
            slugs.update(parsed.slugs, *(record["links"].get(link, ()) for link in _links(parsed)))

    def snapshot(tree: Tree) -> Snapshot:
        paths = [path for path in tree if not index.get(path) or not (slugs or set()).isdisjoint(index[path])]
        stream = workspace.parse_all([(path, tree[path]) for path in paths])
        return Snapshot(next(stream) for _ in workspace.progress(paths, "Reading files"))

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
        links: dict[str, list[str]] = defaultdict(list)
        for parsed in scope.before.files:
            for link in set(_links(parsed)):
                links[link] += parsed.slugs
        # Of two tools that clash, only the second gets the diagnostic.
        loud = {*noisy, *touched, *(slug for linked in links.values() if len(set(linked)) > 1 for slug in linked)}
        workspace.cache.put({"index": index, "noisy": sorted(loud), "links": links}, "scope", *key)
