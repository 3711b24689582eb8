"""From UTC to a local clock and back, for many times at once. Each is milliseconds since 1970."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from tags.bitmaps.bits import Integers

MINUTE, DAY = 60_000, 86_400_000
Move = Callable[[Integers, ZoneInfo], Integers]
_EPOCH, _MILLISECOND = datetime(1970, 1, 1), timedelta(milliseconds=1)
_FEW_DAYS = 1000


def to_local(instants: Integers, zone: ZoneInfo) -> Integers:
    return instants + _offsets(instants, zone, local=False)


def to_utc(times: Integers, zone: ZoneInfo) -> Integers:
    """A time that a clock change repeats or skips has the offset from before, as in the API."""
    return times - _offsets(times, zone, local=True)


def _offsets(times: Integers, zone: ZoneInfo, *, local: bool) -> Integers:
    """The zone is asked about each day's two ends and, where those differ, about each minute."""
    if not len(times):
        return times
    days, which = _distinct(times // DAY)
    first, last = (_asked(days * DAY + within, zone, local) for within in (0, DAY - 1))
    offsets = first[which]
    if (rows := (first != last)[which]).any():
        minutes, which = _distinct(times[rows] // MINUTE)
        offsets[rows] = _asked(minutes * MINUTE, zone, local)[which]
    return offsets


def _distinct(numbers: Integers) -> tuple[Integers, Integers]:
    """Few numbers that include these, and where each of these is among them."""
    if (high := numbers.max()) - (low := numbers.min()) < _FEW_DAYS:
        return np.arange(low, high + 1), numbers - low
    coded = pa.array(numbers).dictionary_encode()
    return coded.dictionary.to_numpy(), coded.indices.to_numpy()


def _asked(times: Integers, zone: ZoneInfo, local: bool) -> Integers:
    return np.array([_offset(time, zone, local) for time in times.tolist()], np.int64)


@lru_cache(maxsize=50_000)
def _offset(time: int, zone: ZoneInfo, local: bool) -> int:
    moment = (_EPOCH + time * _MILLISECOND).replace(tzinfo=zone if local else UTC)
    return (moment.astimezone(zone).utcoffset() or timedelta()) // _MILLISECOND
