from unittest.mock import patch

import pytest
from django.db import OperationalError
from django.utils import timezone
from django.utils.module_loading import import_string

from core import stored_data
from core.errors import Refusal
from jobs import running
from jobs.models import Job
from tags.store.lock import writing
from tests.helpers import count, run_jobs, tag


def tagging(attempt, user):
    with writing():
        tag("done", user)
        attempt.finish({"user": user})


def refusing(attempt):
    raise Refusal("No, because.")


def crashing(attempt):
    raise KeyError("secret detail")


def overtaken(attempt):
    Job.objects.update(attempts=2)
    tagging(attempt, 1)


@pytest.fixture(autouse=True)
def named(settings):
    names = ("tagging", "refusing", "crashing", "overtaken")
    settings.JOBS = settings.JOBS | {name: (name, f"{__name__}.{name}") for name in names}


def test_every_job_names_a_function(settings):
    assert all(callable(import_string(path)) for _label, path in settings.JOBS.values())


def abandon(attempts):
    long_ago = timezone.now() - 2 * running.SILENCE
    Job.objects.update(state=Job.State.RUNNING, attempts=attempts, beat_at=long_ago)


def test_jobs_end_with_a_result_or_a_reason(store):
    running.start("tagging", user=7)
    running.start("refusing")
    running.start("crashing")
    run_jobs()
    done, refused, crashed = Job.objects.order_by("pk")
    assert (done.state, done.result, done.percent) == ("done", {"user": 7}, 100)
    assert (refused.state, refused.error) == ("failed", "No, because.")
    assert crashed.state == "failed" and "secret" not in crashed.error


def test_a_dead_workers_job_is_run_again(store):
    running.start("tagging", user=7)
    abandon(attempts=1)
    running.requeue_abandoned()
    run_jobs()
    assert count("done") == 1


def test_a_job_that_lost_the_database_is_taken_over_in_seconds(store):
    job = running.start("tagging", user=7)
    with (
        patch.object(running, "_run", side_effect=OperationalError),
        pytest.raises(OperationalError),
    ):
        running.run_job.call(job.pk)
    Job.objects.update(beat_at=timezone.now() - running.SILENCE / 5)
    running.requeue_abandoned()
    run_jobs()
    assert count("done") == 1


def test_a_live_workers_job_is_left_alone(store):
    running.start("tagging", user=7)
    Job.objects.update(state=Job.State.RUNNING, beat_at=timezone.now())
    running.requeue_abandoned()
    assert Job.objects.get().state == "running"


def test_a_job_that_keeps_killing_the_worker_fails(store):
    running.start("tagging", user=7)
    abandon(attempts=running.MAX_ATTEMPTS)
    running.requeue_abandoned()
    assert Job.objects.get().state == "failed"


def test_an_overtaken_attempt_changes_nothing(store):
    running.start("overtaken")
    run_jobs()
    assert count("ALL") == 0


def test_tidying_keeps_the_data(store):
    tag("vip", 1, "a")
    stored_data.expire()
    assert count("vip") == 2
