"""The chain from binding to decision, for the person who runs the registry.

The verdict is always the runtime's own. Unlike a decision's reason, the text may name any tool or organisation.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from registry_compiler.diagnostics import closest, listing, printable
from registry_compiler.model.tool import slug_of
from registry_compiler.report.manifest import columns, lifetime, state_of, terms_of
from registry_compiler.runtime.access import Access
from registry_compiler.runtime.decision import Code, Decision
from registry_compiler.runtime.policy import Policy

_STEPS = {
    Code.MANIFEST_EXPIRED: ("manifest", "publish or build a new manifest"),
    Code.TOOL_NOT_ALLOWED: ("tool", "see `state` in the tool's file and `major` in the binding, or run `log {tool}`"),
    Code.RUNTIME_TOO_OLD: ("tool", "upgrade registry-compiler to the version that built the manifest"),
    Code.OPERATION_NOT_ALLOWED: (
        "operation",
        "check the name, the binding's `accessClass` and `allowedOps`, and the tool's `disabled_operations`",
    ),
    Code.MISSING_SCOPE: ("scopes", "pass each scope that the caller holds with --scope"),
    Code.INVALID_ARGUMENTS: ("arguments", "pass the call's arguments with --arguments, as the input schema has them"),
    Code.SQL_NOT_ALLOWED: ("sql", "change the query, the policy in the tool's `config`, or `allowedProfiles`"),
    Code.APPROVAL_REQUIRED: ("approval", "pass --approved to see the decision once an expert has approved"),
    Code.CONFIRMATION_REQUIRED: ("confirmation", "pass --confirmed to see the decision once the user has confirmed"),
}


@dataclass(frozen=True)
class ExplainedCall:
    org: str
    tool: str
    operation: str
    arguments: object
    scopes: tuple[str, ...]
    major: int | None
    approved: bool
    confirmed: bool


def explain(policy: Policy, call: ExplainedCall, now: datetime) -> tuple[Decision, str]:
    """No rate limit is checked, since only a running process knows its count."""
    decision = policy.decide(**vars(call), now=now, limiter=None)
    accesses = policy.accesses(call.org, call.tool, call.major)
    failed, fix = _STEPS.get(decision.code, ("", ""))
    fix = fix.format(tool=decision.tool.technical_name if decision.tool else call.tool)
    if decision.code is Code.TOOL_NOT_ALLOWED and not accesses:
        failed, fix = "binding", _how_to_bind(policy, call)
    rows: list[tuple[str, str, str]] = []
    for step, details in _steps(policy, call, accesses, decision, now):
        rows.append((step, "refused" if step == failed else "ok", details[0]))
        rows += [("", "", detail) for detail in details[1:]]
        if step == failed:
            break
    lines = [*columns(rows), "", printable(f"{decision.code}: {decision.reason}")]
    if note := fix or decision.deprecation:
        lines.append(printable(f"  {'fix' if fix else 'note'}: {note}"))
    return decision, "\n".join(lines)


def _how_to_bind(policy: Policy, call: ExplainedCall) -> str:
    slug, rows = slug_of(call.tool), policy.rows
    if slug not in rows.tools:
        match = closest(slug, rows.tools)
        return f"{policy.header.environment} has no such tool" + (f"; did you mean {match!r}?" if match else "")
    if call.org not in rows.bindings and (match := closest(call.org, rows.bindings)):
        return f"{call.org!r} has no binding at all; did you mean {match!r}?"
    return f"add a binding with `toolSlug: {slug}` under bindings/{call.org}/"


def _steps(
    policy: Policy, call: ExplainedCall, accesses: list[Access], decision: Decision, now: datetime
) -> Iterator[tuple[str, list[str]]]:
    """Lazy, as each step may rely on what the ones before it found."""
    header, used = policy.header, decision.binding
    yield "manifest", [f"{header.registry}, {header.environment}, {lifetime(header)}"]
    if used is not None:
        accesses = [access for access in accesses if access.binding == used]
    bindings = [
        f"{call.org}, {access.binding.accessClass}, {terms_of(access.binding)}"
        if access.binding
        else f"{call.org}, in a form that this version cannot read"
        for access in accesses
    ]
    yield "binding", bindings or [f"{call.org} has none for {call.tool} in {header.environment}"]
    tools = dict.fromkeys(
        f"{access.major}, {state_of(access.tool, now)}" if access.tool else str(access.major or call.tool)
        for access in accesses
    )
    yield "tool", list(tools)
    tool, operation = decision.tool, decision.operation
    if tool is None or operation is None or used is None:
        yield "operation", [call.operation]
        return
    yield "operation", [f"{operation.name}, {operation.risk_level}, offered as {operation.wire_name}"]
    needed = sorted(tool.scopes_of(operation))
    held = listing(sorted(call.scopes)) or "none"
    yield "scopes", [f"needs {listing(needed)}; the caller has {held}" if needed else "none needed"]
    yield "arguments", ["checked against the input schema"]
    if tool.sql_policy is not None:
        sql = f"{listing(tool.sql_policy.statements) or 'no statement'} in the argument {tool.sql_policy.argument!r}"
        if profile := decision.sql_profile:
            sql += f", on {profile.profile}: at most {profile.max_rows} rows and {profile.query_timeout_ms} ms"
        yield "sql", [sql]
    expert = used.accessClass == "write" and used.approval != "none"
    yield "approval", [_asked(expert, call.approved, "an expert")]
    yield "confirmation", [_asked(operation.requires_human_confirmation, call.approved or call.confirmed, "the user")]
    limit = used.constraints.rateLimitPerHour
    yield "rate limit", [f"{limit} an hour; only a running process knows the count" if limit else "none"]
    target = tool.endpoint or " ".join([tool.command or "", *tool.config.args])
    credential = f", with the credential {used.credentialRef}" if used.credentialRef else ""
    yield "wiring", [f"{tool.type}, {target}, within {tool.timeout_ms} ms{credential}"]


def _asked(needed: bool, given: bool, whom: str) -> str:
    return "not needed" if not needed else "given" if given else f"needed from {whom}"
