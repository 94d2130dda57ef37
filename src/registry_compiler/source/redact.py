"""Keeps secrets out of diagnostics, which end up in CI logs and pull-request comments."""

from dataclasses import replace

from registry_compiler.diagnostics import Diagnostic
from registry_compiler.source import secrets

# Fields that take the name of a secret, where a wrong value may be the secret itself.
_NAMING = {"required_env_vars", "required_env_var", "env", "client_id_env", "credentialRef", "auth", "headers"}


def redacted(diagnostics: list[Diagnostic]) -> list[Diagnostic]:
    """Each excerpt is masked by the look of its text, and cut where any diagnostic on its line suspects a secret."""
    cuts: dict[tuple[str, int], int] = {}
    for each in diagnostics:
        if (start := _suspect_from(each)) is not None:
            cuts[each.file, each.line] = min(start, cuts.get((each.file, each.line), start))
    cleaned = []
    for each in diagnostics:
        excerpt, cut = secrets.mask(each.excerpt), cuts.get((each.file, each.line))
        if cut is not None and excerpt[cut:].strip():
            excerpt = excerpt[:cut] + secrets.MASK
        cleaned.append(replace(each, excerpt=excerpt, message=secrets.mask_tokens(each.message)))
    return cleaned


def _suspect_from(diagnostic: Diagnostic) -> int | None:
    in_credentials = diagnostic.file.startswith("credentials/")
    if diagnostic.rule == "unknown-field" and (in_credentials or not _NAMING.isdisjoint(diagnostic.at)):
        return diagnostic.column + diagnostic.width + 1
    misnamed = diagnostic.rule == "invalid-value" and not _NAMING.isdisjoint(diagnostic.at)
    if diagnostic.rule == "secret-in-file" or misnamed:
        after_key = diagnostic.excerpt[diagnostic.column - 1 + diagnostic.width :].startswith(":")
        return diagnostic.column + diagnostic.width + 1 if after_key else diagnostic.column - 1
    return None
