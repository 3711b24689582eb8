"""The days on which something may have happened, and those of one user."""

from collections.abc import Sequence
from datetime import date

from django.utils.translation import gettext as _

from core.database import reading
from core.errors import Refusal
from tags.bitmaps import periods
from tags.bitmaps.bits import SPAN
from tags.models import Target
from tags.query.values import runs
from tags.store import blobs, chunks, days, tail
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


def attendance(event: Target, user_id: str) -> list[date]:
    """The days on which one user did an event, ascending."""
    with reading():
        number, offset = divmod(position := records.position_of(user_id), SPAN)
        refs = chunks.parts_by_chunk([event.pk], [number])[event.pk, number]

        def has(part: int) -> bool:
            return part in refs and offset in blobs.load([refs[part]])[0]

        months = {part for part in refs if periods.MONTH < part < periods.KEPT and has(part)}
        likely = (day for day in refs if periods.is_day(day) and periods.month_of(day) in months)
        found = set(filter(has, likely))
        for source, head in tail.heads([event.pk]).items():
            if position in tail.read(source, head.digest).positions:
                found.add(periods.day_of(source.part))
        return sorted(map(date.fromordinal, found))


def longest_streak(attended: Sequence[date]) -> int:
    return max(map(len, runs(map(date.toordinal, attended))), default=0)


def current_streak(attended: Sequence[date], today: date) -> int:
    """The run that ends today or, since today may still come, yesterday."""
    found = runs(day.toordinal() for day in attended if day <= today)
    return len(found[-1]) if found and found[-1][-1] >= today.toordinal() - 1 else 0
