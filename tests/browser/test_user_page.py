"""Editing one user: pickers, questions, double clicks, slow and lost answers, and a stale page."""

import pytest
from playwright.sync_api import expect

URL = "/users/?id=ann"
EDITS = "**/users/?id=ann"


@pytest.fixture
def ann(admin_page, site):
    (site.folder / "users.csv").write_text(
        "id,city,spend,born\nann,Paris,5,1990-01-02\nbob,Lyon,7.5,1991-03-04\n"
    )
    site.run("import", "users.csv")
    users = [{"id": "ann", "add_tags": ["aa", "bb", "cc"]}, {"id": "bob", "add_tags": ["dd"]}]
    site.api("POST", "/users", {"users": users})
    admin_page.goto(URL)
    return admin_page


def stored(site):
    user = site.api("GET", "/users/ann")
    return user["tags"], user["attributes"]


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def field(page, name):
    return page.get_by_label(name, exact=True)


def saved(page):
    expect(page.locator("#saving")).to_have_text("Saved.")


def enter(page, name, text):
    field(page, name).fill(text)
    field(page, name).press("Enter")


def test_pickers_questions_and_double_clicks(ann, site):
    page = ann
    field(page, "city").select_option("Lyon")
    button(page, "Save city").click()
    enter(page, "born", "2000-02-29")
    enter(page, "spend", "lots")
    expect(page.get_by_text("“lots” is not a number")).to_be_visible()
    expect(field(page, "spend")).to_have_value("lots")
    enter(page, "spend", "6.5")
    saved(page)
    assert stored(site)[1] == {"city": "Lyon", "spend": "6.5", "born": "2000-02-29"}

    enter(page, "Tag", "typo")
    page.get_by_role("link", name="Cancel").click()
    expect(field(page, "Tag")).to_have_value("typo")
    enter(page, "Tag", "new")
    button(page, "Create the tag").dblclick()
    saved(page)
    field(page, "city").select_option(label="A new value…")
    enter(page, "A new value of city", "Nice")
    field(page, "Attribute").fill("born")
    expect(field(page, "Value")).to_have_attribute("type", "date")
    field(page, "Attribute").fill("joined")
    enter(page, "Value", "2024-03-01")
    expect(field(page, "Kind")).to_have_value("date")
    assert stored(site)[1] == {"city": "Lyon", "spend": "6.5", "born": "2000-02-29"}
    button(page, "Create the attribute").click()
    button(page, "Create the value").click()
    saved(page)
    expect(field(page, "joined")).to_have_attribute("type", "date")
    expect(field(page, "city")).to_have_value("Nice")

    for name in ("Remove aa", "Clear city"):
        box = button(page, name).bounding_box()
        page.mouse.move(box["x"] + 10, box["y"] + 10)
        with page.expect_response(EDITS):
            page.mouse.down(), page.mouse.up()
        page.mouse.down(click_count=2), page.mouse.up(click_count=2)
        expect(button(page, name)).to_have_count(0)
        page.mouse.down(click_count=3), page.mouse.up(click_count=3)
        saved(page)
    rest = {"spend": "6.5", "born": "2000-02-29", "joined": "2024-03-01"}
    assert stored(site) == (["bb", "cc", "new"], rest)

    many = [{"id": n, "attributes": {"shop": f"shop {n}"}} for n in range(60)]
    site.api("POST", "/users", {"users": many})
    field(page, "Attribute").fill("shop")
    enter(page, "Value", "shop 1")
    field(page, "shop").fill("op 59")
    expect(page.locator("#attributes datalist option")).to_have_attribute("value", "shop 59")


def test_slow_and_lost_answers_lose_no_edit_and_repeat_none(ann, site):
    page, held = ann, []
    page.route(EDITS, lambda route: held.append(route), times=1)
    enter(page, "spend", "6")
    button(page, "Remove aa").click()
    enter(page, "Tag", "dd")
    field(page, "spend").fill("60")
    field(page, "Tag").fill("half-typ")
    held.pop().continue_()
    saved(page)
    assert (stored(site)[0], stored(site)[1]["spend"]) == (["bb", "cc", "dd"], "6")
    expect(field(page, "spend")).to_have_value("60")
    expect(field(page, "Tag")).to_have_value("half-typ")
    expect(field(page, "Tag")).to_be_focused()

    def lose_the_answer(route):
        route.fetch()
        site.api("POST", "/users", {"users": [{"id": "ann", "attributes": {"spend": 99}}]})
        route.abort()

    page.route(EDITS, lambda route: route.abort())
    page.route(EDITS, lose_the_answer, times=1)
    with page.expect_event("requestfailed", lambda request: request.method == "POST"):
        button(page, "Save spend").click()
    button(page, "Remove bb").click()
    expect(page.locator("#saving")).to_contain_text("not answering")
    page.unroute(EDITS)
    saved(page)
    expect(field(page, "spend")).to_have_value("99")
    assert (stored(site)[0], stored(site)[1]["spend"]) == (["cc", "dd"], "99")
    page.errors[:] = [error for error in page.errors if "ERR_FAILED" not in error]


def test_a_stale_page_brings_nothing_back(ann, site):
    page, other = ann, ann.context.new_page()
    for name, new in {"aa": "gold", "spend": "total"}.items():
        other.goto(URL)
        other.get_by_role("link", name=name, exact=True).click()
        button(other, "Rename or describe").click()
        enter(other, "Name", new)
        expect(other.locator("h1").first).to_have_text(new)
    site.run("convert", "born", "choice")

    enter(page, "born", "2000-01-01")
    expect(page.get_by_text("“born” has been converted")).to_be_visible()
    site.api("DELETE", "/tags/bb")
    button(page, "Remove bb").click()
    expect(page.get_by_text("“bb” has been deleted")).to_be_visible()
    enter(page, "total", "6")
    enter(page, "Tag", "aa")
    expect(page.get_by_text("There is no tag “aa”. Create it?")).to_be_visible()
    assert stored(site) == (["cc", "gold"], {"city": "Paris", "total": "6", "born": "1990-01-02"})

    site.api("POST", "/erasures", {"ids": ["ann"]})
    button(page, "Create the tag").click()
    expect(page.get_by_text("The page was out of date")).to_be_visible()
    assert site.count("ALL") == 1


def test_a_stale_tag_page_and_its_dialog_keep_to_the_new_name(admin_page, site):
    page, other = admin_page, admin_page.context.new_page()
    site.api("POST", "/tags/vip/members", {"add": [1]})
    for tab in (page, other):
        tab.goto("/tags/")
        tab.get_by_role("link", name="vip").click()
        button(tab, "Rename or describe").click()
    stale = page.context.new_page()
    stale.goto(page.url)
    enter(other, "Name", "gold")
    expect(other.locator("h1").first).to_have_text("gold")

    enter(page, "Description (optional)", "Pays most")
    expect(page.get_by_text("Pays most")).to_be_visible()
    expect(page.locator("h1").first).to_have_text("gold")
    button(stale, "Add or remove users").click()
    expect(stale.get_by_role("dialog").get_by_label("Tag", exact=True)).to_have_value("gold")
