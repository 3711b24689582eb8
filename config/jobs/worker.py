"""The worker process: it runs jobs, and tidies up between them."""

import logging
import threading
import time
from datetime import timedelta

from django.core.management import call_command
from django.db import DatabaseError, InterfaceError, close_old_connections, connection
from django.dispatch import Signal
from django.utils import timezone

from config.jobs import presence
from config.jobs.models import Job
from config.jobs.running import requeue_abandoned

logger = logging.getLogger(__name__)

tidying = Signal()  # Sent every ten minutes, for each app to expire what it keeps for a time.
watching = Signal()  # Sent every few seconds, for each app to take up what was cut short.
KEEP_JOBS = timedelta(days=14)  # Longer than the uploads and files whose pages show a job.
_WATCH_SECONDS = 5
_FIRST_TIDY_SECONDS = 15
_TIDY_SECONDS = 600


def work() -> None:
    threading.Thread(target=_beat, daemon=True).start()
    threading.Thread(target=_watch, daemon=True).start()
    while True:
        try:
            call_command("db_worker", interval=0.25, startup_delay=False, reload=False, verbosity=0)
            return
        except (DatabaseError, InterfaceError) as error:
            logger.error("The database cannot be used, so the worker waits: %s", error)
            connection.close()
            time.sleep(1)


def tidy() -> None:
    call_command("prune_db_task_results", min_age_days=1, verbosity=0)
    call_command("clearsessions")
    presence.forget_silent()
    tidying.send(sender=None)
    _expire_jobs()


def _expire_jobs() -> None:
    oldest = timezone.now() - KEEP_JOBS
    Job.ended().filter(created_at__lt=oldest).exclude(beat_at__gte=oldest).only("pk").delete()


def _beat() -> None:
    """In a thread of its own, so that a long tidy does not look like a dead worker."""
    while True:
        try:
            close_old_connections()
            presence.beat()
        except Exception:
            logger.exception("The heartbeat failed, and will be tried again")
        time.sleep(presence.BEAT_SECONDS)


def _watch() -> None:
    next_tidy = time.monotonic() + _FIRST_TIDY_SECONDS
    while True:
        try:
            close_old_connections()
            requeue_abandoned()
            watching.send(sender=None)
            if time.monotonic() >= next_tidy:
                next_tidy = time.monotonic() + _TIDY_SECONDS
                tidy()
        except Exception:
            logger.exception("Upkeep failed, and will be tried again")
        time.sleep(_WATCH_SECONDS)
