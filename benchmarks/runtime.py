"""`Registry.load` against `json.loads`, and `authorize` against `jsonschema`: `python benchmarks/runtime.py`."""

import base64
import gc
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from inputs import make_repository
from jsonschema import Draft202012Validator

from registry_compiler.runtime import Registry

ROUNDS = 15
ARGUMENTS = {"query": "late shipments", "region": "eu", "limit": 20, "tags": ["open", "priority"]}
SCOPES = {"records.read"}


def seconds(work: Callable[[], object]) -> float:
    gc.collect()
    start = time.process_time()
    result = work()  # held, so that freeing it is not timed
    spent = time.process_time() - start
    del result
    return spent


def race(*works: Callable[[], object]) -> list[float]:
    """CPU time of each, as the best of alternating rounds."""
    rounds = [[seconds(work) for work in works] for _ in range(ROUNDS)]
    return [min(times) for times in zip(*rounds, strict=True)]


def measure(tools: int = 1000, bindings: int = 5000) -> dict[str, float]:
    """`load` includes reading and verifying. Calls go round every binding, with scopes and a rate limit in force."""
    with tempfile.TemporaryDirectory() as folder:
        source, dist = make_repository(Path(folder, "repo"), tools, bindings), Path(folder, "dist")
        build = [sys.executable, "-m", "registry_compiler", "build", "--registry", source, "--out", dist]
        subprocess.run(build, check=True, capture_output=True)
        manifest = dist / "prod.manifest.json"
        payload = base64.b64decode(json.loads(manifest.read_bytes())["payload"])

        def load() -> Registry:
            return Registry.load(manifest, [dist / "dev-key.pub"], "prod")

        parsing, loading = race(lambda: json.loads(payload), load)
        registry = load()

    data = json.loads(payload)
    calls = [(row["org"], row["toolSlug"]) for row in data["bindings"]]
    validators = {
        row["technical_name"].replace("-", "_"): Draft202012Validator(row["operations"][0]["input_schema"])
        for row in data["tools"]
    }

    def validate() -> None:
        for _, slug in calls:
            validators[slug].validate(ARGUMENTS)

    def authorize() -> None:
        for org, slug in calls:
            assert registry.authorize(org, slug, "find_0", ARGUMENTS, scopes=SCOPES).allowed

    first = seconds(authorize)
    validating, authorizing = race(validate, authorize)
    return {
        "payload_mb": len(payload) / 1e6,
        "json_loads_ms": parsing * 1e3,
        "load_ms": loading * 1e3,
        "load_ratio": loading / parsing,
        "jsonschema_us": validating / len(calls) * 1e6,
        "first_authorize_us": first / len(calls) * 1e6,
        "authorize_us": authorizing / len(calls) * 1e6,
        "authorize_ratio": authorizing / validating,
    }


if __name__ == "__main__":
    for name, figure in measure().items():
        print(f"{name}: {figure:.2f}")
