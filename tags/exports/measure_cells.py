"""A measure's cells for some users of one chunk. Import it late: it loads pyarrow."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tags.attribute_types import NUMBER
from tags.attribute_types.base import Cells, Texts
from tags.bitmaps.bits import Bits, Integers
from tags.bitmaps.planes import UNIT, Numbers
from tags.query.measuring import Measured
from tags.query.occurrence_sources import Kind


def of(kind: Kind, measured: Measured, users: Bits, offsets: Integers) -> Cells:
    """`offsets` are those of `users`. Whoever is not measured has 0, or no value."""
    found = measured.take(users.holds(measured.users))

    def cells(run: slice | Integers) -> Texts:
        wanted = offsets[run]
        some = found.take(np.arange(*found.users.searchsorted([wanted[0], wanted[-1] + 1])))
        values = pa.array(some.numbers.astype(np.int64)) if kind.counts else _decimals(some)
        places = pc.index_in(pa.array(wanted), pa.array(some.users.astype(np.int64)))
        values = values.take(places)
        return values.fill_null(pa.scalar(0).cast(values.type)) if kind.none_is_zero else values

    return cells


def _decimals(found: Measured) -> Texts:
    """An average is rounded to nine decimals, with halves away from zero."""
    numbers: NDArray = found.numbers
    huge = numbers.dtype == object
    sizes = abs(numbers) if huge else abs(numbers.astype(np.int64)).view(np.uint64)
    if found.divisors is not None:
        divisors = found.divisors.astype(sizes.dtype)
        sizes = sizes // divisors + (sizes % divisors * 2 >= divisors).astype(sizes.dtype)
    negative = (numbers < 0) & (sizes > 0)
    if huge:
        return pa.array(map(NUMBER.show, np.where(negative, -sizes, sizes)), pa.string())
    whole, fraction = (each.astype(np.int64) for each in np.divmod(sizes, UNIT))
    return NUMBER.show_all(Numbers(negative, whole, fraction))
