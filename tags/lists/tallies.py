"""How often each ID has been seen: once, or more than once."""

import sqlite3
from collections.abc import Iterable, Iterator
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from tags.bitmaps.bitmap import Bitmap, positions_of
from tags.bitmaps.bits import NONE, SHIFT, SPAN, Bits, Integers
from tags.store.spellings import match_key

_WAITING = 4_000_000  # Folding in more at once visits each chunk less often.
_TEXTS_AT_ONCE = 50_000


class Seen(Enum):
    AT_ALL = auto()
    ONCE = auto()
    REPEATEDLY = auto()


class IntegerTally:
    """Plain integers below 2^32, in two bits each."""

    def __init__(self) -> None:
        self._seen: dict[int, Bits] = {}
        self._again: dict[int, Bits] = {}
        self._waiting: list[NDArray[np.uint32]] = []

    def add(self, values: NDArray[np.integer]) -> None:
        self._waiting.append(values.astype(np.uint32, copy=False))
        if sum(map(len, self._waiting)) >= _WAITING:
            self._fold()

    def add_distinct(self, values: Bitmap) -> None:
        for number, bits in values.chunks.items():
            self._note(number, bits, NONE)

    def count(self, seen: Seen) -> int:
        return sum(len(bits) for _number, bits in self._chunks(seen))

    def ascending(self, seen: Seen) -> Iterator[Integers]:
        return (positions_of(number, bits) for number, bits in self._chunks(seen) if bits)

    def _chunks(self, seen: Seen) -> Iterator[tuple[int, Bits]]:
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
                self._note(int(some[0]) >> SHIFT, Bits.of(offsets), Bits.of(repeats))

    def _note(self, number: int, new: Bits, repeats: Bits) -> None:
        seen = self._seen.get(number, NONE)
        self._again[number] = self._again.get(number, NONE) | repeats | (seen & new)
        self._seen[number] = seen | new


class TextTally:
    """All other IDs. SQLite sorts them in a nameless file, which is gone once it is closed."""

    _HAVING = {Seen.AT_ALL: "> 0", Seen.ONCE: "= 1", Seen.REPEATEDLY: "> 1"}

    def __init__(self) -> None:
        self._scratch = sqlite3.connect("")
        self._scratch.execute("CREATE TABLE sighting (id TEXT, times INTEGER, written TEXT)")

    def close(self) -> None:
        self._scratch.close()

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
        return f"SELECT {first} FROM sighting GROUP BY id HAVING SUM(times) {self._HAVING[seen]}"
