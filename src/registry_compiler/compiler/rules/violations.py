"""Holding policies against permissions: every way in which one is broken, by any organisation that could exist."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from registry_compiler.compiler.rules.checked_tree import CheckedTree
from registry_compiler.compiler.rules.proofs import Proof, fixed_values_fit, forbidden_call, limits_of, question
from registry_compiler.compiler.source.definition import Placed
from registry_compiler.model.agent import DEFAULT_AGENT
from registry_compiler.model.labels import TEXT
from registry_compiler.model.policy import AccessPolicy, Callers, Calls, ForbiddenCalls, Selector
from registry_compiler.permissions import ALWAYS, FOREVER, Org, Permission, Permissions, placeholders
from registry_compiler.permissions.audiences import Audiences
from registry_compiler.permissions.distinctions import Criterion
from registry_compiler.permissions.own_values import lacking_label
from registry_compiler.permissions.segments import Segment, TooManyCombinations, segments
from registry_compiler.permissions.terms.fixed_arguments import FixedArguments

# The fields `operation`, `permission`, `proof` and `agent` of a Violation.
_Offence = tuple[str, Permission | None, Proof | None, str | None]


@dataclass(frozen=True)
class Violation:
    """One operation by which one segment breaks a policy."""

    placed: Placed[AccessPolicy]
    environment: str
    slug: str
    operation: str
    segment: Segment
    audiences: Audiences
    """For describing its segment together with others."""
    permission: Permission | None
    """For `never`, the one that allows the call. For `always`, the last one before the gap, if there is one."""
    proof: Proof | None = None
    """For `never`, the call, or why it could not be ruled out."""
    agent: str | None = None
    """None where calls are not told apart by agent."""
    is_old: bool = False
    """Whether the earlier tree, if one was given, has it too."""

    @property
    def policy(self) -> AccessPolicy:
        return self.placed.as_model

    @property
    def since(self) -> datetime:
        """When a broken `always` policy stops holding. A violation that starts sooner than it did is a new one."""
        return self.permission.terms.until if self.policy.always and self.permission else ALWAYS

    @property
    def identity(self) -> object:
        """What recognises it among another tree's violations of the same policy by the same segment."""
        if self.policy.never and self.permission:
            return self.agent, self.operation, self.permission.major, question(self.policy.never, self.permission)
        return self.agent, self.operation


class Unprovable(NamedTuple):
    """A policy for which there are too many kinds of organisation."""

    placed: Placed[AccessPolicy]
    slug: str
    cause: TooManyCombinations


def is_selected(org: Org, selector: Callers, permissions: Permissions) -> bool:
    """Whether a policy is about an organisation. None is about one that a runtime would refuse."""
    member = permissions.rows.member(org)
    return not isinstance(member, str) and selector.selects_org(member.name, member.labels or {})


def agents_with(permission: Permission, selector: Callers, tree: CheckedTree) -> list[str | None]:
    """The selected agents that can use a permission. A delivery is no agent's, nor is a call where there are none."""
    if permission.terms.is_inbound:
        return [] if selector.agent else [None]
    slug, operation = permission.held.raw["toolSlug"], permission.operation.name
    return [
        each.agent for each in tree.agents.each() if selector.selects_agent(each.agent) and each.has(slug, operation)
    ]


def violations(tree: CheckedTree, policies: Sequence[Placed[AccessPolicy]]) -> Iterator[Violation | Unprovable]:
    """For policies without `together`, which are about one tool at a time."""
    for slug in sorted(tree.slugs) if policies else ():
        about_tool = [each for each in policies if each.as_model.selector.selects_tool(slug)]
        for environment in tree.environments if about_tool and tree.is_sound(slug) else ():
            here = [each for each in about_tool if each.as_model.selector.selects_environment(environment)]
            # History is read only for a tool that a policy could be broken by.
            if here := [each for each in here if each.as_model.always or tree.snapshot.entries(slug, environment)]:
                yield from _proved([_ToolUnderPolicies(tree, environment, slug)], here)


def dated(found: Sequence[Violation], tree: CheckedTree, earlier: CheckedTree) -> Iterator[Violation]:
    """The same violations, in segments that both trees treat alike, with `is_old` set."""
    by_case: dict[tuple[str, str, Placed[AccessPolicy]], list[Violation]] = {}
    for each in found:
        by_case.setdefault((each.environment, each.slug, each.placed), []).append(each)
    for (environment, slug, placed), alike in by_case.items():
        if slug in earlier.slugs and environment in earlier.environments and earlier.is_sound(slug):
            sides = [_ToolUnderPolicies(each, environment, slug) for each in (earlier, tree)]
            yield from [each for each in _proved(sides, [placed]) if isinstance(each, Violation)] or alike
        else:
            yield from alike


def _proved(
    sides: Sequence["_ToolUnderPolicies"], policies: Sequence[Placed[AccessPolicy]]
) -> Iterator[Violation | Unprovable]:
    """The violations on the last side. Policies share their segments, unless together they make too many."""
    *earlier, last = sides
    criteria = [each for policy in policies for each in _criteria(policy.as_model, sides)]
    try:
        everyone = segments([side.permissions for side in sides], last.slug, criteria)
    except TooManyCombinations as error:
        for policy in policies:
            yield from _proved(sides, [policy]) if len(policies) > 1 else [Unprovable(policy, last.slug, error)]
        return
    audiences = Audiences(everyone, last.directory.declared)
    for policy in policies:
        for segment in everyone:
            found = list(last.violations(policy, segment, audiences))
            before = (each for side in earlier if found for each in side.violations(policy, segment, audiences))
            known = {each.identity: each.since for each in before}
            for each in found:
                yield replace(each, is_old=known.get(each.identity, FOREVER) <= each.since) if known else each


def _criteria(policy: AccessPolicy, sides: Sequence["_ToolUnderPolicies"]) -> Iterator[Criterion]:
    yield Criterion(policy.selector.orgs, policy.selector.excepted, limits_of(policy.never) if policy.never else None)
    if policy.always:
        # A promise is also made to those that are known only by their files about other tools.
        yield from (Criterion(sorted(side.tree.orgs_known_by_their_files)) for side in sides)


class _ToolUnderPolicies:
    """One tool in one environment of one tree. What a segment can call is listed once, for all the policies."""

    def __init__(self, tree: CheckedTree, environment: str, slug: str) -> None:
        self.tree, self.environment, self.slug = tree, environment, slug
        self.permissions = tree.permissions(environment, slug)
        self.directory = self.permissions.rows.orgs
        self._callable: dict[Segment, list[Permission]] = {}

    def violations(self, placed: Placed[AccessPolicy], segment: Segment, audiences: Audiences) -> Iterator[Violation]:
        policy = placed.as_model
        if not is_selected(segment.example, policy.selector, self.permissions):
            return
        if policy.always and not self._can_be_promised(segment.example):
            return
        if segment not in self._callable:
            self._callable[segment] = list(self.permissions.of(segment.example, self.slug, self.tree.now))
        permissions = self._callable[segment]
        found = self._forbidden(policy.never, permissions) if policy.never else self._gaps(policy.selector, permissions)
        for operation, permission, proof, agent in found:
            yield Violation(
                placed, self.environment, self.slug, operation, segment, audiences, permission, proof, agent
            )

    def _can_be_promised(self, org: Org) -> bool:
        """An `always` is not about one that does not exist, or whose host leaves out a text that is filled in."""
        if org.name in self.directory.listed:
            return True
        if not (self.directory.takes_unlisted or org.name in self.tree.orgs_known_by_their_files):
            return False
        reaches = self.permissions.access(org, self.slug).reaches
        return not (any(each.lacking in self._lacks_of_text for each in reaches) or self._lacks_fixed_text(org))

    def _lacks_fixed_text(self, org: Org) -> bool:
        """Whether a text that its host gives is missing or of the wrong form for a fixed argument."""
        access = self.permissions.access(org, self.slug)
        for terms in (terms for name in access.operations for terms in access.timeline(name)):
            used = placeholders.known_in(terms[FixedArguments].written)
            if any(str(lacking_label(each)) in self._lacks_of_text for each in used) and not fixed_values_fit(terms):
                return True
        return False

    @cached_property
    def _lacks_of_text(self) -> set[str]:
        """No registry can keep a promise to an unlisted organisation whose host leaves out a text that is filled in."""
        keys = (key for key, each in self.directory.declared.items() if each == TEXT and self.directory.takes_unlisted)
        return {str(lacking_label(placeholders.LABEL + key)) for key in keys}

    def _forbidden(self, never: ForbiddenCalls, permissions: list[Permission]) -> Iterator[_Offence]:
        """A call needs to pass only one permission, so each is judged by itself."""
        for permission in permissions:
            if (agents := agents_with(permission, never, self.tree)) and (proof := forbidden_call(never, permission)):
                yield from ((permission.operation.name, permission, proof, agent) for agent in agents)

    def _gaps(self, always: Selector, permissions: list[Permission]) -> Iterator[_Offence]:
        """Each agent that the policy names must have the operation. If it names none, any one will do."""
        by_operation: dict[tuple[str, str | None], list[Permission]] = defaultdict(list)
        for permission in permissions:
            # A condition may refuse the very value that an argument is fixed to.
            if permission.terms[FixedArguments].written and not forbidden_call(Calls(), permission):
                continue
            for agent in agents_with(permission, always, self.tree):
                named = (agent or DEFAULT_AGENT) if always.agent else None
                by_operation[permission.operation.name, named].append(permission)
        for operation in self._required_operations(always):
            for agent in always.agent or (None,):
                end, last = _callable_until(by_operation[operation, agent], self.tree.now)
                if end != FOREVER:
                    yield operation, last, None, agent

    def _required_operations(self, always: Selector) -> list[str]:
        """The selected operations of the newest major, and of an older one if they are named."""
        histories = self.tree.histories(self.slug)
        here = histories.get(self.environment)
        # A policy that names both the tool and the environment is broken when the tool is not there at all.
        is_demanded = always.environment is not None and always.tool is not None
        operations: dict[str, None] = {}
        for history in [here] if here else histories.values() if is_demanded else ():
            for major in history.majors if always.operation else history.majors[-1:]:
                tool = major.tool
                for each in tool.operations:
                    if always.selects_operation(each.name, tool.risk_of(each), tool.exposure_of(each)):
                        operations[each.name] = None
            if history.newest.retired and always.tool is not None:
                operations |= dict.fromkeys(always.operation or ["any operation"])
        return list(operations)


def _callable_until(permissions: list[Permission], now: datetime) -> tuple[datetime, Permission | None]:
    """How far from `now` the permissions reach with no gap, and the last of them."""
    end, last = now, None
    for permission in sorted(permissions, key=lambda each: each.terms.since):
        if permission.terms.since <= end < permission.terms.until:
            end, last = permission.terms.until, permission
    return end, last
