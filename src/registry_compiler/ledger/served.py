"""A row as it is served: its own contract and wiring, `previous_versions` on top, and the stricter guardrails."""

from typing import Any

from registry_compiler.ledger.history import MajorVersion, ToolHistory
from registry_compiler.model.base import merge
from registry_compiler.model.guardrails import higher_risk
from registry_compiler.model.sql_policy import SqlPolicy
from registry_compiler.model.tool import Operation, Tool
from registry_compiler.model.wiring import SQL_KEYS, Config

_ORDERED = ("audit_policy", "network_restrictions", "filesystem_restrictions", "execution_restrictions")


def served(row: MajorVersion, entry: ToolHistory) -> Tool:
    newest = entry.rows[-1]
    if row is newest:
        return row.tool
    if row.major not in entry.served_tools:
        entry.served_tools[row.major] = rewired(row) if row.retired else _carried(rewired(row), newest.tool)
    return entry.served_tools[row.major]


def rewired(row: MajorVersion) -> Tool:
    wiring = row.overlay.wiring() if row.overlay else {}
    if "config" in wiring:
        config = merge(row.tool.config.model_dump(), wiring["config"].model_dump(exclude=set(SQL_KEYS)))
        wiring["config"] = Config.model_validate(config)
    if "type" in wiring:
        wiring = {"endpoint" if "command" in wiring else "command" if "endpoint" in wiring else "type": None} | wiring
    return row.tool.model_copy(update=wiring) if wiring else row.tool


def _carried(own: Tool, newest: Tool) -> Tool:
    fields: dict[str, Any] = {name: getattr(own, name).stricter(getattr(newest, name)) for name in _ORDERED}
    for name in ("required_scopes", "disabled_operations"):
        fields[name] = sorted({*getattr(own, name), *getattr(newest, name)})
    fields["risk_level"] = higher_risk(own.risk_level, newest.risk_level)
    # Always, then by risk, then never.
    confirmations = (own.requires_human_confirmation, newest.requires_human_confirmation)
    fields["requires_human_confirmation"] = max(confirmations, key=[False, None, True].index)
    today = {operation.name: operation for operation in newest.operations}
    fields["operations"] = [_carried_operation(op, own, today.get(op.name), newest) for op in own.operations]
    if policy := newest.config.sql_policy():
        own_policy = own.config.sql_policy()
        if (stricter := own_policy.stricter(policy) if own_policy else policy) != own_policy:
            fields["config"] = _with_policy(own.config, stricter)
    return own.model_copy(update=fields)


def _carried_operation(operation: Operation, own: Tool, today: Operation | None, newest: Tool) -> Operation:
    risk = own.risk_of(operation)
    if today:
        risk = higher_risk(risk, newest.risk_of(today))
    elif risk == own.risk_level:
        # An operation that is gone follows the tool's risk only if it followed it before.
        risk = higher_risk(risk, newest.risk_level)
    return operation.model_copy(update={"risk_level": risk, "scope": operation.scope or (today and today.scope)})


def carried_scopes(operation: Operation, entry: ToolHistory) -> list[str]:
    """The newest row's scope for an operation, where the operation's one `scope` is taken."""
    today = entry.rows[-1].tool.operation(operation.name)
    return [today.scope] if today and today.scope and today.scope != operation.scope else []


def _with_policy(config: Config, policy: SqlPolicy) -> Config:
    return config.model_copy(
        update={
            "allowed_connection_profiles": policy.profiles,
            "reject_multi_statement": policy.reject_multi_statement,
            "statement_allowlist": policy.statements,
            "sql_argument": policy.argument,
        }
    )
