"""Rules for a tool's fixed arguments: that each operation has them, and that each value can be set."""

from collections.abc import Iterator
from typing import Any

from registry_compiler.analysis.input_schema import InputSchema
from registry_compiler.analysis.json_schema import as_text
from registry_compiler.analysis.keywords import METADATA
from registry_compiler.compiler.rules import adapters, grants, incomplete, labels
from registry_compiler.compiler.rules.closed_arguments import closed_schema
from registry_compiler.compiler.rules.holders import described
from registry_compiler.compiler.rules.proofs import is_satisfiable
from registry_compiler.compiler.rules.schemas import schema_problems
from registry_compiler.compiler.rules.subjects import HeldEntry, Holding, ToolInEnvironment
from registry_compiler.model.binding import ANY_OPERATION
from registry_compiler.model.diagnostics import Finding, KeyPath, Severity, did_you_mean, listing, rule
from registry_compiler.model.fixed_arguments import fixed_for
from registry_compiler.model.labels import nfc
from registry_compiler.model.tool import Operation, Tool
from registry_compiler.permissions import Terms, placeholders
from registry_compiler.permissions.terms.fixed_arguments import FixedArguments

FIELD = "fixed_arguments"


def _with_schemas(tool: Tool) -> list[tuple[Operation, InputSchema]]:
    """The operations to judge. A schema that is not valid has an error of its own."""
    if not tool.fixed_arguments or tool.type == "webhook_in":
        return []
    return [
        (each, InputSchema(each.input_schema)) for each in tool.operations if not schema_problems(each.input_schema)
    ]


@rule("fixed-argument-missing", Severity.ERROR)
def fixed_argument_missing(tool: Tool) -> Iterator[Finding]:
    """An operation lacks an argument that `"*"` fixes, so it would be a way round it. Its own entry can allow that."""
    fixed, operations = tool.fixed_arguments or {}, _with_schemas(tool)
    for name in fixed.get(ANY_OPERATION, ()):
        # One that no operation declares is an unknown argument.
        for operation, schema in operations if any(name in each.declared for _, each in operations) else ():
            if name not in schema.declared and operation.name not in fixed:
                message = f"{operation.name} has no argument {name!r}, which is fixed for every operation"
                fix = f"declare it in input_schema; if it needs none, write `{operation.name}: {{}}` under {FIELD}"
                yield Finding(message, ("operations", tool.operations.index(operation), "name"), fix)


@adapters.unknown_argument.also
def unknown_fixed_argument(tool: Tool) -> Iterator[Finding]:
    operations = _with_schemas(tool)
    for key, arguments in (tool.fixed_arguments or {}).items():
        schemas = [schema for each, schema in operations if key in (each.name, ANY_OPERATION)]
        declared = {name for each in schemas for name in each.declared}
        for name in arguments if schemas else ():
            if name not in declared:
                what = f"no operation of {tool.technical_name} has an" if key == ANY_OPERATION else f"{key} has no"
                fix = did_you_mean(name, declared, "declare it in input_schema, or delete it")
                yield Finding(f"{what} argument {name!r}", (FIELD, key, name), fix, on_key=True)


@grants.unknown_placeholder.also
def unknown_fixed_placeholder(tool: Tool) -> Iterator[Finding]:
    return grants.unknown_beside_caller(tool.fixed_arguments, (FIELD,))


@labels.unknown_label.also
def unknown_fixed_label(subject: ToolInEnvironment) -> Iterator[Finding]:
    snapshot = subject.tree.snapshot
    found = placeholders.placeholders_in(subject.tool.fixed_arguments, (FIELD,))
    used = [(at, name) for at, name in found if name.startswith(placeholders.LABEL)]
    if snapshot.settings.labels:
        yield from labels.unfillable(used, snapshot.settings.labels)
    elif used and snapshot.settings_are_sound and snapshot.organisations.is_sound:
        known = subject.tree.label_values
        for at, name in used:
            if (key := nfc(name.removeprefix(placeholders.LABEL))) not in known:
                fix = did_you_mean(key, known, "give organisations that label in orgs/")
                yield Finding(f"no organisation has a label {key!r}", at, fix)


@rule("invalid-fixed-argument", Severity.ERROR)
def invalid_fixed_argument(tool: Tool) -> Iterator[Finding]:
    """A fixed value fits its operation's input schema, agrees with that of `"*"`, and has no twin in another case.

    An inbound webhook has none, since a delivery is passed on as it came.
    """
    fixed = tool.fixed_arguments or {}
    if fixed and tool.type == "webhook_in":
        fix = "delete it; a binding's `constraints.arguments` can refuse a delivery"
        yield Finding("nothing is set in a delivery to an inbound webhook", (FIELD,), fix, on_key=True)
    for_all = fixed.get(ANY_OPERATION, {})
    for key, arguments in fixed.items():
        for name in arguments.keys() & for_all.keys():
            if as_text(arguments[name]) != as_text(for_all[name]):
                message = f'"{ANY_OPERATION}" fixes {name} to another value'
                fix = f'delete it here, or take {name} out of "{ANY_OPERATION}" and fix it for each operation'
                yield Finding(message, (FIELD, key, name), fix)
    alike: dict[tuple[KeyPath, str, str], list[str]] = {}
    for operation, schema in _with_schemas(tool):
        for name, value in fixed_for(fixed, operation.name, schema.declared).items():
            at: KeyPath = (FIELD, operation.name if name in fixed.get(operation.name, ()) else ANY_OPERATION, name)
            if name in schema.declared and (problem := _problem(name, value, closed_schema(tool, operation), schema)):
                alike.setdefault((at, *problem), []).append(operation.name)
    for (at, message, fix), names in alike.items():
        yield Finding(f"in {listing(names)}, {message}", at, fix)


def _problem(name: str, value: Any, closed: Any, schema: InputSchema) -> tuple[str, str] | None:
    if twins := sorted(each for each in schema.declared if each != name and each.casefold() == name.casefold()):
        return f"a server could take the argument {twins[0]!r} for {name!r}", "rename or delete one in input_schema"
    with_value = placeholders.any_fixed({name: value}, schema)
    is_plain_text = isinstance(value, str) and _takes_any_text(schema, name)
    if is_plain_text or is_satisfiable(closed, with_value) or not is_satisfiable(closed):
        return None
    return f"no valid call has this value for {name}", "correct the value or its type, or the input schema"


def _takes_any_text(schema: InputSchema, name: str) -> bool:
    """True of most fixed arguments, which then need no search."""
    keywords = {keyword for node in schema.schemas_at((name,)) for keyword in node}
    return "string" in schema.types_at((name,)) and keywords - METADATA <= {"type"}


@incomplete.org_incomplete.also
def lacks_fixed_label(subject: HeldEntry) -> Iterator[Finding]:
    """Only its host knows the labels of an unlisted organisation, so this is about listed ones."""
    first = subject.holdings[0]
    alike: dict[str, list[Holding]] = {}
    for holding in subject.holdings if first.tree.snapshot.organisations.is_sound else ():
        if lack := _lack(holding):
            alike.setdefault(lack, []).append(holding)
    for lack, found in alike.items():
        why = f"which a fixed argument of {first.binding.toolSlug} needs"
        names = sorted({name for each in found if each.holders.example.labels is None for name in each.holders.names})
        if first.entry.org is None and len(found) == len(subject.holdings) and not subject.replaced_in:
            message, hit = f"no selected organisation has a {lack}, {why}", described(each.holders for each in found)
            fix = "give each that in orgs/, as one text"
            yield Finding(message, ("to",), fix, severity=Severity.ERROR, cause=lack, orgs=hit, spares_released=True)
        elif names:
            message = f"{names[0]} has no {lack}, {why}, so such calls are refused"
            yield Finding(message, ("toolSlug",), f"give {names[0]} that in orgs/, as one text", cause=lack, orgs=names)


def _lack(holding: Holding) -> str | None:
    """What the holders have no fitting value of, for some operation that they would otherwise be given."""
    major = holding.reach.major
    for terms in holding.terms() if major and major.fixed_placeholders else ():
        values = dict(holding.reach.fixed.values)
        for name, written in terms[FixedArguments].written.items():
            for placeholder in placeholders.known_in(written):
                key = placeholder.removeprefix(placeholders.LABEL)
                thing = "name" if placeholder == placeholders.NAME else f"label {key!r}"
                if placeholder not in values:
                    return thing
                if not _fits(terms, name, values):
                    return f"{thing} that fits {name}"
    return None


def _fits(terms: Terms, name: str, values: dict[str, str]) -> bool:
    """Whether one organisation's value is of the argument's form. One that nobody's could be is the tool's mistake."""
    schema, written = terms.served.input_schema, terms[FixedArguments].written[name]
    if isinstance(written, str) and _takes_any_text(schema, name):
        return True
    own = placeholders.fill_entry({name: {"const": written}}, values, schema)[name]["const"]
    for_own, for_any = (placeholders.any_fixed({name: each}, schema) for each in (own, written))
    closed = terms.served.closed_schema
    return is_satisfiable(closed, for_own) or not is_satisfiable(closed, for_any)
