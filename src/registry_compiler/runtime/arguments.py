"""Judging a call's arguments. A reason names the place and the rule but never the value, which may be a secret."""

import json
from collections.abc import Mapping
from itertools import islice
from math import isfinite
from typing import Any

from jsonschema_rs import ValidationError

from registry_compiler.diagnostics import listing, printable
from registry_compiler.schema import Validator

MAX_DEPTH = 64
_MAX_PROBLEMS = 5
_MAX_REASON = 2000
_PLAIN = frozenset({int, bool, type(None)})

_RULES = {
    "const": "must be {}",
    "contains": "lacks an item that it must contain",
    "enum": "must be one of {}",
    "exclusiveMaximum": "must be less than {}",
    "exclusiveMinimum": "must be more than {}",
    "falseSchema": "is not allowed",
    "maxItems": "must have at most {} items",
    "maxLength": "must have at most {} characters",
    "maxProperties": "must have at most {} properties",
    "maximum": "must be at most {}",
    "minItems": "must have at least {} items",
    "minLength": "must have at least {} characters",
    "minProperties": "must have at least {} properties",
    "minimum": "must be at least {}",
    "multipleOf": "must be a multiple of {}",
    "not": "must not match {}",
    "pattern": "must match the pattern {}",
    "required": "must have the property {}",
    "additionalProperties": "must not have the properties {}",
    "unevaluatedProperties": "must not have the properties {}",
    "type": "must be of type {}",
    "uniqueItems": "must not repeat an item",
}


def quoted(name: object) -> str:
    """A name that the caller chose, safe to put in a reason."""
    return repr(name[:80]) if isinstance(name, str) else f"<{type(name).__name__}>"


def problem_with(arguments: object, validator: Validator) -> str | None:
    if not isinstance(arguments, dict):
        return "the arguments must be a JSON object"
    # The validator skips what is not JSON, such as an infinity, and overflows its stack on deep data.
    if problem := _not_json(arguments, MAX_DEPTH):
        return f"the arguments {problem}"
    if validator.is_valid(arguments):
        return None
    try:
        problems = [_describe(error) for error in islice(validator.iter_errors(arguments), _MAX_PROBLEMS)]
    except ValueError:  # it could not put a value into its own message
        problems = []
    return printable("; ".join(problems))[:_MAX_REASON] or "the arguments do not fit the operation's input schema"


def _not_json(container: Any, depth: int) -> str | None:
    if depth == 0:
        return f"are nested more than {MAX_DEPTH} levels deep"
    if isinstance(container, dict):
        for key in container:
            if not isinstance(key, str) or not (key.isascii() or _is_unicode(key)):
                return "have a key that is not text"
        container = container.values()
    for value in container:
        if type(value) is str:
            if not (value.isascii() or _is_unicode(value)):
                return "hold text with half of a surrogate pair"
        elif type(value) in _PLAIN:
            pass
        elif isinstance(value, dict | list | tuple):
            if problem := _not_json(value, depth - 1):
                return problem
        elif type(value) is not float:
            return f"hold a {type(value).__name__}, which is not JSON"
        elif not isfinite(value):
            return "hold a number that is not finite"
    return None


def _is_unicode(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


def _describe(error: ValidationError, depth: int = 2) -> str:
    keyword = error.kind.name
    details: Mapping[str, Any] = error.kind.as_dict()
    path = "".join(f"[{key}]" if isinstance(key, int) else f".{key[:80]}" for key in error.instance_path)
    place = path.removeprefix(".")[:200] or "the arguments"
    if keyword in _RULES:
        detail = next(iter(details.values()), "")
        if keyword == "type":
            return f"{place} {_RULES[keyword].format(' or '.join(detail))}"
        values = detail if isinstance(detail, list) and keyword != "const" else [detail]
        shown = listing((json.dumps(value, ensure_ascii=False)[:200] for value in values), 30)
        return f"{place} {_RULES[keyword].format(shown)}"
    branches = details.get("context") or []
    if branches and all(branches) and depth:
        return f"either {', or '.join(dict.fromkeys(_describe(errors[0], depth - 1) for errors in branches[:4]))}"
    return f"{place} must fit the schema's {keyword}"
