from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from core.errors import TooLarge
from leaderboard import feed, rooms, times
from leaderboard.models import MAX_CONTRIBUTION, Gift, Room, Standing
from tags.models import Change
from tags.store import chunks, upkeep
from tags.store.effects import KEPT_USERS
from tests.helpers import tag, who
from tests.leaderboard.helpers import START, enter, entries, gift, leave, refund, send, standings

pytestmark = pytest.mark.usefixtures("store")


@pytest.mark.parametrize(
    ("event", "said"),
    [
        (None, "object"),
        (["enter"], "object"),
        ({}, "“type”"),
        ({"type": ["gift"]}, "“type”"),
        ({"type": "enter", "user": "x"}, "need “at”"),
        ({"type": "leave", "user": "x", "at": None}, "need “at”"),
        (enter(None), "“user”"),
        (enter(True), "“user”"),
        (enter(1.5), "“user”"),
        (enter(" "), "empty"),
        (enter("x" * 256), "longer"),
        (enter("a\0b"), "control"),
        (enter("\ud800"), "control"),
        (enter("x", name={}), "“name”"),
        (enter("x") | {"at": "soon"}, "“soon”"),
        (enter("x") | {"at": "\ud800"}, "Write a time"),
        (enter("x") | {"at": 1700000000}, "Write a time"),
        (enter("x") | {"at": "0001-01-01T00:00:00+14:00"}, "1970"),
        (enter("x") | {"at": "9999-12-31T23:59:59-12:00"}, "1970"),
        (gift(None, "x", 1), "“id”"),
        *((gift("g", "x", n), "“amount”") for n in (0, -1, 1.5, "3", True, None, 2**53)),
        ({"type": "refund"}, "“gift”"),
    ],
)
def test_a_malformed_event_is_rejected_alone(event, said):
    receipt = send(enter("a"), event, gift("g", "b", 2))
    assert (receipt.accepted, list(receipt.rejected)) == (2, [1])
    assert said in receipt.rejected[1]
    assert who("ALL") == ["a", "b"]


def test_a_repeat_keeps_the_first_time_and_a_clash_is_rejected():
    send(gift(1, 7, 10, 5))
    receipt = send(gift("1", "7", 10, 1), gift(1, 7, 11), gift(1, 8, 10))
    assert (receipt.accepted, receipt.duplicates, list(receipt.rejected)) == (0, 1, [1, 2])
    assert standings("all") == [("7", 10, START + 5000)]
    assert who("ALL") == ["7"]


def test_a_gift_counts_once_in_each_room():
    assert [send(gift("g", "a", 1), room=key).accepted for key in ("r", "R", "r")] == [1, 1, 0]


def test_a_refunded_gift_still_marks_entry():
    assert send(refund("g"), refund("g")).duplicates == 1
    send(gift("g", "a", 9, 1), enter("a", 2))
    assert standings() == [("a", 0, START + 1000)]


def test_a_gift_past_the_limit_is_rejected_and_may_be_sent_again(engine):
    send(gift("big", "a", MAX_CONTRIBUTION), gift("near", "b", MAX_CONTRIBUTION - 1, -1))
    assert "past" in send(gift("more", "a", 1, -9)).rejected[0]
    assert standings()[0] == ("a", MAX_CONTRIBUTION, START)
    assert send(refund("big"), gift("more", "a", 1)).accepted == 2


def test_the_total_may_outgrow_64_bits():
    send(*(gift(n, n, MAX_CONTRIBUTION) for n in range(1100)))
    assert rooms.named("r").total == 1100 * MAX_CONTRIBUTION


def test_times_are_local_without_an_offset_and_now_when_left_out(settings, clock):
    settings.BITSIFT_TIME_ZONE = "Asia/Shanghai"
    send(enter("a") | {"at": "2024-03-01T20:00:00.1239"}, gift("g", "b", 1) | {"at": None})
    entered = [times.iso(entry.entered_at) for entry in entries()]
    assert entered == [times.iso(START), "2024-03-01T12:00:00.123Z"]


def test_an_untidy_name_or_an_unknown_field_costs_no_gift():
    send(gift("g", "a", 1, name=" A\nB\0" + "c" * 500, colour="red"))
    assert entries()[0].name == "A B " + "c" * 96


def test_viewers_become_users_for_good_with_no_change_record():
    tag("imported", 1)
    send(enter(1), enter("new"), leave(2))
    assert who("ALL") == ["1", "2", "new"]
    assert chunks.part_sizes(KEPT_USERS.target) == {0: 3}
    assert Change.objects.count() == 1


def test_known_viewers_cost_no_write_to_the_bitmaps():
    send(gift("f", 1, 5), enter("a"))
    with CaptureQueriesContext(connection) as queries:
        send(gift("g", 1, 5), gift("h", "a", 5))
    written = [q["sql"] for q in queries if q["sql"].startswith(("INSERT", "UPDATE"))]
    assert len(written) == 7  # Three append the gifts to the tail of their event.
    assert sum("tags_chunk" in sql for sql in written) == 1


def test_only_accepted_events_keep_a_room_live():
    send(gift("g", "a", 1))
    Room.objects.update(last_event_at=timezone.now() - timedelta(days=2))
    send(gift("g", "a", 1), None)
    assert not rooms.is_live(rooms.named("r"))
    send(enter("a"))
    assert rooms.is_live(rooms.named("r"))


def test_a_long_batch_is_judged_as_one(monkeypatch):
    monkeypatch.setattr(feed, "PER_TRANSACTION", 2)
    receipt = send(gift("g", "a", 1), None, enter("b"), gift("g", "a", 1), gift("g", "a", 2))
    assert (receipt.accepted, receipt.duplicates, sorted(receipt.rejected)) == (2, 1, [1, 4])


def test_too_long_a_batch_is_refused_whole():
    with pytest.raises(TooLarge):
        send(*[enter("a")] * (feed.MAX_EVENTS + 1))
    assert not Room.objects.exists()


def test_emptying_removes_rooms_from_sql_and_redis(engine, room):
    assert entries()
    upkeep.empty()
    assert not any(model.objects.exists() for model in (Room, Standing, Gift))
    assert not (engine and engine.keys("*room*"))
