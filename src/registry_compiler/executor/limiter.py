"""Rate windows in the store, so that they hold across restarts and replicas."""

from datetime import datetime

import sqlalchemy as sa

from registry_compiler.executor.store import Store, rate_calls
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


class StoreLimiter:
    def __init__(self, store: Store) -> None:
        self._store = store

    def take(self, key: str, limit: int, now: datetime) -> float:
        moment = now.timestamp()
        with self._store.transaction(lock=key, durable=False) as database:
            if ends := database.scalar(_BLOCKING, {"key": key, "now": moment, "skip": limit - 1}):
                return float(ends - moment)
            database.execute(_COUNT, {"key": key, "expires_at": moment + WINDOW_SECONDS})
            return 0
