"""Boards across rooms depend only on what is true in the end, however that was delivered."""

import itertools
import random
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from django.db import connection
from hypothesis import given, settings
from hypothesis import strategies as st

from accounts.roles import Actor
from core import stored_data
from leaderboard import actions, hosts, rooms
from leaderboard.across import bands, boards, tallies, upkeep
from leaderboard.across.stored_data import Boards
from leaderboard.models import Band, Posting, Room
from tags.store import folding
from tags.store.lock import writing
from tests.helpers import who
from tests.leaderboard.across import board, gave, scope
from tests.leaderboard.helpers import refund, send
from tests.leaderboard.test_any_order import USERS

ZONE = ZoneInfo("America/Havana")  # Its clocks skip midnight on 10 March 2024.
TIMES = [  # Either side of the ends of a month, a week and that day.
    *("2024-03-01T04:59:59.999Z", "2024-03-01T05:00:00.000Z", "2024-03-01T05:00:00.001Z"),
    *("2024-03-04T04:59:59.999Z", "2024-03-04T05:00:00.000Z"),
    *("2024-03-10T04:59:59.999Z", "2024-03-10T05:00:00.000Z"),
]
PERIOD_OF = {
    "day": lambda day: day,
    "week": lambda day: day.isocalendar()[:2],
    "month": lambda day: (day.year, day.month),
    "all": lambda day: None,
}
ROOMS, HOSTS = ["r0", "r1", "r2"], ["", "mei", "Lan"]
users, in_rooms = st.sampled_from(USERS[::2]), st.sampled_from(ROOMS)
ME = Actor.at_shell()


def local_day(at):
    return datetime.fromisoformat(at).astimezone(ZONE).date()


class Truth:
    def __init__(self):
        self.gifts, self.refunded, self.hidden, self.hosts = {}, set(), set(), {}

    def counted(self):
        return [
            gift | {"host": self.hosts.get(room, "")}
            for (room, key), gift in self.gifts.items()
            if (room, key) not in self.refunded and (room, gift["user"]) not in self.hidden
        ]

    def plain_sort(self, period, on, host, ranks):
        theirs, wanted = defaultdict(list), PERIOD_OF[period](datetime.fromisoformat(on).date())
        for gift in self.counted():
            subject = gift["user" if ranks == "givers" else "host"]
            in_period = PERIOD_OF[period](local_day(gift["at"])) == wanted
            if subject and in_period and host in ("", gift["host"]):
                theirs[subject].append(gift)
        rows = [
            (-sum(g["amount"] for g in gifts), min(g["at"] for g in gifts), subject)
            for subject, gifts in theirs.items()
        ]
        return [(subject, -given) for given, _first, subject in sorted(rows)]

    def deliver(self, step):
        match step:
            case "events", room, events:
                assert not send(*events, room=room).rejected
                self.refunded |= {(room, e["gift"]) for e in events if "gift" in e}
                self.gifts |= {(room, e["id"]): e for e in events if "id" in e}
            case "host", room, host if Room.objects.filter(key=room).exists():
                hosts.correct(ME, rooms.named(room), host)
                self.hosts[room] = host
            case "hide", room, user, hidden:
                if any(r == room and g["user"] == user for (r, _key), g in self.gifts.items()):
                    actions.set_hidden(ME, rooms.named(room), user, hidden)
                    (self.hidden.add if hidden else self.hidden.discard)((room, user))
            case ("fold",):
                folding.fold()


@st.composite
def deliveries(draw):
    amounts = st.sampled_from([1, 1, 2, 3, 2**49])
    gifts = draw(
        st.lists(
            st.tuples(in_rooms, users, amounts, st.sampled_from(TIMES)), min_size=6, max_size=15
        )
    )
    events = [(room, gave(f"g{n}", *rest)) for n, (room, *rest) in enumerate(gifts)]
    events += [(r, refund(e["id"])) for r, e in draw(st.lists(st.sampled_from(events), max_size=4))]
    sent = draw(st.permutations(events + draw(st.lists(st.sampled_from(events), max_size=5))))
    cuts = sorted(draw(st.sets(st.integers(0, len(sent)), max_size=4)))
    steps = [
        ("events", room, batch)
        for first, last in itertools.pairwise([0, *cuts, len(sent)])
        for room in ROOMS
        if (batch := [event for at, event in sent[first:last] if at == room])
    ]
    others = st.one_of(
        st.tuples(st.just("host"), in_rooms, st.sampled_from(HOSTS)),
        st.tuples(st.just("hide"), in_rooms, users, st.booleans()),
        st.just(("fold",)),
    )
    for other in draw(st.lists(others, min_size=3, max_size=8)):
        steps.insert(draw(st.integers(1, len(steps))), other)
    return steps


boards_asked = st.tuples(
    st.sampled_from(list(PERIOD_OF)),
    st.sampled_from([str(local_day(at)) for at in TIMES]),
    st.sampled_from([("", "givers"), ("mei", "givers"), ("", "hosts")]),
).map(lambda asked: (*asked[:2], *asked[2]))


@pytest.fixture
def small_steps(store, settings, monkeypatch):
    """So that a few gifts fill several bands, transactions and loads."""
    settings.BITSIFT_TIME_ZONE = ZONE.key
    monkeypatch.setattr(bands, "LARGEST", 2)
    monkeypatch.setattr(Posting, "VOLUME", 16)
    monkeypatch.setattr(tallies, "PER_TRANSACTION", 3)
    monkeypatch.setattr(boards, "MOST_PENDING", 2)
    monkeypatch.setattr("leaderboard.ranking.redis.STANDINGS_PER_LOAD", 5)


@pytest.mark.parametrize("engine", ["embedded", "real-redis", "redis-cluster"], indirect=True)
@settings(max_examples=20)
@given(deliveries(), st.lists(boards_asked, min_size=2, max_size=3))
def test_any_order_repetition_and_batching_gives_the_plain_sort(
    engine, small_steps, steps, watched
):
    with writing():
        for kind in stored_data.kinds():
            kind.empty()
    truth = Truth()
    for step in steps:
        truth.deliver(step)
        for asked in watched:
            assert board(*asked) == truth.plain_sort(*asked)

    for asked in [
        *watched,
        ("all", "2024-03-01", "", "givers"),
        ("week", "2024-03-01", "", "hosts"),
    ]:
        expected = truth.plain_sort(*asked)
        with boards.opened(scope(*asked)) as opened:
            assert (opened.count(), opened.total) == (len(expected), sum(dict(expected).values()))
            assert [e.user_id for some in opened.entries() for e in some] == list(dict(expected))
            for rank, (subject, _given) in enumerate(expected, 1):
                place, near = opened.place(subject), expected[max(0, rank - 3) : rank + 2]
                assert place.rank == rank
                assert [(e.user_id, e.contribution) for _, e in place.around] == near
    fans = truth.plain_sort("all", "2024-03-01", "mei", "givers")
    assert set(who("sum(bitsift_gift[host = mei].amount) >= 2")) == {u for u, n in fans if n >= 2}
    on_the_day = truth.plain_sort("day", "2024-03-10", "", "givers")
    assert set(who("did(bitsift_gift, 2024-03-10)")) == set(dict(on_the_day))
    assert list(Boards().faults()) == []


def test_a_long_board_keeps_its_order_at_every_depth(engine, shanghai, monkeypatch):
    monkeypatch.setattr(bands, "LARGEST", 16)
    chance, given = random.Random(0), defaultdict(int)
    for batch, size in enumerate([400, 40, 350, 25]):  # The small ones are laid over the tally.
        gifts = [
            gave(f"{batch}-{n}", chance.randrange(300), chance.randint(1, 9)) for n in range(size)
        ]
        send(*gifts, *(refund(each["id"]) for each in gifts[::7]))
        for gift in (each for n, each in enumerate(gifts) if n % 7):
            given[str(gift["user"])] += gift["amount"]
        expected = sorted(given, key=lambda user: (-given[user], user))
        with boards.opened(scope("month")) as opened:
            for offset in range(0, len(expected) + 9, 13):
                assert [e.user_id for _, e in opened.page(offset, 7)] == expected[offset:][:7]
            assert opened.ranks_of(expected) == {user: n for n, user in enumerate(expected, 1)}
            assert list(opened.positions()) == list(map(int, expected))
    assert Band.objects.count() > 10 and not Band.objects.filter(size__gt=16).exists()
    if engine:
        assert max(map(engine.zcard, engine.scan_iter("*tally*:all"))) > 200


def test_writers_readers_and_the_worker_at_once_lose_and_double_nothing(redis_client, small_steps):
    gifts = [gave(n, f"u{n % 7}", n + 1, TIMES[n % 3]) for n in range(48)]

    def work(thread):
        try:
            for gift in random.Random(thread).sample(gifts, len(gifts))[: 48 if thread else 12]:
                send(gift, *[refund(gift["id"])] * (gift["id"] % 8 == 0), host="mei")
                with boards.opened(scope()) as opened:
                    shown = [entry.contribution for _, entry in opened.page(0, 100)]
                assert shown == sorted(shown, reverse=True) and sum(shown) == opened.total
                if not thread:
                    upkeep.run()
                    folding.fold()
                    redis_client.flushall()
        finally:
            connection.close()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))

    assert board(ranks="hosts") == [("mei", sum(n + 1 for n in range(48) if n % 8))]
    assert list(stored_data.faults()) == []
