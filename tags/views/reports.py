"""An event's reports: what a URL asks for, and the charts with links that answer it."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import date, timedelta
from fractions import Fraction
from functools import cached_property
from itertools import repeat
from typing import Any, NamedTuple

from django import forms
from django.http import HttpRequest
from django.utils.formats import date_format
from django.utils.text import Truncator
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext, pgettext, pgettext_lazy

from accounts.access import actor_of
from accounts.roles import Actor, Right
from core.errors import Refusal, quoted
from core.filters import number, share
from core.web import Form, Text
from tags.attribute_types.number import NUMBER
from tags.bitmaps.planes import UNIT
from tags.events import occurrences, rfm, totals
from tags.events.activity import Activity, Extent, Figure, Total, band_text, property_of
from tags.events.timeline import DAY, Period, Unit
from tags.models import Property
from tags.query import functions, tree
from tags.query.printer import to_text
from tags.query.tree import Query
from tags.segments.asked import parse_checked
from tags.views import charts
from tags.views.charts import Point, Value
from tags.views.links import builder_url

VIEWS = {
    "active": gettext_lazy("Active users"),
    "new": gettext_lazy("New and returning"),
    "stickiness": gettext_lazy("Daily over monthly"),
    "retention": gettext_lazy("Retention"),
    "streaks": gettext_lazy("Streaks"),
    "totals": gettext_lazy("Occurrences and sums"),
    "rfm": gettext_lazy("Recency, frequency and spend"),
}
UNITS = {
    Unit.DAY: pgettext_lazy("period", "Day"),
    Unit.WEEK: pgettext_lazy("period", "Week"),
    Unit.MONTH: pgettext_lazy("period", "Month"),
}
_SHOWN = {Unit.DAY: 60, Unit.WEEK: 26, Unit.MONTH: 12}
_COHORTS = 13
_PRESETS = (30, 90, 365)
_RFM_DAYS = 365
_MONEY = ("amount", "revenue", "total", "value", "spend", "price")  # The likeliest first.


class ScopeForm(Form):
    segment = Text(strip=False)
    q = Text(strip=False)

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.fields |= {"from": Text(), "to": Text()}  # `from` cannot name an attribute.


class ReportForm(ScopeForm):
    view = forms.ChoiceField(choices=VIEWS, initial="active")
    by = forms.TypedChoiceField(choices=UNITS, coerce=Unit)
    sum = Text()
    split = Text()
    spend = Text()

    def clean_sum(self) -> str | None:
        """None if nothing was chosen, not even to have no sum."""
        return self.cleaned_data["sum"] if "sum" in self.data else None


def presets(last: date) -> dict[int, str]:
    """By its length, the first day of each range to offer."""
    return {length: str(last - (length - 1) * DAY) for length in _PRESETS}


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
    note: str = ""


def url_of(figure: Figure) -> str:
    return builder_url(to_text(figure.query))


class Report:
    """One of `VIEWS` over a range. The method of the view's name returns what its chart needs."""

    def __init__(
        self, actor: Actor, activity: Activity, extent: Extent, asked: Mapping[str, Any]
    ) -> None:
        self._actor, self._asked = actor, asked
        self.activity, self.extent, self.view = activity, extent, asked["view"]
        self.has_units = self.view not in ("stickiness", "streaks", "rfm")
        usual = Unit.WEEK if self.view == "retention" else Unit.DAY
        self.unit = asked["by"] if asked["by"] and self.has_units else usual
        self.read_range("", "")

    @cached_property
    def properties(self) -> list[Property]:
        """Those to choose from."""
        every = Property.objects.filter(event=self.activity.event, deleted=False).order_by("key")
        return [each for each in every if self._actor.can(Right.PRIVATE) or not each.is_private]

    @cached_property
    def numbers(self) -> list[Property]:
        return [each for each in self.properties if each.holds == NUMBER.name]

    def read_range(self, start: str, end: str) -> None:
        """Without a start, the latest periods that have data."""
        first, last = (read_day(text) if text else None for text in (start, end))
        if first:
            self.first, self.last = first, last or max(first, self.extent.latest)
        else:
            periods = {"retention": _COHORTS, "rfm": _RFM_DAYS}.get(self.view, _SHOWN[self.unit])
            self.first, self.last = self.extent.recent(periods, self.unit, last)
            if self.view in ("totals", "rfm") and (expired := self.activity.event.expired_until):
                self.first = min(max(self.first, expired + timedelta(days=1)), self.last)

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

    def totals(self) -> dict[str, Any]:
        summed = self._summed(self._asked["sum"] or "")
        split = property_of(self._actor, self.activity.event, self._asked["split"])
        found = totals.over_time(self.activity, self.first, self.last, self.unit, summed, split)
        chosen = {"summed": summed, "split": split}
        if not found.whole.users:
            return chosen | {"nothing": True}
        title = _("Sum of %s") % summed.name if summed else _("Occurrences")
        names = [_series_name(each) if split else title for each in found.series]
        points = [
            self._point(period, *map(_total_value, repeat(summed is not None), names, each))
            for period, *each in zip(found.periods, *(s.periods for s in found.series), strict=True)
        ]
        wholes = [*(each.whole for each in found.series if split), found.whole]
        lines = zip([*(names if split else []), _("In all")], wholes, strict=True)
        return chosen | {
            "columns": charts.chart(title, points, names if split else ()),
            "totals": [(name, total, _money(total.sum), url_of(total)) for name, total in lines],
        }

    def rfm(self) -> dict[str, Any]:
        likely = (key for key in _MONEY if key in {each.key for each in self.numbers})
        summed = self._summed(next(likely, "") if (name := self._asked["sum"]) is None else name)
        grid = rfm.grid(self.activity, self.first, self.last, summed)
        if not (everyone := grid.cell().users):
            return {"summed": summed, "nothing": True}
        spend = _read_band(self._asked["spend"]) if summed else rfm.ANY
        most = max(grid.cell(r, f, spend).users for r in grid.recency for f in grid.frequency)

        def cell(recency: rfm.Band, frequency: rfm.Band) -> Cell:
            total, inner = grid.cell(recency, frequency, spend), rfm.ANY not in (recency, frequency)
            title, note = _part_of(total.users, everyone), ""
            if summed and total.users:
                title += " · " + _("Sum of %s") % summed.name + f": {_money(total.sum)}"
                note = _("%s each") % _money(Fraction(total.sum, total.users))
            shade = charts.shade(total.users, most) if inner else 0
            return Cell(number(total.users), title, url_of(total), shade, note=note)

        bands = dict.fromkeys([rfm.ANY, *grid.spend, spend] if summed else [])
        return {
            "summed": summed,
            "spends": [(_band_in_url(band), _spend_text(band), band == spend) for band in bands],
            "steps": [band_text(least or 0, below) for least, below in grid.frequency],
            "rows": [
                (_recency_text(band, grid), [cell(band, f) for f in (rfm.ANY, *grid.frequency)])
                for band in (*grid.recency, rfm.ANY)
            ],
        }

    def _summed(self, name: str) -> Property | None:
        return property_of(self._actor, self.activity.event, name, summed=True)

    def _point(self, period: Period, *values: Value) -> Point:
        label = date_format(period.first, _("M Y") if period.unit == Unit.MONTH else _("M j"))
        partial = period.clipped or not self.extent.finished(period)
        return Point(label, _title(period), values, partial)


def _value(figure: Figure, series: str = "") -> Value:
    said = {"series": series or _("Users"), "users": number(figure.users)}
    return Value(figure.users, _("%(series)s: %(users)s") % said, url_of(figure))


def _money(billionths: int | Fraction) -> str:
    return charts.amount(Fraction(billionths, UNIT))


def _series_name(series: totals.Series) -> str:
    if series.value is not None:
        return Truncator(series.value).chars(40)
    lacking = isinstance(series.filter, tree.IsSet) and series.filter.inverted
    return _("(no value)") if lacking else _("(other values)")


def _total_value(summed: bool, series: str, total: Total) -> Value:
    amount = total.sum / UNIT if summed else total.occurrences
    shown = _money(total.sum) if summed else number(total.occurrences)
    said = ngettext(
        "%(series)s: %(amount)s, from %(users)s user",
        "%(series)s: %(amount)s, from %(users)s users",
        total.users,
    )
    text = said % {"series": series, "amount": shown, "users": number(total.users)}
    return Value(amount, text, url_of(total))


def _recency_text(band: rfm.Band, grid: rfm.Grid) -> str:
    if band.least is None:
        return _("In all")
    return band_text(band.least, band.below or (grid.last - grid.first).days + 1)


def _spend_text(band: rfm.Band) -> str:
    least, below = (end and _money(end) for end in band)
    if least and below:
        return _("%(least)s to under %(below)s") % {"least": least, "below": below}
    if least:
        return _("%s or more") % least
    return _("Under %s") % below if below else _("Any sum")


def _band_in_url(band: rfm.Band) -> str | None:
    return None if band == rfm.ANY else "-".join(NUMBER.show(end) if end else "" for end in band)


def _read_band(text: str) -> rfm.Band:
    """It keeps its meaning when new data moves the bands on offer."""
    ends = {NUMBER.show(end): end for end in rfm.AMOUNTS}
    least, below = map(ends.get, text.partition("-")[::2])
    return rfm.ANY if least and below and least >= below else rfm.Band(least, below)


def _part_of(part: int, whole: int) -> str:
    shown = {"share": share(part, whole), "part": number(part), "whole": number(whole)}
    return _("%(share)s, %(part)s of %(whole)s") % shown


def _title(period: Period) -> str:
    if period.first == period.last:
        return date_format(period.first, _("D, M j, Y"))
    if period.unit == Unit.MONTH and not period.clipped:
        return date_format(period.first, "YEAR_MONTH_FORMAT")
    formats = pgettext("start of a week", "M j"), pgettext("end of a week", "M j, Y")
    if period.first.year != period.last.year:
        formats = _("M j, Y"), _("M j, Y")
    return " – ".join(map(date_format, (period.first, period.last), formats))
