"""A plan for a terminal, for programs and for GitHub's annotations. What needs a decision comes first."""

from collections.abc import Iterator
from typing import Any

from registry_compiler.changes.change import Change
from registry_compiler.compiler.plan import Plan
from registry_compiler.diagnostics import listing, printable
from registry_compiler.ledger.impact import Impact
from registry_compiler.model.base import format_time
from registry_compiler.report import annotations, diagnostics
from registry_compiler.report.plan_outline import (
    Block,
    folded_sunsets,
    label,
    outline,
    sentence,
    summary,
    witness,
    wording,
)


def change_lines(change: Change, remark: str = "") -> list[str]:
    proof = f"; {' '.join(shown)}" if (shown := witness(change)) else ""
    lines = [f"  {label(change):<9}{sentence(change)}{proof}{f' ({remark})' if remark else ''}"]
    return [printable(line) for line in (*lines, *(f"{'':11}{sign} {text}" for sign, text in wording(change)))]


def _block_lines(block: Block) -> Iterator[str]:
    heads = [
        [", ".join(head.environments), head.versions, "" if head.states == "active" else head.states]
        for head in block.heads.values()
    ]
    for head in heads or [[", ".join(block.environments)]]:
        yield printable("  ".join(filter(None, [block.subject, *head])))
    for line in block.lines():
        callers = f"affects {listing(sorted(line.callers), 20) or 'nobody'}"
        remarks = [block.where(line), callers if line.change.bump == "major" and line.callers != block.affected else ""]
        yield from change_lines(line.change, "; ".join(filter(None, remarks)))
    if heads:
        yield printable(f"  affects  {listing(sorted(block.affected), 20) or 'nobody'}")
    yield from (printable(f"  note     {note}") for note in block.notes)


def as_text(plan: Plan) -> str:
    parts = [diagnostics.as_text(plan.diagnostics)] if plan.diagnostics else []
    blocks = outline(plan)
    if not plan.is_refused:
        parts.append(f"Plan: {summary(blocks)}")
    parts += ["\n".join(_block_lines(block)) for block in blocks]
    sunsets = [
        f"  {each.sunset_at:%Y-%m-%d}  {each.technical_name} {each.version}  {each.environment}  "
        f"serves {listing(each.orgs, 20) or 'no binding'}"
        for each in folded_sunsets(plan)
    ]
    if sunsets:
        parts.append("\n".join(["Coming sunsets", *map(printable, sunsets)]))
    context = [f"base: {plan.base}", f"baseline: {plan.baseline}", *(f"note: {note}" for note in plan.notes)]
    return "\n\n".join([*parts, "\n".join(map(printable, context))])


def change_as_json(change: Change) -> dict[str, Any]:
    return {name: getattr(change, name) for name in ("rule", "bump", "operation", "message", "witness", "access")}


def as_json(plan: Plan) -> dict[str, Any]:
    def entry(impact: Impact, *names: str) -> dict[str, Any]:
        changes = list(map(change_as_json, impact.changes))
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


def as_annotations(plan: Plan) -> str:
    blocks = outline(plan)
    commands = []
    for block in blocks:
        most = block.urgency
        place = {"file": block.file, "line": 1} if block.file else {}
        level = "warning" if most in ("breaks", "widens") else "notice"
        commands.append(
            annotations.annotation(level, "\n".join(_block_lines(block)), **place, title=f"{block.subject}: {most}")
        )
    result = diagnostics.tally(plan.diagnostics) if plan.is_refused else f"Plan: {summary(blocks)}"
    lines = annotations.capped([*commands, *annotations.commands(plan.diagnostics)])
    return "\n".join([*lines, result, f"baseline: {plan.baseline}"])
