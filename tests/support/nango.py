"""A stand-in for Nango's proxy, which does to a request what the proxy's source does."""

import json
from email import message_from_bytes
from email.policy import HTTP
from urllib.parse import parse_qsl, urlencode

import httpx2


def parts_of(media_type, body):
    """Each part of a multipart body: its name, file name, type and content."""
    message = message_from_bytes(f"Content-Type: {media_type}\r\n\r\n".encode() + body, policy=HTTP)
    return [
        (
            part.get_param("name", header="Content-Disposition"),
            part.get_filename(),
            part.get("Content-Type"),
            part.get_payload(decode=True),
        )
        for part in message.iter_parts()
    ]


def nango_proxy(base_url, *, allows_override=True):
    """An `answer` for an `Api`. `base_url` is the provider's, on loopback."""

    def answer(request):
        override = request.headers["Base-Url-Override"]
        if override and not allows_override:
            return 400, {"error": {"code": "base_url_override_disabled"}}, {}
        url = f"{(override or base_url).rstrip('/')}/{request.path.removeprefix('/proxy/')}"
        assert httpx2.URL(url).host == "127.0.0.1"
        prefixed = ((name.lower(), value) for name, value in request.headers.items())
        headers = {
            name.removeprefix("nango-proxy-"): text for name, text in prefixed if name.startswith("nango-proxy-")
        }
        body = _written_again(request, headers)
        response = httpx2.request(request.method, url, headers=headers, trust_env=False, **body)
        return response.status_code, response.content, {}

    return answer


def _written_again(request, headers):
    """The body is parsed by its own type, and written by the type that is passed on: as JSON, if there is none."""
    given = request.headers["Content-Type"] or ""
    if given.startswith("multipart/"):
        parts = parts_of(given, request.body)
        if headers.get("content-type") == "multipart/form-data":
            del headers["content-type"]
            return {"files": [(name, (filename, content, kind)) for name, filename, kind, content in parts]}
        data = {name: content.decode() for name, filename, _, content in parts if not filename}
    elif given.endswith("urlencoded"):
        data = dict(parse_qsl(request.body.decode()))
        if headers.get("content-type") == given:
            return {"content": urlencode(data)}
    elif request.body:
        data = json.loads(request.body)
    else:
        return {}
    headers.setdefault("content-type", "application/json")
    return {"content": json.dumps(data, separators=(",", ":"))}
