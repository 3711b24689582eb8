"""A PostgreSQL query's answer through COPY, which is many times quicker than rows in Python."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import psycopg
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tags.formats import typed_cells

_FIRST_BYTES, _BYTES_AT_ONCE = 1 << 16, 8 << 20
_DECIMALS = 18  # More are cut, since only nine are kept.
_ITEM = re.compile(r'"((?:[^"\\]|\\.)*)"|([^{},"]+)', re.DOTALL)  # Of an array.
_TYPES = {
    **dict.fromkeys(["int2", "int4", "int8", "oid"], pa.int64()),
    **dict.fromkeys(["float4", "float8"], pa.float64()),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
}


def answer(connection: psycopg.Connection, sql: str) -> tuple[list[str], Iterator[list[pa.Array]]]:
    """Its columns' names, and batches of those columns."""
    connection.execute("SET LOCAL DateStyle = ISO; SET LOCAL TimeZone = UTC")
    # Only a single query can be declared, so what is then put into COPY is one.
    with connection.cursor("columns") as cursor:
        described = cursor.execute(sql.encode()).description or []
    types = [re.sub(r"\(.*\)", "", each.type_display) for each in described]
    return [each.name for each in described], _batches(connection, sql, types)


def _batches(connection: Any, sql: str, types: list[str]) -> Iterator[list[pa.Array]]:
    """It asks libpq for the rows that have arrived. `Copy.read` takes longer than importing one."""
    rows, limit, libpq = bytearray(), _FIRST_BYTES, connection.pgconn
    with connection.cursor().copy(f"COPY ({sql}) TO STDOUT (FORMAT csv, ENCODING 'UTF8')") as copy:
        while row := copy.read():  # This one waits.
            rows += row
            while (arrived := libpq.get_copy_data(1))[0] > 0:
                rows += arrived[1]
            if arrived[0] < 0:
                _conclude(libpq)
                break
            if len(rows) > limit:
                yield _parsed(bytes(rows), types)
                rows, limit = bytearray(), _BYTES_AT_ONCE
    if rows:
        yield _parsed(bytes(rows), types)


def _conclude(libpq: Any) -> None:
    """The rows also end where the query fails."""
    while result := libpq.get_result():
        if result.status != psycopg.pq.ExecStatus.COMMAND_OK:
            raise psycopg.OperationalError(result.get_error_message())


def _parsed(rows: bytes, types: list[str]) -> list[pa.Array]:
    names = list(map(str, range(len(types))))
    table = pyarrow.csv.read_csv(
        pa.py_buffer(rows),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(rows) + 1),
        pyarrow.csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    return [
        _typed(each.combine_chunks(), kind) for each, kind in zip(table.columns, types, strict=True)
    ]


def _typed(texts: pa.Array, kind: str) -> pa.Array:
    """Whatever has no type here, or does not fit its own, such as `infinity`, stays text."""
    with suppress(pa.ArrowInvalid, ValueError):
        if kind == "bool":
            return pc.equal(texts, "t")
        if kind == "numeric":
            return _decimals(pc.if_else(pc.equal(texts, "NaN"), None, texts))
        if kind.endswith("[]"):
            return pa.array(map(_items, texts.to_pylist()), typed_cells.NAMES)
        return texts.cast(_TYPES.get(kind, pa.string()))
    return texts


def _decimals(texts: pa.Array) -> pa.Array:
    lengths, points = pc.binary_length(texts), pc.find_substring(texts, ".")
    whole = pc.if_else(pc.less(points, 0), lengths, points)
    scale = max((pc.max(pc.subtract(lengths, whole)).as_py() or 0) - 1, 0)
    if scale > _DECIMALS:
        scale, texts = (
            _DECIMALS,
            pc.replace_substring_regex(texts, rf"(\.\d{{{_DECIMALS}}})\d+", r"\1"),
        )
    return texts.cast(pa.decimal128((pc.max(whole).as_py() or 1) + scale, scale))


def _items(array: str | None) -> list[str] | None:
    if array is None:
        return None
    found = _ITEM.findall(array)
    return [re.sub(r"\\(.)", r"\1", quoted) or bare for quoted, bare in found if bare != "NULL"]
