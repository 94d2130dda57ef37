"""What the files changed, arranged for reading: one block for each subject, and nothing that the permissions say."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime

from registry_compiler.model.base import short_time
from registry_compiler.model.change import Change
from registry_compiler.model.diagnostics import listing
from registry_compiler.model.tool import slug_of
from registry_compiler.permissions.audiences import OrgSet, in_words
from registry_compiler.review.check.render import count
from registry_compiler.review.plan.plan_result import BindingImpact, Plan, SettingImpact, Sunset
from registry_compiler.review.plan.render.change_wording import LABELS, label, urgency
from registry_compiler.review.plan.render.permission_lines import PermissionBlock, permission_summary
from registry_compiler.review.plan.untold import beyond_permissions

# Changes to organisations, or to their credentials, beyond this many, are counted and not listed.
LISTED_ORGANISATIONS = 10


@dataclass
class Line:
    """A change, the environments that have it, and for a break the organisations that can call the operation."""

    change: Change
    environments: list[str] = field(default_factory=list)
    callers: list[OrgSet] = field(default_factory=list)

    @property
    def affects(self) -> str:
        return in_words(self.callers)


@dataclass
class Head:
    """The numbers and states of a tool in the environments that share them."""

    versions: str
    states: str
    environments: list[str] = field(default_factory=list)


@dataclass
class Block:
    subject: str
    file: str | None = None
    owner: str | None = None
    environments: list[str] = field(default_factory=list)
    heads: dict[tuple[str, str], Head] = field(default_factory=dict)
    affected: list[OrgSet] = field(default_factory=list)
    notes: dict[str, None] = field(default_factory=dict)
    _lines: dict[str, Line] = field(default_factory=dict)

    def add(self, environment: str, changes: Iterable[Change], callers: dict[str, OrgSet] | None = None) -> None:
        if environment and environment not in self.environments:
            self.environments.append(environment)
        for change in changes:
            line = self._lines.setdefault(repr(change), Line(change))
            if environment and environment not in line.environments:
                line.environments.append(environment)
            if callers and change.bump == "major":
                line.callers.append(callers.get(change.operation or "", OrgSet()))

    def lines(self, only: str | None = None) -> list[Line]:
        lines = [line for line in self._lines.values() if only in (None, label(line.change))]
        return sorted(lines, key=lambda line: urgency(line.change))

    @property
    def affects(self) -> str:
        return in_words(self.affected)

    @property
    def urgency(self) -> str:
        return label(self.lines()[0].change) if self._lines else "changes"

    def where(self, line: Line) -> str:
        """The line's environments, unless they are all of the block's."""
        return "" if line.environments == self.environments else f"{', '.join(line.environments)} only"


@dataclass(frozen=True)
class ComingDate:
    """A sunset or an expiry, in all the environments that share it."""

    at: datetime
    subject: str
    environment: str
    effect: str


def outline(plan: Plan) -> list[Block]:
    """The blocks, most urgent first."""
    blocks = [*_setting_blocks(plan.settings), *_tool_blocks(plan), *_binding_blocks(plan)]
    return sorted(blocks, key=lambda block: list(LABELS).index(block.urgency))


def _setting_blocks(settings: Iterable[SettingImpact]) -> Iterator[Block]:
    by_name: dict[str, list[Change]] = defaultdict(list)
    for setting in settings:
        if org := setting.org:
            by_name["credentials"] += (replace(each, message=f"{org}: {each.message}") for each in setting.changes)
        else:
            by_name[setting.name] += setting.changes
    for name, changes in by_name.items():
        block = Block(name)
        for kind in LABELS:
            alike = [each for each in changes if label(each) == kind]
            block.add("", _first_few(alike) if name in ("organisations", "credentials") else alike)
        yield block


def _first_few(changes: list[Change]) -> list[Change]:
    if len(changes) <= LISTED_ORGANISATIONS:
        return changes
    more = f"and {len(changes) - LISTED_ORGANISATIONS + 1} more, which --format json lists"
    return [*changes[: LISTED_ORGANISATIONS - 1], replace(changes[-1], message=more)]


def _tool_blocks(plan: Plan) -> Iterable[Block]:
    blocks: dict[str, Block] = {}
    for tool, changes in beyond_permissions(plan):
        name = tool.technical_name
        block = blocks.setdefault(name, Block(name, plan.files.get((slug_of(name),)), tool.owner))
        block.add(tool.environment, changes, tool.callers)
        versions = " -> ".join(dict.fromkeys((tool.old_version or "new", tool.new_version)))
        states = " -> ".join(dict.fromkeys((tool.old_state or tool.new_state, tool.new_state)))
        block.heads.setdefault((versions, states), Head(versions, states)).environments.append(tool.environment)
        block.affected.append(tool.affected)
        block.notes |= dict.fromkeys(tool.notes)
    return blocks.values()


def _binding_blocks(plan: Plan) -> Iterator[Block]:
    """The edits that move no permission, since each of the others is a line of the permissions.

    The organisations whose bindings of a tool were edited in the same way share a block.
    """
    untold: dict[tuple[str, str | None], list[tuple[str, tuple[Change, ...]]]] = defaultdict(list)
    entries = {}
    for each in (*plan.grants, *plan.bindings):
        if changes := tuple(change for change in each.changes if change.access is None):
            untold[_subject(each), each.org].append((each.environment, changes))
            entries[_subject(each)] = each
    holders: dict[tuple[str, tuple[tuple[str, tuple[Change, ...]], ...]], list[str]] = defaultdict(list)
    for (subject, org), by_environment in untold.items():
        holders[subject, tuple(by_environment)] += [org] if org else []
    for (subject, alike), orgs in holders.items():
        heading = f"{listing(orgs, 3)}: {subject}" if orgs else subject
        block = Block(
            heading, binding_file(plan, min(orgs, default=""), entries[subject].toolSlug), entries[subject].owner
        )
        for environment, changes in alike:
            block.add(environment, changes)
        yield block


def _subject(entry: BindingImpact) -> str:
    tool = f"{entry.toolSlug} ({entry.accessClass})"
    return tool if entry.org else f"grant {entry.grant}: {tool}"


def binding_file(plan: Plan, org: str, slug: str) -> str | None:
    """The file of an organisation's own binding, else of a grant of that tool."""
    return plan.files.get((org, slug)) or plan.files.get(("", slug))


def _sunsets_shown(plan: Plan) -> list[Sunset]:
    """One that touches nobody is told only with a change to its tool."""
    changed = {each.technical_name for each in plan.tools}
    return [each for each in plan.sunsets if each.who.exists or each.technical_name in changed]


def coming_dates(plan: Plan) -> list[ComingDate]:
    dates = [
        ComingDate(
            each.sunset_at,
            f"{each.technical_name} {each.version}",
            each.environment,
            f"serves {in_words([each.who]) if each.who else 'no binding'}",
        )
        for each in _sunsets_shown(plan)
    ]
    for each in plan.expiries:
        effect = f"expires for {in_words([each.who])}" + (f": {each.reason}" if each.reason else "")
        dates.append(ComingDate(each.expires, f"{each.technical_name} ({each.accessClass})", each.environment, effect))
    folded: dict[ComingDate, list[str]] = defaultdict(list)
    for date in sorted(dates, key=lambda date: date.at):
        folded[replace(date, environment="")].append(date.environment)
    return [replace(date, environment=", ".join(environments)) for date, environments in folded.items()]


def dates_heading(plan: Plan) -> str:
    kinds = {"sunsets": _sunsets_shown(plan), "expiries": plan.expiries}
    return "Coming " + " and ".join(name for name, dates in kinds.items() if dates)


def owners_to_ask(plan: Plan, block: PermissionBlock) -> list[str]:
    """The owners of a block's tools, but for those that the tool's own block names."""
    changed = {each.technical_name for each in plan.tools}
    return sorted({owner for tool, owner in block.owners.items() if tool not in changed})


def proof_line(plan: Plan) -> str:
    """Empty unless there are policies, and all were proved."""
    number = plan.proved_policies
    if number < 2:
        return "Proved: 1 policy holds after this change" * number
    return f"Proved: {number:,} policies hold after this change"


def halt_lines(plan: Plan) -> list[str]:
    return [f"{halt}, since {short_time(halt.at)}: {halt.reason}" for halt in plan.halts]


def summary(plan: Plan, blocks: list[Block]) -> str:
    """A plan's first line: breaks, then who gains and loses, then what else the files changed."""
    counts = Counter(label(line.change) for block in blocks for line in block.lines())
    parts = {name: count(counts[name], noun) for name, noun in LABELS.items() if counts[name]}
    breaks = [parts.pop("breaks")] if "breaks" in parts else []
    return ", ".join([*breaks, *permission_summary(plan.permissions), *parts.values()]) or "no changes"
