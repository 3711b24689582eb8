"""Routes to upload a file, and to follow or cancel its import."""

import hashlib
from typing import Any, Literal

from django.http import FileResponse
from django.utils.translation import gettext as _
from ninja import File, Form, Router, UploadedFile
from pydantic import BaseModel, ConfigDict, Field

from config.accounts.roles import Right
from config.accounts.tokens import ApiRequest, Bearer
from config.errors import Refusal, quoted
from config.jobs.models import Job
from tags.api.idempotency import once
from tags.imports import requests, summaries, uploads
from tags.imports.options import (
    Blank,
    DateOrder,
    DecimalMark,
    Format,
    Header,
    HiddenRows,
    Lookalikes,
    Mode,
    Repeats,
    TagLists,
    Totals,
)
from tags.imports.undone import undoing_of
from tags.models import Upload

router = Router(tags=["Imports"])


class Flags(BaseModel):
    """The flags of `bitsift import`, with `_` for `-`."""

    model_config = ConfigDict(use_enum_values=True)

    tag: str | None = None
    mode: Mode = Mode.ADD
    event: str | None = None
    event_column: str = ""
    date_column: str = ""
    day: str = ""
    id_column: str = ""
    column: list[str] = Field([], description="NAME=KIND")
    into: list[str] = Field([], description="COLUMN=NAME")
    repeats: Repeats = Repeats.REFUSE
    blank: Blank = Blank.KEEP
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    format: Format | None = None
    encoding: str = ""
    sheet: str = ""
    header: Header | None = None
    hidden_rows: HiddenRows | None = None
    lookalikes: Lookalikes | None = None
    totals: Totals | None = None
    tags: TagLists | None = Field(None, description="Adds, unless `as_before` recalls otherwise.")
    lift_suppression: bool = Field(False, description="Admins only.")
    allow_erased: bool = False
    skip_bad_rows: bool = False
    known_only: bool = False
    retire_absent: bool = False
    as_before: bool = False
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
        summary = summaries.from_result(job.result) if job.state == Job.State.DONE else {}
        error = job.error or summary.get("error_with_flags")
        state = Job.State.FAILED if error else Job.State(job.state)
        return cls(
            id=upload.key,
            state="undone" if undoing_of(upload) else state,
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
    options = requests.from_flags(flags.model_dump(mode="json", exclude_none=True))
    requests.check(options)
    digest = hashlib.sha256()
    for chunk in file.chunks():
        digest.update(chunk)
    # Stored first, since `once` keeps other writers waiting.
    upload = uploads.stored(request.auth, file, options)

    @once
    def submit(request: ApiRequest, **_asked: Any) -> Import:
        uploads.submit(upload, request.auth, dry_run=flags.dry_run)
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
    uploads.cancel(upload)
    return Import.of(upload)


@router.get("/imports/{key}/rejected", auth=Bearer(Right.EDIT))
def rejected_rows(request: ApiRequest, key: str) -> FileResponse:
    """The rejected rows as CSV, each with its line and reason."""
    path = uploads.rejected_rows(uploads.find(key), request.auth)
    return FileResponse(path.open("rb"), as_attachment=True, filename="rejected.csv")
