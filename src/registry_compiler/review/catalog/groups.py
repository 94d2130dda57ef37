"""Which organisations share a page: those that fare alike with every tool, as one combination of labels does."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass

from registry_compiler.model.labels import in_words
from registry_compiler.model.manifest import Manifest
from registry_compiler.permissions.segments import Segment

# Up to this many organisations, each has a page of its own.
FEW = 200


@dataclass(frozen=True, eq=False)
class OrgGroup:
    """The organisations of one page, which are also one column of the grid."""

    number: int
    names: tuple[str, ...]
    labels: Mapping[str, str | list[str]]
    """Those that all of them have."""
    is_unlisted: bool
    """Whether their labels come from the host."""

    @property
    def is_shared(self) -> bool:
        return len(self.names) > 1

    @property
    def title(self) -> str:
        if not self.is_shared:
            return self.names[0]
        members = f"{self.names[0]} and {len(self.names) - 1:,} more"
        return f"{labels}: {members}" if (labels := in_words(self.labels)) else members


def groups_of(manifest: Manifest, names: Iterable[str], segments: Iterable[Segment]) -> list[OrgGroup]:
    """In the order of their first names. `segments` are those of every tool, and are read only if names are many."""
    ordered = sorted(names, key=lambda name: (name.casefold(), name))
    labels = {org.name: org.labels for org in manifest.orgs}
    traits: dict[str, list[Hashable]] = {name: [name in labels] for name in ordered}
    if len(ordered) > FEW:
        for segment in segments:
            for name in segment.orgs:
                traits[name].append(segment)
        for binding in (each for each in manifest.bindings if "lifts" in each.meta):
            traits[binding.org].append((binding.toolSlug, binding.accessClass, *binding.meta["lifts"]))
    # A halt has its own reason and date.
    for name in [halt.org for halt in manifest.halts] if len(ordered) > FEW else ordered:
        traits[name].append(name)
    alike: dict[Hashable, list[str]] = defaultdict(list)
    for name in ordered:
        alike[tuple(traits[name])].append(name)
    return [
        OrgGroup(number, tuple(members), _common(members, labels), manifest.unlisted_orgs and members[0] not in labels)
        for number, members in enumerate(alike.values())
    ]


def _common(names: list[str], labels: Mapping[str, Mapping[str, str | list[str]]]) -> dict[str, str | list[str]]:
    first = labels.get(names[0], {})
    return {key: value for key, value in first.items() if all(labels[name].get(key) == value for name in names)}
