"""Occurrences of one chunk's users as columns, and filters on them. Import it late: for pyarrow."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import lru_cache, reduce
from itertools import accumulate
from operator import and_, or_, xor
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tags.bitmaps import rows
from tags.bitmaps.bitmap import runs
from tags.bitmaps.bits import Integers
from tags.bitmaps.planes import UNIT
from tags.bitmaps.rows import AT, TIMED, USER, Flags
from tags.query import occurrence_sources as sources
from tags.query import text_keys
from tags.query.occurrence_sources import Filter, Moments, Selection
from tags.query.tree import Joiner, TextTest

DAY = "day"
_KINDS = {USER: np.int32, AT: np.int64, TIMED: np.bool_}
_JOINS = {Joiner.AND: and_, Joiner.OR: or_, Joiner.XOR: xor}
_BYTES_AN_OBJECT = 48
CENT = np.int64(UNIT // 100)
_FEW_KEYS = 256  # Their places fit a byte.


class Column(NamedTuple):
    """A number is in billionths, and a Python integer where 64 bits would not hold them all."""

    values: NDArray  # Of a text, its place in `keys`, maybe as a byte. A missing number is 0.
    filled: Flags | None = None  # None if all are.
    keys: pa.Array | None = None  # Of the texts. One may come several times.
    # Only in a piece:
    in_cents: bool = False  # Prices so take half the memory.
    raw: bytes = b""  # Its values' memory. Bytes give up Python's lock once for a whole join.
    form: str = ""  # Columns of one form are joined by joining those.
    by_key: Mapping[str, bytes] | None = None  # Of few keys: the rows of each, as 32-bit numbers.

    @classmethod
    def of(cls, stored: pa.Array) -> "Column":
        read = cls._decoded(stored)
        if read.values.dtype == object:
            return read
        if pa.types.is_decimal(stored.type):
            cents = (read.values // CENT).astype(np.int32)
            if np.array_equal(cents * CENT, read.values):
                read = read._replace(values=cents, in_cents=True)
        elif read.keys and len(read.keys) <= _FEW_KEYS:
            read = read._replace(by_key=read._indexed(read.keys.to_pylist()))
        raw, kind = read.values.tobytes(), read.values.dtype
        form = f"{kind} {id(read.keys)}" if read.filled is None else ""
        return read._replace(values=np.frombuffer(raw, kind), raw=raw, form=form)

    @classmethod
    def _decoded(cls, stored: pa.Array) -> "Column":
        filled = stored.is_valid().to_numpy(zero_copy_only=False) if stored.null_count else None
        if pa.types.is_decimal(stored.type):
            return cls(_billionths(stored, filled), filled)
        if pa.types.is_string(stored.type) or pa.types.is_dictionary(stored.type):
            coded = stored.dictionary_encode()
            places, keys = np.array(coded.indices.fill_null(0)), text_keys.keys(coded.dictionary)
            if not 0 < len(keys) <= _FEW_KEYS:
                return cls(places, filled, keys)
            order = pc.sort_indices(keys).to_numpy()
            shared = _shared(tuple(keys.take(order).to_pylist()))
            return cls(order.argsort().astype(np.uint8).take(places), filled, shared)
        return cls(np.array(stored))

    def _indexed(self, keys: list[str]) -> dict[str, bytes]:
        which = np.flatnonzero(self.flags).astype(np.int32)
        labels = np.array([bisect_left(keys, key) for key in keys], np.uint8)[self.values[which]]
        order = labels.argsort(kind="stable")
        return {keys[label]: which[order[run]].tobytes() for label, run in runs(labels[order])}

    @property
    def nbytes(self) -> int:
        index = sum(len(each) + 3 * _BYTES_AN_OBJECT for each in (self.by_key or {}).values())
        objects = _BYTES_AN_OBJECT * len(self.values) if self.values.dtype == object else 0
        return 500 + objects + index + sum(each.nbytes for each in self[:3] if each is not None)

    @property
    def flags(self) -> Flags:
        return np.ones(len(self.values), np.bool_) if self.filled is None else self.filled

    def take(self, which: NDArray | slice) -> "Column":
        filled = None if self.filled is None else self.filled[which]
        return Column(self.values[which], filled, self.keys, self.in_cents)

    def widened(self) -> "Column":
        return Column(self.values * CENT, self.filled) if self.in_cents else self


@lru_cache(maxsize=256)
def _shared(keys: tuple[str, ...]) -> pa.Array:
    """Most days have the same few values. With one array of those, their columns simply join."""
    return pa.array(keys, pa.string())


def _billionths(decimals: pa.Array, filled: Flags | None) -> NDArray:
    words = np.frombuffer(decimals.buffers()[1], np.int64)[2 * decimals.offset :]
    low, high = words[: 2 * len(decimals)].reshape(-1, 2).T * (1 if filled is None else filled)
    if np.array_equal(high, low >> 63):
        return low
    return (high.astype(object) << 64) + low.astype(np.uint64).astype(object)


class Piece(NamedTuple):
    """Of one day, in order of user and time. It lacks the properties that none of them has."""

    day: int
    columns: Mapping[str, Column]

    @property
    def users(self) -> NDArray:
        return self.columns[USER].values

    def of_user(self, offset: int) -> "Piece":
        run = slice(*self.users.searchsorted(np.array([offset, offset + 1], np.int32)))
        return Piece(self.day, {name: each.take(run) for name, each in self.columns.items()})


class Occurrences:
    """Those of some pieces, or just the ones `kept`. A column is put together when it is used."""

    def __init__(self, pieces: Sequence[Piece]) -> None:
        self._pieces, self._whole = pieces, dict[str, Column]()
        self._kept: Integers | None = None
        self._columns: dict[str, Column] = {}

    def __len__(self) -> int:
        return len(self[USER])

    def __getitem__(self, name: str) -> NDArray:
        return self._column(name).values

    def property(self, key: str) -> Column:
        return self._column(rows.column_of(key)).widened()

    def cents(self, key: str) -> NDArray[np.int32] | None:
        """Of a number property, if those hold it exactly."""
        column = self._column(rows.column_of(key))
        return column.values if column.in_cents else None

    def having(self, key: str, text: str) -> "Occurrences | None":
        """Those with that key of a text, if every piece has an index to find them by."""
        name = rows.column_of(key)
        indexes = [p.columns[name].by_key if name in p.columns else {} for p in self._pieces]
        if self._kept is not None or None in indexes:
            return None
        found = [index.get(text, b"") if index else b"" for index in indexes]
        sizes = np.array([len(piece.users) for piece in self._pieces], np.int64)
        starts = (sizes.cumsum() - sizes).repeat([len(each) // 4 for each in found])
        return self._only(starts + np.frombuffer(b"".join(found), np.int32))

    def where(self, flags: Flags) -> "Occurrences":
        return self._only(np.flatnonzero(flags))

    def _only(self, kept: Integers) -> "Occurrences":
        fewer = copy(self)
        fewer._kept, fewer._columns = kept if self._kept is None else self._kept.take(kept), {}
        return fewer

    def _column(self, name: str) -> Column:
        if name not in self._whole:
            self._whole[name] = _joined(self._pieces, name)
        if name not in self._columns:
            whole, kept = self._whole[name], self._kept
            self._columns[name] = whole if kept is None else whole.take(kept)
        return self._columns[name]


def _joined(pieces: Sequence[Piece], name: str) -> Column:
    if name == DAY:
        days = np.array([piece.day for piece in pieces], np.int32)
        return Column(days.repeat([len(piece.users) for piece in pieces]))
    parts = [piece.columns.get(name) or _lacking(len(piece.users)) for piece in pieces]
    if len({part.form for part in parts}) == 1 and (first := parts[0]).form:
        joined = np.frombuffer(b"".join([part.raw for part in parts]), first.values.dtype)
        return Column(joined, None, first.keys, first.in_cents)
    values = [part.widened().values for part in parts] or [np.empty(0, _KINDS.get(name, np.int32))]
    keys = {id(part.keys): part.keys for part in parts if part.keys}
    joined = np.concatenate(values)
    if not keys and joined.dtype == np.uint8:  # No piece has it.
        joined = joined.astype(np.int64)
    if len(keys) > 1:
        starts = dict(zip(keys, accumulate(map(len, keys.values()), initial=0), strict=False))
        shifts = np.array([starts.get(id(part.keys), 0) for part in parts], np.int32)
        joined = joined + shifts.repeat(list(map(len, values)))
    whole = all(part.filled is None for part in parts)
    filled = None if whole else np.concatenate([part.flags for part in parts])
    return Column(joined, filled, pa.concat_arrays(list(keys.values())) if keys else None)


def _lacking(count: int) -> Column:
    return Column(np.zeros(count, np.uint8), np.zeros(count, np.bool_))


def columns_for(selection: Selection, more: Iterable[str] = ()) -> list[str]:
    """What the pieces must have for `selected`, and these besides."""
    properties = map(rows.column_of, _properties(selection.filter))
    return list({USER, *more, *properties, *([AT] if selection.moments else [])})


def _properties(passing: Filter | None) -> Iterator[str]:
    match passing:
        case sources.Not(inner):
            yield from _properties(inner)
        case sources.Joined(_, filters):
            yield from (key for each in filters for key in _properties(each))
        case None:
            pass
        case _:
            yield passing.property


def selected(selection: Selection, pieces: Sequence[Piece], now: int) -> Occurrences:
    """`pieces` are those of its days."""
    found = Occurrences(pieces)
    if selection.moments:
        found = found.where(inside(selection.moments, found[AT], now))
    return _narrowed(found, selection.filter) if selection.filter else found


def _narrowed(found: Occurrences, passing: Filter) -> Occurrences:
    if isinstance(passing, sources.Joined) and passing.joiner is Joiner.AND:
        return reduce(_narrowed, sorted(passing.filters, key=lambda f: not _one_text(f)), found)
    if (named := _one_text(passing)) and (fewer := found.having(*named)) is not None:
        return fewer
    return found.where(_passing(passing, found))


def _one_text(passing: Filter) -> tuple[str, str] | None:
    match passing:
        case sources.TextPasses(key, TextTest.IS, [text]):
            return key, text
    return None


def inside(moments: Moments, at: Integers, now: int) -> Flags:
    first = None if moments.after is None else now - moments.after + 1
    return between(at, first, None if moments.until is None else now - moments.until)


def between(numbers: NDArray, low: Any, high: Any) -> Flags:
    """The ends are included, and None is no end."""
    flags = np.ones(len(numbers), np.bool_) if low is None else numbers >= low
    return flags if high is None else flags & (numbers <= high)


def _passing(passing: Filter, found: Occurrences) -> Flags:
    match passing:
        case sources.Not(inner):
            return ~_passing(inner, found)
        case sources.Joined(joiner, filters):
            start = np.full(len(found), joiner is Joiner.AND)
            return reduce(_JOINS[joiner], (_passing(each, found) for each in filters), start)
    column = found.property(passing.property)
    match passing:
        case sources.NumberBetween(_, low, high):
            flags = between(column.values, low, high)
        case sources.NumberAmong(_, numbers):
            flags = _among(column.values, numbers)
        case sources.TextPasses(_, test, keys) if column.keys is not None:
            flags = _passing_keys(column.keys, test, keys).take(column.values)
        case _:
            return column.flags
    return flags if column.filled is None else flags & column.filled


def _among(values: NDArray, numbers: Sequence[int]) -> Flags:
    if values.dtype == object:
        return np.fromiter(map(set(numbers).__contains__, values), np.bool_, len(values))
    return np.isin(values, np.array([n for n in numbers if -(2**63) <= n < 2**63], np.int64))


def _passing_keys(keys: pa.Array, test: TextTest, wanted: Sequence[str]) -> Flags:
    if test is TextTest.IS:
        return pc.is_in(keys, pa.array(wanted, pa.string())).to_numpy(zero_copy_only=False)
    return text_keys.passing(pa.chunked_array([keys]), test, *wanted)
