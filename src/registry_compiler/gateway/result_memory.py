"""Keeping large results within their caller's share of memory, until its client has read them."""

from collections.abc import Sequence
from dataclasses import dataclass

from mcp.types import CallToolResult
from pydantic_core import to_json

from registry_compiler.executor.adapters.interface import CallError
from registry_compiler.executor.shares import Lease, Shares
from registry_compiler.gateway.intake import BYTES_FOR_A_VALUE, SMALL_BYTES, count_marks
from registry_compiler.runtime import Code

MAX_RESULTS_BYTES = 192 << 20
# A result is copied as it becomes a message, and again as that is written.
_COPIES = 4


@dataclass
class ResultMemory:
    """The memory for the result of one call, which is held for as long as the lease of its `request`."""

    shares: Shares
    request: Lease
    _owed: int = 0

    def hold(self, result: CallToolResult, slots: Sequence[Lease]) -> None:
        """With no room it raises CallError, unless it can keep `slots`, and so hold up the caller's further calls."""
        text = to_json(result)
        size = _COPIES * len(text) + (BYTES_FOR_A_VALUE * count_marks(text) if result.structured_content else 0)
        if size <= SMALL_BYTES:
            return
        # However high a tool's own limit is, one result must fit in a caller's share.
        size = min(size, MAX_RESULTS_BYTES // 3)
        if lease := self.shares.take(self.request.holder, size):
            self.request.keep(lease)
        elif slots:
            self._owed = size
            self.request.keep(*slots)
        else:
            reason = "this caller or its organisation has too many large results unread, so this one was dropped"
            raise CallError(Code.RATE_LIMITED, f"{reason}; try again", retry_after=1)

    async def wait_for_room(self) -> None:
        """A result that was kept without room is not copied until there is some."""
        if self._owed:
            self.request.keep(await self.shares.wait_for(self.request.holder, self._owed))
