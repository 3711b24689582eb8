"""A block of rows: the occurrences of one event, on one day, of the users of one chunk.

Its values are an Arrow table, in order of user and time:

    user    the offset in the chunk
    at      milliseconds since 1970, in UTC. For a bare day, its local midnight.
    timed   whether it came with a time of day
    key     null without one
    copy    0 with a key. It tells equal rows without one apart: 1, 2 and so on for those of logs,
            and -1, -2 for those of the API.
    absent  only in a write or its record: this row must not be there
    leans   only in a record: the key of the stored row that stood in for this one
    .NAME   a property, by its key: text, or a decimal with nine places

A column that is null in every row is left out.
"""

import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tags.bitmaps.bitmap import runs, stable_order
from tags.bitmaps.bits import NONE, SHIFT, SPAN, Bits, Integers
from tags.bitmaps.planes import DECIMALS, UNIT, Numbers
from tags.bitmaps.valued import Array, ValuedBits

Table = Any  # Of Arrow.
Flags = NDArray[np.bool_]

USER, AT, TIMED, KEY, COPY, ABSENT = "user", "at", "timed", "key", "copy", "absent"
LEANS = "leans"
_PROPERTY = "."
_COUNT = struct.Struct("<I")
_DIGITS = 38  # Room for the sum of any number of them.
_DAY_BITS = 20


class RowBlock(ValuedBits):
    """As a set it is their users, so `block - users` has no row of those."""

    codec = "rows"

    @classmethod
    def of_rows(cls, table: Table) -> Bits:
        """In any order."""
        if not len(table):
            return NONE
        users, times = numbers(table, USER), numbers(table, AT)
        steps = np.diff(users)
        if ((steps < 0) | ((steps == 0) & (np.diff(times) < 0))).any():
            order = _in_order(users, times)
            table, users = table.take(order), users[order]
        return cls.holding(users[_starts(users)], table)

    @property
    def count(self) -> int:
        """Of rows."""
        return _COUNT.unpack_from(self.packed())[0]

    def columns(self) -> list[str]:
        return self._reader(self.packed()).schema.names

    def read(self, names: Iterable[str]) -> Table:
        """Its users and those of these columns that it has. Properties' texts come coded."""
        wanted = {USER, *names}
        return self._read(self.packed(), [n for n, c in enumerate(self.columns()) if c in wanted])

    def _pack(self, values: Table) -> bytes:
        import pyarrow as pa

        columns = {}
        for name in sorted(values.column_names):
            if (column := values[name].combine_chunks()).null_count < len(column):
                coded = is_property(name) and pa.types.is_string(column.type)
                columns[name] = column.dictionary_encode() if coded else column
        # The set says who the users are, so it is enough to know where the next one begins.
        batch = pa.record_batch(columns | {USER: pa.array(_starts(numbers(values, USER)))})
        sink = pa.BufferOutputStream()
        options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
        with pa.ipc.new_stream(sink, batch.schema, options=options) as writer:
            writer.write(batch)
        return _COUNT.pack(len(values)) + sink.getvalue().to_pybytes()

    def _unpack(self, packed: bytes) -> Table:
        import pyarrow as pa

        table = self._read(packed, None)
        return pa.table(
            {
                name: column.cast(pa.string()) if pa.types.is_dictionary(column.type) else column
                for name, column in zip(table.column_names, table.columns, strict=True)
            }
        )

    def _read(self, packed: bytes, fields: list[int] | None) -> Table:
        table = self._reader(packed, fields).read_all()
        users = self.offsets().astype(np.int32)[np.cumsum(numbers(table, USER)) - 1]
        return with_column(table, USER, users)

    @staticmethod
    def _reader(packed: bytes, fields: list[int] | None = None) -> Any:
        import pyarrow as pa

        options = pa.ipc.IpcReadOptions(use_threads=False, included_fields=fields)
        return pa.ipc.open_stream(pa.py_buffer(packed)[_COUNT.size :], options=options)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RowBlock) and self.to_bytes() == other.to_bytes()

    def __or__(self, other: Bits) -> Bits:
        """The rows of both."""
        if not other:
            return self
        if not isinstance(other, RowBlock):
            raise TypeError(other)
        return self.of_rows(joined([self.values(), other.values()]))

    def _only(self, kept: Bits) -> Bits:
        if len(kept) in (0, len(self)):
            return self if kept else NONE
        table = self.values()
        return self.holding(kept.offsets(), table.filter(kept.holds(numbers(table, USER))))

    def compact(self) -> Self:
        """The same, packed once and for all."""
        packed = self.packed()
        return type(self)(self.sparse, lambda: packed)


def column_of(key: str) -> str:
    return _PROPERTY + key


def is_property(column: str) -> bool:
    return column.startswith(_PROPERTY)


def number_type() -> Any:
    import pyarrow as pa

    return pa.decimal128(_DIGITS, DECIMALS)


def decimals(given: Numbers, missing: Flags | None = None) -> Array:
    """As a number property's column."""
    import pyarrow as pa

    # Billionths have up to 90 bits, so the whole part is multiplied in two halves.
    low = (given.whole & 0xFFFF_FFFF) * UNIT + given.fraction
    high = (given.whole >> 32) * UNIT + (low >> 32)
    words = np.stack([high << 32 | low & 0xFFFF_FFFF, high >> 32], axis=1)
    minus = words[given.negative]
    words[given.negative] = np.stack([-minus[:, 0], ~minus[:, 1] + (minus[:, 0] == 0)], axis=1)
    valid = None if missing is None else pa.array(~missing).buffers()[1]
    return pa.Array.from_buffers(number_type(), len(words), [valid, pa.py_buffer(words)])


def new_table(
    at: Integers, timed: Flags, keys: Array | None = None, properties: Mapping[str, Array] = {}
) -> Table:
    """Rows for `blocks`. `properties` has, by key, arrays of strings or of `decimals`."""
    import pyarrow as pa

    columns = {AT: pa.array(at, pa.int64()), TIMED: pa.array(timed, pa.bool_())}
    columns |= {} if keys is None else {KEY: keys}
    return pa.table(columns | {column_of(key): values for key, values in properties.items()})


def blocks(positions: Integers, days: Integers, table: Table) -> Iterator[tuple[int, int, Bits]]:
    """A `new_table` cut up. Each block comes with its chunk's number and its day."""
    places, offsets = positions >> SHIFT << _DAY_BITS | days, positions & (SPAN - 1)
    order, at = stable_order(places), numbers(table, AT)
    table = without_column(table, USER).combine_chunks()
    for place, run in runs(places[order]):
        own = order[run]
        own = own[_in_order(offsets[own], at[own])]
        users = offsets[own]
        rows = with_column(table.take(own), USER, users.astype(np.int32))
        rows = with_column(rows, COPY, _copies(rows, users, at[own]))
        block = RowBlock.holding(users[_starts(users)], rows)
        yield place >> _DAY_BITS, place & (1 << _DAY_BITS) - 1, block


def _in_order(users: NDArray, times: Integers) -> Integers:
    since = times - times.min()
    return stable_order(users * (since.max() + 1) + since)


def _copies(table: Table, users: NDArray, times: Integers) -> NDArray[np.int32]:
    """The table is in order, so rows can be equal only to those at the same time."""
    keyless = ~keyed(table)
    copies = keyless.astype(np.int32)
    tied = (users[1:] == users[:-1]) & (times[1:] == times[:-1])
    if (
        tied.any()
        and (doubtful := keyless & (np.append(tied, False) | np.append(False, tied))).any()
    ):
        copies[doubtful] = ordinals(contents(table.filter(doubtful)))
    return copies


def table_of(block: Bits) -> Table:
    """Of a block or of `NONE`."""
    import pyarrow as pa

    if isinstance(block, RowBlock):
        return block.values()
    kinds = {USER: pa.int32(), AT: pa.int64(), TIMED: pa.bool_(), COPY: pa.int32()}
    return pa.schema(kinds.items()).empty_table()


def joined(tables: Sequence[Table]) -> Table:
    import pyarrow as pa

    return pa.concat_tables(tables, promote_options="default")


def numbers(table: Table, name: str) -> NDArray:
    """Of a column without nulls."""
    return table[name].to_numpy()


def with_column(table: Table, name: str, values: NDArray) -> Table:
    import pyarrow as pa

    return without_column(table, name).append_column(name, pa.array(values))


def without_column(table: Table, name: str) -> Table:
    return table.drop_columns([name]) if name in table.column_names else table


def filled(table: Table, name: str) -> Flags:
    if name in table.column_names:
        return table[name].is_valid().to_numpy()
    return np.zeros(len(table), np.bool_)


def keyed(table: Table) -> Flags:
    return filled(table, KEY)


def contents(table: Table) -> Integers:
    """A label for each row, which is the same for rows with one user, time and properties."""
    return labels(table, [USER, AT, *filter(is_property, table.column_names)])


def identities(table: Table) -> Integers:
    """A label for each row, which is the same for a row and any that would take its place."""
    has_key = keyed(table)
    found = np.empty(len(table), np.int64)
    if has_key.any():
        found[has_key] = -1 - labels(table.filter(has_key), [USER, KEY])
    if not has_key.all():
        names = [USER, AT, COPY, *filter(is_property, table.column_names)]
        found[~has_key] = labels(table.filter(~has_key), names)
    return found


def labels(table: Table, names: Iterable[str]) -> Integers:
    """From 0 up, and the same for rows that agree in these columns."""
    import pyarrow as pa

    def renumbered(given: Integers) -> Integers:
        return pa.array(given).dictionary_encode().indices.to_numpy().astype(np.int64)

    found, bound = np.zeros(len(table), np.int64), 1
    for name in names:
        coded = table[name].combine_chunks().dictionary_encode("encode")
        if (bound * len(coded.dictionary)).bit_length() > 62:
            found, bound = renumbered(found), len(table)
        found = found * len(coded.dictionary) + coded.indices.to_numpy()
        bound *= len(coded.dictionary)
    return renumbered(found)


def ordinals(given: Integers) -> Integers:
    """For each label, the how-manieth of its value it is, from 1."""
    order = np.argsort(given, kind="stable")
    found = np.empty(len(given), np.int64)
    found[order] = np.arange(1, len(given) + 1) - given[order].searchsorted(given[order])
    return found


def _starts(users: NDArray) -> Flags:
    starts = np.ones(len(users), np.bool_)
    np.not_equal(users[1:], users[:-1], out=starts[1:])
    return starts
