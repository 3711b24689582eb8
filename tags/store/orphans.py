"""Removing the dictionary rows that nothing refers to, such as those of a failed import.

A row is marked first, and removed if it is still unused two days later. Assigning its position
takes the mark off, so no write that is under way loses a row.
"""

from datetime import datetime

import numpy as np
from django.utils import timezone

from core import stored_data
from core.database import batches, execute, execute_in, reading
from tags.bitmaps.bitmap import Bitmap, positions_of
from tags.bitmaps.bits import SHIFT, SPAN, Bits
from tags.models import FIRST_DICTIONARY_POSITION, Installation
from tags.query.program import ALL_USERS, Source
from tags.store import blobs, chunks, id_planes, twins
from tags.store.id_ranges import UNKNOWN, as_integer
from tags.store.lock import writing
from tags.store.merging import Write
from tags.store.writer import Writer

MARKED = Source(-7)
_PER_TRANSACTION = 20_000


def marked_among(users: Bitmap) -> Bitmap:
    return users & chunks.bitmap(MARKED, users.chunks) if users else users


def unmark(users: Bitmap) -> None:
    with writing(ahead=True):
        Writer().write([Write.removing(MARKED, users)])


def tidy(marked_before: datetime) -> None:
    due = Installation.objects.exclude(orphans_marked_at__gt=marked_before)
    if not due.update(orphans_marked_at=timezone.now()):
        return
    first, end = FIRST_DICTIONARY_POSITION, Installation.get().next_position
    for number in range(first >> SHIFT, (end + SPAN - 1) >> SHIFT):
        with reading():
            unused = _unused(number, Bits.of(np.arange(min(end - (number << SHIFT), SPAN))))
        for batch in batches(positions_of(number, unused).tolist(), _PER_TRANSACTION):
            _remove_or_mark(batch)


def _unused(number: int, left: Bits) -> Bits:
    if not (left := left - chunks.bitmap(ALL_USERS, [number]).chunk(number)):
        return left
    rows = execute(
        "SELECT digest FROM tags_chunk WHERE number = %s AND target NOT IN (%s, %s)"
        " AND (part = 0 OR target < 0)"
        " UNION SELECT digest FROM tags_trace WHERE number = %s AND part = 0"
        " UNION SELECT digest FROM tags_pin WHERE number = %s",
        [number, MARKED.target, id_planes.TARGET, number, number],
    )
    for batch in batches((digest for (digest,) in rows), 200):
        for bits in blobs.by_digest(batch):
            left -= bits
    return left


def _remove_or_mark(positions: list[int]) -> None:
    with writing():
        sql = "SELECT text, position FROM tags_identifier WHERE position IN ({})"
        rows: dict[str, int] = dict(execute_in(sql, positions))
        kept = {text for kind in stored_data.kinds() for text in kind.referring_to(list(rows))}
        unused = Bitmap.of([position for text, position in rows.items() if text not in kept])
        # Without its row an integer might come to be its own position, which no twin is linked to.
        integers = Bitmap.of([at for text, at in rows.items() if as_integer(text) != UNKNOWN])
        due = marked_among(unused)
        due -= integers & twins.of(twins.of(due))
        execute_in("DELETE FROM tags_identifier WHERE position IN ({})", due.positions().tolist())
        twins.unlink(due)
        id_planes.forget(due)
        now_marked = {MARKED.part: unused - due}
        Writer().write([Write(MARKED.target, unused, now_marked, only=MARKED.part, traced=False)])
