"""A plan's entries for the permissions of one tool: each distinct change to an operation, and whom it holds for."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain

from registry_compiler.analysis.json_schema import as_text
from registry_compiler.model.guardrails import writes
from registry_compiler.permissions import Org, Permission, Permissions
from registry_compiler.permissions.agents import Agents
from registry_compiler.permissions.differences import changes_between
from registry_compiler.permissions.segments import segments
from registry_compiler.review.plan.impact import values
from registry_compiler.review.plan.impact.cohorts import Callables, Cohort
from registry_compiler.review.plan.impact.requests import WIRING_CHANGED
from registry_compiler.review.plan.impact.timelines import CallChange
from registry_compiler.review.plan.impact.transition import Transition
from registry_compiler.review.plan.plan_result import PermissionChange

# The safeguards that an operation can have by its name.
_BY_NAME = ("condition-changed", "fixed-argument-changed", "exposure-changed", "scope-changed")
# An organisation's permissions for each operation that sent a request, and for the new one that sends it.
_Copy = tuple[list[list[Permission]], list[Permission]]


def permission_changes(transition: Transition) -> Iterator[PermissionChange]:
    """An entry's witness is that of its first organisation."""
    found: dict[tuple[str, CallChange], tuple[CallChange, list[Cohort]]] = {}
    of_some_operations: set[tuple[str, CallChange]] = set()
    for cohort in transition.cohorts:
        said = ({(each.change, each.qualifier) for each in changes} for changes in cohort.changes.values())
        counts = Counter(chain(*said))
        served = len(cohort.before.operations(by_default=True) & cohort.after.operations(by_default=True))
        for operation, changes in cohort.changes.items():
            for each in changes:
                key = operation, each._replace(change=each.change._replace(witness=None))
                found.setdefault(key, (each, []))[1].append(cohort)
                if each.change.rest is not None or counts[each.change, each.qualifier] < served:
                    of_some_operations.add(key)
    binding_wide: dict[object, set[Cohort]] = defaultdict(set)
    for key in found.keys() - of_some_operations:
        binding_wide[key[1].change, key[1].qualifier].update(found[key][1])
    for key, (change, cohorts) in found.items():
        operation = key[0]
        each = _at_earlier_risk(transition, cohorts[0], operation, change)
        if each.change.rule == "permission-gained" and transition.changes_tool:
            each = _with_safeguards_left_behind(transition, cohorts, operation, each)
        yield PermissionChange(
            transition.environment,
            transition.technical_name,
            operation,
            each.risk_level,
            each.change,
            each.qualifier,
            each.since,
            transition.who(cohorts),
            None if key in of_some_operations else transition.who(binding_wide[key[1].change, each.qualifier]),
            each.agents,
            each.is_by_agent,
            transition.owner,
            partial(_values, transition, cohorts, operation, each),
        )


def _at_earlier_risk(transition: Transition, cohort: Cohort, operation: str, each: CallChange) -> CallChange:
    """A request that was a write counts as one in the change that hands it out as a read."""
    is_new_request = each.change.rule in ("permission-gained", WIRING_CHANGED) and transition.changes_tool
    if not is_new_request or writes(each.risk_level):
        return each
    permission = next(chain(*cohort.after.timelines[operation].values()))
    risk = transition.earlier_risks.of(permission.terms.tool, permission.operation)
    if not writes(risk):
        return each
    remark = f"; labelled {each.risk_level}, though its request counts as {risk}"
    rest = f"{each.change.rest}{remark}" if each.change.rule == WIRING_CHANGED else f"{remark}{each.change.rest}"
    return each._replace(risk_level=risk, change=each.change._replace(rest=rest))


def _with_safeguards_left_behind(
    transition: Transition, cohorts: Sequence[Cohort], operation: str, each: CallChange
) -> CallChange:
    """A condition or a fixed argument may name its operation, so a copy under another name would be free of it."""
    for cohort in cohorts:
        for twins, new in chain(
            _in_same_tool(transition, cohort, operation), _elsewhere(transition, cohort, operation)
        ):
            if new and twins and all(_drops_safeguard(old, new) for old in twins):
                tool, name = twins[0][0].terms.tool.technical_name, twins[0][0].operation.name
                name = name if tool == transition.technical_name else f"{tool} {name}"
                rest = f"{each.change.rest}; it sends the request of {name}, with fewer safeguards"
                return each._replace(change=each.change._replace(rest=rest, escapes_safeguard=True))
    return each


def _in_same_tool(transition: Transition, cohort: Cohort, operation: str) -> Iterator[_Copy]:
    new = cohort.after.by_default(operation)
    names = transition.earlier_risks.names_of(new[0].terms.tool, new[0].operation) if new else []
    if operation not in names:
        yield [old for name in names if (old := cohort.before.by_default(name))], new


def _elsewhere(transition: Transition, cohort: Cohort, operation: str) -> Iterator[_Copy]:
    """One for each kind of organisation in a cohort that the other tools tell apart."""

    def held(permissions: Permissions, agents: Agents, org: Org, slug: str, name: str) -> list[Permission]:
        return Callables(permissions, agents, org, slug, transition.now).by_default(name)

    twins = transition.twins.get(operation, ())
    others = {tool.slug: transition.base.permissions(transition.environment, tool.slug) for tool, _ in twins}
    members, orgs = set(cohort.segment.orgs), [cohort.segment.example] * bool(twins)
    for segment in (each for slug, permissions in others.items() for each in segments([permissions], slug)):
        shared = sorted(members.intersection(segment.orgs))
        orgs += [segment.example._replace(name=name) for name in shared[:1]] if segment.orgs else [segment.example]
    for org in orgs:
        old = (held(others[tool.slug], transition.agents.old, org, tool.slug, twin.name) for tool, twin in twins)
        yield list(filter(None, old)), held(cohort.new, transition.agents.new, org, transition.slug, operation)


def _drops_safeguard(old: Sequence[Permission], new: Sequence[Permission]) -> bool:
    return any(each.access == "widened" and each.rule in _BY_NAME for each in changes_between(old, new))


def _values(transition: Transition, cohorts: Sequence[Cohort], operation: str, change: CallChange) -> object:
    """The labels and credentials of an organisation count where this change edits them."""

    def of(cohort: Cohort) -> str:
        sides = (side.timelines.get(operation, {}) for side in (cohort.before, cohort.after))
        old, new = (list(chain(*(side.get(major, ()) for major in change.majors or [None]))) for side in sides)
        return as_text(values.of_permissions([] if change.change.rule == "permission-gained" else old, new))

    head = transition.head
    edited = transition.changed_orgs.intersection(org for each in cohorts for org in each.segment.orgs)
    orgs = {
        org: [head.labels.get(org), [each.model_dump(mode="json") for each in head.credentials.get(org, ())]]
        for org in edited
    }
    return [sorted(set(map(of, cohorts))), values.of_lifecycle(transition.before, transition.after), orgs]
