"""Writing a pinned audience in a format: as a bitmap, as rows, or as a ZIP of files of rows."""

import heapq
import math
import zipfile
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import chain, groupby
from operator import itemgetter, or_
from tempfile import TemporaryFile
from typing import BinaryIO, cast

import numpy as np
import pyarrow as pa
from django.conf import settings

from jobs.running import Progress
from tags import formats
from tags.attribute_types import TYPES
from tags.attribute_types.base import Cells
from tags.bitmaps.bitmap import positions_of, runs
from tags.bitmaps.bits import SHIFT, SPAN, Bits, Integers
from tags.exports import merging
from tags.exports.columns import MASK, Column
from tags.exports.pinned_audience import PinnedAudience
from tags.formats import Chunks
from tags.formats.table import Arrays
from tags.models import Export
from tags.query.program import ALL_USERS
from tags.store import blobs, chunks, ids

CELLS_PER_BATCH = 1 << 17
_WHOLE_BATCHES = 4  # What a merge reads ahead, however many chunks share it.


def cells(column: Column, hold: int, number: int, audience: Bits) -> Cells:
    refs = chunks.manifest([ALL_USERS, *column.sources], [number], hold)[number][1:]
    held = ((index, blobs.load([ref])[0]) for index, ref in enumerate(refs) if ref)
    if column.kind in TYPES:
        parts = [part for _target, part in column.places]
        names = dict(zip(parts, map(str, column.labels[1:]), strict=False))
        return TYPES[column.kind].cells(((parts[at], bits) for at, bits in held), names, audience)
    # A tag is a mask of one bit, with words for its two values.
    masks = np.zeros(audience.span, np.min_scalar_type(2 ** len(refs) - 1))
    for index, bits in held:
        masks[(bits & audience).offsets()] |= 1 << index
    masks, words = masks[audience.offsets()], pa.array(column.labels, pa.string())
    return lambda run: pa.array(masks[run]) if column.kind == MASK else words.take(masks[run])


def write(
    out: BinaryIO, export: Export, audience: PinnedAudience, progress: Progress, *, for_excel: bool
) -> None:
    """Each file of rows has the header, after the format's mark if it is `for_excel`."""
    format, rows_per_file = formats.writable()[export.format], export.rows_per_file
    if format.is_bitmap:
        format.write_set(out, _integer_chunks(audience, progress), audience.text_ids())
        return
    header = ["user_id", *(column.name for column in audience.columns)]
    mark, batches = format.excel_mark if for_excel else b"", _rows(audience, progress)
    if format.rounds_numbers:
        batches = ([array.cast(pa.string()) for array in batch] for batch in batches)
    if not rows_per_file:
        out.write(mark)
        format.write(out, header, batches)
        return
    count = max(math.ceil(audience.count / rows_per_file), 1)
    parts = groupby(_cut(batches, rows_per_file), lambda piece: piece[0])
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for index, pieces in parts if audience.count else [(0, iter(()))]:
            name = f"part-{index + 1:0{len(str(count))}}-of-{count}.{format.extension}"
            with archive.open(name, "w", force_zip64=rows_per_file > 1_000_000) as file:
                file.write(mark)
                format.write(cast(BinaryIO, file), header, (batch for _, batch in pieces))


def _integer_chunks(audience: PinnedAudience, progress: Progress) -> Chunks:
    """As if every integer ID were its own position."""
    scattered = (
        (number, Bits.of(numbers[run] & (SPAN - 1)))
        for numbers in (batch[0].to_numpy() for batch in _scattered_rows(audience))
        for number, run in runs(numbers >> SHIFT)
    )
    done, pieces = 0, heapq.merge(audience.direct(), scattered, key=itemgetter(0))
    for number, same in groupby(pieces, itemgetter(0)):
        bits = reduce(or_, (piece for _, piece in same))
        yield number, bits
        done += len(bits)
        progress(done / audience.count)


def _rows(audience: PinnedAudience, progress: Progress) -> Iterator[Arrays]:
    """Batches of rows, as arrays: the IDs (integers or strings), then each column's cells."""
    direct = _in_position_order(audience, audience.direct(), lambda positions: positions)
    integers = merging.merged([direct, _scattered_rows(audience)], _batch_size(audience))
    done = 0
    for batch in chain(integers, _in_position_order(audience, audience.others(), ids.ids_at)):
        yield batch
        done += len(batch[0])
        progress(done / audience.count)


def _in_position_order(
    audience: PinnedAudience, users: Chunks, ids_at: Callable[[Integers], Integers | list[str]]
) -> Iterator[Arrays]:
    size = _batch_size(audience)
    for number, bits in users:
        positions = positions_of(number, bits)
        columns = [cells(column, audience.hold, number, bits) for column in audience.columns]
        for start in range(0, len(positions), size):
            batch = slice(start, start + size)
            yield [pa.array(ids_at(positions[batch])), *(column(batch) for column in columns)]


def _scattered_rows(audience: PinnedAudience) -> Iterator[Arrays]:
    """Ascending. Each chunk's rows are sorted into a file without a name, and then all merged."""
    if not audience.id_planes:
        return
    size = math.ceil(_batch_size(audience) * min(_WHOLE_BATCHES / len(audience.id_planes), 1))

    def ascending(number: int, users: Bits, numbers: Integers) -> Iterator[Arrays]:
        columns = [cells(column, audience.hold, number, users) for column in audience.columns]
        for batch in np.split(np.argsort(numbers), range(size, len(numbers), size)):
            yield [pa.array(numbers[batch]), *(column(batch) for column in columns)]

    with TemporaryFile(dir=settings.DATA_DIR) as file:
        spooled = [merging.spooled(file, ascending(*chunk)) for chunk in audience.scattered()]
        yield from merging.merged(spooled, size)


def _batch_size(audience: PinnedAudience) -> int:
    return CELLS_PER_BATCH // (1 + len(audience.columns))


def _cut(batches: Iterator[Arrays], size: int) -> Iterator[tuple[int, Arrays]]:
    """Batches that cross no file's end, each with its file's index."""
    done = 0
    for batch in batches:
        while length := min(len(batch[0]), size - done % size):
            yield done // size, [array[:length] for array in batch]
            batch, done = [array[length:] for array in batch], done + length
