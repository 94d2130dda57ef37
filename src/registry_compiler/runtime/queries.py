"""Which SQL profile a call uses, and which text the guard must see."""

from collections.abc import Mapping
from typing import Any

from registry_compiler.diagnostics import listing
from registry_compiler.model.sql_policy import SqlPolicy, SqlProfile
from registry_compiler.runtime.access import Permission
from registry_compiler.runtime.arguments import quoted

PROFILE = "profile"


def judge_sql(grant: Permission, policy: SqlPolicy, arguments: Mapping[str, Any]) -> SqlProfile | str:
    """The profile to run on, or the reason to refuse."""
    for key in arguments:
        for name in (policy.argument, PROFILE):
            # Some servers match keys whatever their case, and would run the one that was not checked.
            if key not in (policy.argument, PROFILE) and key.casefold() == name.casefold():
                return f"the argument {quoted(key)} could be taken for {name!r}; send {name!r} alone"
    schema = grant.action.row.input_schema
    profiles = grant.profiles
    if not profiles:
        return "the binding allows none of the tool's SQL profiles"
    # The tool applies the schema's default to an argument that is left out, so the default is what gets judged.
    name = _value(arguments, schema, PROFILE)
    if name is None and len(profiles) == 1:
        (name,) = profiles
    if not isinstance(name, str) or name not in profiles:
        return f"the argument {PROFILE!r} must be one of: {listing(profiles)}"
    text = _value(arguments, schema, policy.argument)
    if text is None and policy.argument not in arguments:
        return profiles[name]
    if not isinstance(text, str):
        return f"the argument {policy.argument!r} must be a string of SQL"

    from registry_compiler.sql import refusal

    return refusal(text, policy, profiles[name]) or profiles[name]


def _value(arguments: Mapping[str, Any], schema: Any, name: str) -> Any:
    if name in arguments:
        return arguments[name]
    declared = schema.get("properties", {}).get(name) if isinstance(schema, dict) else None
    return declared.get("default") if isinstance(declared, dict) else None
