import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from core import scratch
from core.errors import Conflict
from jobs.models import Job
from tags.erasure import requests
from tags.exports import create, files
from tags.exports.incremental import ExportOptions, Since
from tags.formats import Format, writable
from tags.imports import uploads
from tags.models import Attribute, Choice, Export, Identifier, Pin, Upload
from tags.segments import saved
from tags.store.catalogue import parse
from tests.helpers import ADMIN, give, run_jobs, tag, who
from tests.tags.imports.test_api import send

GONE = "gone@example.com"


def job_texts():
    return str(list(Job.objects.values()))


def test_only_the_uploads_that_hold_them_go():
    theirs, other = (
        uploads.receive(ADMIN, SimpleUploadedFile("users.csv", f"id\n{user}\n".encode()))
        for user in (GONE, "ann")
    )
    requests.erase(ADMIN, [GONE])
    assert list(Upload.objects.all()) == [other]
    assert not uploads.files_of(theirs) and uploads.files_of(other)


@pytest.mark.parametrize("user", [GONE, "4711"])
def test_a_waiting_import_goes_on_without_them(api, user):
    content = f"id,n\n{user},1\nann,2\n{user},x\n"
    key = send(api, content, skip_bad_rows="true", column=["n=sum"]).json()["id"]
    requests.erase(ADMIN, [user])
    run_jobs()
    assert who("ALL") == ["ann"] and [row.text for row in Identifier.objects.all()] == ["ann"]
    assert api.ok("GET", f"/imports/{key}")["report"]["new_users"] == 1
    assert not uploads.files_of(Upload.objects.get()) and f'"{user}' not in job_texts()


def test_a_finished_imports_page_keeps_its_counts_and_loses_its_cells(api, admin):
    key = send(api, f"id,n\n{GONE},1\n").json()["id"]
    send(api, f"id,n\nann,1\n{GONE},2,{GONE}\n")
    run_jobs()
    assert all(GONE in str(job) for job in Job.objects.values())
    requests.erase(ADMIN, [GONE])
    assert GONE not in job_texts()
    assert admin.get(f"/import/{key}/").context["summary"]["rows"] == 1


def test_only_the_exports_that_hold_them_go(admin):
    tag("theirs", GONE, 1)
    tag("other", 1)
    theirs, other = (create.start(ADMIN, parse(q), writable()["csv"]) for q in ("theirs", "other"))
    requests.erase(ADMIN, [GONE])
    assert not files.path_of(theirs).exists() and files.path_of(other).exists()
    assert "erased" in admin.get(f"/exports/{theirs.pk}/").text
    with pytest.raises(Conflict, match="erased"):
        files.opened(Export.objects.get(pk=theirs.pk))


@pytest.mark.parametrize("user", [GONE, "4711"])
def test_a_waiting_export_fails_and_leaves_no_file(user):
    tag("vip", user, 1)
    slow = Format(**vars(writable()["csv"]) | {"cells_at_once": 0})
    export = create.start(ADMIN, parse("vip"), slow)
    requests.erase(ADMIN, [user])
    run_jobs()
    assert "erased" in Job.objects.get().error
    assert not list(files.path_of(export).parent.iterdir())


def test_scratch_folders_go_unless_they_are_in_use(tmp_path, monkeypatch):
    monkeypatch.setattr(scratch, "SECONDS_TO_LOCK", -60)
    (left := tmp_path / "bitsift-scratch-left").mkdir()
    with scratch.folder() as in_use:
        scratch.tidy()
        assert in_use.exists() and not left.exists()


def test_the_other_entrants_can_be_exported_again(admin):
    tag("vip", 1)
    segment = saved.save(ADMIN, "s", "vip")
    create.start(ADMIN, parse("vip"), writable()["txt"], options=ExportOptions(segment))
    tag("vip", 2, GONE)
    entrants = create.start(
        ADMIN, parse("vip"), writable()["txt"], options=ExportOptions(segment, Since.ENTERED)
    )
    requests.erase(ADMIN, [GONE])
    admin.post(f"/exports/new/?again={entrants.pk}", {"format": "txt"})
    assert files.path_of(Export.objects.latest("pk")).read_text() == "2\n"


@pytest.mark.parametrize("user", [GONE, "4711"])
def test_older_jobs_leave_them_out_even_once_they_are_back(api, user):
    give(user, plan="secret")
    slow = Format(**vars(writable()["csv"]) | {"cells_at_once": 0})
    export = create.start(ADMIN, parse("ALL"), slow, [Attribute.objects.get()])
    send(api, f"id,plan\n{user},also secret\nann,gold\n")
    requests.erase(ADMIN, [user])
    api.ok("POST", "/events/login", {"events": [{"user": user}]})
    run_jobs()
    assert api.ok("GET", f"/users/{user}")["attributes"] == {}
    assert not files.path_of(export).exists() and not Pin.objects.exists()
    assert [choice.name for choice in Choice.objects.all()] == ["gold"]
    assert "secret" not in job_texts()
