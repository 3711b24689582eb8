"""Each user's number from their occurrences, exactly. Import it late: it loads pyarrow."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tags.bitmaps import rows
from tags.bitmaps.bits import SPAN, Bits, Integers
from tags.bitmaps.rows import USER, Flags
from tags.query.occurrence_sources import Kind, Measure, MeasureSource
from tags.query.occurrences import CENT, DAY, Column, Occurrences, between, columns_for

Number = int | Fraction
_SLOTS_FROM = 10_000  # Rows. From there, a slot for every offset is quicker.
_SORTED_BELOW = 60  # Times that. Counting by sorting stays quicker for so long.
_LABEL_BITS = 40
_ROUNDING = 1e-12  # More than a float's error in an average, as a share of it.


class Measured(NamedTuple):
    """The number of each measured user is `numbers / divisors`."""

    users: Integers  # Ascending.
    numbers: NDArray
    divisors: Integers | None = None

    def take(self, which: NDArray) -> "Measured":
        divisors = None if self.divisors is None else self.divisors[which]
        return Measured(self.users[which], self.numbers[which], divisors)

    def exact(self) -> Sequence[Number]:
        if self.divisors is None:
            return self.numbers.tolist()
        return list(map(Fraction, self.numbers.tolist(), self.divisors.tolist()))

    def roughly(self) -> NDArray[np.float64]:
        return self.numbers.astype(np.float64) / (1 if self.divisors is None else self.divisors)

    def compared(self, number: Number) -> NDArray[np.int8]:
        """For each user -1, 0 or 1, as theirs is below, at or above it."""
        rough, edge = self.roughly(), float(min(max(number, -(10**60)), 10**60))
        signs = np.sign(rough - edge).astype(np.int8)
        near = np.flatnonzero(abs(rough - edge) <= abs(edge) * _ROUNDING)
        close = self.take(near)
        divisors = 1 if close.divisors is None else close.divisors.astype(object)
        ours = close.numbers.astype(object) * number.denominator
        signs[near] = np.sign(ours - number.numerator * divisors)
        return signs


class _Groups:
    """Rows by their user."""

    def __init__(self, users: NDArray) -> None:
        self._of_rows, ordered = users, np.sort(users)
        starts = np.ones(len(users) + 1, np.bool_)
        np.not_equal(ordered[1:], ordered[:-1], out=starts[1:-1])
        edges = np.flatnonzero(starts)
        self.users, self.sizes = ordered.take(edges[:-1]).astype(np.int64), np.diff(edges)

    def sums(self, values: NDArray) -> NDArray:
        fits = _fits(values, int(self.sizes.max(initial=0)))
        return self._folded(np.add, values.astype(np.int64 if fits else object, copy=False), 0)

    def least(self, values: NDArray) -> NDArray:
        return self._folded(np.minimum, values, values.max(initial=0))

    def greatest(self, values: NDArray) -> NDArray:
        return self._folded(np.maximum, values, values.min(initial=0))

    def _folded(self, operation: np.ufunc, values: NDArray, start: int) -> NDArray:
        few = len(values) < _SLOTS_FROM
        slots = np.full(len(self.users) if few else SPAN, start, values.dtype)
        operation.at(
            slots, self.users.searchsorted(self._of_rows) if few else self._of_rows, values
        )
        return slots if few else slots.take(self.users)


def _fits(values: NDArray, times: int) -> bool:
    """Whether 64 bits hold the sum of any so many of them."""
    return max(int(values.max(initial=0)), -int(values.min(initial=0))) * times < 2**63


def columns_read(measure: Measure) -> list[str]:
    own = [] if measure.property is None else [rows.column_of(measure.property)]
    return columns_for(measure.selection, own)


def measured(measure: Measure, found: Occurrences) -> Measured:
    """`found` are those that it selects, in one chunk."""
    if measure.property is None:
        return _counted(measure.kind, found)
    users, column = found[USER], found.property(measure.property)
    if measure.kind is Kind.DISTINCT:
        return _distinct(users, column)
    if measure.kind is not Kind.SUM and column.filled is not None:
        users, column = users[column.filled], column.take(column.filled)
    groups = _Groups(users)
    fold = {Kind.MIN: groups.least, Kind.MAX: groups.greatest}.get(measure.kind, groups.sums)
    divisors = groups.sizes if measure.kind is Kind.AVG else None
    return Measured(groups.users, fold(column.values), divisors)


def _counted(kind: Kind, found: Occurrences) -> Measured:
    if kind is Kind.TIMES:
        groups = _Groups(found[USER])
        return Measured(groups.users, groups.sizes)
    pairs = _pairs(found[USER], found[DAY])
    if kind is Kind.DAYS:
        groups = _Groups(pairs >> _LABEL_BITS)
        return Measured(groups.users, groups.sizes)
    starts = np.flatnonzero(np.diff(pairs, prepend=-2) != 1)
    groups = _Groups(pairs[starts] >> _LABEL_BITS)
    return Measured(groups.users, groups.greatest(np.diff(starts, append=len(pairs))))


def _distinct(users: NDArray, column: Column) -> Measured:
    if column.keys is None:
        labels = np.unique(column.values, return_inverse=True)[1]
    else:
        labels = column.keys.dictionary_encode().indices.to_numpy().take(column.values)
    pairs = _pairs(users, (labels + 1) * column.flags)
    groups = _Groups(pairs >> _LABEL_BITS)
    return Measured(groups.users, groups.sums(pairs & (1 << _LABEL_BITS) - 1 > 0))


def _pairs(users: NDArray, labels: NDArray) -> Integers:
    """Each different user and label as one number, ascending."""
    pairs = np.sort(users.astype(np.int64) << _LABEL_BITS | labels)
    return pairs[np.diff(pairs, prepend=-1) != 0]


def users_in(source: MeasureSource, found: Occurrences) -> Bits:
    """`found` are those that its measure selects, in one chunk."""
    measure, users = source.measure, found[USER]
    # A range of counts or sums never holds 0, so it need not be known who is measured.
    if measure.kind is Kind.TIMES and source.high is None and source.low is not None:
        if (more := int(source.low) - 1) == 0:
            return Bits.of(users)
        if len(users) >= _SORTED_BELOW * _SLOTS_FROM:
            np.add.at(counts := np.zeros(SPAN, np.int32), users, np.int32(1))
            return Bits.where(counts > more)
        ordered = np.sort(users)
        return Bits.of(ordered[more:].compress(ordered[more:] == ordered[:-more]))
    if measure.kind is Kind.SUM and measure.property and len(users) >= _SLOTS_FROM:
        if (sums := _cent_sums(users, found.cents(measure.property))) is not None:
            low = None if source.low is None else -(-source.low // int(CENT))
            high = None if source.high is None else source.high // int(CENT)
            return Bits.where(between(sums, low, high))
        values = found.property(measure.property).values
        if values.dtype == np.int64 and _fits(values, len(values)):
            np.add.at(slots := np.zeros(SPAN, np.int64), users, values)
            return Bits.where(between(slots, source.low, source.high))
    numbers = measured(measure, found)
    return Bits.of(numbers.users[in_range(source, numbers)])


def _cent_sums(users: NDArray, cents: NDArray | None) -> NDArray | None:
    """For each offset, unless one needs over 32 bits. Half the memory takes half the time."""
    if cents is None or (cents.min(initial=0) < 0 and cents.clip(max=0).sum() < -(2**31)):
        return None
    np.add.at(sums := np.zeros(SPAN, np.int32), users, cents)
    return sums if sums.sum() == cents.sum() else None  # Each overflow loses 2^32.


def in_range(source: MeasureSource, found: Measured) -> Flags:
    if found.divisors is None:
        return between(found.numbers, source.low, source.high)
    flags, least = np.ones(len(found.users), np.bool_), int(source.strict)
    for end, side in (source.low, 1), (source.high, -1):
        if end is not None:
            flags &= found.compared(end) * side >= least
    return flags


def highest(chunks: Sequence[Measured], place: int) -> Number:
    """The number that is so far from the top, counting from 1."""
    if all(each.divisors is None and each.numbers.dtype != object for each in chunks):
        numbers = np.concatenate([each.numbers for each in chunks])
        numbers.partition(len(numbers) - place)
        return int(numbers[-place])
    rough = np.concatenate([each.roughly() for each in chunks])
    rough.partition(len(rough) - place)
    edge = rough[len(rough) - place]
    margin = abs(edge) * _ROUNDING
    place -= int(np.count_nonzero(rough > edge + margin))
    close = [each.take(between(each.roughly(), edge - margin, edge + margin)) for each in chunks]
    return sorted(number for each in close for number in each.exact())[-place]
