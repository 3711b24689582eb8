"""Keeps writes that were under way during an erasure from bringing its users back.

For two days the store remembers the erased positions and a keyed digest of each erased text ID,
and nothing else about them.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import reduce
from operator import or_

from blake3 import blake3
from django.conf import settings
from django.db import connection

from config.database import execute, execute_in, insert
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SHIFT
from tags.models import FIRST_DICTIONARY_POSITION, Chunk, Tombstone
from tags.query.program import ALL_USERS, Source
from tags.store import chunks
from tags.store.merging import Write

# Part 0 has those who have not come back. Each erasure has a part too, by its change's number.
ERASED = Source(-6)


def raising(change: int, users: Bitmap, texts: Mapping[str, int]) -> list[Write]:
    """Call while `writing`, and commit the result. `texts` are the IDs that have a row."""
    insert(
        "INSERT INTO tags_tombstone (digest, position, change) VALUES {} ON CONFLICT (digest)"
        " DO UPDATE SET position = excluded.position, change = excluded.change",
        ((digest, texts[text], change) for digest, text in _digests(texts).items()),
    )
    return [Write.adding(source, users) for source in (ERASED, Source(ERASED.target, change))]


def without_erased(writes: list[Write], began: datetime | None) -> list[Write]:
    """Only a write that names a user, and `began` after their erasure, brings them back.

    An erased text ID comes back at a new position, so its old one is never written again.
    """
    numbers = {number for write in writes for number in write.users.chunks}
    late = _union(chunks.bitmap(Source(ERASED.target, n), numbers) for n in _since(began))
    if not (gone := chunks.bitmap(ERASED, numbers) | late):
        return writes
    named = _union(w.parts.get(0, Bitmap()) for w in writes if w.target == ALL_USERS.target)
    back = Bitmap(
        (number, bits)
        for number, bits in ((gone & named) - late).chunks.items()
        if number < FIRST_DICTIONARY_POSITION >> SHIFT
    )
    gone -= back
    fenced = [
        write._replace(
            users=_less(write.users, gone),
            parts={part: _less(users, gone) for part, users in write.parts.items()},
        )
        for write in writes
    ]
    return [*fenced, Write.removing(ERASED, back)]


def last_positions(texts: Sequence[str], began: datetime | None) -> dict[str, int]:
    """Where those of these IDs stood that were erased since `began`."""
    if not (erasures := _since(began)):
        return {}
    digests = _digests(texts)
    sql = "SELECT digest, position FROM tags_tombstone WHERE change >= %s AND digest IN ({})"
    return {digests[digest]: at for digest, at in execute_in(sql, digests, min(erasures))}


def lowering(before: datetime) -> list[Write]:
    """Forget the erasures made before then. Call while `writing`, and commit the result."""
    erasures = chunks.parts_of(ERASED.target) - {ERASED.part}
    recent = erasures & set(_since(before)) if erasures else set()
    if erasures == recent:
        return []
    Tombstone.objects.filter(change__lte=max(erasures - recent)).delete()
    users = {part: chunks.bitmap(Source(ERASED.target, part)) for part in erasures}
    leaving = {part: users[part] for part in erasures - recent}
    leaving[ERASED.part] = _union(leaving.values()) - _union(users[part] for part in recent)
    return [Write.removing(Source(ERASED.target, part), old) for part, old in leaving.items()]


def is_up() -> bool:
    return Chunk.objects.filter(target=ERASED.target).exists()


def _since(moment: datetime | None) -> list[int]:
    if not moment:
        return []
    sql = "SELECT id FROM tags_change WHERE at >= %s AND action = 'erased'"
    return [pk for (pk,) in execute(sql, [connection.ops.adapt_datetimefield_value(moment)])]


def _digests(texts: Iterable[str]) -> dict[bytes, str]:
    key = blake3(settings.SECRET_KEY.encode(), derive_key_context="erased IDs").digest()
    return {blake3(text.encode(), key=key).digest(16): text for text in texts}


def _union(bitmaps: Iterable[Bitmap]) -> Bitmap:
    return reduce(or_, bitmaps, Bitmap())


def _less(users: Bitmap, gone: Bitmap) -> Bitmap:
    """Chunks with none of them stay the same objects, by which staged work is recognised."""
    return users - (users & gone)
