"""A long write does its work ahead, in short transactions, and lets other writers in between."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import datetime

import pytest
from django.db import OperationalError, connection, transaction
from filelock import FileLock, Timeout

from tags import changes
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SPAN
from tags.catalogue import conversions
from tags.erasure import finish
from tags.events import recording
from tags.models import Attribute, Blob, Installation, Pin
from tags.store import compaction, pins, tombstones
from tags.store.drafts import Draft
from tags.store.writer import Writer
from tests.core.test_backends import only_on
from tests.helpers import ADMIN, bitsift, count, give, tag, who
from tests.programs import wait_for
from tests.tags.store.stored import assert_sound


@pytest.fixture
def staging(store, monkeypatch):
    """Stages every write. Call it to have another writer come in after the next `stage`."""
    monkeypatch.setattr(changes, "STAGE_FROM_CHUNKS", 1)

    def interrupt(name, write):
        def staged(*arguments):
            stage(*arguments)
            monkeypatch.setattr(Writer, name, stage)
            assert not connection.in_atomic_block
            write()

        stage = getattr(Writer, name)
        monkeypatch.setattr(Writer, name, staged)

    return interrupt


@contextmanager
def nothing_stored_in_the_last_transaction():
    late = []

    def watch(run, sql, *rest):
        if sql.startswith("INSERT INTO tags_change"):
            late.append(False)
        elif late and sql.startswith("INSERT INTO tags_blob"):
            late.append(True)
        return run(sql, *rest)

    with connection.execute_wrapper(watch):
        yield
    assert late == [False]


def cities():
    draft = Draft()
    draft.name_users(Bitmap.of([1, 2, SPAN]))
    draft.choose("city", {"10": Bitmap.of([1, SPAN]), "20": Bitmap.of([2])})
    changes.apply(draft, ADMIN, "users_edited")


def convert(to):
    conversions.convert(ADMIN, Attribute.objects.get(), conversions.Wish(to))


def test_new_choices_and_conversions_are_stored_ahead(staging):
    for write in (cities, lambda: convert("number"), lambda: convert("choice")):
        with nothing_stored_in_the_last_transaction():
            write()
        assert (count("city = 10"), who("city = 20")) == (2, ["2"])
    assert_sound()


def test_a_conversion_takes_in_what_was_written_meanwhile(staging):
    cities()
    staging("stage", lambda: give(2, city="30"))
    convert("number")
    assert (who("city > 25"), count("city = 10"), count("city = 20")) == (["2"], 2, 0)
    assert_sound()


def test_a_large_batch_of_events_is_patched_ahead(staging, monkeypatch):
    monkeypatch.setattr(recording, "MOST_APPENDED", 0)

    def record(*users):
        sent = [recording.Occurrence(str(user), datetime(2024, 3, 1)) for user in users]
        return recording.record(ADMIN, "login", sent).first

    record(*range(5000))
    with nothing_stored_in_the_last_transaction():
        assert record(1, 6000) == [False, True]
    assert Blob.objects.filter(codec="patch").exists()
    staging("stage_patches", lambda: record(6001, 6002))
    assert record(6002, 6003) == [False, True]
    assert (count("did(login)"), Pin.objects.count()) == (5004, 0)
    assert_sound()


def test_a_write_that_is_made_is_answered_though_tidying_up_fails(staging, monkeypatch):
    def full(_hold):
        raise OperationalError("database or disk is full")

    monkeypatch.setattr(pins, "release_staged", full)
    monkeypatch.setattr(recording, "MOST_APPENDED", 0)
    assert recording.record(ADMIN, "login", [recording.Occurrence("1")]).first == [True]
    assert count("did(login)") == 1


def test_a_large_erasure_takes_several_transactions(store, monkeypatch):
    tag("vip", *range(6))
    bury, sizes = tombstones.bury, []
    monkeypatch.setattr(finish, "USERS_PER_TRANSACTION", 2)
    monkeypatch.setattr(tombstones, "bury", lambda *a: sizes.append(len(a[1])) or bury(*a))
    bitsift("erase", *range(5))
    assert (sizes, who("ALL")) == ([2, 2, 1], ["5"])
    assert_sound()


def in_own_connection(call):
    with closing(connection):
        return call()


@only_on("sqlite")
def test_compaction_lets_writers_in_while_it_waits_for_a_reader(store):
    tag("vip", 1)
    compaction.note()
    path, tries = connection.settings_dict["NAME"], []

    def clear():
        with connection.execute_wrapper(lambda run, sql, *r: tries.append(sql) or run(sql, *r)):
            compaction.clear()

    with ThreadPoolExecutor(1) as pool, closing(sqlite3.connect(path)) as reader:
        reader.executescript("BEGIN; SELECT * FROM tags_chunk")
        cleared = pool.submit(in_own_connection, clear)
        wait_for(lambda: any("wal_checkpoint" in sql for sql in tries))
        tag("vip", 2)
        assert not cleared.done()
    cleared.result()
    assert (Installation.get().residue, count("vip")) == (0, 2)


@only_on("sqlite")
def test_a_writer_that_waits_for_sqlite_goes_before_its_holder_writes_again(store):
    """The other connection is outside this process's queue, as another process would be."""
    turnstile = FileLock(f"{connection.settings_dict['NAME']}-turn", blocking=False)

    def someone_waits():
        try:
            with turnstile:
                return False
        except Timeout:
            return True

    with ThreadPoolExecutor(1) as pool:
        with transaction.atomic():
            pool.submit(in_own_connection, compaction.note)
            wait_for(someone_waits)
        with transaction.atomic():
            assert Installation.get().residue == 1
