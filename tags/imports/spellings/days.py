"""One day of the calendar, as people write it."""

import re
from datetime import date
from functools import lru_cache

from tags.imports.options import DateOrder
from tags.imports.spellings.ways import UNFIT

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august", "september"),
    *("october", "november", "december"),
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? | ?\(?(星期|周).\)?$")
_DAY, _MONTH = r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<m>[a-z]{3,9})\.?"
_UNAMBIGUOUS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"(?P<y>\d{4}) ?[-/.年년] ?(?P<m>\d\d?) ?[-/.月월] ?(?P<d>\d\d?) ?[.日号일]?",
        r"(?P<y>\d{4})(?P<m>\d\d)(?P<d>\d\d)",
        rf"{_DAY}\.?[-/ ]?(?:of )?{_MONTH},?[-/ ]?(?P<y>\d{{4}}|\d\d)",
        rf"{_MONTH}[-/ ]{_DAY}(?:, ?|[-/ ])(?P<y>\d{{4}}|\d\d)",
        rf"(?P<y>\d{{4}})[-/ ]{_MONTH}[-/ ]{_DAY}",
    )
]
_IN_SOME_ORDER = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)", re.ASCII)
YEARS_AHEAD = 10  # A year of two digits is the latest that is at most this far off.


@lru_cache(maxsize=100_000)
def ordinals(text: str, this_year: int) -> tuple[int, ...]:
    """The day that this lower-case text is in each `DateOrder`, or UNFIT."""
    text = _WEEKDAY.sub("", text)
    for pattern in _UNAMBIGUOUS:
        if found := pattern.fullmatch(text):
            return (_ordinal(found["y"], found["m"], found["d"], this_year),) * len(DateOrder)
    if not (found := _IN_SOME_ORDER.fullmatch(text)):
        return (UNFIT,) * len(DateOrder)
    first, between, second, third = found.groups()
    year_may_lead = len(first) == len(third) and between != "."
    return (
        _ordinal(third, second, first, this_year),
        _ordinal(third, first, second, this_year),
        _ordinal(first, second, third, this_year) if year_may_lead else UNFIT,
    )


def _ordinal(year: str, month: str, day: str, this_year: int) -> int:
    latest = this_year + YEARS_AHEAD
    full_year = int(year) if len(year) > 2 else latest - (latest - int(year)) % 100
    named = (number for number, name in enumerate(_MONTHS, 1) if name.startswith(month))
    try:
        return date(full_year, next(named, 0) or int(month), int(day)).toordinal()
    except ValueError:
        return UNFIT
