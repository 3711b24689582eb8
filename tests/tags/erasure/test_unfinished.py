"""What holds while an erasure is cut short."""

from contextlib import contextmanager

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from config.accounts.models import AuditEntry
from config.backups import keeping
from config.errors import Conflict
from config.jobs import locks
from tags import history
from tags.erasure import erased, erasing, finishing
from tags.exports import files
from tags.exports.formats import FORMATS
from tags.imports import uploads
from tags.models import Change, Identifier
from tags.models.erasures import Erasure
from tags.store import changes, fence, ids, upkeep
from tags.store.catalogue import parse
from tags.store.drafts import Draft
from tests.helpers import ADMIN, run_jobs, tag, who
from tests.tags.imports.test_api import send

GONE = ["7", "2000000", "gone@example.com"]  # Each in a transaction of its own.


class Killed(BaseException):
    pass


@contextmanager
def killed_after_the_first():
    def kill(ids, **_):
        if ids != GONE[:1]:
            raise Killed

    erased.connect(kill)
    with pytest.raises(Killed):
        yield
    erased.disconnect(kill)


@pytest.fixture
def cut_short():
    tag("vip", 1, *GONE)
    earlier = files.start(ADMIN, parse("vip"), FORMATS["txt"])
    with killed_after_the_first():
        erasing.erase(ADMIN, GONE)
    return earlier


def said():
    return history.sentence(Change.objects.get(action="erased"))


def test_it_is_shown_as_unfinished_until_it_is_done(cut_short, admin, api):
    assert "not finished" in said() and "has not finished" in admin.get("/users/erase/").text
    assert [each["users"] for each in api.ok("GET", "/erasures")["unfinished"]] == [3]
    assert not AuditEntry.objects.filter(action="erased").exists()
    finishing.resume()
    assert said() == "Erased users" and "has not finished" not in admin.get("/users/erase/").text
    assert AuditEntry.objects.get(action="erased").details == {"users": 3}
    assert who("ALL") == ["1"] and not Erasure.objects.exists() and not Identifier.objects.exists()


def test_none_of_its_users_is_exported_meanwhile(cut_short, api):
    assert api.ok("POST", "/members", {"query": "vip"})["ids"] == ["1"]
    export = files.start(ADMIN, parse("vip"), FORMATS["txt"])
    assert files.path_of(export).read_text() == "1\n"
    with pytest.raises(Conflict):
        files.opened(cut_short)
    finishing.resume()
    assert files.path_of(export).exists() and not files.path_of(cut_short).exists()


def test_each_user_is_fenced_once_even_if_it_is_asked_for_again(cut_short, monkeypatch):
    fenced, raising = [], fence.raising

    def counting(change, users, texts):
        fenced.append(len(users))
        return raising(change, users, texts)

    monkeypatch.setattr(fence, "raising", counting)
    erasing.erase(ADMIN, GONE[2:])
    finishing.resume()
    assert fenced == [1, 1] and who("ALL") == ["1"]


def test_a_user_who_came_back_meanwhile_is_not_erased_again(cut_short, api):
    api.ok("POST", "/users", {"ids": GONE[:1]})
    finishing.resume()
    assert who("ALL") == ["1", "7"]


def test_a_write_that_began_meanwhile_does_not_bring_them_back(cut_short):
    draft = Draft()
    draft.began = timezone.now()
    draft.name_users(ids.assigned(GONE[1:]))
    finishing.resume()
    changes.apply(draft, ADMIN, "imported", name="late")
    assert who("ALL") == ["1"]


def test_it_is_left_to_a_process_that_is_still_at_it(cut_short):
    with locks.held(f"erasure-{Erasure.objects.get().pk}"):
        finishing.resume()
    assert "not finished" in said()


def test_a_backup_from_that_moment_finishes_it_too(cut_short, tmp_path):
    keeping.back_up(ADMIN, tmp_path / "midway.bak")
    finishing.resume()
    upkeep.empty()
    keeping.restore(ADMIN, tmp_path / "midway.bak")
    assert who("ALL") == ["1", *GONE[1:]]
    finishing.resume()
    assert who("ALL") == ["1"] and said() == "Erased users" and not Identifier.objects.exists()


def test_its_uploads_go_before_anything_else():
    upload = uploads.receive(ADMIN, SimpleUploadedFile("a.csv", f"id\n{GONE[2]}\n".encode()))
    with killed_after_the_first():
        erasing.erase(ADMIN, GONE)
    assert not uploads.files_of(upload)


def test_it_waits_for_an_import_that_still_has_their_file(api):
    send(api, "id\n7\n8\n")
    erasing.erase(ADMIN, ["7"])
    [(erasure, left)] = finishing.unfinished()
    assert "import" in left and erasure.positions is None
    run_jobs()
    assert finishing.unfinished() == [] and said() == "Erased users"
