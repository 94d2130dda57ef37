"""The entry of each grant and own binding in a plan: what was edited, and which way each edit moves permissions.

An edit is widened or narrowed only as the permissions are. To find out, the edit is undone by itself and the
permissions are compared again, so nothing here knows what any field means.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from registry_compiler.compiler.changes.binding_edits import BindingEdit
from registry_compiler.compiler.ledger.history import ToolHistory
from registry_compiler.compiler.manifest.state import RegistryState, permissions_of
from registry_compiler.model.change import Access, Change
from registry_compiler.model.diagnostics import listing
from registry_compiler.model.organisation import Grant, is_among
from registry_compiler.permissions.orgs import KnownOrg
from registry_compiler.review.plan.impact.agent_sides import AgentSides
from registry_compiler.review.plan.impact.cohorts import Cohort
from registry_compiler.review.plan.impact.entry_pairs import EntryPair, binding_pairs, grant_pairs
from registry_compiler.review.plan.impact.timelines import MajorMove
from registry_compiler.review.plan.impact.transition import Transition, only
from registry_compiler.review.plan.plan_result import BindingImpact

INHERITED = "operation-inherited"
_DIRECTIONS: tuple[Access, ...] = ("widened", "narrowed")


class BindingImpacts(NamedTuple):
    entries: list[BindingImpact]
    heirs: dict[str, list[Cohort]]
    """An operation → those who get it through a binding or grant that was not edited."""


def binding_impacts(transition: Transition) -> BindingImpacts:
    if not (transition.changes_tool or transition.changed_grants or transition.changed_bindings):
        return BindingImpacts([], {})
    effects = _EditEffects(transition)
    entries = [entry for pair in effects.grants for entry in _entry(transition, pair, effects.grant(pair))]
    # Organisations whose edits are the same and do the same are judged once.
    judged: dict[object, list[list[Change]]] = {}
    for org, pairs in effects.bindings.items():
        cohorts = transition.cohorts_of.get(org, [])
        likeness = *cohorts, *((each.new_key.partition("/")[2], each.edits) for each in pairs)
        if likeness not in judged:
            judged[likeness] = [effects.binding(org, pair, cohorts) for pair in pairs]
        for pair, changes in zip(pairs, judged[likeness], strict=True):
            entries += _entry(transition, pair, changes)
    return BindingImpacts(entries, effects.heirs)


class _EditEffects:
    """Works out the changes in the entry of each grant and own binding of one tool."""

    def __init__(self, transition: Transition) -> None:
        self.transition = transition
        self.grants = list(grant_pairs(transition))
        self.bindings: dict[str, list[EntryPair]] = defaultdict(list)
        self.heirs: dict[str, list[Cohort]] = defaultdict(list)
        self._extensions: dict[str | None, list[EntryPair]] = defaultdict(list)
        for pair in binding_pairs(transition):
            self.bindings[pair.org or ""].append(pair)
            if pair.old and pair.new and pair.grant:
                self._extensions[pair.grant].append(pair)

    def grant(self, pair: EntryPair) -> list[Change]:
        if not (pair.edits or self.transition.changes_tool):
            return []
        cohorts = [each for each in self.transition.cohorts if _selects(pair, each)]
        return self._changes(pair, pair.edits, cohorts, None)

    def binding(self, org: str, pair: EntryPair, cohorts: list[Cohort]) -> list[Change]:
        """What a binding takes over from an edit of the grant that it extends is told with that grant."""
        of_grant = [edit for each in self.grants if each.grant == pair.grant for edit in each.edits if edit.path]
        return self._changes(pair, [edit for edit in pair.edits if edit not in of_grant], cohorts, org)

    def _changes(
        self, pair: EntryPair, edits: Sequence[BindingEdit], cohorts: list[Cohort], org: str | None
    ) -> list[Change]:
        if pair.edits:
            changes = [change for edit in edits for change in self._judged(pair, edit, cohorts, org)]
            return changes + list(_operation_changes(pair, edits, cohorts)) if edits else []
        inherited = set()
        for cohort in cohorts:
            for operation in _inherited(self.transition, cohort, pair):
                self.heirs[operation].append(cohort)
                inherited.add(operation)
        names = listing(sorted(inherited), 20)
        return [Change(INHERITED, "none", f"may now call {names}", access="widened")] if inherited else []

    def _judged(self, pair: EntryPair, edit: BindingEdit, cohorts: list[Cohort], org: str | None) -> list[Change]:
        """An edit, once for each direction in which it moves permissions, or else once with no direction."""
        moves: set[Access] = set()
        matters = False
        for whole in cohorts:
            if self._is_only_edit(whole):
                effects, matters = whole.effects, matters or whole.differs
            elif matters and moves.issuperset(each.access for each in whole.effects):
                continue
            else:
                last = self._alone(pair, edit, whole, org, is_last=True)
                effects, matters = whole.effects & last.effects, matters or last.differs
                if whole.effects and not effects and self.transition.before.majors:
                    # Where two edits would each take the same call away, undoing one of them shows nothing.
                    first = self._alone(pair, edit, whole, org, is_last=False)
                    # An exception that goes along with its organisation was in force until now.
                    effects, matters = whole.effects & first.effects, matters or (first.differs and not pair.new)
            moves.update(each.access for each in effects)
        change = Change(edit.rule, "none", edit.message)
        if moves:
            return [replace(change, access=each) for each in _DIRECTIONS if each in moves]
        # An edit can matter and yet move nothing, as a pin does that keeps its callers where they are through a break.
        is_idle = not matters and edit.path[:1] != ("lifts",)
        return [replace(change, message=f"{edit.message}, which has no effect today") if is_idle else change]

    def _is_only_edit(self, cohort: Cohort) -> bool:
        transition, name = self.transition, cohort.segment.example.name
        if transition.changes_for_all or name in transition.changed_orgs:
            return False
        grants = (each for each in self.grants if each.edits and _selects(each, cohort))
        return sum(len(each.edits) for each in (*grants, *self.bindings.get(name, ()))) == 1

    def _alone(self, pair: EntryPair, edit: BindingEdit, cohort: Cohort, org: str | None, *, is_last: bool) -> Cohort:
        """What one edit does to a cohort if it is made after all the others, or else before them."""
        transition, example = self.transition, cohort.segment.example
        name = org or example.name
        state, history = (transition.head, transition.after) if is_last else (transition.base, transition.before)
        bindings = {key: each for key, each in history.bindings.items() if key.startswith(f"{name}/")}
        pins = transition.before.pins | transition.after.pins | history.pins
        other = history = replace(history, bindings=bindings, pins=pins)
        extensions = () if org else self._extensions.get(pair.grant, ())
        for each in (pair, *(each for each in extensions if each.org == name and edit in each.edits)):
            other = each.undone(edit, other) if is_last else each.applied(edit, other)
        directory = only(state.directory(transition.environment), [name])
        # An entry that is part old and part new may name a credential of either side.
        held = [row for each in (state, transition.base, transition.head) for row in self._credentials(each, name)]
        directory = replace(directory, credentials={name: held})
        old, new = (
            permissions_of(each, transition.environment, directory)
            for each in ((other, history) if is_last else (history, other))
        )
        segment = replace(cohort.segment, example=example._replace(name=name))
        agents = transition.agents.new if is_last else transition.agents.old
        return Cohort(segment, old, new, AgentSides(agents, agents), transition.slug, MajorMove(), transition.now)

    def _credentials(self, state: RegistryState, org: str) -> Sequence[dict[str, object]]:
        return state.directory(self.transition.environment).credentials.get(org, ())


def _selects(pair: EntryPair, cohort: Cohort) -> bool:
    """Whether a grant, as it was or as it is, is for a cohort."""
    members = (side.rows.member(cohort.segment.example) for side in (cohort.old, cohort.new))
    return any(
        is_among(grant.to, grant.excepted, member.name, member.labels)
        for member in members
        for grant in (pair.old, pair.new)
        if isinstance(member, KnownOrg) and isinstance(grant, Grant)
    )


def _operation_changes(pair: EntryPair, edits: Sequence[BindingEdit], cohorts: list[Cohort]) -> Iterator[Change]:
    """The operations that come and go for an edited entry, beyond those that an edit names."""
    gained, lost, taken_over = set[str](), set[str](), set[str]()
    for cohort in cohorts:
        had = cohort.before.operations(key=pair.old_key)
        gained |= cohort.operations_with("permission-gained") & cohort.after.operations(key=pair.new_key)
        lost |= cohort.operations_with("permission-lost") & had
        taken_over |= had & cohort.after.operations(access_class="write")
    if not edits[0].path:
        if pair.old and pair.old.accessClass == "read" and taken_over:
            yield Change("binding-replaced", "none", f"its write binding takes over {listing(sorted(taken_over), 20)}")
        return
    named = {edit.entry for edit in edits}
    if names := sorted(gained - named):
        yield Change("operations-gained", "none", f"may now call {listing(names, 20)}", access="widened")
    if names := sorted(lost - named):
        yield Change("operations-lost", "none", f"may no longer call {listing(names, 20)}", access="narrowed")


def _inherited(transition: Transition, cohort: Cohort, pair: EntryPair) -> list[str]:
    """What an entry gains without naming it, from a new operation or a changed risk, and not from a switch."""
    gained = cohort.operations_with("permission-gained").difference(pair.latest.constraints.allowedOps or ())
    if not (gained and transition.before.majors):
        return []
    old, new = transition.before.newest.tool, transition.after.newest.tool
    old_risks = {each.name: old.risk_of(each) for each in old.operations}
    gained &= cohort.after.operations(key=pair.new_key)
    return [
        each.name for each in new.operations if each.name in gained and old_risks.get(each.name) != new.risk_of(each)
    ]


def _entry(transition: Transition, pair: EntryPair, changes: list[Change]) -> Iterator[BindingImpact]:
    if changes := [*changes, *_remarks(transition, pair)]:
        old_revision = _revision(transition.released, pair, pair.old_key)
        revisions = old_revision, _revision(transition.after, pair, pair.new_key) if pair.new else None
        subject = pair.org, pair.grant, transition.slug, pair.latest.accessClass
        yield BindingImpact(changes, *subject, transition.environment, *revisions, transition.owner)


def _remarks(transition: Transition, pair: EntryPair) -> Iterator[Change]:
    """What a reviewer is told of an entry, whatever its permissions say."""
    was, now = pair.old, pair.new
    if now and now.extends and not was:
        yield Change("extends-added", "none", f"extends the grant {now.extends}")
    if now and now.lifts and not was:
        yield Change("lifts-changed", "none", f"lifts the safeguard on {listing(now.lifts, 20)}")
    if not (was and now):
        return
    if now.major is not None and was.major == now.major:
        first, then = transition.before.serving(was, pair.old_key), transition.after.serving(now, pair.new_key)
        if first and then and first.major != then.major:
            yield Change(
                "pin-moved", "none", f"its pin moves, so it is served by major {then.major} instead of {first.major}"
            )
    if was.reason != now.reason:
        text = was.reason or "", now.reason or ""
        yield Change("reason-changed", "none", "its reason changed", text=text, is_for_people=True)


def _revision(history: ToolHistory, pair: EntryPair, key: str) -> int | None:
    stored = (history.bindings if pair.org else history.grants).get(key)
    return stored.revision if stored and stored.binding else None
