import pytest

from core.errors import Conflict, NotFound, Refusal
from leaderboard import actions, rooms
from leaderboard.ranking.base import View
from tags.history import entries
from tags.models import Change
from tags.store.catalogue import parse
from tests.helpers import ADMIN, tag, who
from tests.leaderboard.helpers import enter, gift, leave, order, refund, send, standings

pytestmark = pytest.mark.usefixtures("engine")


def recorded():
    return [(change.actor, entries.sentence(change)) for change in Change.objects.order_by("pk")]


def test_a_refund_counts_once_whoever_makes_it(room):
    actions.refund(ADMIN, room, "b1")
    assert send(refund("b1")).duplicates == 1
    with pytest.raises(Conflict):
        actions.refund(ADMIN, room, "b1")
    with pytest.raises(NotFound):
        actions.refund(ADMIN, room, "nothing")
    assert order() == ["ann", "cy", "bob", "dee"]
    assert recorded() == [("tester", "Refunded the gift “b1” in the room “r”")]


def test_a_hidden_viewer_is_nowhere_and_loses_nothing(room):
    assert order()[0] == "ann"
    for _ in range(2):
        actions.set_hidden(ADMIN, room, "ann", True)
    send(gift("more", "ann", 5))
    room = rooms.named("r")
    assert order() == order("all") == order(query="ALL") == ["bob", "cy", "dee"]
    assert (room.online, room.viewers, room.total) == (3, 3, 30)
    actions.set_hidden(ADMIN, room, "ann", False)
    assert standings()[0][:2] == ("ann", 35)
    assert [said for actor, said in recorded()] == [
        "Hid “ann” in the room “r”",
        "Brought “ann” back in the room “r”",
    ]
    with pytest.raises(NotFound):
        actions.set_hidden(ADMIN, room, "stranger", True)


def test_a_finalised_room_is_frozen_until_it_is_reopened(room, clock):
    actions.set_timeout(ADMIN, room, 60)
    send(enter("ann", 50))
    clock(70)
    actions.set_finalised(ADMIN, room, True)
    clock(1000)
    late = [gift("late", "dee", 99, 1000), refund("a"), enter("eve")]
    assert ["finalised" in why for why in send(*late).rejected.values()] == [True] * 3
    for action, *arguments in (
        (actions.refund, "a"),
        (actions.set_hidden, "ann", True),
        (actions.set_timeout, 0),
    ):
        with pytest.raises(Conflict):
            action(ADMIN, room, *arguments)
    assert (order(), order("all")) == (["ann"], ["ann", "bob", "cy", "dee"])
    actions.set_finalised(ADMIN, room, False)
    assert send(*late).accepted == 3
    assert order() == ["dee"]
    assert [said for actor, said in recorded()] == [
        "Set the timeout of the room “r” to 60 s",
        "Finalised the room “r”",
        "Reopened the room “r”",
    ]


def test_silent_viewers_time_out_and_an_enter_keeps_them(room, clock):
    actions.set_timeout(ADMIN, room, 60)
    clock(59.9)
    send(enter("cy", 59))
    assert len(order()) == 4
    clock(60)
    assert order() == ["cy"]
    send(enter("late", 0), enter("ann", 60))
    assert order() == ["ann", "cy"]
    assert rooms.named("r").online == 2
    assert len(order("all")) == 5


def test_changing_the_timeout_judges_everyone_afresh(clock, monkeypatch):
    monkeypatch.setattr(rooms, "PER_TRANSACTION", 2)
    send(*(enter(n, n // 3) for n in range(30)), leave(29, 10))
    clock(10)
    for seconds, first in ((2, 27), (7, 12), (4, 21), (0, 0)):
        actions.set_timeout(ADMIN, rooms.named("r"), seconds)
        assert sorted(map(int, order())) == list(range(first, 29))
    with pytest.raises(Refusal):
        actions.set_timeout(ADMIN, rooms.named("r"), actions.MAX_TIMEOUT + 1)


@pytest.mark.parametrize(
    ("view", "top", "query", "expected"),
    [
        (View.ONLINE, 2, None, ["bob", "cy"]),
        (View.ALL, 2, None, ["ann", "bob"]),
        (View.ALL, None, None, ["ann", "bob", "cy", "dee"]),
        (View.ONLINE, 1, "NOT staff", ["cy"]),
    ],
)
def test_saving_viewers_as_a_tag(room, view, top, query, expected):
    tag("staff", "bob")
    send(leave("ann", 1))
    actions.save_as_tag(ADMIN, room, "winners", view, top, query and parse(query))
    assert sorted(who("winners")) == expected
    assert recorded()[-1] == ("tester", "Tagged viewers of the room “r” “winners”")
