"""Removing the dictionary rows that nothing refers to, such as those of a failed import.

A row is marked first, and removed if it is still unused two days later. Assigning its position
takes the mark off, so no write that is under way loses a row.
"""

from datetime import datetime

import numpy as np
from django.dispatch import Signal
from django.utils import timezone

from config.database import batches, execute, execute_in, reading
from tags.bitmaps.bitmap import Bitmap, positions_of
from tags.bitmaps.bits import SHIFT, SPAN, Bits
from tags.models import FIRST_DICTIONARY_POSITION, Installation
from tags.query.program import ALL_USERS, Source
from tags.store import blobs, chunks, twins
from tags.store.lock import writing
from tags.store.merging import Write
from tags.store.writer import Writer

MARKED = Source(-7)
asking = Signal()  # Sent with `ids`. Each receiver returns those whose positions it keeps.
_PER_TRANSACTION = 20_000


def marked_among(users: Bitmap) -> Bitmap:
    return users & chunks.bitmap(MARKED, users.chunks) if users else users


def unmark(users: Bitmap) -> None:
    with writing():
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
        "SELECT digest FROM tags_chunk WHERE number = %s AND target <> %s"
        " AND (part = 0 OR target < 0)"
        " UNION SELECT digest FROM tags_trace WHERE number = %s AND part = 0"
        " UNION SELECT digest FROM tags_pin WHERE number = %s",
        [number, MARKED.target, number, number],
    )
    for batch in batches((digest for (digest,) in rows), 200):
        for bits in blobs.by_digest(batch):
            left -= bits
    return left


def _remove_or_mark(positions: list[int]) -> None:
    with writing():
        sql = "SELECT text, position FROM tags_identifier WHERE position IN ({})"
        rows: dict[str, int] = dict(execute_in(sql, positions))
        answers = asking.send(None, ids=list(rows))
        kept = {text for _receiver, texts in answers for text in texts or ()}
        unused = Bitmap.of([position for text, position in rows.items() if text not in kept])
        due = marked_among(unused)
        execute_in("DELETE FROM tags_identifier WHERE position IN ({})", due.positions().tolist())
        twins.unlink(due)
        now_marked = {MARKED.part: unused - due}
        Writer().write([Write(MARKED.target, unused, now_marked, only=MARKED.part, traced=False)])
