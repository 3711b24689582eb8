"""Export files: made at once or by a job, and kept for a week."""

import codecs
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, BinaryIO

from django.conf import settings
from django.db.models import Q
from django.utils import timezone
from django.utils.text import slugify
from django.utils.translation import gettext as _

from config.accounts.roles import Actor
from config.errors import Conflict, NotFound
from config.files import replacing
from config.jobs import running
from config.jobs.running import Attempt, Progress
from tags.bitmaps.bits import Bits
from tags.exports import outcomes, sending
from tags.exports.columns import Wanted
from tags.exports.formats import FORMATS, Format
from tags.exports.frozen import Frozen
from tags.exports.sending import PLAIN, Sending
from tags.exports.taking import Repeated, take
from tags.models import Export, Segment
from tags.query.program import Source
from tags.query.tree import Query
from tags.store import chunks, shelves
from tags.store.lock import writing
from tags.store.upkeep import HOLD_LIFE

KEEP = timedelta(days=7)
_CELLS_PER_FILE = 500  # What starting one more file of a ZIP costs.


def start(
    actor: Actor,
    query: Query,
    format: Format,
    columns: Sequence[Wanted] = (),
    title: str = "",
    how: Sending = PLAIN,
) -> Export:
    """The audience is fixed now, even if its file is written later."""
    with outcomes.attempt() as export:
        try:
            frozen = take(export, actor, query, format, columns, title, how)
        except Repeated as repeated:
            return repeated.export
        files = export.count // how.rows_per_file if how.rows_per_file else 0
        if export.count * (1 + len(columns)) + files * _CELLS_PER_FILE <= format.cells_at_once:
            try:
                _store(export, frozen, lambda share: None)
                sending.delivered(export)
            finally:
                frozen.release()
        else:
            with writing():
                export.job = running.start(write_as_job, export=export.pk, frozen=frozen.to_json())
                export.save(update_fields=["job"])
    return export


def write_as_job(attempt: Attempt, export: int, frozen: list[Any]) -> None:
    pinned, taken = Frozen.from_json(frozen), Export.objects.get(pk=export)
    _store(taken, pinned, attempt.progress)
    with writing():
        sending.delivered(taken)
        attempt.finish({})
    pinned.release()  # Only now, since a repeat needs it. After a failure the worker does.


def path_of(export: Export) -> Path:
    return _folder() / export.key


def download_name(export: Export) -> str:
    stem = slugify(export.title, allow_unicode=True)[:80] or "audience"
    stem += f"-{export.since}" if export.since else ""
    extension = "zip" if export.rows_per_file else FORMATS[export.format].extension
    return f"{stem}-{timezone.localtime(export.at):%Y%m%d-%H%M}.{extension}"


def opened(export: Export) -> BinaryIO:
    """The only way a stored file is handed out."""
    if export.withdrawn:
        raise _erased()
    if export.state != Export.State.DONE:
        raise NotFound(_("This export has no file. Take it again."))
    if suppressed := sending.suppressed_in(export):
        raise Conflict(
            _("This file has users who have been suppressed since (%s). Take it again.")
            % f"{suppressed:,}"
        )
    try:
        return path_of(export).open("rb")
    except FileNotFoundError:
        raise NotFound(_("This export has no file. Take it again.")) from None


def tidy() -> None:
    outcomes.settle()
    oldest = (timezone.now() - KEEP).timestamp()
    for path in _folder().glob("*"):
        with suppress(FileNotFoundError):
            if path.stat().st_mtime < oldest:
                path.unlink()
    # Later than the files, so that no file is ever without the list of its users.
    recent = Q(at__gt=timezone.now() - KEEP - HOLD_LIFE - timedelta(days=1))
    retakable = Q(state=Export.State.DONE, again=None) & ~Q(since="")
    kept = recent | retakable | Q(state=Export.State.WRITING)
    Export.objects.filter(listed=True).exclude(kept).update(listed=False)
    owners = {
        shelves.EXPORTED: Export.objects.filter(kept),
        **dict.fromkeys(shelves.OF_SEGMENTS, Segment.with_deleted.all()),
    }
    for shelf, things in owners.items():
        for part in chunks.parts_of(shelf) - set(things.values_list("pk", flat=True)):
            shelves.drop(Source(shelf, part))


def remove_all() -> None:
    Export.objects.update(listed=False)
    for path in _folder().glob("*"):
        path.unlink(missing_ok=True)


@contextmanager
def storing(export: Export, users: Iterable[tuple[int, Bits]]) -> Iterator[BinaryIO]:
    """Its file in the data folder, which has these users."""
    _folder().mkdir(exist_ok=True)
    if not export.listed:
        sending.remember(export, users)
    with replacing(path_of(export)) as out:
        yield out
    try:
        refuse_if_erased(export)
    except Conflict:
        path_of(export).unlink(missing_ok=True)
        raise


def refuse_if_erased(export: Export) -> None:
    if export.listed and len(sending.users_in(export)) < export.count:
        Export.objects.filter(pk=export.pk).update(withdrawn=True)
        raise _erased()


def write(
    out: BinaryIO, export: Export, frozen: Frozen, progress: Progress, *, marked: bool = False
) -> None:
    """If `marked`, CSV starts with a byte-order mark, without which Excel misreads it."""
    format = FORMATS[export.format]
    if export.rows_per_file:
        from tags.exports.splitting import write_zip  # Late, because pyarrow is slow to import.

        write_zip(out, frozen, format, export.rows_per_file, progress, marked=marked)
        return
    if marked and format.name == "csv":
        out.write(codecs.BOM_UTF8)
    format.write(out, frozen, progress)


def _store(export: Export, frozen: Frozen, progress: Progress) -> None:
    with storing(export, frozen.audience()) as out:
        write(out, export, frozen, progress, marked=True)


def _erased() -> Conflict:
    return Conflict(_("A user in this export has been erased since. Take it again."))


def _folder() -> Path:
    return settings.DATA_DIR / "exports"
