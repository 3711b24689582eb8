"""Reading a text attribute: some users' texts, and who has a text. Call while `reading`."""

from collections import defaultdict
from collections.abc import Iterator

from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SHIFT, Integers
from tags.bitmaps.valued import Array, blocks_of
from tags.query.program import Source
from tags.store import chunks
from tags.store.blobs import Ref
from tags.store.text_conditions import Probe, in_blocks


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
    probe = Probe(keys)
    found = chunks.refs_of([Source(target, part) for part in probe.parts])
    by_chunk: dict[int, dict[int, Ref]] = defaultdict(dict)
    for (source, number), ref in found.items():
        by_chunk[number][source.part] = ref
    return Bitmap((number, probe.candidates(refs)) for number, refs in by_chunk.items())
