"""One binding or grant on one major of its tool: whether it is open, closed, or not understood.

Of one organisation a reach holds only what conditions and fixed arguments are filled with. Organisations whose
reaches are equal therefore have the same terms, and those are worked out once.
"""

from datetime import datetime
from typing import NamedTuple

from pydantic_core import to_json

from registry_compiler.analysis.json_schema import compiles, fits, matcher, subschemas
from registry_compiler.model.base import FOREVER, format_time
from registry_compiler.model.binding import names_operation
from registry_compiler.model.manifest import AccessRow, ToolRow
from registry_compiler.model.tool import host_of, origin_of
from registry_compiler.model.wiring import fill
from registry_compiler.permissions import placeholders
from registry_compiler.permissions.conditions import Filling, entry_for
from registry_compiler.permissions.held_rows import HeldRow
from registry_compiler.permissions.orgs import KnownOrg
from registry_compiler.permissions.own_values import (
    Incomplete,
    credential_for,
    lacking_label,
    parameters_for,
    values_for,
    with_parameters,
)
from registry_compiler.permissions.rows import Raw, Rows, ServedOperation, ToolMajor, Unreadable

# What differs between organisations that hold the same terms.
_OWN_FIELDS = {"org": "", "revision": 0, "credentialRef": None, "credential": None, "parameters": {}, "meta": {}}


class SharedRow:
    """A binding's or grant's row without what is one organisation's own. Equal ones are the same object."""

    def __init__(self, row: AccessRow, *, has_placeholders: bool) -> None:
        self.row = row.model_copy(update={name: _OWN_FIELDS[name] for name in _OWN_FIELDS.keys() & vars(row)})
        self._conditions = (row.constraints.arguments or {}, row.unless)
        self.placeholders = placeholders.known_in(list(self._conditions)) if has_placeholders else []
        """Those in its conditions."""
        self._for_integers: dict[ToolMajor, frozenset[str]] = {}
        for conditions in self._conditions:
            for operation, arguments in conditions.items():
                whole = {"properties": arguments}
                if not _is_self_contained(placeholders.with_samples(whole) if self.placeholders else whole):
                    raise Unreadable(f"in the binding of {row.toolSlug}, the condition on {operation} is not valid")

    def placeholders_for_integers(self, major: ToolMajor) -> frozenset[str]:
        """Those that stand for an integer in some operation of a major. Raises Unreadable."""
        if major not in self._for_integers:
            allowed = self.row.constraints.allowedOps
            self._for_integers[major] = frozenset(
                placeholder
                for name, served in major.read()[1].items()
                for conditions in self._conditions
                if (key := entry_for(conditions, name)) and (allowed is None or names_operation(allowed, name))
                for placeholder in placeholders.for_integers(conditions[key], served.input_schema).values()
                if placeholder in self.placeholders
            )
        return self._for_integers[major]


def _is_self_contained(schema: Raw) -> bool:
    """The compiler writes a condition's references out, so one that is left could mean something else here."""
    if not compiles(schema):
        return False
    return all(node.keys().isdisjoint(("$ref", "$dynamicRef", "$id", "$schema")) for _, node in subschemas(schema))


class Reach(NamedTuple):
    """Each part is None when it could not be found or read, and then `closed` or `unreadable` says why."""

    position: int
    """Its place among the rows that the organisation holds."""
    access_class: str
    since: datetime
    until: datetime
    shared: SharedRow | None
    major: ToolMajor | None
    serving: ToolMajor | None
    """The major that a call which names none would get."""
    closed: str | None = None
    unreadable: str | None = None
    lacking: str | None = None
    """The label or credential for want of which it allows nothing."""
    halted: frozenset[str] = frozenset()
    """The operations that are halted for this organisation alone."""
    filling: Filling = Filling()
    fixed: Filling = Filling()
    """What the tool's fixed arguments are filled with. A label that the organisation lacks is left out."""
    filled_sql_policy: str | None = None
    """The SQL policy as JSON, where the binding's parameters change it."""

    @property
    def binding(self) -> AccessRow | None:
        return self.shared.row if self.shared else None

    @property
    def tool(self) -> ToolRow | None:
        """The major's row, with no parameters filled in."""
        parsed = _parsed(self.major) if self.shared else None
        return parsed[0] if parsed else None

    @property
    def operations(self) -> dict[str, ServedOperation]:
        parsed = _parsed(self.major) if self.shared else None
        return parsed[1] if parsed else {}

    @property
    def sunset_at(self) -> datetime | None:
        return self.major.sunset_at if self.major else None

    def serving_major_has(self, operation: str) -> bool:
        parsed = _parsed(self.serving)
        return parsed is not None and operation in parsed[1]

    def may_cover(self, operation: str) -> bool:
        """False only when its `allowedOps` can be read, and leave the operation out."""
        allowed = self.binding.constraints.allowedOps if self.binding else None
        if allowed is None or self.lists(operation):
            return True
        return _parsed(self.serving) is None and names_operation(allowed, operation)

    def lists(self, operation: str) -> bool:
        """Whether its `allowedOps` let it through. A pattern matches only the operations of the serving major."""
        allowed = self.binding.constraints.allowedOps if self.binding else ()
        if allowed is None or (operation in allowed and "*" not in operation):
            return True
        return self.serving_major_has(operation) and names_operation(allowed, operation)

    def closed_at(self, now: datetime) -> str | None:
        """Why no call can pass, whatever the rows go on to say."""
        if self.sunset_at is not None and now >= self.sunset_at:
            return f"{self.major} is disabled: it reached its sunset at {format_time(self.sunset_at)}"
        return self.closed


def _parsed(major: ToolMajor | None) -> tuple[ToolRow, dict[str, ServedOperation]] | None:
    try:
        return major.read() if major else None
    except Unreadable:
        return None


class ReachFinder:
    """Works out reaches from one manifest's rows, and keeps one SharedRow for each distinct set of terms."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._shared: dict[object, SharedRow] = {}

    def reach(self, position: int, held: HeldRow, org: KnownOrg, asked: int | None) -> Reach:
        """`asked` is the major that the call names."""
        slug, row = held.raw["toolSlug"], held.row
        majors = self._rows.tools.get(slug, {})
        number = held.serving_major if asked is None else asked
        major = None if number is None else majors.get(number)
        serving = None if held.serving_major is None else majors.get(held.serving_major)
        halted = self._rows.halted(org.name, slug)
        closed = None if number is None else _why_gone(major, slug, number)
        closed = closed or (f"this organisation's access to {slug} is halted" if halted is None else None)
        reach = Reach(position, held.access_class, held.since, held.until, None, major, serving, closed)
        try:
            if isinstance(row, str):
                raise Unreadable(row)
            reach = reach._replace(shared=self._share(row, held), halted=halted or frozenset())
            if major is not None:
                reach = reach._replace(closed=_outside_pin(row, held.serving_major, asked) or closed)
                if major.read()[0].parameters:
                    parameters = parameters_for(self._rows, row, org)
                    unfit = _why_unfit(major.read()[0], row, parameters)
                    reach = reach._replace(closed=reach.closed or unfit)
                    reach = reach._replace(filled_sql_policy=_filled_sql_policy(major, parameters))
                return self._filled(reach, major, row, org)
        except Unreadable as error:
            why = f"this runtime cannot read what the call depends on: {error}; upgrade registry-compiler"
            # The expiry of a row that cannot be read is not to be trusted either.
            return reach._replace(unreadable=why, until=reach.until if reach.shared else FOREVER)
        except Incomplete as error:
            return reach._replace(lacking=str(error))
        return reach

    def _filled(self, reach: Reach, major: ToolMajor, row: AccessRow, org: KnownOrg) -> Reach:
        """The reach with what the organisation fills into its conditions. Raises Incomplete or Unreadable."""
        credential_for(self._rows, row, org)
        if major.fixed_placeholders:
            own = ((name, placeholders.value_of(name, org.name, org.labels or {})) for name in major.fixed_placeholders)
            reach = reach._replace(fixed=Filling(tuple((name, value) for name, value in own if value), org.is_example))
        assert reach.shared is not None
        if not reach.shared.placeholders:
            return reach
        values = values_for(reach.shared.placeholders, org)
        for name in reach.shared.placeholders_for_integers(major):
            if placeholders.as_integer(values[name]) is None:
                raise lacking_label(name)
        return reach._replace(filling=Filling(tuple(values.items()), org.is_example))

    def _share(self, row: AccessRow, held: HeldRow) -> SharedRow:
        raw = held.raw
        key = held.grant or to_json({name: value for name, value in raw.items() if name not in _OWN_FIELDS})
        if key not in self._shared:
            self._shared.setdefault(key, SharedRow(row, has_placeholders=self._rows.has_placeholders))
        return self._shared[key]


def because(reason: object) -> str:
    return f": {reason}" if reason else ""


def _why_gone(major: ToolMajor | None, slug: str, number: int) -> str | None:
    if major is None:
        return f"{slug} has no major version {number!r}"
    return f"{major} is disabled{because(major.raw.get('state_reason'))}" if major.is_disabled else None


def _outside_pin(row: AccessRow, serving: int | None, asked: int | None) -> str | None:
    first, last = row.pinned_major, row.major if serving is None else serving
    if first is None or asked is None or asked == last or first <= asked <= last:
        return None
    span = f"major {last}" if first >= last else f"majors {first} to {last}"
    return f"the binding of {row.toolSlug} is pinned to {span}, so a call cannot ask for {asked}"


def _why_unfit(tool: ToolRow, row: AccessRow, parameters: dict[str, str]) -> str | None:
    """Why the parameters close a reach. Raises Incomplete if that is only the fault of the organisation's labels."""
    if unfit := _unfit_parameters(tool, parameters):
        first, why = next(iter(unfit.items()))
        if all(row.parameters.get(name) != parameters.get(name) for name in unfit):
            raise lacking_label(placeholders.known_in(row.parameters[first])[0])
        return why
    off_the_list = _unfit_endpoint(tool, parameters)
    if off_the_list and parameters != row.parameters:
        raise lacking_label(placeholders.known_in(row.parameters)[0])
    return off_the_list


def _unfit_parameters(tool: ToolRow, parameters: dict[str, str]) -> dict[str, str]:
    """The compiler checks parameters against the major that serves a binding, but a call may ask for another."""
    values, unfit = tool.parameter_values(parameters), {}
    for name, parameter in tool.parameters.items():
        if matcher(parameter.pattern) is None:
            raise Unreadable(f"the pattern of the parameter {name} cannot be compiled")
        if not fits(parameter.pattern, values.get(name)):
            major = f"{tool.technical_name} {tool.version}"
            unfit[name] = f"the binding has no value for the parameter {name} that {major} accepts"
    return unfit


def _filled_sql_policy(major: ToolMajor, parameters: dict[str, str]) -> str | None:
    """Raises Unreadable when the parameters make any part of the config invalid."""
    if not major.config_has_parameters:
        return None
    tool, _ = major.read()
    policy = with_parameters(tool, parameters).sql_policy
    return policy.model_dump_json() if policy and policy != tool.sql_policy else None


def _unfit_endpoint(tool: ToolRow, parameters: dict[str, str]) -> str | None:
    if tool.endpoint is None or tool.network_restrictions.egress_allowlist is None:
        return None
    if tool.network_restrictions.permits(host_of(fill(origin_of(tool.endpoint), tool.parameter_values(parameters)))):
        return None
    return f"the binding's parameters put the endpoint of {tool.technical_name} {tool.version} off its egress allowlist"
