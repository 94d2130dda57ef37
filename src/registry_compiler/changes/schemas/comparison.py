"""Two schemas to their changes: search in both directions, confirm each witness, and keep one finding for each edit."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

from registry_compiler.changes.change import BUMPS, Change
from registry_compiler.changes.schemas.counterexamples import CounterexampleSearch
from registry_compiler.changes.schemas.declarations import Declarations
from registry_compiler.changes.schemas.edits import one_for_each_edit
from registry_compiler.changes.schemas.faults import Judge, Path, Rejection, with_tag
from registry_compiler.changes.schemas.notes import CompatibleChanges
from registry_compiler.changes.schemas.reading import read
from registry_compiler.changes.schemas.spelling import canonical, encode
from registry_compiler.changes.schemas.terms import (
    KINDS,
    UNIONS,
    OutOfStepsError,
    Steps,
    Term,
    Undecided,
    among,
    every,
    outline,
    reachable,
)
from registry_compiler.changes.schemas.wording import LocatedChange, Side, Where, describe, place, step
from registry_compiler.diagnostics import printable
from registry_compiler.schema import SchemaError, Validator, compile_schema

# For each of: reading, the declarations, the search for breaks and the search for additions.
STEPS = 1_000_000
LARGEST_WITNESS = 100_000
_TOO_LARGE = "its schema is too large or too deeply nested"
_COSTLY = ("oneOf", "anyOf", "not", "if", "pattern", "patternProperty", "uniqueItems", "contains", "minProperties")


def changes(old: Any, new: Any, side: Side) -> list[Change]:
    try:
        findings = [] if _spelling(old, text=True) == _spelling(new, text=True) else _findings(old, new, side)
    except RecursionError:
        findings = [_undecided((), side, _TOO_LARGE)]
    except (TypeError, ValueError, LookupError):
        # Old history is not checked, and YAML can hold what JSON cannot, such as a key that is a number.
        findings = [_undecided((), side, "a schema is not plain JSON")]
    findings.sort(key=lambda finding: (-BUMPS.index(finding.bump(side)), finding.doubt, finding.where))
    return [finding.change(side) for finding in findings]


def _spelling(schema: Any, text: bool) -> str:
    return encode(canonical(schema, text=text))


def _undecided(where: Where, side: Side, reason: str) -> LocatedChange:
    return LocatedChange(
        "schema-undecided", where, f"cannot tell whether {place(where, side)} is compatible: {reason}", doubt=True
    )


def _findings(old: Any, new: Any, side: Side) -> list[LocatedChange]:
    # A copy through JSON, so that neither the order of keys nor a YAML alias can change the findings.
    before, after = (True if schema is None else json.loads(encode(schema)) for schema in (old, new))
    only_text = _spelling(old, text=False) == _spelling(new, text=False)
    try:
        findings = _edits(before, after, side)
    except (SchemaError, OutOfStepsError, RecursionError) as error:
        invalid = isinstance(error, SchemaError)
        reason = f"a schema does not compile ({printable(str(error))[:200]})" if invalid else _TOO_LARGE
        findings = [] if only_text else [_undecided((), side, reason)]
        findings += CompatibleChanges(side).elsewhere(before, after)
    if side == "output" and new is None and any(finding.bump(side) == "major" for finding in findings):
        witnesses = (finding.witness for finding in findings if finding.witness)
        witness = min(witnesses, key=lambda each: not isinstance(each[0], dict), default=[])
        return [LocatedChange("output-schema-removed", (), "the result no longer has a schema", witness=witness)]
    if side == "output" and old is None and any(finding.bump(side) == "minor" for finding in findings):
        return [LocatedChange("output-schema-added", (), "the result now has a schema")]
    if findings:
        return findings
    if only_text:
        return [LocatedChange("schema-text-changed", (), f"text in the {side} schema changed")]
    return [LocatedChange("schema-rewritten", (), f"the {side} schema was rewritten with the same meaning")]


def _edits(old: Any, new: Any, side: Side) -> list[LocatedChange]:
    comparison, notes = _Comparison(old, new, side), CompatibleChanges(side)
    declarations = Declarations(side, notes, Steps(STEPS))
    declared = list(declarations.compare(*comparison.roots))
    declared += notes.elsewhere(old, new)
    found = comparison.differences(breaking=True) + comparison.differences(breaking=False)
    return one_for_each_edit(declared, found, declarations.successors, side)


class _Comparison:
    def __init__(self, old: Any, new: Any, side: Side) -> None:
        self.side = side
        self.validators = compile_schema(old), compile_schema(new)
        self.roots = read([old, new], Steps(STEPS))
        # Arguments are an object, whether or not the schema says so.
        arguments = side == "input" and all("object" in outline(root).kinds for root in self.roots)
        self.kinds = ("object",) if arguments else ("object", *(kind for kind in KINDS if kind != "object"))

    @cached_property
    def unchanged(self) -> set[int]:
        old, new = ({term.meaning for term in reachable([root])} for root in self.roots)
        return old & new

    def differences(self, breaking: bool) -> list[LocatedChange]:
        """What the new schema tightens, or loosens: whichever is `breaking` on this side, or the other."""
        tightened = breaking == (self.side == "input")
        sender, receiver = self.roots if tightened else self.roots[::-1]
        if sender.meaning == receiver.meaning:
            return []
        search = CounterexampleSearch(sender, receiver, Steps(STEPS), arguments=self.side == "input")
        findings: list[LocatedChange] = []
        doubt = None
        try:
            for outcome in self.outcomes(search, breaking):
                if isinstance(outcome, LocatedChange):
                    findings.append(outcome)
                else:
                    doubt = doubt or (_where(outcome.at), f'"{outcome.keyword}" could not be judged')
        except OutOfStepsError:
            doubt = (), f'"{self.suspect(_COSTLY)}" takes more than {STEPS:,} steps to judge'
        if doubt is None:
            return findings
        where, reason = doubt
        if breaking and (where or not findings):
            return [*findings, _undecided(where, self.side, reason)]
        if breaking:
            rule, risk = "schema-undecided", "break in more ways"
        else:
            rule = "shape-tightened" if tightened else "shape-loosened"
            risk = f"{'promise' if tightened else 'accept'} more{' than is listed here' if findings else ''}"
        return [*findings, LocatedChange(rule, where, f"{place(where, self.side)} may {risk}: {reason}", doubt=True)]

    def outcomes(self, search: CounterexampleSearch, breaking: bool) -> Iterator[LocatedChange | Undecided]:
        """Each counterexample is blamed on a constraint, which is then excused, until there are no more."""
        accepts, refuses = self.validators if search.receiver.new else self.validators[::-1]
        repeats: Counter[Term] = Counter()
        while answer := search.counterexample(self.kinds):
            if isinstance(answer, Undecided):
                yield answer
                return
            value = answer.value
            faults = _blamed(search, value, self.unchanged)
            # The validator cannot be stopped, so it sees a value only after as much work has fitted in the steps.
            Judge({}, search.steps).holds(search.sender, value)
            if accepts.is_valid(value) and not refuses.is_valid(value):
                for fault in faults or ([] if search.excuses else [_validators_fault(value, refuses)]):
                    finding = self.explain(search, fault, value)
                    finding.witness = [value] if breaking and _size(value) <= LARGEST_WITNESS else []
                    yield finding
                    # A constraint that keeps failing for new reasons has had its say.
                    repeats[fault.holder] += not (finding.values or (finding.terms and fault.term.word == "additional"))
                    search.excuse(fault.holder, _covered(fault, finding) if repeats[fault.holder] < 5 else every())
            else:
                yield Undecided(self.suspect(("opaque",)), faults[0].path if faults else ())
                for fault in faults:
                    search.excuse(fault.holder, every())
            if not faults:
                return

    def explain(self, search: CounterexampleSearch, fault: Rejection, whole: Any) -> LocatedChange:
        judge = Judge({}, search.steps)
        sent, received = (judge.describing(root, whole, fault.path) for root in (search.sender, search.receiver))
        where: Where = ()
        terms: list[Term] = []
        for at, *levels in zip(fault.path, sent, received, strict=False):
            word = "item" if isinstance(at, int) else "property"
            terms = [term.parts[0] for level in levels for term in level if term.word == word and term.arg == at]
            if isinstance(at, int):
                where += (f"[{at}]" if terms else "[]",)
            else:
                last = len(where) == len(fault.path) - 1
                named = last and (fault.term.word == "required" or fault.holder is not fault.term)
                where += (step(at) if terms or named else ".*",)
        new, word = bool(search.receiver.new), fault.term.word
        if word == "additional" and not terms:
            where = where[:-1]
        listing = word in ("enum", "anyOf", "oneOf", "not") and not isinstance(fault.value, dict | list)
        values = judge.refused(sent[-1], fault.term) if listing and not fault.overlap else []
        if word == "additional" and terms:
            # To its sender a property that is ruled out is one whose schema became `false`.
            fault = replace(fault, term=fault.term.parts[0])
        rule, message = describe(fault, where, sent[-1], values, self.side, new)
        retyped = rule.startswith("type-") and outline(fault.term).kinds.isdisjoint(outline(sent[-1][0]).kinds)
        return LocatedChange(rule, where, message, tuple(terms), fault=fault, values=values, retyped=retyped)

    def suspect(self, words: tuple[str, ...]) -> str:
        """The keyword to name when the search cannot: one of `words` if there is one, and at best one that changed."""
        terms = [term for term in reachable(self.roots) if term.word != "schema"]
        term = min(terms, key=lambda term: (term.word not in words, term.meaning in self.unchanged, bool(term.parts)))
        return {"property": "properties", "patternProperty": "patternProperties"}.get(term.keyword, term.keyword)


def _blamed(search: CounterexampleSearch, value: Any, unchanged: set[int]) -> list[Rejection]:
    """The faults to report for one counterexample. Others that it has will get a counterexample of their own."""
    judge = Judge(search.excuses, search.steps, unchanged)
    faults = judge.faults(search.receiver, value, ())
    for fault in faults if faults[1:] else ():
        # A variant that the receiver lacks is one edit, however many of the receiver's constraints it breaks.
        if fault.term.word == "enum" and fault.path and isinstance(name := fault.path[-1], str):
            sent, received = (
                judge.describing(root, value, fault.path[:-1])[-1] for root in (search.sender, search.receiver)
            )
            if any(term.word in UNIONS and len(outline(term).tags.get(name, ())) > 1 for term in sent):
                return [replace(fault, holder=received[0].parts[0])]
    banned = [fault for fault in faults if fault.term.word == "additional"]
    if banned and search.calls:
        return banned
    return sorted(faults, key=lambda fault: fault.term.word == "additional")[:1]


def _covered(fault: Rejection, finding: LocatedChange) -> Term:
    """The values that a finding accounts for. There may be no end to undeclared names and unlisted tags."""
    if fault.term.word == "additional" and not finding.terms:
        return every()
    if fault.holder is not fault.term:
        tags = among(finding.values) if finding.values else Term("not", parts=[fault.term])
        return with_tag(str(fault.path[-1]), Term("anyOf", parts=[tags, among([fault.value])]))
    return fault.excuse


def _validators_fault(value: Any, validator: Validator) -> Rejection:
    """The validator's own account, for a keyword that only it can judge."""
    error = next(iter(validator.iter_errors(value)))
    term = Term("opaque", keyword=error.kind.name)
    return Rejection(term, tuple(error.instance_path), error.instance, term, every())


def _where(path: Path) -> Where:
    return tuple("[]" if isinstance(at, int) else step(at) for at in path)


def _size(value: Any) -> int:
    """Roughly its length as JSON. Counting stops past the limit, since repeated parts can multiply."""
    size, stack = 0, [value]
    while stack and size <= LARGEST_WITNESS:
        value = stack.pop()
        size += 1 + (len(value) if isinstance(value, str) else 0)
        stack += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return size
