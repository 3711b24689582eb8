from urllib.parse import urlencode

from playwright.sync_api import expect

from tests import markup
from tests.markup import NAMES, QUERY


def test_markup_in_names_is_shown_and_never_run(admin_page, site):
    page, dialogs = admin_page, []
    page.on("dialog", lambda dialog: (dialogs.append(dialog.message), dialog.dismiss()))
    markup.fill(site.api)
    (site.folder / "dates.csv").write_text(markup.dates_csv())
    site.run("import", "dates.csv")

    def shows(kind):
        name = page.get_by_text(NAMES[kind][:35]).filter(visible=True)
        expect(name.first).to_be_visible()
        expect(page.locator("[onerror], script:not([src])")).to_have_count(0)

    lists = {
        "/tags/": "tag",
        "/attributes/": "number",
        "/segments/": "segment",
        "/segments/snapshots/": "snapshot",
        "/activity/": "event",
        "/rooms/": "room",
    }
    for path, kind in lists.items():
        page.goto(path)
        page.get_by_role("link", name=NAMES[kind][:35]).first.click()
        expect(page.get_by_role("heading", level=1)).to_contain_text(NAMES[kind])
        shows(kind)
    shows("viewer")
    page.goto(f"/users/?{urlencode({'id': NAMES['user']})}")
    shows("tag")

    page.goto("/builder/")
    page.get_by_label("As text").fill(QUERY)
    shows("user")

    page.goto("/import/")
    file = {"name": NAMES["file"][:-4] + "csv", "mimeType": "text/csv"}
    page.get_by_label("File").set_input_files(file | {"buffer": markup.dates_csv().encode()})
    page.get_by_role("button", name="Upload and preview").click()
    shows("date")
    assert dialogs == []
