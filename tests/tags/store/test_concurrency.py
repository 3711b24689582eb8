from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from threading import Thread

from django.db import connection, transaction

from core.database import reading
from tags.catalogue import tagging
from tags.models import Change, Identifier, Tag
from tags.store import blobs, chunks, lock
from tests.helpers import ADMIN, count, tag, who
from tests.tags.store.stored import assert_sound


def in_threads(*calls):
    def run(call):
        try:
            return call()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run, calls))


def test_concurrent_writers_lose_nothing_and_are_numbered_in_commit_order(store, monkeypatch):
    monkeypatch.setattr(lock.thread_queue, "turn", lambda: nullcontext(list))  # As processes.

    def writer(first):
        return lambda: [tag("vip", first + n, f"u{first + n}", f"shared{n}") for n in range(8)]

    in_threads(*map(writer, range(0, 400, 100)))
    assert count("vip") == count("ALL") == Tag.objects.get().size == 4 * 16 + 8
    assert Identifier.objects.count() == 4 * 8 + 8
    first_to_share = [change.details["added"] == 3 for change in Change.objects.order_by("pk")]
    assert (first_to_share[0], first_to_share[-1], sum(first_to_share)) == (True, False, 8)
    assert_sound()


def test_a_reader_sees_one_moment_while_its_bytes_are_replaced_and_swept(engine):
    tag("vip", 1)
    tag("vip", 2, "ann")
    with reading():
        assert chunks.total() == 3
        in_threads(lambda: tagging.edit_members(ADMIN, "vip", ["3", "bob"], ["ann"]))
        blobs.forget_cached()
        assert who("vip") == ["1", "2", "ann"]
        assert count("NOT vip") == 0
    assert who("vip") == ["1", "2", "3", "bob"]


def test_a_commit_hook_may_write_and_keeps_no_other_writer_waiting(store):
    def hook():
        tag("vip", 1)
        other = Thread(target=in_threads, args=[lambda: tag("vip", 2)])
        other.start()
        other.join(60)
        assert not other.is_alive()

    with lock.writing():
        transaction.on_commit(hook)
    assert who("vip") == ["1", "2"]
