"""An operation's parameters and body as arguments, and the `http` that turns those back into the request."""

import re
from collections.abc import Collection
from typing import Any, get_args

from registry_compiler.importers.draft import PLAIN_NAME, Json, Note, as_list, as_map, as_text, ascii_words, without
from registry_compiler.importers.openapi.document import Endpoint, Unsupported
from registry_compiler.importers.openapi.schemas import Schemas, is_plain_object
from registry_compiler.model.http import PATH_ARGUMENT, HttpRequest
from registry_compiler.schema import subschemas

_METHODS = get_args(HttpRequest.model_fields["method"].annotation)
_WITHOUT_BODY = ("GET", "HEAD", "DELETE")
# OpenAPI says to ignore the first three, and the others belong to the connection.
_RESERVED_HEADERS = ("accept", "content-type", "authorization", "host", "content-length", "transfer-encoding")
_FORMS = {"application/x-www-form-urlencoded": "form", "multipart/form-data": "multipart"}
_SEPARATORS = {"form": "commas", "spaceDelimited": "spaces", "pipeDelimited": "|"}


def media_types(holder: Json) -> dict[str, Json]:
    """Without their parameters, and with plain JSON first."""
    media = {
        kind.partition(";")[0].strip().lower(): as_map(each) for kind, each in as_map(holder.get("content")).items()
    }
    return dict(sorted(media.items(), key=lambda pair: pair[0] != "application/json"))


def is_json(kind: str) -> bool:
    return kind.endswith(("/json", "+json"))


class Request:
    """`secured` holds the places, such as ("header", "x-api-key"), that the tool's authentication fills."""

    def __init__(self, endpoint: Endpoint, schemas: Schemas, secured: Collection[tuple[str, str]], note: Note) -> None:
        if endpoint.method not in _METHODS:
            raise Unsupported("the gateway does not send that method")
        self.schemas, self.note, self.method = schemas, note, endpoint.method
        self.path = endpoint.path.partition("#")[0]
        self.properties: Json = {}
        self.required: list[str] = []
        self.query: list[str] = []
        self.headers: dict[str, str] = {}
        self.body: Json = {}
        given = {}
        for parameter in map(schemas.document.follow, endpoint.fields["parameters"]):
            place, name = as_text(parameter.get("in")), str(parameter.get("name", ""))
            given[place, name.lower() if place == "header" else name] = parameter | {"name": name}
        # The gateway cannot rename a query parameter, so those have first pick of the names.
        for key, parameter in given.items():
            if key[0] == "query" and key not in secured:
                self._query(parameter)
        of_path = {name: given.get(("path", name), {"name": name}) for name in PATH_ARGUMENT.findall(self.path)}
        segments = {name: self._segment(parameter) for name, parameter in of_path.items()}
        self.path = PATH_ARGUMENT.sub(lambda match: segments[match[1]], self.path)
        self.properties = without(self.properties, *self.query) | self.properties
        for key, parameter in given.items():
            if key[0] not in ("query", "path") and key not in secured:
                self._header(key[0], parameter)
        if body := schemas.document.follow(endpoint.fields.get("requestBody")):
            self._body(body)

    def input_schema(self) -> Json:
        """Closed, since the gateway would send an undeclared argument on to the API."""
        schema = {"type": "object", "properties": self.properties, "required": list(dict.fromkeys(self.required))}
        return {key: value for key, value in schema.items() if value} | {"additionalProperties": False}

    def http(self) -> Json:
        query = [] if self.method in _WITHOUT_BODY else self.query
        http = {"method": self.method, "path": self.path, "query": query, "headers": self.headers} | self.body
        return {key: value for key, value in http.items() if value}

    def _schema(self, parameter: Json) -> Json:
        if media := media_types(parameter):
            schema = {"type": "string", "contentMediaType": next(iter(media))}
            self.note("a parameter that is sent as JSON takes that text")
        else:
            schema = as_map(self.schemas.converted(parameter.get("schema", {"type": "string"})))
        description = as_text(parameter.get("description")).strip()
        about = {"description": description, "deprecated": parameter.get("deprecated") is True}
        about |= {"examples": [parameter["example"]]} if "example" in parameter else {}
        return schema | {key: value for key, value in about.items() if value}

    def _add(self, name: str, schema: Any, is_required: object) -> str:
        self.properties[name] = schema
        self.required += [name] if is_required is True else []
        return name

    def _free(self, wanted: str, place: str) -> str:
        name = ascii_words(wanted, "A-Za-z0-9_.-", "_")[:50] or place
        while name in self.properties:
            name = f"{name}_{place}"
        return name

    def _query(self, parameter: Json) -> None:
        schema, style = self._schema(parameter), str(parameter.get("style", "form"))
        shape, explodes = self.schemas.opened(schema), parameter.get("explode", style == "form")
        kinds = as_list(shape.get("type")) or [shape.get("type")]
        if "array" in kinds and not explodes and style in _SEPARATORS:
            self.note("a list that the API wants in one query parameter is taken as text")
            choices = as_list(self.schemas.opened(shape.get("items")).get("enum"))
            among = f" Choose from: {', '.join(map(str, choices))}." if choices else ""
            text = f"{as_text(shape.get('description'))} Separate several values with {_SEPARATORS[style]}.{among}"
            schema = {"type": "string", "description": text.strip()}
        elif "object" in kinds and style != "deepObject":
            if not (explodes and shape.get("properties")):
                self._cannot_send(parameter, "an object of this style in the query")
                return
            for name, child in as_map(shape["properties"]).items():
                is_required = parameter.get("required") is True and name in as_list(shape.get("required"))
                self._add_to_query(name, child, is_required)
            return
        self._add_to_query(parameter["name"], schema, parameter.get("required"))

    def _add_to_query(self, name: str, schema: Any, is_required: object) -> None:
        if name.strip() and name not in self.query:
            self.query.append(self._add(name, schema, is_required))

    def _segment(self, parameter: Json) -> str:
        name = self._add(self._free(parameter["name"], "path"), self._schema(parameter), True)
        prefix = {"label": ".", "matrix": f";{parameter['name']}="}.get(str(parameter.get("style")), "")
        return f"{prefix}{{{name}}}"

    def _header(self, place: str, parameter: Json) -> None:
        header = parameter["name"]
        if place != "header" or not re.fullmatch(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+", header):
            self._cannot_send(parameter, "a cookie" if place == "cookie" else "a parameter of this kind")
        elif header.lower() in _RESERVED_HEADERS:
            self.note(f"the header {header} is the gateway's to set, so it is no argument")
        else:
            name = self._free(header, "header")
            self.headers[header] = self._add(name, self._schema(parameter), parameter.get("required"))

    def _cannot_send(self, holder: Json, what: str) -> None:
        if holder.get("required") is True:
            raise Unsupported(f"the gateway cannot send {what}")
        self.note(f"the gateway cannot send {what}, so the optional {holder.get('name', 'body')} was dropped")

    def _body(self, body: Json) -> None:
        media = media_types(body)
        usable = [*filter(is_json, media), *(kind for kind in (*_FORMS, "*/*", "application/*") if kind in media)]
        if not usable:
            self._cannot_send(without(body, "name"), f"a body of {', '.join(media) or 'no stated type'}")
            return
        if is_json(kind := usable[0]) and kind != "application/json":
            self.note(f"a body of {kind} is sent as application/json")
        schema = as_map(self.schemas.converted(media[kind].get("schema", {})))
        shape = self.schemas.opened(schema)
        if kind in _FORMS:
            self.body["encoding"] = _FORMS[kind]
            if any(node.get("format") == "binary" or "contentMediaType" in node for _, node in subschemas(shape)):
                self.note("a file is sent as a text field with no file name, which the API may refuse")
        properties, required = as_map(shape.get("properties")), as_list(shape.get("required"))
        is_closed = shape.get("additionalProperties", False) is False
        if (
            properties
            and is_closed
            and is_plain_object(without(shape, "additionalProperties"))
            and self.method not in _WITHOUT_BODY
            and self.properties.keys().isdisjoint(properties)
            and all(map(PLAIN_NAME.fullmatch, properties))
            and all(name in properties for name in required)
            and (body.get("required") is True or not required)
        ):
            self.properties |= properties
            self.required += required
        else:
            description = as_text(body.get("description")).strip()
            schema |= {"description": description} if description else {}
            self.body["body"] = self._add(self._free("body", "request"), schema, body.get("required"))
