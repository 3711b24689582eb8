"""Puts an event's figures into words, charts and links to the builder."""

from typing import Any, NamedTuple

from django.utils.formats import date_format
from django.utils.translation import gettext as _

from config.filters import number, share
from tags.activity import Activity, Extent, Figure, Streaks
from tags.query.printer import to_text
from tags.timeline import Period, Unit
from tags.views import charts
from tags.views.activity_choice import Choice
from tags.views.charts import Point, Value
from tags.views.links import builder_url


class Cell(NamedTuple):
    """Of `charts/grid.html`."""

    text: str
    title: str
    url: str
    shade: int = 0
    partial: bool = False


class Row(NamedTuple):
    label: str
    size: Cell
    cells: list[Cell]


def url_of(figure: Figure) -> str:
    return builder_url(to_text(figure.query))


def headline(activity: Activity, extent: Extent) -> dict[str, Any]:
    found = activity.headline(extent.last_full_day)
    labels = (_("Daily active"), _("Weekly active"), _("Monthly active"))
    return {
        "headline": [(text, f.users, url_of(f)) for text, f in zip(labels, found, strict=True)],
        "stickiness": share(found.daily.users, found.monthly.users),
    }


def report(activity: Activity, choice: Choice, extent: Extent) -> dict[str, Any]:
    return _REPORTS[choice.view](activity, choice, extent)


def _active(activity: Activity, choice: Choice, extent: Extent) -> dict[str, Any]:
    found = activity.active(choice.first, choice.last, choice.unit)
    points = [_point(period, extent, _value(figure)) for period, figure in found.items()]
    return {"line": charts.chart(_("Active users"), points)}


def _new(activity: Activity, choice: Choice, extent: Extent) -> dict[str, Any]:
    series = (_("Returning"), _("New"))
    points = [
        _point(period, extent, _value(returning, series[0]), _value(new, series[1]))
        for period, new, returning in activity.new_and_returning(
            choice.first, choice.last, choice.unit
        )
    ]
    return {"columns": charts.chart(_("New and returning"), points, series)}


def _stickiness(activity: Activity, choice: Choice, extent: Extent) -> dict[str, Any]:
    points = []
    for period, daily, monthly in activity.stickiness(choice.first, choice.last):
        amount = 100 * daily.users / max(monthly.users, 1)
        value = Value(amount, _part_of(daily.users, monthly.users), url_of(daily))
        points.append(_point(period, extent, value))
    return {"line": charts.chart(_("Daily over monthly"), points, tick=lambda n: f"{n:g}%")}


def _retention(activity: Activity, choice: Choice, extent: Extent) -> dict[str, Any]:
    cohorts = activity.retention(choice.first, choice.last, choice.unit)
    rates = (cell.figure.users / max(c.size.users, 1) for c in cohorts for cell in c.later)
    best, rows = max(rates, default=0), []
    for period, size, finished, later in cohorts:
        cells = [
            Cell(
                share(figure.users, size.users),
                f"{_title(after)} · {_part_of(figure.users, size.users)}",
                url_of(figure),
                charts.shade(figure.users, best * size.users),
                partial=not over,
            )
            for after, figure, over in (later if size.users else [])
        ]
        partial = period.clipped or not finished
        joined = Cell(number(size.users), number(size.users), url_of(size), partial=partial)
        rows.append(Row(_title(period), joined, cells))
    headings = {Unit.DAY: _("Days later"), Unit.WEEK: _("Weeks later")}
    return {
        "rows": rows,
        "steps": range(1, max(len(row.cells) for row in rows) + 1),
        "step_heading": headings.get(choice.unit, _("Months later")),
    }


def _streaks(activity: Activity, choice: Choice, extent: Extent) -> dict[str, Any]:
    bands = activity.streaks(choice.first, choice.last)
    total, points = sum(band.figure.users for band in bands), []
    for band in bands:
        users, label = band.figure.users, _length(band)
        value = Value(users, _part_of(users, total), url_of(band.figure))
        points.append(Point(label, _("Days in a row: %s") % label, [value]))
    return {"columns": charts.chart(_("Streaks"), points)}


_REPORTS = {
    "active": _active,
    "new": _new,
    "stickiness": _stickiness,
    "retention": _retention,
    "streaks": _streaks,
}


def _value(figure: Figure, series: str = "") -> Value:
    text = _("%(series)s: %(users)s") % {
        "series": series or _("Users"),
        "users": number(figure.users),
    }
    return Value(figure.users, text, url_of(figure))


def _part_of(part: int, whole: int) -> str:
    shown = {"share": share(part, whole), "part": number(part), "whole": number(whole)}
    return _("%(share)s, %(part)s of %(whole)s") % shown


def _point(period: Period, extent: Extent, *values: Value) -> Point:
    label = date_format(period.first, _("M Y") if period.unit == Unit.MONTH else _("M j"))
    return Point(label, _title(period), values, period.clipped or not extent.finished(period))


def _title(period: Period) -> str:
    if period.first == period.last:
        return date_format(period.first, _("D, M j, Y"))
    if period.unit == Unit.MONTH and not period.clipped:
        return date_format(period.first, "YEAR_MONTH_FORMAT")
    return f"{date_format(period.first, _('M j'))} – {date_format(period.last, _('M j, Y'))}"


def _length(band: Streaks) -> str:
    if band.most is None:
        return f"{band.least}+"
    return str(band.least) if band.least == band.most else f"{band.least}–{band.most}"
