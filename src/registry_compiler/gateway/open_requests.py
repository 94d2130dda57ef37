"""The HTTP requests that are open, so that a shutdown can end them without losing an answer."""

import time
from collections.abc import Callable

import anyio
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# How long answers may take to leave, once the last call has ended.
FLUSH_SECONDS = 5
# A request that is on its way when its connection closes gets no answer, so we close in a pause between requests.
QUIET_SECONDS = 0.25
LONGEST_WAIT_FOR_QUIET_SECONDS = 2
_POLL_SECONDS = 0.02


class OpenRequests:
    """ASGI middleware."""

    def __init__(self, app: ASGIApp, is_draining: Callable[[], bool]) -> None:
        self._app, self._is_draining = app, is_draining
        self._methods: dict[anyio.CancelScope, str] = {}
        self._last_post = 0.0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_started = has_ended = False

        async def watch(message: Message) -> None:
            nonlocal has_started, has_ended
            if message["type"] == "http.response.start":
                has_started = True
                if self._is_draining():
                    message["headers"] = [*message.get("headers", ()), (b"connection", b"close")]
            else:
                has_ended = not message.get("more_body")
            await send(message)

        with anyio.CancelScope() as request:
            self._methods[request] = scope["method"]
            try:
                await self._app(scope, receive, watch)
            finally:
                if self._methods.pop(request) == "POST":
                    self._last_post = time.monotonic()
        if request.cancelled_caught and not has_started:
            await Response(status_code=503)(scope, receive, watch)
        elif request.cancelled_caught and not has_ended:
            await send({"type": "http.response.body", "body": b""})

    async def wait_for_quiet(self) -> None:
        with anyio.move_on_after(LONGEST_WAIT_FOR_QUIET_SECONDS):
            while self._has_post() or time.monotonic() < self._last_post + QUIET_SECONDS:
                await anyio.sleep(_POLL_SECONDS)

    async def end(self) -> None:
        """Let the answers out, and then end the streams on which clients wait for notices."""
        with anyio.move_on_after(FLUSH_SECONDS):
            while self._has_post():
                await anyio.sleep(_POLL_SECONDS)
        for request in self._methods:
            request.cancel()

    def _has_post(self) -> bool:
        return "POST" in self._methods.values()
