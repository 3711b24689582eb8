from playwright.sync_api import expect


def upload(page, name, content):
    page.goto("/import/")
    file = {"name": name, "mimeType": "text/plain", "buffer": content.encode()}
    page.get_by_label("File").set_input_files(file)
    page.get_by_role("button", name="Upload and preview").click()


def test_a_table_is_corrected_in_its_preview_and_imported(admin_page, site):
    page = admin_page
    upload(page, "people.csv", "ref,vip,city\na,yes,Paris\nb,no,Lyon\na,yes,Nice\n")
    expect(page.get_by_role("alert")).to_contain_text("No column is named like an ID")
    expect(page.get_by_role("button", name="Import")).to_be_disabled()
    page.get_by_label("ID column").select_option("ref")
    expect(page.get_by_role("alert")).to_contain_text("line 4")
    page.get_by_label("If a user's rows differ").select_option("last")
    expect(page.get_by_role("button", name="Import 2 users")).to_be_visible()

    page.reload()
    page.get_by_role("button", name="Import 2 users").click()
    expect(page.get_by_text("Imported as change")).to_be_visible()
    assert site.run("export", "vip AND city = Nice", "--format", "txt") == "a"


def test_a_large_list_is_previewed_by_the_worker(admin_page, site):
    page = admin_page
    upload(page, "winners.txt", "".join(f"{n}\n" for n in range(200_000)))
    expect(page.get_by_role("alert")).to_contain_text("list of users")
    page.get_by_label("A list for one tag").check()
    expect(page.get_by_role("rowheader", name="winners")).to_be_visible()
    page.get_by_label("Tag", exact=True).fill("May draw")
    page.get_by_label("Tag", exact=True).press("Enter")
    expect(page.get_by_role("rowheader", name="May draw")).to_be_visible()
    assert site.run("count", "ALL") == "0"

    page.get_by_role("button", name="Import 200,000 users").click()
    expect(page.get_by_role("link", name="May draw")).to_be_visible()
    assert site.run("count", '"May draw"') == "200000"
