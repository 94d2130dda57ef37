"""The rows of a released manifest as a ledger. Raises pydantic's ValidationError for a field that is unknown here."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from registry_compiler.compiler.ledger.history import BindingHistory, MajorVersion, ToolHistory, WrittenFor
from registry_compiler.compiler.ledger.pins import pins_of
from registry_compiler.compiler.manifest.from_ledger import SHARED_FIELDS
from registry_compiler.compiler.manifest.meta import BindingMeta, MajorMeta, RemovedEntry
from registry_compiler.compiler.source.entries import binding_key
from registry_compiler.model.binding import Binding
from registry_compiler.model.manifest import AccessRow, BindingRow, GrantRow, OperationRow, ToolRow
from registry_compiler.model.organisation import Grant
from registry_compiler.model.tool import Operation, Tool, slug_of, wire_name
from registry_compiler.permissions.rows import places_in_format_1

Json = dict[str, Any]


def rows_by_slug(payload: Json) -> dict[str, Json]:
    """A payload's rows by tool, so that only the histories in use need to be read."""
    is_written_out = payload["format_version"] == 1
    parts: dict[str, Json] = defaultdict(
        lambda: {"tools": [], "bindings": [], "grants": [], "is_written_out": is_written_out}
    )
    for row in payload["tools"]:
        parts[slug_of(row["technical_name"])]["tools"].append(row)
    if is_written_out:
        payload = payload | {"bindings": list(_with_what_was_filled_in(payload))}
    for table in ("bindings", "grants"):
        for row in (*payload.get(table, ()), *payload.get("meta", {}).get(f"removed_{table}", ())):
            parts[row["toolSlug"]][table].append(row)
    return dict(parts)


def _with_what_was_filled_in(payload: Json) -> Iterator[Json]:
    """The bindings of format 1, each with the fields of a `WrittenFor` under `meta`."""
    labels = {row["name"]: row.get("labels", {}) for row in payload.get("orgs", ())}
    types = {(row["org"], row["id"]): row["integrationType"] for row in payload["credentials"]}
    places = places_in_format_1(payload)
    for row in payload["bindings"]:
        written_for = {
            "labels": labels.get(row["org"], {}),
            "integration_type": types.get((row["org"], row.get("credentialRef"))),
            "is_granted": places.get((row["org"], row["toolSlug"], row["accessClass"]), "").startswith("grants/"),
        }
        yield row | {"meta": row.get("meta", {}) | {"written_for": written_for}}


def read_history(rows: Json) -> ToolHistory:
    """One tool's history, from its part of `rows_by_slug`."""
    tools = [ToolRow.model_validate(row) for row in rows["tools"]]
    metas = [MajorMeta.model_validate(row.meta) for row in tools]
    bindings = {
        row.get("meta", {}).get("key") or binding_key(row["org"], row["accessClass"]): _entry(row, BindingRow, Binding)
        for row in rows["bindings"]
    }
    grants = {row["meta"]["key"]: _entry(row, GrantRow, Grant) for row in rows["grants"]}
    entries = zip((*bindings.items(), *grants.items()), (*rows["bindings"], *rows["grants"]), strict=True)
    pins = pins_of((key, each.binding, row["major"]) for (key, each), row in entries if each.binding)
    majors = tuple(map(_major, tools, metas))
    return ToolHistory(majors, bindings, metas[-1].removed, grants, rows["is_written_out"], pins)


def _entry(data: Json, row_model: type[AccessRow], model: type[Binding]) -> BindingHistory:
    if "kind" not in data:
        removed = RemovedEntry.model_validate(data)
        return BindingHistory(None, removed.revision, tuple(removed.meta.history))
    row = row_model.model_validate(data)
    meta = BindingMeta.model_validate(row.meta)
    fields = {name: value for name, value in row if name in model.model_fields}
    fields |= {"major": row.pinned_major, "reason": meta.reason, "lifts": meta.lifts}
    written_for = WrittenFor(**row.meta["written_for"]) if "written_for" in row.meta else None
    return BindingHistory(model.model_construct(**fields), row.revision, tuple(meta.history), written_for)


def _major(row: ToolRow, meta: MajorMeta) -> MajorVersion:
    major, minor, patch = map(int, row.version.split("."))
    return MajorVersion(
        tool=_declared_tool(row, meta),
        version=(major, minor, patch),
        created_at=row.created_at,
        updated_at=row.updated_at,
        created_by=row.created_by,
        state=row.state,
        state_reason=row.state_reason,
        deprecated_at=row.deprecated_at,
        window_end=meta.window_end,
        sunset_at=row.sunset_at,
        retired=meta.retired,
        abrupt=meta.abrupt,
        overlay=meta.overlay,
        broke=tuple(meta.broke),
        adopted_id=row.id if meta.adopted else None,
        digest=row.contract_digest,
        contracts=meta.contracts,
        history=tuple(meta.history),
    )


def _declared_tool(row: ToolRow, meta: MajorMeta) -> Tool:
    """The major as its file declared it: the row, less what was laid over it."""
    declared = dict(meta.declared)
    differing = declared.pop("operations", {})
    operations = [_operation_fields(row, each) | differing.get(each.name, {}) for each in row.operations]
    fields = {name: getattr(row, name) for name in SHARED_FIELDS}
    fields |= {"requires_human_confirmation": None, "owner": meta.owner}
    return Tool.model_validate(fields | declared | {"operations": operations})


def _operation_fields(row: ToolRow, operation: OperationRow) -> Json:
    fields = {name: getattr(operation, name) for name in Operation.model_fields}
    if operation.wire_name == wire_name(row.technical_name, operation.name):
        fields["wire_name"] = None
    return fields
