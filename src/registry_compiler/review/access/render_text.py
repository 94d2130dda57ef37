"""A list of permissions for a person. Organisations and environments that hold the same share one block."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from registry_compiler.model.diagnostics import listing, printable
from registry_compiler.permissions import Permission, Terms
from registry_compiler.review.access.selection import AlikeOrgs, Selection
from registry_compiler.review.check.render import count
from registry_compiler.review.verify import columns

_MOST_NAMES = 12


class _Holding(NamedTuple):
    """What an organisation has of one tool."""

    rows: tuple[tuple[str, ...], ...]
    reasons: tuple[str, ...]


def access_as_text(found: Iterable[AlikeOrgs], selection: Selection, noun: str = "permission") -> str:
    """A permission of unlisted organisations counts once."""
    holders: dict[tuple[str, str, _Holding], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    total, orgs = 0, set[str]()
    for each in found:
        first, unlisted = each.permissions[0], "" if each.unlisted is None else each.unlisted.words(_MOST_NAMES)
        holding = _holding(each.permissions, selection)
        holders[first.technical_name, unlisted, holding][first.environment] += each.orgs
        total += len(each.permissions) * (len(each.orgs) or 1)
        orgs.update(each.orgs)
    if not total:
        return f"No {noun} matches."
    who = [count(len(orgs), "organisation")] if orgs else []
    if any(unlisted for _, unlisted, _ in holders):
        who.append("unlisted ones" if orgs else "unlisted organisations")
    tools = {tool for tool, _, _ in holders}
    parts = [f"{count(total, noun)}: {' and '.join(who)}, {count(len(tools), 'tool')}"]
    for key in sorted(holders, key=lambda key: (key[0], bool(key[1]))):
        parts.append("\n".join(_block(*key, holders[key])))
    return "\n\n".join(parts)


def _holding(held: list[Permission], selection: Selection) -> _Holding:
    reasons = dict.fromkeys(each.reason for each in held if each.reason)
    rows = (_row(each.terms, each.is_default, selection.agents_with(each)) for each in held)
    return _Holding(tuple(rows), tuple(reasons))


def _block(tool: str, unlisted: str, holding: _Holding, orgs_by_environment: dict[str, list[str]]) -> Iterator[str]:
    environments_by_orgs: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for environment, orgs in orgs_by_environment.items():
        environments_by_orgs[tuple(sorted(orgs))].append(environment)
    for members, environments in environments_by_orgs.items():
        names = f"the unlisted: {unlisted}" if unlisted else listing(members, _MOST_NAMES)
        names += ", which --format csv lists" * (len(members) > _MOST_NAMES)
        yield printable(f"{tool}  {', '.join(environments)}  for {names}")
    yield from columns(holding.rows, indent="  ")
    yield from (printable(f"  reason: {reason}") for reason in holding.reasons)


@lru_cache(maxsize=2**14)
def _row(terms: Terms, is_default: bool, agents: tuple[str, ...] | None) -> tuple[str, ...]:
    said = [] if is_default else [f"by naming major {terms.tool.major}"]
    said += filter(None, (term.describe() for term in terms))
    if agents is not None:
        said.append(f"{'agents' if agents[1:] else 'agent'} {listing(agents, 20)}" if agents else "no agent has it")
    return terms.operation.name, terms.tool.version, terms.operation.risk_level, "; ".join(said)
