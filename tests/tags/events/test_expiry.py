"""An event's occurrences expire, and its days stay."""

from datetime import UTC, datetime, time, timedelta
from unittest.mock import patch

import pytest
from django.core.management import CommandError
from django.utils import timezone

from core import stored_data
from core.errors import Conflict, Refusal
from tags.catalogue import targets
from tags.events import expiry
from tags.events.recording import Occurrence
from tags.history import undo
from tags.models import Event, KeyPlace, Target
from tags.segments import saved
from tags.store import folding, row_expiry
from tests.helpers import ADMIN, bitsift, direct, who
from tests.tags.events.test_histories import DAYS, History
from tests.tags.events.writes import load, send
from tests.tags.store import stored


@pytest.fixture(autouse=True)
def sound_afterwards(store):
    yield
    stored.assert_sound()
    assert list(stored_data.faults()) == []


def row(user, ago, key=None, item="new"):
    at = datetime.combine(timezone.localdate() - timedelta(ago), time(), UTC)
    return Occurrence(user, at, key, {"amount": 5, "item": item})


@pytest.fixture
def orders():
    load("buy", row("1", 40, "zq-1", "zq-old"), row("1", 29, "k2"), row("2", 30, item="zq-old"))
    send("buy", row("3", 31, "zq-3", "zq-old"), row("3", 0, "k4"))
    send("cart", row("1", 35), row("1", 1))
    return Event.objects.get(key="buy")


def test_old_rows_and_keys_go_and_the_days_stay(orders, api):
    asked = [
        "did(buy)",
        "days(buy) = 2",
        "first(buy, today-40)",
        "sum(buy.amount, last 30 days) = 5",
    ]
    asked += ["first(buy, last 48 hours)", "followed_by(cart, buy, 2 days, last 30 days)"]
    before = list(map(who, asked))
    assert api.ok("PATCH", "/events/buy", {"keep_days": 30, "dry_run": True})["expiring"] == 3
    stored_data.expire()
    assert api.ok("PATCH", "/events/buy", {"keep_days": 30})["change"]
    assert who("times(buy) = 2") == ["1", "3"]  # Nothing has expired yet.
    for _again in range(2):
        stored_data.expire()
        assert list(map(who, asked)) == before
    assert "zq-" not in stored.all_rows() and KeyPlace.objects.count() == 2
    assert api.ok("GET", "/events/buy")["expired_until"] == str(row("", 30).at.date())
    send("buy", row("1", 1, "k2"), row("4", 50, item="zq-late"))
    bitsift("expiry", "buy", "never")
    stored_data.expire()
    assert "zq-" not in stored.all_rows() and who("did(buy, today-50)") == ["4"]
    assert who("did(buy, today-29)") == []


NEEDING = [
    "times(buy) < 2",
    "sum(buy.amount, last 31 days) < 10",
    "NOT did(buy[item = new])",
    "first(buy[item = new], last 7 days)",
    "top(1, max(buy.amount, 2020-01-01..today))",
    "not_followed_by(cart, buy, 1 day, last 60 days)",
]


def test_no_measure_is_answered_from_expired_days(orders, api):
    for query in NEEDING:
        api.ok("POST", "/count", {"query": query})
    expiry.choose(ADMIN, orders, 30)
    with patch.object(row_expiry, "expire"):  # As if the worker were killed there.
        expiry.run()
    for query in NEEDING:
        assert "have expired" in api.refused(400, "POST", "/count", {"query": query})
    asked = {"query": "ALL", "columns": ["sum(buy.amount)"]}
    assert "have expired" in api.refused(400, "POST", "/members", asked)
    expiry.run()
    assert "zq-" not in stored.all_rows()


@pytest.mark.parametrize("query", [*NEEDING, f"times(buy, {timezone.localdate()}) > 0"])
def test_no_segment_can_come_to_need_them(orders, query):
    segment = saved.save(ADMIN, "s", query)
    saved.save(ADMIN, "fine", "did(buy) AND times(buy, last 30 days) > 0 AND times(cart) > 0")
    assert bitsift("expiry", "buy", 30, "--dry-run").endswith("in the way: “s”\n")
    with pytest.raises(CommandError, match="“s” would stop working"):
        bitsift("expiry", "buy", 30)
    deletion = saved.delete(ADMIN, segment)
    bitsift("expiry", "buy", 30)
    for attempt in (lambda: saved.save(ADMIN, "t", query), lambda: undo.undo(ADMIN, deletion)):
        with pytest.raises(Refusal, match="expire after 30 days"):
            attempt()


def test_imports_can_still_be_undone_but_for_a_correction_that_moved_a_row():
    first = load("buy", row("1", 40, "a"), row("2", 40, "b"), row("3", 40), row("4", 1)).change
    amended = load("buy", row("1", 40, "a", "other"), row("5", 40)).change
    moved = load("buy", row("2", 1, "b")).change
    send("buy", row("3", 40))
    expiry.choose(ADMIN, Event.objects.get(), 30)
    expiry.run()
    with pytest.raises(Conflict, match="have expired since"):
        undo.undo(ADMIN, moved)
    undo.undo(ADMIN, amended)
    assert who("did(buy, today-40)") == ["1", "3"]
    undo.undo(ADMIN, first)
    assert who("did(buy)") == ["2", "3"]


class Keyless(History):
    def some(self):
        return [each._replace(key=None) for each in super().some()]


@pytest.mark.parametrize("seed", range(3))
def test_days_follow_any_history_of_writes_undos_and_expiries(seed):
    direct([1])
    history = Keyless(seed)
    history.send()

    def expire():
        folding.fold()
        row_expiry.expire(Event.objects.get().pk, DAYS[1].toordinal())

    steps = [history.send, expire, history.credit, *[history.load, history.take_back] * 2]
    for step in [*history.random.choices(steps, k=20), expire, *[history.take_back] * 6]:
        step()
        found = {(user, day) for day in DAYS for user in who(f"did(e, {day})")}
        assert found == history.days()


def test_a_deleted_events_keys_go_with_it_and_no_namesakes_do():
    load("buy", row("1", 1, "a"), row("1", 1, "b"))
    targets.delete(ADMIN, Event.objects.get())
    load("buy", row("1", 1, "a"))
    Target.objects.filter(key=None).update(deleted_at=timezone.now() - timedelta(400))
    stored_data.expire()
    send("buy", row("2", 0, "a"))
    assert who("did(buy)") == ["2"] and KeyPlace.objects.count() == 2


def test_reports_and_why_keep_to_what_is_left(orders, admin, api):
    saved.save(ADMIN, "s", "times(buy, last 7 days) > 0 OR latest(buy[item = new], last 7 days)")
    expiry.choose(ADMIN, orders, 10)
    expiry.run()
    page = orders.get_absolute_url()
    for view in ("totals", "rfm"):
        assert "have expired" not in admin.get(page, {"view": view}).text
        assert "have expired" in admin.get(page, {"view": view, "from": row("", 50).at.date()}).text
    assert "have expired" in admin.get("/builder/", {"q": "sum(buy.amount) > 1"}).text
    assert "have expired" in admin.get("/activity/funnel/?step=cart&step=buy").text
    for user in "13":
        assert admin.get("/users/", {"id": user}).status_code == 200
        api.ok("POST", "/explain", {"query": saved.named("s").query, "user": user})


def test_the_dialog_says_first_how_much_expires(orders, admin):
    url = f"/activity/{orders.pk}/expiry/"
    for sent in ({"days": 30}, {"days": 30, "shown": 60}):
        assert '<p class="figure">3</p>' in admin.post(url, sent).text
    assert admin.post(url, {"days": 0}).context["form"].errors
    assert Event.objects.get(key="buy").detail_days is None
    assert "kept for 30 days" in admin.post(url, {"days": 30, "shown": 30}, follow=True).text
    assert "do not expire" in admin.post(url, {"days": ""}, follow=True).text
