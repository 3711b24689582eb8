"""An event's parts: one for each day, and roll-ups for each week, each month and all time.

A day is its proleptic Gregorian ordinal, which is also its part.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from datetime import date

EVER = 0
# Each is added to a day. A week goes by its Monday, and a month by its first.
WEEK, MONTH = 10_000_000, 20_000_000
KEPT = 30_000_000  # Those whom the API sent for a day after an import had, so no undo removes them.
FIRST_DAY, LAST_DAY = date(1900, 1, 1).toordinal(), date(2199, 12, 31).toordinal()


def is_day(part: int) -> bool:
    return EVER < part < WEEK


def week_of(day: int) -> int:
    return WEEK + day - (day - 1) % 7


def month_of(day: int) -> int:
    return MONTH + day - date.fromordinal(day).day + 1


def roll_ups(day: int) -> tuple[int, int, int]:
    return EVER, month_of(day), week_of(day)


class Calendar:
    """The days on which an event has users."""

    def __init__(self, parts: Iterable[int]) -> None:
        self.days = sorted(filter(is_day, parts))
        self._roll_ups = {day: roll_ups(day) for day in self.days}
        self.days_in: dict[int, list[int]] = defaultdict(list)  # Of each roll-up, ascending.
        for day, above in self._roll_ups.items():
            for part in above:
                self.days_in[part].append(day)

    def between(self, first: int, last: int) -> list[int]:
        return self.days[bisect_left(self.days, first) : bisect_right(self.days, last)]

    def cover(self, first: int, last: int) -> set[int]:
        """Few parts that together have exactly the users of these days."""

        def widest(day: int) -> int:
            for part in self._roll_ups[day]:
                if first <= self.days_in[part][0] and self.days_in[part][-1] <= last:
                    return part
            return day

        return set(map(widest, self.between(first, last)))
