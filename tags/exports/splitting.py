"""An export as files of so many rows, in one ZIP."""

import codecs
import math
import zipfile
from collections.abc import Iterator
from itertools import groupby
from typing import BinaryIO, cast

import pyarrow as pa

from config.jobs.running import Progress
from tags.exports.formats import Format
from tags.exports.frozen import Frozen
from tags.exports.rows import rows
from tags.exports.writers import TABLES, header


def write_zip(
    out: BinaryIO, frozen: Frozen, format: Format, size: int, progress: Progress, *, marked: bool
) -> None:
    """Each file has the header. If `marked`, CSV starts with a byte-order mark."""
    count = max(math.ceil(frozen.count / size), 1)
    parts = groupby(_cut(rows(frozen, progress), size), lambda piece: piece[0])
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for index, pieces in parts if frozen.count else [(0, iter(()))]:
            name = f"part-{index + 1:0{len(str(count))}}-of-{count}.{format.extension}"
            with archive.open(name, "w", force_zip64=size > 1_000_000) as file:
                if marked and format.name == "csv":
                    file.write(codecs.BOM_UTF8)
                TABLES[format.name](cast(BinaryIO, file), header(frozen), (b for _, b in pieces))


def _cut(batches: Iterator[list[pa.Array]], size: int) -> Iterator[tuple[int, list[pa.Array]]]:
    """Batches that cross no file's end, each with its file's index."""
    done = 0
    for batch in batches:
        while length := min(len(batch[0]), size - done % size):
            yield done // size, [array[:length] for array in batch]
            batch, done = [array[length:] for array in batch], done + length
