"""Changes to how a tool is reached. Messages end up in manifests, so they never quote a URL or a config value."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from registry_compiler.model import facets
from registry_compiler.model.change import Change
from registry_compiler.model.diagnostics import listing
from registry_compiler.model.http import HttpRequest
from registry_compiler.model.tool import Operation, ToolFields, host_of
from registry_compiler.model.wiring import SQL_KEYS

_WIRING = facets.fields(facets.TOOL, "wiring")
# Any other key may decide what a command runs with, which secret goes where, or what a request asks for.
_CONFIG_OF_RESULTS = ("max_result_bytes", "invalid_result")
# A permission has its own term for the values of parameters, and sharing a connection changes no request.
_NOT_ROUTING = ("parameters", "connection_per_caller")


def rerouting_changes(old: ToolFields, new: ToolFields) -> Iterator[Change]:
    """The changes after which a call reaches something else, or brings something else with it."""
    fields = [name for name in _WIRING if name not in _NOT_ROUTING]
    return (each for each in wiring_changes(old, new, fields) if each.access)


def wiring_changes(old: ToolFields, new: ToolFields, fields: Iterable[str] = _WIRING) -> Iterator[Change]:
    for field in fields:
        before, after = getattr(old, field), getattr(new, field)
        if field == "config":
            yield from _config(*(config.model_dump(exclude=set(SQL_KEYS)) for config in (before, after)))
        elif before != after:
            yield from _field(field, before, after)


def _wired(message: str, *, widens: bool = False, rule: str = "wiring-changed") -> Change:
    return Change(rule, "minor", message, access="widened" if widens else None)


def _field(field: str, old: Any, new: Any) -> Iterator[Change]:
    if field == "endpoint" and new and host_of(new) != host_of(old or ""):
        instead = f" instead of {host_of(old)}" if old else ""
        yield _wired(f"calls now go to {host_of(new)}{instead}", widens=True, rule="host-changed")
    elif field == "endpoint" and new and new.lower().startswith("http:") and old.lower().startswith("https:"):
        yield _wired("calls are no longer encrypted", widens=True)
    elif field == "endpoint" and new:
        yield _wired("calls now go to another path or port of the same host", widens=True)
    elif field == "command" and new:
        yield _wired(
            f"now runs {new if re.fullmatch(r'[A-Za-z0-9_./@-]+', new) else 'another command'}",
            widens=True,
            rule="command-changed",
        )
    elif field == "required_env_vars":
        if added := [name for name in new if name not in old]:
            yield _wired(f"now receives {listing(added)}", widens=True, rule="variable-added")
        if removed := [name for name in old if name not in new]:
            yield _wired(f"no longer receives {listing(removed)}")
    elif field == "parameters":
        yield from _parameters(old, new)
    elif field == "receives_caller":
        yield _wired("is now told who calls" if new else "is no longer told who calls", widens=new)
    elif field == "connection_per_caller":
        yield _wired("each caller now has its own connection" if new else "callers now share a connection", widens=old)
    elif field == "type" and new == "function":
        yield _wired(f"calls now go to the application's own functions, and the type is no longer {old}", widens=True)
    elif field in ("endpoint", "command", "transport") and not (old and new):
        return  # These come and go only with a change of type, which is told.
    elif field in ("type", "transport", "timeout_ms"):
        yield _wired(f"{field} changed from {old} to {new}", widens=field != "timeout_ms")
    else:
        yield _wired(f"{field} changed", widens=field == "idempotency_header")


def _parameters(old: dict[str, Any], new: dict[str, Any]) -> Iterator[Change]:
    for name in sorted(old.keys() | new.keys()):
        if name not in old or name not in new:
            yield _wired(f"the parameter {name} {'is new' if name in new else 'was removed'}")
        elif (old[name].pattern, old[name].default) != (new[name].pattern, new[name].default):
            # A parameter can be part of a host or a command, and patterns are not compared.
            yield _wired(f"the parameter {name} takes other values", widens=True)
        elif old[name] != new[name]:
            yield Change("text-changed", "patch", f"the description of the parameter {name} changed")


def _config(old: dict[str, Any], new: dict[str, Any]) -> Iterator[Change]:
    for key in sorted(old.keys() | new.keys()):
        if json.dumps(old.get(key), sort_keys=True) != json.dumps(new.get(key), sort_keys=True):
            rule = "command-changed" if key == "args" else "wiring-changed"
            yield _wired(f"config.{key} changed", widens=key not in _CONFIG_OF_RESULTS, rule=rule)


def operation_wiring_changes(old: Operation, new: Operation) -> Iterator[Change]:
    if (old.upstream_name or old.name) != (new.upstream_name or new.name):
        yield _wired("now calls another of the server's tools", widens=True)
    if (old.args or []) != (new.args or []):
        yield _wired("runs the command with other arguments", widens=True, rule="command-changed")
    if old.http != new.http and (before := old.http or HttpRequest()) != (after := new.http or HttpRequest()):
        if before.method != after.method:
            yield _wired(f"now sends {after.method} instead of {before.method}", widens=True)
        else:
            # Another path or parameter can reach something else, and requests cannot be ordered.
            yield _wired("its HTTP request changed", widens=True)
