"""Works out a condition on text into a bitmap, which enters the program as any other source.

What it remembers is kept with the digests that it was read from, so it is never stale.
"""

import os
import threading
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial, reduce
from operator import or_
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from core.database import batches
from tags.attribute_types.text import joined
from tags.bitmaps import valued
from tags.bitmaps.bitmap import runs
from tags.bitmaps.bits import NONE, WORD, WORDS, Bits, Integers, Words
from tags.bitmaps.valued import BLOCK_SPAN, BLOCKS, BUCKETS, Array, TextBlock
from tags.query.names import name_key
from tags.query.program import Source, TextSource
from tags.query.tree import TextTest
from tags.store import blobs, column_cache
from tags.store.blobs import ChunkList, Ref

Refs = Mapping[int, Ref]  # One chunk of one attribute, by part.
_PARTS_PER_LOAD = 32
_RESULT_BYTES = 128 << 20
_NOBODY = np.empty(0, np.int64)


class _Result(NamedTuple):
    read: Refs
    ref: Ref | None


def _weight(result: _Result) -> int:
    return 200 * len(result.read) + (WORDS * 8 if result.ref else 0)


_results: LRUCache[tuple[TextSource, int], _Result] = LRUCache(_RESULT_BYTES, _weight)
_lock = threading.Lock()
_threads = ThreadPoolExecutor(min(os.cpu_count() or 1, 8), "text")


def stored_for(source: Source | TextSource, offset: int) -> Source:
    """The part that a `Tester` needs."""
    return source if isinstance(source, Source) else Source(source.target, valued.block_of(offset))


class Tester:
    """Says of one user whether a source has them, given the chunk of the part `stored_for` it."""

    def __init__(self, offset: int) -> None:
        self._offset, self._keys = offset, dict[int, str]()

    def __call__(self, source: Source | TextSource, bits: Bits) -> bool:
        if isinstance(source, Source) or self._offset not in bits:
            return self._offset in bits
        if source.target not in self._keys:
            [text] = joined([bits & Bits.of(np.array([self._offset]))])[1].to_pylist()
            self._keys[source.target] = name_key(text)
        return source.passes(self._keys[source.target])


class Probe:
    """Looks for some keys in an index."""

    def __init__(self, keys: Array) -> None:
        from tags.query import text_keys  # Late, since every command's start would pay for it.

        places, fingerprints = valued.split_hashes(text_keys.hashes(keys))
        order = np.argsort(places)
        self.parts = {BUCKETS[at]: fingerprints[order[run]] for at, run in runs(places[order])}

    def candidates(self, refs: Refs) -> Bits:
        """In one chunk. About one in 16 million users is a false one, for each key."""
        parts = [part for part in self.parts if part in refs]
        found = map(self.in_bucket, parts, blobs.load([refs[part] for part in parts]))
        return Bits.of(np.concatenate([_NOBODY, *found]))

    def in_bucket(self, part: int, bucket: Bits) -> Integers:
        """The offsets of its candidates."""
        assert isinstance(bucket, valued.Bucket)
        theirs, wanted = np.frombuffer(bucket.packed(), "<u2"), self.parts[part]
        found = theirs == wanted if len(wanted) == 1 else np.isin(theirs, wanted)
        return bucket.offsets()[found] if found.any() else _NOBODY


def in_blocks(refs: Refs, users: Bits) -> Iterator[tuple[Integers, Array]]:
    """Some at a time, the offsets of those who have a text, and their texts."""
    parts = [part for part in valued.blocks_of(users) if part in refs]
    for some in batches(parts, _PARTS_PER_LOAD):
        offsets, texts = joined(block & users for block in blobs.load([refs[p] for p in some]))
        if len(offsets):
            yield offsets, texts.combine_chunks()


def read_for(source: TextSource) -> Sequence[Source]:
    buckets = _probe(source).parts if source.test is TextTest.IS else ()
    return [*_blocks(source.target), *(Source(source.target, part) for part in buckets)]


@lru_cache(maxsize=64)
def _blocks(target: int) -> list[Source]:
    return [Source(target, part) for part in BLOCKS]


@lru_cache(maxsize=16)
def _probe(source: TextSource) -> Probe:
    import pyarrow as pa  # Late, since every command's start would pay for it.

    return Probe(pa.array(source.keys, pa.string()))


def worked_out(
    source: TextSource, stored: Mapping[Source, ChunkList], numbers: Collection[int] | None
) -> ChunkList:
    """Given the chunks of the parts `read_for` it."""
    by_chunk: dict[int, dict[int, Ref]] = defaultdict(dict)
    for each in read_for(source):
        for number, ref in stored[each].refs.items():
            by_chunk[number][each.part] = ref
    wanted = (number for number in by_chunk if numbers is None or number in numbers)
    found = {number: _chunk(source, number, by_chunk[number]) for number in wanted}
    return ChunkList({number: ref for number, ref in found.items() if ref})


def _chunk(source: TextSource, number: int, refs: Refs) -> Ref | None:
    with _lock:
        earlier = _results.get((source, number), _Result({}, None))
    if earlier.read == refs:
        return earlier.ref
    bits = _equal(source, refs) if source.test is TextTest.IS else _scanned(source, refs, earlier)
    result = _Result(refs, blobs.Computed.ref(bits) if bits else None)
    with _lock:
        _results[source, number] = result
    return result.ref


def _equal(source: TextSource, refs: Refs) -> Bits:
    import pyarrow as pa  # Late, since every command's start would pay for it.
    import pyarrow.compute as pc

    from tags.query import text_keys

    wanted, found = pa.array(source.keys, pa.string()), [np.empty(0, np.int64)]
    for offsets, texts in in_blocks(refs, _probe(source).candidates(refs)):
        equal = pc.is_in(text_keys.keys(texts), wanted)
        found.append(offsets[equal.to_numpy(zero_copy_only=False)])
    return Bits.of(np.concatenate(found))


def _scanned(source: TextSource, refs: Refs, earlier: _Result) -> Bits:
    """Only the blocks that have changed since `earlier` are read."""
    from tags.query import text_keys  # Late, since every command's start would pay for it.

    tails = source.test is TextTest.ENDS and all(map(text_keys.fits_tail, source.keys))
    before = blobs.load([earlier.ref])[0] if earlier.ref else NONE
    words = before.as_words().reshape(len(BLOCKS), -1).copy()
    words[[part - BLOCKS.start for part in earlier.read.keys() - refs.keys()]] = 0
    parts = [part for part, ref in refs.items() if earlier.read.get(part) != ref]
    digests = [refs[part].digest for part in parts]
    # This thread reads the database, while others search what it has read. Remembered tails take
    # less time than handing them over would.
    each = map if tails and column_cache.has_all((d, True) for d in digests) else _threads.map
    loaded = (_loaded(some, tails) for some in batches(digests, _PARTS_PER_LOAD))
    found = each(partial(_passing, source, tails), loaded)
    for some, rows in zip(batches(parts, _PARTS_PER_LOAD), found, strict=True):
        words[np.array(some) - BLOCKS.start] = rows
    return Bits(words.reshape(WORDS))


def _loaded(digests: list[bytes], tails: bool) -> list[tuple[bytes, Array | Bits]]:
    """Each with its keys, or their `tails`, if they are remembered, and else with its block."""
    found = dict(zip(digests, column_cache.found((d, tails) for d in digests), strict=True))
    missing = [digest for digest, keys in found.items() if keys is None]
    found |= zip(missing, blobs.by_digest(missing), strict=True)
    return [(digest, found[digest]) for digest in digests]


def _passing(source: TextSource, tails: bool, loaded: list[tuple[bytes, Array | Bits]]) -> Words:
    """A row of words for each block."""
    import pyarrow as pa  # Late, since every command's start would pay for it.

    from tags.query import text_keys

    fresh = {digest: _spread_keys(each) for digest, each in loaded if isinstance(each, Bits)}
    if tails:
        fresh = {digest: text_keys.tails(keys) for digest, keys in fresh.items()}
    column_cache.put({(digest, tails): keys for digest, keys in fresh.items()})
    held: list[Array] = [fresh.get(digest, each) for digest, each in loaded]
    if tails:
        passes = partial(text_keys.ending, held)
    else:
        passes = partial(text_keys.passing, pa.chunked_array(held, pa.string()), source.test)
    flags = reduce(or_, map(passes, source.keys))
    return np.packbits(flags, bitorder="little").view(WORD).reshape(len(loaded), -1)


def _spread_keys(block: Bits) -> Array:
    """The key at every offset that it spans, or "" for a user without a text."""
    import pyarrow as pa  # Late, since every command's start would pay for it.

    from tags.query import text_keys

    assert isinstance(block, TextBlock)
    edges, data = valued.buffers(text_keys.keys(block.values()))
    spread = np.zeros(BLOCK_SPAN + 1, np.int32)
    spread[block.offsets() % BLOCK_SPAN + 1] = edges[1:]
    ends = np.maximum.accumulate(spread)
    return pa.StringArray.from_buffers(BLOCK_SPAN, pa.py_buffer(ends), pa.py_buffer(data))
