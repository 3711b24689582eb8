"""Imports take effect in the order they were asked for."""

import gzip
import signal
import subprocess
from contextlib import ExitStack
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone
from django_tasks_db.models import DBTaskResult

from jobs import locks, running
from jobs.models import Job
from tags.catalogue import suppression
from tags.imports import footprints, importing
from tags.imports.options import ASK, Options
from tags.models import Tag
from tags.users import records
from tests.helpers import ADMIN, bitsift, run_jobs, tag, who
from tests.programs import wait_for
from tests.site import Site, dying_command
from tests.tags.imports.test_api import send


def queue(api, *plans):
    for plan in plans:
        send(api, f"id,plan\n1,{plan}\n")
    return list(Job.objects.order_by("pk"))


def work():
    """As a worker does, from the queue."""
    while queued := DBTaskResult.objects.ready().first():
        queued.claim("worker")
        running.run_job.call(*queued.args_kwargs["args"])


def taken_by_a_worker(job, silence=timedelta()):
    DBTaskResult.objects.ready().first().claim("another")
    beat = timezone.now() - silence
    Job.objects.filter(pk=job.pk).update(state=Job.State.RUNNING, attempts=1, beat_at=beat)


@pytest.fixture
def newest(tmp_path):
    (tmp_path / "newest.csv").write_text("id,plan\n1,newest\n")
    return tmp_path / "newest.csv"


def test_after_a_restart(api):
    first, _second = queue(api, "old", "new")
    taken_by_a_worker(first, 2 * running.SILENCE)
    work()
    assert who("ALL") == []
    running.requeue_abandoned()
    work()
    assert who("plan = new") == ["1"]


def test_a_second_worker_passes_over_an_import_but_not_other_jobs(api):
    first, second = queue(api, "old", "new")
    send(api, "id\n1\n", dry_run="true")
    taken_by_a_worker(first)
    work()
    assert [job.state for job in Job.objects.order_by("pk")] == ["running", "waiting", "done"]
    running.cancel(first)
    work()
    assert who("plan = new") == ["1"] and Job.objects.get(pk=second.pk).attempts == 1


@pytest.fixture
def behind(api, monkeypatch):
    """Whether a small import takes effect while a large one, sent before it, is still running."""
    monkeypatch.setattr(footprints, "SMALL_BYTES", 1000)
    tag("old", 1)

    def overtakes(header, row, flags, small, small_flags):
        send(api, header + "".join(f"\n{n}{row}" for n in range(500)), **flags)
        taken_by_a_worker(Job.objects.get())
        key = send(api, small, **small_flags).json()["id"]
        running.run_quick()
        return {"done": True, "waiting": False}[api.ok("GET", f"/imports/{key}")["state"]]

    return overtakes


TABLE, LIST = ("id,tags,city,paid", ",a,Oslo,yes", {}), ("id", "", {"tag": "big"})
LOG = ("id,day,ref,n", ",2024-03-01,a,1", {"event": "buy", "key_column": "ref"})
REMOVAL = ("id\n1", {"tag": "old", "mode": "remove"})


@pytest.mark.parametrize(
    ("large", "small", "overtakes"),
    [
        (TABLE, ("id,plan\n1,pro", {}), True),
        (TABLE, ("id\n1", {"tag": "vip"}), True),
        (TABLE, ("id\n1", {"event": "login", "day": "2024-03-01"}), True),
        (TABLE, ("id,CITY\n1,Rome", {}), False),
        (TABLE, ("id,town\n1,Rome", {"into": "town=city"}), False),
        (TABLE, ("id,tags\n1,paid", {}), False),
        (TABLE, REMOVAL, False),  # Any cell of its tags may name that one.
        (TABLE, ("id\nann", REMOVAL[1]), False),  # Even for a user whom only it brings.
        (TABLE, ("id,city\n1,", {"blank": "clear"}), False),  # Only it makes that an attribute.
        (TABLE, ("id,plan\n1,pro", {"known_only": "true"}), False),
        (TABLE, ("id,plan\n001,pro", {"lookalikes": "same"}), False),
        (TABLE, ("id,day\n1,03/04/2024", {}), False),  # It fails, in its turn.
        (("id,tags", ",a", {"tags": "replace"}), ("id\n1", {"tag": "vip"}), False),
        (("id,bits", ",1", {"column": "bits=mask:vip,b"}), ("id\n1", {"tag": "vip"}), False),
        (("id,town", ",Oslo", {"into": "town=city"}), ("id,city\n1,Rome", {}), False),
        (LOG, ("id,ref,n\n1,a,1", {}), True),  # A log's keys and properties are no attributes.
        (LOG, ("id,day,n\n1,2024-03-01,2", {"event": "Buy", "key_column": "n"}), False),
        (LIST, REMOVAL, True),
        (LIST, ("id,big\n1,no", {}), False),
        (("id", "", {"tag": "big", "retire_absent": "true"}), ("id,plan\n1,pro", {}), False),
        (("id,n", ",1", {"into": "n=m"}), ("id,n\n1,1", {"tag": "vip"}), True),
        # The choices that it saves would take the place of those that the other has yet to recall.
        (("id,n", ",1", {}), ("id,n\n1,1", {"tag": "vip", "id_column": "n"}), False),
    ],
)
def test_a_small_import_overtakes_only_what_it_cannot_meet(behind, large, small, overtakes):
    assert behind(*large, *small) == overtakes


@pytest.mark.parametrize(
    ("large", "small", "overtakes"),
    [
        (TABLE, ("id\n1", {"tag": "optout"}), True),
        (TABLE, ("id,plan\n1,pro", {}), True),
        (LIST, ("id,plan\n007,pro", {}), True),
        (("id", "", {"tag": "optout"}), ("id,plan\n1,pro", {}), False),
        # Whichever came second would be stopped, since 007 may be user 7.
        (LIST, ("id\n007", {"tag": "optout"}), False),
        (TABLE, ("id,plan\n007,pro", {}), False),
    ],
)
def test_overtaking_misses_no_opt_out(behind, large, small, overtakes):
    tag("optout", 1000)
    suppression.mark(ADMIN, Tag.objects.get(key="optout"), True)
    assert behind(*large, *small) == overtakes


@pytest.mark.parametrize(
    ("large", "flags", "overtakes"),
    [
        (TABLE, {"match": "email"}, True),
        (("id,Email", ",b@example.com", {}), {"match": "email"}, False),
        (("id,a", ",b@example.com", {"into": "a=email"}), {"match": "email"}, False),
        (("id,Email", ",b@example.com", {}), {}, False),  # In its turn, it would ask.
    ],
)
def test_a_list_of_addresses_waits_for_those_that_may_bring_them(behind, large, flags, overtakes):
    records.edit(ADMIN, [records.Edit("1", attributes={"email": "a@example.com"})], "text")
    assert behind(*large, "b@example.com", {"tag": "vip", **flags}) == overtakes


def test_new_addresses_wait_for_a_list_that_matches_the_old(behind):
    records.edit(ADMIN, [records.Edit("1", attributes={"email": "a@example.com"})], "text")
    large = "email", "@example.com", {"tag": "vip", "match": "email"}
    assert not behind(*large, "id,email\n1,1@example.com", {})


def test_an_import_that_would_ask_about_a_tag_is_not_given_cause_to(api, tmp_path, monkeypatch):
    monkeypatch.setattr(footprints, "SMALL_BYTES", 1000)
    (path := tmp_path / "large.csv").write_text("id,tags\n1,paid\n" + "2,vip\n" * 500)
    footprint = footprints.of(importing.File(path, path.name), Options(tags=ASK))
    with importing.turn_at_shell(print, footprint):
        send(api, "id\n1", tag="vip")
        running.run_quick()
        assert who("ALL") == []


def test_a_later_import_waits_for_one_that_could_not_overtake(api, behind):
    assert not behind(*TABLE, "id,city,plan\n1,Rome,old", {})
    send(api, "id,plan\n1,new")
    running.run_quick()
    assert [job.state for job in Job.objects.order_by("pk")] == ["running", "waiting", "waiting"]
    running.cancel(Job.objects.earliest("pk"))
    work()
    assert who("plan = new") == ["1"]


def test_commands_overtake_and_are_overtaken(api, newest, tmp_path, monkeypatch):
    monkeypatch.setattr(footprints, "SMALL_BYTES", 2000)
    rows = "id,city\n" + "".join(f"{n},Oslo\n" for n in range(2000))
    (packed := tmp_path / "large.csv.gz").write_bytes(gzip.compress(rows.encode()))
    footprint = footprints.of(importing.File(packed, packed.name), Options())
    with importing.turn_at_shell(print, footprint):
        bitsift("import", newest)
        send(api, "id,city\n1,Rome")
        running.run_quick()
        assert api.ok("GET", "/users/1")["attributes"] == {"plan": "newest"}


def test_a_real_worker_imports_a_row_while_a_long_job_fills_it(tmp_path):
    endless = """
import time; from jobs import running; from tags.exports import create
create.write_as_job = lambda attempt: time.sleep(600)
running.start("export")"""
    with Site(tmp_path).migrated().serving("--workers", "0") as site:
        command = [*dying_command(endless), "worker"]
        with subprocess.Popen(command, env=site.environment) as worker, site.database() as sql:
            try:
                wait_for(
                    lambda: sql.execute("SELECT 1 FROM jobs_job WHERE attempts = 1").fetchall()
                )
                key = site.upload("id,plan\n1,pro\n")["id"]
                wait_for(lambda: site.api("GET", f"/imports/{key}")["state"] == "done")
            finally:
                worker.kill()


def test_a_failed_import_holds_up_nothing(api):
    send(api, "id,day\n1,03/04/2024\n")
    queue(api, "new")
    work()
    assert who("plan = new") == ["1"]


def test_a_waiting_job_is_in_the_queue_once(api):
    queue(api, "old", "new")
    Job.objects.update(created_at=timezone.now() - 2 * running.SILENCE)
    for _ in range(3):
        running.requeue_abandoned()
    assert DBTaskResult.objects.count() == 2


def test_a_job_that_a_dying_worker_took_off_the_queue_is_queued_again(api):
    queue(api, "new")
    DBTaskResult.objects.get().claim("dying")
    running.requeue_abandoned()
    work()
    assert who("plan = new") == ["1"]


def test_a_released_lock_tells_of_a_dead_worker_sooner(api, tmp_path):
    [job] = queue(api, "new")
    taken_by_a_worker(job, running.SILENCE / 2)
    with locks.held(name := f"job-{job.pk}-1"):
        running.requeue_abandoned()
        assert Job.objects.get().state == "running"
    (tmp_path / "locks" / name).touch()
    running.requeue_abandoned()
    assert Job.objects.get().state == "waiting"


def test_the_command_runs_earlier_imports_first_with_no_worker(api, newest):
    first, _second, third = queue(api, "old", "new", "cancelled")
    taken_by_a_worker(first, 2 * running.SILENCE)
    running.cancel(third)
    bitsift("import", newest)
    assert [job.state for job in Job.objects.order_by("pk")] == ["done", "done", "cancelled"]
    assert who("plan = newest") == ["1"]


def test_a_queued_import_waits_for_the_command(api):
    with importing.turn_at_shell(print):
        queue(api, "new")
        work()
        assert who("ALL") == []
    work()
    assert who("plan = new") == ["1"]


def test_a_command_that_was_taken_for_dead_changes_nothing(api, newest, monkeypatch):
    prepare = importing.prepare

    def paused(*arguments, **more):
        monkeypatch.undo()
        Job.objects.all().delete()
        queue(api, "later")
        run_jobs()
        return prepare(*arguments, **more)

    monkeypatch.setattr(importing, "prepare", paused)
    with pytest.raises(CommandError, match="lost its turn"):
        bitsift("import", newest)
    assert who("plan = later") == ["1"]


def test_a_killed_command_holds_up_nothing(api):
    long_ago = timezone.now() - 2 * running.SILENCE
    Job.objects.create(lane=importing.LANE, state=Job.State.RUNNING, beat_at=long_ago)
    queue(api, "new")
    work()
    running.requeue_abandoned()
    work()
    assert who("plan = new") == ["1"] and Job.objects.count() == 1


def test_imports_queued_before_an_upgrade_are_lined_up(api):
    queue(api, "old", "new")
    Job.objects.update(function="tags.imports.uploads.import_as_job")  # As jobs were named then.
    MigrationExecutor(connection).migrate([("jobs", "0002_worker")])
    call_command("migrate", verbosity=0)
    assert [job.lane for job in Job.objects.all()] == [importing.LANE] * 2


def test_real_workers_keep_the_order_after_one_is_killed(tmp_path):
    killing = "from tags.imports import importing; importing.prepare = die"
    with Site(tmp_path).migrated().serving("--workers", "0") as site:
        keys = [site.upload(f"id,plan\n1,{plan}\n")["id"] for plan in ("old", "newer", "newest")]
        dying = Site(tmp_path, dying_command(killing))
        assert dying.attempt("worker").returncode == -signal.SIGKILL
        with ExitStack() as workers:
            for _ in range(2):
                worker = subprocess.Popen([*site.command, "worker"], env=site.environment)
                workers.enter_context(worker)
                workers.callback(worker.kill)
            for key in keys:
                wait_for(lambda key=key: site.api("GET", f"/imports/{key}")["state"] == "done")
        assert site.api("GET", "/users/1")["attributes"] == {"plan": "newest"}
