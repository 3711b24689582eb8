"""How an audience does an event over time.

Every figure is the count of an ordinary query, which it keeps, so the builder can show its users.
Each report is counted at one moment.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from typing import NamedTuple

from config.database import reading
from tags import audiences, timeline
from tags.bitmaps import periods
from tags.models import Target
from tags.query import tree
from tags.query.tree import Comparison, Query
from tags.store import chunks, days
from tags.timeline import DAY, Period, Unit

WEEK_DAYS, MONTH_DAYS = 7, 30
MAX_COHORTS, MAX_LATER = 100, 60
LATER = 12
_STREAK_STEPS = (1, 2, 3, 4, 7, 14, 30, 60)


@dataclass
class Figure:
    query: Query
    users: int = 0


class Extent(NamedTuple):
    """The days on which an event has users."""

    first: date
    latest: date  # Not after today, unless every day is.
    today: date

    @property
    def silent_days(self) -> int:
        """Whole days since the latest. Today may still come."""
        return max((self.today - self.latest).days - 1, 0)

    @property
    def last_full_day(self) -> date:
        return max(self.first, min(self.latest, self.today - DAY))

    def finished(self, period: Period) -> bool:
        return period.last < self.today and period.last <= self.latest

    def recent(self, count: int, unit: Unit, until: date | None = None) -> tuple[date, date]:
        """The range of the latest periods, leaving out those before the first day."""
        last = until or self.latest
        start = Period.around(last, unit).shifted(1 - count).first
        return min(max(start, Period.around(self.first, unit).first), last), last


def extent_of(event: Target) -> Extent | None:
    with reading():
        stored, today = sorted(filter(periods.is_day, chunks.parts_of(event.pk))), days.today()
    if not stored:
        return None
    latest = max((day for day in stored if day <= today.toordinal()), default=stored[-1])
    return Extent(date.fromordinal(stored[0]), date.fromordinal(latest), today)


class Headline(NamedTuple):
    """Active users on a day, and in the week and the month that end with it."""

    daily: Figure
    weekly: Figure
    monthly: Figure


class Split(NamedTuple):
    period: Period
    new: Figure
    returning: Figure


class Stickiness(NamedTuple):
    period: Period
    daily: Figure
    monthly: Figure


class Return(NamedTuple):
    period: Period
    figure: Figure
    finished: bool


class Cohort(NamedTuple):
    """Those whose first time was in `period`, and how many came back in each later one."""

    period: Period
    size: Figure
    finished: bool
    later: list[Return]


class Streaks(NamedTuple):
    least: int
    most: int | None
    figure: Figure


@dataclass
class Activity:
    event: Target
    audience: Query | None = None

    def headline(self, day: date) -> Headline:
        found = Headline(*(self._up_to(day, length) for length in (1, WEEK_DAYS, MONTH_DAYS)))
        _count(found)
        return found

    def active(self, first: date, last: date, unit: Unit) -> dict[Period, Figure]:
        found = {each: self._figure(self._did(each)) for each in timeline.cut(first, last, unit)}
        _count(list(found.values()))
        return found

    def new_and_returning(self, first: date, last: date, unit: Unit) -> list[Split]:
        found = []
        for period in timeline.cut(first, last, unit):
            new = self._first(period)
            returning = self._figure(self._did(period), tree.Not(new))
            found.append(Split(period, self._figure(new), returning))
        _count([figure for split in found for figure in (split.new, split.returning)])
        return found

    def stickiness(self, first: date, last: date) -> list[Stickiness]:
        found = [
            Stickiness(day, self._up_to(day.last, 1), self._up_to(day.last, MONTH_DAYS))
            for day in timeline.cut(first, last, Unit.DAY)
        ]
        _count([figure for day in found for figure in (day.daily, day.monthly)])
        return found

    def retention(self, first: date, last: date, unit: Unit, later: int = LATER) -> list[Cohort]:
        """Later periods stop with the event's latest day: no data is not the same as no users."""
        with reading():
            extent, found = extent_of(self.event), []
            for period in timeline.cut(first, last, unit, MAX_COHORTS):
                joined = self._first(period)
                returns = [
                    Return(after, self._figure(joined, self._did(after)), extent.finished(after))
                    for after in map(period.shifted, range(1, later + 1))
                    if extent and after.first <= extent.latest
                ]
                finished = extent is not None and extent.finished(period.shifted(0))
                found.append(Cohort(period, self._figure(joined), finished, returns))
            _count([c.size for c in found] + [cell.figure for c in found for cell in c.later])
        return found

    def streaks(self, first: date, last: date) -> list[Streaks]:
        """Users by their longest run of days inside the range."""
        timeline.check_range(first, last)
        steps = [step for step in _STREAK_STEPS if step <= (last - first).days + 1]
        bands = [(least, above - 1) for least, above in pairwise(steps)]
        window, found = timeline.window(first, last), []
        for least, most in [*bands, (steps[-1], None)]:
            condition = tree.Streak(self.event.name, window, _between(least, most))
            found.append(Streaks(least, most, self._figure(condition)))
        _count([band.figure for band in found])
        return found

    def _did(self, period: Period) -> Query:
        return tree.Did(self.event.name, period.window)

    def _first(self, period: Period) -> Query:
        return tree.First(self.event.name, period.window)

    def _up_to(self, day: date, length: int) -> Figure:
        window = timeline.window(day - (length - 1) * DAY, day)
        return self._figure(tree.Did(self.event.name, window))

    def _figure(self, *conditions: Query) -> Figure:
        audience = [] if self.audience is None else [self.audience]
        return Figure(tree.joined(tree.Joiner.AND, [*audience, *conditions]))


def _between(least: int, most: int | None) -> tree.Test:
    if most is None:
        return tree.Test(Comparison.AT_LEAST, (str(least),))
    if most == least:
        return tree.Test(Comparison.EQUAL, (str(least),))
    return tree.Test(Comparison.BETWEEN, (str(least), str(most)))


def _count(figures: Sequence[Figure]) -> None:
    counted = audiences.count_each([figure.query for figure in figures])
    for figure, users in zip(figures, counted.counts, strict=True):
        figure.users = users
