"""The short way through a file of plain integers, one a line, which needs no decoding or checks."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from tags.imports.rows import Row

BLOCK = 4 << 20
_LONGEST_LINE = 1 << 16
_ZERO, _NINE, _NEWLINE, _RETURN = b"09\n\r"


def read_plain(path: Path, first: Row, take: Callable[[NDArray[np.uint32]], None]) -> int | None:
    """Takes blocks from the first row on while they are plain. Returns the line it stopped at."""
    line = first.line
    with path.open("rb") as file:
        lines = iter(lambda: file.readline(_LONGEST_LINE), b"")
        above = b"".join(islice(lines, line - 1))
        start = file.tell()
        # In another encoding, or with other line ends, the row is not found here.
        if above.count(b"\r") != above.count(b"\r\n") or above.count(b"\n") != line - 1:
            return line
        if [next(lines, b"").strip()] != [cell.strip().encode() for cell in first.cells]:
            return line
        file.seek(start)
        while block := file.read(BLOCK):
            rest = next(lines, b"")
            if len(rest) == _LONGEST_LINE or (values := _parsed(block + rest)) is None:
                return line
            take(values)
            line += len(values)
    return None


def _parsed(block: bytes) -> NDArray[np.uint32] | None:
    """Arrow would also take `007`, `0x7` and ` 7` for 7, so the bytes are looked at first."""
    octets = np.frombuffer(block, np.uint8)
    ends = (octets == _NEWLINE) | (octets == _RETURN)
    digits = (octets >= _ZERO) & (octets <= _NINE)
    padded = (octets[:-1] == _ZERO) & digits[1:]
    if not (ends | digits).all() or padded[:1].any() or (padded[1:] & ends[:-2]).any():
        return None
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(block),
            pyarrow.csv.ReadOptions(column_names=["id"]),
            pyarrow.csv.ParseOptions(ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types={"id": pa.uint32()}, null_values=[]),
        )
    except pa.ArrowInvalid:  # An empty line, or a number from 2^32 up.
        return None
    return table["id"].to_numpy()
