"""One tool in one environment, before and after a change."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from registry_compiler.compiler.ledger.history import BindingHistory, MajorVersion, ToolHistory, org_of
from registry_compiler.compiler.ledger.ledgers import history_in
from registry_compiler.compiler.manifest.state import RegistryState, permissions_of
from registry_compiler.permissions import Permissions
from registry_compiler.permissions.audiences import Audiences, OrgSet
from registry_compiler.permissions.orgs import OrgDirectory
from registry_compiler.permissions.segments import Segment, segments
from registry_compiler.review.plan.impact.agent_sides import AgentSides
from registry_compiler.review.plan.impact.cohorts import Cohort
from registry_compiler.review.plan.impact.earlier_risks import EarlierRisks
from registry_compiler.review.plan.impact.known_requests import KnownRequests, Sender, request_key
from registry_compiler.review.plan.impact.timelines import MajorMove


@dataclass(frozen=True)
class Transition:
    environment: str
    slug: str
    base: RegistryState
    head: RegistryState
    released: ToolHistory
    """What the numbers count from. It differs from `before` while the base holds changes that are not released."""
    now: datetime
    changed_orgs: frozenset[str]
    """Those whose labels, credentials or halts differ."""
    agents: AgentSides
    requests: KnownRequests
    """Those of the base."""

    @cached_property
    def before(self) -> ToolHistory:
        return history_in(self.base.ledgers, self.environment, self.slug)

    @cached_property
    def after(self) -> ToolHistory:
        return history_in(self.head.ledgers, self.environment, self.slug)

    @cached_property
    def changes_tool(self) -> bool:
        return not _is_unchanged(self.before, self.after)

    @property
    def compares_grants(self) -> bool:
        """False if a side is in format 1, which tells neither its grants nor what they would give a newcomer."""
        return not (self.before.is_written_out or self.after.is_written_out)

    @cached_property
    def changes_labels(self) -> bool:
        """Whether other unlisted organisations may be taken."""
        old, new = self.base.settings, self.head.settings
        return (old.labels, old.unlisted_orgs) != (new.labels, new.unlisted_orgs)

    @cached_property
    def changes_agents(self) -> bool:
        return self.agents.differ_on(self.slug)

    @property
    def changes_for_all(self) -> bool:
        """Whether permissions may move for organisations whose own files and grants are as they were."""
        return self.changes_tool or self.changes_labels or self.changes_agents

    @cached_property
    def earlier_risks(self) -> EarlierRisks:
        return EarlierRisks(self.before, self.twins)

    @cached_property
    def twins(self) -> dict[str, list[Sender]]:
        """An operation whose request is new to this tool → the operations of other tools that made it before."""
        if not (self.changes_tool and self.after.majors):
            return {}
        old = [self.before.newest.tool] if self.before.majors else []
        own = {request_key(self.environment, tool, each) for tool in old for each in tool.operations}
        tool = self.after.newest.tool
        return {
            each.name: list(self.requests.in_other_tools(self.environment, tool, each))
            for each in tool.operations
            if request_key(self.environment, tool, each) not in own
        }

    @cached_property
    def changed_bindings(self) -> list[str]:
        """The keys of the own bindings that may differ."""
        return _differing(self.before.bindings, self.after.bindings)

    @cached_property
    def changed_grants(self) -> list[str]:
        return _differing(self.before.grants, self.after.grants)

    @cached_property
    def cohorts(self) -> list[Cohort]:
        """What changes for each segment that it could change anything for."""
        found = [
            Cohort(each, *self._sides, self.agents, self.slug, self.major_move, self.now) for each in self._segments
        ]
        if self.changes_tool or self.changes_agents:
            return found
        return [
            each
            for each in found
            if (self.changes_labels and each.segment.orgs)
            or not (self.changed_orgs.isdisjoint(each.segment.orgs) and each.holds_the_same_rows)
        ]

    @cached_property
    def cohorts_of(self) -> dict[str, list[Cohort]]:
        """For each organisation with a binding of its own. One that is unlisted has a cohort for each set of labels."""
        holders = {org for side in self._sides for org in side.own_holders(self.slug)} if self.cohorts else set()
        found = defaultdict(list)
        for cohort in self.cohorts:
            for org in holders.intersection(cohort.segment.orgs):
                found[org].append(cohort)
        return dict(found)

    @cached_property
    def audiences(self) -> Audiences:
        return Audiences(self._segments, self.head.settings.labels)

    def who(self, cohorts: Iterable[Cohort]) -> OrgSet:
        return self.audiences.of(each.segment for each in cohorts)

    @cached_property
    def _only_orgs(self) -> set[str] | None:
        """The organisations that the change is about, or None if it may concern any."""
        if self.changes_for_all or self.changed_grants:
            return None
        holders = self.changed_orgs if self.after.grants else map(org_of, self.after.bindings)
        return {*map(org_of, self.changed_bindings), *self.changed_orgs.intersection(holders)}

    @cached_property
    def _sides(self) -> tuple[Permissions, Permissions]:
        def side(state: RegistryState, history: ToolHistory) -> Permissions:
            directory, orgs = state.directory(self.environment), self._only_orgs
            directory = directory if orgs is None else only(directory, orgs)
            halts = [row for each in state.org_halts.values() for row in each.get(self.environment, ())]
            return permissions_of(history, self.environment, directory, orgs, halts=halts)

        return side(self.base, self.before), side(self.head, self.after)

    @cached_property
    def _segments(self) -> list[Segment]:
        if self._only_orgs == set():
            return []
        return segments(self._sides, self.slug, supposing=self._only_orgs is None and self.compares_grants)

    @cached_property
    def major_move(self) -> MajorMove:
        before, after = self.before, self.after
        added = frozenset(each.major for each in after.majors[len(before.majors) :])
        if not (added and before.majors):
            return MajorMove(added)
        replaced = after.majors[len(before.majors) - 1]
        return MajorMove(added, replaced.major, None if before.newest.sunset_at else replaced.sunset_at)

    @property
    def technical_name(self) -> str:
        return (self.after if self.after.majors else self.before).newest.tool.technical_name

    @property
    def owner(self) -> str | None:
        return (self.after if self.after.majors else self.before).newest.tool.owner


def only(directory: OrgDirectory, orgs: Collection[str]) -> OrgDirectory:
    """A directory that holds only some organisations, so that asking about them costs nothing for the others."""
    listed = {org: directory.listed[org] for org in orgs if org in directory.listed}
    credentials = {org: directory.credentials[org] for org in orgs if org in directory.credentials}
    return replace(directory, listed=listed, credentials=credentials, groupings={})


def _differing(old: dict[str, BindingHistory], new: dict[str, BindingHistory]) -> list[str]:
    before, after = ({key: each.binding for key, each in side.items() if each.binding} for side in (old, new))
    # Those that come from an unchanged file are the very same objects. Equality would take `1` for `true`.
    return sorted(key for key in before.keys() | after.keys() if before.get(key) is not after.get(key))


def _is_unchanged(before: ToolHistory, after: ToolHistory) -> bool:
    """Whether every major is defined as it was, and in the same state."""

    def facts(major: MajorVersion) -> object:
        return major.version, major.state, major.state_reason, major.sunset_at, major.retired, major.overlay

    return (before.removed, len(before.majors)) == (after.removed, len(after.majors)) and all(
        old is new or (old.tool is new.tool and facts(old) == facts(new))
        for old, new in zip(before.majors, after.majors, strict=True)
    )
