"""A plan's permission changes arranged for reading: equal changes said once, the gravest first."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from registry_compiler.model.change import Access
from registry_compiler.model.diagnostics import listing
from registry_compiler.model.guardrails import RISKS, Risk, writes
from registry_compiler.permissions.audiences import OrgSet
from registry_compiler.review.plan.plan_result import PermissionChange

# Up to this many new operations are each named with their risk.
NAMED_OPERATIONS = 5
# Lines that differ only in each organisation's own condition are cut after this many.
LINES_OF_A_KIND = 4

_TEXT_VALUE = re.compile(r'"(?:[^"\\]|\\.)*"|(?<=matches )[^;]*')


@dataclass
class PermissionLine:
    """One sentence about some organisations and some operations."""

    first: PermissionChange
    """The gravest of the changes that it stands for."""
    operations: dict[str, Risk] = field(default_factory=dict)
    agents: tuple[str, ...] = ()
    more_orgs: int = 0
    """How many others have a like line with a condition of their own."""
    is_for_any_org: bool = False
    """Whether it says what agents gain or lose in whichever organisations have the operations."""

    @property
    def access(self) -> Access:
        return self.first.access

    @property
    def who(self) -> OrgSet:
        return self.first.binding_wide_for or self.first.who

    @property
    def text(self) -> str:
        names = "" if self.first.binding_wide_for else _operations(self.first, self.operations)
        if self.is_for_any_org:
            approval = f"; {self.first.change.subject}" if self.first.change.subject else ""
            where = " wherever the organisation may" if self.access == "widened" else ""
            return f"{agents_in_words(self.agents)} {self.first.change.lead} {names}{where}{approval}"
        more = f"; likewise {self.more_orgs} more, each with a condition of its own" if self.more_orgs else ""
        return f"{subject_of(self.agents, self.who)} {self.first.sentence(names)}{more}"

    @property
    def witness(self) -> tuple[str, str] | None:
        """A call that shows the change, and the words that follow it."""
        change = self.first.change
        if change.witness is None:
            return None
        outcomes = (
            ("no longer waits", "now waits")
            if change.rule == "approval-changed"
            else ("is now allowed", "is now refused")
        )
        outcome = outcomes[change.access == "narrowed"]
        of_which = f"to {self.first.operation} " if len(self.operations) > 1 else ""
        return json.dumps(json.loads(change.witness), ensure_ascii=False), of_which + outcome


@dataclass
class PermissionBlock:
    """The lines that hold for the same tools in the same environments."""

    tools: list[str]
    environments: list[str]
    owners: dict[str, str]
    """By tool."""
    lines: list[PermissionLine] = field(default_factory=list)


def agents_in_words(agents: Sequence[str]) -> str:
    return f"{'agent' if len(agents) == 1 else 'agents'} {listing(agents)}"


def subject_of(agents: Sequence[str], who: OrgSet) -> str:
    return f"{agents_in_words(agents)} of {who}" if agents else str(who)


def permission_blocks(changes: Sequence[PermissionChange]) -> list[PermissionBlock]:
    """`changes` are gravest first, and so are the blocks and their lines."""
    places: dict[tuple[str, object], tuple[PermissionLine, dict[str, list[str]]]] = {}
    for line in _lines(changes):
        environments_by_tool = places.setdefault((line.text, line.witness), (line, {}))[1]
        environments_by_tool.setdefault(line.first.technical_name, []).append(line.first.environment)
    owners = {each.technical_name: each.owner for each in changes if each.owner}
    blocks: dict[object, PermissionBlock] = {}
    for line, environments_by_tool in places.values():
        tools_by_environments: dict[tuple[str, ...], list[str]] = {}
        for tool, environments in environments_by_tool.items():
            tools_by_environments.setdefault(tuple(dict.fromkeys(environments)), []).append(tool)
        for where, tools in tools_by_environments.items():
            key = tuple(sorted(tools)), where
            its_owners = {tool: owners[tool] for tool in tools if tool in owners}
            blocks.setdefault(key, PermissionBlock(sorted(tools), list(where), its_owners)).lines.append(line)
    for block in blocks.values():
        block.lines = _with_like_conditions_cut(block.lines)
    return list(blocks.values())


def _lines(changes: Sequence[PermissionChange]) -> Iterable[PermissionLine]:
    """For each tool and environment, the agents, operations and organisations that share a sentence."""
    folded = _too_varied(changes)
    of_one_agent: dict[tuple[object, str | None], PermissionLine] = {}
    for each in changes:
        is_for_any_org = each.is_by_agent and _kind_by_agent(each) in folded
        sentence = _kind_by_agent(each) if is_for_any_org else _sentence(each)
        for agent in [None] if each.binding_wide_for or not each.agents else each.agents:
            line = of_one_agent.setdefault((sentence, agent), PermissionLine(each, is_for_any_org=is_for_any_org))
            line.operations.setdefault(each.operation, each.risk_level)
    lines: dict[object, PermissionLine] = {}
    for (sentence, agent), line in of_one_agent.items():
        shared = lines.setdefault((sentence, frozenset(line.operations)), line)
        shared.agents = tuple(sorted({*shared.agents, agent})) if agent else ()
    return lines.values()


def _sentence(each: PermissionChange) -> object:
    sentence = each.technical_name, each.environment, each.change._replace(witness=None), each.qualifier
    # New writes never hide among new reads.
    is_new_write = each.change.rule == "permission-gained" and writes(each.risk_level)
    return sentence if each.binding_wide_for else (sentence, each.who, is_new_write)


def _kind_by_agent(each: PermissionChange) -> object:
    """What a line keeps when it names no organisations. For a gain, its subject is whether an expert approves."""
    is_new_write = each.access == "widened" and writes(each.risk_level)
    return each.technical_name, each.environment, each.change.lead, each.change.subject, is_new_write


def _too_varied(changes: Iterable[PermissionChange]) -> set[object]:
    """What agents gain or lose is said once, where it would take a line for each group of organisations."""
    sentences: dict[object, set[object]] = defaultdict(set)
    for each in changes:
        if each.is_by_agent:
            sentences[_kind_by_agent(each)].add(_sentence(each))
    return {kind for kind, found in sentences.items() if len(found) > 1}


def _operations(first: PermissionChange, risks: dict[str, Risk]) -> str:
    if first.change.rule != "permission-gained":
        return listing(risks, 4 if len(risks) == 4 else 3)
    named = [f"{name} ({risk})" for name, risk in risks.items()]
    if len(named) <= NAMED_OPERATIONS:
        return ", ".join(named)
    if len(set(risks.values())) == 1:
        return f"{next(iter(risks))} and {len(risks) - 1} more (all {first.risk_level})"
    others = Counter(list(risks.values())[1:])
    counts = ", ".join(f"{others[risk]} {risk}" for risk in reversed(RISKS) if others[risk])
    return f"{named[0]} and {len(named) - 1} more that {'write' if writes(first.risk_level) else 'read'} ({counts})"


def _with_like_conditions_cut(lines: list[PermissionLine]) -> list[PermissionLine]:
    """Bindings that differ only in each organisation's own value would otherwise give a line for each."""
    kept: list[PermissionLine] = []
    by_kind: dict[object, list[PermissionLine]] = {}
    for line in lines:
        change = line.first.change
        alike = by_kind.setdefault(
            (change.rule, change.access, line.first.qualifier, line.agents, *line.operations), []
        )
        if (
            change.quotes_condition
            and not line.is_for_any_org
            and len(line.who.orgs) == 1
            and not line.who.selectors
            and len(alike) >= LINES_OF_A_KIND
            and _is_refilled(line, alike[-1])
        ):
            alike[-1].more_orgs += 1
        else:
            alike.append(copy := replace(line))
            kept.append(copy)
    return kept


def _is_refilled(line: PermissionLine, other: PermissionLine) -> bool:
    """Whether two lines are the same but for the text values in their conditions."""
    shapes = (_TEXT_VALUE.sub("", each.first.change.rest or "") for each in (line, other))
    return len(set(shapes)) == 1


def permission_summary(changes: Iterable[PermissionChange]) -> list[str]:
    """How many agents and organisations each kind of change holds for, as parts of a plan's first line."""
    by_kind: dict[tuple[str, str], set[OrgSet]] = {verbs: set() for verbs in _KINDS}
    agents: dict[tuple[str, str], set[str]] = {verbs: set() for verbs in _KINDS}
    for each in changes:
        if each.is_by_agent:
            agents[_kind(each)].update(each.agents)
        else:
            by_kind[_kind(each)].add(each.who)
    parts: list[str] = []
    is_first, last_unnamed = True, None
    for (singular, plural), sets in by_kind.items():
        if number := len(agents[singular, plural]):
            parts.append(f"1 agent {singular}" if number == 1 else f"{number} agents {plural}")
            is_first, last_unnamed = True, None
        if not sets:
            continue
        number, has_unlisted = len({org for each in sets for org in each.orgs}), any(each.has_unlisted for each in sets)
        unnamed = None if number else "unlisted" if has_unlisted else "future"
        if unnamed and unnamed == last_unnamed:
            parts[-1] += f" and {plural}"
        elif unnamed:
            parts.append(f"{unnamed} {'organisations' if is_first else 'ones'} {plural}")
        else:
            noun = (" organisation" if number == 1 else " organisations") if is_first or has_unlisted else ""
            verb = f"and unlisted ones {plural}" if has_unlisted else singular if number == 1 else plural
            parts.append(f"{number}{noun} {verb}")
        is_first, last_unnamed = False, unnamed
    return parts


_KINDS = _WRITES, _READS, _LONGER, _HIGHER, _LOOSER, _LOSES, _LOSES_LATER, _LOWER, _TIGHTER = (
    ("gains writes", "gain writes"),
    ("gains reads", "gain reads"),
    ("keeps access longer", "keep access longer"),
    ("gets higher limits", "get higher limits"),
    ("gets looser terms", "get looser terms"),
    ("loses access", "lose access"),
    ("loses access later", "lose access later"),
    ("gets lower limits", "get lower limits"),
    ("gets tighter terms", "get tighter terms"),
)


def _kind(each: PermissionChange) -> tuple[str, str]:
    rule, widens = each.change.rule, each.access == "widened"
    if rule == "permission-gained":
        return _WRITES if writes(each.risk_level) else _READS
    if rule in ("permission-lost", "span-shortened"):
        return _LOSES_LATER if each.since else _LOSES
    if rule == "span-extended":
        return _LONGER
    if rule == "rate-limit-changed":
        return _HIGHER if widens else _LOWER
    return _LOOSER if widens else _TIGHTER
