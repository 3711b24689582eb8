"""Putting rows in the order of their integer IDs, in bounded memory."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import IO

import numpy as np
import pyarrow as pa

from tags.formats.table import Arrays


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


def merged(runs: Sequence[Iterator[Arrays]], ahead: int) -> Iterator[Arrays]:
    """Each run ascends by its first column. It is read `ahead` rows ahead, or one batch."""
    waiting: dict[Iterator[Arrays], list[pa.RecordBatch]] = {run: [] for run in runs}
    while True:
        for run, batches in waiting.items():
            while sum(map(len, batches)) < ahead and (arrays := next(run, None)):
                batches.append(_record_batch(arrays))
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
