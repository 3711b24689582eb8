"""Numbers as bit planes, so that larger or finer values only add planes.

A magnitude's code is its whole part in binary, followed by nine decimal digits of four bits each.
Codes are in the order of their magnitudes. Part 0 has everyone with a value, `SIGN` the negative
ones, and part `FIRST_PLANE + n` those whose code has bit `n`.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tags.bitmaps.bitmap import Bitmap, runs
from tags.bitmaps.bits import NONE, SHIFT, SPAN, Bits, Integers

DECIMALS = 9
UNIT = 10**DECIMALS  # A number is handled as a whole count of billionths.
SIGN, FIRST_PLANE = 1, 2
_FIRST_WHOLE = FIRST_PLANE + 4 * DECIMALS


class Numbers(NamedTuple):
    """Many numbers, since their billionths do not fit 64 bits. Zero is not negative."""

    negative: NDArray[np.bool_]
    whole: Integers
    fraction: Integers  # In billionths.

    @classmethod
    def of(cls, billionths: Iterable[int]) -> "Numbers":
        rows = [(n < 0, *divmod(abs(n), UNIT)) for n in billionths]
        negative, whole, fraction = np.array(rows, np.int64).reshape(-1, 3).T
        return cls(negative != 0, whole, fraction)

    @classmethod
    def scaled(cls, integers: NDArray[np.integer], decimals: int = 0) -> "Numbers":
        """`scaled(cents, 2)` is the amounts."""
        whole, rest = np.divmod(np.abs(integers.astype(np.int64)), 10**decimals)
        return cls(integers < 0, whole, rest * 10 ** (DECIMALS - decimals))

    def take(self, which: NDArray | slice) -> "Numbers":
        return Numbers(self.negative[which], self.whole[which], self.fraction[which])

    def billionths(self) -> list[int]:
        rows = zip(*(column.tolist() for column in self), strict=True)
        return [(whole * UNIT + part) * (-1 if minus else 1) for minus, whole, part in rows]


def code_of(magnitude: int) -> int:
    whole, fraction = divmod(magnitude, UNIT)
    return whole << 4 * DECIMALS | int(str(fraction), 16)


def value_in(parts: Iterable[int]) -> int:
    """In billionths, the number of a user who is in these parts."""
    held = set(parts)
    code = sum(1 << part - FIRST_PLANE for part in held if part >= FIRST_PLANE)
    whole, digits = divmod(code, 1 << 4 * DECIMALS)
    return (whole * UNIT + int(f"{digits:x}")) * (-1 if SIGN in held else 1)


def split(positions: Integers, numbers: Numbers) -> dict[int, Bitmap]:
    """The parts that give each of these distinct positions its number."""
    order = np.argsort(positions, kind="stable")
    positions, numbers = positions[order], numbers.take(order)
    parts: dict[int, dict[int, Bits]] = defaultdict(dict)
    for number, run in runs(positions >> SHIFT):
        offsets = positions[run] & (SPAN - 1)
        parts[0][number] = Bits.of(offsets)
        for part, flags in _planes(numbers.take(run)):
            parts[part][number] = Bits.of(offsets[np.flatnonzero(flags)])
    return {part: Bitmap(chunks) for part, chunks in parts.items()}


def _planes(numbers: Numbers) -> Iterator[tuple[int, NDArray[np.bool_]]]:
    fields, rest = [(SIGN, numbers.negative.astype(np.int64))], numbers.fraction
    fields.append((_FIRST_WHOLE, numbers.whole))
    for place in reversed(range(DECIMALS)):
        if rest.any():
            digits, rest = np.divmod(rest, 10**place)
            fields.append((FIRST_PLANE + 4 * place, digits))
    for first, values in fields:
        used = int(np.bitwise_or.reduce(values))
        for bit in range(used.bit_length()):
            if used >> bit & 1:
                yield first + bit, values & (1 << bit) != 0


def join(parts: Mapping[int, Bits], offsets: Integers) -> Numbers:
    """The numbers at these offsets of one chunk. A user with no value reads as zero."""
    whole, fraction = np.zeros((2, len(offsets)), np.int64)
    for part, bits in parts.items():
        if part >= _FIRST_WHOLE:
            whole += bits.holds(offsets) * (1 << part - _FIRST_WHOLE)
        elif part >= FIRST_PLANE:
            place, bit = divmod(part - FIRST_PLANE, 4)
            fraction += bits.holds(offsets) * (10**place << bit)
    return Numbers(parts.get(SIGN, NONE).holds(offsets), whole, fraction)


def extreme(parts: Mapping[int, Bits], users: Bits, *, greatest: bool) -> int:
    """The greatest or least number among some users of one chunk, who all have a value."""
    negative = users & parts.get(SIGN, NONE)
    below_zero = len(negative) == len(users) if greatest else bool(negative)
    left, held = (negative, [SIGN]) if below_zero else (users - negative, [])
    wants_bits = greatest != below_zero
    for part in sorted((part for part in parts if part >= FIRST_PLANE), reverse=True):
        preferred = left & parts[part] if wants_bits else left - parts[part]
        left = preferred or left
        if bool(preferred) == wants_bits:
            held.append(part)
    return value_in(held)
