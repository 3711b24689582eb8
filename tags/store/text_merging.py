"""Works out what a write makes of one chunk of a text attribute: its blocks, and their index."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from core.database import batches
from tags.bitmaps import valued
from tags.bitmaps.bits import NONE, Bits, Integers
from tags.bitmaps.valued import BLOCK_SPAN, BLOCKS, BUCKETS, Bucket, TextBlock
from tags.store import blobs
from tags.store.blobs import Keep, Ref

_BLOCKS_PER_LOAD = 32


class Merged(NamedTuple):
    old: Mapping[int, Ref]
    new: dict[int, Ref | None]  # Of the parts that change.
    before: dict[int, Ref | None]  # The texts that they lose. The index needs no record.
    changed: Bits  # Those whose text is not what it was.


class TextMerger:
    """Remembers its first run of each write, so a second redoes only parts that changed meanwhile.

    `keep` stores a part, and `trace` the change record's. Without `keep` it only counts.
    """

    def __init__(self, keep: Keep | None, trace: Keep) -> None:
        self._keep, self._trace = keep, trace
        self._first: dict[Hashable, Merged] = {}

    def merge(
        self,
        key: Hashable,
        old: Mapping[int, Ref],
        written: Bits,
        new: Mapping[int, Bits],
        *,
        traced: bool,
    ) -> Merged:
        """`key` is the same only for the same `written`, `new` and `traced`."""
        first = self._first.get(key)
        due = [p for p in valued.PARTS if not first or first.old.get(p) != old.get(p)]
        merged = _but_for(first, old, due) if first else Merged(old, {}, {}, NONE)
        index, changed = _IndexChange(), [merged.changed.offsets()]
        for block in _block_changes(set(due), old, written, new):
            changed.append(block.changed.offsets())
            merged.new[block.part] = self._keep(block.after) if self._keep else None
            if traced and block.lost:
                merged.before[block.part] = self._trace(block.lost)
            if self._keep:
                index.add(block)
        everyone = Bits.of(np.concatenate(changed))
        if self._keep:
            lost, gained = index.buckets()
            parts = [p for p in due if p in BUCKETS and (first or p in lost or p in gained)]
            # Without new texts the first run may be of another attribute, and not stored yet.
            staged = first.new if first and any(part in BLOCKS for part in new) else {}
            stored = blobs.load([old.get(part) for part in parts])
            for part, bucket in zip(parts, stored, strict=True):
                kept = blobs.load([staged[part]])[0] & merged.changed if part in staged else NONE
                merged.new[part] = self._keep((bucket - everyone) | kept | gained.get(part, NONE))
        self._first.setdefault(key, merged := merged._replace(changed=everyone))
        return merged


def _but_for(merged: Merged, old: Mapping[int, Ref], parts: list[int]) -> Merged:
    """What still holds of it, now that these parts are no longer as it found them."""
    offsets = merged.changed.offsets()
    offsets = offsets[np.isin(offsets // BLOCK_SPAN + BLOCKS.start, parts, invert=True)]
    new, before = (
        {p: refs[p] for p in refs.keys() - parts} for refs in (merged.new, merged.before)
    )
    return Merged(old, new, before, Bits.of(offsets))


class _BlockChange(NamedTuple):
    part: int
    after: Bits
    changed: Bits
    lost: Bits  # The texts that the changed had.
    gained: Bits  # Those that they have now.


def _block_changes(
    due: set[int], old: Mapping[int, Ref], written: Bits, new: Mapping[int, Bits]
) -> Iterator[_BlockChange]:
    """For each of the blocks `due` that changes, in order. Only those of written users are read."""
    parts = [p for p in valued.blocks_of(written) if p in due and (p in old or p in new)]
    for some in batches(parts, _BLOCKS_PER_LOAD):
        for part, packed in zip(some, blobs.load([old.get(part) for part in some]), strict=True):
            if _same_bytes(packed, joining := new.get(part, NONE)):
                continue
            stored = _unpacked(packed)
            leaving, fresh = stored & written, _unpacked(joining)
            changed = fresh.differing(leaving) if isinstance(fresh, TextBlock) else leaving ^ NONE
            if changed:
                # A block that is written whole stays as the draft packed it.
                after = (stored - written) | fresh if len(leaving) < len(stored) else joining
                yield _BlockChange(part, after, changed, leaving & changed, fresh & changed)


class _IndexChange:
    """Gathers the hashes of the texts that a chunk's blocks lose and gain."""

    def __init__(self) -> None:
        self._lost: list[tuple[Integers, Integers]] = []
        self._gained: list[tuple[Integers, Integers]] = []

    def add(self, change: _BlockChange) -> None:
        from tags.query import text_keys  # Late, since every command's start would pay for it.

        for found, block in ((self._lost, change.lost), (self._gained, change.gained)):
            if isinstance(block, TextBlock):
                found.append((block.offsets(), text_keys.hashes(text_keys.keys(block.values()))))

    def buckets(self) -> Iterable[dict[int, Bucket]]:
        """What each loses, and what each gains."""
        return [
            valued.buckets(*map(np.concatenate, zip(*hashed, strict=True))) if hashed else {}
            for hashed in (self._lost, self._gained)
        ]


def _same_bytes(stored: Bits, joining: Bits) -> bool:
    """As most blocks of a nightly file are, which then need no unpacking."""
    return (
        isinstance(stored, TextBlock)
        and isinstance(joining, TextBlock)
        and stored.sparse == joining.sparse
        and stored.packed() == joining.packed()
    )


def _unpacked(bits: Bits) -> Bits:
    return bits.unpacked() if isinstance(bits, TextBlock) else bits
