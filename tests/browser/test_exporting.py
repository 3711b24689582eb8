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
    dialog.get_by_label("One ID a line").check()
    assert download(page, export) == ["ann"]
    expect(page).to_have_url(re.compile("/exports/3/"))
    assert site.run("export", "segment(Pro)", "--only", "entered") == "user_id"
