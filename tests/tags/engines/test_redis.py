import re

import pytest

from tags import engines
from tags.bitmaps.bits import SPAN
from tags.catalogue import tagging
from tags.engines import redis as redis_engine
from tags.engines import redis_connection
from tags.engines.embedded import EmbeddedEngine
from tags.models import Installation
from tags.segments import audiences
from tags.store import blobs
from tags.store.catalogue import parse
from tests import programs
from tests.helpers import ADMIN, count, current_link, give, tag, who

QUERY = "(a OR b) AND NOT c"
ANSWER = ["1", "3", str(SPAN + 1), "ann"]


def seed():
    tag("a", 1, 2, SPAN + 1, "ann")
    tag("b", 3, 900, "bob")
    tag("c", 2, 900, SPAN + 2, "bob")


def assert_right():
    assert (count(QUERY), who(QUERY)) == (len(ANSWER), ANSWER)


@pytest.fixture
def in_redis_only(monkeypatch):
    """Fails the test if any chunk is computed in process."""

    def nothing_left(self, tasks):
        assert not tasks
        return []

    monkeypatch.setattr(EmbeddedEngine, "sizes", nothing_left)
    monkeypatch.setattr(EmbeddedEngine, "results", nothing_left)


@pytest.fixture
def warm(redis_client):
    seed()
    assert_right()
    return redis_client


def test_a_warm_count_loads_nothing(warm, in_redis_only, monkeypatch):
    monkeypatch.delattr(blobs, "load")
    assert_right()
    assert engines.current_engine().describe() == "Redis engine"


def test_keys_have_the_prefix_a_hash_tag_and_an_expiry_and_none_is_scratch(warm):
    shape = rf"bitsift:{Installation.get().key}:\{{(0|1|4096)\}}:-?\d+:0(:digest)?"
    keys = warm.keys()
    assert keys
    for key in keys:
        assert re.fullmatch(shape, key.decode())
        assert 0 < warm.ttl(key) <= redis_engine.KEY_LIFE_SECONDS


def test_after_a_flush_of_keys_and_scripts(warm, in_redis_only):
    warm.flushall()
    warm.script_flush()
    assert_right()


def test_after_the_eviction_of_any_key(warm, in_redis_only):
    for key in warm.keys("*"):
        warm.delete(key)
        assert count(QUERY) == len(ANSWER)
        assert warm.exists(key)


def test_with_the_bytes_of_an_earlier_moment(warm, in_redis_only):
    earlier = {key: warm.get(key) for key in warm.keys("*")}
    tagging.edit_members(ADMIN, "c", add=["1"], remove=["bob"])
    assert who(QUERY) == [*ANSWER[1:], "bob"]
    warm.mset(earlier)
    assert who(QUERY) == [*ANSWER[1:], "bob"]


def test_when_keys_vanish_as_fast_as_they_are_loaded(redis_client, monkeypatch):
    seed()
    fill = redis_engine.loading_commands
    monkeypatch.setattr(
        redis_engine, "loading_commands", lambda *given: [*fill(*given), ("FLUSHALL",)]
    )
    assert_right()


def test_thin_chunks_stay_out_of_redis_and_add_up_with_the_rest(redis_client):
    tag("a", 1, 5 * SPAN - 1, 987_654_321)
    tag("b", 2, 987_654_321)
    assert audiences.count_each([parse("a XOR b"), parse("a")]).counts == [3, 3]
    assert who("a XOR b") == ["1", "2", str(5 * SPAN - 1)]
    assert {re.search(rb"{\d+}", key)[0] for key in redis_client.scan_iter()} == {b"{0}"}


def test_more_values_than_one_bitop_takes(redis_client, in_redis_only):
    for number in range(35):
        give(number, city=f"c{number}")
    assert count(f"city IN ({', '.join(f'c{number}' for number in range(1, 35))})") == 34


def test_more_chunks_than_one_trip_takes(redis_client, in_redis_only, monkeypatch):
    monkeypatch.setattr(redis_engine, "SOURCES_PER_PIPELINE", 8)
    monkeypatch.setattr(redis_engine, "FILLS_PER_PIPELINE", 1)
    seed()
    assert_right()


@pytest.mark.redis_fails
def test_a_script_that_fails_halfway_leaves_no_scratch_key(warm, monkeypatch):
    commands_for = redis_engine.commands_for

    def broken(*arguments, **more):
        return commands_for(*arguments, **more)[:-1] + b',["BITCOUNT"]]'

    monkeypatch.setattr(redis_engine, "commands_for", broken)
    assert_right()
    assert current_link().failures == 1
    assert not warm.keys("*scratch*")


def test_while_redis_is_down_or_full_and_when_it_is_back(store, settings, monkeypatch):
    monkeypatch.setattr(redis_connection, "RETRY_SECONDS", 0)
    port = programs.free_port()
    with programs.redis_server(port) as settings.REDIS_URL:
        seed()
        assert_right()
    assert_right()
    assert "Not answering" in engines.current_engine().describe()
    with programs.redis_server(port):
        client = current_link().client
        client.config_set("maxmemory", 1)
        assert_right()
        assert not client.keys()
        client.config_set("maxmemory", 0)
        assert_right()
        assert client.keys()
        assert engines.current_engine().describe() == "Redis engine"
