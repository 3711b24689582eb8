"""Reads the occurrences of one chunk's users. Import it late: it loads pyarrow.

Each method reads the database at once, and returns the rest of its work for any thread to do.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, tzinfo
from typing import NamedTuple

import numpy as np

from tags.bitmaps import periods, planes, rows
from tags.bitmaps.bits import NONE, SHIFT, Bits, Integers
from tags.bitmaps.rows import AT, TIMED, USER, RowBlock
from tags.query import measuring, occurrences
from tags.query.occurrence_sources import Measure, Planes, Selection
from tags.query.occurrences import Column, Occurrences, Piece
from tags.query.program import Source
from tags.store import blobs, column_cache, tail, withdrawals
from tags.store.blobs import ChunkList, Ref

_EPOCH = date(1970, 1, 1).toordinal()


class Stored(dict[Source, ChunkList]):
    """Some sources' chunks at one moment, for the readers of all chunks."""

    def __init__(self, lists: Mapping[Source, ChunkList]) -> None:
        super().__init__(lists)
        self._by_day: dict[tuple[Selection, int], dict[int, ChunkList]] = {}

    def by_day(self, selection: Selection, layer: int) -> dict[int, ChunkList]:
        """Without the empty ones."""
        if (key := (selection, layer)) not in self._by_day:
            lists = {day: self[Source(selection.target, layer + day)] for day in selection.days}
            self._by_day[key] = {
                day: each for day, each in lists.items() if isinstance(each, tail.Tail) or each.refs
            }
        return self._by_day[key]


class _Decoded(NamedTuple):
    """Of a block."""

    piece: Piece
    names: frozenset[str]  # The columns that were looked for.

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in self.piece.columns.values())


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
        withdrawn = self._withdrawn(selection)
        cut = {day: blobs.load([folded.pop(day)])[0] for day in withdrawn.keys() & folded.keys()}
        folded_pieces = _pieces(folded, names)
        bare_users = dict(zip(bare, blobs.load(list(bare.values())), strict=True))

        def read() -> Occurrences:
            pieces = folded_pieces() + self._of_tails(selection, names)
            for day, block in cut.items():
                table = withdrawals.without(rows.table_of(block), self.number, withdrawn[day])
                pieces += [Piece(day, _columns(table, names))] if len(table) else []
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
        lists = self.stored.by_day(selection, layer).items()
        return {day: ref for day, each in lists if (ref := each.refs.get(self.number))}

    def _withdrawn(self, selection: Selection) -> dict[int, list[tail.Sent]]:
        tails = self.stored.by_day(selection, periods.TAIL).items()
        return {
            day: here
            for day, each in tails
            if isinstance(each, tail.Tail)
            and (here := [sent for sent in each.withdrawn if sent.position >> SHIFT == self.number])
        }

    def _of_tails(self, selection: Selection, names: list[str]) -> list[Piece]:
        return [
            Piece(day, _columns(rows.table_of(each.blocks[self.number]), names))
            for day, each in self.stored.by_day(selection, periods.TAIL).items()
            if isinstance(each, tail.Tail)
            and self.number in each.last_pieces
            and self.number in each.blocks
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
    wanted = frozenset(names)
    known = dict(zip(refs, column_cache.found(ref.digest for ref in refs.values()), strict=True))
    unread = [day for day, each in known.items() if not (each and wanted <= each.names)]
    blocks = dict(zip(unread, blobs.load([refs[day] for day in unread]), strict=True))

    def decoded() -> list[Piece]:
        for day, block in blocks.items():
            assert isinstance(block, RowBlock)
            piece, had = known[day] or (Piece(day, {}), frozenset())
            fresh = _columns(block.read(wanted - had), wanted - had)
            known[day] = _Decoded(Piece(day, {**piece.columns, **fresh}), had | wanted)
            column_cache.put({refs[day].digest: known[day]})
        return [each.piece for each in known.values()]

    return decoded


def _columns(table: rows.Table, names: Iterable[str]) -> dict[str, Column]:
    held = (name for name in names if name in table.column_names)
    filled = (name for name in held if table[name].null_count < len(table))
    return {name: Column.of(table[name].combine_chunks()) for name in filled}
