from playwright.sync_api import expect

from tests.browser.test_import import upload

ADDRESSES = {"1": "ann@example.com", "2": "bo@example.com", "3": "ANN@example.com"}


def test_people_are_suppressed_and_found_by_their_addresses(admin_page, site):
    page = admin_page
    users = [{"id": id, "attributes": {"email": email}} for id, email in ADDRESSES.items()]
    site.api("POST", "/users", {"users": users})
    site.api("POST", "/tags/optout/members", {"add": []})
    site.api("PATCH", "/tags/optout", {"suppress": True})

    upload(page, "optout.csv", "Email Address\nAnn@example.com\nstranger@example.com\n")
    page.get_by_label("Find users by").select_option("email")
    expect(page.get_by_role("button", name="Give them a tag")).to_be_visible()
    page.get_by_role("button", name="Give them a tag").click()
    expect(page.get_by_role("link", name="Download 1 unmatched row")).to_be_visible()
    assert site.count("optout") == 0
    page.get_by_role("button", name="Import 2 users").click()
    expect(page.get_by_text("Imported as change")).to_be_visible()
    assert (site.members("ALL"), site.count("ALL")) == (["2"], 3)

    page.goto("/tags/")
    page.get_by_role("button", name="New tag").click()
    page.get_by_label("Tag", exact=True).fill("optout")
    page.get_by_label("Addresses or IDs").fill("Bo Wu <bo@example.com>, x@example.com")
    page.get_by_role("button", name="Continue").click()
    page.get_by_label("Find users by “email”").check()
    page.get_by_role("button", name="Continue").click()
    expect(page.get_by_text("so they are passed over: 1.")).to_be_visible()
    page.get_by_role("button", name="Add the tag").click()
    expect(page.get_by_text("Users added: 1.")).to_be_visible()
    assert (site.count("optout"), site.count("ALL")) == (3, 3)

    page.keyboard.press("/")
    page.keyboard.type("ann@example.com")
    expect(page.get_by_role("link", name="user, by email")).to_have_count(2)
