"""The main job, by clicking alone."""

import csv
import random

from playwright.sync_api import expect


def customers():
    draw = random.Random(1).choice
    contracts = ["Month-to-month", "One year", "Two year"]
    return [
        [f"{n:04}-{draw('ABC') * 3}", draw(["Yes", "No"]), draw(contracts), draw(["Yes", "No"])]
        for n in range(3000)
    ]


def add_condition(page, *clicks):
    lines = page.locator(".condition").count()
    page.get_by_role("button", name="+ Condition").click()
    for name in clicks:
        page.locator(".menu:visible").get_by_role("button", name=name).click()
    expect(page.locator(".condition")).to_have_count(lines + 1)


def test_import_build_save_and_export(admin_page, tmp_path):
    page, rows = admin_page, customers()
    wanted = {user for user, *rest in rows if rest == ["No", "Month-to-month", "Yes"]}
    with (tmp_path / "customers.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["customerID", "Partner", "Contract", "Churn"], *rows])

    page.goto("/")
    expect(page.locator("footer")).to_contain_text("Europe/Paris")
    page.get_by_role("link", name="Import a file").click()
    page.get_by_label("File").set_input_files(tmp_path / "customers.csv")
    page.get_by_role("button", name="Upload and preview").click()
    page.get_by_role("button", name="Import 3,000 users").click()
    expect(page.get_by_text("Imported as change")).to_be_visible()
    page.get_by_role("link", name="Builder", exact=True).click()

    add_condition(page, "Churn")
    add_condition(page, "Contract", "Month-to-month")
    add_condition(page, "Partner")
    page.locator(".condition").last.get_by_role("button", name="NOT").click()
    expect(page.locator("#count")).to_have_text(f"{len(wanted):,}")
    text = 'Churn AND Contract = "Month-to-month" AND NOT Partner'
    expect(page.get_by_label("As text")).to_have_value(text)

    page.get_by_role("button", name="Save as segment").click()
    page.get_by_label("Name", exact=True).fill("At risk")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_role("heading", name="At risk")).to_be_visible()

    page.get_by_role("link", name="Admin", exact=True).click()
    page.get_by_role("link", name="Django admin").click()
    page.get_by_role("link", name="Segments").click()
    page.locator(".action-select").check()
    page.get_by_label("Action:").select_option(label="Export their users as CSV")
    with page.expect_download() as download:
        page.get_by_role("button", name="Go").click()
    header, *exported = download.value.path().read_text("utf-8-sig").splitlines()
    assert header == "user_id" and sorted(exported) == sorted(wanted)
