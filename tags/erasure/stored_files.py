"""Deleting the uploads and export files that hold erased users, and what jobs quote from them."""

import json

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from config import scratch
from config.jobs import running
from config.jobs.models import Job
from tags.erasure import residue
from tags.erasure.mentions import Mentions
from tags.exports import files
from tags.imports import summaries, uploads
from tags.models import Export, Upload
from tags.store import fence, holds

_BITMAP_FORMATS = ("json", "roaring", "bitmap")  # In their names, and in their files' names.


def forget_imported(mentions: Mentions) -> None:
    """An import that is under way keeps its file until it ends."""
    for upload in Upload.objects.filter(holds_erased=False):
        described = f"{upload.file_name} {upload.options.get('format')}".lower()
        is_bitmap = any(word in described for word in _BITMAP_FORMATS)
        if any(is_bitmap or mentions.in_file(path) for path in uploads.files_of(upload)):
            Upload.objects.filter(pk=upload.pk).update(holds_erased=True)
    for job in Job.ended().iterator(50):
        if mentions.in_text(json.dumps([job.result, job.error])):
            _forget_cells(job)


def finish() -> None:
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
        for job in Job.objects.filter(arguments__key=upload.key):
            _forget_cells(job)
        for path in uploads.files_of(upload):
            path.unlink(missing_ok=True)
        if upload.job and upload.job.state == Job.State.DONE:
            Upload.objects.filter(pk=upload.pk).update(holds_erased=False)  # Its counts stay.
        else:
            upload.delete()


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
