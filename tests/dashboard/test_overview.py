from datetime import timedelta

import pytest
from django.utils import timezone

from connections.models import Connection, Delivery, Run
from dashboard import overview
from jobs.models import Job
from leaderboard import feed
from tags.models import SegmentSize, UserTotal
from tags.segments import saved, trends
from tags.store import days
from tests.helpers import ADMIN, count, give, tag


def ago(n):
    return days.today() - timedelta(n)


def test_growth_is_against_the_day_nearest_a_week_ago(admin):
    tag("vip", *range(12))
    assert admin.get("/").context["everyone"].change == ""
    trends.record_today()
    assert UserTotal.objects.get().size == 12
    UserTotal.objects.bulk_create(
        UserTotal(ago(n), size) for n, size in {1: 11, 6: 8, 20: 1}.items()
    )
    everyone = admin.get("/").context["everyone"]
    assert (everyone.now, everyone.since, everyone.change) == (12, ago(6), "+4 (+50.0%)")


def test_yesterday_is_against_the_same_day_a_week_before(admin, api):
    seen = {0: [1], 1: [1, 2, 3], 7: [9], 8: [1, 2, 3, 4]}
    events = [{"user": u, "at": f"{ago(n)}T12:00"} for n, users in seen.items() for u in users]
    api.ok("POST", "/events/login", {"events": events})
    [login] = admin.get("/").context["actives"]
    assert (login.now, login.then, login.change) == (3, 4, "−1 (−25.0%)")


@pytest.mark.parametrize(
    ("days_ago", "said"),
    [
        ([8, 3], "The feed has stopped: no data since {3}."),
        ([8, 2], "The feed has stopped: no data since {2}."),
        ([8, 0], "No data for yesterday."),
    ],
)
def test_a_day_without_data_is_no_loss_of_users(admin, api, days_ago, said):
    events = [{"user": 1, "at": f"{ago(n)}T00:00"} for n in days_ago]
    api.ok("POST", "/events/login", {"events": events})
    text = admin.get("/").text
    assert said.format(*map(ago, range(4))) in text and "−1" not in text


def test_a_pinned_segment_is_there_until_it_is_unpinned(admin):
    tag("vip", 1, 2)
    segment = saved.save(ADMIN, "Best", "vip")
    SegmentSize.objects.create(segment=segment, day=ago(7), size=0)
    for pinned, expected in (("yes", [("Best", 2, "+2")]), ("no", [])):
        admin.post(f"/segments/{segment.pk}/pin/", {"pinned": pinned})
        assert [(f.name, f.now, f.change) for f in admin.get("/").context["pinned"]] == expected


def test_starters_come_from_the_data_and_count_what_their_text_counts(admin, api):
    tag('say "hi"', 1, 2, 3)
    tag("AND", 3)
    give(1, city="Le Havre")
    api.ok("POST", "/events/login", {"events": [{"user": 2, "at": f"{ago(20)}T12:00"}]})
    starters = admin.get("/").context["starters"]
    assert [each.users for each in starters] == [count(s.text) for s in starters] == [2, 1, 1, 1]


def test_a_failed_job_is_shown_for_a_day_to_those_who_may_see_users(admin, signed_in):
    tag("vip", 1)
    job = Job.objects.create(function="import", state="failed", error="On line 4: ann")
    assert "line 4" in admin.get("/").text and "line 4" not in signed_in("viewer").get("/").text
    Job.objects.update(created_at=job.created_at - timedelta(days=2))
    assert "line 4" not in admin.get("/").text


@pytest.mark.parametrize(
    ("role", "kinds"),
    [("operator", ["user", "tag", "segment", "room"]), ("viewer", ["tag", "segment", "room"])],
)
def test_one_search_finds_anything_with_exact_names_first(signed_in, role, kinds):
    tag("Gold", "gold")
    saved.save(ADMIN, "Golden oldies", "Gold")
    feed.receive("gold-rush", [{"type": "refund", "gift": 1}])
    client = signed_in(role)
    found = client.get("/search/?find=gold").context["found"]
    assert [each.kind for each in found] == kinds
    assert all(client.get(each.url).status_code == 200 for each in found)
    assert overview.find(ADMIN, "\ud800") == []


def test_the_daily_loop_says_what_to_do_and_then_where_it_stands(admin, signed_in):
    assert all(said in admin.get("/").text for said in ("Add a source", "Add a delivery"))
    tag("vip", 1)
    segment, now = saved.put(ADMIN, "VIPs", "vip"), timezone.now()
    crm = Connection.objects.create(name="crm", key="crm")
    numbers = {
        f.name: 1
        for f in Delivery._meta.fields
        if "Integer" in f.get_internal_type() and not f.null
    }
    delivery = Delivery.objects.create(
        name="Welcome", key="welcome", connection=crm, segment=segment, **numbers
    )
    for hours, sent in ((30, 100), (3, 4), (2, 3), (1, 0)):
        ended = now - timedelta(hours=hours)
        Run.objects.create(delivery=delivery, state="done", ended_at=ended, counts={"sent": sent})
    page = admin.get("/").text
    assert "24 hours: 7<" in page and ">1 segment<" in page and f"{delivery.pk}/result/" in page
    assert "Welcome<" not in signed_in("operator").get("/").text
