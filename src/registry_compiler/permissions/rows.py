"""A manifest's rows: indexed when it loads, and validated one at a time when first used."""

from collections.abc import Mapping
from datetime import datetime
from functools import cached_property
from typing import Any, TypeVar

from pydantic import ValidationError

from registry_compiler.analysis.input_schema import InputSchema
from registry_compiler.analysis.json_schema import SchemaError, Validator, compile_schema
from registry_compiler.analysis.solver import InputRules
from registry_compiler.model.base import Model, parse_time
from registry_compiler.model.binding import ANY_OPERATION
from registry_compiler.model.diagnostics import ManifestError
from registry_compiler.model.fixed_arguments import fixed_for
from registry_compiler.model.http import PATH_ARGUMENT
from registry_compiler.model.manifest import (
    UPGRADE,
    GrantAudience,
    GrantRow,
    OperationRow,
    OrgHaltRow,
    ToolRow,
    first_problem,
)
from registry_compiler.model.organisation import EVERYONE, Audience, is_among
from registry_compiler.model.tool import slug_of
from registry_compiler.model.wiring import PLACEHOLDER
from registry_compiler.permissions import placeholders
from registry_compiler.permissions.agents import Agents
from registry_compiler.permissions.orgs import KnownOrg, Org, OrgDirectory, folded, spellings_of

Raw = dict[str, Any]
M = TypeVar("M", bound=Model)


class Unreadable(Exception):
    """A row that this version does not fully understand."""


def parse(model: type[M], raw: Raw, what: str, environment: str) -> M:
    """A row as a model, without its `meta`. `what` names the row in the message of Unreadable."""
    try:
        row = model.model_validate({key: value for key, value in raw.items() if key != "meta"})
    except ValidationError as error:
        raise Unreadable(f"in {what}, {first_problem(error)}") from None
    if raw.get("environment", environment) != environment:
        raise Unreadable(f"{what} is for another environment")
    return row


class ServedOperation:
    """An operation of one major, with what every call of it needs worked out once."""

    def __init__(self, tool: ToolRow, row: OperationRow) -> None:
        self.row = row
        self.scopes = tool.scopes_of(row)
        self.is_inbound = tool.type == "webhook_in"
        """Whether it is a delivery that a sender makes, which no model may call."""
        self._sql_policy, self._fixed = tool.sql_policy, tool.fixed_arguments
        self.conditions: dict[str, object] = {}
        """Those that `condition_for` has made of entries with nothing to fill in."""

    @cached_property
    def validator(self) -> Validator:
        return compile_schema(self.row.input_schema)

    @cached_property
    def input_schema(self) -> InputSchema:
        return InputSchema(self.row.input_schema)

    @cached_property
    def fixed_arguments(self) -> dict[str, Any]:
        """Argument → its value, with placeholders. A delivery is forwarded as it came, and so has none."""
        if not self._fixed or self.is_inbound:
            return {}
        return fixed_for(self._fixed, self.row.name, self.input_schema.declared)

    @cached_property
    def omitted_arguments(self) -> tuple[str, ...]:
        """Those of `"*"` that its own entry lets it go without, and that it declares in no case. No call has them."""
        if not self._fixed or self.is_inbound:
            return ()
        known = {name.casefold() for name in (*self.fixed_arguments, *self.input_schema.declared)}
        return tuple(name for name in self._fixed.get(ANY_OPERATION, ()) if name.casefold() not in known)

    @cached_property
    def free_arguments(self) -> frozenset[str]:
        """The declared arguments that no fixed one could be taken for."""
        fixed = {name.casefold() for name in self.fixed_arguments}
        return frozenset(name for name in self.input_schema.declared if name.casefold() not in fixed)

    @property
    def input_rules(self) -> InputRules:
        return InputRules(self.is_inbound, self._sql_policy)

    @property
    def _sql_arguments(self) -> tuple[str, ...]:
        return self._sql_policy.arguments if self._sql_policy else ()

    @cached_property
    def only_arguments(self) -> frozenset[str] | None:
        """The arguments that a call may have, or None if it may have any. A sender may add fields to its events."""
        is_closed = self.input_schema.is_closed and not self.is_inbound
        return self.input_schema.declared.union(self._sql_arguments) if is_closed else None

    @cached_property
    def closed_schema(self) -> Any:
        """The input schema with `only_arguments` written into it."""
        return self.row.input_schema if self.is_inbound else self.input_schema.closed(self._sql_arguments)

    @cached_property
    def path_arguments(self) -> tuple[str, ...]:
        http = None if self.is_inbound else self.row.http
        return tuple(PATH_ARGUMENT.findall(http.path.partition("?")[0])) if http else ()


class ToolMajor:
    """One row of `tools`. Whether it is disabled can be told even when the rest of it cannot be read."""

    def __init__(self, raw: Raw, environment: str, *, schemas_compile: bool = False) -> None:
        self.raw = raw
        self._environment = environment
        self._schemas_compile = schemas_compile

    def __str__(self) -> str:
        return f"{self.raw['technical_name']} {self.raw['version']}"

    @property
    def is_disabled(self) -> bool:
        return self.raw.get("state") == "disabled"

    @cached_property
    def sunset_at(self) -> datetime | None:
        try:
            return parse_time(self.raw["sunset_at"]) if self.raw.get("sunset_at") else None
        except ValueError:
            return None

    def read(self) -> tuple[ToolRow, dict[str, ServedOperation]]:
        """The row and its operations by name. Raises Unreadable."""
        if isinstance(self._parsed, str):
            raise Unreadable(self._parsed)
        return self._parsed

    @cached_property
    def config_has_parameters(self) -> bool:
        """Whether a binding's parameters change more of the row than its endpoint. Raises Unreadable."""
        row, _ = self.read()
        return PLACEHOLDER.search(row.model_dump_json(include={"config", "sql_policy"})) is not None

    @cached_property
    def fixed_placeholders(self) -> list[str]:
        """Those in its fixed arguments that an organisation fills."""
        return placeholders.known_in(self.raw.get("fixed_arguments"))

    @cached_property
    def _parsed(self) -> tuple[ToolRow, dict[str, ServedOperation]] | str:
        try:
            row = parse(ToolRow, self.raw, f"the row of {self}", self._environment)
            return row, {operation.name: self._served(row, operation) for operation in row.operations}
        except Unreadable as error:
            return str(error)

    def _served(self, row: ToolRow, operation: OperationRow) -> ServedOperation:
        served = ServedOperation(row, operation)
        if self._schemas_compile:
            return served
        try:
            served.validator = compile_schema(operation.input_schema)
            if operation.output_schema is not None:
                compile_schema(operation.output_schema)
        except SchemaError:
            raise Unreadable(f"in the row of {self}, a schema of {operation.name} cannot be compiled") from None
        return served


class StoredGrant:
    """One row of `grants`. Whom it is for can be told even when the rest of it cannot be read."""

    def __init__(self, raw: Raw, environment: str) -> None:
        self.raw, self._environment = raw, environment

    @cached_property
    def row(self) -> GrantRow | str:
        """The row, or why it cannot be read."""
        try:
            return parse(GrantRow, self.raw, f"a grant of {self.raw['toolSlug']}", self._environment)
        except Unreadable as error:
            return str(error)

    @cached_property
    def audience(self) -> tuple[Audience, frozenset[str]]:
        """Whom it is for, and whom not. If that cannot be read, it may be for anyone."""
        try:
            read = GrantAudience.model_validate({key: self.raw[key] for key in ("to", "except") if key in self.raw})
        except ValidationError:
            return EVERYONE, frozenset()
        return read.to, frozenset(read.excepted)

    def selects(self, org: KnownOrg) -> bool:
        return is_among(*self.audience, org.name, org.labels)


class Rows:
    """Rows by their identity. One that has none could be anybody's, so it refuses the whole manifest.

    `schemas_compile` is for rows that the compiler has just checked: their schemas are compiled only when needed.
    `orgs` takes the place of what `data` says of organisations, so that many tools' rows can share it.
    """

    def __init__(
        self,
        data: Mapping[str, Any],
        environment: str,
        *,
        schemas_compile: bool = False,
        orgs: OrgDirectory | None = None,
    ) -> None:
        self.environment = environment
        self.has_placeholders = data.get("format_version") != 1
        """False in format 1, where each grant is written out as bindings and a `{` is plain text."""
        self.tables = data = data if self.has_placeholders else _from_format_1(data)
        """The payload as format 2 would have it."""
        self.orgs = orgs or _directory(data)
        self.tools: dict[str, dict[int, ToolMajor]] = {}
        """slug → major"""
        self.bindings: dict[str, dict[str, dict[str, Raw]]] = {}
        """organisation → slug → the access class, and after a `/` the grant that it extends"""
        self.grants: dict[str, list[StoredGrant]] = {}
        """By slug."""
        self.halts: dict[str, list[Raw]] = {}
        """By organisation."""
        for raw in _identified(data, "tools", "technical_name", "version"):
            major = raw["version"].partition(".")[0]
            if not (major.isascii() and major.isdigit() and len(major) < 10):
                raise ManifestError("a row of the manifest's tools has no major version", UPGRADE)
            majors = self.tools.setdefault(slug_of(raw["technical_name"]), {})
            _add(majors, int(major), ToolMajor(raw, environment, schemas_compile=schemas_compile), "tools")
        for raw in _identified(data, "bindings", "org", "toolSlug", "accessClass"):
            key = f"{raw['accessClass']}/{raw['extends']}" if type(raw.get("extends")) is str else raw["accessClass"]
            _add(self.bindings.setdefault(raw["org"], {}).setdefault(raw["toolSlug"], {}), key, raw, "bindings")
        for raw in _identified({"grants": []} | dict(data), "grants", "toolSlug", "accessClass"):
            self.grants.setdefault(raw["toolSlug"], []).append(StoredGrant(raw, environment))
        for raw in _identified({"halts": []} | dict(data), "halts", "org"):
            self.halts.setdefault(raw["org"], []).append(raw)
        agents: dict[str, Raw] = {}
        for raw in _identified({"agents": []} | dict(data), "agents", "name"):
            _add(agents, raw["name"], raw, "agents")
        self.agents = Agents(agents)

    def member(self, org: Org) -> KnownOrg | str:
        """An organisation with the labels that hold for it here, or why it is refused."""
        return self.orgs.member(org, self._has_twin)

    def _has_twin(self, name: str) -> bool:
        """Even a name that the manifest has may be one, or a halt with a slip of case would let that name in."""
        key = folded(name)
        return any(spellings.get(key, name) != name for spellings in (self.orgs.spellings, self._spellings))

    def has_name_like(self, name: str) -> bool:
        """Whether the manifest names an organisation so, in any case."""
        return folded(name) in self.orgs.spellings or folded(name) in self._spellings

    @cached_property
    def named(self) -> frozenset[str]:
        """Every organisation that the manifest names."""
        return self._named_in_rows.union(self.orgs.listed, self.orgs.credentials)

    @cached_property
    def _named_in_rows(self) -> frozenset[str]:
        audiences = [grant.audience for grants in self.grants.values() for grant in grants]
        lists = (each for audience in audiences for each in audience if isinstance(each, list | frozenset))
        return frozenset(self.bindings).union(self.halts, *lists)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return spellings_of(self._named_in_rows)

    def place_of(self, raw: Raw) -> str | None:
        """The file and line of a binding or grant, where the manifest records them."""
        if isinstance(meta := raw.get("meta"), dict) and "place" in meta:
            return str(meta["place"])
        return self._places.get((raw.get("org", ""), raw["toolSlug"], raw["accessClass"]))

    @cached_property
    def _places(self) -> dict[tuple[str, str, str], str]:
        return places_in_format_1(self.tables)

    def halted(self, org: str, slug: str) -> frozenset[str] | None:
        """The operations of a tool that are halted for one organisation, or None if all are."""
        operations = set()
        for raw in self.halts.get(org, ()):
            try:
                halt = OrgHaltRow.model_validate({key: value for key, value in raw.items() if key != "meta"})
            except ValidationError:
                return None
            if halt.toolSlug in (None, slug):
                if halt.operation is None:
                    return None
                operations.add(halt.operation)
        return frozenset(operations)


def _from_format_1(data: Mapping[str, Any]) -> dict[str, Any]:
    """Only the tables that format 1 has. No decision depended on its `orgs`, so a row there may be of any form."""
    listed = data["orgs"] if isinstance(data.get("orgs"), list) else ()
    orgs = {row["name"]: row for row in listed if isinstance(row, dict) and _is_plain_org(row)}
    kept = {table: data[table] for table in ("tools", "bindings", "credentials", "meta") if table in data}
    return kept | {"orgs": [*orgs.values()]}


def places_in_format_1(data: Mapping[str, Any]) -> dict[tuple[str, str, str], str]:
    """A binding's organisation, slug and class → its file and line, which format 1 lists apart from the rows."""
    sources = data.get("meta", {}).get("sources", ())
    return {(org, each["toolSlug"], each["accessClass"]): each["place"] for each in sources for org in each["orgs"]}


def _is_plain_org(row: Raw) -> bool:
    labels = row.get("labels", {})
    return isinstance(labels, dict) and all(type(each) is str for each in (row.get("name"), *labels.values()))


def _directory(data: Mapping[str, Any]) -> OrgDirectory:
    listed: dict[str, Any] = {}
    for raw in _identified({"orgs": []} | dict(data), "orgs", "name"):
        _add(listed, raw["name"], raw.get("labels", {}), "orgs")
    credentials: dict[str, list[Raw]] = {}
    identities: dict[object, Raw] = {}
    for raw in _identified(data, "credentials", "org"):
        identity = raw.get("id", raw.get("integrationType"))
        if type(identity) is not str:
            raise ManifestError("a row of the manifest's credentials has no id", UPGRADE)
        _add(identities, (raw["org"], identity.lower() if "id" in raw else identity), raw, "credentials")
        credentials.setdefault(raw["org"], []).append(raw)
    return OrgDirectory(listed, credentials, data.get("labels"), data.get("unlisted_orgs") is True)


def _identified(data: Mapping[str, Any], table: str, *keys: str) -> list[Raw]:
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
