"""Works out what assignments make of the stored chunks."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import FULL, NONE, Bits
from tags.query.program import ALL_USERS
from tags.store import blobs, chunks
from tags.store.blobs import Ref

Keep = Callable[[Bits], Ref | None]


def discard(bits: Bits) -> None:
    return None


class Write(NamedTuple):
    """An assignment with numbers for its names."""

    target: int
    users: Bitmap
    parts: Mapping[int, Bitmap]
    everyone: bool = False


class Merge(NamedTuple):
    """What becomes of one part in one chunk."""

    old: Ref | None
    new: Ref | None
    before: Ref | None  # The written users who were in it.
    added: int
    removed: int


class MergedChunk(NamedTuple):
    target: int
    number: int
    written: Ref | None
    parts: dict[int, Merge]


class Merger:
    """Remembers its work by content, so a second run redoes only chunks that changed meanwhile.

    `keep` stores a chunk's new bits, and `trace` those of the change record. Without them the
    merger only counts. The writes' bitmaps must outlive it.
    """

    def __init__(self, keep: Keep = discard, trace: Keep = discard) -> None:
        self._keep, self._trace = keep, trace
        self._written: dict[int, Ref | None] = {}
        self._merges: dict[tuple[Ref | None, int, int], Merge] = {}

    def run(self, writes: list[Write], *, racing: bool = False) -> Iterator[MergedChunk]:
        """When `racing` other writers, outside a transaction, chunks they replace are left out."""
        replacing = any(write.everyone for write in writes)
        populated = chunks.numbers_of(ALL_USERS.target) if replacing else []
        numbers = {*populated, *(number for write in writes for number in write.users.chunks)}
        stored = chunks.parts_by_chunk([write.target for write in writes], numbers)
        for write in writes:
            joining: dict[int, dict[int, Bits]] = defaultdict(dict)
            for part, users in write.parts.items():
                for number, bits in users.chunks.items():
                    joining[number][part] = bits
            written = write.users.chunks
            if write.everyone:
                written = dict.fromkeys([*populated, *written], FULL)
            for number, bits in written.items():
                old = stored.get((write.target, number), {})
                try:
                    parts = self._chunk(old, bits, joining[number])
                except blobs.DamagedChunk:
                    if racing:
                        continue
                    raise
                if id(bits) not in self._written:
                    self._written[id(bits)] = self._trace(bits)
                yield MergedChunk(write.target, number, self._written[id(bits)], parts)

    def _chunk(self, old: dict[int, Ref], written: Bits, new: dict[int, Bits]) -> dict[int, Merge]:
        keys = {
            part: (old.get(part), id(written), id(new.get(part, NONE)))
            for part in old.keys() | new.keys()
        }
        todo = [part for part, key in keys.items() if key not in self._merges]
        for part, bits in zip(todo, blobs.load([old.get(part) for part in todo]), strict=True):
            self._merges[keys[part]] = self._part(old.get(part), bits, written, new.get(part, NONE))
        return {part: self._merges[key] for part, key in keys.items()}

    def _part(self, ref: Ref | None, old: Bits, written: Bits, new: Bits) -> Merge:
        before = old & written
        stayed = len(before & new)
        added, removed = len(new) - stayed, len(before) - stayed
        after = self._keep((old - before) | new) if added or removed else ref
        return Merge(ref, after, self._trace(before), added, removed)
