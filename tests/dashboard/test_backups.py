import pytest
from django.apps import apps
from django.core.management import CommandError

from accounts import audit
from accounts.models import Account, AuditEntry, Token
from core.database import execute
from dashboard import backups
from tags.models import Blob, Chunk, Hold, Identifier, Installation, Pin, Upload
from tags.query.program import ALL_USERS
from tags.store import pins, upkeep
from tests.helpers import bitsift, give, tag, who
from tests.tags.store.stored import assert_sound, bits_of


@pytest.fixture
def backup(store, tmp_path):
    """Of an installation that is empty again."""
    tag("vip", 1, "ann")
    bitsift("backup", tmp_path / "b.bak")
    upkeep.empty()
    return tmp_path / "b.bak"


def rows():
    models = {
        model
        for app in ("accounts", "tags", "leaderboard")
        for model in apps.get_app_config(app).get_models(include_auto_created=True)
    } - {AuditEntry, Hold, Pin, Upload}
    return {m: sorted(map(str, m._base_manager.values_list())) for m in models}


def test_everything_comes_back_and_can_be_written_to(store, tmp_path, api):
    bitsift("demo", "--users", 3000)
    bitsift("account", "kim", "--role", "operator")
    api.ok("POST", "/users", {"ids": ["ann"]}, **{"Idempotency-Key": "k"})
    edit, before = give("ann", plan="Mine").change, rows()
    bitsift("backup", tmp_path / "b.bak")
    assert (tmp_path / "b.bak").stat().st_mode & 0o777 == 0o600
    upkeep.empty()
    for model in (Account, Token, Identifier):
        model.objects.all().delete()

    bitsift("restore", tmp_path / "b.bak")
    assert rows() == before and bitsift("verify") == "No faults found.\n"
    assert tag("later", "bo").change > edit and who("later") == ["bo"]
    bitsift("undo", edit)
    assert "ann" not in who("plan IS SET")


def test_accounts_and_tokens_made_before_the_restore_stay(backup, api):
    bitsift("account", "kim", "--role", "admin")
    bitsift("restore", backup)
    assert api.ok("POST", "/count", {"query": "vip"})["count"] == 2
    assert Account.objects.get().username == "kim"


def test_it_never_overwrites(backup):
    tag("other", 5)
    with pytest.raises(CommandError, match="not empty"):
        bitsift("restore", backup)
    assert who("ALL") == ["5"]


def test_a_cut_off_or_altered_backup_is_refused_whole(backup):
    whole = backup.read_bytes()
    places = [0, 10, 22, 23, 24, 25, 26, len(whole) // 2, len(whole) - 33, len(whole) - 1]
    flipped = (whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in places)
    for damaged in (*flipped, *(whole[:at] for at in places), whole + b"\n"):
        backup.write_bytes(damaged)
        with pytest.raises(CommandError, match=r"not a backup|cut off or altered"):
            bitsift("restore", backup)
    assert not Chunk.objects.exists()


def test_a_failure_in_the_middle_restores_nothing(backup, monkeypatch):
    monkeypatch.setattr(audit, "record", lambda *last_step: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        bitsift("restore", backup)
    assert not Chunk.objects.exists() and Installation.get()


def test_a_newer_format_is_refused(store, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(backups, "FORMAT", backups.FORMAT + 1)
        bitsift("backup", tmp_path / "b.bak")
    with pytest.raises(CommandError, match="newer Bitsift"):
        bitsift("restore", tmp_path / "b.bak")


@pytest.mark.migrates
def test_a_database_from_a_newer_version_is_refused(store):
    execute(
        "INSERT INTO django_migrations (app, name, applied) VALUES ('tags', '9999', '2030-01-01')"
    )
    try:
        with pytest.raises(CommandError, match="newer Bitsift"):
            bitsift("count", "ALL")
    finally:
        execute("DELETE FROM django_migrations WHERE name = '9999'")


def test_a_backup_does_not_list_who_was_erased_before_it(store, tmp_path):
    tag("vip", 1, 2)
    bitsift("erase", "2")
    bitsift("backup", tmp_path / "b.bak")
    upkeep.empty()
    bitsift("restore", tmp_path / "b.bak")
    assert set(Chunk.objects.values_list("size", "span")) == {(1, 2)} and Blob.objects.count() == 1


def test_nor_does_it_hold_them_in_bytes_that_only_a_running_export_needs(store, tmp_path):
    tag("vip", *range(1000, 6000))
    tag("vip", 1)
    hold = pins.pin_present([ALL_USERS])
    bitsift("erase", 1234)
    bitsift("backup", tmp_path / "b.bak")
    pins.release(hold)
    upkeep.empty()
    bitsift("restore", tmp_path / "b.bak")
    assert not any(1234 in bits_of(blob) for blob in Blob.objects.all())
    assert_sound()


def test_it_replaces_an_earlier_backup_and_no_other_file(backup, tmp_path):
    earlier = backup.read_bytes()
    bitsift("backup", backup)
    assert backup.read_bytes() != earlier
    (precious := tmp_path / "users.csv").write_text("id\n1\n")
    with pytest.raises(CommandError, match="not a backup"):
        bitsift("backup", precious)
    assert precious.read_text() == "id\n1\n"


def test_an_erased_id_is_still_left_out_after_a_restore(store, tmp_path):
    tag("vip", "ann", "bo")
    bitsift("erase", "ann")
    bitsift("backup", tmp_path / "b.bak")
    upkeep.empty()
    execute("DELETE FROM tags_tombstone")
    bitsift("restore", tmp_path / "b.bak")
    (tmp_path / "list.csv").write_text("user_id\nann\nbo\n")
    bitsift("import", tmp_path / "list.csv", "--tag", "again")
    assert who("again") == ["bo"]
