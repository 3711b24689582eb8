"""Typed values as cells: each has one plain spelling, which the importer reads back exactly."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.utils.translation import gettext as _

from core.errors import Refusal, TooLarge, quoted

MAX_DEPTH = 20  # Of objects and lists within one another.
NAMES = pa.list_(pa.string())  # The type of a column of lists that could name tags.
UNTYPED = {b"bitsift": b"untyped"}  # A field with this metadata is judged as in a text file.
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_BINARY = (pa.binary(), pa.large_binary(), pa.binary_view())
_dumps = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str).encode


def too_deep() -> TooLarge:
    cause = _("Objects or lists are nested over %s levels deep. Flatten them.")
    return TooLarge(cause % MAX_DEPTH)


def columns(
    names: Iterable[str], arrays: Iterable[pa.Array], depth: int = 1
) -> Iterator[tuple[str, pa.Array]]:
    """One that holds records gives a column for each of their fields, such as `address.city`."""
    if depth > MAX_DEPTH:
        raise too_deep()
    for name, values in zip(names, arrays, strict=True):
        if pa.types.is_struct(values.type):
            inner = (f"{name}.{field.name}" for field in values.type)
            yield from columns(inner, values.flatten(), depth + 1)
        else:
            yield name, values


def type_of(stored: pa.DataType) -> pa.DataType:
    """What a column of this type holds, however it is stored."""
    if pa.types.is_dictionary(stored):
        return type_of(stored.value_type)
    if stored == pa.uuid() or pa.types.is_time(stored):
        return pa.string()
    if isinstance(stored, pa.BaseExtensionType):
        return type_of(stored.storage_type)
    if pa.types.is_duration(stored):
        return pa.float64()
    if stored in _BINARY or pa.types.is_fixed_size_binary(stored):
        return pa.binary()
    if pa.types.is_nested(stored) and stored.num_fields == 1:
        item = type_of(stored.field(0).type)
        named = item in (pa.string(), pa.null()) or pa.types.is_integer(item)
        return NAMES if named else stored
    return pa.string() if stored in (pa.large_string(), pa.string_view()) else stored


def is_opaque(held: pa.DataType | None) -> bool:
    """Whether its cells are lists or bytes, and so are no attribute's values unless asked for."""
    return held is not None and (pa.types.is_nested(held) or held == pa.binary())


def spelled(values: pa.Array, name: str) -> pa.Array:
    try:
        cells = _spelled(values).fill_null("")
        cells.validate(full=True)  # A damaged file's strings may not be UTF-8.
    except (pa.ArrowException, ValueError, OverflowError):
        cause = _("The column %(name)s has a value that is no valid %(type)s. Correct it.")
        raise Refusal(cause % {"name": quoted(name), "type": values.type}) from None
    return cells


def listed(items: Any) -> str:
    """A list as JSON, which a column of tags reads."""
    return _dumps(items)


def _spelled(values: pa.Array) -> pa.Array:
    stored = values.type
    if pa.types.is_dictionary(stored):
        return _spelled(values.dictionary_decode())
    if stored == pa.uuid():
        return _each(values, str)
    if isinstance(stored, pa.BaseExtensionType):
        return _spelled(values.storage)
    if type_of(stored) == NAMES:
        return _each(values, lambda items: listed([str(i) for i in items if i is not None]))
    if pa.types.is_nested(stored):
        return _each(values, listed)
    if pa.types.is_fixed_size_binary(stored):
        return _each(values, bytes.hex)
    if stored in _BINARY:
        return _each(values, _text_or_hex)
    if pa.types.is_duration(stored):
        return _floats(pc.divide(values.cast("int64").cast("f8", False), _PER_SECOND[stored.unit]))
    if pa.types.is_floating(stored):
        return _floats(values)
    if pa.types.is_decimal(stored):  # A warehouse may keep IDs so.
        return pc.replace_substring_regex(values.cast(pa.string()), r"\.0+$|^(0)E-\d+$", r"\1")
    if pa.types.is_timestamp(stored) and stored.tz:
        values = values.cast(pa.timestamp(stored.unit, "UTC"))
    return values.cast(pa.string())


def _each(values: pa.Array, spell: Callable[[Any], str]) -> pa.Array:
    return pa.array([None if v is None else spell(v) for v in values.to_pylist()], pa.string())


def _text_or_hex(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.hex()


def _floats(values: pa.Array) -> pa.Array:
    """A whole number is written as one, since pandas keeps IDs as floats once one is missing.

    Where a float no longer holds every whole number it gets an exponent, which no new ID may have.
    """
    numbers = values.to_numpy(zero_copy_only=False)
    with np.errstate(invalid="ignore"):
        exact = np.abs(numbers) < 2.0 ** (np.finfo(numbers.dtype).nmant + 1)
        whole = exact & (numbers == np.trunc(numbers))
    integers = pa.array(np.where(whole, numbers, 0).astype(np.int64)).cast(pa.string())
    cells = pc.if_else(whole, integers, values.cast(pa.string()))
    if (rounded := ~exact & np.isfinite(numbers)).any():
        texts = [np.format_float_scientific(number, trim="-") for number in numbers[rounded]]
        cells = pc.replace_with_mask(cells, rounded, pa.array(texts, pa.string()))
    return pc.if_else(np.isnan(numbers), "", cells)
