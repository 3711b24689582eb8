from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

from django.db import connection, transaction

from config.database import reading
from tags import audiences, tagging
from tags.models import Change, Identifier, Tag
from tags.store import blobs, chunks, lock
from tags.store.catalogue import parse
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
    monkeypatch.setattr(lock, "_turn", nullcontext())  # As between processes.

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


def test_a_count_is_one_moment_by_itself(engine, monkeypatch):
    tag("vip", 1)
    tag("vip", 2)
    manifest = chunks.manifest

    def read_then_be_overtaken(*arguments):
        found = manifest(*arguments)
        in_threads(lambda: tag("vip", 3))
        blobs.forget_cached()
        return found

    monkeypatch.setattr(chunks, "manifest", read_then_be_overtaken)
    assert audiences.count_each([parse("vip")]) == audiences.Counts([2], 2)


def test_a_commit_hook_may_write(store):
    def write_again():
        assert lock._turn.acquire(blocking=False)  # Fails here, where writing would hang.
        lock._turn.release()
        tag("vip", 1)

    with lock.writing():
        transaction.on_commit(write_again)
    assert who("vip") == ["1"]
