"""One function for each export format."""

import json
from typing import BinaryIO

import pyarrow as pa

from config.jobs.running import Progress
from tags.bitmaps.bits import WORDS
from tags.bitmaps.codecs import signed_words
from tags.exports import tables
from tags.exports.frozen import Frozen
from tags.exports.rows import rows


def write_csv(out: BinaryIO, frozen: Frozen, progress: Progress) -> None:
    tables.write_csv(out, _header(frozen), rows(frozen, progress))


def write_txt(out: BinaryIO, frozen: Frozen, progress: Progress) -> None:
    for user_ids, *_ in rows(frozen, progress):
        tables.write_lines(out, user_ids)


def write_xlsx(out: BinaryIO, frozen: Frozen, progress: Progress) -> None:
    as_text = ([array.cast(pa.string()) for array in batch] for batch in rows(frozen, progress))
    tables.write_xlsx(out, _header(frozen), as_text)


def write_int64_json(out: BinaryIO, frozen: Frozen, progress: Progress) -> None:
    out.write(b"{")
    done = 0
    for number, bits in frozen.audience():
        words = json.dumps(signed_words(bits, number * WORDS))[1:-1]
        out.write(f"{', ' if done else ''}{words}".encode())
        done += len(bits)
        progress(done / frozen.count)
    out.write(b"}\n")


def _header(frozen: Frozen) -> list[str]:
    return ["user_id", *(column.name for column in frozen.columns)]
