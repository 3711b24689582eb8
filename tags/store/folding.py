"""Folding tails into their events' rows, days and roll-ups. It changes no answer."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from django.db import connection

from core.database import reading, write_if_possible
from tags.bitmaps import periods, rows
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SHIFT
from tags.bitmaps.rows import RowBlock
from tags.query.program import Source
from tags.store import blobs, chunks, occurrence_keys, tail, withdrawals
from tags.store.drafts import NOBODY, Assignment
from tags.store.effects import KEPT_USERS, event_writes
from tags.store.lock import writing
from tags.store.merging import Write
from tags.store.row_merging import Origin, as_absent
from tags.store.tail import Sent, Tail
from tags.store.writer import Writer, staging

# The worker folds every few seconds. Only without it do tails grow to this, and writers fold.
MOST_OCCURRENCES, MOST_PIECES = 50_000, 1000
_STAGE_FROM_CHUNKS = 100


class _Fold(NamedTuple):
    tails: dict[Source, Tail]
    writes: list[Write]


def fold(events: Collection[int] | None = None) -> None:
    """All that was sent before the call. Inside `writing` that leaves these events no tail.

    A write that reads or rewrites an event's parts must call it there first.
    """
    if not connection.in_atomic_block:
        with suppress(blobs.DamagedChunk):  # Another writer was quicker.
            if _fold_ahead(events):
                return
    with writing(ahead=True, savepoint=False):
        if planned := _planned(events):
            _commit(Writer(), planned)


def folded_blocks(event: int) -> Iterator[tuple[int, RowBlock]]:
    """All its blocks of rows, each with its chunk's number. A day is read at a time."""
    with write_if_possible():
        fold([event])
    for day in periods.days_in(periods.ROWS, chunks.parts_of(event)):
        with reading():
            blocks = chunks.bitmap(Source(event, periods.ROWS + day))
        yield from ((n, each) for n, each in blocks.chunks.items() if isinstance(each, RowBlock))


def is_due(heads: Mapping[Source, blobs.Ref]) -> bool:
    sizes, pieces = sum(ref.size for ref in heads.values()), sum(r.span for r in heads.values())
    return sizes > MOST_OCCURRENCES or pieces > MOST_PIECES


def _fold_ahead(events: Collection[int] | None) -> bool:
    """Does most of the work without the lock. False if the tails were folded meanwhile."""
    with reading():
        if not (planned := _planned(events)):
            return True
    large = sum(len(write.users.chunks) for write in planned.writes) >= _STAGE_FROM_CHUNKS
    with staging(large) as writer:
        if large:
            writer.stage(planned.writes)
        with writing(ahead=True):
            return _commit(writer, planned)


def _planned(events: Collection[int] | None) -> _Fold | None:
    tails = {source: tail.read(source, ref.digest) for source, ref in tail.heads(events).items()}
    by_event: dict[int, list[tuple[int, Sent]]] = defaultdict(list)
    for source, each in tails.items():
        by_event[source.target] += [(periods.day_of(source.part), sent) for sent in each]
    writes, users = [], NOBODY
    for event, dated in filter(itemgetter(1), by_event.items()):
        days, sent = zip(*dated, strict=True)
        assignment = Assignment("")
        assignment.add_rows(tail.positions_of(sent), np.array(days), tail.as_table(sent))
        writes += event_writes(event, assignment.parts, Origin.API, traced=False)
        users |= assignment.users
    return _Fold(tails, [*writes, Write.adding(KEPT_USERS, users)]) if tails else None


def _commit(writer: Writer, planned: _Fold) -> bool:
    heads = tail.heads()
    for source, folded in planned.tails.items():
        now = tail.read(source, heads[source].digest).pieces if source in heads else ()
        if folded.pieces[-1].digest not in (piece.digest for piece in now):
            return False
    writer.write(planned.writes)
    for source, folded in planned.tails.items():
        occurrence_keys.note(source.target, periods.day_of(source.part), folded)
        _withdraw(source.target, periods.day_of(source.part), folded.withdrawn)
        tail.shorten(source, heads[source], len(folded.pieces))
    return True


def _withdraw(event: int, day: int, withdrawn: Sequence[Sent]) -> None:
    """Take them out of their blocks, and their users out of the days that they are left without."""
    for near in (day, day - 1, day + 1):  # The demo's days are cut before the time zone is chosen.
        source, absent = Source(event, periods.ROWS + near), {}
        numbers = {each.position >> SHIFT for each in withdrawn}
        for number, block in (chunks.bitmap(source, numbers).chunks if numbers else {}).items():
            found, withdrawn = withdrawals.match(table := rows.table_of(block), number, withdrawn)
            if found.any():
                absent[number] = RowBlock.of_rows(as_absent(table.filter(found)))
        if absent:
            Writer().write([Write.of_rows(source, Bitmap(absent), Origin.UNDO, traced=False)])
