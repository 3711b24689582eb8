"""What the builder says beside a condition whose count the data would make misleading."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from django.utils import timezone
from django.utils.translation import gettext as _

from core.errors import quoted
from tags.bitmaps import periods
from tags.models import Event
from tags.query import ranges, tree, values
from tags.query.errors import QueryError
from tags.query.functions.anniversaries import Anniversary
from tags.query.functions.predicates import scale_of
from tags.query.printer import to_text
from tags.query.spec import Function, Reading
from tags.segments import audiences
from tags.store import chunks, days
from tags.store.catalogue import SqlCatalogue

MOST_AHEAD = 0.02  # Of dates such as birthdays, the share that mistakes may put in the future.
REGULAR_FROM = 7  # Days with data. An event with fewer may have been meant to happen only then.


class Notice(NamedTuple):
    words: str
    button: str = ""
    instead: str = ""  # The condition that its button puts in the line's place.


class _Data(NamedTuple):
    days: list[int]  # Ascending.
    detailed: int  # The first day that has occurrences, or else one after all.
    pause: int  # So many days from one day with data to the next are nothing unusual.


class Notices:
    """For one request, since it remembers what it has read."""

    def __init__(self, catalogue: SqlCatalogue) -> None:
        self._catalogue, self._data = catalogue, cache(_data_of)

    def about(self, condition: tree.Condition) -> list[Notice]:
        with suppress(QueryError):  # The fault under the text says so.
            if isinstance(condition, tree.InRange):
                return list(self._of_past_dates(condition))
            readings = (
                condition.readings(self._catalogue) if isinstance(condition, Function) else ()
            )
            known = (each for each in readings if self._catalogue.knows(each.event))
            return [*map(Notice, dict.fromkeys(said for r in known for said in self._of_event(r)))]
        return []

    def _of_past_dates(self, condition: tree.InRange) -> Iterator[Notice]:
        name, test, today = condition.name, condition.test, self._catalogue.today()
        is_date = isinstance(scale_of(tree.Attribute(name), self._catalogue), ranges.Dates)
        if not (is_date and test.comparison is tree.Comparison.BETWEEN):
            return
        start, end = map(values.plain, test.values)
        first, last = values.range_span(start, end, today, 0)
        if not today <= first <= last or last == today:
            return
        future = tree.InRange(name, tree.Test(tree.Comparison.ABOVE, ("today",)))
        ahead, known = audiences.count_each([future, tree.IsSet(name)]).counts
        if known and ahead <= known * MOST_AHEAD:
            from_today = start == "today" and values.is_relative(end)
            window = tree.NextDays(last - today + 1) if from_today else tree.DayRange(start, end)
            words = _(
                "All or nearly all dates in %s are in the past, and this compares the year too."
            )
            instead = to_text(Anniversary(name, window))
            yield Notice(words % quoted(name), _("Use its anniversary"), instead)

    def _of_event(self, reading: Reading) -> Iterator[str]:
        """A gap at either end that is no longer than the event's usual pauses is not one."""
        data = self._data(target := self._catalogue.target(reading.event))
        name, today = quoted(reading.event.name), self._catalogue.today()
        if not data.days:
            yield _("%s has no data.") % name
            return
        first, last = self._span(reading)
        if first > (last := min(last, today)):
            return
        all_time = reading.window is None and reading.after is None
        if not all_time and (first < data.days[0] - data.pause + 1 or last < data.days[0]):
            words = _("%(event)s has no data before %(day)s, so anything earlier is not counted.")
            yield words % {"event": name, "day": date.fromordinal(data.days[0])}
        if first > data.days[-1] or (
            last > data.days[-1] + data.pause and (not all_time or len(data.days) >= REGULAR_FROM)
        ):
            words = _("%(event)s has no data after %(day)s, so anything since is not counted.")
            yield words % {"event": name, "day": date.fromordinal(data.days[-1])}
        elif isinstance(reading.window, tree.LastTime):
            arrived = Event.objects.filter(pk=target).values_list("arrived_at", flat=True).first()
            if arrived and arrived < timezone.now() - _length(reading.window):
                words = _("%(event)s last arrived on %(when)s, before the window begins.")
                when = f"{arrived.astimezone(days.zone()):%Y-%m-%d %H:%M}"
                yield words % {"event": name, "when": when}
        if reading.needs_rows and any(first <= d <= last and d < data.detailed for d in data.days):
            words = _(
                "Up to %(day)s only the days of %(event)s are known. Each counts as once, and has"
                " no properties."
            )
            bare = max(day for day in data.days if day < data.detailed)
            yield words % {"event": name, "day": date.fromordinal(bare)}

    def _span(self, reading: Reading) -> values.Span:
        first, last = values.window_span(reading.window, self._catalogue.today(), 0)
        if isinstance(reading.window, tree.LastTime):
            began = timezone.now() - _length(reading.window)
            first = began.astimezone(days.zone()).toordinal()
        if isinstance(reading.after, tree.Event) and self._catalogue.knows(reading.after):
            earlier = self._data(self._catalogue.target(reading.after)).days
            if not (starts := [day for day in earlier if first <= day <= last]):
                return 1, 0
            first, last = starts[0], starts[-1]
        return first, last + reading.reach


def _length(window: tree.LastTime) -> timedelta:
    return timedelta(milliseconds=window.length.milliseconds)


def _data_of(event: int) -> _Data:
    calendar = periods.Calendar(parts := chunks.parts_of(event))
    detailed = [*periods.days_in(periods.ROWS, parts), *calendar.tailed]
    gaps = sorted(later - earlier for earlier, later in pairwise(calendar.days))
    pause = gaps[(len(gaps) - 1) * 9 // 10] if len(calendar.days) >= REGULAR_FROM else 1
    return _Data(calendar.days, min(detailed, default=periods.LAST_DAY + 1), pause)
