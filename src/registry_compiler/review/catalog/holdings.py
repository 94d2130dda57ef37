"""Who holds each binding and grant: by tool, by organisation, and for labels that a reader chooses."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache, cached_property
from typing import NamedTuple

from registry_compiler.model.manifest import AccessRow, CredentialRow, Manifest, ToolRow
from registry_compiler.model.release import Halt
from registry_compiler.permissions import Org, Permissions
from registry_compiler.permissions.audiences import Audiences, OrgSet
from registry_compiler.permissions.held_rows import HeldRow
from registry_compiler.permissions.own_values import Incomplete, credential_for, parameters_for
from registry_compiler.permissions.rows import StoredGrant, Unreadable
from registry_compiler.permissions.segments import Segment, segments
from registry_compiler.review.catalog.groups import OrgGroup, groups_of
from registry_compiler.review.catalog.use import BindingUse, uses_of

# Listed organisations, or any that have some labels.
Who = OrgGroup | OrgSet


@dataclass(frozen=True, eq=False)
class ShownBinding:
    """A binding or grant as some hold it alike, and what goes through it."""

    holders: list[Who]
    binding: AccessRow
    """With its `meta`, which `permissions` leaves out."""
    grant: StoredGrant | None
    row: ToolRow
    """The major that serves it."""
    use: BindingUse
    credential: CredentialRow | None
    parameters: dict[str, str]
    place: str | None
    """Its file and line, where the manifest has them."""

    @property
    def stands_for_many(self) -> bool:
        """Whether it is the first of several organisations' own bindings, whose values and reasons may differ."""
        groups = [each for each in self.holders if isinstance(each, OrgGroup)]
        return not self.grant and sum(len(each.names) for each in groups) > 1


class LabelLookup(NamedTuple):
    """One tool's rows for each combination of the labels that it selects by. A label is written `key=value`."""

    tool: str
    labels: list[str]
    rows: dict[str, list[int]]
    """The places in `labels` of those that an organisation has, joined by commas → the places of its rows."""


class ByLabels(NamedTuple):
    rows: list[ShownBinding]
    lookups: list[LabelLookup]


class Holdings:
    """Each part is worked out when a page first needs it."""

    def __init__(self, manifest: Manifest, permissions: Permissions, now: datetime, halts: Sequence[Halt]) -> None:
        self._manifest, self._permissions, self._now = manifest, permissions, now
        self._halts = [halt for halt in halts if not halt.org]
        self._rows = {(row.slug, row.major): row for row in sorted(manifest.tools, key=lambda row: row.major)}
        self._newest = {slug: self._rows[slug, major] for slug, major in sorted(self._rows)}
        self._uses: dict[Hashable, dict[int, BindingUse]] = {}
        self._segments = cache(lambda slug: segments([permissions], slug, supposing=slug in permissions.rows.grants))
        self.of_tool = cache(self._of_tool)
        """Those of listed organisations, in their order, and then those of the unlisted."""

    @cached_property
    def groups(self) -> list[OrgGroup]:
        everyone = (segment for slug in self._newest for segment in self._segments(slug))
        return groups_of(self._manifest, self._permissions.rows.named, everyone)

    @cached_property
    def group_of(self) -> dict[str, OrgGroup]:
        return {name: group for group in self.groups for name in group.names}

    def groups_among(self, names: Iterable[str]) -> list[OrgGroup]:
        """The groups that make up some segments, given by their names."""
        return sorted({self.group_of[name] for name in names}, key=lambda group: group.number)

    def of_group(self, group: OrgGroup) -> list[ShownBinding]:
        """By tool. One organisation's values are filled in, and those of several are left as placeholders."""
        org = Org(group.names[0], is_example=group.is_shared)
        slugs = sorted(slug for slug in self._permissions.slugs_of(org) if slug in self._newest)
        return [self._shown([group], org, *each) for slug in slugs for each in self._held(org, slug)]

    def by_labels(self, name: str | None = None) -> ByLabels:
        """What an organisation gets by its labels, if it has every value that is filled in.

        `name` is that of an unlisted one. Without it, it is an organisation that no file names.
        """
        found = ByLabels([], [])
        for slug in self._newest:
            nameless = _usual(each for each in self._segments(slug) if not each.orgs)
            examples = nameless | _usual(each for each in self._segments(slug) if name and name in each.orgs)
            audiences = Audiences(list(nameless.values()), self._permissions.rows.orgs.declared)
            labels = sorted({label for combination in examples for label in combination})
            rows: dict[Hashable, list[int]] = {combination: [] for combination in examples}
            for held, use, alike in self._alike(slug, examples.values()):
                combinations = list(map(_labels_of, alike))
                for combination in combinations:
                    rows[combination].append(len(found.rows))
                who = audiences.of(nameless[each] for each in combinations)
                found.rows.append(self._shown([who], alike[0].example, held, use))
            if any(rows.values()):
                keys = {each: ",".join(str(labels.index(label)) for label in each) for each in examples}
                lookup = {keys[each]: rows[each] for each in examples}
                found.lookups.append(LabelLookup(self._newest[slug].technical_name, labels, lookup))
        return found

    def _of_tool(self, slug: str) -> list[ShownBinding]:
        alike: dict[Hashable, ShownBinding] = {}
        for group, example in self._listed(slug):
            for held, use in self._held(example, slug):
                key = held.grant or (group, held.raw.get("extends")), held.access_class, held.serving_major, use.key
                if key not in alike:
                    asked = example._replace(is_example=True) if held.grant else example
                    alike[key] = self._shown([], asked, held, use)
                alike[key].holders.append(group)
        unlisted = [each for each in self._segments(slug) if each.kind == "unlisted"]
        usual = set(_usual(each for each in unlisted if not each.orgs).values())
        audiences = Audiences(unlisted, self._permissions.rows.orgs.declared)
        return list(alike.values()) + [
            self._shown([audiences.of(chosen)], chosen[0].example, held, use)
            for held, use, chosen in self._alike(slug, unlisted)
            # That a grant gives nothing to those who lack its label needs no row.
            if use.calls or not usual.isdisjoint(chosen) or (chosen[0].orgs and not use.closed) or not held.grant
        ]

    def _listed(self, slug: str) -> list[tuple[OrgGroup, Org]]:
        """Each group that may hold a tool, with the organisation to ask about."""
        found = [
            (group, segment.example if segment.example.is_example else Org(group.names[0], is_example=group.is_shared))
            for segment in self._segments(slug)
            if segment.kind == "listed" and self._permissions.held(segment.example, slug)
            for group in self.groups_among(segment.orgs)
        ]
        return sorted(found, key=lambda each: each[0].number)

    def _alike(self, slug: str, some: Iterable[Segment]) -> Iterator[tuple[HeldRow, BindingUse, list[Segment]]]:
        """Each row once for each way in which it can be used, with the segments that use it so."""
        first: dict[Hashable, tuple[HeldRow, BindingUse]] = {}
        users: dict[Hashable, list[Segment]] = defaultdict(list)
        for segment in some:
            for held, use in self._held(segment.example, slug):
                key = held.grant or (segment.example.name, held.raw.get("extends")), held.access_class, use.key
                first.setdefault(key, (held, use))
                users[key].append(segment)
        return ((*first[key], users[key]) for key in first)

    def _held(self, org: Org, slug: str) -> Iterator[tuple[HeldRow, BindingUse]]:
        likeness, held = self._permissions.likeness(org, slug), self._permissions.held(org, slug)
        if likeness not in self._uses:
            self._uses[likeness] = uses_of(self._permissions, org, slug, self._now, self._halts)
        return ((held[position], use) for position, use in self._uses[likeness].items())

    def _shown(self, holders: list[Who], org: Org, held: HeldRow, use: BindingUse) -> ShownBinding:
        row, rows = held.row, self._permissions.rows
        assert isinstance(row, AccessRow), "the manifest has been validated"
        credential, parameters = None, row.parameters
        if not isinstance(member := rows.member(org), str):
            with suppress(Incomplete, Unreadable):
                credential = credential_for(rows, row, member)
                parameters = parameters if org.is_example else parameters_for(rows, row, member)
        major = row.major if held.serving_major is None else held.serving_major
        serving = self._rows.get((row.toolSlug, major), self._newest[row.toolSlug])
        binding = row.model_copy(update={"meta": held.raw.get("meta", {})})
        return ShownBinding(holders, binding, held.grant, serving, use, credential, parameters, rows.place_of(held.raw))


def _labels_of(segment: Segment) -> tuple[str, ...]:
    return tuple(sorted(f"{key}={value}" for key, values in segment.combination.items() for value in values))


def _usual(some: Iterable[Segment]) -> dict[tuple[str, ...], Segment]:
    """The first segment of each combination of labels, which has every value that is filled in."""
    found: dict[tuple[str, ...], Segment] = {}
    for segment in some:
        found.setdefault(_labels_of(segment), segment)
    return found
