"""Adding occurrences to Bitsift's own events, and taking them out. Neither has a change record."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from tags.bitmaps import periods, rows
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SHIFT
from tags.bitmaps.planes import DECIMALS
from tags.bitmaps.rows import AT, USER, RowBlock
from tags.models import Kind
from tags.query.program import Source
from tags.store import chunks, days, folding, names, own_events, tail
from tags.store.lock import assert_writing
from tags.store.merging import Write
from tags.store.row_merging import Origin, as_absent
from tags.store.tail import Sent
from tags.store.writer import Writer

ByDay = Mapping[int, Sequence[Sent]]
_Wanted = Counter[Hashable]


def add(name: str, by_day: ByDay) -> None:
    """Their users must exist."""
    event, heads = own_events.ensure()[name], tail.heads()
    for day, sent in by_day.items():
        source = tail.source_of(event, day)
        heads[source] = tail.append(source, heads.get(source), sent)
    days.note_arrival([event])
    if folding.is_due(heads):
        folding.fold()


def remove(name: str, by_day: ByDay) -> None:
    """For each of these, one that equals it."""
    assert_writing()
    event = own_events.ensure()[name]
    for day, sent in by_day.items():
        wanted = Counter(map(_identity, sent))
        users = Bitmap.of(tail.positions_of(sent))
        # The demo's are cut into days before the time zone is chosen.
        for near in (day, day - 1, day + 1):
            if wanted.total():
                _from_tail(event, near, wanted)
            if wanted.total():
                _from_rows(Source(event, periods.ROWS + near), users, wanted)


def count(name: str) -> int:
    """Call while `reading`."""
    if (event := names.find_targets(Kind.EVENT, [name]).get(name)) is None:
        return 0
    found = sum(head.size for head in tail.heads([event]).values())
    for day in periods.days_in(periods.ROWS, chunks.parts_of(event)):
        blocks = chunks.bitmap(Source(event, periods.ROWS + day)).chunks.values()
        found += sum(block.count for block in blocks if isinstance(block, RowBlock))
    return found


def _identity(sent: Sent) -> Hashable:
    return sent.position, sent.at, frozenset(sent.properties.items())


def _take(wanted: _Wanted, candidates: Iterable[Sent]) -> list[bool]:
    taken = []
    for identity in map(_identity, candidates):
        taken.append(found := wanted[identity] > 0)
        if found:
            wanted[identity] -= 1
    return taken


def _from_tail(event: int, day: int, wanted: _Wanted) -> None:
    if head := tail.heads([event]).get(source := tail.source_of(event, day)):
        every = list(tail.read(source, head.digest))
        if any(taken := _take(wanted, every)):
            tail.replace(source, head, [s for s, t in zip(every, taken, strict=True) if not t])


def _from_rows(source: Source, users: Bitmap, wanted: _Wanted) -> None:
    absent = {}
    for number, block in chunks.bitmap(source, users.chunks).chunks.items():
        theirs = rows.table_of(block & users.chunk(number))
        if any(taken := _take(wanted, _as_sent(number, theirs))):
            absent[number] = RowBlock.of_rows(as_absent(theirs.filter(np.array(taken))))
    if absent:
        Writer().write([Write.of_rows(source, Bitmap(absent), Origin.UNDO, traced=False)])


def _as_sent(number: int, table: rows.Table) -> Iterator[Sent]:
    for row in table.to_pylist():
        properties = {
            column[1:]: value if isinstance(value, str) else int(value.scaleb(DECIMALS))
            for column, value in row.items()
            if rows.is_property(column) and value is not None
        }
        yield Sent(number << SHIFT | row[USER], row[AT], True, None, properties)
