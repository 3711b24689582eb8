"""Deleting the uploads and export files that hold erased users, and what jobs quote from them."""

from collections.abc import Iterator

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from config import scratch
from config.jobs import running
from config.jobs.models import Job
from tags.bitmaps.bitmap import Bitmap
from tags.erasure import residue
from tags.erasure.mentions import Mentions
from tags.exports import files
from tags.imports import summaries, uploads
from tags.models import Export, Upload
from tags.query.program import Source
from tags.store import chunks, fence, holds, shelves


def exports_with(users: Bitmap) -> list[Export]:
    """Those whose file, written or still to be, has any of these users. Call while `reading`."""
    lately = Export.objects.filter(withdrawn=False, at__gt=timezone.now() - 2 * files.KEEP)
    return [
        export
        for export in lately.select_related("job").order_by("pk")
        if files.path_of(export).exists() or (export.job and export.job.active)
        if users & chunks.bitmap(Source(shelves.EXPORTED, export.pk), users.chunks)
    ]


def forget_quoted(mentions: Mentions) -> None:
    """From the jobs whose file is gone. One that is still here was searched, and has none."""
    searched = {each.key for each in Upload.objects.all() if uploads.path_of(each).exists()}
    for pk in Job.ended().values_list("pk", flat=True):
        for job in Job.objects.filter(pk=pk):
            quoted = summaries.from_result(job.result) if "summary" in job.result else {}
            if job.arguments.get("key") not in searched and mentions.in_texts(
                _texts([quoted, job.error])
            ):
                _forget_cells(job)


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)


def finish() -> None:
    """An import that is under way keeps its file until it ends."""
    scratch.tidy()
    _release_ended_exports()
    lately = timezone.now() - 2 * files.KEEP
    for export in Export.objects.filter(withdrawn=True, at__gt=lately):
        files.path_of(export).unlink(missing_ok=True)
    for upload in Upload.objects.filter(holds_erased=True).select_related("job", "preview"):
        if upload.job and upload.job.active:
            continue
        if upload.preview:
            running.cancel(upload.preview)
        jobs = Job.objects.filter(arguments__key=upload.key)
        for job in jobs:
            _forget_cells(job)
        for path in uploads.files_of(upload):
            path.unlink(missing_ok=True)
        if upload.job and upload.job.state == Job.State.DONE:
            Upload.objects.filter(pk=upload.pk).update(holds_erased=False)  # Its counts stay.
        else:
            with transaction.atomic():
                upload.delete()
                jobs.delete()  # What they took for a header may have been an ID.
                residue.note()


def _release_ended_exports() -> None:
    """A job's arguments have the values of its columns, and its pins who had them."""
    for job in Job.ended().filter(arguments__has_key="frozen"):
        holds.release(job.arguments.pop("frozen")[0])
        with transaction.atomic():
            job.save(update_fields=["arguments"])
            if fence.is_up():
                residue.note()


def _forget_cells(job: Job) -> None:
    withheld = _("The details are gone, because they may have named a user who has been erased.")
    before = job.result, job.error
    if "summary" in job.result:
        summary = summaries.without_cells(summaries.from_result(job.result), withheld)
        job.result = summaries.as_result(summary)
    job.error = job.error and withheld
    if (job.result, job.error) != before:
        with transaction.atomic():
            job.save(update_fields=["result", "error"])
            residue.note()
