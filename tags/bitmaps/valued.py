"""Sets of offsets that keep a value for each: the parts of a text attribute.

They are `Bits`, and keep their values through `&`, `-` and `|`. So drafts, the change record, undo
and erasure treat them as any other part. pyarrow is imported late, or every command would pay.
"""

import struct
from abc import ABC, abstractmethod
from array import array
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import Any, ClassVar, Self

import numpy as np
from pyroaring import BitMap

from tags.bitmaps.bitmap import runs
from tags.bitmaps.bits import NONE, SPAN, Bits, Integers

Array = Any  # Of Arrow.

BLOCK_SPAN = 4096  # Few enough to rewrite for one edit, and enough to compress well.
# Far above the parts of any other target, so that a part's number tells what it is.
BLOCKS = range(1 << 40, (1 << 40) + SPAN // BLOCK_SPAN)
BUCKETS = range(BLOCKS.stop, BLOCKS.stop + 256)
PARTS = range(BLOCKS.start, BUCKETS.stop)
_SIZE = struct.Struct("<I")


class ValuedBits(Bits, ABC):
    """`source` is its values in the order of their offsets, or else what fetches them packed."""

    codec: ClassVar[str]
    sparse: BitMap

    def __init__(self, users: BitMap, source: Array | Callable[[], bytes]) -> None:
        super().__init__(users)
        self._source = source

    @classmethod
    def holding(cls, offsets: Integers, values: Array) -> Self:
        """`offsets` is ascending."""
        return cls(BitMap(array("I", offsets.astype(np.uint32).tobytes())), values)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        end = _SIZE.size + _SIZE.unpack_from(data)[0]
        packed = data[end:]
        return cls(BitMap.deserialize(data[_SIZE.size : end]), lambda: packed)

    def to_bytes(self) -> bytes:
        users = self.sparse.serialize()
        return _SIZE.pack(len(users)) + users + self.packed()

    def packed(self) -> bytes:
        return self._source() if callable(self._source) else self._pack(self._source)

    def values(self) -> Array:
        """Unpacked anew each time, so that whoever keeps many of these keeps little."""
        return self._unpack(self._source()) if callable(self._source) else self._source

    def unpacked(self) -> Self:
        return type(self)(self.sparse, self.values())

    def shrunk(self) -> Self:
        """The same, holding only its packed values."""
        packed = self.packed()
        return type(self)(self.sparse, lambda: packed)

    @abstractmethod
    def _pack(self, values: Array) -> bytes: ...

    @abstractmethod
    def _unpack(self, packed: bytes) -> Array: ...

    def fastest(self) -> Self:
        return self

    def smallest(self) -> Self:
        return self

    def differing(self, other: Bits) -> Bits:
        """Those who are in only one of the two, or have another value in each."""
        import pyarrow.compute as pc

        alone = self ^ other
        if not isinstance(other, ValuedBits) or not (mine := self & other):
            return alone
        assert isinstance(mine, ValuedBits)
        theirs: Any = other & self
        unequal = pc.not_equal(mine.values(), theirs.values()).to_numpy(zero_copy_only=False)
        return alone | Bits.of(mine.offsets()[unequal], words_from=SPAN)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ValuedBits) and not self.differing(other)

    def __and__(self, other: Bits) -> Bits:
        return self._only(Bits(self.sparse) & other)

    def __sub__(self, other: Bits) -> Bits:
        return self._only(Bits(self.sparse) - other)

    def __or__(self, other: Bits) -> Bits:
        """Where both have a user, the value is that of `other`."""
        import pyarrow as pa

        if not other:
            return self
        if not isinstance(other, ValuedBits):
            raise TypeError(other)
        if not isinstance(staying := self - other, ValuedBits):
            return other
        offsets = np.concatenate([staying.offsets(), other.offsets()])
        order = np.argsort(offsets, kind="stable")
        values = pa.concat_arrays([staying.values(), other.values()])
        return self.holding(offsets[order], values.take(order))

    def __ror__(self, other: Bits) -> Bits:
        return self | other

    def _only(self, kept: Bits) -> Bits:
        if len(kept) in (0, len(self)):
            return self if kept else NONE
        offsets, first = kept.offsets(), self.sparse.min()
        gapless = self.sparse.max() - first < len(self)
        rows = offsets - first if gapless else self.offsets().searchsorted(offsets)
        return self.holding(offsets, self.values().take(rows))


class TextBlock(ValuedBits):
    """The texts of the users in one run of `BLOCK_SPAN` offsets."""

    codec = "text"

    def unpacked_size(self) -> int:
        return _SIZE.unpack_from(self.packed())[0]

    def _pack(self, values: Array) -> bytes:
        import pyarrow as pa

        edges, data = buffers(values)
        plain = np.diff(edges).astype("<u2").tobytes() + data
        return _SIZE.pack(len(plain)) + pa.compress(plain, "zstd", asbytes=True)

    def _unpack(self, packed: bytes) -> Array:
        import pyarrow as pa

        plain = pa.decompress(packed[_SIZE.size :], _SIZE.unpack_from(packed)[0], "zstd")
        edges = np.zeros(len(self) + 1, np.int32)
        np.cumsum(np.frombuffer(plain, "<u2", len(self)), out=edges[1:])
        return pa.StringArray.from_buffers(len(self), pa.py_buffer(edges), plain[2 * len(self) :])


class Bucket(ValuedBits):
    """Of the index: those whose text's hash leads here, each with 16 more bits of that hash."""

    codec = "text-index"

    def _pack(self, values: Array) -> bytes:
        return values.to_numpy().astype("<u2").tobytes()

    def _unpack(self, packed: bytes) -> Array:
        import pyarrow as pa

        return pa.array(np.frombuffer(packed, "<u2"))


CODECS: dict[str, type[ValuedBits]] = {each.codec: each for each in (TextBlock, Bucket)}


def block_of(offset: int) -> int:
    return BLOCKS[offset // BLOCK_SPAN]


def blocks_of(users: Bits) -> list[int]:
    """The parts that would hold their texts, ascending."""
    if users.sparse is None:
        places = np.flatnonzero(users.as_words().reshape(len(BLOCKS), -1).any(axis=1))
    else:
        places = np.unique(users.offsets() // BLOCK_SPAN)
    return (places + BLOCKS.start).tolist()


def blocks(positions: Integers, texts: Array) -> Iterator[tuple[int, int, TextBlock]]:
    """Each with its chunk's number and its part. `positions` is ascending."""
    for index, run in runs(positions // BLOCK_SPAN):
        number, block = divmod(index, len(BLOCKS))
        yield number, BLOCKS[block], TextBlock.holding(positions[run] % SPAN, texts[run])


def texts_at(blocks: Sequence[TextBlock], wanted: Integers) -> Array:
    """Null for those whom none of the blocks has. Both are ascending, and neither is empty.

    Zstandard unpacks frames that are joined end to end, so all the blocks take one call.
    """
    import pyarrow as pa

    packed = [memoryview(block.packed()) for block in blocks]
    starts = list(accumulate((_SIZE.unpack_from(each)[0] for each in packed), initial=0))
    plain = pa.decompress(b"".join(each[_SIZE.size :] for each in packed), starts[-1], "zstd")
    # The lengths with which a block begins count as one more text, which is never taken.
    lengths: list[Any] = [[0]]
    for block, start in zip(blocks, starts, strict=False):
        lengths += [2 * len(block)], np.frombuffer(plain, "<u2", len(block), start)
    edges = np.concatenate(lengths, dtype=np.int32)
    texts = pa.StringArray.from_buffers(
        len(edges) - 1, pa.py_buffer(edges.cumsum(out=edges)), plain
    )
    held = BitMap.union(*(block.sparse for block in blocks))
    if held.max() - held.min() < len(held):  # No gaps.
        rows, lacking = wanted - held.min(), (wanted < held.min()) | (wanted > held.max())
    else:
        offsets = np.frombuffer(held.to_array(), np.uint32)
        rows = offsets.searchsorted(wanted.astype(np.uint32))
        lacking = offsets.take(rows, mode="clip") != wanted
    rows += np.searchsorted([block.sparse.min() for block in blocks], wanted, "right")
    return texts.take(pa.array(rows, mask=lacking if lacking.any() else None))


def buckets(offsets: Integers, hashes: Integers) -> dict[int, Bucket]:
    """By part. `offsets` is ascending."""
    import pyarrow as pa

    places, fingerprints = split_hashes(hashes)
    order = np.argsort(places, kind="stable")
    return {
        BUCKETS[place]: Bucket.holding(offsets[order[run]], pa.array(fingerprints[order[run]]))
        for place, run in runs(places[order])
    }


def split_hashes(hashes: Integers) -> tuple[Any, Any]:
    """Each one's place among `BUCKETS`, and the 16 bits that are kept there."""
    return hashes.astype(np.uint8), (hashes >> 8).astype(np.uint16)


def buffers(texts: Array) -> tuple[Any, bytes]:
    """Of strings without nulls: where each begins and the last ends, and their bytes."""
    _valid, offsets, data = texts.buffers()
    edges = np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset)
    return edges - edges[0], data[edges[0] : edges[-1]].to_pybytes()
