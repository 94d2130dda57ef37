"""Dividing a pool between organisations and their callers, so that none of them can use it up.

An organisation gets more only while it holds less than is left, and a caller only while it holds less than half of
that. So one organisation reaches half of a pool, the next one half of the rest, and one caller a third. No share is set
aside in advance, and nothing is remembered of an organisation that holds nothing.
"""

import asyncio
import logging
import math
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

from registry_compiler.model.diagnostics import printable

log = logging.getLogger(__name__)

WARNING_SECONDS = 60
_State = Literal["busy", "idle", "released"]


class Holder(NamedTuple):
    org: str
    caller: str


@dataclass(eq=False)
class Lease:
    """What one holder has taken. It is busy at first, and within `with`, which may be entered by several tasks.

    When the last of them leaves, it is released. With `end` it stays, idle, until it is released or room is needed.
    """

    shares: "Shares"
    holder: Holder
    amount: int
    end: Callable[[], object] | None
    state: _State = "released"
    _users: int = 0
    kept: tuple["Lease", ...] = ()

    def __enter__(self) -> Self:
        self._users += 1
        if self.state == "idle" or self.end is None:
            self.shares.move(self, "busy")
        return self

    def __exit__(self, *error: object) -> None:
        self._users -= 1
        if not self._users and self.state == "busy":
            self.shares.move(self, "idle" if self.end else "released")

    def release(self) -> None:
        self.shares.move(self, "released")

    def keep(self, *others: "Lease") -> None:
        """Hold other leases too, until this one is released."""
        for other in others:
            with other:
                if self.state != "released":
                    self.kept += (other.__enter__(),)


@dataclass
class _Account:
    """What is held of the pool, whose parts are organisations, or by an organisation, whose parts are callers."""

    held: int = 0
    busy: int = 0
    parts: dict[str, "_Account"] = field(default_factory=dict)
    idle: dict[Lease, None] = field(default_factory=dict)
    """A caller's idle leases, the least recently used first."""

    def part(self, name: str) -> "_Account":
        return self.parts.get(name) or _Account()

    def first_to_end(self) -> Lease | None:
        """The longest idle lease of whoever holds most."""
        with_idle = (part for part in self.parts.values() if part.held > part.busy)
        largest = max(with_idle, key=lambda part: part.held, default=None)
        return largest.first_to_end() if largest else next(iter(self.idle), None)


class Shares:
    """A pool of `size`, for one event loop. `name` says in the log what it holds."""

    def __init__(self, name: str, size: int) -> None:
        self._name, self._size = name, size
        self._pool = _Account()
        self._waiting: dict[Holder, deque[tuple[int, asyncio.Future[Lease]]]] = {}
        self._warned_at = -math.inf

    @property
    def is_unused(self) -> bool:
        return not (self._pool.held or self._waiting)

    def take(self, holder: Holder, amount: int = 1, end: Callable[[], object] | None = None) -> Lease | None:
        """None if there is no room, even once idle leases have been ended. `end` ends what this lease stands for."""
        lease = self._take(holder, amount, end)
        if lease is None and time.monotonic() >= self._warned_at + WARNING_SECONDS:
            self._warned_at = time.monotonic()
            log.warning("%s", printable(f"warning: {holder.caller} of {holder.org} is past its share of {self._name}"))
        return lease

    async def wait_for(self, holder: Holder, amount: int = 1) -> Lease:
        """A lease, as soon as there is room. One holder's leases come in order, and holders take turns."""
        if holder not in self._waiting and (lease := self._take(holder, amount, None)):
            return lease
        turn: asyncio.Future[Lease] = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(holder, deque()).append((amount, turn))
        try:
            return await turn
        except asyncio.CancelledError:
            if turn.cancelled():
                self._serve([holder])
            else:
                turn.result().release()
            raise

    def move(self, lease: Lease, state: _State) -> None:
        """For `Lease`: keep the accounts true to its new state."""
        if state == lease.state:
            return
        held = lease.amount * ((state != "released") - (lease.state != "released"))
        busy = lease.amount * ((state == "busy") - (lease.state == "busy"))
        lease.state = state
        org = self._pool.parts[lease.holder.org] = self._pool.part(lease.holder.org)
        caller = org.parts[lease.holder.caller] = org.part(lease.holder.caller)
        for account in self._pool, org, caller:
            account.held += held
            account.busy += busy
        if state == "idle":
            caller.idle[lease] = None
        else:
            caller.idle.pop(lease, None)
        if not caller.held:
            del org.parts[lease.holder.caller]
        if not org.held:
            del self._pool.parts[lease.holder.org]
        if busy < 0 and self._waiting:
            self._serve(list(self._waiting))
        if lease.kept and state == "released":
            kept, lease.kept = lease.kept, ()
            for other in kept:
                other.__exit__()

    def _take(self, holder: Holder, amount: int, end: Callable[[], object] | None) -> Lease | None:
        while crowded := self._crowded(holder, amount):
            idle = crowded.first_to_end()
            if idle is None:
                return None
            assert idle.end
            idle.release()
            idle.end()
        lease = Lease(self, holder, amount, end)
        self.move(lease, "busy")
        return lease

    def _crowded(self, holder: Holder, amount: int) -> _Account | None:
        """The account that has no room. Others' idle leases count as left, and are ended only in a full pool."""
        org = self._pool.part(holder.org)
        caller = org.part(holder.caller)
        left = self._size - (self._pool.busy - org.busy) - org.held
        if 2 * caller.held + amount > left:
            return caller
        if org.held + amount > left:
            return org
        return self._pool if self._pool.held + amount > self._size else None

    def _serve(self, holders: Iterable[Holder]) -> None:
        for holder in holders:
            queue = self._waiting.get(holder, deque())
            while queue:
                amount, turn = queue[0]
                if not turn.cancelled():
                    if (lease := self._take(holder, amount, None)) is None:
                        break
                    turn.set_result(lease)
                    self._waiting[holder] = self._waiting.pop(holder)  # to the back of the line
                queue.popleft()
            if not queue:
                self._waiting.pop(holder, None)
