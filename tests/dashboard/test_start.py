import re
from datetime import date

import numpy as np
import pytest

from core.filters import share
from dashboard.demo import install, population, shop
from tags import changes
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SPAN
from tags.bitmaps.periods import ROWS
from tags.imports.integer_ids import IntegerIds
from tags.models import Attribute, IdRange, Installation, Segment
from tags.store.drafts import Draft
from tags.users import records
from tests.helpers import ADMIN, bitsift, count, run_jobs, who


def test_the_first_sign_in_confirms_the_time_zone(admin, settings):
    settings.BITSIFT_TIME_ZONE = ""
    assert admin.get("/").url == "/time-zone/"
    assert admin.post("/time-zone/", {"zone": "Mars/Olympus"}).status_code == 200
    admin.post("/time-zone/", {"zone": "Asia/Shanghai"})
    home = admin.get("/").text
    assert "Times in Asia/Shanghai" in home and "Try demo data" in home and "Import a file" in home


def test_demo_data_comes_with_a_banner_and_goes_again(admin, monkeypatch):
    monkeypatch.setattr(install, "USERS", 3000)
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


def test_demo_events_agree_with_the_tags(store):
    bitsift("demo", "--users", 5000)
    for pair in [
        "paid XOR did(purchase)",
        "paid XOR spend > 0",
        "new XOR first(login, last 30 days)",
        "new XOR signup > today-30",
        "active XOR did(login, last 7 days)",
        "churned XOR NOT did(login, last 30 days)",
        "vip XOR sum(purchase.amount) >= 150",
        "spend > 20 XOR sum(purchase.amount) > 20",
        "did(purchase, today) AND NOT did(purchase, last 25 hours)",
        "did(cart, yesterday) AND NOT did(login, yesterday)",
        "birthday IS SET AND (age < 30 AND birthday < today-10959 OR age IS NOT SET)",
    ]:
        assert count(pair) == 0, pair
    for some in [
        "times(purchase) = 2 AND days(purchase) = 1",
        "followed_by(cart, purchase[category = shoes AND channel = live], 1 hour)",
        "not_followed_by(cart, purchase, 1 day)",
        "anniversary(birthday, next 7 days)",
    ]:
        assert count(some) > 0, some
    assert count("did(login, today-179)") > 0 == count("did(login, today-999..today-180)")
    cohort = "first(login, today-120..today-91) AND did(login, {})"
    assert count(cohort.format("today-90..today-61")) > count(cohort.format("last 30 days")) > 0


@pytest.mark.slow
def test_a_large_demo_repeats_whole_chunks(store):
    users = 5 * SPAN + 10
    draft = population.draft_of(users, date(2024, 3, 1), lambda done: None)
    assert np.array_equal(draft.named.positions(), np.arange(1, users + 1))
    logins = draft.assignment("event", "login").users
    assert logins == draft.named and logins.chunk(4) is logins.chunk(1)
    orders = draft.assignment("event", "purchase").parts[ROWS + date(2024, 3, 1).toordinal()]
    assert orders.chunk(4) is orders.chunk(1) and orders.chunk(4).count > 1000


def test_demo_orders_follow_users_whose_ids_are_in_the_dictionary(store):
    draft, day = Draft(), date(2024, 3, 1).toordinal()
    users, traits = np.array([7, 2**31]), np.zeros(2)
    draft.name_users(Bitmap.of(users))
    visits = shop.Visits.daily([np.arange(2)], day)
    cents = shop.Shop(users, traits, traits, np.random.default_rng(0)).add_to(draft, visits, visits)
    IdRange.objects.create(number=2**31 // SPAN, direct=False, listed=1)
    shop.relocate(draft, IntegerIds.assigning(draft.began, keep_erased=False))
    changes.apply(draft, ADMIN, "demo")
    assert draft.named.positions()[1] >= 2**32
    assert who(f"sum(purchase.amount) = {cents[1] / 100} AND times(cart) > 0") == [str(2**31)]


def test_demo_days_leave_the_time_zone_open(store, settings):
    bitsift("demo", "--users", 1)
    settings.BITSIFT_TIME_ZONE = "Pacific/Auckland"
    assert bitsift("verify").strip() == "No faults found."
    settings.BITSIFT_TIME_ZONE = "UTC"
    assert count("did(login)") == 1 and not Installation.get().event_zone


def test_the_footer_names_the_engine(engine, admin):
    assert re.search(
        "Redis (Cluster )?engine<" if engine else "Embedded engine<", admin.get("/tags/").text
    )


def test_a_share_never_rounds_to_nobody_or_everybody():
    shares = [share(part, 10**6) for part in (0, 1, 123_456, 10**6 - 1, 10**6)]
    assert shares == ["0%", "<0.1%", "12.3%", ">99.9%", "100%"]


def test_the_migrations_match_the_models(store):
    assert "No changes" in bitsift("makemigrations", "--check", "--dry-run")


def test_demo_contacts_reach_nobody_and_are_unique(store):
    bitsift("demo", "--users", 5000)
    for whom, what in [
        ("paid OR newsletter", "name IS SET"),
        ("email IS SET", 'name IS SET AND ends(email, "@example.com")'),
        ("paid AND verified", "phone IS SET"),
        ("phone IS SET", 'starts(phone, "+1 555 ")'),
    ]:
        assert count(whom) > 500 and count(f"({whom}) XOR ({what})") == 0, what
    held = (records.profile(str(user)).attributes for user in range(1, 50))
    users = [{attribute.name: value for attribute, value in each} for each in held]
    for name in ("email", "phone"):
        assert {count(f'{name} = "{user[name]}"') for user in users if name in user} == {1}
    assert all(each.is_private for each in Attribute.objects.filter(holds="text"))
