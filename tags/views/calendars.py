"""One user's year of each event, laid out for `charts/calendar.html`."""

from datetime import date
from typing import Any, NamedTuple

from django.http import HttpRequest

from config.web import paged, typed
from tags import events, timeline
from tags.events import Attendance
from tags.models import Event
from tags.store import days
from tags.timeline import Period, Unit

_EVENTS_PER_PAGE = 10
_PITCH = 16


class Square(NamedTuple):
    day: date
    x: int
    y: int
    done: bool
    ahead: bool


class Calendar(NamedTuple):
    event: Event
    attendance: Attendance
    current_streak: int
    days_in_year: int
    squares: list[Square]


def calendars(request: HttpRequest, user_id: str) -> dict[str, Any]:
    """Of the year in the URL, or else of the user's latest. Call while `reading`."""
    today = days.today()
    shown = paged(request, Event.objects.order_by("-size", "key"), _EVENTS_PER_PAGE)
    attended = {event: events.attendance(event, user_id) for event in shown}
    with_days = {day.year for each in attended.values() for day in each.days}
    years = {str(year): year for year in sorted({*with_days, today.year})}
    latest = max((year for year in with_days if year <= today.year), default=today.year)
    year = years.get(typed(request, "year"), latest)
    found = []
    for event, attendance in attended.items():
        squares = _squares(year, set(attendance.days), today)
        in_year = sum(square.done for square in squares)
        found.append(
            Calendar(event, attendance, attendance.current_streak(today), in_year, squares)
        )
    return {"calendars": found, "years": list(years), "year": str(year), "page": shown}


def _squares(year: int, done: set[date], today: date) -> list[Square]:
    """A column for each week, from Monday down."""
    monday = Period.around(date(year, 1, 1), Unit.WEEK).first
    squares = []
    for period in timeline.cut(date(year, 1, 1), date(year, 12, 31), Unit.DAY):
        day = period.first
        week, weekday = divmod((day - monday).days, 7)
        squares.append(Square(day, week * _PITCH, weekday * _PITCH, day in done, day > today))
    return squares
