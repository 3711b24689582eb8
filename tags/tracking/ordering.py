"""Keeps a late or repeated `identify` from undoing what is newer.

For each user it stores when each trait was last sent, and which messages came last. Both go by
hashes, so a row holds no name and no value.
"""

import struct
from collections.abc import Collection, Mapping
from datetime import datetime
from hashlib import blake2b

from django.db import connection

from core.database import execute, execute_in, insert
from tags.bitmaps.bits import SPAN
from tags.bitmaps.periods import milliseconds
from tags.store import blobs

ACTION = "users_identified"
_TIME = struct.Struct("<6sq")  # A trait's hash, and milliseconds since 1970.
_HASH_BYTES = 6
_MESSAGES = 8  # So many are remembered. Older ones are told by their times.


def hashed(text: str) -> bytes:
    return blake2b(text.encode(errors="replace"), digest_size=_HASH_BYTES).digest()


class Past:
    """Of one user."""

    def __init__(self, times: bytes = b"", messages: bytes = b"") -> None:
        self._times: dict[bytes, int] = dict(_TIME.iter_unpack(times))
        starts = range(0, len(messages), _HASH_BYTES)
        self._earlier = [bytes(messages[at : at + _HASH_BYTES]) for at in starts]
        self._messages = dict.fromkeys(self._earlier)

    def has_had(self, message: bytes | None) -> bool:
        return message in self._earlier

    def has_newer(self, trait: str, at: datetime) -> bool:
        return (latest := self._times.get(hashed(trait))) is not None and latest > milliseconds(at)

    def note(self, trait: str, at: datetime, message: bytes | None) -> None:
        if not self.has_newer(trait, at):
            self._times[hashed(trait)] = milliseconds(at)
        if message:
            self._messages[message] = None

    def packed(self) -> tuple[bytes, bytes]:
        times = b"".join(_TIME.pack(*each) for each in self._times.items())
        return times, b"".join(list(self._messages)[-_MESSAGES:])


def pasts_of(positions: Collection[int]) -> dict[int, Past]:
    sql = "SELECT position, times, messages FROM tags_identified WHERE position IN ({})"
    stored = {position: Past(*rest) for position, *rest in execute_in(sql, positions)}
    return {position: stored.get(position) or Past() for position in positions}


def keep(pasts: Mapping[int, Past]) -> None:
    insert(
        "INSERT INTO tags_identified (position, times, messages) VALUES {} ON CONFLICT (position)"
        " DO UPDATE SET times = excluded.times, messages = excluded.messages",
        ((position, *past.packed()) for position, past in pasts.items()),
    )


def left_since(tag: int, moments: Mapping[int, datetime]) -> set[int]:
    """Those whom a page, a file or the API has taken out of a tag after their moment."""
    since = connection.ops.adapt_datetimefield_value
    removals = execute(
        "SELECT change_id, number, digest FROM tags_change JOIN tags_trace ON change_id = id"
        " WHERE at > %s AND action <> %s AND target = %s AND part = 0",
        [since(min(moments.values())), ACTION, tag],
    )
    places, found = {position: divmod(position, SPAN) for position in moments}, set()
    numbers = {number for number, _offset in places.values()}
    for change, number, digest in (each for each in removals if each[1] in numbers):
        [removed] = blobs.by_digest([digest])
        for position, (own, offset) in places.items():
            if own == number and offset in removed:
                sql = "SELECT 1 FROM tags_change WHERE id = %s AND at > %s"
                found |= {position for _row in execute(sql, [change, since(moments[position])])}
    return found
