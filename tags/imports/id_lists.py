"""Sorting and counting the IDs in files, read as a list for one tag would be. Nothing is stored."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from enum import Enum
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from django.utils.translation import gettext as _
from numpy.typing import NDArray

from core.errors import Refusal, quoted
from jobs.running import Progress
from tags.bitmaps.bitmap import positions_of
from tags.bitmaps.bits import NONE, SHIFT, SPAN, Bits, Integers
from tags.formats.source import Problem, Source
from tags.formats.table import Row, Table
from tags.imports import importing, planning
from tags.imports.id_cells import Ids
from tags.imports.id_resolver import FIRST_PROVISIONAL, without_provisional
from tags.imports.options import LAYOUT, Options
from tags.imports.reports import Report
from tags.imports.scanning import Rows, Scan
from tags.store.ids import UNKNOWN
from tags.store.match_keys import match_key

OPTIONS = ("id_column", *LAYOUT)
BLOCK = 4 << 20
FOLD_AT = 4_000_000  # Folding in more at once visits each chunk less often.
_TEXTS_AT_ONCE = 50_000
_LONGEST_LINE = 1 << 16
_ZERO, _NINE, _NEWLINE, _RETURN = b"09\n\r"


class Seen(Enum):
    """How often an ID occurs, as SQL compares its count."""

    AT_ALL = "> 0"
    ONCE = "= 1"
    REPEATEDLY = "> 1"


class IntegerTally:
    """Plain integers below 2^32, in two bits each."""

    def __init__(self) -> None:
        self._seen: dict[int, Bits] = {}
        self._again: dict[int, Bits] = {}
        self._waiting: list[NDArray[np.uint32]] = []

    def add(self, values: NDArray[np.integer]) -> None:
        self._waiting.append(values.astype(np.uint32, copy=False))
        if sum(map(len, self._waiting)) >= FOLD_AT:
            self._fold()

    def chunks(self, seen: Seen) -> Iterator[tuple[int, Bits]]:
        self._fold()
        for number in sorted(self._seen):
            if seen == Seen.ONCE:
                yield number, self._seen[number] - self._again[number]
            else:
                yield number, (self._seen if seen == Seen.AT_ALL else self._again)[number]

    def _fold(self) -> None:
        values = np.concatenate([np.empty(0, np.uint32), *self._waiting])
        self._waiting = []
        values.sort()
        starts = np.arange(SPAN, 2**32, SPAN, dtype=np.uint32)
        for some in np.split(values, np.searchsorted(values, starts)):
            if len(some):
                offsets = some & (SPAN - 1)
                repeats = offsets[1:][offsets[1:] == offsets[:-1]]
                self.add_chunk(int(some[0]) >> SHIFT, Bits.of(offsets), Bits.of(repeats))

    def add_chunk(self, number: int, new: Bits, repeats: Bits = NONE) -> None:
        seen = self._seen.get(number, NONE)
        self._again[number] = self._again.get(number, NONE) | repeats | (seen & new)
        self._seen[number] = seen | new


class TextTally:
    """All other IDs, which SQLite sorts on disk."""

    def __init__(self, scratch: sqlite3.Connection) -> None:
        self._scratch = scratch
        scratch.execute("CREATE TABLE sighting (id TEXT, times INTEGER, written TEXT)")

    def add(self, sightings: Iterable[tuple[str, int]]) -> None:
        keyed = ((match_key(text), times, text) for text, times in sightings)
        self._scratch.executemany("INSERT INTO sighting VALUES (?1, ?2, NULLIF(?3, ?1))", keyed)

    def count(self, seen: Seen) -> int:
        return self._scratch.execute(f"SELECT COUNT(*) FROM ({self._select(seen)})").fetchone()[0]

    def ascending(self, seen: Seen) -> Iterator[list[str]]:
        """By code point, and an e-mail address as if in lower case, in its first spelling."""
        cursor = self._scratch.execute(f"{self._select(seen)} ORDER BY id")
        while rows := cursor.fetchmany(_TEXTS_AT_ONCE):
            yield [text for text, _first in rows]

    def _select(self, seen: Seen) -> str:
        # Beside MIN, SQLite takes other columns from the row that has the least.
        first = "COALESCE(written, id), MIN(rowid)"
        return f"SELECT {first} FROM sighting GROUP BY id HAVING SUM(times) {seen.value}"


@dataclass
class Listing:
    integers: IntegerTally
    texts: TextTally
    notes: list[str]

    def add(self, ids: Ids) -> None:
        self.integers.add(ids.numbers[ids.numbers != UNKNOWN])
        texts = map(str.strip, ids.texts.to_pylist())
        self.texts.add(zip(texts, np.bincount(ids.codes).tolist(), strict=True))

    def add_large(self, texts: Sequence[str]) -> Integers:
        """Stands in for locating a bitmap file's IDs from 2^32 up."""
        self.texts.add((text, 1) for text in texts)
        return np.full(len(texts), FIRST_PROVISIONAL)

    def count(self, seen: Seen) -> int:
        return sum(len(bits) for _n, bits in self.integers.chunks(seen)) + self.texts.count(seen)

    def lines(self, seen: Seen) -> Iterator[str]:
        """Many whole lines at a time: plain integers below 2^32 ascending, then the rest."""
        for numbers in (positions_of(n, bits) for n, bits in self.integers.chunks(seen) if bits):
            as_one_list = pa.ListArray.from_arrays([0, len(numbers)], pc.cast(numbers, pa.string()))
            yield pc.binary_join(as_one_list, "\n")[0].as_py() + "\n"
        for texts in self.texts.ascending(seen):
            yield "\n".join(texts) + "\n"


@contextmanager
def listed(
    paths: Sequence[Path], options: Options, progress: Progress, called: str = ""
) -> Iterator[Listing]:
    """The IDs in these files. Messages name a file by its path, or as `called`."""
    options = replace(options, tag="list")
    with closing(sqlite3.connect("")) as scratch:  # A nameless file, gone once it is closed.
        listing = Listing(IntegerTally(), TextTally(scratch), [])
        for path in paths:
            name = (called or str(path)).encode(errors="replace").decode()
            try:
                with importing.opened(importing.File(path, name), options) as source:
                    notes = _read(source, options, listing, progress)
            except Refusal as refusal:
                message = str(refusal)
                if isinstance(refusal, Problem) and refusal.option not in OPTIONS:
                    message = refusal.cause  # Its remedy is a flag that only an import has.
                raise Refusal(_about(name, message)) from None
            listing.notes += [_about(name, note) for note in notes]
        yield listing


def _read(source: Source, options: Options, listing: Listing, progress: Progress) -> list[str]:
    """Add the file's IDs to the listing, and return the notes on it."""
    table = importing.read(source)
    if not isinstance(table, Table):
        [users] = table.read(options, listing.add_large).values()
        for number, bits in without_provisional(users).chunks.items():
            listing.integers.add_chunk(number, bits)
        return []
    layout = planning.describe(table, options)
    id_column = planning.id_column(table, layout)
    if len(table.names) == 1 and table.sample:
        if (line := _read_digits(source, table.sample[0], listing.integers.add)) is None:
            return Report(layout, table.findings).notes
        if line > table.sample[0].line:
            whole = table.batches
            table.batches = lambda: (batch.only(batch.lines >= line) for batch in whole())
    scan = Scan(Rows(table, id_column, progress), layout)
    for _batch, ids in scan.accepted():
        listing.add(ids)
    return Report(layout, table.findings, scan.counts).notes


def _read_digits(
    source: Source, first: Row, take: Callable[[NDArray[np.uint32]], None]
) -> int | None:
    """The short way through plain integers, one a line, which need no decoding or checks.

    Takes blocks from the first row on while they are plain. Returns the line it stopped at, if any.
    """
    line = first.line
    with source.open() as file:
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


def _about(name: str, message: str) -> str:
    return _("In %(file)s: %(message)s") % {"file": quoted(name), "message": message}
