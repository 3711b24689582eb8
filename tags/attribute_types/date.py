"""Dates, stored as their number of days since 1970."""

from datetime import date

import numpy as np
from django.utils.translation import gettext_lazy as _

from core.errors import Refusal, quoted
from tags.attribute_types.base import MOST_BARS, ROUND_STEPS, OrderedType, Texts
from tags.bitmaps.planes import UNIT, Numbers
from tags.query.ranges import EPOCH, Dates


class DateType(OrderedType):
    name, label = "date", _("date")
    hint = _("From 2024-03-01 or 20240301")
    widget, scale = "date", Dates()
    outline = r"^\W*\d{4}[-\dW]{3,6}\W*$"
    extremes = _("Earliest"), _("Latest")

    def read(self, text: str) -> int:
        try:
            return _stored(date.fromisoformat(text := text.strip()))
        except ValueError:
            raise Refusal(_("%s is not a date. Write it like 2024-03-01.") % quoted(text)) from None

    def show(self, value: int) -> str:
        return _day(value).isoformat()

    def show_all(self, numbers: Numbers) -> Texts:
        import pyarrow as pa  # Late, since every command's start would pay for it.

        days = np.where(numbers.negative, -numbers.whole, numbers.whole).astype(np.int32)
        return pa.array(days, pa.date32()).cast(pa.string())

    def as_number(self, text: str) -> str:
        """2024-03-01 is 20240301."""
        return text.replace("-", "")

    def bar_edges(self, least: int, greatest: int, grain: int) -> list[int]:
        """Days, weeks, months, quarters or years: the finest that fit."""
        first, last = _day(least), _day(greatest)
        beyond_all = _stored(date.max) + UNIT
        for days in (1, 7):
            start = least - first.weekday() % days * UNIT
            edges = range(start, greatest + days * UNIT + 1, days * UNIT)
            if len(edges) <= MOST_BARS + 1:
                return [min(edge, beyond_all) for edge in edges]
        low, high = (day.year * 12 + day.month - 1 for day in (first, last))
        steps = [1, 3, 6, *(12 * years for years in ROUND_STEPS)]
        step = next(s for s in steps if high // s - low // s < MOST_BARS)
        months = (divmod(max(n, 12), 12) for n in range(low // step * step, high + step + 1, step))
        return [
            _stored(date(year, month + 1, 1)) if year <= date.max.year else beyond_all
            for year, month in months
        ]


def _stored(day: date) -> int:
    return (day.toordinal() - EPOCH) * UNIT


def _day(stored: int) -> date:
    return date.fromordinal(EPOCH + stored // UNIT)


DATE = DateType()
