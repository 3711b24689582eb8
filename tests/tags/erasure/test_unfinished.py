"""What holds while an erasure is cut short."""

from contextlib import contextmanager

import pytest
from django.conf import settings
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import override_settings
from django.utils import timezone

from accounts.models import AuditEntry
from core.errors import Conflict
from core.stored_data import StoredData
from dashboard import backups
from jobs import locks
from tags import changes
from tags.erasure import finish, requests
from tags.exports import create, files
from tags.formats import writable
from tags.history import entries
from tags.imports import uploads
from tags.models import Change, Erasure, Identifier
from tags.store import ids, tombstones, upkeep
from tags.store.catalogue import parse
from tags.store.drafts import Draft
from tests.helpers import ADMIN, run_jobs, tag, who
from tests.tags.imports.test_api import send

GONE = ["7", "2000000", "gone@example.com"]  # Each in a transaction of its own.


class Killed(BaseException):
    pass


class Killer(StoredData):
    def erase(self, erased):
        if erased.ids != GONE[:1]:
            raise Killed


@contextmanager
def killed_after_the_first():
    kinds = [*settings.STORED_DATA, f"{__name__}.Killer"]
    with override_settings(STORED_DATA=kinds), pytest.raises(Killed):
        yield


@pytest.fixture
def cut_short():
    tag("vip", 1, *GONE)
    earlier = create.start(ADMIN, parse("vip"), writable()["txt"])
    with killed_after_the_first():
        requests.erase(ADMIN, GONE)
    return earlier


def said():
    return entries.sentence(Change.objects.get(action="erased"))


def test_it_is_shown_as_unfinished_until_it_is_done(cut_short, admin, api):
    assert "not finished" in said() and "has not finished" in admin.get("/users/erase/").text
    assert [each["users"] for each in api.ok("GET", "/erasures")["unfinished"]] == [3]
    assert not AuditEntry.objects.filter(action="erased").exists()
    finish.resume()
    assert said() == "Erased users" and "has not finished" not in admin.get("/users/erase/").text
    assert AuditEntry.objects.get(action="erased").details == {"users": 3}
    assert who("ALL") == ["1"] and not Erasure.objects.exists() and not Identifier.objects.exists()


@pytest.mark.parametrize("way", ["page", "route"])
def test_a_repeat_is_answered_only_once_it_has_ended(api, way):
    def erase():
        if way == "page":
            return requests.erase_once(ADMIN, GONE, "k")[0]
        return api.ok("POST", "/erasures", {"ids": GONE}, **{"Idempotency-Key": "k"})["erased"]

    tag("vip", 1, *GONE)
    with killed_after_the_first():
        erase()
    assert erase() == 3
    assert who("ALL") == ["1"] and not Erasure.objects.exists()


def test_none_of_its_users_is_exported_meanwhile(cut_short, api):
    assert api.ok("POST", "/members", {"query": "vip"})["ids"] == ["1"]
    export = create.start(ADMIN, parse("vip"), writable()["txt"])
    assert files.path_of(export).read_text() == "1\n"
    with pytest.raises(Conflict):
        files.opened(cut_short)
    finish.resume()
    assert files.path_of(export).exists() and not files.path_of(cut_short).exists()


def test_each_user_is_buried_once_even_if_it_is_asked_for_again(cut_short, monkeypatch):
    buried, bury = [], tombstones.bury

    def counting(change, users, texts):
        buried.append(len(users))
        return bury(change, users, texts)

    monkeypatch.setattr(tombstones, "bury", counting)
    requests.erase(ADMIN, GONE[2:])
    finish.resume()
    assert buried == [1, 1] and who("ALL") == ["1"]


def test_a_user_who_came_back_meanwhile_is_not_erased_again(cut_short, api):
    api.ok("POST", "/users", {"ids": GONE[:1]})
    finish.resume()
    assert who("ALL") == ["1", "7"]


def test_a_write_that_began_meanwhile_does_not_bring_them_back(cut_short):
    draft = Draft()
    draft.began = timezone.now()
    draft.name_users(ids.assigned(GONE[1:]))
    finish.resume()
    changes.apply(draft, ADMIN, "imported", name="late")
    assert who("ALL") == ["1"]


def test_it_is_left_to_a_process_that_is_still_at_it(cut_short):
    with locks.held(f"erasure-{Erasure.objects.get().pk}"):
        finish.resume()
    assert "not finished" in said()


def test_a_backup_from_that_moment_finishes_it_too(cut_short, tmp_path):
    backups.back_up(ADMIN, tmp_path / "midway.bak")
    finish.resume()
    upkeep.empty()
    backups.restore(ADMIN, tmp_path / "midway.bak")
    assert who("ALL") == ["1", *GONE[1:]]
    finish.resume()
    assert who("ALL") == ["1"] and said() == "Erased users" and not Identifier.objects.exists()


def test_its_uploads_go_before_anything_else():
    upload = uploads.receive(ADMIN, SimpleUploadedFile("a.csv", f"id\n{GONE[2]}\n".encode()))
    with killed_after_the_first():
        requests.erase(ADMIN, GONE)
    assert not uploads.files_of(upload)


def test_it_waits_for_an_import_that_still_has_their_file(api):
    send(api, "id\n7\n8\n")
    requests.erase(ADMIN, ["7"])
    [(erasure, left)] = finish.unfinished()
    assert "import" in left and erasure.positions is None
    run_jobs()
    assert finish.unfinished() == [] and said() == "Erased users"
