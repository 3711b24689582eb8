"""The board depends only on the set of events, however and by whomever they are delivered."""

import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor

from django.db import connection
from hypothesis import given, settings
from hypothesis import strategies as st

from leaderboard import boards, rooms, times
from leaderboard.ranking.base import View
from leaderboard.simulation import Broadcast
from tests.leaderboard.helpers import (
    enter,
    entries,
    gift,
    leave,
    plain_sort,
    refund,
    send,
    standings,
)

# Locales, numbers and UTF-16 would each sort some of these otherwise.
USERS = ["9", "10", "a", "B", "a b", "ab", "é", "z", "\uff5e", "😀", '"\\']
users, seconds = st.sampled_from(USERS), st.sampled_from([0, 0.001, 0.002, 1, 60])
amounts = st.sampled_from([1, 2, 3, 2**49 - 1, 2**49])
room_numbers = itertools.count()


@st.composite
def deliveries(draw):
    gifts = draw(st.lists(st.tuples(users, amounts, seconds), max_size=12))
    events = [gift(f"g{n}", *rest) for n, rest in enumerate(gifts)]
    named = st.builds(enter, users, seconds, name=st.sampled_from(["", "x", "y"]))
    refunds = st.integers(0, 12).map(lambda n: refund(f"g{n}"))
    events += draw(st.lists(named | st.builds(leave, users, seconds) | refunds, min_size=1))
    sent = draw(st.permutations(events + draw(st.lists(st.sampled_from(events)))))
    cuts = sorted(draw(st.sets(st.integers(0, len(sent)), max_size=5)))
    return events, [sent[a:b] for a, b in itertools.pairwise([0, *cuts, len(sent)])]


@settings(max_examples=40)
@given(deliveries())
def test_any_shuffle_repetition_and_batching_gives_the_plain_sort(engine, delivery):
    (events, batches), key, so_far = delivery, f"r{next(room_numbers)}", []
    for batch in batches:
        receipt = send(*batch, room=key)
        assert receipt.accepted + receipt.duplicates == len(batch)
        so_far += batch
        assert not so_far or standings(room=key) == plain_sort(so_far, "online")

    for view in View:
        expected = plain_sort(events, view)
        assert standings(view, room=key) == expected
        with boards.opened(rooms.named(key), view) as board:
            assert view.size(board.room) == len(expected)
            for rank, (user, *_) in enumerate(expected, 1):
                place = board.place(user)
                assert place.rank == rank
                assert [e.user_id for _, e in place.around] == [
                    row[0] for row in expected[max(0, rank - 3) : rank + 2]
                ]
    assert rooms.named(key).total == sum(row[1] for row in plain_sort(events, "all"))
    for entry in entries("all", room=key):
        names = [
            (e["at"], e["name"]) for e in events if e.get("name") and e["user"] == entry.user_id
        ]
        assert entry.name == max(names, default=("", ""))[1]


def test_eight_writers_lose_and_double_nothing_though_redis_is_flushed(engine):
    now = times.now() // 1000
    events = Broadcast([f"u{n}" for n in range(60)], 40, "seed").delivered(now - 20, now)
    sent = events * 2
    random.Random(0).shuffle(sent)
    midway = threading.Barrier(8, action=engine and engine.flushall, timeout=120)

    def write(writer):
        mine, accepted = sent[writer::8], 0
        try:
            for start in range(0, len(mine), 20):
                if start == 100:
                    midway.wait()
                elif start == 160 and engine:
                    engine.flushall()  # Now with the others in full flow.
                accepted += send(*mine[start : start + 20]).accepted
                with boards.opened(rooms.named("r"), View.ALL) as board:
                    shown = [entry.contribution for _, entry in board.page(0, 100)]
                assert shown == sorted(shown, reverse=True)
                assert (len(shown), sum(shown)) == (board.room.viewers, board.room.total)
        finally:
            connection.close()
        return accepted

    with ThreadPoolExecutor(8) as pool:
        accepted = sum(pool.map(write, range(8)))

    once = {(e["type"], e.get("id") or e["gift"]) for e in events if "id" in e or "gift" in e}
    assert accepted == len(once) + sum(e["type"] in ("enter", "leave") for e in sent)
    for view in View:
        assert standings(view) == plain_sort(events, view)
