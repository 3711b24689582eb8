"""The builder acts on what it shows, however slow or lost its answers are."""

import re
from contextlib import suppress
from urllib.parse import urlencode

import pytest
from playwright.sync_api import Error, expect


class Answers:
    """Lets the builder's requests through, or holds or loses them."""

    def __init__(self, page):
        self.page, self.held, self.fate = page, [], "passed"
        page.route("**/builder/", self.meet)

    def meet(self, route):
        if self.fate == "held":
            self.held.append(route)
        elif self.fate == "lost":
            route.abort()
        else:
            route.continue_()

    def hold(self):
        self.fate = "held"

    def lose(self):
        self.fate = "lost"

    def release(self):
        self.fate = "passed"
        while self.held:
            with suppress(Error):  # The page may have cancelled it.
                self.held.pop().continue_()
        expected = ("ERR_FAILED", "sendError")
        self.page.errors[:] = [e for e in self.page.errors if not any(x in e for x in expected)]


@pytest.fixture
def builder(admin_page, site):
    """Users 1 to 100, whose tenure is their ID."""
    users = [
        {"id": n, "attributes": {"tenure": n, "city": "Paris" if n % 2 else "Rome"}}
        for n in range(1, 101)
    ]
    site.api("POST", "/users", {"users": users})
    for name, members in {"vip": [1, 2, 3, 70], "paid": [2, 3, 4], "new": [3, 5]}.items():
        site.api("POST", f"/tags/{name}/members", {"add": members})
    return admin_page


def start(page, query):
    page.goto(f"/builder/?{urlencode({'q': query})}")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def shows(page, text, count):
    expect(page.get_by_label("As text")).to_have_value(text)
    expect(page.locator("#count")).to_have_text(str(count))
    expect(page.locator(".builder")).to_have_attribute("data-state", "current")


def append(field, keys):
    field.press("End")
    field.press_sequentially(keys)


def test_every_action_takes_what_is_on_screen(builder, site):
    page, answers = builder, Answers(builder)
    dialog, text = page.get_by_role("dialog"), page.get_by_label("As text")
    for action, field in [
        ("Tag", page.get_by_label("Number")),
        ("Snapshot", text),
        ("Export", page.get_by_label("Number")),
        ("Save as segment", text),
    ]:
        start(page, "tenure >= 6")
        answers.hold()
        append(field, "0")
        button(page, action).click()
        expect(dialog).to_have_count(0)
        answers.release()
        expect(dialog).to_contain_text("41")
        expect(dialog).to_contain_text("tenure >= 60")
    dialog.get_by_label("Name").fill("Loyal")
    button(dialog, "Save").click()
    expect(page.get_by_role("heading", name="Loyal")).to_be_visible()
    assert site.api("GET", "/segments/Loyal")["query"] == "tenure >= 60"

    start(page, "vip")
    append(text, " AND paid")
    button(page, "Copy page").click()
    expect(page.locator("#toast")).to_contain_text("copied")
    assert page.evaluate("navigator.clipboard.readText()") == "2\n3"
    append(text, " AND new")
    page.get_by_role("link", name="Profile").click()
    expect(page.locator(".subject code")).to_have_text("vip AND paid AND new")

    # A query with a fault opens nothing, and is still there to be mended.
    start(page, "vip")
    append(text, " AND")
    button(page, "Export").click()
    expect(page.locator("#fault")).to_contain_text("ends too soon")
    append(text, " paid")
    shows(page, "vip AND paid", 2)
    expect(dialog).to_have_count(0)


def test_a_lost_answer_shows_and_loses_no_edit(builder):
    page, answers = builder, Answers(builder)
    lost, dialog = page.locator("#lost"), page.get_by_role("dialog")
    start(page, "tenure >= 6 AND vip")
    answers.lose()
    button(page, "NOT").last.click()
    append(page.get_by_label("Number"), "0")
    button(page, "Export").click()
    expect(lost).to_contain_text("not counted yet")
    for stale in ("#count", ".ids", ".remaining"):
        expect(page.locator(stale).first).to_be_hidden()
    expect(dialog).to_have_count(0)

    answers.release()
    button(page, "Export").click()
    expect(dialog).to_contain_text("tenure >= 60 AND NOT vip")
    button(dialog, "Cancel").click()
    expect(lost).to_be_hidden()

    answers.lose()
    button(page, "Remove").first.click()
    expect(lost).to_be_visible()
    answers.release()
    button(page, "Try again").click()
    shows(page, "NOT vip", 96)


def test_edits_made_before_an_answer_all_count(builder):
    page, answers = builder, Answers(builder)
    text, number = page.get_by_label("As text"), page.get_by_label("Number")
    start(page, "new AND vip AND paid AND tenure >= 6")
    answers.hold()
    button(page, "Remove").first.click()
    button(page, "NOT").nth(3).click()
    button(page, "Move up").last.click()
    append(number, "0")
    answers.release()
    shows(page, "vip AND tenure >= 60 AND NOT paid", 1)
    page.keyboard.type("0")  # The focus and the caret have moved with their line.
    shows(page, "vip AND tenure >= 600 AND NOT paid", 0)

    start(page, "vip AND tenure >= 2")
    answers.hold()
    append(text, " AND paid")
    button(page, "NOT").nth(1).click()
    page.get_by_label("Comparison").select_option(label="is more than")
    answers.release()
    shows(page, "NOT vip AND tenure > 2 AND paid", 1)

    # A click outlasts text that cannot be read yet.
    answers.hold()
    button(page, "NOT").nth(1).click()
    append(text, " AND")
    answers.release()
    expect(page.locator("#fault")).to_contain_text("ends too soon")
    append(text, " new")
    shows(page, "vip AND tenure > 2 AND paid AND new", 1)

    # An answer does not close a picker that is being searched.
    answers.hold()
    button(page, "Remove").first.click()
    button(page, "+ Condition").click()
    page.locator(".menu input").fill("Par")
    answers.release()
    expect(page.locator(".builder")).to_have_attribute("data-state", "held")
    page.locator(".menu").get_by_role("button", name="Paris").click()
    shows(page, "tenure > 2 AND paid AND new AND city = Paris", 1)


def test_a_double_click_removes_one_and_back_restores_every_control(builder):
    page, answers = builder, Answers(builder)
    start(page, "vip OR paid OR new OR tenure >= 99")
    answers.hold()
    button(page, "Remove").first.dblclick()
    button(page, "Remove").first.click()
    answers.release()
    shows(page, "paid OR new OR tenure >= 99", 6)
    button(page, "Remove").first.hover()
    page.mouse.down()
    page.mouse.up()
    shows(page, "new OR tenure >= 99", 4)
    page.mouse.down(click_count=2)  # The answer came between the two halves.
    page.mouse.up(click_count=2)
    shows(page, "new OR tenure >= 99", 4)

    comparison = page.get_by_label("Comparison")
    comparison.select_option(label="is more than")
    shows(page, "new OR tenure > 99", 3)
    comparison.select_option(label="is less than")
    shows(page, "new OR tenure < 99", 98)
    page.evaluate("history.go(-2)")
    shows(page, "new OR tenure >= 99", 4)
    expect(comparison).to_have_value(">=")
    page.go_forward()
    shows(page, "new OR tenure > 99", 3)
    expect(comparison).to_have_value(">")


def test_a_thousand_conditions(builder, site):
    page = builder
    query = " AND ".join(f"tenure BETWEEN 2 AND {n}" for n in range(1049, 49, -1))
    start(page, "")
    page.locator("#text").fill(query)
    expect(page.locator("#count")).to_have_text("49")
    expect(page.locator("#text")).to_be_focused()
    page.locator("#not-999").click()
    expect(page.locator("#count")).to_have_text("1")
    expect(page.locator("#not-999")).to_be_focused()
    expect(page.locator("#not-999")).to_be_in_viewport()
    page.locator('[name="c999.0"]').fill("10")
    expect(page.locator("#count")).to_have_text("9")
    page.go_back()
    expect(page.locator("#count")).to_have_text("49")
    expect(page.locator("#text")).to_have_value(query)
    dialog = page.locator("dialog[open]")
    for action in ("Tag", "Export", "Snapshot", "Save as segment"):
        page.locator(".actions button", has_text=action).click()
        expect(dialog).to_contain_text(query)
        if action != "Save as segment":
            page.keyboard.press("Escape")
    page.locator("#name").fill("Long")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile("/segments/"))
    assert site.api("GET", "/segments/Long")["query"] == query


def test_not_is_a_word_only_when_it_applies_and_unknown_values_are_marked(builder):
    page = builder
    start(page, "NOT vip AND city IN (Rome, Pariss)")
    words = page.locator(".condition .words")
    expect(words.first).to_contain_text("NOT", use_inner_text=True)
    expect(words.last).not_to_contain_text("NOT", use_inner_text=True)
    expect(page.locator(".chip.bad")).to_contain_text("Pariss")
    button(page, "NOT").last.click()
    expect(page.locator("#fault")).to_contain_text("The nearest values: “Paris”")
    expect(button(page, "Export")).to_have_count(0)
    button(page, "Remove Pariss").click()
    shows(page, "NOT vip AND city != Rome", 48)

    # The other language, with an address too long for Django to redirect to.
    long = "vip" + " OR (paid AND new)" * 150
    page.get_by_label("As text").fill(long)
    button(page, "简体中文").click()
    expect(page.locator("html")).to_have_attribute("lang", "zh-hans")
    expect(page.locator("#text")).to_have_value(long)
    expect(words.first).to_have_text("有标签 vip", use_inner_text=True)
