"""A user's figures in Why, for conditions on occurrences."""

from datetime import date, datetime, timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from tags.campaigns import why
from tags.events.recording import Occurrence
from tags.store import days
from tags.store.catalogue import parse
from tests.helpers import tag
from tests.tags.events.writes import load, send
from tests.tags.measures import measure

FAR = 2**31


def at(user, day, hour=None, **properties):
    when = date(2024, 3, day) if hour is None else datetime(2024, 3, day, hour)
    return Occurrence(str(user), when, properties=properties)


def check(expected):
    def facts(query, user):
        return [fact.value for fact in why.explain(parse(query), str(user)).lines[0].facts]

    assert {asked: facts(*asked) for asked in expected} == expected


@pytest.fixture(autouse=True)
def shop(store):
    tag("vip", 3)
    measure("age", "number", {1: "40", 2: "-1.5", 3: "-7"})
    measure("signup", "date", {1: "2024-03-01", 2: "2024-02-20"})
    load("buy", at(1, 1, 12, amount=10, kind="a"), at(1, 2, 9, amount=20), at(2, 5, amount=70))
    send("buy", at(1, 2, 7, amount=Decimal("0.5"), kind="b"), at(FAR, 1, 1, amount=5))
    load("cart", at(1, 1, 10), at(1, 2, 6), at(1, 8, 10), at(2, 5, 20))


def test_measures():
    all_three = "“buy” 3 times, latest on 2024-03-02 09:00"
    check(
        {
            ("times(buy) > 5", 1): [all_three],
            ("sum(buy.amount) > 5", 1): ["Total: 30.5", all_three],
            ("avg(buy.amount) > 5", 1): ["Average: 10.166666667", all_three],
            ("distinct(buy.kind) > 5", 1): ["Different values: 2", all_three],
            ("streak(buy[amount > 1]) > 5", 1): [
                "Most days in a row: 2",
                all_three.replace("3 t", "2 t"),
            ],
            ("max(buy.amount) > 5", 2): ["Highest: 70", "“buy” 1 time, on 2024-03-05"],
            ("min(buy.amount) > 5", 3): ["No value", "Never did “buy”"],
            ("sum(buy.amount, 2024-04) > 5", 2): [
                "Total: 0",
                "No “buy” in the window. The latest was on 2024-03-05",
            ],
            ("did(buy[kind = a])", 2): ["No “buy” of theirs passes the filter"],
            ("first(buy[kind = b], today)", 1): ["First did it on 2024-03-02 07:00"],
            ("latest(buy, last 2 hours)", 1): ["Last did it on 2024-03-02 09:00"],
        }
    )


def test_the_cut_of_a_top():
    check(
        {
            ("top(2, age)", 3): ["-7", "The top has 2 users, with -1.5 or more"],
            ("top(100%, sum(buy.amount))", 3): [
                *("Total: 0", "Never did “buy”"),
                "The top has 3 users, with 5 or more",
            ],
            ("top(1, times(buy))", 3): ["Never did “buy”", "The top has 1 user, with 3"],
            ("top(1, times(buy), vip)", 3): ["Never did “buy”", "Nobody is ranked"],
        }
    )


def test_sequences():
    carts = "“cart” 3 times, latest on 2024-03-08 10:00"
    check(
        {
            ("followed_by(cart, buy, 24 hours)", 1): [
                carts,
                "After 2024-03-02 06:00 came “buy” on 2024-03-02 07:00",
            ],
            ("followed_by(cart, buy, buy[amount > 1], 24 hours, 2024-03-01)", 1): [
                "“cart” 1 time, on 2024-03-01 10:00",
                "After 2024-03-01 10:00 came “buy” on 2024-03-01 12:00",
                "After 2024-03-01 12:00 came “buy” on 2024-03-02 09:00",
            ],
            ("not_followed_by(cart, buy, 24 hours)", 1): [
                carts,
                "Not followed after 2024-03-08 10:00. The time ran out on 2024-03-09 10:00",
            ],
            ("not_followed_by(cart, buy, 1 hour)", 2): [
                "“cart” 1 time, on 2024-03-05 20:00",
                "After 2024-03-05 20:00 came “buy” on 2024-03-05",
            ],
            ("followed_by(signup, buy, 7 days)", 2): [
                "2024-02-20",
                "Not followed after 2024-02-20. The time ran out on 2024-02-27 00:00",
            ],
            ("followed_by(cart, buy, 1 day)", 3): ["Never did “cart”"],
            ("followed_by(signup, buy, 1 day)", 3): ["No value"],
        }
    )


def test_a_start_whose_time_has_not_run_out():
    now = timezone.now().astimezone(days.zone()).replace(second=7, microsecond=0)
    send("cart", Occurrence("3", start := now - timedelta(minutes=5)))
    [line] = why.explain(parse("not_followed_by(cart, buy, 10 minutes)"), "3").lines
    assert not line.passed
    assert line.facts[1].value == (
        f"Not followed yet after {start:%F %T}."
        f" The time runs out on {now + timedelta(minutes=5):%F %T}"
    )
