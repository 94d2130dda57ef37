"""An OpenAPI document, the files beside it that it refers to, and its operations."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urljoin

from registry_compiler.diagnostics import RegistryError
from registry_compiler.importers.draft import Json, Notes, as_list, as_map, as_text
from registry_compiler.importers.inputs import read_document
from registry_compiler.schema import along

MAX_HOPS = 32
METHODS = ("get", "head", "post", "put", "patch", "delete", "options", "trace", "query")


class Unsupported(Exception):
    """Why the gateway could not make an operation's request."""


@dataclass
class Endpoint:
    """`fields` are the operation's, with what it inherits from its path and from the document."""

    method: str
    path: str
    fields: Json


class OpenApiDocument:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.root = as_map(read_document(path))
        self.version = str(self.root.get("openapi", ""))
        if "swagger" in self.root:
            raise RegistryError(f"{path} is a Swagger 2 document", "convert it to OpenAPI 3, as swagger2openapi does")
        if not re.match(r"3(\.|$)", self.version):
            raise RegistryError(f"{path} is not an OpenAPI 3 document", "it must have a line such as `openapi: 3.1.0`")
        self.info = as_map(self.root.get("info"))
        self.title = as_text(self.info.get("title")).strip()
        self._files: dict[str, Any] = {"": self.root, path.name: self.root}

    def target(self, reference: str) -> Any:
        """What a reference names, or None."""
        file, _, pointer = reference.partition("#")
        node = self._file(file)
        try:
            node = along(node, pointer)[-1]
        except LookupError:
            return None
        return node if not pointer or pointer.startswith("/") else None

    def _file(self, name: str) -> Any:
        """Only from the document's own folder and below, since what is read ends up in a manifest."""
        if name not in self._files:
            folder = self.path.parent.resolve()
            path = folder / unquote(name).replace("\0", "")
            is_ours = path.suffix.lower() in (".json", ".yaml", ".yml") and path.resolve().is_relative_to(folder)
            self._files[name] = read_document(path) if is_ours and path.is_file() else None
            _rebase(self._files[name], name)
        return self._files[name]

    def follow(self, given: Any) -> Json:
        """An object that may be given by reference."""
        node = as_map(given)
        for _ in range(MAX_HOPS):
            if not isinstance(reference := node.get("$ref"), str):
                return node
            if not isinstance(target := self.target(reference), dict):
                raise Unsupported(f"{reference[:200]} is not in the document or in a file of its folder")
            node = target | {key: value for key, value in node.items() if key != "$ref"}
        raise Unsupported("its references go round in a circle")

    def endpoints(self, notes: Notes) -> Iterator[Endpoint]:
        for path, given in as_map(self.root.get("paths")).items():
            try:
                item = {} if path.startswith("x-") else self.follow(given)
            except Unsupported as reason:
                notes.left_out(path, str(reason))
                continue
            inherited = {"security": self.root.get("security"), "servers": item.get("servers")}
            for method, own in item.items():
                if method.lower() not in METHODS:
                    continue
                if not isinstance(own, dict) or not isinstance(own.get("parameters") or [], list):
                    notes.left_out(f"{method.upper()} {path}", "it is not a map, or its parameters are not a list")
                else:
                    parameters = as_list(item.get("parameters")) + as_list(own.get("parameters"))
                    yield Endpoint(method.upper(), path, inherited | own | {"parameters": parameters})
            for method in as_map(item.get("additionalOperations")):
                notes.left_out(f"{method} {path}", "the gateway does not send that method")


def _rebase(data: Any, file: str) -> None:
    """Make each reference in a file relative to the document."""
    stack, seen = [data], set()
    while stack:
        node = stack.pop()
        if not isinstance(node, dict | list) or id(node) in seen:
            continue
        seen.add(id(node))
        stack += node.values() if isinstance(node, dict) else node
        if isinstance(reference := as_map(node).get("$ref"), str) and "://" not in reference:
            other, sign, pointer = reference.partition("#")
            base = posixpath.normpath(posixpath.join(posixpath.dirname(file), other)) if other else file
            as_map(node)["$ref"] = base + sign + pointer


def joined(base: str, relative: str) -> str:
    try:
        return urljoin(base, relative)
    except ValueError:
        return ""


def server_url(servers: Any) -> str:
    """The first server's, with the defaults of its variables."""
    server = as_map(next(iter(as_list(servers)), None))
    variables = as_map(server.get("variables"))
    url = re.sub(
        r"\{([^{}]+)\}",
        lambda match: str(as_map(variables.get(match[1])).get("default", match[0])),
        as_text(server.get("url")).strip(),
    )
    return ("https:" + url if url.startswith("//") else url).rstrip("/")
