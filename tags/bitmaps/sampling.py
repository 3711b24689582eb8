"""Exact, uniform, repeatable draws."""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SHIFT, Bits, Integers

_GOLDEN = 0x9E3779B97F4A7C15
_SLICE = 1 << 15  # Small enough to stay in the processor's cache.


def draw(
    users: Bitmap, sizes: Sequence[int], seed: int, numbers: Mapping[int, Integers]
) -> list[Bitmap]:
    """Separate groups of these sizes, which together are at most all of `users`.

    Each user gets a lot from the seed and a number of their own, and the lowest lots win. Unlike
    numpy's generators, that gives the same draw in every version. The number is their position,
    but in the chunks for whose users `numbers` has others.
    """
    ends, total = list(accumulate(sizes)), len(users)
    start = int(scrambled(np.array([seed % 2**64], np.uint64))[0])
    margin = 6 * math.isqrt(ends[-1]) + 30
    while True:
        limit = np.uint64(min((ends[-1] + margin << 64) // max(total, 1), 2**64 - 1))
        drawn = {
            n: _lots(n, bits, numbers.get(n), start, limit) for n, bits in users.chunks.items()
        }
        lots = np.concatenate([np.empty(0, np.uint64), *(lots for _, lots in drawn.values())])
        if len(lots) >= ends[-1]:
            break
        margin *= 4
    if any(ends):
        lots.partition([end - 1 for end in ends if end])

    def first(count: int) -> Bitmap:
        chunks = drawn.items() if count else ()
        return Bitmap((n, Bits.of(offsets[own <= lots[count - 1]])) for n, (offsets, own) in chunks)

    return [larger - smaller for smaller, larger in pairwise(map(first, [0, *ends]))]


def _lots(
    number: int, bits: Bits, numbers: Integers | None, start: int, limit: np.uint64
) -> tuple[NDArray[np.uint32], NDArray[np.uint64]]:
    """The offsets and lots of a chunk's users whose lot is at most `limit`."""
    everyone, offsets, lots = bits.offsets(), [], []
    for at in range(0, len(everyone), _SLICE):
        some = everyone[at : at + _SLICE]
        given = some + (number << SHIFT) if numbers is None else numbers[at : at + _SLICE]
        own = scrambled(given.view(np.uint64) * np.uint64(_GOLDEN) + np.uint64(start))
        low = np.flatnonzero(own <= limit)
        offsets.append(some[low].astype(np.uint32))
        lots.append(own[low])
    return np.concatenate(offsets), np.concatenate(lots)


def scrambled(numbers: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's finaliser, in place. It is one-to-one, so no two users tie."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        numbers ^= numbers >> np.uint64(shift)
        numbers *= np.uint64(factor)
    numbers ^= numbers >> np.uint64(31)
    return numbers
