"""A real Cluster of three, while it is resharded and while it loses a node."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis
from django.db import connection

from tags.bitmaps.bits import SPAN
from tags.engines import base, redis_connection
from tags.engines.embedded import EmbeddedEngine
from tags.engines.redis_pipeline import Pipeline
from tests import programs
from tests.helpers import count, current_link, direct, tag, who

CHUNKS = range(12)
QUERY = "a AND NOT b"
ANSWER = [str(n * SPAN + 1) for n in CHUNKS]


@pytest.fixture
def nodes(store, settings, monkeypatch):
    """Each node's process and client, warm."""
    monkeypatch.setattr(redis_connection, "RETRY_SECONDS", 0)
    direct(CHUNKS)
    tag("a", *(n * SPAN + offset for n in CHUNKS for offset in (1, 2)))
    tag("b", *(n * SPAN + offset for n in CHUNKS for offset in (2, 3)))
    with programs.redis_cluster() as started:
        settings.REDIS_URL = f"redis://127.0.0.1:{min(started)}"
        assert_right()
        yield [(started[p], redis.from_url(f"redis://127.0.0.1:{p}")) for p in sorted(started)]


@pytest.fixture
def in_process(monkeypatch):
    """The chunks that counts have computed outside Redis."""
    numbers, sizes = [], EmbeddedEngine.sizes

    def noting(self, work: list[base.Batch]):
        numbers.extend(number for batch in work for number in batch.numbers)
        return sizes(self, work)

    monkeypatch.setattr(EmbeddedEngine, "sizes", noting)
    return numbers


def assert_right():
    assert (count(QUERY), who(QUERY)) == (len(ANSWER), ANSWER)


def chunks_on(client):
    return {int(key.split(b"{")[1].split(b"}")[0]) for key in client.scan_iter()}


def move(chunk, source, target, everyone, between=lambda: None):
    """As `redis-cli --cluster reshard` does, but a key at a time."""
    slot = source.execute_command("CLUSTER KEYSLOT", str(chunk))
    source_id, target_id = (c.execute_command("CLUSTER MYID") for c in (source, target))
    target.execute_command("CLUSTER SETSLOT", slot, "IMPORTING", source_id)
    source.execute_command("CLUSTER SETSLOT", slot, "MIGRATING", target_id)
    port = target.connection_pool.connection_kwargs["port"]
    while keys := source.execute_command("CLUSTER GETKEYSINSLOT", slot, 1):
        source.execute_command("MIGRATE", "127.0.0.1", port, keys[0], 0, 5000, "REPLACE")
        between()
    for client in (target, *everyone):
        client.execute_command("CLUSTER SETSLOT", slot, "NODE", target_id)


def test_each_node_computes_its_own_chunks(nodes, in_process):
    assert_right()
    held = [chunks_on(client) for _, client in nodes]
    assert all(held) and sorted(n for some in held for n in some) == list(CHUNKS)
    assert not in_process and current_link().failures == 0


def test_at_every_step_of_moving_a_chunk(nodes, in_process):
    clients = [client for _, client in nodes]
    chunk = min(chunks_on(clients[0]))
    move(chunk, clients[0], clients[1], clients, assert_right)
    assert_right()
    assert set(in_process) == {chunk}
    in_process.clear()
    assert_right()
    assert not in_process and chunk in chunks_on(clients[1])


def test_while_chunks_move_under_running_queries(nodes):
    clients, done = [client for _, client in nodes], threading.Event()

    def ask():
        try:
            while not done.is_set():
                assert_right()
        finally:
            connection.close()

    with ThreadPoolExecutor(2) as pool:
        asking = [pool.submit(ask) for _ in range(2)]
        try:
            for chunk in chunks_on(clients[0]):
                move(chunk, clients[0], clients[2], clients)
                assert_right()
        finally:
            done.set()
    for each in asking:
        each.result()


@pytest.mark.parametrize("lost", [0, 2], ids=["the one in REDIS_URL", "another"])
def test_losing_a_node_in_the_middle_of_a_query(nodes, in_process, monkeypatch, lost):
    process, client = nodes[lost]
    its_chunks, send = chunks_on(client), Pipeline.send

    def send_and_lose(trip):
        process.kill()
        process.wait()
        send(trip)

    monkeypatch.setattr(Pipeline, "send", send_and_lose)
    assert_right()
    assert_right()
    assert set(in_process) == its_chunks


def test_a_frozen_node_is_waited_for_once_and_then_left_alone(nodes, in_process, monkeypatch):
    monkeypatch.setattr(redis_connection, "RETRY_SECONDS", 60)
    process, client = nodes[1]
    its_chunks = chunks_on(client)
    process.send_signal(signal.SIGSTOP)
    try:
        assert_right()
        assert_right()
    finally:
        process.send_signal(signal.SIGCONT)
    assert set(in_process) == its_chunks and current_link().failures == 1
