"""Recording what users did, and reading one user's days."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import groupby
from typing import Any, NamedTuple

from django.utils import timezone
from django.utils.translation import gettext as _

from config.accounts.roles import Actor
from config.database import execute_in, reading
from config.errors import Refusal
from tags import audiences, users
from tags.bitmaps import periods
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SHIFT, SPAN
from tags.models import Installation, Kind, Target
from tags.query.names import name_key
from tags.query.printer import to_text
from tags.query.program import Source
from tags.query.tree import Query
from tags.store import blobs, changes, chunks, days, ids, names
from tags.store.changes import Outcome
from tags.store.drafts import Draft
from tags.store.lock import writing
from tags.store.merging import Write

DAYS_AHEAD = 2


class Sighting(NamedTuple):
    user: str  # A clean ID.
    at: datetime | None = None  # Local without an offset, and now without a time.


class Recorded(NamedTuple):
    first: list[bool]
    change: int | None


def record(actor: Actor, event: str, sightings: Sequence[Sighting]) -> Recorded:
    """Events from an application, which cannot be undone. `first` is decided under the lock."""
    event, zone, now = names.clean_name(event), Installation.get().zone, timezone.now()
    moments = [sighting.at or now for sighting in sightings]
    on = [day_number((at.astimezone(zone) if at.tzinfo else at).date()) for at in moments]
    refuse_far_future(max(on, default=0))
    positions = ids.assign([sighting.user for sighting in sightings]).tolist()
    if not positions:
        return Recorded([], None)
    by_part = defaultdict(list)
    parts_of = {day: (day, *periods.roll_ups(day)) for day in set(on)}
    for day, position in zip(on, positions, strict=True):
        for part in parts_of[day]:
            by_part[part].append(position)
    joining = {part: Bitmap.of(members) for part, members in by_part.items()}
    everyone = joining[periods.EVER]

    with writing():
        key = name_key(event)
        known = names.find_targets(Kind.EVENT, [key])
        target = (known or names.create_targets(Kind.EVENT, {key: event}))[key]
        had = {day: chunks.bitmap(Source(target, day), joining[day].chunks) for day in parts_of}
        for day in _imported(target, list(parts_of)):
            joining[periods.KEPT + day] = joining[day] & had[day]
        writes = [Write.adding(Source(target, part), new) for part, new in joining.items()]
        changes.keep_users(everyone, also=writes)
        days.note_arrival([target])
        change = changes.record(actor, "events_sent", len(everyone), name=event)

    first, seen = [], set()
    for day, at in zip(on, positions, strict=True):
        first.append((day, at) not in seen and at & (SPAN - 1) not in had[day].chunk(at >> SHIFT))
        seen.add((day, at))
    return Recorded(first, change.pk)


def _imported(target: int, some_days: list[int]) -> list[int]:
    """Those of the days that an undo could still take users out of."""
    sql = "SELECT DISTINCT -part FROM tags_trace WHERE target = %s AND part IN ({})"
    return [day for (day,) in execute_in(sql, [-day for day in some_days], target)]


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


def credit_user(actor: Actor, event: Target, day: date, user_id: str) -> Outcome:
    with reading():
        position = users.position_of(user_id)
    return _credit(actor, event, day, Bitmap.of([position]), "day_credited", user=user_id)


def credit_audience(actor: Actor, event: Target, day: date, query: Query) -> Outcome:
    members = audiences.members(query)
    return _credit(actor, event, day, members, "day_credited_to_all", query=to_text(query))


def _credit(
    actor: Actor, event: Target, day: date, members: Bitmap, action: str, **details: Any
) -> Outcome:
    refuse_future(day)
    draft = Draft()
    draft.happened(event.name, day_number(day), members)
    return changes.apply(draft, actor, action, name=event.name, day=str(day), **details)


@dataclass
class Attendance:
    """The days on which one user did an event, ascending."""

    days: list[date]

    def between(self, first: date | None, last: date | None) -> "Attendance":
        return Attendance([d for d in self.days if (first or date.min) <= d <= (last or date.max)])

    @property
    def first(self) -> date | None:
        return min(self.days, default=None)

    @property
    def latest(self) -> date | None:
        return max(self.days, default=None)

    @property
    def longest_streak(self) -> int:
        return max(map(len, self._streaks()), default=0)

    def current_streak(self, today: date) -> int:
        """The run that ends today or, since today may still come, yesterday."""
        *_, last = [[], *self.between(None, today)._streaks()]
        return len(last) if last and today - last[-1] <= timedelta(days=1) else 0

    def _streaks(self) -> list[list[date]]:
        unbroken = groupby(enumerate(self.days), lambda pair: pair[1].toordinal() - pair[0])
        return [[day for _, day in run] for _, run in unbroken]


def attendance(event: Target, user_id: str) -> Attendance:
    with reading():
        number, offset = divmod(users.position_of(user_id), SPAN)
        refs = chunks.parts_by_chunk([event.pk], [number])[event.pk, number]

        def has(part: int) -> bool:
            return part in refs and offset in blobs.load([refs[part]])[0]

        months = {part for part in refs if periods.MONTH < part < periods.KEPT and has(part)}
        likely = (day for day in refs if periods.is_day(day) and periods.month_of(day) in months)
        return Attendance(sorted(date.fromordinal(day) for day in likely if has(day)))
