"""Occurrences in the store: equal rows in other forms, properties, and the tail."""

from datetime import date, datetime
from decimal import Decimal
from itertools import permutations

import numpy as np
import pytest

from core.errors import Refusal
from tags import changes
from tags.bitmaps import rows
from tags.bitmaps.planes import Numbers
from tags.catalogue import search
from tags.events import occurrences
from tags.events.recording import Occurrence
from tags.history import undo
from tags.models import Blob, Event, Property
from tags.store import folding, properties, tail
from tags.store.row_merging import RowCounts
from tests.helpers import ADMIN, count, who
from tests.tags.events.writes import load, log_draft, send
from tests.tags.store import stored

pytestmark = pytest.mark.usefixtures("store")
NOON, LATER = datetime(2024, 3, 1, 12), datetime(2024, 3, 9, 12)


def order(key=None, at=NOON, user="1", **given):
    return Occurrence(user, at, key, given)


def held():
    found = [(key or "", given) for *_, key, given in stored.occurrences()]
    return sorted(found, key=lambda row: (row[0], sorted(row[1].items())))


def test_numbers_keep_every_digit():
    values = [0, 1, -1, 2**64, -(2**64), 2**63, 10**27 - 1, -(10**27) + 1, -(2**32) * 10**9]
    made = rows.decimals(Numbers.of([*values, 5]), np.arange(len(values) + 1) == len(values))
    assert made.to_pylist() == [*(Decimal(f"{value}e-9") for value in values), None]


def test_a_log_imported_again_stores_no_more_bytes():
    log = [order(amount=1), order(amount=1), order("k", LATER, "2")]
    assert load("buy", *log).occurrences == {"buy": RowCounts(added=3)}
    blocks = set(Blob.objects.filter(codec="rows").values_list("digest"))
    assert load("buy", *log).occurrences == {"buy": RowCounts(same=3)}
    assert set(Blob.objects.filter(codec="rows").values_list("digest")) == blocks


@pytest.mark.parametrize("key", [None, "sent"])
def test_a_log_does_not_repeat_what_was_sent(key):
    send("buy", order(key, amount=5))
    assert load("buy", order(amount=5), order(amount=5)).occurrences["buy"].added == 1


@pytest.mark.parametrize("first", [load, send])
def test_a_row_that_now_has_a_key_is_not_a_second_one(first):
    first("buy", order(amount=5), order(amount=5))
    change = load("buy", order("a", amount=5)).change
    assert held() == [("", {"amount": 5}), ("a", {"amount": 5})]
    undo.undo(ADMIN, change)
    assert held() == [("", {"amount": 5})] * 2


@pytest.mark.parametrize("undoing", [*permutations(range(3))], ids=str)
@pytest.mark.parametrize("last", [[order(amount=5)] * 2, [order("a", amount=5)]], ids=len)
def test_a_row_that_matched_one_with_a_key_outlasts_its_undo(undoing, last):
    logs = dict(enumerate([[order("a", amount=5)], [order(amount=5)], last]))
    numbers = [load("buy", *log).change for log in logs.values()]
    for index in undoing:
        undo.undo(ADMIN, numbers[index])
        del logs[index]
        keys = {each.key for log in logs.values() for each in log} - {None}
        assert len(held()) == max(map(len, logs.values()), default=0)
        assert {key for key, _given in held() if key} == keys
    stored.assert_sound()


def test_a_row_that_matched_a_correction_outlasts_its_undo():
    load("buy", order("a", LATER, amount=4))
    change = load("buy", order("a", amount=5)).change
    assert load("buy", order(amount=5)).occurrences["buy"] == RowCounts(same=1)
    undo.undo(ADMIN, change)
    assert held() == [("", {"amount": 5}), ("a", {"amount": 4})]
    assert who("days(buy) = 2") == ["1"]


@pytest.mark.parametrize("ref", [100, "x-1"])
def test_a_key_that_earlier_logs_had_as_a_property_replaces_their_rows(ref):
    other = 7 if ref == 100 else "x-2"
    load("buy", order(ref=ref, amount=5), order(ref=other))
    before, log = held(), [order(str(ref), LATER, amount=6)]
    foreseen = changes.preview(log_draft("buy", *log, key_name="Ref"))
    outcome = load("buy", *log, key_name="Ref")
    assert foreseen.occurrences == outcome.occurrences == {"buy": RowCounts(added=1, removed=1)}
    assert held() == [("", {"ref": other}), (str(ref), {"amount": 6})]
    undo.undo(ADMIN, outcome.change)
    assert (held(), who("did(buy, 2024-03-09)")) == (before, [])


def test_rows_that_differ_only_in_their_properties_are_counted():
    load("buy", order(amount=5), order(amount=7, user="2"))
    log = log_draft("buy", order(amount=6), order(amount=7, user="2"), order(amount=8, user="2"))
    assert changes.preview(log).occurrences == {"buy": RowCounts(added=2, resembling=1, same=1)}


def test_properties_are_flattened_and_typed_by_their_first_value():
    given = {"a": {"b": 1}, "yes": True, "list": [Decimal("1.5"), "é"], "none": None, "blank": " "}
    send("buy", order(**given, code="007"), order(code=8, **{"A.B": "2.50"}))
    assert held() == [
        ("", {"a.b": 1, "code": "007", "list": '[1.5, "é"]', "yes": "true"}),
        ("", {"a.b": Decimal("2.5"), "code": "8"}),
    ]


def test_text_for_a_number_property_refuses_the_whole_batch():
    send("buy", order(amount=5))
    with pytest.raises(Refusal, match=r"“amount” of “buy” holds a number\. “lots” is not a number"):
        send("buy", order(amount=6, user="2"), order(amount="lots"))
    assert (len(held()), who("ALL")) == (1, ["1"])


def test_properties_have_a_limit():
    send("buy", order(**{f"p{n}": n for n in range(properties.MOST)}))
    with pytest.raises(Refusal, match="may have 100 properties"):
        send("buy", order(another=1))


def test_an_undo_takes_away_the_properties_that_nothing_else_has():
    first = load("buy", order(own="x", logged=1, sent=1)).change
    second = load("buy", order(at=LATER, logged=2)).change
    send("buy", order(sent=3))
    undo.undo(ADMIN, first)
    assert {each.key for each in Property.objects.all()} == {"logged", "sent"}
    undo.undo(ADMIN, second)
    assert [each.key for each in Property.objects.all()] == ["sent"]


def test_a_tail_is_read_everywhere_and_folding_changes_nothing(engine):
    def seen():
        [event] = search.recounted(Event.objects.all())
        return count("streak(buy) = 2"), event.size, occurrences.attendance(event, "1"), held()

    send("buy", order("a", date(2024, 3, 2)), order(user="2"))
    assert send("buy", order("a", date(2024, 3, 2)), order()).first == [False, True]
    expected = 1, 2, [date(2024, 3, 1), date(2024, 3, 2)], [("", {}), ("", {}), ("a", {})]
    assert (seen(), len(tail.heads())) == (expected, 2)
    folding.fold()
    assert (seen(), tail.heads()) == (expected, {})
    stored.assert_sound()
