"""What the numbers, days and windows in a query mean."""

import calendar
import re
import unicodedata
from collections.abc import Iterable
from datetime import date
from fractions import Fraction
from itertools import groupby

from tags.query import tree
from tags.query.errors import QueryError
from tags.query.errors import gettext_noop as _

Span = tuple[int, int]  # The first and the last day, as ordinals.
ALL_TIME = (1, date.max.toordinal())
_DAY, _CLOCK_CHANGE = 86_400_000, 3 * 3_600_000  # In milliseconds.

_NUMBER = re.compile(r"[+-]?([0-9]{1,40}(\.[0-9]{1,40})?|\.[0-9]{1,40})")
_DATE = re.compile(r"([0-9]{4})-([0-9]{1,2})(?:-([0-9]{1,2}))?")
_RELATIVE = re.compile(r"today([+-][0-9]{1,5})?|yesterday")


def plain(text: str) -> str:
    return "".join(unicodedata.normalize("NFKC", text).lower().replace("−", "-").split())


def number(text: str, position: int) -> Fraction:
    if not _NUMBER.fullmatch(plain(text)) or len(text.split()) > 1:
        raise QueryError(
            _("“%(text)s” is not a number. Write it like 1250 or -0.75."), position, text=text[:80]
        )
    return Fraction(plain(text))


def is_relative(text: str) -> bool:
    return bool(_RELATIVE.fullmatch(plain(text)))


def span(text: str, today: int, position: int) -> Span:
    """Of a day or a month."""
    if found := _RELATIVE.fullmatch(plain(text)):
        day = today + (-1 if found[0] == "yesterday" else int(found[1] or 0))
        return day, day
    if found := _DATE.fullmatch(plain(text)):
        year, month = int(found[1]), int(found[2])
        length = calendar.monthrange(year, month)[1] if year and 1 <= month <= 12 else 0
        first, last = (int(found[3]),) * 2 if found[3] else (1, length)
        if 1 <= first <= last <= length:
            return date(year, month, first).toordinal(), date(year, month, last).toordinal()
    raise QueryError(
        _("“%(text)s” is not a day. Write it like 2024-03-01, 2024-03, today or today-30."),
        position,
        text=text[:80],
    )


def range_span(start: str, end: str, today: int, position: int) -> Span:
    """One fixed and one moving end may pass each other with time, and then hold no day."""
    first, last = span(start, today, position)[0], span(end, today, position)[1]
    if first > last and is_relative(start) == is_relative(end):
        raise backwards(position)
    return first, last


def window_span(window: tree.Window, today: int, position: int) -> Span:
    """Of minutes or hours, all the days that they may touch at any time today."""
    if window is None:
        return ALL_TIME
    if isinstance(window, tree.LastDays):
        return today - window.days + 1, today
    if isinstance(window, tree.NextDays):
        return today, today + window.days - 1
    if isinstance(window, tree.LastTime):
        return today - days_reached(window.length), today
    return range_span(window.start, window.end, today, position)


def days_reached(length: tree.Duration) -> int:
    """How many days apart two moments so far apart may lie, also where clocks change."""
    return -(-(length.milliseconds + _CLOCK_CHANGE) // _DAY)


def runs(days: Iterable[int]) -> list[list[int]]:
    """Ascending days, cut wherever one is missing."""
    unbroken = groupby(enumerate(days), lambda pair: pair[1] - pair[0])
    return [[day for _index, day in run] for _key, run in unbroken]


def backwards(position: int) -> QueryError:
    return QueryError(_("This range ends before it starts. Swap its ends."), position)
