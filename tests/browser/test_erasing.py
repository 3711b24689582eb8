from playwright.sync_api import expect


def test_erasing_says_what_goes_and_a_double_click_erases_once(admin_page, site):
    page = admin_page
    site.api("POST", "/tags/vip/members", {"add": [42, 1042, "Ann@example.com"]})
    for name, user in (("goes.csv", 42), ("stays.csv", 1042)):
        page.goto("/import/")
        file = {"name": name, "mimeType": "text/csv", "buffer": f"id,age\n{user},42\n".encode()}
        page.locator("input[type=file]").set_input_files(file)
        page.get_by_role("button", name="Upload and preview").click()
        page.wait_for_url("**/import/*/")
    kept = page.url

    page.goto("/users/erase/")
    page.get_by_label("IDs, one a line").fill('"42", ann@EXAMPLE.com\nnobody')
    page.get_by_role("button", name="Continue").click()
    expect(page.locator(".figure")).to_have_text("2")
    expect(page.locator("#files tr")).to_have_count(1)
    expect(page.locator("#files")).to_contain_text("goes.csv")
    page.get_by_role("button", name="Back").click()
    expect(page.get_by_label("IDs, one a line")).to_have_value('"42", ann@EXAMPLE.com\nnobody')
    page.get_by_role("button", name="Continue").click()
    page.get_by_role("button", name="Erase for good").dblclick(delay=100)
    expect(page.get_by_text("Users erased:")).to_have_text(["Users erased: 2."])

    assert site.members("ALL") == ["1042"]
    page.goto(kept)
    expect(page.get_by_text("stays.csv").first).to_be_visible()


def test_erasing_by_an_address_that_two_users_share(admin_page, site):
    page, addresses = admin_page, ["family@example.com", "family@example.com", "bo@example.com"]
    users = [{"id": n, "attributes": {"email": each}} for n, each in enumerate(addresses)]
    site.api("POST", "/users", {"users": users})
    site.api("PUT", "/segments/others", {"query": 'email != "family@example.com"'})

    page.goto("/users/erase/")
    page.get_by_label("IDs, one a line").fill("Family@example.com")
    page.get_by_role("button", name="Continue").click()
    expect(page.locator("#doubt")).to_contain_text("is no user's ID")
    expect(page.get_by_role("button", name="Erase for good")).to_have_count(0)
    page.get_by_role("button", name="Back").click()
    page.get_by_label("Find them by").select_option("email")
    page.get_by_role("button", name="Continue").click()
    expect(page.locator(".figure")).to_have_text("2")
    expect(page.locator("#doubt")).to_contain_text("All of them will be erased")
    expect(page.locator("#segments")).to_contain_text("others")
    page.get_by_role("button", name="Erase for good").click()
    expect(page.get_by_text("Users erased: 2.")).to_be_visible()
    assert site.members("ALL") == site.members('segment("others")') == ["2"]
