"""An event's parts: some for each day, and roll-ups for each week, each month and all time.

A day is its proleptic Gregorian ordinal, which is also the part of its users. Those are the users
of its bare part and of its rows. Whoever reads it must add those of its tail.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache

EVER = 0
# Each is added to a day. A week goes by its Monday, and a month by its first.
WEEK, MONTH = 10_000_000, 20_000_000
KEPT = 30_000_000  # Those of the bare whom no undo removes.
BARE = 40_000_000  # Those for whom the day is known without an occurrence.
ROWS = 50_000_000  # Its occurrences. See `tags.bitmaps.rows`.
# Those not yet folded into its rows: see `tags.store.tail`. No other target's parts come so far.
TAIL = 10**13
FIRST_DAY, LAST_DAY = date(1900, 1, 1).toordinal(), date(2199, 12, 31).toordinal()
_EPOCH, _MILLISECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(milliseconds=1)


def milliseconds(moment: datetime) -> int:
    """Since 1970, as an occurrence's time is kept."""
    return (moment - _EPOCH) // _MILLISECOND


@lru_cache(maxsize=50_000)
def midnight(day: int, zone: tzinfo) -> int:
    """In `milliseconds`. A day after the calendar's last counts as that."""
    return milliseconds(
        datetime.combine(date.fromordinal(min(day, date.max.toordinal())), time(), zone)
    )


def is_day(part: int) -> bool:
    return EVER < part < WEEK


def day_of(part: int) -> int:
    return part % WEEK


def layer_of(part: int) -> int:
    """What was added to its day, such as `ROWS`."""
    return part - part % WEEK


def days_in(layer: int, parts: Iterable[int]) -> list[int]:
    """Ascending."""
    return sorted(part - layer for part in parts if layer < part < layer + WEEK)


def week_of(day: int) -> int:
    return WEEK + day - (day - 1) % 7


def month_of(day: int) -> int:
    return MONTH + day - date.fromordinal(day).day + 1


def roll_ups(day: int) -> tuple[int, int, int]:
    return EVER, month_of(day), week_of(day)


class Calendar:
    """The days on which an event has users."""

    def __init__(self, parts: Iterable[int]) -> None:
        self.tailed = days_in(TAIL, parts := list(parts))
        self.days = sorted({*filter(is_day, parts), *self.tailed})
        self._roll_ups = {day: roll_ups(day) for day in self.days}
        self.days_in: dict[int, list[int]] = defaultdict(list)  # Of each roll-up, ascending.
        for day, above in self._roll_ups.items():
            for part in above:
                self.days_in[part].append(day)

    def between(self, first: int, last: int) -> list[int]:
        return self.days[bisect_left(self.days, first) : bisect_right(self.days, last)]

    def cover(self, first: int, last: int) -> set[int]:
        """Few parts that together have exactly the users of these days, but for the tail's."""

        def widest(day: int) -> int:
            for part in self._roll_ups[day]:
                if first <= self.days_in[part][0] and self.days_in[part][-1] <= last:
                    return part
            return day

        return set(map(widest, self.between(first, last)))
