import pytest
import redis
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from core.database import execute
from leaderboard import boards, rooms
from leaderboard.ranking import filtered
from leaderboard.ranking import redis as redis_ranking
from leaderboard.ranking.base import View
from leaderboard.ranking.sql import SqlRanking
from tags.store.catalogue import parse
from tests.helpers import tag
from tests.leaderboard.helpers import enter, gift, leave, order, refund, send

EVERYONE = ["ann", "bob", "cy", "dee"]


@pytest.fixture
def no_sql(monkeypatch):
    """SQL answers as well as Redis does, so it could hide a copy that never comes right."""
    for method in ("page", "rank"):
        monkeypatch.setattr(SqlRanking, method, lambda *args: pytest.fail("SQL was asked"))


def test_redis_follows_every_kind_of_change_without_starting_again(redis_client, room, no_sql):
    assert order() == EVERYONE
    [state] = redis_client.keys("*:state")
    redis_client.hset(state, "witness", 1)
    send(refund("a"), enter("dee", -5), leave("cy", 1), enter("eve", 2), leave("nobody"))
    assert order() == ["bob", "dee", "ann", "eve"]
    with boards.opened(room, View.ALL) as board:
        assert board.place("dee").rank == 3
    assert redis_client.hexists(state, "witness")


def test_a_rooms_keys_share_a_hash_tag_and_expire(redis_client, room):
    order()
    keys = redis_client.keys()
    assert len(keys) == 4
    assert all(b":{room:%d}:" % room.pk in key and redis_client.ttl(key) > 0 for key in keys)


@pytest.mark.parametrize("evicted", ["state", "viewers", "all", "online"])
def test_any_one_key_may_be_evicted(redis_client, room, no_sql, evicted):
    order()
    redis_client.delete(*redis_client.keys(f"*:{evicted}"))
    send(gift("d", "dee", 99))
    assert order() == order("all") == ["dee", "ann", "bob", "cy"]


def test_a_copy_from_before_a_restore_is_not_believed(redis_client, room, no_sql):
    with transaction.atomic():
        send(gift("lost", "dee", 99))
        assert order()[0] == "dee"
        transaction.set_rollback(True)
    send(gift("other", "cy", 99))
    assert order() == ["cy", "ann", "bob", "dee"]


def test_a_reader_behind_redis_keeps_its_own_moment(redis_client, room):
    with transaction.atomic():
        send(gift("later", "dee", 99))
        order()
        transaction.set_rollback(True)
    assert order() == EVERYONE


def test_a_large_room_is_filled_over_several_right_reads(redis_client, monkeypatch, request):
    monkeypatch.setattr(redis_ranking, "STANDINGS_PER_LOAD", 2)
    send(*(gift(n, n, 100 - n) for n in range(20)))
    assert order() == [str(n) for n in range(20)]
    assert redis_client.zcard(*redis_client.keys("*:all")) == 8
    send(refund(0))
    expected = [str(n) for n in (*range(1, 20), 0)]
    assert order() == expected
    request.getfixturevalue("no_sql")
    assert order() == expected


@pytest.mark.redis_fails
def test_sql_answers_while_redis_is_down(redis_client, room, monkeypatch):
    order()

    def refuse(*args, **kwargs):
        raise redis.ConnectionError

    monkeypatch.setattr(redis.Redis, "execute_command", refuse)
    assert send(gift("d", "dee", 99)).accepted == 1
    with boards.opened(room, View.ONLINE) as board:
        assert (board.place("dee").rank, board.place("ann").gap) == (1, 69)


@pytest.mark.parametrize("share", [0, 10**6], ids=["looking up", "scanning"])
def test_a_filter_ranks_its_own_viewers(engine, monkeypatch, share):
    monkeypatch.setattr(filtered, "LOOK_UP_SHARE", share)
    users = [str(n * 5000) if n % 2 else f"u{n}" for n in range(700)]
    send(*(gift(n, user, 1000 - n) for n, user in enumerate(users)), leave(users[3], 1))
    tag("third", "stranger", *users[::3])
    assert order("all", "third") == users[::3]
    assert order("online", "third") == [users[0], *users[6::3]]
    with boards.opened(rooms.named("r"), View.ONLINE, parse("third")) as board:
        assert [(rank, e.user_id) for rank, e in board.page(200, 1)] == [(201, users[603])]
        assert [board.place(users[n]).rank for n in (603, 604, 3)] == [201, None, None]


@pytest.mark.parametrize("view", View)
def test_sql_reads_the_top_from_an_index_without_sorting(room, view):
    with CaptureQueriesContext(connection) as queries:
        SqlRanking(room, view).page(0, 100)
    with transaction.atomic():
        if connection.vendor == "postgresql":
            execute("SET LOCAL enable_sort = off")  # Sorting four rows is cheaper than any index.
        explain = "EXPLAIN QUERY PLAN" if connection.vendor == "sqlite" else "EXPLAIN"
        plan = str(execute(f"{explain} {queries[0]['sql']}"))
    assert f"standing_{view}" in plan
    assert "Sort" not in plan
    assert "B-TREE" not in plan
