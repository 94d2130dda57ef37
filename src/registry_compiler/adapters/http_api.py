"""`http_api`: an operation's arguments as one HTTP request, sent directly or through Nango."""

import base64
import json
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote, urlencode

import httpx2
from mcp.types import BlobResourceContents, CallToolResult, EmbeddedResource, ImageContent, TextContent

from registry_compiler.adapters.auth import Authenticator, configured_headers
from registry_compiler.adapters.call import Call, CallError, Fault, Target, as_text
from registry_compiler.adapters.context import with_call_headers
from registry_compiler.adapters.web import check_egress, send, status_error
from registry_compiler.model.wiring import PATH_ARGUMENT, HttpRequest

_FRAMING_HEADERS = ("host", "content-length", "transfer-encoding", "connection")


async def run(client: httpx2.AsyncClient, authenticator: Authenticator, call: Call) -> CallToolResult:
    target = call.target
    request, headers = _request(client, call)
    headers = with_call_headers(call, headers)
    if target.through_nango:
        check_egress(target, request.url)
        response = await send(client, target, _for_nango(client, target, request, headers))
    else:
        request.headers.update(headers)
        await authenticator.prove(target, request, call.id)
        response = await send(client, target, request, follow=True)
        # After a redirect the first request may have run, whatever the last one was told.
        if response.request is request and (error := authenticator.rejected(target, response)):
            raise error
    if not response.is_success:
        raise status_error(target, response, response.text)
    return _result(call, response)


def _request(client: httpx2.AsyncClient, call: Call) -> tuple[httpx2.Request, dict[str, str]]:
    """The request, and apart from it the headers that arguments fill."""
    http = call.operation.http or HttpRequest()
    named = {*PATH_ARGUMENT.findall(http.path), *http.query, *http.headers.values(), http.body}
    rest = {name: value for name, value in call.arguments.items() if name not in named}
    query = {name: call.arguments.get(name) for name in http.query}
    body: dict[str, Any] = {}
    if http.body is not None or http.method in ("GET", "HEAD", "DELETE"):
        query |= rest
        if http.body is not None and http.body in call.arguments:
            body = _body(http, call.arguments[http.body])
    else:
        body = _body(http, rest)

    base = httpx2.URL(call.target.endpoint)
    path, _, fixed = PATH_ARGUMENT.sub(lambda match: _segment(call, match[1]), http.path).partition("?")
    path = base.raw_path.decode().partition("?")[0].rstrip("/") + "/" + path.lstrip("/") if path else ""
    fixed = "&".join(filter(None, [base.query.decode(), fixed]))
    # What the tool's file fixes, an argument cannot change.
    pairs = [pair for pair in _pairs(query) if pair[0] not in httpx2.QueryParams(fixed)]
    full_query = "&".join(filter(None, [fixed, urlencode(pairs, quote_via=quote)]))
    try:
        url = (base.copy_with(path=path) if path else base).copy_with(query=full_query.encode() or None)
    except httpx2.InvalidURL as error:
        raise CallError(Fault.INVALID_ARGUMENTS, f"the arguments make no valid URL: {error}") from None
    return client.build_request(http.method, url, **body), dict(_headers(http, call.arguments))


def _segment(call: Call, name: str) -> str:
    value = call.argument(name)
    text = ",".join(map(as_text, value)) if isinstance(value, list) else as_text(value)
    # Some servers decode %2F before they resolve dots.
    if value is None or not text or {".", ".."} & set(re.split(r"[/\\]", text)):
        raise CallError(Fault.INVALID_ARGUMENTS, f"{name} is part of the path, so it cannot be absent, empty, . or ..")
    return quote(text, safe="")


def _pairs(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """A list repeats its name, an object nests as `name[key]`, and null is left out."""
    for key, value in values.items():
        name = f"{prefix}[{key}]" if prefix else key
        if isinstance(value, dict):
            yield from _pairs(value, name)
        elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
            yield from _pairs({str(index): item for index, item in enumerate(value)}, name)
        else:
            items = value if isinstance(value, list) else [value]
            yield from ((name, as_text(item)) for item in items if item is not None)


def _headers(http: HttpRequest, arguments: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for header, name in http.headers.items():
        if (value := arguments.get(name)) is None:
            continue
        text = (",".join(map(as_text, value)) if isinstance(value, list) else as_text(value)).strip(" ")
        if header.lower() in _FRAMING_HEADERS:
            raise CallError(Fault.INVALID_ARGUMENTS, f"{name} cannot set the header {header}")
        if not (text.isascii() and text.isprintable()):
            raise CallError(Fault.INVALID_ARGUMENTS, f"{name} goes in a header, so it must be one line of ASCII")
        yield header, text


def _body(http: HttpRequest, value: Any) -> dict[str, Any]:
    if http.encoding == "json":
        content = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        return {"content": content, "headers": {"Content-Type": "application/json"}}
    if not isinstance(value, dict):
        raise CallError(Fault.INVALID_ARGUMENTS, f"{http.body} is sent as a form, so it must be an object")
    if http.encoding == "form":
        content = urlencode(list(_pairs(value)))
        return {"content": content, "headers": {"Content-Type": "application/x-www-form-urlencoded"}}
    return {"files": [(name, (None, text.encode())) for name, text in _pairs(value)]}


def _for_nango(
    client: httpx2.AsyncClient, target: Target, request: httpx2.Request, headers: dict[str, str]
) -> httpx2.Request:
    """Nango passes on the headers that start with Nango-Proxy-, so no argument can reach one of Nango's own."""
    connection = target.credential.nango if target.credential else None
    if connection is None:
        raise CallError(
            Fault.CREDENTIAL_UNAVAILABLE, "a nango binding needs a credential that names a Nango connection"
        )
    if not (nango := os.environ.get("NANGO_URL", "").strip().rstrip("/")):
        raise CallError(Fault.CREDENTIAL_UNAVAILABLE, "the variable NANGO_URL is not set")
    passed = httpx2.Headers(headers)
    passed.update(configured_headers(target))
    own = {
        "Authorization": f"Bearer {target.variable('NANGO_SECRET_KEY')}",
        "Connection-Id": connection.connectionId,
        "Provider-Config-Key": connection.providerConfigKey,
    }
    if "Content-Type" in request.headers:
        own["Content-Type"] = request.headers["Content-Type"]
    return client.build_request(
        request.method,
        f"{nango}/proxy{request.url.raw_path.decode()}",
        headers=own | {f"Nango-Proxy-{name}": value for name, value in passed.items()},
        content=request.read(),
    )


def _result(call: Call, response: httpx2.Response) -> CallToolResult:
    kind = response.headers.get("Content-Type", "text/plain").partition(";")[0].strip().lower()
    if not response.content:
        return CallToolResult(content=[TextContent(text=f"HTTP {response.status_code}")])
    if kind.startswith("text/") or kind.endswith(("json", "jsonl", "xml", "yaml", "javascript", "urlencoded")):
        return CallToolResult(content=[TextContent(text=response.text)])
    # Latin-1 maps bytes to characters one to one, so that secrets can be found before base64 hides them.
    data = base64.b64encode(call.target.secrets.redact(response.content.decode("latin-1")).encode("latin-1")).decode()
    if kind.startswith("image/"):
        return CallToolResult(content=[ImageContent(data=data, mime_type=kind)])
    blob = BlobResourceContents(uri=f"urn:uuid:{call.id}", blob=data, mime_type=kind)
    return CallToolResult(content=[EmbeddedResource(resource=blob)])
