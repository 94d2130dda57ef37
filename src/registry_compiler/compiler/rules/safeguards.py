"""The rules that keep silence from lifting a safeguard: a limit on an argument, a budget or the credential."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from registry_compiler.analysis.keywords import METADATA
from registry_compiler.compiler.rules.subjects import HeldEntry, Holding
from registry_compiler.model.binding import ANY_OPERATION, Binding
from registry_compiler.model.diagnostics import Finding, KeyPath, Severity, closest, did_you_mean, listing, rule
from registry_compiler.permissions.conditions import entry_for
from registry_compiler.permissions.terms.approval import Approval

CREDENTIAL = "credential"
BUDGET = "budget"


class _Safeguards(NamedTuple):
    """What something sets, which an entry must keep or lift."""

    conditions: Mapping[str, Any]
    has_credential: bool
    where: str = ""
    """Words for what sets them."""
    is_overlap: bool = False
    budget: Mapping[str, Any] = {}

    @classmethod
    def of(cls, binding: Binding, where: str = "", *, is_overlap: bool = False) -> "_Safeguards":
        has_credential = bool(binding.credential or binding.credentialRef)
        budget = binding.budget if binding.accessClass == "write" else {}
        return cls(binding.constraints.arguments or {}, has_credential, where, is_overlap, budget)

    def budgeted(self, operation: str, declared: frozenset[str]) -> frozenset[str]:
        return declared.intersection(limits_on(self.budget, operation))

    def on(self, operation: str, declared: frozenset[str]) -> set[str]:
        """The names, as `lifts` takes them, of those that hold for an operation."""
        return (limited_arguments(self.conditions, operation) & declared) | (
            {CREDENTIAL} if self.has_credential else set()
        )


class _Dropped(NamedTuple):
    name: str
    operation: str
    setter: _Safeguards
    budgeted: frozenset[str] = frozenset()
    """For a budget, the arguments that are no longer added up."""
    is_of_waiver: bool = False
    """Whether it is a limit on the calls that need no expert."""


def limits_on(by_operation: Mapping[str, Any], operation: str) -> Mapping[str, Any]:
    """The entry of a condition or budget that applies to an operation. One outside `overrides` may not be valid."""
    entry = by_operation.get(entry_for(by_operation, operation) or operation)
    return entry if isinstance(entry, dict) else {}


def limited_arguments(conditions: Mapping[str, Any], operation: str) -> set[str]:
    """`true` and `{}` ask only that an argument is given, which is no limit."""
    limits = limits_on(conditions, operation).items()
    return {name for name, each in limits if each is False or (isinstance(each, dict) and each.keys() - METADATA)}


def _setters(holding: Holding) -> Iterator[_Safeguards]:
    entry, binding = holding.entry, holding.binding
    if entry.extended:
        yield _Safeguards.of(
            entry.extended.as_model, f"the grant that this extends, at {entry.extended.origin.place()},"
        )
    conditions, budget = (
        {key: each[key] for key in each if key == ANY_OPERATION}
        for each in (binding.constraints.arguments or {}, binding.budget)
    )
    yield _Safeguards(conditions, False, f'its own "{ANY_OPERATION}"', budget=budget)
    if entry.source.origin.override and (written := holding.definition.top_level):
        conditions, budget = _map_at(written, "constraints", "arguments"), _map_at(written, "approval", "budget")
        has_credential = bool(written.get("credential") or written.get("credentialRef"))
        yield _Safeguards(conditions, has_credential, "what it overrides", budget=budget)
    for grant in holding.replaced:
        yield _Safeguards.of(grant.as_model, f"the grant that this replaces, at {grant.origin.place()},")
    for other in holding.overlapping:
        # What one organisation's exception adds is no duty of a grant that everyone shares.
        grant = other.extended or other.source
        where = f"the grant that this overlaps, at {grant.origin.place()},"
        yield _Safeguards.of(grant.as_model, where, is_overlap=True)


def _map_at(written: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        written = written.get(key) if isinstance(written, dict) else None
    return written if isinstance(written, dict) else {}


def _dropped(holding: Holding) -> Iterator[_Dropped]:
    """Each safeguard that an operation goes without, whether or not `lifts` names it."""
    setters = [each for each in _setters(holding) if each.conditions or each.has_credential or each.budget]
    own = _Safeguards.of(holding.binding)
    for terms in holding.terms() if setters else ():
        operation, declared = terms.operation.name, terms.served.input_schema.declared
        # An expert who approves every call is the stricter safeguard.
        has_waiver = terms.access_class == "write" and terms[Approval].needed != "expert"
        kept = own.on(operation, declared)
        for setter in setters:
            yield from (_Dropped(name, operation, setter) for name in sorted(setter.on(operation, declared) - kept))
            if has_waiver and (lost := setter.budgeted(operation, declared) - own.budgeted(operation, declared)):
                yield _Dropped(BUDGET, operation, setter, lost)
    yield from _dropped_from_waivers(holding)


def _dropped_from_waivers(holding: Holding) -> Iterator[_Dropped]:
    """An operation's own entry under `unless` replaces that of `"*"`. A fixed argument needs no limit."""
    unless = holding.binding.unless
    for_all = limited_arguments(unless, ANY_OPERATION)
    setter = _Safeguards({}, False, f'its own "{ANY_OPERATION}"')
    for terms in holding.terms() if for_all and len(unless) > 1 else ():
        if terms.access_class == "write" and terms[Approval].needed != "expert":
            operation, served = terms.operation.name, terms.served
            lost = (for_all & served.free_arguments) - limited_arguments(unless, operation)
            yield from (_Dropped(name, operation, setter, is_of_waiver=True) for name in sorted(lost))


def _own_lifts(holding: Holding) -> list[str]:
    """What an entry says itself, and does not inherit from the grant that it extends."""
    lifts, origin = holding.binding.lifts or [], holding.entry.source.origin
    if lifts and holding.entry.extended:
        at = origin.written_at(("lifts",))
        return lifts if origin.document.find(at).steps == len(at) else []
    return lifts


def _is_inherited(holding: Holding, dropped: _Dropped) -> bool:
    """A grant's `lifts` speaks for what the grant itself drops, and not for what an extension drops besides."""
    grant = holding.entry.extended.as_model if holding.entry.extended else None
    if grant is None or dropped.name not in (grant.lifts or ()):
        return False
    if dropped.is_of_waiver:
        kept = limited_arguments(grant.unless, dropped.operation)
        return dropped.operation in grant.unless and dropped.name not in kept
    if dropped.budgeted:
        has_waiver = grant.approval == "none" or entry_for(grant.unless, dropped.operation) is not None
        return has_waiver and not _Safeguards.of(grant).budgeted(dropped.operation, dropped.budgeted)
    return dropped.name not in _Safeguards.of(grant).on(dropped.operation, frozenset([dropped.name]))


@rule("safeguard-dropped", Severity.ERROR)
def safeguard_dropped(holding: Holding) -> Iterator[Finding]:
    """A binding or grant leaves out a limit on an argument, a budget or a credential that would otherwise hold.

    That is one which is set by a grant that it replaces, extends or overlaps, by its own `"*"`, or outside its
    `overrides`. To mean it, name the argument, `budget` or `credential` under `lifts`.
    """
    alike: dict[tuple[str, KeyPath], list[_Dropped]] = {}
    for each in _dropped(holding):
        if each.name not in _own_lifts(holding) and not _is_inherited(holding, each):
            alike.setdefault((each.name, _place(holding.binding, each)), []).append(each)
    for (name, at), found in alike.items():
        setter, operations = found[0].setter, list(dict.fromkeys(each.operation for each in found))
        if summed := listing(sorted(found[0].budgeted)):
            message = f"this gives {listing(operations)} with no expert and no budget for {summed}"
            message += f", though {setter.where} has one"
            fix = f"add a budget for {summed} here, or write `lifts: [{BUDGET}]` to mean it"
        elif name == CREDENTIAL and setter.has_credential:
            message = f"this names no credential, though {setter.where} does, so calls would use the tool's own"
            fix = "name the same credential here"
            fix += "" if setter.is_overlap else ", or write `lifts: [credential]` to mean it"
        else:
            given = f"no expert and any {name}" if found[0].is_of_waiver else f"any {name}"
            message = f"this gives {listing(operations)} with {given}, though {setter.where} limits {name}"
            fix = f"add the limit on {name} here, or write `lifts: [{name}]` to mean it"
        if typed := closest(name, set(_own_lifts(holding)) - {each.name for each in _dropped(holding)}):
            fix = f"did you mean {name!r} for {typed!r} under lifts?"
        elif holding.replaced:
            fix += "; with `extends`, a binding starts from the fields of a named grant"
        yield Finding(message, at, fix, on_key=True, cause=name, operations=operations, spares_released=True)


def _place(binding: Binding, dropped: _Dropped) -> KeyPath:
    if dropped.budgeted:
        return ("approval",)
    if dropped.is_of_waiver:
        return ("approval", "unless", dropped.operation)
    key = entry_for(binding.constraints.arguments or {}, dropped.operation)
    return ("constraints", "arguments", key) if key and dropped.name != CREDENTIAL else ()


@rule("unused-lift", Severity.WARNING, never_an_error=True)
def unused_lift(subject: HeldEntry) -> Iterator[Finding]:
    """The name under `lifts` lifts nothing today, and would lift a safeguard that is added later unnoticed."""
    lifts = _own_lifts(subject.holdings[0])
    in_force = [each for each in subject.in_every_variant if each.operations()] if lifts else []
    dropped = {each.name for holding in in_force for each in _dropped(holding)}
    for name in lifts if in_force else ():
        if name not in dropped:
            fix = did_you_mean(name, dropped.difference(lifts), "delete it")
            yield Finding(f"this drops no safeguard named {name!r}", ("lifts", name), fix, is_symptom=True, orgs=())
