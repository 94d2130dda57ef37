"""The SQL guard: `words` scans, `phrases` reduces, sqlglot parses, `tree` finds what is used, and `guard` judges it."""

from registry_compiler.sql.guard import refusal

__all__ = ["refusal"]
