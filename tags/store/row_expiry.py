"""Turns an event's old rows into bare days, in the change record too. The days stay as they are."""

from collections import defaultdict

import numpy as np

from core.database import execute, insert
from tags.bitmaps import rows
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import NONE, Bits
from tags.bitmaps.periods import BARE, ROWS
from tags.bitmaps.rows import USER
from tags.models import Change
from tags.query.program import Source
from tags.store import blobs, chunks, row_merging, row_slots
from tags.store.lock import writing
from tags.store.merging import Write
from tags.store.writer import Writer


def expire(event: int, last_day: int) -> None:
    """Each block in a transaction of its own, so it may be cut short."""
    for day, number in row_slots.of_event(event, last=last_day):
        with writing():
            if held := row_slots.of_event(event, day, day).get(row_slots.Slot(day, number)):
                _expire_block(event, day, number, held)


def _expire_block(event: int, day: int, number: int, held: row_slots.Held) -> None:
    writer, [stored] = Writer(), blobs.by_digest([held.stored])
    users, record = Bits(stored.as_roaring()), []
    if held.recorded:
        for change, (written, before) in _as_bare(event, day, number, held).items():
            for part, bits in ((-BARE - day, written), (BARE + day, before)):
                if bits and (ref := writer.store(bits)):
                    record.append((change, event, number, part, ref.digest))

    def replace_rows() -> list[bytes]:
        where = "WHERE target = %s AND number = %s AND part"
        sql = f"DELETE FROM tags_chunk {where} = %s RETURNING digest"
        dropped = execute(sql, [event, number, ROWS + day])
        for layer in (ROWS, BARE) if held.recorded else ():
            sql = f"DELETE FROM tags_trace {where} IN (%s, %s) RETURNING digest"
            dropped += execute(sql, [event, number, layer + day, -layer - day])
        insert("INSERT INTO tags_trace (change_id, target, number, part, digest) VALUES {}", record)
        return [digest for (digest,) in dropped]

    adding = Write.adding(Source(event, BARE + day), Bitmap({number: users}))
    writer.commit(writer.merge([adding]), then=replace_rows)


def _as_bare(event: int, day: int, number: int, held: row_slots.Held) -> dict[int, list[Bits]]:
    """By change, whom it gave the day and which of them had it, as if there had never been rows."""
    written: dict[int, Bits] = defaultdict(lambda: NONE)
    [stored] = blobs.by_digest([held.stored])
    users, older = Bits(stored.as_roaring()), rows.table_of(stored)
    for change in {change for change, _part in held.recorded}:
        digests = [held.recorded.get((change, sign * (ROWS + day))) for sign in (-1, 1)]
        wrote, replaced = blobs.by_digest(digests)
        present = row_merging.present(wrote)
        written[change] = present & users
        new = rows.table_of(wrote)
        new = new.filter(~row_merging.among(new, rows.table_of(replaced)))
        older = older.filter(~row_merging.among(older, new))
        if Bits(replaced.as_roaring()) - present:  # No undo could put those rows back.
            for each in Change.objects.filter(pk=change):
                Change.objects.filter(pk=change).update(details=each.details | {"expired": True})
    had = chunks.bitmap(Source(event, BARE + day), [number]).chunk(number)
    sql = (
        "SELECT change_id, part, digest FROM tags_trace"
        " WHERE target = %s AND number = %s AND part IN (%s, %s)"
    )
    bare = execute(sql, [event, number, BARE + day, -BARE - day])
    digests_of = {(change, part > 0): digest for change, part, digest in bare}
    for change in {change for change, _was in digests_of}:
        wrote, before = blobs.by_digest([digests_of.get((change, was)) for was in (False, True)])
        written[change] |= wrote
        had -= wrote - before
    had |= Bits.of(np.unique(rows.numbers(older, USER)))
    found = {}
    for change, theirs in sorted(written.items()):
        found[change] = [theirs, theirs & had]
        had |= theirs
    return found
