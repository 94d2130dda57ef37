"""Rules that read what a binding or grant really lets an organisation call."""

from collections.abc import Iterable, Iterator
from datetime import timedelta

from registry_compiler.compiler.rules.checked_tree import CheckedTree
from registry_compiler.compiler.rules.safeguards import limited_arguments, limits_on
from registry_compiler.compiler.rules.subjects import Holding
from registry_compiler.compiler.source.entries import Entry
from registry_compiler.model.base import short_time
from registry_compiler.model.binding import ANY_OPERATION, names_operation
from registry_compiler.model.diagnostics import Finding, KeyPath, Severity, listing, rule
from registry_compiler.model.organisation import Grant
from registry_compiler.permissions.conditions import entry_for
from registry_compiler.permissions.differences import term_changes
from registry_compiler.permissions.terms.argument_condition import ArgumentCondition
from registry_compiler.permissions.terms.fixed_arguments import FixedArguments


@rule("binding-gives-nothing", Severity.WARNING)
def binding_gives_nothing(holding: Holding) -> Iterator[Finding]:
    """No call can go through the binding, so it only looks like access."""
    binding, reach, now = holding.binding, holding.reach, holding.tree.now
    # An expired binding, a disabled tool and an incomplete organisation have warnings of their own.
    if reach.closed_at(now) or reach.unreadable or reach.lacking or reach.until <= now:
        return
    if (
        reach.major
        and reach.major.fixed_placeholders
        and any(each[FixedArguments].impossible for each in holding.terms())
    ):
        return
    # It is judged on its own: a write binding is not idle just because the read binding serves every call so far.
    if not any(holding.holders.permissions.through((reach,)).callable_from(now)):
        at: KeyPath = ("constraints",) if binding.constraints.model_dump() else ("accessClass",)
        fix = "check its accessClass and constraints against the tool's operations, or delete it"
        yield Finding(
            f"no operation of {binding.toolSlug} can be called through this", at, fix, on_key=True, is_symptom=True
        )


@binding_gives_nothing.also
def extension_of_a_grant_to_others(tree: CheckedTree) -> Iterator[Finding]:
    snapshot = tree.snapshot
    for parsed in snapshot.of_kind("binding") if snapshot.organisations.is_sound else ():
        for extension in parsed.extensions:
            named = snapshot.named_grants.get(extension.name, ())
            grants = [placed.as_model for each in named for placed in each.variants()]
            if grants and not any(_may_select(each, parsed.org, tree) for each in grants):
                message = f"the grant {extension.name} does not select {parsed.org}, so this gives nothing"
                yield extension.origin.finding(message, ("extends",), "delete this binding, or change the grant's `to`")


def _may_select(grant: Grant, org: str, tree: CheckedTree) -> bool:
    labels = tree.snapshot.organisations.labels.get(org)
    if labels is None and isinstance(grant.to, dict):
        return org not in grant.excepted
    return grant.selects(org, labels or {})


@rule("ineffective-restriction", Severity.ERROR)
def ineffective_restriction(holding: Holding) -> Iterator[Finding]:
    """A call uses the read binding if that covers it, and within a class it needs to pass only one grant.

    So a write binding cannot restrict what the read binding serves, and `deniedOps` speaks only for its own grant.
    """
    limits = holding.binding.constraints
    if holding.binding.accessClass != "write":
        return
    for at, name in _denied(holding, limits.deniedOps or ()):
        if any(each.terms.access_class == "read" for each in holding.find_all(name, holding.tree.now)):
            message = f"the read binding serves {name}, so this does not restrict it"
            yield Finding(message, at, "put the same under deniedOps in the read binding")
    for name, entry in (limits.arguments or {}).items():
        if entry and _is_free_to_read(holding, name):
            message = f"the read binding serves {name}, so this does not restrict it"
            fix = "put the same under arguments in the read binding"
            yield Finding(message, ("constraints", "arguments", name), fix, on_key=True)


def _denied(holding: Holding, patterns: Iterable[str]) -> Iterator[tuple[KeyPath, str]]:
    for pattern in patterns:
        for name in holding.holders.access.operations:
            if names_operation([pattern], name):
                yield ("constraints", "deniedOps", pattern), name


def _is_free_to_read(holding: Holding, operation: str) -> bool:
    found = (each.terms for each in holding.find_all(operation, holding.tree.now))
    return any(each.access_class == "read" and each[ArgumentCondition].condition is None for each in found)


def _other_grants(holding: Holding, operation: str) -> Iterator[Entry]:
    """The other grants, extended or not, by which an operation can be called while an own binding holds."""
    own, now = holding.reach, holding.tree.now
    for terms in holding.holders.access.timeline(operation):
        other = holding.holders.entries[terms.position]
        is_granted = other.source is not holding.entry.source and (other.org is None or other.extended)
        is_meanwhile = max(terms.since, own.since, now) < min(terms.until, own.until)
        # What the read class takes from the write class is told above.
        if is_granted and is_meanwhile and terms.is_callable and own.access_class in ("read", terms.access_class):
            yield other


@ineffective_restriction.also
def denial_undone(holding: Holding) -> Iterator[Finding]:
    entry = holding.entry
    inherited = entry.extended.as_model.constraints.deniedOps if entry.extended else None
    its_own = set(holding.binding.constraints.deniedOps or ()).difference(inherited or ()) if entry.org else ()
    undone: dict[KeyPath, dict[str, Entry]] = {}
    for at, name in _denied(holding, sorted(its_own)):
        if other := next(_other_grants(holding, name), None):
            undone.setdefault(at, {})[name] = other
    for at, grants in undone.items():
        name, other = next(iter(grants.items()))
        message = f"{entry.org} can still call {name}, through the grant at {other.source.origin.place()}"
        fix = "deny it in a binding that extends that grant, or leave the organisation out of that grant with `except`"
        yield Finding(message, at, fix, cause="undone", operations=list(grants), spares_released=True)


@ineffective_restriction.also
def limit_undone(holding: Holding) -> Iterator[Finding]:
    """A warning, since the other grant may hold only for some labels, or have limits of its own."""
    extended, conditions = holding.entry.extended, holding.binding.constraints.arguments or {}
    inherited = extended.as_model.constraints.arguments or {} if extended else conditions
    for name in holding.operations() if conditions != inherited else ():
        key = entry_for(conditions, name) or name
        own, before = limits_on(conditions, name), limits_on(inherited, name)
        added = {each for each in limited_arguments(conditions, name) if own[each] != before.get(each)}
        for other in filter(holding.overlapping.__contains__, _other_grants(holding, name)):
            limits = limits_on(other.source.as_model.constraints.arguments or {}, name)
            if free := sorted(each for each in added if limits.get(each) in (None, before.get(each))):
                message = f"the grant at {other.source.origin.place()} gives {name} without this limit on {free[0]}"
                at, fix = (
                    ("constraints", "arguments", key, free[0]),
                    "put the same in a binding that extends that grant",
                )
                yield Finding(message, at, fix, on_key=True, severity=Severity.WARNING)
                return


@ineffective_restriction.also
def ineffective_for_any_operation(holding: Holding) -> Iterator[Finding]:
    """`"*"` may be meant for writes only, so this is a warning."""
    conditions = holding.binding.constraints.arguments or {}
    if holding.binding.accessClass != "write" or not conditions.get(ANY_OPERATION):
        return
    under_it = (name for name in holding.holders.access.operations if name not in conditions)
    if free := [name for name in under_it if holding.reach.lists(name) and _is_free_to_read(holding, name)]:
        message = f"the read binding serves {listing(free)} with any arguments, so this limits only the rest"
        fix = "put the same in the read binding, or list only writing operations in this one's allowedOps"
        yield Finding(message, ("constraints", "arguments", ANY_OPERATION), fix, on_key=True, severity=Severity.WARNING)


@rule("expiry-loosens", Severity.WARNING)
def expiry_loosens(holding: Holding) -> Iterator[Finding]:
    """When a read binding expires, the write binding takes over its calls, and may allow more than it did."""
    expires = holding.binding.expires
    if holding.binding.accessClass != "read" or expires is None or expires <= holding.tree.now:
        return
    loosened = []
    for name in holding.holders.access.operations:
        before = holding.find_all(name, expires - timedelta(seconds=1))
        heirs = (each for each in holding.find_all(name, expires) if each.terms.access_class == "write")
        for after in (each for each in heirs if each.terms.is_callable and each.terms.since == expires):
            if all(any(change.access == "widened" for change in term_changes(each, after)) for each in before):
                loosened.append(name)
                break
    if loosened:
        message = f"from {short_time(expires)} on the write binding serves {listing(loosened)}, on looser terms"
        fix = "give the write binding the same limits or expiry, or list only writing operations in its allowedOps"
        yield Finding(message, ("expires",), fix)
