"""Uploaded files: each is stored, previewed, imported by a job, and then removed."""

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

from accounts import audit
from accounts.roles import Actor, Right, Via
from core.errors import Conflict, NotFound, Refusal, upload_too_large
from core.files import sync
from jobs import running
from jobs.models import ANYTHING, Footprint, Job
from jobs.running import Attempt, Progress
from tags.formats import detection
from tags.imports import footprints, importing, reports
from tags.imports.importing import File
from tags.imports.options import ASK, Options
from tags.imports.rejects import Rejects
from tags.imports.reports import Layout, Refused, Report, Summary
from tags.models import Change, Upload, random_key

KEEP = timedelta(days=7)
AT_ONCE_BYTES = 1 << 20  # A larger file is previewed by a job.


def receive(actor: Actor, file: UploadedFile, sample: Options | None = None) -> Upload:
    """From the page, where a preview comes first. A source's `sample` is read with its options."""
    upload = stored(actor, file, sample or Options(as_before=True, tags=ASK))
    upload.is_sample = sample is not None
    with transaction.atomic():
        upload.preview = _preview_job(upload)
        upload.save()
    return upload


def stored(actor: Actor, file: UploadedFile, options: Options) -> Upload:
    """Keeps the file, and returns its row unsaved."""
    if (file.size or 0) > settings.BITSIFT_MAX_UPLOAD_BYTES:
        raise upload_too_large(settings.BITSIFT_MAX_UPLOAD_BYTES)
    key = random_key()
    FileSystemStorage(_folder()).save(key, file)
    with (_folder() / key).open("rb+") as saved:  # After a power cut, half a file would import.
        sync(saved.fileno())
    return Upload(key=key, file_name=file.name or key, actor=actor.name, options=asdict(options))


def submit(upload: Upload, actor: Actor, *, dry_run: bool, footprint: Footprint = ANYTHING) -> None:
    """From the API, where one job does it all."""
    with transaction.atomic():
        if dry_run:
            upload.preview = running.start(
                "import-preview", quick=_is_small(upload), key=upload.key, options=upload.options
            )
        else:
            upload.job = _import_job(upload, actor, footprint)
        upload.save()


def find(key: str, *, locking: bool = False) -> Upload:
    rows = Upload.objects
    uploads = rows.select_for_update() if locking else rows.select_related("preview", "job")
    if not (key.isalnum() and (upload := uploads.filter(key=key).first())):
        raise _gone()
    return upload


def choose(upload: Upload, options: Options) -> None:
    """Read the file another way from now on."""
    with transaction.atomic():
        if _begun(upload := find(upload.key, locking=True)):
            return
        if upload.preview:
            running.cancel(upload.preview)
        upload.options, upload.job = asdict(options), None
        upload.preview = _preview_job(upload)
        upload.save()


def preview_of(upload: Upload) -> Summary:
    """A small file is read again now. Otherwise the preview's job must have ended."""
    if upload.preview is None:
        return _preview(upload, Options(**upload.options), lambda share: None)
    if upload.preview.state != Job.State.DONE:
        cause = upload.preview.error or _("The preview was cancelled.")
        return reports.summarise(Report(Layout(Options(**upload.options))), Refusal(cause))
    return reports.from_result(upload.preview.result)


def start(upload: Upload, options: Options, actor: Actor) -> None:
    """Import it, unless that has begun already, as after a double click."""
    if upload.is_sample:
        raise Conflict(_("This is only a sample of a source. Run the source to import it."))
    footprint = footprints.of(file_of(upload), options)
    with transaction.atomic():
        if _begun(upload := find(upload.key, locking=True)):
            return
        upload.options = asdict(options)
        upload.job = _import_job(upload, actor, footprint)
        upload.save()


def cancel(upload: Upload) -> None:
    """Nothing changes, and the file stays for another try."""
    if job := upload.job or upload.preview:
        running.cancel(job)
        job.refresh_from_db()
    if upload.job and upload.job.state == Job.State.DONE:
        raise Conflict(_("This import has finished. To take it back, undo its change."))


def rejected_rows(upload: Upload, actor: Actor) -> Path:
    """The file of rejected rows: the import's if it is done, and otherwise the preview's."""
    if upload.actor != actor.name:
        actor.require(Right.EXPORT)
    done = upload.job is not None and upload.job.state == Job.State.DONE
    if not (path := _rejects_path(upload, previewed=not done)).exists():
        raise NotFound(_("This import has no file of rejected rows."))
    audit.record(actor, "rejects_downloaded")
    return path


def discard(upload: Upload) -> None:
    with transaction.atomic():
        if _begun(upload := find(upload.key, locking=True)):
            raise Conflict(_("This import has already begun, so it cannot be discarded."))
        if upload.preview:
            running.cancel(upload.preview)
        upload.delete()
    _remove_files(upload)


def preview_as_job(attempt: Attempt, key: str, options: dict[str, Any]) -> None:
    # A preview that nobody waits for any more should not delay the next.
    if upload := Upload.objects.filter(key=key, preview=attempt.job).first():
        try:
            summary = _preview(upload, Options(**options), attempt.progress)
        finally:
            if not Upload.objects.filter(key=key).exists():  # Discarded meanwhile.
                _remove_files(upload)
        attempt.finish(reports.as_result(summary))


def import_as_job(
    attempt: Attempt, key: str, options: dict[str, Any], actor: dict[str, Any]
) -> None:
    upload, chosen, by = find(key), Options(**options), Actor(**actor)
    file, asked = file_of(upload), attempt.job.created_at
    rejects = _rejects(upload, previewed=False)
    try:
        with importing.applying(file, chosen, by, attempt.progress, rejects, began=asked) as report:
            attempt.finish(reports.as_result(reports.summarise(report)))
            _drop_needless_rejects(upload, report, previewed=False)
            if report.outcome.erased:
                _forget_samples(key)
    except Refusal as refusal:
        raise Refusal(reports.on_page(refusal) if by.via == Via.PAGE else str(refusal)) from None
    _remove_files(upload)


def undoing_of(upload: Upload) -> dict[str, Any] | None:
    """If its import has been taken back since: by whom (`by`), and in which `change`."""
    if upload.job is None or upload.job.state != Job.State.DONE:
        return None
    change = Change.objects.filter(pk=reports.from_result(upload.job.result)["change"]).first()
    return change.details.get("undone") if change else None


def file_of(upload: Upload) -> File:
    return File(path_of(upload), upload.file_name)


def files_of(upload: Upload) -> list[Path]:
    """Whichever exist of the file itself and its rejected rows."""
    return list(_folder().glob(f"{upload.key}*"))


def path_of(upload: Upload) -> Path:
    return _folder() / upload.key


def tidy() -> None:
    oldest = timezone.now() - KEEP
    Upload.objects.filter(created_at__lt=oldest).exclude(job__state__in=Job.ACTIVE).delete()
    kept = set(Upload.objects.values_list("key", flat=True))
    for path in _folder().glob("*"):
        # A file is saved a moment before its row.
        if path.name.partition(".")[0] not in kept and path.stat().st_mtime < oldest.timestamp():
            path.unlink(missing_ok=True)


def _preview(upload: Upload, options: Options, progress: Progress) -> Summary:
    rejects = _rejects(upload, previewed=True)
    try:
        report, refusal = importing.preview(file_of(upload), options, progress, rejects), None
    except Refused as refused:
        report, refusal = refused.report, refused.refusal
    _drop_needless_rejects(upload, report, previewed=True)
    return reports.summarise(report, refusal)


def _forget_samples(key: str) -> None:
    """The file goes, and so must the rows that its jobs quote, which may be an erased user's."""
    for job in Job.objects.filter(arguments__key=key, result__has_key="summary"):
        job.result = reports.as_result(reports.without_samples(reports.from_result(job.result)))
        job.save(update_fields=["result"])


def _import_job(upload: Upload, actor: Actor, footprint: Footprint) -> Job:
    return running.start(
        "import",
        lane=importing.LANE,
        footprint=footprint,
        quick=_is_small(upload),
        key=upload.key,
        options=upload.options,
        actor=asdict(actor),
    )


def _is_small(upload: Upload) -> bool:
    return footprints.is_small(file_of(upload))


def _rejects(upload: Upload, *, previewed: bool) -> Rejects:
    return Rejects(_rejects_path(upload, previewed=previewed), "utf-8-sig")


def _drop_needless_rejects(upload: Upload, report: Report, *, previewed: bool) -> None:
    """Only the report has the options in full, since the file's header may recall some."""
    if not report.layout.options.leaves_out_rows:
        _rejects_path(upload, previewed=previewed).unlink(missing_ok=True)


def _rejects_path(upload: Upload, *, previewed: bool) -> Path:
    return path_of(upload).with_suffix(".previewed" if previewed else ".rejected")


def _remove_files(upload: Upload) -> None:
    path_of(upload).unlink(missing_ok=True)
    _rejects_path(upload, previewed=True).unlink(missing_ok=True)


def _preview_job(upload: Upload) -> Job | None:
    if not (path := path_of(upload)).exists():
        raise _gone()
    if detection.reading_cost(path) <= AT_ONCE_BYTES:
        return None
    return running.start("import-preview", key=upload.key, options=upload.options)


def _begun(upload: Upload) -> bool:
    return upload.job is not None and (upload.job.active or upload.job.state == Job.State.DONE)


def _gone() -> NotFound:
    cause = _("This file is no longer here. It expired or held an erased user. Upload it again.")
    return NotFound(cause)


def _folder() -> Path:
    return settings.DATA_DIR / "uploads"
