"""Counting the users that many stored chunks share with one chunk.

Roaring counts an intersection in one pass, without building it, which is several times faster
than words. Converting costs far more than one count, so it is done only for what can be kept.
"""

import struct
import threading
import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from django.conf import settings
from pyroaring import BitMap

from config.database import batches
from tags.bitmaps.bits import FULL, SPAN, Bits
from tags.store import blobs
from tags.store.blobs import Ref

_COOKIE, _LONGEST_ARRAY, _CONTAINERS = 12346, 4096, SPAN >> 16  # Of Roaring's portable format.
_KEPT_SECONDS = 3600
# Roaring holds these as arrays, which it reads more slowly than the words of their opposite.
_SLOW_SIZES = range(SPAN // 64, SPAN // 16)


class Opposite(NamedTuple):
    """A chunk, as the offsets that it lacks."""

    lacking: BitMap


Held = BitMap | Opposite | Bits


class Mask:
    def __init__(self, bits: Bits) -> None:
        self._bits = bits

    @cached_property
    def _roaring(self) -> BitMap:
        return roaring_of(self._bits)

    def count(self, other: Held) -> int:
        if isinstance(other, Bits):
            return len(self._bits & other)
        if isinstance(other, Opposite):
            return len(self._bits) - self.count(other.lacking)
        return self._roaring.intersection_cardinality(other)


class Converted:
    """Chunks as Roaring, by digest. When full it takes no more, until it starts afresh.

    Evicting would convert everything again for each profile that is too large to fit.
    """

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes, self._lock = most_bytes, threading.Lock()
        self._start_afresh()

    def _start_afresh(self) -> None:
        self.kept: dict[bytes, Held] = {}
        self._room, self._since = self._most_bytes, time.monotonic()

    def load(self, refs: Sequence[Ref]) -> Iterator[Held]:
        """Each chunk as `Mask.count` takes it. Call in the transaction that read `refs`."""
        for batch in batches(refs, 200):
            kept = [self.kept.get(ref.digest) for ref in batch]
            missing = [ref for ref, held in zip(batch, kept, strict=True) if held is None]
            fresh = map(self._keep, missing, blobs.load(missing))
            yield from (next(fresh) if held is None else held for held in kept)

    def _keep(self, ref: Ref, bits: Bits) -> Held:
        weight = 1000 + (2 * ref.size if ref.size < _SLOW_SIZES.start else SPAN // 8)
        with self._lock:
            if weight > self._room and time.monotonic() - self._since > _KEPT_SECONDS:
                self._start_afresh()
            if weight > self._room:
                return bits if bits.sparse is None else bits.sparse
            self._room -= weight
            held = (
                Opposite(roaring_of(FULL - bits)) if ref.size in _SLOW_SIZES else roaring_of(bits)
            )
            self.kept[ref.digest] = held
        return held


converted = Converted(settings.BITSIFT_CACHE_BYTES // 4)


def roaring_of(bits: Bits) -> BitMap:
    """Through the portable format, in which a dense container is just its words."""
    if bits.words is None:
        return bits.as_roaring()
    rows = bits.words.reshape(_CONTAINERS, -1)
    sizes = {key: size for key, size in enumerate(np.bitwise_count(rows).sum(1).tolist()) if size}
    bodies = []
    for key, size in sizes.items():
        body = rows[key].view(np.uint8)
        if size <= _LONGEST_ARRAY:
            flags = np.unpackbits(body, bitorder="little").view(np.bool_)
            body = np.flatnonzero(flags).astype("<u2").view(np.uint8)
        bodies.append(body.tobytes())
    starts = np.cumsum([8 + 8 * len(sizes), *map(len, bodies)])[:-1].astype("<u4")
    heads = (struct.pack("<HH", key, size - 1) for key, size in sizes.items())
    start = struct.pack("<II", _COOKIE, len(sizes))
    return BitMap.deserialize(b"".join([start, *heads, starts.tobytes(), *bodies]))
