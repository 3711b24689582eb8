"""Incremental exports: who entered or left a segment since its last one, and taking one again.

Two bitmaps record a segment's exports. `SENT` has those who were sent and had not left by the
last export, so everyone else in it has entered. `SENT_BEFORE` also has those whose leaving no
export has told yet, so exporting the entrants does not lose the leavers.

They change only when an export is delivered. Until then its users are neither entrants nor leavers,
so two exports at once share nobody, and one that fails has nothing to give back.
"""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from core.errors import Conflict, NotFound, Refusal
from tags.exports import files, outcomes
from tags.models import Export, Segment
from tags.query import functions, tree
from tags.query.program import Source
from tags.query.tree import Query
from tags.segments import audiences, saved
from tags.store import chunks, system_bitmaps, unknown_values
from tags.store.catalogue import parse
from tags.store.lock import writing


class Since(StrEnum):
    EVERYONE = ""
    ENTERED = "entered"
    LEFT = "left"


@dataclass(frozen=True)
class ExportOptions:
    """Which of a query's users to take, and how to record and split them."""

    segment: Segment | None = None  # The export counts as this segment's.
    since: Since = Since.EVERYONE
    rows_per_file: int | None = None
    again: Export | None = None  # Only the users who were in this one.
    mark_sent: bool = False  # An export of everyone moves the starting point, as the first does.
    dialog: str = ""  # The dialog that asks for it, and may ask twice.
    channel: str = ""  # Its key. Opt-outs of other channels do not count.
    title: str = ""  # Names its file, unless its segment or the earlier export does.

    def narrowed(self, query: Query) -> Query:
        """The query for the users to take, before the suppressed are left out."""
        if self.again:
            return tree.Stored(system_bitmaps.EXPORTED, self.again.pk)
        if not self.since and not self.mark_sent:
            return query
        if not self.segment:
            raise Refusal(_('Only a segment has a last export. Ask for segment("its name").'))
        if not self.since:
            return query
        if self.since is Since.ENTERED:
            new = tree.without(query, tree.Stored(system_bitmaps.SENT, self.segment.pk))
        else:
            new = tree.without(tree.Stored(system_bitmaps.SENT_BEFORE, self.segment.pk), query)
        for other in _marking(self.segment):
            new = tree.without(new, tree.Stored(system_bitmaps.EXPORTED, other.pk))
        return new

    def is_first(self) -> bool:
        """Whether no export has set where the segment's entrants start, or is about to."""
        if not self.segment:
            return False
        unsent = Segment.objects.filter(pk=self.segment.pk, exported_at=None)
        return unsent.exists() and not _marking(self.segment).exists()

    def refuse_overtaking(self) -> None:
        """A job that release 0.1 queued lists its users only once it runs."""
        if self.segment and self.since and _marking(self.segment).filter(listed=False).exists():
            raise Conflict(_("This segment's last export is still being written. Wait for it."))

    def marks(self) -> bool:
        return not self.again and (bool(self.since) or self.mark_sent or self.is_first())


def segment_in(query: Query) -> tuple[Query, Segment | None]:
    """A query for exactly one segment is that segment's export, and is recorded spelled out."""
    if not isinstance(query, functions.InSegment):
        return query, None
    segment = saved.named(query.name)
    return parse(segment.query), segment


def _marking(segment: Segment) -> QuerySet[Export]:
    return outcomes.under_way().filter(segment=segment, marks=True)


class Sizes(NamedTuple):
    since: Since
    matched: int
    suppressed: int
    exportable: int


def sizes(query: Query, options: ExportOptions) -> list[Sizes]:
    """The counts of everyone and, once a segment has been exported, its entrants and leavers."""
    ways = list(Since) if options.segment and not options.is_first() else [Since.EVERYONE]
    asked = [replace(options, since=since).narrowed(query) for since in ways]
    exportable = [tree.exportable(each, options.channel) for each in asked]
    counts = audiences.count_each([*asked, *exportable]).counts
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
    sources = [Source(target, segment.pk) for target in system_bitmaps.OF_SEGMENTS]
    sent, sent_before = map(chunks.bitmap, sources)
    users = files.users_in(export)
    if segment.key:  # The suppressed are still in it, and so stay sent.
        sent = audiences.members(functions.InSegment(segment.name), among=sent)
    if export.since == Since.ENTERED:
        kept = [sent | users, sent_before | users]
    elif export.since == Since.LEFT:
        kept = [sent - users, sent_before - users]
    else:
        kept = [sent | users] * 2
    for source, members in zip(sources, kept, strict=True):
        system_bitmaps.put(source, members.chunks.items())
    latest = max(export.at, segment.exported_at or export.at)
    Segment.with_deleted.filter(pk=segment.pk).update(exported_at=latest)


def last_of(segment: Segment | None, before: Export | None = None) -> Export | None:
    """The segment's latest export that took entrants or leavers, and has not failed."""
    taken = Export.objects.filter(segment=segment, marks=True, count__gt=0)
    if before:
        taken = taken.filter(pk__lt=before.pk)
    return taken.exclude(state=Export.State.FAILED).order_by("pk").last() if segment else None


def find(number: int) -> Export:
    outcomes.settle()
    if 0 < number < 2**63 and (export := Export.objects.filter(pk=number).first()):
        return export
    raise NotFound(_("There is no export %s.") % number)


def same_users(export: Export) -> Export | None:
    """For a delivered export of entrants or leavers, the export that lists its users."""
    first = export.again or export
    if not first.since or first.state == Export.State.FAILED:
        return None
    if first.state == Export.State.WRITING:
        raise Conflict(_("This segment's last export is still being written. Wait for it."))
    if not first.listed:
        raise NotFound(_("Who was in this export is no longer known."))
    return first


def retake(export: Export) -> tuple[Query, ExportOptions]:
    """Its query and options for taking it again. Failed entrants are still entrants."""
    if first := same_users(export):
        return tree.Everyone(), ExportOptions(again=first)
    if segment := Segment.objects.filter(pk=export.segment_id or 0).first():
        return parse(segment.query), ExportOptions(segment, Since(export.since))
    if export.since:
        raise NotFound(_("This segment has been deleted."))
    if export.lost:
        raise Conflict(export.lost)
    # An erasure may have taken a value out of it, and excluding that would now exclude nobody.
    unknown_values.check(query := parse(export.query))
    return query, ExportOptions(title=export.title)
