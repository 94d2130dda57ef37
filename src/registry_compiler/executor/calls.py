"""The path of one call: the runtime's decision, an expert's approval, the adapter, and the audit record."""

import asyncio
import logging
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import anyio
from mcp.types import CallToolResult, TextContent

from registry_compiler.adapters.call import Call, CallError, Fault, Target
from registry_compiler.adapters.runner import Runner
from registry_compiler.diagnostics import printable
from registry_compiler.executor import approvals, audit
from registry_compiler.executor.audit import Record, Subject, as_time
from registry_compiler.executor.store import Store, StoreError
from registry_compiler.model.guardrails import AuditPolicy, writes
from registry_compiler.permissions import Permission
from registry_compiler.runtime import Code, Decision, Offer, Registry
from registry_compiler.runtime.decision import permission_of
from registry_compiler.runtime.offer import META

log = logging.getLogger(__name__)
T = TypeVar("T")

OK = "OK"
# What the tool made of a call, as opposed to a guard's refusal. Their text may quote data.
_OUTCOMES = frozenset({OK, "TOOL_ERROR", "CANCELLED", Fault.UPSTREAM_ERROR, Fault.TIMEOUT, Fault.INVALID_RESULT})
_STORE_THREADS = 16


@dataclass(frozen=True)
class Caller:
    org: str
    name: str
    scopes: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Delivery:
    """An inbound webhook whose signature has been checked."""

    id: str
    body: bytes


@dataclass
class Exchange:
    """A request, and what has become of it so far."""

    caller: Caller
    tool: str
    operation: str
    arguments: Any
    confirmed: bool = False
    delivery: Delivery | None = None
    decision: Decision | None = None
    code: str = audit.STARTED
    reason: str = ""
    result: CallToolResult | None = None

    @property
    def grant(self) -> Permission | None:
        """The rows that the decision rests on. Its public fields copy them, which would be a fifth of a call's cost."""
        return None if self.decision is None else permission_of(self.decision)

    @property
    def is_write(self) -> bool:
        grant = self.grant
        return grant is not None and (writes(grant.operation.risk_level) or grant.binding.accessClass == "write")

    @property
    def is_forged(self) -> bool:
        """Only a signed delivery may reach a `webhook_in` tool. A model that could call one could invent its events."""
        return self.grant is not None and (self.grant.tool.type == "webhook_in") != (self.delivery is not None)

    def target(self) -> Target:
        assert self.decision is not None and self.grant
        grant, policy, profile = self.grant, self.grant.tool.sql_policy, self.decision.sql_profile
        return Target(
            grant.tool,
            grant.binding.parameters,
            org=grant.binding.org,
            credential=grant.credential,
            through_nango=grant.binding.kind == "nango",
            sql_policy=policy and policy.model_copy(update={"profiles": [profile] if profile else []}),
        )

    def end(self, code: str, reason: str = "") -> None:
        self.code, self.reason = str(code), reason

    def answer(self) -> CallToolResult:
        result = self.result or CallToolResult(content=[TextContent(text=f"{self.code}: {self.reason}")], is_error=True)
        if self.decision is not None:
            facts = {"version": self.decision.version, "deprecation": self.decision.deprecation}
            result.meta = {META + name: value for name, value in facts.items() if value} or None
        return result


class Gateway:
    def __init__(self, registry: Registry, store: Store, runner: Runner, approval_seconds: float) -> None:
        self.registry, self.store = registry, store
        self._runner, self._approval_seconds = runner, approval_seconds
        self._threads = ThreadPoolExecutor(_STORE_THREADS, "store")

    async def with_store(self, work: Callable[..., T], *args: object) -> T:
        """Work on the store finishes even if the caller has gone. A store that may be slow gets a thread."""
        if self.store.is_prompt:
            return work(*args)
        done = asyncio.get_running_loop().run_in_executor(self._threads, work, *args)
        with anyio.CancelScope(shield=True):
            await done
        return done.result()

    def offers(self, caller: Caller) -> list[Offer]:
        offers = self.registry.tools_for(caller.org, scopes=caller.scopes)
        return [offer for offer in offers if offer.type != "webhook_in"]

    async def call(self, exchange: Exchange) -> None:
        """Decide, run and audit. Every outcome is left in `exchange`."""
        record, call = await self.with_store(self._admit, exchange)
        if call is None:
            return
        started, sent = time.perf_counter(), True
        exchange.end("CANCELLED", "the caller went away before the answer")
        try:
            exchange.result = await self._runner.run(call)
            exchange.end("TOOL_ERROR" if exchange.result.is_error else OK)
        except CallError as error:
            sent = error.sent
            exchange.end(error.code, str(error))
        except Exception as error:
            log.error("%s", call.target.secrets.redact("".join(traceback.format_exception(error))))
            exchange.end("INTERNAL_ERROR", "the gateway failed, and its log says why; the call may have run")
        finally:
            record.duration_ms = round((time.perf_counter() - started) * 1000)
            await self.with_store(self._finish, exchange, record, call, sent)

    async def refuse(self, exchange: Exchange, code: str, reason: str) -> None:
        """End and audit an exchange that is refused for a cause outside the manifest."""
        exchange.end(code, reason)
        await self.with_store(self._audit, exchange, self._record(exchange))

    def store_failed(self, exchange: Exchange, error: StoreError) -> None:
        log.error("%s", printable(str(error)))
        exchange.end("STORE_UNAVAILABLE", "the gateway cannot record the call, so it did not run; try again later")

    def decide(self, exchange: Exchange, *, approved: bool = False, dry_run: bool = True) -> Decision:
        caller = exchange.caller
        exchange.decision = self.registry.authorize(
            *(caller.org, exchange.tool, exchange.operation, exchange.arguments),
            scopes=caller.scopes,
            confirmed=exchange.confirmed,
            approved=approved,
            dry_run=dry_run,
        )
        return exchange.decision

    def digest(self, exchange: Exchange) -> str:
        """What an approval or a confirmation is for. A binding that now leads elsewhere makes it another call."""
        assert exchange.grant
        tool, binding = exchange.grant.tool, exchange.grant.binding
        who = (self.registry.header.registry, tool.environment, exchange.caller.org, exchange.caller.name)
        where = (tool.id, tool.endpoint, binding.parameters, binding.credentialRef)
        return approvals.digest_of(who, where, exchange.operation, exchange.arguments)

    def _admit(self, exchange: Exchange) -> tuple[Record, Call | None]:
        exchange.end(audit.STARTED)
        record = call = None
        try:
            self.decide(exchange, dry_run=False)
            record = self._record(exchange)
            call = self._allowed_call(exchange, record)
            if call and exchange.is_write:
                self._describe(exchange, record, call)
                audit.write(self.store, record, durable=True)
        except StoreError as error:
            self.store_failed(exchange, error)
            call = None
        record = record or self._record(exchange)
        if call is None:
            self._finish(exchange, record, None, sent=False)
        return record, call

    def _allowed_call(self, exchange: Exchange, record: Record) -> Call | None:
        decision = exchange.decision
        assert decision is not None
        if decision.code is Code.APPROVAL_REQUIRED and not exchange.is_forged:
            digest = self.digest(exchange)
            if not self._take_approval(exchange, record, digest):
                return None
            decision = self.decide(exchange, approved=True, dry_run=False)
            if decision.allowed and self.digest(exchange) != digest:
                exchange.end(Code.APPROVAL_REQUIRED, "the manifest changed during the call; call again")
                return None
        if exchange.is_forged:
            exchange.end(Code.TOOL_NOT_ALLOWED, f"{exchange.tool} receives webhooks, and cannot be called")
        elif not decision.allowed:
            exchange.end(decision.code, decision.reason)
        else:
            assert exchange.grant
            call = Call(exchange.target(), exchange.grant.operation, exchange.arguments)
            if exchange.delivery:
                call.id, call.body = exchange.delivery.id, exchange.delivery.body
            return call
        return None

    def _take_approval(self, exchange: Exchange, record: Record, digest: str) -> bool:
        assert exchange.grant
        risk = exchange.grant.operation.risk_level
        request = approvals.take_or_park(self.store, record, digest, risk, exchange.arguments, self._approval_seconds)
        if request is None:
            exchange.end(
                Code.RATE_LIMITED, f"{approvals.MAX_PENDING} of this caller's calls already wait for an expert"
            )
            return False
        record.request_id, record.decided_by = request.id, request.decided_by
        if request.state == "denied":
            exchange.end(
                "APPROVAL_DENIED", f"an expert denied request {request.id}: {request.note or 'no reason given'}"
            )
        elif request.state == "pending":
            exchange.end(
                Code.APPROVAL_REQUIRED,
                f"request {request.id} waits for an expert, and nothing has run. Once it is approved, repeat this "
                f"call with the same arguments before {as_time(request.expires_at)}",
            )
        return request.state == "approved"

    def _finish(self, exchange: Exchange, record: Record, call: Call | None, sent: bool) -> None:
        if record.request_id and record.decided_by and not sent:
            with suppress(StoreError):  # it then stays used, which is the safe side
                approvals.give_back(self.store, record.request_id)
        self._audit(exchange, record, call)

    def _record(self, exchange: Exchange) -> Record:
        header, caller, decision = self.registry.header, exchange.caller, exchange.decision
        version, policy = (None, None) if decision is None else (decision.version, decision.audit_policy)
        subject = Subject(
            header.registry, header.environment, caller.org, caller.name, exchange.tool, version, exchange.operation
        )
        return Record(subject, policy or AuditPolicy())

    def _audit(self, exchange: Exchange, record: Record, call: Call | None = None) -> None:
        is_write = call is not None and exchange.is_write
        if record.policy.level == "none" and exchange.code in _OUTCOMES and not is_write:
            return
        self._describe(exchange, record, call)
        try:
            audit.write(self.store, record, durable=is_write)
        except StoreError as error:
            log.error("%s", printable(f"not audited: {record.code} for {record.subject}: {error}"))

    def _describe(self, exchange: Exchange, record: Record, call: Call | None) -> None:
        """Put in the record what its policy asks for, and no secret."""
        policy, details = record.policy, record.details
        record.code = exchange.code
        if exchange.reason and (policy.level == "full" or exchange.code not in _OUTCOMES):
            details["reason"] = exchange.reason
        if call and call.failures and policy.level == "full":
            details["retried"] = call.failures
        if exchange.confirmed and not exchange.delivery:
            details["confirmed"] = True
        if policy.include_result and exchange.result:
            details["result"] = exchange.result.model_dump(
                mode="json", by_alias=True, exclude_none=True, exclude={"result_type"}
            )
        if policy.include_args:
            details["arguments"] = exchange.arguments
            if exchange.grant:
                target = call.target if call else exchange.target()
                with suppress(CallError):
                    target.variables()  # which reads the secrets
                details["arguments"] = target.secrets.redact(exchange.arguments)
