"""Putting rows in the order of their integer IDs, in bounded memory."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import IO

import numpy as np
import pyarrow as pa

from core.database import batches_by_size
from tags.formats.table import Arrays

RUN_BYTES = 16 << 20  # Sorted at once.
_AHEAD_BYTES = 4 << 20  # What a merge reads at a time, however many runs share it.


def ascending(file: IO[bytes], batches: Iterable[Arrays], most_rows: int) -> Iterator[Arrays]:
    """By their first column. Runs of them are sorted into the file, and then all merged."""
    spools = []
    runs = batches_by_size(map(_record_batch, batches), lambda batch: batch.nbytes, RUN_BYTES)
    for run in map(pa.concat_batches, runs):
        rows = run.take(np.argsort(run[0].to_numpy()))
        size = math.ceil(len(rows) * _AHEAD_BYTES / rows.nbytes * len(rows) / most_rows)
        pieces = (rows[start : start + size].columns for start in range(0, len(rows), size))
        spools.append(spooled(file, pieces))
    return merged(spools)


def spooled(file: IO[bytes], batches: Iterable[Arrays]) -> Iterator[Arrays]:
    """Append them to the file now, and read them back as they are asked for."""
    places = []
    for arrays in batches:
        batch = _record_batch(arrays)
        places.append((file.seek(0, os.SEEK_END), file.write(batch.serialize()), batch.schema))

    def read() -> Iterator[Arrays]:
        for start, size, schema in places:
            file.seek(start)
            yield pa.ipc.read_record_batch(file.read(size), schema).columns

    return read()


def merged(runs: Sequence[Iterator[Arrays]]) -> Iterator[Arrays]:
    """Each run ascends by its first column. It is read between one and two batches ahead."""
    waiting: dict[Iterator[Arrays], list[pa.RecordBatch]] = {run: [] for run in runs}
    ahead = dict.fromkeys(runs, 1)
    while True:
        for run, batches in waiting.items():
            while sum(map(len, batches)) < ahead[run] and (arrays := next(run, None)):
                batches.append(_record_batch(arrays))
                ahead[run] = len(arrays[0])
        waiting = {run: batches for run, batches in waiting.items() if batches}
        if len(waiting) < 2:
            break
        # No row that is yet to be read comes before this one.
        last = min(batches[-1][0][-1].as_py() for batches in waiting.values())
        ready = []
        for batches in waiting.values():
            cuts = [(b, int(np.searchsorted(b[0].to_numpy(), last, "right"))) for b in batches]
            ready += [batch[:cut] for batch, cut in cuts if cut]
            batches[:] = [batch[cut:] for batch, cut in cuts if cut < len(batch)]
        rows = pa.concat_batches(ready)
        yield rows.take(np.argsort(rows[0].to_numpy(), kind="stable")).columns
    for run, batches in waiting.items():
        yield from (batch.columns for batch in batches)
        yield from run


def _record_batch(arrays: Arrays) -> pa.RecordBatch:
    return pa.record_batch(arrays, names=[str(index) for index in range(len(arrays))])
