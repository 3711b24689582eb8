"""The worker process: it runs jobs, and tidies up between them."""

import logging
import os
import socket
import threading
import time
from datetime import timedelta

from django.core.management import call_command
from django.db import DatabaseError, InterfaceError, close_old_connections, connection
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.dispatch import Signal
from django.utils import timezone

from core import scratch, stored_data
from core.stored_data import StoredData
from jobs.models import Job, Worker
from jobs.running import requeue_abandoned, run_quick

logger = logging.getLogger(__name__)

working = Signal()  # Sent once, as a worker begins.
watching = Signal()  # Sent every few seconds, for each app to take up what was cut short.
KEEP_JOBS = timedelta(days=14)  # Longer than the uploads and files whose pages show a job.
_POLL_SECONDS = 0.25
_WATCH_SECONDS = 5
_FIRST_TIDY_SECONDS = 15
_TIDY_SECONDS = 600
BEAT_SECONDS = 10
SILENCE = timedelta(seconds=45)


def beat() -> None:
    host, pid = socket.gethostname(), os.getpid()
    if not Worker.objects.filter(host=host, pid=pid).update(beat_at=Now()):
        Worker.objects.create(host=host, pid=pid, beat_at=Now())


def alive() -> QuerySet[Worker]:
    return Worker.objects.filter(beat_at__gte=Now() - SILENCE).order_by("host", "pid")


class Jobs(StoredData):
    not_backed_up = (Job, Worker)

    def in_use(self) -> bool:
        return Job.objects.filter(state__in=Job.ACTIVE).exists()

    def expire(self) -> None:
        call_command("prune_db_task_results", min_age_days=1, verbosity=0)
        call_command("clearsessions")
        Worker.objects.filter(beat_at__lt=Now() - SILENCE).delete()
        oldest = timezone.now() - KEEP_JOBS
        Job.ended().filter(created_at__lt=oldest).exclude(beat_at__gte=oldest).only("pk").delete()

    def clean_up(self) -> None:
        scratch.tidy()


def work() -> None:
    for duty in (_beat, _watch, _run_quick_jobs):
        threading.Thread(target=duty, daemon=True).start()
    working.send(sender=None)
    while True:
        try:
            call_command(
                "db_worker", interval=_POLL_SECONDS, startup_delay=False, reload=False, verbosity=0
            )
            return
        except (DatabaseError, InterfaceError) as error:
            logger.error("The database cannot be used, so the worker waits: %s", error)
            connection.close()
            time.sleep(1)


def _beat() -> None:
    """In a thread of its own, so that a long tidy does not look like a dead worker."""
    while True:
        try:
            close_old_connections()
            beat()
        except Exception:
            logger.exception("The heartbeat failed, and will be tried again")
        time.sleep(BEAT_SECONDS)


def _run_quick_jobs() -> None:
    """Beside the main thread, which a long job may fill."""
    while True:
        time.sleep(_POLL_SECONDS)
        try:
            close_old_connections()
            run_quick()
        except Exception:
            logger.exception("A quick job could not be started, and will be tried again")
            time.sleep(_WATCH_SECONDS)


def _watch() -> None:
    next_tidy = time.monotonic() + _FIRST_TIDY_SECONDS
    while True:
        try:
            close_old_connections()
            requeue_abandoned()
            watching.send(sender=None)
            if time.monotonic() >= next_tidy:
                next_tidy = time.monotonic() + _TIDY_SECONDS
                stored_data.expire()
        except Exception:
            logger.exception("Upkeep failed, and will be tried again")
        time.sleep(_WATCH_SECONDS)
