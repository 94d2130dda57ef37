"""What a plan says of grants that add up, and of organisations that no file lists."""

import pytest

from support import operation, tool
from support.customers import NO_EXPERT_FOR_PAYMENTS, ORGS, grant, own, payments, planned, start
from support.stored_releases import V1_1

GRANTS = "grants/a.yaml"
LABELS = {"plan": ["free", "pro", "enterprise"], "addons": {"any_of": ["export"]}, "shop": "text"}
UNLISTED = {"environments": ["prod"], "rules": NO_EXPERT_FOR_PAYMENTS, "labels": LABELS, "unlisted_orgs": True}
OWN_NAME = {"arguments": {"*": {"owner": {"const": "{org.name}"}}}}


def text(repo):
    return planned(repo, form="text").partition("\nbase: ")[0]


def moves(repo):
    return {(each["rule"], each["access"]) for each in planned(repo)["permissions"]}


def refunds(name, amounts, rate=None, **fields):
    limits = {"allowedOps": ["refund"], "arguments": {"refund": {"amount": amounts}}, "rateLimitPerHour": rate}
    return grant(access="write", name=name, constraints={key: each for key, each in limits.items() if each}, **fields)


def test_three_hundred_customers_take_one_line_with_their_placeholder(repo):
    orgs = [{"name": f"org{number}", "labels": {"plan": "pro" if number < 212 else "free"}} for number in range(300)]
    repo.commit(start(registry=UNLISTED, orgs__all=orgs))
    repo.write({GRANTS: grant({"plan": "pro"}, constraints=OWN_NAME)})
    assert text(repo) == (
        "Plan: 212 organisations and unlisted ones gain reads\n\n"
        "payments  prod\n"
        '  widens   plan=pro (212 listed) may now call list (READ_ONLY); only if owner is "{org.name}"\n'
    )
    result = planned(repo)
    ((entry,), (edited,)) = result["permissions"], result["grants"]
    assert (entry["labels"], len(entry["orgs"]), result["bindings"]) == ([{"plan": "pro"}], 212, [])
    assert (edited["grant"], edited["access"], edited["new_revision"]) == ("to plan=pro", ["widened"], 1)


@pytest.mark.parametrize(
    "terms",
    [
        {"constraints": {"arguments": {"*": {"id": {"const": "{org.labels.shop}"}}}}},
        {"parameters": {"shop": "{org.labels.shop}"}},
    ],
)
def test_a_label_that_must_be_a_number_does_not_make_a_grant_seem_to_be_for_only_some(repo, terms):
    shop = {
        "parameters": {"shop": {"pattern": "[0-9]+", "default": "1"}},
        "endpoint": "https://a.example/{params.shop}",
    }
    by_id = tool("payments", operations=[operation("list", {"id": {"type": "integer"}})], **shop)
    repo.commit({"registry.yaml": UNLISTED | {"rules": {}}, "tools/payments.yaml": by_id})
    repo.write({GRANTS: grant({"plan": "pro"}, **terms)})
    assert "widens   plan=pro may now call list" in text(repo)


def test_a_grant_that_selects_more_labels_is_widened_though_nobody_has_them(repo):
    repo.commit(start(grants__a=grant({"plan": "pro"})))
    repo.write({GRANTS: grant({"plan": ["pro", "team"]})})
    assert "widens   plan=team (none listed) may now call list" in text(repo)
    (edited,) = planned(repo)["grants"]
    assert [(each["message"], each["access"]) for each in edited["changes"][:1]] == [
        ("to changed from plan=pro to plan=pro|team", "widened")
    ]
    assert repo.run("plan", "--fail-on", "widened").exit_code == 1


LOW, HIGH, ALL = {"minimum": 0, "maximum": 5}, {"exclusiveMinimum": 5, "maximum": 9}, {"minimum": 0, "maximum": 9}


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        pytest.param([refunds("a", ALL)], [refunds("a", LOW), refunds("b", HIGH)], set(), id="split"),
        pytest.param([refunds("a", ALL, 20)], [refunds("a", ALL, 20), refunds("b", LOW, 10)], set(), id="covered"),
        pytest.param(
            [refunds("a", LOW)], [refunds("a", LOW), refunds("b", HIGH)], {("condition-changed", "widened")}, id="added"
        ),
        pytest.param(
            [refunds("a", LOW, 20), refunds("b", HIGH, 10)],
            [refunds("a", ALL, 20)],
            {("rate-limit-changed", "widened")},
            id="one grant's limit with another's condition",
        ),
        pytest.param(
            [refunds("a", ALL, 10, approval="none"), refunds("b", ALL, 20)],
            [refunds("a", ALL, 10), refunds("b", ALL, 20)],
            {("approval-changed", "narrowed")},
            id="a waiver goes",
        ),
    ],
)
def test_only_what_no_grant_gave_by_itself_is_widened(repo, before, after, expected):
    repo.commit(start(grants__a=before))
    assert moves(repo.write({GRANTS: after})) == expected


def test_joining_the_sql_profiles_of_two_grants_changes_nothing(repo):
    def allowing(*profiles):
        return grant(constraints={"allowedProfiles": list(profiles)})

    profiles = [{"profile": name, "allowed_schemas": ["r"], "allowed_views": ["v"]} for name in "abc"]
    query = operation("query", {"sql": {}}, risk_level="READ_ONLY")
    tool = payments([query], config={"allowed_connection_profiles": profiles})
    repo.commit(start(tools__payments=tool, grants__a=[allowing("a"), allowing("b")]))
    assert moves(repo.write({GRANTS: allowing("a", "b")})) == set()
    assert moves(repo.write({GRANTS: allowing("a", "c")})) == {
        ("sql-policy-changed", "widened"),
        ("sql-policy-changed", "narrowed"),
    }


def test_an_exception_shows_what_it_extends_and_lifts_and_a_grants_edit_is_shown_once(repo):
    repo.commit(start(grants__a=grant(name="base", constraints=OWN_NAME)))
    repo.write(
        {"bindings/acme/a.yaml": {"extends": "base", "constraints": {"rateLimitPerHour": 5}, "lifts": ["owner"]}}
    )
    for words in ("acme may make 5 calls an hour", "extends the grant base", "lifts the safeguard on owner"):
        assert words in text(repo)
    repo.commit()
    result = planned(repo.write({GRANTS: grant(name="base", constraints=OWN_NAME, expires="2026-02-01")}))
    assert ([each["grant"] for each in result["grants"]], result["bindings"]) == (["base"], [])
    assert [(each["labels"], len(each["orgs"])) for each in result["expiries"]] == [(["all"], 3)]


def test_an_organisation_that_is_no_longer_listed_gets_what_its_host_says(repo):
    repo.commit(start(registry=UNLISTED, grants__a=[grant({"plan": "pro"}), grant({"plan": "enterprise"}, "write")]))
    shown = text(repo.write({"orgs/all.yaml": ORGS[1:]}))
    assert "widens   acme with plan=enterprise may now call close" in shown
    assert "narrows  acme with plan=free may no longer call list" in shown


@pytest.mark.parametrize(
    ("before", "words"),
    [
        (UNLISTED | {"unlisted_orgs": False}, "organisations that are not listed are taken"),
        (UNLISTED | {"labels": LABELS | {"plan": ["free", "pro"]}}, "widens   plan=enterprise may now call list"),
    ],
)
def test_taking_more_unlisted_organisations_is_widened(repo, before, words):
    repo.commit(start(registry=before, grants__a=grant()))
    result = planned(repo.write({"registry.yaml": UNLISTED}))
    assert [each["access"] for each in (*result["permissions"], *result["settings"])] == ["widened", ["widened"]]
    assert words in text(repo)


def test_a_pin_that_moves_by_itself_is_said(repo):
    repo.commit(start(grants__a=grant(major=1, constraints={"allowedOps": ["list"]})))
    repo.write({"tools/payments.yaml": payments(payments()["operations"][:2])})
    assert "grant to all: payments (read)  prod\n  changes  its pin moves, so it is served by major 2" in text(repo)


def test_many_credentials_and_trials_stay_on_one_screen(repo):
    names = [f"org{number}" for number in range(28)]
    trials = {f"bindings/{org}/a.yaml": own(expires=f"2026-03-{day:02}") for day, org in enumerate(names, 1)}
    repo.commit(start(orgs__all=[{"name": org} for org in names]) | trials)
    repo.write({f"credentials/{org}.yaml": {"integrationType": "pay", "env": org.upper()} for org in names})
    assert len(text(repo).splitlines()) < 26
    assert len(planned(repo)["expiries"]) == len(planned(repo)["settings"]) == 28


def test_the_step_to_format_2_is_held_against_the_last_manifest(tmp_path):
    clone = V1_1.clone(tmp_path)
    settings, grants = clone.registry / "registry.yaml", clone.registry / "grants/payments.yaml"
    original = settings.read_text()

    def step():
        settings.write_text(original + "format: 2\n")
        return clone.json("plan", "--base", "HEAD", "--now", V1_1.now)

    assert step()["permissions"] == []
    settings.write_text(original)
    grants.write_text(grants.read_text().replace("100", "200", 1))
    clone.commit(date=V1_1.now)
    result = step()
    assert {(each["rule"], each["access"]) for each in result["permissions"]} == {("rate-limit-changed", "widened")}
    assert any("manifests of release" in note for note in result["notes"])


def test_diff_finds_no_change_of_access_between_the_two_formats(tmp_path):
    clone = V1_1.clone(tmp_path)
    clone.ask_for_format_2(V1_1.now)
    clone.release("publish", now=V1_1.now)
    for pair in ("6", "7"), ("7", "6"):
        result = clone.json("diff", *pair)
        assert (result["permissions"], result["grants"]) == ([], [])


PER_ORG, ACMES = ({"file": f"/run/{folder}/key"} for folder in ("{org.name}", "acme"))
SHOPS = payments(endpoint="https://api.example.com/{params.shop}", parameters={"shop": {"pattern": "[a-z-]+"}})


def filed(org, folder):
    return {f"credentials__{org}": {"integrationType": "pay", "file": f"/run/{folder}/key"}}


def owned(**fields):
    return {f"bindings__{org}__a": own(**fields) for org in ("acme", "globex")}


def granted(to=None, **fields):
    return {"grants__a": grant(to or {"plan": "pro"}, **fields)}


@pytest.mark.parametrize(
    ("both", "before", "after"),
    [
        pytest.param({}, granted(credential=PER_ORG), granted(credential=ACMES), id="a place"),
        pytest.param({}, owned(credential=PER_ORG), owned(credential=ACMES), id="own places"),
        pytest.param(
            {"registry": UNLISTED, "orgs__all": [ORGS[2]]},
            granted(["acme", "globex"], credential=PER_ORG),
            granted(["acme", "globex"], credential=ACMES),
            id="unlisted names",
        ),
        pytest.param(
            filed("acme", "acme") | filed("globex", "other"),
            granted(credential="pay"),
            granted(credential=PER_ORG),
            id="from files to a place",
        ),
        pytest.param(
            {"tools__payments": SHOPS},
            granted(parameters={"shop": "{org.labels.shop}"}),
            granted(parameters={"shop": "acme-eu"}),
            id="a parameter",
        ),
        pytest.param(
            {"tools__payments": SHOPS | {"parameters": {"shop": {"pattern": "[a-z-]+", "default": "acme"}}}},
            granted(parameters={"shop": "{org.name}"}),
            granted(),
            id="a parameter's default",
        ),
    ],
)
def test_one_organisation_that_keeps_its_value_does_not_hide_that_another_gets_it(repo, both, before, after):
    repo.commit(start(**both, **before))
    repo.write(start(**both, **after))
    assert {(org, each["access"]) for each in planned(repo)["permissions"] for org in each["orgs"]} == {
        ("globex", "widened")
    }


def test_a_text_that_one_organisation_already_fills_in_does_not_hide_the_change_for_another(repo):
    before, after = ({"arguments": {"*": {"owner": {"const": each}}}} for each in ("{org.name}-eu", "acme-eu"))
    repo.commit(start(**granted(constraints=before)))
    repo.write(start(**granted(constraints=after)))
    assert {org for each in planned(repo)["permissions"] for org in each["orgs"]} == {"globex"}


@pytest.mark.parametrize("plan", ["pro", "one-that-nobody-has"])
def test_credentials_that_the_host_finds_by_their_type_alone_are_told_apart(repo, plan):
    credentials = [{"integrationType": "reader"}, {"integrationType": "admin"}]
    repo.commit(start(grants__a=grant({"plan": plan}, credential="reader"), credentials__acme=credentials))
    repo.write({GRANTS: grant({"plan": plan}, credential="admin")})
    assert moves(repo) == {("credential-changed", "widened")}


def test_the_call_that_no_longer_waits_is_not_one_that_waited_only_once_a_budget_was_spent(repo):
    def waiving(most, budget):
        approval = {"unless": {"refund": {"amount": {"maximum": most}}}, "budget": {"refund": {"amount": budget}}}
        return refunds("a", {"minimum": 0}, approval=approval)

    repo.commit(start(grants__a=waiving(200, 300)))
    repo.write({GRANTS: waiving(800, 3000)})
    (entry,) = (each for each in planned(repo)["permissions"] if each["rule"] == "approval-changed")
    assert 200 < entry["witness"]["amount"] <= 800


def test_a_place_is_shown_as_it_is_written(repo):
    repo.commit(start(**granted(credential=PER_ORG)))
    repo.write(start(**granted(credential={"file": "/run/all/key"})))
    assert "will use another credential (the file /run/all/key), was the file /run/{org.name}/key\n" in text(repo)


def test_an_organisation_that_becomes_unlisted_loses_access_only_without_its_label(repo):
    by_shop = {"arguments": {"*": {"owner": {"const": "{org.labels.shop}"}}}}
    repo.commit(start(registry=UNLISTED, grants__a=grant(constraints=by_shop), orgs__all=ORGS[:2]))
    repo.write({"orgs/all.yaml": ORGS[1:2]})
    assert "narrows  acme with no label shop may no longer call list\n" in text(repo)


def test_one_that_becomes_unlisted_loses_access_on_another_plan_or_without_its_label(repo):
    by_shop = grant(constraints={"arguments": {"*": {"owner": {"const": "{org.labels.shop}"}}}}) | {
        "to": {"plan": "pro"}
    }
    repo.commit(start(registry=UNLISTED, grants__a=by_shop, orgs__all=ORGS[:2]))
    repo.write({"orgs/all.yaml": ORGS[1:2]})
    assert "acme with plan=enterprise|free and acme with plan=pro with no label shop may no longer call list\n" in text(
        repo
    )
