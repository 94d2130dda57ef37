"""A tool or binding as one file defines it: its environments, and its value in each once overrides apply."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar, cast

from registry_compiler.compiler.source.document import Document
from registry_compiler.compiler.source.partly_valid import InvalidFieldError, PartlyValid
from registry_compiler.compiler.source.validation import INVALID_VALUE, MISSING_FIELD, validate
from registry_compiler.model.base import Model, merge
from registry_compiler.model.diagnostics import CHECKS, Diagnostic, Finding, KeyPath, Rule, Severity, closest

M = TypeVar("M", bound=Model)

MISSPELT_OVERRIDE = Rule(
    "misspelt-override",
    Severity.ERROR,
    "An entry under a near miss of an operation's name would add an operation, and leave the meant one as it is.",
)

_FIXED = ("technical_name", "toolSlug", "name", "extends", "environment", "overrides")


@dataclass(frozen=True)
class Origin:
    """Where a model's fields were written. `at` is its place in a file that holds a list."""

    document: Document
    at: KeyPath = ()
    override: str | None = None
    operation_names: tuple[str, ...] = ()

    def written_at(self, at: KeyPath) -> KeyPath:
        """The path in the file of a path in the model: inside the override if that says more of it."""
        base = (*self.at, *at)
        if self.override is None:
            return base
        if len(at) > 1 and at[0] == "operations" and isinstance(at[1], int) and at[1] < len(self.operation_names):
            at = (at[0], self.operation_names[at[1]], *at[2:])
        overridden = (*self.at, "overrides", self.override, *at)
        here, there = self.document.find(base).steps, self.document.find(overridden).steps - 2
        return overridden if there > here or there == len(base) else base

    def diagnose(self, rule: Rule, finding: Finding) -> Diagnostic:
        return self.document.diagnose(rule, replace(finding, at=self.written_at(finding.at)))

    def spelling(self, at: KeyPath) -> str:
        return str(self.document.find(self.written_at(at)).node.value)

    def finding(self, message: str, at: KeyPath, fix: str, **options: Any) -> "PlacedFinding":
        """A finding here, for a rule that reads more than one place."""
        return PlacedFinding(message, at, fix, origin=self, **options)

    def place(self) -> str:
        """The file and line at which a tool, binding or grant starts."""
        return f"{self.document.path}:{self.document.line_of(self.at)}"


@dataclass(frozen=True)
class PlacedFinding(Finding):
    origin: Origin = field(kw_only=True)


@dataclass(frozen=True, eq=False)
class Placed(Generic[M]):
    """A value, and where it was written."""

    value: M | PartlyValid
    origin: Origin

    @property
    def valid(self) -> M | None:
        """The value, unless some of its fields failed validation."""
        return None if isinstance(self.value, PartlyValid) else self.value

    @property
    def as_model(self) -> M:
        """The value typed as its model, for a rule, or for a file that is known to have no problems."""
        return cast(M, self.value)


@dataclass(frozen=True, eq=False)
class Definition(Generic[M]):
    """A tool, binding or grant with its value in each environment. Those without an override share `base`.

    `environments` is None for a binding or grant that names none.
    """

    origin: Origin
    environments: list[str] | None
    base: Placed[M] | None
    overridden: dict[str, Placed[M]] = field(default_factory=dict)
    # The fields outside `overrides`, as written. Kept only where there are overrides.
    top_level: dict[str, Any] | None = None

    def within(self, environment: str) -> Placed[M] | None:
        if self.environments is not None and environment not in self.environments:
            return None
        return self.overridden.get(environment, self.base)

    def variants(self) -> list[Placed[M]]:
        return [*([self.base] if self.base else []), *self.overridden.values()]


@dataclass(frozen=True, eq=False)
class Extension:
    """A binding with `extends`, as written. Its fields are validated once those of the grant are under them."""

    origin: Origin
    name: str
    environments: list[str] | None
    fields: dict[str, Any]
    overrides: dict[str, dict[str, Any]]


def fatal_problems(kind: type, placed: Placed[Any]) -> Iterator[Diagnostic]:
    """What the fatal rules find in a value. They decide whether its file counts as readable."""
    for check in CHECKS[kind]:
        if check.fatal:
            with suppress(InvalidFieldError):
                yield from (placed.origin.diagnose(check.rule, finding) for finding in check.find(placed.value))


def extend(data: dict[str, Any], origin: Origin, problems: list[Diagnostic]) -> Extension:
    fields = {key: value for key, value in data.items() if key not in ("environment", "overrides")}
    name = data["extends"] if isinstance(data["extends"], str) else origin.spelling(("extends",))
    overrides = dict(_overrides(data.get("overrides", {}), origin, problems))
    return Extension(origin, name, _environments(data, origin, problems), fields, overrides)


def place(model: type[M], data: dict[str, Any], origin: Origin, problems: list[Diagnostic]) -> Placed[M]:
    value, findings = validate(model, data, origin.spelling)
    problems.extend(origin.diagnose(*each) for each in findings)
    return Placed(value, origin)


def define(model: type[M], data: dict[str, Any], origin: Origin, problems: list[Diagnostic]) -> Definition[M]:
    """Apply each override and validate the results. What is wrong is added to `problems`."""
    fields = {key: value for key, value in data.items() if key not in ("environment", "overrides")}
    environments = _environments(data, origin, problems)
    if environments is None and "technical_name" in model.model_fields:
        environments = []
        if not any(problem.at == ("environment",) for problem in problems) and "environments" not in data:
            fix = "add environment: [dev, staging, prod], or those of them that should have the tool"
            problems.append(origin.diagnose(MISSING_FIELD, Finding("environment is missing", (), fix)))
    overridden = {}
    for environment, override in _overrides(data.get("overrides", {}), origin, problems):
        merged = laid_over(fields, override)
        misspelt = _misspelt_operations(fields, override, environment)
        problems += (origin.diagnose(MISSPELT_OVERRIDE, finding) for finding in misspelt)
        operations = merged.get("operations")
        names = tuple(str(_name(operation)) for operation in operations) if isinstance(operations, list) else ()
        overridden[environment] = place(model, merged, Origin(origin.document, origin.at, environment, names), problems)
    needs_base = not environments or any(environment not in overridden for environment in environments)
    base = place(model, fields, origin, problems) if needs_base else None
    return Definition(origin, environments, base, overridden, fields if overridden else None)


def _environments(data: dict[str, Any], origin: Origin, problems: list[Diagnostic]) -> list[str] | None:
    if "environment" not in data:
        return None
    names = data["environment"] if isinstance(data["environment"], list) else [data["environment"]]
    if names and all(type(name) in (str, int) for name in names):
        return list(dict.fromkeys(map(str, names)))
    finding = Finding("environment must be a name or a list of names", ("environment",), "write prod, or [dev, prod]")
    problems.append(origin.diagnose(INVALID_VALUE, finding))
    return []


def _overrides(overrides: Any, origin: Origin, problems: list[Diagnostic]) -> Iterator[tuple[str, dict[str, Any]]]:
    def refuse(message: str, at: KeyPath, fix: str) -> None:
        problems.append(origin.diagnose(INVALID_VALUE, Finding(message, ("overrides", *at), fix, on_key=True)))

    if not isinstance(overrides, dict):
        refuse("overrides must be a map", (), "write an environment's name, and the fields that differ below it")
        return
    for environment, override in overrides.items():
        if not isinstance(override, dict):
            refuse(
                f"the override for {environment} must be a map", (environment,), "put it below an environment's name"
            )
            continue
        for name in _FIXED:
            if name in override:
                refuse(f"{name} cannot be overridden", (environment, name), "delete it, or use a separate file")
        names = [_name(item) for item in override["operations"]] if type(override.get("operations")) is list else []
        if None in names or len(set(names)) < len(names):
            refuse("operations are overridden by name", (environment, "operations"), "give each entry its own name")
            continue
        yield environment, {key: value for key, value in override.items() if key not in _FIXED}


def _misspelt_operations(fields: dict[str, Any], override: dict[str, Any], environment: str) -> Iterator[Finding]:
    if isinstance(fields.get("operations"), list) and isinstance(override.get("operations"), list):
        names = {str(_name(operation)) for operation in fields["operations"]}
        for index, operation in enumerate(override["operations"][:100]):
            name = str(_name(operation))
            if name not in names and "input_schema" not in operation and (meant := closest(name, names, 0.8)):
                fix = f"did you mean {meant!r}? If it is a new operation, give it an input_schema"
                yield Finding(
                    f"there is no operation {name!r}", ("overrides", environment, "operations", index, "name"), fix
                )


def _name(operation: Any) -> str | None:
    return str(operation["name"]) if isinstance(operation, dict) and "name" in operation else None


def laid_over(fields: dict[str, Any], override: dict[str, Any]) -> dict[str, Any]:
    """Maps merge, operations merge by name, and one way to name a credential takes the place of the others."""
    merged = merge(fields, override)
    for named, other in (("credential", "credentialRef"), ("credentialRef", "credential")):
        if named in override and other not in override:
            merged.pop(other, None)
    if isinstance(own := override.get("credential"), dict) and own:
        merged["credential"] = {key: merged["credential"][key] for key in own}
    if isinstance(fields.get("operations"), list) and isinstance(override.get("operations"), list):
        changed = {_name(operation): operation for operation in override["operations"]}
        kept = [merge(op, changed.pop(_name(op))) if _name(op) in changed else op for op in fields["operations"]]
        merged["operations"] = kept + list(changed.values())
    return merged
