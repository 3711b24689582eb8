"""`python -m tests.screenshots` retakes the docs' pictures, in Chromium on the demo data."""

import sys
import tempfile
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import sync_playwright

from tests import programs
from tests.browser.conftest import FLAGS
from tests.site import Site

IMAGES = Path(__file__).parent.parent / "docs/images"
GREY_TEXT = "--disable-lcd-text"  # No coloured fringes on other screens.
README_QUERY = (
    'paid AND spend > 100 AND NOT did(login, last 14 days) AND (newsletter OR "push enabled")'
    " AND country IN (China, Japan)"
)
TOUR_QUERY = "paid AND country = Japan AND NOT did(login, last 14 days)"


def follow(page, *links):
    for name in links:
        page.get_by_role("link", name=name, exact=True).first.click()
        page.wait_for_load_state()


def save(page, name, height=720):
    page.set_viewport_size({"width": 1280, "height": height})
    page.mouse.move(0, 0)
    page.wait_for_timeout(1500)  # Charts load late, and a room's page never goes idle.
    page.screenshot(path=IMAGES / name, animations="disabled")
    print(f"docs/images/{name}")


def take_all(page, password):
    page.goto("/")
    page.get_by_label("Name").fill("admin")
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("link", name="Builder", exact=True).first.wait_for()
    save(page, "overview.png")

    page.goto(f"/builder/?{urlencode({'q': README_QUERY})}")
    save(page, "builder.png", height=860)
    page.goto(f"/builder/?{urlencode({'q': TOUR_QUERY})}")
    save(page, "conditions.png")
    follow(page, "Profile")
    save(page, "profile.png")
    follow(page, "Activity", "login", "Retention")
    save(page, "retention.png", height=1000)
    follow(page, "Rooms", "Friday night live")
    save(page, "room.png")


def main():
    chromium = programs.find(*programs.CHROMIUM) or sys.exit("Install Chromium first.")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        site = Site(folder, BITSIFT_TIME_ZONE="UTC")
        site.run("demo")
        with site.serving():
            browser = playwright.chromium.launch(executable_path=chromium, args=[*FLAGS, GREY_TEXT])
            take_all(browser.new_page(base_url=site.url, locale="en-US"), site.password)
            browser.close()


if __name__ == "__main__":
    main()
