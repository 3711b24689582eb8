"""The worker process: it runs jobs, and tidies up between them."""

import logging
import threading
import time

from django.core.management import call_command
from django.db import close_old_connections
from django.dispatch import Signal

from config.jobs.running import requeue_abandoned

logger = logging.getLogger(__name__)

tidying = Signal()  # Sent every ten minutes, for each app to expire what it keeps for a time.
_WATCH_SECONDS = 15
_TIDY_SECONDS = 600


def work() -> None:
    threading.Thread(target=_watch, daemon=True).start()
    call_command("db_worker", interval=0.25, startup_delay=False, reload=False, verbosity=0)


def tidy() -> None:
    call_command("prune_db_task_results", min_age_days=1, verbosity=0)
    call_command("clearsessions")
    tidying.send(sender=None)


def _watch() -> None:
    next_tidy = time.monotonic() + _WATCH_SECONDS
    while True:
        try:
            close_old_connections()
            requeue_abandoned()
            if time.monotonic() >= next_tidy:
                next_tidy = time.monotonic() + _TIDY_SECONDS
                tidy()
        except Exception:
            logger.exception("Upkeep failed, and will be tried again")
        time.sleep(_WATCH_SECONDS)
