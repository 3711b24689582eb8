"""Every page passes axe-core in both themes, and fits a phone in both languages.

With TEST_PICTURES set to a folder, each is also photographed there.
"""

import contextlib
import os
import re
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from axe_playwright_python.base import AXE_SCRIPT
from django.urls import resolve
from playwright.sync_api import expect

from tests.config.test_rules import PAGES

DESK, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}
# Any other route fails the test until the tour visits it.
NOT_PAGES = {
    # For programs, and files.
    *("healthz", "api/v1/", "api/v1/openapi.json", "admin/jsi18n/", "admin/autocomplete/"),
    *("exports/<int:pk>/download/", "import/<slug:key>/rejected/"),
    "boards/hosts/file/",
    # Parts of pages.
    "boards/<ranks:ranks>/news/",
    *("builder/pick/", "budget/", "suggest/", "exports/columns/", "rooms/<int:pk>/news/"),
    *("attributes/<int:pk>/histogram/", "exports/blanks/", "builder/pick/filter/"),
    *("builder/complete/", "schedule/", "deliveries/<int:pk>/preview/"),
    *("segments/<int:pk>/deliveries/", "sources/<int:pk>/runs/", "deliveries/<int:pk>/runs/"),
    # These lead elsewhere.
    *("language/", "sign-out/", "segments/<int:pk>/duplicate/", "rooms/<int:pk>/play/"),
    *("segments/<int:pk>/pin/", "sources/<int:pk>/options/"),
    *("import/<slug:key>/discard/", "import/<slug:key>/cancel/", "admin/logout/"),
    *("admin/r/<path:content_type_id>/<path:object_id>/", "admin/(?P<url>.*)"),
    *(f"admin/tags/{model}/<path:object_id>/" for model in ("segment", "export")),
    *("sign-in/company/", "sign-in/company/callback/"),  # test_company.py looks at their page.
    # The same as sign-in/ and password/.
    *("admin/login/", "admin/password_change/"),
    # Nobody may open these.
    *(route for route, rule in PAGES.items() if not rule),
}
AXE = """async ({only, without}) => {
    // A change of theme reaches scripts with the next frame, and fades some colours.
    await new Promise(requestAnimationFrame);
    for (const fade of document.getAnimations()) if (fade instanceof CSSTransition) fade.finish();
    const rules = Object.fromEntries(without.map((rule) => [rule, {enabled: false}]));
    const options = {resultTypes: ["violations"], preload: false, rules};
    const {violations} = await axe.run(only ? {...options, runOnly: only} : options);
    return violations
        .filter(({impact}) => impact === "serious" || impact === "critical")
        .map(({id, nodes}) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
}"""
SIDEWAYS = """() => [document.documentElement, ...document.querySelectorAll("dialog[open]")]
    .some((box) => box.scrollWidth > box.clientWidth)"""
SCROLLERS = """() => [...document.querySelectorAll("body :not(nav)")].some((box) =>
    box.scrollWidth > box.clientWidth && /auto|scroll/.test(getComputedStyle(box).overflowX))"""
QUERY = (
    'vip AND plan IN (Monthly, Yearly) AND NOT segment("Win back")'
    " AND (age BETWEEN 18 AND 40 OR signup > today-30) AND days(login, last 30 days) >= 3"
)


def asking(path, **fields):
    return f"{path}?{urlencode(fields, doseq=True)}"


class Tour:
    """Looks at pages, and collects their faults so that one run lists them all."""

    def __init__(self, page, site):
        self.page, self.site = page, site
        self.faults, self.routes, self.urls, self.pictures = [], set(), {}, 0

    def look(self, name, *, url=None, without=(), again=False):
        """With `again`, the address alone shows the page, so it is also read in Chinese."""
        page, url = self.page, url or self.page.url
        self.settle()
        if not page.evaluate("'axe' in window"):
            page.evaluate(AXE_SCRIPT)
        self.axe(f"{name} light", None, without)
        self.photograph(f"{name} light")
        self.theme("dark")
        self.axe(f"{name} dark", ["color-contrast", "link-in-text-block"], without)
        self.photograph(f"{name} dark")
        self.theme("light")
        page.set_viewport_size(PHONE)
        if page.evaluate(SCROLLERS):
            self.axe(name, ["scrollable-region-focusable"], without)
        self.photograph(f"{name} phone")
        self.fits(name)
        page.set_viewport_size(DESK)
        if again:
            self.routes.add(re.sub(r"[$^]", "", resolve(urlsplit(url).path).route))
            self.urls[url] = name

    def theme(self, scheme):
        self.page.emulate_media(color_scheme=scheme)
        # The API's reference follows by script, which a busy browser tells a few frames later.
        lagging = "html:not(.dark-mode)" if scheme == "dark" else "html.dark-mode"
        expect(self.page.locator(f"{lagging} #swagger-ui")).to_have_count(0)

    def settle(self):
        expect(self.page.locator("html[data-busy]")).to_have_count(0)

    def axe(self, name, only, without):
        found = self.page.evaluate(AXE, {"only": only, "without": list(without)})
        self.faults += [f"{name}: {fault}" for fault in found]

    def fits(self, name):
        if self.page.evaluate(SIDEWAYS):
            self.faults.append(f"{name}: scrolls sideways on a phone")

    def photograph(self, name):
        if folder := os.environ.get("TEST_PICTURES"):
            self.pictures += 1
            file = Path(folder) / f"{self.pictures:03} {re.sub(r'[^ a-zA-Z0-9]', '-', name)}.png"
            self.page.screenshot(path=file, caret="initial")

    def visit(self, *urls):
        for url in urls:
            assert self.page.goto(url).ok, url
            self.look(url[:50], again=True)

    def follow(self, name, *, start=None):
        if start:
            self.page.goto(start)
        with self.page.expect_navigation() as navigation:
            self.page.get_by_role("link", name=name, exact=True).last.click()
        assert navigation.value.ok, name
        self.look(name, again=True)

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).last.click()

    @contextlib.contextmanager
    def dialog(self, name):
        """Opened and closed by keyboard, after which the focus is back on its button."""
        button = self.page.get_by_role("button", name=name, exact=True).last
        url = button.get_attribute("hx-get")
        button.press("Enter")
        expect(self.page.locator("dialog[open] :focus")).to_be_visible()
        self.look(f"dialog {name}", url=url, again=True)
        yield self.page.get_by_role("dialog")
        self.page.keyboard.press("Escape")
        expect(self.page.locator(":focus")).to_have_attribute("hx-get", url)

    def dialogs(self, *names):
        for name in names:
            with self.dialog(name):
                pass

    def refused(self, url, status, heading):
        assert self.page.goto(url).status == status
        expect(self.page.get_by_role("heading", level=1)).to_have_text(heading)
        self.look(f"error {status}")
        self.expect_status(status)

    def expect_status(self, status):
        """Chromium logs the status of an error page."""
        logged = self.page.errors.pop()
        assert f"responded with a status of {status}" in logged

    def sql(self, statement, *values):
        with self.site.database() as database:
            return database.execute(statement, values).lastrowid

    def job(self, function, state, error=""):
        """One that stays as it is. A real one would be over before it was seen."""
        return self.sql(
            "INSERT INTO jobs_job (function, state, error, arguments, attempts, progress, result,"
            " created_at, beat_at, lane)"
            " VALUES (?, ?, ?, ?, 1, 0.4, '{}', datetime(), '2999-01-01', '')",
            *(function, state, error, '{"number": 1}'),
        )


def sign_in(tour, name, password):
    tour.page.get_by_label("Name").fill(name)
    tour.page.get_by_label("Password").fill(password)
    with tour.page.expect_navigation():
        tour.press("Sign in")


def first_start(tour):
    tour.visit("/sign-in/")
    for _ in range(5):
        sign_in(tour, "stranger", "wrong")
    tour.look("locked out")
    tour.expect_status(429)
    tour.page.goto("/sign-in/")
    sign_in(tour, "admin", "wrong")
    tour.look("wrong password")
    sign_in(tour, "admin", tour.site.password)
    tour.look("time zone", again=True)
    with tour.page.expect_navigation():
        tour.press("Confirm")
    tour.look("welcome")
    for url in ("/segments/", "/activity/", "/rooms/", "/users/", "/manage/tokens/"):
        tour.page.goto(url)
        tour.look(f"empty {url}")


def audiences(tour):
    page = tour.page
    tour.visit("/search/?find=v", "/")
    page.keyboard.press("/")
    page.keyboard.type("vi")
    expect(page.locator(".finder").get_by_role("link").first).to_be_visible()
    tour.look("finder")
    tour.visit(asking("/builder/", q="vip AND (paid"), asking("/builder/", q=QUERY))
    page.get_by_text("Gift budget").click()
    tour.press("+ Condition")
    expect(page.locator(".menu:visible").get_by_role("button", name="churned")).to_be_visible()
    tour.look("picker")
    page.keyboard.press("Escape")
    tour.dialogs("Tag", "Snapshot", "Columns")
    with tour.dialog("Save as segment") as dialog:
        dialog.get_by_label("Name").fill("Win back")
        tour.press("Save")
        expect(dialog.get_by_role("alert")).to_be_visible()
        tour.look("dialog with an error")
    tour.visit(
        asking("/builder/profile/", q="vip"),
        asking("/builder/overlap/", q="vip", **{"with": ["active", "gaming"]}),
        asking("/builder/why/", q=QUERY, id=1),
        "/segments/",
    )
    tour.follow("Win back")
    tour.dialogs("Delete", "Export", "Columns")
    segment = page.url
    tour.visit(
        f"{segment}profile/",
        asking(f"{segment}overlap/", **{"with": ["vip", "gaming", "music"]}),
        f"{segment}why/",
    )
    page.goto(segment)
    tour.press("Export")
    with page.expect_download():
        page.get_by_role("dialog").get_by_role("button", name="Export").click()
    tour.look("export", again=True)
    tour.visit("/exports/")
    tour.site.api("POST", "/snapshots", {"name": "Spring", "query": "active", "holdout": 500})
    tour.visit("/segments/snapshots/")
    page.get_by_role("link", name="Spring").click()
    tour.visit(asking(page.url, outcome="paid", column="1 2 3"))
    tour.dialogs("Columns")


def catalogue(tour):
    page = tour.page
    tour.visit("/tags/")
    tour.dialogs("New tag")
    tour.follow("vip")
    tour.dialogs("Add or remove users", "Suppress", "Rename or describe", "Convert", "Delete")
    tour.visit("/attributes/")
    tour.follow("country")
    tour.dialogs("Make private")
    tour.follow("age", start="/attributes/")
    tour.visit("/activity/")
    tour.follow("login")
    tour.dialogs("Credit a day")
    tour.visit(*(asking(page.url, view=view) for view in ("new", "retention")))
    tour.follow("purchase", start="/activity/")
    tour.visit(asking(page.url, view="totals", split="category"), asking(page.url, view="rfm"))
    tour.visit("/activity/funnel/?step=cart&step=purchase")
    tour.refused("/users/?id=nobody", 404, "User nobody")
    tour.visit("/users/", "/users/?id=1")
    tour.dialogs("Credit a day")
    tour.visit("/users/erase/?id=1")


def sending(tour):
    key = tour.site.run("token", "shop", "--role", "app")
    sent = [{"event": "refund", "userId": 1, "properties": {"n": n, "old": 1}} for n in (1, "x")]
    tour.page.request.post("/v1/track", data={"batch": [*sent, {}], "writeKey": key})
    tour.follow("shop", start="/manage/tokens/")
    tour.site.run("property", "refund", "old", "delete")
    tour.follow("refund", start="/activity/")
    tour.dialogs("Set expiry", "Make private", "Delete “n”", "Accept again")


def imports(tour):
    page = tour.page
    tour.visit("/import/")
    rows = b"user_id,beta,city,score\n1,yes,Paris,3\n2,no,Lyon,4.5\n,yes,Nice,1\n"
    page.get_by_label("File").set_input_files(
        {"name": "people.csv", "mimeType": "text/csv", "buffer": rows}
    )
    tour.press("Upload and preview")
    expect(page.get_by_role("alert")).to_be_visible()
    tour.look("preview with an error")
    page.get_by_label("Leave out bad rows").check()
    expect(page.get_by_role("button", name="Import 2 users")).to_be_visible()
    tour.look("preview")
    tour.press("Import 2 users")
    expect(page.get_by_role("link", name="Undo…")).to_be_visible()
    tour.look("import result", again=True)
    page.goto("/import/")
    page.get_by_label("File").set_input_files(
        {"name": "more.csv", "mimeType": "text/csv", "buffer": rows}
    )
    with page.expect_navigation():
        tour.press("Upload and preview")
    tour.urls[page.url] = "preview"
    tour.site.api("POST", "/tags/beta/members", {"add": [3]})
    tour.visit("/history/api/", "/history/")
    tour.dialogs("Undo")


def owning(tour):
    tour.follow("Win back", start="/segments/")
    tour.dialogs("Owner and lock")
    tour.visit("/segments/?show=unused")


def rooms(tour):
    page = tour.page
    tour.visit("/rooms/")
    tour.follow("Friday night live")
    tour.dialogs("Save as tag", "Export", "Host", "Timeout", "Finalise", "Delete")
    with tour.dialog("Big screen"):
        tour.press("Make a link")
        screen = page.locator("#screen-link").inner_text()
        tour.look("link to the big screen")
    tour.visit(page.locator(".podium a").last.evaluate("link => link.href"))
    tour.dialogs("Gifts", "Hide")
    tour.press("Hide")
    with page.expect_navigation():
        page.get_by_role("dialog").get_by_role("button", name="Hide").click()
    tour.dialogs("Hidden viewers")
    tour.visit(screen, "/boards/", "/boards/hosts/?period=all")
    tour.follow("Mei Sings")
    page.goto("/boards/")
    tour.follow("Earlier")
    tour.dialogs("Save as tag", "Export", "Big screen", "Finalise")
    tour.press("Finalise")
    with page.expect_navigation():
        page.get_by_role("dialog").get_by_role("button", name="Finalise").click()
    late = {"type": "gift", "id": "late", "user": 1, "amount": 520}
    late["at"] = page.get_by_label("A day in the period").input_value()
    tour.site.api("POST", "/rooms/late/events", {"events": [late]})
    tour.visit(page.url)


def managing(tour):
    tour.job("demo", "running")
    failed = tour.job("undo", "failed", "The disk is full.")
    tour.visit("/demo/", f"/history/undoing/{failed}/", "/manage/")
    tour.visit("/manage/accounts/")
    tour.dialogs("Change role", "Reset password", "Deactivate")
    with tour.dialog("Add account") as dialog:
        dialog.get_by_label("Name").fill("mei")
        dialog.locator("[value=viewer]").check()
        tour.press("Add")
        password = tour.page.locator("#secret").inner_text()
        tour.look("new password")
    tour.visit("/manage/tokens/")
    tour.dialogs("New token", "Revoke")
    tour.visit("/manage/audit/", "/password/", "/start-empty/")
    return password


def third_parties(tour):
    page = tour.page
    tour.visit("/admin/", "/admin/tags/", "/admin/password_change/done/")
    for model in ("segment", "export"):
        tour.visit(f"/admin/tags/{model}/")
        tour.visit(*(f"/admin/tags/{model}/1/{view}/" for view in ("change", "history")))
    page.goto("/api/v1/docs")
    page.get_by_role("button", name="/count").first.click()
    expect(page.get_by_role("button", name="Try it out")).to_be_visible()
    # Swagger UI puts each route's link inside its button. Mending that means replacing its parts.
    tour.look("API reference", again=True, without=["nested-interactive"])


def runs(tour):
    site = tour.site
    site.run("connection", "drop", (site.folder / "drop").as_uri())
    (site.folder / "drop/a.csv").write_text("id,nickname\n1,a\n")
    site.api("PUT", "/sources/daily", {"connection": "drop", "path": "*.csv"})
    site.api("PUT", "/channels/email", {"cap": 2, "days": 7})
    body = {"segment": "Win back", "connection": "drop", "send": "all", "path": "out/{run}.csv"}
    site.api("PUT", "/deliveries/back", body | {"holdout": 20, "variants": {"a": 1, "b": 1}})
    site.run("run", "daily", "back")
    pages = {
        "manage/connections": "/ /new/ /1/edit/ /1/test/ /1/delete/",
        "manage/channels": "/new/ /1/",
        "sources": "/ /new/ /1/ /1/edit/ /1/reset/ /1/delete/",
        "deliveries": "/ /new/ /1/ /1/edit/ /1/result/ /1/why/?id=1 /1/delete/",
    }
    tour.visit(*(f"/{root}{page}" for root, some in pages.items() for page in some.split()))


def in_chinese(tour):
    """Dialogs are pages of their own here, as they are when their address is opened."""
    page = tour.page
    page.goto("/tags/")
    with page.expect_navigation():
        tour.press("简体中文")
    page.set_viewport_size(PHONE)
    for url, name in tour.urls.items():
        assert page.goto(url).ok, url
        tour.settle()
        assert not page.title().startswith("·"), f"{url} has no title"
        tour.fits(f"{name} in Chinese")
        tour.photograph(f"{name} Chinese")
    page.set_viewport_size(DESK)
    page.goto(asking("/builder/", q=QUERY))
    expect(page.locator("html")).to_have_attribute("lang", "zh-hans")
    tour.look("builder in Chinese")
    with page.expect_navigation():
        tour.press("English")


def errors(tour, viewer_password):
    tour.refused("/nowhere/", 404, "Not found")
    tour.refused("/admin/tags/segment/add/", 403, "Not allowed")
    assert "Traceback" not in tour.site.log.read_text()
    tour.sql("ALTER TABLE accounts_auditentry RENAME TO lost")
    tour.refused("/manage/audit/", 500, "Something went wrong")
    tour.sql("ALTER TABLE lost RENAME TO accounts_auditentry")
    tour.site.log.write_text("")  # Of the traceback that was just asked for.
    tour.page.context.clear_cookies()
    tour.refused("/nowhere/", 404, "Not found")
    tour.page.goto("/sign-in/")
    sign_in(tour, "mei", viewer_password)
    tour.refused("/manage/", 403, "Not allowed")


def test_every_page(page, site):
    tour = Tour(page, site)
    page.set_viewport_size(DESK)
    first_start(tour)
    site.run("demo", "--users", 20_000)
    for part in (audiences, catalogue, sending, imports, owning, rooms, runs, third_parties):
        part(tour)
    viewer_password = managing(tour)
    in_chinese(tour)
    errors(tour, viewer_password)
    assert not tour.faults, "\n".join(tour.faults)
    assert tour.routes == set(PAGES) - NOT_PAGES
