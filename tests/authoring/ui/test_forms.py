"""What an operator can do in the forms, over HTTP: onboard, limit, and recover from what goes wrong meanwhile."""

import re

import pytest

from registry_compiler.authoring.ui.answers import as_items, items_in, number_in
from registry_compiler.compiler.source.reader import read
from support import binding, operation, tool

ORGS = [{"name": "acme", "labels": {"plan": "pro"}}, {"name": "globex", "labels": {"plan": "free"}}]
REFUND = {"amount": {"type": "integer"}, "currency": {"type": "string"}, "rush": {"type": "boolean"}, "any": {}}


def held(repo, path):
    return read((repo.registry / path).read_bytes())[0]


def rows(name, *rows):
    columns = ("operation", "argument", "test", "value")
    return {f"{name}__{column}": [row[index] for row in rows] for index, column in enumerate(columns)}


@pytest.fixture
def listed(repo):
    """The registry lists its organisations, and has a tool for payments whose writes may go unapproved."""
    pay = tool("pay", risk_level="WRITE", operations=[operation("refund", REFUND), operation("void", REFUND)])
    rules = {"write-without-approval": {"level": "ignore", "tools": ["pay"]}}
    repo.write({"registry.yaml": {"rules": rules}, "orgs/all.yaml": ORGS, "tools/pay.yaml": pay})
    return repo


def test_numbers_and_lists_are_read_as_people_type_them():
    typed = ["10,000", "10 000", "-1,234.5", "0", "1,5", "1e3", "000"]
    assert list(map(number_in, typed)) == [10_000, 10_000, -1234.5, 0, None, None, None]
    assert items_in(as_items(["a, b", 'c"d', "e"]) + " ,") == ["a, b", 'c"d', "e"]


def test_the_first_organisation_switches_the_list_on_and_brings_the_others(repo, visit):
    repo.write({"registry.yaml": {"features": []}})
    page = visit("new", kind="organisation").send(org="initech", labels__key=["plan", ""], labels__value=["1.10", ""])
    assert "Add the organisation initech Saving writes 3 files" in page.text
    assert "plan=1.10 In prod it can call nothing" in page.send("save").text
    assert held(repo, "registry.yaml") == {"features": ["orgs"]}
    assert [org["name"] for org in repo.build()["orgs"]] == ["acme", "globex", "initech"]


def test_a_grant_gives_each_selected_organisation_its_own_credential_and_asks_it_of_newcomers(listed, visit):
    page = visit("new", kind="credential", org="acme")
    page.save(integrationType="shop", place="nango", place__integration="shopify", place__connection="acme-1")
    page = visit("new", kind="grant", toolSlug="shop")
    answers = {"credential": "shop", "kind": "nango", "parameters__shop": "{org.name}", "to__key": "plan"}
    assert "globex has no shop credential" in page.send(to__value="pro, free", **answers).beside("credential")
    page.save(to__value="pro", **answers)

    page = visit("new", kind="organisation").send(org="initech", labels__key="plan", labels__value="pro")
    assert "initech has no shop credential" in page.beside("credentials")
    page = page.send(credentials__service="shop", credentials__place="nango", credentials__where="initech-1")
    assert "shop in dev, staging, prod Widens initech may now call search" in page.text
    page.send("save")
    payload = listed.build()
    assert [(row["credential"], row["parameters"]) for row in payload["grants"]] == [("shop", {"shop": "{org.name}"})]
    connections = {row["org"]: row["nango"]["connectionId"] for row in payload["credentials"] if row.get("nango")}
    assert connections == {"acme": "acme-1", "initech": "initech-1"}

    labels, grant, credential = visit("orgs/initech.html").edit_links()
    for link in (labels, grant, credential):
        assert "there is nothing to save" in visit(link).send().text
    removal = visit(credential).send(remove="yes").text
    assert "initech has no shop credential, so this allows it nothing" in removal
    assert "Narrows initech" in removal
    assert "Narrows initech" in visit(labels).send(labels__value=["free", ""]).text


def test_a_credential_is_moved_and_its_mistakes_are_named(repo, visit):
    page = visit(visit("orgs/acme.html").edit_links()[0])
    assert "Fill in where the secret is found." in page.send(place="file").beside("place")
    assert "The variable is not the name of a variable" in page.send(place="env", place__env="a b").beside("place")
    page.save(place="file", place__file="/run/secrets/acme", place__env="IGNORED", environment="prod")
    (saved,) = held(repo, "credentials/acme.yaml")
    assert (saved["file"], saved["environment"], "env" in saved) == ("/run/secrets/acme", ["prod"], False)


def test_an_organisation_that_is_not_listed_is_not_made_by_a_typo(listed, visit):
    page = visit("new", org="acmee", toolSlug="trial").send()
    assert "There is no organisation acmee. Did you mean acme?" in page.beside("org")


def test_every_term_is_written_with_the_types_that_its_arguments_take(listed, visit):
    conditions = [("refund", "currency", "enum", "EUR, 978"), ("refund", "rush", "const", "False")]
    conditions += [("refund", "any", "maximum", "2.5"), ("void", "", "free", "")]
    terms = {"expires": "2026-03-01", "reason": "OPS-1", "deniedOps": "void", "rateLimitPerHour": "10,000"}
    visit("new", org="acme", toolSlug="pay").save(
        accessClass="write",
        approval="unless",
        **terms | rows("conditions", *conditions) | rows("approval", ("*", "amount", "maximum", "1,500")),
    )
    refund = {"currency": {"enum": ["EUR", "978"]}, "rush": {"const": False}, "any": {"type": "number", "maximum": 2.5}}
    assert held(listed, "bindings/acme/pay.yaml") == binding(
        "pay",
        "write",
        constraints={"rateLimitPerHour": 10_000, "deniedOps": ["void"], "arguments": {"refund": refund, "void": {}}},
        approval={"unless": {"*": {"amount": {"maximum": 1500}}}},
        expires="2026-03-01",
        reason="OPS-1",
    )
    assert "there is nothing to save" in visit(visit("bindings.html").edit_links()[0]).send().text


def test_a_condition_that_no_row_can_say_outlives_a_change_to_the_others(listed, edit):
    written = {"currency": {"pattern": "^E"}, "any": {"const": 5}, "amount": {"maximum": 5}}
    page = edit(binding("pay", "write", constraints={"arguments": {"refund": written}}))
    page.save(conditions__value=[*page.values["conditions.value"][:2], "7", ""])
    saved = held(listed, "bindings/acme/a.yaml")["constraints"]["arguments"]
    assert saved == {"refund": written | {"amount": {"maximum": 7}}}


def test_one_error_hides_no_other_and_none_speaks_of_yaml(listed, visit):
    page = visit("new", org="a b", toolSlug="orders_api").send(
        rateLimitPerHour="20,000",
        allowedOps="cancel",
        expires="soon",
        credential="shop",
        major="7",
        **rows("conditions", ("", "q", "const", "x")),
    )
    for name in ("org", "rateLimitPerHour", "conditions", "expires", "major"):
        assert f'href="#{name}"' in page.response.text
    page = page.send(major="")
    assert "cancel is WRITE, but this binding only reads. Choose the access class write" in page.beside("allowedOps")
    assert "unnamed" not in page.text
    assert not re.search(r"\b[a-z]+(Slug|Ops|PerHour|Class)\b", page.text)


def test_policies_and_warnings_stand_beside_their_fields(listed, visit):
    never = {"name": "free-never-writes", "reason": "It is paid.", "never": {"orgs": {"plan": "free"}, "risk": "WRITE"}}
    always = {"name": "acme-keeps-shop", "always": {"orgs": ["acme"], "tool": "orders-api", "operation": "get"}}
    listed.write({"policies/all.yaml": [never, always], "bindings/acme/a.yaml": binding()})
    page = visit("new", org="globex", toolSlug="pay").send(accessClass="write")
    assert "free-never-writes (It is paid.) is violated: globex can call" in page.beside("allowedOps")
    page = page.send(org="acme", expires="2026-01-01")
    assert "What this does" in page.text
    assert "This expired at 2026-01-01" in page.beside("expires")
    page = visit(visit("bindings.html").edit_links()[0])
    assert "acme-keeps-shop is violated" in page.send(expires="2027-01-01").beside("expires")
    assert "cannot be removed yet" in page.send(remove="yes").text


@pytest.mark.parametrize("broken", ["tools/orders.yaml", "policies/all.yaml"])
def test_what_cannot_be_checked_is_not_saved(listed, visit, broken):
    page = visit("new", org="acme", toolSlug="orders_api").send()
    listed.write({broken: "technical_name: 'orders-api\n"})
    assert f"This cannot be checked, because {broken} has an error." in page.send("save").text
    assert not (listed.registry / "bindings").exists()


def test_in_a_broken_file_only_an_edit_that_leaves_no_error_is_saved(edit):
    entries = [binding(), binding("trial", kind="mcp"), binding(access="write", kind="mcp")]
    refusal = "cannot be checked, because bindings/acme/a.yaml has an error"
    assert refusal in edit(entries[:2]).send(reason="x").text
    assert refusal in edit(entries, 1).send(kind="bespoke").text
    edit(entries[:2], 1).save(kind="bespoke")


def test_a_read_and_write_pair_is_pinned_and_unpinned_together(repo, edit, visit):
    repo.write({"bindings/acme/b.yaml": [binding("shop", parameters={"shop": "a"}), binding(access="write")]})
    page = edit(binding()).send(major="1")
    assert "The write binding is pinned too" in page.text
    page.send("save")
    assert [row.get("pinned_major") for row in repo.build()["bindings"]] == [1, 1, None]
    visit(visit("bindings.html").edit_links()[-1]).save(major="")
    assert [row.get("pinned_major") for row in repo.build()["bindings"]] == [None] * 3


@pytest.mark.parametrize("changes", [{"rateLimitPerHour": "5"}, {"remove": "yes"}])
def test_a_second_click_is_answered_as_the_first_was(edit, changes):
    review = edit([binding(), binding("trial")]).send(**changes)
    first, written = review.send("save"), edit.file.read_bytes()
    assert "Saved" in first.text
    assert (review.send("save").text, edit.file.read_bytes()) == (first.text, written)


def test_a_link_opens_its_own_binding_after_a_removal(repo, visit, edit):
    edit([binding("trial"), binding(), binding(access="write")])
    removed, second, _ = visit("bindings.html").edit_links()
    visit(removed).save(remove="yes")
    assert "Edit the read binding of orders_api for acme" in visit(second).text
    assert "is not in the registry's files now" in visit(removed).text


def test_a_change_on_disk_is_merged_with_what_was_typed(repo, edit):
    page = edit(binding(reason="old"))
    repo.write({"bindings/acme/a.yaml": [binding("trial"), binding(reason="theirs")]})
    page.send(rateLimitPerHour="5").save()
    assert held(repo, "bindings/acme/a.yaml")[1] == binding(reason="theirs", constraints={"rateLimitPerHour": 5})


def test_what_was_typed_outlives_a_file_that_breaks_or_goes(repo, edit):
    page = edit(binding())
    repo.write({"bindings/acme/a.yaml": "toolSlug: 'orders_api\n"})
    page = page.send(rateLimitPerHour="5")
    assert "has changed on disk, and now has an error" in page.text
    repo.write({"bindings/acme/a.yaml": None})
    page = page.send("back")
    assert "This binding is no longer in bindings/acme/a.yaml" in page.text
    page.save()
    assert held(repo, "bindings/acme/orders-api.yaml") == binding(constraints={"rateLimitPerHour": 5})


def test_the_review_shows_this_edit_alone(repo, visit):
    repo.write({"bindings/globex/a.yaml": binding()})
    page = visit("new", org="acme", toolSlug="orders_api").send()
    assert "Add the read binding of orders_api for acme" in page.text
    assert "Widens acme may now call" in page.text
    assert "globex" not in page.text


def test_removing_the_last_binding_keeps_the_comments_around_it(repo, edit):
    head, tail = "# Ask Ann before you change this file.\n", "# - toolSlug: shop\n"
    edit(f"{head}\n- {{toolSlug: trial, kind: bespoke, accessClass: read}} # its own\n\n{tail}").save(remove="yes")
    assert re.findall(".+\n", edit.file.read_text()) == [head, tail]
    assert repo.build(env="dev")["bindings"] == []
