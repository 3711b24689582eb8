"""Packs a large change's record, so that a table imported every night costs what changed.

Packing comes after the change and alters no set, so it may be cut short or left out.
"""

from contextlib import suppress
from functools import reduce
from operator import or_

from django.conf import settings
from django.db import connection

from core.database import Row, execute, write_if_possible
from tags.bitmaps import codecs, valued
from tags.bitmaps.bits import MOST_AS_ROARING, NONE, SPAN
from tags.models import Trace
from tags.store import blobs
from tags.store.lock import writing

PACK_FROM_USERS = 10_000
LONGEST_CHAIN = 32  # Of patches, all of which are read to read the last.
_PACK_FROM_BYTES = 100


def pack(change: int) -> None:
    if connection.in_atomic_block or settings.BITSIFT_CODEC == codecs.JSON_CODEC:
        return
    sql = "SELECT DISTINCT number FROM tags_trace WHERE change_id = %s AND part = %s"
    with write_if_possible(), suppress(blobs.DamagedChunk):  # The change itself has been made.
        for (number,) in execute(sql, [change, Trace.CHANGED]):
            with writing(ahead=True):
                _pack_chunk(change, number)


def _pack_chunk(change: int, number: int) -> None:
    rows = execute(
        "SELECT t.target, t.part, t.digest, LENGTH(data) FROM tags_trace t"
        " JOIN tags_blob b ON b.digest = t.digest"
        " WHERE change_id = %s AND number = %s AND base IS NULL AND LENGTH(data) >= %s"
        " AND t.part < %s AND target IN (SELECT target FROM tags_trace"
        "  WHERE change_id = %s AND number = %s AND part = %s)",
        [change, number, _PACK_FROM_BYTES, valued.PARTS.start, change, number, Trace.CHANGED],
    )
    outbox = blobs.Outbox()
    packed = _as_subsets(rows, outbox) | _as_patches(change, number, rows, outbox)
    stored = outbox.flush()
    for target, part, digest, _length in rows:
        if digest in packed:
            execute(
                "UPDATE tags_trace SET digest = %s"
                " WHERE change_id = %s AND target = %s AND number = %s AND part = %s",
                [packed[digest], change, target, number, part],
            )
    blobs.sweep([*packed, *(ref.digest for ref in stored)])


def _as_subsets(rows: list[Row], outbox: blobs.Outbox) -> dict[bytes, bytes]:
    """Whom each target changed and their earlier parts, as subsets of all who were changed."""
    changed = blobs.by_digest([digest for _, part, digest, _ in rows if part == Trace.CHANGED])
    # A column that changes for most users would make the subsets of the others longer.
    whole = reduce(or_, (bits for bits in changed if len(bits) <= SPAN // 8), NONE).smallest()
    if not (base := outbox.add(whole)):
        return {}
    packed = {}
    for _target, part, digest, length in rows:
        if part != Trace.WRITTEN and digest != base.digest and length > len(whole) // 4:
            [bits] = blobs.by_digest([digest])
            if not bits - whole:
                packed[digest] = outbox.add_subset(bits, base.digest, whole).digest
    return packed


def _as_patches(
    change: int, number: int, rows: list[Row], outbox: blobs.Outbox
) -> dict[bytes, bytes]:
    """Whom each target wrote, as a patch of whom the last large change wrote there."""
    packed: dict[bytes, bytes] = {}
    for target, part, digest, length in rows:
        if part != Trace.WRITTEN or digest in packed:
            continue
        for (earlier,) in execute(
            "SELECT digest FROM tags_trace JOIN tags_change ON id = change_id WHERE target = %s"
            " AND part = %s AND number = %s AND change_id < %s AND users >= %s"
            " ORDER BY change_id DESC LIMIT 1",
            [target, part, number, change, PACK_FROM_USERS],
        ):
            bits, base = blobs.by_digest([digest, earlier])
            flipped = bits ^ base
            few = len(flipped) <= min(length // 4, MOST_AS_ROARING)
            if not flipped:
                packed[digest] = earlier
            elif few and len(bits) < SPAN and _chain(earlier) < LONGEST_CHAIN:
                packed[digest] = outbox.add_patch(bits, earlier, flipped).digest
    return packed


def _chain(digest: bytes) -> int:
    """How many blobs are read to read this one."""
    return execute(
        "WITH RECURSIVE chain (base) AS (SELECT base FROM tags_blob WHERE digest = %s UNION ALL"
        " SELECT b.base FROM tags_blob b JOIN chain ON b.digest = chain.base)"
        " SELECT COUNT(*) FROM chain",
        [digest],
    )[0][0]
