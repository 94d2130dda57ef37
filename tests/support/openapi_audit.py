"""Import an OpenAPI document, call each operation through the executor, and have openapi-core judge each request."""

import os
from collections import Counter
from dataclasses import dataclass, field
from random import Random
from unittest import mock

import anyio
from openapi_core import Config, OpenAPI
from openapi_core.contrib.werkzeug import WerkzeugOpenAPIRequest
from werkzeug.test import EnvironBuilder

from registry_compiler.executor import Executor
from registry_compiler.importers.inputs import read_document
from registry_compiler.importers.openapi.document import OpenApiDocument
from registry_compiler.model.http import PATH_ARGUMENT
from registry_compiler.runtime import Registry
from support import Repo, binding, run
from support.examples import examples
from support.upstreams import running_api


@dataclass
class Audit:
    offers: list = field(default_factory=list)
    counts: Counter = field(default_factory=Counter)
    refused: list = field(default_factory=list)
    """The operation, the request and the validator's reason, for each request that it refused."""
    withheld: list = field(default_factory=list)
    """The operation and the answer, for each example reply that did not reach the caller."""


def audit(path, folder, calls_each):
    with running_api() as api:
        repo = Repo(folder)
        rules = dict.fromkeys(("write-without-approval", "plain-http"), "ignore")
        repo.write({"registry.yaml": {"environments": ["prod"], "rules": rules}})
        imported = run("import", "openapi", path, "--name=api", "--url", api.url, "--registry", repo.registry)
        assert imported.exit_code == 0, imported.output
        repo.write({"bindings/acme/api.yaml": binding("api", "write", approval="none")})
        (row,) = repo.build()["tools"]
        registry = Registry.load(repo.dist / "prod.manifest.json", [repo.dist / "dev-key.pub"], "prod")
        with mock.patch.dict(os.environ, dict.fromkeys(row["required_env_vars"], "bWFkZTp1cA==")):
            return anyio.run(_call_all, path, api, registry, row, folder / "store.db", calls_each)


async def _call_all(path, api, registry, row, store, calls_each):
    found = Audit(registry.tools_for("acme"))
    validator, document = _validator(path, api.url), OpenApiDocument(path)
    async with Executor(registry, store=str(store)) as executor:

        async def call(operation, arguments):
            api.requests.clear()
            return await executor.call("acme", operation["wire_name"], arguments, caller="test", confirmed=True)

        for operation in row["operations"]:
            name = operation["name"]
            found.counts["operations"] += 1
            generated = examples(operation["input_schema"], Random(name), calls_each)
            found.counts["operations with no generated call"] += not generated
            api.answers((200, {}, {}))
            for arguments in generated:
                result = await call(operation, arguments)
                found.counts["requests"] += 1
                problem = _problem(validator, api, api.requests[0]) if api.requests else result.text
                found.refused += (
                    [(name, [(each.path, each.body[:300]) for each in api.requests], problem[:500])] if problem else []
                )
            for status, reply in _example_replies(document, operation["http"]) if generated else ():
                api.answers((status, reply, {}))
                result = await call(operation, generated[0])
                found.counts["replies"] += 1
                found.counts["replies with a warning"] += len(result.content) > 1
                found.withheld += [] if result and result.data == reply else [(name, result.text[:300])]
    return found


def _validator(path, url):
    data = read_document(path)
    data["servers"] = [{"url": url}]
    for item in data["paths"].values():
        item.pop("servers", None)
        for operation in item.values():
            if isinstance(operation, dict):
                # A tool signs in one way, whichever its operations ask for.
                operation["security"] = []
    data.pop("security", None)
    return OpenAPI.from_dict(data, config=Config(spec_validator_cls=None))


def _problem(validator, api, request):
    path, _, query = request.path.partition("?")
    builder = EnvironBuilder(
        path, api.url, query, request.method, headers=list(request.headers.items()), data=request.body
    )
    environ = builder.get_environ() | {"CONTENT_TYPE": request.headers.get("Content-Type", "")}
    try:
        validator.validate_request(WerkzeugOpenAPIRequest(builder.request_class(environ)))
    except Exception as error:
        return f"{type(error).__name__}: {error} {error.__cause__ or ''}"
    return None


def _example_replies(document, http):
    """Each JSON example of each success, with its status."""
    follow = document.references.follow
    shape = PATH_ARGUMENT.sub("{}", http["path"])
    for path, item in document.root["paths"].items():
        operation = (
            item.get(http["method"].lower()) if PATH_ARGUMENT.sub("{}", path.partition("#")[0]) == shape else None
        )
        for status, response in operation["responses"].items() if operation else ():
            media = follow(response).get("content", {}).get("application/json") if status.startswith("2") else None
            if media and status != "204":
                named = [follow(each) for each in media.get("examples", {}).values()]
                values = [each["value"] for each in named if "value" in each]
                values += [holder["example"] for holder in (media, follow(media.get("schema"))) if "example" in holder]
                yield from ((int(status), value) for value in values)
