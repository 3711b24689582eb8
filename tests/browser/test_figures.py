"""Figures and words that must not mislead, and a board as the viewer role sees it."""

import re

from playwright.sync_api import expect


def test_streaks_searches_stopped_feeds_and_budgets(admin_page, site):
    page = admin_page
    days = ("03-01", "03-02", "03-03", "03-09")
    site.api("POST", "/events/login", {"events": [{"user": 1, "at": f"2024-{d}"} for d in days]})
    site.api("POST", "/tags/vip/members", {"add": [1, 2, 3]})
    site.api("POST", "/tags/optout/members", {"add": [3, 4]})
    site.api("PATCH", "/tags/optout", {"suppress": True})
    site.api("PUT", "/segments/Best", {"query": "vip"})

    page.goto("/")
    tile = page.locator(".tiles li", has_text="login")
    expect(tile).to_contain_text("The feed has stopped: no data since 2024-03-09.")
    expect(tile).not_to_contain_text("%")

    page.goto("/builder/why/?q=streak(login) >= 3&id=1")
    expect(page.get_by_text("3 days, from 2024-03-01 to 2024-03-03")).to_be_visible()

    held = []
    page.goto("/builder/profile/?q=vip")
    page.route(re.compile("search=opt"), lambda route: held.append(route))
    with page.expect_request(re.compile("search=opt")):
        page.get_by_label("Search tags and values").fill("opt")
    page.get_by_label("Search tags and values").fill("nonesuch")
    expect(page.locator("#traits")).to_have_text("No tag or value has “nonesuch” in its name.")

    page.goto("/segments/")
    page.get_by_role("link", name="Best").click()
    page.wait_for_url(re.compile(r"/segments/\d+/"))
    for url in (page.url, "/builder/?q=vip"):
        page.goto(url)
        page.get_by_text("Gift budget").click()
        page.get_by_label("Cost of one gift").fill("10")
        expect(page.locator("#budget .amount")).to_have_text("20")


def test_a_viewer_follows_a_board_without_seeing_an_id(page, site):
    def give(key, user, amount, **more):
        gift = {"type": "gift", "id": key, "user": user, "amount": amount, **more}
        site.api("POST", "/rooms/show/events", {"events": [gift]})

    give("a", "13800138000", 9, name="User 138-0013-8000")
    give("b", "ada@example.com", 5, name="Ada")
    password = site.run("account", "vera", "--role", "viewer")
    page.goto("/rooms/")
    page.get_by_label("Name").fill("vera")
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("link", name="show").click()
    page.get_by_role("link", name="Ada").click()
    expect(page.get_by_text("4 behind rank 1.")).to_be_visible()
    expect(page.get_by_role("button", name="Filter")).to_have_count(0)
    give("c", "15912345678", 7)
    expect(page.get_by_text("2 behind rank 2.")).to_be_visible()
    expect(page.locator(".podium bdi")).to_have_text(["13•••00", "15•••78", "Ada"])
    assert not re.search("0013|159123|example", page.content() + page.url)
