"""Parquet files, which are read and written a part of a row group at a time."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.errors import Refusal, TooLarge, quoted
from tags.formats import Format, headers
from tags.formats.source import MAX_EXPANSION, PARQUET_START, Joined, Source
from tags.formats.table import BATCH_CELLS, Arrays, Table

# A few bytes can repeat a value without end, so the values themselves have a limit too.
MAX_DECODED, DECODED_FLOOR = 1000, 1 << 30
_BATCH_ROWS, _BATCH_BYTES = 1 << 17, 32 << 20
_GROUP_BYTES = 32 << 20
_SEARCHED_AT_ONCE = 1 << 20
_SEAM = b"\0PAR1" + PARQUET_START  # The end of one file, and the start of another.
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")
_READING = {
    "buffer_size": 1 << 16,  # Without one, a row group is held whole.
    "pre_buffer": False,
    "coerce_int96_timestamp_unit": "ms",  # Nanoseconds would wrap around at 9999-12-31.
    "page_checksum_verification": True,
}


def _read(source: Source) -> Table:
    with _refusing(source), source.open() as stream:
        _refuse_joined(stream, source)
        file = pq.ParquetFile(stream, **_READING)
        metadata, stored = file.metadata, file.schema_arrow
        headers.check_width(metadata.num_columns)
        _check_footer(stream, metadata)
        _refuse_oversized(metadata, source)
        ranges = _named_ranges(stored, metadata.num_rows)
        instants = {leaf.path for leaf in file.schema if leaf.physical_type == "INT96"}
        fields = [_as_meant(field, field.name, instants) for field in stored]
    schema = pa.schema([*fields, *((name, pa.int64()) for name in ranges)])

    def read() -> Iterator[pa.RecordBatch]:
        done = decoded = 0
        with _refusing(source), source.open() as stream:
            for batch in _batches(stream, metadata):
                batch.validate(full=True)
                decoded += sum(map(_decoded_size, batch.columns))
                if decoded > max(DECODED_FLOOR, MAX_DECODED * source.size):
                    raise _swollen(source, MAX_DECODED)
                rows = np.arange(done, done := done + len(batch))
                indexes = [pa.array(each.start + each.step * rows) for each in ranges.values()]
                yield pa.record_batch([*batch.columns, *indexes], schema)
        if done != metadata.num_rows:
            raise _damaged(source)

    table = Table.from_arrow(schema, read, metadata.num_rows)
    names = [headers.column_name(name, guarded=False) for name in table.names]
    names = ["" if _UNNAMED_INDEX.fullmatch(name) else name for name in names]
    return replace(table, names=names, exact=False)


def _refuse_joined(stream: BinaryIO, source: Source) -> None:
    """After `cat *.parquet`, the last file's footer would be applied to the first one's pages."""
    tail = b""
    while block := stream.read(_SEARCHED_AT_ONCE):
        if _SEAM in (tail := tail[-len(_SEAM) :] + block):
            raise Joined(source.name)


def _as_meant(field: pa.Field, path: str, instants: set[str]) -> pa.Field:
    """Spark's own timestamps are instants, though they do not say so."""
    if (field.metadata or {}).get(b"ARROW:extension:name") == b"pandas.period":
        cause = _(
            "The column %s holds pandas' periods, which are stored as mere counts. Convert it with"
            " to_timestamp() or astype(str)."
        )
        raise Refusal(cause % quoted(path))
    if pa.types.is_struct(field.type):
        inner = [_as_meant(each, f"{path}.{each.name}", instants) for each in field.type]
        return field.with_type(pa.struct(inner))
    return field.with_type(pa.timestamp("ms", "UTC")) if path in instants else field


def _batches(stream: BinaryIO, metadata: pq.FileMetaData) -> Iterator[pa.RecordBatch]:
    file = pq.ParquetFile(stream, metadata=metadata, **_READING)
    strings = [leaf.path for leaf in file.schema if leaf.physical_type == "BYTE_ARRAY"]
    coded = pq.ParquetFile(stream, metadata=metadata, read_dictionary=strings, **_READING)
    for number in range(metadata.num_row_groups):
        if not (rows := (group := metadata.row_group(number)).num_rows):
            continue
        # A group's first row comes with its dictionaries, which show how long a row can get.
        first = islice(coded.iter_batches(1, [number], use_threads=False), 1)
        longest = sum(_longest(column) for batch in first for column in batch.columns)
        values = sum(group.column(at).num_values for at in range(group.num_columns))
        width = max(values // rows, 1)
        size = _BATCH_BYTES // (1 + longest + group.total_byte_size // rows)
        size = max(min(size, _BATCH_ROWS, BATCH_CELLS // width), 1)
        yield from file.iter_batches(size, [number], use_threads=False)


def _longest(column: pa.Array) -> int:
    if pa.types.is_dictionary(column.type):
        return _lengths(column.dictionary).max(initial=0)
    if pa.types.is_struct(column.type):
        return sum(map(_longest, column.flatten()))
    return _longest(column.values) if pa.types.is_nested(column.type) else 0


def _decoded_size(column: pa.Array) -> int:
    if pa.types.is_dictionary(column.type):
        return _lengths(column.dictionary)[column.indices.drop_null().to_numpy()].sum()
    return column.nbytes


def _lengths(values: pa.Array) -> np.ndarray:
    if values.type not in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary()):
        return np.zeros(len(values), np.int64)
    return pc.binary_length(values).fill_null(0).to_numpy().astype(np.int64)


def _named_ranges(schema: pa.Schema, rows: int) -> dict[str, range]:
    """pandas stores an index of evenly spaced IDs as a range in its notes, with no column."""
    ranges = {
        str(index["name"]): range(index["start"], index["stop"], index["step"])
        for index in (schema.pandas_metadata or {}).get("index_columns", ())
        if isinstance(index, dict) and index["name"] not in (None, *schema.names)
    }
    # Other tools keep the notes when they drop rows.
    return {name: numbers for name, numbers in ranges.items() if len(numbers) == rows}


class _Unread(io.RawIOBase):
    """As long as a stream, but it stops whoever begins to read."""

    class Reached(Exception):
        pass

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._stream.seek(offset, whence)

    def read(self, size: int = -1) -> bytes:
        raise self.Reached


def _check_footer(stream: BinaryIO, metadata: pq.FileMetaData) -> None:
    """pyarrow's `group.column` aborts the process if that column's entry is damaged.

    Setting out to read a group decodes the same entries, and raises instead.
    """
    file = pq.ParquetFile(_Unread(stream), metadata=metadata, **_READING)
    for number in range(metadata.num_row_groups):
        with suppress(_Unread.Reached):
            file.read_row_group(number, use_threads=False)


def _refuse_oversized(metadata: pq.FileMetaData, source: Source) -> None:
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    if not metadata.num_columns or any(g.num_columns != metadata.num_columns for g in groups):
        raise _damaged(source)
    if sum(group.num_rows for group in groups) != metadata.num_rows:
        raise _damaged(source)
    chunks = [group.column(at) for group in groups for at in range(group.num_columns)]
    unpacked = sum(chunk.total_uncompressed_size for chunk in chunks)
    if max(unpacked, metadata.num_rows) > source.unpacked_limit:
        raise _swollen(source, MAX_EXPANSION)
    if sum(chunk.num_values for chunk in chunks) > max(DECODED_FLOOR, MAX_DECODED * source.size):
        raise _swollen(source, MAX_DECODED)


@contextmanager
def _refusing(source: Source) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError, AttributeError):
        raise _damaged(source) from None


def _damaged(source: Source) -> Refusal:
    cause = _("The file %s is cut off, damaged, encrypted or not Parquet. Fetch it again.")
    return Refusal(cause % quoted(source.name))


def _swollen(source: Source, times: int) -> TooLarge:
    cause = _("The file %(name)s unpacks to over %(times)s times its size. Save it as CSV.")
    return TooLarge(cause % {"name": quoted(source.name), "times": f"{times:,}"})


def _write(out: BinaryIO, header: Sequence[str], batches: Iterable[Arrays]) -> None:
    tables = (pa.table(list(batch), list(header)) for batch in batches)
    first = next(tables, pa.table([pa.array([], pa.string())] * len(header), list(header)))
    group, size = [first], first.nbytes
    with pq.ParquetWriter(out, first.schema, write_page_checksum=True) as writer:
        for table in tables:
            if (size := size + table.nbytes) > _GROUP_BYTES:
                writer.write_table(pa.concat_tables(group))
                group, size = [], table.nbytes
            group.append(table)
        writer.write_table(pa.concat_tables(group))


PARQUET = Format(
    name="parquet",
    import_label=gettext_lazy("Parquet"),
    recognises=lambda source: source.start.startswith(PARQUET_START) or source.suffix == ".parquet",
    read=_read,
    export_label=gettext_lazy("Parquet"),
    hint=gettext_lazy("Typed columns, for a data warehouse"),
    extension="parquet",
    has_columns=True,
    keeps_types=True,
    write=_write,
)
