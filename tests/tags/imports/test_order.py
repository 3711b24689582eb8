"""Imports take effect in the order they were asked for."""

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

from config.jobs import locks, running
from config.jobs.models import Job
from tags.imports import importing, turns
from tests.helpers import bitsift, run_jobs, who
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
    with turns.import_at_shell(print):
        queue(api, "new")
        work()
        assert who("ALL") == []
    work()
    assert who("plan = new") == ["1"]


def test_a_command_that_was_taken_for_dead_changes_nothing(api, newest, monkeypatch):
    draft_file = importing.draft_file

    def paused(*arguments, **more):
        monkeypatch.undo()
        Job.objects.all().delete()
        queue(api, "later")
        run_jobs()
        return draft_file(*arguments, **more)

    monkeypatch.setattr(importing, "draft_file", paused)
    with pytest.raises(CommandError, match="lost its turn"):
        bitsift("import", newest)
    assert who("plan = later") == ["1"]


def test_a_killed_command_holds_up_nothing(api):
    long_ago = timezone.now() - 2 * running.SILENCE
    Job.objects.create(lane=turns.LANE, state=Job.State.RUNNING, beat_at=long_ago)
    queue(api, "new")
    work()
    running.requeue_abandoned()
    work()
    assert who("plan = new") == ["1"] and Job.objects.count() == 1


def test_imports_queued_before_an_upgrade_are_lined_up(api):
    queue(api, "old", "new")
    MigrationExecutor(connection).migrate([("jobs", "0002_worker")])
    call_command("migrate", "jobs", verbosity=0)
    assert [job.lane for job in Job.objects.all()] == [turns.LANE] * 2


def test_real_workers_keep_the_order_after_one_is_killed(tmp_path):
    killing = "from tags.imports import importing; importing.apply = die"
    with Site(tmp_path).serving("--workers", "0") as site:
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
