"""A plan for a terminal, for programs and for GitHub's annotations. What needs a decision comes first."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from registry_compiler.changes.change import Change
from registry_compiler.diagnostics import listing, printable
from registry_compiler.ledger.impact import INHERITED, Impact, Sunset, ToolImpact
from registry_compiler.model.base import format_time
from registry_compiler.model.tool import slug_of
from registry_compiler.report import annotations, diagnostics
from registry_compiler.report.diagnostics import count

if TYPE_CHECKING:
    from registry_compiler.compiler.plan import Plan

# Most urgent first.
LABELS = ("breaks", "widens", "narrows", "text", "changes")
CONTEXT = 30
MAX_QUOTE = 1000


@dataclass(frozen=True)
class Block:
    """One tool, binding or setting, with the environments in which it changes alike."""

    subject: str
    environments: tuple[str, ...]
    impact: Impact
    file: str | None

    @property
    def tool(self) -> ToolImpact | None:
        return self.impact if isinstance(self.impact, ToolImpact) else None

    @property
    def changes(self) -> list[Change]:
        return sorted(self.impact.changes, key=lambda change: LABELS.index(label(change)))


def label(change: Change) -> str:
    if change.bump == "major":
        return "breaks"
    if change.access:
        return "widens" if change.access == "widened" else "narrows"
    return "text" if change.text else "changes"


def blocks(plan: "Plan") -> list[Block]:
    single = [Block(each.name, (), each, None) for each in plan.settings]
    for tool in plan.tools:
        file = plan.files.get((slug_of(tool.technical_name),))
        single.append(Block(tool.technical_name, (tool.environment,), replace(tool, environment=""), file))
    for each in plan.bindings:
        # The tool's block names everyone who inherits an operation.
        if changes := [change for change in each.changes if change.rule != INHERITED]:
            subject, file = (
                f"{each.org}: {each.toolSlug} ({each.accessClass})",
                plan.files.get((each.org, each.toolSlug)),
            )
            single.append(Block(subject, (each.environment,), Impact(changes), file))
    folded: dict[str, Block] = {}
    for block in single:
        first = folded.get(key := repr((block.subject, block.impact)))
        folded[key] = replace(block, environments=first.environments + block.environments) if first else block
    return sorted(folded.values(), key=lambda block: LABELS.index(label(block.changes[0])))


def folded_sunsets(plan: "Plan") -> list[Sunset]:
    folded: dict[str, Sunset] = {}
    for sunset in plan.sunsets:
        first = folded.get(key := repr(replace(sunset, environment="")))
        folded[key] = replace(sunset, environment=f"{first.environment}, {sunset.environment}") if first else sunset
    return list(folded.values())


def summary(found: list[Block]) -> str:
    labels = [label(change) for block in found for change in block.impact.changes]
    nouns = ("break", "widening", "narrowing", "text change", "other change")
    parts = [count(labels.count(name), noun) for name, noun in zip(LABELS, nouns, strict=True) if name in labels]
    return ", ".join(parts) or "no changes"


def sentence(change: Change) -> str:
    return f"{change.operation}: {change.message}" if change.operation else change.message


def cut(text: str) -> str:
    return text if len(text) <= MAX_QUOTE else f"{text[:MAX_QUOTE]}… ({len(text) - MAX_QUOTE} more characters)"


def witness(change: Change) -> tuple[str, str] | None:
    """The witness as JSON, and the words that follow it."""
    if not change.witnessed:
        return None
    words = "can now be returned" if change.of_result else "worked before"
    return cut(json.dumps(change.witness, ensure_ascii=False)), words


def _shared(first: str, second: str) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (one, other) in pairs if one != other), min(len(first), len(second)))


def wording(change: Change) -> list[tuple[str, str]]:
    """The old and the new text with a sign each, less most of what they share at either end."""
    old, new = change.text or ("", "")
    start = _shared(old, new)
    end = _shared(old[start:][::-1], new[start:][::-1])
    start, end = max(start - CONTEXT, 0), max(end - CONTEXT, 0)
    parts = [("-", old), ("+", new)]
    return [
        (sign, cut("…" * bool(start) + text[start : len(text) - end] + "…" * bool(end))) for sign, text in parts if text
    ]


def change_lines(change: Change) -> list[str]:
    proof = f"; {' '.join(shown)}" if (shown := witness(change)) else ""
    lines = [f"  {label(change):<9}{cut(sentence(change))}{proof}"]
    return [printable(line) for line in (*lines, *(f"{'':11}{sign} {text}" for sign, text in wording(change)))]


def versions(tool: ToolImpact) -> str:
    numbers = dict.fromkeys((tool.old_version or "new", tool.new_version))
    return " -> ".join(numbers)


def states(tool: ToolImpact) -> str:
    return " -> ".join(dict.fromkeys((tool.old_state or tool.new_state, tool.new_state)))


def _block_lines(block: Block) -> Iterator[str]:
    tool = block.tool
    facts = [versions(tool), "" if states(tool) == "active" else states(tool)] if tool else []
    yield printable("  ".join(filter(None, [block.subject, ", ".join(block.environments), *facts])))
    for change in block.changes:
        yield from change_lines(change)
    if tool:
        partial = {name: orgs for name, orgs in tool.callers.items() if name and orgs != tool.affected_orgs}
        detail = "; ".join(f"{name}: {listing(orgs, 20) or 'nobody'}" for name, orgs in partial.items())
        yield printable(
            f"  affects  {listing(tool.affected_orgs, 20) or 'nobody'}" + (f" ({detail})" if detail else "")
        )
        yield from (f"  note     {note}" for note in tool.notes)


def as_text(plan: "Plan") -> str:
    parts = [diagnostics.as_text(plan.diagnostics)] if plan.diagnostics else []
    found = blocks(plan)
    if not plan.is_refused:
        parts.append(f"Plan: {summary(found)}")
    parts += ["\n".join(_block_lines(block)) for block in found]
    if sunsets := [
        printable(
            f"  {each.sunset_at:%Y-%m-%d}  {each.technical_name} {each.version}  {each.environment}  "
            f"serves {listing(each.orgs, 20) or 'no binding'}"
        )
        for each in folded_sunsets(plan)
    ]:
        parts.append("\n".join(["Coming sunsets", *sunsets]))
    context = [f"base: {plan.base}", f"baseline: {plan.baseline}", *(f"note: {note}" for note in plan.notes)]
    return "\n\n".join([*parts, "\n".join(map(printable, context))])


def as_json(plan: "Plan") -> dict[str, Any]:
    def entry(impact: Impact, *names: str) -> dict[str, Any]:
        changes = [
            {name: getattr(change, name) for name in ("rule", "bump", "operation", "message", "witness", "access")}
            for change in impact.changes
        ]
        return {name: getattr(impact, name) for name in (*names, "access")} | {"changes": changes}

    tool = ("technical_name", "environment", "old_version", "new_version", "bump", "old_state", "new_state")
    binding = ("org", "toolSlug", "accessClass", "environment", "old_revision", "new_revision")
    return {
        "base": plan.base,
        "baseline": plan.baseline,
        "notes": plan.notes,
        "diagnostics": diagnostics.as_json(plan.diagnostics),
        "tools": [entry(each, *tool, "affected_orgs", "notes") for each in plan.tools],
        "bindings": [entry(each, *binding) for each in plan.bindings],
        "settings": [entry(each, "name") for each in plan.settings],
        "sunsets": [vars(each) | {"sunset_at": format_time(each.sunset_at)} for each in plan.sunsets],
    }


def as_annotations(plan: "Plan") -> str:
    found = blocks(plan)
    commands = []
    for block in found:
        most = label(block.changes[0])
        place = {"file": block.file, "line": 1} if block.file else {}
        level = "warning" if most in ("breaks", "widens") else "notice"
        commands.append(
            annotations.annotation(level, "\n".join(_block_lines(block)), **place, title=f"{block.subject}: {most}")
        )
    result = diagnostics.tally(plan.diagnostics) if plan.is_refused else f"Plan: {summary(found)}"
    lines = annotations.capped([*commands, *annotations.commands(plan.diagnostics)])
    return "\n".join([*lines, result, f"baseline: {plan.baseline}"])
