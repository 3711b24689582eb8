"""One chunk of a bitmap: a set of offsets below 2^20."""

from array import array
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pyroaring import BitMap

SHIFT = 20
SPAN = 1 << SHIFT
WORDS = SPAN // 64
WORD = np.dtype("<u8")
# In memory, words win far below the density at which they are the smaller way to store a chunk.
_WORDS_FROM = 2048

Words = NDArray[np.uint64]
Integers = NDArray[np.int64]


class Filled(NamedTuple):
    """Some of a chunk's words, and their distinct places. The rest are zero."""

    at: Integers
    words: Words


class Bits:
    """Immutable. Held as 64-bit words or, when sparse, as Roaring; the operators mix the two."""

    __slots__ = ("_filled", "_size", "sparse", "words")

    def __init__(self, held: Words | BitMap, size: int | None = None) -> None:
        self.sparse = held if isinstance(held, BitMap) else None
        self.words = None if isinstance(held, BitMap) else held
        self._size = len(held) if isinstance(held, BitMap) else size
        self._filled: Filled | None = None

    @classmethod
    def of(cls, offsets: NDArray[np.integer], words_from: int = _WORDS_FROM) -> "Bits":
        """From offsets in any order, which may repeat."""
        if len(offsets) < words_from:
            return cls(_roaring(offsets))
        flags = np.zeros(SPAN, np.bool_)
        flags[offsets] = True
        return cls(np.packbits(flags, bitorder="little").view(WORD))

    def fastest(self) -> "Bits":
        """The same set in the form that computes fastest."""
        if (len(self) >= _WORDS_FROM) == (self.words is not None):
            return self
        return Bits(self.as_roaring() if self.sparse is None else self.as_words(), len(self))

    def __len__(self) -> int:
        if self._size is None:
            self._size = int(np.add.reduce(np.bitwise_count(self.as_words()), dtype=np.uint32))
        return self._size

    def __contains__(self, offset: int) -> bool:
        if self.sparse is not None:
            return offset in self.sparse
        return bool(int(self.as_words()[offset >> 6]) >> (offset & 63) & 1)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Bits) and not self ^ other

    def __repr__(self) -> str:
        return f"Bits({len(self)} set)"

    @property
    def span(self) -> int:
        """One past the highest offset."""
        if not self:
            return 0
        if self.sparse is not None:
            return self.sparse.max() + 1
        words = self.as_words()
        last = WORDS - 1 if words[-1] else WORDS - 1 - int(np.argmax(words[::-1] != 0))
        return last * 64 + int(words[last]).bit_length()

    @property
    def nbytes(self) -> int:
        return 500 + (SPAN // 8 if self.sparse is None else 18 * len(self.sparse))

    @property
    def operand(self) -> Words | Filled:
        """As `kernels` take it."""
        if self.words is not None:
            return self.words
        if self._filled is None:
            offsets = self.offsets()
            at, starts = np.unique(offsets >> 6, return_index=True)
            masks = np.uint64(1) << (offsets & 63).astype(np.uint64)
            self._filled = Filled(at, np.bitwise_or.reduceat(masks, starts))
        return self._filled

    def offsets(self) -> Integers:
        """Ascending."""
        if self.sparse is not None:
            return np.frombuffer(self.sparse.to_array(), np.uint32).astype(np.int64)
        flags = np.unpackbits(self.as_words().view(np.uint8), bitorder="little")
        return np.flatnonzero(flags.view(np.bool_))

    def holds(self, offsets: Integers) -> NDArray[np.bool_]:
        """For each of `offsets`, whether it is in the set."""
        octets = self.as_words().view(np.uint8)
        return (octets[offsets >> 3] >> (offsets & 7)) & 1 == 1

    def as_words(self) -> Words:
        if self.words is not None:
            return self.words
        return _scattered(np.bitwise_or, np.zeros(WORDS, WORD), self)

    def as_roaring(self) -> BitMap:
        return _roaring(self.offsets()) if self.sparse is None else self.sparse

    def __and__(self, other: "Bits") -> "Bits":
        if self._size == 0 or other._size == SPAN:
            return self
        if other._size == 0 or self._size == SPAN:
            return other
        if self.words is not None and other.words is not None:
            return Bits(self.words & other.words)
        if self.sparse is not None and other.sparse is not None:
            return Bits(self.sparse & other.sparse)
        few, many = (self, other) if self.words is None else (other, self)
        offsets = few.offsets()
        return Bits(_roaring(offsets[many.holds(offsets)]))

    def __sub__(self, other: "Bits") -> "Bits":
        if self._size == 0 or other._size == 0:
            return self
        if self.words is not None and other.words is not None:
            kept = ~other.words
            kept &= self.words
            return Bits(kept)
        return self ^ (self & other)

    def __or__(self, other: "Bits") -> "Bits":
        if self.sparse is not None and other.sparse is not None:
            return Bits(self.sparse | other.sparse)
        return self._joined(np.bitwise_or, other)

    def __xor__(self, other: "Bits") -> "Bits":
        if self.sparse is not None and other.sparse is not None:
            return Bits(self.sparse ^ other.sparse)
        return self._joined(np.bitwise_xor, other)

    def _joined(self, operation: np.ufunc, other: "Bits") -> "Bits":
        if self.words is not None and other.words is not None:
            return Bits(operation(self.words, other.words))
        few, many = (self, other) if self.words is None else (other, self)
        return Bits(_scattered(operation, many.as_words().copy(), few)) if few else many


def _roaring(offsets: NDArray[np.integer]) -> BitMap:
    # pyroaring reads an array('I') several times faster than a numpy array.
    return BitMap(array("I", offsets.astype(np.uint32).tobytes()), optimize=False)


def _scattered(operation: np.ufunc, words: Words, bits: Bits) -> Words:
    offsets = bits.offsets()
    operation.at(words, offsets >> 6, np.uint64(1) << (offsets & 63).astype(np.uint64))
    return words


NONE = Bits(BitMap())
FULL = Bits(np.full(WORDS, 2**64 - 1, WORD), SPAN)
