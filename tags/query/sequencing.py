"""Which occurrences are followed by others in time. Import it late: it loads pyarrow.

A chain begins at each start, and takes for each step the earliest occurrence that fits, one without
a time of day first. Whatever could follow a later one can follow that one too.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import tzinfo
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tags.bitmaps import periods
from tags.bitmaps.bits import SPAN, Integers
from tags.bitmaps.rows import AT, TIMED, USER, Flags
from tags.query.occurrence_sources import Dates, Selection, SequenceSource
from tags.query.occurrences import DAY, Occurrences, inside

COLUMNS = [AT, TIMED]
_TIME_BITS = 44  # Milliseconds for 557 years, from before the first day that an event may have.
_TIMES = (1 << _TIME_BITS) - 1
_EARLIEST, _NEVER = -(2**42), 2**62
_DAY, _BAND_DAYS = 86_400_000, 30
Starts = dict[str, NDArray]  # By `USER`, `DAY` and the `COLUMNS`. Only the bare need their day.
_Places = NDArray[np.uint64]


class _Link(NamedTuple):
    """One step's occurrence in each chain."""

    step: Selection | Dates
    at: Integers
    timed: Flags

    def midnights(self, zone: tzinfo) -> Integers:
        if isinstance(self.step, Dates) or not self.timed.any():
            return self.at
        every = _midnights(np.array(self.step.days), zone)
        return every.take(every.searchsorted(self.at, "right") - 1, mode="clip")


def bands(source: SequenceSource) -> list[SequenceSource]:
    """It, for some weeks of starts at a time. So a long window costs no more for each row."""
    if isinstance(source.first, Dates) or not (days := source.first.days):
        return [source]
    reach = source.within // _DAY + 2  # A day may be short.
    size = -(-len(days) // max(len(days) // max(_BAND_DAYS, 10 * reach), 1))

    def cut(step: Selection, first: int, last: int) -> Selection:
        return replace(step, days=tuple(day for day in step.days if first <= day <= last))

    found = []
    for own in (days[at : at + size] for at in range(0, len(days), size)):
        then, *later = (cut(step, own[0] - 1, own[-1] + reach) for step in source.steps)
        first = replace(source.first, days=own)
        found.append(replace(source, first=first, then=then, later=tuple(later)))
    return found


def from_events(first: Occurrences) -> Starts:
    return {name: first[name] for name in (USER, DAY, *COLUMNS)}


def from_dates(first: Dates, users: Integers, days: Integers, zone: tzinfo, now: int) -> Starts:
    """Of these users, who have these dates."""
    starts = _where({USER: users, DAY: days}, (days >= first.first) & (days <= first.last))
    starts |= {AT: _midnights(starts[DAY], zone), TIMED: np.zeros(len(starts[DAY]), np.bool_)}
    return _where(starts, inside(first.moments, starts[AT], now)) if first.moments else starts


def passing(
    source: SequenceSource, starts: Starts, steps: Sequence[Occurrences], zone: tzinfo, now: int
) -> NDArray:
    """The users, of whom one may come several times. `steps` are those of `source.steps`."""
    if source.followed:
        return reaching(source, starts, steps, zone)[-1]
    starts = _where(starts, _deadlines(source, starts, zone) < now)
    doubtful = _flagged(steps[-1][USER]).take(starts[USER])
    hopeless, starts = starts[USER][~doubtful], _ordered(_where(starts, doubtful), zone)
    *_, whole = _chains(source, starts, steps, zone)
    return np.concatenate([hopeless, np.delete(starts[USER], whole)])


def reaching(
    source: SequenceSource, starts: Starts, steps: Sequence[Occurrences], zone: tzinfo
) -> list[NDArray]:
    """For each step the users who came so far, of whom one may come several times."""
    starts = _ordered(_where(starts, _flagged(steps[0][USER]).take(starts[USER])), zone)
    return [starts[USER].take(which) for which in _chains(source, starts, steps, zone)]


def _chains(
    source: SequenceSource, starts: Starts, steps: Sequence[Occurrences], zone: tzinfo
) -> Iterator[Integers]:
    """After each step, the places in `starts` of those that are still whole."""
    users, deadlines = starts[USER], _deadlines(source, starts, zone)
    which, links = np.arange(len(users)), [_Link(source.first, starts[AT], starts[TIMED])]
    for left, (step, found) in enumerate(zip(source.steps, steps, strict=True), 1 - len(steps)):
        links.append(_next(step, found, users, links, zone))
        kept = np.flatnonzero(links[-1].at <= deadlines)
        yield (which := which.take(kept))
        if left:
            users, deadlines = users.take(kept), deadlines.take(kept)
            links = [_Link(each.step, each.at.take(kept), each.timed.take(kept)) for each in links]


def _next(
    step: Selection, found: Occurrences, users: NDArray, links: Sequence[_Link], zone: tzinfo
) -> _Link:
    """For each chain, the earliest of `found` that follows all its links."""

    def earliest(among: Flags, bounds: list[Integers]) -> Integers:
        which = np.flatnonzero(among)
        places = np.sort(_places(found[USER].take(which), found[AT].take(which)))
        return _first_from(places, users, np.maximum.reduce(bounds) if bounds[1:] else bounds[0])

    wanted = _flagged(users).take(found[USER])
    same = [(each, each.step.target == step.target) for each in links]
    at = earliest(wanted & found[TIMED], [each.at + (own or each.timed) for each, own in same])
    if not (bare := wanted & ~found[TIMED]).any():
        return _Link(step, at, np.ones(len(at), np.bool_))
    day = earliest(bare, [each.at + 1 if own else each.midnights(zone) for each, own in same])
    return _Link(step, np.minimum(at, day), at < day)


def _first_from(places: _Places, users: NDArray, least: Integers) -> Integers:
    """For each user, their first time in `places` that is not before `least`."""
    if not len(places):
        return np.full(len(users), _NEVER)
    sought = _places(users, least)
    found = places.take(places.searchsorted(sought), mode="clip")
    theirs = (found >= sought) & (found <= sought | _TIMES)
    return np.where(theirs, _times(found), _NEVER)


def _deadlines(source: SequenceSource, starts: Starts, zone: tzinfo) -> Integers:
    deadlines = starts[AT] + source.within
    if source.days and (bare := ~starts[TIMED]).any():
        deadlines[bare] = _midnights(starts[DAY][bare] + source.days, zone)
    return deadlines


def _ordered(starts: Starts, zone: tzinfo) -> Starts:
    """The timed and then the bare, each by user and time. Searches are quicker in that order."""
    users, flags = starts[USER], starts[TIMED]
    timed = np.sort(_places(users[flags], starts[AT][flags]))
    bare = np.sort(_places(users[~flags], starts[DAY][~flags]))
    days = _times(bare)
    return {
        USER: (np.concatenate([timed, bare]) >> _TIME_BITS).view(np.int64),
        DAY: np.concatenate([np.zeros(len(timed), np.int64), days]),
        AT: np.concatenate([_times(timed), _midnights(days, zone)]),
        TIMED: np.arange(len(users)) < len(timed),
    }


def _places(users: NDArray, times: NDArray) -> _Places:
    """Numbers in the order of users, and then of times."""
    since = (times.astype(np.int64, copy=False) - _EARLIEST).clip(0, _TIMES)
    return users.astype(np.uint64) << _TIME_BITS | since.view(np.uint64)


def _times(places: _Places) -> Integers:
    return (places & _TIMES).view(np.int64) + _EARLIEST


def _midnights(days: NDArray, zone: tzinfo) -> Integers:
    first = int(days.min()) if len(days) else 0
    table = np.bincount(since := days - first)
    used = np.flatnonzero(table)
    table[used] = [periods.midnight(first + day, zone) for day in used.tolist()]
    return table.take(since)


def _flagged(users: NDArray) -> Flags:
    flags = np.zeros(SPAN, np.bool_)
    flags[users] = True
    return flags


def _where(starts: Starts, flags: Flags) -> Starts:
    kept = np.flatnonzero(flags)
    return {name: values.take(kept) for name, values in starts.items()}
