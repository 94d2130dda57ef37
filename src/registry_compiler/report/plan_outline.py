"""A plan arranged for reading: one block for each subject, environments folded, the most urgent first."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from registry_compiler.changes.change import Change
from registry_compiler.compiler.plan import Plan
from registry_compiler.ledger.impact import INHERITED, Sunset, ToolImpact
from registry_compiler.model.tool import slug_of
from registry_compiler.report.diagnostics import count

# Most urgent first, each with the noun that counts it.
LABELS = {
    "breaks": "break",
    "widens": "widening",
    "narrows": "narrowing",
    "text": "text change",
    "changes": "other change",
}
CONTEXT = 30
MAX_QUOTE = 1000


@dataclass
class Line:
    """A change, the environments that have it, and for a break the organisations that can call the operation."""

    change: Change
    environments: list[str] = field(default_factory=list)
    callers: set[str] = field(default_factory=set)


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
    environments: list[str] = field(default_factory=list)
    heads: dict[tuple[str, str], Head] = field(default_factory=dict)
    affected: set[str] = field(default_factory=set)
    notes: dict[str, None] = field(default_factory=dict)
    _lines: dict[str, Line] = field(default_factory=dict)

    def add(self, environment: str, changes: Iterable[Change], callers: dict[str, list[str]] | None = None) -> None:
        self.environments += [environment] if environment else []
        for change in changes:
            line = self._lines.setdefault(repr(change), Line(change))
            line.environments += [environment] if environment and environment not in line.environments else []
            line.callers.update((callers or {}).get(change.operation or "", ()) if change.bump == "major" else ())

    def lines(self, only: str | None = None) -> list[Line]:
        lines = [line for line in self._lines.values() if only in (None, label(line.change))]
        return sorted(lines, key=lambda line: list(LABELS).index(label(line.change)))

    @property
    def urgency(self) -> str:
        return label(self.lines()[0].change)

    def where(self, line: Line) -> str:
        """The line's environments, unless they are all of the block's."""
        return "" if line.environments == self.environments else f"{', '.join(line.environments)} only"


def label(change: Change) -> str:
    if change.bump == "major":
        return "breaks"
    if change.access:
        return "widens" if change.access == "widened" else "narrows"
    return "text" if change.text else "changes"


def outline(plan: Plan) -> list[Block]:
    blocks: dict[tuple[str, str], Block] = {}
    for setting in plan.settings:
        blocks.setdefault(("setting", setting.name), Block(setting.name)).add("", setting.changes)
    for tool in plan.tools:
        name = tool.technical_name
        _add_tool(blocks.setdefault(("tool", name), Block(name, plan.files.get((slug_of(name),)))), tool)
    for each in plan.bindings:
        # The tool's block names everyone who inherits an operation.
        if changes := [change for change in each.changes if change.rule != INHERITED]:
            name, file = f"{each.org}: {each.toolSlug} ({each.accessClass})", plan.files.get((each.org, each.toolSlug))
            blocks.setdefault(("binding", name), Block(name, file)).add(each.environment, changes)
    return sorted(blocks.values(), key=lambda block: list(LABELS).index(block.urgency))


def _add_tool(block: Block, tool: ToolImpact) -> None:
    block.add(tool.environment, tool.changes, tool.callers)
    versions = " -> ".join(dict.fromkeys((tool.old_version or "new", tool.new_version)))
    states = " -> ".join(dict.fromkeys((tool.old_state or tool.new_state, tool.new_state)))
    block.heads.setdefault((versions, states), Head(versions, states)).environments.append(tool.environment)
    block.affected.update(tool.affected_orgs)
    block.notes |= dict.fromkeys(tool.notes)


def folded_sunsets(plan: Plan) -> list[Sunset]:
    folded: dict[str, Sunset] = {}
    for sunset in plan.sunsets:
        first = folded.get(key := repr(replace(sunset, environment="")))
        folded[key] = replace(sunset, environment=f"{first.environment}, {sunset.environment}") if first else sunset
    return list(folded.values())


def summary(blocks: list[Block]) -> str:
    counts = Counter(label(line.change) for block in blocks for line in block.lines())
    return ", ".join(count(counts[name], noun) for name, noun in LABELS.items() if counts[name]) or "no changes"


def sentence(change: Change) -> str:
    return cut(f"{change.operation}: {change.message}" if change.operation else change.message)


def cut(text: str) -> str:
    return text if len(text) <= MAX_QUOTE else f"{text[:MAX_QUOTE]}… ({len(text) - MAX_QUOTE} more characters)"


def witness(change: Change) -> tuple[str, str] | None:
    """The witness as JSON, with long runs of one character counted, and the words that follow it."""
    if not change.witnessed:
        return None
    text = json.dumps(change.witness, ensure_ascii=False)
    text = re.sub(r'"([a-z])\1{40,}"', lambda run: f'"{run[1] * 3}…" ({len(run[0]) - 2} characters)', text)
    return cut(text), "can now be returned" if change.of_result else "worked before"


def wording(change: Change) -> list[tuple[str, str]]:
    """The old and the new text with a sign each, less most of what they share at either end."""
    old, new = change.text or ("", "")
    start = _shared(old, new)
    end = _shared(old[start:][::-1], new[start:][::-1])
    start, end = max(start - CONTEXT, 0), max(end - CONTEXT, 0)
    return [
        (sign, cut("…" * bool(start) + text[start : len(text) - end] + "…" * bool(end)))
        for sign, text in (("-", old), ("+", new))
        if text
    ]


def _shared(first: str, second: str) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (one, other) in pairs if one != other), min(len(first), len(second)))
