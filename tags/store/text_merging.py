"""Works out what a write makes of one chunk of a text attribute: its blocks, and their index."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from core.database import batches
from tags.bitmaps import valued
from tags.bitmaps.bits import NONE, Bits, Integers
from tags.bitmaps.valued import Bucket, TextBlock
from tags.store import blobs
from tags.store.blobs import Ref

_BLOCKS_PER_LOAD = 32


class BlockChange(NamedTuple):
    part: int
    after: Bits
    changed: Bits  # Those whose text is not what it was.
    lost: Bits  # The texts that they had.
    gained: Bits  # Those that they have now.


def block_changes(
    old: Mapping[int, Ref], written: Bits, new: Mapping[int, Bits]
) -> Iterator[BlockChange]:
    """For each block that changes, in order. Only blocks that have written users are read."""
    parts = [part for part in valued.blocks_of(written) if part in old or part in new]
    for some in batches(parts, _BLOCKS_PER_LOAD):
        for part, packed in zip(some, blobs.load([old.get(part) for part in some]), strict=True):
            stored, joining = _unpacked(packed), new.get(part, NONE)
            leaving, fresh = stored & written, _unpacked(joining)
            changed = fresh.differing(leaving) if isinstance(fresh, TextBlock) else leaving ^ NONE
            if changed:
                # A block that is written whole stays as the draft packed it.
                after = (stored - written) | fresh if len(leaving) < len(stored) else joining
                yield BlockChange(part, after, changed, leaving & changed, fresh & changed)


class IndexChange:
    """Gathers the changes of a chunk's blocks. The index follows from those, so has no record."""

    def __init__(self) -> None:
        self._lost: list[tuple[Integers, Integers]] = []
        self._gained: list[tuple[Integers, Integers]] = []

    def add(self, change: BlockChange) -> None:
        from tags.query import text_keys  # Late, since every command's start would pay for it.

        for found, block in ((self._lost, change.lost), (self._gained, change.gained)):
            if isinstance(block, TextBlock):
                found.append((block.offsets(), text_keys.hashes(text_keys.keys(block.values()))))

    def buckets(self, old: Mapping[int, Ref]) -> Iterator[tuple[int, Bits]]:
        """Those that are concerned, as they will be."""
        lost, gained = _buckets(self._lost), _buckets(self._gained)
        parts = sorted(lost.keys() | gained.keys())
        for part, stored in zip(parts, blobs.load([old.get(part) for part in parts]), strict=True):
            yield part, (stored - lost.get(part, NONE)) | gained.get(part, NONE)


def _buckets(hashed: list[tuple[Integers, Integers]]) -> dict[int, Bucket]:
    return valued.buckets(*map(np.concatenate, zip(*hashed, strict=True))) if hashed else {}


def _unpacked(bits: Bits) -> Bits:
    return bits.unpacked() if isinstance(bits, TextBlock) else bits
