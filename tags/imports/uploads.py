"""A file's way through the import pages: stored, previewed, imported by a job, then removed."""

from dataclasses import asdict
from datetime import timedelta
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.files.storage import FileSystemStorage
from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from config.accounts.roles import Actor
from config.errors import Conflict, NotFound, Refusal
from config.jobs import running
from config.jobs.models import Job
from config.jobs.running import Attempt, Progress
from tags.imports import importing, sources, summaries
from tags.imports.options import Options
from tags.imports.report import Report
from tags.imports.summaries import Summary
from tags.models import Upload, random_key

KEEP = timedelta(days=7)
AT_ONCE_BYTES = 1 << 20  # A larger file is previewed by a job.
_ACTIVE = [Job.State.WAITING, Job.State.RUNNING]


def receive(actor: Actor, file: UploadedFile) -> Upload:
    key = random_key()
    FileSystemStorage(_folder()).save(key, file)
    upload = Upload(key=key, file_name=file.name or key, actor=actor.name)
    upload.options = asdict(Options())
    with transaction.atomic():
        upload.preview = _preview_job(upload)
        upload.save()
    return upload


def find(key: str) -> Upload:
    return _found(Upload.objects.select_related("preview", "job").filter(key=key).first())


def choose(upload: Upload, options: Options) -> None:
    """Read the file another way from now on."""
    with transaction.atomic():
        upload = _locked(upload)
        if _begun(upload):
            return
        upload.options, upload.job = asdict(options), None
        upload.preview = _preview_job(upload)
        upload.save()


def preview_of(upload: Upload) -> Summary:
    """A small file is read again now. Otherwise the preview's job must have ended."""
    if upload.preview is None:
        return _preview(upload, Options(**upload.options), lambda share: None)
    if upload.preview.state == Job.State.FAILED:
        return summaries.summarise(Report(), Refusal(upload.preview.error))
    return summaries.from_result(upload.preview.result)


def start(upload: Upload, options: Options, actor: Actor) -> None:
    """Import it, unless that has begun already, as after a double click."""
    with transaction.atomic():
        upload = _locked(upload)
        if _begun(upload):
            return
        if upload.options != asdict(options):  # Changed in another tab: preview these again.
            choose(upload, options)
            return
        upload.job = running.start(
            import_as_job, key=upload.key, options=upload.options, actor=asdict(actor)
        )
        upload.save()


def discard(upload: Upload) -> None:
    with transaction.atomic():
        upload = _locked(upload)
        if _begun(upload):
            raise Conflict(_("This import has already begun, so it cannot be discarded."))
        upload.delete()
    path_of(upload).unlink(missing_ok=True)


def preview_as_job(attempt: Attempt, key: str, options: dict[str, Any]) -> None:
    # A preview that nobody waits for any more should not delay the next.
    if upload := Upload.objects.filter(key=key, preview=attempt.job).first():
        attempt.finish(summaries.as_result(_preview(upload, Options(**options), attempt.progress)))


def import_as_job(
    attempt: Attempt, key: str, options: dict[str, Any], actor: dict[str, Any]
) -> None:
    upload = find(key)
    path = path_of(upload)

    def finish(report: Report) -> None:
        attempt.finish(summaries.as_result(summaries.summarise(report)))

    try:
        importing.apply(
            path, upload.file_name, Options(**options), Actor(**actor), attempt.progress, finish
        )
    except Refusal as refusal:
        raise Refusal(summaries.on_page(refusal)) from None
    path.unlink(missing_ok=True)


def path_of(upload: Upload) -> Path:
    return _folder() / upload.key


def tidy() -> None:
    oldest = timezone.now() - KEEP
    Upload.objects.filter(created_at__lt=oldest).exclude(job__state__in=_ACTIVE).delete()
    kept = set(Upload.objects.values_list("key", flat=True))
    for path in _folder().glob("*"):
        # A file is saved a moment before its row.
        if path.name not in kept and path.stat().st_mtime < oldest.timestamp():
            path.unlink(missing_ok=True)


def _preview(upload: Upload, options: Options, progress: Progress) -> Summary:
    report = Report()
    try:
        importing.preview(path_of(upload), upload.file_name, options, report, progress)
    except Refusal as refusal:
        return summaries.summarise(report, refusal)
    return summaries.summarise(report)


def _preview_job(upload: Upload) -> Job | None:
    path = path_of(upload)
    if not path.exists():
        raise _gone()
    if sources.reading_cost(path) <= AT_ONCE_BYTES:
        return None
    return running.start(preview_as_job, key=upload.key, options=upload.options)


def _begun(upload: Upload) -> bool:
    return upload.job is not None and upload.job.state != Job.State.FAILED


def _locked(upload: Upload) -> Upload:
    return _found(Upload.objects.select_for_update().filter(pk=upload.pk).first())


def _found(upload: Upload | None) -> Upload:
    if upload is None:
        raise _gone()
    return upload


def _gone() -> NotFound:
    return NotFound(_("This file is no longer here. Upload it again."))


def _folder() -> Path:
    return settings.DATA_DIR / "uploads"
