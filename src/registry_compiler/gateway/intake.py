"""Reading a request within its sender's share of the open requests, and of the memory for their bodies."""

import math
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass

import anyio
from mcp.server import ServerRequestContext
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from registry_compiler.executor.pipeline import MAX_ARGUMENT_BYTES
from registry_compiler.executor.shares import Holder, Lease, Shares
from registry_compiler.gateway.tokens import caller_of
from registry_compiler.runtime import Code

MAX_REQUESTS = 1024
MAX_ARRIVING_BYTES = 48 << 20
MAX_PARSED_BYTES = 160 << 20
MAX_VALUES = 500_000
BODY_SECONDS = 30
# A body that takes less memory than this is covered by the request's own lease, and never waits behind large ones.
SMALL_BYTES = 64 << 10
# A body is copied as it is parsed, checked, recorded and sent on, and each of its values becomes an object.
_COPIES, BYTES_FOR_A_VALUE = 8, 100
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_SCOPE_KEY = "registry_compiler.received"


class NotTaken(Exception):
    """A request that is answered without being looked at."""

    def __init__(self, status: int, code: str, reason: str) -> None:
        self.status, self.code, self.reason = status, code, reason

    def response(self) -> JSONResponse:
        headers = {"Retry-After": "1"} if self.status == 429 else None
        return JSONResponse({"code": self.code, "reason": self.reason}, self.status, headers)


def past_share(what: str) -> NotTaken:
    reason = f"this caller or its organisation has too many {what}, so nothing ran; try again"
    return NotTaken(429, Code.RATE_LIMITED, reason)


@dataclass
class ReceivedRequest:
    """A request's body, and the leases that it holds."""

    body: bytes
    request: Lease
    memory: Lease | None
    session: Lease | None = None


class Intake:
    """With `divisor`, its pools are that many times smaller."""

    def __init__(self, name: str, divisor: int = 1) -> None:
        self._requests = Shares(f"open {name}", MAX_REQUESTS // divisor)
        self._arriving = Shares(f"memory for arriving {name}", MAX_ARRIVING_BYTES // divisor)
        self._parsed = Shares(f"memory for {name}", MAX_PARSED_BYTES // divisor)

    def before(self, app: ASGIApp) -> ASGIApp:
        """`app`, for requests whose token has been checked."""

        async def take(scope: Scope, receive: Receive, send: Send) -> None:
            caller = caller_of(scope["user"].access_token)
            try:
                async with self.read(Request(scope, receive), Holder(caller.org, caller.name)) as received:
                    scope[_SCOPE_KEY] = received
                    await app(scope, replaying(received.body, receive), _until_read(send))
            except NotTaken as refusal:
                await refusal.response()(scope, receive, send)

        return take

    @asynccontextmanager
    async def read(
        self, request: Request, holder: Holder, limit: int = MAX_ARGUMENT_BYTES
    ) -> AsyncIterator[ReceivedRequest]:
        """Raises NotTaken."""
        declared = limit if "transfer-encoding" in request.headers else int(request.headers.get("content-length", 0))
        if declared > limit:
            raise _too_large(limit)
        chunks = _chunks(request, limit)
        with ExitStack() as held:
            with ExitStack() as arriving, anyio.move_on_after(BODY_SECONDS) as reading:
                try:
                    lease = held.enter_context(_take(self._requests, holder, 1, "open requests"))
                    body = await self._body(chunks, holder, declared, arriving)
                except NotTaken:
                    # What has arrived would otherwise stay in memory for as long as the connection does.
                    async for _ in chunks:
                        pass
                    raise
                reading.deadline = math.inf
                if memory := await self._memory_for(holder, body):
                    held.enter_context(memory)
            if reading.cancelled_caught:
                raise _did_not_arrive()
            yield ReceivedRequest(body, lease, memory)

    @contextmanager
    def adopt(self, received: ReceivedRequest, holder: Holder) -> Iterator[None]:
        """Take over a request that another intake has read, now that its sender is known. Raises NotTaken."""
        with ExitStack() as held:
            held.enter_context(_take(self._requests, holder, 1, "open requests"))
            if received.memory:
                held.enter_context(_take(self._parsed, holder, received.memory.amount, "large requests"))
                received.memory.release()
            received.request.release()
            yield

    async def _body(self, chunks: AsyncIterator[bytes], holder: Holder, declared: int, arriving: ExitStack) -> bytes:
        body, lease = bytearray(), None
        try:
            async for chunk in chunks:
                body += chunk
                if lease is None and _COPIES * len(body) > SMALL_BYTES:
                    lease = arriving.enter_context(_take(self._arriving, holder, declared, "large requests"))
            return bytes(body)
        finally:
            body.clear()  # a refusal's traceback keeps it

    async def _memory_for(self, holder: Holder, body: bytes) -> Lease | None:
        size = _COPIES * len(body) + BYTES_FOR_A_VALUE * _count_values(body)
        if size <= SMALL_BYTES:
            return None
        with anyio.move_on_after(BODY_SECONDS):
            return await self._parsed.wait_for(holder, size)
        raise past_share("large requests")


def received_in(scope: Scope) -> ReceivedRequest:
    received: ReceivedRequest = scope[_SCOPE_KEY]
    return received


def received_for(context: ServerRequestContext) -> ReceivedRequest | None:
    """None unless the message came over HTTP."""
    return None if context.request is None else received_in(context.request.scope)


@contextmanager
def keeping_leases(context: ServerRequestContext) -> Iterator[None]:
    """In a session, work goes on when its HTTP request is closed, and must still count."""
    with ExitStack() as held:
        if received := received_for(context):
            for lease in filter(None, (received.request, received.memory, received.session)):
                held.enter_context(lease)
        yield


def replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


def _until_read(send: Send) -> Send:
    """The server holds a write back until the one before has left. So an unread answer keeps its request's leases."""
    size = 0

    async def send_and_wait(message: Message) -> None:
        nonlocal size
        size += len(message.get("body", b""))
        if size > SMALL_BYTES and not message.get("more_body"):
            await send({**message, "more_body": True})
            message = {"type": "http.response.body"}
        await send(message)

    return send_and_wait


def _take(shares: Shares, holder: Holder, amount: int, what: str) -> Lease:
    if lease := shares.take(holder, amount):
        return lease
    raise past_share(what)


async def _chunks(request: Request, limit: int) -> AsyncIterator[bytes]:
    size = 0
    try:
        async for chunk in request.stream():
            if (size := size + len(chunk)) > limit:
                raise _too_large(limit)
            yield chunk
    except ClientDisconnect:
        raise _did_not_arrive() from None


def _did_not_arrive() -> NotTaken:
    return NotTaken(408, Code.INVALID_ARGUMENTS, "the body did not arrive")


def _too_large(limit: int) -> NotTaken:
    return NotTaken(413, Code.INVALID_ARGUMENTS, f"the body is larger than {limit >> 20} MiB")


def count_marks(text: bytes) -> int:
    """How many characters of some JSON could each start a key or a value."""
    return sum(map(text.count, (b",", b":", b"[", b"{")))


def _count_values(body: bytes) -> int:
    """At least as many as the JSON holds, keys included, found without building them. Raises NotTaken."""
    # Leaving out the strings takes longer, and matters only where they are full of such marks.
    if (count := count_marks(body)) > MAX_VALUES and (
        count := count_marks(_STRING.sub(b"", body, MAX_VALUES))
    ) > MAX_VALUES:
        raise NotTaken(413, Code.INVALID_ARGUMENTS, f"the body holds more than {MAX_VALUES:,} keys and values")
    return count
