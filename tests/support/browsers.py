"""A real Chromium, which can reach only files and 127.0.0.1."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from support import need

MARKUP = """"'></title></textarea><img src=x onerror=alert(1)><script>alert(1)</script>{{7*7}}"""
PATIENCE = 60_000

_OFFLINE = [
    *("--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-pings"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture(scope="module")
def browser():
    """For one module only: while it is open, its event loop is in the way of any other."""
    program = need("chromium")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_OFFLINE)


@contextmanager
def tab(browser, **options):
    """A page that fails its test on a script's error, a dialog, or anything that its security policy refuses."""
    page, faults = browser.new_page(**options), []
    page.set_default_timeout(PATIENCE)
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog), dialog.dismiss()))
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    try:
        yield page
    finally:
        page.close()
    assert faults == []


@pytest.fixture
def page(browser):
    with tab(browser) as page:
        yield page


def assert_inert(page):
    assert page.locator("main img, body script").count() == 0


def assert_fits(page):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url
