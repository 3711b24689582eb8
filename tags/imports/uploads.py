"""An uploaded file's way: stored, previewed, imported by a job, then removed."""

from contextlib import AbstractContextManager, nullcontext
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

from config.accounts import audit
from config.accounts.roles import Actor, Right, Via
from config.errors import Conflict, NotFound, Refusal, upload_too_large
from config.files import sync
from config.jobs import running
from config.jobs.models import Job
from config.jobs.running import Attempt, Progress
from tags.imports import importing, sources, summaries, turns
from tags.imports.options import ASK, Options
from tags.imports.rejects import Rejects, writing_to
from tags.imports.report import Report
from tags.imports.summaries import Summary
from tags.models import Upload, random_key

KEEP = timedelta(days=7)
AT_ONCE_BYTES = 1 << 20  # A larger file is previewed by a job.


def receive(actor: Actor, file: UploadedFile) -> Upload:
    """From the page, where a preview comes first."""
    upload = stored(actor, file, Options(as_before=True, tags=ASK))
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


def submit(upload: Upload, actor: Actor, *, dry_run: bool) -> None:
    """From the API, where one job does it all."""
    with transaction.atomic():
        if dry_run:
            upload.preview = running.start(preview_as_job, key=upload.key, options=upload.options)
        else:
            upload.job = _import_job(upload, actor)
        upload.save()


def find(key: str) -> Upload:
    if not key.isalnum():
        raise _gone()
    return _found(Upload.objects.select_related("preview", "job").filter(key=key).first())


def choose(upload: Upload, options: Options) -> None:
    """Read the file another way from now on."""
    with transaction.atomic():
        upload = _locked(upload)
        if _begun(upload):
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
        return summaries.summarise(Report(Options(**upload.options)), Refusal(cause))
    return summaries.from_result(upload.preview.result)


def start(upload: Upload, options: Options, actor: Actor) -> None:
    """Import it, unless that has begun already, as after a double click."""
    with transaction.atomic():
        upload = _locked(upload)
        if _begun(upload):
            return
        upload.options = asdict(options)
        upload.job = _import_job(upload, actor)
        upload.save()


def cancel(upload: Upload) -> None:
    """Nothing changes, and the file stays for another try."""
    if job := upload.job or upload.preview:
        running.cancel(job)
        job.refresh_from_db()
    if upload.job and upload.job.state == Job.State.DONE:
        raise Conflict(_("This import has finished. To take it back, undo its change."))


def rejected_rows(upload: Upload, actor: Actor) -> Path:
    """Those of the import if it is done, and otherwise those of the preview."""
    if upload.actor != actor.name:
        actor.require(Right.EXPORT)
    done = upload.job is not None and upload.job.state == Job.State.DONE
    if not (path := _rejects_path(upload, previewed=not done)).exists():
        raise NotFound(_("This import has no file of rejected rows."))
    audit.record(actor, "rejects_downloaded")
    return path


def discard(upload: Upload) -> None:
    with transaction.atomic():
        upload = _locked(upload)
        if _begun(upload):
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
        attempt.finish(summaries.as_result(summary))


def import_as_job(
    attempt: Attempt, key: str, options: dict[str, Any], actor: dict[str, Any]
) -> None:
    upload = find(key)
    path, chosen, by = path_of(upload), Options(**options), Actor(**actor)

    def finish(report: Report) -> None:
        attempt.finish(summaries.as_result(summaries.summarise(report)))
        if report.outcome.erased:
            _forget_samples(key)

    try:
        with _rejects(upload, chosen, previewed=False) as sink:
            name, asked = upload.file_name, attempt.job.created_at
            importing.apply(path, name, chosen, by, attempt.progress, finish, sink, asked)
    except Refusal as refusal:
        raise Refusal(summaries.on_page(refusal) if by.via == Via.PAGE else str(refusal)) from None
    _remove_files(upload)


def files_of(upload: Upload) -> list[Path]:
    """Those that exist: the file itself, and its rejected rows."""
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
    report = Report()
    try:
        with _rejects(upload, options, previewed=True) as sink:
            importing.preview(path_of(upload), upload.file_name, options, report, progress, sink)
    except Refusal as refusal:
        return summaries.summarise(report, refusal)
    return summaries.summarise(report)


def _forget_samples(key: str) -> None:
    """The file goes, and so must the rows that its jobs quote, which may be an erased user's."""
    for job in Job.objects.filter(arguments__key=key, result__has_key="summary"):
        summary = summaries.without_samples(summaries.from_result(job.result))
        job.result = summaries.as_result(summary)
        job.save(update_fields=["result"])


def _import_job(upload: Upload, actor: Actor) -> Job:
    return running.start(
        import_as_job, lane=turns.LANE, key=upload.key, options=upload.options, actor=asdict(actor)
    )


def _rejects(
    upload: Upload, options: Options, *, previewed: bool
) -> AbstractContextManager[Rejects | None]:
    path = _rejects_path(upload, previewed=previewed)
    if not (options.skip_bad_rows or options.known_only):
        path.unlink(missing_ok=True)
        return nullcontext()
    return writing_to(path, "utf-8-sig")


def _rejects_path(upload: Upload, *, previewed: bool) -> Path:
    return path_of(upload).with_suffix(".previewed" if previewed else ".rejected")


def _remove_files(upload: Upload) -> None:
    path_of(upload).unlink(missing_ok=True)
    _rejects_path(upload, previewed=True).unlink(missing_ok=True)


def _preview_job(upload: Upload) -> Job | None:
    path = path_of(upload)
    if not path.exists():
        raise _gone()
    if sources.reading_cost(path) <= AT_ONCE_BYTES:
        return None
    return running.start(preview_as_job, key=upload.key, options=upload.options)


def _begun(upload: Upload) -> bool:
    return upload.job is not None and (upload.job.active or upload.job.state == Job.State.DONE)


def _locked(upload: Upload) -> Upload:
    return _found(Upload.objects.select_for_update().filter(pk=upload.pk).first())


def _found(upload: Upload | None) -> Upload:
    if upload is None:
        raise _gone()
    return upload


def _gone() -> NotFound:
    return NotFound(
        _("This file is no longer here. It expired or held an erased user. Upload it again.")
    )


def _folder() -> Path:
    return settings.DATA_DIR / "uploads"
