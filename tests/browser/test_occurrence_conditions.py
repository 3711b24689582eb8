"""Measures, filters, sequences, tops and anniversaries in the builder, without writing a query."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.test_conditions import add, shows


@pytest.fixture
def builder(admin_page, site):
    def event(user, hours_ago, **properties):
        at = datetime.now(UTC) - timedelta(hours=hours_ago)
        return {"user": user, "at": at.isoformat(), "properties": properties}

    orders = [
        event(1, 1, amount=60.1, category="shoes"),
        event(1, 49, amount=40.2, category="books"),
        event(2, 50, amount=10, category="books"),
    ]
    site.api("POST", "/events/purchase", {"events": orders})
    site.api("POST", "/events/cart", {"events": [event(1, 50), event(3, 50)]})
    admin_page.goto("/builder/")
    return admin_page


def pick(page, opener, *names):
    page.get_by_role("button", name=opener).click()
    for name in names:
        page.locator(".picker[open]").get_by_role("button", name=name).click()


def test_a_filtered_sum_from_the_first_click_to_its_export(builder):
    page, dialog = builder, builder.get_by_role("dialog")
    add(page, "purchase")
    expect(page.get_by_text("“purchase” has no data before")).to_be_visible()
    page.get_by_label("When").select_option(label="in the last…")
    page.get_by_label("Unit").select_option(label="hours")
    shows(page, "did(purchase, last 30 hours)", 1)
    expect(page.locator(".notices")).to_be_hidden()
    page.get_by_label("When").select_option(label="at any time")
    page.get_by_label("What to ask").select_option(label="Total")
    shows(page, "sum(purchase.amount) >= 1", 2)
    pick(page, "+ Filter", "category", "shoes")
    shows(page, "sum(purchase[category = shoes].amount) >= 1", 1)
    pick(page, "Add a value", "books")
    shows(page, "sum(purchase[category IN (shoes, books)].amount) >= 1", 2)
    pick(page, "+ Filter", "amount")
    page.locator(".where").get_by_label("Number").fill("20")
    shows(page, "sum(purchase[category IN (shoes, books) AND amount >= 20].amount) >= 1", 1)
    page.get_by_role("button", name="Remove this filter").first.click()
    shows(page, "sum(purchase[amount >= 20].amount) >= 1", 1)
    page.get_by_label("Comparison").first.select_option(label="is in the top")
    shows(page, "top(10%, sum(purchase[amount >= 20].amount))", 1)

    page.get_by_role("button", name="Export", exact=True).click()
    dialog.get_by_label("sum(purchase[amount >= 20].amount)").check()
    dialog.get_by_label("The days that measures cover").select_option("7")
    dialog.get_by_label("times(purchase, last 7 days)").check()
    with page.expect_download() as started:
        dialog.get_by_role("button", name="Export").click()
    assert Path(started.value.path()).read_text("utf-8-sig").splitlines()[1:] == ["1,100.3,2"]


def test_an_abandoned_cart_and_why(builder):
    page = builder
    add(page, "cart")
    page.get_by_role("button", name="+ Then").click()
    shows(page, "followed_by(cart, purchase, 24 hours, last 30 days)", 1)
    pick(page, "+ Filter", "category", "shoes")
    shows(page, "followed_by(cart, purchase[category = shoes], 24 hours, last 30 days)", 0)
    page.get_by_label("What came next").select_option(label="not followed by")
    shows(page, "not_followed_by(cart, purchase[category = shoes], 24 hours, last 30 days)", 2)
    page.get_by_role("link", name="Why").click()
    page.get_by_label("User ID").fill("3")
    page.keyboard.press("Enter")
    expect(page.get_by_text("The time ran out on")).to_be_visible()


def test_a_birthday_offers_its_anniversary(builder, site):
    page, soon = builder, datetime.now(UTC) + timedelta(days=3)
    site.api("POST", "/users", {"users": [{"id": 1, "attributes": {"born": f"1992-{soon:%m-%d}"}}]})
    site.run("convert", "born", "date")
    add(page, "born")
    page.get_by_label("Comparison").select_option(label="is within the next…")
    shows(page, "born BETWEEN today AND today+29", 0)
    page.get_by_label("Days").fill("7")
    shows(page, "born BETWEEN today AND today+6", 0)
    page.get_by_role("button", name="Use its anniversary").click()
    shows(page, "anniversary(born, next 7 days)", 1)


def test_the_text_completes_events_properties_and_values(builder):
    page, names = builder, builder.get_by_role("group", name="Names that fit here")
    page.get_by_label("As text").click()
    steps = {"sum(pu": "purchase", "[ca": "category", " = sh": "shoes", "].": "amount"}
    for typed, name in steps.items():
        page.keyboard.insert_text(typed)
        names.get_by_role("button", name=name).click()
    page.keyboard.insert_text(") > 60")
    shows(page, "sum(purchase[category = shoes].amount) > 60", 1)
