"""A measure's mean in two groups of users, and how far chance could have moved the difference."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
from django.utils.translation import gettext as _
from numpy.typing import NDArray

from core.database import reading
from core.errors import Refusal
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import Bits
from tags.bitmaps.planes import UNIT
from tags.events import scanning
from tags.query.functions.measures import Measure
from tags.store.catalogue import SqlCatalogue, refusing
from tags.store.occurrence_columns import ChunkReader


@dataclass(frozen=True)
class Sample:
    users: int = 0
    total: Fraction = Fraction(0)
    squares: float = 0.0  # Of each user's distance from the mean.

    @classmethod
    def of(cls, numbers: NDArray, users: int, unit: int = 1) -> "Sample":
        """Some of the users have these whole `numbers` of `1 / unit`, and the rest have 0."""
        [total] = scanning.sums(np.zeros(len(numbers), np.int64), numbers, 1)
        mean = total / max(users, 1)
        squares = np.square(numbers.astype(np.float64) - mean).sum()
        squares += (users - len(numbers)) * mean**2
        return cls(users, Fraction(total, unit), float(squares) / unit**2)

    def __add__(self, other: "Sample") -> "Sample":
        users = self.users + other.users
        between = float(self.mean - other.mean) ** 2 * self.users * other.users / max(users, 1)
        return Sample(users, self.total + other.total, self.squares + other.squares + between)

    @property
    def mean(self) -> Fraction:
        return self.total / max(self.users, 1)


@dataclass
class Means:
    """Each group has two users or more."""

    audience: Sample
    holdout: Sample

    @property
    def difference(self) -> float:
        return float(self.audience.mean - self.holdout.mean)

    @cached_property
    def interval(self) -> tuple[float, float]:
        """The wider of Welch's and Student's 95% intervals.

        Few users buy, so a small holdout often shows no spread at all. Welch's alone would take
        that for certainty.
        """
        groups = self.audience, self.holdout
        errors = [each.squares / (each.users - 1) / each.users for each in groups]
        if not any(errors):
            return self.difference, self.difference
        parts = zip(errors, groups, strict=True)
        freedom = 1 / sum((error / sum(errors)) ** 2 / (each.users - 1) for error, each in parts)
        welch = t_95(freedom) * math.sqrt(sum(errors))
        freedom = sum(each.users - 1 for each in groups)
        pooled = sum(each.squares for each in groups) / freedom
        student = t_95(freedom) * math.sqrt(pooled * sum(1 / each.users for each in groups))
        return self.difference - max(welch, student), self.difference + max(welch, student)

    @property
    def direction(self) -> int:
        """1 if the audience's is higher, -1 if lower, and 0 if it could be chance."""
        low, high = self.interval
        return (low > 0) - (high < 0)


def t_95(freedom: float) -> float:
    """95% of Student's t lies within this of 0. As an angle, its density is a power of a cosine."""
    root = math.sqrt(freedom)
    edges = np.linspace(0, min(math.pi / 2, 10 / root), 10_001)
    areas = np.append(0, (np.cos((edges[:-1] + edges[1:]) / 2) ** (freedom - 1)).cumsum())
    return root * math.tan(np.interp(0.95 * areas[-1], areas, edges))


def compare(measure: Measure, audience: Bitmap, holdout: Bitmap) -> Means:
    """A user without an occurrence counts as 0."""
    if not measure.kind.none_is_zero:
        said = _("%s(…) has no value for those who did nothing. Compare sum(…) or times(…).")
        raise Refusal(said % measure.word)
    if min(len(audience), len(holdout)) < 2:
        raise Refusal(_("Comparing sums needs two users or more in each group."))
    unit = 1 if measure.kind.counts else UNIT

    def task(reader: ChunkReader, users: Bits) -> Callable[[], list[Sample]]:
        read, groups = (
            reader.measured(source),
            [g.chunk(reader.number) for g in (audience, holdout)],
        )

        def samples() -> list[Sample]:
            found = read()
            return [Sample.of(found.numbers[g.holds(found.users)], len(g), unit) for g in groups]

        return samples

    with reading(), refusing():
        source = measure.measure(SqlCatalogue())
        chunks = list(scanning.by_chunk(audience | holdout, source.selection, task))
    return Means(*(sum(each, Sample()) for each in zip(*chunks, strict=True)))
