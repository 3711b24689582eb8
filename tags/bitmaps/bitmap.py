"""A set of positions, cut into chunks."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tags.bitmaps.bits import NONE, SHIFT, SPAN, WORD, WORDS, Bits, Integers

_MARKED_WITHIN = 32  # Positions in a range of so many times their number are not worth sorting.


class Bitmap:
    """Immutable. `chunks` maps a chunk's number to its bits, and has no empty ones."""

    __slots__ = ("chunks",)

    def __init__(self, chunks: Mapping[int, Bits] | Iterable[tuple[int, Bits]] = ()) -> None:
        self.chunks = {number: bits for number, bits in dict(chunks).items() if bits}

    @classmethod
    def of(cls, positions: ArrayLike) -> "Bitmap":
        """From positions in any order, which may repeat."""
        given = np.asarray(positions, np.int64)
        if len(given) >= SPAN // _MARKED_WITHIN:
            first, last = int(given.min()) >> SHIFT, int(given.max()) >> SHIFT
            if (length := (last + 1 - first) << SHIFT) <= _MARKED_WITHIN * len(given):
                flags = np.zeros(length, np.bool_)
                flags[given - (first << SHIFT)] = True
                words = np.packbits(flags, bitorder="little").view(WORD).reshape(-1, WORDS)
                return cls(enumerate((Bits(each.copy()).fastest() for each in words), first))
        ordered = np.sort(given)
        return cls(
            (number, Bits.of(ordered[run] & (SPAN - 1))) for number, run in runs(ordered >> SHIFT)
        )

    def __len__(self) -> int:
        return sum(map(len, self.chunks.values()))

    def __bool__(self) -> bool:
        return bool(self.chunks)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Bitmap) and self.chunks == other.chunks

    def __repr__(self) -> str:
        return f"Bitmap({len(self)} set)"

    def chunk(self, number: int) -> Bits:
        return self.chunks.get(number, NONE)

    def holds(self, positions: Integers) -> NDArray[np.bool_]:
        order, flags = np.argsort(positions), np.zeros(len(positions), np.bool_)
        for number, run in runs(positions[order] >> SHIFT):
            if bits := self.chunk(number):
                flags[order[run]] = bits.holds(positions[order[run]] & (SPAN - 1))
        return flags

    def positions(self) -> Integers:
        """Ascending."""
        parts = [positions_of(number, self.chunks[number]) for number in sorted(self.chunks)]
        return np.concatenate(parts) if parts else np.empty(0, np.int64)

    def without(self, other: "Bitmap") -> "Bitmap":
        """As `-`, but chunks that lose nobody stay the same objects, which staged work needs."""
        changed = (self & other).chunks
        return Bitmap(self.chunks | {n: self.chunks[n] - bits for n, bits in changed.items()})

    def __or__(self, other: "Bitmap") -> "Bitmap":
        joined = {
            number: (self.chunks[number] | bits).fastest() if number in self.chunks else bits
            for number, bits in other.chunks.items()
        }
        return Bitmap(self.chunks | joined)

    def __and__(self, other: "Bitmap") -> "Bitmap":
        return Bitmap((number, bits & other.chunk(number)) for number, bits in self.chunks.items())

    def __sub__(self, other: "Bitmap") -> "Bitmap":
        return Bitmap((number, bits - other.chunk(number)) for number, bits in self.chunks.items())


def positions_of(number: int, bits: Bits) -> Integers:
    return bits.offsets() + (number << SHIFT)


def stable_order(keys: Integers) -> Integers:
    """A stable `argsort`, by a plain sort, which is several times as quick. None is negative."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        return np.argsort(keys, kind="stable")
    return np.sort(keys << bits | np.arange(len(keys))) & (1 << bits) - 1


def runs(ordered: Integers) -> Iterator[tuple[int, slice]]:
    """Each distinct value of a sorted array, with the slice that it fills."""
    if len(ordered):
        edges = [0, *(np.flatnonzero(ordered[1:] != ordered[:-1]) + 1).tolist(), len(ordered)]
        for start, end in pairwise(edges):
            yield int(ordered[start]), slice(start, end)
