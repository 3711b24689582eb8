"""A frozen audience as rows."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from config.jobs.running import Progress
from tags.bitmaps.bitmap import positions_of
from tags.bitmaps.bits import Bits
from tags.exports.frozen import FIRST_TEXT_CHUNK, Column, Frozen
from tags.query.program import ALL_USERS
from tags.store import blobs, chunks, ids

_CELLS_PER_BATCH = 1 << 17


def rows(frozen: Frozen, progress: Progress) -> Iterator[list[pa.Array]]:
    """Batches of rows, as arrays: the IDs (integers or strings), then each column's text."""
    size, done = _CELLS_PER_BATCH // (1 + len(frozen.columns)), 0
    labels = [
        pa.array([column.otherwise, *(label for part, label in column.labels)], pa.string())
        for column in frozen.columns
    ]
    for number, bits in frozen.audience():
        positions = positions_of(number, bits)
        codes = [_codes(frozen, column, number, bits) for column in frozen.columns]
        for start in range(0, len(positions), size):
            batch = slice(start, start + size)
            some = positions[batch]
            user_ids = pa.array(some if number < FIRST_TEXT_CHUNK else ids.ids_at(some))
            yield [user_ids, *(t.take(c[batch]) for t, c in zip(labels, codes, strict=True))]
            done += len(some)
            progress(done / frozen.count)


def _codes(frozen: Frozen, column: Column, number: int, audience: Bits) -> np.ndarray:
    """For each user, which of the column's labels is theirs, counting from 1."""
    refs = chunks.manifest([ALL_USERS, *column.sources], [number], frozen.hold)[number][1:]
    codes = np.zeros(audience.span, np.min_scalar_type(len(refs)))
    for code, ref in enumerate(refs, 1):
        if ref:
            codes[(blobs.load([ref])[0] & audience).offsets()] = code
    return codes[audience.offsets()]
