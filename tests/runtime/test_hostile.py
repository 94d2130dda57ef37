import json
import subprocess
import sys

from registry_compiler.runtime import ManifestError
from support.publisher import CREDENTIAL, binding_row, day, envelope, op, payload, tool_row

CAPPED = """
import resource, sys
from registry_compiler.runtime import ManifestError, Registry
resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for path in sys.argv[2:]:
    try:
        Registry.load(path, sys.argv[1], "prod")
    except ManifestError as error:
        print(error)
"""


def test_input_past_each_limit_is_refused_within_half_a_gibibyte(publisher, tmp_path):
    huge, wide, deep, signed = paths = [tmp_path / name for name in "abcd"]
    with huge.open("wb") as file:
        file.truncate(2**34)
    wide.write_bytes(b"[" + b"[]," * 12_000_000 + b"0]")
    deep.write_bytes(b'{"a":' * 2_000_000)
    signed.write_bytes(envelope(b"[" * 2_000_000))
    command = [sys.executable, "-c", CAPPED, publisher.key, *paths]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert printed[:3] == ["the manifest is larger than 256 MiB", *["this is not a whole DSSE envelope"] * 2]
    assert "recursion limit exceeded" in printed[3]


def places(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


def test_any_signed_value_anywhere_gives_a_decision_or_a_manifest_error(publisher):
    row = tool_row(sunset_at=day(9), parameters={"p": {"pattern": "a+"}}, operations=[op(scope="s")])
    binding = binding_row(credentialRef=CREDENTIAL, parameters={"p": "a"}, pinned_major=1)
    data, outcomes = json.loads(json.dumps(payload([row], [binding]))), set()
    for node, key in list(places(data)):
        original = node[key]
        for value in (None, True, -1, 10**30, "", "(", "8999-12-31", [], {}, [{}]):
            node[key] = value
            publisher.path.write_bytes(envelope(data))
            try:
                registry = publisher.load()
            except ManifestError:
                outcomes.add("refused")
                continue
            json.dumps([offer.as_mcp() for offer in registry.tools_for("acme", scopes="s")])
            outcomes.add(registry.authorize("acme", *registry.resolve("acme", "orders_api__search"), scopes="s").code)
        node[key] = original
    assert outcomes >= {"refused", "ALLOWED", "TOOL_NOT_ALLOWED", "RUNTIME_TOO_OLD"}
