"""The bindings and grants that bear on one call, and what each of them says to it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from registry_compiler.model.base import format_time
from registry_compiler.model.binding import names_operation
from registry_compiler.model.manifest import AccessRow, GrantRow
from registry_compiler.permissions import Org, Permission, Permissions
from registry_compiler.permissions.agents import EVERY_TOOL
from registry_compiler.permissions.judged_call import JudgedCall
from registry_compiler.permissions.reach import Reach
from registry_compiler.permissions.refusals import why_refused
from registry_compiler.permissions.rows import Raw
from registry_compiler.review.verify import audience_of, terms_of

# A row whose place the manifest does not record → the file and line at which it is written, if that is known.
Locate = Callable[[Raw], str | None]

_MOST_NOT_HELD = 10
# The row's own line shows these fields. The runtime's reason speaks of the organisation, not of one row.
_SELF_EXPLANATORY = ("allowedOps", "deniedOps", "accessClass", "expires")


@dataclass(frozen=True)
class RowsTried:
    permissions: Permissions
    org: Org
    slug: str
    operation: str
    major: int | None
    call: JudgedCall
    """The call before any term has judged it."""
    locate: Locate

    def lines(self, deciding: Permission | None, is_allowed: bool) -> Iterator[str]:
        """`deciding` is the permission whose terms gave the decision. Its row comes first."""
        held, now = self.permissions.held(self.org, self.slug), self.call.now
        reaches = self.permissions.access(self.org, self.slug, self.major).reaches
        # A row is held in several pieces where the major that serves it changes with time.
        shown = [
            reach
            for reach in reaches
            if reach.since <= now < reach.until
            or not any(
                held[other.position].raw is held[reach.position].raw and other.since <= now < other.until
                for other in reaches
            )
        ]
        if deciding:
            shown = [reach for reach in shown if reach.access_class == deciding.terms.access_class]
            shown.sort(key=lambda reach: reach.position != deciding.terms.position)
        for reach in shown:
            yield from self._described(held[reach.position].raw, held[reach.position].row)
            if len(shown) > 1:
                yield f"  {self._verdict(reach, deciding)}"
        if not is_allowed:
            yield from self._not_held([each.raw for each in held])

    def _described(self, raw: Raw, row: AccessRow | str) -> Iterator[str]:
        if isinstance(row, str):
            yield f"{raw.get('org', 'a grant')}, in a form that this version cannot read"
            return
        yield f"{_name_of(row) if isinstance(row, GrantRow) else raw['org']}, {row.accessClass}, {terms_of(row)}"
        if place := self.permissions.rows.place_of(raw) or self.locate(raw):
            yield f"from {place}"
        if isinstance(meta := raw.get("meta"), dict) and "reason" in meta:
            yield f"reason: {meta['reason']}"

    def _verdict(self, reach: Reach, deciding: Permission | None) -> str:
        now, alone = self.call.now, self.permissions.through((reach,))
        if reach.since > now:
            return f"holds only from {format_time(reach.since)}"
        terms = next((each for each in alone.at(self.operation, now) if not each.withheld), None)
        if terms is None:
            refusal = why_refused(alone, self.operation, now, EVERY_TOOL)
            return f"refuses by {refusal.term}" if refusal.term in _SELF_EXPLANATORY else f"refuses: {refusal.reason}"
        if deciding is None:
            return "is not tried, since the read class is chosen first"
        call = replace(self.call)
        for term in terms.checks(is_delivery=call.is_delivery):
            if (reason := term.judge(call)) is not None:
                return f"refuses at {term.name}: {reason}"
        return "serves the call" if reach.position == deciding.terms.position else "would allow it too"

    def _not_held(self, held: list[Raw]) -> Iterator[str]:
        """The grants that name the operation and do not hold for the organisation."""
        member, lines = self.permissions.rows.member(self.org), []
        assert not isinstance(member, str), "a refused organisation has no rows to try"
        for grant in self.permissions.rows.grants.get(self.slug, ()):
            if isinstance(row := grant.row, str) or any(raw is grant.raw for raw in held):
                continue
            if row.constraints.allowedOps is None or names_operation(row.constraints.allowedOps, self.operation):
                why = "is replaced by the own binding of" if grant.selects(member) else "does not select"
                lines.append(f"{_name_of(row)}, {row.accessClass}, {why} {member.name}")
        yield from lines[:_MOST_NOT_HELD]
        if len(lines) > _MOST_NOT_HELD:
            yield f"and {len(lines) - _MOST_NOT_HELD} more grants that do not hold for it"


def _name_of(grant: GrantRow) -> str:
    return " ".join(filter(None, ("grant", grant.name, audience_of(grant))))
