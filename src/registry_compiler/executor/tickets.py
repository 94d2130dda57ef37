"""Things that may happen once, whichever replica sees them: a webhook's delivery, or the answer to a question."""

import time

import sqlalchemy as sa

from registry_compiler.executor.store import Store, tickets


def open_ticket(store: Store, key: str, seconds: float) -> str | None:
    """None if this opened it. Otherwise the state that it already has: `open` or `done`."""
    now = time.time()
    with store.transaction(lock=key) as database:
        state: str | None = database.scalar(
            sa.select(tickets.c.state).filter_by(key=key).where(tickets.c.expires_at > now)
        )
        if state is None:
            database.execute(tickets.delete().filter_by(key=key))
            database.execute(tickets.insert(), {"key": key, "state": "open", "expires_at": now + seconds})
        return state


def close_ticket(store: Store, key: str, remember_seconds: float = 0) -> bool:
    """Whether it was open. Unless it is remembered, it can be opened again at once."""
    now = time.time()
    still_open = tickets.update().filter_by(key=key, state="open").where(tickets.c.expires_at > now)
    closed = {"state": "done", "expires_at": now + remember_seconds if remember_seconds else 0}
    with store.transaction() as database:
        return database.execute(still_open, closed).rowcount == 1
