"""Release 0.1 took other spellings of an ID for other users, and forgot whom it had erased.

In its data here, `optout` suppresses `Ann@Example.com`, `1002.0`, `="0123"` and `1001` with a
zero-width space, which are users beside the ones meant. `7` and `gone@example.com` are erased.
"""

import gzip
import json
from pathlib import Path

from django.conf import settings

from tags.catalogue import suppression
from tests.helpers import bitsift, count, tag, who
from tests.site import Site

RELEASE = Path(__file__).with_name("0.1-spellings")
EXPORTABLE = ["1003", "Bo@example.com", "bo@example.com", "kept"]


def exported():
    bitsift("export", "ALL", "--format", "txt", "--output", path := settings.DATA_DIR / "out.txt")
    return sorted(path.read_text().splitlines())


def test_an_upgrade_suppresses_the_users_that_were_meant(tmp_path):
    (tmp_path / "data").mkdir()
    database = gzip.decompress((RELEASE / "bitsift.sqlite3.gz").read_bytes())
    (tmp_path / "data/bitsift.sqlite3").write_bytes(database)
    site = Site(tmp_path, BITSIFT_SECRET_KEY="a key for the upgrade test")
    assert sorted(site.run("export", "ALL", "--format", "txt").split()) == EXPORTABLE
    (tmp_path / "late.csv").write_text("id,city\n7,Rome\ngone@example.com,Rome\nkept,Rome\n")
    assert json.loads(site.run("import", "late.csv", "--json"))["erased"] == 2
    assert site.run("verify") == "No faults found."


def test_so_does_a_restore_and_each_spelling_is_still_its_own_user(store):
    bitsift("restore", RELEASE / "backup.bak")
    assert (count("ALL"), count("optout"), exported()) == (12, 4, EXPORTABLE)
    assert suppression.twin_ids(0)[0] == 5
    for number, user in enumerate(["1001\u200b", "1001", "Ann@Example.com", "ann@example.com"]):
        tag(f"t{number}", user)
        assert who(f"t{number}") == [user]
    tag("optout", "bo@example.com")
    assert (count("ALL"), exported()) == (12, ["1003", "kept"])


def test_a_backup_remembers_the_erased_under_another_secret_key(tmp_path):
    old, new = (Site(tmp_path, BITSIFT_DATA=str(tmp_path / name)) for name in ("old", "new"))
    (tmp_path / "users.csv").write_text("id,optout\n7,yes\nann@x.org,yes\nkept,no\n")
    (tmp_path / "late.csv").write_text("id,optout\n7,no\nann@x.org,no\nkept,no\n")
    old.migrated().run("import", "users.csv")
    with old.serving("--workers", "0"):
        old.api("PATCH", "/tags/optout", {"suppress": True})
    old.run("erase", "7", "ann@x.org")
    old.run("backup", "monday.bak")
    new.run("restore", "monday.bak")
    assert json.loads(new.run("import", "late.csv", "--json"))["erased"] == 2
    new.run("import", "late.csv", "--allow-erased")
    assert (new.run("count", "ALL"), new.run("export", "ALL", "--format", "txt")) == ("3", "kept")
