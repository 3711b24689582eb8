"""Numbers, dates, events and tag groups in the builder, without writing a query."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect


@pytest.fixture
def builder(admin_page, site):
    today = datetime.now(ZoneInfo("Europe/Paris")).date()
    signups = ["2024-03-01", "2024-05-01", str(today)]
    users = [
        {"id": n, "attributes": {"age": 20 * n, "signup": day}} for n, day in enumerate(signups, 1)
    ]
    site.api("POST", "/users", {"users": users})
    site.run("convert", "signup", "date")
    logins = [{"user": 1, "at": f"{today - timedelta(back)}T00:00"} for back in (1, 2, 3)]
    site.api("POST", "/events/login", {"events": [*logins, {"user": 2, "at": "2024-03-05T12:00"}]})
    for name, members in {"player": [1, 2], "leader": [2]}.items():
        site.api("POST", f"/tags/{name}/members", {"add": members})
        admin_page.goto("/tags/")
        admin_page.get_by_role("link", name=name).click()
        admin_page.get_by_role("button", name="Rename or describe").click()
        admin_page.get_by_role("dialog").locator("[name=group]").fill("roles")
        with admin_page.expect_navigation():
            admin_page.keyboard.press("Enter")
    admin_page.goto("/builder/")
    return admin_page


def add(page, name):
    page.get_by_role("button", name="+ Condition").click()
    page.locator(".menu").get_by_role("button", name=name).click()


def shows(page, text, count):
    expect(page.get_by_label("As text")).to_have_value(text)
    expect(page.locator("#count")).to_have_text(str(count))


def test_every_new_condition_by_clicking(builder):
    page = builder
    test, when = page.get_by_label("Comparison"), page.get_by_label("When")
    add(page, "age")
    shows(page, "age >= 0", 3)
    expect(page.get_by_text("From 20 to 60")).to_be_visible()
    page.get_by_title("40 to 41: 1 user").click()
    shows(page, "age BETWEEN 40 AND 41", 1)
    test.select_option(label="is")
    shows(page, "age = 40", 1)
    page.get_by_role("button", name="Add a value").click()
    page.get_by_label("Number").nth(1).fill("60")
    shows(page, "age IN (40, 60)", 2)

    page.get_by_role("link", name="Start again").click()
    add(page, "signup")
    shows(page, "signup BETWEEN today-29 AND today", 1)
    test.select_option(label="is before")
    page.get_by_label("Kind of day").select_option(label="the date")
    page.get_by_label("Date").fill("2024-04-01")
    shows(page, "signup < 2024-04-01", 1)

    page.get_by_role("link", name="Start again").click()
    add(page, "login")
    shows(page, "did(login, last 30 days)", 1)
    when.select_option(label="in the month")
    page.get_by_label("Month").fill("2024-03")
    shows(page, "did(login, 2024-03)", 1)
    for verb, text, count in [
        ("First did", "first(login, 2024-03)", 1),
        ("Last did", "latest(login, 2024-03)", 1),
        ("Number of days with", "days(login, 2024-03) >= 1", 1),
        ("Longest streak of", "streak(login, 2024-03) >= 1", 1),
    ]:
        page.get_by_label("What to ask").select_option(label=verb)
        shows(page, text, count)
    when.select_option(label="at any time")
    shows(page, "streak(login) >= 1", 2)
    page.get_by_label("Number").fill("3")
    shows(page, "streak(login) >= 3", 1)

    add(page, "roles")
    page.get_by_role("button", name="Add a tag").click()
    page.locator(".menu").get_by_role("button", name="leader").click()
    shows(page, "streak(login) >= 3 AND only(player, leader)", 0)
    page.get_by_role("button", name="At least").click()
    page.get_by_label("How many of the conditions").fill("1")
    shows(page, "atleast(1, streak(login) >= 3, only(player, leader))", 2)


def test_typing_keeps_its_focus_and_the_budget_follows(builder):
    page = builder
    add(page, "age")
    page.get_by_text("Gift budget").click()
    page.get_by_label("Cost of one gift").fill("0.1")
    expect(page.locator(".amount")).to_have_text("0.30")
    number = page.get_by_label("Number")
    number.fill("3x")
    expect(page.locator("#fault-0")).to_contain_text("“3x” is not a number")
    page.keyboard.press("Backspace")
    page.keyboard.type("0")
    shows(page, "age >= 30", 2)
    expect(number).to_be_focused()
    expect(page.locator(".amount")).to_have_text("0.20")

    held = []
    page.route("**/builder/", lambda route: held.append(route), times=1)
    with page.expect_request("**/builder/"):
        page.get_by_label("Comparison").select_option(label="is less than")
    number.fill("21")
    shows(page, "age < 21", 1)
    held[0].continue_()
    expect(number).to_have_value("21")
    expect(number).to_be_focused()
