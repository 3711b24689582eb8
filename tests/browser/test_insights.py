import re

import pytest
from playwright.sync_api import expect


@pytest.fixture
def builder(admin_page, site):
    site.api("POST", "/users", {"users": [{"id": 7, "attributes": {"age": 31, "city": "Paris"}}]})
    for name, members in {
        "vip": range(300),
        "paid": range(60, 400),
        "new": range(250, 999),
    }.items():
        site.api("POST", f"/tags/{name}/members", {"add": list(members)})
    admin_page.goto("/builder/")
    admin_page.get_by_label("As text").fill("vip")
    expect(admin_page.locator("#count")).to_have_text("300")
    return admin_page


def tab(page, name):
    page.get_by_role("navigation", name="Views of this audience").get_by_text(name).click()


def test_profile_overlap_and_why(builder):
    tab(builder, "Profile")
    builder.get_by_label("Break down by").select_option("city")
    expect(builder.locator("#breakdown")).to_contain_text("Paris")
    builder.get_by_label("Search tags and values").fill("pai")
    expect(builder.locator("#under")).to_contain_text("None.")
    builder.reload()
    expect(builder.get_by_label("Break down by")).to_have_value("attribute:city")
    builder.locator("#over").get_by_role("link", name="paid").press("Enter")
    expect(builder.locator("#count")).to_have_text("240")

    tab(builder, "Why")
    builder.get_by_label("User ID").fill("7")
    builder.get_by_role("button", name="Explain").click()
    expect(builder.locator("#verdict")).to_contain_text("“7” is not in this audience")
    expect(builder.locator("#line-1")).to_contain_text("Edited the users of “vip”")
    expect(builder.locator("#line-2").get_by_role("img", name="Not met")).to_be_visible()

    tab(builder, "Overlap")
    builder.get_by_label("Compare with").fill("ne")
    expect(builder.locator("#offers a")).to_have_count(1)
    builder.locator("#offers a").click()
    builder.get_by_label("Compare with").fill("age > 30")
    builder.get_by_role("button", name="Add").click()
    expect(builder.locator("#regions tr")).to_have_count(8)
    builder.locator(".venn .AB text").click()
    expect(builder.get_by_label("As text")).to_have_value("vip AND paid AND new AND NOT age > 30")
    expect(builder.locator("#count")).to_have_text("50")


def exported(page, button, *choices):
    page.get_by_role("button", name=button, exact=True).click()
    for choice in choices:
        page.get_by_role("dialog").get_by_label(choice).check()
    with page.expect_download() as download:
        page.get_by_role("dialog").get_by_role("button", name="Export").click()
    return download.value.path().read_text("utf-8-sig").split()[1:]


def test_a_campaign_from_the_builder_to_its_outcome(builder, site):
    builder.get_by_role("button", name="Save as segment").click()
    builder.get_by_label("Name", exact=True).fill("Best")
    builder.get_by_role("button", name="Save", exact=True).click()
    expect(builder.get_by_role("heading", name="Best")).to_be_visible()
    segment = builder.url
    tab(builder, "Profile")
    expect(builder.get_by_role("link", name="new", exact=True)).to_be_visible()
    builder.goto(segment)
    assert len(exported(builder, "Export")) == 300

    builder.goto(segment)
    builder.get_by_role("button", name="Snapshot").click()
    dialog = builder.get_by_role("dialog")
    expect(dialog).to_contain_text("300 users to draw from")
    dialog.get_by_label("Name").fill("May push")
    dialog.get_by_label("How many users").fill("250")
    dialog.get_by_label("Holdout").fill("100")
    dialog.get_by_role("button", name="Take snapshot").click()
    expect(dialog.get_by_role("alert")).to_contain_text("350 users were asked for")
    dialog.get_by_label("How many users").fill("200")
    dialog.get_by_role("button", name="Take snapshot").click()
    expect(builder.locator("#held .figure")).to_have_text("100")

    sent = exported(builder, "Export the audience")
    assert len(sent) == 200
    site.api("POST", "/events/purchase", {"events": [{"user": user} for user in sent[:50]]})

    newcomers = [{"id": user, "add_tags": ["vip", "paid"]} for user in ("ann", "bob", "cy")]
    site.api("POST", "/users", {"users": newcomers})
    site.api("POST", "/tags/out/members", {"add": ["bob"]})
    site.api("PATCH", "/tags/out", {"suppress": True})
    builder.goto(segment)
    builder.get_by_role("button", name="Export", exact=True).click()
    expect(dialog.get_by_role("row", name="Entered since")).to_have_text(re.compile(r"3\s*1\s*2"))
    dialog.get_by_role("button", name="Cancel").click()
    assert exported(builder, "Export", "Entered since") == ["ann", "cy"]

    builder.get_by_role("link", name="Segments", exact=True).click()
    builder.get_by_role("link", name="Snapshots").click()
    builder.get_by_role("link", name="May push").click()
    builder.get_by_role("link", name="Did purchase").click()
    expect(builder.locator("#outcome")).to_contain_text("+25.00")
    expect(builder.locator("#finding")).to_contain_text("About 50 more")
