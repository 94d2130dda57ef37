"""The chosen operations of a document as a draft."""

import hashlib
import json
import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from statistics import mode

from registry_compiler.diagnostics import Refused, RegistryError, did_you_mean
from registry_compiler.importers.draft import Draft, Json, Note, Notes, as_list, as_map, as_text, ascii_words, without
from registry_compiler.importers.openapi.document import Endpoint, OpenApiDocument, Unsupported, joined, server_url
from registry_compiler.importers.openapi.request import Request, is_json, media_types
from registry_compiler.importers.openapi.schemas import Schemas
from registry_compiler.importers.openapi.security import Security, security_of
from registry_compiler.importers.schemas import mend
from registry_compiler.importers.wiring import PLACEHOLDER_NOTE, Wiring, placeholder
from registry_compiler.model.base import merge
from registry_compiler.model.tool import host_of
from registry_compiler.source.reader import MAX_FILE_BYTES
from registry_compiler.source.style import Style

# As they are written, which leaves a file room for the rest.
MAX_SCHEMA_BYTES = MAX_FILE_BYTES - 2 * 2**20
# How much each input and each output may take from the document's definitions, tried in turn until the tool fits.
_ROOMS = [
    {"input_schema": inputs, "output_schema": outputs}
    for inputs, outputs in ((math.inf, math.inf), (2**20, 2**16), (2**18, 2**13), (2**13, 2**10), (0, 0))
]
_RISKS = {"GET": "READ_ONLY", "HEAD": "READ_ONLY", "OPTIONS": "READ_ONLY", "DELETE": "DESTRUCTIVE"}


@dataclass(frozen=True)
class OperationFilter:
    """`present` names the operations that the tool already has."""

    tags: Sequence[str]
    names: Sequence[str]
    present: Collection[str]


def draft_of(
    document: OpenApiDocument, name: str, environments: list[str], choice: OperationFilter, url: str | None
) -> Draft:
    notes, once = Notes(), Notes()
    endpoints = _chosen(_named(list(document.endpoints(notes))), choice)
    bases = {key: _base(document, endpoint) for key, endpoint in endpoints.items()}
    base = mode(bases.values()) if bases else ""
    for key in [key for key in endpoints if bases[key] != base]:
        notes.left_out(key, f"another server answers ({host_of(bases[key]) or 'a different path'}); import it apart")
        del endpoints[key]
    if document.root.get("webhooks"):
        notes.add("the document's webhooks were not carried over; a webhook_in tool receives those")
    wiring = Wiring(name, notes)
    if url or re.match(r"(?i)https?://[^{}]+$", base):
        wiring.url(url or base, {}, "http_api")
    else:
        once.add(PLACEHOLDER_NOTE)
    fields = wiring.fields or placeholder(name, "http_api")
    security = security_of(document, endpoints, name, fields["endpoint"], once)
    operations = _operations(document, endpoints, security, notes)
    if not operations:
        reasons = "; ".join(notes.lines()[:3]) or "it has no paths"
        raise Refused(
            f"{document.path} has no operation to import: {reasons}", "choose others, or correct the document"
        )
    fields = _secured(fields, security, _offers_xml(document, endpoints))
    summary = as_text(document.info.get("summary") or document.info.get("description")).strip().partition("\n\n")[0]
    fields |= {key: text for key, text in (("visible_name", document.title), ("description", summary)) if text}
    given = wiring.fields if url else {}
    return Draft(name, environments, operations, fields, notes, given, new_file_notes=once.lines())


def _base(document: OpenApiDocument, endpoint: Endpoint) -> str:
    common, own = server_url(document.root.get("servers")), server_url(endpoint.fields["servers"])
    return joined(common, own) if own.startswith("/") else own or common


def _named(endpoints: list[Endpoint]) -> dict[str, Endpoint]:
    """By a valid name that no other shares, even as a wire name. A hash of the route does not move as others come."""
    named: dict[str, Endpoint] = {}
    taken = set()
    for endpoint in endpoints:
        route = f"{endpoint.method.lower()} {endpoint.path}"
        name = ascii_words(str(endpoint.fields.get("operationId") or ""), "A-Za-z0-9_.-", "_")
        name = name or ascii_words(route, "A-Za-z0-9", "_")
        if len(name) > 64 or name.replace(".", "_") in taken:
            name = f"{name[:57]}_{hashlib.sha256(route.encode()).hexdigest()[:6]}"
        taken.add(name.replace(".", "_"))
        named[name] = endpoint
    return named


def _chosen(endpoints: dict[str, Endpoint], choice: OperationFilter) -> dict[str, Endpoint]:
    if not (choice.tags or choice.names):
        return endpoints
    tags = {name: [str(tag) for tag in as_list(each.fields.get("tags"))] for name, each in endpoints.items()}
    wanted = set(choice.present)
    for tag in choice.tags:
        if not (found := {name for name in endpoints if tag.casefold() in map(str.casefold, tags[name])}):
            known = {tag for each in tags.values() for tag in each}
            fix = did_you_mean(tag, known) if known else "the document has no tags; choose with --operation"
            raise RegistryError(f"no operation has the tag {tag!r}", fix)
        wanted |= found
    for pattern in choice.names:
        aliases = ((name, (name, str(each.fields.get("operationId", name)))) for name, each in endpoints.items())
        if not (found := {name for name, texts in aliases if any(fnmatchcase(text, pattern) for text in texts)}):
            raise RegistryError(f"there is no operation {pattern!r}", did_you_mean(pattern, endpoints))
        wanted |= found
    return {name: endpoint for name, endpoint in endpoints.items() if name in wanted}


def _operations(
    document: OpenApiDocument, endpoints: dict[str, Endpoint], security: Security, notes: Notes
) -> list[Json]:
    sides = {"input_schema": Schemas(document, "readOnly"), "output_schema": Schemas(document, "writeOnly")}
    operations = []
    for name, endpoint in endpoints.items():
        note = notes.about(name)
        try:
            request = Request(endpoint, sides["input_schema"], security.places, note)
        except Unsupported as reason:
            notes.left_out(name, str(reason))
            continue
        if endpoint.fields.get("operationId", name) != name:
            notes.add("renamed, to be valid and unique", f"{endpoint.fields['operationId']} as {name}")
        if endpoint.fields.get("callbacks"):
            note("callbacks were not carried over")
        operation: Json = {"name": name, "description": _description(endpoint)}
        operation |= {"risk_level": _RISKS.get(endpoint.method, "WRITE")}
        output = _output(endpoint, sides["output_schema"], note)
        shapes = {"http": request.http(), "input_schema": request.input_schema(), "output_schema": output}
        operations.append({key: value for key, value in (operation | shapes).items() if value})
    places = [(operation, side) for operation in operations for side in sides if side in operation]
    room = next((room for room in _ROOMS if _fits(places, sides, room)), _ROOMS[-1])
    for operation, side in places:
        note = notes.about(operation["name"])
        operation[side] = mend(sides[side].bundled(operation[side], room[side], note), note)
    return operations


def _fits(places: list[tuple[Json, str]], sides: dict[str, Schemas], room: dict[str, float]) -> bool:
    size = 0
    for operation, side in places:
        size += len(Style().entry(side, sides[side].bundled(operation[side], room[side], lambda _: None), 4))
        if size > MAX_SCHEMA_BYTES:
            return False
    return True


def _description(endpoint: Endpoint) -> str:
    summary, details = (as_text(endpoint.fields.get(key)).strip() for key in ("summary", "description"))
    parts = ["Deprecated."] if endpoint.fields.get("deprecated") is True else []
    parts += [] if summary.rstrip(".").casefold() in details.casefold() else [summary]
    return "\n\n".join(filter(None, [*parts, details]))


def _successes(document: OpenApiDocument, endpoint: Endpoint) -> list[dict[str, Json]]:
    responses = as_map(endpoint.fields.get("responses"))
    return [media_types(document.follow(each)) for status, each in responses.items() if status.startswith("2")]


def _output(endpoint: Endpoint, schemas: Schemas, note: Note) -> Json | None:
    """The gateway withholds a result that breaks the schema, so there is one only if every success must fit it."""
    try:
        successes = _successes(schemas.document, endpoint)
    except Unsupported as reason:
        note(f"there is no output schema, as {reason}")
        return None
    given = [
        next((each.get("schema") for kind, each in media.items() if is_json(kind) or kind == "*/*"), None)
        for media in successes
    ]
    if not any(given) or endpoint.method == "HEAD":
        return None
    kinds = {kind for media in successes for kind in media}
    shapes = [schemas.opened(schemas.converted(schema)) for schema in given]
    is_file = any(kind.startswith(("image/", "audio/", "video/")) or kind.endswith(("zip", "pdf")) for kind in kinds)
    is_text = any(shape.get("format") == "binary" or shape.get("type") == "string" for shape in shapes)
    if not all(shapes) or is_file or is_text:
        note("there is no output schema, as a success need not be a JSON object or list")
        return None
    if "text/event-stream" in kinds:
        note("a streamed reply would not fit the output schema, so calls must not ask for one")
    distinct = list({json.dumps(shape): shape for shape in shapes}.values())
    schema = without(distinct[0], "examples") if len(distinct) == 1 else {"anyOf": distinct}
    return {"type": "object"} | schema if schemas.is_object(schema) else schema


def _offers_xml(document: OpenApiDocument, endpoints: dict[str, Endpoint]) -> bool:
    for endpoint in endpoints.values():
        try:
            if any(len(media) > 1 and "xml" in "".join(media) for media in _successes(document, endpoint)):
                return True
        except Unsupported:
            continue
    return False


def _secured(fields: Json, security: Security, must_ask_for_json: bool) -> Json:
    headers = security.headers | ({"Accept": "application/json, */*;q=0.1"} if must_ask_for_json else {})
    config = {key: value for key, value in (("headers", headers), ("auth", security.auth)) if value}
    own = {"transport": security.transport, "config": config, "required_env_vars": security.variables}
    if "auth" in fields.get("config", {}) or "headers" in fields.get("config", {}):
        return fields  # The URL that the user gave has its own credentials.
    if (token_url := security.auth.get("token_url")) and "network_restrictions" in fields:
        hosts = dict.fromkeys(map(host_of, (fields["endpoint"], token_url)))
        own["network_restrictions"] = {"egress_allowlist": list(hosts)}
    return merge(fields, {key: value for key, value in own.items() if value})
