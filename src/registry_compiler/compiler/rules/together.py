"""Holding a `together` against permissions: each agent that has, at one time, a call for every one of its entries."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache, cached_property
from typing import NamedTuple

from registry_compiler.compiler.rules.checked_tree import CheckedTree
from registry_compiler.compiler.rules.proofs import Proof, forbidden_call, is_possible, limits_of, may_match, question
from registry_compiler.compiler.rules.violations import agents_with, is_selected
from registry_compiler.model.policy import ForbiddenCalls
from registry_compiler.permissions import Org, Permission
from registry_compiler.permissions.audiences import Audiences
from registry_compiler.permissions.distinctions import Criterion
from registry_compiler.permissions.segments import Segment, joint_segments, segments
from registry_compiler.permissions.stand_ins import StandIns


@dataclass(frozen=True, eq=False)
class Match:
    """A permission that fits one entry in all but its arguments. Those are searched only on demand."""

    index: int
    entry: ForbiddenCalls
    slug: str
    permission: Permission
    agents: Sequence[str | None]

    @cached_property
    def proof(self) -> Proof | None:
        return forbidden_call(self.entry, self.permission)

    @cached_property
    def is_possible(self) -> bool:
        return is_possible(self.entry, self.permission)

    @cached_property
    def operation(self) -> tuple[str, str]:
        return self.slug, self.permission.operation.name

    @cached_property
    def identity(self) -> Hashable:
        """What recognises it in another tree."""
        return self.index, self.operation, self.permission.major, question(self.entry, self.permission)

    def holds_at(self, moment: datetime) -> bool:
        return self.permission.terms.since <= moment < self.permission.terms.until


class _Span(NamedTuple):
    """A time in which an agent may have a call for one entry."""

    agent: str | None
    entry: int
    since: datetime
    until: datetime


class Breach(NamedTuple):
    """One agent of one segment, at one moment, with all that it has for each entry."""

    environment: str
    segment: Segment
    audiences: Audiences
    agent: str | None
    at: datetime
    matches: Sequence[Sequence[Match]]
    """By entry. Their values are those of any organisation that fares alike; `matches_of` gives one's own."""
    is_old: bool = False
    """Whether the earlier tree, if one was given, gives the agent all of those calls together too."""


def breaches(
    never: ForbiddenCalls, tree: CheckedTree, environment: str, earlier: CheckedTree | None = None
) -> list[Breach]:
    """Every breach, by any organisation that could exist. Raises TooManyCombinations."""
    side = _TreeUnderPolicy(never, tree, environment)
    if not side.slugs:
        return []
    sides = (
        [_TreeUnderPolicy(never, earlier, environment), side]
        if earlier and environment in earlier.environments
        else [side]
    )
    tools = {slug: [each.tree.permissions(environment, slug) for each in sides] for slug in side.slugs}
    everyone = joint_segments(tools, [Criterion(never.orgs, never.excepted), *side.criteria(side.slugs)])
    audiences = Audiences(everyone, tree.state.directory(environment).declared)
    before: dict[tuple[Segment, str | None], set[Hashable]] = defaultdict(set)
    for each in sides[0].breaches(everyone, audiences, side.slugs) if len(sides) > 1 else ():
        before[each.segment, each.agent].update(_identities(each))
    return [
        each._replace(is_old=bool(before) and before[each.segment, each.agent].issuperset(_identities(each)))
        for each in side.breaches(everyone, audiences, side.slugs)
    ]


def _identities(breach: Breach) -> Iterator[Hashable]:
    return (match.identity for matches in breach.matches for match in matches)


def matches_of(never: ForbiddenCalls, tree: CheckedTree, environment: str, slug: str, org: Org) -> list[Match]:
    entries = [(index, entry) for index, entry in enumerate(never.parts) if entry.selects_tool(slug)]
    return [
        Match(index, entry, slug, permission, agents)
        for permission in tree.permissions(environment, slug).of(org, slug, tree.now)
        for index, entry in entries
        if may_match(entry, permission.terms)
        and not permission.terms.is_inbound
        and (agents := agents_with(permission, never, tree))
    ]


class _TreeUnderPolicy:
    """One environment of one tree. Each step is dearer than the last, and is taken only for what that left in doubt."""

    def __init__(self, never: ForbiddenCalls, tree: CheckedTree, environment: str) -> None:
        self.never, self.entries, self.tree, self.environment = never, never.parts, tree, environment
        self._stand_ins = cache(self._find_stand_ins)
        self._matches = cache(lambda slug, segment: matches_of(never, tree, environment, slug, segment.example))
        self._spans = cache(lambda slug, segment: frozenset(self._spans_of(self._matches(slug, segment))))
        self._usable = cache(self._find_usable)
        self._meetings = cache(self._find_meetings)

    def criteria(self, slugs: Collection[str]) -> list[Criterion]:
        limited = (each for each in self.entries if each.arguments and any(map(each.selects_tool, slugs)))
        return [Criterion(arguments=limits_of(each)) for each in limited]

    def _find_stand_ins(self, slug: str) -> StandIns:
        permissions, criteria = self.tree.permissions(self.environment, slug), self.criteria([slug])
        own = segments([permissions], slug, criteria) if criteria else self.tree.segments(self.environment, slug)
        return StandIns(permissions, slug, own, criteria)

    @cached_property
    def slugs(self) -> list[str]:
        """The tools that matter to an agent which would have every entry, were all organisations one."""
        declared = {slug: set(self._declared(slug)) for slug in sorted(self.tree.slugs)}
        held = {
            slug: {
                (span.agent, span.entry) for each in self._stand_ins(slug).segments for span in self._spans(slug, each)
            }
            for slug in self._of_agents_with_all(declared)
        }
        return self._of_agents_with_all(held)

    def _declared(self, slug: str) -> Iterator[tuple[str | None, int]]:
        """Each agent with each entry that one of its operations fits, whoever can call that."""
        toolsets = [each for each in self.tree.agents.each() if self.never.selects_agent(each.agent)]
        toolsets = [each for each in toolsets if each.has_tool(slug)]
        entries = [(index, entry) for index, entry in enumerate(self.entries) if entry.selects_tool(slug)]
        if toolsets and entries and self.tree.snapshot.entries(slug, self.environment):
            for tool, operation in self.tree.live_operations(self.environment, slug):
                facts = operation.name, tool.risk_of(operation), tool.exposure_of(operation)
                for index in (index for index, entry in entries if entry.selects_operation(*facts)):
                    yield from ((each.agent, index) for each in toolsets if each.has(slug, operation.name))

    def _of_agents_with_all(self, by_slug: dict[str, set[tuple[str | None, int]]]) -> list[str]:
        pairs = {pair for each in by_slug.values() for pair in each}
        agents = {agent for agent, _ in pairs if all((agent, index) in pairs for index in range(len(self.entries)))}
        return [slug for slug, its_own in by_slug.items() if any(agent in agents for agent, _ in its_own)]

    def breaches(self, everyone: Sequence[Segment], audiences: Audiences, slugs: Sequence[str]) -> Iterator[Breach]:
        permissions = self.tree.permissions(self.environment, slugs[0])
        selected = [each for each in everyone if is_selected(each.example, self.never, permissions)]
        columns = [self._stand_ins(slug).of(selected) for slug in slugs]
        for segment, *stand_ins in zip(selected, *columns, strict=True):
            spans = frozenset[_Span]().union(*map(self._spans, slugs, stand_ins))
            for agent, moment in self._meetings(spans):
                by_entry: list[list[Match]] = [[] for _ in self.entries]
                for slug, stand_in in zip(slugs, stand_ins, strict=True):
                    for match in self._usable(slug, stand_in, agent, moment):
                        by_entry[match.index].append(match)
                if all(by_entry):
                    yield Breach(self.environment, segment, audiences, agent, moment, by_entry)

    def _find_usable(self, slug: str, segment: Segment, agent: str | None, moment: datetime) -> list[Match]:
        matches = self._matches(slug, segment)
        return [each for each in matches if agent in each.agents and each.holds_at(moment) and each.is_possible]

    def _spans_of(self, matches: Iterable[Match]) -> Iterator[_Span]:
        for match in matches:
            terms = match.permission.terms
            since = max(terms.since, self.tree.now)
            yield from (_Span(agent, match.index, since, terms.until) for agent in match.agents)

    def _find_meetings(self, spans: frozenset[_Span]) -> list[tuple[str | None, datetime]]:
        """Each agent and moment with a span for every entry. Spans that overlap do so where one of them starts."""
        starts = sorted({(each.agent, each.since) for each in spans}, key=lambda start: (start[0] or "", start[1]))
        return [
            (agent, moment)
            for agent, moment in starts
            if len({each.entry for each in spans if each.agent == agent and each.since <= moment < each.until})
            == len(self.entries)
        ]
