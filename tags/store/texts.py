"""Reading a text attribute: some users' texts, and who has a text. Call while `reading`."""

from collections.abc import Iterator

import numpy as np

from core.database import batches
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SHIFT, Integers
from tags.bitmaps.valued import Array, blocks_of
from tags.query.program import Source
from tags.store import blobs, chunks
from tags.store.text_conditions import Probe, in_blocks

_BUCKETS_PER_LOAD = 256


def of_users(target: int, users: Bitmap) -> Iterator[tuple[Integers, Array]]:
    """Some at a time and ascending: the positions of those who have a text, and their texts."""
    for number, bits in sorted(users.chunks.items()):
        sources = [Source(target, part) for part in blocks_of(bits)]
        refs = {s.part: ref for (s, _), ref in chunks.refs_of(sources, [number]).items()}
        for offsets, texts in in_blocks(refs, bits):
            yield offsets + (number << SHIFT), texts


def candidates(target: int, keys: Array) -> Bitmap:
    """From the index, all whose text is one of these but for spaces and punctuation.

    A few others come with them, as do the retired. So compare their texts, from `of_users`.
    """
    probe, found = Probe(keys), [np.empty(0, np.int64)]
    refs = chunks.refs_of([Source(target, part) for part in probe.parts])
    for some in batches(refs, _BUCKETS_PER_LOAD):
        for (source, number), bucket in zip(some, blobs.load([refs[s] for s in some]), strict=True):
            found.append(probe.in_bucket(source.part, bucket) + (number << SHIFT))
    return Bitmap.of(np.concatenate(found))
