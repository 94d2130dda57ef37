"""The difference of two sets of permissions for one tool. Each segment of organisations is compared once."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from registry_compiler.model.change import Access
from registry_compiler.permissions import Org, Permission, Permissions
from registry_compiler.permissions.agents import Agents
from registry_compiler.permissions.segments import Segment
from registry_compiler.review.plan.impact.agent_sides import AgentSides
from registry_compiler.review.plan.impact.timelines import CallChange, MajorMove, Timelines, call_changes


class Callables:
    """What one organisation can call of one tool, now or later."""

    def __init__(self, permissions: Permissions, agents: Agents, org: Org, slug: str, now: datetime) -> None:
        self.timelines: dict[str, Timelines] = defaultdict(dict)
        """Operation → the major that a call names, or None → its permissions, earliest first."""
        self._all: list[Permission] = []
        """Those that some agent has, and those of deliveries."""
        toolsets = agents.each()
        for major, permission in permissions.by_major(org, slug, now):
            self.timelines[permission.operation.name].setdefault(major, []).append(permission)
            if permission.terms.is_inbound or any(each.has(slug, permission.operation.name) for each in toolsets):
                self._all.append(permission)

    def by_default(self, operation: str) -> list[Permission]:
        """The permissions of a call that names no major, earliest first."""
        return self.timelines.get(operation, {}).get(None, [])

    def operations(
        self,
        *,
        access_class: str | None = None,
        key: str | None = None,
        major: int | None = None,
        by_default: bool = False,
    ) -> set[str]:
        """The operations that can be called: in one class, through one entry, in one major, or without naming any."""
        return {
            each.operation.name
            for each in self._all
            if access_class in (None, each.terms.access_class)
            and key in (None, each.held.raw["meta"]["key"])
            and major in (None, each.major)
            and (each.is_default or not by_default)
        }

    def routes(self) -> set[tuple[str, int, str]]:
        """For each call that names no major: the operation, the major that serves it, and the binding's kind."""
        return {(each.operation.name, each.major, each.held.raw["kind"]) for each in self._all if each.is_default}


class Effect(NamedTuple):
    """A change to the permission of one operation, without its values and dates."""

    operation: str
    rule: str
    access: Access


@dataclass(frozen=True, eq=False)
class Cohort:
    """Organisations for which a change does the same to one tool."""

    segment: Segment
    old: Permissions
    new: Permissions
    agents: AgentSides
    slug: str
    move: MajorMove
    now: datetime

    @cached_property
    def before(self) -> Callables:
        return Callables(self.old, self.agents.old, self._example(self.old), self.slug, self.now)

    @cached_property
    def after(self) -> Callables:
        return Callables(self.new, self.agents.new, self._example(self.new), self.slug, self.now)

    @cached_property
    def changes(self) -> dict[str, list[CallChange]]:
        """By operation."""
        old, new = self.before.timelines, self.after.timelines
        return {
            operation: list(self._changes_to(operation, old.get(operation, {}), new.get(operation, {})))
            for operation in dict.fromkeys([*new, *old])
        }

    def _changes_to(self, operation: str, old: Timelines, new: Timelines) -> Iterator[CallChange]:
        """An agent can call what both it and its organisation have. A delivery comes from no agent."""

        def between(first: Timelines, second: Timelines) -> list[CallChange]:
            return call_changes(first, second, self.move, self.now)

        if not self.agents.names:
            yield from between(old, new)
            return
        yield from between(_only(old, is_inbound=True), _only(new, is_inbound=True))
        old, new = _only(old, is_inbound=False), _only(new, is_inbound=False)
        for names, had, has in self.agents.groups(self.slug, operation):
            changes = between(old if had else {}, new if has else {})
            if had != has and old and new:
                changes = [each._replace(is_by_agent=True) for each in changes]
                # Otherwise a safeguard could be dropped unseen, in the change that renames an agent.
                changes += (each for each in between(old, new) if has and _loosens_terms(each))
            yield from (each._replace(agents=names) for each in changes)

    @property
    def holds_the_same_rows(self) -> bool:
        old, new = (side.held(self.segment.example, self.slug) for side in (self.old, self.new))
        return [each.raw for each in old] == [each.raw for each in new]

    def _example(self, side: Permissions) -> Org:
        """Conditions are worded with their placeholders, unless what fills those is part of the change."""
        example = self.segment.example
        if self.old.rows.orgs.listed.get(example.name) == self.new.rows.orgs.listed.get(example.name):
            return example._replace(is_example=True)
        is_fixed_here = self.segment.kind == "unlisted" and example.name in side.rows.orgs.listed
        return example._replace(is_example=False) if is_fixed_here else example

    @cached_property
    def effects(self) -> frozenset[Effect]:
        """What the change does to the organisations' own permissions, as far as some agent has them."""
        return frozenset(
            Effect(operation, each.change.rule, each.change.access)
            for operation, changes in self.changes.items()
            for each in changes
            if not each.is_by_agent
        )

    @cached_property
    def differs(self) -> bool:
        """Whether any call gets another answer, or takes another route."""
        return bool(self.effects) or self.before.routes() != self.after.routes()

    def operations_with(self, rule: str) -> set[str]:
        return {each.operation for each in self.effects if each.rule == rule}


def _only(timelines: Timelines, *, is_inbound: bool) -> Timelines:
    kept = {major: [each for each in line if each.terms.is_inbound is is_inbound] for major, line in timelines.items()}
    return {major: line for major, line in kept.items() if line}


def _loosens_terms(each: CallChange) -> bool:
    return each.change.access == "widened" and each.change.rule not in ("permission-gained", "span-extended")
