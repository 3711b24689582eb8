"""Finding the positions of text IDs: in sorted order, or only provisionally."""

import pickle
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import compress, pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.scratch import Spill
from jobs.running import Progress
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SHIFT, Integers
from tags.formats import Locate
from tags.formats.table import Batch, mask
from tags.imports.id_cells import Ids
from tags.store import ids as dictionary
from tags.store.match_keys import keys_of

FIRST_PROVISIONAL = 2**39  # Far above any position that the dictionary will reach.
PAGE = 1024
RANGE_PAGES = 200
_UNCOPIED = 1 << 16  # A buffer of so many bytes goes to the file as it is, beside the pickle.
_Stored = list[tuple[int, int]]  # Offsets and sizes.
T = TypeVar("T")
R = TypeVar("R")


class _Run(NamedTuple):
    """A batch, and its distinct IDs in sorted pages."""

    batch: _Stored
    pages: list[_Stored]
    marks: list[str]  # The first ID of each page.
    found: list[_Stored]  # Their positions, a range at a time.


class _Range(NamedTuple):
    """The IDs of all runs between two marks."""

    texts: list[str]  # Sorted.
    places: list[Integers]  # For each run, where in `texts` its IDs are.


def _sort_keys(texts: pa.Array) -> pa.Array:
    """E-mail addresses sort in lower case, so that the file's first spelling is the one stored."""
    if pc.string_is_ascii(texts).false_count:
        lower = pc.utf8_lower(texts)
    elif (lower := pc.ascii_lower(texts)).equals(texts):
        return texts
    return pc.if_else(pc.match_substring(texts, "@"), lower, texts)


def _inverse(order: Integers) -> Integers:
    inverse = np.empty(len(order), np.int64)
    inverse[order] = np.arange(len(order))
    return inverse


class IdResolver:
    """Spools batches, then resolves their text IDs in sorted order.

    Batch by batch, every one would touch most pages of the dictionary's index. A second thread
    sorts and reads back, one step ahead of the one that uses the database.
    """

    def __init__(self, spill: Spill) -> None:
        self._spill = spill
        self._thread = ThreadPoolExecutor(1)  # It ends when the resolver is dropped.
        self.runs: list[Future[_Run]] = []

    def add(self, batch: Batch, ids: Ids) -> None:
        """The batch must be left alone from here on. It keeps the `cells` that it has read."""
        if self.runs:
            self.runs[-1].result()  # Or batches could pile up in memory.
        self.runs.append(self._thread.submit(self._spooled, batch, ids))

    def located(self, locate: Locate, progress: Progress) -> Iterator[tuple[Batch, Integers]]:
        runs = [run.result() for run in self.runs]
        marks = sorted(mark for run in runs for mark in run.marks)
        edges = ["", *sorted(set(marks[RANGE_PAGES::RANGE_PAGES])), None] if marks else []
        ranges = self._ahead(partial(self._range, runs), pairwise(edges))
        for done, (texts, places) in enumerate(ranges, 1):
            positions = locate(texts)
            for run, some in zip(runs, places, strict=True):
                run.found.append(self._put(positions[some]))
            progress(0.8 * done / len(edges))
        for done, located in enumerate(self._ahead(self._read_back, runs), 1):
            yield located
            progress(0.8 + 0.2 * done / len(runs))

    def _ahead(self, work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """As `map`, with the next result under way while the caller uses this one."""
        waiting: list[Future[R]] = []
        for item in items:
            waiting.append(self._thread.submit(work, item))
            if len(waiting) > 1:
                yield waiting.pop(0).result()
        yield from (last.result() for last in waiting)

    def _spooled(self, batch: Batch, ids: Ids) -> _Run:
        keys = _sort_keys(ids.texts)
        order = pc.sort_indices(keys).to_numpy().astype(np.int64)
        pages = [ids.texts.take(order[at : at + PAGE]) for at in range(0, len(order), PAGE)]
        whole = self._put((batch, ids.numbers, ids.rows, _inverse(order)[ids.codes]))
        marks = keys.take(order[::PAGE]).to_pylist()
        return _Run(whole, [self._put(page) for page in pages], marks, [])

    def _range(self, runs: list[_Run], edges: tuple[str | None, str | None]) -> _Range:
        pieces = [self._between(run, edges[0] or "", edges[1]) for run in runs]
        texts = pa.concat_arrays(pieces)
        order = pc.sort_indices(_sort_keys(texts)).to_numpy()  # Stable, so the first stays first.
        texts, first = texts.take(order), np.ones(len(order), np.bool_)
        first[1:] = mask(pc.not_equal(texts[1:], texts[:-1]))
        places = (np.cumsum(first) - 1)[_inverse(order)]
        ends = np.cumsum([len(piece) for piece in pieces])
        return _Range(texts.filter(first).to_pylist(), np.split(places, ends[:-1]))

    def _read_back(self, run: _Run) -> tuple[Batch, Integers]:
        batch, numbers, rows, ranks = self._get(run.batch)
        positions = numbers.copy()
        if len(rows):
            positions[rows] = np.concatenate([self._get(some) for some in run.found])[ranks]
        return batch, positions

    def _between(self, run: _Run, low: str, high: str | None) -> pa.Array:
        first = max(bisect_left(run.marks, low) - 1, 0)
        last = None if high is None else bisect_right(run.marks, high)
        pages = map(self._get, run.pages[first:last])
        texts = pa.chunked_array(pages, pa.string()).combine_chunks()
        within = pc.greater_equal(keys := _sort_keys(texts), low)
        return texts.filter(within if high is None else pc.and_(within, pc.less(keys, high)))

    def _put(self, thing: object) -> _Stored:
        large: list[memoryview] = []

        def is_small(buffer: pickle.PickleBuffer) -> bool:
            if not (small := buffer.raw().nbytes < _UNCOPIED):
                large.append(buffer.raw())
            return small

        data = memoryview(pickle.dumps(thing, protocol=5, buffer_callback=is_small))
        return [(self._spill.put(each), each.nbytes) for each in (data, *large)]

    def _get(self, stored: _Stored) -> Any:
        data, *large = (self._spill.get(*each) for each in stored)
        return pickle.loads(data, buffers=large)  # From this process's own unnamed file.


class Provisional:
    """Finds positions, and makes up ones that are never stored for the IDs that have none.

    It keeps a 64-bit hash and a position for each such ID, rather than its text.
    """

    def __init__(self) -> None:
        self._hashes = np.empty(0, np.int64)  # Ascending.
        self._positions = np.empty(0, np.int64)

    def __call__(self, texts: Sequence[str]) -> Integers:
        positions = dictionary.find_or_former(texts)
        missing = positions == dictionary.UNKNOWN
        keys = keys_of(list(compress(texts, missing.tolist())))
        hashes, which = np.unique(np.fromiter(map(hash, keys), np.int64), return_inverse=True)
        places = np.searchsorted(self._hashes, hashes)
        unseen = places == len(self._hashes)
        unseen[~unseen] = self._hashes[places[~unseen]] != hashes[~unseen]
        made = np.empty(len(hashes), np.int64)
        made[~unseen] = self._positions[places[~unseen]]
        made[unseen] = FIRST_PROVISIONAL + len(self._hashes) + np.arange(unseen.sum())
        self._hashes = np.insert(self._hashes, places[unseen], hashes[unseen])
        self._positions = np.insert(self._positions, places[unseen], made[unseen])
        positions[missing] = made[which]
        return positions


def without_provisional(users: Bitmap) -> Bitmap:
    return Bitmap({n: bits for n, bits in users.chunks.items() if n < FIRST_PROVISIONAL >> SHIFT})
