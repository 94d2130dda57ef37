"""A ledger as the rows of a manifest, and back. The released payloads are the only stored ledger."""

import uuid
from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from registry_compiler.changes.tools import contract_digest
from registry_compiler.ledger.history import BindingHistory, MajorVersion, ToolHistory, grant_key, org_of
from registry_compiler.ledger.served import carried_scopes, served
from registry_compiler.model.base import parse_time
from registry_compiler.model.binding import Binding, BindingFields, Credential
from registry_compiler.model.manifest import BindingRow, Event, ToolRow
from registry_compiler.model.tool import Operation, PreviousVersion, Tool, ToolFields, slug_of, wire_name
from registry_compiler.source import secrets

Json = dict[str, Any]

# Part of the format: changing it would change every row's id.
_ID_NAMESPACE = uuid.UUID("6f0c5d0e-3b1a-5c57-9d0b-7a1e4c2f8b36")
_SHARED = [name for name in ToolFields.model_fields if not name.startswith("state")]


class Writer:
    """Writes the rows of each environment. Environments mostly share their tools, so each is worked out once.

    `has_secrets` is for a preview of a tree that the rules refused for holding one.
    """

    def __init__(self, registry: str, *, has_secrets: bool = False) -> None:
        self.registry, self.has_secrets = registry, has_secrets
        self._shared: dict[int, tuple[object, Json]] = {}

    def rows(
        self, environment: str, ledger: Mapping[str, ToolHistory], credentials: Mapping[str, Mapping[str, Credential]]
    ) -> Json:
        tools, bindings, removed = [], [], []
        for slug in sorted(ledger):
            entry = ledger[slug]
            tools += [self._tool(environment, row, entry) for row in entry.rows]
            for key, grant in sorted(entry.grants.items()):
                state = {"org": org_of(key), "environment": environment, "revision": grant.revision}
                meta = {"meta": {"history": grant.history}}
                if grant.binding and (row := entry.serving(grant.binding)):
                    bindings.append(self._binding(grant.binding) | state | {"major": row.major} | meta)
                else:
                    removed.append({"toolSlug": slug, "accessClass": key.partition("/")[2]} | state | meta)
        return {
            "tools": tools,
            "bindings": sorted(bindings, key=lambda binding: binding["org"]),
            "credentials": [
                credential.model_dump() | {"org": org}
                for org in sorted(credentials)
                for _, credential in sorted(credentials[org].items())
            ],
            "meta": {"removed_bindings": removed} if removed else {},
        }

    def _binding(self, binding: Binding) -> Json:
        if id(binding) not in self._shared:
            pin = {} if binding.major is None else {"pinned_major": binding.major}
            leaks = secrets.find(binding.parameters, (), ("parameters",)) if self.has_secrets else ()
            self._shared[id(binding)] = binding, secrets.without(binding.model_dump(), leaks) | pin
        return self._shared[id(binding)][1]

    def _tool(self, environment: str, row: MajorVersion, entry: ToolHistory) -> Json:
        if row is entry.rows[-1] and not (entry.removed or row.retired or self.has_secrets):
            if id(row.tool) not in self._shared:
                self._shared[id(row.tool)] = row.tool, _fields(row.tool, row.tool, None, row.digest)
            fields = self._shared[id(row.tool)][1]
        else:
            # No rule has judged a row that the tree no longer defines.
            fields = _fields(_scrubbed(served(row, entry)), _scrubbed(row.tool), entry, row.digest)
        name = "\n".join((self.registry, environment, row.tool.technical_name, str(row.major)))
        ledger = {
            **fields["meta"],
            "owner": row.tool.owner,
            "window_end": row.window_end,
            "retired": row.retired,
            "removed": entry.removed and row is entry.rows[-1],
            "abrupt": row.abrupt,
            "adopted": row.adopted_id is not None,
            "broke": row.broke,
            "contracts": row.contracts,
            "overlay": row.overlay and _overlay(row.overlay),
        }
        return fields | {
            "state": row.state,
            "state_reason": row.state_reason,
            "id": row.adopted_id or str(uuid.uuid5(_ID_NAMESPACE, name)),
            "environment": environment,
            "version": row.number,
            "contract_digest": row.digest or fields["contract_digest"],
            "created_at": row.created_at,
            "updated_at": row.updated_at,
            "created_by": row.created_by,
            "deprecated_at": row.deprecated_at,
            "sunset_at": row.sunset_at,
            "meta": {key: value for key, value in ledger.items() if value} | {"history": row.history},
        }


def _fields(tool: Tool, own: Tool, entry: ToolHistory | None, digest: str | None) -> Json:
    """The served tool. `meta.declared` keeps what `own` says differently, so that a revert can lift a guardrail."""
    operations, declared_operations = [], {}
    for operation, its_own in zip(tool.operations, own.operations, strict=True):
        risk = tool.risk_of(operation)
        fields = {name: value for name, value in vars(operation).items() if value is not None or name not in _SPARSE}
        fields |= {"risk_level": risk, "requires_human_confirmation": tool.confirms(risk)}
        fields["wire_name"] = tool.wire_name_of(operation)
        if entry and (scopes := carried_scopes(operation, entry)):
            fields["carried_scopes"] = scopes
        operations.append(fields)
        if (operation.scope, risk) != (its_own.scope, own.risk_of(its_own)):
            declared_operations[operation.name] = {"scope": its_own.scope, "risk_level": own.risk_of(its_own)}
    declared: Json = {"operations": declared_operations} if declared_operations else {}
    for name in () if tool is own else _SHARED:
        if name != "operations" and getattr(own, name) != getattr(tool, name):
            declared[name] = getattr(own, name)
    declared.pop("requires_human_confirmation", None)
    if own.requires_human_confirmation is not None:
        declared["requires_human_confirmation"] = own.requires_human_confirmation
    asks = {operation["requires_human_confirmation"] for operation in operations} or {tool.confirms(tool.risk_level)}
    used = [name for name in _SHARED if name not in _SPARSE_IN_TOOL or getattr(tool, name)]
    return {name: getattr(tool, name) for name in used} | {
        "operations": operations,
        "requires_human_confirmation": asks.pop() if len(asks) == 1 else None,
        "sql_policy": tool.config.sql_policy(),
        "contract_digest": digest or contract_digest(own),
        "meta": {"declared": declared},
    }


_SPARSE = frozenset(name for name, field in Operation.model_fields.items() if field.exclude_if)
_SPARSE_IN_TOOL = frozenset(name for name, field in ToolFields.model_fields.items() if field.exclude_if)


def _scrubbed(tool: Tool) -> Tool:
    paths = [at for at in secrets.secret_paths(tool) if at[0] != "previous_versions"]
    return Tool.model_validate(secrets.without(tool.model_dump(), paths)) if paths else tool


def _overlay(overlay: PreviousVersion) -> Json:
    data = overlay.model_dump(exclude_none=True)
    return secrets.without(data, list(secrets.find(overlay.model_dump(exclude={"state_reason"}), ())))


def split(payload: Json) -> dict[str, Json]:
    """The rows of a payload by slug, so that only the entries in use need to be read."""
    parts: dict[str, Json] = defaultdict(lambda: {"tools": [], "bindings": []})
    for row in payload["tools"]:
        parts[slug_of(row["technical_name"])]["tools"].append(row)
    for row in (*payload["bindings"], *payload.get("meta", {}).get("removed_bindings", ())):
        parts[row["toolSlug"]]["bindings"].append(row)
    return dict(parts)


def read_entry(part: Json) -> ToolHistory:
    rows = [ToolRow.model_validate(row) for row in part["tools"]]
    grants = {grant_key(row["org"], row["accessClass"]): _read_grant(row) for row in part["bindings"]}
    return ToolHistory(tuple(map(_read_row, rows)), grants, removed=bool(rows[-1].meta.get("removed")))


def _read_grant(data: Json) -> BindingHistory:
    history = tuple(Event.model_validate(event) for event in data["meta"]["history"])
    if "kind" not in data:
        return BindingHistory(None, data["revision"], history)
    row = BindingRow.model_validate(data)
    fields = {name: getattr(row, name) for name in BindingFields.model_fields} | {"major": row.pinned_major}
    return BindingHistory(Binding.model_validate(fields), row.revision, history)


def _read_row(row: ToolRow) -> MajorVersion:
    declared = dict(row.meta.get("declared", {}))
    differing = declared.pop("operations", {})
    operations = [
        {name: getattr(operation, name) for name in Operation.model_fields} | differing.get(operation.name, {})
        for operation in row.operations
    ]
    for operation in operations:
        if operation["wire_name"] == wire_name(row.technical_name, operation["name"]):
            operation["wire_name"] = None
    fields = {name: getattr(row, name) for name in _SHARED} | {"requires_human_confirmation": None}
    fields["owner"] = row.meta.get("owner")
    major, minor, patch = map(int, row.version.split("."))
    window_end: datetime | None = parse_time(row.meta["window_end"]) if "window_end" in row.meta else None
    return MajorVersion(
        tool=Tool.model_validate(fields | declared | {"operations": operations}),
        version=(major, minor, patch),
        created_at=row.created_at,
        updated_at=row.updated_at,
        created_by=row.created_by,
        state=row.state,
        state_reason=row.state_reason,
        deprecated_at=row.deprecated_at,
        window_end=window_end,
        sunset_at=row.sunset_at,
        retired=bool(row.meta.get("retired")),
        abrupt=bool(row.meta.get("abrupt")),
        overlay=PreviousVersion.model_validate(row.meta["overlay"]) if "overlay" in row.meta else None,
        broke=tuple(row.meta.get("broke", ())),
        adopted_id=row.id if row.meta.get("adopted") else None,
        digest=row.contract_digest,
        contracts=row.meta.get("contracts", {}),
        history=tuple(row.history()),
    )
