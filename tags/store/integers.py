"""The positions of IDs that are plain integers below 2^32.

Such an ID has the position of its row in the dictionary, or else the one that it had there before
it was erased. Only failing both is it its own position, and then only in a direct range.
"""

from datetime import datetime

import numpy as np

from core.database import reading
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SHIFT, Integers
from tags.models import FIRST_DICTIONARY_POSITION
from tags.query.program import ALL_USERS
from tags.store import chunks, dictionary, id_planes, id_ranges, orphans, tombstones, twins
from tags.store.id_ranges import UNKNOWN, Flags, Ranges
from tags.store.lock import writing
from tags.store.writer import Writer

# Not paced by time, as text IDs are: each transaction rewrites the ID planes, however few it lists.
PER_TRANSACTION = 20_000
_SIFT_FROM = 100  # For fewer IDs it is quicker to look for rows than to read who is a user.


def find(numbers: Integers) -> Integers:
    """The position of each, or UNKNOWN. It decides nothing."""
    return _found(numbers, id_ranges.of(numbers))[0]


def find_or_former(numbers: Integers) -> Integers:
    """As `find`, but an erased ID has the position that `assign` would give it."""
    with reading():
        positions, rowless = _found(numbers, id_ranges.of(numbers))
        former = former_positions(numbers[rowless])
    positions[rowless] = np.where(former == UNKNOWN, positions[rowless], former)
    return positions


def former_positions(numbers: Integers) -> Integers:
    """Where in the dictionary each was when it was erased, or UNKNOWN."""
    if not (former := tombstones.former_integers(numbers)):
        return np.full(len(numbers), UNKNOWN)
    positions = np.array([former.get(number, UNKNOWN) for number in numbers.tolist()], np.int64)
    # An ID that was stored with invisible ends has the tombstone of the integer, another user.
    return np.where(are_users(numbers), UNKNOWN, positions)


def assign(numbers: Integers, began: datetime | None, *, keep_erased: bool) -> Integers:
    """As `ids.assign`. These are all that one write names, so their ranges are judged by them."""
    if id_ranges.of(numbers).wholly_direct[numbers >> SHIFT].all():
        return numbers
    distinct, places = np.unique(numbers, return_inverse=True)
    positions = _kept(distinct)
    if (missing := positions == UNKNOWN).any():
        id_ranges.decide(id_ranges.tally(distinct))
        positions[missing] = _made(distinct[missing], began, keep_erased=keep_erased)
    return positions[places]


def place(distinct: Integers, began: datetime | None, *, keep_erased: bool) -> Integers:
    """As `assign`, for some of the IDs of a write whose ranges have been judged already."""
    positions = _kept(distinct)
    missing = positions == UNKNOWN
    positions[missing] = _made(distinct[missing], began, keep_erased=keep_erased)
    return positions


def listed(among: Bitmap | None = None) -> Integers:
    """Ascending, those that have a row, or only those at some positions."""
    found = [np.empty(0, np.int64)]
    with reading():
        for positions, numbers in id_planes.everyone():
            found.append(numbers if among is None else numbers[among.holds(positions)])
    return np.sort(np.concatenate(found))


def are_users(numbers: Integers) -> Flags:
    """For each, whether it is a user and its own position."""
    with reading():
        ranges = np.flatnonzero(id_ranges.tally(numbers)).tolist()
        return chunks.bitmap(ALL_USERS, ranges).holds(numbers)


def _found(numbers: Integers, ranges: Ranges) -> tuple[Integers, Flags]:
    """Also which have no row now, though they may have had one."""
    within = numbers >> SHIFT
    direct, rowless = ranges.direct[within], ~ranges.wholly_direct[within]
    positions = np.where(direct, numbers, UNKNOWN)
    if (mixed := direct & rowless).sum() >= _SIFT_FROM:
        rowless[mixed] = ~are_users(numbers[mixed])
    if len(asked := np.flatnonzero(rowless & (ranges.listed[within] > 0))):
        rows = dictionary.exact(_texts(numbers[asked]))
        stored = rows != UNKNOWN
        positions[asked[stored]], rowless[asked[stored]] = rows[stored], False
    return positions, rowless


def _settled(numbers: Integers) -> Integers:
    """The positions that take no write, and UNKNOWN for the rest."""
    positions, rowless = _found(numbers, id_ranges.of(numbers))
    own = np.flatnonzero(rowless & (positions != UNKNOWN))
    positions[own[former_positions(numbers[own]) != UNKNOWN]] = UNKNOWN
    return positions


def _kept(numbers: Integers) -> Integers:
    """As `_settled`, and sees that their rows are not removed as unused."""
    with reading():
        positions = _settled(numbers)
        marked = orphans.marked_among(Bitmap.of(positions[positions >= FIRST_DICTIONARY_POSITION]))
    if not marked:
        return positions
    orphans.unmark(marked)
    return _kept(numbers)  # Some may have been removed just before.


def _made(numbers: Integers, began: datetime | None, *, keep_erased: bool) -> Integers:
    made = [np.empty(0, np.int64)]
    for start in range(0, len(numbers), PER_TRANSACTION):
        batch = numbers[start : start + PER_TRANSACTION]
        with writing(ahead=True):  # Another writer may have listed some, or made a range direct.
            positions = _settled(batch)
            if len(new := batch[positions == UNKNOWN]):
                positions[positions == UNKNOWN] = _list(new, began, keep_erased=keep_erased)
        made.append(positions)
    return np.concatenate(made)


def _list(numbers: Integers, began: datetime | None, *, keep_erased: bool) -> Integers:
    """Positions in the dictionary for IDs that have no row."""
    id_ranges.note_listed(numbers)
    if writes := twins.vacate(numbers):
        Writer().write(writes)
    positions = former_positions(numbers)
    new = positions == UNKNOWN
    positions[new] = dictionary.reserve(count := int(new.sum())) + np.arange(count)
    dictionary.store(_texts(numbers[new]), positions[new])
    if len(erased := numbers[~new]):
        positions[~new] = dictionary.assign(_texts(erased), began, keep_erased=keep_erased)
    return positions


def _texts(numbers: Integers) -> list[str]:
    return list(map(str, numbers.tolist()))
