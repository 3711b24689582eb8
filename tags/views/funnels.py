"""The page of a funnel, whose address holds its steps, time limit, range and audience."""

from datetime import date
from itertools import zip_longest
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy

from accounts.access import actor_of, requires
from accounts.roles import Right
from core.database import reading
from core.errors import Forbidden, Refusal
from core.web import Text
from tags.events import funnels
from tags.events.activity import extent_of
from tags.events.timeline import DAY
from tags.models import Attribute, Event, Segment
from tags.query import tree, values
from tags.query.functions.sequences import MOST_STEPS
from tags.query.names import name_key
from tags.query.printer import spelled
from tags.store import days
from tags.views.privacy import sees_private
from tags.views.reports import ScopeForm, read_audience, read_day, url_of

_UNITS = {
    tree.Unit.MINUTE: gettext_lazy("minutes"),
    tree.Unit.HOUR: gettext_lazy("hours"),
    tree.Unit.DAY: gettext_lazy("days"),
}
_USUAL_DAYS = 30


class FunnelForm(ScopeForm):
    limit = Text(parse=lambda text: text or "7")
    unit = forms.ChoiceField(choices=_UNITS, initial=tree.Unit.DAY)


@requires(Right.COUNT)
def funnel_page(request: HttpRequest) -> HttpResponse:
    asked = FunnelForm.read(request.GET)
    names, filters = (map(Text().clean, request.GET.getlist(name)) for name in ("step", "filter"))
    steps = [(name, passing) for name, passing in zip_longest(names, filters, fillvalue="") if name]
    with reading():
        events = {event.key: event for event in Event.listed().order_by("key")}
        dates = [
            a
            for a in Attribute.objects.filter(holds="date").order_by("key")
            if a.key not in events and (sees_private(request) or not a.is_private)
        ]
        known = {each.key: each.name for each in (*events.values(), *dates)}
        extent = (
            extent_of(start) if steps and (start := events.get(name_key(steps[0][0]))) else None
        )
        context: dict[str, Any] = {
            "asked": asked,
            "rows": [(known.get(name_key(name), name), passing) for name, passing in steps]
            + [("", "")] * (MOST_STEPS - len(steps)),
            "known": ["", *known.values()],
            "events": list(events.values()),
            "dates": dates,
            "units": _UNITS,
            "segments": list(Segment.objects.all()),
        }
        try:
            if steps[1:]:
                context |= _counted(
                    request, asked, steps, extent.latest if extent else days.today()
                )
        except Forbidden:
            raise
        except Refusal as refusal:
            context["error"] = str(refusal)
    return render(request, "events/funnel.html", context)


def _counted(
    request: HttpRequest, asked: dict[str, Any], steps: list[tuple[str, str]], latest: date
) -> dict[str, Any]:
    """Without a range, the latest days of the first step."""
    last = read_day(asked["to"]) if asked["to"] else latest
    first = read_day(asked["from"]) if asked["from"] else last - (_USUAL_DAYS - 1) * DAY
    last = last if asked["to"] else max(first, last)
    texts = [spelled(name) + (f"[{passing}]" if passing else "") for name, passing in steps]
    whole = funnels.read(actor_of(request), texts, f"{asked['limit']} {asked['unit']}", first, last)
    found = funnels.count(whole, read_audience(request, asked["segment"], asked["q"]))
    began = found[0].reached.users
    bars = [
        {
            "step": step,
            "before": before,
            "url": url_of(step.reached),
            "dropped_url": step.dropped and url_of(step.dropped),
            "width": f"{100 * step.reached.users / max(began, 1):.3f}%",
            "width_before": f"{100 * before / max(began, 1):.3f}%",
        }
        for step, before in zip(found, [0, *(each.reached.users for each in found)], strict=False)
    ]
    open_until = last.toordinal() + values.days_reached(whole.within)
    unfinished = open_until >= days.today().toordinal()
    return {"bars": bars, "began": began, "first": first, "last": last, "unfinished": unfinished}
