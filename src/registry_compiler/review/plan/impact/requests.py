"""How the requests that a permitted call can make differ: where they go, and what they may hold."""

import json
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import Any

from registry_compiler.analysis import solver
from registry_compiler.analysis.json_schema import as_text
from registry_compiler.compiler.changes.wiring import operation_wiring_changes, rerouting_changes
from registry_compiler.model.guardrails import writes
from registry_compiler.model.tool import origin_of
from registry_compiler.permissions import Permission, Terms
from registry_compiler.permissions.rows import ServedOperation
from registry_compiler.permissions.terms.approval import Approval
from registry_compiler.permissions.terms.argument_condition import ArgumentCondition
from registry_compiler.permissions.terms.term import TermChange
from registry_compiler.permissions.terms.valid_arguments import ValidArguments
from registry_compiler.permissions.terms.witnesses import find_call

WIRING_CHANGED, ARGUMENTS_WIDENED = "wiring-changed", "arguments-widened"
REQUEST_RULES = {
    WIRING_CHANGED: "It goes to another host, path, command or type, or with other headers or variables. This is "
    "always widened.",
    ARGUMENTS_WIDENED: "Its own schema accepts more, or a default changes, and it writes or is under a condition or a "
    "fixed argument.",
}
_NAMED_EDITS = 3


def wiring_changes(old: Permission, new: Permission) -> Iterator[TermChange]:
    tool = new.terms.tool
    has_secret = bool(new.credential or tool.config.auth or tool.required_env_vars)
    http = new.operation.http
    could_write = not (writes(new.risk_level) or (http and http.method in ("GET", "HEAD")))
    # Another server sees the arguments, and writes what the model reads.
    is_elsewhere = origin_of(old.terms.tool.endpoint or "") != origin_of(tool.endpoint or "")
    is_risky = has_secret or is_elsewhere or (could_write and bool(tool.command))
    of_tool = [(each, is_risky) for each in rerouting_changes(old.terms.tool, tool)]
    of_operation = [(each, could_write) for each in operation_wiring_changes(old.operation, new.operation)]
    for each, escapes in (*of_tool, *of_operation):
        rest = f" with other wiring: {each.message}"
        yield TermChange(WIRING_CHANGED, "widened", "will call", rest, subject=each.message, escapes_safeguard=escapes)


def argument_changes(old: Sequence[Permission], new: Sequence[Permission]) -> Iterator[TermChange]:
    """Each side has the permissions of which a call needs to pass one. They share their schema."""
    before, after = old[0].terms, new[0].terms
    is_limited = any(map(_is_limited, (*old, *new)))
    if after.is_inbound or not (is_limited or any(writes(each.risk_level) for each in (*old, *new))):
        return
    if as_text(before.served.closed_schema) == as_text(after.served.closed_schema):
        return
    # Only the tool knows whether another argument gets round a limit, as `all_shops` would one on `shop`.
    widened = partial(TermChange, ARGUMENTS_WIDENED, "widened", escapes_safeguard=is_limited)
    edits = _schema_edits(before.served, after.served)
    for message in (message for rule, message in edits if rule == "default-changed"):
        yield widened("will call", f" with another default: {message}", subject=message)
    if _meaning(before.served.closed_schema) == _meaning(after.served.closed_schema):
        return
    # A path argument that is empty is refused too, but that moves only with the wiring.
    if found := find_call(after[ValidArguments].schemas(), [], [], [before.served.closed_schema]):
        looser = [message for rule, message in edits if rule.endswith(("-loosened", "-added"))]
        more = [f"and {len(looser) - _NAMED_EDITS} more"] * (len(looser) > _NAMED_EDITS)
        rest = " with more arguments" + (f": {'; '.join([*looser[:_NAMED_EDITS], *more])}" if looser else "")
        if isinstance(found, solver.Witness):
            yield widened("may now call", rest, _as_given(found.value, before, after))
        else:
            yield widened("may call", f"{rest}; counted as widened, since {found.reason}")


def _as_given(call: dict[str, Any], before: Terms, after: Terms) -> str | None:
    """The call as a model would make it, without what is fixed. None if all that is new in it may be fixed."""
    fixed = call.keys() & after.served.fixed_arguments.keys()
    if not fixed <= before.served.input_schema.declared:
        return None
    return json.dumps({name: value for name, value in call.items() if name not in fixed})


def _is_limited(permission: Permission) -> bool:
    terms = permission.terms
    return bool(terms[ArgumentCondition].condition or terms[Approval].unless or terms.served.fixed_arguments)


def _meaning(schema: Any) -> str:
    return as_text(solver.canonical(schema, text=False))


@lru_cache(maxsize=1024)
def _schema_edits(old: ServedOperation, new: ServedOperation) -> list[tuple[str, str]]:
    changes = solver.compare(old.row.input_schema, new.row.input_schema, "input", (old.input_rules, new.input_rules))
    return [(each.rule, each.message) for each in changes]
