"""What an event's page is asked to show, read from its URL."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import date

from django.http import HttpRequest, QueryDict
from django.utils.translation import gettext as _
from django.utils.translation import pgettext

from config.errors import Refusal, quoted
from config.web import typed
from tags import events
from tags.activity import Extent
from tags.query import tree
from tags.query.tree import Query
from tags.store.unknown_values import parse_checked
from tags.timeline import Unit

_SHOWN = {Unit.DAY: 60, Unit.WEEK: 26, Unit.MONTH: 12}
_COHORTS = 13
_DAILY_VIEWS = ("stickiness", "streaks")


@dataclass
class Choice:
    view: str
    unit: Unit
    first: date
    last: date

    @property
    def has_units(self) -> bool:
        return self.view not in _DAILY_VIEWS


def views() -> dict[str, str]:
    return {
        "active": _("Active users"),
        "new": _("New and returning"),
        "stickiness": _("Daily over monthly"),
        "retention": _("Retention"),
        "streaks": _("Streaks"),
    }


def units() -> dict[str, str]:
    return {
        Unit.DAY: pgettext("period", "Day"),
        Unit.WEEK: pgettext("period", "Week"),
        Unit.MONTH: pgettext("period", "Month"),
    }


def usual_choice(request: HttpRequest, extent: Extent) -> Choice:
    """The chosen view and unit, over the latest days that have data."""
    view, by = typed(request, "view"), typed(request, "by")
    view = view if view in views() else "active"
    usual = Unit.WEEK if view == "retention" else Unit.DAY
    unit = Unit(by) if by in units() and view not in _DAILY_VIEWS else usual
    return Choice(view, unit, *extent.recent(_length(view, unit), unit))


def read_range(request: HttpRequest, choice: Choice, extent: Extent) -> tuple[date, date]:
    first, last = (read_day(text) if (text := typed(request, n)) else None for n in ("from", "to"))
    if first:
        return first, last or max(first, extent.latest)
    return extent.recent(_length(choice.view, choice.unit), choice.unit, last)


def read_day(text: str) -> date:
    with suppress(ValueError):
        return date.fromordinal(events.day_number(date.fromisoformat(text)))
    raise Refusal(_("%s is not a date. Write it like 2024-03-01.") % quoted(text))


def read_audience(form: QueryDict) -> Query | None:
    """The users in both the `segment` and the query `q`, where either is given."""
    segment, text = (form.get(name, "").replace("\0", "") for name in ("segment", "q"))
    parts: list[Query] = [tree.InSegment(segment)] if segment.strip() else []
    parts += [parse_checked(text)] if text.strip() else []
    return tree.joined(tree.Joiner.AND, parts) if parts else None


def _length(view: str, unit: Unit) -> int:
    return _COHORTS if view == "retention" else _SHOWN[unit]
