"""One process's hold on a run. Whatever it commits, it commits only while it still has that."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from django.utils import timezone

from connections.models import Connection, Run
from core.errors import Refusal
from jobs.running import Superseded
from tags.store.lock import assert_writing, writing


class Held(Refusal):
    """The run would do harm, unless someone says that it is meant."""


def confirm(run: Run) -> None:
    """Raises `Superseded` if it was cancelled or deleted, or another process has taken it over."""
    assert_writing()
    if not Run.objects.filter(pk=run.pk, state=Run.State.RUNNING, job=run.job_id or 0).exists():
        raise Superseded


@contextmanager
def committing(run: Run) -> Iterator[None]:
    with writing():
        confirm(run)
        yield


def end(run: Run, state: str, error: str = "", retry_at: datetime | None = None) -> None:
    """Only its first stop is told of, however often it is retried."""
    with committing(run):
        now, tells = timezone.now(), state != Run.State.DONE and not run.ended_at
        if tells and Connection.objects.filter(alerts=True).exists():
            run.set(alert_at=now)
        run.refresh_from_db(fields=["again", "owes"])
        run.set(state=state, error=error, ended_at=now, retry_at=retry_at if run.owes else None)
        if state == Run.State.DONE:
            run.set(alert_at=None)
            if run.again:
                Run.objects.create(delivery=run.delivery, asked_by=run.asked_by)
