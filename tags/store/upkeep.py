"""Expiring what is kept for a time, and emptying the store."""

from datetime import timedelta

from django.conf import settings
from django.db.models import Exists, OuterRef
from django.dispatch import Signal
from django.utils import timezone

from config.accounts.roles import Via
from config.database import execute, execute_in
from config.jobs.models import Job
from tags.models import Change, Hold, Installation, Segment, Target, Trace
from tags.store import blobs, fence, holds, orphans, tombstones, twins
from tags.store.lock import writing
from tags.store.writer import Writer

emptying = Signal()  # Sent inside the transaction that removes every user.
HOLD_LIFE = timedelta(days=2)


def tidy() -> None:
    now = timezone.now()
    for hold in Hold.objects.filter(created_at__lt=now - HOLD_LIFE).values_list("pk", flat=True):
        holds.release(hold)
    # A job may have waited longer than that, while no worker ran.
    waiting = Job.objects.filter(state__in=Job.ACTIVE)
    began = waiting.values_list("created_at", flat=True)
    with writing():
        Writer().write(fence.lowering(min([now - HOLD_LIFE, *began])))
    orphans.tidy(now - HOLD_LIFE)
    tombstones.forget_new_tags()

    oldest = now - timedelta(days=settings.BITSIFT_HISTORY_DAYS)
    for target in Target.objects.filter(deleted_at__lt=oldest).values_list("pk", flat=True):
        with writing():
            Target.objects.filter(pk=target).delete()
            sql = "DELETE FROM tags_chunk WHERE target = %s"
            gone = execute(f"{sql} RETURNING digest", [target])
            gone += execute(f"{sql} AND part = %s RETURNING digest", [twins.SUPPRESSED, target])
            blobs.sweep(digest for (digest,) in gone)

    Segment.with_deleted.filter(deleted_at__lt=oldest).delete()

    old = Change.objects.filter(at__lt=oldest)
    traced = old.filter(Exists(Trace.objects.filter(change=OuterRef("pk"))))
    while batch := list(traced.values_list("pk", flat=True)[:200]):
        with writing():
            sql = "DELETE FROM tags_trace WHERE change_id IN ({}) RETURNING digest"
            blobs.sweep(digest for (digest,) in execute_in(sql, batch))
    # What people did stays in the history. Applications write too often for that.
    while batch := list(old.filter(via=Via.API).values_list("pk", flat=True)[:5000]):
        execute_in("DELETE FROM tags_change WHERE id IN ({})", batch)


def empty() -> None:
    """Remove all users and everything about them. Accounts, tokens and settings stay."""
    with writing():
        emptying.send(sender=None)
        # The dictionary stays: an import or export may be using it, and no position is reused.
        erased = ("tombstone_tags", "tombstone_new_tags", "tombstone")
        for table in ("trace", "chunk", "change", "receipt", *erased, "usertotal"):
            execute(f"DELETE FROM tags_{table}")
        blobs.sweep(digest for (digest,) in execute("SELECT digest FROM tags_blob"))
        Segment.with_deleted.all().delete()
        Target.objects.all().delete()
        Installation.objects.update(demo=False, has_retired=False, event_zone="")
