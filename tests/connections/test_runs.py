"""Schedules, holds, alerts, and runs that meet or are cut short."""

import re
import threading
from datetime import UTC, datetime, timedelta
from urllib.parse import quote
from zoneinfo import ZoneInfo

import pytest
from django.db import connection
from django.urls import reverse
from django.utils import timezone

from connections import runs, scheduler, schedules
from connections.models import Delivery, Run, Source
from tags.models import Segment
from tags.store import days, upkeep
from tests.connections.helpers import run, stops
from tests.helpers import bitsift, tag, who
from tests.programs import wait_for
from tests.site import Site


@pytest.mark.parametrize(
    ("cron", "start", "expected"),
    [
        ("30 2 * * *", "2024-03-09 12:00", ["03-10 07:00", "03-11 06:30"]),
        ("30 1 * * *", "2024-11-02 12:00", ["11-03 05:30", "11-04 06:30"]),
        ("30 1 * * *", "2024-11-03 06:10", ["11-04 06:30", "11-05 06:30"]),
        ("0 * * * *", "2024-11-03 04:30", ["11-03 05:00", "11-03 06:00", "11-03 07:00"]),
    ],
)
def test_a_time_comes_once_across_a_clock_change(cron, start, expected):
    moment, found = datetime.fromisoformat(start).replace(tzinfo=UTC), []
    for _time in expected:
        moment = next(schedules.times_after(cron, moment, ZoneInfo("America/New_York")))
        found.append(f"{moment:%m-%d %H:%M}")
    assert found == expected


@pytest.mark.parametrize(
    ("cron", "words"),
    [
        ("5 * * * *", "Every hour, at minute 5"),
        ("30 6 * * *", "Every day at 06:30"),
        ("30 6 * * 1-5", "Monday to Friday at 06:30"),
        ("0 18 * * 0", "Every Sunday at 18:00"),
        ("0 9 1 * *", "On the first of each month at 09:00"),
        ("*/5 * * * *", "On the cron schedule */5 * * * *"),
        ("0 9 2 * 1", "On the cron schedule 0 9 2 * 1"),
    ],
)
def test_a_schedule_in_words(cron, words):
    assert schedules.in_words(cron) == words


@pytest.fixture
def nightly(api, shop, hook, deliver):
    tag("vip", 1)
    shop("CREATE TABLE u (id, vip); INSERT INTO u VALUES (2, 1)")
    deliver(schedule="0 6 * * *")
    body = {"connection": "shop", "sql": "SELECT * FROM u", "schedule": "0 6 * * *"}
    api.ok("PUT", "/sources/users", body)


def test_two_workers_catch_up_once_and_sources_go_first(nightly, hook):
    for model in (Source, Delivery):
        model.objects.update(next_at=timezone.now() - timedelta(days=3))

    def work():
        own = scheduler.Scheduler()
        wait_for(lambda: own.tick() or Run.objects.filter(state="done", job=None).count() == 2)
        connection.close()

    workers = [threading.Thread(target=work) for _worker in range(2)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, workers))
    assert (Run.objects.count(), hook.users(), len(hook.attempts)) == (2, ["1", "2"], 1)
    assert Delivery.objects.get().next_at > timezone.now()


def test_asking_twice_makes_one_run_and_a_command_needs_no_worker(api, nightly, hook):
    api.ok("POST", "/sources/users/runs")
    first, second = (api.ok("POST", "/deliveries/welcome/runs") for _click in range(2))
    assert (first["id"], first["state"]) == (second["id"], "waiting")
    assert run("welcome")["sent"] == 2
    assert api.ok("GET", f"/deliveries/welcome/runs/{first['id']}")["state"] == "done"


def test_a_run_whose_process_died_goes_on_where_it_was(nightly, hook, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr("connections.deliveries.ledger.settle", lambda *given: exit())
        bitsift("run", "welcome")
    runs.finish(Delivery.objects.get())
    assert ([each.id for each in hook.attempts], who("times(bitsift_sent) = 1")) == (
        [hook.attempts[0].id] * 2,
        ["1"],
    )


def test_a_surge_is_held_told_of_and_released_once(api, admin, nightly, hook):
    api.ok("PUT", "/connections/hook", {"alerts": True})
    run("welcome")
    tag("vip", *range(10, 1011))
    assert "1,001 users" in stops("welcome")
    assert (hook.taken[-1].type, hook.taken[-1].data["delivery"]) == ("run.held", "welcome")
    assert "1,001 users" in admin.get("/").text
    held = Run.objects.first()
    for _click in range(2):
        admin.post(f"/deliveries/{held.delivery_id}/runs/", {"do": f"release {held.pk}"})
        runs.finish(held.delivery)
    assert (Run.objects.first().number, len(hook.users()), Run.objects.count()) == (2, 1002, 2)
    assert "1,001 users" not in admin.get("/").text


def test_a_threshold_can_be_changed(nightly, deliver):
    run("welcome")
    tag("vip", *range(10, 1011))
    deliver(hold_users=2000)
    assert run("welcome")["sent"] == 1001


@pytest.mark.parametrize("query", ["vip", "segment(welcome)", "other"])
def test_a_failed_source_holds_what_rests_on_it(api, nightly, shop, deliver, query):
    tag("other", 1)
    deliver("later", query)
    run("users")
    shop("ALTER TABLE u RENAME TO v")
    stops("users")
    if query == "other":
        run("later")
        api.ok("PATCH", "/tags/vip", {"suppress": True})
    assert "rests on the source “users”" in stops("later")
    shop("ALTER TABLE v RENAME TO u")
    run("later", "users")


@pytest.mark.parametrize(
    ("ago", "held"), [(range(3, 10), True), (range(2, 9), False), (range(3, 9), False)]
)
def test_a_feed_that_has_stopped_holds_what_rests_on_it(api, hook, deliver, ago, held):
    sent = [{"user": 1, "at": str(days.today() - timedelta(n))} for n in ago]
    api.ok("POST", "/events/login", {"events": sent})
    deliver(query="NOT did(login, last 2 days)")
    assert bool(api.ok("GET", "/deliveries/welcome/preview")["hold"]) == held
    assert "arrived every day" in stops("welcome") if held else run("welcome")["sent"] == 1


def scheduled():
    delivery = Delivery.objects.get()
    runs.ask(None, delivery)
    runs.finish(delivery)
    return Run.objects.first()


@pytest.mark.parametrize("name", ["Unsubscribed", "email_opt_out", "do not contact", "已退订"])
def test_a_schedule_asks_about_an_opt_out_that_does_not_suppress(api, hook, deliver, name):
    tag("vip", 1)
    deliver()
    tag(name, 9)
    assert scheduled().state == "done"
    tag("vip", 2, 3)
    tag(name, 2)
    assert "does not suppress" in api.ok("GET", "/deliveries/welcome/preview")["warning"]
    for _night in range(2):
        assert (scheduled().state, hook.users()) == ("held", ["1"])
    assert "does not suppress" in stops("welcome")
    api.ok("PATCH", f"/tags/{quote(name)}", {"suppress": True})
    assert (scheduled().state, hook.users()) == ("done", ["1", "3"])


def test_it_asks_once_and_not_about_a_tag_that_the_segment_names(hook, deliver):
    tag("unsubscribed", 1, 2, 3)
    tag("vip", 1)
    deliver(query="vip AND unsubscribed")
    assert (scheduled().state, hook.users()) == ("done", ["1"])
    tag("opted out", 2, 3)
    tag("vip", 2)
    assert scheduled().state == "held"
    run("welcome", "--force")
    tag("vip", 3)
    assert (scheduled().state, hook.users()) == ("done", ["1", "2", "3"])


def test_a_hold_for_another_reason_names_the_opt_out_too(nightly):
    run("welcome")
    tag("vip", *range(10, 1011))
    tag("unsubscribed", 10)
    assert re.search("1,001 users.*does not suppress", stops("welcome"))


def test_whoever_edits_a_segment_learns_of_its_deliveries(api, signed_in, hook, deliver):
    tag("vip", 1)
    api.ok("PUT", "/segments/base", {"query": "vip"})
    deliver("greeting", "segment(base)")
    base, operator = Segment.objects.get(name="base"), signed_in("operator")
    assert "<p>greeting</p>" in operator.get(base.get_absolute_url()).text
    asked = {"q": "ALL", "segment": f"{base.pk}.{base.revision}"}
    assert "<strong>greeting</strong>" in operator.get(reverse("save-segment"), asked).text


def test_a_page_says_when_what_held_a_run_has_passed(admin, nightly, shop):
    run("users")
    shop("ALTER TABLE u RENAME TO gone")
    stops("users")
    stops("welcome")
    page = f"/deliveries/{Delivery.objects.get().pk}/preview/"
    assert "has passed" not in admin.get(page).text
    shop("ALTER TABLE gone RENAME TO u")
    run("users")
    assert "has passed" in admin.get(page).text


def test_one_of_several_connections_must_be_chosen(admin, nightly):
    select = admin.get("/deliveries/new/").text.partition('name="connection"')[2]
    assert select.partition("<option")[2].startswith(' value="" selected')


def test_an_erasure_reaches_what_runs_have_kept(nightly, shop):
    shop("INSERT INTO u VALUES (3, 'ann@example.com')")
    assert "ann@example.com" in stops("users")
    bitsift("erase", 1)
    assert "ann@" not in str([*Run.objects.values()])


def test_starting_empty_forgets_deliveries(nightly):
    run("users", "welcome")
    upkeep.empty()
    assert (Delivery.objects.count(), who("did(bitsift_sent)")) == (0, [])


def test_a_restored_delivery_remembers_and_rests(nightly, hook, outside, settings):
    run("users", "welcome")
    bitsift("backup", outside / "all.backup")
    site = Site(outside, BITSIFT_SECRET_KEY=settings.SECRET_KEY, BITSIFT_TIME_ZONE="UTC")
    assert site.run("count", "did(bitsift_sent)") == "0"
    site.run("restore", "all.backup")
    assert '"paused": true' in site.run("delivery", "welcome")
    site.run("run", "welcome", "users")
    assert (len(hook.attempts), site.run("count", "did(bitsift_sent)")) == (1, "2")
    site.run("verify")
