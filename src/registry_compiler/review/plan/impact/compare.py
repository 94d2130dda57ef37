"""Two states of a registry to the plan between them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from registry_compiler.compiler.changes.agents import agent_changes
from registry_compiler.compiler.changes.policies import policy_changes
from registry_compiler.compiler.changes.settings import (
    credential_changes,
    key_changes,
    organisation_changes,
    settings_changes,
)
from registry_compiler.compiler.ledger.ledgers import Ledgers, comparing_once, history_in, slugs_in
from registry_compiler.compiler.manifest.state import RegistryState
from registry_compiler.model.guardrails import RISKS
from registry_compiler.review.plan.impact.agent_sides import AgentSides
from registry_compiler.review.plan.impact.binding_impact import binding_impacts
from registry_compiler.review.plan.impact.known_requests import KnownRequests
from registry_compiler.review.plan.impact.model_text import text_changes
from registry_compiler.review.plan.impact.permission_impact import permission_changes
from registry_compiler.review.plan.impact.tool_impact import tool_impact
from registry_compiler.review.plan.impact.transition import Transition
from registry_compiler.review.plan.impact.upcoming import expiries, sunsets
from registry_compiler.review.plan.plan_result import PermissionChange, Plan, SettingImpact


def compare(base: RegistryState, head: RegistryState, now: datetime, *, released: Ledgers | None = None) -> Plan:
    """What going from `base` to `head` changes for callers. Old numbers come from `released`, by default the base."""
    plan = Plan(settings=list(_setting_impacts(base, head)))
    compare_tools = comparing_once()
    for transition in _transitions(base, head, now, base.ledgers if released is None else released):
        plan.permissions.extend(permission_changes(transition))
        plan.texts.extend(text_changes(transition))
        bindings = binding_impacts(transition)
        for entry in bindings.entries:
            (plan.bindings if entry.org else plan.grants).append(entry)
        if tool := tool_impact(transition, compare_tools, bindings.heirs):
            plan.tools.append(tool)
        plan.sunsets.extend(sunsets(transition))
        plan.expiries.extend(expiries(transition))
    plan.permissions.sort(key=gravest_first)
    plan.sunsets.sort(key=lambda each: each.sunset_at)
    plan.expiries.sort(key=lambda each: each.expires)
    return plan


def _transitions(base: RegistryState, head: RegistryState, now: datetime, released: Ledgers) -> Iterator[Transition]:
    tables = (base.credentials, head.credentials), (base.labels, head.labels), (base.org_halts, head.org_halts)
    changed = frozenset(org for old, new in tables for org in old.keys() | new.keys() if old.get(org) != new.get(org))
    agents, requests = AgentSides(base.toolsets, head.toolsets), KnownRequests(base.ledgers)
    for slug in sorted(slugs_in(base.ledgers) | slugs_in(head.ledgers)):
        for environment in dict.fromkeys([*head.ledgers, *base.ledgers]):
            numbers = history_in(released, environment, slug)
            transition = Transition(environment, slug, base, head, numbers, now, changed, agents, requests)
            if transition.before.majors or transition.after.majors:
                yield transition


def gravest_first(each: PermissionChange) -> tuple[object, ...]:
    """Widenings by their risk, a new permission before a looser term; then narrowings likewise."""
    is_whole = each.change.rule in ("permission-gained", "permission-lost")
    return each.access != "widened", -RISKS.index(each.risk_level), not is_whole, each.technical_name, each.orgs[:1]


def _setting_impacts(base: RegistryState, head: RegistryState) -> Iterator[SettingImpact]:
    # A message says only that a policy is weakened, and not how far.
    edited = [each.model_dump(mode="json", exclude={"reason"}) for each in head.policies if each not in base.policies]
    changes = {
        "settings": settings_changes(base.settings, head.settings),
        "policies": (replace(each, values=edited) for each in policy_changes(base.policies, head.policies)),
        "agents": agent_changes(base.agents, head.agents),
        "release keys": key_changes(base.keys, head.keys),
        "organisations": organisation_changes(base.labels, head.labels, takes_unlisted=head.settings.unlisted_orgs),
    }
    for name, found in changes.items():
        if listed := list(found):
            yield SettingImpact(listed, name)
    signups = _signups(base, head)
    for org in sorted(base.credentials.keys() | head.credentials.keys()):
        if listed := list(credential_changes(base.credentials.get(org, ()), head.credentials.get(org, ()))):
            yield SettingImpact(listed, f"credentials of {org}", org, is_signup=org in signups)


def _signups(base: RegistryState, head: RegistryState) -> set[str]:
    """The new organisations that have credentials, of which none comes from where another's does or did."""
    new = head.credentials.keys() - base.credentials.keys() - base.labels.keys()
    holders: dict[str, set[str]] = defaultdict(set)
    for state in (base, head) if new else ():
        for org, held in state.credentials.items():
            for each in (each for each in held if each.nango or each.env or each.file):
                holders[each.place].add(org)
    return new.difference(*(orgs for orgs in holders.values() if len(orgs) > 1))
