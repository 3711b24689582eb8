"""Export files: made at once or by a job, and kept for a week."""

import codecs
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any, BinaryIO

from django.conf import settings
from django.utils import timezone
from django.utils.text import slugify

from config.accounts.roles import Actor
from config.jobs import running
from config.jobs.running import Attempt, Progress
from tags.exports.formats import FORMATS, Format
from tags.exports.frozen import Frozen
from tags.exports.taking import take
from tags.models import Export, Target
from tags.query.tree import Query

KEEP = timedelta(days=7)


def start(
    actor: Actor, query: Query, format: Format, columns: Sequence[Target] = (), title: str = ""
) -> Export:
    """The audience is fixed now, even if its file is written later."""
    export, frozen = take(actor, query, format, columns, title)
    if export.count * (1 + len(columns)) <= format.cells_at_once:
        try:
            _write(export, frozen, lambda share: None)
        finally:
            frozen.release()
    else:
        export.job = running.start(write_as_job, export=export.pk, frozen=frozen.to_json())
        export.save(update_fields=["job"])
    return export


def write_as_job(attempt: Attempt, export: int, frozen: list[Any]) -> None:
    pinned = Frozen.from_json(frozen)
    _write(Export.objects.get(pk=export), pinned, attempt.progress)
    attempt.finish({})
    pinned.release()  # Only now, since a repeat needs it. After a failure it expires.


def path_of(export: Export) -> Path:
    return _folder() / export.key


def download_name(export: Export) -> str:
    stem = slugify(export.title, allow_unicode=True)[:80] or "audience"
    return f"{stem}-{timezone.localtime(export.at):%Y%m%d-%H%M}.{FORMATS[export.format].extension}"


def tidy() -> None:
    oldest = (timezone.now() - KEEP).timestamp()
    for path in _folder().glob("*"):
        if path.stat().st_mtime < oldest:
            path.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """The file appears whole or not at all."""
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with partial.open("wb") as out:
            yield out
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _write(export: Export, frozen: Frozen, progress: Progress) -> None:
    _folder().mkdir(exist_ok=True)
    with replacing(path_of(export)) as out:
        if export.format == "csv":
            out.write(codecs.BOM_UTF8)  # Without it Excel misreads anything but ASCII.
        FORMATS[export.format].write(out, frozen, progress)


def _folder() -> Path:
    return settings.DATA_DIR / "exports"
