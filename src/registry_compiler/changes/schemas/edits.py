"""One edit can show in the declarations and in both directions of the search. It gets one finding."""

from registry_compiler.changes.schemas.wording import LocatedChange, Side, place, series, show


class _Places:
    """Findings by their path, and by the definition that they concern, which several paths may share."""

    def __init__(self) -> None:
        self.findings: dict[object, list[LocatedChange]] = {}

    def add(self, finding: LocatedChange) -> None:
        for label in (finding.where, *finding.terms):
            self.findings.setdefault(label, []).append(finding)

    def at(self, finding: LocatedChange) -> list[LocatedChange]:
        return [each for label in (finding.where, *finding.terms) for each in self.findings.get(label, ())]


def one_for_each_edit(
    declared: list[LocatedChange],
    found: list[LocatedChange],
    successors: list[tuple[LocatedChange, LocatedChange]],
    side: Side,
) -> list[LocatedChange]:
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
            if arrivals and finding.fault and not finding.fault.alternatives:
                finding.message = finding.message.replace(" is now required", " is new and required", 1)
    return kept + [finding for finding in declared if finding not in dropped]


def _restates(finding: LocatedChange, earlier: LocatedChange, side: Side) -> bool:
    if finding.fault is None or earlier.fault is None:
        # Doubt about a place adds nothing to a break there, unless it says that the whole list is cut short.
        return finding.doubt and earlier.bump(side) == "major" and bool(finding.where or earlier.doubt)
    if finding.message == earlier.message:
        return True
    one, other = finding.fault.term, earlier.fault.term
    if "required" in (one.word, other.word):
        return False
    if finding.rule == earlier.rule and (finding.values or one.arg) == (earlier.values or other.arg):
        return True
    # A changed type takes its limits with it, and a changed list or pattern both loses and gains values.
    return earlier.retyped or (one.word == other.word and finding.bump(side) != earlier.bump(side))


def _absorb(cause: LocatedChange, finding: LocatedChange, side: Side) -> None:
    if cause.bump(side) != "major":
        return
    cause.witness = cause.witness or finding.witness
    if cause.values and finding.values and finding.bump(side) == "minor":
        verb = "now accepts" if side == "input" else "can no longer be"
        cause.message += f", and {verb} {series([show(value) for value in finding.values])}"
        cause.values = []
