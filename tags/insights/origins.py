"""Finding in the change record what last wrote something about one user."""

from dataclasses import dataclass
from datetime import date, timedelta

from django.conf import settings
from django.utils import timezone
from django.utils.translation import gettext as _

from config.database import batches
from tags import history
from tags.bitmaps.bits import SPAN
from tags.models import Change, Target, Trace
from tags.store import blobs

MOST_CHANGES = 20_000  # An application may write one tag far more often than can be searched.


@dataclass
class Origin:
    """The change, or else words that say why there is none."""

    words: str
    change: Change | None = None


def of_value(target: Target, position: int, *, has_value: bool) -> Origin:
    """For a tag, an attribute or a snapshot. Call while `reading`."""
    if found := latest(target.pk, Trace.WRITTEN, position):
        return found
    days = settings.BITSIFT_HISTORY_DAYS
    if has_value:
        return Origin(_("Set before the change record begins. It is kept for %s days.") % days)
    if target.created_at >= timezone.now() - timedelta(days=days):
        return Origin(_("Never set for this user."))
    return Origin(_("Not changed in the %s days that the change record is kept.") % days)


def of_day(event: Target, position: int, day: date) -> Origin:
    """For a day on which the user did the event. Call while `reading`."""
    if found := latest(event.pk, -day.toordinal(), position):
        return found
    days = settings.BITSIFT_HISTORY_DAYS
    oldest = timezone.now() - timedelta(days=days)
    if event.created_at >= oldest or day > timezone.localdate(oldest):
        return Origin(_("Came through the events API, which keeps no record for each user."))
    return Origin(
        _("Came through the events API, or before the change record begins %s days ago.") % days
    )


def latest(target: int, part: int, position: int) -> Origin | None:
    """The last change whose record of this part has the user. None if no change has."""
    number, offset = divmod(position, SPAN)
    traces = Trace.objects.filter(target=target, part=part, number=number).order_by("-change_id")
    rows = list(traces.values_list("change_id", "digest")[: MOST_CHANGES + 1])
    for batch in batches(rows[:MOST_CHANGES], 100):
        written = blobs.by_digest([bytes(digest) for _pk, digest in batch])
        for (pk, _digest), users in zip(batch, written, strict=True):
            if offset in users:
                change = Change.objects.get(pk=pk)
                return Origin(history.sentence(change), change)
    if len(rows) > MOST_CHANGES:
        return Origin(_("Not in its latest %s changes, and no more were searched.") % MOST_CHANGES)
    return None
