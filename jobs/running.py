"""Starting jobs, running them, and taking over from a worker that died."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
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
from django_tasks_db.models import DBTaskResult

from core.errors import Refusal
from jobs import locks
from jobs.models import ANYTHING, Footprint, Job

logger = logging.getLogger(__name__)
Progress = Callable[[float], None]
ended = Signal()  # Sent by the worker after each attempt at a job.

BEAT_SECONDS = 0.5
SILENCE = timedelta(seconds=30)
MAX_ATTEMPTS = 3
_SILENCE_UNLOCKED = timedelta(seconds=3)  # Enough, once its process has let go of its lock.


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


def start(
    name: str,
    *,
    lane: str = "",
    footprint: Footprint = ANYTHING,
    quick: bool = False,
    **arguments: Any,
) -> Job:
    """Have the worker call `function(attempt, **arguments)`, which must be safe to repeat.

    `settings.JOBS` says which function has that name. A `quick` job takes a moment at most.
    """
    assert name in settings.JOBS, name
    if (language := translation.get_language()) != settings.LANGUAGE_CODE:
        arguments[Job.LANGUAGE] = language
    with transaction.atomic():
        job = Job.objects.create(
            function=name, arguments=arguments, lane=lane, quick=quick, **footprint._asdict()
        )
        run_job.enqueue(job.pk)
    return job


def cancel(job: Job) -> bool:
    """False if it has ended. Otherwise it can no longer `finish`, and soon stops."""
    active = Job.objects.filter(pk=job.pk, state__in=Job.ACTIVE)
    with transaction.atomic():
        cancelled = active.update(state=Job.State.CANCELLED)
        _queue_ready()
    return bool(cancelled)


@contextmanager
def turn(
    name: str, lane: str, footprint: Footprint, waiting: Callable[[], None]
) -> Iterator[Attempt]:
    """A place in a lane, for work that this process does itself and ends with `finish`.

    It runs the jobs before it that no worker has taken, so it needs no worker.
    """
    job = Job.objects.create(
        function=name,
        lane=lane,
        state=Job.State.RUNNING,
        beat_at=timezone.now(),
        **footprint._asdict(),
    )
    attempt = Attempt(job)
    try:
        with locks.held(_lock_name(job)), heartbeat(attempt):
            if job.first_ahead():
                waiting()
            while first := job.first_ahead():
                if first.state == Job.State.WAITING:
                    run_job.call(first.pk)
                else:
                    time.sleep(BEAT_SECONDS)
                    requeue_abandoned()
            yield attempt
    finally:
        with suppress(DatabaseError), transaction.atomic():  # Or it goes as an abandoned one.
            job.delete()
            _queue_ready()


@task()
def run_job(job_id: int) -> None:
    with ExitStack() as stack:
        with transaction.atomic():
            waiting = Job.objects.filter(pk=job_id, state=Job.State.WAITING)
            if not (job := waiting.first()) or job.first_ahead():
                return  # It is queued again when its turn comes.
            if not waiting.update(
                state=Job.State.RUNNING, attempts=F("attempts") + 1, beat_at=timezone.now()
            ):
                return  # Another worker was quicker.
            attempt = Attempt(Job.objects.get(pk=job_id))
            # Without the database it cannot say that it has failed, so it must be taken over.
            stack.enter_context(locks.held(_lock_name(attempt.job), DatabaseError))
        with translation.override(attempt.job.language):
            _run(attempt)
    _queue_ready()
    ended.send(None)


def run_quick() -> None:
    """Run the quick jobs whose turn has come, without waiting for the queue."""
    if Job.objects.filter(state=Job.State.WAITING, quick=True).exists():
        for job in Job.ready():
            if job.quick:
                run_job.call(job.pk)


def _run(attempt: Attempt) -> None:
    job = attempt.job
    arguments = {name: value for name, value in job.arguments.items() if name != Job.LANGUAGE}
    try:
        _label, function = settings.JOBS[job.function]
        with heartbeat(attempt):
            import_string(function)(attempt, **arguments)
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
def heartbeat(attempt: Attempt) -> Iterator[None]:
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
    """Run again the jobs whose worker died or went silent, unless they keep killing it."""
    now = timezone.now()
    quiet = Job.objects.filter(state=Job.State.RUNNING, beat_at__lt=now - _SILENCE_UNLOCKED)
    silent = set(quiet.filter(beat_at__lt=now - SILENCE).values_list("pk", flat=True))
    for job in quiet.all():
        if job.pk in silent or locks.is_abandoned(_lock_name(job)):
            _take_over(job)
    _queue_ready()  # A worker can also die between taking a job off the queue and claiming it.


def _take_over(job: Job) -> None:
    still_silent = Attempt(job).current().filter(beat_at=job.beat_at)
    if not job.attempts:  # A command's own work ends with the command.
        still_silent.delete()
    elif job.attempts < MAX_ATTEMPTS:
        still_silent.update(state=Job.State.WAITING, progress=0)
    else:
        with translation.override(job.language):
            error = _("The worker stopped each time it tried this. It may be short of memory.")
        still_silent.update(state=Job.State.FAILED, error=error)
    locks.remove(_lock_name(job))


def _queue_ready() -> None:
    """Queue each job whose turn has come, unless it is in the queue."""
    queued = DBTaskResult.objects.ready().filter(task_path=run_job.module_path)
    there = {call["args"][0] for call in queued.values_list("args_kwargs", flat=True)}
    for job in Job.ready():
        if job.pk not in there:
            run_job.enqueue(job.pk)


def _lock_name(job: Job) -> str:
    return f"job-{job.pk}-{job.attempts}"
