"""Rows kept on disk until the whole file is read, so that memory does not grow with it."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from core.scratch import Spill
from tags.bitmaps.bits import Integers

RANGE_ROWS = 1 << 20  # About how many rows come back at a time.
STRIDE = 1024


class _Run(NamedTuple):
    offset: int
    rows: int
    marks: Integers  # The position in every STRIDE-th row.


class Ledger:
    """Rows of integers, of which the first is a position. They come back user by user."""

    def __init__(self, spill: Spill) -> None:
        self._spill = spill
        self._runs: list[_Run] = []
        self._width = 0

    def add(self, positions: Integers, *fields: Integers) -> None:
        """`positions` is ascending."""
        if len(positions):
            rows = np.stack([positions, *fields], axis=1, dtype=np.int64)
            self._width = rows.shape[1]
            marks = positions[::STRIDE].copy()
            self._runs.append(_Run(self._spill.put(rows.data), len(rows), marks))

    def ranges(self) -> Iterator[Integers]:
        """The fields, for one range of users after another. A user's rows keep their order."""
        if not self._runs:
            return
        marks = np.sort(np.concatenate([run.marks for run in self._runs]))
        step = RANGE_ROWS // STRIDE
        for low, high in pairwise([0, *np.unique(marks[step::step]).tolist(), 2**62]):
            rows = np.concatenate([self._between(run, low, high) for run in self._runs])
            if len(rows):
                yield rows.take(np.argsort(rows[:, 0], kind="stable"), axis=0).T

    def _between(self, run: _Run, low: int, high: int) -> Integers:
        first, last = np.searchsorted(run.marks, [low, high]).tolist()
        start, end = max(first - 1, 0) * STRIDE, min(last * STRIDE, run.rows)
        size = 8 * self._width
        data = self._spill.get(run.offset + start * size, (end - start) * size)
        rows = np.frombuffer(data, np.int64).reshape(-1, self._width)
        return rows[slice(*np.searchsorted(rows[:, 0], [low, high]))]
