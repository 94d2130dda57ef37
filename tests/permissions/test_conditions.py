"""What a condition refuses beyond JSON Schema, and that the solver's schema of it says the same."""

import json
from random import Random

import pytest

from registry_compiler.analysis.json_schema import compile_schema
from registry_compiler.permissions import Condition
from registry_compiler.permissions.narrowing import narrowed
from registry_compiler.permissions.places import Place
from support.conditions import condition_on

TEXT = {"type": "string"}
FIELDS = {"type": "object", "properties": {"shop": TEXT, "id": TEXT, "note": {}}}
SCHEMA = {"properties": {"path": TEXT, "any": {}, "shops": {"type": "array", "items": TEXT}, "filter": FIELDS}}
SCHEMA["properties"]["lines"] = {"type": "array", "items": FIELDS}
ACME, OWN = {"const": "acme"}, {"properties": {"shop": {"const": "acme"}}}
PREFIX = {"pattern": "^/data/acme/"}


@pytest.mark.parametrize(
    ("name", "limit", "allowed", "refused"),
    [
        ("any", True, [0, False, " ", [""], {"a": None}], [None, "", [], (), {}]),
        ("any", {"enum": ["a", None, []]}, ["a", None, []], ["", {}]),
        ("any", {"anyOf": [{"const": ""}, {"type": ["string", "null"]}]}, ["", "a"], [None]),
        ("path", {"not": {"const": "root"}}, ["ann"], ["", "root"]),
        ("shops", {"items": {"enum": ["acme"]}}, [["acme"]], [[], ["globex"]]),
        ("shops", {"not": {"contains": {"const": "globex"}}}, [["acme"]], [[], ["acme", ""]]),
        ("shops", {"prefixItems": [TEXT]}, [["a", ""]], [[""]]),
        ("filter", OWN, [{"shop": "acme", "note": ""}], [{}, {"id": "1"}, {"shop": "acme", "SHOP": "globex"}]),
        ("filter", {"required": ["note"]}, [{"note": 0}], [{"note": None}, {"note": 1, "Note": 2}]),
        ("filter", {"not": {"required": ["shop"], **OWN}}, [{"shop": "b"}], [{"id": "1"}, {"shop": ""}]),
        ("filter", {"properties": {"shop": False}}, [{"id": "1"}], [{"shop": "a"}, {"Shop": "a"}]),
        ("filter", {"anyOf": [OWN, {"properties": {"id": ACME}}]}, [{"id": "acme"}], [{"shop": "b"}, {"note": 1}]),
        ("filter", {"if": OWN, "else": {"properties": {"id": ACME}}}, [{"shop": "acme"}], [{"note": 1}, {"shop": "b"}]),
        ("filter", {"additionalProperties": {"maxLength": 3}}, [{"id": "a"}], [{"id": ""}]),
        ("lines", {"items": OWN}, [[{"shop": "acme"}]], [[{}], [{"shop": "acme"}, {"id": "1"}]]),
        ("lines", {"contains": OWN}, [[{"shop": "acme"}, {"id": "1"}]], [[{"id": "1"}]]),
        ("shops", {"items": PREFIX}, [["/data/acme/a"]], [["/data/acme/a", "/data/acme/../b"]]),
        ("path", {"not": {"pattern": "^/etc/"}}, ["/tmp/a"], ["/tmp/../etc/passwd"]),
        ("path", {"anyOf": [PREFIX, {"const": "../shared"}]}, ["../shared"], ["/data/acme/.."]),
        ("path", {"maxLength": 9}, ["../a"], []),
    ],
)
def test_nothing_meets_a_condition_by_being_empty_missing_or_a_twin(name, limit, allowed, refused):
    condition = condition_on(SCHEMA, {name: limit})
    assert [value for value in (*allowed, *refused) if condition.holds({name: value})] == allowed


@pytest.mark.parametrize(
    "rest",
    [
        "..",
        "../a",
        "a/../..",
        "a\\..\\b",
        "%2e%2E/a",
        ".%2e%2fa",
        "%252e%252e%255ca",
        "%%32%65%%32%65/a",
        "..%00/a",
        "..;/a",
        "..?a",
        ".%09./a",
        ".. /a",
    ],
)
def test_a_parent_segment_fails_a_pattern_however_it_is_encoded(rest):
    assert condition_on(SCHEMA, {"path": PREFIX}).fault({"path": f"/data/acme/{rest}"}) == (
        "path must not have `..` as a segment"
    )


def test_the_solver_and_the_runtime_agree_on_what_climbs():
    place, random = Place([{"pattern": ""}]), Random(1)
    validator = compile_schema(place.schema())
    pieces = [*"..../\\ \t\0;%%2ea", "%2e", "%2E", "%25", "25", "%2f", "%09", "%20", "%32", "%65", "%00", "%3b"]
    texts = ["".join(random.choices(pieces, k=random.randint(1, 7))) for _ in range(20_000)]
    assert [text for text in texts if validator.is_valid(text) != (place.fault(text, "") is None)] == []


def test_other_dots_and_percent_signs_pass_and_endless_encoding_does_not():
    condition = condition_on(SCHEMA, {"path": PREFIX})
    assert all(condition.holds({"path": f"/data/acme/{rest}"}) for rest in ("a..b", "...", "..a/.", "100%", "%25%ff"))
    assert not condition.holds({"path": "/data/acme/%" + "25" * 500_000})


def test_false_forbids_an_argument_and_hides_it_wherever_it_is_declared():
    shared = {"properties": {"run_as": TEXT, "inner": {"$ref": "#/$defs/shared"}}}
    schema = {"allOf": [{"$ref": "#/$defs/shared"}], "properties": {"q": TEXT}, "$defs": {"shared": shared}}
    condition = condition_on(schema, {"run_as": False})
    calls = [{}, {"q": "a"}, {"run_as": "root"}, {"run_as": None}, {"Run_As": "root"}]
    assert [condition.holds(call) for call in calls] == [True, True, False, False, False]
    offered = narrowed(schema, condition)
    assert offered.pop("$defs") == schema["$defs"]
    assert "run_as" not in json.dumps(offered)


@pytest.mark.parametrize(
    ("arguments", "flaw"),
    [
        ({"filter": {"properties": {"shpo": ACME}}}, "its filter has no property 'shpo'"),
        ({"user": False}, "its user has a default, which leaving it out would not forbid"),
    ],
)
def test_no_call_meets_a_condition_that_cannot_limit_this_major(arguments, flaw):
    condition = condition_on({"properties": {"filter": FIELDS, "user": {"default": "root"}}}, arguments)
    assert (condition.flaw, condition.holds({"filter": {"shpo": "acme"}})) == (flaw, False)


def random_limit(chance, depth=3):
    def inner():
        return random_limit(chance, depth - 1)

    leaves = [True, {"const": "a"}, {"enum": ["a", "", None, []]}, {"pattern": "a"}, {"required": ["a"]}]
    if not depth or chance.random() < 0.2:
        return chance.choice(leaves)
    keywords = {
        "properties": lambda: {name: chance.choice([False, inner(), inner()]) for name in chance.sample("ab", 1)},
        "patternProperties": lambda: {"b": inner()},
        **dict.fromkeys(("items", "contains", "not", "if", "then", "else", "additionalProperties"), inner),
        **dict.fromkeys(("allOf", "anyOf", "oneOf", "prefixItems"), lambda: [inner(), inner()]),
    }
    return {keyword: keywords[keyword]() for keyword in chance.sample(sorted(keywords), chance.randint(1, 2))}


def random_value(chance, depth=3):
    kind = chance.choice(["plain", "object", "array"]) if depth else "plain"
    if kind == "plain":
        return chance.choice(["a", "a", "b", "a/..", "", None, 0, [], {}])
    names = chance.sample("abc", chance.randint(1, 2))
    values = [random_value(chance, depth - 1) for _ in names]
    return dict(zip(names, values, strict=True)) if kind == "object" else values


def test_the_solvers_schema_accepts_every_call_that_holds_and_no_call_holds_against_its_keywords():
    chance, held, agreed, total = Random(1), 0, 0, 0
    for _ in range(600):
        limit = random_limit(chance)
        # It is judged without an operation, so that no flaw hides a difference.
        condition = Condition({"x": limit})
        for_solver, as_written = compile_schema(condition.schema), compile_schema(limit)
        for value in (random_value(chance) for _ in range(30)):
            holds, fits = condition.holds({"x": value}), for_solver.is_valid({"x": value})
            assert not holds or (fits and as_written.is_valid(value)), (limit, value)
            held, agreed, total = held + holds, agreed + (holds == fits), total + 1
    assert held > total / 4
    assert agreed > total * 0.995
