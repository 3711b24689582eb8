"""Which board across rooms is meant: whom it ranks, and over which days."""

from dataclasses import dataclass, replace
from datetime import date, timedelta, tzinfo
from enum import StrEnum
from typing import Any

from django.utils import timezone
from django.utils.dateformat import format as date_format
from django.utils.formats import get_format
from django.utils.translation import gettext as _

from core.errors import Refusal, quoted
from tags.bitmaps import periods
from tags.events import timeline
from tags.store import days

_EARLIEST, _LATEST = date(1969, 12, 31), date(9999, 1, 1)  # The local days of all gifts.
_ALWAYS = 0, 2**62


class Ranks(StrEnum):
    GIVERS = "givers"
    HOSTS = "hosts"


class Period(StrEnum):
    DAY = "day"
    WEEK = "week"
    MONTH = "month"
    ALL = "all"


@dataclass(frozen=True)
class Scope:
    ranks: Ranks
    period: Period
    first_day: date | None
    zone: tzinfo
    host: str = ""  # Only this host's fans.

    @classmethod
    def of(cls, ranks: Ranks, period: Period, on: date | None = None, host: str = "") -> "Scope":
        """The period that has this day, or today."""
        if on and not _EARLIEST <= on <= _LATEST:
            raise Refusal(_("The day %s is not between 1970 and 9998.") % quoted(str(on)))
        zone = days.zone()
        day = on or timezone.localdate(timezone=zone)
        return cls(ranks, period, _first_day(period, day), zone, host)

    @property
    def which(self) -> dict[str, Any]:
        """The fields by which a tally or a screen names it, but for the day."""
        return {"ranks": self.ranks, "host": self.host, "period": self.period}

    @property
    def last_day(self) -> date | None:
        return _around(self.period, self.first_day).last if self.first_day else None

    @property
    def bounds(self) -> tuple[int, int]:
        """Its first millisecond, and the first after it."""
        if not (self.first_day and self.last_day):
            return _ALWAYS
        first, after = self.first_day.toordinal(), self.last_day.toordinal() + 1
        return periods.midnight(first, self.zone), periods.midnight(after, self.zone)

    def neighbour(self, step: int) -> "Scope | None":
        """The period before, for -1, or after, for 1."""
        if (edge := self.first_day if step < 0 else self.last_day) is None:
            return None
        if not _EARLIEST <= (day := edge + timedelta(step)) <= _LATEST:
            return None
        return replace(self, first_day=_first_day(self.period, day))

    @property
    def code(self) -> str:
        """The period in ISO 8601, such as `2024-W10`. It is the same in every language."""
        return _around(self.period, self.first_day).name if self.first_day else "all"

    @property
    def when(self) -> str:
        if self.first_day is None:
            return _("All time")
        if self.period is Period.MONTH:
            return date_format(self.first_day, get_format("YEAR_MONTH_FORMAT"))
        if self.period is Period.DAY:
            return self.first_day.isoformat()
        return _("%(first)s to %(last)s") % {"first": self.first_day, "last": self.last_day}

    @property
    def title(self) -> str:
        if self.host:
            return _("Fans of %s") % self.host
        return _("Top givers") if self.ranks is Ranks.GIVERS else _("Top hosts")


def _around(period: Period, day: date) -> timeline.Period:
    return timeline.Period.around(day, timeline.Unit(period))


def _first_day(period: Period, day: date) -> date | None:
    return None if period is Period.ALL else _around(period, day).first


def clean_day(text: str) -> date | None:
    try:
        return date.fromisoformat(text) if text else None
    except ValueError:
        raise Refusal(_("%s is not a day. Write one such as 2024-03-01.") % quoted(text)) from None
