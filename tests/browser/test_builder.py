import pytest
from playwright.sync_api import expect


@pytest.fixture
def builder(admin_page, site):
    site.api("POST", "/tags/vip/members", {"add": list(range(120))})
    site.api("POST", "/tags/paid/members", {"add": [1, 2, 500]})
    admin_page.goto("/builder/")
    return admin_page


def test_text_clicks_and_the_url_stay_in_step(builder):
    text, count = builder.get_by_label("As text"), builder.locator("#count")
    text.fill("vip and paid")
    expect(count).to_have_text("2")
    builder.get_by_role("button", name="Any of").click()
    expect(count).to_have_text("121")
    expect(text).to_have_value("vip OR paid")
    builder.reload()
    expect(count).to_have_text("121")
    builder.go_back()
    expect(count).to_have_text("2")


def test_a_slow_answer_never_overwrites_a_newer_one(builder):
    held = []
    builder.route("**/builder/", lambda route: held.append(route), times=1)
    with builder.expect_request("**/builder/"):
        builder.get_by_label("As text").fill("vip")
    builder.get_by_label("As text").fill("paid")
    expect(builder.locator("#count")).to_have_text("3")
    held[0].continue_()
    builder.get_by_role("button", name="Copy page").click()
    expect(builder.locator("#toast")).to_be_visible()
    assert builder.evaluate("navigator.clipboard.readText()") == "1\n2\n500"
    assert held[0].request.failure


def test_ids_page_and_a_dialog_exports(builder):
    builder.get_by_role("link", name="Next page").click()
    expect(builder.locator(".ids a").first).to_have_text("50")
    builder.get_by_role("button", name="Export").click()
    builder.get_by_role("checkbox", name="paid").check()
    with builder.expect_download() as download:
        builder.get_by_role("dialog").get_by_role("button", name="Export").click()
    lines = download.value.path().read_text("utf-8-sig").splitlines()
    assert lines[:3] == ["user_id,paid", "0,no", "1,yes"] and len(lines) == 122


def test_an_expired_sign_in_leaves_no_fragment(builder):
    builder.context.clear_cookies(name="bitsift_session")
    builder.get_by_label("As text").fill("vip")
    expect(builder.locator("#toast")).to_contain_text("You are signed out")
    expect(builder.get_by_label("As text")).to_have_value("vip")
    expect(builder.get_by_label("Password")).to_have_count(0)


@pytest.mark.parametrize("width", [1280, 800])
@pytest.mark.parametrize("table", ["", "&column=1"], ids=["ids", "table"])
def test_the_count_and_save_stay_in_view_beside_a_long_query(admin_page, site, width, table):
    page = admin_page
    site.api("POST", "/tags/vip/members", {"add": [1]})
    with site.database() as database:
        [(vip,)] = database.execute("SELECT id FROM tags_target WHERE key = 'vip'")
    page.set_viewport_size({"width": width, "height": 700})
    page.goto("/builder/?q=" + " OR ".join(["vip"] * 40) + table.replace("1", str(vip)))
    page.locator("#conditions .line").nth(30).scroll_into_view_if_needed()
    expect(page.locator("#result .figure")).to_be_in_viewport()
    expect(page.get_by_role("button", name="Save as segment")).to_be_in_viewport()
