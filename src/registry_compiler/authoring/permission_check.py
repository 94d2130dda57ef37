"""Holding the permissions that a command's edits would give against those that it was asked for."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from registry_compiler.compiler.ledger.history import ToolHistory
from registry_compiler.compiler.ledger.ledgers import history_in
from registry_compiler.compiler.manifest.state import RegistryState
from registry_compiler.model.diagnostics import listing
from registry_compiler.permissions import Permission
from registry_compiler.permissions.differences import input_breaks
from registry_compiler.permissions.segments import Segment
from registry_compiler.permissions.terms.term import TermChange
from registry_compiler.review.plan.impact.agent_sides import AgentSides
from registry_compiler.review.plan.impact.cohorts import Cohort
from registry_compiler.review.plan.impact.compare import gravest_first
from registry_compiler.review.plan.impact.known_requests import KnownRequests
from registry_compiler.review.plan.impact.permission_impact import permission_changes
from registry_compiler.review.plan.impact.requests import ARGUMENTS_WIDENED
from registry_compiler.review.plan.impact.timelines import CallChange, MajorMove, call_changes
from registry_compiler.review.plan.impact.transition import Transition
from registry_compiler.review.plan.plan_result import PermissionChange
from registry_compiler.review.plan.render.permission_lines import permission_blocks

SCHEMA_RULES = (ARGUMENTS_WIDENED, "major-changed")


def mismatches(
    asked: RegistryState,
    result: RegistryState,
    slugs: Iterable[str],
    now: datetime,
    is_judged: Callable[[Segment], bool] = lambda segment: True,
) -> list[PermissionChange]:
    """How `result` differs from `asked` for callers, now or later, whichever major they name. Gravest first."""
    found, agents = list[PermissionChange](), AgentSides(asked.toolsets, result.toolsets)
    for slug in sorted(slugs):
        for environment in result.settings.environments:
            released = history_in(asked.ledgers, environment, slug)
            transition = _Transition(
                environment, slug, asked, result, released, now, frozenset(), agents, KnownRequests({}), is_judged
            )
            if transition.before.majors or transition.after.majors:
                found += permission_changes(transition)
    return sorted(found, key=gravest_first)


def in_words(changes: Sequence[PermissionChange]) -> list[str]:
    return [
        f"{listing(block.tools)} in {listing(block.environments)}: {line.text}"
        for block in permission_blocks(changes)
        for line in block.lines
    ]


@dataclass(frozen=True)
class _Transition(Transition):
    is_judged: Callable[[Segment], bool]

    @cached_property
    def cohorts(self) -> list[Cohort]:
        return [
            _Cohort(each.segment, each.old, each.new, each.agents, self.slug, MajorMove(), self.now, self.before)
            for each in super().cohorts
            if self.is_judged(each.segment)
        ]


@dataclass(frozen=True, eq=False)
class _Cohort(Cohort):
    """A plan tells a break apart from the permissions. Here a new major is held to what was asked, like any other."""

    asked: ToolHistory

    @cached_property
    def changes(self) -> dict[str, list[CallChange]]:
        operations = dict.fromkeys([*self.after.timelines, *self.before.timelines])
        return {operation: list(self._of_operation(operation)) for operation in operations}

    def _of_operation(self, operation: str) -> Iterator[CallChange]:
        old, new = self.before.timelines.get(operation, {}), self.after.timelines.get(operation, {})
        by_default = self._between(old.get(None, []), new.get(None, []))
        yield from by_default
        for major in sorted(each for each in {*old, *new} if each is not None):
            is_new = self.asked.major(major) is None
            for each in self._between(old.get(None if is_new else major, []), new.get(major, [])):
                if each not in by_default and (each.change.access == "widened" or not is_new):
                    yield each._replace(qualifier=f" by naming major {major}{each.qualifier}", majors=(major,))

    def _between(self, old: list[Permission], new: list[Permission]) -> list[CallChange]:
        found = call_changes({None: old}, {None: new}, self.move, self.now)
        if not (old and new) or any(
            each.change.rule in SCHEMA_RULES and each.change.access == "widened" for each in found
        ):
            return found
        # A plan counts a looser schema only for an operation that writes or is guarded.
        if input_breaks(new[0].terms.served, old[0].terms.served):
            change = TermChange(ARGUMENTS_WIDENED, "widened", "may call", " with more arguments")
            found.append(CallChange(change, new[0].risk_level, None, ""))
        return found
