"""Keeping an event's occurrences for only so many days. Who did it on which day stays."""

from datetime import date
from typing import NamedTuple

from django.db.models import Q
from django.utils.translation import gettext as _

from accounts import audit
from accounts.roles import Actor, Right
from core.database import reading, write_if_possible
from core.errors import Refusal
from tags import changes
from tags.bitmaps import periods
from tags.bitmaps.rows import RowBlock
from tags.catalogue import targets
from tags.models import Kind, Segment, Target
from tags.query.names import GIFT
from tags.query.program import Source
from tags.segments import saved
from tags.store import chunks, days, folding, names, occurrence_keys, row_expiry, row_slots
from tags.store.catalogue import BadQuery, parse, program_for
from tags.store.foresight import Foreseeing
from tags.store.lock import writing

MOST_DAYS = 36_500


class Due(NamedTuple):
    """What would expire now."""

    occurrences: int
    last_day: date
    segments: list[Segment]  # They stand in the way.


def preview(event: Target, keep: int) -> Due:
    last, found = days.today().toordinal() - _checked(keep), 0
    with write_if_possible():
        folding.fold([event.pk])
    for day in periods.days_in(periods.ROWS, chunks.parts_of(event.pk)):
        if day <= last:
            with reading():
                blocks = chunks.bitmap(Source(event.pk, periods.ROWS + day)).chunks.values()
            found += sum(block.count for block in blocks if isinstance(block, RowBlock))
    with reading():
        foreseeing = Foreseeing({event.pk: keep})
        needing = [each for each in event.segments.all() if _fails(each, foreseeing)]
    return Due(found, date.fromordinal(last), needing)


def _fails(segment: Segment, catalogue: Foreseeing) -> bool:
    try:
        program_for([parse(segment.query)], catalogue)
    except BadQuery:
        return True
    return False


def choose(actor: Actor, event: Target, keep: int | None) -> int | None:
    """Keep today and the `keep` - 1 days before, or all. Returns the change's number, if any."""
    actor.require(Right.ADMIN)
    if event.key == GIFT:  # A refund could not take a bare day back.
        names.refuse_own_event(event.name)
    with writing():
        if (event := targets.current(event)).detail_days == keep:
            return None
        Target.objects.filter(pk=event.pk).update(
            detail_days=keep if keep is None else _checked(keep)
        )
        saved.check_users_of(event)
        action, details = (
            "expiry_set" if keep else "expiry_ended",
            {"name": event.name, "days": keep},
        )
        audit.record(actor, action, **details)
        return changes.record(actor, action, None, **details).pk


def _checked(keep: int) -> int:
    if not 1 <= keep <= MOST_DAYS:
        raise Refusal(_("Give a number of days from 1 to %s.") % f"{MOST_DAYS:,}", field="days")
    return keep


def run() -> None:
    """Questions about a day are refused first, so none is answered from half of it."""
    expiring = Q(detail_days__isnull=False) | Q(expired_day__isnull=False)
    for pk in list(Target.objects.filter(expiring, kind=Kind.EVENT).values_list("pk", flat=True)):
        folding.fold([pk])
        with writing():
            if not (event := Target.objects.filter(pk=pk).first()):
                continue
            last = days.today().toordinal() - event.detail_days if event.detail_days else 0
            last = max(last, event.expired_day or 0)
            due = [slot.day for slot in row_slots.of_event(pk, last=last)]
            expired = max([*due, event.expired_day or 0])
            Target.objects.filter(pk=pk).update(expired_day=expired or None)
        if due and event.key_space is not None:
            occurrence_keys.expire(event.key_space, expired)
        row_expiry.expire(pk, expired)
