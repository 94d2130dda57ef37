"""Grants that add up and unlisted organisations, in `access`, `explain`, `verify`, the tool lists and the catalog."""

import json
from random import Random

import pytest

from registry_compiler.model.manifest import Manifest
from registry_compiler.review.access.selection import Filters, Selection
from registry_compiler.review.catalog.contents import Contents
from registry_compiler.review.catalog.pages import Pages
from support import Repo, run
from support.access_commands import access, on_manifest
from support.customers import NO_EXPERT_FOR_PAYMENTS, NOW, grant, payments
from support.markup import parsed, rows_of, words
from support.org_sets import includes
from support.random_grants import LABEL_SETS, LISTED, Answers, random_payload
from support.random_grants import NOW as MOMENT
from support.recorded_calls import calls_file, record

OWN_SHOP = {"list": {"owner": {"const": "{org.labels.shop}"}}}
PRO = ("--org=newco", "--label=plan=pro", "--label=shop=north")


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Everyone lists its own shop, `pro` refunds up to 100, and the add-on `large` refunds 1,000 or more."""
    repo = Repo(tmp_path_factory.mktemp("grants") / "repo")
    labels = {"plan": ["free", "pro"], "addons": {"any_of": ["large", "sso"]}, "shop": "text"}
    settings = {"environments": ["prod"], "labels": labels, "unlisted_orgs": True, "rules": NO_EXPERT_FOR_PAYMENTS}

    def refunds(to, name, **limit):
        limits = {"allowedOps": ["refund"], "arguments": {"refund": {"amount": limit}}}
        return grant(to, "write", name=name, approval="none", constraints=limits)

    grants = [
        grant(name="base", constraints={"arguments": OWN_SHOP}),
        refunds({"plan": "pro"}, "small", maximum=100),
        refunds({"addons": "large"}, "large", minimum=1000),
    ]
    orgs = [{"name": f"org{number:03}", "labels": {"plan": "free", "shop": f"s{number}"}} for number in range(150)]
    files = {"tools/payments.yaml": payments(), "grants/payments.yaml": grants, "orgs/all.yaml": orgs}
    repo.commit(files | {"registry.yaml": settings})
    repo.build(now=NOW, env="prod")
    return repo


@pytest.mark.parametrize("seed", range(25))
def test_access_says_what_the_runtime_gives(tmp_path, seed):
    payload = random_payload(Random(seed))
    runtime = Answers(tmp_path, payload)
    holders = list(Selection({"prod": payload}, MOMENT, Filters()).holders())
    for org in LISTED:
        listed = {each.operation.name for one in holders if org in one.orgs for each in one.permissions}
        assert listed == runtime.operations(org)
    for labels in LABEL_SETS:
        selected = [one for one in holders if one.unlisted and includes(one.unlisted, "newco", labels)]
        given = runtime.operations("newco", labels)
        assert {each.operation.name for one in selected for each in one.permissions} == given


def test_access_speaks_of_selectors_and_counts_long_lists(shop):
    text = shop.run("access", "--now", NOW).stdout
    assert "org011 and 138 more, which --format csv lists\n" in text and text.count("{org.labels.shop}") == 2
    assert "payments  prod  for the unlisted: plan=pro\n  refund" in text
    entries = access(shop, "--operation=refund")["permissions"]
    assert sorted((each["org"], each["unlisted"], each["labels"]) for each in entries) == [
        (None, "addons=large", {"addons": "large"}),
        (None, "plan=pro", {"plan": "pro"}),
    ]
    entries = access(shop, "--operation=list")["permissions"]
    assert [each["arguments"]["owner"]["const"] for each in entries] == [
        *(f"s{n}" for n in range(150)),
        "{org.labels.shop}",
    ]


def test_access_takes_the_labels_of_an_unlisted_organisation(shop):
    entries = access(shop, *PRO, "--label=addons=large")["permissions"]
    assert [(each["org"], each["operation"]) for each in entries] == [
        ("newco", name) for name in ("list", "refund", "refund")
    ]
    assert entries[0]["arguments"] == {"owner": {"const": "north"}} and len({each["grant"] for each in entries}) == 3
    refused = access(shop, "--org=newco", "--label=plan=gold")
    assert not refused["permissions"] and "the label plan takes exactly one of: free, pro" in refused["warnings"][0]


def test_a_call_of_an_unlisted_organisation_uses_its_grants(shop):
    call = record(org="newco", tool="payments", operation="refund", labels={"plan": "pro"})
    left = access(shop, "--operation=refund", "--unused", "--calls", calls_file(shop, [call]))["permissions"]
    assert [each["unlisted"] for each in left] == ["addons=large"]


def test_explain_shows_what_each_grant_makes_of_the_call(shop):
    def refund(amount, *labels):
        arguments = json.dumps({"amount": amount})
        result = on_manifest(shop, "explain", "payments", "refund", "--confirmed", "--arguments", arguments, *labels)
        return result.exit_code, " ".join(result.stdout.split())

    code, text = refund(50, *PRO, "--label=addons=large")
    assert code == 0 and "newco, not listed, plan=pro shop=north addons=large" in text
    marks = ["grant small to plan=pro", "from grants/payments.yaml:", "serves the call", "grant large to", "refuses at"]
    assert sorted(marks, key=text.index) == marks
    code, text = refund(500, *PRO, "--label=addons=large")
    assert code == 1 and text.count("refuses at") == 2
    code, text = refund(5000, *PRO)
    assert code == 1 and "grant large to addons=large, write, does not select newco" in text
    code, text = refund(50, "--org=newco")
    assert code == 1 and "it is not listed, and no labels were given" in text and "--label KEY=VALUE" in text
    assert "so --label is ignored" in refund(50, "--org=org000", "--label=plan=pro")[1]


def test_a_tool_list_takes_labels(shop):
    tools = json.loads(on_manifest(shop, "export", "mcp", *PRO).stdout)["tools"]
    assert [each["name"] for each in tools] == ["payments__list", "payments__refund"]
    refused = on_manifest(shop, "export", "mcp", "--org=newco")
    assert refused.exit_code == 1 and "no labels were given" in refused.stderr


def test_verify_shows_each_grant_once(shop):
    text = run("verify", shop.dist / "prod.manifest.json", "--key", shop.dist / "dev-key.pub", "--now", NOW).stdout
    for part in "takes unlisted organisations", "Grants (3)", "small  to plan=pro", "addons  any of large, sso":
        assert part in text


def test_the_catalog_names_unlisted_organisations_by_their_labels(shop):
    pages = Pages(Contents(Manifest.model_validate(shop.build(now=NOW, env="prod")), MOMENT))
    unapproved = rows_of(parsed(pages.page("unapproved.html")), "unapproved")
    assert sorted(words(row[2]) for row in unapproved) == ["Unlisted: addons=large", "Unlisted: plan=pro"]
    assert len(rows_of(parsed(pages.page("grants.html")), "grants")) == 3
