"""How an audience does an event over time.

Every figure is the count of an ordinary query, which it keeps, so the builder can show its users.
Each report is counted at one moment.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import chain, zip_longest
from typing import NamedTuple

from django.utils.translation import gettext as _

from accounts.roles import Actor
from core.database import reading
from core.errors import Refusal, quoted
from tags.bitmaps import periods
from tags.events import timeline
from tags.events.timeline import DAY, Period, Unit
from tags.models import Property, Target
from tags.query import functions, tree
from tags.query.names import name_key
from tags.query.tree import Comparison, Query, Test
from tags.segments import audiences
from tags.segments.asked import require_readable
from tags.store import chunks, days
from tags.store.catalogue import SqlCatalogue

WEEK_DAYS, MONTH_DAYS = 7, 30
MAX_COHORTS, MAX_LATER = 100, 60
LATER = 12
_STREAK_STEPS = (1, 2, 3, 4, 7, 14, 30, 60)


@dataclass
class Figure:
    query: Query
    users: int = 0


@dataclass
class Total(Figure):
    """With what its users did."""

    occurrences: int = 0
    sum: int = 0  # Of a property, in billionths.


Pair = tuple[Figure, Figure]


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
        stored, today = periods.Calendar(chunks.parts_of(event.pk)).days, days.today()
    if not stored:
        return None
    latest = max((day for day in stored if day <= today.toordinal()), default=stored[-1])
    return Extent(date.fromordinal(stored[0]), date.fromordinal(latest), today)


class Cohort(NamedTuple):
    """Those whose first time was in `period`. Each of `later` is those of them who came back."""

    period: Period
    figure: Figure
    finished: bool
    later: Sequence["Cohort"] = ()


@dataclass
class Activity:
    event: Target
    audience: Query | None = None

    def headline(self, day: date) -> list[Figure]:
        """Active users on a day, and in the week and the month that end with it."""
        found = [self._up_to(day, length) for length in (1, WEEK_DAYS, MONTH_DAYS)]
        _count(found)
        return found

    def active(self, first: date, last: date, unit: Unit) -> dict[Period, Figure]:
        found = {each: self._figure(self._did(each)) for each in timeline.cut(first, last, unit)}
        _count(found.values())
        return found

    def new_and_returning(self, first: date, last: date, unit: Unit) -> dict[Period, Pair]:
        found = {}
        for period in timeline.cut(first, last, unit):
            new = self._first(period)
            found[period] = self._figure(new), self._figure(self._did(period), tree.Not(new))
        _count(*found.values())
        return found

    def stickiness(self, first: date, last: date) -> dict[Period, Pair]:
        """Each day's users, and those of the month that ends with it."""
        found = {
            day: (self._up_to(day.last, 1), self._up_to(day.last, MONTH_DAYS))
            for day in timeline.cut(first, last, Unit.DAY)
        }
        _count(*found.values())
        return found

    def retention(self, first: date, last: date, unit: Unit, later: int = LATER) -> list[Cohort]:
        """Later periods stop with the event's latest day: no data is not the same as no users."""
        with reading():
            extent, found = extent_of(self.event), []
            for period in timeline.cut(first, last, unit, MAX_COHORTS):
                joined = self._first(period)
                returns = [
                    Cohort(after, self._figure(joined, self._did(after)), extent.finished(after))
                    for after in map(period.shifted, range(1, later + 1))
                    if extent and after.first <= extent.latest
                ]
                finished = extent is not None and extent.finished(period.shifted(0))
                found.append(Cohort(period, self._figure(joined), finished, returns))
            _count(each.figure for cohort in found for each in (cohort, *cohort.later))
        return found

    def streaks(self, first: date, last: date) -> dict[str, Figure]:
        """Users by their longest run of days inside the range, in bands such as 3, 4–6 and 60+."""
        timeline.check_range(first, last)
        steps = [step for step in _STREAK_STEPS if step <= (last - first).days + 1]
        window, found = timeline.window(first, last), {}
        for least, above in zip_longest(steps, steps[1:]):
            band, test = band_text(least, above), counting(least, above)
            found[band] = self._figure(functions.Streak(self.event.name, window, test))
        _count(found.values())
        return found

    def _did(self, period: Period) -> Query:
        return functions.Did(self.event.name, period.window)

    def _first(self, period: Period) -> Query:
        return functions.First(self.event.name, period.window)

    def _up_to(self, day: date, length: int) -> Figure:
        window = timeline.window(day - (length - 1) * DAY, day)
        return self._figure(functions.Did(self.event.name, window))

    def _figure(self, *conditions: Query) -> Figure:
        return Figure(narrowed(self.audience, *conditions))


def narrowed(audience: Query | None, *conditions: Query) -> Query:
    return tree.joined(tree.Joiner.AND, [*([] if audience is None else [audience]), *conditions])


def counting(least: int, below: int | None) -> Test:
    if below is None or below == least + 1:
        return Test(Comparison.EQUAL if below else Comparison.AT_LEAST, (str(least),))
    return Test(Comparison.BETWEEN, (str(least), str(below - 1)))


def band_text(least: int, below: int | None) -> str:
    """Such as 3, 4–6 or 60+."""
    return "–".join(counting(least, below).values) + ("" if below else "+")


def property_of(actor: Actor, event: Target, name: str, *, summed: bool = False) -> Property | None:
    """One that a report is to show. None for no name."""
    if not name.strip():
        return None
    catalogue, named = SqlCatalogue(), tree.Event(event.name, filter=tree.IsSet(name))
    require_readable(actor, named)
    if not catalogue.is_number(named, tree.Property(name)) and summed:
        raise Refusal(_("%s holds text, which has no sum. Choose a number.") % quoted(name))
    return catalogue.properties(named)[name_key(name)]


def _count(*groups: Iterable[Figure]) -> None:
    figures = list(chain(*groups))
    counted = audiences.count_each([figure.query for figure in figures])
    for figure, users in zip(figures, counted.counts, strict=True):
        figure.users = users
