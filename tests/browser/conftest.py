"""Chromium on a real server. Any console error, such as a policy violation, fails the test.

Tests share the browser, each in a context of its own. Those that begin signed in also share a
server, whose data is put back before each.
"""

import shutil
import sqlite3

import pytest
from playwright.sync_api import expect, sync_playwright

from tests import programs
from tests.site import Site

expect.set_options(timeout=30_000)
FLAGS = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
FLAGS += ["--disable-gpu", "--disable-software-rasterizer"]  # Emulating a GPU is slower than none.


@pytest.fixture(scope="package")
def browser():
    """It ends with this folder's tests, since Playwright's event loop upsets Django's ORM."""
    chromium = programs.require("browser tests", *programs.CHROMIUM)
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        yield launched
        launched.close()


def new_context(browser, site):
    return browser.new_context(
        base_url=site.url,
        timezone_id="Europe/Paris",
        permissions=["clipboard-read", "clipboard-write"],
    )


class SharedServer:
    """A running site, and its state just after the admin has confirmed the time zone."""

    def __init__(self, site, browser):
        self.site, self._saved = site, sqlite3.connect(":memory:")
        with new_context(browser, site) as context:
            page = context.new_page()
            page.goto("/")
            page.get_by_label("Name").fill("admin")
            page.get_by_label("Password").fill(site.password)
            page.get_by_role("button", name="Sign in").click()
            page.get_by_role("button", name="Confirm").click()
            expect(page.get_by_role("link", name="Segments", exact=True)).to_be_visible()
            self.cookies = context.cookies()
        with site.database() as database:
            database.backup(self._saved)

    def reset(self):
        with self.site.database() as database:
            database.execute("DELETE FROM jobs_job")  # Whichever still runs then stops.
            busy = "SELECT 1 FROM django_tasks_database_dbtaskresult WHERE finished_at IS NULL"
            programs.wait_for(lambda: not database.execute(busy).fetchall())
            # The server remembers boards by their room's number, so no number comes twice.
            rooms = "FROM sqlite_sequence WHERE name = 'leaderboard_room'"
            last_room = database.execute(f"SELECT * {rooms}").fetchall()
            self._saved.backup(database)
            database.execute(f"DELETE {rooms}")
            database.executemany("INSERT INTO sqlite_sequence VALUES (?, ?)", last_room)
            database.execute("UPDATE jobs_worker SET beat_at = datetime()")
        for name in ("exports", "uploads"):
            shutil.rmtree(self.site.folder / "data" / name, ignore_errors=True)
        self.site.log.write_text("")


@pytest.fixture(scope="package")
def shared_server(browser, tmp_path_factory):
    with Site(tmp_path_factory.mktemp("browser")).migrated().serving() as running:
        yield SharedServer(running, browser)


@pytest.fixture
def site(request, browser, tmp_path):
    """For a test without `admin_page`, a server on its first start."""
    if "admin_page" in request.fixturenames:
        shared = request.getfixturevalue("shared_server")
        shared.reset()
        yield (running := shared.site)
    else:
        with Site(tmp_path).serving() as running:
            yield running
    assert "Traceback" not in running.log.read_text()


@pytest.fixture
def page(browser, site):
    """A new visitor's tab."""
    with new_context(browser, site) as context:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.errors = errors
        yield page
    for opened in browser.contexts:
        opened.close()
    # htmx logs these two when a newer request cancels an older one, which is meant to happen.
    assert [e for e in errors if not e.startswith(("htmx:afterRequest", "htmx:sendAbort"))] == []


@pytest.fixture
def admin_page(page, shared_server):
    """Signed in, with the time zone confirmed. The tab is still blank."""
    page.context.add_cookies(shared_server.cookies)
    return page
