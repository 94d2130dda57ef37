"""Running every rule on its subjects, and turning the findings into diagnostics."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any

from registry_compiler.compiler.rules.checked_tree import CheckedTree
from registry_compiler.compiler.rules.gathering import PlacedSubject, registry_subjects, tool_subjects
from registry_compiler.compiler.rules.holders import Holders, described
from registry_compiler.compiler.source.definition import Origin, Placed, PlacedFinding
from registry_compiler.compiler.source.partly_valid import InvalidFieldError, valid_field
from registry_compiler.compiler.source.redact import redacted
from registry_compiler.model.diagnostics import CHECKS, RULES, Diagnostic, Finding, KeyPath, Rule, Severity, listing
from registry_compiler.model.organisation import Grant
from registry_compiler.model.settings import stricter_level

TWO_PULL_REQUESTS = (
    "the base's `rules` judge this change too, so it takes two pull requests: merge the one that lowers the rule first"
)


@dataclass
class _Found:
    """One finding. At a grant it stands for the same finding about everyone whom it hits."""

    rule: Rule
    finding: Finding
    origin: Origin
    slug: str | None
    source: Placed[Any] | None
    orgs: set[str] = field(default_factory=set)
    holders: list[Holders] = field(default_factory=list)
    operations: set[str] = field(default_factory=set)

    @property
    def entry(self) -> tuple[str, KeyPath]:
        """The file, and for a list the item, in which it stands."""
        return self.origin.document.path, self.origin.at

    @property
    def grant(self) -> Grant | None:
        return self.source.value if self.source and isinstance(self.source.value, Grant) else None

    @property
    def mistake(self) -> tuple[object, ...]:
        return self.rule.id, self.slug, self.finding.cause or self.finding.message, self.finding.at

    @cached_property
    def hit(self) -> list[str]:
        """At a grant, the organisations."""
        return list(dict.fromkeys([*sorted(self.orgs), *described(self.holders)]))

    def identities(self, tree: CheckedTree) -> list[tuple[object, ...]]:
        """For each organisation that it hits, what recognises the same finding in another tree."""
        holders = self.hit if self.grant else [self.origin.document.path.rpartition("/")[0]]
        if self.grant and (not holders or (tree.snapshot.settings.unlisted_orgs and not self.holders)):
            holders = [*holders, repr(self.grant.to)]
        return [(*self.mistake, *each) for each in product(holders, self.operations or [""])]


def run_rules(tree: CheckedTree) -> list[Diagnostic]:
    """The diagnostics for the tree's `slugs` and for the files that are about no tool, in file order."""
    diagnostics = [problem for parsed in tree.snapshot.files for problem in parsed.problems]
    merged = _sparing_released(tree, list(_merged(tree, (None, *sorted(tree.slugs)))))
    reported = [(found, diagnostic) for found in merged if (diagnostic := _diagnostic(found, tree))]
    with_errors = {
        found.entry for found, each in reported if each.severity is Severity.ERROR and not found.finding.is_symptom
    }
    diagnostics += [each for found, each in reported if not (found.finding.is_symptom and found.entry in with_errors)]
    distinct = {(each.file, each.line, each.column, each.rule, each.message): each for each in diagnostics}
    return redacted([distinct[key] for key in sorted(distinct)])


def _merged(tree: CheckedTree, slugs: Iterable[str | None]) -> Iterator[_Found]:
    """Every finding. Those that one place in a grant causes are reported once, with the organisations that they hit."""
    for slug in slugs:
        at_grants: dict[object, _Found] = {}
        others = []
        for subject in tool_subjects(tree, slug) if slug else registry_subjects(tree):
            for rule, finding in _findings(subject):
                origin = finding.origin if isinstance(finding, PlacedFinding) else subject.origin
                found = _Found(rule, finding, origin, slug, subject.source)
                if grant := found.grant:
                    key = rule.id, origin.document.path, origin.written_at(finding.at), finding.cause, finding.severity
                    found = at_grants.setdefault(key, found)
                    if finding.orgs is not None:
                        found.orgs.update(finding.orgs)
                    elif subject.holders is not None:
                        found.holders += subject.holders
                    else:
                        found.orgs.update(tree.snapshot.organisations.selected_by(grant))
                else:
                    others.append(found)
                found.operations.update(finding.operations)
        yield from _without_inherited(others, list(at_grants.values()))
        yield from at_grants.values()


def _without_inherited(found: list[_Found], at_grants: list[_Found]) -> Iterator[_Found]:
    """A binding that extends a grant has the grant's mistakes too, and is mended along with it."""
    of_grants = {(each.grant.name, each.mistake): each for each in at_grants if each.grant and each.grant.name}
    for each in found:
        extends = valid_field(each.source.value, "extends") if each.source else None
        same = of_grants.get((extends, each.mistake)) if extends else None
        if same is None or not each.operations <= same.operations:
            yield each
        elif same.hit:
            same.hit[:] = sorted({*same.hit, each.origin.document.path.split("/")[1]})


def _sparing_released(tree: CheckedTree, found: list[_Found]) -> list[_Found]:
    """The findings, with those lowered to warnings that only repeat what today's rules say of the last release."""
    slugs = {each.slug for each in found if each.finding.spares_released and each.slug}
    released = tree.last_release() if slugs else None
    if released is not None:
        before = _merged(released, sorted(slugs & set(released.slugs)))
        known = {key for each in before for key in each.identities(released)}
        for each in found:
            if each.finding.spares_released and known.issuperset(each.identities(tree)):
                each.finding = replace(each.finding, severity=Severity.WARNING)
    return found


def _findings(subject: PlacedSubject) -> Iterator[tuple[Rule, Finding]]:
    for check in CHECKS[subject.kind]:
        # A fatal check ran when the file was loaded.
        if not check.fatal:
            try:
                for finding in check.find(subject.value):
                    yield finding.rule or check.rule, finding
            except InvalidFieldError:
                continue


def _diagnostic(found: _Found, tree: CheckedTree) -> Diagnostic | None:
    """None when the rule is ignored. A rule is as severe as the tree's settings or the base's make it."""
    finding = found.finding
    own_level = level = _level(found, tree)
    if tree.base is not None:
        level = stricter_level(level, _level(found, tree.base))
    if level == "ignore":
        return None
    if level == "error" and own_level != "error":
        finding = replace(finding, fix=TWO_PULL_REQUESTS)
    names_its_only_org = len(found.hit) == 1 and finding.message.startswith(f"{found.hit[0]} ")
    if found.hit and not names_its_only_org:
        finding = replace(finding, message=f"{finding.message}; this hits {listing(found.hit)}")
    diagnostic = found.origin.diagnose(found.rule, finding)
    hits, in_full = tuple(found.hit), finding.in_full or ", ".join(found.hit)
    return replace(diagnostic, severity=Severity(level), witness=finding.witness, hits=hits, in_full=in_full)


def _level(found: _Found, tree: CheckedTree) -> str:
    level = found.finding.severity or tree.snapshot.settings.level_of(found.rule.id, found.slug)
    return "warning" if level == "error" and RULES[found.rule.id].never_an_error else level
