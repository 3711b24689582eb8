"""A mistyped text in a filter is refused wherever it could let users in."""

from datetime import date

import pytest

from tags.events.recording import Occurrence
from tags.segments import saved
from tags.segments.asked import parse_checked
from tags.store.catalogue import BadQuery
from tests.helpers import ADMIN
from tests.tags.events.writes import load, send


@pytest.fixture(autouse=True)
def orders(store):
    first = {"kind": "Books", "amount": 5, "email": "ann@example.com"}
    load("buy", Occurrence("1", date(2024, 3, 1), None, first), Occurrence("2", date(2024, 3, 2)))
    send("buy", Occurrence("2", None, None, {"kind": "shoes"}))


@pytest.mark.parametrize(
    "text",
    [
        "NOT did(buy[kind = {}])",
        "did(buy[kind != {}])",
        "NOT did(buy[kind IN (shoes, {})], last 2 hours)",
        "NOT did(buy[starts(kind, {})])",
        "times(buy[kind = {}]) = 0",
        "days(buy[kind = {}]) < 2",
        "sum(buy[kind = {}].amount) <= 5",
        "sum(buy[kind = {}].amount) > -1",
        "first(buy[kind = {}], today)",
        "not_followed_by(buy, buy[kind = {}], 1 day)",
        "NOT followed_by(buy[kind = {}], buy, 1 day)",
        "top(1, times(buy[kind = {}]))",
        "top(1, times(buy), did(buy[kind = {}]))",
    ],
)
def test_refused(text):
    for known in ("BOOKS", "shoes"):
        parse_checked(ADMIN, text.format(known))
    with pytest.raises(BadQuery, match=r"“boks” in “buy\.kind”.*nearest values: “Books”") as caught:
        parse_checked(ADMIN, text.format("boks"))
    assert caught.value.position == text.index("kind") + 1


@pytest.mark.parametrize(
    "text",
    [
        "did(buy[kind = boks])",
        "NOT did(buy[kind != boks])",
        "times(buy[kind = boks]) >= 2",
        "NOT sum(buy[kind = boks].amount) < 5",
        "not_followed_by(buy[kind = boks], buy, 1 day)",
        "followed_by(buy, buy[kind = boks], 1 day)",
        'NOT did(buy[amount = 77 OR email = "bob@example.com"])',
    ],
)
def test_allowed(text):
    assert parse_checked(ADMIN, text)


def test_also_inside_a_segment():
    saved.put(ADMIN, "s", "did(buy[kind = boks])")
    with pytest.raises(BadQuery, match="It is in the segment “s”"):
        parse_checked(ADMIN, "NOT segment(s)")
    with pytest.raises(BadQuery, match="“boks”"):
        saved.put(ADMIN, "t", "times(buy[kind = boks]) = 0")
