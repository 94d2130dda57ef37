"""Segments stand for every organisation: whatever one can call, the example of some segment can."""

import pytest

from registry_compiler.permissions import Permissions
from registry_compiler.permissions.distinctions import Criterion
from registry_compiler.permissions.segments import TooManyCombinations, segments
from support.format2 import UNLISTED, format2, grant_row
from support.publisher import binding_row, op, tool_row

SLUG = "orders_api"
OWN_SHOP = {"arguments": {"*": {"shop": {"const": "{org.labels.shop}"}}}}


def side(*grants, shop=True, **fields):
    tool = tool_row(operations=[op(input_schema={"properties": {"shop": shop}})])
    return Permissions(format2([tool], grants, **fields), "prod")


def test_listed_organisations_are_told_apart_only_by_what_the_rows_look_at():
    orgs = {f"org{n}": {"plan": ["free", "pro"][n % 2], "shop": f"s{n}", "city": str(n)} for n in range(10)}
    grant = grant_row({"plan": ["pro"]}, constraints=OWN_SHOP, **{"except": ["org1"]})
    found = segments([side(grant, shop={"enum": ["s3", "s5"]}, orgs=orgs, bindings=[binding_row(org="org9")])], SLUG)
    groups = [["org0", "org2", "org4", "org6", "org8"], ["org1"], ["org3", "org5"], ["org7"], ["org9"]]
    assert sorted(each.orgs for each in found) == groups


def test_an_organisation_whose_filled_value_changes_stands_alone_with_its_values_shown():
    orgs = {name: {"shop": name} for name in "abc"}
    sides = [side(grant_row(constraints=OWN_SHOP), orgs=each) for each in (orgs, orgs | {"b": {"shop": "x"}})]
    assert [(each.orgs, each.example.is_example) for each in segments(sides, SLUG)] == [
        (["a", "c"], True),
        (["b"], False),
    ]


def test_unlisted_ones_come_in_each_combination_that_is_selected_by():
    found = segments([side(grant_row({"plan": ["pro"]}), grant_row({"addons": ["sso"]}), **UNLISTED)], SLUG)
    assert sorted(tuple(each.combination.values()) for each in found) == [
        (addons, plan) for addons in ((), ("sso",)) for plan in ((), ("pro",))
    ]


@pytest.mark.parametrize(
    ("declared", "forbidden", "examples"),
    [
        ({"type": "string"}, {"const": "globex"}, ["example-shop", "globex", None]),
        ({"pattern": "^s[0-9]$"}, True, ["example-shop", "s1", None]),
        ({"type": "integer"}, {"minimum": 500}, ["1", "500", "example-shop", None]),
    ],
)
def test_a_text_label_has_an_example_of_each_kind_that_a_schema_or_policy_tells_apart(declared, forbidden, examples):
    permissions = side(grant_row(constraints=OWN_SHOP), shop=declared, **UNLISTED)
    found = segments([permissions], SLUG, [Criterion(arguments={"shop": forbidden})])
    assert [each.example.labels.get("shop") for each in found] == examples


def test_a_name_within_a_pattern_takes_the_words_of_a_policy():
    limits = {"arguments": {"*": {"shop": {"pattern": "^/data/{org.name}/"}}}}
    permissions = side(grant_row(constraints=limits), shop={"type": "string"}, **UNLISTED)
    found = segments([permissions], SLUG, [Criterion(arguments={"shop": {"pattern": "^/data/shared/"}})])
    assert {"new-org", "shared"} <= {each.example.name for each in found}


def test_too_many_combinations_are_refused():
    values = list("abcdefghijklm")
    permissions = side(grant_row({"addons": values}), labels={"addons": {"any_of": values}}, unlisted_orgs=True)
    with pytest.raises(TooManyCombinations, match="8,192 combinations"):
        segments([permissions], SLUG)
