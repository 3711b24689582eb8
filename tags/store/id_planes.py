"""The integer IDs that live in the dictionary, as bit planes by position.

Their positions are in no order, and yet they are listed ascending. The planes give an audience's
lowest IDs in a few operations a chunk, however its users are spread. Part 0 has these positions,
and part `1 + n` those whose ID has bit `n`. They change in the transaction that changes the rows.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple, Self

import numpy as np
from django.utils.translation import gettext as _

from core.database import execute, reading
from tags.bitmaps.bitmap import Bitmap, positions_of, runs
from tags.bitmaps.bits import NONE, SHIFT, SPAN, Bits, Integers
from tags.models import FIRST_DICTIONARY_POSITION, Installation
from tags.query.program import Source
from tags.store import blobs, chunks
from tags.store.blobs import Ref
from tags.store.id_ranges import UNKNOWN, as_integer
from tags.store.merging import Write
from tags.store.writer import Writer

TARGET = -12
_BITS = 32
SOURCES = [Source(TARGET, part) for part in range(1 + _BITS)]
_FEW = 2000  # So many IDs are quicker to read than to narrow down further.
_CHECKED_AT_ONCE = SPAN // 16


class IdPlanes(NamedTuple):
    """Those of one chunk."""

    users: Bits
    planes: list[Bits]  # From the lowest bit up.

    @classmethod
    def load(cls, refs: list[Ref | None]) -> Self:
        """From a manifest of `SOURCES`."""
        users, *planes = blobs.load(refs)
        return cls(users, planes)

    def ids(self, users: Bits) -> Integers:
        """In the order of their positions."""
        offsets = users.offsets()
        octets, places = offsets >> 3, (offsets & 7).astype(np.uint8)
        found = np.zeros((_BITS // 8, len(offsets)), np.uint8)
        for bit, plane in enumerate(self.planes):
            held = plane.as_words().view(np.uint8).take(octets) >> places & 1
            found[bit // 8] |= held << bit % 8
        return found.T.copy().view("<u4").ravel().astype(np.int64)

    def nearest(self, users: Bits, cursor: int, step: int, count: int) -> Integers:
        """At least the first `count` IDs above `cursor`, or below if `step` is -1, in any order."""
        users &= self.users
        if len(users) > count + _FEW:
            past, close = self._beyond(users, cursor, step)
            users = self._first(past, step, count) | close
        found = self.ids(users) if users else np.empty(0, np.int64)
        return found[found * step > cursor * step]

    def _beyond(self, users: Bits, cursor: int, step: int) -> tuple[Bits, Bits]:
        """Those who are past the cursor, and a few who are close to it on either side."""
        if not 0 <= cursor < 1 << _BITS:
            return users, NONE
        past, level = NONE, users
        for bit in reversed(range(_BITS)):
            if len(level) <= _FEW:
                break
            earlier, later = self._split(level, bit, step)
            if (cursor >> bit & 1) == (step > 0):
                level = later
            else:
                past, level = past | later, earlier
        return past, level

    def _first(self, users: Bits, step: int, count: int) -> Bits:
        """The first `count`, and a few more."""
        taken, level = NONE, users
        for bit in reversed(range(_BITS)):
            if len(taken) + len(level) <= count + _FEW:
                break
            earlier, later = self._split(level, bit, step)
            if len(taken) + len(earlier) >= count:
                level = earlier
            else:
                taken, level = taken | earlier, later
        return taken | level

    def _split(self, users: Bits, bit: int, step: int) -> tuple[Bits, Bits]:
        """Of users whose higher bits are equal, those who come earlier and those who come later."""
        ones = users & self.planes[bit]
        return (users ^ ones, ones) if step > 0 else (ones, users ^ ones)


def manifest(hold: int | None = None) -> chunks.Manifest:
    return chunks.manifest(SOURCES, hold=hold)


def everyone() -> Iterator[tuple[Integers, Integers]]:
    """Chunk by chunk, the positions and their IDs. Call while `reading` or `writing`."""
    for number, refs in manifest().items():
        planes = IdPlanes.load(refs)
        yield positions_of(number, planes.users), planes.ids(planes.users)


def record(positions: Integers, numbers: Integers) -> None:
    """Give these distinct positions these IDs. Call in the transaction that makes their rows."""
    if not len(positions):
        return
    order = np.argsort(positions)
    positions, numbers = positions[order], numbers[order]
    parts: dict[int, dict[int, Bits]] = defaultdict(dict)
    for number, run in runs(positions >> SHIFT):
        offsets = positions[run] & (SPAN - 1)
        parts[0][number] = Bits.of(offsets)
        for bit in range(_BITS):
            parts[1 + bit][number] = Bits.of(offsets[numbers[run] >> bit & 1 == 1])
    joining = {part: Bitmap(held) for part, held in parts.items()}
    Writer().write([Write(TARGET, joining[0], joining, traced=False)])


def forget(users: Bitmap) -> None:
    """Call in the transaction that deletes their rows. An erasure clears every bitmap anyway."""
    Writer().write([Write(TARGET, users, {}, traced=False)])


def faults() -> Iterator[str]:
    """Where the planes and the dictionary's rows disagree."""
    end = Installation.get().next_position
    for start in range(FIRST_DICTIONARY_POSITION, end, _CHECKED_AT_ONCE):
        with suppress(blobs.DamagedChunk):  # Which the check of the chunks reports.
            if wrong := _disagreeing(start):
                fault = _("From position %(start)s, IDs that would be listed wrongly: %(count)s.")
                yield fault % {"start": start, "count": f"{len(wrong):,}"}


def _disagreeing(start: int) -> set[int]:
    number, first = divmod(start, SPAN)
    with reading():
        rows = execute(
            "SELECT position, text FROM tags_identifier"
            " WHERE position >= %s AND position < %s AND length(text) <= 10",
            [start, start + _CHECKED_AT_ONCE],
        )
        refs = chunks.refs_of(SOURCES, [number])
        planes = IdPlanes.load([refs.get((source, number)) for source in SOURCES])
    users = planes.users & Bits.of(first + np.arange(_CHECKED_AT_ONCE))
    held = zip(positions_of(number, users).tolist(), planes.ids(users).tolist(), strict=True)
    spelled = {(at, value) for at, text in rows if (value := as_integer(text)) != UNKNOWN}
    return {at for at, _value in spelled.symmetric_difference(held)}
