"""The database that holds approvals, rate windows, tickets and the audit log: SQLite, or PostgreSQL for replicas.

Times are seconds since 1970. Every table has `expires_at`, after which `prune` deletes the row.
"""

import math
import os
import sqlite3
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa
from sqlalchemy.exc import SQLAlchemyError

from registry_compiler.diagnostics import RegistryError

VERSION = 1
WAIT_SECONDS = 5
_DISTRUST_SECONDS = 60
_PRUNE_BATCH = 1000

_metadata = sa.MetaData()


def _text(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text) for name in names]


def _table(name: str, *columns: sa.Column[Any] | sa.Index) -> sa.Table:
    expiry = sa.Column("expires_at", sa.Double, nullable=False, index=True)
    return sa.Table(f"gateway_{name}", _metadata, expiry, *columns)


_CALL = ("registry", "environment", "org", "caller", "tool", "version", "operation")
_versions = sa.Table("gateway_version", _metadata, sa.Column("version", sa.Integer, nullable=False))
approvals = _table(
    "approvals",
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("digest", sa.Text, nullable=False, index=True),
    sa.Column("requested_at", sa.Double, nullable=False),
    *_text(*_CALL, "risk_level", "arguments", "state", "decided_by", "note", "audit_policy"),
)
audit = _table(
    "audit",
    sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("at", sa.Double, nullable=False, index=True),
    sa.Column("duration_ms", sa.BigInteger),
    *_text(*_CALL, "code", "request_id", "decided_by", "details"),
)
rate_calls = _table("rate_calls", *_text("key"), sa.Index("gateway_rate_calls_by_key", "key", "expires_at"))
tickets = _table("tickets", sa.Column("key", sa.Text, primary_key=True), *_text("state"))


class StoreError(RegistryError):
    """The store could not be read or written."""


def state_folder() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state", "registry-compiler")


class Store:
    """`place` is a file's path or a `postgresql://` URL. Only the gateway creates a store that is missing."""

    def __init__(self, place: str | None, *, create: bool = False) -> None:
        place = place or str(state_folder() / "gateway.db")
        self._postgres = "://" in place and not place.startswith("sqlite:///")
        if self._postgres:
            self._engine = _postgres(place)
            self.name = self._engine.url.set(drivername="postgresql", query={}).render_as_string()
        else:
            self.name = place.removeprefix("sqlite:///")
            self._engine = _sqlite(Path(self.name).expanduser(), create)
        self._failed_at = -math.inf
        self._turn = threading.Lock()
        self._kept: sa.Connection | None = None
        self._check_version(create)

    @property
    def is_prompt(self) -> bool:
        """Whether to expect an answer in less time than handing the work to a thread would take."""
        return not self._postgres and time.monotonic() > self._failed_at + _DISTRUST_SECONDS

    def _check_version(self, create: bool) -> None:
        with self.transaction(lock="version") as database:
            if not sa.inspect(database).has_table(_versions.name):
                if not create:
                    raise _missing(self.name)
                _metadata.create_all(database)
                database.execute(_versions.insert(), {"version": VERSION})
            found = database.scalar(sa.select(_versions.c.version))
        if found != VERSION:
            message = f"the store {self.name} has version {found}, and this program reads version {VERSION}"
            raise StoreError(message, "upgrade registry-compiler, or use another --store")

    @contextmanager
    def transaction(self, *, lock: str | None = None, durable: bool = True) -> Iterator[sa.Connection]:
        """Transactions with the same `lock` run one after another, across processes.

        Every commit survives the end of this process. One that is not `durable` may be lost if the machine fails.
        """
        try:
            with self._connection() as database, database.begin():
                if not self._postgres:
                    if database.info.get("durable") != durable:
                        database.exec_driver_sql(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                        database.info["durable"] = durable
                    if lock:
                        database.exec_driver_sql("BEGIN IMMEDIATE")
                elif lock:
                    database.execute(sa.select(sa.func.pg_advisory_xact_lock(zlib.crc32(lock.encode()))))
                yield database
        except SQLAlchemyError as error:
            self._failed_at = time.monotonic()
            cause = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
            raise StoreError(f"the store {self.name} failed: {cause}", "check --store and its database") from None

    @contextmanager
    def _connection(self) -> Iterator[sa.Connection]:
        """SQLite has one writer at a time, so threads queue for one connection instead of polling the file's lock."""
        if self._postgres:
            with self._engine.connect() as connection:
                yield connection
            return
        if not self._turn.acquire(timeout=WAIT_SECONDS):
            raise SQLAlchemyError("it is busy")
        try:
            self._kept = self._kept or self._engine.connect()
            yield self._kept
        finally:
            self._turn.release()

    def prune(self) -> None:
        """In small steps, since calls wait while SQLite is written."""
        for table in (approvals, audit, rate_calls, tickets):
            due = sa.select(table.c.expires_at).where(table.c.expires_at <= time.time()).limit(_PRUNE_BATCH)
            while True:
                with self.transaction(lock="prune", durable=False) as database:
                    if not database.execute(table.delete().where(table.c.expires_at.in_(due))).rowcount:
                        break
                time.sleep(0.01)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._kept:
            self._kept.close()
        self._engine.dispose()


def _missing(name: str) -> StoreError:
    return StoreError(f"there is no store at {name}", "pass the --store that `serve` uses")


def _sqlite(path: Path, create: bool) -> sa.Engine:
    if create:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        # It holds calls' arguments. SQLite gives its journal the same mode.
        path.touch(mode=0o600)
    elif not path.exists():
        raise _missing(str(path))
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(path.absolute())),
        connect_args={"timeout": WAIT_SECONDS, "isolation_level": None},
        hide_parameters=True,
    )

    @sa.event.listens_for(engine, "connect")
    def use_log(connection: Any, record: object) -> None:
        # SQLite does not wait for the lock that this needs, and another process that holds it is doing the same.
        with suppress(sqlite3.OperationalError):
            connection.execute("PRAGMA journal_mode = WAL")

    return engine


def _postgres(url: str) -> sa.Engine:
    scheme, _, rest = url.partition("://")
    try:
        if scheme not in ("postgres", "postgresql", "postgresql+psycopg"):
            raise ValueError(scheme)
        parsed = sa.make_url(f"postgresql+psycopg://{rest}")
        waits = {"connect_timeout": str(WAIT_SECONDS), "options": f"-c statement_timeout={2 * WAIT_SECONDS}s"}
        waits["tcp_user_timeout"] = str(3000 * WAIT_SECONDS)
        return sa.create_engine(
            parsed.set(query=waits | dict(parsed.query)),
            isolation_level="READ COMMITTED",  # so that a statement after a lock sees what its last holder wrote
            pool_pre_ping=True,
            pool_timeout=WAIT_SECONDS,
            hide_parameters=True,
        )
    except ImportError:
        raise StoreError("PostgreSQL's driver is not installed", "pip install 'registry-compiler[postgres]'") from None
    except (ValueError, SQLAlchemyError):
        raise StoreError(
            "--store is neither a path nor a PostgreSQL URL", "write postgresql://user@host/name"
        ) from None
