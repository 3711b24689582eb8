"""From a database to a signed webhook, by clicking, as the tutorial says."""

import os

import psycopg
from playwright.sync_api import expect

from tests import programs, servers
from tests.test_docs import MORNING, blocks


def picture(page, name):
    if folder := os.environ.get("TEST_PICTURES"):
        page.screenshot(path=f"{folder}/morning {name}.png", full_page=True)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


def follow(page, *names):
    for name in names:
        page.get_by_role("link", name=name, exact=True).first.click()


def connect(page, name, url):
    press(page, "Add a connection")
    page.get_by_label("Name", exact=True).fill(name)
    page.get_by_label("URL").fill(url)
    picture(page, "connection")
    press(page, "Save")


def add_source(page, name, sql):
    follow(page, "Sources", "Add a source")
    page.get_by_label("Name", exact=True).fill(name)
    page.get_by_label("Query").fill(sql)
    expect(page.locator(".schedule [role=status]")).to_contain_text("05:00")
    picture(page, "source form")
    press(page, "Preview")


def save_and_run(page, rows):
    picture(page, "sample")
    press(page, "Read the source this way")
    press(page, "Run now")
    expect(page.locator("#runs")).to_contain_text(f"Rows {rows}")
    expect(page.get_by_role("button", name="Run now")).to_be_enabled()
    picture(page, "source")


def test_from_a_database_to_a_webhook(admin_page):
    page = admin_page
    with programs.postgres_server() as url, servers.Receiver() as receiver:
        with psycopg.connect(url) as shop:
            shop.execute(dict(blocks(MORNING))["sql"])
        page.goto("/")
        follow(page, "Admin", "Connections")
        connect(page, "shop", url)
        expect(page.get_by_role("button", name="Test")).to_be_visible()
        connect(page, "crm", receiver.url)
        receiver.secret = page.locator("#secret").inner_text()
        follow(page, "Done")
        picture(page, "connections")
        press(page, "Test")
        expect(page.locator("dialog")).to_contain_text("It works.")
        press(page, "Cancel")

        add_source(page, "customers", "SELECT id, email FROM customer")
        expect(page.locator("#sql_error")).to_contain_text('relation "customer" does not exist')
        page.get_by_label("Query").fill("SELECT id, email, unsubscribed FROM customers")
        press(page, "Preview")
        save_and_run(page, 3)
        add_source(page, "orders", "SELECT * FROM orders")
        page.get_by_label("A log of who did something").check()
        page.get_by_label("Key column").select_option("id")
        expect(page.locator("html[data-busy]")).to_have_count(0)
        page.locator("[name=event]").fill("purchase")
        page.locator("[name=event]").blur()
        expect(page.locator("#outcome")).to_contain_text("purchase")
        save_and_run(page, 5)

        follow(page, "Tags", "unsubscribed")
        press(page, "Suppress")
        expect(page.locator("dialog")).to_contain_text("Only on these channels")
        picture(page, "suppress")
        press(page, "Suppress")
        expect(page.get_by_role("button", name="Stop suppressing")).to_be_visible()
        page.goto("/builder/?q=times(purchase)>=2")
        press(page, "Save as segment")
        page.get_by_label("Name", exact=True).fill("Second order")
        page.keyboard.press("Enter")
        follow(page, "Deliver")
        page.get_by_label("Name", exact=True).fill("thanks")
        page.locator("#columns label", has_text="email").first.check()
        press(page, "Save and preview")
        expect(page.get_by_role("alert")).to_have_text("Choose one.")
        page.get_by_label("Are sent too").check()
        picture(page, "delivery form")
        press(page, "Save and preview")
        expect(page.locator("#would-send")).to_have_text("1")
        page.get_by_text("A sample of what leaves").click()
        picture(page, "preview")
        page.get_by_role("button", name="Run now").dblclick()
        expect(page.locator("#would-send")).to_have_text("0")
        expect(page.locator("#runs li")).to_have_count(1)
        picture(page, "delivery")
    assert [each.data["users"] for each in receiver.taken] == [
        [{"id": "1", "email": "ann@example.com"}]
    ]
