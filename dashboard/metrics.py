"""`/metrics`, for Prometheus. docs/guides/monitoring.md lists them."""

from collections.abc import Iterator
from datetime import datetime
from itertools import accumulate
from typing import Any

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db.models import Count, Min
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from ninja import Router

from accounts import tokens
from accounts.roles import Right
from accounts.tokens import Bearer
from connections.models import Delivery, Run, Source
from core import traffic
from core.database import database_bytes, reading
from core.errors import Forbidden
from jobs import worker
from jobs.models import Job
from tags.models import Erasure, Event
from tags.store import chunks

router = Router(tags=["Monitoring"])
_STAFF = Bearer(Right.COUNT)
_EVENTS = 200  # The latest to arrive. Each is a series.


@router.get("/metrics", auth=_STAFF)
def get_metrics(request: HttpRequest) -> HttpResponse:
    """Prometheus text. It is also at `/metrics`, outside the API's root."""
    # Late, since only a monitored server needs it.
    from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

    return HttpResponse(generate_latest(_Collector()), content_type=CONTENT_TYPE_LATEST)


@login_not_required
def metrics_page(request: HttpRequest) -> HttpResponse:
    try:
        return get_metrics(request) if _STAFF(request) else tokens.challenge()
    except Forbidden as refusal:
        return HttpResponse(str(refusal), status=403, content_type="text/plain; charset=utf-8")


class _Collector:
    def collect(self) -> Iterator[Any]:
        yield from _requests()
        with reading():
            stored = [*_work(), *_runs(), *_data()]
        yield from stored
        yield from _redis()


def _gauge(name: str, said: str, value: Any, *labels: str) -> Any:
    """With `labels`, `value` has a number for each tuple of theirs."""
    from prometheus_client.core import GaugeMetricFamily

    family = GaugeMetricFamily(f"bitsift_{name}", said, labels=labels)
    for values, number in value.items() if labels else [((), value)]:
        family.add_metric(values, number)
    return family


def _age(moment: datetime | None) -> float:
    return max((timezone.now() - moment).total_seconds(), 0) if moment else 0


def _requests() -> Iterator[Any]:
    from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily

    by, waiting = ("process", "kind"), dict[tuple[str, str], int]()
    answers = CounterMetricFamily("bitsift_requests", "Requests answered.", labels=[*by, "status"])
    said = "From a request's arrival to its answer."
    seconds = HistogramMetricFamily("bitsift_request_seconds", said, labels=by)
    for process, figures in traffic.by_process().items():
        for kind, status, count in figures["answers"]:
            answers.add_metric([process, kind, str(status)], count)
        for kind, counts in figures["buckets"].items():
            bounds = [*map(str, traffic.BOUNDS), "+Inf"]
            buckets = list(zip(bounds, accumulate(counts), strict=True))
            seconds.add_metric([process, kind], buckets, figures["seconds"][kind])
        waiting |= {(process, kind): count for kind, count in figures["backlog"].items()}
    yield from (answers, seconds)
    yield _gauge("backlog", "Requests that wait for a thread.", waiting, *by)


def _work() -> Iterator[Any]:
    counts = dict(Job.objects.values_list("state").annotate(Count("pk")))
    by_state = {(state,): counts.get(state, 0) for state in Job.State.values}
    yield _gauge("jobs", "Jobs of the last two weeks.", by_state, "state")
    oldest = Job.objects.filter(state=Job.State.WAITING).aggregate(at=Min("created_at"))["at"]
    yield _gauge("job_wait_seconds", "How long the oldest waiting job has waited.", _age(oldest))
    yield _gauge("workers", "Workers that are alive.", worker.alive().count())
    yield _gauge("unfinished_erasures", "Erasures with work left.", Erasure.objects.count())


def _runs() -> Iterator[Any]:
    states, ages, late = (dict[tuple[str, ...], float]() for _each in range(3))
    tasks: list[Source | Delivery] = [*Source.objects.all(), *Delivery.objects.all()]
    for task in tasks:
        which, last = (task.kind, task.name), task.last_run
        states |= {(*which, s): int(bool(last and last.state == s)) for s in Run.State.values}
        done = task.runs.filter(state=Run.State.DONE).values_list("ended_at", flat=True).first()
        ages[which] = _age(done or task.created_at)
        late[which] = 0 if task.paused else _age(task.next_at)
    by = "kind", "name"
    yield _gauge("run_state", "1 for the state of the latest run.", states, *by, "state")
    yield _gauge("run_age_seconds", "Since a run was last done, or it was made.", ages, *by)
    yield _gauge("run_overdue_seconds", "Since its next run should have begun.", late, *by)


def _data() -> Iterator[Any]:
    yield _gauge("users", "Users, without the retired.", chunks.total())
    yield _gauge("database_bytes", "The size of the database.", database_bytes())
    fed = Event.objects.exclude(arrived_at=None).order_by("-arrived_at")[:_EVENTS]
    ages = {(event.name,): _age(event.arrived_at) for event in fed}
    yield _gauge("feed_age_seconds", "Since the event was last written.", ages, "event")


def _redis() -> Iterator[Any]:
    if settings.REDIS_URL:
        from tags.engines.redis_connection import connection_to  # Late, as everywhere.

        works = not connection_to(settings.REDIS_URL).fault()
        yield _gauge("redis_up", "1 if a test write works on every node.", int(works))
