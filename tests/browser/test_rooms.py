"""A room's page and big screen follow its events with no reload."""

from playwright.sync_api import expect

from tests.leaderboard.helpers import gift, leave

NEWS = "**/news/*"


def post(site, *events):
    assert site.api("POST", "/rooms/show/events", {"events": events})["accepted"] == len(events)


def open_room(page, site):
    post(site, *(gift(n, f"u{n}", 100 - n) for n in range(60)))
    page.goto("/rooms/")
    page.get_by_role("link", name="show").click()
    expect(page.locator(".podium bdi")).to_have_text(["u0", "u1", "u2"])
    page.evaluate("window.neverReloaded = true")


def test_a_gift_reorders_the_open_page_and_disturbs_nothing(admin_page, site):
    page = admin_page
    open_room(page, site)
    with page.expect_response(NEWS) as quiet:
        page.get_by_label("Find a viewer").press_sequentially("u4")
    assert quiet.value.status == 204
    page.evaluate("scrollTo(0, 900)")

    post(site, gift("big", "u40", 500, name="Big spender"))

    expect(page.locator(".podium bdi")).to_have_text(["Big spender", "u0", "u1"])
    expect(page.locator(".podium .move").first).to_have_text("▲40")
    assert page.evaluate("[window.neverReloaded, scrollY]") == [True, 900]
    page.keyboard.type("0\n")
    expect(page.get_by_label("Viewer found")).to_contain_text("In the lead")

    page.get_by_role("button", name="Gifts").click()
    page.get_by_role("radio", name="big").check()
    page.get_by_role("button", name="Refund").click()
    expect(page.get_by_label("Viewer found")).to_contain_text("1 behind rank 40")


def test_a_lost_connection_is_shown_and_recovers(admin_page, site):
    page = admin_page
    open_room(page, site)
    page.route(NEWS, lambda route: route.abort())
    expect(page.get_by_text("Reconnecting")).to_be_visible()
    post(site, gift("big", "u9", 500))
    page.unroute(NEWS)
    expect(page.locator(".podium bdi").first).to_have_text("u9")
    expect(page.get_by_text("Reconnecting")).to_be_hidden()
    expect(page.locator("#toast")).to_be_hidden()
    page.errors[:] = [e for e in page.errors if "ERR_FAILED" not in e and "sendError" not in e]


def test_a_hidden_tab_stops_asking(admin_page, site):
    page = admin_page
    page.clock.install()
    open_room(page, site)
    # Headless tabs are never hidden, so the page is told that it is.
    show = """shown => {
        Object.defineProperty(document, "hidden", {value: !shown, configurable: true});
        window.asked = 0;
        document.getElementById("poll").addEventListener("poll", () => window.asked++);
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    page.evaluate(show, False)
    post(site, gift("big", "u9", 500))
    expect(page.locator("#poll.htmx-request")).to_have_count(0)
    page.clock.run_for(60_000)
    assert page.evaluate("window.asked") == 0
    page.evaluate(show, True)
    expect(page.locator(".podium bdi").first).to_have_text("u9")


def test_the_big_screen_follows_the_room_until_it_is_revoked(admin_page, site):
    page = admin_page
    open_room(page, site)
    page.get_by_role("button", name="Big screen").click()
    page.get_by_role("button", name="Make a link").click()
    wall = page.context.browser.new_page()
    wall.goto(page.locator("#screen-link").inner_text() + "?top=2")
    post(site, gift("big", "u9", 500, name="Nine"))
    expect(wall.locator("bdi")).to_have_text(["Nine", "•••0"])
    page.get_by_role("button", name="Revoke").click()
    expect(wall.get_by_text("This link no longer works")).to_be_visible()


def test_an_overlay_fits_any_number_of_rows_and_stays_clear_once_revoked(admin_page, site):
    page = admin_page
    post(site, *(gift(n, f"u{n}", 200 - n, name="W" * 100) for n in range(100)), leave("u4", 1))
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto("/rooms/")
    page.get_by_role("link", name="show").click()
    page.get_by_role("link", name="Everyone").click()
    badge = page.get_by_text("offline").bounding_box()
    assert badge["x"] + badge["width"] < page.locator(".ranks td.given").first.bounding_box()["x"]

    page.goto("/boards/givers/share/?period=all")
    page.get_by_role("button", name="Make a link").click()
    wall = page.context.browser.new_page()
    for top, width, height in ((30, 400, 700), (100, 1920, 1080), (30, 1280, 720)):
        wall.set_viewport_size({"width": width, "height": height})
        wall.goto(page.locator("#screen-link").inner_text() + f"?overlay&top={top}")
        expect(wall.locator("li").nth(top - 1)).to_be_in_viewport(ratio=1)
        assert wall.evaluate("document.documentElement.scrollHeight") == height
    post(site, gift("big", "u9", 500, 1, name="Nine"))
    expect(wall.locator("bdi").first).to_have_text("Nine")
    page.get_by_role("button", name="Revoke").click()
    expect(wall.locator("p.unseen")).to_be_attached()
    expect(wall.locator("body")).to_have_css("background-color", "rgba(0, 0, 0, 0)")


def test_the_demo_room_plays(admin_page, site):
    page = admin_page
    site.run("demo", "--users", 2000)
    page.goto("/rooms/")
    page.get_by_role("link", name="Friday night live").click()
    total = page.locator(".stats dd").nth(2)
    before = total.inner_text()
    page.get_by_role("button", name="Play").click()
    expect(total).not_to_have_text(before)
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_role("button", name="Play")).to_be_visible()
