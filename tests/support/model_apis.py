"""Each model API's rules for a list of tools, written apart from the projections that must keep them."""

import re

import jsonschema

TOOL_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")
STRICT_KEYWORDS = {"type", "description", "properties", "required", "additionalProperties", "items", "enum", "anyOf"}
STRICT_KEYWORDS |= {"$ref", "$defs", "pattern", "format", "multipleOf", "minItems", "maxItems"}
STRICT_KEYWORDS |= {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}
STRICT_FORMATS = {"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}
GEMINI_KEYWORDS = {"$defs", "$ref", "type", "format", "title", "description", "enum", "items", "prefixItems", "anyOf"}
GEMINI_KEYWORDS |= {"minItems", "maxItems", "minimum", "maximum", "properties", "additionalProperties", "required"}


def children(schema):
    for key in ("properties", "patternProperties", "$defs", "dependentSchemas"):
        yield from schema.get(key, {}).values()
    for key in ("anyOf", "oneOf", "allOf", "prefixItems"):
        yield from schema.get(key, ())
    for key in ("items", "not", "if", "then", "else", "contains", "propertyNames", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            yield schema[key]


def nodes(schema):
    assert isinstance(schema, dict), "a schema is a boolean"
    yield schema
    for child in children(schema):
        yield from nodes(child)


def definition(root, node):
    return root["$defs"][node["$ref"].removeprefix("#/$defs/")]


def check_portable(schema):
    jsonschema.Draft202012Validator.check_schema(schema)
    for node in nodes(schema):
        assert not node.keys() & {"$schema", "$id", "definitions", "dependencies", "additionalItems"}
        assert "array" not in node.get("type", "") or isinstance(node["items"], dict)
        assert "$ref" not in node or definition(schema, node) is not None
        for pattern in [node.get("pattern", ""), *node.get("patternProperties", ())]:
            re.compile(pattern)
            assert not re.search(r"\(\?<?[=!]|\\[pP]\{", pattern)


def check_input(name, schema, argument_name=".*"):
    assert TOOL_NAME.fullmatch(name)
    check_portable(schema)
    assert schema["type"] == "object"
    assert not schema.keys() & {"anyOf", "oneOf", "allOf", "not", "enum", "const", "$ref"}
    assert all(re.fullmatch(argument_name, key, re.DOTALL) for key in schema["properties"])


def levels(root, node, within=()):
    if "$ref" in node:
        return 0 if node["$ref"] in within else levels(root, definition(root, node), (*within, node["$ref"]))
    below = [
        *node.get("properties", {}).values(),
        *node.get("anyOf", ()),
        *([node["items"]] if "items" in node else []),
    ]
    return (node.get("type") == "object") + max((levels(root, each, within) for each in below), default=0)


def check_strict(schema):
    every = list(nodes(schema))
    for node in every:
        assert node.keys() <= STRICT_KEYWORDS
        assert node.keys() & {"type", "anyOf", "$ref"}
        assert "$ref" not in node or len(node) == 1
        assert node.get("format", "date") in STRICT_FORMATS
        if node.get("type") == "object":
            assert node["additionalProperties"] is False
            assert node["required"] == list(node["properties"])
    names = [name for node in every for name in node.get("properties", ())]
    values = [value for node in every for value in node.get("enum", ())]
    assert len(names) <= 5000
    assert len(values) <= 1000
    assert sum(len(str(each)) for each in [*names, *values, *schema.get("$defs", ())]) <= 120_000
    assert levels(schema, schema) <= 10


def check_openai(entry):
    assert entry["type"] == "function"
    function = entry.get("function", entry)
    check_input(function["name"], function["parameters"])
    if function.get("strict"):
        check_strict(function["parameters"])


def check_anthropic(entry):
    check_input(entry["name"], entry["input_schema"], r"[a-zA-Z0-9_.-]{1,64}")


def check_gemini(entry):
    schema = entry["parametersJsonSchema"]
    check_input(entry["name"], schema, r"[a-zA-Z_][a-zA-Z0-9_]{0,63}")
    for node in nodes(schema):
        assert node.keys() <= GEMINI_KEYWORDS
        assert "$ref" not in node or len(node) == 1
        assert all(type(value) in (str, int, float) for value in node.get("enum", ()))
        assert set(node.get("required", ())) <= node.get("properties", {}).keys()
    unresolved = {f"#/$defs/{name}": each for name, each in schema.get("$defs", {}).items()}
    while unresolved:
        ends = [key for key, each in unresolved.items() if not any(n.get("$ref") in unresolved for n in nodes(each))]
        assert ends, "references form a loop"
        unresolved = {key: each for key, each in unresolved.items() if key not in ends}


def check_mcp(entry):
    check_input(entry["name"], entry["inputSchema"], r"[a-zA-Z0-9_.-]{1,64}")
    if "outputSchema" in entry:
        check_portable(entry["outputSchema"])
        assert entry["outputSchema"]["type"] == "object"


# Each target: how an offer is written for it, and the check of that entry.
TARGETS = {
    "openai": (lambda offer: offer.as_openai(), check_openai),
    "openai --strict": (lambda offer: offer.as_openai(strict=True), check_openai),
    "openai-responses": (lambda offer: offer.as_openai_responses(), check_openai),
    "openai-responses --strict": (lambda offer: offer.as_openai_responses(strict=True), check_openai),
    "anthropic": (lambda offer: offer.as_anthropic(), check_anthropic),
    "gemini": (lambda offer: offer.as_gemini(), check_gemini),
    "mcp": (lambda offer: offer.as_mcp(), check_mcp),
}


def check_offer(offer):
    for write, check in TARGETS.values():
        check(write(offer))
