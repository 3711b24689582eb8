import os
import re
from datetime import timedelta

import numpy as np
import pytest
from django.db.models import F
from django.utils import timezone
from django.utils.html import strip_tags

from core import stored_data
from jobs import worker
from jobs.models import Job, Worker
from tags.exports import files
from tags.imports import uploads
from tags.models import Blob, Export
from tags.store import dictionary
from tags.store.lock import writing
from tests.helpers import tag


def shown(client):
    return " ".join(strip_tags(client.get("/manage/").text.replace("<", " <")).split())


def test_the_sizes_and_the_version(admin):
    tag("vip", *range(0, 2400, 2))
    admin.post("/exports/new/?q=vip", {"format": "txt"})
    page, sizes = shown(admin), admin.get("/manage/").context["sizes"]
    assert "Engine Embedded engine Redis Not in use" in page and "Users 1,200 Tags 1" in page
    assert re.search(r"Version \d+\.\d+", page)
    assert sizes["files"] == files.path_of(Export.objects.get()).stat().st_size
    assert sizes["database"] > sizes["stored"] == sum(len(b.data) for b in Blob.objects.all())


def test_redis_is_reachable(admin, redis_client):
    assert "Engine Redis engine Redis Reachable" in shown(admin)


def test_redis_is_down(admin, settings, tmp_path):
    settings.REDIS_URL = f"unix://:hunter2@{tmp_path}/gone.sock?password=hunter2"
    page = shown(admin)
    assert "the embedded engine answers instead" in page and "Redis Not answering" in page
    assert "gone.sock" in page and "hunter2" not in page


def test_a_worker_is_alive_while_it_beats(admin):
    assert "No worker is running" in shown(admin)
    worker.beat()
    worker.beat()
    Worker.objects.create(host="elsewhere", pid=os.getpid(), beat_at=timezone.now())
    stored_data.expire()
    assert shown(admin).count("Worker Alive") == 2 and "No worker" not in shown(admin)
    Worker.objects.update(beat_at=F("beat_at") - timedelta(minutes=1))
    assert "No worker is running" in shown(admin)
    stored_data.expire()
    assert not Worker.objects.exists()


def test_jobs_are_counted_and_listed_with_their_errors(admin):
    function = "import"
    for state in ("waiting", "waiting", "done"):
        Job.objects.create(function=function, state=state)
    running = Job.objects.create(function="some.other_job", state="running", progress=0.4)
    failed = Job.objects.create(function=function, state="failed", error="Line 3 is short.")
    page = shown(admin)
    assert "Running 1 Waiting 2 Failed 1 Done 1" in page
    assert f"some.other_job {running.pk} Running 40%" in page
    assert f"Import {failed.pk} Failed Line 3 is short." in page


@pytest.mark.parametrize("state", Job.State.values)
def test_a_job_expires_long_after_it_has_ended(store, state):
    assert max(files.KEEP, uploads.KEEP) < worker.KEEP_JOBS
    now = timezone.now()
    long_ago = now - worker.KEEP_JOBS - timedelta(hours=1)
    old = Job.objects.create(state=state, created_at=long_ago)
    Job.objects.create(state=state, created_at=long_ago, beat_at=now)
    Job.objects.create(state=state)
    Export.objects.create(job=old, count=0)
    stored_data.expire()
    assert Job.objects.count() == (3 if old.active else 2)
    assert (Export.objects.get().job == old) == old.active


def test_ids_that_are_nearly_the_same_are_listed_for_admins(admin, signed_in):
    assert "nearly the same" not in shown(admin)
    earlier = ["Ann@Example.com", "ann@example.com", "<b>", "<b>\u200b"]
    with writing():  # As release 0.1 stored them.
        dictionary.store(earlier, 2**33 + np.arange(len(earlier)))
    tag("vip", *earlier, "bo@example.com")
    page = shown(admin)
    assert "nearly the same 2" in page and "Ann@Example.com ann@example.com" in page
    assert "&lt;b&gt; &lt;b&gt;&lt;U+200B&gt;" in page and "bo@" not in page
    assert signed_in("viewer").get("/manage/").status_code == 403
