"""The text of a column's cells, worked out for many users at once."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tags.bitmaps import planes
from tags.bitmaps.bits import Bits
from tags.exports.columns import MASK, Column
from tags.models import Holds
from tags.query.program import ALL_USERS
from tags.store import blobs, chunks

Cells = Callable[[slice], pa.Array]  # For a run of one chunk's users.


def cells(column: Column, hold: int, number: int, audience: Bits) -> Cells:
    refs = chunks.manifest([ALL_USERS, *column.sources], [number], hold)[number][1:]
    held = ((index, blobs.load([ref])[0]) for index, ref in enumerate(refs) if ref)
    if column.kind in (Holds.NUMBER, Holds.DATE):
        parts = {column.places[index][1]: bits for index, bits in held}
        return _measures(column.kind, parts, audience)
    if column.kind == MASK:
        masks = np.zeros(audience.span, np.min_scalar_type(2 ** len(refs) - 1))
        for index, bits in held:
            masks[(bits & audience).offsets()] |= 1 << index
        masks = masks[audience.offsets()]
        return lambda run: pa.array(masks[run])
    return _labels(column, held, audience)


def _labels(column: Column, held: Iterator[tuple[int, Bits]], audience: Bits) -> Cells:
    labels = pa.array(column.labels, pa.string())
    codes = np.zeros(audience.span, np.min_scalar_type(len(labels)))
    for index, bits in held:
        codes[(bits & audience).offsets()] = index + 1
    codes = codes[audience.offsets()]
    return lambda run: labels.take(codes[run])


def _measures(holds: str, parts: dict[int, Bits], audience: Bits) -> Cells:
    if not parts:
        return lambda run: pa.nulls(len(range(len(audience))[run]), pa.string())
    offsets = audience.offsets()
    numbers, present = planes.join(parts, offsets), parts[0].holds(offsets)
    spelled = _dates if holds == Holds.DATE else _decimals
    return lambda run: pc.if_else(present[run], spelled(numbers.take(run)), None)


def _dates(numbers: planes.Numbers) -> pa.Array:
    days = np.where(numbers.negative, -numbers.whole, numbers.whole).astype(np.int32)
    return pa.array(days, pa.date32()).cast(pa.string())


def _decimals(numbers: planes.Numbers) -> pa.Array:
    whole, fraction = (pa.array(n).cast(pa.string()) for n in (numbers.whole, numbers.fraction))
    decimals = pc.binary_join_element_wise(".", pc.ascii_lpad(fraction, planes.DECIMALS, "0"), "")
    sign = pc.if_else(numbers.negative, "-", "")
    return pc.binary_join_element_wise(sign, whole, pc.ascii_rtrim(decimals, "0."), "")
