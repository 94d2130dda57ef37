"""A list of permissions for a program or a spreadsheet. Both forms are written a permission at a time."""

import csv
import json
from collections.abc import Iterable, Iterator
from typing import IO, Any

from registry_compiler.model.binding import CredentialPlace
from registry_compiler.model.diagnostics import printable
from registry_compiler.model.manifest import AccessRow
from registry_compiler.permissions import Permission
from registry_compiler.permissions.audiences import OrgSet
from registry_compiler.permissions.rows import Rows
from registry_compiler.permissions.terms import TERMS
from registry_compiler.review.access.selection import AlikeOrgs, Selection

Json = dict[str, Any]

# Spreadsheets rely on the order of these, so the columns of any other term come after them.
_FIRST_COLUMNS = (
    *("environment", "org", "technical_name", "operation", "major", "accessClass", "risk_level", "approval", "until"),
    *("version", "is_default", "inbound", "confirmation", "scopes", "rateLimitPerHour", "arguments", "unless"),
    *("sql_profiles", "credential", "parameters", "reason", "grant", "labels"),
)
_OF_TERMS = [name for kind in TERMS for name in kind.columns]
COLUMNS = tuple(dict.fromkeys([*_FIRST_COLUMNS, *_OF_TERMS, "unlisted", "agents"]))
# A spreadsheet takes a cell that starts with one of these for a formula. Some also take their full-width forms.
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def entries(found: Iterable[AlikeOrgs], selection: Selection) -> Iterator[Json]:
    """Each permission of each organisation with all of its terms, under the names in COLUMNS."""
    for holders in selection.one_by_one(found):
        # A row is filled in for the first of its permissions only.
        own_terms: dict[int, Json] = {}
        for permission in holders.permissions:
            entry = dict.fromkeys(COLUMNS) | _shared_terms(permission)
            entry["grant"] = _grant_place(permission, selection.permissions[permission.environment].rows)
            entry["agents"] = selection.agents_with(permission)
            if holders.unlisted:
                yield from (entry | _written_terms(permission) | who for who in _unlisted(holders.unlisted))
            else:
                if permission.terms.position not in own_terms:
                    own_terms[permission.terms.position] = _own_terms(permission)
                yield entry | own_terms[permission.terms.position]


def _grant_place(permission: Permission, rows: Rows) -> str | None:
    """The file and line of the grant that gives it."""
    place = rows.place_of(permission.held.raw)
    return place if place and place.startswith("grants/") else None


def _shared_terms(permission: Permission) -> Json:
    terms = permission.terms
    return {
        "environment": permission.environment,
        "org": permission.org,
        "technical_name": permission.technical_name,
        "operation": permission.operation.name,
        "major": permission.major,
        "accessClass": terms.access_class,
        "risk_level": permission.risk_level,
        "version": terms.tool.version,
        "is_default": permission.is_default,
        "reason": permission.reason,
        **{name: value for term in terms for name, value in zip(term.columns, term.values(), strict=True)},
    }


def _own_terms(permission: Permission) -> Json:
    credential = permission.credential
    return {
        "credential": credential and (credential.id or credential.place),
        "parameters": permission.binding.parameters,
        "labels": permission.member.labels or {},
    }


def _written_terms(permission: Permission) -> Json:
    """The same with their placeholders."""
    row = permission.held.row
    assert isinstance(row, AccessRow), "a row that gives a permission can be read"
    credential = row.credential.place if isinstance(row.credential, CredentialPlace) else row.credential
    return {"credential": credential or row.credentialRef, "parameters": row.parameters}


def _unlisted(who: OrgSet) -> Iterator[Json]:
    """Whom the entries of one permission are for: one for each selector, and for each name that those miss."""
    pairs = [(None, each) for each in who.selectors]
    for name, selector in (
        *pairs,
        *((name, each) for named in who.named for name in named.names for each in named.selectors),
    ):
        excepted = f", but for {', '.join(who.but_for)}" if who.but_for and name is None else ""
        labels = selector.as_json()
        yield {"org": name, "labels": labels if isinstance(labels, dict) else {}, "unlisted": f"{selector}{excepted}"}


def write_json(out: IO[str], context: Json, listed: Iterable[Json]) -> None:
    """One object: the fields of `context`, and then `permissions` with an entry on each line."""
    out.write("{\n")
    for name, value in context.items():
        out.write(f"  {json.dumps(name)}: {json.dumps(value)},\n")
    out.write('  "permissions": [')
    for number, entry in enumerate(listed):
        out.write(f"{',' if number else ''}\n    {json.dumps(entry)}")
    out.write("\n  ]\n}\n")


def write_csv(out: IO[str], listed: Iterable[Json]) -> None:
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(COLUMNS)
    writer.writerows([cell(entry[name]) for name in COLUMNS] for entry in listed)


def cell(value: Any) -> str:
    """A value as text on one line, which no spreadsheet takes for a formula.

    Where the list separator is a semicolon, a spreadsheet also starts a cell after each of those.
    """
    if value is None or value in ([], (), {}):
        return ""
    if isinstance(value, list | tuple):
        value = " ".join(value)
    text = printable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
    return ";".join(f"'{part}" if part.lstrip(' "').startswith(_FORMULA_STARTS) else part for part in text.split(";"))
