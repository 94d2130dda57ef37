"""Rules for how a condition on arguments is written, and for the arguments that it names."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from registry_compiler.analysis.input_schema import InputSchema
from registry_compiler.analysis.json_schema import dialect, subschemas
from registry_compiler.analysis.keywords import with_role
from registry_compiler.compiler.rules import adapters, grants, schemas, tools
from registry_compiler.compiler.rules.subjects import ServedBinding
from registry_compiler.compiler.source import secrets
from registry_compiler.compiler.source.inlining import UnwritableReferenceError, conditions_of, without_references
from registry_compiler.model.binding import ANY_OPERATION, Binding
from registry_compiler.model.diagnostics import Finding, KeyPath, Severity, did_you_mean, rule
from registry_compiler.model.policy import AccessPolicy
from registry_compiler.permissions import placeholders

_KEYWORDS = with_role("lower bound", "upper bound", "rule", "combinator", "definitions", "text").union(
    ("$ref", "$schema")
) - {"additionalItems", "dependencies"}


def condition_schemas(binding: Binding) -> Iterator[tuple[KeyPath, Any]]:
    """The schema of each argument that a binding limits or waives the expert for, with its key path."""
    for at, _, arguments in conditions_of(binding):
        yield from (((*at, name), schema) for name, schema in arguments.items())


@rule("invalid-condition", Severity.ERROR, fatal=True)
def invalid_condition(binding: Binding) -> Iterator[Finding]:
    """A condition is JSON Schema 2020-12, in keywords that limit something. A misspelt one would limit nothing."""
    for at, schema in condition_schemas(binding):
        if findings := _condition_findings(schema, at):
            yield from forgotten_quotes(schema, at) or findings


def _condition_findings(schema: Any, at: KeyPath) -> list[Finding]:
    return _schema_findings(placeholders.with_samples(schema), at)


def forgotten_quotes(schema: Any, at: KeyPath) -> list[Finding]:
    findings = []
    for place, name in placeholders.unquoted_in(schema, at):
        quoted = f'"{{{name}}}"'
        fix = f"quote it: {{const: {quoted}}}" if place == at else f"quote it: {quoted}"
        findings.append(Finding(f"YAML reads {{{name}}} without quotes as a map, so nothing fills it", place, fix))
    return findings


@rule("unquoted-placeholder", Severity.WARNING)
def unquoted_placeholder(binding: Binding) -> Iterator[Finding]:
    """The condition compares the argument with a map, and not with the organisation's name or label."""
    for at, schema in condition_schemas(binding):
        findings = forgotten_quotes(schema, at)
        # Where the mistake makes the condition invalid or unsatisfiable, that error names the cause.
        if findings and not _condition_findings(schema, at):
            yield from (replace(each, is_symptom=True) for each in findings)


@unquoted_placeholder.also
def unquoted_in_policy(policy: AccessPolicy) -> Iterator[Finding]:
    for at, schema in policy.argument_limits:
        if not _condition_findings(schema, at):
            yield from forgotten_quotes(schema, at)


def invalid_policy_arguments(policy: AccessPolicy) -> Iterator[Finding]:
    for at, schema in policy.argument_limits:
        if findings := _condition_findings(schema, at):
            yield from forgotten_quotes(schema, at) or findings
        yield from grants.unknown_beside_caller(schema, at)


invalid_condition.also(invalid_policy_arguments, fatal=True)


def _schema_findings(schema: Any, at: KeyPath) -> list[Finding]:
    findings = [Finding(each.message, (*at, *each.at), each.fix) for each in schemas.schema_problems(schema)]
    if findings:
        return findings
    if dialect(schema) != "2020-12":
        return [Finding("a condition is in JSON Schema 2020-12", (*at, "$schema"), "delete $schema")]
    for place, node in subschemas(schema, at):
        for keyword in node:
            if keyword not in _KEYWORDS and not keyword.startswith("x-"):
                instead = "use pattern, since format is not asserted" if keyword == "format" else "delete it"
                fix = instead if keyword == "format" else did_you_mean(keyword, _KEYWORDS, instead)
                findings.append(
                    Finding(f"{keyword!r} limits nothing in a condition", (*place, keyword), fix, on_key=True)
                )
        if "if" not in node and not node.keys().isdisjoint(("then", "else")):
            findings.append(Finding("`then` and `else` limit nothing without `if`", place, "add `if`"))
    try:
        without_references(schema)
    except UnwritableReferenceError as error:
        findings.append(Finding(f"the condition cannot be written out: {error}", at, "write it without $ref"))
    return findings


@grants.unknown_placeholder.also
def unknown_placeholder(binding: Binding) -> Iterator[Finding]:
    for at, _, arguments in conditions_of(binding):
        for place, name in placeholders.placeholders_in(arguments, at):
            if not placeholders.is_known(name):
                yield Finding(f"nothing fills {{{name}}}", place, grants.PLACEHOLDER_FIX)


@tools.secret_in_file.also
def secret_in_condition(binding: Binding) -> Iterator[Finding]:
    """A refusal quotes the condition to the model."""
    for at, schema in condition_schemas(binding):
        yield from map(tools.secret_finding, secrets.find(schema, (), at))


@rule("unused-condition", Severity.WARNING)
def unused_condition(subject: ServedBinding) -> Iterator[Finding]:
    """The major that serves the binding has no such argument, so none of its calls meets the condition."""
    for at, operation, name in _undeclared_arguments(subject):
        if _was_declared(subject, operation, name):
            message = f"only another major of {subject.tool.technical_name} has the argument {name!r}"
            yield Finding(message, at, "name the argument as this major does, or pin that one", on_key=True)


@adapters.unknown_argument.also
def unknown_argument(subject: ServedBinding) -> Iterator[Finding]:
    for at, operation, name in _undeclared_arguments(subject):
        if subject.histories and not _was_declared(subject, operation, name):
            what = (
                f"no operation of {subject.tool.technical_name} has an"
                if operation == ANY_OPERATION
                else f"{operation} has no"
            )
            fix = did_you_mean(
                name, _declared(subject.tool.operations, operation), "declare it in input_schema, or delete it"
            )
            yield Finding(f"{what} argument {name!r}", at, fix, on_key=True)


def _undeclared_arguments(subject: ServedBinding) -> Iterator[tuple[KeyPath, str, str]]:
    """Each argument that a condition names and the serving major lacks, with its key path and operation."""
    for at, operation, arguments in conditions_of(subject.binding):
        if not subject.tree.is_sound(subject.tool.slug):
            return
        is_served = operation == ANY_OPERATION or subject.tool.operation(operation) is not None
        declared = _declared(subject.tool.operations, operation)
        for name in arguments:
            if name not in declared and (is_served or _is_unknown_everywhere(subject, operation, name)):
                yield (*at, name), operation, name


def _is_unknown_everywhere(subject: ServedBinding, operation: str, name: str) -> bool:
    """For an operation that only another major has. One that none has is reported as an unknown operation."""
    majors = [major for history in subject.histories for major in history.majors]
    return any(major.tool.operation(operation) for major in majors) and not _was_declared(subject, operation, name)


def _was_declared(subject: ServedBinding, operation: str, name: str) -> bool:
    for history in subject.histories:
        for major, successor in zip(history.majors, (*history.majors[1:], None), strict=True):
            # A retired major has dropped its schemas. If the operation broke after it, the name may have been there.
            may_have_had_it = (
                major.retired and successor and (operation == ANY_OPERATION or operation in successor.broke)
            )
            if may_have_had_it or name in _declared(major.tool.operations, operation):
                return True
    return False


def _declared(operations: list[Any], wanted: str) -> set[str]:
    chosen = (each for each in operations if wanted in (each.name, ANY_OPERATION))
    return {name for each in chosen for name in InputSchema(each.input_schema).declared}
