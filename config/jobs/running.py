"""Starting jobs, running them, and taking over from a worker that died."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import DatabaseError, OperationalError, connection, transaction
from django.db.models import F, QuerySet
from django.dispatch import Signal
from django.utils import timezone, translation
from django.utils.module_loading import import_string
from django.utils.translation import gettext as _
from django_tasks import task

from config.errors import Refusal
from config.jobs.models import Job

logger = logging.getLogger(__name__)
Progress = Callable[[float], None]
ended = Signal()  # Sent by the worker after each attempt at a job.

BEAT_SECONDS = 0.5
SILENCE = timedelta(seconds=30)
MAX_ATTEMPTS = 3


class Superseded(Exception):
    """The job is cancelled or handed to another attempt, so this one must leave no trace."""


class Attempt:
    """One run of a job: the first argument of the job's function."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.finished = False
        self.wanted = True  # As of the last heartbeat.

    def progress(self, share: float) -> None:
        if not self.wanted and not self.finished:
            raise Superseded
        self.job.progress = share  # The next heartbeat saves it.

    def finish(self, result: dict[str, Any]) -> None:
        """Call this inside the transaction that makes the job's effect, and it happens once."""
        if not self.current().update(state=Job.State.DONE, progress=1, result=result):
            raise Superseded
        self.finished = True

    def current(self) -> QuerySet[Job]:
        return Job.objects.filter(
            pk=self.job.pk, attempts=self.job.attempts, state=Job.State.RUNNING
        )


def name_of(function: Callable[..., None]) -> str:
    return f"{function.__module__}.{function.__name__}"


def start(function: Callable[..., None], **arguments: Any) -> Job:
    """Have the worker call `function(attempt, **arguments)`. It must be safe to repeat."""
    if (language := translation.get_language()) != settings.LANGUAGE_CODE:
        arguments[Job.LANGUAGE] = language
    with transaction.atomic():
        job = Job.objects.create(function=name_of(function), arguments=arguments)
        run_job.enqueue(job.pk)
    return job


def cancel(job: Job) -> bool:
    """False if it has ended. Otherwise it can no longer `finish`, and soon stops."""
    active = Job.objects.filter(pk=job.pk, state__in=Job.ACTIVE)
    return bool(active.update(state=Job.State.CANCELLED))


@task()
def run_job(job_id: int) -> None:
    with transaction.atomic():
        claimed = Job.objects.filter(pk=job_id, state=Job.State.WAITING).update(
            state=Job.State.RUNNING, attempts=F("attempts") + 1, beat_at=timezone.now()
        )
        if not claimed:
            return
        attempt = Attempt(Job.objects.get(pk=job_id))
    with translation.override(attempt.job.language):
        _run(attempt)
    ended.send(None)


def _run(attempt: Attempt) -> None:
    job = attempt.job
    arguments = {name: value for name, value in job.arguments.items() if name != Job.LANGUAGE}
    try:
        with _heartbeat(attempt):
            import_string(job.function)(attempt, **arguments)
        if not attempt.finished:
            attempt.finish({})
    except Superseded:
        pass
    except Refusal as refusal:
        attempt.current().update(state=Job.State.FAILED, error=str(refusal))
    except (OperationalError, OSError) as error:
        logger.exception("Job %s failed", job.pk)
        message = _("The database or the disk failed, and may be full (%s). Try it again.") % error
        attempt.current().update(state=Job.State.FAILED, error=message)
    except Exception:
        logger.exception("Job %s failed", job.pk)
        message = _("Something went wrong. The server's log has the details.")
        attempt.current().update(state=Job.State.FAILED, error=message)


@contextmanager
def _heartbeat(attempt: Attempt) -> Iterator[None]:
    stopped = threading.Event()

    def beat() -> None:
        while not stopped.wait(BEAT_SECONDS):
            with suppress(DatabaseError):
                now, share = timezone.now(), attempt.job.progress
                attempt.wanted = bool(attempt.current().update(beat_at=now, progress=share))
        connection.close()

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()


def requeue_abandoned() -> None:
    """Run again the jobs whose worker went silent, unless they keep killing it."""
    now = timezone.now()
    with transaction.atomic():
        silent = Job.objects.filter(state=Job.State.RUNNING, beat_at__lt=now - SILENCE)
        for job in silent.filter(attempts__gte=MAX_ATTEMPTS):
            with translation.override(job.language):
                error = _("The worker stopped each time it tried this. It may be short of memory.")
            silent.filter(pk=job.pk).update(state=Job.State.FAILED, error=error)
        silent.update(state=Job.State.WAITING, progress=0)
        # A worker can also die between taking a job off the queue and claiming it.
        waiting = Job.objects.filter(state=Job.State.WAITING, created_at__lt=now - SILENCE)
        for job_id in waiting.values_list("pk", flat=True):
            run_job.enqueue(job_id)
