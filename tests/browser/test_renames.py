"""What was recorded keeps its meaning after a rename, even when another tag takes the old name."""

import re

from playwright.sync_api import expect

from tests.browser.test_exporting import download
from tests.browser.test_user_page import button, enter


def test_an_export_a_snapshot_and_an_earlier_definition(admin_page, site):
    page, dialog = admin_page, admin_page.get_by_role("dialog")
    site.api("POST", "/tags/vip/members", {"add": [1, 2]})
    site.api("POST", "/tags/paid/members", {"add": [1, 2, 3]})
    site.run("export", "vip AND paid", "--column", "vip")
    site.api("POST", "/snapshots", {"name": "Draw", "query": "vip AND paid"})
    for query in ("vip AND paid", "paid"):
        site.api("PUT", "/segments/Best", {"query": query})
    page.goto("/tags/")
    page.get_by_role("link", name="vip").click()
    button(page, "Rename or describe").click()
    enter(page, "Name", "gold")
    expect(page.locator("h1").first).to_have_text("gold")
    site.api("POST", "/tags/vip/members", {"add": [3]})

    page.goto("/exports/1/")
    expect(page.locator("#export .chip")).to_have_text(["gold"])
    button(page, "Take it again").click()
    expect(dialog.get_by_role("region", name="Query")).to_have_text("gold AND paid")
    assert download(page, button(dialog, "Export")) == ["user_id,gold", "1,yes", "2,yes"]

    page.goto("/segments/snapshots/")
    page.get_by_role("link", name="Draw").click()
    page.get_by_role("link", name="gold AND paid").click()
    expect(page.locator("#count")).to_have_text("2")

    page.goto("/segments/1/")
    page.get_by_role("link", name="Restore…").click()
    expect(page.locator("#count")).to_have_text("2")
    button(page, "Save changes").click()
    button(dialog, "Save").click()
    page.wait_for_url(re.compile("/segments/1/"))
    assert site.api("GET", "/segments/Best")["query"] == "gold AND paid"

    site.api("DELETE", "/segments/Best")
    site.api("DELETE", "/tags/gold")
    page.goto("/exports/1/")
    expect(page.locator("#export .chip")).to_have_text(["vip (deleted or changed since)"])
    expect(button(page, "Take it again")).to_have_count(0)
