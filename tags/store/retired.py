"""Telling retired users from IDs that never were users."""

from core.database import batches, execute, reading
from tags.bitmaps.bitmap import Bitmap
from tags.models import Installation
from tags.query.program import ALL_USERS
from tags.store import blobs, chunks


def retired_among(found: Bitmap) -> Bitmap:
    with reading():
        absent = found - chunks.bitmap(ALL_USERS, found.chunks)
        return absent - never_users(absent)


def never_users(found: Bitmap) -> Bitmap:
    """A retired user still has their values, or is in the record of their retirement."""
    strangers = found - chunks.bitmap(ALL_USERS, found.chunks)
    if not Installation.get().has_retired:
        return strangers
    for number in list(strangers.chunks):
        rows = execute(
            "SELECT digest FROM tags_chunk WHERE number = %s AND target > 0 AND part = 0"
            " UNION SELECT digest FROM tags_trace WHERE number = %s AND target = %s AND part = 0",
            [number, number, ALL_USERS.target],
        )
        for batch in batches((digest for (digest,) in rows), 200):
            for bits in blobs.by_digest(batch):
                strangers -= Bitmap({number: bits})
    return strangers
