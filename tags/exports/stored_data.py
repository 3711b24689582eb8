"""Exports as a kind of stored data."""

from contextlib import suppress
from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from core.database import execute_in
from core.stored_data import Erased, StoredData
from jobs.models import Job
from tags.bitmaps.bitmap import Bitmap
from tags.exports import files, outcomes
from tags.models import Export, Segment
from tags.query.program import Source
from tags.store import chunks, compaction, pins, system_bitmaps, tombstones
from tags.store.upkeep import HOLD_LIFE


class Exports(StoredData):
    backed_up = (Export,)

    def expire(self) -> None:
        outcomes.settle()
        oldest = (timezone.now() - files.KEEP).timestamp()
        for path in files.folder().glob("*"):
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < oldest:
                    path.unlink()
        # Later than the files, so that no file is ever without the list of its users.
        recent = Q(at__gt=timezone.now() - files.KEEP - HOLD_LIFE - timedelta(days=1))
        retakable = Q(state=Export.State.DONE, again=None) & ~Q(since="")
        kept = recent | retakable | Q(state=Export.State.WRITING)
        Export.objects.filter(listed=True).exclude(kept).update(listed=False)
        owners = {
            system_bitmaps.EXPORTED: Export.objects.filter(kept),
            **dict.fromkeys(system_bitmaps.OF_SEGMENTS, Segment.with_deleted.all()),
        }
        for target, things in owners.items():
            for part in chunks.parts_of(target) - set(things.values_list("pk", flat=True)):
                system_bitmaps.drop(Source(target, part))

    def empty(self) -> None:
        Export.objects.update(listed=False)
        for path in files.folder().glob("*"):
            path.unlink(missing_ok=True)

    def erase(self, erased: Erased) -> None:
        exports = [part for target, part in erased.bitmaps if target == system_bitmaps.EXPORTED]
        execute_in("UPDATE tags_export SET withdrawn = %s WHERE id IN ({})", exports, True)

    def clean_up(self) -> None:
        # A job's arguments have the values of its columns, and its pins who had them.
        for job in Job.ended().filter(arguments__has_key="frozen"):
            pins.release(job.arguments.pop("frozen")[0])
            with transaction.atomic():
                job.save(update_fields=["arguments"])
                if tombstones.any_recent():
                    compaction.note()
        lately = timezone.now() - 2 * files.KEEP
        for export in Export.objects.filter(withdrawn=True, at__gt=lately):
            files.path_of(export).unlink(missing_ok=True)


def holding(users: Bitmap) -> list[Export]:
    """Those whose file, written or still to be, has any of these users. Call while `reading`."""
    lately = Export.objects.filter(withdrawn=False, at__gt=timezone.now() - 2 * files.KEEP)
    return [
        export
        for export in lately.select_related("job").order_by("pk")
        if files.path_of(export).exists() or (export.job and export.job.active)
        if users & chunks.bitmap(Source(system_bitmaps.EXPORTED, export.pk), users.chunks)
    ]
