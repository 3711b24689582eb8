"""Account numbers that release 0.1 stored as their own positions move into the dictionary.

`make_scattered.py` says what the installation holds, and recorded what that release answered.
"""

import gzip
import json
import random
import signal
import subprocess
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection, transaction
from django.test import Client
from django.utils import timezone

from tags import changes
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SPAN
from tags.erasure import finish
from tags.models import BEING_ERASED, Blob, Chunk, Erasure, Identifier, IdRange, Installation, Trace
from tags.store import tail, tombstones, upkeep
from tags.store.lock import writing
from tags.store.writer import Writer
from tests.helpers import Api, bitsift, count, tag, who
from tests.site import Site, dying_command
from tests.upgrades.make_scattered import (
    ACCOUNTS,
    ERASED,
    FOLDER,
    LATE,
    STRANGER,
    TWIN,
    USERS,
    answer,
)

migration = import_module("tags.migrations.0014_scattered_ids")
EXPECTED = json.loads(gzip.decompress((FOLDER / "answers.json.gz").read_bytes()))
CENTURY = 36500  # So that the stored changes are still in the change record.
MOVING = "Rearranging scattered user IDs"
THIN = "SELECT COUNT(*) FROM tags_chunk WHERE number BETWEEN 1 AND 4095"


def old_site(folder, **more):
    (folder / "data").mkdir(parents=True)
    database = gzip.decompress((FOLDER / "bitsift.sqlite3.gz").read_bytes())
    (folder / "data/bitsift.sqlite3").write_bytes(database)
    site = Site(
        folder,
        BITSIFT_HISTORY_DAYS=str(CENTURY),
        BITSIFT_SECRET_KEY="a key for the upgrade test",
        **more,
    )
    site.token = EXPECTED["token"]
    return site


def rows(site, sql):
    with site.database() as database:
        return database.execute(sql).fetchall()


def stored(site):
    """All that holds positions."""
    tables = ["chunk", "trace", "pin", "blob", "identifier", "idrange", "twin", "tombstone"]
    names = [*(f"tags_{table}" for table in tables), "leaderboard_standing"]
    return {name: set(rows(site, f"SELECT * FROM {name}")) for name in names}


def comparable(found, keys):
    """Later versions say more and number their changes otherwise, and effects are in no order."""
    kept = {key: found[key] for key in keys if key != "change"}
    return kept | {"effects": sorted(kept.get("effects", []), key=lambda each: each["name"])}


def assert_answers(answers, ask, run, folder):
    for step, expected in answers:
        found = answer(step, ask, run, folder / "out.csv")
        if step[0] == "export":
            assert found == expected, step
        else:
            assert comparable(found, expected) == comparable(expected, expected), step
    assert run("verify").strip() == "No faults found."


@pytest.fixture
def restore(store, settings, monkeypatch):
    settings.BITSIFT_TIME_ZONE, settings.BITSIFT_HISTORY_DAYS = "", CENTURY

    def restored(*, moving=True):
        if not moving:  # In an upgrade, gifts are posted only after the move.
            monkeypatch.setattr("leaderboard.postings.post_earlier_rooms", lambda: None)
        with monkeypatch.context() as patch:
            patch.setattr(migration, "FEW", migration.FEW if moving else migration.RANGES)
            bitsift("restore", FOLDER / "backup.bak")
        return Api(Client(), EXPECTED["token"])

    return restored


def move():
    """In this database, which may be PostgreSQL, rather than in a backup's scratch copy."""
    editor = SimpleNamespace(connection=connection)
    with transaction.atomic():
        migration.move(apps, editor)
    migration.give_space_back(apps, editor)


def test_a_restored_backup_answers_as_the_release_did(restore, tmp_path):
    api = restore()
    assert set(Chunk.objects.values_list("number", flat=True)) == {tail.NUMBER, 0, 4096, 4097}
    assert set(Trace.objects.values_list("number", flat=True)) == {0, 4096, 4097}
    assert_answers(EXPECTED["answers"], api.ok, bitsift, tmp_path)


def test_so_does_a_database_that_is_moved_in_place_and_twice(restore, tmp_path):
    api = restore(moving=False)
    assert IdRange.objects.filter(direct=True).count() > 40
    move()
    move()
    assert not IdRange.objects.filter(direct=True).exists()
    assert_answers(EXPECTED["answers"], api.ok, bitsift, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_any_later_writes_and_undos_end_as_they_would_have(restore, seed):
    def play(api):
        chance, undoable, seen = random.Random(seed), [*EXPECTED["changes"][1:7]], []
        for _step in range(14):
            some = chance.sample([*USERS, LATE, STRANGER, 4_000_000_000], 6)
            kind = chance.choice(["undo", "undo", "vip", "optout", "event", "erase"])
            if kind == "undo" and undoable:
                change = undoable.pop(chance.randrange(len(undoable)))
                undone = api.ok("POST", f"/changes/{change}/undo")
                seen.append(comparable(undone, undone))
            elif kind == "event":
                days = [{"user": user, "at": "2024-03-01T12:00"} for user in some]
                api.ok("POST", "/events/login", {"events": days})
            elif kind == "erase":
                seen.append(bitsift("erase", some[0]))
            elif kind != "undo":
                body = {"add": some[:3], "remove": some[3:]}
                undoable.append(api.ok("POST", f"/tags/{kind}/members", body)["change"])
            for query in ("NOT many", "vip", "spent > 20", "did(login, 2024-03-01)"):
                seen.append(api.ok("POST", "/members", {"query": query}))
        assert bitsift("verify").strip() == "No faults found."
        return seen

    unmoved = play(restore(moving=False))
    upkeep.empty()
    assert play(restore()) == unmoved


def test_an_unfinished_erasure_finishes_after_the_move(restore, monkeypatch):
    restore(moving=False)
    before = count("ALL")
    with monkeypatch.context() as patch:
        patch.setattr(finish, "finish", lambda change: None)
        bitsift("erase", ACCOUNTS[2], "007")
    move()
    finish.resume()
    assert count("ALL") == before - 2
    assert not Erasure.objects.exists()
    assert not Chunk.objects.filter(target=BEING_ERASED).exists()
    assert not Identifier.objects.filter(text__in=[str(ACCOUNTS[2]), "007"]).exists()
    tag("back", ACCOUNTS[2])
    assert count("back AND optout") == 1


def test_redis_drops_its_copies_of_the_old_chunks(restore, redis_client):
    restore(moving=False)
    old = f"bitsift:{Installation.get().key}:{{4095}}:-1:0"
    redis_client.set(old, b"\x01")
    move()
    finish.resume()
    assert not redis_client.exists(old)
    assert not Erasure.objects.exists()


def test_dense_ranges_their_neighbours_and_a_few_others_stay(store, monkeypatch, capsys):
    monkeypatch.setattr(migration, "DENSE", 100)
    dense = [*range(20 * SPAN - 5, 20 * SPAN + 100), 21 * SPAN]
    changes.keep_users(Bitmap.of([*dense, *(n * SPAN for n in range(30, 30 + migration.FEW))]))
    before = set(Chunk.objects.values_list("target", "number"))
    move()
    assert set(Chunk.objects.values_list("target", "number")) == before
    assert not capsys.readouterr().err
    changes.keep_users(Bitmap.of([99 * SPAN]))
    move()
    assert set(Chunk.objects.values_list("number", flat=True)) == {19, 20, 21, 4096}
    assert count("ALL") == len(dense) + migration.FEW + 1


def test_every_stored_form_is_moved_and_no_bytes_are_left_behind(store, settings):
    many = [*range(5 * SPAN, 6 * SPAN, 30), *range(7 * SPAN, 8 * SPAN, 200)]
    changes.keep_users(Bitmap.of(many))
    changes.keep_users(Bitmap.of(more := [5 * SPAN + 1]))
    settings.BITSIFT_CODEC = "int64-json"
    changes.keep_users(Bitmap.of(few := [n * SPAN + 9 for n in range(10, 20)]))
    settings.BITSIFT_CODEC = ""
    forms = {"words", "roaring", "patch", "int64-json"}
    assert set(Blob.objects.values_list("codec", flat=True)) == forms
    move()
    assert who("ALL") == list(map(str, sorted(many + more + few)))
    assert not Blob.objects.exclude(digest__in=Chunk.objects.values("digest")).exists()


def test_more_ids_than_a_chunk_holds_fill_several(restore, monkeypatch, tmp_path):
    monkeypatch.setattr(migration, "IDS_PER_CHUNK", 16)
    api = restore()
    assert Chunk.objects.filter(number=4099).exists()
    assert_answers(EXPECTED["answers"], api.ok, bitsift, tmp_path)


@pytest.mark.parametrize("long_ago", [False, True])
def test_erased_account_numbers_stay_erased_and_have_no_row(restore, tmp_path, long_ago):
    restore(moving=False)
    bitsift("erase", *(gone := [str(ACCOUNTS[2]), str(ACCOUNTS[3]), "1", "007"]))
    if long_ago:  # Then only their digests are left.
        with writing():
            Writer().write(tombstones.expire_positions(timezone.now()))
    move()
    assert not Identifier.objects.filter(text__in=gone).exists()
    (file := tmp_path / "late.csv").write_text("id,city\n" + "".join(f"{n},Rome\n" for n in gone))
    assert json.loads(bitsift("import", file, "--json"))["erased"] == len(gone)
    bitsift("import", file, "--allow-erased")
    assert (count("city = Rome"), count("city = Rome AND optout")) == (len(gone), 1)
    assert bitsift("verify").strip() == "No faults found."


def test_twins_suppress_each_other_still(restore):
    api = restore()
    tag("new", TWIN, ACCOUNTS[1])
    assert api.ok("POST", "/members", {"query": "new"})["ids"] == [str(ACCOUNTS[1])]
    tag("optout", f"{ACCOUNTS[1]}.0")
    assert api.ok("POST", "/members", {"query": "new"})["ids"] == []


def test_an_upgraded_installation_answers_so_too_and_writes_its_queued_export(tmp_path):
    site = old_site(tmp_path)
    assert MOVING in (said := site.attempt("count", "ALL").stderr)
    assert "Giving the freed disk space back" in said
    assert rows(site, THIN) == [(0,)]
    assert not site.attempt("count", "ALL").stderr
    erased = ", ".join(f"'{each}'" for each in [*ERASED, STRANGER])
    assert not rows(site, f"SELECT text FROM tags_identifier WHERE text IN ({erased})")

    (tmp_path / "late.txt").write_text("".join(f"{each}\n" for each in [*ERASED, STRANGER]))
    report = json.loads(site.run("import", "late.txt", "--tag", "late", "--dry-run", "--json"))
    assert (report["erased"], report["new_users"]) == (len(ERASED) + 1, 0)

    site.run("db_worker", "--batch", "--no-startup-delay", "--no-reload")
    [(key,)] = rows(site, "SELECT key FROM tags_export WHERE job_id IS NOT NULL")
    written = (tmp_path / "data/exports" / key).read_text("utf-8-sig").splitlines()
    # One of its users opted out after it was queued, and nobody else has entered.
    written.remove(next(line for line in written if line.startswith(f"{ACCOUNTS[7]},")))
    assert written == site.run("export", "plan = gold", "--column", "spent").splitlines()
    assert site.run("export", 'segment("queued")', "--only", "entered") == "user_id"

    calls = [each for each in EXPECTED["answers"] if each[0][0] != "export"]
    with site.serving("--workers", "0"):
        assert_answers(calls, site.api, site.run, tmp_path)


def test_a_kill_at_any_commit_loses_nothing(tmp_path):
    whole = old_site(tmp_path / "whole")
    whole.run("count", "ALL")
    # Each start is killed at the first commit or VACUUM that no earlier start was killed at.
    dying = dying_command(f"""
from pathlib import Path
from django.db.backends.signals import connection_created
seen, last = Path({str(tmp_path / "seen")!r}), []
def trace(sql):
    if last and sql.startswith(("COMMIT", "VACUUM", "PRAGMA wal_c", 'INSERT INTO "django_mig')):
        place = repr(sql[:12]) + repr(last[-1][:40])
        if place not in seen.read_text():
            seen.write_text(seen.read_text() + place)
            die()
    if last or "leaderboard_standing" in sql:
        last.append(sql)
def watch(connection, **_):
    connection.connection.set_trace_callback(trace)
connection_created.connect(watch)
""")
    (tmp_path / "seen").write_text("")
    site, kills = old_site(tmp_path / "killed", command=dying), 0
    while (done := site.attempt("count", "ALL")).returncode == -signal.SIGKILL:
        kills += 1
    assert done.returncode == 0, done.stderr
    assert kills >= 4
    assert stored(site) == stored(whole)


def test_two_that_start_at_once_move_them_once(tmp_path):
    site = old_site(tmp_path)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    both = [
        subprocess.Popen([*site.command, "count", "ALL"], env=site.environment, **pipes)
        for _each in range(2)
    ]
    (first, said), (second, said_too) = (each.communicate() for each in both)
    assert int(first) == int(second) == EXPECTED["answers"][5][1]["count"]
    assert (said + said_too).count(MOVING) == 1


def test_damaged_bytes_are_left_for_verify_to_find(tmp_path):
    site = old_site(tmp_path)
    with site.database() as database:
        database.execute(
            "UPDATE tags_blob SET data = x'3a30000000000000' WHERE digest ="
            " (SELECT digest FROM tags_trace WHERE part = -1 AND number = 4095)"
        )
    done = site.attempt("verify")
    assert "the IDs stay as they are" in done.stderr
    assert "are altered" in done.stdout + done.stderr
    assert not rows(site, "SELECT number FROM tags_idrange WHERE NOT direct")
    assert site.run("count", "ALL") == str(EXPECTED["answers"][5][1]["count"])
