"""The permissions that one manifest gives."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from registry_compiler.model.base import FOREVER
from registry_compiler.model.tool import slug_of
from registry_compiler.permissions.agents import EVERY_TOOL, Toolset
from registry_compiler.permissions.held_rows import HeldRow, held_rows, may_hold
from registry_compiler.permissions.orgs import KnownOrg, Org, OrgDirectory
from registry_compiler.permissions.permission import Permission
from registry_compiler.permissions.reach import ReachFinder
from registry_compiler.permissions.refusals import Refusal, no_tool, unknown_agent, unknown_org, why_refused
from registry_compiler.permissions.rows import Rows
from registry_compiler.permissions.terms import Terms
from registry_compiler.permissions.terms.rate_limit import NO_LIMIT, RateLimit
from registry_compiler.permissions.tool_access import ToolAccess

# For how many recent triples of organisation, tool and major the access is remembered.
REMEMBERED = 2**15

# An organisation's name, or an `Org` where there is more to say.
OrgRef = str | Org
# What an organisation gets from a tool: the major that a call names, or None → the access. Equal for those alike.
Likeness = tuple[tuple[int | None, ToolAccess], ...]


class _OrgAccess(NamedTuple):
    member: KnownOrg
    held: list[HeldRow]
    access: ToolAccess


class Permissions:
    """Every permission in one environment, worked out on demand. Safe between threads.

    `data` is a manifest's payload of either format, or at least its rows; `Rows` takes the same arguments. Raises
    ManifestError when a row has no identity. The manifest's own expiry is not judged here.
    """

    def __init__(
        self,
        data: Mapping[str, Any],
        environment: str,
        *,
        schemas_compile: bool = False,
        orgs: OrgDirectory | None = None,
    ) -> None:
        self.environment = environment
        self.rows = Rows(data, environment, schemas_compile=schemas_compile, orgs=orgs)
        self.agents = self.rows.agents
        """Only `find_all` takes an agent. The other answers are for an organisation as a whole."""
        self._finder = ReachFinder(self.rows)
        self.through = lru_cache(maxsize=REMEMBERED)(ToolAccess)
        """What some reaches would give if an organisation held no other. Equal ones share one answer."""
        self._remembered = lru_cache(maxsize=REMEMBERED)(self._work_out)

    def find_all(
        self, org: OrgRef, tool: str, operation: str, major: int | None, now: datetime, agent: Toolset = EVERY_TOOL
    ) -> list[Permission] | Refusal:
        """The permissions that a call could use at `now`, or why there is none. `tool` is a name or a slug.

        The call needs to pass only one. They come in the order in which to try them: the highest rate limit first.
        """
        slug = slug_of(tool)
        found = self._access(org, slug, major)
        if isinstance(found, str):
            return unknown_org(found)
        if agent.unknown or agent.unreadable:
            return unknown_agent(agent)
        if not (found.held and agent.has_tool(slug)):
            return no_tool(tool, filter(agent.has_tool, self.slugs_of(org)), agent)
        given = [terms for terms in found.access.at(operation, now) if not terms.withheld]
        if not (given and agent.has(slug, operation)):
            return why_refused(found.access, operation, now, agent)
        given.sort(key=lambda terms: -(terms[RateLimit].limit or NO_LIMIT))
        return [self._permission(found, terms, major) for terms in given]

    def in_force(self, org: OrgRef, slug: str, now: datetime) -> Iterator[Permission]:
        """What the organisation can call at `now` without naming a major. An operation may have several."""
        return (each for each in self._callable(org, slug, None, now) if each.terms.since <= now)

    def of(self, org: OrgRef, slug: str, now: datetime) -> Iterator[Permission]:
        """Everything that the organisation can call of a tool, now or later, in any major.

        Those that a call gets without naming a major come first, and are not repeated for the major that they are in.
        """
        told = set()
        member = self.rows.member(_as_org(org))
        serving = (
            set() if isinstance(member, str) else {each.serving_major for each in held_rows(self.rows, member, slug)}
        )
        majors = [None, *(major for major in self._live_majors.get(slug, ()) if serving != {major})] if serving else []
        for permission in (each for major in majors for each in self._callable(org, slug, major, now)):
            terms = permission.terms
            identity = terms.served, terms.position, terms.since, terms.until
            if identity not in told:
                told.add(identity)
                yield permission

    def by_major(self, org: OrgRef, slug: str, now: datetime) -> Iterator[tuple[int | None, Permission]]:
        """Each permission, now or later, with the major that a call names to get it. None comes first."""
        for major in (None, *self._live_majors.get(slug, ())):
            yield from ((major, permission) for permission in self._callable(org, slug, major, now))

    def slugs_of(self, org: OrgRef) -> list[str]:
        """The tools of which an organisation holds a binding or a grant, whether or not it can call them."""
        member = self.rows.member(_as_org(org))
        if isinstance(member, str):
            return []
        slugs = dict.fromkeys([*self.rows.bindings.get(member.name, ()), *self.rows.grants])
        return [slug for slug in slugs if may_hold(self.rows, member, slug)]

    def own_holders(self, slug: str) -> list[str]:
        """The organisations that have a binding of their own for a tool."""
        return self._own_holders.get(slug, [])

    def likeness(self, org: OrgRef, slug: str) -> Likeness:
        """The access for calls that name no major, and for each major that is not disabled."""
        return tuple((major, self.access(org, slug, major)) for major in (None, *self._live_majors.get(slug, ())))

    def access(self, org: OrgRef, slug: str, major: int | None = None) -> ToolAccess:
        """What an organisation's bindings and grants of a tool give to the calls that name `major`."""
        found = self._access(org, slug, major)
        return _NO_ACCESS if isinstance(found, str) else found.access

    def held(self, org: OrgRef, slug: str) -> list[HeldRow]:
        """The organisation's bindings and grants of a tool. A reach's `position` is an index into these."""
        found = self._access(org, slug, None)
        return [] if isinstance(found, str) else found.held

    def next_change(self, org: OrgRef, now: datetime) -> datetime | None:
        """The first time after `now` at which the organisation's tool list changes with no new manifest."""
        moments = [FOREVER]
        for slug in self.slugs_of(org):
            for terms in self.access(org, slug).callable_from(now):
                moments.append(terms.since if terms.since > now else terms.until)
        return None if min(moments) == FOREVER else min(moments)

    def _callable(self, org: OrgRef, slug: str, major: int | None, now: datetime) -> Iterator[Permission]:
        found = self._access(org, slug, major)
        if not isinstance(found, str):
            yield from (self._permission(found, terms, major) for terms in found.access.callable_from(now))

    def _access(self, org: OrgRef, slug: str, major: int | None) -> _OrgAccess | str:
        """Only what the manifest names is remembered, so that callers cannot grow the cache."""
        org, rows = _as_org(org), self.rows
        has_own_labels = org.name in rows.orgs.listed or not (rows.orgs.takes_unlisted or org.is_supposed)
        is_named = org.name in rows.orgs.listed or org.name in rows.bindings
        if has_own_labels and is_named and slug in rows.tools and (major is None or major in rows.tools[slug]):
            return self._remembered(Org(org.name, is_example=org.is_example), slug, major, is_shared=True)
        return self._work_out(org, slug, major, is_shared=False)

    def _work_out(self, org: Org, slug: str, major: int | None, *, is_shared: bool) -> _OrgAccess | str:
        member = self.rows.member(org)
        if isinstance(member, str):
            return member
        held = held_rows(self.rows, member, slug)
        if major is not None and all(each.serving_major == major for each in held):
            # Naming the major that serves a call anyway changes nothing.
            return self._access(org, slug, None)
        reaches = tuple(self._finder.reach(position, each, member, major) for position, each in enumerate(held))
        is_own = major not in (None, *self.rows.tools.get(slug, ())) or any(
            each.filling.values or each.fixed.values or each.filled_sql_policy for each in reaches
        )
        return _OrgAccess(member, held, self.through(reaches) if is_shared or not is_own else ToolAccess(reaches))

    def _permission(self, found: _OrgAccess, terms: Terms, major: int | None) -> Permission:
        held = found.held[terms.position]
        return Permission(terms, found.access, self.rows, found.member, held, is_default=major is None)

    @cached_property
    def _own_holders(self) -> dict[str, list[str]]:
        orgs: dict[str, list[str]] = {}
        for org, slugs in self.rows.bindings.items():
            for slug in slugs:
                orgs.setdefault(slug, []).append(org)
        return orgs

    @cached_property
    def _live_majors(self) -> dict[str, list[int]]:
        return {
            slug: sorted((number for number, major in majors.items() if not major.is_disabled), reverse=True)
            for slug, majors in self.rows.tools.items()
        }


def _as_org(org: OrgRef) -> Org:
    return org if isinstance(org, Org) else Org(org)


_NO_ACCESS = ToolAccess(())
