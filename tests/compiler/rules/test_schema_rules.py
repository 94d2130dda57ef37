"""`invalid-schema` skips compiling most schemas, so its verdict is held against the runtime's compiling of them."""

import random

from registry_compiler.analysis.json_schema import compiles
from registry_compiler.compiler.rules.schemas import schema_problems

KEYWORDS = """type enum const multipleOf maximum exclusiveMinimum maxLength minItems uniqueItems maxContains
maxProperties required dependentRequired dependencies definitions prefixItems items additionalItems contains
additionalProperties properties dependentSchemas propertyNames if then allOf oneOf not unevaluatedItems
unevaluatedProperties default format contentEncoding contentMediaType contentSchema id nullable pattern
patternProperties $ref $id $schema $defs $anchor""".split()  # noqa: SIM905
VALUES = [
    *(None, True, False, 0, 1, -1, 1.0, 0.5, 1e30, 5e-324, 2**64, 10**399, "", "string", "(?=a)", "#/nothing"),
    *([], [[]], ["a"], ["a", "a"], [True], [{}], [{"type": "x"}], [{"pattern": "("}], {"$ref": "#/nothing"}),
    *({}, {"a": ["b"]}, {"(": {}}, {"a b/~#%": {"type": "string"}}, {"a": 1}, {"type": "x"}),
]


def test_a_schema_that_check_passes_is_one_that_the_runtime_compiles():
    chance = random.Random(1)
    singles = [{keyword: value} for keyword in KEYWORDS for value in VALUES]
    passed = [schema for schema in singles if not schema_problems(schema)]
    joined = [chance.choice(passed) | chance.choice(passed) | chance.choice(passed) for _ in range(2000)]
    assert 0 < len(passed) < len(singles) / 2
    assert [schema for schema in passed + joined if not schema_problems(schema) and not compiles(schema)] == []


def test_keywords_that_only_the_other_dialect_has_must_be_well_formed_too():
    old = {"$schema": "http://json-schema.org/draft-07/schema#", "deprecated": "since May"}
    assert not schema_problems(old | {"$defs": {"pair": {"items": [{"type": "string"}, True]}}})
    for schema, at in [
        (old | {"$defs": {"a": {"allOf": 5}}}, ("$defs", "a", "allOf")),
        (old | {"prefixItems": 5}, ("prefixItems",)),
        ({"additionalItems": {"enum": 5}}, ("additionalItems", "enum")),
    ]:
        assert [each.at for each in schema_problems(schema)] == [at]
