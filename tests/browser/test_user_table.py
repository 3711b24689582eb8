"""Choosing an audience's columns, and carrying them through edits to its export."""

import re
from pathlib import Path

from playwright.sync_api import expect

from tests.browser.test_access import Tour

STREET = "Flat 4, The Old Granary, 1180 Upper Ground Road, Hebden Bridge, West Yorkshire"


def choose(page, *names):
    page.get_by_role("button", name="Columns").click()
    for name in names:
        page.get_by_role("dialog").get_by_role("checkbox", name=re.compile(f"^{name} ")).click()
    with page.expect_navigation():
        page.get_by_role("button", name="Show", exact=True).click()


def test_columns_last_from_the_builder_to_the_file(admin_page, site, tmp_path):
    page, tour, file = admin_page, Tour(admin_page, site), tmp_path / "users.csv"
    rows = [f'{n},User {n},u{n}@example.com,"{STREET}",{n * 9.5},{n % 2}' for n in range(1, 120)]
    file.write_text("\n".join(["id,name,email,address,spend,vip", "0,Nobody,,,,1", *rows]))
    site.run("import", file)
    heads = page.locator("table.ids thead th")
    everything = ["ID", "address", "email", "name", "spend", "vip"]

    page.goto("/builder/?q=ALL")
    choose(page, *everything[1:])
    expect(heads).to_have_text(everything)
    expect(page.get_by_role("button", name="Columns")).to_be_focused()
    page.get_by_label("As text").fill("vip")
    expect(page.locator("#result .figure")).to_have_text("61")
    tour.look("the builder’s table")
    page.get_by_role("link", name="Next page").click()
    expect(page.locator("table.ids tbody tr")).to_have_count(11)
    page.reload()
    expect(heads).to_have_text(everything)
    choose(page, "address")
    expect(heads).to_have_count(5)
    page.go_back()
    expect(heads).to_have_text(everything)

    page.get_by_role("button", name="Save as segment").click()
    page.get_by_role("dialog").get_by_label("Name").fill("VIPs")
    with page.expect_navigation():
        tour.press("Save")
    choose(page, "address", "spend", "vip")
    expect(heads).to_have_text(["ID", "email", "name"])
    tour.look("a segment’s table")
    whole, table = (page.locator(each).bounding_box() for each in (".columns", ".listing"))
    assert table["width"] == whole["width"]

    tour.press("Export")
    expect(page.get_by_role("radio", name="Redis string")).to_be_hidden()
    page.get_by_text("Formats with only the IDs").click()
    expect(page.get_by_role("radio", name="Redis string")).to_be_visible()
    blanks = page.locator("#blanks")
    expect(blanks).to_contain_text("1 user has no value in “email”.")
    page.get_by_role("dialog").get_by_role("searchbox").fill("addr")
    expect(page.get_by_role("checkbox", name="spend")).to_have_count(0)
    page.get_by_role("checkbox", name="sha256(address)").check()
    expect(blanks).to_contain_text("1 user has no value in “sha256(address)”.")
    tour.look("the export’s blanks")
    with page.expect_download() as download:
        page.get_by_role("dialog").get_by_role("button", name="Export").click()
    lines = Path(download.value.path()).read_text("utf-8-sig").splitlines()
    assert lines[:2] == ["user_id,email,name,sha256(address)", "0,,Nobody,"]
    expect(page.locator("#text-columns li")).to_have_text(["email", "name", "sha256(address)"])
    tour.look("the export’s text")
    assert not tour.faults
