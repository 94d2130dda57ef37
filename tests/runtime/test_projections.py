"""Each model API gets a schema that it accepts."""

import json

import jsonschema
import pytest

from registry_compiler.runtime.projection import project, targets
from registry_compiler.runtime.projection.portable import is_portable, portable
from registry_compiler.runtime.projection.root import aliases_of
from support import corpus
from support.model_apis import check_offer
from support.publisher import binding_row, op, tool_row

S, N = {"type": "string"}, {"type": "integer"}
NULL = {"type": "null"}
DRAFT_07 = {"$schema": "http://json-schema.org/draft-07/schema#"}


def obj(*required, **properties):
    return {"type": "object", "properties": properties} | ({"required": list(required)} if required else {})


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


@pytest.fixture
def offered(publisher):
    def offer(schema, risk="READ_ONLY", config=None, **fields):
        row = tool_row(operations=[op(risk=risk, input_schema=schema, **fields)], config=config or {})
        (only,) = publisher.publish([row], [binding_row(access="write")]).load().tools_for("acme")
        check_offer(only)
        return only

    return offer


@pytest.mark.parametrize(
    ("schema", "expected"),
    [
        (True, obj()),
        (obj("a", a=S | {"x-own": 1, "minLength": 1}), obj("a", a=S | {"x-own": 1, "minLength": 1})),
        (obj(a={"type": ["array", "null"]}), obj(a={"type": ["array", "null"], "items": {}})),
        (obj(a=True, b=False), obj(a={}, b={"not": {}})),
        (
            obj(id=S, url=S) | {"anyOf": [{"required": ["id"]}, {"required": ["url"]}]},
            obj(id=S, url=S) | {"description": "Give id, or url."},
        ),
        (
            {"oneOf": [obj("k", "a", k={"const": "a"}, a=S), obj("k", k={"const": "b"}, b=N)]},
            obj("k", k={"anyOf": [{"const": "a"}, {"const": "b"}]}, a=S, b=N),
        ),
        ({"allOf": [obj("a", a=S), obj("b", b=N)], "not": {"required": ["c"]}}, obj("a", "b", a=S, b=N)),
        ({"if": {"required": ["a"]}, "then": obj("b", b=N)}, obj(b=N)),
        (ref("A") | {"$defs": {"A": obj("a", a=S)}}, obj("a", a=S) | {"$defs": {"A": obj("a", a=S)}}),
        (obj(a=S, b={"$ref": "#/properties/a"}), obj(a=S, b=ref("a")) | {"$defs": {"a": S}}),
        (obj(a={"$ref": "#x"}) | {"$defs": {"B": S | {"$anchor": "x"}}}, obj(a=ref("x")) | {"$defs": {"x": S}}),
        (obj() | {"$defs": {"unused": S}}, obj()),
        (
            DRAFT_07 | obj(a={"$ref": "#/definitions/A", "maxLength": 1}) | {"definitions": {"A": S}},
            obj(a=ref("A")) | {"$defs": {"A": S}},
        ),
        (
            DRAFT_07 | obj(a={"type": "array", "items": [S, N], "additionalItems": False}),
            obj(a={"type": "array", "prefixItems": [S, N], "items": {}, "maxItems": 2}),
        ),
        (DRAFT_07 | obj() | {"dependencies": {"a": ["b"]}}, obj() | {"dependentRequired": {"a": ["b"]}}),
        (obj(a=S | {"pattern": r"^\p{L}+$"}), obj(a=S | {"description": r"Must match the pattern ^\p{L}+$"})),
        (obj(pattern=S, items=S, definitions=S), obj(pattern=S, items=S, definitions=S)),
    ],
)
def test_the_schema_that_openai_and_anthropic_get(offered, schema, expected):
    offer = offered(schema)
    assert offer.as_openai()["function"]["parameters"] == offer.as_anthropic()["input_schema"] == expected
    assert offer.input_schema == schema


@pytest.mark.parametrize("pattern", [r"^[a-z0-9_\-.]{1,64}$", r"^(?:a|b)+?\d\.\/$", r"^[^\]\s]*\b", r"[\w-]\u00e9", ""])
def test_common_patterns_are_kept(pattern):
    assert is_portable(pattern)


@pytest.mark.parametrize(
    "pattern", [r"^[a-z[\]]+$", r"\p{L}", "(?i)a", "(?P<a>b)", "(?<a>b)", r"a\z", "[[:alpha:]]", r"[\w-.]", "[a&&b]"]
)
def test_patterns_that_some_engine_refuses_are_not(pattern):
    assert not is_portable(pattern)


def test_dropping_a_pattern_never_makes_a_schema_accept_less():
    letters = {"pattern": r"^\p{L}$"}
    schema = obj(a={"oneOf": [letters, {"pattern": "^1$"}]}, b={"not": letters})
    jsonschema.validate({"a": "1", "b": "1"}, portable(schema))


def test_each_api_renames_only_the_arguments_that_it_refuses(offered):
    offer = offered(obj("$top", **{"$top": N, "X-Trace": S, "plain": S}))
    assert list(offer.as_openai()["function"]["parameters"]["properties"]) == ["$top", "X-Trace", "plain"]
    assert offer.as_anthropic()["input_schema"] == offer.as_mcp()["inputSchema"]
    assert offer.as_anthropic()["input_schema"] == obj(
        "_top", **{"_top": N | {"description": "Stands for $top"}, "X-Trace": S, "plain": S}
    )
    assert list(offer.as_gemini()["parametersJsonSchema"]["properties"]) == ["_top", "X_Trace", "plain"]


def test_aliases_are_distinct_and_short():
    names = ["Sent<", "Sent>", "a b", "a_b", "x" * 70, "x" * 71, "", "2fa", "名"]
    aliases = aliases_of(names)
    assert aliases["2fa"] == "_2fa"
    assert len({*aliases.values(), "a_b"}) == len(names)
    assert all(alias.isidentifier() and alias.isascii() and len(alias) <= 64 for alias in aliases.values())


def test_strict_mode_closes_objects_and_lets_null_stand_for_absent(offered):
    page = N | {"minimum": 1, "default": 1, "description": "From 1."}
    narrowed = S | {"minLength": 2, "allOf": [{"const": "acme"}]}
    function = offered(obj("org", org=narrowed, page=page, where=obj(a=S))).as_openai_responses(strict=True)
    inner = obj("a", a={"anyOf": [S, NULL]}) | {"additionalProperties": False}
    assert function["strict"] is True
    assert function["parameters"]["properties"] == {
        "org": S | {"enum": ["acme"], "description": "minLength: 2"},
        "page": {"anyOf": [N | {"minimum": 1}, NULL], "description": "From 1.\ndefault: 1"},
        "where": {"anyOf": [inner, NULL]},
    }


def nested(depth):
    return obj(a=nested(depth - 1)) if depth else S


@pytest.mark.parametrize(
    "argument",
    [
        {},
        {"type": "object"},
        {"type": "array"},
        obj(a=S) | {"additionalProperties": S},
        {"enum": ['say "hi"']},
        {"enum": list(range(1001))},
        {"enum": [f"{number:070}" for number in range(251)]},
        nested(10),
    ],
)
def test_what_strict_mode_cannot_say_is_offered_without_it(offered, argument):
    offer = offered(obj(a=argument))
    assert offer.as_openai(strict=True)["function"] == offer.as_openai()["function"] | {"strict": False}


def test_a_write_whose_null_could_clear_a_field_is_not_strict(offered):
    def is_strict(argument, risk):
        return offered(obj(note=argument), risk).as_openai(strict=True)["function"]["strict"]

    nullable = {"type": ["string", "null"]}
    assert not is_strict(nullable, "WRITE")
    assert is_strict(nullable, "READ_ONLY")
    assert is_strict(nullable | {"default": None}, "WRITE")


def test_gemini_gets_its_own_keywords_and_no_loop(offered):
    tree = obj("children", children={"type": "array", "items": ref("Tree")})
    schema = obj("ghost", kind={"const": "a"}, flag={"const": True}, tree=ref("Tree") | {"description": "Top."})
    assert offered(schema | {"$defs": {"Tree": tree}}).as_gemini()["parametersJsonSchema"] == obj(
        "ghost",
        kind=S | {"enum": ["a"]},
        flag={"type": "boolean", "description": "enum: [true]"},
        tree={"anyOf": [ref("Tree")], "description": "Top."},
        ghost={},
    ) | {
        "$defs": {
            "Tree": obj(
                "children", children={"type": "array", "items": {"type": "object", "description": "Another Tree"}}
            )
        }
    }


def test_schemas_that_multiply_stay_small(offered):
    def level(number):
        below = {"allOf": [ref(f"d{number + 1}"), {"required": ["a"]}]}
        return obj(a=below, b=dict(below))

    definitions = {f"d{number}": level(number) for number in range(40)} | {"d40": obj()}
    choices = [{"anyOf": [obj(**{f"a{n}": S}), obj(**{f"b{n}": S})]} for n in range(30)]
    assert len(offered({"allOf": choices}).as_anthropic()["input_schema"]["properties"]) == 60
    assert len(json.dumps(project.input_for(targets.GEMINI, ref("d0") | {"$defs": definitions}))) < 2**21


def test_an_output_schema_is_listed_only_where_a_client_may_rely_on_it(offered):
    listed = offered(True, output_schema=DRAFT_07 | obj(at=S | {"format": "uri"})).as_mcp()
    assert listed["outputSchema"] == obj(at=S)
    rows = offered(True, output_schema={"type": "array", "items": S})
    assert "outputSchema" not in rows.as_mcp(protocol_version="2025-11-25")
    assert rows.as_mcp(protocol_version="2026-07-28")["outputSchema"] == {"type": "array", "items": S}
    assert "outputSchema" not in offered(True, config={"invalid_result": "warn"}, output_schema=obj()).as_mcp()


def test_an_mcp_entry_says_what_a_call_will_wait_for(offered):
    meta = offered(True, "WRITE").as_mcp()["_meta"]
    assert (meta["registry-compiler/needs_approval"], meta["registry-compiler/needs_confirmation"]) == (True, False)


def test_real_servers_tools_suit_every_api(offered):
    for server in sorted(corpus("servers").iterdir()):
        for tool in json.loads(min(server.glob("*.json")).read_bytes())["tools"]:
            offered(tool.get("inputSchema") or {}, output_schema=tool.get("outputSchema"))
