"""A frozen audience as rows."""

from collections.abc import Iterator

import pyarrow as pa

from config.jobs.running import Progress
from tags.bitmaps.bitmap import positions_of
from tags.exports.cells import cells
from tags.exports.frozen import FIRST_TEXT_CHUNK, Frozen
from tags.store import ids

_CELLS_PER_BATCH = 1 << 17


def rows(frozen: Frozen, progress: Progress) -> Iterator[list[pa.Array]]:
    """Batches of rows, as arrays: the IDs (integers or strings), then each column's cells."""
    size, done = _CELLS_PER_BATCH // (1 + len(frozen.columns)), 0
    for number, bits in frozen.audience():
        positions = positions_of(number, bits)
        columns = [cells(column, frozen.hold, number, bits) for column in frozen.columns]
        for start in range(0, len(positions), size):
            batch = slice(start, start + size)
            some = positions[batch]
            user_ids = pa.array(some if number < FIRST_TEXT_CHUNK else ids.ids_at(some))
            yield [user_ids, *(column(batch) for column in columns)]
            done += len(some)
            progress(done / frozen.count)
