"""How the text that a model reads changes, on the operations that someone could already call."""

from collections.abc import Iterator
from typing import Any

from registry_compiler.analysis.json_schema import as_text
from registry_compiler.analysis.solver.canonical_form import TEXT_KEYWORDS
from registry_compiler.compiler.changes.requests import are_told_apart
from registry_compiler.model.manifest import OperationRow, ToolRow
from registry_compiler.permissions.terms.approval import Approval
from registry_compiler.permissions.terms.argument_condition import ArgumentCondition
from registry_compiler.review.plan.impact.cohorts import Callables, Cohort
from registry_compiler.review.plan.impact.transition import Transition
from registry_compiler.review.plan.plan_result import TextChange

# A name or a value counts as text if it has a space, or is longer than any name that a model API takes.
_LONGEST_NAME = 64

_Served = tuple[ToolRow, OperationRow]
_Path = tuple[str, ...]
# The operation, or None for the whole tool; what changed; and its text before and after.
_Text = tuple[str | None, str, str, str]


def text_changes(transition: Transition) -> list[TextChange]:
    """It is the text that callers are served that counts, so a pin that moves can change it too."""
    pairs: dict[object, tuple[_Served, _Served]] = {}
    in_conditions: list[_Text] = []
    for cohort in transition.cohorts:
        in_conditions += _in_conditions(cohort)
        for old, new in _served_pairs(transition, cohort):
            if transition.changes_tool or old[0].major != new[0].major:
                pairs[old[1].name, new[1].name, old[0].major, new[0].major] = old, new
    found = dict.fromkeys([*(each for pair in pairs.values() for each in _changes(*pair)), *in_conditions])
    return [TextChange(transition.environment, transition.technical_name, *each) for each in found]


def _in_conditions(cohort: Cohort) -> Iterator[_Text]:
    """A tool list has a binding's conditions written into it, and a refusal quotes them."""

    def texts(side: Callables, name: str) -> set[str]:
        permissions = side.by_default(name)
        stated = [[*each.terms[ArgumentCondition].values(), *each.terms[Approval].values()] for each in permissions]
        return {text for _, text in _places(stated, ()) if text}

    for name in sorted(cohort.before.operations()):
        if after := texts(cohort.after, name):
            yield from ((name, "a condition", "", text) for text in sorted(after - texts(cohort.before, name)))


def _served_pairs(transition: Transition, cohort: Cohort) -> Iterator[tuple[_Served, _Served]]:
    """An operation that this change takes away is held against the newest major, from which it would come back.

    If that lacks its name, it is held against each new name for its request.
    """
    majors = cohort.new.rows.tools.get(cohort.slug)
    for name in sorted(cohort.before.operations()):
        old, new = cohort.before.by_default(name), cohort.after.by_default(name)
        if not old or old[0].terms.is_inbound:
            continue
        served = [(each.terms.tool, each.operation) for each in new]
        if majors and not served:
            tool, operations = majors[max(majors)].read()
            rows = (
                [operations[name].row]
                if name in operations
                else [
                    each.row for each in operations.values() if _renames(transition, old[0].operation, tool, each.row)
                ]
            )
            served = [(tool, row) for row in rows if tool.major >= old[0].major]
        known = {each.major: each for each in old}
        for tool, operation in served:
            earlier = known.get(tool.major, old[0])
            yield (earlier.terms.tool, earlier.operation), (tool, operation)


def _renames(transition: Transition, old: OperationRow, tool: ToolRow, new: OperationRow) -> bool:
    earlier = transition.earlier_risks.names_of(tool, new)
    return old.name in earlier and new.name not in earlier and not are_told_apart(old, new)


def _changes(old: _Served, new: _Served) -> Iterator[_Text]:
    (old_tool, before), (new_tool, after) = old, new
    fields = [
        (None, "visible_name", old_tool.visible_name, new_tool.visible_name),
        (None, "description", old_tool.description, new_tool.description),
        (after.name, "description", before.description, after.description),
        (after.name, "hints", _hints(before), _hints(after)),
    ]
    if new_tool.state == "deprecated" and new_tool.state_reason:
        was = old_tool.state_reason if old_tool.state == "deprecated" else None
        fields.append((None, "state_reason", was or "", new_tool.state_reason))
    yield from (each for each in fields if each[2] != each[3])
    for side in ("input_schema", "output_schema"):
        schemas = getattr(before, side), getattr(after, side)
        for path, first, second in _in_schemas(*schemas) if schemas[0] != schemas[1] else ():
            yield after.name, "/".join((side, *path)), first, second


def _hints(operation: OperationRow) -> str:
    return ", ".join(f"{name}: {as_text(value)}" for name, value in operation.hints or () if value is not None)


def _in_schemas(old: Any, new: Any) -> Iterator[tuple[_Path, str, str]]:
    """Text that only moves, or that goes with the property that it describes, is no change."""
    places = [dict(_places(each, ())) for each in (old, new)]
    before, after = ({path: text for path, text in each.items() if text} for each in places)
    known, kept = set(before.values()), set(after.values())
    for path in before | after:
        was, now = before.get(path, ""), after.get(path, "")
        if was == now:
            continue
        has_moved = any(step.isdigit() for step in path) or not (was and now)
        if (now and not (has_moved and now in known)) or (
            not now and was not in kept and path[-1] in TEXT_KEYWORDS and path[:-1] in places[1]
        ):
            yield path, was, now


def _places(value: Any, path: _Path) -> Iterator[tuple[_Path, str]]:
    """Every place in a schema, with the text that stands there, if any."""
    is_prose = isinstance(value, str) and bool(path) and path[-1] not in ("pattern", "$ref", "$id", "$schema")
    yield path, value if is_prose and (path[-1] in TEXT_KEYWORDS or _is_sentence(value)) else ""
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _places(each, (*path, str(key)))
            if _is_sentence(str(key)):
                yield (*path, str(key), "its name"), str(key)


def _is_sentence(text: str) -> bool:
    return len(text) > _LONGEST_NAME or len(text.split()) > 1
