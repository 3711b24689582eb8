"""Every number, date, event and group condition gives what plain Python gives, on every engine."""

import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st

from tags import changes
from tags.events import occurrences, recording
from tags.models import Event, Tag
from tags.query import functions, tree
from tags.query.printer import to_text
from tags.store import ids
from tags.store.drafts import Draft
from tags.users import records
from tests import strategies
from tests.helpers import ADMIN, tag, who
from tests.oracle import Oracle, longest_streak, number_ends
from tests.tags.store.stored import assert_sound

USERS = [*map(str, range(2**20 - 20, 2**20 + 20)), "0", "007", "ann", str(2**32)]
NUMBERS = [
    *("0", "1", "-1", "0.1", "-0.25", "0.3", "0.299999999", "0.000000001", "-0.000000001", "9.99"),
    *("10", "255", "256", "-256", "70.35", "123456789012345.678", "999999999999999999", "-1000000"),
]
ASKED = [*NUMBERS, "-0", "0.30", "0.2999999995", "-0.0000000005", "1" + "0" * 30, "-" + "9" * 30]
DATES = ["0001-01-01", "1969-12-31", "1970-01-01", "2024-02-29", "2024-03-01", "9999-12-31"]
# Each has a leap day, a year's end or a change of the clocks, one of them at midnight.
SEASONS = [
    ("Europe/Paris", date(2024, 2, 20)),
    ("America/New_York", date(2020, 10, 25)),
    ("America/Sao_Paulo", date(2018, 10, 20)),
    ("Asia/Shanghai", date(2020, 12, 10)),
]


def agree(oracle, conditions, examples):
    @settings(max_examples=examples)
    @given(conditions | strategies.queries(conditions))
    def check(query):
        assert set(who(to_text(query))) == oracle.who(query)

    check()


def test_numbers_and_dates(engine, monkeypatch):
    oracle, draw = Oracle(), random.Random(1)
    oracle.today, oracle.ordered = date(2024, 3, 2), {"n": number_ends, "d": oracle.day_ends}
    monkeypatch.setattr(timezone, "localdate", lambda **zone: oracle.today)
    draft = Draft()
    draft.assignment("attribute", "d").holds = "date"
    changes.apply(draft, ADMIN, "users_edited")
    numbers = strategies.ranges(st.just("n"), st.sampled_from(ASKED), Decimal)
    asked_days = st.sampled_from([*DATES, "2024-02", "1969-12", "today-2", "yesterday"])
    dates = strategies.ranges(st.just("d"), asked_days, oracle.day_ends)

    for pool in (["1", "10", "255"], NUMBERS, NUMBERS):  # Later values are larger and finer.
        edits = []
        for user in draw.sample(USERS, 35):
            number, day = draw.choice([*map(Decimal, pool), None]), draw.choice([*DATES, None])
            edits.append(records.Edit(user, attributes={"n": number, "d": day}))
            oracle.give("n", [user], number)
            oracle.give("d", [user], day and date.fromisoformat(day))
        records.edit(ADMIN, edits)
        agree(oracle, numbers | dates, 60)

    for user in oracle.users:
        stored = {attribute.name: text for attribute, text in records.profile(user).attributes}
        held = {name: values[user] for name, values in oracle.attributes.items() if user in values}
        assert stored == {name: format(v, "f" if name == "n" else "") for name, v in held.items()}
    assert_sound()


@pytest.mark.parametrize(("zone", "start"), SEASONS)
def test_events(engine, settings, monkeypatch, zone, start):
    settings.BITSIFT_TIME_ZONE = zone
    oracle, draw = Oracle(), random.Random(zone)
    oracle.today = start + timedelta(44)
    monkeypatch.setattr(timezone, "localdate", lambda **zone: oracle.today)
    keenness = {user: draw.choice([0, 0.05, 0.5, 0.9, 1]) for user in USERS}
    tag("known", *USERS)
    oracle.tag("known", USERS)

    season = [start + timedelta(n) for n in range(46) if n != 36]
    draw.shuffle(season)
    draft, sightings, first = Draft(), [], []
    for day in season[:20]:
        present = [user for user in USERS if draw.random() < keenness[user]]
        draft.happened("login", day.toordinal(), ids.found(present))
        oracle.happened("login", present, day)
    changes.apply(draft, ADMIN, "imported", name="log")
    for day in season[15:]:
        for user in (user for user in USERS if draw.random() < keenness[user]):
            local = datetime(*day.timetuple()[:3], *draw.choice([(0, 0), (2, 30), (23, 59)]))
            aware = local.replace(tzinfo=ZoneInfo(zone)).astimezone(UTC)
            sightings.append(recording.Occurrence(user, draw.choice([local, aware])))
            first += oracle.happened("login", [user], day)
    assert recording.record(ADMIN, "Login", sightings).first == first

    asked = [str(start + timedelta(n)) for n in range(-2, 49)] + ["today", "today-9", "today+1"]
    asked += [f"{start + timedelta(n):%Y-%m}" for n in range(-30, 90, 10)]
    agree(
        oracle, strategies.behaviours(st.just("login"), st.sampled_from(asked), oracle.day_ends), 70
    )
    for user, done in oracle.events["login"].items():
        found = occurrences.attendance(Event.objects.get(), user)
        assert (found, occurrences.longest_streak(found)) == (sorted(done), longest_streak(done))
    assert_sound()


def test_exact_combinations(engine):
    oracle, draw = Oracle(), random.Random(1)
    for name in "abcd":
        members = draw.sample(USERS, 20)
        tag(name, *members)
        oracle.tag(name, members)
    Tag.objects.exclude(key="d").update(group="flags")
    oracle.groups = dict.fromkeys("abc", "flags")
    tags = st.lists(st.builds(tree.HasTag, st.sampled_from("abc")), min_size=1, max_size=3)
    agree(oracle, st.builds(functions.Only, tags.map(tuple)) | st.just(tree.HasTag("d")), 40)
