"""Export files in the data folder: storing them, who is in each, and handing them out."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import BinaryIO

from django.conf import settings
from django.utils import timezone
from django.utils.text import slugify
from django.utils.translation import gettext as _

from core.database import reading
from core.errors import Conflict, NotFound
from core.files import replacing
from tags import formats
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import Bits
from tags.catalogue import suppression
from tags.models import Export
from tags.query.program import Source
from tags.store import chunks, system_bitmaps

KEEP = timedelta(days=7)


def path_of(export: Export) -> Path:
    return folder() / export.key


def download_name(export: Export) -> str:
    stem = slugify(export.title, allow_unicode=True)[:80] or "audience"
    stem += f"-{export.since}" if export.since else ""
    extension = "zip" if export.rows_per_file else formats.writable()[export.format].extension
    return f"{stem}-{timezone.localtime(export.at):%Y%m%d-%H%M}.{extension}"


def opened(export: Export) -> BinaryIO:
    """The only way a stored file is handed out."""
    if export.withdrawn:
        raise _erased()
    missing = NotFound(_("This export has no file. Take it again."))
    if export.state != Export.State.DONE:
        raise missing
    if suppressed := suppressed_in(export):
        cause = _("This file has users who have been suppressed since (%s). Take it again.")
        raise Conflict(cause % f"{suppressed:,}")
    try:
        return path_of(export).open("rb")
    except FileNotFoundError:
        raise missing from None


@contextmanager
def storing(export: Export, users: Iterable[tuple[int, Bits]]) -> Iterator[BinaryIO]:
    """Open its file for writing, and record that these users are in it."""
    folder().mkdir(exist_ok=True)
    if not export.listed:
        record_users(export, users)
    with replacing(path_of(export)) as out:
        yield out
    try:
        refuse_if_erased(export)
    except Conflict:
        path_of(export).unlink(missing_ok=True)
        raise


def refuse_if_erased(export: Export) -> None:
    if export.listed and len(users_in(export)) < export.count:
        Export.objects.filter(pk=export.pk).update(withdrawn=True)
        raise _erased()


def record_users(export: Export, users: Iterable[tuple[int, Bits]]) -> None:
    """Keep who is in its file. Call before the file appears."""
    system_bitmaps.put(Source(system_bitmaps.EXPORTED, export.pk), users, export.at)
    export.listed = True
    export.save(update_fields=["listed"])


def users_in(export: Export) -> Bitmap:
    with reading():
        return chunks.bitmap(Source(system_bitmaps.EXPORTED, export.pk))


def suppressed_in(export: Export) -> int:
    """How many in its file are suppressed now."""
    with reading():
        suppressed = suppression.everyone(channel=export.channel)
        return len(suppressed & users_in(export)) if suppressed else 0


def _erased() -> Conflict:
    return Conflict(_("A user in this export has been erased since. Take it again."))


def folder() -> Path:
    return settings.DATA_DIR / "exports"
