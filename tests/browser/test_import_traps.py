"""A preview must not let an import look as if it did what it does not."""

from playwright.sync_api import expect

from tests.browser.test_import import upload


def test_a_list_of_opt_outs_reaches_its_tag(admin_page, site):
    page = admin_page
    site.api("POST", "/users", {"ids": ["ann@example.com", "bob@example.com"]})
    site.api("POST", "/tags/optout/members", {"add": ["cy@example.com"]})
    site.api("PATCH", "/tags/optout", {"suppress": True})
    upload(page, "opt-outs.csv", "email\nAnn@Example.com\n")
    expect(page.get_by_role("button", name="Import")).to_have_text("Import 1 user with no tag")
    page.get_by_role("button", name="Give them a tag").click()
    page.get_by_label("Tag", exact=True).fill("opt")
    expect(page.locator("#tag-names option")).to_have_attribute("value", "optout")
    page.reload()
    page.get_by_role("button", name="Use “optout”").click()
    expect(page.get_by_label("Tag", exact=True)).to_have_value("optout")
    page.get_by_role("button", name="Import 1 user").click()
    expect(page.get_by_text("Imported as change")).to_be_visible()
    assert site.members("ALL") == ["bob@example.com"]

    upload(page, "everyone.csv", "user_id\n1\n2\n")
    page.get_by_role("button", name="Import 2 users with no tag").click()
    expect(page.get_by_text("Imported as change")).to_be_visible()
    assert site.count("ALL") == 5


def test_totals_that_are_added_are_not_called_replaced(admin_page, site):
    page = admin_page
    site.api("POST", "/users", {"users": [{"id": 1, "attributes": {"spend": 60}}]})
    upload(page, "march.csv", "user_id,spend\n1,50\n")
    page.get_by_label("Read spend as").select_option("spend=sum")
    page.get_by_label("This file's totals").select_option("add")
    expect(page.locator("#outcome")).to_contain_text("that this changes: 1.")
    expect(page.locator("#outcome")).not_to_contain_text("replace")
    page.get_by_role("button", name="Import 1 user").click()
    expect(page.get_by_text("1 changed")).to_be_visible()
    assert site.count("spend = 110") == 1
