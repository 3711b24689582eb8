"""Boards across rooms, through the API and the commands."""

import json
import re
from datetime import timedelta

import pytest
from django.core.management import CommandError
from django.db import OperationalError
from django.utils import timezone

from core import stored_data
from core.database import execute
from leaderboard import rooms
from leaderboard.across import boards, ranking, tallies, upkeep
from leaderboard.models import MAX_CONTRIBUTION, Band, Gift, Room, Score, Tally
from tags.models import Change, Event, Installation
from tags.store import folding, tail
from tests.helpers import bitsift, count, tag, who
from tests.leaderboard.across import board, gave
from tests.leaderboard.helpers import refund, send

WEEK = "period=week&on=2024-03-10"
FINALISE = "PATCH", "/boards/periods/week/2024-03-06"


def ranks(api, route=f"/boards/givers?{WEEK}"):
    entries = api.ok("GET", route)["entries"]
    return [(e["rank"], e.get("user") or e["host"], e["contribution"]) for e in entries]


def is_sound():
    return bitsift("verify").strip() == "No faults found."


def test_the_three_boards(week, tallied, api):
    answer = api.ok("GET", f"/boards/givers?{WEEK}&limit=1")
    first = {"rank": 1, "user": "ann", "name": "Émile", "contribution": 70}
    assert answer == {
        **{"first_day": "2024-03-04", "last_day": "2024-03-10", "finalised": False},
        **{"size": 3, "total": 125},
        "entries": [first | {"first_gift_at": "2024-03-05T04:00:00.000Z"}],
    }
    assert ranks(api, "/boards/givers?host=mei&offset=1") == [(2, "ann", 31)]
    assert ranks(api, "/boards/hosts") == [(1, "mei", 90), (2, "lan", 45)]
    assert ranks(api, "/boards/givers?period=day") == ranks(api, "/boards/givers?host=Mei") == []
    tag("vip", "cy", "bob")
    assert ranks(api, f"/boards/givers?{WEEK}&query=vip") == [(1, "bob", 50), (2, "cy", 5)]


def test_one_givers_place(week, api, api_as):
    place = api.ok("GET", f"/boards/givers/users/cy?{WEEK}&host=lan")
    assert (place["rank"], [e["user"] for e in place["around"]]) == (2, ["ann", "cy"])
    nowhere = {"rank": None, "contribution": 0, "around": []}
    assert api.ok("GET", "/boards/givers/users/cy?host=mei") == nowhere
    api.refused(404, "GET", "/boards/givers/users/stranger")
    assert api_as("viewer").ok("GET", "/boards/givers/users/stranger") == nowhere


@pytest.mark.parametrize(
    "asked", ["period=year", "on=5 March", "on=0001-01-01&period=week", "on=9999-12-31", "host=%00"]
)
def test_a_bad_period_is_refused(store, api, asked):
    api.refused(400, "GET", f"/boards/givers?{asked}")


def test_the_first_and_last_days_that_a_gift_may_have(shanghai, api):
    send(gave(1, "a", 1, "1970-01-01T00:00:00Z"), gave(2, "b", 2, "9998-12-31T23:00:00Z"))
    assert board("week", "1970-01-01") == [("a", 1)] and board("month", "9999-01-01") == [("b", 2)]
    send(refund(2))
    assert board() == [("a", 1)] and is_sound()


def test_a_viewer_gets_masks_and_no_filter(week, api_as):
    viewer = api_as("viewer")
    assert [user for _, user, _ in ranks(viewer)] == ["•••n", "•••b", "•••y"]
    assert ranks(viewer, "/boards/hosts")[0][1] == "mei"
    viewer.refused(403, "GET", "/boards/givers?query=ALL")
    assert ranks(api_as("app"))[0][1] == "ann"


def test_a_refund_of_the_first_gift_changes_who_was_first(shanghai, tallied):
    send(
        gave(1, "z", 1, "2024-03-01"), gave(2, "a", 5, "2024-03-02"), gave(3, "z", 5, "2024-03-03")
    )
    assert board() == [("z", 6), ("a", 5)]
    send(refund(1))
    assert board() == [("a", 5), ("z", 5)]


def test_a_name_that_comes_after_the_gift_is_shown(week, tallied, api):
    assert api.ok("GET", "/boards/givers")["entries"][1]["name"] is None
    send({"type": "enter", "user": "bob", "at": "2024-03-05T11:00", "name": "Bob"}, room="tue")
    assert [e["name"] for e in api.ok("GET", "/boards/givers")["entries"]] == ["Émile", "Bob", None]
    assert board("week")[1] == ("bob", 50) and is_sound()


def test_sums_past_64_bits_stay_exact(engine, shanghai, tallied):
    for room in range(3):
        send(
            *(gave(n, n, MAX_CONTRIBUTION - (n == room == 0)) for n in range(400)),
            room=f"{room}",
            host="h",
        )
    assert board()[-2:] == [("99", 3 * MAX_CONTRIBUTION), ("0", 3 * MAX_CONTRIBUTION - 1)]
    assert board(ranks="hosts") == [("h", 1200 * MAX_CONTRIBUTION - 1)]


def test_a_batch_changes_the_host_but_its_retry_does_not_change_it_back(shanghai, api, api_as):
    def post(host):
        api_as("app").ok("POST", "/rooms/r/events", {"host": host, "events": [gave(1, "a", 5)]})
        return api.ok("GET", "/rooms/r")["host"], board(ranks="hosts")

    assert post(None) == (None, [])
    assert post(7) == post(None) == ("7", [("7", 5)])
    assert post("mei") == post(7) == ("mei", [("mei", 5)])
    api.ok("PATCH", "/rooms/r", {"host": "lan"})
    assert post("mei") == ("lan", [("lan", 5)])
    assert who("did(bitsift_gift[host = lan])") == ["a"] and count("times(bitsift_gift) = 1") == 1
    bitsift("undo", Change.objects.latest("pk").pk)
    assert post("lan") == ("mei", [("mei", 5)])
    api.ok("PATCH", "/rooms/r", {"host": None, "finalised": True})
    assert post("new") == (None, []) and is_sound()


def test_gifts_are_occurrences_at_once_and_follow_refunds_and_hiding(week, api):
    lapsed = "sum(bitsift_gift[host = mei].amount) >= 50 AND NOT did(bitsift_gift, 2024-03-06)"
    assert who(lapsed) == ["bob"]
    folding.fold()
    send(gave(3, "bob", 50), room="tue")  # The very same as a folded one.
    send(refund(2), room="tue")
    assert who("sum(bitsift_gift[room = tue].amount) = 50") == ["bob"]
    api.ok("PATCH", "/rooms/tue/users/bob", {"hidden": True})
    assert who(lapsed) == [] and who("did(bitsift_gift, 2024-03-05)") == ["ann"]
    send(gave(4, "bob", 1), refund(3), room="tue")
    api.ok("PATCH", "/rooms/tue/users/bob", {"hidden": False})
    assert who("sum(bitsift_gift.amount) = 10") == ["bob"] and is_sound()


@pytest.mark.parametrize("folds", ["", "before", "after", "before after"])
def test_a_refunded_gift_is_in_no_answer_about_the_event(week, api, admin, folds):
    if "before" in folds:
        folding.fold()
    send(refund(1), refund(2), room="wed")
    if "after" in folds:
        folding.fold()
    assert who("days(bitsift_gift) = 2") == who("did(bitsift_gift)") == ["ann", "bob"]
    assert who("latest(bitsift_gift, 2024-03-05)") == ["ann", "bob"]
    assert who("top(1, sum(bitsift_gift.amount))") == ["bob"]
    assert api.ok("POST", "/check", {"query": "did(bitsift_gift)", "ids": ["cy"]})["members"] == [
        False
    ]
    assert api.ok("GET", "/users/cy/occurrences")["occurrences"] == []
    assert len(api.ok("GET", "/users/ann/occurrences")["occurrences"]) == 2
    assert "2024-03-06" not in str(api.ok("GET", "/events/bitsift_gift/users/ann"))
    active = api.ok("GET", "/events/bitsift_gift/active?from=2024-03-05&to=2024-03-06")
    assert re.findall(r"'(?:users|count)': (\d+)", str(active)) == ["2", "0"]
    page = Event.objects.get(key="bitsift_gift").get_absolute_url()
    for view in ("active", "new", "stickiness", "retention", "streaks", "totals", "rfm"):
        assert admin.get(page, {"view": view}).status_code == 200
    api.ok("POST", "/erasures", {"ids": ["bob"]})
    assert not tail.heads() and is_sound()


def test_nobody_else_writes_or_expires_the_event(week, api):
    for method, body in (("POST", {"events": [{"user": 1}]}), ("PATCH", {"keep_days": 1})):
        assert "follows the gifts" in api.refused(400, method, "/events/bitsift_gift", body)


def test_a_refund_finds_a_gift_that_was_cut_into_days_in_another_zone(week, settings):
    Installation.objects.update(event_zone="")  # As the demo leaves it.
    settings.BITSIFT_TIME_ZONE = "America/Los_Angeles"
    send(refund(2), room="wed")
    folding.fold()
    assert "cy" not in who("did(bitsift_gift)") and board("day", "2024-03-05") == [("ann", 40)]


def test_a_finalised_period_shows_what_came_late_instead_of_changing(engine, week, tallied, api):
    frozen = ranks(api)
    for _twice in range(2):
        assert api.ok(*FINALISE, {"finalised": True})["first_day"] == "2024-03-04"
    send(gave(3, "cy", 100), refund(1), room="wed")
    api.ok("PATCH", "/rooms/tue", {"host": "lan"})

    assert ranks(api) == frozen and api.ok("GET", f"/boards/hosts?{WEEK}")["finalised"]
    assert ranks(api, f"/boards/hosts?{WEEK}") == [(1, "mei", 80), (2, "lan", 45)]
    assert board("week", host="mei") == [("bob", 50), ("ann", 30)]
    assert board("month")[0] == ("cy", 105)
    late = api.ok("GET", f"/boards/givers/late?{WEEK}")["entries"]
    assert [(e["user"], e["finalised"], e["change"]) for e in late] == [
        ("cy", 5, 100),
        ("ann", 70, -40),
    ]
    late = api.ok("GET", f"/boards/hosts/late?{WEEK}")["entries"]
    assert [(e["host"], e["change"]) for e in late] == [("lan", 140), ("mei", -80)]
    api.ok(
        "POST", "/boards/givers/tag", {"tag": "won", "top": 1, "period": "week", "on": "2024-03-04"}
    )
    assert who("won") == ["ann"]

    api.ok(*FINALISE, {"finalised": False})
    assert ranks(api) == [(1, "cy", 105), (2, "bob", 50), (3, "ann", 30)]
    assert Change.objects.filter(action__startswith="period_").count() == 2 and is_sound()


@pytest.mark.parametrize("period", ["all/2024-03-01", "day/9000-01-01"])
def test_only_a_period_that_has_ended_is_finalised(store, api, period):
    assert "ended" in api.refused(400, "PATCH", f"/boards/periods/{period}", {"finalised": True})


def test_erasure_reaches_every_board_and_moves_no_prize(engine, week, tallied, api, monkeypatch):
    monkeypatch.setattr("leaderboard.across.bands.LARGEST", 2)
    send(gave(9, "secret-7", 60, name="Secret"), room="tue")
    api.ok(*FINALISE, {"finalised": True})
    assert ranks(api)[1] == (2, "secret-7", 60) and len(board() + board(host="mei")) == 7
    bitsift("room", "tue", "--delete")
    bitsift("undo", Change.objects.latest("pk").pk)

    api.ok("POST", "/erasures", {"ids": ["secret-7"]})

    assert ranks(api) == [(1, "ann", 70), (3, "bob", 50), (4, "cy", 5)]
    api.ok(
        "POST", "/boards/givers/tag", {"tag": "won", "top": 2, "period": "week", "on": "2024-03-04"}
    )
    assert who("won") == ["ann"]
    assert not engine or not [
        k for k in engine.scan_iter("*:viewers") if engine.hget(k, "secret-7")
    ]
    for table in ("posting", "score", "band"):
        assert "ecret" not in repr(execute(f"SELECT * FROM leaderboard_{table}"))
    assert board() == [("ann", 71), ("bob", 59), ("cy", 5)]
    assert board(ranks="hosts") == [("mei", 90), ("lan", 45)] and is_sound()


def test_a_deleted_room_leaves_the_boards_until_that_is_undone(week, tallied, api):
    change = api.ok("DELETE", "/rooms/wed")["change"]
    api.refused(404, "DELETE", "/rooms/wed")
    assert board("week") == [("bob", 50), ("ann", 30)] and "cy" not in who("did(bitsift_gift)")
    send(gave(1, "dee", 2), room="wed")
    assert "new room" in api.refused(409, "POST", f"/changes/{change}/undo")
    api.ok("DELETE", "/rooms/wed")
    api.ok("POST", "/erasures", {"ids": ["cy"]})
    api.ok("POST", f"/changes/{change}/undo")
    assert board("week") == [("ann", 70), ("bob", 50)] and is_sound()

    Room.with_deleted.exclude(deleted_at=None).update(deleted_at=timezone.now() - timedelta(400))
    stored_data.expire()
    assert Room.with_deleted.count() == 3 and not Gift.objects.filter(user_id="dee").exists()
    api.ok("PATCH", "/rooms/wed", {"finalised": True})
    api.refused(409, "DELETE", "/rooms/wed")


@pytest.mark.parametrize("events", [[], [{"type": "gift"}]])
def test_a_batch_with_nothing_accepted_makes_no_room(store, api, events):
    assert api.ok("POST", "/rooms/r/events", {"host": "mei", "events": events})["accepted"] == 0
    assert not Room.objects.exists()


def test_a_backup_keeps_what_was_finalised(week, api, tmp_path):
    api.ok(*FINALISE, {"finalised": True})
    send(gave(3, "cy", 100), room="wed")
    upkeep.run()
    bitsift("backup", tmp_path / "b")
    with tallies.writing():
        for kind in stored_data.kinds():
            kind.empty()
    assert board() == []
    bitsift("restore", tmp_path / "b")
    assert (board("week")[0], board()[0]) == (("ann", 70), ("cy", 105)) and is_sound()


def test_a_board_is_read_while_nothing_can_be_written(week, monkeypatch):
    def full(*args):
        raise OperationalError("database or disk is full")

    monkeypatch.setattr(boards, "MOST_PENDING", 0)
    monkeypatch.setattr(tallies, "store", full)
    assert board("week") == [("ann", 70), ("bob", 50), ("cy", 5)]


def test_the_worker_gives_redis_a_large_board_once_it_is_asked_for(redis_client, week, monkeypatch):
    monkeypatch.setattr(ranking, "MOST_LOADED_BY_READERS", 1)
    upkeep.run()
    assert board()[0] == ("ann", 71) and not redis_client.keys("*tally*:all")
    upkeep.run()
    [key] = redis_client.keys("*tally*:all")
    assert redis_client.zcard(key) == 3 and not Tally.objects.filter(wanted_in_redis=True).exists()


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda: Score.objects.filter(subject="cy").delete(), "added up wrongly"),
        (lambda: Band.objects.update(size=9), "added up wrongly"),
        (lambda: Room.objects.update(host="other"), "disagree with the gifts"),
        (lambda: execute("DELETE FROM tags_chunk WHERE number = -1"), "disagree with the gifts"),
    ],
)
def test_verify_finds_damage(week, damage, said):
    upkeep.run()
    damage()
    assert said in " ".join(stored_data.faults())


def test_the_commands(week):
    asked = "--period", "week", "--on", "2024-03-04"
    assert bitsift("board", *asked, "--top", 2) == "1\tann\t70\n2\tbob\t50\n"
    bitsift("board", *asked, "--finalise")
    bitsift("room", "wed", "--host", "mei")
    assert rooms.named("wed").host == "mei"
    assert json.loads(bitsift("board", "hosts", *asked, "--json"))[1]["host"] == "lan"
    bitsift("board", *asked, "--reopen")
    assert bitsift("board", "hosts", *asked) == "1\tmei\t125\n"
    bitsift("board", "--host", "mei", "--top", 1, "--tag", "fan")
    assert who("fan") == ["ann"]
    with pytest.raises(CommandError, match="for givers"):
        bitsift("board", "hosts", "--tag", "x")
