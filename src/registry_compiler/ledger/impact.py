"""What one step does to an entry, and to whom: the substance of a plan."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime

from registry_compiler.changes.access import binding_changes
from registry_compiler.changes.change import Access, Bump, Change, highest_bump
from registry_compiler.changes.guardrails import guardrail_changes
from registry_compiler.changes.tools import contract_digest
from registry_compiler.changes.wiring import wiring_changes
from registry_compiler.diagnostics import listing
from registry_compiler.ledger.advance import Compare
from registry_compiler.ledger.history import MajorVersion, ToolHistory, org_of
from registry_compiler.ledger.served import rewired, served
from registry_compiler.model.binding import Binding
from registry_compiler.model.tool import host_of

INHERITED = "operation-inherited"


@dataclass(frozen=True)
class Impact:
    changes: list[Change]

    @property
    def access(self) -> list[Access]:
        kinds: list[Access] = ["widened", "narrowed"]
        return [kind for kind in kinds if any(change.access == kind for change in self.changes)]

    @property
    def bump(self) -> Bump:
        return highest_bump(self.changes)


@dataclass(frozen=True)
class ToolImpact(Impact):
    technical_name: str
    environment: str
    old_version: str | None
    new_version: str
    old_state: str | None
    new_state: str
    affected_orgs: list[str]
    # A broken operation, or "" for the whole tool → the organisations that can call it.
    callers: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class BindingImpact(Impact):
    org: str
    toolSlug: str
    accessClass: str
    environment: str
    old_revision: int | None
    new_revision: int | None


@dataclass(frozen=True)
class SettingImpact(Impact):
    name: str


@dataclass(frozen=True)
class Sunset:
    technical_name: str
    environment: str
    version: str
    sunset_at: datetime
    # Those whose bindings are served by this major.
    orgs: list[str]


@dataclass(frozen=True)
class Move:
    """One entry around a change. Numbers go from `released` to `published`; reasons from `before` to `after`.

    The two pairs differ only while the base holds changes that are not released yet.
    """

    environment: str
    released: ToolHistory
    before: ToolHistory
    after: ToolHistory
    published: ToolHistory


def tool_impact(move: Move, compare: Compare) -> ToolImpact | None:
    before, after = move.before, move.after
    if not after.rows:
        return None
    changes = [*_version_changes(before, after, compare), *_state_changes(before, after), *_inherited(move)]
    changes += _carried_changes(before, after, changes)
    if not changes:
        return None
    old = move.released.rows[-1] if move.released.rows else None
    new = (move.published.rows or after.rows)[-1]
    callers = {each.operation or "": _callers(before, each) for each in changes if each.bump == "major"}
    weighty = [change for change in changes if change.bump == "major" or change.access] if callers else changes
    affected = {org for change in weighty for org in _callers(before if change.bump == "major" else after, change)}
    return ToolImpact(
        changes,
        new.tool.technical_name,
        move.environment,
        old.number if old else None,
        new.number,
        old.state if old else None,
        new.state,
        sorted(affected),
        callers,
        list(_notes(move, changes)),
    )


def _version_changes(before: ToolHistory, after: ToolHistory, compare: Compare) -> Iterator[Change]:
    new = after.rows[-1]
    if not before.rows:
        tool = new.tool
        wiring = f"runs {tool.command}" if tool.command else f"reaches {host_of(tool.endpoint or '')}"
        operations = listing(operation.name for operation in tool.operations) or "no operations"
        yield Change("tool-added", "minor", f"is new: a {tool.risk_level} tool that {wiring}, with {operations}")
    elif before.rows[-1].retired:
        if not new.retired:
            yield Change("tool-returned", "major", "returns after its sunset", access="widened")
    else:
        # A row that is retired in this very step has dropped its operations, which is no further change.
        old = before.rows[-1].tool
        yield from compare(old.model_copy(update={"operations": []}) if new.retired else old, new.tool)


def _state_changes(before: ToolHistory, after: ToolHistory) -> Iterator[Change]:
    if not before.rows:
        return
    was, now = before.rows[-1], after.rows[-1]
    killed = (was.state == "disabled") != (now.state == "disabled")
    if not was.retired:
        yield from _state_change(was, now, "the tool", removed=after.removed and not before.removed)
    for old, new in zip(before.rows, after.rows[:-1], strict=False):
        if not old.retired:
            name = f"major {old.major}"
            for change in wiring_changes(rewired(old), rewired(new)):
                yield replace(change, bump="none", message=f"in {name}, {change.message}")
            if old is was:
                # That a replaced major is deprecated goes without saying.
                if new.state == "disabled" and "disabled" not in (was.state, now.state):
                    yield from _state_change(old, new, name)
            elif not killed or old.sunset_at != new.sunset_at:
                yield from _state_change(old, new, name)


def _carried_changes(before: ToolHistory, after: ToolHistory, told: list[Change]) -> Iterator[Change]:
    """What moves in the guardrails of older majors without moving in the newest, as when an operation is removed."""
    known = {(change.rule, change.access, change.operation) for change in told}
    for old, new in zip(before.rows, after.rows[:-1], strict=False):
        for change in () if new.retired else guardrail_changes(served(old, before), served(new, after)):
            if change.access and known.isdisjoint(
                (change.rule, change.access, name) for name in (change.operation, None)
            ):
                yield replace(change, bump="none", message=f"in major {old.major}, {change.message}")


def _state_change(old: MajorVersion, new: MajorVersion, name: str, *, removed: bool = False) -> Iterator[Change]:
    reason = f": {new.state_reason}" if new.state_reason else ""
    until = f"until {new.sunset_at:%Y-%m-%d}" if new.sunset_at else ""
    if new.state == "disabled" and (old.state != "disabled" or new.retired):
        how = "for good" if new.retired else "at once"
        yield Change("disabled", "none", f"{name} is disabled {how}{reason}", access="narrowed")
    elif old.state == "disabled" and new.state != "disabled":
        yield Change("enabled", "none", f"{name} can be called again {until}".strip(), access="widened")
    elif removed:
        fate = "stays disabled" if new.state == "disabled" else f"stays callable {until}"
        yield Change("tool-removed", "none", f"{name} is removed, and {fate}")
    elif old.state != new.state:
        fate = f"deprecated, and stays callable {until}{reason}" if until else "active again"
        yield Change("deprecated" if until else "reactivated", "none", f"{name} is {fate}")
    elif old.sunset_at and new.sunset_at and old.sunset_at != new.sunset_at:
        dates = f"from {old.sunset_at:%Y-%m-%d} to {new.sunset_at:%Y-%m-%d}"
        yield Change("sunset-moved", "none", f"the sunset of {name} moves {dates}")
    elif old.state_reason != new.state_reason and old.major == new.major:
        text = (old.state_reason or "", new.state_reason or "")
        yield Change("text-changed", "none", f"the state_reason of {name} changed", text=text)


def _reachable(entry: ToolHistory, binding: Binding, rows: Iterable[MajorVersion] | None = None) -> set[str]:
    """The operations that a binding covers in `rows`, which default to every major that it may name."""
    tools = (served(row, entry) for row in (entry.majors_of(binding) if rows is None else rows))
    return {op.name for tool in tools for op in tool.operations if binding.covers(op.name, tool.risk_of(op))}


def _gained(move: Move, key: str) -> list[str]:
    """The operations that a binding reaches now although its `allowedOps` do not say so."""
    old, new = (entry.grants[key].binding if key in entry.grants else None for entry in (move.before, move.after))
    if old is None or new is None or old.constraints.allowedOps != new.constraints.allowedOps:
        return []
    if old.constraints.allowedOps is not None and old.major == new.major:
        return []
    return sorted(_reachable(move.after, new) - _reachable(move.before, old))


def _inherited(move: Move) -> Iterator[Change]:
    heirs: dict[str, set[str]] = {}
    for key, grant in move.before.grants.items():
        for name in _gained(move, key) if grant.revision == move.after.grants[key].revision else ():
            heirs.setdefault(name, set()).add(org_of(key))
    for name, orgs in sorted(heirs.items()):
        message = f"can now be called by {listing(sorted(orgs), 20)}, through bindings with no allowedOps"
        yield Change(INHERITED, "none", message, name, access="widened")


def _callers(entry: ToolHistory, change: Change) -> list[str]:
    orgs = set()
    for key, binding in entry.bindings().items():
        rows = entry.majors_of(binding)
        if not change.access and change.bump != "none":
            # A guardrail binds every major; the rest concerns only the newest.
            rows = [row for row in rows if row is entry.rows[-1]]
        if rows and (change.operation is None or change.operation in _reachable(entry, binding, rows)):
            orgs.add(org_of(key))
    return sorted(orgs)


def _notes(move: Move, changes: Iterable[Change]) -> Iterator[str]:
    entry = move.published
    if len(move.after.rows) == len(move.before.rows) or len(entry.rows) < 2 or not move.released.rows:
        return
    old, new = entry.rows[-2:]
    if old.state == "deprecated" and len(entry.rows) > len(move.released.rows):
        yield f"{old.number} stays callable until {old.sunset_at:%Y-%m-%d}"
        if moved := sorted({org_of(key) for key, each in entry.bindings().items() if each.major is None}):
            yield f"with no pin, {listing(moved)} will be served by {new.number} at once"
        tools = served(old, entry), new.tool
        if len({(tool.endpoint, tool.command, tuple(tool.config.args)) for tool in tools}) == 1:
            shared = "endpoint" if new.tool.endpoint else "command"
            yield f"{old.number} and {new.number} share their {shared}, so the server must honour both until then"
    digest = contract_digest(new.tool)
    for row in reversed(entry.rows[:-1]):
        earlier = row.contracts | ({} if row is old else {row.number: row.digest or contract_digest(row.tool)})
        if any(change.operation for change in changes) and digest in earlier.values():
            yield f"this restores the contract of {[number for number in earlier if earlier[number] == digest][-1]}"
            return


def binding_impacts(slug: str, move: Move) -> Iterator[BindingImpact]:
    old, new = move.before.bindings(), move.after.bindings()
    for key in sorted(old.keys() | new.keys()):
        was, now = old.get(key), new.get(key)
        changes = list(binding_changes(was, now)) if was != now else []
        if gained := _gained(move, key):
            rule = "operations-gained" if changes else INHERITED
            changes.append(Change(rule, "none", f"may now call {listing(gained, 20)}", access="widened"))
        if (
            was
            and now
            and was.major != now.major
            and (lost := _reachable(move.before, was) - _reachable(move.after, now))
        ):
            changes.append(
                Change("operations-lost", "none", f"may no longer call {listing(sorted(lost), 20)}", access="narrowed")
            )
        if was and now and now.major is not None and was.major == now.major:
            first, then = move.before.serving(was), move.after.serving(now)
            if first and then and first.major != then.major:
                changes.append(Change("pin-moved", "none", f"is served by major {then.major} instead of {first.major}"))
        if changes:
            grants = (entry.grants.get(key) for entry in (move.released, move.published))
            revisions = [grant.revision if grant and grant.binding else None for grant in grants]
            yield BindingImpact(changes, org_of(key), slug, key.partition("/")[2], move.environment, *revisions)


def sunsets(environment: str, entry: ToolHistory) -> Iterator[Sunset]:
    for row in entry.rows:
        if row.sunset_at and not row.retired:
            orgs = {org_of(key) for key, binding in entry.bindings().items() if entry.serving(binding) is row}
            yield Sunset(row.tool.technical_name, environment, row.number, row.sunset_at, sorted(orgs))
