"""A verified manifest, for a person to read."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from registry_compiler.model.base import format_time
from registry_compiler.model.binding import CredentialPlace
from registry_compiler.model.diagnostics import listing, printable
from registry_compiler.model.labels import AnyOf, in_words
from registry_compiler.model.manifest import (
    AccessRow,
    AgentRow,
    BindingRow,
    CredentialRow,
    GrantRow,
    Header,
    OrgHaltRow,
    OrgRow,
    ToolRow,
)
from registry_compiler.permissions.rows import Raw, ToolMajor, Unreadable, parse
from registry_compiler.permissions.terms import TERMS
from registry_compiler.runtime.authorizer import Authorizer
from registry_compiler.runtime.trust import place_of

_TITLES = {
    "tools": "Tools",
    "grants": "Grants",
    "bindings": "Bindings",
    "credentials": "Credentials",
    "agents": "Agents",
    "orgs": "Organisations",
    "halts": "Halts of one organisation",
}
_ALWAYS_SHOWN = ("tools", "bindings", "credentials")


def columns(rows: Iterable[Sequence[str]], indent: str = "") -> list[str]:
    """Aligned lines, safe for a terminal."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def lifetime(header: Header) -> str:
    if header.expires_at is None:
        return f"{place_of(header)}, never expires"
    return f"{place_of(header)}, expires {format_time(header.expires_at)}"


def state_of(tool: ToolRow, now: datetime) -> str:
    state = tool.state_at(now)
    if tool.sunset_at is None or (state == "disabled" and now < tool.sunset_at):
        return state
    return f"{state} {'since' if state == 'disabled' else 'until'} {format_time(tool.sunset_at)}"


def audience_of(grant: GrantRow) -> str:
    to = grant.to
    who = to if isinstance(to, str) else in_words(to, "|") if isinstance(to, dict) else listing(to)
    return f"to {who} except {listing(grant.excepted)}" if grant.excepted else f"to {who}"


def terms_of(binding: AccessRow) -> str:
    terms = [binding.kind, f"revision {binding.revision}", f"major {binding.major}"]
    if binding.pinned_major is not None:
        terms[-1] += f" (pinned at {binding.pinned_major})"
    if isinstance(binding, BindingRow) and binding.extends:
        terms.insert(0, f"extends {binding.extends}")
    terms += [said for kind in TERMS for said in kind.summarise(binding)]
    if credential := binding.credential:
        terms.append(f"credential {credential if isinstance(credential, str) else _secret_of(credential)}")
    return ", ".join(terms)


def _secret_of(credential: CredentialPlace) -> str:
    if credential.nango:
        return f"Nango connection {credential.nango.providerConfigKey}/{credential.nango.connectionId}"
    if credential.file:
        return f"file {credential.file}"
    return f"variable {credential.env}" if credential.env else "resolved by the host application"


def _cells(authorizer: Authorizer, table: str, raw: Raw, now: datetime) -> Sequence[str]:
    """Raises Unreadable."""
    environment = authorizer.header.environment
    if table == "tools":
        tool, _ = ToolMajor(raw, environment).read()
        names = listing((op.name for op in tool.operations if op.name not in tool.disabled_operations), 4)
        return tool.technical_name, tool.version, state_of(tool, now), tool.type, tool.risk_level, names
    if table == "bindings":
        binding = parse(BindingRow, raw, f"{raw['org']}'s binding of {raw['toolSlug']}", environment)
        return binding.org, binding.toolSlug, binding.accessClass, terms_of(binding)
    if table == "grants":
        grant = parse(GrantRow, raw, f"a grant of {raw['toolSlug']}", environment)
        return grant.toolSlug, grant.accessClass, grant.name or "", audience_of(grant), terms_of(grant)
    if table == "agents":
        agent = parse(AgentRow, raw, f"the agent {raw['name']}", environment)
        return agent.name, ", ".join(f"{slug} [{listing(names, 20)}]" for slug, names in agent.tools.items())
    if table == "orgs":
        org = parse(OrgRow, raw, f"the organisation {raw['name']}", environment)
        return org.name, in_words(org.labels)
    if table == "halts":
        halt = parse(OrgHaltRow, raw, f"a halt of {raw['org']}", environment)
        return halt.org, halt.toolSlug or "every tool", halt.operation or ""
    name = raw.get("id", raw.get("integrationType"))
    credential = parse(CredentialRow, raw, f"{raw['org']}'s credential {name}", environment)
    return credential.org, credential.integrationType, credential.id or "", _secret_of(credential)


def _guardrails(authorizer: Authorizer) -> dict[str, list[tuple[str, ...]]]:
    """A title → rows on what is fixed and what is exposed, in each major that can be called."""
    fixed: list[tuple[str, ...]] = []
    exposed: list[tuple[str, ...]] = []
    for majors in authorizer.permissions.rows.tools.values():
        for major in (each for each in majors.values() if not each.is_disabled):
            with suppress(Unreadable):  # the table of tools reports it
                tool, _ = major.read()
                for operation, values in (tool.fixed_arguments or {}).items():
                    said = ", ".join(f"{name} = {json.dumps(values[name], ensure_ascii=False)}" for name in values)
                    fixed.append((tool.technical_name, tool.version, operation, said or "none of its own"))
                by_kinds = defaultdict(list)
                for each in tool.operations:
                    if (kinds := tool.exposure_of(each)) is not None:
                        by_kinds[", ".join(kinds) or "none"].append(each.name)
                exposed += [(tool.technical_name, tool.version, listing(by_kinds[said], 4), said) for said in by_kinds]
    return {"Fixed arguments": fixed, "Exposure": exposed}


def _declared(declaration: Any) -> str:
    if isinstance(declaration, AnyOf):
        return f"any of {listing(declaration.any_of, 20)}"
    return f"one of {listing(declaration, 20)}" if isinstance(declaration, list) else "any text"


def contents(authorizer: Authorizer, now: datetime) -> tuple[str, list[str]]:
    """The text, and why any row is missing from it."""
    header = authorizer.header
    source = f"commit {header.source.commit}" if header.source.commit else "files with no commit"
    preview = ", as a preview: a release may number its versions differently" if header.source.preview else ""
    lines = [
        printable(f"Verified: registry {header.registry!r}, environment {header.environment}"),
        f"  {lifetime(header)}",
        printable(f"  built from {source}{preview}"),
    ]
    indexed, unreadable = authorizer.permissions.rows, []
    if indexed.orgs.takes_unlisted:
        lines.append("  takes unlisted organisations, with the labels that their host gives")
    orgs = [{"name": name, "labels": labels} for name, labels in indexed.orgs.listed.items()]
    tables = {**indexed.tables, "orgs": orgs}
    for table, title in _TITLES.items():
        rows = []
        for raw in tables.get(table, ()):
            try:
                rows.append(_cells(authorizer, table, raw, now))
            except Unreadable as error:
                unreadable.append(str(error))
        if rows or table in _ALWAYS_SHOWN:
            lines += ["", f"{title} ({len(rows)})", *columns(rows, "  ")]
    declared = [(key, _declared(each)) for key, each in indexed.orgs.declared.items()]
    others: dict[str, Sequence[Sequence[str]]] = {**_guardrails(authorizer), "Labels": declared}
    for title, cells in others.items():
        if cells:
            lines += ["", f"{title} ({len(cells)})", *columns(cells, "  ")]
    return "\n".join(lines), unreadable
