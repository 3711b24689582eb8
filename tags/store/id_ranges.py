"""Which ranges of 2^20 integers are direct, so that their IDs are their own positions.

Every direct range is a chunk of every bitmap, which pays only if it is well filled. The IDs of the
others are listed in the dictionary. A range may become direct later, but not for those it has
listed by then, and it never stops being direct. So no ID's position ever changes.
"""

import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.database import execute, insert, reading
from tags.bitmaps.bits import SHIFT, SPAN, Integers
from tags.models import FIRST_DICTIONARY_POSITION
from tags.query.program import ALL_USERS
from tags.store.lock import assert_writing, writing

UNKNOWN = -1
RANGES = FIRST_DICTIONARY_POSITION >> SHIFT
DENSE = SPAN // 16  # So many IDs make a range direct.
MOST_SPARSE = 8  # Ranges that are direct with fewer, since consecutive IDs begin as a few too.
_PLAIN = re.compile("0|[1-9][0-9]{0,9}")

Flags = NDArray[np.bool_]


class Ranges(NamedTuple):
    """Each array has an item for every range."""

    direct: Flags
    listed: Integers  # How many times one of its IDs was given a position in the dictionary.

    @property
    def wholly_direct(self) -> Flags:
        return self.direct & (self.listed == 0)


def as_integer(text: str) -> int:
    """The number that an ID spells, if that is a plain integer below 2^32, or UNKNOWN."""
    fits = _PLAIN.fullmatch(text) and int(text) < FIRST_DICTIONARY_POSITION
    return int(text) if fits else UNKNOWN


def tally(numbers: Integers) -> Integers:
    """How many of these integers each range has."""
    return np.bincount(numbers >> SHIFT, minlength=RANGES)


def of(numbers: Integers) -> Ranges:
    """The state of the ranges that these integers are in."""
    return load(np.flatnonzero(tally(numbers)).tolist())


def load(wanted: Collection[int] = range(RANGES)) -> Ranges:
    """The first range is always direct, and so is one that has users without being decided."""
    ranges = Ranges(np.zeros(RANGES, np.bool_), np.zeros(RANGES, np.int64))
    ranges.direct[0] = True
    if others := ",".join(str(int(number)) for number in wanted if number):
        for number, direct, listed in execute(
            f"SELECT number, direct, listed FROM tags_idrange WHERE number IN ({others})"
            " UNION ALL SELECT number, TRUE, 0 FROM tags_chunk WHERE target = %s AND part = 0"
            f" AND number IN ({others})",
            [ALL_USERS.target],
        ):
            ranges.direct[number] |= bool(direct)
            ranges.listed[number] += listed
    return ranges


def deserving(named: Integers) -> Flags:
    """The ranges that `decide` would make direct, given how many IDs a write names in each."""
    with reading():
        direct, listed = load(np.flatnonzero(_beside(named > 0)).tolist())
        sizes = np.maximum(named, listed)
        for number, size in execute(
            "SELECT number, size FROM tags_chunk WHERE target = %s AND part = 0 AND number < %s",
            [ALL_USERS.target, RANGES],
        ):
            sizes[number] = max(sizes[number], size)
        for (number,) in execute("SELECT number FROM tags_idrange WHERE direct"):
            direct[number] = True
    # Consecutive IDs run on from a dense range into the next.
    filled = _beside(sizes >= DENSE)
    chosen, sparse = (named > 0) & ~direct & filled, (direct & ~filled)[1:].sum()
    undecided = (named > 0) & ~(direct | chosen) & (listed == 0)
    return chosen | undecided if sparse + undecided.sum() <= MOST_SPARSE else chosen


def decide(named: Integers) -> None:
    """Make direct the ranges that deserve it, given how many distinct IDs a write names in each."""
    if deserving(named).any():
        with writing(ahead=True):
            insert(
                "INSERT INTO tags_idrange (number, direct, listed) VALUES {}"
                " ON CONFLICT (number) DO UPDATE SET direct = excluded.direct",
                ((number, True, 0) for number in np.flatnonzero(deserving(named)).tolist()),
            )


def note_listed(numbers: Integers) -> None:
    """Call in the transaction that gives these integers positions in the dictionary."""
    assert_writing()
    counts = tally(numbers)
    insert(
        "INSERT INTO tags_idrange (number, direct, listed) VALUES {}"
        " ON CONFLICT (number) DO UPDATE SET listed = tags_idrange.listed + excluded.listed",
        ((number, False, int(counts[number])) for number in np.flatnonzero(counts).tolist()),
    )


def _beside(flags: Flags) -> Flags:
    """Those ranges and their neighbours."""
    return np.convolve(flags, np.ones(3, np.bool_), "same")
