"""Recording what users did, and reading one user's days."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, tzinfo
from itertools import accumulate, pairwise, starmap
from typing import NamedTuple

from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.roles import Actor
from core.database import execute_in, reading
from core.errors import Refusal
from tags import changes
from tags.bitmaps import periods
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SHIFT, SPAN
from tags.changes import Entry
from tags.models import Kind, Target
from tags.query.names import name_key
from tags.query.program import Source
from tags.query.values import runs
from tags.store import blobs, chunks, days, ids, names
from tags.store.drafts import Draft
from tags.store.tombstones import erasures_since
from tags.users import records

DAYS_AHEAD = 2


class Occurrence(NamedTuple):
    user: str  # A clean ID.
    at: datetime | None = None  # Local without an offset, and now without a time.


class Batch(NamedTuple):
    """One write from an application. Users erased since it `began` stay erased."""

    actor: Actor
    event: str
    occurrences: Sequence[Occurrence]
    began: datetime


class Recorded(NamedTuple):
    first: list[bool]
    change: int | None


Slot = tuple[str, int]  # An event's key, and a day.


def record(actor: Actor, event: str, occurrences: Sequence[Occurrence]) -> Recorded:
    """Events from an application, which cannot be undone. `first` is decided under the lock."""
    return record_each([Batch(actor, event, occurrences, timezone.now())])[0]


def record_each(batches: Sequence[Batch]) -> list[Recorded]:
    """As `record` for one after the other, but in one merge. Call for several while `writing`."""
    moments = [batch.began for batch in batches]
    began, half = min(moments), len(batches) // 2
    # The same user may stay erased for one and return with another.
    if (
        half
        and (erasures := {*erasures_since(began)})
        and erasures - {*erasures_since(max(moments))}
    ):
        return record_each(batches[:half]) + record_each(batches[half:])
    batches = [batch._replace(event=names.clean_name(batch.event)) for batch in batches]
    zone = days.zone()
    slots = [slot for batch in batches for slot in _slots(batch, zone)]
    if not slots:
        return [Recorded([], None) for _batch in batches]
    refuse_far_future(max(day for _key, day in slots))
    users = [occurrence.user for batch in batches for occurrence in batch.occurrences]
    positions = ids.assign(users, began).tolist()
    draft, had = _draft(batches, zip(slots, positions, strict=True), began)
    spans = list(starmap(slice, pairwise([0, *accumulate(len(b.occurrences) for b in batches)])))
    with changes.applying_for_good(draft) as erased:
        entries = [
            Entry(batch.actor, "events_sent", len({*written} - {*erased}), {"name": batch.event})
            for batch, span in zip(batches, spans, strict=True)
            if (written := positions[span])
        ]
        numbers = iter(changes.record_each(entries))
    first, seen = [], set()
    for slot, at in zip(slots, positions, strict=True):
        first.append((slot, at) not in seen and at & (SPAN - 1) not in had[slot].chunk(at >> SHIFT))
        seen.add((slot, at))
    return [Recorded(first[span], next(numbers) if first[span] else None) for span in spans]


def _slots(batch: Batch, zone: tzinfo) -> Iterator[Slot]:
    key = name_key(batch.event)
    for occurrence in batch.occurrences:
        at = occurrence.at or batch.began
        yield key, day_number((at.astimezone(zone) if at.tzinfo else at).date())


def _draft(
    batches: Sequence[Batch], happened: Iterable[tuple[Slot, int]], began: datetime
) -> tuple[Draft, dict[Slot, Bitmap]]:
    """Also returns who was in each slot before, which is filled in under the lock."""
    draft, by_slot = Draft(permanent=True, began=began), defaultdict(list)
    events = {name_key(b.event): b.event for b in reversed(batches) if b.occurrences}
    for slot, position in happened:
        by_slot[slot].append(position)
    for (key, day), users in by_slot.items():
        draft.happened(events[key], day, Bitmap.of(users))
    for assignment in draft.assignments.values():
        draft.name_users(assignment.users)
    had = dict.fromkeys(by_slot, Bitmap())

    def read_earlier() -> None:
        for key, target in names.find_targets(Kind.EVENT, events).items():
            parts = draft.assignments[Kind.EVENT, key].parts
            its_days = [day for of, day in by_slot if of == key]
            for day in its_days:
                had[key, day] = chunks.bitmap(Source(target, day), parts[day].chunks)
            for day in _imported(target, its_days):
                parts[periods.KEPT + day] = parts[day] & had[key, day]

    draft.last_steps.append(read_earlier)
    return draft, had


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


def attendance(event: Target, user_id: str) -> list[date]:
    """The days on which one user did an event, ascending."""
    with reading():
        number, offset = divmod(records.position_of(user_id), SPAN)
        refs = chunks.parts_by_chunk([event.pk], [number])[event.pk, number]

        def has(part: int) -> bool:
            return part in refs and offset in blobs.load([refs[part]])[0]

        months = {part for part in refs if periods.MONTH < part < periods.KEPT and has(part)}
        likely = (day for day in refs if periods.is_day(day) and periods.month_of(day) in months)
        return sorted(date.fromordinal(day) for day in likely if has(day))


def longest_streak(attended: Sequence[date]) -> int:
    return max(map(len, runs(map(date.toordinal, attended))), default=0)


def current_streak(attended: Sequence[date], today: date) -> int:
    """The run that ends today or, since today may still come, yesterday."""
    found = runs(day.toordinal() for day in attended if day <= today)
    return len(found[-1]) if found and found[-1][-1] >= today.toordinal() - 1 else 0
