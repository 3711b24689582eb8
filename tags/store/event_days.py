"""An event's days and roll-ups follow from its bare days and its rows: who must leave them."""

from collections.abc import Mapping
from functools import reduce
from operator import or_

from tags.bitmaps import periods
from tags.bitmaps.bits import NONE, Bits
from tags.bitmaps.valued import ValuedBits
from tags.store import blobs
from tags.store.blobs import Ref

Parts = dict[int, Bits]
SOURCES = (periods.BARE, periods.ROWS)


def leaving(vacated: Parts, joining: Parts, refs: Mapping[int, Ref]) -> Parts:
    """For one chunk of an event, whom each day and roll-up loses.

    `refs` are its parts as they are. The others say whom a change takes out of and puts in each.
    """

    def after(part: int, losing: Parts) -> Bits:
        staying = _users(blobs.load([refs.get(part)])[0]) - losing.get(part, NONE)
        return staying | _users(joining.get(part, NONE))

    found: Parts = {}
    for day in set(map(periods.day_of, vacated)):
        found[day] = reduce(or_, (vacated.get(layer + day, NONE) for layer in SOURCES))
        for layer in SOURCES:
            found[day] -= after(layer + day, vacated)
    below = dict(periods.Calendar([*refs, *joining]).days_in)
    below.pop(periods.EVER, None)
    # All time comes last, since it is worked out from the months.
    below[periods.EVER] = [part for part in below if part > periods.MONTH]
    for roll_up, parts in below.items():
        if doubtful := reduce(or_, (found.get(part, NONE) for part in parts), NONE):
            for part in parts:
                doubtful -= after(part, found)
            found[roll_up] = doubtful
    return found


def _users(bits: Bits) -> Bits:
    return Bits(bits.sparse) if isinstance(bits, ValuedBits) else bits
