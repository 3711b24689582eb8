"""Exports for sending: only what is new since a segment's last one, and never the suppressed.

Two shelves remember a segment's exports. `SENT` has those who were sent and had not left by the
last export, so everyone else in it has entered. `SENT_BEFORE` also has those whose leaving no
export has told yet, so exporting the entrants does not lose the leavers.
"""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple

from django.utils.translation import gettext as _

from config.database import reading
from config.errors import Conflict, Refusal
from config.jobs.models import Job
from tags import audiences, segments, suppression
from tags.bitmaps.bitmap import Bitmap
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
    form: dict[str, list[str]] = field(default_factory=dict)  # To fill it in again.

    def narrowed(self, query: Query) -> Query:
        """Before the suppressed are left out."""
        if self.again:
            return tree.Stored(shelves.EXPORTED, self.again.pk)
        if not self.since:
            return query
        if not self.segment:
            raise Refusal(_('Only a segment has a last export. Ask for segment("its name").'))
        if self.since is Since.ENTERED:
            return tree.without(query, tree.Stored(shelves.SENT, self.segment.pk))
        return tree.without(tree.Stored(shelves.SENT_BEFORE, self.segment.pk), query)


PLAIN = Sending()


def segment_in(query: Query) -> tuple[Query, Segment | None]:
    """A query for exactly one segment is that segment's export, and is recorded spelled out."""
    if not isinstance(query, tree.InSegment):
        return query, None
    segment = segments.named(query.name)
    return parse(segment.query), segment


def refuse_overtaking(how: Sending) -> None:
    waiting = Export.objects.filter(segment=how.segment, job__state__in=Job.ACTIVE)
    if how.segment and how.since and waiting.exists():
        raise Conflict(_("This segment's last export is still being written. Wait for it."))


class Sizes(NamedTuple):
    since: Since
    matched: int
    suppressed: int
    exportable: int


def sizes(query: Query, how: Sending) -> list[Sizes]:
    """For each way in which this audience can be exported."""
    ways = list(Since) if how.segment and how.segment.exported_at else [Since.EVERYONE]
    asked = [replace(how, since=since).narrowed(query) for since in ways]
    counts = audiences.count_each([*asked, *map(tree.exportable, asked)]).counts
    rows = zip(ways, counts, counts[len(ways) :], strict=False)
    return [Sizes(since, matched, matched - left, left) for since, matched, left in rows]


def delivered(export: Export) -> None:
    """Its file is whole, so the segment's next export starts from here."""
    with writing():
        segment = Segment.objects.filter(pk=export.segment_id or 0).first()
        if not segment:
            return
        sources = [Source(shelf, segment.pk) for shelf in shelves.OF_SEGMENTS]
        sent, sent_before = map(chunks.bitmap, sources)
        users = users_in(export)
        if export.since == Since.ENTERED:
            stayed = sent & audiences.members(tree.InSegment(segment.name))
            kept = [stayed | users, sent_before | users]
        elif export.since == Since.LEFT:
            kept = [sent - users, sent_before - users]
        else:
            kept = [users, users]
        for source, members in zip(sources, kept, strict=True):
            shelves.put(source, members.chunks.items())
        Segment.objects.filter(pk=segment.pk).update(exported_at=export.at)


def users_in(export: Export) -> Bitmap:
    with reading():
        return chunks.bitmap(Source(shelves.EXPORTED, export.pk))


def suppressed_in(export: Export) -> int:
    """How many in its file are suppressed now."""
    with reading():
        suppressed = suppression.everyone()
        return len(suppressed & users_in(export)) if suppressed else 0
