"""Taking an export: pinning its audience, checking that it fits the format, and recording it."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from datetime import timedelta
from itertools import chain
from typing import Any

from django.db import connection
from django.db.models import F
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts import audit
from accounts.roles import Actor, Right
from core.errors import Refusal, listing, quoted
from jobs import running
from jobs.running import Attempt, Progress
from tags import formats
from tags.exports import files, incremental, outcomes
from tags.exports.columns import Wanted, contact_name, current, field_of
from tags.exports.incremental import ExportOptions
from tags.exports.pinned_audience import PinnedAudience
from tags.formats import Format
from tags.models import Export
from tags.query.printer import to_text
from tags.query.tree import Query
from tags.segments import past_queries
from tags.store.lock import writing

MAX_COLUMNS = 500
MAX_FILES = 10_000
API_PAGES = "members"  # The format recorded for pages of IDs read through the API.
_CHOSEN = ("format", "form", "rows_per_file")
_CELLS_PER_FILE = 500  # What starting one more file of a ZIP costs.
_WHOLE_NUMBER = re.compile("[1-9][0-9]*")
_USUAL = ExportOptions()


class Repeated(Exception):
    """The same dialog has asked for just this before: a double click, or a retry."""

    def __init__(self, export: Export) -> None:
        self.export = export


def start(
    actor: Actor,
    query: Query,
    format: Format,
    columns: Sequence[Wanted] = (),
    options: ExportOptions = _USUAL,
) -> Export:
    """The audience is fixed now, even if its file is written later."""
    with outcomes.attempt() as export:
        try:
            audience = take(export, actor, query, format, columns, options)
        except Repeated as repeated:
            return repeated.export
        parts = export.count // options.rows_per_file if options.rows_per_file else 0
        if export.count * (1 + len(columns)) + parts * _CELLS_PER_FILE <= format.cells_at_once:
            with closing(audience):
                _store(export, audience, lambda share: None)
                incremental.delivered(export)
        else:
            with writing():
                export.job = running.start("export", export=export.pk, frozen=audience.to_json())
                export.save(update_fields=["job"])
    return export


def write_as_job(attempt: Attempt, export: int, frozen: list[Any]) -> None:
    audience, taken = PinnedAudience.from_json(frozen), Export.objects.get(pk=export)
    _store(taken, audience, attempt.progress)
    with writing():
        incremental.delivered(taken)
        attempt.finish({})
    audience.close()  # Only now, since a repeat needs it. After a failure the worker does.


def take(
    export: Export,
    actor: Actor,
    query: Query,
    format: Format,
    columns: Sequence[Wanted] = (),
    options: ExportOptions = _USUAL,
) -> PinnedAudience:
    """Fill in and save `export`, which is from `outcomes.attempt`. Its file is still to write."""
    actor.require(Right.EXPORT)
    offered = formats.writable().values()
    if columns and not format.has_columns:
        cause = _("The %(format)s format holds IDs only. For columns use %(others)s.")
        others = _(" or ").join(each.name for each in offered if each.has_columns)
        raise Refusal(cause % {"format": format.name, "others": others})
    if len(columns) > MAX_COLUMNS:
        raise Refusal(_("An export may have %s columns. Choose fewer.") % MAX_COLUMNS)
    if format.keeps_types:
        _refuse_namesakes(columns)
    size = options.rows_per_file
    if size is not None and (format.is_bitmap or not 0 < size < 10**12):
        *some, last = (each.name for each in offered if not each.is_bitmap)
        cause = _("Only %(some)s and %(last)s can be split, into files of 1 row or more.")
        raise Refusal(cause % {"some": listing(some), "last": last})
    export.actor, export.via = actor.name, actor.via
    export.format, export.rows_per_file, export.channel = format.name, size, options.channel
    export.form = _form(columns)
    outcomes.settle()
    # Whom a segment's export holds is settled before the next can begin.
    with writing() if options.segment or options.dialog else nullcontext():
        options = _unless_repeated(export, query, options)
        options.refuse_overtaking()
        with writing():
            columns = [*map(current, columns)]
            export.columns, export.text_columns = _names(columns)
            audience = PinnedAudience.pin(options.narrowed(query), columns, options.channel)
            _describe(export, query, options)
        try:
            refuse_unfit(audience, format)
            if size and audience.count > MAX_FILES * size:
                cause = _("A ZIP may have %s files. Put more rows in each.")
                raise Refusal(cause % f"{MAX_FILES:,}")
            export.count, export.suppressed = audience.count, audience.suppressed
            export.save()
            details = {"export": export.pk, "format": format.name, "users": export.count}
            details |= {"channel": options.channel} if options.channel else {}
            audit.record(actor, "exported", **details, text_columns=export.text_columns)
            if options.segment or options.again:
                files.record_users(export, audience.chunks())
        except BaseException:
            if not connection.in_atomic_block:  # Or else the rollback does it.
                audience.close()
            raise
    return audience


def _form(columns: Sequence[Wanted]) -> dict[str, list[str]]:
    return {"column": [*map(field_of, columns)]}


def _names(columns: Sequence[Wanted]) -> tuple[list[str], list[str]]:
    """Of them all, and of those with text or a hash."""
    return [c.name for c in columns], [*filter(None, map(contact_name, columns))]


def _store(export: Export, audience: PinnedAudience, progress: Progress) -> None:
    from tags.exports import writers  # Late: every command loads this module, and few need pyarrow.

    with files.storing(export, audience.chunks()) as out:
        writers.write(out, export, audience, progress, for_excel=True)


def _refuse_namesakes(columns: Sequence[Wanted]) -> None:
    """A program that reads columns by name would keep one of the two, and not say which."""
    for name, count in Counter(["user_id", *(column.name for column in columns)]).items():
        if count > 1:
            raise Refusal(_("Two columns are named %s. Rename or remove one.") % quoted(name))


def refuse_unfit(audience: PinnedAudience, format: Format) -> None:
    """A bitmap holds only some IDs. The refusal names the formats that hold them all."""
    if format.ids_below is None:
        return
    able, example = list(formats.writable().values()), None
    for text in chain.from_iterable(audience.text_ids()):
        if not _holds(format, text):
            if len(still := [other for other in able if _holds(other, text)]) < len(able):
                able, example = still, text
            if not any(other.is_bitmap for other in able):
                break
    if example is not None:
        cause = _(
            "The %(format)s format holds only plain whole numbers below %(limit)s, and this"
            " audience has the ID %(id)s. Use one of: %(others)s."
        )
        details = {"format": format.name, "limit": f"{format.ids_below:,}", "id": quoted(example)}
        raise Refusal(cause % (details | {"others": ", ".join(other.name for other in able)}))


def _holds(format: Format, text: str) -> bool:
    limit = format.ids_below
    return limit is None or (bool(_WHOLE_NUMBER.fullmatch(text)) and int(text) < limit)


def _unless_repeated(export: Export, query: Query, options: ExportOptions) -> ExportOptions:
    """Raises `Repeated` for a double click. Entrants in a second format are the same users."""
    if not options.dialog:
        return options
    asked = Export.objects.filter(dialog=options.dialog).exclude(state=Export.State.FAILED)
    since, text = options.again.since if options.again else options.since, to_text(query)
    for earlier in asked.filter(since=since).order_by("pk"):
        if not earlier.since and (earlier.query != text or options.mark_sent > earlier.marks):
            continue
        if all(getattr(earlier, f) == getattr(export, f) for f in _CHOSEN):
            raise Repeated(earlier)
        if earlier.since and not options.again:
            if earlier.state == Export.State.WRITING:
                raise Repeated(earlier)
            options = replace(options, segment=None, again=earlier)
    return options


def _describe(export: Export, query: Query, options: ExportOptions) -> None:
    export.at, export.dialog = timezone.now(), options.dialog
    export.title = options.again.title if options.again else str(options.segment or options.title)
    export.segment, export.marks, export.again = options.segment, options.marks(), options.again
    if options.again:
        export.query, export.subjects = options.again.query, options.again.subjects
        export.since = options.again.since
    else:
        export.query, export.subjects = to_text(query), past_queries.subjects_of(query)
        export.since = options.since


def record_page(
    actor: Actor, query: Query, columns: Sequence[Wanted], count: int, *, continued: bool
) -> None:
    """A run of pages read through the API, with the same columns, is one export."""
    asked = {"actor": actor.name, "format": API_PAGES, "query": to_text(query)}
    names, texts = _names(columns)
    run = Export.objects.filter(**asked, at__gt=timezone.now() - timedelta(hours=1))
    run = run.filter(columns=names, text_columns=texts)
    if continued and (latest := run.order_by("pk").last()):
        run.filter(pk=latest.pk).update(count=F("count") + count)
        return
    export = Export(**asked, via=actor.via, count=count, subjects=past_queries.subjects_of(query))
    export.columns, export.text_columns, export.form = names, texts, _form(columns)
    with writing():
        export.save()
        # No count, since each page adds to it.
        audit.record(actor, "ids_read", export=export.pk, text_columns=texts)
