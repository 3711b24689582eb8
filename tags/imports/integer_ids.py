"""The positions of the plain integers that one import names, whose ranges are judged as a whole."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Self

import numpy as np

from core.database import reading
from jobs.running import Progress
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SHIFT, Integers
from tags.imports.id_resolver import FIRST_PROVISIONAL, without_provisional
from tags.store import id_ranges, integers, tombstones
from tags.store.drafts import Draft
from tags.store.id_ranges import RANGES, UNKNOWN, Flags

# Clear of those that text IDs are given, and within the 40 bits that columns keep for a position.
_FIRST_PROVISIONAL = FIRST_PROVISIONAL + FIRST_PROVISIONAL // 2
_AT_ONCE = 200_000
_NONE = np.empty(0, np.int64)


class IntegerIds:
    """As it comes, it stores and decides nothing, and makes up positions for IDs that have none.

    The first rows of a shuffled file of consecutive IDs look scattered. So rows are `noted` and
    wait until their ranges are direct, or else until the file has ended and they can be `settled`.
    """

    def __init__(self, place: Callable[[Integers], Integers] | None = None) -> None:
        self._place = place
        self._named = np.zeros(RANGES, np.int64)  # Distinct IDs, counted until there are plenty.
        self._seen, self._unsorted = _NONE, list[Integers]()  # The IDs of the other ranges.
        self._waiting = False
        self._direct, self._mixed = np.zeros(RANGES, np.bool_), np.zeros(RANGES, np.bool_)
        self._listed, self._listed_as_of = _NONE, np.zeros(RANGES, np.int64)
        self._numbers, self._positions = _NONE, _NONE  # Those looked up so far, ascending.

    @classmethod
    def assigning(cls, began: datetime | None, *, keep_erased: bool) -> Self:
        """One that does as `ids.assign` does."""
        return cls(partial(integers.place, began=began, keep_erased=keep_erased))

    def note(self, numbers: Integers) -> bool:
        """Count these, but for any UNKNOWN. Says whether all so far can have their `positions`."""
        numbers = numbers[numbers != UNKNOWN]
        ranges = id_ranges.tally(numbers) > 0
        if (ranges & (self._named < id_ranges.DENSE)).any():
            self._unsorted.append(numbers[self._named[numbers >> SHIFT] < id_ranges.DENSE])
        first_to_wait = not self._waiting and (ranges & ~self._direct).any()
        if first_to_wait or sum(map(len, self._unsorted)) > len(self._seen):
            self._judge()
        return not self._waiting

    def settle(self, progress: Progress = lambda share: None) -> None:
        """Call once every ID is noted. In ascending order they touch few pages of the index."""
        self._judge()
        self._look_up(self._seen[~self._direct[self._seen >> SHIFT]], progress)

    def positions(self, numbers: Integers) -> Integers:
        """Any from 2^32 up are positions already."""
        ranges = np.minimum(numbers >> SHIFT, RANGES)
        rows = np.flatnonzero(np.append(self._mixed | ~self._direct, False)[ranges])
        if not len(rows):
            return numbers
        rows = rows[np.argsort(numbers[rows])]
        rows = rows[self._doubtful(numbers[rows])]
        self._look_up(_distinct(numbers[rows]))
        positions = numbers.copy()
        positions[rows] = self._positions[np.searchsorted(self._numbers, numbers[rows])]
        return positions

    def locator(self, named: Bitmap) -> Callable[[Bitmap], Bitmap]:
        """For sets of IDs, all within `named`: what turns each into a set of positions."""
        ranges = {number: bits for number, bits in named.chunks.items() if number < RANGES}
        self._named[list(ranges)] = [len(bits) for bits in ranges.values()]
        self._judge()
        thin = Bitmap((n, bits) for n, bits in ranges.items() if not self._direct[n])
        self._look_up(thin.positions())
        for number in filter(self._mixed.__getitem__, ranges):
            self.positions(Bitmap({number: ranges[number]}).positions())
        moved = Bitmap.of(self._numbers[self._numbers != self._positions])

        def located(users: Bitmap) -> Bitmap:
            if not (moved and (some := users & moved)):
                return users
            return users.without(some) | Bitmap.of(self.positions(some.positions()))

        return located

    def relocate(self, draft: Draft) -> None:
        """Finish a draft that was made with IDs in place of positions, and names them all."""
        located = self.locator(draft.named)
        draft.named = located(draft.named)
        for assignment in draft.assignments.values():
            assignment.users = located(assignment.users)
            assignment.parts = {label: located(users) for label, users in assignment.parts.items()}

    def _judge(self) -> None:
        seen, self._unsorted = _distinct(np.concatenate([self._seen, *self._unsorted])), []
        self._named = np.maximum(self._named, id_ranges.tally(seen))
        self._seen = seen[self._named[seen >> SHIFT] < id_ranges.DENSE]
        if (undecided := (self._named > 0) & ~self._direct).any():
            self._decide(undecided)
        self._waiting = bool(((self._named > 0) & ~self._direct).any())

    def _decide(self, undecided: Flags) -> None:
        if self._place:
            id_ranges.decide(self._named)
        with reading():
            direct, listed = id_ranges.load(np.flatnonzero(undecided).tolist())
            if not self._place:
                direct |= id_ranges.deserving(self._named)
            direct &= undecided
            # A direct range lists no more IDs, so what is read now stays complete for it.
            if (direct & (listed != self._listed_as_of)).any():
                self._listed, self._listed_as_of = integers.listed(), id_ranges.load().listed
        self._direct |= direct
        self._mixed |= direct & ((listed > 0) | (id_ranges.tally(self._numbers) > 0))

    def _doubtful(self, ascending: Integers) -> Flags:
        """Those that may not be their own positions."""
        doubtful = ~self._direct[ascending >> SHIFT]
        if doubtful.all():
            return doubtful
        doubtful |= _among(ascending, self._listed) | _among(ascending, self._numbers)
        if tombstones.any_former():
            strangers = np.flatnonzero(~doubtful & ~integers.are_users(ascending))
            doubtful[strangers] = integers.former_positions(ascending[strangers]) != UNKNOWN
        return doubtful

    def _look_up(self, ascending: Integers, progress: Progress = lambda share: None) -> None:
        if not len(new := ascending[~_among(ascending, self._numbers)]):
            return
        locate = self._place or integers.find_or_former
        positions = np.empty_like(new)
        for start in range(0, len(new), _AT_ONCE):
            positions[start : start + _AT_ONCE] = locate(new[start : start + _AT_ONCE])
            progress(min((start + _AT_ONCE) / len(new), 1))
        missing = np.flatnonzero(positions == UNKNOWN)
        made_up = _FIRST_PROVISIONAL + len(self._numbers) + missing
        positions[missing] = np.where(self._direct[new[missing] >> SHIFT], new[missing], made_up)
        places = np.searchsorted(self._numbers, new)
        self._numbers = np.insert(self._numbers, places, new)
        self._positions = np.insert(self._positions, places, positions)


def fewest_new_rows(named: Bitmap) -> int:
    """How many of these IDs, at the least, the dictionary would have to take."""
    sizes = np.array([len(named.chunk(number)) for number in range(RANGES)])
    with reading():
        direct, listed = id_ranges.load()
        thin = ~(direct | id_ranges.deserving(sizes))
    return int(np.maximum(sizes - listed, 0)[thin].sum())


def without_made_up(users: Bitmap) -> Bitmap:
    """Made up too are the own positions in a range that only deserves to be direct."""
    chunks = without_provisional(users).chunks
    direct = id_ranges.load([number for number in chunks if number < RANGES]).direct
    return Bitmap((n, bits) for n, bits in chunks.items() if n >= RANGES or direct[n])


def _distinct(numbers: Integers) -> Integers:
    """Ascending. `np.unique` hashes, which is many times slower."""
    ordered = np.sort(numbers)
    return ordered[np.diff(ordered, prepend=UNKNOWN) != 0]


def _among(numbers: Integers, ascending: Integers) -> Flags:
    if not len(ascending):
        return np.zeros(len(numbers), np.bool_)
    return ascending.take(np.searchsorted(ascending, numbers), mode="clip") == numbers
