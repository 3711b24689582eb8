"""The export dialog under an impatient hand and a bad line."""

import re
from pathlib import Path

from playwright.sync_api import expect

NEW_EXPORT = re.compile("/exports/new/")


def download(page, button):
    with page.expect_download() as started:
        button.dblclick()
    return Path(started.value.path()).read_text("utf-8-sig").split()


def test_entrants_survive_enter_a_double_click_and_a_lost_answer(admin_page, site):
    page, dialog = admin_page, admin_page.get_by_role("dialog")
    site.api("POST", "/users", {"users": [{"id": 1, "add_tags": ["vip"]}]})
    site.api("PUT", "/segments/Pro", {"query": "vip"})
    site.run("export", "segment(Pro)")
    ann = {"id": "ann", "add_tags": ["vip"], "attributes": {"city": "Oslo"}}
    site.api("POST", "/users", {"users": [ann]})
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request.url))
    page.goto("/segments/1/")
    page.get_by_role("button", name="Export", exact=True).click()
    expect(dialog.get_by_role("region", name="Query")).to_have_text("vip")
    dialog.get_by_label("Entered since").check()

    search, export = dialog.get_by_role("searchbox"), dialog.get_by_role("button", name="Export")
    search.fill("ci")
    search.press("Enter")
    expect(dialog.get_by_label("vip")).to_have_count(0)
    for label in ("Entered since", "For spreadsheets", "city", "Split into"):
        dialog.get_by_label(label).press("Enter")
    assert posts == []

    held = []
    page.route("**/exports/columns/?*", lambda route: held.append(route))
    with page.expect_request("**/exports/columns/?*"):
        search.fill("vi")
    with page.expect_event("requestfailed"):  # Its answer would have taken the tick away.
        dialog.get_by_label("city").check()

    def lose_the_answer(route):
        route.fetch()
        route.abort()

    page.route(NEW_EXPORT, lose_the_answer, times=1)
    export.click()
    expect(page.locator("#toast")).to_be_visible()
    page.errors.clear()
    assert download(page, export) == ["user_id,city", "ann,Oslo"]
    expect(page).to_have_url(re.compile("/exports/2/"))

    page.get_by_role("button", name="Take it again").click()
    expect(dialog.get_by_label("city")).to_be_checked()
    dialog.get_by_text("Formats with only the IDs").click()
    dialog.get_by_label("One ID a line").check()
    assert download(page, export) == ["ann"]
    expect(page).to_have_url(re.compile("/exports/3/"))
    assert site.run("export", "segment(Pro)", "--only", "entered") == "user_id"


def test_a_look_uses_up_nobody_and_two_tabs_share_no_entrant(admin_page, site):
    site.api("POST", "/tags/vip/members", {"add": [1]})
    site.api("PUT", "/segments/Pro", {"query": "vip"})
    site.run("export", "segment(Pro)")
    site.api("POST", "/tags/vip/members", {"add": [2]})
    tabs = {who: admin_page.context.new_page() for who in ("look", "slow", "quick")}
    for who, tab in tabs.items():
        tab.goto("/segments/1/")
        tab.get_by_role("button", name="Export", exact=True).click()
        tab.get_by_label("Everyone" if who == "look" else "Entered since").check()
    look, slow, quick = tabs.values()

    def export(tab):
        return tab.get_by_role("dialog").get_by_role("button", name="Export")

    assert download(look, export(look)) == ["user_id", "1", "2"]
    held = []
    slow.route(NEW_EXPORT, lambda route: held.append(route))
    with slow.expect_request(NEW_EXPORT):
        export(slow).click()
    assert download(quick, export(quick)) == ["user_id", "2"]
    held.pop().continue_()
    expect(slow.locator(".figure")).to_have_text("0")
    slow.get_by_role("link", name="Open the last export that was sent").click()
    expect(slow).to_have_url(quick.url)
