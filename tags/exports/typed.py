"""An export's cells with their types, for a format that keeps them."""

from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from tags.attribute_types.date import DATE
from tags.attribute_types.number import MAX_DIGITS, NUMBER
from tags.bitmaps.planes import DECIMALS
from tags.exports.columns import AMOUNT, COUNT, MASK, Column
from tags.formats.table import Arrays
from tags.models import Kind

# They do not depend on the values, so that tonight's file has the schema of yesterday's.
_TYPES = {
    Kind.TAG: pa.bool_(),
    MASK: pa.int64(),
    COUNT: pa.int64(),
    AMOUNT: pa.decimal128(38, DECIMALS),  # A sum has more digits than any of its numbers.
    NUMBER.name: pa.decimal128(MAX_DIGITS + DECIMALS, DECIMALS),
    DATE.name: pa.date32(),
}


def batches(columns: Sequence[Column], rows: Iterable[Arrays]) -> Iterator[Arrays]:
    """IDs are strings, which no reader rounds. Without rows, one empty batch gives the types."""
    types = [pa.string(), *(_TYPES.get(column.kind, pa.string()) for column in columns)]
    empty = True
    for batch in rows:
        empty = False
        yield [
            pc.equal(cells, "yes") if wanted == pa.bool_() else cells.cast(wanted)
            for cells, wanted in zip(batch, types, strict=True)
        ]
    if empty:
        yield [pa.array([], wanted) for wanted in types]
