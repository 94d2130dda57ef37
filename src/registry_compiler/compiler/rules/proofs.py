"""Finding a call that a `never` policy forbids and a permission allows, or proving that there is none."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from registry_compiler.analysis.json_schema import as_text, subschemas
from registry_compiler.analysis.solver import Unproved, Witness, find_value
from registry_compiler.compiler.source.inlining import without_references
from registry_compiler.model.policy import Calls
from registry_compiler.model.sql_policy import PROFILE
from registry_compiler.permissions import Permission, Terms, placeholders
from registry_compiler.permissions.conditions import matching
from registry_compiler.permissions.distinctions import kinds_of
from registry_compiler.permissions.judged_call import JudgedCall
from registry_compiler.permissions.placeholders import CALLER, value_of
from registry_compiler.permissions.terms.approval import Approval
from registry_compiler.permissions.terms.argument_condition import ArgumentCondition
from registry_compiler.permissions.terms.exposure import StatedExposure
from registry_compiler.permissions.terms.fixed_arguments import FixedArguments
from registry_compiler.permissions.terms.sql import GuardedSql

_PLAIN_CALLER = "example-caller"
_PLAIN_QUERIES = ("SELECT 1", "EXPLAIN SELECT 1")


class Example(NamedTuple):
    """A call that a policy forbids."""

    arguments: dict[str, Any]
    caller: str | None


# A call, or why none could be ruled out. None in its place is a proof that there is none.
Proof = Example | Unproved


def may_match(never: Calls, terms: Terms) -> bool:
    """Whether the calls are of the kind in all but their arguments, which takes no search."""
    operation = terms.operation
    if never.approval == "none" and terms[Approval].needed == "expert":
        return False
    if never.arguments and _is_exempt(never, terms):
        return False
    return never.selects_operation(operation.name, operation.risk_level, terms[StatedExposure].kinds)


def _is_exempt(never: Calls, terms: Terms) -> bool:
    """Whether the tool says, as with `ping: {}`, that the operation needs no argument that the policy is about.

    An entry that fixes something else says no such thing, and a policy that names the operation still means it.
    """
    is_omitted = any(name in (never.arguments or ()) for name in terms[FixedArguments].omitted)
    return is_omitted and never.operation is None and not (terms.tool.fixed_arguments or {})[terms.operation.name]


def forbidden_call(never: Calls, permission: Permission) -> Proof | None:
    """A call that `permission` allows and `never` forbids, by any caller."""
    if not may_match(never, permission.terms):
        return None
    found = _find(question(never, permission))
    if not isinstance(found, Witness):
        return found
    if not permission.terms[FixedArguments].by_caller:
        return _confirmed(never, permission, None)
    callers = _callers(never, permission, found.value)
    proofs = [proof for caller in callers if (proof := _confirmed(never, permission, caller))]
    if proofs:
        return next((each for each in proofs if isinstance(each, Example)), proofs[0])
    # The search above left the caller open. Only a policy that names the caller can hold for each and not for all.
    of_others = _without_caller(never)
    if of_others != never and any(_confirmed(of_others, permission, caller) for caller in callers):
        return None
    return Unproved("no caller was found who can make such a call")


def is_possible(never: Calls, permission: Permission) -> bool:
    """Whether `forbidden_call` has an answer for calls that `may_match`. Most need no call to be confirmed for that."""
    if permission.terms[FixedArguments].by_caller:
        return forbidden_call(never, permission) is not None
    return _find(question(never, permission)) is not None


def question(never: Calls, permission: Permission, caller: str | None = None) -> tuple[str, ...]:
    """The schemas, as JSON, that such a call must all fit. With no `caller`, they hold for every one."""
    terms = permission.terms
    schemas = terms.schemas()
    if by_caller := terms[FixedArguments].by_caller:
        for_any = [placeholders.any_fixed(by_caller, terms.served.input_schema)]
        schemas += terms[FixedArguments].schemas_for(caller) if caller else for_any
    if never.approval == "none" and terms[Approval].needed == "conditional":
        schemas.append(terms[Approval].waiver)
    if never.arguments:
        limits = dict(_filled_limits(never, permission, caller))
        schemas.append({"properties": limits} if terms.is_inbound else matching(limits))
    return tuple(map(as_text, schemas))


def fixed_values_fit(terms: Terms) -> bool:
    """Whether some valid call has the values that are fixed for an organisation."""
    schemas = [terms.served.closed_schema, *terms[FixedArguments].schemas()]
    return not terms[FixedArguments].impossible and is_satisfiable(*schemas)


def is_satisfiable(*schemas: Any) -> bool:
    """False only if it is proved that no call fits them all."""
    return _find(tuple(map(as_text, schemas))) is not None


def limits_of(never: Calls) -> dict[str, Any]:
    return {name: without_references(limit) for name, limit in (never.arguments or {}).items()}


def _filled_limits(never: Calls, permission: Permission, caller: str | None) -> Iterator[tuple[str, Any]]:
    """A limit is left out, and so matches every call, if its argument is not declared or it cannot be filled in."""
    org, schema = permission.member, permission.terms.served.input_schema
    for name, limit in limits_of(never).items():
        used = {each for _, each in placeholders.placeholders_in(limit, ())}
        found = {each: caller if each == CALLER else value_of(each, org.name, org.labels or {}) for each in used}
        values = {each: value for each, value in found.items() if value}
        if name not in schema.declared or len(values) < len(used):
            continue
        if used:
            integers = placeholders.for_integers({name: limit}, schema).values()
            limit = placeholders.fill_entry({name: limit}, values, schema)[name]
            bounds = (node.get(keyword) for _, node in subschemas(limit) for keyword in placeholders.BOUNDS)
            if any(placeholders.as_integer(values[each]) is None for each in integers) or str in map(type, bounds):
                continue
        yield name, limit


def _without_caller(never: Calls) -> Calls:
    limits = never.arguments or {}
    kept = {name: each for name, each in limits.items() if f"{{{CALLER}}}" not in as_text(each)}
    return never if len(kept) == len(limits) else never.model_copy(update={"arguments": kept})


def _callers(never: Calls, permission: Permission, found: dict[str, Any]) -> list[str]:
    """The caller of a call that was found and, if the policy names the caller, one of each kind that there is."""
    terms = permission.terms
    fixed = terms[FixedArguments].by_caller
    callers = [_PLAIN_CALLER, *_callers_in(fixed, found)]
    if _without_caller(never) != never:
        conditions = filter(None, [terms[ArgumentCondition].condition, terms[Approval].unless])
        entries = [{name: {"const": value} for name, value in fixed.items()}, *(each.arguments for each in conditions)]
        entries += [limits_of(never), dict(_filled_limits(never, permission, _PLAIN_CALLER))]
        callers += kinds_of(CALLER, entries, [terms.served]).examples([_PLAIN_CALLER], ())
        callers += [*(value for _, value in terms.reach.fixed.values), *placeholders.EXTREMES]
    return list(dict.fromkeys(callers))


def _callers_in(written: Any, filled: Any) -> Iterator[str]:
    """What stands in a value where a placeholder was written."""
    if isinstance(written, str):
        match = re.match(placeholders.pattern_of(written), filled if isinstance(filled, str) else as_text(filled))
        yield from match.groups() if match else ()
    elif isinstance(written, dict) and isinstance(filled, dict):
        yield from (each for key in written if key in filled for each in _callers_in(written[key], filled[key]))
    elif isinstance(written, list) and isinstance(filled, list):
        yield from (each for pair in zip(written, filled, strict=False) for each in _callers_in(*pair))


def _confirmed(never: Calls, permission: Permission, caller: str | None) -> Proof | None:
    """A call by one caller that the runtime's own checks pass."""
    schemas, terms = question(never, permission, caller), permission.terms
    found = _find(schemas)
    if not isinstance(found, Witness):
        return found
    for candidate in _candidates(found, schemas, terms):
        if _is_allowed(candidate.value, terms, caller, approved=never.approval is None):
            return Example(candidate.value, caller)
    has_sql = terms[GuardedSql].policy is not None
    return Unproved("no call was found that passes the SQL policy too" if has_sql else "no call was confirmed")


@lru_cache(maxsize=4096)
def _find(schemas: tuple[str, ...]) -> Witness | Unproved | None:
    return find_value([json.loads(schema) for schema in schemas])


def _candidates(found: Witness, schemas: tuple[str, ...], terms: Terms) -> Iterator[Witness]:
    """The search knows no SQL, so for such a tool it is also asked for calls with a query that may pass."""
    yield found
    for fixed in _sql_arguments(terms[GuardedSql]):
        constants = {name: {"const": value} for name, value in fixed.items()}
        candidate = _find((*schemas, as_text({"required": sorted(fixed), "properties": constants})))
        if isinstance(candidate, Witness):
            yield candidate


def _sql_arguments(sql: GuardedSql) -> Iterator[dict[str, str]]:
    if (policy := sql.policy) is None:
        return
    for name, profile in sql.profiles.items():
        schema = "".join(f"{each}." for each in profile.allowed_schemas[:1])
        tables = [table if "." in table else schema + table for table in profile.allowed_tables[:1]]
        writing = [f"{verb} {table}{rest}" for table in tables for verb, rest in _WRITING_QUERIES]
        yield {PROFILE: name}
        for query in (*_PLAIN_QUERIES, *writing):
            yield {policy.argument: query}
            yield {policy.argument: query, PROFILE: name}


_WRITING_QUERIES = (("DELETE FROM", ""), ("INSERT INTO", " DEFAULT VALUES"), ("UPDATE", " SET a = 1"), ("TRUNCATE", ""))


def _is_allowed(arguments: dict[str, Any], terms: Terms, caller: str | None, *, approved: bool) -> bool:
    """The runtime's own checks, of which the schemas are not the whole."""
    call = JudgedCall(arguments, terms.served.scopes, approved, True, terms.is_inbound, terms.since, caller=caller)
    return all(term.judge(call) is None for term in terms.checks(is_delivery=terms.is_inbound))
