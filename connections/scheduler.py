"""The worker's part: it asks for the runs that are due, and gives each a thread of its own."""

import logging
import threading
import time
from collections.abc import Callable
from functools import cache, partial

from django.db import close_old_connections, connection
from django.utils import timezone

from connections import alerts, runs, schedules
from connections.models import Delivery, Run, Source
from tags.store.lock import writing

logger = logging.getLogger(__name__)
_TICK_SECONDS = 1
_AT_ONCE = {
    Source.kind: 2,
    Delivery.kind: 8,
}  # An import takes memory, and a delivery mostly waits.


def ask_due() -> None:
    """Once for each, however many of its times have passed."""
    now = timezone.now()
    due = [model.objects.filter(next_at__lte=now) for model in (Source, Delivery)]
    retried = Run.objects.filter(state=Run.State.FAILED, owes=True, retry_at__lte=now)
    if not any(each.exists() for each in (*due, retried)):
        return
    with writing():
        retried.update(state=Run.State.WAITING)
        for task in runs.in_order([*due[0], *due[1]]):
            next_at = schedules.next_after(task.schedule, now)
            type(task).objects.filter(pk=task.pk).update(next_at=next_at)
            runs.ask(None, task)


class Scheduler:
    def __init__(self) -> None:
        self._threads: dict[tuple[str, int], threading.Thread] = {}

    def tick(self) -> None:
        ask_due()
        self._threads = {key: each for key, each in self._threads.items() if each.is_alive()}
        for run in Run.objects.filter(state__in=Run.ACTIVE).order_by("pk"):
            kind = Source.kind if run.source_id else Delivery.kind
            room = sum(key[0] == kind for key in self._threads) < _AT_ONCE[kind]
            if room and runs.is_free(run) and not runs.ahead_of(run):
                self._start((kind, run.pk), partial(runs.carry_out, run.pk))
        if alerts.due().exists():
            self._start(("alerts", 0), alerts.send_due)

    def _start(self, key: tuple[str, int], work: Callable[[], None]) -> None:
        def guarded() -> None:
            _guarded(work)
            connection.close()

        if key not in self._threads:
            self._threads[key] = threading.Thread(target=guarded, daemon=True)
            self._threads[key].start()


def _guarded(work: Callable[[], None]) -> None:
    try:
        close_old_connections()
        work()
    except Exception:
        logger.exception("A run could not be carried out, and will be tried again")
        time.sleep(5 * _TICK_SECONDS)


@cache
def start() -> None:
    def loop() -> None:
        scheduler = Scheduler()
        while True:
            _guarded(scheduler.tick)
            time.sleep(_TICK_SECONDS)

    threading.Thread(target=loop, daemon=True).start()
