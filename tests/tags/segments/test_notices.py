"""What the builder says beside a condition."""

from datetime import date, timedelta

import pytest
from django.utils import timezone

from tags import changes
from tags.bitmaps.bitmap import Bitmap
from tags.events.recording import Occurrence
from tags.models import Event
from tags.segments.notices import Notices
from tags.store import days
from tags.store.catalogue import SqlCatalogue, parse
from tags.store.drafts import Draft
from tests.helpers import ADMIN
from tests.tags.events.writes import load, send
from tests.tags.measures import measure

pytestmark = pytest.mark.usefixtures("store")


def ago(count):
    return days.today() - timedelta(count)


def happened(event, *days_ago):
    load(event, *(Occurrence("1", ago(each), properties={"amount": 1}) for each in days_ago))


def notices(query):
    return Notices(SqlCatalogue()).about(parse(query))


def test_a_window_beyond_the_data():
    happened("nightly", *range(1, 21))
    happened("stopped", *range(10, 21))
    happened("weekly", *range(5, 60, 7))
    happened("webinar", 40)
    send("live", Occurrence("1"), Occurrence("1", ago(50)))
    expected = {
        "did(nightly, last 21 days)": [],
        "did(nightly)": [],
        "did(nightly, next 3 days)": [f"after {ago(1)}"],
        "did(nightly, today+1)": [],
        "times(nightly, last 30 days) > 1": [f"before {ago(20)}"],
        "did(nightly, today-40..today-30)": [f"before {ago(20)}"],
        "did(nightly, today)": [f"after {ago(1)}"],
        "did(stopped, today-15..today-10)": [],
        "top(1, sum(stopped.amount))": [f"after {ago(10)}"],
        "did(stopped, last 30 days)": ["before", "after"],
        "did(weekly, last 60 days)": [],
        "did(webinar)": [],
        "did(live, last 30 days)": [],
        "did(live, last 5 minutes)": [],
        "not_followed_by(nightly, stopped, 1 day)": [f"“stopped” has no data after {ago(10)}"],
        "not_followed_by(stopped, nightly, 1 day, today-15..today-12)": [],
        "not_followed_by(weekly, nightly, 1 day)": [f"“nightly” has no data before {ago(20)}"],
        "did(gone, today)": [],
    }
    for query, parts in expected.items():
        said = [notice.words for notice in notices(query)]
        assert len(said) == len(parts) and all(map(str.__contains__, said, parts)), query


def test_hours_since_the_last_arrival():
    send("live", Occurrence("1"), Occurrence("1", ago(1)))
    Event.objects.update(arrived_at=timezone.now() - timedelta(hours=3))
    assert "last arrived on" in notices("did(live, last 2 hours)")[0].words
    assert notices("did(live, last 4 hours)") == []


def test_days_without_their_occurrences():
    draft = Draft()
    draft.happened("buy", ago(2).toordinal(), Bitmap.of([1]))
    changes.apply(draft, ADMIN, "demo")
    happened("buy", 0, 1)
    assert notices("sum(buy.amount) > 1")[0].words.startswith(f"Up to {ago(2)} only the days")
    assert notices("days(buy) > 1") == notices("sum(buy.amount, last 2 days) > 1") == []


def test_coming_days_of_a_birthday_offer_its_anniversary():
    born = {n: str(date(1950 + n % 50, 5, 1)) for n in range(1, 100)}
    measure("birthday", "date", born | {100: "2190-01-01"})
    measure("renewal", "date", {1: str(ago(3)), 2: str(ago(-3))})
    offered = {
        "birthday BETWEEN today AND today+6": ["anniversary(birthday, next 7 days)"],
        "birthday BETWEEN today+1 AND today+2": ["anniversary(birthday, today+1..today+2)"],
        "birthday BETWEEN today-6 AND today": [],
        "birthday BETWEEN x AND y": [],
        "renewal BETWEEN today AND today+6": [],
    }
    assert {query: [each.instead for each in notices(query)] for query in offered} == offered
