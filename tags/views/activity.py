"""The list of events, each event's page, and crediting a missed day."""

from datetime import date
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils.translation import gettext as _

from accounts.access import actor_of, requires
from accounts.roles import Right
from core.database import reading
from core.errors import Forbidden, Refusal
from core.filters import share
from core.web import Form, Text, beside, form_page, paged, search_term
from tags.catalogue import search
from tags.events import credits, occurrences
from tags.events.activity import Activity, Extent, extent_of
from tags.events.timeline import DAY
from tags.models import Event, Segment
from tags.store import chunks, days
from tags.store.ids import stored_id
from tags.views.reports import (
    UNITS,
    VIEWS,
    Report,
    ReportForm,
    presets,
    read_audience,
    read_day,
    url_of,
)
from tags.views.users import FindForm


@requires(Right.COUNT)
def event_list(request: HttpRequest) -> HttpResponse:
    term = search_term(request)
    with reading():
        shown = paged(request, search.matching(Event.listed(), term, "-size"))
        search.recounted(shown)
        rows = [(event, extent_of(event)) for event in shown]
        context = {"page": shown, "rows": rows, "total": chunks.total(), "search": term}
    return render(request, "events/events.html", context)


@requires(Right.COUNT)
def event_page(request: HttpRequest, pk: int) -> HttpResponse:
    with reading():
        event = get_object_or_404(Event, pk=pk)
        extent = extent_of(event)
        context = {"event": event, "extent": extent, "segments": list(Segment.objects.all())}
        if extent:
            context |= _figures(request, event, extent)
    return render(request, "events/event.html", context)


def _figures(request: HttpRequest, event: Event, extent: Extent) -> dict[str, Any]:
    asked = ReportForm.read(request.GET)
    try:
        audience = read_audience(request, asked["segment"], asked["q"])
        activity = Activity(event, audience)
        daily, _weekly, monthly = found = activity.headline(extent.last_full_day)
    except Forbidden:
        raise
    except Refusal as refusal:
        return {"audience_error": str(refusal)}
    labels = (_("Daily active"), _("Weekly active"), _("Monthly active"))
    report = Report(actor_of(request), activity, extent, asked)
    context = {
        "audience": audience,
        "headline": [(text, f.users, url_of(f)) for text, f in zip(labels, found, strict=True)],
        "stickiness": share(daily.users, monthly.users),
        "report": report,
        "views": VIEWS,
        "units": UNITS,
        "presets": presets(extent.latest),
    }
    try:
        report.read_range(asked["from"], asked["to"])
        return context | getattr(report, report.view)()
    except Forbidden:
        raise
    except Refusal as refusal:
        return context | {"range_error": str(refusal)}


def _past_day(text: str) -> date:
    occurrences.refuse_future(day := read_day(text))
    return day


class CreditForm(Form):
    day = Text(
        parse=_past_day,
        initial=lambda: str(days.today() - DAY),
        widget=forms.TextInput({"type": "date"}),
    )
    segment = Text(strip=False)
    q = Text(strip=False, widget=forms.Textarea)


@requires(Right.EDIT)
def credit_audience(request: HttpRequest, pk: int) -> HttpResponse:
    event = get_object_or_404(Event, pk=pk)
    form = CreditForm.of(request, initial=request.GET.dict())
    context: dict[str, Any] = {"event": event, "segments": Segment.objects.all()}

    def act() -> str | None:
        if "back" in request.POST:
            return None
        given = form.cleaned_data
        with beside("q"):
            if (audience := read_audience(request, given["segment"], given["q"])) is None:
                raise Refusal(_("Choose a segment or write a query. For everyone, write ALL."))
            if "confirm" not in request.POST:
                context["impact"] = credits.impact(event, given["day"], audience)
                return None
        _announce(request, credits.to_audience(actor_of(request), event, given["day"], audience))
        return event.get_absolute_url()

    return form_page(request, "events/credit.html", context, act, form)


@requires(Right.EDIT)
def credit_user(request: HttpRequest, pk: int) -> HttpResponse:
    event = get_object_or_404(Event, pk=pk)
    user_id = stored_id(FindForm.read(request.GET)["id"])
    form = CreditForm.of(request, initial=request.GET.dict())

    def act() -> str:
        day = form.cleaned_data["day"]
        _announce(request, credits.to_user(actor_of(request), event, day, user_id))
        return reverse("user", query={"id": user_id, "year": day.year})

    return form_page(request, "events/credit.html", {"event": event, "user_id": user_id}, act, form)


def _announce(request: HttpRequest, gained: int) -> None:
    messages.success(request, _("Users who gained the day: %s.") % f"{gained:,}")
