"""Why a schema refuses a value: the constraint to blame, and where."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from registry_compiler.changes.schemas.objects import governs
from registry_compiler.changes.schemas.scalars import satisfies
from registry_compiler.changes.schemas.spelling import key
from registry_compiler.changes.schemas.terms import (
    Scalar,
    Steps,
    Term,
    among,
    every,
    in_place,
    is_false,
    kind_of,
    listed,
    of_kind,
    outline,
)

Path = tuple[str | int, ...]


class Condition(NamedTuple):
    """An `if`, or a union's tag, that `value`, which is `depth` steps down the path, passed or failed."""

    test: Term
    passed: bool
    value: Any
    depth: int


@dataclass(frozen=True)
class Rejection:
    """`term` refuses `value`, which is at `path`. Once reported, `excuse` is added to what `holder` accepts."""

    term: Term
    path: Path
    value: Any
    holder: Term
    excuse: Term
    condition: Condition | None = None
    overlap: bool = False
    # For a missing property, the others that would do in its place.
    alternatives: tuple[str, ...] = ()


def _fault(term: Term, path: Path, value: Any, excuse: Term | None = None) -> Rejection:
    return Rejection(term, path, value, term, excuse or every())


class Judge:
    """Reads terms as the validator reads schemas, but passes over what has been excused."""

    def __init__(self, excuses: dict[Term, list[Term]], steps: Steps, unchanged: Container[int] = ()) -> None:
        self.excuses, self.steps = excuses, steps
        # The meanings that the other schema has too. A branch that did not change is not to blame.
        self.unchanged = unchanged
        self.active: set[tuple[Term, int]] = set()

    def holds(self, term: Term, value: Any) -> bool:
        return not self.faults(term, value, ())

    def faults(self, term: Term, value: Any, path: Path) -> list[Rejection]:
        self.steps.take(2)
        visit = term, id(value)
        if kind_of(value) not in term.applies or visit in self.active:
            return []
        if any(self.holds(excuse, value) for excuse in self.excuses.get(term, ())):
            return []
        self.active.add(visit)
        found = list(self.examine(term, value, path))
        self.active.remove(visit)
        return found

    def examine(self, term: Term, value: Any, path: Path) -> Iterator[Rejection]:
        match term.word:
            case "schema":
                for part in term.parts:
                    yield from self.faults(part, value, path)
            case "anyOf" | "oneOf":
                yield from self.of_union(term, value, path)
            case "if":
                passed = Judge({}, self.steps).holds(term.parts[0], value)
                condition = Condition(term.parts[0], passed, value, len(path))
                for fault in self.faults(term.parts[1 if passed else 2], value, path):
                    yield replace(fault, condition=fault.condition or condition)
            case "property" | "patternProperty" | "additional":
                yield from self.of_members(term, value, path)
            case "item" | "items":
                for index in range(term.arg, len(value) if term.word == "items" else min(term.arg + 1, len(value))):
                    if index == term.arg or value[index] is not value[index - 1]:
                        yield from self.faults(term.parts[0], value[index], (*path, index))
            case _ if not self.passes(term, value):
                yield _fault(term, (*path, term.arg) if term.word == "required" else path, value)

    def passes(self, term: Term, value: Any) -> bool:
        match term.word:
            case "not":
                return not self.holds(term.parts[0], value)
            case "contains":
                return bool(sum(self.holds(term.parts[0], item) for item in value) >= term.arg)
            case "propertyNames":
                return all(self.holds(term.parts[0], name) for name in value)
            case "uniqueItems":
                return len(set(map(key, value))) == len(value)
        return term.word == "opaque" or satisfies(term, value)

    def of_members(self, term: Term, value: dict[str, Any], path: Path) -> Iterator[Rejection]:
        for name in [term.arg] if term.word == "property" else value:
            if name in value and governs(term, name):
                if term.word == "additional" and is_false(term.parts[0]):
                    yield _fault(term, (*path, name), value[name], Term("required", name))
                else:
                    yield from self.faults(term.parts[0], value[name], (*path, name))

    def of_union(self, union: Term, value: Any, path: Path) -> Iterator[Rejection]:
        kind = kind_of(value)
        branches = [branch for branch in union.parts if kind in outline(branch).kinds]
        self.steps.take(len(branches) // 4)
        meant = [branch for branch in branches if not _wrong_tags(branch, value)]
        verdicts = {branch: self.faults(branch, value, path) for branch in meant}
        changed = [branch for branch in branches if branch.meaning not in self.unchanged or len(branches) == 1]
        if [] in verdicts.values():
            if union.word == "oneOf" and sum(Judge({}, self.steps).holds(branch, value) for branch in meant) > 1:
                yield replace(_fault(union, path, value), overlap=True)
        elif not branches or union.keyword == "enum" or (len(branches) > 1 and kind not in ("object", "array")):
            yield _fault(union, path, value, of_kind(kind))
        elif suspects := [branch for branch in changed if branch in verdicts]:
            yield from _of_nearest(suspects, verdicts, value, path, tagged=len(meant) < len(branches))
        elif changed or not meant:
            nearest = min(changed or branches, key=lambda branch: _distance(branch, value))
            name = min(_wrong_tags(nearest, value), key=lambda name: len(outline(nearest).tags[name]))
            rivals = [each for each in branches if each is nearest or not set(_wrong_tags(each, value)) - {name}]
            tags = Term(
                "enum", frozenset().union(*(outline(each).tags.get(name, ()) for each in rivals if each not in meant))
            )
            yield Rejection(tags, (*path, name), value[name], union, every())
        else:
            # A whole branch is gone. Its properties tell it from any other that went with it.
            present = [Term("required", name) for name in value] if kind == "object" else []
            yield _fault(union, path, value, every(of_kind(kind), *present))

    def describing(self, root: Term, whole: Any, path: Path) -> list[list[Term]]:
        """The terms that describe the value at each step of the path. The first at each step joins all the rest."""
        levels = [self.applying([root], whole)]
        for step in path:
            if isinstance(step, str):
                inner = [term for term in levels[-1] if governs(term, step)]
                whole = whole.get(step)
            else:
                inner = [
                    t for t in levels[-1] if (t.word == "items" and t.arg <= step) or (t.word, t.arg) == ("item", step)
                ]
                whole = whole[step]
            levels.append(self.applying([term.parts[0] for term in inner], whole))
        return levels

    def applying(self, roots: list[Term], value: Any) -> list[Term]:
        def branches(union: Term) -> list[Term]:
            meant = [branch for branch in union.parts if not _wrong_tags(branch, value)]
            return [branch for branch in meant if self.holds(branch, value)] or meant

        return in_place([every(*roots)], branches)

    def refused(self, terms: list[Term], by: Term) -> list[Any]:
        """The values that `terms` list and accept, and `by` does not."""
        lists = (term.arg for term in in_place(terms[:1]) if term.word == "enum")
        values = set[Scalar]().union(*lists, listed(terms[0]) or ())
        ordered = (value for _, value in sorted(values.difference(listed(by) or ())))
        return [value for value in ordered if self.holds(terms[0], value) and not self.holds(by, value)]


def with_tag(name: str, values: Term) -> Term:
    return every(Term("required", name), Term("property", name, [values]))


def _of_nearest(
    suspects: list[Term], verdicts: dict[Term, list[Rejection]], value: Any, path: Path, tagged: bool
) -> Iterator[Rejection]:
    """The faults of the branch that was meant: it has the fewest, and the deepest."""
    branch = min(suspects, key=lambda each: (len(verdicts[each]), -len(verdicts[each][0].path)))
    lacking = {each[0].term.arg for each in verdicts.values() if len(each) == 1 and _is_missing(each[0], path)}
    tags = [name for name, tag in outline(branch).tags.items() if tagged and len(tag) == 1 and name in value]
    for fault in verdicts[branch]:
        if _is_missing(fault, path):
            fault = replace(fault, alternatives=tuple(sorted(lacking - {fault.term.arg})))
        if tags and not fault.condition:
            test = with_tag(tags[0], among([value[tags[0]]]))
            fault = replace(fault, condition=Condition(test, True, value, len(path)))
        yield fault


def _is_missing(fault: Rejection, path: Path) -> bool:
    return fault.term.word == "required" and fault.path[:-1] == path


def _wrong_tags(branch: Term, value: Any) -> list[str]:
    if not isinstance(value, dict):
        return []
    return [
        name
        for name, tag in outline(branch).tags.items()
        if name in value and (isinstance(value[name], dict | list) or (kind_of(value[name]), value[name]) not in tag)
    ]


def _distance(branch: Term, value: dict[str, Any]) -> tuple[int, int, int]:
    wrong, shape = _wrong_tags(branch, value), outline(branch)
    return len(wrong), len(shape.required - value.keys()), -min(len(shape.tags[name]) for name in wrong)
