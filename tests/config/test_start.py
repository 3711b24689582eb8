from config import demo
from config.filters import share
from tags.models import Installation, Segment
from tests.helpers import bitsift, count, run_jobs


def test_the_first_sign_in_confirms_the_time_zone(admin, settings):
    settings.BITSIFT_TIME_ZONE = ""
    assert admin.get("/").url == "/time-zone/"
    assert admin.post("/time-zone/", {"zone": "Mars/Olympus"}).status_code == 200
    admin.post("/time-zone/", {"zone": "Asia/Shanghai"})
    home = admin.get("/").text
    assert "Times in Asia/Shanghai" in home and "Try demo data" in home and "Import a file" in home


def test_demo_data_comes_with_a_banner_and_goes_again(admin, monkeypatch):
    monkeypatch.setattr(demo, "USERS", 3000)
    admin.post("/demo/")
    admin.post("/demo/")
    run_jobs()
    assert count("ALL") == 3000
    assert "generated demo data" in admin.get("/demo/", follow=True).text
    admin.post("/start-empty/")
    assert count("ALL") == 0 and not Segment.objects.exists() and not Installation.get().demo


def test_real_data_cannot_be_emptied(admin, api):
    api.ok("POST", "/users", {"ids": [1]})
    admin.post("/start-empty/")
    assert count("ALL") == 1


def test_demo_tags_go_together(store):
    bitsift("demo", "--users", 20_000)
    assert count("vip") > 0 == count("vip AND NOT paid")
    assert count("paid AND active") / count("active") > 1.2 * count("paid") / 20_000
    assert all(count(f'segment("{segment.name}")') for segment in Segment.objects.all())


def test_the_footer_names_the_engine(engine, admin):
    assert ("Redis engine" if engine else "Embedded engine") in admin.get("/tags/").text


def test_a_share_never_rounds_to_nobody_or_everybody():
    shares = [share(part, 10**6) for part in (0, 1, 123_456, 10**6 - 1, 10**6)]
    assert shares == ["0%", "<0.1%", "12.3%", ">99.9%", "100%"]
