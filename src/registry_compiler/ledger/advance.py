"""The one function that moves the ledger."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from registry_compiler.changes.access import binding_changes
from registry_compiler.changes.change import BUMPS, Bump, Change, highest_bump
from registry_compiler.changes.tools import compare, contract_digest
from registry_compiler.ledger.history import EVERY_OPERATION, BindingHistory, MajorVersion, Step, ToolHistory
from registry_compiler.model.binding import Binding
from registry_compiler.model.manifest import Event
from registry_compiler.model.tool import PreviousVersion, Tool
from registry_compiler.source.secrets import mask_tokens

Compare = Callable[[Tool, Tool], list[Change]]

MAX_EVENTS = 100
MAX_REASONS = 5
MAX_CONTRACTS = 10


def advance(
    entry: ToolHistory,
    tool: Tool | None,
    bindings: Mapping[str, Binding],
    step: Step,
    *,
    closed: bool = False,
    compare: Compare = compare,
) -> ToolHistory:
    """`entry` after a snapshot that holds `tool` and `bindings`. `closed` says that the environment is gone.

    Dates that have passed take effect first, so no edit can revive a row. The same snapshot twice changes nothing.
    """
    entry = expire(entry, step.at)
    rows = _versioned(entry, tool, step, compare) if tool else list(entry.rows)
    if not rows:
        return entry
    newest = _newest_state(rows[-1], tool, step, closed)
    if entry.rows and newest.state == "disabled" and tool:
        newest = replace(newest, abrupt=entry.rows[-1].abrupt or entry.rows[-1].state == "active")
    older = [_older_state(row, newest, tool, step) for row in rows[:-1]]
    return expire(ToolHistory((*older, newest), _granted(entry.grants, bindings, step), removed=tool is None), step.at)


def expire(entry: ToolHistory, now: datetime) -> ToolHistory:
    """Retire the rows whose date has come. The result does not depend on how late that is noticed."""
    if not any(_is_due(row, now) for row in entry.rows):
        return entry
    rows = [
        _retire(row, row.sunset_at, "its sunset was reached") if row.sunset_at and _is_due(row, now) else row
        for row in entry.rows
    ]
    return replace(entry, rows=tuple(rows))


def _is_due(row: MajorVersion, now: datetime) -> bool:
    return row.sunset_at is not None and row.sunset_at <= now and not row.retired


def _retire(row: MajorVersion, at: datetime, reason: str) -> MajorVersion:
    moment = max(at, row.updated_at)
    return replace(
        row,
        tool=row.tool.model_copy(update={"operations": []}),
        digest=row.digest or contract_digest(row.tool),
        state="disabled",
        retired=True,
        sunset_at=at,
        updated_at=moment,
        history=(
            *row.history[1 - MAX_EVENTS :],
            Event(at=moment, version=row.number, state="disabled", reasons=[reason]),
        ),
    )


def _event(step: Step, version: str, state: str, reasons: Sequence[str]) -> Event:
    more = [f"and {len(reasons) - MAX_REASONS} more"] if len(reasons) > MAX_REASONS else []
    kept = [mask_tokens(reason)[:300] for reason in reasons[:MAX_REASONS]] + more
    return Event(at=step.at, version=version, state=state, commit=step.commit, author=step.author, reasons=kept)


def _noted(row: MajorVersion, step: Step, reasons: Sequence[str]) -> MajorVersion:
    event = _event(step, row.number, row.state, reasons)
    return replace(row, updated_at=step.at, history=(*row.history[1 - MAX_EVENTS :], event))


def _reasons(changes: Sequence[Change]) -> list[str]:
    ranked = sorted(changes, key=lambda change: -BUMPS.index(change.bump))
    return [f"{change.operation}: {change.message}" if change.operation else change.message for change in ranked]


def _bumped(version: tuple[int, int, int], bump: Bump) -> tuple[int, int, int]:
    major, minor, patch = version
    return {"major": (major + 1, 0, 0), "minor": (major, minor + 1, 0), "patch": (major, minor, patch + 1)}[bump]


def _versioned(entry: ToolHistory, tool: Tool, step: Step, compare: Compare) -> list[MajorVersion]:
    if not entry.rows:
        return [_first_row(tool, step)]
    *older, last = entry.rows
    if last.retired:
        if tool.state != "active" and not entry.removed:
            return [*older, last]
        return [*older, last, _next_major(last, tool, step, (EVERY_OPERATION,), ["it returned after its sunset"])]
    changes = compare(last.tool, tool)
    bump = highest_bump(changes)
    if bump == "none":
        return [*older, last if last.tool is tool else replace(last, tool=tool)]
    if bump != "major":
        contracts = last.contracts
        if any(change.operation and change.bump == "minor" and not change.access for change in changes):
            earlier = [*contracts.items(), (last.number, last.digest or contract_digest(last.tool))]
            contracts = dict(earlier[-MAX_CONTRACTS:])
        row = replace(last, tool=tool, version=_bumped(last.version, bump), digest=None, contracts=contracts)
        return [*older, _noted(row, step, _reasons(changes))]
    broke = tuple(sorted({change.operation or EVERY_OPERATION for change in changes if change.bump == "major"}))
    return [*older, _superseded(last, tool, step), _next_major(last, tool, step, broke, _reasons(changes))]


def _first_row(tool: Tool, step: Step) -> MajorVersion:
    row = MajorVersion(tool, (1, 0, 0), step.at, step.at, step.author)
    if adopted := tool.adopted:
        major, minor, patch = map(int, (adopted.version or "1.0.0").split("."))
        born = (adopted.created_at or step.at, step.at, adopted.created_by or step.author)
        row = MajorVersion(tool, (major, minor, patch), *born, adopted_id=adopted.id)
    return _noted(row, step, ["it was adopted from an earlier system" if adopted else "it is new"])


def _next_major(last: MajorVersion, tool: Tool, step: Step, broke: tuple[str, ...], reasons: list[str]) -> MajorVersion:
    row = MajorVersion(tool, _bumped(last.version, "major"), step.at, step.at, step.author, broke=broke)
    if not last.retired and tool.state != "active":
        # The tool's own window is running, and a break does not restart it.
        row = replace(row, deprecated_at=last.deprecated_at, window_end=last.window_end, sunset_at=last.sunset_at)
    return _noted(row, step, reasons)


def _superseded(row: MajorVersion, tool: Tool, step: Step) -> MajorVersion:
    reason = f"{row.major + 1}.0.0 replaced it"
    row = replace(row, deprecated_at=row.deprecated_at or step.at)
    if "disabled" in (row.state, tool.state):
        return _retire(row, step.at, f"{reason} while it was disabled")
    overlay = tool.previous_versions.get(str(row.major))
    end = row.sunset_at or step.at + timedelta(days=step.window_days)
    sunset = (overlay and overlay.sunset) or end
    return _noted(replace(row, state="deprecated", window_end=end, sunset_at=sunset, overlay=overlay), step, [reason])


def _newest_state(row: MajorVersion, tool: Tool | None, step: Step, closed: bool) -> MajorVersion:
    if row.retired or (tool and tool.state == row.state == "active" and tool.state_reason == row.state_reason):
        return row
    if tool and tool.state == "active":
        moved = replace(row, state="active", deprecated_at=None, window_end=None, sunset_at=None, abrupt=False)
    elif tool and tool.state == "disabled":
        moved = replace(row, state="disabled")
    else:
        end = row.window_end or step.at + timedelta(days=step.window_days)
        moved = replace(
            row,
            state="disabled" if tool is None and (closed or row.state == "disabled") else "deprecated",
            deprecated_at=row.deprecated_at or step.at,
            window_end=end,
            sunset_at=(tool.sunset if tool else row.sunset_at) or end,
            abrupt=False,
        )
    gone = "its environment was removed" if closed else "it was removed from the environment"
    reason = tool.state_reason if tool else row.state_reason
    return _moved(row, replace(moved, state_reason=reason), step, reason if tool else gone)


def _older_state(row: MajorVersion, newest: MajorVersion, tool: Tool | None, step: Step) -> MajorVersion:
    if row.retired:
        return row
    overlay = tool.previous_versions.get(str(row.major)) if tool else row.overlay
    asked, before = overlay or PreviousVersion(), row.overlay or PreviousVersion()
    if asked.wiring() != before.wiring():
        row = _noted(
            replace(row, version=_bumped(row.version, "minor")), step, ["previous_versions changed its wiring"]
        )
    killed = newest.state == "disabled"
    moved = replace(
        row,
        overlay=overlay,
        state="disabled" if killed or asked.state == "disabled" else "deprecated",
        state_reason=newest.state_reason if killed else asked.state_reason,
        sunset_at=min(date for date in (asked.sunset or row.window_end, newest.sunset_at) if date),
    )
    return _moved(row, moved, step, moved.state_reason)


def _moved(old: MajorVersion, new: MajorVersion, step: Step, reason: str | None) -> MajorVersion:
    if (old.state, old.sunset_at) == (new.state, new.sunset_at):
        return new
    until = f"its sunset is {new.sunset_at:%Y-%m-%d}" if new.sunset_at and new.sunset_at != old.sunset_at else None
    return _noted(new, step, [text for text in (reason, until) if text] or [f"it is {new.state}"])


def _granted(
    grants: dict[str, BindingHistory], bindings: Mapping[str, Binding], step: Step
) -> dict[str, BindingHistory]:
    granted = dict(grants)
    for key in grants.keys() | bindings.keys():
        grant, binding = grants.get(key, _NO_GRANT), bindings.get(key)
        if grant.binding is not binding and grant.binding != binding:
            revision = grant.revision + 1
            reasons = [change.message for change in binding_changes(grant.binding, binding)]
            event = _event(step, str(revision), "active" if binding else "removed", reasons)
            granted[key] = BindingHistory(binding, revision, (*grant.history[1 - MAX_EVENTS :], event))
    return granted


_NO_GRANT = BindingHistory(None, 0, ())
