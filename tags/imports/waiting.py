"""Batches that wait on disk until all their IDs can meet the dictionary in one sorted pass.

Batch by batch, every one would touch most pages of the dictionary's index.
"""

import pickle
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from config.jobs.running import Progress
from tags.bitmaps.bits import Integers
from tags.imports.identity import Ids, Locate
from tags.imports.rows import Batch
from tags.imports.spill import Spill

PAGE = 1024
RANGE_PAGES = 200
_Stored = tuple[int, int]


class _Run(NamedTuple):
    """A batch, and its distinct IDs in sorted pages."""

    batch: _Stored
    pages: list[_Stored]
    marks: list[str]  # The first ID of each page.
    found: list[_Stored]  # Their positions, a range at a time.


def _sort_keys(texts: pa.Array) -> pa.Array:
    """An address's spellings stay together and in the file's order, so that the first is stored."""
    addresses = pc.match_substring(texts, "@")
    return (
        pc.if_else(addresses, pc.utf8_lower(texts), texts) if pc.any(addresses).as_py() else texts
    )


class Waiting:
    def __init__(self, spill: Spill) -> None:
        self._spill = spill
        self._runs: list[_Run] = []

    def __bool__(self) -> bool:
        return bool(self._runs)

    def add(self, batch: Batch, ids: Ids) -> None:
        order = pc.sort_indices(_sort_keys(ids.texts)).to_numpy().astype(np.int64)
        pages = [ids.texts.take(order[at : at + PAGE]) for at in range(0, len(order), PAGE)]
        ranks = np.argsort(order)[ids.codes]
        whole = self._put((replace(batch), ids.own_positions, ids.rows, ranks))
        marks = [_sort_keys(page[:1])[0].as_py() for page in pages]
        self._runs.append(_Run(whole, [self._put(page) for page in pages], marks, []))

    def located(self, locate: Locate, progress: Progress) -> Iterator[tuple[Batch, Integers]]:
        marks = sorted(mark for run in self._runs for mark in run.marks)
        edges = ["", *sorted(set(marks[RANGE_PAGES::RANGE_PAGES])), None] if marks else []
        for done, (low, high) in enumerate(pairwise(edges), 1):
            pieces = [self._between(run, low or "", high) for run in self._runs]
            encoded = pa.concat_arrays(pieces).dictionary_encode()
            positions = locate(encoded.dictionary.to_pylist())[encoded.indices.to_numpy()]
            ends = np.cumsum([len(piece) for piece in pieces])
            for run, some in zip(self._runs, np.split(positions, ends[:-1]), strict=True):
                run.found.append(self._put(some))
            progress(0.8 * done / len(edges))
        for done, run in enumerate(self._runs, 1):
            batch, positions, rows, ranks = self._get(run.batch)
            positions[rows] = np.concatenate([self._get(some) for some in run.found])[ranks]
            yield batch, positions
            progress(0.8 + 0.2 * done / len(self._runs))

    def _between(self, run: _Run, low: str, high: str | None) -> pa.Array:
        first = max(bisect_left(run.marks, low) - 1, 0)
        last = None if high is None else bisect_right(run.marks, high)
        texts = pa.concat_arrays(
            [pa.array([], pa.string()), *map(self._get, run.pages[first:last])]
        )
        within = pc.greater_equal(keys := _sort_keys(texts), low)
        return texts.filter(within if high is None else pc.and_(within, pc.less(keys, high)))

    def _put(self, thing: object) -> _Stored:
        data = pickle.dumps(thing)
        return self._spill.put(data), len(data)

    def _get(self, stored: _Stored) -> Any:
        return pickle.loads(self._spill.get(*stored))  # From this process's own unnamed file.
