"""One call, and what has become of it so far."""

import time
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from mcp.types import CallToolResult, TextContent

from registry_compiler.executor.adapters.interface import Call, OnProgress, Target
from registry_compiler.executor.adapters.runner import HoldResult
from registry_compiler.executor.result import OK, STARTED, CallResult
from registry_compiler.model.guardrails import writes
from registry_compiler.model.labels import Labels
from registry_compiler.model.sql_policy import SqlPolicy
from registry_compiler.permissions import Org, Permission
from registry_compiler.runtime import Decision
from registry_compiler.runtime.decision import permission_of


@dataclass(frozen=True)
class Caller:
    """Who is calling. The host or a token vouches for all of it."""

    org: str
    name: str
    scopes: frozenset[str] = frozenset()
    labels: Labels | None = field(default=None, hash=False)
    """The organisation's, which count only if it is unlisted. They are as given: the runtime checks their form."""
    agent: str | None = None

    @property
    def organisation(self) -> Org:
        return Org(self.org, self.labels)

    @property
    def list_key(self) -> tuple[str, str, str | None]:
        """Equal for callers who are offered the same, if their scopes are."""
        return self.org, repr(self.labels), self.agent


@dataclass(frozen=True)
class Delivery:
    """An inbound webhook. Its signature must be checked before it is run."""

    id: str
    body: bytes


@dataclass
class Exchange:
    """The fields up to `hold_result` are the question. The pipeline fills in the rest."""

    caller: Caller
    tool: str
    operation: str
    arguments: Any
    confirmed: bool = False
    confirmed_by_scope: str | None = None
    """The scope with which a backend asserted the confirmation, where the gateway did not ask for it."""
    named_request: str | None = None
    """The one approval request that the call may run under. With it, no new request is parked."""
    delivery: Delivery | None = None
    on_progress: OnProgress | None = None
    hold_result: HoldResult | None = None

    decision: Decision | None = None
    sums: dict[str, Decimal] = field(default_factory=dict)
    """What the store has said that other calls have spent of this one's budgets."""
    call: Call | None = None
    """Set once the call is admitted."""
    code: str = STARTED
    reason: str = ""
    reply: CallToolResult | None = None
    """The tool's own answer."""
    replayed: CallResult | None = None
    """The answer that the named request's call got when it ran."""
    request_id: str | None = None
    retry_after: float | None = None
    audit_id: int | None = None
    started: float = field(default_factory=time.perf_counter)

    @property
    def permission(self) -> Permission | None:
        """The rows that the decision rests on. Its public fields copy them, which would be a fifth of a call's cost."""
        return None if self.decision is None else permission_of(self.decision)

    @property
    def is_write(self) -> bool:
        """Whether the call must be on record before it runs."""
        permission = self.permission
        if permission is None:
            return False
        return writes(permission.operation.risk_level) or permission.binding.accessClass == "write"

    @property
    def has_valid_arguments(self) -> bool:
        return self.arguments is not None and self.decision is not None and self.decision.arguments is not None

    @property
    def was_sent(self) -> bool:
        return self.call is not None and self.call.sent

    @property
    def may_have_run(self) -> bool:
        """Whether it is a write that did not succeed, and may still have taken effect."""
        return self.code != OK and self.call is not None and self.call.sent and self.call.is_write

    def target(self) -> Target:
        assert self.decision is not None and self.permission
        policy, profile = self.permission.tool.sql_policy, self.decision.sql_profile
        if policy:
            policy = policy.model_copy(update={"profiles": [profile] if profile else []})
        return target_of(self.permission, self.caller, policy)

    def end(self, code: str, reason: str = "", retry_after: float | None = None) -> None:
        self.code, self.reason, self.retry_after = str(code), reason, retry_after

    def answer(self) -> CallToolResult:
        """What the model sees, in MCP's terms."""
        if self.replayed is not None:
            fields = {"content": self.replayed.content, "structuredContent": self.replayed.structured}
            return CallToolResult.model_validate(fields | {"isError": not self.replayed})
        return self.reply or CallToolResult(content=[TextContent(text=f"{self.code}: {self.reason}")], is_error=True)

    def facts(self) -> dict[str, Any]:
        """What software needs to know of the outcome, under the names that `CallResult` gives it."""
        source = self if self.replayed is None else self.replayed
        return {
            "code": source.code,
            "request_id": source.request_id,
            "retry_after": source.retry_after,
            "audit_id": source.audit_id,
            "may_have_run": source.may_have_run,
        }

    def result(self) -> CallResult:
        answer = self.answer()
        content = [block.model_dump(mode="json", by_alias=True, exclude_none=True) for block in answer.content]
        return CallResult(content=content, structured=answer.structured_content, **self.facts())


def target_of(permission: Permission, caller: Caller, sql_policy: SqlPolicy | None) -> Target:
    return Target(
        permission.tool,
        permission.binding.parameters,
        org=caller.org,
        caller=caller.name,
        credential=permission.credential,
        through_nango=permission.binding.kind == "nango",
        sql_policy=sql_policy,
    )
