"""A violated `together` in words: which agent of which organisations, the call for each entry, and the least fix."""

from collections.abc import Iterable, Sequence

from registry_compiler.analysis.solver import Unproved
from registry_compiler.compiler.rules import witnesses
from registry_compiler.compiler.rules.checked_tree import CheckedTree
from registry_compiler.compiler.rules.proofs import Example
from registry_compiler.compiler.rules.smallest_cover import smallest_cover
from registry_compiler.compiler.rules.together import Breach, Match, matches_of
from registry_compiler.compiler.source.definition import Origin, Placed
from registry_compiler.model.base import short_time
from registry_compiler.model.diagnostics import Finding, KeyPath, listing
from registry_compiler.model.policy import AccessPolicy, Calls

NAMED_OPERATIONS = 40

# A tool's slug, and one of its operations.
_Operation = tuple[str, str]


def together_finding(placed: Placed[AccessPolicy], tree: CheckedTree, alike: Sequence[Breach]) -> Finding:
    """One finding for all the breaches by one agent."""
    policy, shown = placed.as_model, max(alike, key=lambda each: (_is_shown(each), each.at <= tree.now))
    matches = [_own_match(policy, tree, shown, each) for each in shown.matches]
    when = f" from {short_time(shown.at)}" if shown.at > tree.now else ""
    steps = "; ".join(f"({number}) {_step(match)}" for number, match in enumerate(matches, 1))
    told = f"in {shown.environment}{when}, {witnesses.who(shown.segment, shown.agent)} can {steps}"
    removed, approved = _least_change(alike)
    origin, at = _place(placed, tree, shown.agent, [*removed, *approved][0][0])
    fix, (others, in_full) = _fix(removed, approved, shown.agent), _others(alike, shown)
    if doubt := next((each.proof for each in matches if isinstance(each.proof, Unproved)), None):
        message = f"is undecided: it cannot be ruled out that {told}, since {doubt.reason}{others}"
        fix = f"simplify the schemas, or {fix}"
        return origin.finding(f"{witnesses.title(policy)} {message}", at, fix, in_full=in_full)
    calls = [witnesses.call_data(each.permission, each.proof) for each in matches if isinstance(each.proof, Example)]
    witness = witnesses.witness(policy, tree, shown.environment, shown.segment, shown.agent, {"calls": calls}, shown.at)
    message = f"{witnesses.title(policy)} is violated: {told}{others}"
    return origin.finding(message, at, fix, witness=witness, in_full=in_full)


def _is_shown(breach: Breach) -> bool:
    return all(any(isinstance(match.proof, Example) for match in matches) for matches in breach.matches)


def _own_match(policy: AccessPolicy, tree: CheckedTree, breach: Breach, matches: Sequence[Match]) -> Match:
    """The clearest match for one entry, with the values of the organisation in the example."""
    assert policy.never is not None

    def clarity(match: Match) -> tuple[bool, bool]:
        return isinstance(match.proof, Example), match.permission.is_default

    best = next((each for each in matches if all(clarity(each))), None) or max(matches, key=clarity)
    own = matches_of(policy.never, tree, breach.environment, best.slug, breach.segment.example)
    same = (each for each in own if (each.index, each.operation) == (best.index, best.operation))
    return max((each for each in same if each.holds_at(breach.at) and each.proof), key=clarity, default=best)


def _step(match: Match) -> str:
    permission = match.permission
    call = f"{permission.operation.name} of {permission.technical_name}"
    call += "" if permission.is_default else f" in major {permission.major}"
    call += " without an expert" if match.entry.approval else ""
    call += f", with {witnesses.given(match.proof)}" if isinstance(match.proof, Example) else ""
    return f"{_deed(match.entry, permission.terms.tool.exposure_of(permission.operation) or ())} {call}"


_DEEDS = {"private": "read private data", "untrusted": "read an outsider's text", "outbound": "send something out"}


def _deed(entry: Calls, exposure: Iterable[str]) -> str:
    deed = next((_DEEDS[each] for each in exposure if each in (entry.exposure or ())), None)
    return f"{deed} through" if deed else "call"


def _others(alike: Sequence[Breach], shown: Breach) -> tuple[str, str]:
    """The organisations and environments that the example stands for, to end a message; and every name."""
    segments = {each.segment for each in alike if each.audiences is shown.audiences}
    everyone = shown.audiences.of(segments)
    is_alone = len(everyone.orgs) == 1 and everyone.is_by_name
    environments = [name for name in dict.fromkeys(each.environment for each in alike) if name != shown.environment]
    hit = "" if is_alone else f"; this hits {everyone.words(8)}"
    return hit + (f"; likewise in {listing(environments)}" if environments else ""), ", ".join(everyone.orgs)


def _least_change(alike: Sequence[Breach]) -> tuple[list[_Operation], list[_Operation]]:
    """The fewest operations that end every breach: those to take away, and those for which an expert is enough."""
    entries = [matches[0].entry for matches in alike[0].matches]
    # Of equal answers, one that only asks for an expert comes first.
    order = sorted(range(len(entries)), key=lambda index: entries[index].approval is None)
    combinations = dict.fromkeys(
        tuple(frozenset(match.operation for match in each.matches[index]) for index in order) for each in alike
    )
    chosen, removed = smallest_cover(combinations), set[_Operation]()
    for parts in combinations:
        index, part = next(pair for pair in zip(order, parts, strict=True) if pair[1] <= chosen)
        removed |= set() if entries[index].approval else part
    return sorted(removed), sorted(chosen - removed)


def _fix(removed: list[_Operation], approved: list[_Operation], agent: str | None) -> str:
    def named(operations: list[_Operation]) -> str:
        return listing((f"{name} of {slug}" for slug, name in operations), NAMED_OPERATIONS)

    holder = f"the agent {agent}" if agent else "these organisations"
    steps = [f"take {named(removed)} away from {holder}"] if removed else []
    if approved:
        pronoun = "it" if len(approved) == 1 else "them"
        steps.append(f"put {named(approved)} behind an expert, or take {pronoun} away from {holder}")
    return "; and ".join(steps)


def _place(placed: Placed[AccessPolicy], tree: CheckedTree, agent: str | None, slug: str) -> tuple[Origin, KeyPath]:
    """The agent's line for a tool that the fix names, or else the policy."""
    origin = next((each.origin for each in tree.snapshot.agents if each.as_model.name == agent), None)
    return (origin, ("tools", slug)) if origin else (placed.origin, ("never", "together"))
