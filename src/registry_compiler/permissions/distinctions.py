"""What the rows of some tools, and the policies about them, look at in an organisation."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from registry_compiler.analysis.input_schema import ValuePath
from registry_compiler.analysis.json_schema import subschemas
from registry_compiler.model.binding import ANY_OPERATION, Conditions
from registry_compiler.model.labels import LabelSelector
from registry_compiler.model.manifest import AccessRow
from registry_compiler.model.organisation import Audience
from registry_compiler.permissions import placeholders
from registry_compiler.permissions.derive import Permissions
from registry_compiler.permissions.held_rows import own_row
from registry_compiler.permissions.places import listed_values, parts_of
from registry_compiler.permissions.rows import ServedOperation, Unreadable
from registry_compiler.permissions.text_kinds import TextKinds

# One tool's slug with the permissions that hold it, on one side of a change.
ToolSide = tuple[Permissions, str]


class Criterion(NamedTuple):
    """Something besides the rows that tells organisations apart, as a policy does."""

    audience: Audience = "all"
    excepted: Iterable[str] = ()
    arguments: Mapping[str, Any] | None = None
    """Argument → a schema without references, which may hold placeholders."""


class Distinctions:
    """Two organisations that agree in all of this, and have no binding of their own, fare alike on every side."""

    def __init__(self, sides: Sequence[ToolSide], criteria: Sequence[Criterion]) -> None:
        grants = [grant for side, slug in sides for grant in side.rows.grants.get(slug, ())]
        audiences = [*(grant.audience for grant in grants), *(each[:2] for each in criteria)]
        self.selectors: list[LabelSelector] = [each for each, _ in audiences if isinstance(each, dict)]
        lists = (each for pair in audiences for each in pair if not isinstance(each, dict | str))
        self.name_lists = list(dict.fromkeys(filter(None, map(frozenset, lists))))
        rows: list[AccessRow] = [grant.row for grant in grants if not isinstance(grant.row, str)]
        self.credential_types = sorted({row.credential for row in rows if isinstance(row.credential, str)})
        self.has_credential_ids = any(row.credentialRef for row in rows)
        self.fills_parameters = any(placeholders.known_in(row.parameters) for row in rows)
        rows += _own_rows_of_unlisted(sides)
        conditions = [each for row in rows for each in (row.constraints.arguments or {}, row.unless)]
        conditions += [{ANY_OPERATION: dict(each.arguments)} for each in criteria if each.arguments]
        conditions += _fixed_as_conditions(sides)
        self.kinds = _text_kinds(conditions, rows, sides)
        """Each placeholder that is used → the kinds of its values."""
        self.compared = _compared(conditions, criteria)
        """The placeholders that a policy holds against each other or uses as a bound. No kinds tell how they fare."""

    @property
    def selected_values(self) -> dict[str, list[str]]:
        """A label → the values by which something selects."""
        values: dict[str, set[str]] = defaultdict(set)
        for selector in self.selectors:
            for key, wanted in selector.items():
                values[key].update(wanted)
        return {key: sorted(values[key]) for key in sorted(values)}


def _compared(conditions: list[Conditions], criteria: Sequence[Criterion]) -> list[str]:
    compared: set[str] = set()
    for name, limit in (pair for each in criteria for pair in (each.arguments or {}).items()):
        if placeholders.known_in(limit):
            meeting = placeholders.known_in([entry.get(name) for each in conditions for entry in each.values()])
            bounds = [node.get(keyword) for _, node in subschemas(limit) for keyword in placeholders.BOUNDS]
            compared.update(meeting if len(meeting) > 1 else placeholders.known_in(bounds))
    return sorted(compared)


def _own_rows_of_unlisted(sides: Sequence[ToolSide]) -> Iterator[AccessRow]:
    """A listed organisation's own rows are judged with its very labels, but these may meet any."""
    takers = [side.rows.orgs for side, _ in sides if side.rows.orgs.takes_unlisted]
    for side, slug in sides if takers else ():
        for org in side.own_holders(slug):
            if side.rows.has_placeholders and any(org not in each.listed for each in takers):
                rows = (own_row(raw, side.rows) for raw in side.rows.bindings[org][slug].values())
                yield from (row for row in rows if not isinstance(row, str))


def _fixed_as_conditions(sides: Sequence[ToolSide]) -> Iterator[Conditions]:
    for side, slug in sides:
        if any(major.raw.get("fixed_arguments") for major in side.rows.tools.get(slug, {}).values()):
            for served in _operations([(side, slug)]):
                yield {served.row.name: {name: {"const": value} for name, value in served.fixed_arguments.items()}}


def _text_kinds(conditions: list[Conditions], rows: list[AccessRow], sides: Sequence[ToolSide]) -> dict[str, TextKinds]:
    entries = [entry for each in conditions for entry in each.values()]
    names = placeholders.known_in([entries, [row.parameters for row in rows]])
    operations = list(_operations(sides)) if names else []
    return {name: kinds_of(name, entries, operations, _parameter_patterns(name, rows, sides)) for name in names}


def kinds_of(
    placeholder: str,
    entries: Sequence[Mapping[str, Any]],
    operations: Sequence[ServedOperation],
    patterns: Iterable[str] = (),
) -> TextKinds:
    """The kinds of a placeholder's values, by all that some conditions' entries and operations say where it stands."""
    by_path: dict[ValuePath, list[dict[str, Any]]] = defaultdict(list)
    for path, _, node in (part for entry in entries for name in entry for part in parts_of(entry[name], (name,))):
        if isinstance(node, dict):
            by_path[path].append(node)
    whole = f"{{{placeholder}}}"
    texts = {
        path: [each for node in nodes for each in _texts(node) if whole in each] for path, nodes in by_path.items()
    }
    paths = [path for path in texts if texts[path]]
    schemas = [node for path in paths for node in by_path[path]]
    schemas += [node for each in operations for path in paths for node in each.input_schema.schemas_at(path)]
    types = [each.input_schema.types_at(path) for each in operations for path in paths]
    return TextKinds(
        schemas,
        list(patterns),
        is_embedded=any(each != whole for path in paths for each in texts[path]),
        is_integer=any("number" in each and "string" not in each for each in types),
    )


def _texts(node: dict[str, Any]) -> Iterator[str]:
    """The texts of a schema's own keywords in which a placeholder may stand."""
    yield from (each if isinstance(each, str) else repr(each) for each in listed_values(node))
    yield from (each for each in node.values() if isinstance(each, str))


def _operations(sides: Sequence[ToolSide]) -> Iterator[ServedOperation]:
    for major in (major for side, slug in sides for major in side.rows.tools.get(slug, {}).values()):
        try:
            yield from major.read()[1].values()
        except Unreadable:
            continue


def _parameter_patterns(placeholder: str, rows: list[AccessRow], sides: Sequence[ToolSide]) -> Iterator[str]:
    filled = {name for row in rows for name, text in row.parameters.items() if text == f"{{{placeholder}}}"}
    for major in (major for side, slug in sides for major in side.rows.tools.get(slug, {}).values()) if filled else ():
        try:
            yield from (each.pattern for name, each in major.read()[0].parameters.items() if name in filled)
        except Unreadable:
            continue
