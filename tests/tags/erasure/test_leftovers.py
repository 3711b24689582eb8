from django.core.files.uploadedfile import SimpleUploadedFile

from jobs.models import Job
from tags.imports import uploads
from tags.imports.options import Options
from tags.models import Change, Identifier
from tests.helpers import ADMIN, bitsift, run_jobs, tag, who


def test_taking_a_tag_from_the_erased_stores_no_id(api):
    tag("vip", "gone@x.org", 2)
    bitsift("erase", "gone@x.org")
    gone, other = ({"id": user, "remove_tags": ["vip"]} for user in ("Gone@x.org", 2))
    api.ok("POST", "/users", {"users": [gone]})
    api.ok("POST", "/users", {"users": [gone, other]})
    assert (who("NOT vip"), Identifier.objects.count()) == (["2"], 0)
    assert "x.org" not in str(list(Change.objects.values()))


def test_an_id_that_a_preview_took_for_a_header(store):
    file = SimpleUploadedFile("a.csv", b"gone,city\n2,Rome\n")
    uploads.submit(uploads.stored(ADMIN, file, Options()), ADMIN, dry_run=True)
    run_jobs()
    assert "gone" in str(list(Job.objects.values()))
    bitsift("erase", "gone")
    assert "gone" not in str(list(Job.objects.values()))
