"""Writing a pinned audience in a format: as a bitmap, as rows, or as a ZIP of files of rows."""

import heapq
import math
import zipfile
from collections.abc import Iterator
from functools import reduce
from itertools import groupby, repeat
from operator import itemgetter, or_
from typing import BinaryIO, cast

import pyarrow as pa

from jobs.running import Progress
from tags import formats
from tags.bitmaps.bitmap import runs
from tags.bitmaps.bits import SHIFT, SPAN, Bits
from tags.exports import rows, typed
from tags.exports.pinned_audience import PinnedAudience
from tags.formats import Chunks
from tags.formats.table import Arrays
from tags.models import Export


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
    if format.keeps_types:
        batches = typed.batches(audience.columns, batches)
    if not rows_per_file:
        out.write(mark)
        format.write(out, header, batches)
        return
    count = max(math.ceil(audience.count / rows_per_file), 1)
    parts = groupby(_cut(batches, rows_per_file), lambda piece: piece[0])
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for index, pieces in parts if audience.count else [(0, zip(repeat(0), batches))]:
            name = f"part-{index + 1:0{len(str(count))}}-of-{count}.{format.extension}"
            with archive.open(name, "w", force_zip64=rows_per_file > 1_000_000) as file:
                file.write(mark)
                format.write(cast(BinaryIO, file), header, (batch for _, batch in pieces))


def _integer_chunks(audience: PinnedAudience, progress: Progress) -> Chunks:
    """As if every integer ID were its own position."""
    scattered = (
        (number, Bits.of(numbers[run] & (SPAN - 1)))
        for numbers in (batch[0].to_numpy() for batch in rows.scattered(audience))
        for number, run in runs(numbers >> SHIFT)
    )
    done, pieces = 0, heapq.merge(audience.direct(), scattered, key=itemgetter(0))
    for number, same in groupby(pieces, itemgetter(0)):
        bits = reduce(or_, (piece for _, piece in same))
        yield number, bits
        done += len(bits)
        progress(done / audience.count)


def _rows(audience: PinnedAudience, progress: Progress) -> Iterator[Arrays]:
    done = 0
    for batch in rows.everyone(audience):
        yield batch
        done += len(batch[0])
        progress(done / audience.count)


def _cut(batches: Iterator[Arrays], size: int) -> Iterator[tuple[int, Arrays]]:
    """Batches that cross no file's end, each with its file's index."""
    done = 0
    for batch in batches:
        while length := min(len(batch[0]), size - done % size):
            yield done // size, [array[:length] for array in batch]
            batch, done = [array[length:] for array in batch], done + length
