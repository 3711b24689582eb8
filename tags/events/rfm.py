"""An event's users by how recently they did it, how often, and how much they spent."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.database import reading
from tags.attribute_types.number import NUMBER
from tags.bitmaps import rows
from tags.bitmaps.bits import SPAN, Bits
from tags.bitmaps.rows import USER
from tags.events import scanning, timeline
from tags.events.activity import Activity, Total, counting, narrowed
from tags.models import Property
from tags.query import functions, occurrences, tree
from tags.query.functions import selections
from tags.query.functions.measures import Sum, Times
from tags.query.tree import Comparison, Query, Test
from tags.store.catalogue import SqlCatalogue
from tags.store.occurrence_columns import ChunkReader

_DAYS_AGO = (0, 7, 14, 30, 60, 90, 180, 365)  # Where each band begins.
_TIMES = (1, 2, 3, 5, 10, 20)
# Users are counted between each two of these, in billionths, and those counts joined into bands.
AMOUNTS = [digit * 10**power for power in range(7, 28) for digit in (1, 2, 5)]
_SHARES = (0.25, 0.5, 0.75, 0.95)  # Of the users, who are below the end of each band of spend.
_IN_64_BITS = np.array(AMOUNTS[: bisect_left(AMOUNTS, 2**63)])


class Band(NamedTuple):
    """None is no end."""

    least: int | None = None
    below: int | None = None


ANY = Band()


@dataclass
class Grid:
    """Recency is in days before `last`, and everything is counted from `first` to then."""

    activity: Activity
    first: date
    last: date
    summed: Property | None
    _days_ago: list[int]
    _tally: NDArray  # Users, occurrences and sums, each by recency, frequency and spend.

    @property
    def recency(self) -> list[Band]:
        return _bands(self._days_ago)

    @property
    def frequency(self) -> list[Band]:
        return _bands(list(_TIMES))

    @property
    def spend(self) -> list[Band]:
        """With round ends, near each quarter of the users and the top twentieth."""
        below = self._tally[0].sum(axis=(0, 1)).astype(np.int64).cumsum()
        useful = np.flatnonzero((below > 0) & (below < below[-1]))
        nearest = (abs(below[useful] - share * below[-1]).argmin() for share in _SHARES)
        ends = sorted({AMOUNTS[useful[at]] for at in nearest}) if len(useful) else []
        return _bands([None, *ends])

    def cell(self, recency: Band = ANY, frequency: Band = ANY, spend: Band = ANY) -> Total:
        """The ends of `spend` may be any of `AMOUNTS`."""
        cuts = _cut(self._days_ago, recency), _cut(list(_TIMES), frequency)
        inside = self._tally[:, cuts[0], cuts[1], _cut([None, *AMOUNTS], spend)]
        conditions = [*self._recently(recency), *self._often(frequency), *self._spent(spend)]
        query = narrowed(self.activity.audience, *conditions)
        return Total(query, *inside.sum(axis=(1, 2, 3)).tolist())

    def _recently(self, band: Band) -> Iterator[Query]:
        name, last = self.activity.event.name, self.last
        start = self.first if band.below is None else last - (band.below - 1) * timeline.DAY
        end = last - (band.least or 0) * timeline.DAY
        yield functions.Did(name, timeline.window(start, end))
        if band.least:
            yield tree.Not(functions.Did(name, timeline.window(end + timeline.DAY, last)))

    def _often(self, band: Band) -> Iterator[Query]:
        if band.least:
            test = counting(band.least, band.below)
            yield Times(self.activity.event.name, timeline.window(self.first, self.last), test)

    def _spent(self, band: Band) -> Iterator[Query]:
        name, window = self.activity.event.name, timeline.window(self.first, self.last)
        for end, comparison in zip(band, (Comparison.AT_LEAST, Comparison.BELOW), strict=True):
            if self.summed and end is not None:
                test = Test(comparison, (NUMBER.show(end),))
                yield Sum(name, window, test, of=tree.Property(self.summed.name))


def _bands(starts: list) -> list[Band]:
    return [Band(*ends) for ends in zip_longest(starts, starts[1:])]


def _cut(starts: list, band: Band) -> slice:
    return slice(*(None if end is None else starts.index(end) for end in band))


def grid(activity: Activity, first: date, last: date, summed: Property | None = None) -> Grid:
    timeline.check_range(first, last)
    days_ago = [days for days in _DAYS_AGO if days <= (last - first).days]
    shape = len(days_ago), len(_TIMES), len(AMOUNTS) + 1
    key = summed.key if summed else None

    def tally(batches: Iterator[occurrences.Occurrences]) -> NDArray:
        latest, times, spent = _of_each_user(batches, key)
        edges = np.array(AMOUNTS, object) if spent.dtype == object else _IN_64_BITS
        places = (
            np.searchsorted(days_ago, last.toordinal() - latest, "right") - 1,
            np.searchsorted(_TIMES, times, "right") - 1,
            edges.searchsorted(spent, "right"),
        )
        cells, size = np.ravel_multi_index(places, shape), int(np.prod(shape))
        each = np.ones(len(cells), np.int64), times, spent
        return np.stack([scanning.sums(cells, values, size) for values in each])

    def task(reader: ChunkReader, users: Bits) -> Callable[[], NDArray]:
        names = [rows.column_of(key)] if key else []
        found = scanning.in_batches(reader, users, scanning.cut(selection, selection.days), names)
        return lambda: tally(found).reshape(3, *shape)

    with reading():
        event, window = tree.Event(activity.event.name), timeline.window(first, last)
        selection = selections.in_window(SqlCatalogue(), event, window)
        chunks = scanning.by_chunk(scanning.members(activity.audience), selection, task)
        found = sum(chunks, np.zeros((3, *shape), object))
    return Grid(activity, first, last, summed, days_ago, found)


def _of_each_user(batches: Iterator[occurrences.Occurrences], key: str | None) -> list[NDArray]:
    """The latest day, the times and the sum of each who has an occurrence."""
    latest, (times, spent), largest = np.zeros(SPAN, np.int32), np.zeros((2, SPAN), np.int64), 0
    for found in batches:
        np.maximum.at(latest, found[USER], found[occurrences.DAY])
        np.add.at(times, found[USER], 1)
        if key:
            values = found.property(key).values
            largest = max(largest, int(values.max(initial=0)), -int(values.min(initial=0)))
            if largest * int(times.max()) >= 2**63:
                spent = spent.astype(object, copy=False)
            np.add.at(spent, found[USER], values.astype(spent.dtype, copy=False))
    doers = np.flatnonzero(times > 0)
    return [each.take(doers) for each in (latest, times, spent)]
