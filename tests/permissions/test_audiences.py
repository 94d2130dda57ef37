"""Describing some segments by selectors and names."""

import random

import pytest

from registry_compiler.permissions import Permissions
from registry_compiler.permissions.audiences import Audiences
from registry_compiler.permissions.segments import segments
from support.format2 import LABELS, UNLISTED, format2, grant_row
from support.org_sets import includes

ORGS = {"acme": {"plan": "pro"}, "globex": {"plan": "pro", "addons": ["export"]}, "initech": {"plan": "free"}}
SELECTED = [{"plan": "pro"}, {"addons": "export"}, {"addons": "sso"}, ["acme"], ["umbrella"]]


def all_segments(**fields):
    permissions = Permissions(format2(grants=map(grant_row, SELECTED), orgs=ORGS, **fields), "prod")
    return segments([permissions], "orders_api", supposing=True), permissions.rows.orgs.declared


def has(segment, key, value):
    return value in segment.combination[key]


@pytest.mark.parametrize(
    ("is_chosen", "words", "labels"),
    [
        (lambda each: False, "nobody", []),
        (lambda each: True, "every organisation (3 listed)", ["all"]),
        (lambda each: has(each, "plan", "pro"), "plan=pro (2 listed)", [{"plan": "pro"}]),
        (lambda each: not has(each, "plan", "pro"), "plan=free (1 listed)", [{"plan": "free"}]),
        (lambda each: any(each.combination["addons"]), "addons=export|sso (1 listed)", [{"addons": ["export", "sso"]}]),
        (lambda each: has(each, "addons", "sso"), "addons=sso", [{"addons": "sso"}]),
        (
            lambda each: has(each, "plan", "pro") and not has(each, "addons", "export"),
            "plan=pro without addons=export (1 listed)",
            [{"plan": "pro"}],
        ),
        (
            lambda each: has(each, "plan", "pro") and "acme" not in each.orgs,
            "plan=pro (1 listed, but for acme)",
            [{"plan": "pro"}],
        ),
        (lambda each: bool({"acme", "globex"} & set(each.orgs)), "acme, globex", []),
        (lambda each: "umbrella" in each.orgs and has(each, "plan", "pro"), "umbrella with plan=pro", []),
    ],
)
def test_segments_are_described_as_the_files_would(is_chosen, words, labels):
    everyone, declared = all_segments(**UNLISTED)
    described = Audiences(everyone, declared).of(filter(is_chosen, everyone))
    assert (str(described), described.labels) == (words, labels)


def test_labels_that_nobody_can_have_are_said_to_have_none_listed():
    everyone, declared = all_segments(labels=LABELS)
    described = Audiences(everyone, declared).of(each for each in everyone if has(each, "addons", "sso"))
    assert (str(described), described.orgs, described.has_unlisted) == ("addons=sso (none listed)", (), False)


def test_a_description_takes_in_the_chosen_segments_and_no_others():
    everyone, declared = all_segments(**UNLISTED)
    audiences, chance = Audiences(everyone, declared), random.Random(1)
    for _ in range(200):
        share = chance.random()
        chosen = [each for each in everyone if chance.random() < share]
        described = audiences.of(chosen)
        for each in everyone:
            name = each.example.name
            assert includes(described, name, ORGS.get(name) or each.example.labels) == (each in chosen)
