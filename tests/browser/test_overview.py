from playwright.sync_api import expect


def test_from_the_overview_by_a_starter_and_by_the_keyboard(admin_page, site):
    site.api("POST", "/tags/vip/members", {"add": [1, 2, "a/b"]})
    page = admin_page
    page.goto("/")
    page.get_by_role("link", name="Who has “vip”?").click()
    expect(page.locator("#count")).to_have_text("3")

    page.locator("h1").click()
    page.keyboard.press("/")
    page.keyboard.type("a/b")
    expect(page.locator(".finder").get_by_role("link")).to_contain_text("a/b")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="User a/b")).to_be_visible()
