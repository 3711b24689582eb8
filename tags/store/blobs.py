"""Chunks' bytes: stored by digest, cached by digest, and removed when nothing refers to them."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from graphlib import TopologicalSorter
from itertools import chain, repeat, starmap
from typing import Any, NamedTuple

from django.conf import settings
from django.utils.translation import gettext as _

from core.database import batches, execute, execute_in, insert
from core.errors import Refusal
from tags.bitmaps import codecs
from tags.bitmaps.bits import NONE, SPAN, Addressed, Bits
from tags.bitmaps.valued import ValuedBits
from tags.store.chunk_cache import ChunkCache
from tags.store.lock import assert_writing

cache = ChunkCache(settings.BITSIFT_CACHE_BYTES)
CHUNKS_PER_LOAD = 64  # With the cache full, this is what a count holds besides.
_PATCH_FROM_USERS = 4096  # A smaller chunk is about as quick to store whole.
_MOST_FLIPPED = 2000


class Ref(NamedTuple):
    """What is known about a chunk without reading its bytes."""

    digest: bytes
    size: int
    span: int


Keep = Callable[[Bits], Ref | None]  # Stores a chunk.


class Computed(bytes):
    """The digest of a chunk that was worked out. It is not stored, so it carries its bits."""

    bits: Bits

    @classmethod
    def ref(cls, bits: Bits) -> Ref:
        digest = cls(codecs.Encoded(codecs.WORDS_CODEC, bits.as_words().tobytes()).digest)
        digest.bits = bits.fastest()
        return Ref(digest, len(bits), bits.span)


class Passing(Computed):
    """Of a few users, whom the next write may change. So it is kept out of the cache."""

    @classmethod
    def ref(cls, bits: Bits) -> Ref:
        digest = cls(codecs.Encoded("passing", bits.offsets().tobytes()).digest)
        digest.bits = bits.fastest()
        return Ref(digest, len(bits), bits.span)


class ChunkList:
    """One source's chunks at one moment, by number. Immutable, and quicker when used again."""

    def __init__(self, refs: dict[int, Ref]) -> None:
        self.refs = refs

    @cached_property
    def size(self) -> int:
        return sum(ref.size for ref in self.refs.values())

    @cached_property
    def span(self) -> int:
        """The longest of its chunks'."""
        return max((ref.span for ref in self.refs.values()), default=0)

    def digests(self, numbers: Iterable[int]) -> list[bytes]:
        return [self.refs[number].digest for number in numbers]

    @cached_property
    def full(self) -> frozenset[int]:
        return frozenset(number for number, ref in self.refs.items() if ref.size == SPAN)

    @cached_property
    def partial(self) -> frozenset[int]:
        return frozenset(self.refs) - self.full


class DamagedChunk(Refusal):
    """Stored bytes are missing or altered. An error is better than a wrong count."""

    status = 500


def load(refs: Sequence[Ref | None]) -> list[Bits]:
    """Call in the transaction that read `refs`, or while they are pinned."""
    return by_digest([ref.digest if ref else None for ref in refs])


def addressed(lists: Sequence[ChunkList], numbers: tuple[int, ...]) -> Iterator[list[Addressed]]:
    """These chunks of each list in turn: all at once or, if many must be read, a few at a time."""
    found = cache.shortcuts(lists, numbers)
    if wanted := {each: each.digests(numbers) for each in lists if each not in found}:
        digests = list(chain.from_iterable(wanted.values()))
        if cache.missing([d for d in digests if not isinstance(d, Passing)]) > CHUNKS_PER_LOAD:
            found.clear()  # They may be evicted meanwhile.
            for few in batches(numbers, max(CHUNKS_PER_LOAD // len(lists), 1)):
                yield [Addressed(by_digest([d for each in lists for d in each.digests(few)]))]
            return
        for each, chunks in zip(wanted, batches(by_digest(digests), len(numbers)), strict=True):
            found[each] = Addressed(chunks)
            cache.leave_shortcut(each, numbers, found[each], wanted[each])
    yield [found[each] for each in lists]


def by_digest(wanted: Sequence[bytes | None]) -> list[Bits]:
    digests = set(filter(None, wanted))
    held: dict[Any, Bits] = cache.found(digests)
    if len(held) < len(digests):
        held |= _read(digests - held.keys())
    return list(map(held.get, wanted, repeat(NONE)))


def _read(digests: set[bytes]) -> dict[bytes, Bits]:
    decoded: dict[bytes, Bits] = {d: d.bits for d in digests if isinstance(d, Computed)}
    decoded |= _decoded(_with_bases(digests - decoded.keys()))
    return {digest: remember(digest, decoded[digest]) for digest in digests}


def _with_bases(digests: set[bytes]) -> dict[bytes, codecs.Encoded]:
    """These blobs and all that they build on, each after its base."""
    found: dict[bytes, codecs.Encoded] = {}
    while wanted := digests - found.keys():
        found |= (read := stored(wanted))
        digests = {encoded.base for encoded in read.values() if encoded.base}
    bases = {digest: [each.base] for digest, each in found.items() if each.base}
    order = TopologicalSorter(bases).static_order()
    return {digest: found[digest] for digest in order} | found


def _decoded(stored: dict[bytes, codecs.Encoded]) -> dict[bytes, Bits]:
    decoded: dict[bytes, Bits] = {}
    for digest, encoded in stored.items():
        decoded[digest] = codecs.decode(encoded, decoded[encoded.base] if encoded.base else NONE)
    return decoded


def mentioning(digests: Collection[bytes], users: Bits) -> set[bytes]:
    """Those of these blobs whose bytes hold one of the users, or build on bytes that do."""
    found = set()
    for digest, encoded in _with_bases(set(digests)).items():
        if encoded.base in found or (
            encoded.codec != codecs.SUBSET_CODEC and codecs.decode(encoded) & users
        ):
            found.add(digest)
    return found.intersection(digests)


def stored(digests: set[bytes]) -> dict[bytes, codecs.Encoded]:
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
    # Texts and rows would crowd out the bitmaps.
    if not (isinstance(bits, ValuedBits) or isinstance(digest, Passing)):
        cache.put(digest, bits)
    return bits


def forget_cached() -> None:
    cache.clear()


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
        """As a patch while few differ from what was last stored whole."""
        assert_writing()
        worthwhile = old and old.size >= _PATCH_FROM_USERS and len(flipped) <= _MOST_FLIPPED
        whole = isinstance(bits, ValuedBits) or settings.BITSIFT_CODEC == codecs.JSON_CODEC
        if whole or not (old and worthwhile and bits):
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
        if len(flipped) > _MOST_FLIPPED:
            return self.add(bits)
        return self.add_patch(bits, base, flipped)

    def add_patch(self, bits: Bits, base: bytes, flipped: Bits) -> Ref:
        """`flipped` is how it differs from the blob `base`."""
        return self._add(codecs.patch(base, flipped), bits)

    def add_subset(self, bits: Bits, base: bytes, whole: Bits) -> Ref:
        """`whole`, the blob `base`, has all of its users."""
        return self._add(codecs.subset(base, whole, bits), bits)

    def add_without(self, digests: Collection[bytes], users: Bits) -> dict[bytes, Ref]:
        """Each blob in the form that it has, with no trace of the users in it or its bases."""
        stored = _with_bases(set(digests))
        left = {digest: bits - users for digest, bits in _decoded(stored).items()}
        refs: dict[bytes, Ref] = {}
        for digest, encoded in stored.items():
            bits, base = left[digest], encoded.base
            if not (base and bits):
                refs[digest] = self.add_even_empty(bits)
            elif encoded.codec == codecs.SUBSET_CODEC:
                refs[digest] = self.add_subset(bits, refs[base].digest, left[base])
            else:
                flipped = codecs.decode(encoded) - users
                refs[digest] = self.add_patch(bits, refs[base].digest, flipped)
        return {digest: refs[digest] for digest in digests}

    def _add(self, encoded: codecs.Encoded, bits: Bits) -> Ref:
        ref = Ref(encoded.digest, len(bits), bits.span)
        self.waiting[ref] = encoded
        self.nbytes += len(encoded.data) + 500  # A row takes time, however small its bytes.
        return ref

    def flush(self) -> list[Ref]:
        """Refer to or pin the result in the same transaction."""
        assert_writing()
        waiting, self.waiting, self.nbytes = self.waiting, {}, 0
        insert(
            "INSERT INTO tags_blob (digest, base, codec, data) VALUES {} ON CONFLICT DO NOTHING",
            ((ref.digest, encoded.base, *encoded) for ref, encoded in waiting.items()),
        )
        return list(waiting)


def sweep(digests: Iterable[bytes]) -> None:
    """Delete those of these blobs that nothing refers to."""
    assert_writing()
    unused = " AND ".join(
        f"NOT EXISTS (SELECT 1 FROM {table} WHERE {table}.digest = tags_blob.digest)"
        for table in ("tags_chunk", "tags_trace", "tags_pin")
    )
    unused += " AND NOT EXISTS (SELECT 1 FROM tags_blob patch WHERE patch.base = tags_blob.digest)"
    sql = f"DELETE FROM tags_blob WHERE digest IN ({{}}) AND {unused} RETURNING digest, base"
    doubtful = set(digests)
    while doubtful:
        gone = [row for batch in batches(doubtful, 1000) for row in execute_in(sql, batch)]
        cache.drop(digest for digest, _base in gone)
        doubtful = {base for _digest, base in gone if base}
