"""Bitmaps that Bitsift keeps for itself. They have no name and no change record."""

from collections.abc import Iterable
from datetime import datetime

from core.database import batches, execute
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import Bits
from tags.query.program import Source
from tags.store import blobs
from tags.store.lock import writing
from tags.store.merging import Write
from tags.store.writer import Writer

EXPORTED = -3  # For each export, by its key in the table, the users in its file.
SENT, SENT_BEFORE = OF_SEGMENTS = -4, -5  # For each segment. See `tags.exports.incremental`.
OF_DELIVERIES = range(-38, -30)  # For each delivery. See `connections.deliveries.ledger`.
_CHUNKS_PER_TRANSACTION = 32


def put(source: Source, chunks: Iterable[tuple[int, Bits]], began: datetime | None = None) -> None:
    """Replace what is there. It is all or nothing only inside `writing`."""
    drop(source)
    for batch in batches(chunks, _CHUNKS_PER_TRANSACTION):
        with writing():
            writer = Writer(began=began)
            writer.commit(writer.merge([Write.adding(source, Bitmap(batch))]))


def add(source: Source, users: Bitmap) -> None:
    """Without any who have been erased lately."""
    with writing():
        writer = Writer()
        writer.commit(writer.merge([Write.adding(source, users)] if users else []))


def remove(source: Source, users: Bitmap) -> None:
    with writing():
        Writer().write([Write.removing(source, users)] if users else [])


def drop(source: Source) -> None:
    with writing():
        sql = "DELETE FROM tags_chunk WHERE target = %s AND part = %s RETURNING digest"
        blobs.sweep(digest for (digest,) in execute(sql, source))
