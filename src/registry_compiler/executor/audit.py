"""The audit log: one record for each call, refusal and expert's decision."""

import json
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from pydantic_core import to_json

from registry_compiler.diagnostics import printable
from registry_compiler.executor.store import Store, audit
from registry_compiler.model.base import format_time
from registry_compiler.model.guardrails import AuditPolicy
from registry_compiler.model.tool import slug_of

# The code of a write that has begun. It stays if the gateway dies before the outcome is known.
STARTED = "STARTED"
_PAGE = 500
_INSERT = audit.insert()


@dataclass(frozen=True)
class Subject:
    """Who called what."""

    registry: str
    environment: str
    org: str
    caller: str
    tool: str
    version: str | None = None
    operation: str | None = None

    def columns(self) -> dict[str, str | None]:
        # A refused caller chooses some of these, and PostgreSQL takes no NUL.
        return {name: value and printable(value[:256]) for name, value in vars(self).items()}


@dataclass
class Record:
    subject: Subject
    policy: AuditPolicy
    code: str = STARTED
    request_id: str | None = None
    decided_by: str | None = None
    duration_ms: int | None = None
    details: dict[str, Any] = field(default_factory=dict)
    at: float = field(default_factory=time.time)
    id: int | None = None

    def columns(self) -> dict[str, Any]:
        return self.subject.columns() | {
            "at": self.at,
            "expires_at": self.at + self.policy.retention_days * 86_400,
            "code": self.code,
            "request_id": self.request_id,
            "decided_by": self.decided_by,
            "duration_ms": self.duration_ms,
            "details": to_json(self.details, inf_nan_mode="strings").decode(),
        }


def write(store: Store, record: Record, durable: bool) -> None:
    """Add the record, or complete it if it was added as STARTED."""
    with store.transaction(durable=durable) as database:
        if record.id is not None:
            database.execute(audit.update().where(audit.c.id == record.id), record.columns())
        else:
            record.id = add(database, record)


def add(database: sa.Connection, record: Record) -> int:
    key = database.execute(_INSERT, record.columns()).inserted_primary_key
    assert key is not None
    return int(key[0])


def search(
    store: Store, equal: Mapping[str, str | None], since: datetime | None, until: datetime | None, limit: int
) -> Iterator[dict[str, Any]]:
    """The newest `limit` records that match, newest first. One that is past its retention is never shown."""
    query = sa.select(audit).where(audit.c.expires_at > time.time()).order_by(audit.c.id.desc())
    wanted = {name: printable(value) for name, value in equal.items() if value is not None}
    if tool := wanted.pop("tool", None):
        # A call to a tool that is gone is recorded under the slug in its wire name.
        query = query.where(sa.func.replace(audit.c.tool, "-", "_") == slug_of(tool))
    query = query.filter_by(**wanted)
    query = query.where(audit.c.at >= since.timestamp()) if since else query
    query = query.where(audit.c.at < until.timestamp()) if until else query
    page = query
    while limit > 0:
        with store.transaction() as database:
            rows = database.execute(page.limit(min(limit, _PAGE))).mappings().all()
        for row in rows:
            fields = {name: row[name] for name in row if name not in ("at", "expires_at", "details")}
            yield {"at": as_time(row["at"])} | fields | json.loads(row["details"])
        if len(rows) < _PAGE:
            return
        limit, page = limit - len(rows), query.where(audit.c.id < rows[-1]["id"])


def as_time(seconds: float) -> str:
    return format_time(datetime.fromtimestamp(seconds, UTC))
