"""What changes in a runtime's answers, found by asking it everything. It uses nothing of `permissions` or `plan`."""

import json
import tempfile
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import product
from pathlib import Path
from typing import NamedTuple

import jsonschema_rs

from support.publisher import Publisher, envelope
from support.random_registries import CALLS, NAMES, SLUG

RISKS = ["READ_ONLY", "READ_SENSITIVE", "WRITE", "DESTRUCTIVE", "ADMINISTRATIVE", "EXTERNAL_SIDE_EFFECT"]
SCOPES = ["s", "t"]
_REACHED = ("ALLOWED", "APPROVAL_REQUIRED", "INVALID_ARGUMENTS", "ARGUMENTS_NOT_ALLOWED")
# The limit with which a call that is under none is counted.
_NO_LIMIT = 2**31 - 1


class Answers(NamedTuple):
    """How a runtime treats the calls to one operation. Calls are indices into CALLS."""

    major: int
    valid: frozenset
    allowed: dict
    """Each call that can be sent → the pairs of a rate limit and a budget under which it can."""
    without_expert: dict
    risk: int
    confirmation: bool
    scopes: frozenset
    secret: tuple
    exposure: frozenset
    fixed: str | None


class _FullLimiter:
    """Refuses every call, so that the runtime tries each grant that would pass it. Keeps each one's limits.

    Budgets up to `spent` are used up.
    """

    def __init__(self, spent):
        self.limits, self.budget, self.spent = set(), _NO_LIMIT, spent

    def add(self, key, amount, limit, now):
        if limit is not None and limit <= self.spent:
            return limit
        if amount > 0 and limit is not None and amount <= limit:
            self.budget = limit
        return Decimal(0)

    def take(self, key, limit, now):
        self.limits.add((limit, self.budget))
        self.budget = _NO_LIMIT
        return 1


class AskedRuntime:
    """The runtime on one payload, which it is given as a host would give it: signed, in a file."""

    def __init__(self, payload):
        self.payload = payload
        with tempfile.TemporaryDirectory() as folder:
            self.publisher = Publisher(Path(folder))
            self.publisher.path.write_bytes(envelope(payload))
            self.registry = self.publisher.load(environment=payload["environment"], refresh_every=None, state_dir=None)
        self.majors = {int(row["version"].split(".")[0]): row for row in payload["tools"]}
        self.listed = {row["name"]: row["labels"] for row in payload.get("orgs", ())}
        self.takes_unlisted = payload.get("unlisted_orgs", False)
        self.agents = [row["name"] for row in payload.get("agents", ())]
        self._answers = {}

    def inputs(self, org, labels=None):
        """All that the runtime reads to answer an organisation. Where this is equal, so is every answer."""
        if org in self.listed or not self.takes_unlisted:
            labels = self.listed.get(org)
        elif labels["plan"] not in self.payload["labels"]["plan"]:
            return None, None
        rows = [row for row in self.payload["bindings"] if row["org"] == org]
        rows += [row for row in self.payload.get("grants", ()) if _may_select(row, org, labels)]
        ignored = ("meta", "id", "environment", "revision", "to", "except")
        tools, held = (
            json.dumps([{key: row[key] for key in row if key not in ignored} for row in table])
            for table in (self.payload["tools"], rows)
        )
        credentials = [row["id"] for row in self.payload["credentials"] if row["org"] == org]
        region = (labels or {}).get("region")
        return (
            (tools, json.dumps(self.payload.get("agents"))),
            held,
            "org.labels" in held + tools and region,
            "org.name" in held and org,
            '"credential"' in held and (*credentials,),
        )

    def dates(self):
        entries = (*self.payload["bindings"], *self.payload.get("grants", ()))
        texts = [row["sunset_at"] for row in self.payload["tools"]] + [row.get("expires") for row in entries]
        return {datetime.fromisoformat(text) for text in texts if text}

    def decide(self, org, operation, arguments, major, now, approved=False, labels=None, limiter=None, agent=None):
        self.publisher.now = now
        caller = {"scopes": SCOPES, "approved": approved, "confirmed": True, "labels": labels, "limiter": limiter}
        caller |= {"agent": agent} if agent else {}
        return self.registry.authorize(org, SLUG, operation, arguments, major=major, dry_run=not limiter, **caller)

    def answers(self, org, labels, agent, operation, major, now):
        """None when the operation cannot be called. The agents that can call it get the same answers."""
        first = self.decide(org, operation, CALLS[0], major, now, labels=labels, agent=agent)
        if first.code not in _REACHED:
            return None
        key = org, repr(labels), operation, major, now
        if key not in self._answers:
            self._answers[key] = self._ask(first, org, labels, agent, major, now)
        answers = self._answers[key]
        # Without the label that an argument is fixed to, no call passes, whichever code refuses it.
        return None if answers.fixed == "" and not answers.allowed else answers

    def _ask(self, first, org, labels, agent, major, now):
        operation, entries = first.operation.name, first.tool.fixed_arguments or {}
        fixed = (entries.get("*", {}) | entries.get(operation, {})).get("region")
        is_valid = jsonschema_rs.validator_for(first.operation.input_schema).is_valid
        valid, limits = [index for index, call in enumerate(CALLS) if is_valid(call)], {True: {}, False: {}}
        # A call that leaves out a fixed argument is sent as the one that gives it.
        for index in (index for index in valid if "region" in CALLS[index] or not fixed):
            for approved in limits:
                limiter = _FullLimiter(0)
                # With no rate limit the first grant serves the call, so the others show only once its budget is spent.
                while limiter.spent < _NO_LIMIT:
                    code = self.decide(org, operation, CALLS[index], major, now, approved, labels, limiter, agent).code
                    if code not in ("ALLOWED", "RATE_LIMITED"):
                        break
                    limits[approved].setdefault(index, set()).update(limiter.limits or {(_NO_LIMIT, limiter.budget)})
                    limiter = _FullLimiter(limiter.budget)
                if index not in limits[approved]:
                    break
        return Answers(
            major=first.tool.major,
            valid=frozenset(valid),
            allowed=limits[True],
            without_expert=limits[False],
            risk=RISKS.index(first.operation.risk_level),
            confirmation=first.operation.requires_human_confirmation,
            scopes=first.tool.scopes_of(first.operation),
            secret=(first.binding.credentialRef, first.tool.endpoint),
            exposure=frozenset(first.tool.exposure_of(first.operation) or ()),
            fixed=fixed and fixed.replace("{org.labels.region}", self.listed.get(org, labels or {}).get("region", "")),
        )


def _may_select(grant, org, labels):
    to = grant["to"]
    if org in grant.get("except", ()) or isinstance(to, list):
        return org in to and org not in grant.get("except", ())
    if labels is None or to == "all":
        return labels is not None
    return all(any(value in labels.get(key, ()) for value in values) for key, values in to.items())


def moments(now, *runtimes):
    """Every time at which an answer could differ from the one before."""
    dates = {date for runtime in runtimes for date in runtime.dates() if date > now}
    return sorted({now, *dates})


def changed_answers(old, new, org, labels, now):
    """Each agent, operation and direction in which some call of an organisation fares differently, and those left open.

    A plan tells an edit to a schema as a version, unless a write takes more by it. So it is left open whether another
    call counts that only one side's schema takes. Fixing an argument counts by itself, whatever the other terms say.

    As the plan's contract says, a new major is held against the one that served before, and its schema break and the
    migration window of the major that it replaces are left to be told as a break.
    """
    added = new.majors.keys() - old.majors.keys()
    replaced = max(old.majors) if added and old.majors else None
    window = None
    if replaced is not None and not old.majors[replaced]["sunset_at"] and new.majors[replaced]["sunset_at"]:
        window = datetime.fromisoformat(new.majors[replaced]["sunset_at"])
    live = [None, *(major for side in (old, new) for major, row in side.majors.items() if row["state"] != "disabled")]
    found, left_open = set(), set()
    has_other_rows = old.inputs(org, labels)[1:] != new.inputs(org, labels)[1:]
    agents = sorted({*old.agents, *new.agents, "default"}) if old.agents or new.agents else [None]
    for agent, operation, major in product(agents, NAMES, dict.fromkeys(live)):
        for moment in moments(now, old, new):
            before = old.answers(org, labels, agent, operation, None if major in added else major, moment)
            after = new.answers(org, labels, agent, operation, major, moment)
            if after is None and before is not None:
                is_window = window and now < window <= moment and before.major == replaced
                until_then = is_window and new.answers(
                    org, labels, agent, operation, major, window - timedelta(seconds=1)
                )
                if major in added or (until_then and until_then.major == replaced):
                    continue
            is_break = before and after and before.major == replaced and after.major in added
            moved = before and after and major is None and before.major != after.major and not is_break
            found |= {(agent, operation, direction) for direction in _directions(before, after, moved)}
            if before and after and (has_other_rows or before[4:] != after[4:] or before.major != after.major):
                sides = ("widened", after, before), ("narrowed", before, after)
                left_open |= {
                    (agent, operation, name) for name, one, other in sides if one.allowed.keys() - other.valid
                }
            if before and after and (after.valid - before.valid or (before.fixed and before.fixed != after.fixed)):
                left_open.add((agent, operation, "widened"))
            if before and after and after.fixed and before.fixed != after.fixed:
                left_open.add((agent, operation, "narrowed"))
    return found, left_open


def _directions(before, after, schemas_count):
    if before is None or after is None:
        return {"widened"} if after else {"narrowed"} if before else set()
    is_write = max(before.risk, after.risk) >= RISKS.index("WRITE")
    widened = _allows_more(after, before, schemas_count) or (after.allowed and before.secret != after.secret)
    widened = widened or (is_write and after.allowed.keys() - before.valid)
    # Callers leave a fixed argument out, so they lose nothing when it gets another value.
    is_refixed = before.fixed and after.fixed and before.fixed != after.fixed
    narrowed = _allows_more(before, after, schemas_count) and not is_refixed
    return {name for name, holds in (("widened", widened), ("narrowed", narrowed)) if holds}


def _allows_more(first, second, schemas_count):
    def has_higher_limit(ours, theirs):
        return any(
            not any(rate <= other[0] and budget <= other[1] for other in theirs.get(index, ()))
            for index, limits in ours.items()
            if index in second.valid
            for rate, budget in limits
        )

    is_easier = first.risk < second.risk or first.confirmation < second.confirmation or second.scopes - first.scopes
    return bool(
        has_higher_limit(first.allowed, second.allowed)
        or has_higher_limit(first.without_expert, second.without_expert)
        or (schemas_count and first.valid - second.valid)
        or (first.allowed and (is_easier or second.exposure - first.exposure))
    )
