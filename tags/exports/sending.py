"""Exports for sending: only what is new since a segment's last one, and never the suppressed.

Two shelves remember a segment's exports. `SENT` has those who were sent and had not left by the
last export, so everyone else in it has entered. `SENT_BEFORE` also has those whose leaving no
export has told yet, so exporting the entrants does not lose the leavers.

They change only when an export is delivered. Until then its users are neither entrants nor leavers,
so two exports at once share nobody, and one that fails has nothing to give back.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from config.database import reading
from config.errors import Conflict, Refusal
from tags import audiences, segments, suppression
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import Bits
from tags.exports import outcomes
from tags.models import Export, Segment
from tags.query import tree
from tags.query.program import Source
from tags.query.tree import Query
from tags.store import chunks, shelves
from tags.store.catalogue import parse
from tags.store.lock import writing

MAX_FILES = 10_000


class Since(StrEnum):
    EVERYONE = ""
    ENTERED = "entered"
    LEFT = "left"


@dataclass(frozen=True)
class Sending:
    segment: Segment | None = None  # The export counts as this segment's.
    since: Since = Since.EVERYONE
    rows_per_file: int | None = None
    again: Export | None = None  # Only the users who were in this one.
    mark_sent: bool = False  # An export of everyone moves the starting point, as the first does.
    dialog: str = ""  # The dialog that asks for it, and may ask twice.

    def narrowed(self, query: Query) -> Query:
        """Before the suppressed are left out."""
        if self.again:
            return tree.Stored(shelves.EXPORTED, self.again.pk)
        if not self.since and not self.mark_sent:
            return query
        if not self.segment:
            raise Refusal(_('Only a segment has a last export. Ask for segment("its name").'))
        if not self.since:
            return query
        if self.since is Since.ENTERED:
            new = tree.without(query, tree.Stored(shelves.SENT, self.segment.pk))
        else:
            new = tree.without(tree.Stored(shelves.SENT_BEFORE, self.segment.pk), query)
        for other in _marking(self.segment):
            new = tree.without(new, tree.Stored(shelves.EXPORTED, other.pk))
        return new

    def is_first(self) -> bool:
        """Whether no export has set where the segment's entrants start, or is about to."""
        if not self.segment:
            return False
        unsent = Segment.objects.filter(pk=self.segment.pk, exported_at=None)
        return unsent.exists() and not _marking(self.segment).exists()

    def marks(self) -> bool:
        return not self.again and (bool(self.since) or self.mark_sent or self.is_first())


PLAIN = Sending()


def segment_in(query: Query) -> tuple[Query, Segment | None]:
    """A query for exactly one segment is that segment's export, and is recorded spelled out."""
    if not isinstance(query, tree.InSegment):
        return query, None
    segment = segments.named(query.name)
    return parse(segment.query), segment


def refuse_overtaking(how: Sending) -> None:
    """A job that release 0.1 queued lists its users only once it runs."""
    if how.segment and how.since and _marking(how.segment).filter(listed=False).exists():
        raise Conflict(_("This segment's last export is still being written. Wait for it."))


def _marking(segment: Segment) -> QuerySet[Export]:
    return outcomes.under_way().filter(segment=segment, marks=True)


class Sizes(NamedTuple):
    since: Since
    matched: int
    suppressed: int
    exportable: int


def sizes(query: Query, how: Sending) -> list[Sizes]:
    """For each way in which this audience can be exported."""
    ways = list(Since) if how.segment and not how.is_first() else [Since.EVERYONE]
    asked = [replace(how, since=since).narrowed(query) for since in ways]
    counts = audiences.count_each([*asked, *map(tree.exportable, asked)]).counts
    rows = zip(ways, counts, counts[len(ways) :], strict=False)
    return [Sizes(since, matched, matched - left, left) for since, matched, left in rows]


def delivered(export: Export) -> None:
    """Its file is whole. If it marks its users as sent, the segment's next export starts here."""
    with writing():
        if not outcomes.under_way().filter(pk=export.pk).update(state=Export.State.DONE):
            raise Conflict(_("This export was taken to have stopped. Take it again."))
        export.state = Export.State.DONE
        segment = Segment.with_deleted.filter(pk=export.segment_id or 0).first()
        if segment and (export.marks or not segment.exported_at):
            _mark(segment, export)


def _mark(segment: Segment, export: Export) -> None:
    sources = [Source(shelf, segment.pk) for shelf in shelves.OF_SEGMENTS]
    sent, sent_before = map(chunks.bitmap, sources)
    users = users_in(export)
    if segment.key:  # The suppressed are still in it, and so stay sent.
        sent = audiences.members(tree.InSegment(segment.name), among=sent)
    if export.since == Since.ENTERED:
        kept = [sent | users, sent_before | users]
    elif export.since == Since.LEFT:
        kept = [sent - users, sent_before - users]
    else:
        kept = [sent | users] * 2
    for source, members in zip(sources, kept, strict=True):
        shelves.put(source, members.chunks.items())
    latest = max(export.at, segment.exported_at or export.at)
    Segment.with_deleted.filter(pk=segment.pk).update(exported_at=latest)


def remember(export: Export, users: Iterable[tuple[int, Bits]]) -> None:
    """Keep who is in its file. Call before the file appears."""
    shelves.put(Source(shelves.EXPORTED, export.pk), users, export.at)
    export.listed = True
    export.save(update_fields=["listed"])


def last_of(segment: Segment | None, before: Export | None = None) -> Export | None:
    """The segment's latest export that took entrants or leavers, and has not failed."""
    taken = Export.objects.filter(segment=segment, marks=True, count__gt=0)
    if before:
        taken = taken.filter(pk__lt=before.pk)
    return taken.exclude(state=Export.State.FAILED).order_by("pk").last() if segment else None


def users_in(export: Export) -> Bitmap:
    with reading():
        return chunks.bitmap(Source(shelves.EXPORTED, export.pk))


def suppressed_in(export: Export) -> int:
    """How many in its file are suppressed now."""
    with reading():
        suppressed = suppression.everyone()
        return len(suppressed & users_in(export)) if suppressed else 0
