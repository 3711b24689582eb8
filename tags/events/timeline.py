"""Cutting a range of days into days, ISO weeks or months."""

import calendar
from dataclasses import dataclass
from datetime import date, timedelta
from enum import StrEnum

from django.utils.translation import gettext as _

from core.errors import Refusal
from tags.events.occurrences import day_number
from tags.query import tree

MAX_PERIODS = 1_000
DAY = timedelta(days=1)


class Unit(StrEnum):
    DAY = "day"
    WEEK = "week"
    MONTH = "month"


@dataclass(frozen=True)
class Period:
    """A day, a week or a month, or as much of one as lies in a range."""

    unit: Unit
    first: date
    last: date

    @classmethod
    def around(cls, day: date, unit: Unit) -> "Period":
        if unit == Unit.WEEK:
            monday = day - day.weekday() * DAY
            return cls(unit, monday, monday + 6 * DAY)
        if unit == Unit.MONTH:
            length = calendar.monthrange(day.year, day.month)[1]
            return cls(unit, day.replace(day=1), day.replace(day=length))
        return cls(unit, day, day)

    def shifted(self, steps: int) -> "Period":
        """The whole period that is so many later."""
        if self.unit == Unit.MONTH:
            year, month = divmod(self.first.year * 12 + self.first.month - 1 + steps, 12)
            return Period.around(date(year, month + 1, 1), self.unit)
        length = 7 if self.unit == Unit.WEEK else 1
        return Period.around(self.first + steps * length * DAY, self.unit)

    @property
    def name(self) -> str:
        if self.unit == Unit.WEEK:
            year, week, _weekday = self.first.isocalendar()
            return f"{year}-W{week:02}"
        return f"{self.first:%Y-%m}" if self.unit == Unit.MONTH else str(self.first)

    @property
    def clipped(self) -> bool:
        return self != self.shifted(0)

    @property
    def window(self) -> tree.DayRange:
        if self.unit == Unit.MONTH and not self.clipped:
            return tree.DayRange(self.name, self.name)
        return window(self.first, self.last)


def window(first: date, last: date) -> tree.DayRange:
    return tree.DayRange(str(first), str(last))


def check_range(first: date, last: date) -> None:
    if day_number(first) > day_number(last):
        raise Refusal(_("“from” is after “to”. Swap them."))


def cut(first: date, last: date, unit: Unit, limit: int = MAX_PERIODS) -> list[Period]:
    """Every period that touches the range, clipped to it."""
    check_range(first, last)
    found: list[Period] = []
    whole = Period.around(first, unit)
    while whole.first <= last:
        if len(found) == limit:
            raise Refusal(
                _("This range has more than %s periods. Shorten it, or count by longer periods.")
                % f"{limit:,}"
            )
        found.append(Period(unit, max(whole.first, first), min(whole.last, last)))
        whole = whole.shifted(1)
    return found
