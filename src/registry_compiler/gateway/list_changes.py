"""Telling clients that their list of tools has changed, in either protocol generation."""

import asyncio
import logging
from collections.abc import Callable
from contextvars import ContextVar
from datetime import datetime

import anyio
from mcp.server import ServerRequestContext
from mcp.server.subscriptions import ListenHandler, ServerEvent, ToolsListChanged
from mcp.types import NotificationParams, SubscriptionsListenRequestParams, SubscriptionsListenResult

from registry_compiler.executor.exchange import Caller
from registry_compiler.runtime import Registry
from registry_compiler.runtime.registry import next_change, time_of
from registry_compiler.runtime.trust import place_of

log = logging.getLogger(__name__)

Listener = Callable[[ServerEvent], None]

_WATCH_SECONDS = 0.1
# The SDK subscribes on a client's behalf, and does not say whose.
_subscribing_org: ContextVar[str] = ContextVar("subscribing_org")


class ListChanges:
    """It is also the SDK's subscription bus."""

    def __init__(self, registry: Registry, caller_of: Callable[[ServerRequestContext], Caller], most: int) -> None:
        self._registry, self._caller_of = registry, caller_of
        self._listeners: dict[Listener, str] = {}
        # Organisation → when an expiry or a sunset next changes its list.
        self._next_changes: dict[str, datetime | None] = {}
        self._told_sessions: set[int] = set()
        self._subscriptions = ListenHandler(self, max_subscriptions=most)

    async def listen(
        self, context: ServerRequestContext, params: SubscriptionsListenRequestParams
    ) -> SubscriptionsListenResult:
        await self._follow(context)
        return await self._subscriptions(context, params)

    async def tell_session(self, context: ServerRequestContext, params: NotificationParams) -> None:
        """For the handshake protocol, which has no subscriptions. It runs until its session ends."""
        session = id(context.session.client_params)
        if session in self._told_sessions:
            return
        self._told_sessions.add(session)
        changed = asyncio.Event()
        _subscribing_org.set(self._caller_of(context).org)
        unsubscribe = self.subscribe(lambda event: changed.set())
        try:
            await self._follow(context)
            while await changed.wait():
                changed.clear()
                await context.session.send_tool_list_changed()
        finally:
            unsubscribe()
            self._told_sessions.remove(session)

    def close(self) -> None:
        self._subscriptions.close()

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        self._listeners[listener] = _subscribing_org.get()

        def unsubscribe() -> None:
            self._listeners.pop(listener, None)

        return unsubscribe

    async def publish(self, event: ServerEvent, orgs: set[str] | None = None) -> None:
        for listener, org in list(self._listeners.items()):
            if orgs is None or org in orgs:
                listener(event)

    async def watch(self) -> None:
        """Tell every client of a new manifest, and an organisation's clients when time alone changes its list."""
        header = self._registry.header
        while True:
            await anyio.sleep(_WATCH_SECONDS)
            now = time_of(self._registry)
            if self._registry.header is not header:
                header = self._registry.header
                log.info("the manifest in force is now %s", place_of(header))
                await self._look_ahead(set(self._next_changes), now)
                await self.publish(ToolsListChanged())
            elif due := {org for org, moment in self._next_changes.items() if moment and moment <= now}:
                await self._look_ahead(due, now)
                await self.publish(ToolsListChanged(), due)

    async def _follow(self, context: ServerRequestContext) -> None:
        org = self._caller_of(context).org
        _subscribing_org.set(org)
        if org not in self._next_changes:
            self._next_changes[org] = None
            with anyio.CancelScope(shield=True):
                await self._look_ahead({org}, time_of(self._registry))

    async def _look_ahead(self, orgs: set[str], now: datetime) -> None:
        header = self._registry.header
        found = await anyio.to_thread.run_sync(lambda: {org: next_change(self._registry, org, now) for org in orgs})
        # Otherwise `watch` is about to look again, and this would undo its work.
        if self._registry.header is header:
            self._next_changes |= found
