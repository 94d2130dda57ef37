"""The rule that keeps silence about an operation's exposure from making a policy hold."""

from collections.abc import Iterator

from registry_compiler.compiler.rules.checked_tree import CheckedTree
from registry_compiler.compiler.rules.policies import can_prove, dropped_policies
from registry_compiler.compiler.rules.violations import agents_with, is_selected
from registry_compiler.compiler.source.definition import Origin, Placed
from registry_compiler.model.diagnostics import Finding, KeyPath, Severity, listing, rule
from registry_compiler.model.policy import AccessPolicy, Selector
from registry_compiler.permissions.distinctions import Criterion
from registry_compiler.permissions.segments import TooManyCombinations, segments


@rule("exposure-unstated", Severity.ERROR)
def exposure_unstated(tree: CheckedTree) -> Iterator[Finding]:
    """A policy selects by exposure, and would pass over an operation that can be called and states none."""
    policies = [(each, None) for each in tree.snapshot.policies] + [
        (each, tree.base) for each in dropped_policies(tree)
    ]
    selecting = [pair for pair in policies if any(each.exposure for _, each in pair[0].as_model.selectors)]
    for slug in sorted(tree.slugs) if selecting and can_prove(tree) else ():
        told: set[str] = set()
        for placed, base in selecting:
            # A policy that the change removes judges only what the change brings.
            excused = _unstated(placed.as_model, base, slug) if base else set()
            if names := _unstated(placed.as_model, tree, slug) - excused - told:
                told |= names
                yield _finding(tree, placed, slug, sorted(names))


def _unstated(policy: AccessPolicy, tree: CheckedTree, slug: str) -> set[str]:
    """The operations of a tool that state no exposure, and that a policy would select if they did."""
    selectors = [each for _, each in policy.selectors if each.exposure and each.selects_tool(slug)]
    unexposed = [each.model_copy(update={"exposure": None}) for each in selectors]
    names: set[str] = set()
    for environment in filter(policy.selector.selects_environment, tree.environments) if selectors else ():
        operations = tree.live_operations(environment, slug) if tree.snapshot.entries(slug, environment) else ()
        if any(tool.exposure_of(each) is None for tool, each in operations):
            names.update(_callable(policy, unexposed, tree, environment, slug))
    return names


def _callable(
    policy: AccessPolicy, selectors: list[Selector], tree: CheckedTree, environment: str, slug: str
) -> Iterator[str]:
    permissions, callers = tree.permissions(environment, slug), policy.selector
    skips_deliveries = bool(policy.never and policy.never.together)
    try:
        everyone = segments([permissions], slug, [Criterion(callers.orgs, callers.excepted)])
    except TooManyCombinations:
        everyone = []
        yield from _all_unstated(tree, environment, slug)
    for segment in everyone:
        if not is_selected(segment.example, callers, permissions):
            continue
        for each in permissions.of(segment.example, slug, tree.now):
            name, terms = each.operation.name, each.terms
            if terms.tool.exposure_of(each.operation) is not None or (terms.is_inbound and skips_deliveries):
                continue
            if agents_with(each, callers, tree) and any(
                kind.selects_operation(name, each.risk_level, ()) for kind in selectors
            ):
                yield name


def _all_unstated(tree: CheckedTree, environment: str, slug: str) -> Iterator[str]:
    return (each.name for tool, each in tree.live_operations(environment, slug) if tool.exposure_of(each) is None)


def _finding(tree: CheckedTree, placed: Placed[AccessPolicy], slug: str, names: list[str]) -> Finding:
    message = f"{slug} states no exposure for {listing(names)}, and the policy {placed.as_model.name} selects by it"
    fix = "give the tool or each operation `exposure:` with any of private, untrusted and outbound, or [] for none"
    origin, at = _place(tree, slug, names) or (placed.origin, ("name",))
    if origin is placed.origin:
        fix = "bring the tool's file back, and state its exposure or disable it; or take the tool away from its callers"
    return origin.finding(message, at, fix)


def _place(tree: CheckedTree, slug: str, names: list[str]) -> tuple[Origin, KeyPath] | None:
    """The first of the operations, or the tool if only an older major has them. None if the tool has no file."""
    variants = [placed for each in tree.snapshot.tools(slug) for placed in each.variants()]
    for placed in variants:
        for index, operation in enumerate(placed.as_model.operations):
            if operation.name in names and placed.as_model.exposure_of(operation) is None:
                return placed.origin, ("operations", index, "name")
    return (variants[0].origin, ("technical_name",)) if variants else None
