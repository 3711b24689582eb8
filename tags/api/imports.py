"""Routes to upload a file, and to follow or cancel its import."""

import hashlib
from typing import Any, Literal

from django.http import FileResponse
from django.utils.translation import gettext as _
from ninja import File, Form, Router, UploadedFile
from pydantic import BaseModel, ConfigDict, Field, create_model

from accounts.roles import Right
from accounts.tokens import ApiRequest, Bearer
from core.errors import Refusal, quoted
from jobs.models import ANYTHING, Job
from tags.api.idempotency import once
from tags.imports import footprints, reports, uploads
from tags.imports.options import OPTIONS, Option, check, from_flags
from tags.models import Upload
from tags.store.lock import writing

router = Router(tags=["Imports"])


def _field(option: Option) -> Any:
    """Its type and default. A choice that is left to Bitsift is null."""
    if option.default == {}:
        return list[str], Field([], description=option.takes)
    kind: Any = option.choices or (bool if option.default is False else str)
    default = (option.default or None) if option.choices else option.default
    return kind | None if default is None else kind, Field(default, description=option.description)


ImportOptions: Any = create_model(
    "Options", **{o.flag or name: _field(o) for name, o in OPTIONS.items()}
)


class Flags(ImportOptions):
    """The flags of `bitsift import`, with `_` for `-`."""

    model_config = ConfigDict(use_enum_values=True)

    dry_run: bool = False


class Import(BaseModel):
    id: str
    state: Job.State | Literal["undone"]
    progress: float = Field(description="From 0 to 1.")
    error: str | None = Field(None, description="Why it failed. Nothing was changed.")
    report: dict[str, Any] | None = Field(None, description="Once done, what `--json` prints.")

    @classmethod
    def of(cls, upload: Upload) -> "Import":
        if (job := upload.job or upload.preview) is None:
            return cls(id=upload.key, state=Job.State.WAITING, progress=0, error=None, report=None)
        summary = reports.from_result(job.result) if job.state == Job.State.DONE else {}
        error = job.error or summary.get("error_with_flags")
        state = Job.State.FAILED if error else Job.State(job.state)
        return cls(
            id=upload.key,
            state="undone" if uploads.undoing_of(upload) else state,
            progress=job.progress,
            error=error,
            report=None if error else summary.get("for_programs"),
        )


@router.post("/imports", auth=Bearer(Right.EDIT), response=Import)
def upload_file(request: ApiRequest, file: File[UploadedFile], flags: Form[Flags]) -> Any:
    """Send a file as multipart form data. A job imports it, all or nothing."""
    for name, texts in request.POST.lists():
        # A misspelled dry_run must not import.
        if name not in Flags.model_fields:
            raise Refusal(_("There is no field %s. Check its spelling.") % quoted(name))
        if any("\0" in text for text in texts):
            raise Refusal(_("The field %s holds a control character. Remove it.") % quoted(name))
    options = from_flags(flags.model_dump(mode="json", exclude_none=True))
    check(options)
    digest = hashlib.sha256()
    for chunk in file.chunks():
        digest.update(chunk)
    upload = uploads.stored(request.auth, file, options)

    @once
    def submit(request: ApiRequest, **_asked: Any) -> Import:
        footprint = ANYTHING if flags.dry_run else footprints.of(uploads.file_of(upload), options)
        with writing():
            uploads.submit(upload, request.auth, dry_run=flags.dry_run, footprint=footprint)
        return Import.of(upload)

    try:
        return submit(request, flags=flags, content=digest.hexdigest())
    finally:
        if upload.pk is None:
            uploads.path_of(upload).unlink()


upload_file.is_write = True  # type: ignore[attr-defined]


@router.get("/imports/{key}", auth=Bearer(Right.EDIT), response=Import)
def follow_import(request: ApiRequest, key: str) -> Import:
    """Ask again until `state` is `done`, `failed`, `cancelled` or, later, `undone`."""
    return Import.of(uploads.find(key))


@router.post("/imports/{key}/cancel", auth=Bearer(Right.EDIT), response=Import)
@once
def cancel_import(request: ApiRequest, key: str) -> Import:
    """Stop it, with nothing changed. 409 if it has finished."""
    upload = uploads.find(key)
    with writing():
        uploads.cancel(upload)
    return Import.of(upload)


@router.get("/imports/{key}/rejected", auth=Bearer(Right.EDIT))
def rejected_rows(request: ApiRequest, key: str) -> FileResponse:
    """The rejected rows as CSV, each with its line and reason."""
    path = uploads.rejected_rows(uploads.find(key), request.auth)
    return FileResponse(path.open("rb"), as_attachment=True, filename="rejected.csv")
