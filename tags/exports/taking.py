"""Taking an export: fixing its moment, checking that it fits the format, and recording it."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from datetime import timedelta

from django.db import connection
from django.db.models import F
from django.utils import timezone
from django.utils.translation import gettext as _

from config.accounts import audit
from config.accounts.roles import Actor, Right
from config.errors import Refusal
from tags import recorded
from tags.exports import outcomes, sending
from tags.exports.columns import Wanted, field_of
from tags.exports.fitting import refuse_unfit
from tags.exports.formats import Format
from tags.exports.frozen import Frozen
from tags.exports.sending import MAX_FILES, PLAIN, Sending
from tags.models import Export
from tags.query.printer import to_text
from tags.query.tree import Query
from tags.store.lock import writing

MAX_COLUMNS = 500
API_PAGES = "members"  # The format recorded for pages of IDs read through the API.
_CHOSEN = ("format", "form", "rows_per_file")


class Repeated(Exception):
    """The same dialog has asked for just this before: a double click, or a retry."""

    def __init__(self, export: Export) -> None:
        self.export = export


def take(
    export: Export,
    actor: Actor,
    query: Query,
    format: Format,
    columns: Sequence[Wanted] = (),
    title: str = "",
    how: Sending = PLAIN,
) -> Frozen:
    """Fills in and saves `export`, one of `outcomes.attempt`."""
    actor.require(Right.EXPORT)
    if columns and not format.has_columns:
        raise Refusal(_("The %s format holds IDs only. For columns use csv or xlsx.") % format.name)
    if len(columns) > MAX_COLUMNS:
        raise Refusal(_("An export may have %s columns. Choose fewer.") % MAX_COLUMNS)
    if how.rows_per_file is not None and (format.is_bitmap or not 0 < how.rows_per_file < 10**12):
        raise Refusal(_("Only csv, xlsx and txt can be split, into files of 1 row or more."))
    export.format, export.title, export.rows_per_file = format.name, title, how.rows_per_file
    export.columns = [column.name for column in columns]
    export.form = {"column": [*map(field_of, columns)]}
    outcomes.settle()
    # Whom a segment's export holds is settled before the next can begin.
    with writing() if how.segment or how.dialog else nullcontext():
        how = _unless_repeated(export, query, how)
        sending.refuse_overtaking(how)
        with writing():
            frozen = Frozen.take(how.narrowed(query), columns)
            _describe(export, query, how)
        try:
            refuse_unfit(frozen, format)
            if how.rows_per_file and frozen.count > MAX_FILES * how.rows_per_file:
                raise Refusal(
                    _("A ZIP may have %s files. Put more rows in each.") % f"{MAX_FILES:,}"
                )
            export.count, export.suppressed = frozen.count, frozen.suppressed
            _record(actor, export)
            if how.segment or how.again:
                sending.remember(export, frozen.audience())
        except BaseException:
            if not connection.in_atomic_block:  # Or else the rollback does it.
                frozen.release()
            raise
    return frozen


def _unless_repeated(export: Export, query: Query, how: Sending) -> Sending:
    """A dialog that asks for its entrants twice, in two formats, means the same users."""
    if not how.dialog:
        return how
    asked = Export.objects.filter(dialog=how.dialog).exclude(state=Export.State.FAILED)
    for earlier in asked.filter(since=how.again.since if how.again else how.since).order_by("pk"):
        if not earlier.since and (earlier.query != to_text(query) or how.mark_sent > earlier.marks):
            continue
        if all(getattr(earlier, f) == getattr(export, f) for f in _CHOSEN):
            raise Repeated(earlier)
        if earlier.since and not how.again:
            if earlier.state == Export.State.WRITING:
                raise Repeated(earlier)
            how = replace(how, segment=None, again=earlier)
    return how


def _describe(export: Export, query: Query, how: Sending) -> None:
    export.at, export.dialog = timezone.now(), how.dialog
    export.segment, export.marks, export.again = how.segment, how.marks(), how.again
    if how.again:
        export.query, export.subjects = how.again.query, how.again.subjects
        export.since = how.again.since
    else:
        export.query, export.subjects = to_text(query), recorded.subjects_of(query)
        export.since = how.since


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
        export = Export(query=to_text(query), format=API_PAGES, count=count)
        export.subjects = recorded.subjects_of(query)
        _record(actor, export)


def _record(actor: Actor, export: Export) -> None:
    export.actor, export.via = actor.name, actor.via
    export.save()
    if export.format == API_PAGES:  # Its count grows with each page, so the export alone has it.
        audit.record(actor, "ids_read", export=export.pk)
    else:
        audit.record(actor, "exported", export=export.pk, format=export.format, users=export.count)
