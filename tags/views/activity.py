"""The list of events, and each event's page."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path

from config.accounts.access import requires
from config.accounts.roles import Right
from config.database import reading
from config.errors import Refusal
from config.web import page, paged, typed
from tags import search
from tags.activity import Activity, Extent, extent_of
from tags.models import Event, Segment
from tags.query.printer import to_text
from tags.store import chunks
from tags.timeline import DAY
from tags.views import activity_choice, activity_reports, credits

_PRESETS = (30, 90, 365)


@requires(Right.COUNT)
def event_list(request: HttpRequest) -> HttpResponse:
    term = typed(request, "search")
    with reading():
        shown = paged(request, search.matching(Event.objects.all(), term, "-size"))
        search.recounted(shown)
        rows = [(event, extent_of(event)) for event in shown]
        context = {"page": shown, "rows": rows, "total": chunks.total(), "search": term}
    return page(request, "activity/events.html", context, "list")


@requires(Right.COUNT)
def event_page(request: HttpRequest, pk: int) -> HttpResponse:
    with reading():
        event = get_object_or_404(Event, pk=pk)
        extent = extent_of(event)
        context = {"event": event, "extent": extent, "segments": list(Segment.objects.all())}
        if extent:
            context |= _figures(request, event, extent)
    return render(request, "activity/event.html", context)


def _figures(request: HttpRequest, event: Event, extent: Extent) -> dict[str, Any]:
    choice = activity_choice.usual_choice(request, extent)
    context: dict[str, Any] = {
        "choice": choice,
        "views": activity_choice.views(),
        "units": activity_choice.units(),
        "presets": {days: str(extent.latest - (days - 1) * DAY) for days in _PRESETS},
    }
    try:
        audience = activity_choice.read_audience(request.GET)
        activity = Activity(event, audience)
        context |= activity_reports.headline(activity, extent)
        context["audience"] = audience and to_text(audience)
    except Refusal as refusal:
        return context | {"audience_error": str(refusal)}
    try:
        choice.first, choice.last = activity_choice.read_range(request, choice, extent)
        return context | activity_reports.report(activity, choice, extent)
    except Refusal as refusal:
        return context | {"range_error": str(refusal)}


urlpatterns = [
    path("activity/", event_list, name="events"),
    path("activity/<int:pk>/", event_page, name="event"),
    path("activity/<int:pk>/credit/", credits.credit_audience, name="credit-audience"),
    path("activity/<int:pk>/credit/user/", credits.credit_user, name="credit-user"),
]
