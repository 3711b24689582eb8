"""Works out what a write makes of one chunk of a text attribute: its blocks, and their index."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from core import threads
from core.database import batches
from tags.bitmaps import valued
from tags.bitmaps.bits import NONE, Bits, Integers
from tags.bitmaps.valued import BLOCK_SPAN, BLOCKS, BUCKETS, Bucket, TextBlock
from tags.store import blobs
from tags.store.blobs import Keep, Ref

_BLOCKS_PER_TASK = 8
_Hashed = tuple[Integers, Integers]  # Offsets, and the hashes of their texts.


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
        everyone, lost, gained = self._blocks(merged, due, written, new, traced)
        if self._keep:
            parts = [p for p in due if p in BUCKETS and (first or p in lost or p in gained)]
            # Without new texts the first run may be of another attribute, and not stored yet.
            staged = first.new if first and any(part in BLOCKS for part in new) else {}
            stored = blobs.load([old.get(part) for part in parts])
            for part, bucket in zip(parts, stored, strict=True):
                kept = blobs.load([staged[part]])[0] & merged.changed if part in staged else NONE
                merged.new[part] = self._keep((bucket - everyone) | kept | gained.get(part, NONE))
        self._first.setdefault(key, merged := merged._replace(changed=everyone))
        return merged

    def merge_few(
        self,
        old: Mapping[int, Ref],
        index: Callable[[list[int]], dict[int, Ref]],
        written: Bits,
        new: Mapping[int, Bits],
        *,
        traced: bool,
    ) -> Merged:
        """`old` needs only their blocks, and `index` reads some buckets. Nothing is remembered."""
        merged = Merged(old, {}, {}, NONE)
        everyone, lost, gained = self._blocks(merged, [*old, *new], written, new, traced)
        buckets = index(parts := [*lost.keys() | gained.keys()])
        if self._keep:
            for part, bucket in zip(parts, blobs.load([*map(buckets.get, parts)]), strict=True):
                merged.new[part] = self._keep((bucket - everyone) | gained.get(part, NONE))
        return merged._replace(old={**old, **buckets}, changed=everyone)

    def _blocks(
        self, merged: Merged, due: list[int], written: Bits, new: Mapping[int, Bits], traced: bool
    ) -> tuple[Bits, dict[int, Bucket], dict[int, Bucket]]:
        """Adds the blocks to `merged`. Returns who changes, and what the index loses and gains."""
        changed, leaving, joining = [merged.changed.offsets()], list[_Hashed](), list[_Hashed]()
        for block in _block_changes(set(due), merged.old, written, new, stores=bool(self._keep)):
            changed.append(block.changed.offsets())
            merged.new[block.part] = self._keep(block.after) if self._keep else None
            if traced and block.lost:
                merged.before[block.part] = self._trace(block.lost)
            leaving += block.leaving
            joining += block.joining
        return Bits.of(np.concatenate(changed)), _buckets(leaving), _buckets(joining)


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
    leaving: list[_Hashed]  # What the index loses,
    joining: list[_Hashed]  # and gains.


def _block_changes(
    due: set[int], old: Mapping[int, Ref], written: Bits, new: Mapping[int, Bits], *, stores: bool
) -> Iterator[_BlockChange]:
    """For each of the blocks `due` that changes, in order. Only those of written users are read."""

    def changes(parts: list[int], stored: list[Bits]) -> list[_BlockChange | None]:
        return [
            _block_change(part, block, written, new.get(part, NONE), stores=stores)
            for part, block in zip(parts, stored, strict=True)
        ]

    parts = [p for p in valued.blocks_of(written) if p in due and (p in old or p in new)]
    for found in threads.in_order(
        partial(changes, some, blobs.load([old.get(part) for part in some]))
        for some in batches(parts, _BLOCKS_PER_TASK)
    ):
        yield from filter(None, found)


def _block_change(
    part: int, packed: Bits, written: Bits, joining: Bits, *, stores: bool
) -> _BlockChange | None:
    """Unless it `stores`, it tells only who changes."""
    if _same_bytes(packed, joining):
        return None
    stored = _unpacked(packed)
    leaving, fresh = stored & written, _unpacked(joining)
    changed = fresh.differing(leaving) if isinstance(fresh, TextBlock) else leaving ^ NONE
    if not changed:
        return None
    if not stores:
        return _BlockChange(part, NONE, changed, NONE, [], [])
    # A block that is written whole stays as the draft packed it.
    after = (stored - written) | fresh if len(leaving) < len(stored) else joining
    lost, gained = leaving & changed, fresh & changed
    return _BlockChange(part, _shrunk(after), changed, _shrunk(lost), *map(_hashed, (lost, gained)))


def _hashed(block: Bits) -> list[_Hashed]:
    from tags.query import text_keys  # Late, since every command's start would pay for it.

    if not isinstance(block, TextBlock):
        return []
    return [(block.offsets(), text_keys.hashes(block.values(), folded=False))]


def _buckets(hashed: list[_Hashed]) -> dict[int, Bucket]:
    return valued.buckets(*map(np.concatenate, zip(*hashed, strict=True))) if hashed else {}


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


def _shrunk(bits: Bits) -> Bits:
    return bits.shrunk() if isinstance(bits, TextBlock) else bits
