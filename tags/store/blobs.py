"""Chunks' bytes: stored by digest, cached by digest, and removed when nothing refers to them."""

import threading
from collections.abc import Iterable, Sequence
from itertools import starmap
from typing import NamedTuple

from cachetools import LRUCache
from django.conf import settings
from django.utils.translation import gettext as _

from config.database import batches, execute, execute_in, insert
from config.errors import Refusal
from tags.bitmaps import codecs
from tags.bitmaps.bits import NONE, Bits

_cache: LRUCache[bytes, Bits] = LRUCache(settings.BITSIFT_CACHE_BYTES, lambda bits: bits.nbytes)
_cache_lock = threading.Lock()
_PATCH_FROM_USERS = 4096  # A smaller chunk is about as quick to store whole.
_MOST_FLIPPED = 2000


class Ref(NamedTuple):
    """What is known about a chunk without reading its bytes."""

    digest: bytes
    size: int
    span: int


class DamagedChunk(Refusal):
    """Stored bytes are missing or altered. An error is better than a wrong count."""

    status = 500


def load(refs: Sequence[Ref | None]) -> list[Bits]:
    """Call in the transaction that read `refs`, or while they are pinned."""
    return by_digest([ref.digest if ref else None for ref in refs])


def by_digest(wanted: Sequence[bytes | None]) -> list[Bits]:
    digests = set(filter(None, wanted))
    with _cache_lock:
        held = {digest: _cache[digest] for digest in digests if digest in _cache}
    if len(held) < len(digests):
        held |= _read(digests - held.keys())
    return [held[digest] if digest else NONE for digest in wanted]


def _read(digests: set[bytes]) -> dict[bytes, Bits]:
    stored = _stored(digests)
    bases = _stored({encoded.base for encoded in stored.values() if encoded.base})
    read = {}
    for digest, encoded in stored.items():
        bits = codecs.decode(encoded)
        read[digest] = remember(
            digest, codecs.decode(bases[encoded.base]) ^ bits if encoded.base else bits
        )
    return read


def _stored(digests: set[bytes]) -> dict[bytes, codecs.Encoded]:
    rows = execute_in("SELECT codec, data FROM tags_blob WHERE digest IN ({})", digests)
    found = {encoded.digest: encoded for encoded in starmap(codecs.Encoded, rows)}
    if lost := digests - found.keys():
        raise DamagedChunk(
            _("Stored data is missing or altered (%s). Run `bitsift verify`, and restore a backup.")
            % lost.pop().hex()
        )
    return found


def remember(digest: bytes, bits: Bits) -> Bits:
    bits = bits.fastest()
    with _cache_lock:
        _cache[digest] = bits
    return bits


def forget_cached() -> None:
    with _cache_lock:
        _cache.clear()


class Outbox:
    """Bytes waiting to be stored."""

    def __init__(self) -> None:
        self.waiting: dict[Ref, codecs.Encoded] = {}
        self.nbytes = 0

    def add(self, bits: Bits) -> Ref | None:
        return self.add_even_empty(bits) if bits else None

    def add_even_empty(self, bits: Bits) -> Ref:
        encoded = codecs.encode(bits, as_json=settings.BITSIFT_CODEC == codecs.JSON_CODEC)
        return self._add(encoded, bits)

    def add_changed(self, bits: Bits, old: Ref | None, flipped: Bits) -> Ref | None:
        """As a patch while few differ from what was last stored whole. Call while `writing`."""
        worthwhile = old and old.size >= _PATCH_FROM_USERS and len(flipped) <= _MOST_FLIPPED
        if not (old and worthwhile and bits) or settings.BITSIFT_CODEC == codecs.JSON_CODEC:
            return self.add(bits)
        base = old.digest
        for (data,) in execute(
            "SELECT data FROM tags_blob WHERE digest = %s AND codec = 'patch'", [base]
        ):
            if (earlier := codecs.Encoded(codecs.PATCH_CODEC, data)).digest != base:
                return self.add(bits)
            base, flipped = earlier.base or base, flipped ^ codecs.decode(earlier)
        if not flipped:
            return Ref(base, len(bits), bits.span)
        return (
            self.add(bits)
            if len(flipped) > _MOST_FLIPPED
            else self._add(codecs.patch(base, flipped), bits)
        )

    def _add(self, encoded: codecs.Encoded, bits: Bits) -> Ref:
        ref = Ref(encoded.digest, len(bits), bits.span)
        self.waiting[ref] = encoded
        self.nbytes += len(encoded.data) + 500  # A row takes time, however small its bytes.
        return ref

    def flush(self) -> list[Ref]:
        """Call while `writing`, and refer to or pin the result in the same transaction."""
        waiting, self.waiting, self.nbytes = self.waiting, {}, 0
        insert(
            "INSERT INTO tags_blob (digest, base, codec, data) VALUES {} ON CONFLICT DO NOTHING",
            ((ref.digest, encoded.base, *encoded) for ref, encoded in waiting.items()),
        )
        return list(waiting)


def sweep(digests: Iterable[bytes]) -> None:
    """Delete those of these blobs that nothing refers to. Call while `writing`."""
    unused = " AND ".join(
        f"NOT EXISTS (SELECT 1 FROM {table} WHERE {table}.digest = tags_blob.digest)"
        for table in ("tags_chunk", "tags_trace", "tags_pin")
    )
    unused += " AND NOT EXISTS (SELECT 1 FROM tags_blob patch WHERE patch.base = tags_blob.digest)"
    sql = f"DELETE FROM tags_blob WHERE digest IN ({{}}) AND {unused} RETURNING digest, base"
    doubtful = set(digests)
    while doubtful:
        gone = [row for batch in batches(doubtful, 1000) for row in execute_in(sql, batch)]
        with _cache_lock:
            for digest, _base in gone:
                _cache.pop(digest, None)
        doubtful = {base for _digest, base in gone if base}
