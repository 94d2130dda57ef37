"""The SQL guard."""

import sqlglot
from sqlglot import exp

from registry_compiler.model.sql_policy import SqlPolicy, SqlProfile


def refusal(text: str, policy: SqlPolicy, profile: SqlProfile) -> str | None:
    """Why `text` may not run, in a sentence from which a model can correct it, or None when it may."""
    try:
        tree = sqlglot.parse_one(text, dialect="postgres")
    except (sqlglot.errors.SqlglotError, RecursionError):
        return "the query cannot be read as PostgreSQL"
    if not isinstance(tree, exp.Select) or "SELECT" not in policy.statements:
        return f"{tree.key.upper()} statements are not allowed"
    for table in tree.find_all(exp.Table):
        if table.name not in profile.allowed_tables + profile.allowed_views:
            return f"relation {table.name} is not allowed"
    return None
