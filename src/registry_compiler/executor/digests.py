"""What an approval or a confirmation is for. A call that would now run something else is another call."""

import hashlib
import json
from dataclasses import dataclass

from registry_compiler.executor.exchange import Exchange
from registry_compiler.model import facets

_TOOL_WIRING = set(facets.fields(facets.TOOL, "wiring"))
_OPERATION_WIRING = set(facets.fields(facets.OPERATION, "wiring"))
_SECRET_SOURCES = {"env", "file", "nango"}


def digest_of(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class CallDigests:
    call: str
    """Who calls what, with which arguments. Release 1.0 finds a request by it, so what it covers never changes."""
    wiring: str
    """All that decides what the call runs, and with which secret."""


def digests_of(registry_name: str, exchange: Exchange) -> CallDigests:
    permission, caller = exchange.permission, exchange.caller
    assert permission
    tool, binding, credential = permission.tool, permission.binding, permission.credential
    who = (registry_name, tool.environment, caller.org, caller.name)
    where = (tool.id, tool.endpoint, binding.parameters, binding.credentialRef)
    # Defaults are left out, so that a field which a later release adds voids no approval.
    wiring = (
        tool.model_dump(mode="json", include=_TOOL_WIRING, exclude_defaults=True),
        permission.operation.model_dump(mode="json", include=_OPERATION_WIRING, exclude_defaults=True),
        binding.kind,
        credential and credential.model_dump(mode="json", include=_SECRET_SOURCES, exclude_defaults=True),
    )
    return CallDigests(digest_of(who, where, exchange.operation, exchange.arguments), digest_of(*wiring))
