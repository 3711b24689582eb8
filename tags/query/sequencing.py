"""Which occurrences are followed by another in time. Import it late: it loads pyarrow."""

from datetime import tzinfo

import numpy as np
from numpy.typing import NDArray

from tags.bitmaps import periods
from tags.bitmaps.bits import SPAN, Integers
from tags.bitmaps.rows import AT, TIMED, USER, Flags
from tags.query.occurrence_sources import Dates, SequenceSource
from tags.query.occurrences import DAY, Occurrences, inside

COLUMNS = [AT, TIMED]
_TIME_BITS = 44  # Milliseconds for 557 years, from before the first day that an event may have.
_EARLIEST = -(2**42)
Starts = dict[str, NDArray]  # By `USER`, `DAY` and the `COLUMNS`.


def from_events(first: Occurrences) -> Starts:
    return {name: first[name] for name in (USER, DAY, *COLUMNS)}


def from_dates(first: Dates, users: Integers, days: Integers, zone: tzinfo, now: int) -> Starts:
    """Of these users, who have these dates."""
    starts = _where({USER: users, DAY: days}, (days >= first.first) & (days <= first.last))
    starts |= {AT: _midnights(starts[DAY], zone), TIMED: np.zeros(len(starts[DAY]), np.bool_)}
    return _where(starts, inside(first.moments, starts[AT], now)) if first.moments else starts


def passing(
    source: SequenceSource, starts: Starts, then: Occurrences, zone: tzinfo, now: int
) -> NDArray:
    """The users, of whom one may come several times."""
    doers = np.zeros(SPAN, np.bool_)
    doers[then[USER]] = True
    if source.followed:
        starts = _where(starts, doers[starts[USER]])
    deadlines = starts[AT] + source.within
    if source.days and (bare := ~starts[TIMED]).any():
        deadlines[bare] = _midnights(starts[DAY][bare] + source.days, zone)
    followed, doubtful = np.zeros(len(deadlines), np.bool_), doers[starts[USER]]
    if doubtful.any():
        followed[doubtful] = _followed(source, _where(starts, doubtful), deadlines[doubtful], then)
    return starts[USER][followed if source.followed else ~followed & (deadlines < now)]


def _followed(
    source: SequenceSource, starts: Starts, deadlines: Integers, then: Occurrences
) -> Flags:
    users, another = starts[USER], source.first.target != source.then.target
    earliest = starts[AT] + (starts[TIMED] if another else 1)
    found = _any_between(_places(then[USER], then[AT]), users, earliest, deadlines)
    if another and (bare := ~then[TIMED]).any():
        days = _places(then[USER][bare], then[DAY][bare])
        found |= _any_between(days, users, starts[DAY], starts[DAY])
    return found


def _any_between(places: NDArray, users: NDArray, first: NDArray, last: NDArray) -> Flags:
    """For each user, whether one of `places` is theirs and lies from `first` to `last`."""
    places.sort()
    after = places.searchsorted(_places(users, first))
    return (after < len(places)) & (places.take(after, mode="clip") <= _places(users, last))


def _places(users: NDArray, times: NDArray) -> NDArray[np.uint64]:
    """Numbers in the order of users, and then of times."""
    since = (times.astype(np.int64) - _EARLIEST).clip(0, (1 << _TIME_BITS) - 1)
    return users.astype(np.uint64) << _TIME_BITS | since.view(np.uint64)


def _midnights(days: NDArray, zone: tzinfo) -> Integers:
    different, which = np.unique(days, return_inverse=True)
    return np.array([periods.midnight(day, zone) for day in different.tolist()], np.int64)[which]


def _where(starts: Starts, flags: Flags) -> Starts:
    kept = np.flatnonzero(flags)
    return {name: values[kept] for name, values in starts.items()}
