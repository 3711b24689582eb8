"""What `verify` checks in rows, tails and keys. `upkeep` compares the rows with their days."""

from collections.abc import Iterator, Mapping
from datetime import date, tzinfo

import numpy as np
from django.utils.translation import gettext as _

from core.database import execute, reading
from core.errors import quoted
from tags.attribute_types import NUMBER, TEXT
from tags.bitmaps import periods, rows
from tags.bitmaps.bits import Bits
from tags.bitmaps.codecs import TAIL_CODEC
from tags.bitmaps.rows import ABSENT, AT, RowBlock, Table
from tags.models import Installation, Kind, Target
from tags.query.program import Source
from tags.store import blobs, chunks, days, occurrence_keys, properties, tail

_SKIPPED_BY_CLOCKS = 2 * 3_600_000  # A time that never was may lie so far into the next day.
_LOOSE_PIECES = (
    "SELECT digest FROM tags_blob piece WHERE codec = %s"
    " AND NOT EXISTS (SELECT 1 FROM tags_chunk WHERE digest = piece.digest)"
    " AND NOT EXISTS (SELECT 1 FROM tags_pin WHERE digest = piece.digest)"
    " AND NOT EXISTS (SELECT 1 FROM tags_blob WHERE base = piece.digest)"
)


def faults() -> Iterator[str]:
    for (digest,) in execute(_LOOSE_PIECES, [TAIL_CODEC]):
        yield _("The occurrences stored as %s belong to no event.") % digest.hex()
    events = set(Target.objects.filter(kind=Kind.EVENT).values_list("pk", flat=True))
    sources = [
        Source(event, periods.ROWS + day)
        for event in sorted(events)
        for day in periods.days_in(periods.ROWS, chunks.parts_of(event))
    ]
    for source in (*sources, *tail.heads()):
        with reading():
            event = Target.objects.filter(pk=source.target, kind=Kind.EVENT).first()
            try:
                found = set(_of_day(event, source))
            except blobs.DamagedChunk:
                found = {_("it cannot be read.")}
        name = quoted(event.name) if event else _("The list %s") % source.target
        place = {"name": name, "day": date.fromordinal(periods.day_of(source.part))}
        for fault in sorted(found):
            yield _("%(name)s on %(day)s: %(fault)s") % (place | {"fault": fault})


def _of_day(event: Target | None, source: Source) -> Iterator[str]:
    day, zone, known = periods.day_of(source.part), days.zone(), properties.known(source.target)
    for (_source, number), ref in chunks.refs_of([source]).items():
        if not event:
            yield _("it belongs to nothing.")
        elif number == tail.NUMBER:
            pieces = (read := tail.read(source, ref.digest)).pieces
            if (len(list(read.entries())), len(pieces)) != ref[1:]:
                yield _("its stored size is wrong.")
            for block in read.blocks.values():
                yield from _of_rows(rows.table_of(block), day, zone, known)
        else:
            [block] = blobs.load([ref])
            yield from _of_block(event, block, day, number)
            yield from _of_rows(rows.table_of(block), day, zone, known)


def _of_block(event: Target, block: Bits, day: int, number: int) -> Iterator[str]:
    if not isinstance(block, RowBlock) or ABSENT in block.columns():
        yield _("it cannot be read.")
    elif day > (event.expired_day or 0) and not occurrence_keys.have_places(
        event.key_space, block, number, day
    ):
        yield _("some keys are not in the index, so a correction could count twice.")


def _of_rows(
    table: Table, day: int, zone: tzinfo, known: Mapping[str, properties.Known]
) -> Iterator[str]:
    times, end = rows.numbers(table, AT), periods.midnight(day + 1, zone) + _SKIPPED_BY_CLOCKS
    astray = ((times < periods.midnight(day, zone) - _SKIPPED_BY_CLOCKS) | (times >= end)).any()
    if astray and not Installation.get().demo:  # Its days are cut before the zone is chosen.
        yield _("some occurrences are of another day.")
    if len(np.unique(rows.identities(table))) < len(table):
        yield _("some occurrences are stored twice.")
    holds = {rows.column_of(key): each.holds for key, each in known.items() if not each.deleted}
    for column in filter(rows.is_property, table.column_names):
        kind = NUMBER if table[column].type == rows.number_type() else TEXT
        if holds.get(column) != kind.name:
            yield _("the event has no such property as %s.") % quoted(column[1:])
