"""An event's occurrences and the sums of a property over time, whole or split by another."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from core.database import reading
from tags.attribute_types.number import NUMBER
from tags.bitmaps import rows
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SHIFT, SPAN, Bits, Integers
from tags.bitmaps.rows import USER
from tags.events import scanning, timeline
from tags.events.activity import Activity, Total, narrowed
from tags.events.timeline import Period, Unit
from tags.models import Property
from tags.query import functions, tree
from tags.query.functions import selections
from tags.query.occurrence_sources import Selection
from tags.query.occurrences import DAY, Column, Occurrences
from tags.query.tree import Query
from tags.store import property_texts
from tags.store.catalogue import SqlCatalogue
from tags.store.occurrence_columns import ChunkReader

MOST_VALUES = 6
_CANDIDATES = 200  # Of each batch, from which the commonest values are chosen.
Value = str | int  # A text's key, or billionths.


class Series(NamedTuple):
    value: str | None  # None without a split, for all other values, and for no value.
    filter: Query | None
    whole: Total
    periods: list[Total]


class Totals(NamedTuple):
    periods: list[Period]
    whole: Total
    series: list[Series]  # Of a split, only those that have occurrences.


def over_time(
    activity: Activity,
    first: date,
    last: date,
    unit: Unit,
    summed: Property | None = None,
    split: Property | None = None,
) -> Totals:
    periods, event = timeline.cut(first, last, unit), activity.event.name
    starts, window = [each.first.toordinal() for each in periods], timeline.window(first, last)
    with reading():
        users = scanning.members(activity.audience)
        selection = selections.in_window(SqlCatalogue(), tree.Event(event), window)
        batches = scanning.cut(selection, starts)
        values = _commonest(users, selection, batches, split.key) if split else []
        filters = _filters(split, _spelled(selection, split, values)) if split else [(None, None)]
        tally = _Tally(starts, batches, summed, split, values)
        nothing = np.zeros((3, len(filters) + 1, len(periods) + 1), object)
        found = sum(scanning.by_chunk(users, selection, tally.task), nothing)

    def total(row: int, column: int, passing: Query | None, days: tree.Window) -> Total:
        query = narrowed(activity.audience, functions.Did(event, days, filter=passing))
        return Total(query, *found[:, row, column].tolist())

    series = [
        Series(
            value,
            passing,
            total(row, -1, passing, window),
            [total(row, column, passing, each.window) for column, each in enumerate(periods)],
        )
        for row, (value, passing) in enumerate(filters)
        if not split or found[0, row, -1]
    ]
    return Totals(periods, total(-1, -1, None, window), series)


def _filters(split: Property, values: Sequence[str]) -> list[tuple[str | None, Query | None]]:
    """For each value, for all others, and for none."""
    other: Query = tree.IsSet(split.name)
    other = tree.without(other, tree.HasValue(split.name, tuple(values))) if values else other
    own = [(value, tree.HasValue(split.name, (value,))) for value in values]
    return [*own, (None, other), (None, tree.IsSet(split.name, inverted=True))]


def _spelled(selection: Selection, split: Property, values: list[Any]) -> list[str]:
    if split.holds == NUMBER.name:
        return list(map(NUMBER.show, values))
    spellings = property_texts.spellings(selection.target, split.key, values, selection.days)
    return [spellings[value] for value in values]


def _commonest(
    users: Bitmap, selection: Selection, batches: Sequence[Selection], key: str
) -> list[Value]:
    def task(reader: ChunkReader, bits: Bits) -> Callable[[], Counter[Value]]:
        found = scanning.in_batches(reader, bits, batches, [rows.column_of(key)])
        return lambda: sum((_frequent(each.property(key)) for each in found), Counter())

    counts: Counter[Value] = Counter()
    for some in scanning.by_chunk(users, selection, task):
        counts.update(some)
    return sorted(counts, key=lambda value: (-counts[value], value))[:MOST_VALUES]


def _frequent(column: Column) -> Counter[Value]:
    values = column.values if column.filled is None else column.values[column.filled]
    if column.keys is None:
        different, counts = np.unique(values, return_counts=True)
        most = np.argsort(-counts, kind="stable")[:_CANDIDATES]
        return Counter(dict(zip(different[most].tolist(), counts[most].tolist(), strict=True)))
    coded = column.keys.dictionary_encode()
    counts = np.bincount(coded.indices.to_numpy().take(values))
    most = np.argsort(-counts, kind="stable")[:_CANDIDATES]
    keys = coded.dictionary.take(most).to_pylist()
    return +Counter(dict(zip(keys, counts[most].tolist(), strict=True)))


class _Tally(NamedTuple):
    """Gives users, occurrences and sums, by series and period. The last of each is for them all."""

    starts: list[int]
    batches: Sequence[Selection]
    summed: Property | None
    split: Property | None
    values: list[Value]

    def task(self, reader: ChunkReader, users: Bits) -> Callable[[], NDArray]:
        names = [rows.column_of(each.key) for each in (self.summed, self.split) if each]
        found = scanning.in_batches(reader, users, self.batches, names)
        return lambda: self._of_chunk(found)

    def _of_chunk(self, batches: Iterator[Occurrences]) -> NDArray:
        height = len(self.values) + 2 if self.split else 1
        tally = np.zeros((3, height + 1, len(self.starts) + 1), object)
        doers = np.zeros((height, SPAN), np.bool_)
        for batch, found in zip(self.batches, batches, strict=True):
            days = np.arange(batch.days[0], batch.days[-1] + 1)
            periods = np.searchsorted(self.starts, days, "right") - 1
            first, width = periods[0], periods[-1] - periods[0] + 1
            series, size = self._series_of(found), height * width
            cells = series * width + (periods - first).take(found[DAY] - days[0])
            doers[series, found[USER]] = True
            numbers: list[NDArray] = [_users_in(cells, found[USER], size)]
            numbers.append(np.bincount(cells, minlength=size))
            if self.summed:
                numbers.append(scanning.sums(cells, found.property(self.summed.key).values, size))
            for layer, each in zip(tally, numbers, strict=False):
                layer[:height, first : first + width] = each.reshape(height, width).tolist()
        tally[1:, :, -1] = tally[1:].sum(axis=2)
        tally[1:, -1, -1] = tally[1:, :, -1].sum(axis=1)
        tally[0, :, -1] = [int(np.count_nonzero(each)) for each in (*doers, doers.any(axis=0))]
        return tally

    def _series_of(self, found: Occurrences) -> Integers:
        if not self.split:
            return np.zeros(len(found), np.int64)
        column, other = found.property(self.split.key), len(self.values)
        if column.keys is not None:
            places = pc.index_in(column.keys, pa.array(self.values, pa.string())).fill_null(other)
            series = places.to_numpy().astype(np.int64).take(column.values)
        else:
            series = np.full(len(found), other)
            for place, value in enumerate(self.values if self.split.holds == NUMBER.name else ()):
                series[column.values == value] = place
        return series if column.filled is None else np.where(column.filled, series, other + 1)


def _users_in(cells: Integers, users: NDArray, size: int) -> Integers:
    """How many different ones each cell has. A batch has so few cells that 32 bits hold both."""
    pairs = np.sort(cells.astype(np.uint32) << SHIFT | users.astype(np.uint32))
    different = np.append(pairs[:1], pairs[1:][pairs[1:] != pairs[:-1]])
    return np.diff(different.searchsorted(np.arange(size + 1, dtype=np.uint32) << SHIFT))
