"""The history of changes, and undoing one after a look at what that will do."""

from contextlib import suppress
from datetime import date
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils.translation import gettext as _

from accounts.access import actor_of, requires
from accounts.roles import Right
from core.errors import Conflict
from core.web import Form, Text, form_page, go_to, paged
from jobs import running
from jobs.models import Job
from tags.history import entries, undo
from tags.models import Tag


class TokenDayForm(Form):
    token = Text()
    day = forms.DateField(input_formats=["%Y-%m-%d"])


@requires(Right.USERS)
def history_page(request: HttpRequest) -> HttpResponse:
    """People's changes, or those that a token made on a day."""
    asked, changes = TokenDayForm.read(request.GET), entries.by_people()
    if day := asked["day"] and max(asked["day"], date(1970, 1, 1)):
        with suppress(ValueError, OverflowError):  # The day after the last there is.
            changes = entries.by_tokens(day).filter(actor=asked["token"])
    shown = paged(request, changes)
    rows = [(change, entries.sentence(change), not undo.obstacle(change)) for change in shown]
    context = {"page": shown, "rows": rows, "token": asked["token"], "day": day}
    return render(request, "history/history.html", context)


@requires(Right.USERS)
def api_traffic(request: HttpRequest) -> HttpResponse:
    context = {"page": paged(request, entries.traffic()), "days": settings.BITSIFT_HISTORY_DAYS}
    return render(request, "history/api_traffic.html", context)


@requires(Right.EDIT)
def undo_change(request: HttpRequest, pk: int) -> HttpResponse:
    change, actor = undo.find(pk), actor_of(request)
    context: dict[str, Any] = {"change": change, "sentence": entries.sentence(change)}
    if request.method == "GET":
        try:
            context["outcome"] = outcome = undo.preview(pk)
            context["effects"] = [e for e in outcome.effects if e.added or e.removed]
            marked = set(Tag.objects.filter(suppress=True).values_list("kind", "name"))
            context["lifted"] = [
                e for e in outcome.effects if e.removed and (e.kind, e.name) in marked
            ]
        except Conflict as conflict:
            context["error"] = str(conflict)

    def act() -> str:
        if undo.is_large(change):
            job = running.start("undo", actor=vars(actor), number=pk)
            return reverse("undoing", args=[job.pk])
        undo.undo(actor, pk)
        return _done(request, pk)

    return form_page(request, "history/undo.html", context, act)


@requires(Right.EDIT)
def follow_undo(request: HttpRequest, pk: int) -> HttpResponse:
    job = get_object_or_404(Job, pk=pk, function="undo")
    number = job.arguments["number"]
    if job.state == Job.State.DONE:
        return go_to(request, _done(request, number))
    title = _("Undoing change %s") % number
    return render(request, "job.html", {"job": job, "title": title})


def _done(request: HttpRequest, number: int) -> str:
    messages.success(request, _("Change %s is undone.") % number)
    return reverse("history")
