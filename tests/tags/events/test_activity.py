"""Activity figures against plain Python, over a leap day and two year ends."""

import random
from collections import defaultdict
from datetime import date, timedelta
from itertools import groupby

import pytest

from tags import changes
from tags.bitmaps.bitmap import Bitmap
from tags.events import activity, timeline
from tags.events.timeline import Unit
from tags.models import Event
from tags.query.printer import to_text
from tags.store import days
from tags.store.catalogue import parse
from tags.store.drafts import Draft
from tests.helpers import ADMIN, count, tag

DAY = timedelta(days=1)
FORMATS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m"}
EVEN = set(range(0, 80, 2))


def dates(first, last):
    return [first + n * DAY for n in range((last - first).days + 1)]


def named_periods(first, last, by):
    named = groupby(dates(first, last), lambda day: day.strftime(FORMATS[by]))
    return {name: list(inside) for name, inside in named}


def during(log, some_days):
    return set().union(*(log[day] for day in some_days))


def before(log, day):
    return during(log, [earlier for earlier in list(log) if earlier < day])


@pytest.fixture
def log(store):
    chance, found, draft = random.Random(4), defaultdict(set), Draft()
    every = dates(date(2019, 12, 20), date(2020, 3, 10))
    every += dates(date(2020, 12, 20), date(2021, 1, 12))
    for user in range(80):
        keenness = chance.random()
        for day in every[chance.randrange(len(every)) :]:
            if chance.random() < keenness:
                found[day].add(user)
    draft.name_users(Bitmap.of(range(80)))
    for day, users in found.items():
        draft.happened("login", day.toordinal(), Bitmap.of(list(users)))
    changes.apply(draft, ADMIN, "users_edited")
    tag("even", *EVEN)
    return found


@pytest.fixture
def of_even(log):
    return activity.Activity(Event.objects.get(), parse("even"))


@pytest.mark.parametrize("by", FORMATS)
def test_active_users_are_clipped_to_the_range(engine, log, api_as, by):
    first, last, viewer = date(2019, 12, 31), date(2021, 1, 5), api_as("viewer")
    for query, among in {"": set(range(80)), "&query=even": EVEN}.items():
        answer = viewer.ok("GET", f"/events/login/active?from={first}&to={last}&by={by}{query}")
        assert answer["periods"] == [
            {"period": name, "users": len(during(log, inside) & among)}
            for name, inside in named_periods(first, last, by).items()
        ]


@pytest.mark.parametrize("by", FORMATS)
@pytest.mark.parametrize(
    ("first", "last"),
    [(date(2020, 1, 30), date(2020, 3, 3)), (date(2020, 12, 23), date(2021, 1, 5))],
)
def test_retention_follows_each_cohort_until_the_latest_day(log, api_as, by, first, last):
    route = f"/events/login/retention?from={first}&to={last}&by={by}&later=3&query=even"
    whole, latest, expected = named_periods(first, date(2021, 6, 1), by), max(log), []
    for index, (name, inside) in enumerate(named_periods(first, last, by).items()):
        joined = during(log, inside) & EVEN - before(log, inside[0])
        later = [
            {"period": n, "users": len(joined & during(log, on)), "finished": on[-1] <= latest}
            for n, on in list(whole.items())[index + 1 : index + 4]
            if on[0] <= latest
        ]
        finished = whole[name][-1] <= latest
        expected.append(
            {"period": name, "users": len(joined), "finished": finished, "later": later}
        )
    assert api_as("viewer").ok("GET", route)["cohorts"] == expected


@pytest.mark.parametrize("unit", Unit)
def test_new_and_returning_open_their_own_users(log, of_even, unit):
    first, last = date(2020, 1, 29), date(2020, 3, 4)
    splits = of_even.new_and_returning(first, last, unit)
    periods = named_periods(first, last, unit).values()
    for (new, returning), inside in zip(splits.values(), periods, strict=True):
        here, known = during(log, inside) & EVEN, before(log, inside[0])
        for figure, users in [(new, here - known), (returning, here & known)]:
            assert figure.users == len(users) == count(to_text(figure.query))


def test_a_month_of_activity_is_thirty_days(log, of_even):
    def up_to(day, length):
        return len(during(log, dates(day - (length - 1) * DAY, day)) & EVEN)

    found = of_even.stickiness(date(2020, 2, 27), date(2020, 4, 12))
    for period, (daily, monthly) in found.items():
        assert (daily.users, monthly.users) == (up_to(period.first, 1), up_to(period.first, 30))
    day = date(2020, 3, 2)
    assert [figure.users for figure in of_even.headline(day)] == [up_to(day, n) for n in (1, 7, 30)]


@pytest.mark.parametrize("first", [date(2019, 12, 25), date(2020, 2, 28), date(2020, 3, 3)])
def test_each_active_user_is_in_one_band_of_streaks(log, of_even, first):
    last = date(2020, 3, 3)
    marks = ("".join(" x"[user in log[day]] for day in dates(first, last)) for user in EVEN)
    longest = [max(map(len, line.split())) for line in marks if line.strip()]
    bands = of_even.streaks(first, last)
    for band, figure in bands.items():
        ends = list(map(int, band.replace("+", "–999").split("–")))
        expected = sum(ends[0] <= length <= ends[-1] for length in longest)
        assert figure.users == expected == count(to_text(figure.query))
    assert sum(figure.users for figure in bands.values()) == len(longest)


def test_today_is_unfinished_and_a_stray_future_day_is_not_the_latest(api):
    today = days.today()
    events = [{"user": 1, "at": f"{today + n * DAY}T12:00"} for n in (-2, -1, 0, 2)]
    api.ok("POST", "/events/login", {"events": events})
    route = f"/events/login/retention?from={today - 2 * DAY}&to={today}"
    later = api.ok("GET", route)["cohorts"][0]["later"]
    assert [(each["users"], each["finished"]) for each in later] == [(1, True), (1, False)]


def test_the_longest_allowed_range_is_answered(log, api):
    last = date(2019, 1, 1) + (timeline.MAX_PERIODS - 1) * DAY
    route = "/events/login/active?from=2019-01-01&to="
    assert len(api.ok("GET", f"{route}{last}")["periods"]) == timeline.MAX_PERIODS
    assert "1,000 periods" in api.refused(400, "GET", f"{route}{last + DAY}")


def test_bad_requests_say_what_is_wrong(log, api):
    for asked, words in {
        "active?to=2020-01-01": "from",
        "active?from=2020-01-02&to=2020-01-01": "Swap",
        "active?from=2021-02-29&to=2021-03-01": "Write a day",
        "active?from=9999-12-30&to=9999-12-31&by=week": "between 1900 and 2199",
        "active?from=2020-01-01&to=2020-01-02&by=year": "'week'",
        "active?from=2020-01-01&to=2020-01-02&query=evn": "even",
        "retention?from=2020-01-01&to=2020-12-31": "100 periods",
        "retention?from=2020-01-01&to=2020-01-02&later=0": "later",
    }.items():
        assert words in api.refused(400, "GET", f"/events/login/{asked}")
    assert "login" in api.refused(404, "GET", "/events/logn/active?from=2020-01-01&to=2020-01-02")
