"""Rows kept on disk until the whole file is read, so that memory does not grow with it."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from core import threads
from core.scratch import Spill
from tags.bitmaps.bitmap import stable_order
from tags.bitmaps.bits import Integers
from tags.bitmaps.valued import buffers

RANGE_ROWS = 1 << 20  # About how many rows come back at a time.
RANGE_BYTES = 1 << 23  # And how many bytes of texts with their rows.
STRIDE = 1024
TABLE_BYTES = 1 << 25  # And how many bytes of a table.
_PAGE_BYTES = 1 << 17
_LENGTH_BITS = 12  # Enough for the longest text, in bytes.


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
        for pieces in self._pieces():
            rows = np.concatenate(pieces)
            yield rows.take(stable_order(rows[:, 0]), axis=0).T

    def _pieces(self) -> Iterator[list[Integers]]:
        """For each range, its rows from each run that has some."""
        for low, high in pairwise([0, *self._edges(), 2**62]) if self._runs else ():
            pieces = (self._between(run, low, high) for run in self._runs)
            if filled := list(filter(len, pieces)):
                yield filled

    def _edges(self) -> list[int]:
        marks = np.sort(np.concatenate([run.marks for run in self._runs]))
        step = RANGE_ROWS // STRIDE
        return np.unique(marks[step::step]).tolist()

    def _between(self, run: _Run, low: int, high: int) -> Integers:
        first, last = np.searchsorted(run.marks, [low, high]).tolist()
        start, end = max(first - 1, 0) * STRIDE, min(last * STRIDE, run.rows)
        size = 8 * self._width
        data = self._spill.get(run.offset + start * size, (end - start) * size)
        rows = np.frombuffer(data, np.int64).reshape(-1, self._width)
        return rows[slice(*np.searchsorted(rows[:, 0], [low, high]))]


class TextLedger(Ledger):
    """Each row also has a text. Its last field is then a handle, which says where that is."""

    def __init__(self, spill: Spill) -> None:
        super().__init__(spill)
        self._sizes: list[Integers] = []  # For each run, the bytes from each mark to the next.

    def add_texts(self, positions: Integers, places: Integers, texts: pa.Array) -> None:
        if len(positions):
            edges, data = buffers(texts)
            starts, lengths = edges[:-1].astype(np.int64) + self._spill.put(data), np.diff(edges)
            self.add(positions, places, starts << _LENGTH_BITS | lengths)
            strides = np.arange(0, len(lengths), STRIDE)
            self._sizes.append(np.add.reduceat(lengths + 8 * self._width, strides))

    def text(self, handle: int) -> str:
        return self._spill.get(*divmod(handle, 1 << _LENGTH_BITS)).decode()

    def text_ranges(self) -> Iterator[tuple[Integers, pa.Array]]:
        """As `ranges`, each with its rows' texts."""
        return threads.in_order(partial(self._sorted, pieces) for pieces in self._pieces())

    def _sorted(self, pieces: list[Integers]) -> tuple[Integers, pa.Array]:
        rows, data = np.concatenate(pieces), b"".join(map(self._bytes, pieces))
        edges = np.append(0, np.cumsum(rows[:, -1] & (1 << _LENGTH_BITS) - 1))
        texts = pa.LargeStringArray.from_buffers(len(rows), *map(pa.py_buffer, (edges, data)))
        if (np.diff(rows[:, 0]) < 0).any():
            order = stable_order(rows[:, 0])
            rows, texts = rows.take(order, axis=0), texts.take(order)
        return rows.T, texts.cast(pa.string())

    def _bytes(self, piece: Integers) -> bytes:
        first = int(piece[0, -1]) >> _LENGTH_BITS
        last, length = divmod(int(piece[-1, -1]), 1 << _LENGTH_BITS)
        return self._spill.get(first, last + length - first)

    def _edges(self) -> list[int]:
        marks = np.concatenate([run.marks for run in self._runs])
        order = np.argsort(marks)
        ranges = np.cumsum(np.concatenate(self._sizes)[order]) // RANGE_BYTES
        return np.unique(marks[order][1:][np.diff(ranges) > 0]).tolist()


class _Page(NamedTuple):
    offset: int
    size: int
    schema: pa.Schema
    first: int  # Of its groups.
    last: int


class TableLedger:
    """Rows of Arrow tables, each in a numbered group. They come back whole groups at a time."""

    GROUP = "group"  # The column that holds those numbers, none of which is negative.

    def __init__(self, spill: Spill) -> None:
        self._spill = spill
        self._pages: list[_Page] = []
        self._thread = ThreadPoolExecutor(1)  # It ends when the ledger is dropped.
        self._adding: Future[None] | None = None

    def add(self, table: pa.Table) -> None:
        """It is sorted and written while the caller goes on."""
        self._wait()
        self._adding = self._thread.submit(self._write, table)

    def _wait(self) -> None:
        if self._adding:
            self._adding.result()

    def _write(self, table: pa.Table) -> None:
        if not len(table):
            return
        if (np.diff(groups := table[self.GROUP].to_numpy()) < 0).any():
            order = stable_order(groups)
            table, groups = table.take(order), groups[order]
        [batch], schema = table.combine_chunks().to_batches(), table.schema
        step = len(table) * _PAGE_BYTES // table.nbytes + 1
        for start in range(0, len(table), step):
            data = batch.slice(start, step).serialize()
            ends = groups[start : start + step][[0, -1]].tolist()
            self._pages.append(_Page(self._spill.put(data), data.size, schema, *ends))

    def ranges(self) -> Iterator[pa.Table]:
        """Each has the rows of a range of groups. The rows of one group keep their order."""
        self._wait()
        firsts, lasts, sizes = (
            np.array([getattr(page, name) for page in self._pages], np.int64)
            for name in ("first", "last", "size")
        )
        order = np.argsort(firsts)
        passed = np.diff(np.cumsum(sizes[order]) // TABLE_BYTES, prepend=0) > 0
        for low, high in pairwise([0, *np.unique(firsts[order][passed]).tolist(), 2**62]):
            pages = (self._pages[at] for at in np.flatnonzero((firsts < high) & (lasts >= low)))
            if pieces := list(filter(len, (self._between(page, low, high) for page in pages))):
                yield pa.concat_tables(pieces, promote_options="default")

    def _between(self, page: _Page, low: int, high: int) -> pa.Table:
        batch = pa.ipc.read_record_batch(self._spill.get(page.offset, page.size), page.schema)
        if page.first < low or page.last >= high:
            batch = batch[slice(*batch[self.GROUP].to_numpy().searchsorted([low, high]))]
        return pa.Table.from_batches([batch])
