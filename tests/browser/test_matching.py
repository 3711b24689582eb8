import pytest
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


def test_a_mailing_tools_list_is_asked_about_each_day(admin_page, site):
    page, header = admin_page, "Email Address,First Name,Reason\n"
    users = [{"id": id, "attributes": {"email": email}} for id, email in ADDRESSES.items()]
    site.api("POST", "/users", {"users": users})

    def press(name):
        with page.expect_navigation():
            page.get_by_role("button", name=name).click()

    upload(page, "export_1a.csv", header + "ann@example.com,Ann,spam\n")
    page.get_by_label("Find users by").select_option("email")
    expect(page.get_by_role("button", name="Import as a table")).to_be_visible()
    press("Give them a tag")
    press("Import 2 users")
    expect(page.get_by_text("Imported as change")).to_be_visible()
    page.goto("/tags/")
    page.get_by_role("link", name="export_1a").click()
    page.get_by_role("button", name="Rename or describe").click()
    page.get_by_role("dialog").get_by_label("Name").fill("optout")
    press("Save")
    site.api("PATCH", "/tags/optout", {"suppress": True})

    upload(page, "export_2b.csv", header + "bo@example.com,Bo,spam\n")
    expect(page.get_by_role("button", name="Give them “optout” again")).to_be_visible()
    expect(page.get_by_role("button", name="Import 1 user")).to_have_count(0)
    page.get_by_label("A list for one tag").check()
    expect(page.get_by_role("button", name="Use “optout”")).to_be_visible()
    page.get_by_label("A table of users").check()
    press("Give them “optout” again")
    press("Import 1 user")
    expect(page.get_by_text("Imported as change")).to_be_visible()
    assert (site.count("optout"), site.members("ALL")) == (3, [])

    upload(page, "joined.csv", header + "bo@example.com,Bo,friend\n")
    press("Import as a table")
    expect(page.get_by_text("Imported as change")).to_be_visible()
    upload(page, "joined.csv", header + "ann@example.com,Ann,friend\n")
    expect(page.get_by_role("button", name="Import 2 users")).to_be_visible()


@pytest.mark.parametrize("width", [390, 1280])
def test_a_long_address_leaves_room_for_its_columns_kind(admin_page, width):
    page = admin_page
    page.set_viewport_size({"width": width, "height": 800})
    upload(page, "users.csv", "id,email\n1,wolfgang.schlegelsteinhausen@example.com\n")
    sample = page.locator(".readings .chip", has_text="wolfgang").bounding_box()
    kind = page.get_by_label("Read email as").bounding_box()
    assert sample["x"] + sample["width"] <= kind["x"] or sample["y"] + sample["height"] <= kind["y"]
    assert kind["x"] + kind["width"] <= width
