"""What keeps a change from undoing an opt-out or an erasure in passing. Call while `writing`."""

from functools import reduce
from operator import or_

from django.utils import timezone

from config.accounts.roles import Via
from tags.bitmaps.bitmap import Bitmap
from tags.models import Change, Kind, Tag
from tags.query.program import Source
from tags.store import chunks, fence, tombstones
from tags.store.drafts import NOBODY, Draft
from tags.store.merging import Write
from tags.store.tombstones import Digests
from tags.store.writer import Writer


def meet_erased(draft: Draft, touched: Bitmap, doubtful: Bitmap) -> tuple[Bitmap, Digests]:
    """Who is left out as erased, and who returns. Both get their suppression here."""
    named = touched if draft.keeps_erased else draft.named
    if len(named) > len(doubtful):
        doubtful |= named & chunks.bitmap(fence.ERASED, named.chunks)  # Erased meanwhile.
    if not (digests := tombstones.among(doubtful)):
        return NOBODY, {}
    erased = Bitmap.of(list(digests))
    if not draft.keeps_erased:
        erased &= fence.divide(named, erased.chunks, draft.began)[0]
    for tag, key in Tag.objects.filter(suppress=True).values_list("pk", "key"):
        if assignment := draft.assignments.get((Kind.TAG, key or "")):
            tombstones.suppress(tag, erased & assignment.parts.get(0, NOBODY), digests)
    staying = set(erased.positions().tolist())
    returning = {at: digest for at, digest in digests.items() if at not in staying}
    _suppress_again(returning)
    return erased, returning


def note_new_tags(draft: Draft, erased: Bitmap) -> None:
    """Call once the draft's tags exist."""
    if not (digests := tombstones.among(erased)):
        return
    new = Tag.objects.filter(created_at__gt=timezone.now() - tombstones.NEW_TAG_LIFE)
    for tag, key in new.filter(suppress=False).values_list("pk", "key"):
        if assignment := draft.assignments.get((Kind.TAG, key or "")):
            given = erased & assignment.parts.get(0, NOBODY)
            tombstones.note_new_tag(tag, (digests[at] for at in given.positions().tolist()))


def return_for_good(users: Bitmap) -> None:
    """For a write that names them and cannot be undone."""
    if returning := tombstones.among(users):
        staying = fence.divide(users, users.chunks, None)[0]
        for position in (users & staying).positions().tolist():
            returning.pop(position, None)
        _suppress_again(returning)
        tombstones.note_return(returning.values(), tombstones.FOR_GOOD)


def _suppress_again(returning: Digests) -> None:
    """As a change of its own, so that undoing no other one lifts it."""
    if writes := tombstones.suppression_of(returning):
        users = len(reduce(or_, (write.users for write in writes)))
        change = Change.objects.create(
            actor="Bitsift", via=Via.API, action="suppressed_again", users=users
        )
        Writer().write(writes, change.pk)


def keeping_suppression(draft: Draft, writes: list[Write]) -> tuple[list[Write], Bitmap]:
    """Writes that take nobody out of a suppressing tag, and the users whom that keeps in one."""
    if not draft.keeps_suppression:
        return writes, NOBODY
    tags, kept = set(Tag.objects.filter(suppress=True).values_list("pk", flat=True)), NOBODY
    safe = [write for write in writes if write.target not in tags]
    for write in (write for write in writes if write.target in tags):
        kept |= leaving(chunks.bitmap(Source(write.target)), write)
        # It says nothing of the others, or undoing an earlier opt-in would not suppress them again.
        safe.append(write._replace(users=write.parts.get(0, NOBODY), everyone=False))
    return safe, kept


def leaving(members: Bitmap, write: Write) -> Bitmap:
    return (members if write.everyone else members & write.users) - write.parts.get(0, NOBODY)
