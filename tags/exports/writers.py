"""One function for each export format."""

import json
from array import array
from collections.abc import Callable, Iterator
from functools import partial
from itertools import takewhile
from typing import BinaryIO

import pyarrow as pa
from pyroaring import BitMap, BitMap64

from config.jobs.running import Progress
from tags.bitmaps import strings
from tags.bitmaps.bitmap import positions_of
from tags.bitmaps.bits import SHIFT, WORDS, Bits
from tags.bitmaps.codecs import signed_words
from tags.exports import tables
from tags.exports.fitting import text_ids
from tags.exports.frozen import FIRST_TEXT_CHUNK, Frozen
from tags.exports.rows import rows


def _lines(out: BinaryIO, header: list[str], batches: tables.Batches) -> None:
    for user_ids, *_ in batches:
        tables.write_lines(out, user_ids)


def _workbook(out: BinaryIO, header: list[str], batches: tables.Batches) -> None:
    tables.write_xlsx(out, header, ([a.cast(pa.string()) for a in batch] for batch in batches))


TABLES: dict[str, Callable[[BinaryIO, list[str], tables.Batches], None]] = {
    "csv": tables.write_csv,
    "txt": _lines,
    "xlsx": _workbook,
}


def _write_table(name: str, out: BinaryIO, frozen: Frozen, progress: Progress) -> None:
    TABLES[name](out, header(frozen), rows(frozen, progress))


write_csv, write_txt, write_xlsx = (partial(_write_table, name) for name in TABLES)


def write_int64_json(out: BinaryIO, frozen: Frozen, progress: Progress) -> None:
    out.write(b"{")
    done = 0
    for number, bits in frozen.audience():
        words = json.dumps(signed_words(bits, number * WORDS))[1:-1]
        out.write(f"{', ' if done else ''}{words}".encode())
        done += len(bits)
        progress(done / frozen.count)
    out.write(b"}\n")


def write_roaring(out: BinaryIO, frozen: Frozen, progress: Progress) -> None:
    values = BitMap()
    for number, bits in _integer_chunks(frozen, progress):
        values |= bits.as_roaring().shift(number << SHIFT)
    values.run_optimize()
    out.write(values.serialize())


def write_roaring64(out: BinaryIO, frozen: Frozen, progress: Progress) -> None:
    values = BitMap64()
    for number, bits in _integer_chunks(frozen, progress):
        values.update(array("Q", positions_of(number, bits).tobytes()))
    # Before the larger IDs: as runs they could outnumber what an import takes from so few bytes.
    values.run_optimize()
    for batch in text_ids(frozen):
        values.update(array("Q", map(int, batch)))
    out.write(values.serialize())


def write_redis_bitmap(out: BinaryIO, frozen: Frozen, progress: Progress) -> None:
    written = 0
    for number, bits in _integer_chunks(frozen, progress):
        start = number * strings.CHUNK_BYTES
        while written < start:
            written += out.write(bytes(min(start - written, strings.CHUNK_BYTES)))
        written += out.write(strings.to_string(bits))


def _integer_chunks(frozen: Frozen, progress: Progress) -> Iterator[tuple[int, Bits]]:
    done = 0
    for number, bits in takewhile(lambda chunk: chunk[0] < FIRST_TEXT_CHUNK, frozen.audience()):
        yield number, bits
        done += len(bits)
        progress(done / frozen.count)


def header(frozen: Frozen) -> list[str]:
    return ["user_id", *(column.name for column in frozen.columns)]
