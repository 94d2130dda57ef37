"""The MCP server: a caller's tools, and its calls."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import anyio
from mcp.server import NotificationOptions, Server, ServerRequestContext
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.models import InitializationOptions
from mcp.types import CallToolRequestParams, CallToolResult, InputRequiredResult, ListToolsResult, NotificationParams
from pydantic_core import to_json

from registry_compiler import __version__
from registry_compiler.executor.exchange import Caller, Exchange
from registry_compiler.executor.pipeline import STORE_UNAVAILABLE, Pipeline
from registry_compiler.executor.shares import Holder, Shares
from registry_compiler.executor.store.database import StoreError
from registry_compiler.gateway.confirmation import Confirmations
from registry_compiler.gateway.intake import keeping_leases, received_for
from registry_compiler.gateway.inventory import Inventory
from registry_compiler.gateway.list_changes import ListChanges
from registry_compiler.gateway.result_memory import MAX_RESULTS_BYTES, ResultMemory
from registry_compiler.gateway.tokens import caller_of
from registry_compiler.gateway.tracing import callers_trace
from registry_compiler.model.diagnostics import printable
from registry_compiler.runtime import Code
from registry_compiler.runtime.offer import META, offer_of, takes_any_result

log = logging.getLogger(__name__)

MAX_CLIENTS = 4096
LISTING_THREADS = 4
REMEMBERED_SCHEMAS = 4096


@dataclass(frozen=True)
class McpOptions:
    confirm_scope: str | None = None
    """Its holder may assert that the user confirmed a call."""
    step_up: bool = False
    """List tools whatever their scopes, since a client can ask for more when it calls one."""
    stateless: bool = False


class McpServer(Server[Any]):
    """`caller_of` says who sent a request."""

    def __init__(
        self,
        pipeline: Pipeline,
        inventory: Inventory,
        caller_of: Callable[[ServerRequestContext], Caller],
        options: McpOptions,
    ) -> None:
        self.pipeline, self.inventory, self.options, self._caller_of = pipeline, inventory, options, caller_of
        self.clients = Shares("sessions and subscriptions", MAX_CLIENTS)
        self.changes = ListChanges(pipeline.registry, caller_of, self.clients)
        self._listing = Shares("threads that list tools", LISTING_THREADS)
        self._results = Shares("memory for results", MAX_RESULTS_BYTES)
        self._confirmations = Confirmations(pipeline)
        # The listed schemas that name headers, and None for the others, of the manifest that they came from.
        self._schemas: dict[tuple[str, str, str | None, str, datetime], Any] = {}
        self._schemas_of = pipeline.registry.header
        super().__init__(
            "registry-compiler",
            version=__version__,
            on_list_tools=self._list,
            on_call_tool=self._call,
            on_subscriptions_listen=self.changes.listen,
            get_tool_input_schema=self._schema_for_headers,
        )
        self.middleware.clear()  # the SDK's tracing; the executor makes each call's span
        if not options.stateless:
            self.add_notification_handler("notifications/initialized", NotificationParams, self.changes.tell_session)

    def create_initialization_options(self, *args: Any, **kwargs: Any) -> InitializationOptions:
        return super().create_initialization_options(NotificationOptions(tools_changed=not self.options.stateless))

    async def drain(self) -> None:
        """End every request that would otherwise stay open: questions to users, calls, and subscriptions."""
        self._confirmations.withdraw()
        await self.pipeline.drain()
        self.changes.close()

    async def _list(self, context: ServerRequestContext, params: object) -> ListToolsResult:
        caller = self._caller_of(context)
        self.changes.follow(context, caller)
        if self.options.step_up:
            caller = replace(caller, scopes=caller.scopes | self.inventory.scopes)
        with keeping_leases(context), await self._listing.wait_for(Holder(caller.org, caller.name)):
            offers = await anyio.to_thread.run_sync(self.pipeline.offers, caller)
        tools = [offer.as_mcp(protocol_version=context.protocol_version) for offer in offers]
        return ListToolsResult.model_validate({"tools": tools, "cacheScope": "private", "ttlMs": 0})

    def _schema_for_headers(self, name: str) -> Any:
        """The SDK holds an HTTP request's `Mcp-Param-*` headers against the schema that this caller is shown."""
        token, registry = get_access_token(), self.pipeline.registry
        if token is None:
            return None
        caller = caller_of(token)
        exchange = self.pipeline.exchange_for(caller, name)
        decision = self.pipeline.preview(exchange)
        permission = exchange.permission
        if permission is None or decision.code is Code.MISSING_SCOPE:
            return None
        if self._schemas_of is not registry.header or len(self._schemas) >= REMEMBERED_SCHEMAS:
            self._schemas_of, self._schemas = registry.header, {}
        key = (*caller.list_key, permission.operation.wire_name, permission.terms.since)
        if key not in self._schemas:
            schema = offer_of(permission).as_mcp()["inputSchema"]
            self._schemas[key] = schema if b"x-mcp-header" in to_json(schema) else None
        return self._schemas[key]

    async def _call(
        self, context: ServerRequestContext, params: CallToolRequestParams
    ) -> CallToolResult | InputRequiredResult:
        exchange, received = self._exchange(context, params), received_for(context)
        if memory := received and ResultMemory(self._results, received.request):
            exchange.hold_result = memory.hold
        with keeping_leases(context), callers_trace(context):
            try:
                if question := await self._confirmations.call(exchange, context, params):
                    return question
            except StoreError as error:
                log.error("%s", printable(str(error)))
                await self.pipeline.refuse(exchange, STORE_UNAVAILABLE)
            if memory:
                await memory.wait_for_room()
        return _answer(exchange, context.protocol_version)

    def _exchange(self, context: ServerRequestContext, params: CallToolRequestParams) -> Exchange:
        caller = self._caller_of(context)
        self.changes.follow(context, caller)
        meta: Any = context.meta or {}
        exchange = self.pipeline.exchange_for(caller, params.name, params.arguments or {})
        if meta.get(META + "confirmed") is True and self.options.confirm_scope in caller.scopes:
            exchange.confirmed, exchange.confirmed_by_scope = True, self.options.confirm_scope
        if (request_id := meta.get(META + "request_id")) is not None:
            exchange.named_request = str(request_id)
        if meta.get("progress_token") is not None:
            exchange.on_progress = context.session.report_progress
        return exchange


def _answer(exchange: Exchange, protocol_version: str) -> CallToolResult:
    facts, answer = exchange.facts(), exchange.answer()
    if exchange.decision is not None:
        facts |= {"version": exchange.decision.version, "deprecation": exchange.decision.deprecation}
    answer.meta = (answer.meta or {}) | {META + name: value for name, value in facts.items() if value}
    if not (isinstance(answer.structured_content, dict) or takes_any_result(protocol_version)):
        answer.structured_content = None  # the text holds the same
    return answer
