from playwright.sync_api import expect

from tests.browser.test_import import upload


def test_opt_outs_and_erasures_hold_until_someone_asks(admin_page, site):
    page = admin_page
    site.api("POST", "/users", {"ids": ["007", "008", "009", "gone"]})
    site.api("POST", "/tags/optout/members", {"add": ["008"]})
    site.api("PATCH", "/tags/optout", {"suppress": True})
    site.api("POST", "/erasures", {"ids": ["gone"]})

    page.goto("/tags/")
    page.get_by_role("button", name="New tag").click()
    page.get_by_label("Tag", exact=True).fill("optout")
    page.get_by_label("IDs, one a line").fill('"7" "gone"')
    page.get_by_role("button", name="Continue").click()
    expect(page.get_by_label("They are those users")).not_to_be_checked()
    page.get_by_label("They are those users").check()
    page.get_by_role("button", name="Continue").click()
    expect(page.get_by_text("Erased IDs, which are left out: 1.")).to_be_visible()
    page.get_by_role("button", name="Add the tag").click()
    expect(page.get_by_text("Users added: 1.")).to_be_visible()
    assert site.members("ALL") == ["009"]

    upload(page, "nightly.csv", "id,optout\n7,no\n8,no\n9,no\ngone,no\nTotal,\n")
    expect(page.get_by_role("alert")).to_contain_text("leading zeros")
    expect(page.get_by_label("IDs that nearly match")).to_have_value("")
    page.get_by_label("IDs that nearly match").select_option("same")
    expect(page.get_by_text("although the file says otherwise: 2.")).to_be_visible()
    page.get_by_label("Bring back the erased users").check()
    expect(page.get_by_text("although the file says otherwise: 3.")).to_be_visible()
    page.get_by_label("Let this file undo opt-outs").check()
    expect(page.get_by_text("3 users leave “optout”")).to_be_visible()
    page.get_by_role("button", name="Import 4 users").click()
    expect(page.get_by_text("Imported as change")).to_be_visible()
    assert (site.count("ALL"), site.count("optout")) == (4, 0)
