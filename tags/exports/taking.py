"""Taking an export: fixing its moment, checking that it fits the format, and recording it."""

from collections.abc import Sequence
from datetime import timedelta

from django.db.models import F
from django.utils import timezone
from django.utils.translation import gettext as _

from config.accounts import audit
from config.accounts.roles import Actor, Right
from config.errors import Refusal
from tags.exports.columns import Wanted
from tags.exports.fitting import refuse_unfit
from tags.exports.formats import Format
from tags.exports.frozen import Frozen
from tags.exports.sending import MAX_FILES, PLAIN, Sending, refuse_overtaking
from tags.models import Export
from tags.query.printer import to_text
from tags.query.tree import Query

MAX_COLUMNS = 500
API_PAGES = "members"  # The format recorded for pages of IDs read through the API.


def take(
    actor: Actor,
    query: Query,
    format: Format,
    columns: Sequence[Wanted] = (),
    title: str = "",
    how: Sending = PLAIN,
) -> tuple[Export, Frozen]:
    actor.require(Right.EXPORT)
    if columns and not format.has_columns:
        raise Refusal(_("The %s format holds IDs only. For columns use csv or xlsx.") % format.name)
    if len(columns) > MAX_COLUMNS:
        raise Refusal(_("An export may have %s columns. Choose fewer.") % MAX_COLUMNS)
    if how.rows_per_file is not None and (format.is_bitmap or not 0 < how.rows_per_file < 10**12):
        raise Refusal(_("Only csv, xlsx and txt can be split, into files of 1 row or more."))
    refuse_overtaking(how)
    frozen = Frozen.take(how.narrowed(query), columns)
    try:
        refuse_unfit(frozen, format)
        if how.rows_per_file and frozen.count > MAX_FILES * how.rows_per_file:
            raise Refusal(_("A ZIP may have %s files. Put more rows in each.") % f"{MAX_FILES:,}")
        export = _record(
            actor,
            query,
            format.name,
            frozen.count,
            columns=[column.name for column in frozen.columns],
            title=title,
            suppressed=frozen.suppressed,
            segment=how.segment,
            since=how.again.since if how.again else how.since,
            rows_per_file=how.rows_per_file,
            form=how.form,
        )
    except BaseException:
        frozen.release()
        raise
    return export, frozen


def record_page(actor: Actor, query: Query, count: int, *, continued: bool) -> None:
    """A run of pages read through the API is one export."""
    run = Export.objects.filter(
        actor=actor.name,
        format=API_PAGES,
        query=to_text(query),
        at__gt=timezone.now() - timedelta(hours=1),
    )
    if continued and (latest := run.order_by("pk").last()):
        run.filter(pk=latest.pk).update(count=F("count") + count)
    else:
        _record(actor, query, API_PAGES, count)


def _record(actor: Actor, query: Query, format: str, count: int, **more: object) -> Export:
    export = Export.objects.create(
        actor=actor.name, via=actor.via, query=to_text(query), format=format, count=count, **more
    )
    if format == API_PAGES:  # Its count grows with each page, so the export alone has it.
        audit.record(actor, "ids_read", export=export.pk)
    else:
        audit.record(actor, "exported", export=export.pk, format=format, users=count)
    return export
