"""`anniversary` gives what plain Python gives, on every engine."""

import random
from datetime import date, timedelta

import pytest
from django.utils import timezone
from hypothesis import strategies as st

from tags.store.catalogue import BadQuery, parse, program_for
from tags.users import records
from tests import strategies
from tests.helpers import ADMIN, declare, give, who
from tests.oracle import Oracle
from tests.tags.query.test_ranges_and_events import agree

EDGES = ["1900-02-28", "1900-03-01", "1968-02-29", "1969-12-31", "1970-01-01", "2000-02-29"]
ASKED = ["2024-02-28", "2024-02-29", "2025-02-28", "2025-03", "2024-12-30", "2025-01-05", "today"]


def born(oracle, days):
    declare(born="date")
    records.edit(ADMIN, [records.Edit(str(day), attributes={"born": str(day)}) for day in days])
    for day in days:
        oracle.give("born", [str(day)], day)
    give("none", age=1)
    oracle.give("age", ["none"], 1)


def test_any_window(engine, monkeypatch):
    oracle, draw = Oracle(), random.Random(1)
    oracle.today = date(2023, 12, 29)
    monkeypatch.setattr(timezone, "localdate", lambda **zone: oracle.today)
    days = {date(1930, 1, 1) + timedelta(draw.randrange(36_500)) for _ in range(200)}
    born(oracle, days | set(map(date.fromisoformat, EDGES)))
    asked = strategies.anniversaries(st.just("born"), st.sampled_from(ASKED), oracle.day_ends)
    agree(oracle, asked, 15)


@pytest.mark.parametrize(
    "days", [["1970-01-01"], ["1969-12-31"], ["0001-01-01", "9999-12-31", "2100-02-28", *EDGES]]
)
def test_the_nearest_and_the_furthest_dates(engine, days):
    born(oracle := Oracle(), list(map(date.fromisoformat, days)))
    for window in ("2024-12-31..2025-01-01", "2025-02-28", "0001-01..9999-12-31"):
        query = f"anniversary(born, {window})"
        assert set(who(query)) == oracle.who(parse(query))


def test_a_century_of_birthdays_takes_few_operations(store):
    born(Oracle(), [date(1925, 1, 1) + timedelta(n) for n in range(0, 36_500, 97)])
    assert program_for([parse("anniversary(born, 2025-06-01..2025-06-07)")]).operations < 2000


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("anniversary(age, today)", "takes a date"),
        ("anniversary(born, last 2 hours)", "which days"),
    ],
)
def test_what_has_no_anniversary(store, query, said):
    born(Oracle(), [date(2000, 1, 1)])
    with pytest.raises(BadQuery, match=said):
        who(query)
