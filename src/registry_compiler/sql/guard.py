"""Judge what a text uses against a policy."""

from collections.abc import Iterator

from registry_compiler.diagnostics import listing, printable
from registry_compiler.model.sql_policy import STATEMENTS, SqlPolicy, SqlProfile
from registry_compiler.sql.harmless import FUNCTIONS, RESULT_COLUMNS, TYPES
from registry_compiler.sql.lexer import NotAllowed
from registry_compiler.sql.reading import read
from registry_compiler.sql.uses import Name, Uses

CATALOG = "pg_catalog"


def refusal(text: str, policy: SqlPolicy, profile: SqlProfile) -> str | None:
    """Why `text` may not run, in a sentence from which a model can correct it, or None when it may."""
    try:
        approve(text, policy, profile)
    except NotAllowed as reason:
        return printable(str(reason))
    return None


def approve(text: str, policy: SqlPolicy, profile: SqlProfile) -> Uses:
    """What `text` uses, if all of it is allowed. Otherwise it raises NotAllowed."""
    try:
        uses = read(text, several=not policy.reject_multi_statement)
    except NotAllowed:
        raise
    except Exception as error:  # A fault in the parser, or a stack that is nearly full, must deny and not crash.
        raise NotAllowed("the guard could not read the query; write it in plainer SQL") from error
    if objection := next(_objections(uses, policy, profile), None):
        raise NotAllowed(objection)
    return uses


def _objections(uses: Uses, policy: SqlPolicy, profile: SqlProfile) -> Iterator[str]:
    for statement in uses.statements:
        if statement not in policy.statements or statement not in STATEMENTS:
            allowed = listing(kind for kind in STATEMENTS if kind in policy.statements)
            yield f"{statement} statements are not allowed; allowed: {allowed or 'none'}"
    if uses.locks and "UPDATE" not in policy.statements:
        yield f"{uses.locks[0]} is not allowed, as it locks rows; remove it"
    for name in uses.relations:
        if not _relation_allowed(name, profile):
            yield _relation_refusal(name, profile)
    for name in uses.functions:
        if not (_built_in(name, FUNCTIONS) or listed(name, profile)):
            extra = f" and {listing(profile.allowed_functions, 20)}" if profile.allowed_functions else ""
            yield f"function {spelled(name)} is not allowed; use PostgreSQL's functions that only compute values{extra}"
    for name in uses.types:
        if not (_built_in(name, TYPES) or listed(name, profile) or _relation_allowed(name, profile)):
            yield f"type {spelled(name)} is not allowed; cast to one of PostgreSQL's data types, such as text"
    for symbol in uses.operators:
        if symbol not in profile.allowed_functions:
            yield f"operator {symbol[:63]} is not allowed; use one of PostgreSQL's own"
    for field in uses.selections:
        if not (field in RESULT_COLUMNS or field in FUNCTIONS or listed((field,), profile)):
            yield (
                f".{spelled((field,))} is not allowed there, as it could call a function; write alias.column with no "
                "brackets, and name the columns of a function in FROM, as in AS alias(column)"
            )


def _built_in(name: Name, harmless: frozenset[str]) -> bool:
    return name[-1] in harmless and name[:-1] in ((), (CATALOG,))


def listed(name: Name, profile: SqlProfile) -> bool:
    """Whether `allowed_functions` names a function or type."""
    entries = profile.allowed_functions
    if _entry(name if name[1:] else (CATALOG, *name)) in entries:
        return True
    return _allowed(name, entries, [CATALOG] if name[:-1] == (CATALOG,) else profile.allowed_schemas)


def _relation_allowed(name: Name, profile: SqlProfile) -> bool:
    # PostgreSQL looks in its catalog before any search path, and every relation there starts with `pg_`.
    if len(name) == 1 and name[0].startswith("pg_") and CATALOG not in profile.allowed_schemas:
        return False
    return bool(profile.allowed_schemas) and _allowed(
        name, profile.allowed_tables + profile.allowed_views, profile.allowed_schemas
    )


def _entry(name: Name) -> str | None:
    """How a policy writes the name. It cannot write one with a dot inside."""
    entry = ".".join(name)
    return entry if entry.count(".") == len(name) - 1 else None


def _allowed(name: Name, entries: list[str], schemas: list[str]) -> bool:
    """An unqualified name may be found in any of `schemas`, so it must be allowed in each."""
    if len(name) > 2 or _entry(name) is None or (len(name) == 2 and name[0] not in schemas):
        return False
    places = name[:-1] or schemas
    return name[-1] in entries or (bool(places) and all(f"{schema}.{name[-1]}" in entries for schema in places))


def _relation_refusal(name: Name, profile: SqlProfile) -> str:
    names = [
        spelled(candidate)
        for entry in sorted(profile.allowed_tables + profile.allowed_views)
        for candidate in _spellings(tuple(entry.split(".")), profile)
    ]
    return f"relation {spelled(name)} is not allowed; allowed: {listing(names, 20) or 'none'}"


def _spellings(entry: Name, profile: SqlProfile) -> list[Name]:
    """The names by which a query reaches what an entry allows."""
    candidates = [entry] if entry[1:] else [(schema, *entry) for schema in profile.allowed_schemas]
    return [name for name in candidates if _relation_allowed(name, profile)]


def spelled(name: Name) -> str:
    """A name as a query must write it."""
    return ".".join(
        part if part.isidentifier() and part == part.lower() else '"' + part.replace('"', '""') + '"' for part in name
    )
