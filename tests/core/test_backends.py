"""The databases, whatever their version, their defaults or the room on their disk."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from django.db import DatabaseError, connection, transaction
from django.db.models import F

from core.backends.sqlite.base import LOG_BYTES
from core.database import execute
from leaderboard import actions, times
from leaderboard.models import Room
from tags.models import Blob, Installation
from tags.store.lock import writing
from tests.helpers import ADMIN, count, tag


def only_on(vendor):
    return pytest.mark.skipif(connection.vendor != vendor, reason=f"is about {vendor}")


@only_on("sqlite")
def test_the_log_stays_short_and_nobody_can_write_during_a_checkpoint(store, monkeypatch):
    assert execute("PRAGMA wal_autocheckpoint") == [(0,)] and execute("PRAGMA fullfsync") == [(1,)]
    path, connect, met = connection.settings_dict["NAME"], connection.get_new_connection, []

    def try_to_write(_sql):
        with closing(sqlite3.connect(path, timeout=0)) as rival:
            try:
                rival.execute("BEGIN IMMEDIATE")
                met.append("written")
            except sqlite3.OperationalError as error:
                met.append(str(error))

    def watched(parameters):
        second = connect(parameters)
        second.set_trace_callback(try_to_write)
        return second

    monkeypatch.setattr(connection, "get_new_connection", watched)
    for n in range(12):
        with transaction.atomic():
            Blob.objects.create(digest=bytes([n]) * 16, data=bytes(LOG_BYTES // 4))
        assert Path(f"{path}-wal").stat().st_size < 1.5 * LOG_BYTES
    assert set(met) == {"database is locked"}


@only_on("postgresql")
@pytest.mark.parametrize("level", ["repeatable read", "serializable"])
def test_writers_take_turns_whatever_the_default_isolation(store, level):
    def work(lane):
        with closing(connection):
            execute(f"SET default_transaction_isolation = '{level}'")
            for n in range(10):
                tag("t", f"{lane}-{n}")
                Installation.objects.update(residue=F("residue") + 1)

    tag("t", 0)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert (count("t"), Installation.get().residue) == (41, 40)


@only_on("postgresql")
def test_no_cursor_outlives_a_transaction(store):
    def open_cursors():
        return [execute("SELECT count(*) FROM pg_cursors") for _ in Installation.objects.iterator()]

    assert open_cursors() == [[(0,)]]
    with writing():
        assert open_cursors() == [[(1,)]]


@contextmanager
def unwritable():
    setting = {"sqlite": "PRAGMA query_only", "postgresql": "SET default_transaction_read_only"}
    execute(f"{setting[connection.vendor]} = on")
    try:
        yield
    finally:
        execute(f"{setting[connection.vendor]} = off")


def test_reads_go_on_while_nothing_can_be_written(api, api_as, admin, monkeypatch):
    tag("vip", 1, 2)
    gift = {"type": "gift", "id": "g", "user": 1, "amount": 5}
    api.ok("POST", "/rooms/r/events", {"events": [gift]})
    room, unused, now = Room.objects.get(), api_as("operator"), times.now()
    actions.set_timeout(ADMIN, room, 60)
    monkeypatch.setattr(times, "now", lambda: now + 120_000)
    with unwritable():
        assert unused.ok("POST", "/count", {"query": "vip"})["count"] == 2
        assert unused.ok("GET", "/rooms/r")["contribution"] == 5
        assert unused.ok("GET", "/rooms/r/users/1")["contribution"] == 5
        for path in ("/", "/rooms/", f"/rooms/{room.pk}/", "/builder/?q=vip", "/manage/"):
            assert admin.get(path).status_code == 200
        with pytest.raises(DatabaseError):
            actions.set_finalised(ADMIN, room, True)
    assert unused.ok("GET", "/rooms/r")["online"] == 0
