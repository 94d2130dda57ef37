"""A plan for a terminal, for programs and for GitHub's annotations. Who gains and loses access comes first."""

import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from registry_compiler.model.base import format_time, short_time
from registry_compiler.model.change import Change
from registry_compiler.model.diagnostics import listing, printable
from registry_compiler.model.tool import slug_of
from registry_compiler.permissions.audiences import OrgSet
from registry_compiler.review.check import annotations, render
from registry_compiler.review.plan.plan_result import (
    GateFinding,
    Impact,
    PermissionChange,
    Plan,
    Sunset,
    UpcomingExpiry,
)
from registry_compiler.review.plan.render.change_wording import cut, label, sentence, witness, wording
from registry_compiler.review.plan.render.outline import (
    Block,
    binding_file,
    coming_dates,
    dates_heading,
    halt_lines,
    outline,
    owners_to_ask,
    proof_line,
    summary,
)
from registry_compiler.review.plan.render.permission_lines import PermissionBlock, permission_blocks
from registry_compiler.review.replay.render import hit_lines, usage_as_json, usage_heading, usage_lines, usage_notes

ANNOTATED_HITS = 20
LISTED_DATES = 10
LISTED_FINDINGS = 20

_VERBS = {"widened": "widens", "narrowed": "narrows"}


def change_lines(change: Change, remark: str = "") -> list[str]:
    proof = f"; {' '.join(shown)}" if (shown := witness(change)) else ""
    lines = [f"  {label(change):<9}{sentence(change)}{proof}{f' ({remark})' if remark else ''}"]
    return [printable(line) for line in (*lines, *(f"{'':11}{sign} {text}" for sign, text in wording(change)))]


def _permission_lines(plan: Plan, block: PermissionBlock) -> Iterator[str]:
    yield printable(f"{listing(block.tools, 20)}  {', '.join(block.environments)}")
    for line in block.lines:
        proof = f"; {cut(line.witness[0])} {line.witness[1]}" if line.witness else ""
        yield printable(f"  {_VERBS[line.access]:<9}{cut(line.text)}{proof}")
    if owners := owners_to_ask(plan, block):
        yield printable(f"  owner    {listing(owners)}")


def _block_lines(block: Block) -> Iterator[str]:
    heads = [
        [", ".join(head.environments), head.versions, "" if head.states == "active" else head.states]
        for head in block.heads.values()
    ]
    for head in heads or [[", ".join(block.environments)]]:
        yield printable("  ".join(filter(None, [block.subject, *head])))
    for line in block.lines():
        is_partial = line.change.bump == "major" and line.affects != block.affects
        remarks = [block.where(line), f"affects {line.affects}" if is_partial else ""]
        yield from change_lines(line.change, "; ".join(filter(None, remarks)))
    if heads:
        yield printable(f"  affects  {block.affects}")
    if block.owner:
        yield printable(f"  owner    {block.owner}")
    yield from (printable(f"  note     {note}") for note in block.notes)


def as_text(plan: Plan) -> str:
    parts = [render.as_text(plan.diagnostics)] if plan.diagnostics else []
    blocks = outline(plan)
    if not plan.is_refused:
        parts.append(f"Plan: {summary(plan, blocks)}\n{proof_line(plan)}".rstrip())
    if plan.permissions:
        parts.append(
            "\n".join(line for block in permission_blocks(plan.permissions) for line in _permission_lines(plan, block))
        )
    parts += ["\n".join(_block_lines(block)) for block in blocks]
    if plan.usage:
        parts.append("\n".join(usage_lines(plan.usage)))
    dates = [
        f"{short_time(each.at)[:10]}  {each.subject}  {each.environment}  {each.effect}" for each in coming_dates(plan)
    ]
    if len(dates) > LISTED_DATES:
        dates[LISTED_DATES - 1 :] = [f"and {len(dates) - LISTED_DATES + 1} later ones, which --format json lists"]
    sections = {
        "Accepted": finding_lines([each for each in plan.findings if each.accepted_in]),
        dates_heading(plan): dates,
        "Halts, which this plan takes as lifted": halt_lines(plan),
    }
    for heading, lines in sections.items():
        if lines:
            parts.append("\n".join([heading, *(printable(f"  {line}") for line in lines)]))
    context = [f"base: {plan.base}", _compared_with(plan), *(f"note: {note}" for note in plan.notes)]
    return "\n\n".join([*parts, "\n".join(map(printable, context))])


def finding_lines(findings: Sequence[GateFinding]) -> list[str]:
    lines = [f"{', '.join(each.conditions)}: {cut(each.message)}" for each in findings[:LISTED_FINDINGS]]
    if len(findings) > LISTED_FINDINGS:
        lines.append(f"and {len(findings) - LISTED_FINDINGS} more, which --format json lists")
    return lines


def _compared_with(plan: Plan) -> str:
    return f"head: {plan.head}" if plan.head else f"baseline: {plan.baseline}"


def change_as_json(change: Change) -> dict[str, Any]:
    return {name: getattr(change, name) for name in ("rule", "bump", "operation", "message", "witness", "access")}


def _who_as_json(who: OrgSet, prefix: str = "") -> dict[str, Any]:
    return {f"{prefix}orgs": list(who.orgs), f"{prefix}labels": who.labels}


def _date_as_json(date: Sunset | UpcomingExpiry) -> dict[str, Any]:
    fields = {name: format_time(each) if isinstance(each, datetime) else each for name, each in vars(date).items()}
    del fields["who"]
    return fields | _who_as_json(date.who)


def _permission_as_json(each: PermissionChange, agent: str | None) -> dict[str, Any]:
    return {
        "environment": each.environment,
        "technical_name": each.technical_name,
        "operation": each.operation,
        "risk_level": each.risk_level,
        "access": each.access,
        "rule": each.change.rule,
        "message": each.sentence("" if each.change.rest is None else each.operation),
        **_who_as_json(each.who),
        "agent": agent,
        "owner": each.owner,
        "witness": each.change.witness and json.loads(each.change.witness),
        "since": each.since and format_time(each.since),
    }


def as_json(plan: Plan) -> dict[str, Any]:
    def entry(impact: Impact, *names: str) -> dict[str, Any]:
        changes = list(map(change_as_json, impact.changes))
        return {name: getattr(impact, name) for name in (*names, "access")} | {"changes": changes}

    tool = ("technical_name", "environment", "old_version", "new_version", "bump", "old_state", "new_state", "owner")
    binding = ("toolSlug", "accessClass", "environment", "old_revision", "new_revision", "owner")
    return {
        "base": plan.base,
        "baseline": plan.baseline,
        **({"head": plan.head} if plan.head else {}),
        "notes": plan.notes,
        "diagnostics": render.as_json(plan.diagnostics),
        "permissions": [
            _permission_as_json(each, agent) for each in plan.permissions for agent in each.agents or [None]
        ],
        "tools": [entry(each, *tool, "notes") | _who_as_json(each.affected, "affected_") for each in plan.tools],
        "bindings": [entry(each, "org", *binding) | {"extends": each.grant} for each in plan.bindings],
        "grants": [entry(each, "grant", *binding) for each in plan.grants],
        "settings": [entry(each, "name") for each in plan.settings],
        "findings": [vars(each) for each in plan.findings],
        "sunsets": list(map(_date_as_json, plan.sunsets)),
        "expiries": list(map(_date_as_json, plan.expiries)),
        "halts": [each.model_dump(mode="json") for each in plan.halts],
        **(usage_as_json(plan.usage) if plan.usage else {}),
    }


def as_annotations(plan: Plan) -> str:
    blocks, edited_tools = outline(plan), {each.technical_name for each in plan.tools}
    commands = list(_usage_annotations(plan))
    if refused := finding_lines([each for each in plan.findings if not each.accepted_in]):
        commands.append(
            annotations.annotation("error", "\n".join(map(printable, refused)), title="Refused by --fail-on")
        )
    for permissions in permission_blocks(plan.permissions):
        tool, first = permissions.tools[0], permissions.lines[0]
        file = (
            plan.files.get((slug_of(tool),))
            if tool in edited_tools
            else binding_file(plan, "" if first.who.selectors else min(first.who.orgs, default=""), slug_of(tool))
        )
        commands.append(
            _annotation(listing(permissions.tools, 3), _VERBS[first.access], _permission_lines(plan, permissions), file)
        )
    commands += [_annotation(block.subject, block.urgency, _block_lines(block), block.file) for block in blocks]
    commands += [_annotation("halt", "in force", iter([line]), None) for line in halt_lines(plan)]
    result = render.tally(plan.diagnostics) if plan.is_refused else f"Plan: {summary(plan, blocks)}"
    lines = annotations.capped([*commands, *annotations.commands(plan.diagnostics)])
    return "\n".join([*lines, result, _compared_with(plan)])


def _usage_annotations(plan: Plan) -> Iterator[str]:
    """One annotation for all the calls, since GitHub shows only the first few."""
    if usage := plan.usage:
        level = "warning" if usage.refused or usage.may_be_hit else "notice"
        lines = [*hit_lines(usage, ANNOTATED_HITS), *map(printable, usage_notes(usage))]
        yield annotations.annotation(level, "\n".join(lines), title=usage_heading(usage))


def _annotation(subject: str, urgency: str, lines: Iterator[str], file: str | None) -> str:
    level = "warning" if urgency in ("breaks", "widens") else "notice"
    place = {"file": file, "line": 1} if file else {}
    return annotations.annotation(level, "\n".join(lines), **place, title=f"{subject}: {urgency}")
