"""Chunks' bytes: stored by digest, cached by digest, and removed when nothing refers to them."""

import threading
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cachetools import LRUCache
from django.conf import settings

from config.database import batches, execute_in, insert
from tags.bitmaps import codecs
from tags.bitmaps.bits import NONE, Bits

_cache: LRUCache[bytes, Bits] = LRUCache(settings.BITSIFT_CACHE_BYTES, lambda bits: bits.nbytes)
_cache_lock = threading.Lock()


class Ref(NamedTuple):
    """What is known about a chunk without reading its bytes."""

    digest: bytes
    size: int
    span: int


class DamagedChunk(Exception):
    """Stored bytes are missing or altered. An error is better than a wrong count."""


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
    read = {}
    sql = "SELECT digest, codec, data FROM tags_blob WHERE digest IN ({})"
    for digest, codec, data in execute_in(sql, digests):
        encoded = codecs.Encoded(codec, data)
        if encoded.digest == digest:
            read[digest] = remember(digest, codecs.decode(encoded))
    if lost := digests - read.keys():
        raise DamagedChunk(f"The chunk {lost.pop().hex()} is missing or altered.")
    return read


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
        if not bits:
            return None
        encoded = codecs.encode(bits, as_json=settings.BITSIFT_CODEC == codecs.JSON_CODEC)
        ref = Ref(encoded.digest, len(bits), bits.span)
        self.waiting[ref] = encoded
        self.nbytes += len(encoded.data) + 500  # A row takes time, however small its bytes.
        return ref

    def flush(self) -> list[Ref]:
        """Call while `writing`, and refer to or pin the result in the same transaction."""
        waiting, self.waiting, self.nbytes = self.waiting, {}, 0
        insert(
            "INSERT INTO tags_blob (digest, codec, data) VALUES {} ON CONFLICT DO NOTHING",
            ((ref.digest, *encoded) for ref, encoded in waiting.items()),
        )
        return list(waiting)


def sweep(digests: Iterable[bytes]) -> None:
    """Delete those of these blobs that nothing refers to. Call while `writing`."""
    unused = " AND ".join(
        f"NOT EXISTS (SELECT 1 FROM {table} WHERE {table}.digest = tags_blob.digest)"
        for table in ("tags_chunk", "tags_trace", "tags_pin")
    )
    sql = f"DELETE FROM tags_blob WHERE digest IN ({{}}) AND {unused} RETURNING digest"
    for batch in batches(set(digests), 1000):
        gone = execute_in(sql, batch)
        with _cache_lock:
            for (digest,) in gone:
                _cache.pop(digest, None)
