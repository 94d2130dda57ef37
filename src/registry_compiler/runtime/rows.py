"""A manifest's rows: indexed when it loads, and validated one at a time when first used."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, TypeVar

from pydantic import ValidationError

from registry_compiler.diagnostics import ManifestError
from registry_compiler.model.base import Model, parse_time
from registry_compiler.model.manifest import OperationRow, ToolRow
from registry_compiler.model.tool import slug_of
from registry_compiler.runtime.trust import UPGRADE, first_problem
from registry_compiler.schema import SchemaError, Validator, compile_schema

Raw = dict[str, Any]
M = TypeVar("M", bound=Model)


class Unreadable(Exception):
    """A row that this runtime does not fully understand."""


def parse(model: type[M], raw: Raw, what: str, environment: str) -> M:
    try:
        row = model.model_validate({key: value for key, value in raw.items() if key != "meta"})
    except ValidationError as error:
        raise Unreadable(f"in {what}, {first_problem(error)}") from None
    if raw.get("environment", environment) != environment:
        raise Unreadable(f"{what} is for another environment")
    return row


@dataclass(frozen=True, slots=True)
class Action:
    """An operation, ready to judge calls."""

    row: OperationRow
    scopes: frozenset[str]
    validator: Validator


class Major:
    """One row of `tools`. Whether it is switched off can be told even when the rest of it cannot be read."""

    def __init__(self, raw: Raw, environment: str) -> None:
        self.raw = raw
        self._environment = environment

    def __str__(self) -> str:
        return f"{self.raw['technical_name']} {self.raw['version']}"

    @cached_property
    def sunset_at(self) -> datetime | None:
        try:
            return parse_time(self.raw["sunset_at"])
        except (KeyError, ValueError):
            return None

    @cached_property
    def _parsed(self) -> tuple[ToolRow, dict[str, Action]] | str:
        try:
            row = parse(ToolRow, self.raw, f"the row of {self}", self._environment)
            return row, {operation.name: self._action(row, operation) for operation in row.operations}
        except Unreadable as error:
            return str(error)

    def _action(self, row: ToolRow, operation: OperationRow) -> Action:
        try:
            if operation.output_schema is not None:
                compile_schema(operation.output_schema)
            return Action(operation, row.scopes_of(operation), compile_schema(operation.input_schema))
        except SchemaError:
            raise Unreadable(f"in the row of {self}, a schema of {operation.name} cannot be compiled") from None

    def read(self) -> tuple[ToolRow, dict[str, Action]]:
        """Raises Unreadable."""
        if isinstance(self._parsed, str):
            raise Unreadable(self._parsed)
        return self._parsed


class Rows:
    """Rows by their identity. One that has none could be anybody's, so it refuses the whole manifest."""

    def __init__(self, data: Raw, environment: str) -> None:
        self.tools: dict[str, dict[int, Major]] = {}
        """slug → major"""
        self.bindings: dict[str, dict[str, dict[str, Raw]]] = {}
        """organisation → slug → access class"""
        self.credentials: dict[tuple[str, str], Raw] = {}
        """organisation and id"""
        for raw in _identified(data, "tools", "technical_name", "version"):
            major = raw["version"].partition(".")[0]
            if not (major.isascii() and major.isdigit() and len(major) < 10):
                raise ManifestError("a row of the manifest's tools has no major version", UPGRADE)
            majors = self.tools.setdefault(slug_of(raw["technical_name"]), {})
            _add(majors, int(major), Major(raw, environment), "tools")
        for raw in _identified(data, "bindings", "org", "toolSlug", "accessClass"):
            classes = self.bindings.setdefault(raw["org"], {}).setdefault(raw["toolSlug"], {})
            _add(classes, raw["accessClass"], raw, "bindings")
        for raw in _identified(data, "credentials", "org", "id"):
            _add(self.credentials, (raw["org"], raw["id"].lower()), raw, "credentials")


def _identified(data: Raw, table: str, *keys: str) -> list[Raw]:
    rows = data.get(table)
    if not isinstance(rows, list):
        raise ManifestError(f"the manifest has no list of {table}", UPGRADE)
    for key in keys:
        if not all(type(row) is dict and type(row.get(key)) is str for row in rows):
            raise ManifestError(f"a row of the manifest's {table} has no {key}", UPGRADE)
    return rows


def _add(index: dict[Any, Any], key: object, row: object, table: str) -> None:
    if index.setdefault(key, row) is not row:
        raise ManifestError(f"two rows of the manifest's {table} have the same identity", "build it again")
