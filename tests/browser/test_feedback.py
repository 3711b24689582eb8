"""Where the focus goes, what is read out, and how waiting and failing show."""

import re

import pytest
from playwright.sync_api import expect

BAR = "getComputedStyle(document.body, '::before')"
BUSY = f"() => {BAR}.content !== 'none' && {BAR}.opacity === '1'"


@pytest.fixture
def tagged(admin_page, site):
    for name, members in {"vip": [1, 2, 3], "paid": [2, 3], "new": [3, 4]}.items():
        site.api("POST", f"/tags/{name}/members", {"add": members})
    return admin_page


def test_the_builder_by_keyboard(tagged):
    page, keys = tagged, tagged.keyboard
    text, focus = page.get_by_label("As text"), page.locator(":focus")
    page.goto("/builder/?q=vip AND paid")
    keys.press("Tab")
    expect(page.get_by_role("link", name="Skip to the content")).to_be_in_viewport()
    keys.press("Enter")
    keys.press("Tab")
    expect(focus).to_have_text("Start again")

    page.get_by_role("button", name="+ Condition").press("Enter")
    expect(page.locator(".menu input")).to_be_focused()
    keys.type("new")
    expect(page.locator("#announce")).to_have_text("Found: 1")
    keys.press("Enter")
    expect(page.locator("#announce")).to_have_text("1 user")
    expect(focus).to_have_text("+ Condition")

    page.get_by_role("button", name="Move up").last.press("Enter")
    expect(text).to_have_value("vip AND new AND paid")
    expect(page.locator(".condition:focus-within")).to_contain_text("new")
    page.get_by_role("button", name="Remove").nth(1).press("Enter")
    expect(page.locator("#announce")).to_have_text("2 users")
    expect(page.locator(".condition:focus-within")).to_contain_text("paid")


def test_a_slow_request_shows_and_its_count_is_read_out(tagged):
    page, held = tagged, []
    page.goto("/tags/")
    assert not page.evaluate(BUSY)
    page.route("**/tags/?*", lambda route: held.append(route), times=1)
    page.get_by_label("Search tags").fill("p")
    expect(page.locator("#announce")).to_have_text("Working…")
    assert page.evaluate(BUSY)
    held[0].continue_()
    expect(page.locator("#announce")).to_have_text("Found: 2")
    assert not page.evaluate(BUSY)
    page.get_by_label("Search tags").fill("zz")
    expect(page.locator("#announce")).to_have_text("No tag has that name.")

    page.goto("/users/erase/?id=1")
    page.route("**/users/erase/", lambda route: held.append(route))
    post_and_stop = """async (form) => {
        const busy = () => new Promise((tell) => {
            setTimeout(() => tell("busy" in document.documentElement.dataset), 500);
        });
        form.requestSubmit();
        const waiting = await busy();
        stop();
        return [waiting, await busy()];
    }"""
    assert page.locator("main form").evaluate(post_and_stop) == [True, False]


def test_a_dialog_starts_safely_and_shows_a_failure(tagged):
    page = tagged
    page.goto("/tags/")
    page.get_by_role("link", name="vip").click()
    page.get_by_role("button", name="Delete").press("Enter")
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_role("heading")).to_be_focused()
    page.route("**/delete/", lambda route: route.abort())
    dialog.get_by_role("button", name="Delete").click()
    expect(dialog.get_by_role("alert")).to_contain_text("not answering")
    page.errors[:] = [e for e in page.errors if "ERR_FAILED" not in e and "sendError" not in e]


def test_the_browser_chooses_the_language_and_the_switch_keeps_the_query(tagged, site):
    chinese = tagged.context.browser.new_context(
        base_url=site.url, locale="zh-CN", storage_state=tagged.context.storage_state()
    )
    page = chinese.new_page()
    page.goto("/builder/")
    expect(page.locator("html")).to_have_attribute("lang", "zh-hans")
    page.locator("#text").fill("paid")
    expect(page).to_have_url(re.compile("q=paid"))
    page.get_by_role("button", name="English").click()
    expect(page.get_by_label("As text")).to_have_value("paid")
    page.get_by_role("button", name="简体中文").click()
    expect(page.locator("html")).to_have_attribute("lang", "zh-hans")
