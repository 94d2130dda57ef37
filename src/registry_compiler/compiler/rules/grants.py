"""Rules for organisations, the grants that select them, and the bindings that extend those."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from registry_compiler.compiler.rules import tools
from registry_compiler.compiler.rules.checked_tree import CheckedTree
from registry_compiler.compiler.rules.subjects import BindingDefinition, GrantInRegistry
from registry_compiler.compiler.rules.uniqueness import repeated_names
from registry_compiler.compiler.rules.whole_registry import whole_file
from registry_compiler.compiler.source import secrets
from registry_compiler.compiler.source.definition import Definition, Origin
from registry_compiler.compiler.source.partly_valid import valid_field
from registry_compiler.compiler.source.reader import TOO_LARGE
from registry_compiler.model.diagnostics import Check, Finding, KeyPath, Severity, did_you_mean, listing, rule
from registry_compiler.model.organisation import Grant, Organisation
from registry_compiler.permissions import placeholders
from registry_compiler.permissions.orgs import folded
from registry_compiler.permissions.segments import TooManyCombinations


@rule("duplicate-org", Severity.ERROR)
def duplicate_org(tree: CheckedTree) -> Iterator[Finding]:
    """An organisation has one set of labels."""
    listed = (placed for parsed in tree.snapshot.of_kind("orgs") for placed in parsed.orgs)
    for placed, name, first_path in repeated_names(listed):
        yield placed.origin.finding(f"{name} is already listed in {first_path}", ("name",), "join the two")


@tools.secret_in_file.also
def secret_label(org: Organisation) -> Iterator[Finding]:
    yield from map(tools.secret_finding, secrets.find(org.labels, (), ("labels",)))


@rule("unknown-org", Severity.ERROR)
def unknown_org(tree: CheckedTree) -> Iterator[Finding]:
    """Once `orgs/` lists anyone it lists everyone, unless `unlisted_orgs` is set.

    A misspelt name would escape each grant and policy.
    """
    for parsed in (*tree.snapshot.of_kind("binding"), *tree.snapshot.of_kind("credentials")):
        if parsed.org and (fix := _fix_for_name(parsed.org, "this file", tree)):
            yield whole_file(parsed.path).finding(f"orgs/ does not list {parsed.org}", (), fix)


@unknown_org.also
def unknown_name_in_grant(subject: GrantInRegistry) -> Iterator[Finding]:
    grant = subject.grant
    for field, names in (("to", grant.to if isinstance(grant.to, list) else []), ("except", grant.excepted)):
        for org in names:
            if fix := _fix_for_name(org, "it here", subject.tree):
                yield Finding(f"orgs/ does not list {org}", (field, org), fix)


@unknown_org.also
def unlisted_name_in_two_cases(tree: CheckedTree) -> Iterator[Finding]:
    """A runtime cannot tell which spelling is meant, and so refuses both."""
    first_seen: dict[str, tuple[str, str]] = {}
    for org, origin, at in _names_in_files(tree) if tree.snapshot.settings.unlisted_orgs else ():
        first, path = first_seen.setdefault(folded(org), (org, origin.document.path))
        if first != org and folded(org) not in tree.listed_by_folded_name:
            message = f"{org} differs only in case from {first} in {path}, so the calls of both would be refused"
            yield origin.finding(message, at, "write both as your application gives the name")


def _names_in_files(tree: CheckedTree) -> Iterator[tuple[str, Origin, KeyPath]]:
    for parsed in (*tree.snapshot.of_kind("binding"), *tree.snapshot.of_kind("credentials")):
        if parsed.org:
            yield parsed.org, whole_file(parsed.path), ()
    definitions = (each for parsed in tree.snapshot.of_kind("grants") for each in chain(*parsed.grants.values()))
    for placed in (each for definition in definitions for each in definition.variants()):
        for field, key in (("to", "to"), ("excepted", "except")):
            if isinstance(names := valid_field(placed.value, field), list):
                yield from ((org, placed.origin, (key, org)) for org in names)


def _fix_for_name(org: str, what: str, tree: CheckedTree) -> str | None:
    """None if the name is in order. A near one is never suggested: it is another customer's, and this may have left."""
    snapshot = tree.snapshot
    listed = snapshot.organisations.labels
    if org in listed or not (listed and snapshot.organisations.is_sound and snapshot.settings_are_sound):
        return None
    if twin := tree.listed_by_folded_name.get(folded(org)):
        return f"names count their case, so write it as orgs/ does: {twin}"
    if snapshot.settings.unlisted_orgs:
        return None
    return f"if {org} has left, delete {what}; otherwise correct the name, or add `- name: {org}` to a file in orgs/"


@rule("grant-to-nobody", Severity.WARNING)
def grant_to_nobody(subject: GrantInRegistry) -> Iterator[Finding]:
    """The grant gives nothing today. A label's value may be misspelt."""
    snapshot, selector = subject.tree.snapshot, subject.grant.to
    listed = snapshot.organisations.labels
    if snapshot.settings.unlisted_orgs or not (snapshot.settings_are_sound and snapshot.organisations.is_sound):
        return
    if any(subject.grant.selects(org, listed.get(org, {})) for org in (selector if type(selector) is list else listed)):
        return
    fix = "check `to` and `except`" if listed else "list organisations in orgs/"
    for key, wanted in selector.items() if isinstance(selector, dict) else ():
        values = sorted(subject.tree.label_values.get(key, ()))
        if values and set(values).isdisjoint(wanted):
            fix = did_you_mean(wanted[0], values, f"the values of {key} are {listing(values)}")
    yield Finding("this selects no organisation", ("to",), fix, is_symptom=True)


@rule("duplicate-grant", Severity.ERROR)
def duplicate_grant(tree: CheckedTree) -> Iterator[Finding]:
    """In each environment, a name under `extends` stands for one grant."""
    for name, definitions in tree.snapshot.named_grants.items():
        first_in: dict[str, Definition[Grant]] = {}
        for definition in sorted(definitions, key=lambda each: (each.origin.document.path, each.origin.at)):
            firsts = [first_in.setdefault(each, definition) for each in definition.environments or tree.environments]
            if first := next((each for each in firsts if each is not definition), None):
                message = f"{name} also names the grant at {first.origin.place()}"
                yield definition.origin.finding(message, ("name",), "rename one")


@rule("invalid-extends", Severity.ERROR)
def invalid_extends(tree: CheckedTree) -> Iterator[Finding]:
    """`extends` names a grant, and the binding keeps that grant's tool, access class and environments."""
    for _, extension, field, grant in tree.snapshot.faulty_extensions:
        if grant is None:
            message = f"no grant is named {extension.name!r}"
            otherwise = f"write `name: {extension.name}` in the grant, or delete this binding"
            fix = did_you_mean(extension.name, tree.snapshot.named_grants, otherwise)
        else:
            value = grant.environments if field == "environment" else [getattr(grant.variants()[0].value, field)]
            message = f"the grant {extension.name}, at {grant.origin.place()}, has {field}: {listing(value or ())}"
            fix = f"delete {field} here, or extend another grant"
        yield extension.origin.finding(message, (field,), fix)


def too_many_combinations(error: TooManyCombinations) -> Iterator[Finding]:
    yield Finding(str(error), ("to",), error.fix)


Check(TOO_LARGE, too_many_combinations)


@rule("unknown-placeholder", Severity.ERROR)
def unknown_placeholder(subject: BindingDefinition) -> Iterator[Finding]:
    """Only `{org.name}` and `{org.labels.KEY}` are filled, and in fixed arguments `{caller.id}`.

    Any other would be taken as plain text.
    """
    for placed in subject.definition.variants():
        for at, name in placeholders.placeholders_in(placed.value.parameters, ("parameters",)):
            if name.startswith("org.") and not placeholders.is_known(name):
                yield placed.origin.finding(f"nothing fills {{{name}}}", at, PLACEHOLDER_FIX)


PLACEHOLDER_FIX = "use {org.name} or {org.labels.KEY}"


def unknown_beside_caller(value: Any, at: KeyPath) -> Iterator[Finding]:
    """For fixed arguments and policies, which may also hold the caller's id."""
    for place, name in placeholders.placeholders_in(value, at):
        if not (placeholders.is_known(name) or name == placeholders.CALLER):
            yield Finding(f"nothing fills {{{name}}}", place, "use {org.name}, {org.labels.KEY} or {caller.id}")
