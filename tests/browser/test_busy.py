"""Pages lose no edit when the server's backlog is full."""

from playwright.sync_api import expect

BUSY = "Bitsift is too busy to take this."


def refuse_once(page, url):
    answer = {"status": 429, "content_type": "text/plain", "body": BUSY}
    page.route(url, lambda route: route.fulfill(**answer), times=1)


def forget_refusal(page):
    assert any("429" in error for error in page.errors)
    page.errors[:] = [error for error in page.errors if "429" not in error]


def test_the_builder_says_so_and_tries_again(admin_page, site):
    page = admin_page
    site.api("POST", "/tags/vip/members", {"add": [1, 2]})
    site.api("POST", "/tags/paid/members", {"add": [3]})
    page.goto("/builder/?q=vip")
    refuse_once(page, "**/builder/")
    page.get_by_role("button", name="NOT", exact=True).last.click()
    expect(page.locator("#toast")).to_have_text(BUSY)
    expect(page.locator("#count")).to_be_hidden()
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#count")).to_have_text("1")
    forget_refusal(page)


def test_a_users_edit_is_sent_again(admin_page, site):
    page = admin_page
    site.api("POST", "/users", {"users": [{"id": "ann", "attributes": {"spend": 5}}]})
    page.goto("/users/?id=ann")
    refuse_once(page, "**/users/?id=ann")
    page.get_by_label("spend", exact=True).fill("6")
    page.get_by_label("spend", exact=True).press("Enter")
    expect(page.locator("#saving")).to_have_text("Saved.")
    assert site.api("GET", "/users/ann")["attributes"] == {"spend": "6"}
    forget_refusal(page)
