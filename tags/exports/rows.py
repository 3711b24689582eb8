"""A pinned audience as rows, in the order of its IDs."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from tempfile import TemporaryFile

import pyarrow as pa
from django.conf import settings

from core import threads
from tags.bitmaps.bitmap import positions_of
from tags.bitmaps.bits import Bits, Integers
from tags.exports import cells, merging
from tags.exports.pinned_audience import PinnedAudience
from tags.formats.table import Arrays
from tags.store import ids


def everyone(audience: PinnedAudience) -> Iterator[Arrays]:
    """Batches of rows, as arrays: the IDs (integers or strings), then each column's cells."""
    direct, others = (
        ((number, bits, positions_of(number, bits)) for number, bits in chunks)
        for chunks in (audience.direct(), audience.others())
    )
    integers = merging.merged([_in_position_order(audience, direct), scattered(audience)])
    return chain(integers, _in_position_order(audience, others, ids.ids_at))


def scattered(audience: PinnedAudience) -> Iterator[Arrays]:
    """Its integer IDs that are not their own position, sorted in a file without a name."""
    if audience.id_planes:
        with TemporaryFile(dir=settings.DATA_DIR) as file:
            batches = _in_position_order(audience, audience.scattered())
            yield from merging.ascending(file, batches, audience.count)


def _in_position_order(
    audience: PinnedAudience,
    users: Iterable[tuple[int, Bits, Integers]],
    ids_of: Callable[[Integers], Integers | list[str]] = lambda numbers: numbers,
) -> Iterator[Arrays]:
    """`users` has each chunk's number, its users, and for each the number that gives their ID."""
    return threads.in_order(
        partial(_beside, ids_of(numbers[run]), make)
        for number, bits, numbers in users
        for run, make in cells.in_batches(audience.columns, number, bits, audience.hold)
    )


def _beside(user_ids: Integers | list[str], make: Callable[[], Arrays]) -> Arrays:
    return [pa.array(user_ids), *make()]
