"""Adding occurrences to Bitsift's own events, and withdrawing them. It leaves no change record."""

from collections.abc import Mapping, Sequence

from tags.bitmaps import periods
from tags.bitmaps.rows import RowBlock
from tags.models import Kind
from tags.query.program import Source
from tags.store import chunks, days, folding, names, own_events, tail
from tags.store.tail import Sent


def add(name: str, by_day: Mapping[int, Sequence[Sent]]) -> None:
    """Their users must exist."""
    event, heads = own_events.ensure()[name], tail.heads()
    for day, sent in by_day.items():
        source = tail.source_of(event, day)
        heads[source] = tail.append(source, heads.get(source), sent)
    days.note_arrival([event])
    if folding.is_due(heads):
        folding.fold()


def count(name: str) -> int:
    """Call while `reading`."""
    if (event := names.find_targets(Kind.EVENT, [name]).get(name)) is None:
        return 0
    tails = [tail.read(source, head.digest) for source, head in tail.heads([event]).items()]
    found = sum(len(each.positions) - len(each.withdrawn) for each in tails)
    for day in periods.days_in(periods.ROWS, chunks.parts_of(event)):
        blocks = chunks.bitmap(Source(event, periods.ROWS + day)).chunks.values()
        found += sum(block.count for block in blocks if isinstance(block, RowBlock))
    return found
