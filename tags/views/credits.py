"""Crediting a missed day to one user or to an audience."""

from typing import Any
from urllib.parse import urlencode

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils.translation import gettext as _

from config.accounts.access import actor_of, requires
from config.accounts.roles import Right
from config.errors import Refusal
from config.web import form_page, posted, typed
from tags import credits
from tags.models import Event, Segment
from tags.store import days
from tags.store.ids import stored_id
from tags.timeline import DAY
from tags.views.activity_choice import read_audience, read_day


@requires(Right.EDIT)
def credit_audience(request: HttpRequest, pk: int) -> HttpResponse:
    event = get_object_or_404(Event, pk=pk)
    context = _context(request, event) | {"segments": Segment.objects.all()}

    def act() -> str | None:
        if "back" in request.POST:
            return None
        day, audience = read_day(posted(request, "day")), read_audience(request.POST)
        if audience is None:
            raise Refusal(_("Choose a segment or write a query. For everyone, write ALL."))
        if "confirm" not in request.POST:
            context["impact"] = credits.impact(event, day, audience)
            return None
        _announce(request, credits.to_audience(actor_of(request), event, day, audience))
        return event.get_absolute_url()

    return form_page(request, "activity/credit.html", context, act)


@requires(Right.EDIT)
def credit_user(request: HttpRequest, pk: int) -> HttpResponse:
    event, user_id = get_object_or_404(Event, pk=pk), stored_id(typed(request, "id"))

    def act() -> str:
        day = read_day(posted(request, "day"))
        _announce(request, credits.to_user(actor_of(request), event, day, user_id))
        return f"{reverse('user')}?{urlencode({'id': user_id, 'year': day.year})}"

    context = _context(request, event) | {"user_id": user_id}
    return form_page(request, "activity/credit.html", context, act)


def _context(request: HttpRequest, event: Event) -> dict[str, Any]:
    fields, today = request.POST or request.GET, days.today()
    day = fields.get("day", str(today - DAY))
    return {"event": event, "fields": fields, "day": day, "today": str(today)}


def _announce(request: HttpRequest, gained: int) -> None:
    messages.success(request, _("Users who gained the day: %s.") % f"{gained:,}")
