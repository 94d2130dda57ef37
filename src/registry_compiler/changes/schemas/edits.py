"""One edit can show in the declarations and in both directions of the search. It gets one finding."""

from registry_compiler.changes.schemas.wording import Finding, Side, place, series, show


class _Places:
    """Findings by their path, and by the definition that they concern, which several paths may share."""

    def __init__(self) -> None:
        self.findings: dict[object, list[Finding]] = {}

    def add(self, finding: Finding) -> None:
        for label in (finding.where, *finding.terms):
            self.findings.setdefault(label, []).append(finding)

    def at(self, finding: Finding) -> list[Finding]:
        return [each for label in (finding.where, *finding.terms) for each in self.findings.get(label, ())]


def one_for_each_edit(
    declared: list[Finding], found: list[Finding], successors: list[tuple[Finding, Finding]], side: Side
) -> list[Finding]:
    """`found` has the breaks first. A finding that only restates another is dropped, and leaves it its witness."""
    removed, added, earlier = _Places(), _Places(), _Places()
    for finding in declared:
        if finding.rule.startswith("property-"):
            (removed if finding.rule == "property-removed" else added).add(finding)
    replaced = {came: gone for gone, came in successors}
    for came, gone in replaced.items():
        gone.message += f", and {place(came.where, side)} added in its place"
    dropped, kept = set(replaced), []
    for finding in found:
        arrivals = added.at(finding)
        causes = removed.at(finding) + [replaced[each] for each in arrivals if each in replaced]
        if cause := next(iter(causes + [each for each in earlier.at(finding) if _restates(finding, each, side)]), None):
            _absorb(cause, finding, side)
        elif finding.bump(side) == "major" or not arrivals:
            kept.append(finding)
            earlier.add(finding)
            dropped.update(arrivals)
            if arrivals and not finding.message.partition(" is now required")[0].count(" or "):
                finding.message = finding.message.replace(" is now required", " is new and required", 1)
    return kept + [finding for finding in declared if finding not in dropped]


def _restates(finding: Finding, earlier: Finding, side: Side) -> bool:
    if finding.message == earlier.message or finding.rule == "schema-undecided":
        return True
    if "required" in (finding.word, earlier.word):
        return False
    if finding.rule == earlier.rule and (finding.values or finding.arg) == (earlier.values or earlier.arg):
        return True
    # A changed type takes its limits with it, and a changed list or pattern both loses and gains values.
    swapped = finding.word == earlier.word and finding.bump(side) != earlier.bump(side)
    return swapped or (earlier.rule.startswith("type-") and " changed from " in earlier.message)


def _absorb(cause: Finding, finding: Finding, side: Side) -> None:
    if cause.bump(side) != "major":
        return
    cause.witness = cause.witness or finding.witness
    if cause.values and finding.values and finding.bump(side) == "minor":
        verb = "now accepts" if side == "input" else "can no longer be"
        cause.message += f", and {verb} {series([show(value) for value in finding.values])}"
        cause.values = []
