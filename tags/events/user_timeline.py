"""One user's occurrences, from the latest back, a page at a time."""

import heapq
import re
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from itertools import groupby, islice, repeat
from typing import Any, NamedTuple

import numpy as np
from django.utils.translation import gettext as _

from core.database import reading
from core.errors import Refusal
from tags.attribute_types.number import NUMBER
from tags.bitmaps import periods, rows
from tags.events.occurrences import Attendance
from tags.models import Event, Property, Target
from tags.store import days, tail
from tags.users import records

MOST = 1_000


class Occurred(NamedTuple):
    event: Target
    when: datetime | date  # Local. Just the day, where it has no time.
    key: str | None
    properties: list[tuple[str, str]]  # Each name with its value.

    @property
    def timed(self) -> bool:
        return isinstance(self.when, datetime)


class Timeline(NamedTuple):
    occurrences: list[Occurred]
    next: str | None  # The `before` of the next page.
    events: list[Target]  # All that the user has done.


class _Place(NamedTuple):
    """It stays right while later ones arrive."""

    day: int
    at: int
    tie: int  # How many of the same moment come before it.

    @classmethod
    def read(cls, text: str) -> "_Place":
        if not text:
            return cls(date.max.toordinal(), 0, 0)
        if not re.fullmatch(r"[0-9]{1,7}_-?[0-9]{1,15}_[0-9]{1,9}", text):
            raise Refusal(
                _("“before” must be the “next” of an earlier page. Leave it out to start.")
            )
        return cls(*map(int, text.split("_")))


class _Row(NamedTuple):
    at: int
    event: int
    key: str
    properties: list[tuple[str, str]]  # By key.
    timed: bool


def page(user_id: str, limit: int, before: str = "", only: Target | None = None) -> Timeline:
    end = _Place.read(before)
    with reading():
        events: dict[int, Any] = Event.objects.order_by("key").in_bulk()
        user = Attendance(records.position_of(user_id), events)
        done = [event for pk, event in events.items() if user.ever(pk)]
        wanted = [event.pk for event in done if only is None or event.pk == only.pk]
        found = list(islice(_back_from(user, wanted, end, limit + 1), limit + 1))
        shown, zone = found[:limit], days.zone()
        live = Property.objects.filter(event__in={row.event for _at, row in shown}, deleted=False)
        names = {(each.event_id, each.key): each.name for each in live}

    def occurred(day: int, row: _Row) -> Occurred:
        moment = datetime.fromtimestamp(row.at // 1000, zone).replace(
            microsecond=row.at % 1000 * 1000
        )
        held = [(names[row.event, k], v) for k, v in row.properties if (row.event, k) in names]
        when = moment if row.timed else date.fromordinal(day)
        return Occurred(events[row.event], when, row.key or None, held)

    following = "_".join(map(str, shown[-1][0])) if found[limit:] else None
    return Timeline([occurred(place.day, row) for place, row in shown], following, done)


def _back_from(
    user: Attendance, events: Sequence[int], end: _Place, most: int
) -> Iterator[tuple[_Place, _Row]]:
    """It may leave out those after the first so many."""
    each = (zip(user.days_back(event, end.day), repeat(event)) for event in events)
    for day, done in groupby(heapq.merge(*each, reverse=True), lambda pair: pair[0]):
        until = end.at if day == end.day else 2**62
        found = sorted(row for _day, event in done for row in _rows(user, event, day, until, most))
        ties = rows.ordinals(np.array([row.at for row in found], np.int64)).tolist()
        for row, tie in zip(reversed(found), reversed(ties), strict=True):
            if (place := _Place(day, row.at, tie - 1)) < end:
                yield place, row


def _rows(user: Attendance, event: int, day: int, until: int, most: int) -> list[_Row]:
    """Those at `until`, and at least the latest so many before it."""
    table = user.folded(event, day)
    if sent := user.sent(event, day):
        table = rows.joined([table, tail.as_table(sent)])
    if not len(table):
        return [_Row(periods.midnight(day, days.zone()), event, "", [], timed=False)]
    times = rows.numbers(table, rows.AT)
    since = np.sort(times[times < until])[-most:].min(initial=until)
    return [
        _Row(row[rows.AT], event, row.get(rows.KEY) or "", _properties(row), row[rows.TIMED])
        for row in table.filter((times >= since) & (times <= until)).to_pylist()
    ]


def _properties(row: dict[str, Any]) -> list[tuple[str, str]]:
    prefix = rows.column_of("")
    return sorted(
        (name.removeprefix(prefix), held if isinstance(held, str) else NUMBER.clean(f"{held:f}"))
        for name, held in row.items()
        if rows.is_property(name) and held is not None
    )
