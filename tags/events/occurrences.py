"""The days on which something may have happened, and those of one user."""

from collections.abc import Collection, Iterator, Sequence
from datetime import date
from functools import cache, partial

import numpy as np
from django.utils.translation import gettext as _

from core.database import reading
from core.errors import Refusal
from tags.bitmaps import periods, rows
from tags.bitmaps.bits import SPAN, Bits
from tags.models import Target
from tags.query.values import runs
from tags.store import blobs, chunks, days, tail, withdrawals
from tags.store.blobs import Ref
from tags.users import records

DAYS_AHEAD = 2


def day_number(day: date) -> int:
    if not periods.FIRST_DAY <= day.toordinal() <= periods.LAST_DAY:
        raise Refusal(_("The day %s is not between 1900 and 2199. Check its year.") % day)
    return day.toordinal()


def last_day() -> int:
    """The last on which something may have happened, allowing for time zones and clocks."""
    return days.today().toordinal() + DAYS_AHEAD


def refuse_far_future(day: int) -> None:
    if day > last_day():
        raise Refusal(
            _("The day %s is more than two days in the future. Check the clock or the year.")
            % date.fromordinal(day)
        )


def refuse_future(day: date) -> None:
    if day > days.today():
        raise Refusal(_("That day has not come yet. Choose today or an earlier one."))


class Attendance:
    """One user's days of some events. It reads no more than is asked for. Use while `reading`."""

    def __init__(self, position: int, events: Collection[int]) -> None:
        self.position, (self._number, self._offset) = position, divmod(position, SPAN)
        self._refs = chunks.parts_by_chunk(events, [self._number])
        tails = {at: tail.read(at, head.digest) for at, head in tail.heads(events).items()}
        self._tails = {at: each for at, each in tails.items() if position in each.positions}
        self._withdrawn = {
            at: theirs
            for at, each in tails.items()
            if (theirs := [sent for sent in each.withdrawn if sent.position == position])
        }

    def parts(self, event: int) -> dict[int, Ref]:
        """Those in the user's chunk."""
        return self._refs[event, self._number]

    def sent(self, event: int, day: int) -> list[tail.Sent]:
        """The user's occurrences that are still in the tail."""
        every = self._tails.get(tail.source_of(event, day), ())
        return [each for each in every if each.position == self.position]

    def folded(self, event: int, day: int) -> rows.Table:
        """The user's rows."""
        [block] = blobs.load([self.parts(event).get(periods.ROWS + day)])
        table = rows.table_of(block & Bits.of(np.array([self._offset])))
        withdrawn = self._withdrawn.get(tail.source_of(event, day), [])
        return withdrawals.without(table, self._number, withdrawn)

    def ever(self, event: int) -> bool:
        if any(source.target == event for source in self._withdrawn):
            return any(self.days_back(event))
        return bool(self._in_tails(event)) or self._has(event, periods.EVER)

    def days_back(self, event: int, last: int = periods.LAST_DAY) -> Iterator[int]:
        in_tails, has_month = self._in_tails(event), cache(partial(self._has, event))
        for day in sorted({*filter(periods.is_day, self.parts(event)), *in_tails}, reverse=True):
            if day > last:
                continue
            if tail.source_of(event, day) in self._withdrawn:
                folded = len(self.folded(event, day)) > 0
            else:
                folded = has_month(periods.month_of(day)) and self._has(event, day)
            if folded or day in in_tails:
                yield day

    def _in_tails(self, event: int) -> set[int]:
        return {periods.day_of(part) for target, part in self._tails if target == event}

    def _has(self, event: int, part: int) -> bool:
        return self._offset in blobs.load([self.parts(event).get(part)])[0]


def attendance(event: Target, user_id: str) -> list[date]:
    """The days on which one user did an event, ascending."""
    with reading():
        user = Attendance(records.position_of(user_id), [event.pk])
        return sorted(map(date.fromordinal, user.days_back(event.pk)))


def longest_streak(attended: Sequence[date]) -> int:
    return max(map(len, runs(map(date.toordinal, attended))), default=0)


def current_streak(attended: Sequence[date], today: date) -> int:
    """The run that ends today or, since today may still come, yesterday."""
    found = runs(day.toordinal() for day in attended if day <= today)
    return len(found[-1]) if found and found[-1][-1] >= today.toordinal() - 1 else 0
