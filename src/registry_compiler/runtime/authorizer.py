"""Deciding calls by one manifest: find the permission, then hold the call to its terms.

There is no I/O here. The time and the limiter are handed in.
"""

from collections import OrderedDict
from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from functools import cache
from itertools import groupby
from typing import Any

from registry_compiler.model.labels import Labels
from registry_compiler.model.tool import slug_of
from registry_compiler.permissions import FOREVER, Org, OrgRef, Permission, Permissions, Refusal
from registry_compiler.permissions.agents import EVERY_TOOL, Toolset
from registry_compiler.permissions.codes import Code
from registry_compiler.permissions.judged_call import Adder, JudgedCall, nothing_spent, words
from registry_compiler.permissions.rows import ServedOperation
from registry_compiler.permissions.terms.budget import Budget
from registry_compiler.permissions.terms.term import Term
from registry_compiler.runtime.decision import ALLOWED, Decision, judging_of
from registry_compiler.runtime.limiter import Limiter
from registry_compiler.runtime.offer import Offer, offer_of
from registry_compiler.runtime.projection.restore import Restorer
from registry_compiler.runtime.trust import Signed, expiry
from registry_compiler.runtime.wire_names import WireNames

# For how many recent unlisted organisations the permissions are kept.
REMEMBERED_UNLISTED = 10_000
_ORDER = {code: position for position, code in enumerate(Code)}


class _Prepared:
    """A permission, with what each of its calls would otherwise work out again."""

    __slots__ = (
        "agents",
        "alternatives",
        "budget_key",
        "checks",
        "checks_of_deliveries",
        "labels",
        "permission",
        "rate_key",
        "restorer",
        "since",
        "tool",
        "until",
    )

    def __init__(
        self, permission: Permission, restorer: Restorer | None, rate_key: str, span: tuple[datetime, datetime]
    ) -> None:
        terms = permission.terms
        self.permission, self.restorer, self.rate_key = permission, restorer, rate_key
        self.tool, (self.since, self.until) = terms.tool, span
        self.checks, self.checks_of_deliveries = terms.checks(is_delivery=False), terms.checks(is_delivery=True)
        self.alternatives: Sequence[_Prepared] = ()
        """The permissions that other grants give for the same calls, to try after this one."""
        self.agents: frozenset[str | None] = frozenset()
        """Each value of `agent` with which a model can make these calls."""
        self.budget_key = ""
        """Set if this permission or an alternative adds to a sum."""
        self.labels: Labels | None = None
        """For an unlisted organisation, the labels that it came with. A call with others cannot use it."""


# An organisation, tool, operation and major.
_Key = tuple[str, str, str, int | None]


class Authorizer:
    """Safe between threads: a cache only ever gains a value that any thread would have worked out the same."""

    def __init__(self, signed: Signed) -> None:
        self.signed = signed
        self.header = signed.header
        self.permissions = Permissions(signed.data, self.header.environment)
        self._expires_at = self.header.expires_at or FOREVER
        self._rate_prefix = f"{self.header.registry}/{self.header.environment}/"
        self._found: dict[_Key, _Prepared] = {}
        """The first permission to try."""
        self._unlisted: OrderedDict[str, set[_Key]] = OrderedDict()
        """Each unlisted organisation's keys in `_found`, the earliest to arrive first."""
        self._restorers: dict[ServedOperation, Restorer | None] = {}
        self._callers_of = cache(self.permissions.agents.callers_of)
        self._wire_names = WireNames(self.permissions)

    def decide(
        self,
        org: str,
        tool: str,
        operation: str,
        arguments: Any,
        scopes: Iterable[str],
        major: int | None,
        approved: bool,
        confirmed: bool,
        now: datetime,
        limiter: Limiter | None,
        delivery: bool = False,
        labels: Labels | None = None,
        agent: str | None = None,
        caller: str | None = None,
        dry_run: bool = False,
    ) -> Decision:
        """With no limiter, a call is judged as the first of its hour and of its day."""
        if now >= self._expires_at:
            why = f"{expiry(self.header, now)}; no tool can be called until a newer one is loaded"
            return Decision(Code.MANIFEST_EXPIRED, why)
        prepared = self._found.get((org, tool, operation, major))
        # A remembered permission is good for exactly its own span, whichever way the clock moves.
        if (
            prepared is None
            or not prepared.since <= now < prepared.until
            or not (agent in prepared.agents or delivery is True)
            or not (prepared.labels is None or prepared.labels == labels)
        ):
            labels = labels if self.permissions.rows.orgs.is_unlisted(org) else None
            toolset = EVERY_TOOL if delivery is True else self.permissions.agents.named(agent)
            found = self._find(Org(org, labels), toolset, tool, operation, major, now)
            if isinstance(found, Refusal):
                return Decision(Code(found.code), found.reason, found.tool)
            prepared = found
        # Only a real boolean counts: the text "false" must not be an approval.
        call = JudgedCall(
            arguments,
            scopes,
            approved is True,
            confirmed is True,
            delivery is True,
            now,
            None if limiter is None or dry_run else limiter.take,
            prepared.rate_key,
            prepared.restorer,
            caller,
        )
        if prepared.budget_key:
            call.budget_key, call.add = prepared.budget_key, _adder(limiter, dry_run=dry_run)
        if prepared.alternatives:
            return _best([prepared, *prepared.alternatives], call)
        for term in prepared.checks_of_deliveries if delivery is True else prepared.checks:
            if (reason := term.judge(call)) is not None:
                return _refused(prepared, call, term, reason)
        return Decision(ALLOWED, "the call is allowed", prepared.tool, prepared.permission, call)

    def _find(
        self, org: Org, agent: Toolset, tool: str, operation: str, major: int | None, now: datetime
    ) -> _Prepared | Refusal:
        found = self.permissions.find_all(org, tool, operation, major, now, agent)
        if isinstance(found, Refusal):
            return found
        first, served = found[0], found[0].terms.served
        if served not in self._restorers:
            # A delivery is forwarded as it came, so it must be judged as it came.
            self._restorers[served] = None if served.is_inbound else Restorer(served.row.input_schema)
        shared = self._restorers[served], self._rate_prefix + first.rate_key, first.access.span_around(now)
        prepared = _Prepared(first, *shared)
        prepared.alternatives = tuple(_Prepared(each, *shared) for each in found[1:])
        prepared.agents = self._callers_of(first.terms.tool.slug, operation)
        if any(each.terms[Budget].can_refuse for each in found):
            prepared.budget_key = self._rate_prefix + first.budget_key
        # Other spellings of the name work too, and are not kept, so that callers cannot grow the cache.
        if tool in (first.technical_name, slug_of(tool)):
            self._remember((org.name, tool, operation, major), prepared, org.labels)
        return prepared

    def _remember(self, key: _Key, prepared: _Prepared, labels: Labels | None) -> None:
        if labels is None:
            self._found[key] = prepared
            return
        prepared.labels = deepcopy(dict(labels))
        self._found[key] = prepared
        self._unlisted.setdefault(key[0], set()).add(key)
        if len(self._unlisted) > REMEMBERED_UNLISTED:
            for forgotten in tuple(self._unlisted.popitem(last=False)[1]):
                self._found.pop(forgotten, None)

    def offers(
        self, org: OrgRef, scopes: Iterable[str], only: Iterable[str] | None, now: datetime, agent: str | None = None
    ) -> list[Offer]:
        if now >= self._expires_at:
            return []
        toolset = self.permissions.agents.named(agent)
        held, slugs = set(words(scopes)), set(filter(toolset.has_tool, self.permissions.slugs_of(org)))
        if only is not None:
            slugs &= {slug_of(name) for name in words(only)}
        return [
            offer_of(*alternatives)
            for slug in sorted(slugs)
            for served, alternatives in groupby(
                self.permissions.in_force(org, slug, now), lambda each: each.terms.served
            )
            if served.scopes <= held and not served.is_inbound and toolset.has(slug, served.row.name)
        ]

    def resolve(self, org: OrgRef, name: str, agent: str | None = None) -> tuple[str, str]:
        return self._wire_names.resolve(org, name, agent)


def _adder(limiter: Limiter | None, *, dry_run: bool) -> Adder | None:
    add: Adder | None = nothing_spent if limiter is None else getattr(limiter, "add", None)
    if add is None or not dry_run:
        return add
    return lambda key, amount, limit, now: add(key, Decimal(0), limit, now)


def _refused(prepared: _Prepared, call: JudgedCall, term: Term, reason: str) -> Decision:
    call.give_back()
    permission = None if term.code is Code.TOOL_NOT_ALLOWED else prepared.permission
    return Decision(term.code, reason, prepared.tool, permission, call, term)


def _best(alternatives: list[_Prepared], given: JudgedCall) -> Decision:
    """The first permission that passes the call by itself, or else the refusal that came latest among the checks.

    All are tried without the expert's approval first, so that one which needs none is preferred. Of
    several that want an expert, the one with the most left of a budget answers, since a smaller call may pass it.
    """
    given.scopes = tuple(words(given.scopes))
    if given.approved:
        # What an expert has approved spends no budget, whichever grant serves it.
        given.add = None
    refusals: list[Decision] = []
    for approved in dict.fromkeys([False, given.approved]):
        refusals.clear()
        for prepared in alternatives:
            call = replace(given, approved=approved, confirmed=given.confirmed or given.approved)
            for term in prepared.checks_of_deliveries if call.is_delivery else prepared.checks:
                if (reason := term.judge(call)) is not None:
                    refusals.append(_refused(prepared, call, term, reason))
                    break
            else:
                return Decision(ALLOWED, "the call is allowed", prepared.tool, prepared.permission, call)
    return max(refusals, key=_progress)


def _progress(refusal: Decision) -> tuple[int, Decimal | int]:
    call, _ = judging_of(refusal)
    return _ORDER[refusal.code], -1 if call is None or call.left is None else call.left
