"""Chromium on a real server. Any console error, such as a policy violation, fails the test."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests import programs
from tests.site import Site

expect.set_options(timeout=30_000)
FLAGS = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture
def site(tmp_path):
    programs.require("browser tests", *programs.CHROMIUM)
    with Site(tmp_path).serving() as running:
        yield running
    assert "Traceback" not in running.log.read_text()


@pytest.fixture
def page(site):
    """A new visitor's tab. It lasts one test, since Playwright's event loop upsets Django's ORM."""
    with sync_playwright() as playwright:
        chromium = programs.find(*programs.CHROMIUM)
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        context = browser.new_context(
            base_url=site.url,
            timezone_id="Europe/Paris",
            permissions=["clipboard-read", "clipboard-write"],
        )
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.errors = errors
        yield page
        browser.close()
    # htmx logs these two when a newer request cancels an older one, which is meant to happen.
    assert [e for e in errors if not e.startswith(("htmx:afterRequest", "htmx:sendAbort"))] == []


@pytest.fixture
def admin_page(page, site):
    """Signed in, with the time zone confirmed."""
    page.goto("/")
    page.get_by_label("Name").fill("admin")
    page.get_by_label("Password").fill(site.password)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("button", name="Confirm").click()
    expect(page.get_by_role("link", name="Segments", exact=True)).to_be_visible()
    return page
