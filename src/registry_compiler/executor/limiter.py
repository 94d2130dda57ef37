"""Rate windows in the store, so that they hold across restarts and replicas."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from registry_compiler.executor.store import hold
from registry_compiler.executor.tables import rate_calls
from registry_compiler.runtime.limiter import WINDOW_SECONDS

# The call that must leave the window before another fits in it.
_BLOCKING = (
    sa.select(rate_calls.c.expires_at)
    .where(rate_calls.c.key == sa.bindparam("key"), rate_calls.c.expires_at > sa.bindparam("now"))
    .order_by(rate_calls.c.expires_at.desc())
    .offset(sa.bindparam("skip"))
    .limit(1)
)
_COUNT = rate_calls.insert()


@dataclass(frozen=True)
class RateClaim:
    """One call's claim on a binding's rate limit."""

    key: str
    limit: int
    moment: float

    def take(self, database: sa.Connection) -> float:
        """Count the call and return 0, or return the seconds until it would be counted."""
        hold(database, self.key)
        if ends := database.scalar(_BLOCKING, {"key": self.key, "now": self.moment, "skip": self.limit - 1}):
            return float(ends - self.moment)
        database.execute(_COUNT, {"key": self.key, "expires_at": self.moment + WINDOW_SECONDS})
        return 0


@dataclass
class DeferredLimiter:
    """Notes the claim that a decision makes, and answers `wait`.

    So the decision waits for no database, and the claim joins the transaction of the call's approval and record.
    """

    wait: float = 0
    claim: RateClaim | None = None

    def take(self, key: str, limit: int, now: datetime) -> float:
        self.claim = RateClaim(key, limit, now.timestamp())
        return self.wait
