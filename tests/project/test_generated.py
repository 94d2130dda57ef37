"""What `make generate` writes is current, and the schemas fit the files that they describe."""

import json
import runpy

import jsonschema
import pytest
import yaml

from support import ROOT, binding, operation, tool


def validator(name):
    schema = json.loads((ROOT / "schemas" / f"{name}.schema.json").read_bytes())
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


def test_generated_files_are_current():
    generated = runpy.run_path(str(ROOT / "scripts" / "generate.py"))["generated"]()
    assert [name for name, data in generated.items() if (ROOT / name).read_bytes() != data] == [], "run make generate"


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        *(("settings", "*.yaml"), ("tool", "tools/*"), ("binding", "bindings/*/*"), ("credentials", "credentials/*")),
        *(("orgs", "orgs/*"), ("grant", "grants/*"), ("policy", "policies/*")),
    ],
)
def test_the_example_registry_fits_the_editor_schemas(name, pattern):
    paths = list((ROOT / "registry").glob(pattern))
    assert paths
    for path in paths:
        validator(name).validate(yaml.safe_load(path.read_bytes()))


def test_an_editor_takes_own_fields_and_overrides_and_flags_mistakes():
    tools = validator("tool")
    assert tools.is_valid(tool(timeout_ms=None, overrides={"prod": {"timeout_ms": 1}}, **{"x-team": "a"}))
    assert not tools.is_valid(tool(timeout_ms=None))
    assert not tools.is_valid(tool(overrides={"prod": {"timeout": 1}}))
    assert not tools.is_valid(tool(network_restrictions={"egress_allowlist": None}))
    assert not validator("binding").is_valid([binding(kind="mcp")])


def test_a_manifest_fits_its_schema(repo):
    repo.commit({"tools/a.yaml": tool(), "bindings/acme/a.yaml": binding(major=1)})
    repo.commit({"tools/a.yaml": tool(operations=[operation("other")])})
    validator("manifest").validate(repo.build(now="2026-01-02"))
