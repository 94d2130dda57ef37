"""Asking the caller's user to confirm a call, by elicitation in either protocol generation."""

import json
import secrets

import anyio
from mcp import MCPError
from mcp.server import ServerRequestContext
from mcp.types import CallToolRequestParams, ElicitRequest, ElicitRequestFormParams, ElicitResult, InputRequiredResult
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from registry_compiler.diagnostics import printable
from registry_compiler.executor.approvals import digest_of
from registry_compiler.executor.calls import Exchange, Gateway
from registry_compiler.executor.tickets import close_ticket, open_ticket
from registry_compiler.runtime import Code

ANSWER_SECONDS = 600
_KEY = "confirm"
_NO_FIELDS = {"type": "object", "properties": {}}


async def call_with_confirmation(
    gateway: Gateway, exchange: Exchange, context: ServerRequestContext, params: CallToolRequestParams
) -> InputRequiredResult | None:
    """Make the call, asking first if the runtime says so. The result is a question for the client to come back with."""
    answer = await _answer_given(gateway, exchange, params)
    if answer is None:
        await gateway.call(exchange)
        if exchange.code != Code.CONFIRMATION_REQUIRED:
            return None
        able = context.session.client_capabilities and context.session.client_capabilities.elicitation
        if not able or (able.url is not None and able.form is None):
            exchange.reason += ", and this client cannot ask them: it does not support elicitation"
            return None
        if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
            return await _ask_in_result(gateway, exchange)
        answer = await _ask_now(context, exchange)
    if answer == "accept":
        exchange.confirmed = True
        await gateway.call(exchange)
    else:
        await gateway.refuse(
            exchange, Code.CONFIRMATION_REQUIRED, "the user did not confirm the call, so it did not run"
        )
    return None


def _question(exchange: Exchange) -> str:
    assert exchange.grant
    tool, operation = exchange.grant.tool, exchange.grant.operation
    arguments = json.dumps(exchange.arguments, indent=2, ensure_ascii=False).split("\n")
    lines = [f"Run {operation.name} of {tool.visible_name} ({operation.risk_level}) with these arguments?", *arguments]
    return "\n".join(map(printable, lines))


async def _ask_now(context: ServerRequestContext, exchange: Exchange) -> str:
    try:
        with anyio.fail_after(ANSWER_SECONDS):
            return (await context.session.elicit_form(_question(exchange), _NO_FIELDS, context.request_id)).action
    except (MCPError, TimeoutError, ValueError):
        return "cancel"


async def _ask_in_result(gateway: Gateway, exchange: Exchange) -> InputRequiredResult:
    nonce = secrets.token_urlsafe(16)
    await gateway.with_store(open_ticket, gateway.store, _ticket(gateway, exchange, nonce), ANSWER_SECONDS)
    request = ElicitRequest(params=ElicitRequestFormParams(message=_question(exchange), requested_schema=_NO_FIELDS))
    return InputRequiredResult(input_requests={_KEY: request}, request_state=nonce)


async def _answer_given(gateway: Gateway, exchange: Exchange, params: CallToolRequestParams) -> str | None:
    """An answer counts once, and only for the call and caller that it was asked about."""
    answer = (params.input_responses or {}).get(_KEY)
    if not isinstance(answer, ElicitResult) or gateway.decide(exchange).code is not Code.CONFIRMATION_REQUIRED:
        return None
    asked = await gateway.with_store(close_ticket, gateway.store, _ticket(gateway, exchange, params.request_state))
    return answer.action if asked else None


def _ticket(gateway: Gateway, exchange: Exchange, nonce: str | None) -> str:
    return digest_of("confirmation", gateway.digest(exchange), nonce)
