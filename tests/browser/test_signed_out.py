"""A session that ends while a page is open loses nothing that was typed, and says so."""

from playwright.sync_api import expect

from tests.browser.test_user_page import URL, ann, button, enter, field, saved, stored

__all__ = ["ann"]


def expire(page):
    page.context.clear_cookies(name="bitsift_session")


def sign_in(page, site):
    page.get_by_label("Name").fill("admin")
    page.get_by_label("Password").fill(site.password)
    button(page, "Sign in").click()
    expect(button(page, "Sign out")).to_be_visible()


def sign_in_beside(page, site):
    expect(page.locator("#toast")).to_contain_text("You are signed out")
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Sign in, in a new tab").click()
    sign_in(opened.value, site)
    opened.value.close()


def test_a_users_edits_wait_on_their_page(ann, site):
    page, before = ann, stored(site)
    expire(page)
    with page.expect_response(f"**{URL}"):
        enter(page, "spend", "6")
    enter(page, "Tag", "dd")
    expect(field(page, "Tag")).to_have_value("dd")
    expect(field(page, "spend")).to_have_value("6")
    sign_in_beside(page, site)
    assert stored(site) == before

    with page.expect_event("dialog") as asked:
        page.once("dialog", lambda dialog: dialog.dismiss())
        page.get_by_role("link", name="Segments", exact=True).click(no_wait_after=True)
    assert asked.value.type == "beforeunload"
    button(page, "Save spend").click()
    button(page, "Add tag").click()
    saved(page)
    expect(page.locator("#toast")).to_be_hidden()
    assert (stored(site)[0], stored(site)[1]["spend"]) == (["aa", "bb", "cc", "dd"], "6")


def test_a_paste_the_builder_and_a_plain_form(ann, site):
    page = ann
    page.goto("/tags/")
    button(page, "New tag").click()
    field(page, "Tag").fill("optout")
    page.get_by_label("IDs, one a line").fill("ann\nbob")
    expire(page)
    button(page, "Continue").click()
    sign_in_beside(page, site)
    button(page, "Continue").click()
    button(page, "Add the tag").click()
    expect(page.get_by_text("Users added: 2.")).to_be_visible()

    page.goto("/builder/?q=spend >= 1")
    expect(page.locator(".spread > *").first).to_be_visible()
    expire(page)
    page.get_by_label("Number").fill("6")
    sign_in_beside(page, site)
    button(page, "Try again").click()
    expect(page.get_by_label("As text")).to_have_value("spend >= 6")

    page.goto("/users/erase/?id=bob")
    expire(page)
    button(page, "Continue").click()
    expect(page.get_by_role("alert")).to_contain_text("was not saved")
    sign_in(page, site)
    expect(page.get_by_role("heading", name="Erase users")).to_be_visible()
