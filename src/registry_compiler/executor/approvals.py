"""Calls that wait for an expert. A request is pending, then approved or denied, and an approved one is used once."""

import hashlib
import json
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import sqlalchemy as sa

from registry_compiler.diagnostics import Refused, printable
from registry_compiler.executor import audit
from registry_compiler.executor.audit import Record, Subject, as_time
from registry_compiler.executor.store import Store, approvals
from registry_compiler.model.guardrails import AuditPolicy

MAX_PENDING = 100
_SHOWN = ("id", "state", *(field.name for field in fields(Subject)), "risk_level", "decided_by", "note")


@dataclass(frozen=True)
class ApprovalRequest:
    id: str
    state: str
    expires_at: float
    decided_by: str | None = None
    note: str | None = None


def digest_of(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def take_or_park(
    store: Store, record: Record, digest: str, risk: str, arguments: Mapping[str, Any], seconds: float
) -> ApprovalRequest | None:
    """The request for the call with this digest. If it comes back `approved`, it is now used, and by this caller alone.

    None when the caller has too many requests waiting.
    """
    who, now = record.subject.columns(), time.time()
    live = approvals.c.expires_at > now
    with store.transaction(lock=f"approvals {who['org']} {who['caller']}") as database:
        # The order of the states' names is also their precedence: approved, denied, pending.
        query = sa.select(approvals).where(live, approvals.c.digest == digest, approvals.c.state != "used")
        if row := database.execute(query.order_by(approvals.c.state)).first():
            if row.state == "approved":
                database.execute(approvals.update().where(approvals.c.id == row.id), {"state": "used"})
            return ApprovalRequest(row.id, row.state, row.expires_at, row.decided_by, row.note)
        waiting = sa.select(sa.func.count()).select_from(approvals).where(live)
        if (
            database.execute(waiting.filter_by(org=who["org"], caller=who["caller"], state="pending")).scalar_one()
            >= MAX_PENDING
        ):
            return None
        request = ApprovalRequest(secrets.token_hex(6), "pending", now + seconds)
        call = {"digest": digest, "risk_level": risk, "arguments": json.dumps(arguments), "requested_at": now}
        database.execute(
            approvals.insert(), who | vars(request) | call | {"audit_policy": record.policy.model_dump_json()}
        )
        return request


def give_back(store: Store, request_id: str) -> None:
    """Undo the use of an approval whose call certainly did not run."""
    with store.transaction() as database:
        database.execute(approvals.update().filter_by(id=request_id, state="used"), {"state": "approved"})


def decide(store: Store, request_id: str, state: str, expert: str, note: str | None) -> dict[str, Any]:
    """Approve or deny a request, and audit that. An approval that has not been used can still be denied."""
    expert, note = printable(expert.strip()), note and printable(note)
    this = approvals.c.id == printable(request_id.strip().lower())
    with store.transaction(lock="decide") as database:
        query = sa.select(approvals).where(this, approvals.c.expires_at > time.time()).with_for_update()
        row = database.execute(query).mappings().first()
        if row is None:
            raise Refused(
                f"there is no request {request_id}, or it has expired", "`approvals list` shows those that wait"
            )
        if row["state"] != "pending" and (row["state"], state) != ("approved", "denied"):
            raise Refused(
                f"request {row['id']} is already {row['state']}", "`approvals list --all` shows who decided it"
            )
        if state == "approved" and expert.casefold() == row["caller"].strip().casefold():
            raise Refused(
                f"{expert} made this call, and cannot approve it", "another expert must, naming themselves with --as"
            )
        decision = {"state": state, "decided_by": expert, "note": note}
        database.execute(approvals.update().where(this), decision)
        subject = Subject(**{field.name: row[field.name] for field in fields(Subject)})
        policy = AuditPolicy.model_validate_json(row["audit_policy"])
        audit.add(
            database, Record(subject, policy, state.upper(), row["id"], expert, details={"note": note} if note else {})
        )
        return _shown({**row, **decision})


def listed(store: Store, org: str | None, decided_too: bool) -> list[dict[str, Any]]:
    """Requests that have not expired, oldest first."""
    query = sa.select(approvals).where(approvals.c.expires_at > time.time()).order_by(approvals.c.requested_at)
    query = query if decided_too else query.filter_by(state="pending")
    with store.transaction() as database:
        return [_shown(row) for row in database.execute(query.filter_by(org=org) if org else query).mappings()]


def _shown(row: Mapping[Any, Any]) -> dict[str, Any]:
    times = {name: as_time(row[name]) for name in ("requested_at", "expires_at")}
    return {name: row[name] for name in _SHOWN} | times | {"arguments": json.loads(row["arguments"])}
