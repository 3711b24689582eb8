"""The list of events, each event's reports as charts with links, and crediting a missed day."""

from contextlib import suppress
from datetime import date
from typing import Any, NamedTuple

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils.formats import date_format
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, pgettext_lazy

from accounts.access import actor_of, requires
from accounts.roles import Right
from core.database import reading
from core.errors import Forbidden, Refusal, quoted
from core.filters import number, share
from core.web import Form, Text, beside, form_page, paged, search_term
from tags.catalogue import search
from tags.events import credits, occurrences
from tags.events.activity import Activity, Extent, Figure, extent_of
from tags.events.timeline import DAY, Period, Unit
from tags.models import Event, Segment
from tags.query import functions, tree
from tags.query.printer import to_text
from tags.query.tree import Query
from tags.segments.asked import parse_checked
from tags.store import chunks, days
from tags.store.ids import stored_id
from tags.views import charts
from tags.views.charts import Point, Value
from tags.views.links import builder_url
from tags.views.users import FindForm

VIEWS = {
    "active": gettext_lazy("Active users"),
    "new": gettext_lazy("New and returning"),
    "stickiness": gettext_lazy("Daily over monthly"),
    "retention": gettext_lazy("Retention"),
    "streaks": gettext_lazy("Streaks"),
}
UNITS = {
    Unit.DAY: pgettext_lazy("period", "Day"),
    Unit.WEEK: pgettext_lazy("period", "Week"),
    Unit.MONTH: pgettext_lazy("period", "Month"),
}
_SHOWN = {Unit.DAY: 60, Unit.WEEK: 26, Unit.MONTH: 12}
_COHORTS = 13
_PRESETS = (30, 90, 365)


class ReportForm(Form):
    view = forms.ChoiceField(choices=VIEWS, initial="active")
    by = forms.TypedChoiceField(choices=UNITS, coerce=Unit)
    segment = Text(strip=False)
    q = Text(strip=False)

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.fields |= {"from": Text(), "to": Text()}  # `from` cannot name an attribute.


def read_day(text: str) -> date:
    with suppress(ValueError):
        return date.fromordinal(occurrences.day_number(date.fromisoformat(text)))
    raise Refusal(_("%s is not a date. Write it like 2024-03-01.") % quoted(text))


def read_audience(request: HttpRequest, segment: str, query: str) -> Query | None:
    """The users in both the segment and the query, where either is given."""
    parts: list[Query] = [functions.InSegment(segment)] if segment.strip() else []
    parts += [parse_checked(actor_of(request), query)] if query.strip() else []
    return tree.joined(tree.Joiner.AND, parts) if parts else None


class Cell(NamedTuple):
    """Of `charts/grid.html`."""

    text: str
    title: str
    url: str
    shade: int = 0
    partial: bool = False


def url_of(figure: Figure) -> str:
    return builder_url(to_text(figure.query))


class Report:
    """One of `VIEWS` over a range. The method of the view's name returns what its chart needs."""

    def __init__(self, activity: Activity, extent: Extent, view: str, by: Unit | None) -> None:
        self.activity, self.extent, self.view = activity, extent, view
        self.has_units = view not in ("stickiness", "streaks")
        usual = Unit.WEEK if view == "retention" else Unit.DAY
        self.unit = by if by and self.has_units else usual
        self.read_range("", "")

    def read_range(self, start: str, end: str) -> None:
        """Without a start, the latest periods that have data."""
        first, last = (read_day(text) if text else None for text in (start, end))
        if first:
            self.first, self.last = first, last or max(first, self.extent.latest)
        else:
            periods = _COHORTS if self.view == "retention" else _SHOWN[self.unit]
            self.first, self.last = self.extent.recent(periods, self.unit, last)

    def active(self) -> dict[str, Any]:
        found = self.activity.active(self.first, self.last, self.unit)
        points = [self._point(period, _value(figure)) for period, figure in found.items()]
        return {"line": charts.chart(_("Active users"), points)}

    def new(self) -> dict[str, Any]:
        found = self.activity.new_and_returning(self.first, self.last, self.unit)
        series = (_("Returning"), _("New"))
        points = [
            self._point(period, _value(returning, series[0]), _value(new, series[1]))
            for period, (new, returning) in found.items()
        ]
        return {"columns": charts.chart(_("New and returning"), points, series)}

    def stickiness(self) -> dict[str, Any]:
        points = []
        for period, (daily, monthly) in self.activity.stickiness(self.first, self.last).items():
            amount = 100 * daily.users / max(monthly.users, 1)
            value = Value(amount, _part_of(daily.users, monthly.users), url_of(daily))
            points.append(self._point(period, value))
        return {"line": charts.chart(_("Daily over monthly"), points, tick=lambda n: f"{n:g}%")}

    def retention(self) -> dict[str, Any]:
        cohorts = self.activity.retention(self.first, self.last, self.unit)
        rates = (back.figure.users / max(c.figure.users, 1) for c in cohorts for back in c.later)
        best, rows = max(rates, default=0), []
        for period, size, finished, later in cohorts:
            cells = [
                Cell(
                    share(back.figure.users, size.users),
                    f"{_title(back.period)} · {_part_of(back.figure.users, size.users)}",
                    url_of(back.figure),
                    charts.shade(back.figure.users, best * size.users),
                    partial=not back.finished,
                )
                for back in (later if size.users else [])
            ]
            partial = period.clipped or not finished
            joined = Cell(number(size.users), number(size.users), url_of(size), partial=partial)
            rows.append((_title(period), [joined, *cells]))
        headings = {Unit.DAY: _("Days later"), Unit.WEEK: _("Weeks later")}
        steps = range(1, max(len(cells) for _label, cells in rows))
        heading = headings.get(self.unit, _("Months later"))
        return {"rows": rows, "steps": steps, "step_heading": heading}

    def streaks(self) -> dict[str, Any]:
        bands = self.activity.streaks(self.first, self.last)
        total, points = sum(figure.users for figure in bands.values()), []
        for band, figure in bands.items():
            value = Value(figure.users, _part_of(figure.users, total), url_of(figure))
            points.append(Point(band, _("Days in a row: %s") % band, [value]))
        return {"columns": charts.chart(_("Streaks"), points)}

    def _point(self, period: Period, *values: Value) -> Point:
        label = date_format(period.first, _("M Y") if period.unit == Unit.MONTH else _("M j"))
        partial = period.clipped or not self.extent.finished(period)
        return Point(label, _title(period), values, partial)


def _value(figure: Figure, series: str = "") -> Value:
    said = {"series": series or _("Users"), "users": number(figure.users)}
    return Value(figure.users, _("%(series)s: %(users)s") % said, url_of(figure))


def _part_of(part: int, whole: int) -> str:
    shown = {"share": share(part, whole), "part": number(part), "whole": number(whole)}
    return _("%(share)s, %(part)s of %(whole)s") % shown


def _title(period: Period) -> str:
    if period.first == period.last:
        return date_format(period.first, _("D, M j, Y"))
    if period.unit == Unit.MONTH and not period.clipped:
        return date_format(period.first, "YEAR_MONTH_FORMAT")
    return date_format(period.first, _("M j")) + " – " + date_format(period.last, _("M j, Y"))


@requires(Right.COUNT)
def event_list(request: HttpRequest) -> HttpResponse:
    term = search_term(request)
    with reading():
        shown = paged(request, search.matching(Event.objects.all(), term, "-size"))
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
    report = Report(activity, extent, asked["view"], asked["by"])
    context = {
        "audience": audience,
        "headline": [(text, f.users, url_of(f)) for text, f in zip(labels, found, strict=True)],
        "stickiness": share(daily.users, monthly.users),
        "report": report,
        "views": VIEWS,
        "units": UNITS,
        "presets": {length: str(extent.latest - (length - 1) * DAY) for length in _PRESETS},
    }
    try:
        report.read_range(asked["from"], asked["to"])
        return context | getattr(report, report.view)()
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
