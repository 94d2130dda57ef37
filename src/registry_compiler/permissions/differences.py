"""How the permissions for one operation differ from before, and whether each difference widens or narrows.

Each sentence has organisations as its subject, and a gap for the operations: "may now call … without the scope x".
"""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from registry_compiler.analysis import solver
from registry_compiler.analysis.json_schema import as_text
from registry_compiler.model.change import Access, Change
from registry_compiler.permissions.permission import Permission
from registry_compiler.permissions.rows import ServedOperation
from registry_compiler.permissions.terms import TERMS
from registry_compiler.permissions.terms.approval import Approval
from registry_compiler.permissions.terms.argument_condition import ArgumentCondition
from registry_compiler.permissions.terms.expiry import Expiry
from registry_compiler.permissions.terms.fixed_arguments import FixedArguments
from registry_compiler.permissions.terms.rate_limit import NO_LIMIT, RateLimit
from registry_compiler.permissions.terms.sql import GuardedSql
from registry_compiler.permissions.terms.term import Sides, TermChange
from registry_compiler.permissions.terms.witnesses import find_call, shown_by, valid_calls

# The rule of a change to a permission → what has changed.
PERMISSION_RULES = {
    "permission-gained": "The operation becomes callable.",
    "permission-lost": "It stops being callable.",
    "major-changed": "Another major serves it, with another input schema, as when a pin moves.",
    **{rule: meaning for kind in TERMS for rule, meaning in kind.rules.items()},
}


_CONDITION, _APPROVAL = "condition-changed", "approval-changed"
_OF_WAIVERS = (_APPROVAL, "budget-changed")


def gained(permission: Permission) -> TermChange:
    """A permission that is new, with what its binding says of it. A plan tells its dates apart from that."""
    terms = permission.terms
    clauses = (term.describe() for term in terms if term.fields and not isinstance(term, Expiry))
    lead = "may now receive" if terms.is_inbound else "may now call"
    rest = "".join(f"; {clause}" for clause in (*clauses, *terms[FixedArguments].omissions()) if clause)
    quotes_condition = bool(terms[ArgumentCondition].condition or terms[Approval].unless)
    approval = terms[Approval].describe() or ""
    return TermChange("permission-gained", "widened", lead, rest, None, quotes_condition, subject=approval)


def lost(permission: Permission) -> TermChange:
    lead = "may no longer receive" if permission.terms.is_inbound else "may no longer call"
    return TermChange("permission-lost", "narrowed", lead)


def term_changes(old: Permission, new: Permission, profile: str | None = None) -> Iterator[TermChange]:
    """Every term that differs, but for the span and the major."""
    sides = Sides(old, new, profile)
    for before, after in zip(old.terms, new.terms, strict=True):
        yield from before.changes_to(after, sides)


def changes_between(old: Sequence[Permission], new: Sequence[Permission]) -> list[TermChange]:
    """What changes where a call needs to pass only one permission of a side. Neither side is empty.

    It is widened if some call passes a new permission, and no old one passed that call as easily on every term.
    It is narrowed if the same holds the other way round.
    """
    pair = list(term_changes(old[0], new[0])) if len(old) == len(new) == 1 else None
    if pair is not None and not (pair and any(map(_limits_arguments, (*old, *new)))):
        return pair
    rest = f" {_conditions_in_words(new)}, was {_conditions_in_words(old)}"
    directions: list[tuple[Access, Sequence[Permission], Sequence[Permission]]]
    directions = [("widened", new, old), ("narrowed", old, new)]
    found: dict[TermChange, TermChange] = {}
    for access, permissions, others in directions:
        for one in permissions:
            profiles: list[str | None] = [*one.terms[GuardedSql].profiles]
            for profile in profiles or [None]:
                for change in _beyond(one, others, access, profile, rest):
                    found.setdefault(change._replace(witness=None), change)
    return list(found.values())


def _beyond(
    one: Permission, others: Sequence[Permission], access: Access, profile: str | None, conditions: str
) -> Iterator[TermChange]:
    """How `one` passes calls that none of the other side's permissions passes as easily."""
    ahead = {
        other: [
            change
            for change in term_changes(*((other, one) if access == "widened" else (one, other)), profile=profile)
            if change.access == access
        ]
        for other in others
    }
    if not all(ahead.values()):
        return
    valid, also_valid = map(valid_calls, (one, others[0]))

    def find(accepted_by: list[Any], refused_by: list[Any]) -> solver.Witness | solver.Unproved | None:
        return find_call(valid, also_valid, [*_condition(one), *accepted_by], refused_by)

    is_new = all(any(change.rule == _CONDITION for change in each) for each in ahead.values())
    only_here = find([], [_allowed(each) for each in others]) if is_new else None
    if only_here:
        yield shown_by(only_here, _CONDITION, access, conditions)
    # These are as easy as `one` for the calls that they allow, and where `one` waives the expert, that they waive.
    equals = [each for each in others if all(change.rule in (_CONDITION, _APPROVAL) for change in ahead[each])]
    as_easy_with_expert = [
        each for each in others if all(change.rule in (_CONDITION, *_OF_WAIVERS) for change in ahead[each])
    ]
    told: list[Any] = []
    for other in sorted(others, key=lambda each: (len(ahead[each]), -(each.terms[RateLimit].limit or NO_LIMIT))):
        if not (changes := [change for change in ahead[other] if change.rule != _CONDITION]):
            continue
        waived = [{"allOf": [_allowed(each), each.terms[Approval].waiver]} for each in equals]
        accepted = [*_condition(other), one.terms[Approval].waiver]
        found = find(accepted, [*waived, *told])
        if isinstance(found, solver.Witness):
            # The other side may waive this call too, until its budget is spent, and then it shows nothing.
            has_budget = bool(other.terms[Approval].budget)
            shown = find(accepted, [*waived, *told, other.terms[Approval].waiver]) if has_budget else found
            witness = json.dumps(shown.value) if isinstance(shown, solver.Witness) else None
            changes = [each._replace(witness=each.witness and witness) for each in changes]
        is_nearest_to_new_calls = only_here and not told
        # A waiver and a budget concern only the calls that need no expert, and `found` has searched those.
        concerns_all = any(change.rule not in _OF_WAIVERS for change in changes)
        if (
            found
            or is_nearest_to_new_calls
            or (concerns_all and find(_condition(other), [*map(_allowed, as_easy_with_expert), *told]))
        ):
            yield from changes
            told.append(_allowed(other))


def _limits_arguments(permission: Permission) -> bool:
    """If so, a term that differs may concern no call that can pass."""
    return bool(_condition(permission) or permission.terms.served.fixed_arguments or permission.terms[Approval].budget)


def _condition(permission: Permission) -> list[Any]:
    return permission.terms[ArgumentCondition].schemas()


def _allowed(permission: Permission) -> Any:
    return next(iter(_condition(permission)), True)


def _conditions_in_words(permissions: Sequence[Permission]) -> str:
    conditions = [each.terms[ArgumentCondition].condition for each in permissions]
    return " or ".join(sorted({f"if {each}" for each in conditions})) if all(conditions) else "with any arguments"


def schema_changes(old: Permission, new: Permission) -> Iterator[TermChange]:
    """What becomes of the calls that name no major when another major starts to serve them."""
    moved = f" on major {new.major} instead of {old.major}"
    directions: list[tuple[Access, Permission, Permission]] = [("narrowed", old, new), ("widened", new, old)]
    for access, source, target in directions:
        if breaks := input_breaks(source.terms.served, target.terms.served):
            first = next((change for change in breaks if change.witnessed), breaks[0])
            detail = f", where {first.message}" if access == "narrowed" else ", which takes more calls"
            witness = json.dumps(first.witness) if first.witnessed else None
            yield TermChange("major-changed", access, "will call", moved + detail, witness)


def input_breaks(before: ServedOperation, after: ServedOperation) -> list[Change]:
    """The ways in which a call that is valid for one operation is not for the other."""
    schemas = before.row.input_schema, after.row.input_schema
    if as_text(schemas[0]) == as_text(schemas[1]) and before.only_arguments == after.only_arguments:
        return []
    changes = solver.compare(*schemas, "input", (before.input_rules, after.input_rules))
    return [change for change in changes if change.bump == "major"]
