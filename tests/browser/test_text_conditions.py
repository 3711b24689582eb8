"""Conditions on text in the builder, without writing a query."""

import pytest
from playwright.sync_api import expect

from tests.browser.test_access import DESK, Tour
from tests.browser.test_conditions import add, shows

TABLE = """id,name,email,city
1,Ann Li,Ann@example.com,Paris
2,Bo Wu,bo@example.org,Parma
3,Oliver,,Rome
"""


@pytest.fixture
def builder(admin_page, site, tmp_path):
    (file := tmp_path / "users.csv").write_text(TABLE)
    site.run("import", file)
    admin_page.set_viewport_size(DESK)
    admin_page.goto("/builder/")
    return admin_page


def test_text_conditions_by_keyboard(builder, site):
    page, tour = builder, Tour(builder, site)
    add(page, "name")
    shows(page, "name IS SET", 3)
    page.get_by_label("Comparison").focus()
    page.keyboard.press("c")
    expect(page.get_by_text("Enter the text to look for.")).to_be_visible()
    tour.look("text to type")
    page.keyboard.press("Tab")
    page.keyboard.type(" li")
    shows(page, 'contains(name, " li")', 1)

    page.get_by_role("button", name="+ Condition").click()
    page.locator(".menu[hx-target]").get_by_role("button", name="city").click()
    expect(page.get_by_role("button", name="Any value")).to_be_visible()
    page.keyboard.type("par")
    expect(offer := page.get_by_role("button", name="starts with")).to_be_visible()
    tour.look("parts of a choice")
    offer.press("Enter")
    shows(page, 'contains(name, " li") AND starts(city, "par")', 1)
    assert not tour.faults


def test_a_pasted_column_becomes_a_list(builder, site):
    page, tour = builder, Tour(builder, site)
    add(page, "email")
    page.get_by_label("Comparison").select_option(label="is")
    column = [*(f"someone.{n}@example.com" for n in range(2999)), "ann@example.com"]
    page.evaluate("(text) => navigator.clipboard.writeText(text)", "\r\n".join(column))
    page.get_by_label("Text", exact=True).press("Control+v")
    expect(page.get_by_text("3,000 values")).to_be_visible()
    expect(page.get_by_label("Values")).to_be_focused()
    page.keyboard.press("Control+Home")
    page.keyboard.type("bo@example.org\n")
    expect(page.get_by_text("3,001 values")).to_be_visible()
    page.reload()
    expect(page.locator("#count")).to_have_text("2")
    tour.look("pasted list")

    page.get_by_role("link", name="Why").click()
    page.get_by_label("User ID").fill("1")
    page.keyboard.press("Enter")
    expect(page.get_by_text("is in this audience")).to_be_visible()
    tour.look("why of a pasted list")
    page.get_by_role("link", name="Conditions").click()
    page.get_by_role("button", name="Save as segment").click()
    page.get_by_role("dialog").get_by_label("Name").fill("Listed")
    tour.look("saving a pasted list")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Listed")).to_be_visible()
    tour.look("segment of a pasted list")
    assert not tour.faults
