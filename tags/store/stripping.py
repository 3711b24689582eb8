"""Takes one property out of an event's rows, and out of the change record."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from core.database import execute
from tags.bitmaps import periods, rows
from tags.bitmaps.rows import COPY, RowBlock, Table
from tags.store import blobs, row_slots
from tags.store.blobs import Keep
from tags.store.lock import assert_writing


class Stripper:
    """Like a `Merger`, it remembers its work by content, so that it can be staged."""

    def __init__(self, event: int, key: str, keep: Keep) -> None:
        self._event, self._column, self._keep = event, rows.column_of(key), keep
        self._done: dict[tuple[bytes, ...], dict[bytes, bytes]] = {}

    def stage(self) -> None:
        for held in row_slots.of_event(self._event).values():
            with suppress(blobs.DamagedChunk):  # Another writer was quicker.
                self._replacements(held)

    def plan(self) -> list[tuple[row_slots.Slot, row_slots.Held, dict[bytes, bytes]]]:
        """Under the lock, once the tail is folded. Each slot comes with its new digests."""
        assert_writing()
        slots = row_slots.of_event(self._event).items()
        return [(slot, held, new) for slot, held in slots if (new := self._replacements(held))]

    def swap(self) -> list[bytes]:
        """For `Writer.commit`, after `plan`. Returns the digests that it let go."""
        dropped: list[bytes] = []
        for (day, number), held, new in self.plan():
            dropped += new
            where = "SET digest = %s WHERE target = %s AND number = %s AND part = %s"
            if held.stored in new:
                place = [self._event, number, periods.ROWS + day]
                execute(f"UPDATE tags_chunk {where}", [new[held.stored or b""], *place])
            for (change, part), old in held.recorded.items():
                place = [self._event, number, part, change]
                execute(
                    f"UPDATE tags_trace {where} AND change_id = %s", [new.get(old, old), *place]
                )
        return dropped

    def _replacements(self, held: row_slots.Held) -> dict[bytes, bytes]:
        digests = tuple(dict.fromkeys(filter(None, [held.stored, *held.recorded.values()])))
        if digests not in self._done:
            loaded = zip(digests, blobs.by_digest(digests), strict=True)
            blocks = {digest: each for digest, each in loaded if isinstance(each, RowBlock)}
            new = {}
            if any(self._column in block.columns() for block in blocks.values()):
                tables = _without([block.values() for block in blocks.values()], self._column)
                for digest, table in zip(blocks, tables, strict=True):
                    if (ref := self._keep(RowBlock.of_rows(table))) and ref.digest != digest:
                        new[digest] = ref.digest
            self._done[digests] = new
        return self._done[digests]


def _without(tables: Sequence[Table], column: str) -> list[Table]:
    """Rows that only it told apart become copies, with the same numbers in every table.

    Those of the first table, which is the stored one, get the lowest.
    """
    every = rows.joined(tables)
    copies, lengths = rows.numbers(every, COPY).copy(), list(map(len, tables))
    if (keyless := np.flatnonzero(~rows.keyed(every))).size:
        some = every.take(keyless)
        _labels, first, each = np.unique(
            rows.identities(some), return_index=True, return_inverse=True
        )
        had = copies[keyless][first]
        alike = rows.contents(rows.without_column(some, column))[first] * 2 + (had < 0)
        order = np.lexsort((np.abs(had), keyless[first] >= lengths[0]))
        numbered = np.empty(len(first), np.int32)
        numbered[order] = rows.ordinals(alike[order])
        copies[keyless] = (numbered * np.sign(had))[each]
    return [
        rows.with_column(rows.without_column(table, column), COPY, own)
        for table, own in zip(tables, np.split(copies, np.cumsum(lengths)[:-1]), strict=True)
    ]
