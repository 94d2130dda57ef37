import shutil
import signal
import subprocess

from playwright.sync_api import expect

from support import PROGRAM, ROOT, Repo, binding, operation, tool
from support.browsers import MARKUP, assert_fits, assert_inert, tab


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name).click()


def test_the_walk_through_in_the_docs(page, tmp_path):
    repo = Repo(tmp_path / "example")
    shutil.copytree(ROOT / "registry", repo.registry, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
    repo.commit()
    with subprocess.Popen([PROGRAM, "ui"], cwd=repo.path, stdout=subprocess.PIPE, text=True) as editor:
        try:
            page.goto(editor.stdout.readline().strip())
            page.get_by_role("link", name="New binding").click()
            page.get_by_label("Organisation").fill("globex")
            page.get_by_label("Tool", exact=True).select_option("order_lookup")
            expect(page.get_by_label("Credential").locator("option")).to_contain_text(["None", "shopify"])
            page.get_by_role("checkbox", name="cancel").check()
            page.get_by_label("Rate limit").fill("50")
            press(page, "Review the change")

            operations = page.get_by_role("group", name="Allowed operations")
            expect(operations).to_contain_text("cancel is WRITE, but this binding only reads")
            expect(page.get_by_label("Rate limit")).to_have_value("50")
            page.get_by_role("radio", name="write").check()
            press(page, "Review the change")

            expect(page.locator("#diff")).to_contain_text("+  allowedOps: [cancel]")
            expect(page.locator("#plan")).to_contain_text("globex: order_lookup (write)")
            assert repo.git("status", "--porcelain") == ""
            press(page, "Save")
            expect(page.get_by_text("Saved registry/bindings/globex/order-lookup.yaml")).to_be_visible()
        finally:
            editor.send_signal(signal.SIGINT)
    assert editor.returncode == 0
    assert repo.git("status", "--porcelain", "--ignored") == "?? registry/bindings/globex/order-lookup.yaml"
    written = (repo.registry / "bindings/globex/order-lookup.yaml").read_text()
    assert f"```yaml\n{written}```" in (ROOT / "docs/catalog.md").read_text(encoding="utf-8")
    assert repo.run("check").exit_code == 0


def test_the_form_works_without_scripts(browser, repo, url):
    with tab(browser, java_script_enabled=False) as page:
        page.goto(f"{url}prod/new?org=acme")
        page.get_by_label("Tool", exact=True).select_option("shop")
        press(page, "Load the choices")
        page.get_by_label("shop required").fill("acme")
        page.get_by_role("checkbox", name="search").check()
        with page.expect_navigation():
            page.get_by_label("shop required").press("Enter")
        press(page, "Save")
    assert (repo.registry / "bindings/acme/shop.yaml").read_text() == (
        "toolSlug: shop\nkind: bespoke\naccessClass: read\n"
        "constraints:\n  allowedOps: [search]\nparameters:\n  shop: acme\n"
    )


def test_a_list_of_operations_is_lifted_only_on_purpose(page, repo, url):
    repo.write({"bindings/acme/a.yaml": binding(constraints={"allowedOps": ["get"]})})
    page.goto(f"{url}prod/orgs/acme.html")
    page.get_by_role("link", name="Edit").click()
    page.get_by_role("checkbox", name="get").uncheck()
    press(page, "Review the change")
    expect(page.get_by_text("No operation is ticked, so this binding allows none.")).to_be_visible()
    press(page, "Back to the form")
    page.get_by_role("checkbox", name="get").check()
    page.get_by_role("radio", name="Every operation").check()
    press(page, "Review the change")
    expect(page.locator("#diff del").first).to_have_text("-constraints:")
    press(page, "Back to the form")
    press(page, "Remove this binding")
    press(page, "Remove the binding")
    assert not (repo.registry / "bindings/acme/a.yaml").exists()


def test_markup_is_text_on_every_page_at_a_phones_width(browser, repo, url):
    text = MARKUP + "W" * 80
    parameters = {"note": {"pattern": ".*", "description": text, "default": text}}
    files = {
        "registry.yaml": {"name": text},
        "tools/odd.yaml": tool(
            "odd", visible_name=text, parameters=parameters, operations=[operation(description=text)]
        ),
        "credentials/acme.yaml": [{"id": "00000000-0000-0000-0000-0000000000c1", "integrationType": text}],
    }
    repo.commit(files)
    with tab(browser, viewport={"width": 360, "height": 700}) as page:

        def shows_text():
            assert "<script>alert(1)</script>" in page.locator("main").text_content()
            assert_inert(page)
            assert_fits(page)

        page.goto(f"{url}prod/new?toolSlug=odd")
        page.get_by_label("Organisation").fill(text)
        page.get_by_label("note").fill(text)
        press(page, "Review the change")
        expect(page.get_by_label("Organisation")).to_have_attribute("aria-invalid", "true")
        expect(page.get_by_label("note")).to_have_value(text)
        shows_text()
        page.get_by_label("Organisation").fill("acme")
        press(page, "Review the change")
        expect(page.locator("#diff")).to_contain_text("<script>alert(1)</script>")
        shows_text()
        press(page, "Save")
        repo.write({"bindings/acme/<img src=x>.yaml": binding(text, kind=text) | {text: text}})
        edit = "edit?file=bindings/acme/<img src=x>.yaml&entry=0"
        for path in ("orgs/acme.html", "problems.html", "bindings.html", edit):
            page.goto(f"{url}prod/{path}")
            shows_text()
