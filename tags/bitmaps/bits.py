"""One chunk of a bitmap: a set of offsets below 2^20."""

from array import array
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from pyroaring import BitMap

SHIFT = 20
SPAN = 1 << SHIFT
WORDS = SPAN // 64
WORD = np.dtype("<u8")
MOST_AS_ROARING = SPAN // 32
BLOCK = 8192  # The offsets that the compiled kernel takes at a time.
# In memory, words win far below the density at which they are the smaller way to store a chunk.
_WORDS_FROM = 2048
_BLOCK_EDGES = np.arange(0, SPAN + 1, BLOCK)

Words = NDArray[np.uint64]
Integers = NDArray[np.int64]


class Bits:
    """Immutable. Held as 64-bit words or, when sparse, as Roaring; the operators mix the two."""

    def __init__(self, held: Words | BitMap, size: int | None = None) -> None:
        self.sparse = held if isinstance(held, BitMap) else None
        self.words = None if isinstance(held, BitMap) else held
        self._size = len(held) if isinstance(held, BitMap) else size

    @classmethod
    def of(cls, offsets: NDArray[np.integer], words_from: int = _WORDS_FROM) -> "Bits":
        """From offsets in any order, which may repeat."""
        if len(offsets) < words_from:
            return cls(_roaring(offsets))
        flags = np.zeros(SPAN, np.bool_)
        flags[offsets] = True
        return cls.where(flags)

    @classmethod
    def where(cls, flags: NDArray[np.bool_]) -> "Bits":
        """From a flag for each offset."""
        return cls(np.packbits(flags, bitorder="little").view(WORD))

    def fastest(self) -> "Bits":
        """The same set in the form that computes fastest."""
        if (len(self) >= _WORDS_FROM) == (self.words is not None):
            return self
        return Bits(self.as_roaring() if self.sparse is None else self.as_words(), len(self))

    def smallest(self) -> "Bits":
        """The same set, as Roaring wherever that takes less space."""
        return Bits(self.as_roaring()) if len(self) <= MOST_AS_ROARING else self

    def __len__(self) -> int:
        if self._size is None:
            self._size = int(np.add.reduce(np.bitwise_count(self.as_words()), dtype=np.uint32))
        return self._size

    def __contains__(self, offset: int) -> bool:
        if self.sparse is not None:
            return offset in self.sparse
        return bool(self.as_words().item(offset >> 6) >> (offset & 63) & 1)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Bits) and not self ^ other

    def __reduce__(self) -> tuple:
        """A copy must not inherit this one's `address`."""
        return Bits, (self.words if self.sparse is None else self.sparse, self._size)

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
        return 500 + (SPAN // 8 if self.sparse is None else 500 + 8 * len(self.sparse))

    @cached_property
    def address(self) -> int:
        """Where the compiled kernel finds it, for as long as this object lives.

        That is its words or, at the address less one, a list of 16-bit numbers: for each block the
        index at which its offsets start, then the list's length, then each offset within its block.
        """
        laid_out: NDArray
        if self.sparse is not None and len(self.sparse) < _WORDS_FROM:
            offsets = self.offsets()
            starts = offsets.searchsorted(_BLOCK_EDGES) + len(_BLOCK_EDGES)
            laid_out, odd = np.concatenate([starts, offsets % BLOCK]).astype(np.uint16), 1
        else:
            # Reshaping refuses too few words, which the kernel would read past.
            laid_out, odd = np.require(self.as_words(), requirements=["C", "A"]).reshape(WORDS), 0
        # Of two threads that get here together, both must answer with the array that is kept.
        return vars(self).setdefault("_laid_out", laid_out).ctypes.data + odd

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


class Addressed:
    """Chunks with their addresses, which are good for as long as this is held."""

    def __init__(self, chunks: list[Bits]) -> None:
        self.chunks = chunks

    @cached_property
    def addresses(self) -> bytes:
        return array("Q", [bits.address for bits in self.chunks]).tobytes()


def _roaring(offsets: NDArray[np.integer]) -> BitMap:
    # pyroaring reads an array('I') several times faster than a numpy array.
    return BitMap(array("I", offsets.astype(np.uint32).tobytes()), optimize=False)


def _scattered(operation: np.ufunc, words: Words, bits: Bits) -> Words:
    offsets = bits.offsets()
    operation.at(words, offsets >> 6, np.uint64(1) << (offsets & 63).astype(np.uint64))
    return words


NONE = Bits(BitMap())
FULL = Bits(np.full(WORDS, 2**64 - 1, WORD), SPAN)
