"""Undoing a change from the history, after a look at what that will do."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils.translation import gettext as _

from config.accounts.access import actor_of, requires
from config.accounts.roles import Right
from config.errors import Conflict
from config.jobs import running
from config.jobs.models import Job
from config.web import form_page, go_to
from tags import history, undoing
from tags.models import Tag


@requires(Right.EDIT)
def undo(request: HttpRequest, pk: int) -> HttpResponse:
    change, actor = undoing.find(pk), actor_of(request)
    context: dict[str, Any] = {"change": change, "sentence": history.sentence(change)}
    if request.method == "GET":
        try:
            context["outcome"] = outcome = undoing.preview(pk)
            context["effects"] = [e for e in outcome.effects if e.added or e.removed]
            marked = set(Tag.objects.filter(suppress=True).values_list("kind", "name"))
            context["lifted"] = [
                e for e in outcome.effects if e.removed and (e.kind, e.name) in marked
            ]
        except Conflict as conflict:
            context["error"] = str(conflict)

    def act() -> str:
        if undoing.is_large(change):
            job = running.start(undoing.undo_as_job, actor=vars(actor), number=pk)
            return reverse("undoing", args=[job.pk])
        undoing.undo(actor, pk)
        return _done(request, pk)

    return form_page(request, "tags/undo.html", context, act)


@requires(Right.EDIT)
def follow(request: HttpRequest, pk: int) -> HttpResponse:
    job = get_object_or_404(Job, pk=pk, function=running.name_of(undoing.undo_as_job))
    number = job.arguments["number"]
    if job.state == Job.State.DONE:
        return go_to(request, _done(request, number))
    title = _("Undoing change %s") % number
    return render(request, "job.html", {"job": job, "title": title})


def _done(request: HttpRequest, number: int) -> str:
    messages.success(request, _("Change %s is undone.") % number)
    return reverse("history")
