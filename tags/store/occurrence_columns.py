"""Reads the occurrences of one chunk's users. Import it late: it loads pyarrow.

Each method reads the database at once, and returns the rest of its work for any thread to do.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, tzinfo
from functools import partial

import numpy as np

from tags.bitmaps import periods, planes, rows
from tags.bitmaps.bits import NONE, Bits, Integers
from tags.bitmaps.rows import AT, TIMED, USER, RowBlock
from tags.query import measuring, occurrences
from tags.query.occurrence_sources import Measure, Planes, Selection
from tags.query.occurrences import Column, Occurrences, Piece
from tags.query.program import Source
from tags.store import blobs, column_cache, tail
from tags.store.blobs import ChunkList, Ref

Stored = Mapping[Source, ChunkList]
_ABSENT = Column(np.empty(0))  # Remembered for a property that a block lacks.
_EPOCH = date(1970, 1, 1).toordinal()


@dataclass
class ChunkReader:
    stored: Stored
    number: int
    zone: tzinfo
    now: int  # In milliseconds since 1970.
    only: int | None = None  # The offset of the one user to read.

    def selected(self, selection: Selection, names: list[str]) -> Callable[[], Occurrences]:
        folded = self._refs(selection, periods.ROWS)
        bare = self._refs(selection, periods.BARE)
        folded_pieces = _pieces(folded, names)
        bare_users = dict(zip(bare, blobs.load(list(bare.values())), strict=True))

        def read() -> Occurrences:
            pieces = folded_pieces() + self._of_tails(selection, names)
            if self.only is not None:
                pieces = [piece.of_user(self.only) for piece in pieces]
            pieces += self._of_bare(bare_users, pieces, names)
            return occurrences.selected(selection, pieces, self.now)

        return read

    def measured(self, measure: Measure) -> Callable[[], measuring.Measured]:
        read = self.selected(measure.selection, measuring.columns_read(measure))
        return lambda: measuring.measured(measure, read())

    def parts(self, of: Planes) -> dict[int, Bits]:
        refs = [self.stored[Source(of.target, part)].refs.get(self.number) for part in of.parts]
        return dict(zip(of.parts, blobs.load(refs), strict=True))

    def dates(self, of: Planes) -> Callable[[], tuple[Integers, Integers]]:
        """The users who have one, and its ordinal."""
        parts = self.parts(of)
        key = tuple((p, self.stored[Source(of.target, p)].refs.get(self.number)) for p in of.parts)

        def read() -> tuple[Integers, Integers]:
            users = self._offsets(parts.get(0, NONE))
            [days] = column_cache.found([key]) if self.only is None else [None]
            if days is None:
                negative, whole, _fraction = planes.join(parts, users)
                days = (np.where(negative, -whole, whole) + _EPOCH).astype(np.int32)
                column_cache.put({key: days} if self.only is None else {})
            return users, days

        return read

    def _refs(self, selection: Selection, layer: int) -> dict[int, Ref]:
        lists = (
            (day, self.stored[Source(selection.target, layer + day)]) for day in selection.days
        )
        return {day: ref for day, each in lists if (ref := each.refs.get(self.number))}

    def _of_tails(self, selection: Selection, names: list[str]) -> list[Piece]:
        lists = ((d, self.stored[tail.source_of(selection.target, d)]) for d in selection.days)
        return [
            Piece(day, _columns(rows.table_of(each.blocks[self.number]), names))
            for day, each in lists
            if isinstance(each, tail.Tail) and self.number in each.last_pieces
        ]

    def _of_bare(self, bare: dict[int, Bits], pieces: list[Piece], names: list[str]) -> list[Piece]:
        """An occurrence at midnight for each user who has none that day."""
        left = dict(bare)
        for piece in pieces:
            if piece.day in left:
                left[piece.day] -= Bits.of(piece.users)
        found = []
        for day, bits in left.items():
            users = self._offsets(bits).astype(np.int32)
            same = {AT: periods.midnight(day, self.zone), TIMED: False}
            columns = {n: Column(np.full(len(users), same[n])) for n in names if n in same}
            found.append(Piece(day, columns | {USER: Column(users)}))
        return found

    def _offsets(self, bits: Bits) -> Integers:
        if self.only is None:
            return bits.offsets()
        return np.array([self.only] if self.only in bits else [], np.int64)


def _pieces(refs: Mapping[int, Ref], names: Sequence[str]) -> Callable[[], list[Piece]]:
    held = iter(column_cache.found((ref.digest, name) for ref in refs.values() for name in names))
    known = {day: {name: next(held) for name in names} for day in refs}
    unread = [day for day, columns in known.items() if not all(columns.values())]
    blocks = dict(zip(unread, blobs.load([refs[day] for day in unread]), strict=True))
    return partial(_decoded, refs, known, blocks)


def _decoded(
    refs: Mapping[int, Ref], known: dict[int, dict[str, Column]], blocks: dict[int, Bits]
) -> list[Piece]:
    for day, block in blocks.items():
        assert isinstance(block, RowBlock)
        names = [name for name, column in known[day].items() if column is None]
        fresh = dict.fromkeys(names, _ABSENT) | _columns(block.read(names), names)
        column_cache.put({(refs[day].digest, name): each for name, each in fresh.items()})
        known[day] |= fresh
    return [
        Piece(day, {name: each for name, each in columns.items() if each is not _ABSENT})
        for day, columns in known.items()
    ]


def _columns(table: rows.Table, names: Sequence[str]) -> dict[str, Column]:
    held = (name for name in names if name in table.column_names)
    filled = (name for name in held if table[name].null_count < len(table))
    return {name: Column.of(table[name].combine_chunks()) for name in filled}
