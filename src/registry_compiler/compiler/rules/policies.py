"""The rules that report a broken policy, once for each binding or grant that breaks it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache

from registry_compiler.analysis.solver import Unproved
from registry_compiler.compiler.changes.policies import is_same
from registry_compiler.compiler.rules import witnesses
from registry_compiler.compiler.rules.checked_tree import CheckedTree
from registry_compiler.compiler.rules.holders import by_key, entry_of, unlisted_in_words
from registry_compiler.compiler.rules.proofs import Example
from registry_compiler.compiler.rules.together import Breach, breaches
from registry_compiler.compiler.rules.together_finding import together_finding
from registry_compiler.compiler.rules.uniqueness import repeated_names
from registry_compiler.compiler.rules.violations import Unprovable, Violation, dated, violations
from registry_compiler.compiler.source.definition import Origin, Placed
from registry_compiler.compiler.source.entries import Entry
from registry_compiler.compiler.source.reader import TOO_LARGE
from registry_compiler.model.base import short_time
from registry_compiler.model.binding import names_operation
from registry_compiler.model.diagnostics import Finding, KeyPath, Severity, listing, rule
from registry_compiler.model.guardrails import RISKS
from registry_compiler.model.policy import AccessPolicy, Calls
from registry_compiler.permissions import Permission, placeholders
from registry_compiler.permissions.segments import Segment, TooManyCombinations

_TWO_PULL_REQUESTS = "the base's policies judge this change too, so it takes two pull requests: change the policy first"


@rule("duplicate-policy", Severity.ERROR)
def duplicate_policy(tree: CheckedTree) -> Iterator[Finding]:
    """A policy is known by its name, in violations and from one commit to the next."""
    written = (placed for parsed in tree.snapshot.of_kind("policies") for placed in parsed.policies)
    for placed, name, first_path in repeated_names(written):
        yield placed.origin.finding(f"{name} also names a policy in {first_path}", ("name",), "rename one")


@rule("policy-violated", Severity.ERROR)
def policy_violated(tree: CheckedTree) -> Iterator[Finding]:
    """A `never` policy allows a call, or that cannot be ruled out; or an `always` policy does not hold.

    The second is a warning unless the change causes it, since time passing must not block a renewal.
    """
    if not can_prove(tree):
        return
    for policies, is_bases in ((tree.snapshot.policies, False), (dropped_policies(tree), True)):
        yield from _findings(tree, [each for each in policies if not _together(each)], is_bases=is_bases)
        for placed in filter(_together, policies):
            yield from _findings_of_together(tree, placed, is_bases=is_bases)


def can_prove(tree: CheckedTree) -> bool:
    """False when a broken file leaves in doubt who the callers are."""
    return tree.snapshot.settings_are_sound and tree.snapshot.organisations.is_sound and tree.knows_every_agent


def dropped_policies(tree: CheckedTree) -> list[Placed[AccessPolicy]]:
    """Those of the base that a change removes or alters. They still judge it."""
    return [each for each in tree.base.snapshot.policies if not has_policy(tree, each.as_model)] if tree.base else []


def _together(placed: Placed[AccessPolicy]) -> bool:
    never = placed.as_model.never
    return never is not None and never.together is not None


def _findings_of_together(tree: CheckedTree, placed: Placed[AccessPolicy], *, is_bases: bool) -> Iterator[Finding]:
    policy, never = placed.as_model, placed.as_model.never
    assert never is not None
    environments = list(filter(never.selects_environment, tree.environments))
    try:
        found = [each for name in environments for each in breaches(never, tree, name)]
    except TooManyCombinations as error:
        fix = "select by fewer labels or values in these tools' grants, or give the policy's agents fewer tools"
        message = f"{policy.name} cannot be proved: {error}"
        yield placed.origin.finding(message, ("never", "together"), fix, rule=TOO_LARGE)
        return
    earlier = tree.base if is_bases or not found else tree.last_release()
    if found and earlier and has_policy(earlier, policy):
        with suppress(TooManyCombinations):
            found = [each for name in environments for each in breaches(never, tree, name, earlier)]
    by_agent: dict[tuple[str | None, bool], list[Breach]] = {}
    for each in found:
        if not (each.is_old and is_bases):
            by_agent.setdefault((each.agent, each.is_old), []).append(each)
    for (_, is_old), alike in by_agent.items():
        finding, severity = together_finding(placed, tree, alike), Severity.WARNING if is_old else Severity.ERROR
        yield replace(finding, severity=severity, fix=_TWO_PULL_REQUESTS if is_bases else finding.fix)


def has_policy(tree: CheckedTree, policy: AccessPolicy) -> bool:
    return any(each.value.name == policy.name and is_same(each.as_model, policy) for each in tree.snapshot.policies)


def _findings(tree: CheckedTree, policies: list[Placed[AccessPolicy]], *, is_bases: bool) -> Iterator[Finding]:
    results = list(violations(tree, policies))
    for placed, slug, cause in (each for each in results if isinstance(each, Unprovable)):
        if not _grants_exceed_limit(tree, slug):
            policy = placed.as_model
            message, at = f"{policy.name} cannot be proved: {cause}", ("never" if policy.never else "always", "orgs")
            yield placed.origin.finding(message, at, cause.fix, rule=TOO_LARGE)
    found = [each for each in results if isinstance(each, Violation)]
    by_cause: dict[tuple[object, ...], tuple[Origin, Severity, list[Violation]]] = {}
    entries = cache(lambda slug, environment: by_key(tree.snapshot.entries(slug, environment)))
    for violation, severity in _with_severities(tree, found, is_bases=is_bases):
        for source, segment in _sources(tree, violation, entries(violation.slug, violation.environment)):
            origin = source.source.origin if source else violation.placed.origin
            key = violation.placed, violation.slug, origin.document.path, origin.at, severity
            by_cause.setdefault(key, (origin, severity, []))[2].append(replace(violation, segment=segment))
    for origin, severity, alike in by_cause.values():
        finding = _never(alike, tree, origin) if alike[0].policy.never else _always(alike, tree, origin)
        yield replace(finding, severity=severity, fix=_TWO_PULL_REQUESTS if is_bases else finding.fix)


def _grants_exceed_limit(tree: CheckedTree, slug: str) -> bool:
    """That is reported at the grants, and not again at each policy."""
    try:
        for environment in tree.environments:
            tree.segments(environment, slug)
    except TooManyCombinations:
        return True
    return False


def _with_severities(
    tree: CheckedTree, found: list[Violation], *, is_bases: bool
) -> Iterator[tuple[Violation, Severity]]:
    """Some violations are errors only when they are new: since the base in a plan, or since the last release."""
    forbidden = [each for each in found if each.policy.never]
    promised = [each for each in found if each.policy.always]
    if tree.base is None:
        yield from ((each, Severity.WARNING) for each in promised)
        promised = []
    since = tree.base if is_bases or not forbidden else tree.last_release()
    for violation in (*_dated(forbidden, tree, since), *_dated(promised, tree, tree.base)):
        if not (violation.is_old and is_bases):
            yield violation, Severity.WARNING if violation.is_old else Severity.ERROR


def _dated(found: list[Violation], tree: CheckedTree, earlier: CheckedTree | None) -> list[Violation]:
    """No violation of a policy that the earlier tree lacked is old."""
    if earlier is None:
        return found
    kept = {placed for placed in {each.placed for each in found} if has_policy(earlier, placed.as_model)}
    new = [each for each in found if each.placed not in kept]
    return [*new, *dated([each for each in found if each.placed in kept], tree, earlier)]


def _sources(
    tree: CheckedTree, violation: Violation, entries: Mapping[tuple[bool, str], Entry]
) -> Iterator[tuple[Entry | None, Segment]]:
    """The grant, or each own binding, that a violation comes from, with whom it is about. None if they hold nothing."""
    segment, permissions = violation.segment, tree.permissions(violation.environment, violation.slug)
    held = [violation.permission.held] if violation.permission else permissions.held(segment.example, violation.slug)
    if held and held[0].grant is None:
        for org in segment.orgs:
            yield entry_of(held[0], org, entries), replace(segment, orgs=[org])
    else:
        yield entry_of(held[0], segment.example.name, entries) if held else None, segment


def _others(alike: list[Violation], shown: Violation) -> tuple[str, str]:
    """The organisations, operations and environments that the example stands for: to end a message, and in full."""
    orgs = sorted(
        {org for segment in {each.segment for each in alike} for org in segment.orgs}
        - {witnesses.org_of(shown.segment)}
    )
    nameless = {each.segment for each in alike if not each.segment.orgs and each.audiences is shown.audiences}
    if nameless and (shown.segment.orgs or any(each.combination != shown.segment.combination for each in nameless)):
        orgs += unlisted_in_words(shown.audiences, list(nameless))
    operations = [name for name in dict.fromkeys(each.operation for each in alike) if name != shown.operation]
    environments = [name for name in dict.fromkeys(each.environment for each in alike) if name != shown.environment]
    agents = [name for name in dict.fromkeys(each.agent for each in alike) if name and name != shown.agent]
    of_agents = "for the agent" if len(agents) == 1 else "for the agents"
    parts = [("for", orgs), ("for", operations), (of_agents, agents), ("in", environments)]
    said = "; ".join(f"{word} {listing(names)}" for word, names in parts if names)
    in_full = "; ".join(f"{word} {', '.join(names)}" for word, names in parts if names)
    return (f"; likewise {said}", f"Likewise {in_full}") if said else ("", "")


def _never(alike: list[Violation], tree: CheckedTree, origin: Origin) -> Finding:
    def gravity(violation: Violation) -> tuple[bool, int]:
        assert violation.permission is not None
        return isinstance(violation.proof, Example), RISKS.index(violation.permission.risk_level)

    shown = max(alike, key=gravity)
    policy, permission, org = shown.policy, shown.permission, witnesses.who(shown.segment, shown.agent)
    assert permission is not None and policy.never is not None
    call = f"call {shown.operation} ({permission.risk_level}) of {permission.technical_name} in {shown.environment}"
    call += "" if permission.is_default else f" by naming major {permission.major}"
    call += f" from {short_time(permission.terms.since)}" if permission.terms.since > tree.now else ""
    call += " without an expert" if policy.never.approval else ""
    at, (others, in_full) = _line_to_blame(permission, policy), _others(alike, shown)
    if isinstance(shown.proof, Example):
        message = f"{org} can {call}, with {witnesses.given(shown.proof)}"
        made, when = witnesses.call_data(permission, shown.proof), max(permission.terms.since, tree.now)
        witness = witnesses.witness(policy, tree, shown.environment, shown.segment, shown.agent, made, when)
        holder = "this binding or grant" + (", or out of the agent" if shown.agent else "")
        fix = f"take that out of {holder}, or change the policy in a pull request of its own"
        fix = _through_fixed_arguments(policy.never, permission) + fix
        message = f"{witnesses.title(policy)} is violated: {message}{others}"
        return origin.finding(message, at, fix, witness=witness, in_full=in_full)
    assert isinstance(shown.proof, Unproved)
    message = f"it cannot be ruled out that {org} can {call}, since {shown.proof.reason}"
    fix = "simplify the schema or the condition, or deny the operation"
    return origin.finding(f"{witnesses.title(policy)} is undecided: {message}{others}", at, fix, in_full=in_full)


def _through_fixed_arguments(never: Calls, permission: Permission) -> str:
    """The first remedy for a policy that keeps an argument to the organisation's or the caller's own value."""
    terms = permission.terms
    others = {name: limit.get("not") for name, limit in (never.arguments or {}).items() if isinstance(limit, dict)}
    tenants = [name for name, limit in others.items() if any(placeholders.placeholders_in(limit, ()))]
    unfixed = [name for name in tenants if name in terms.served.free_arguments and not terms.is_inbound]
    return f"add {listing(unfixed)} to the tool's `fixed_arguments`; or " if unfixed else ""


def _line_to_blame(permission: Permission, policy: AccessPolicy) -> KeyPath:
    """The term that lets the call through, or else the binding's first line."""
    binding = permission.binding
    if policy.never and policy.never.approval and binding.accessClass == "write":
        return ("approval",)
    for pattern in binding.constraints.allowedOps or ():
        if names_operation([pattern], permission.operation.name):
            return "constraints", "allowedOps", pattern
    return ()


def _technical_name(tree: CheckedTree, violation: Violation) -> str:
    """From the tool's history, since there may be no permission to take it from."""
    histories = tree.histories(violation.slug)
    candidates = (histories.get(violation.environment), *histories.values())
    return next((each.newest.tool.technical_name for each in candidates if each and each.majors), violation.slug)


def _always(alike: list[Violation], tree: CheckedTree, origin: Origin) -> Finding:
    shown = alike[0]
    call = f"call {shown.operation} of {_technical_name(tree, shown)} in {shown.environment}"
    last = shown.permission
    problem = f"can {call} only until {short_time(last.terms.until)}" if last else f"cannot {call}"
    who, (others, in_full) = witnesses.who(shown.segment, shown.agent), _others(alike, shown)
    message = f"{witnesses.title(shown.policy)} is violated: {who} {problem}{others}"
    at = ("expires",) if last and last.binding.expires == last.terms.until else ()
    fix = "give it that access with no end date, or change the policy in a pull request of its own"
    return origin.finding(message, at, fix, in_full=in_full)
