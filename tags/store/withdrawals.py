"""Finding the folded rows that a tail takes away. Only `bitsift_gift` has such."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from tags.bitmaps import rows
from tags.bitmaps.bits import SHIFT, SPAN
from tags.bitmaps.planes import DECIMALS
from tags.bitmaps.rows import AT, USER, Flags, Table
from tags.store import tail
from tags.store.tail import Sent


def without(table: Table, number: int, withdrawn: Sequence[Sent]) -> Table:
    """The rows of a block of this chunk that stay."""
    return table.filter(~match(table, number, withdrawn)[0]) if withdrawn else table


def match(table: Table, number: int, withdrawn: Sequence[Sent]) -> tuple[Flags, list[Sent]]:
    """Which rows are withdrawn, and the withdrawals that are left."""
    offsets = tail.positions_of(withdrawn) % SPAN
    found, wanted = (
        np.isin(rows.numbers(table, USER), offsets),
        Counter(s.identity for s in withdrawn),
    )
    found[found] = tail.take(wanted, _as_sent(number, table.filter(found)))
    return found, list(compress(withdrawn, tail.take(wanted, withdrawn)))


def _as_sent(number: int, table: Table) -> Iterator[Sent]:
    for row in table.to_pylist():
        properties = {
            column[1:]: value if isinstance(value, str) else int(value.scaleb(DECIMALS))
            for column, value in row.items()
            if rows.is_property(column) and value is not None
        }
        yield Sent(number << SHIFT | row[USER], row[AT], True, None, properties)
