"""From a chart to its users, and mending a streak."""

from playwright.sync_api import expect


def test_a_funnel_by_clicking_survives_back_and_opens_those_who_dropped_out(admin_page, site):
    page, noon = admin_page, "2024-03-01T12:00"
    site.api("POST", "/events/cart", {"events": [{"user": n, "at": noon} for n in range(5)]})
    orders = [{"user": n, "at": f"{noon}:30", "properties": {"amount": n}} for n in range(4)]
    site.api("POST", "/events/buy", {"events": orders})
    page.goto("/activity/")
    page.get_by_role("link", name="cart").click()
    page.get_by_role("link", name="Start a funnel").click()
    page.get_by_label("Step 2", exact=True).select_option("buy")
    page.get_by_label("Filter of step 2").fill("amount > 1")
    page.get_by_role("button", name="Show").click()
    page.get_by_role("link", name="3 dropped out").click()
    expect(page.locator("#count")).to_have_text("3")

    page.go_back()
    expect(page.get_by_label("Filter of step 2")).to_have_value("amount > 1")
    page.locator(".funnel rect:not(.dropped)").last.click()
    expect(page.locator("#count")).to_have_text("2")


def test_a_point_opens_its_users_and_a_credit_mends_a_streak(admin_page, site):
    page = admin_page
    seen = {1: ["02-28", "03-01"], 2: ["02-28", "02-29"], 3: ["02-28"]}
    events = [{"user": user, "at": f"2024-{day}T12:00"} for user, on in seen.items() for day in on]
    site.api("POST", "/events/checkin", {"events": events})
    page.goto("/")
    page.get_by_label("Main").get_by_role("link", name="Activity").click()
    page.get_by_role("link", name="checkin").click()
    page.locator(".chart").get_by_role("link", name="Feb 28, 2024").press("Enter")
    expect(page.locator("#count")).to_have_text("3")

    page.go_back()
    page.get_by_role("link", name="Retention").click()
    page.get_by_role("link", name="Day", exact=True).click()
    page.get_by_role("link", name="33.3%").first.click()
    expect(page.locator("#count")).to_have_text("1")

    page.go_back()
    page.get_by_role("button", name="Credit a day").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Day").fill("2024-02-29")
    dialog.get_by_label("Query").fill("ALL")
    dialog.get_by_role("button", name="Continue").click()
    expect(dialog.locator(".figure")).to_have_text("2")
    dialog.get_by_role("button", name="Credit the day").click()
    expect(page.get_by_text("Users who gained the day: 2.")).to_be_visible()

    page.goto("/users/?id=1")
    expect(page.locator(".calendar .done")).to_have_count(3)
    page.get_by_role("button", name="Credit a day").click()
    dialog.get_by_label("Day").fill("2024-03-02")
    dialog.get_by_role("button", name="Credit the day").click()
    expect(page.locator("dt:text('Longest streak') + dd")).to_have_text("4")
