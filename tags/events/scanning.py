"""Reading an audience's occurrences once, for figures that no count gives. Call while `reading`."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from core import threads
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SPAN, Bits
from tags.bitmaps.rows import USER, Flags
from tags.query import tree
from tags.query.occurrence_sources import Kind, Measure, MeasureSource, Selection, SequenceSource
from tags.query.occurrences import Occurrences
from tags.segments import audiences
from tags.store import chunk_lists
from tags.store.occurrence_columns import ChunkReader

T = TypeVar("T")
DAYS_AT_ONCE = 31  # So that a year of logins takes no more memory than a month of them.


def members(audience: tree.Query | None) -> Bitmap:
    return audiences.members(audience or tree.Everyone())


def by_chunk(
    users: Bitmap,
    read: Selection | SequenceSource,
    task: Callable[[ChunkReader, Bits], Callable[[], T]],
) -> Iterator[T]:
    """`task` reads the database at once, and returns the rest of its work for any thread to do."""
    if isinstance(read, Selection):
        deriver = chunk_lists.deriver([MeasureSource(Measure(Kind.TIMES, read), 1, None)])
    else:
        deriver = chunk_lists.deriver([read])
    return threads.in_order(task(deriver.reader(n), bits) for n, bits in users.chunks.items())


def in_batches(
    reader: ChunkReader, users: Bits, batches: Sequence[Selection], names: list[str]
) -> Iterator[Occurrences]:
    """Those of these users. The database is read at once, and any thread may go through them."""
    reads = [reader.selected(batch, [USER, *names]) for batch in batches]

    def theirs() -> Iterator[Occurrences]:
        flags = flags_of(users)
        for read in reads:
            found = read()
            inside = flags.take(found[USER])
            yield found if inside.all() else found.where(inside)

    return theirs()


def cut(selection: Selection, starts: Sequence[int]) -> list[Selection]:
    """Into batches, each of which begins at one of these days and has any up to the next."""
    days, batches, at = selection.days, [], 0
    while at < len(days):
        own = bisect_right(starts, days[at]) - 1
        following = max(bisect_right(starts, starts[own] + DAYS_AT_ONCE) - 1, own + 1)
        end = bisect_left(days, starts[following]) if following < len(starts) else len(days)
        batches.append(replace(selection, days=days[at:end]))
        at = end
    return batches


def flags_of(users: Bits) -> Flags:
    """One for each offset."""
    return np.unpackbits(users.as_words().view(np.uint8), count=SPAN, bitorder="little").view(bool)


def sums(groups: NDArray, values: NDArray, count: int) -> NDArray[np.object_]:
    """The exact sum in each of so many groups."""
    if values.dtype == object:
        np.add.at(total := np.zeros(count, object), groups, values)
        return total
    wide, (high, low) = values.astype(np.int64, copy=False), np.zeros((2, count), np.int64)
    np.add.at(high, groups, wide >> 32)
    np.add.at(low, groups, wide & 0xFFFF_FFFF)
    return (high.astype(object) << 32) + low.astype(object)
