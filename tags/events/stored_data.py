"""Occurrences as a kind of stored data. Their rows and tails are backed up with the bitmaps."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from itertools import islice

from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from core.database import reading
from core.stored_data import StoredData
from tags.attribute_types import TEXT, contacts
from tags.bitmaps import periods, rows
from tags.events import expiry
from tags.models import Property
from tags.query.program import Source
from tags.store import blobs, chunks, row_faults
from tags.store.lock import writing

_BLOCKS_JUDGED = 10


class Occurrences(StoredData):
    history = {
        "property_hidden": _("Made the property “%(name)s” private"),
        "property_shown": _("Made the property “%(name)s” public"),
        "property_deleted": _("Deleted the property “%(name)s”"),
        "property_accepted": _("Accepted the property “%(name)s” again"),
        "expiry_set": _("Had the occurrences of “%(name)s” expire after %(days)s days"),
        "expiry_ended": _("Stopped the occurrences of “%(name)s” from expiring"),
    }

    def faults(self) -> Iterator[str]:
        return row_faults.faults()

    def expire(self) -> None:
        _protect_contacts()
        expiry.run()


def _protect_contacts() -> None:
    """People's names show only among several values, and an application sends one at a time."""
    public = Property.objects.filter(holds=TEXT.name, personal=False, deleted=False)
    by_event = defaultdict(list)
    for each in public.filter(event__arrived_at__gt=timezone.now() - timedelta(days=1)):
        by_event[each.event_id].append(each)
    for event, some in by_event.items():
        texts = _latest_texts(event, [rows.column_of(each.key) for each in some])
        for each in some:
            theirs = texts[rows.column_of(each.key)]
            if theirs and contacts.is_contact_field(each.name, theirs):
                with writing():
                    Property.objects.filter(pk=each.pk).update(personal=True)


def _latest_texts(event: int, columns: list[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = defaultdict(list)
    with reading():
        days = reversed(periods.days_in(periods.ROWS, chunks.parts_of(event)))
        sources = (Source(event, periods.ROWS + day) for day in days)
        refs = (ref for source in sources for ref in chunks.refs_of([source]).values())
        blocks = blobs.load(list(islice(refs, _BLOCKS_JUDGED)))
    for block in blocks:
        assert isinstance(block, rows.RowBlock)
        table = block.read(columns).slice(0, contacts.SAMPLE)
        for column in set(columns).intersection(table.column_names):
            found[column] += table[column].drop_null().to_pylist()
    return found
