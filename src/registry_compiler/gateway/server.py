"""The MCP server: a caller's tools, its calls, and notice when the list changes."""

import asyncio
import logging
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import anyio
from mcp.server import NotificationOptions, Server, ServerRequestContext
from mcp.server.models import InitializationOptions
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from mcp.types import CallToolRequestParams, CallToolResult, InputRequiredResult, ListToolsResult, NotificationParams
from pydantic_core import to_json

from registry_compiler import __version__
from registry_compiler.executor.calls import Caller, Exchange, Gateway
from registry_compiler.executor.store import StoreError
from registry_compiler.gateway.confirmation import call_with_confirmation
from registry_compiler.runtime import Code
from registry_compiler.runtime.trust import place_of

log = logging.getLogger(__name__)

MAX_MESSAGE_BYTES = 4 << 20
MAX_CLIENTS = 10_000
_WATCH_SECONDS = 0.1


class McpServer(Server[Any]):
    """`caller_of` says who sent a request."""

    def __init__(self, gateway: Gateway, caller_of: Callable[[ServerRequestContext], Caller]) -> None:
        self._gateway, self._caller_of = gateway, caller_of
        self._changes = InMemorySubscriptionBus()
        # When a tool that some client was shown stops being served, with no new manifest.
        self._deadlines: set[datetime] = set()
        self._told: set[int] = set()
        super().__init__(
            "registry-compiler",
            version=__version__,
            on_list_tools=self._list,
            on_call_tool=self._call,
            on_subscriptions_listen=ListenHandler(self._changes, max_subscriptions=MAX_CLIENTS),
            # Only the body's arguments are judged and passed on, so their copies in headers need no check.
            get_tool_input_schema=lambda name: None,
        )
        self.middleware.clear()  # the SDK's tracing, for which `serve` sets up no exporter
        self.add_notification_handler("notifications/initialized", NotificationParams, self._tell_of_changes)

    def create_initialization_options(self, *args: Any, **kwargs: Any) -> InitializationOptions:
        return super().create_initialization_options(NotificationOptions(tools_changed=True))

    async def watch(self) -> None:
        """Tell clients whenever the manifest in force changes, or time takes a tool away."""
        registry = self._gateway.registry
        header = registry.header
        while True:
            await anyio.sleep(_WATCH_SECONDS)
            now = datetime.now(UTC)
            due = {moment for moment in self._deadlines if moment <= now}
            if registry.header is not header:
                header = registry.header
                log.info("the manifest in force is now %s", place_of(header))
            elif not due:
                continue
            self._deadlines -= due
            await self._changes.publish(ToolsListChanged())

    async def _tell_of_changes(self, context: ServerRequestContext, params: NotificationParams) -> None:
        """For the handshake protocol, which has no subscriptions. It runs until its session ends."""
        session = id(context.session.client_params)
        if session in self._told:
            return
        self._told.add(session)
        changed = asyncio.Event()
        unsubscribe = self._changes.subscribe(lambda event: changed.set())
        try:
            while await changed.wait():
                changed.clear()
                await context.session.send_tool_list_changed()
        finally:
            unsubscribe()
            self._told.remove(session)

    async def _list(self, context: ServerRequestContext, params: object) -> ListToolsResult:
        caller, registry = self._caller_of(context), self._gateway.registry
        offers = await anyio.to_thread.run_sync(self._gateway.offers, caller)
        self._deadlines.update(
            filter(None, (m for offer in offers for m in (offer.sunset_at, registry.header.expires_at)))
        )
        tools = [offer.as_mcp() for offer in offers]
        return ListToolsResult.model_validate({"tools": tools, "cacheScope": "private", "ttlMs": 0})

    async def _call(
        self, context: ServerRequestContext, params: CallToolRequestParams
    ) -> CallToolResult | InputRequiredResult:
        caller = self._caller_of(context)
        tool, operation = self._gateway.registry.resolve(caller.org, params.name)
        exchange = Exchange(caller, tool, operation, params.arguments or {})
        try:
            if len(to_json(exchange.arguments)) > MAX_MESSAGE_BYTES:
                reason = f"the arguments are larger than {MAX_MESSAGE_BYTES >> 20} MiB"
                await self._gateway.refuse(exchange, Code.INVALID_ARGUMENTS, reason)
            elif question := await call_with_confirmation(self._gateway, exchange, context, params):
                return question
        except StoreError as error:
            self._gateway.store_failed(exchange, error)
        return exchange.answer()
