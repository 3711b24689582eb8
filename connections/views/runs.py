"""The runs of a source or a delivery, and when the next ones come."""

from itertools import islice
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone

from accounts.access import actor_of, requires
from accounts.roles import Right
from connections import runs, schedules, tasks, wording
from connections.models import Delivery, Run, Source
from connections.views.forms import ScheduleForm
from core.errors import Refusal
from core.web import go_to, is_htmx, whole_number
from jobs import worker
from tags.store import days

_RUNS_SHOWN, _TIMES_SHOWN = 20, 3


def context_of(task: Source | Delivery) -> dict[str, Any]:
    latest = list(task.runs.all()[:_RUNS_SHOWN])
    last = latest[0] if latest else None
    return {
        "task": task,
        "runs": [(run, wording.counts_of(run)) for run in latest],
        "last": last,
        "runs_url": f"{task.get_absolute_url()}runs/",
        "unattended": last and last.state == Run.State.WAITING and not worker.alive().exists(),
        "schedule": schedules.in_words(task.schedule),
    }


def rows_of(every: Any) -> list[tuple[Source | Delivery, str, Run | None]]:
    return [(task, schedules.in_words(task.schedule), task.last_run) for task in every]


def _runs(request: HttpRequest, pk: int, model: Any) -> HttpResponse:
    """Asked for while a run is active. When that ends, the whole page is out of date."""
    task, actor = get_object_or_404(model, pk=pk), actor_of(request)
    if request.method == "POST":
        runs.require_right(actor, task)
        action, _space, number = request.POST.get("do", "").partition(" ")
        if action in ("release", "cancel"):
            run = get_object_or_404(task.runs, pk=whole_number(number))
            (runs.release if action == "release" else runs.cancel)(actor, run)
        elif action in ("pause", "resume"):
            tasks.set_paused(task, action == "pause")
        elif action == "run" and number == str(task.last_run.pk if task.last_run else ""):
            runs.ask(actor, task)  # Not for a second click, or an old page.
    elif is_htmx(request) and (last := task.last_run) and last.active:
        return render(request, "connections/runs.html#history", context_of(task))
    return go_to(request, task.get_absolute_url())


of_source = requires(Right.EDIT, to_post=Right.ADMIN)(_runs)
of_delivery = requires(Right.EXPORT)(_runs)


@requires(Right.EXPORT)
def next_times(request: HttpRequest) -> HttpResponse:
    form, zone = ScheduleForm(request.GET), days.zone()
    form.is_valid()
    try:
        times = schedules.times_after(cron, timezone.now(), zone) if (cron := form.cron()) else ()
        context: dict[str, Any] = {"times": list(islice(times, _TIMES_SHOWN)), "zone": zone}
    except Refusal as refusal:
        context = {"fault": refusal}
    return render(request, "connections/schedule.html#times", context)
