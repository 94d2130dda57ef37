import html
import re
from datetime import UTC, datetime

import pytest

from registry_compiler.model.manifest import Manifest
from registry_compiler.review.catalog.timeline import timeline_of
from support import Repo, binding, operation, run, tool
from support.publisher import Publisher, binding_row, credential_row, day, op, tool_row


def export(manifest, key, out, *more, now="2026-01-02"):
    return run("export", "html", "--manifest", manifest, "--key", key, "--out", out, "--now", now, *more)


def text(path):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", path.read_text(encoding="utf-8"))).split())


@pytest.fixture
def publish(tmp_path):
    def publish(*args, more=(), now="2026-01-02", **fields):
        publisher = Publisher(tmp_path).publish(*args, **fields)
        return export(publisher.path, publisher.key, tmp_path / "site", *more, now=now)

    return publish


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Major 1 ended on 3 March, and major 2 ends on 1 May. Only `cancel` ever broke."""
    repo = Repo(tmp_path_factory.mktemp("history"))

    def orders(limit, **fields):
        cancel = operation("cancel", {"why": {"type": "string", "maxLength": limit}}, risk_level="WRITE")
        operations = [operation(risk_level="READ_ONLY"), cancel]
        return {"tools/orders.yaml": tool(risk_level="WRITE", operations=operations, **fields)}

    repo.commit(orders(300) | {"bindings/late/a.yaml": binding(major=1)}, date="2026-01-01")
    repo.commit(orders(200), date="2026-02-01")
    bindings = {
        "bindings/acme/a.yaml": [binding(), binding(access="write", constraints={"rateLimitPerHour": 2000})],
        "bindings/pinned/a.yaml": binding(major=2),
        "bindings/moved/a.yaml": binding(major=2, constraints={"allowedOps": ["search"]}),
        "bindings/ahead/a.yaml": binding(major=3),
    }
    repo.commit(orders(100, network_restrictions={"egress_allowlist": ["api.example.com"]}) | bindings, "2026-04-01")
    repo.manifest = Manifest.model_validate(repo.build(now="2026-04-10"))
    for name, now in (("site", "2026-04-11"), ("later", "2026-05-02")):
        result = export(repo.dist / "prod.manifest.json", repo.dist / "dev-key.pub", repo.path / name, now=now)
        assert result.stdout == f"wrote 16 pages for prod; open {repo.path / name / 'index.html'}\n"
    return repo


def test_sunsets_say_who_loses_a_tool_and_who_only_might(history):
    page = text(history.path / "site/sunsets.html")
    assert (
        "2026-05-01 in 20 days orders-api 2.0.0 replaced by 3.0.0 pinned loses the tool acme , moved Disabled, and"
        in page
    )
    assert re.search("orders-api 1.0.0 Ended on 2026-03-03 .*late", page)


def test_a_date_that_passed_after_the_build_counts(history):
    assert "No version has a sunset ahead" in text(history.path / "later/sunsets.html")
    assert "it can call nothing now" in text(history.path / "later/orgs/pinned.html")
    assert "2026-05-01 2.0.0 Disabled its sunset was reached" in text(history.path / "later/tools/orders_api.html")


def test_a_tool_page_shows_what_each_binding_is_used_for(history):
    page = text(history.path / "site/tools/orders_api.html")
    assert "acme Read search With no list of operations, it also covers reading ones added later" in page
    assert "acme Write cancel An expert approves With no list of operations, it also covers those added later" in page
    assert "cancel Only by asking for major 2 An expert approves Until 2026-05-01 3.0.0 2,000 an hour" in page
    assert "search Only by asking for major 2 Until 2026-05-01 3.0.0 pinned at 2" in page
    assert "It stays on major 2, which gets no new operations 2.0.0 pinned at 2" in page
    assert "it also covers reading ones added later to major 3" in page
    assert "why string length at most 100" in page


def test_an_older_major_shows_its_own_contract_under_todays_guardrails(history):
    page = text(history.path / "site/tools/orders_api.v2.html")
    assert "This version is deprecated, and stops working on 2026-05-01. The newest is 3.0.0" in page
    assert "length at most 200" in page
    assert "Hosts to reach api.example.com" in page


def test_a_window_starts_where_the_next_major_does(history):
    timeline = timeline_of(history.manifest.tools, datetime(2026, 4, 11, tzinfo=UTC))
    third, second, first = (lane.spans for lane in timeline.lanes)
    assert [span.state for span in (*first, *second, *third)] == ["active", "deprecated"] * 2 + ["active"]
    assert (first[1].start, second[1].start) == (second[0].start, third[0].start)
    assert second[1].start < timeline.today < second[1].start + second[1].width < 100


def test_every_link_leads_to_a_file_of_the_site(history):
    for page in (history.path / "site").rglob("*.html"):
        for link in re.findall(r'(?:href|src)="([^"#]+)', page.read_text(encoding="utf-8")):
            assert (page.parent / link).is_file(), (page, link)


def test_an_operation_that_only_an_older_major_has_is_in_plain_sight(publish, tmp_path):
    old = tool_row(operations=[op(), op("delete_all", "DESTRUCTIVE")], state="deprecated", sunset_at=day(9))
    publish([old, tool_row(version="2.0.0", operations=[op()])], [binding_row(access="write", major=2)])
    page = text(tmp_path / "site/orgs/acme.html")
    assert "it can call 2 operations of 1 tool now" in page
    assert page.index("delete_all Only by asking for major 1 An expert approves Until") < page.index("In other majors")
    assert "replaced by 2.0.0 acme loses delete_all" in text(tmp_path / "site/sunsets.html")
    assert "HTTP API Destructive Active" in text(tmp_path / "site/index.html")


def test_labels_grants_policies_and_halts_are_shown(publish, tmp_path):
    never = {"orgs": {"plan": ["free", "trial"]}, "except": ["globex"], "arguments": {"amount": {"minimum": 5}}}
    halt = {"tool": "orders_api", "operation": "cancel", "reason": "INC-7", "at": day(0)}
    meta = {
        "policies": [{"name": "small-refunds", "reason": "Fraud.", "never": never}],
        "sources": [{"place": "grants/a.yaml:3", "toolSlug": "orders_api", "accessClass": "read", "orgs": ["a", "b"]}],
        "release": {"halts": [halt, halt | {"environment": "dev", "reason": "Elsewhere"}]},
    }
    bindings = [binding_row(org=org, expires=day(9), meta={"reason": "Trial"}) for org in "ab"]
    row = tool_row(disabled_operations=["cancel"], meta={"owner": "@payments"})
    publish([row], bindings, orgs=[{"name": "new", "labels": {"plan": "free"}}], meta=meta)
    assert "new plan=free In prod it can call nothing now" in text(tmp_path / "site/orgs/new.html")
    page = text(tmp_path / "site/policies.html")
    assert "Never callable Fraud. For Those whose plan is free or trial, but not globex" in page
    assert "Arguments amount is at least 5 Halts 1 cancel of orders-api is halted since 2026-01-01: INC-7" in page
    page = text(tmp_path / "site/tools/orders_api.html")
    for shown in (
        "Owned by @payments",
        "cancel Write Halted",
        "a Read search Until 2026-01-10",
        "b Read search Until 2026-01-10",
    ):
        assert shown in page
    assert "Expires 2026-01-10 Own read binding, in grants/a.yaml:3 Reason: Trial" in page


def test_many_organisations_share_a_page_that_keeps_each_ones_own_values(publish, tmp_path):
    row = tool_row(endpoint="https://example.com/{params.shop}", parameters={"shop": {}})
    bindings = [
        binding_row(org=f"o{n:03}", parameters={"shop": f"s{n}"}, meta={"reason": f"R-{n}"}) for n in range(201)
    ]
    bindings[7]["constraints"] = {"rateLimitPerHour": 5}
    assert publish([row], bindings, credentials=[]).exit_code == 0
    assert sorted(path.name for path in (tmp_path / "site/orgs").iterdir()) == ["o000.alike.html", "o007.html"]
    page = text(tmp_path / "site/orgs/o000.alike.html")
    assert "shop: each organisation's own Own read binding of each Organisations 200" in page
    assert "o200 shop: s200 (orders_api) Reason: R-200 (orders_api)" in page
    assert "5 an hour shop: s7 Own read binding, in bindings/o007/ Reason: R-7" in text(
        tmp_path / "site/orgs/o007.html"
    )


def test_an_empty_allowlist_differs_from_none(publish, tmp_path):
    publish([tool_row("shut", network_restrictions={"egress_allowlist": []}), tool_row("open")], [])
    assert "Hosts to reach Nothing" in text(tmp_path / "site/tools/shut.html")
    assert "Hosts to reach Unrestricted" in text(tmp_path / "site/tools/open.html")


def test_hidden_characters_are_spelled_out(publish, tmp_path):
    publish([tool_row(operations=[op(description="Búsqueda\U000e0041\u202e\n検索")])])
    assert "Búsqueda\\U000e0041\\u202e 検索" in text(tmp_path / "site/tools/orders_api.html")


def test_each_organisation_has_a_file_of_its_own_on_any_file_system(publish, tmp_path):
    orgs = ["acme", "Acme", "../index", "con", "日本", "中国", "a" * 300]
    assert publish(None, [binding_row(org=org) for org in orgs]).exit_code == 0
    names = {path.name.lower() for path in (tmp_path / "site/orgs").iterdir()}
    assert len(names) == len(orgs)
    assert "con.html" not in names


def test_where_secrets_are_kept_is_not_published(publish, tmp_path):
    publish(credentials=[credential_row(env=None, nango={"providerConfigKey": "k", "connectionId": "conn-77"})])
    assert "orders Held by Nango" in text(tmp_path / "site/orgs/acme.html")
    assert not any(b"conn-77" in path.read_bytes() for path in (tmp_path / "site").rglob("*.*"))


def test_an_empty_environment_has_pages(publish, tmp_path):
    publish([], [], credentials=[])
    assert "This environment has no tools." in text(tmp_path / "site/index.html")


def test_a_second_export_removes_its_own_stale_pages_only(publish, tmp_path):
    publish(None, [binding_row(org="gone")])
    (tmp_path / "site/orgs/mine.html").write_text("mine")
    assert publish().exit_code == 0
    assert sorted(path.name for path in (tmp_path / "site/orgs").iterdir()) == ["acme.html", "mine.html"]


def test_someone_elses_file_is_not_replaced(publish, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/index.html").write_text("mine")
    result = publish()
    assert result.exit_code == 2
    assert "index.html is not part of a catalog, and would be replaced" in result.stderr
    assert [path.read_text() for path in (tmp_path / "site").iterdir()] == ["mine"]


@pytest.mark.parametrize("options", [{"now": day(31)}, {"more": ("--env", "dev")}, {"keys": ()}])
def test_a_manifest_that_no_runtime_would_obey_is_refused(publish, tmp_path, options):
    assert publish(**options).exit_code == 1
    assert not (tmp_path / "site").exists()
