"""What the preview asks about a file, and that each answer is acted on."""

from playwright.sync_api import expect

from tests.tags.imports.books import formatted


def upload(page, name, content):
    page.goto("/import/")
    page.get_by_label("File").set_input_files({"name": name, "mimeType": "", "buffer": content})
    page.get_by_role("button", name="Upload and preview").click()


def finish(page, button):
    page.get_by_role("button", name=button).click()
    expect(page.get_by_text("Imported as change")).to_be_visible()


def test_hidden_rows_an_array_an_encoding_and_corrected_rows(admin_page, site):
    page = admin_page
    upload(page, "a.xlsx", formatted([["id", "vip"], [1, "y"], [2, "y"], [3, "y"]], hidden=[3]))
    expect(page.get_by_role("alert")).to_contain_text("hidden or filtered out")
    page.get_by_label("Hidden rows").select_option("skip")
    finish(page, "Import 2 users")
    assert site.members("vip") == ["1", "3"]

    upload(page, "won.json", b"[1001, 1002]")
    expect(page.get_by_role("alert")).to_contain_text("could be user IDs")
    page.get_by_label("Format").select_option("json")
    expect(page.get_by_role("alert")).to_contain_text("list of users")
    page.get_by_label("A list for one tag").check()
    finish(page, "Import 2 users")
    assert site.members("won") == ["1001", "1002"]

    table = "id;город;spend\n4;Москва;2,5\n;Казань;1.200\n"
    upload(page, "ru.csv", table.encode("cp1251"))
    expect(page.get_by_label("Encoding")).to_contain_text("Cyrillic (Windows-1251) – automatic")
    page.get_by_label("Leave out bad rows").check()
    finish(page, "Import 1 user")
    rejected = page.request.get(f"{page.url}rejected/").body()
    upload(page, "rejected.csv", rejected.replace(b';"";', b';"5";'))
    finish(page, "Import 1 user")
    assert site.members("город = Казань AND spend = 1200") == ["5"]
