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
    expect(builder.locator("#under")).to_contain_text("Nothing differs")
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


def test_draw_with_a_holdout_export_and_compare(builder, site):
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

    builder.get_by_role("button", name="Export the audience").click()
    with builder.expect_download() as download:
        dialog.get_by_role("button", name="Export").click()
    sent = download.value.path().read_text("utf-8-sig").split()[1:]
    assert len(sent) == 200
    site.api("POST", "/events/purchase", {"events": [{"user": user} for user in sent[:50]]})

    builder.get_by_role("link", name="Segments", exact=True).click()
    builder.get_by_role("link", name="Snapshots").click()
    builder.get_by_role("link", name="May push").click()
    builder.get_by_role("link", name="Did purchase").click()
    expect(builder.locator("#outcome")).to_contain_text("+25.00")
    expect(builder.locator("#finding")).to_contain_text("About 50 more")
