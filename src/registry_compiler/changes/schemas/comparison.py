"""Two schemas to their changes: search in both directions, confirm each witness, and keep one finding for each edit."""

from collections.abc import Iterator
from typing import Any

from registry_compiler.changes.change import BUMPS, Change
from registry_compiler.changes.schemas.declarations import Declarations
from registry_compiler.changes.schemas.faults import Fault, Judge, Path
from registry_compiler.changes.schemas.reading import read
from registry_compiler.changes.schemas.search import Search
from registry_compiler.changes.schemas.spelling import canonical, encode
from registry_compiler.changes.schemas.terms import (
    KINDS,
    OutOfStepsError,
    Steps,
    Term,
    Unknown,
    every,
    outline,
    reachable,
)
from registry_compiler.changes.schemas.wording import Finding, Side, Where, describe, place, step
from registry_compiler.diagnostics import printable
from registry_compiler.schema import SchemaError, compile_schema

# For each of: reading, the declarations, the search for breaks and the search for additions.
STEPS = 1_000_000
LARGEST_WITNESS = 100_000
_COSTLY = ("oneOf", "anyOf", "not", "if", "pattern", "patternProperty", "uniqueItems", "contains", "minProperties")


def changes(old: Any, new: Any, side: Side) -> list[Change]:
    try:
        findings = [] if _spelling(old, text=True) == _spelling(new, text=True) else _findings(old, new, side)
    except SchemaError as error:
        findings = [_undecided((), side, f"a schema does not compile ({printable(str(error))[:200]})")]
    except (OutOfStepsError, RecursionError):
        findings = [_undecided((), side, "its schema is too large or too deeply nested")]
    findings.sort(key=lambda finding: (-BUMPS.index(finding.bump(side)), finding.where))
    return [
        Change(
            f.rule, f.bump(side), f.message, witness=next(iter(f.witness), None), witnessed=bool(f.witness), text=f.text
        )
        for f in findings
    ]


def _spelling(schema: Any, text: bool) -> str:
    return encode(canonical(schema, text=text))


def _undecided(where: Where, side: Side, reason: str) -> Finding:
    return Finding("schema-undecided", where, f"cannot tell whether {place(where, side)} is compatible: {reason}")


def _findings(old: Any, new: Any, side: Side) -> list[Finding]:
    comparison = _Comparison(True if old is None else old, True if new is None else new, side)
    declarations = Declarations(side, Steps(STEPS))
    declared = list(declarations.compare(*comparison.roots))
    breaks = comparison.differences(breaking=True)
    findings = _one_for_each_edit(declared, breaks + comparison.differences(breaking=False), declarations, side)
    if side == "output" and new is None and any(finding.bump(side) == "major" for finding in findings):
        witness = next((finding.witness for finding in breaks if finding.witness), [])
        return [Finding("output-schema-removed", (), "the result no longer has a schema", witness=witness)]
    if side == "output" and old is None and any(finding.bump(side) == "minor" for finding in findings):
        return [Finding("output-schema-added", (), "the result now has a schema")]
    if findings:
        return findings
    if _spelling(old, text=False) == _spelling(new, text=False):
        return [Finding("schema-text-changed", (), f"text in the {side} schema changed")]
    return [Finding("schema-rewritten", (), f"the {side} schema was rewritten with the same meaning")]


class _Comparison:
    def __init__(self, old: Any, new: Any, side: Side) -> None:
        self.side = side
        self.validators = compile_schema(old), compile_schema(new)
        self.roots = read(old, new, Steps(STEPS))
        # Arguments are an object, whether or not the schema says so.
        arguments = side == "input" and all("object" in outline(root).kinds for root in self.roots)
        self.kinds = ("object",) if arguments else ("object", *(kind for kind in KINDS if kind != "object"))

    def differences(self, breaking: bool) -> list[Finding]:
        """What the new schema tightens, or loosens: whichever is `breaking` on this side, or the other."""
        tightened = breaking == (self.side == "input")
        sender, receiver = self.roots if tightened else self.roots[::-1]
        if sender.meaning == receiver.meaning:
            return []
        strict = breaking and self.side == "input"
        search = Search(sender, receiver, Steps(STEPS), tolerant=not strict, open=self.side == "output")
        findings: list[Finding] = []
        doubt = None
        try:
            for outcome in self.outcomes(search, breaking):
                if isinstance(outcome, Finding):
                    findings.append(outcome)
                else:
                    doubt = doubt or (_where(outcome.at), f'"{outcome.keyword}" could not be judged')
        except OutOfStepsError:
            doubt = (), f'"{self.suspect(_COSTLY)}" takes more than {STEPS:,} steps to judge'
        if doubt and breaking:
            findings.append(_undecided(doubt[0], self.side, doubt[1]))
        elif doubt and not findings:
            change = "accept" if self.side == "input" else "promise"
            rule = "shape-tightened" if tightened else "shape-loosened"
            findings.append(Finding(rule, doubt[0], f"{place(doubt[0], self.side)} may {change} more: {doubt[1]}"))
        return findings

    def outcomes(self, search: Search, breaking: bool) -> Iterator[Finding | Unknown]:
        """Each counterexample is blamed on one constraint, which is then excused, until there are no more."""
        accepts, refuses = self.validators if search.receiver.new else self.validators[::-1]
        while answer := search.counterexample(self.kinds):
            if isinstance(answer, Unknown):
                yield answer
                return
            value = answer.value
            faults = Judge(search.excuses, search.steps).faults(search.receiver, value, ())
            if search.tolerant:
                faults.sort(key=lambda fault: fault.term.word == "additional")
            confirmed = accepts.is_valid(value) and not refuses.is_valid(value)
            if not confirmed:
                yield Unknown(self.suspect(("opaque",)), faults[0].path if faults else ())
            elif faults or not search.excuses:
                fault = faults[0] if faults else self.opaque_fault(value, refuses)
                finding, excuse = self.explain(search, fault, value)
                finding.witness = [value] if breaking and _size(value) <= LARGEST_WITNESS else []
                yield finding
            if not faults:
                return
            search.excuse(faults[0].holder, excuse if confirmed else faults[0].excuse)

    @staticmethod
    def opaque_fault(value: Any, validator: Any) -> Fault:
        """The validator's own account, for a keyword that only it can judge."""
        error = next(validator.iter_errors(value))
        term = Term("opaque", keyword=error.kind.name)
        return Fault(term, tuple(error.instance_path), error.instance, term, every())

    def explain(self, search: Search, fault: Fault, whole: Any) -> tuple[Finding, Term]:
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
                missing = fault.term.word == "required" and len(where) == len(fault.path) - 1
                where += (step(at) if terms or missing else ".*",)
        new, excuse = bool(search.receiver.new), fault.excuse
        if fault.term.word == "additional" and terms:
            rule, verb = ("property-removed", "removed") if new else ("property-added", "added")
            if new != (self.side == "input") or not new:
                rule, verb = ("shape-tightened", "ruled out") if new else ("shape-loosened", "allowed")
            message = f"{place(where, self.side)} " + ("was removed" if verb == "removed" else f"is now {verb} here")
            return Finding(rule, where, message, frozenset(terms)), excuse
        if fault.term.word == "additional":
            where, excuse = where[:-1], every()
        listing = fault.term.word in ("enum", "anyOf", "oneOf", "not") and not isinstance(fault.value, dict | list)
        values = judge.refused(sent[-1], fault.term) if listing and not fault.overlap else []
        rule, message = describe(fault, place(where, self.side), sent[-1], values, self.side, new)
        return Finding(rule, where, message, frozenset(terms)), excuse

    def suspect(self, words: tuple[str, ...]) -> str:
        """The keyword to name when the search cannot: one of `words` if there is one, and at best one that changed."""
        old, new = (reachable([root]) for root in self.roots)
        shared = {term.meaning for term in old} & {term.meaning for term in new}
        terms = [term for term in new + old if term.word != "schema"]
        term = min(terms, key=lambda term: (term.word not in words, term.meaning in shared, bool(term.parts)))
        return {"property": "properties", "patternProperty": "patternProperties"}.get(term.keyword, term.keyword)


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


def _same_place(first: Finding, second: Finding) -> bool:
    return first.where == second.where or not first.terms.isdisjoint(second.terms)


def _one_for_each_edit(
    declared: list[Finding], found: list[Finding], declarations: Declarations, side: Side
) -> list[Finding]:
    """`found` has the breaks first. A finding that only restates another is dropped, and leaves it its witness."""
    removed = [finding for finding in declared if finding.rule == "property-removed"]
    added = [finding for finding in declared if finding.rule == "property-added"]
    dropped: list[Finding] = []
    for gone, came in declarations.successors:
        gone.message += f", and {place(came.where, side)} added in its place"
        dropped.append(came)
    kept: list[Finding] = []
    for finding in found:
        major = finding.bump(side) == "major"
        arrival = next((each for each in added if _same_place(each, finding)), None)
        cause = next((each for each in removed if _same_place(each, finding)), None)
        cause = cause or next((gone for gone, came in declarations.successors if came is arrival), None)
        cause = cause or next((each for each in kept if _restates(finding, each, side)), None)
        if cause:
            cause.witness = cause.witness or (finding.witness if cause.bump(side) == "major" else [])
        elif major or not arrival:
            kept.append(finding)
            if arrival:
                dropped.append(arrival)
                if finding.rule == "required-tightened":
                    finding.message = finding.message.replace(" is now required", " is new and required", 1)
    retyped = [finding.where for finding in kept if finding.rule.startswith("type-") and finding.bump(side) == "major"]
    return kept + [
        finding
        for finding in declared
        if not any(finding is each for each in dropped)
        and not (finding.rule.startswith("property-") and not finding.witness and finding.where[:-1] in retyped)
    ]


def _restates(finding: Finding, earlier: Finding, side: Side) -> bool:
    if finding.message == earlier.message:
        return True
    families = finding.rule.partition("-")[0], earlier.rule.partition("-")[0]
    if not _same_place(finding, earlier) or families.count("required") == 1:
        return False
    # A changed type takes its limits with it, and a changed list or pattern both loses and gains values.
    return finding.bump(side) != earlier.bump(side) or "type" in families or finding.rule == "schema-undecided"
