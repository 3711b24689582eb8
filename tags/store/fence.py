"""Keeps writes that were under way during an erasure from bringing its users back.

For two days the store remembers the erased positions. What lasts is in `tombstones`.
"""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from functools import reduce
from operator import or_

from django.db import connection

from config.database import execute, execute_in
from tags.bitmaps.bitmap import Bitmap
from tags.models import FIRST_DICTIONARY_POSITION, Chunk
from tags.query.program import ALL_USERS, Source
from tags.store import chunks, tombstones
from tags.store.merging import Write

# Part 0 has those who have not come back. Each erasure has a part too, by its change's number.
ERASED = Source(-6)


def raising(change: int, users: Bitmap, texts: Mapping[str, int]) -> list[Write]:
    """Call while `writing`, before they are scrubbed, and commit the result.

    `texts` are the IDs that have a row.
    """
    fenced = [Write.adding(source, users) for source in (ERASED, Source(ERASED.target, change))]
    return [*fenced, *tombstones.bury(change, users, texts)]


def without_erased(writes: list[Write], began: datetime | None) -> list[Write]:
    numbers = {number for write in writes for number in write.users.chunks}
    named = _union(w.parts.get(0, Bitmap()) for w in writes if w.target == ALL_USERS.target)
    gone, back = divide(named, numbers, began)
    if not (gone or back):
        return writes
    fenced = [
        write._replace(
            users=write.users.without(gone),
            parts={part: users.without(gone) for part, users in write.parts.items()},
        )
        for write in writes
    ]
    return [*fenced, Write.removing(ERASED, back)]


def divide(
    named: Bitmap, numbers: Collection[int], began: datetime | None
) -> tuple[Bitmap, Bitmap]:
    """Of those erased lately in some chunks, who stays erased and who comes back.

    Only a write that names a user, and `began` after their erasure, brings them back.
    """
    late = _union(chunks.bitmap(Source(ERASED.target, n), numbers) for n in erasures_since(began))
    if not (gone := chunks.bitmap(ERASED, numbers) | late):
        return gone, gone
    asked = ((gone & named) - late).positions()
    # A text ID that was looked up just before its erasure has lost its row.
    sql = "SELECT position FROM tags_identifier WHERE position IN ({})"
    rows = execute_in(sql, asked[asked >= FIRST_DICTIONARY_POSITION].tolist())
    back = Bitmap.of(asked[asked < FIRST_DICTIONARY_POSITION]) | Bitmap.of([at for (at,) in rows])
    return gone - back, back


def lowering(before: datetime) -> list[Write]:
    """Forget the erasures made before then. Call while `writing`, and commit the result."""
    erasures = chunks.parts_of(ERASED.target) - {ERASED.part}
    recent = erasures & set(erasures_since(before)) if erasures else set()
    if erasures == recent:
        return []
    users = {part: chunks.bitmap(Source(ERASED.target, part)) for part in erasures}
    leaving = {part: users[part] for part in erasures - recent}
    leaving[ERASED.part] = _union(leaving.values()) - _union(users[part] for part in recent)
    return [Write.removing(Source(ERASED.target, part), old) for part, old in leaving.items()]


def is_up() -> bool:
    return Chunk.objects.filter(target=ERASED.target).exists()


def erasures_since(moment: datetime | None) -> list[int]:
    if not moment:
        return []
    sql = "SELECT id FROM tags_change WHERE at >= %s AND action = 'erased'"
    return [pk for (pk,) in execute(sql, [connection.ops.adapt_datetimefield_value(moment)])]


def _union(bitmaps: Iterable[Bitmap]) -> Bitmap:
    return reduce(or_, bitmaps, Bitmap())
