"""Rules for labels: those that registry.yaml declares, and those that bindings and grants select by or fill in."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from registry_compiler.compiler.rules.checked_tree import CheckedTree
from registry_compiler.compiler.rules.subjects import BindingDefinition, GrantInRegistry
from registry_compiler.compiler.source.inlining import conditions_of
from registry_compiler.compiler.source.partly_valid import valid_field
from registry_compiler.model.binding import Binding
from registry_compiler.model.diagnostics import Finding, KeyPath, Severity, did_you_mean, listing, rule
from registry_compiler.model.labels import TEXT, AnyOf, Labels, misfit, nfc, values_of
from registry_compiler.model.settings import Settings
from registry_compiler.permissions import placeholders


@rule("unlisted-without-labels", Severity.ERROR)
def unlisted_without_labels(settings: Settings) -> Iterator[Finding]:
    """Plans and policies can cover organisations that no file lists only if their labels are declared."""
    if settings.unlisted_orgs and not settings.labels:
        fix = "declare the labels that your host will pass, as in `labels: {plan: [free, pro]}`"
        yield Finding("unlisted_orgs needs labels", ("unlisted_orgs",), fix, on_key=True)


@rule("unknown-label", Severity.ERROR)
def unknown_label(subject: GrantInRegistry) -> Iterator[Finding]:
    """Once `labels` is set, it has every key and value. Until then, a grant selects by keys that someone has.

    It also reports an own binding that fills in a label which its organisation lacks.
    """
    snapshot, selector = subject.tree.snapshot, subject.grant.to
    if not (isinstance(selector, dict) and snapshot.settings_are_sound):
        return
    if snapshot.settings.labels:
        yield from _undeclared(selector, snapshot.settings.labels, ("to",))
    elif snapshot.organisations.is_sound and not subject.selected:
        known = subject.tree.label_values
        for key in selector if snapshot.organisations.labels else ():
            if key not in known:
                fix = did_you_mean(key, known, "" if known else "give organisations labels in orgs/")
                yield Finding(f"no organisation has a label {key!r}", ("to", key), fix, on_key=True)


def _undeclared(labels: Labels, declared: Mapping[str, Any], at: KeyPath) -> Iterator[Finding]:
    """The keys and values, of an organisation or a selector, that the declaration does not have."""
    for key in labels:
        if key not in declared:
            yield _undeclared_key(key, declared, (*at, key), on_key=True)
        elif declared[key] != TEXT:
            known = declared[key].any_of if isinstance(declared[key], AnyOf) else declared[key]
            for value in values_of(labels, key):
                if value not in known:
                    fix = did_you_mean(value, known, f"use one of {listing(known)}, or add it in registry.yaml")
                    yield Finding(f"{value!r} is not a declared value of {key}", (*at, key, value), fix, orgs=())


def _undeclared_key(key: str, declared: Mapping[str, Any], at: KeyPath, *, on_key: bool) -> Finding:
    fix = did_you_mean(key, declared, "declare it under `labels` in registry.yaml")
    return Finding(f"the label {key!r} is not declared", at, fix, on_key, orgs=())


@unknown_label.also
def undeclared_in_orgs_and_policies(tree: CheckedTree) -> Iterator[Finding]:
    declared = tree.snapshot.settings.labels
    for placed in (each for parsed in tree.snapshot.of_kind("orgs") if declared for each in parsed.orgs):
        labels = valid_field(placed.value, "labels")
        misfits = (
            {} if labels is None else {key: misfit(key, labels.get(key), declared) for key in (*declared, *labels)}
        )
        if any(misfits.values()):
            found = list(_undeclared(labels, declared, ("labels",)))
            fix = "correct it here, or change `labels` in registry.yaml"
            found = found or [Finding(problem, ("labels", key), fix) for key, problem in misfits.items() if problem]
            yield from (placed.origin.finding(each.message, each.at, each.fix, on_key=each.on_key) for each in found)
    for policy in tree.snapshot.policies if declared else ():
        selector = policy.as_model.selector.orgs
        at = ("never" if policy.as_model.never else "always", "orgs")
        limits = policy.as_model.argument_limits
        used = (each for place, limit in limits for each in placeholders.placeholders_in(limit, place))
        selected = _undeclared(selector, declared, at) if isinstance(selector, dict) else ()
        for each in (*selected, *unfillable(used, declared)):
            yield policy.origin.finding(each.message, each.at, each.fix, on_key=each.on_key)


@unknown_label.also
def undeclared_placeholder(subject: BindingDefinition) -> Iterator[Finding]:
    declared = subject.tree.snapshot.settings.labels
    for placed in subject.definition.variants() if declared else ():
        for each in unfillable(placeholders_of(placed.as_model), declared):
            yield placed.origin.finding(each.message, each.at, each.fix, orgs=())


def unfillable(used: Iterable[tuple[KeyPath, str]], declared: Mapping[str, Any]) -> Iterator[Finding]:
    """The placeholders for a label that is not declared, or that has no one value."""
    for at, name in used:
        key = nfc(name.removeprefix(placeholders.LABEL))
        if name.startswith(placeholders.LABEL) and key not in declared:
            yield _undeclared_key(key, declared, at, on_key=False)
        elif name.startswith(placeholders.LABEL) and isinstance(declared[key], AnyOf):
            message = f"the label {key} may have any number of values, so it cannot be filled in"
            yield Finding(message, at, "use a label that has one value")


def placeholders_of(binding: Binding) -> Iterator[tuple[KeyPath, str]]:
    """Each placeholder that is filled into its parameters and conditions, with its key path."""
    parts = [(("parameters",), binding.parameters), *((at, entry) for at, _, entry in conditions_of(binding))]
    for within, value in parts:
        yield from (each for each in placeholders.placeholders_in(value, within) if placeholders.is_known(each[1]))
