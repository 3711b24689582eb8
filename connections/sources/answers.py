"""A query's answer as a Parquet file, which is imported like any other.

It is fetched whole before the import takes its turn, so a slow database keeps no import waiting.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from django.utils.translation import gettext as _

from connections.models import Source
from connections.sources import cursors
from connections.sources.saved import options_of
from connections.systems import registry
from connections.systems.database import Database
from core.errors import Refusal, quoted
from tags.formats import typed_cells
from tags.formats.typed_cells import UNTYPED
from tags.imports.options import Repeats
from tags.query.names import name_key

_DIGITS = 38
_ISO_DATE = r"^(\d{4}-\d\d-\d\d([T ]\d\d:\d\d\S*)?)?$"


@dataclass
class Answer:
    path: Path
    names: list[str]
    position: cursors.Position | None
    rows: int = 0
    types: list[set[pa.DataType]] = field(default_factory=list)  # Those of each column's batches.
    typed: set[str] = field(default_factory=set)  # The columns whose type says what they are.


def fetch(
    source: Source,
    position: cursors.Position | None,
    folder: Path,
    going_on: Callable[[Answer], bool] = lambda answer: True,
) -> Answer:
    database: Database = registry.opened(source.connection)
    cursor = spelled(source.cursor, source.columns) or source.cursor
    least, ordered = (
        cursors.least(position, source.margin),
        options_of(source).repeats == Repeats.LAST,
    )
    asked = database.query(source.sql, 60 * source.minutes, cursor, least, ordered=ordered)
    with asked as (names, batches), pa.OSFile(str(pieces := folder / "pieces"), "wb") as out:
        answer = Answer(folder / "answer.parquet", names, position, 0, [set() for _name in names])
        _check(names, source)
        for columns in batches:
            if source.cursor:
                values = columns[names.index(spelled(source.cursor, names))]
                answer.position = cursors.advanced(answer.position, values)
            batch = pa.record_batch(list(map(_array, columns)), names)
            with pa.ipc.new_stream(out, batch.schema) as writer:
                writer.write(batch)
            for types, array in zip(answer.types, batch.columns, strict=True):
                types.add(array.type)
            for name in {*names} - answer.typed:
                if not _may_stand_in(batch[name], has_booleans=database.has_booleans):
                    answer.typed.add(name)
            answer.rows += len(batch)
            if not going_on(answer):
                break
    schema = pa.schema(
        pa.field(name, _common(types), metadata=None if name in answer.typed else UNTYPED)
        for name, types in zip(names, answer.types, strict=True)
    )
    with pq.ParquetWriter(
        answer.path, schema, use_dictionary=False, write_statistics=False
    ) as file:
        for batch in _read(pieces):
            file.write_batch(pa.record_batch(list(map(_cast, batch.columns, schema)), schema))
    pieces.unlink()
    return answer


def spelled(name: str, names: Sequence[str]) -> str:
    return next((each for each in names if name_key(each) == name_key(name)), "")


def refuse_missing(wanted: Sequence[str], names: Sequence[str]) -> None:
    if missing := [name for name in wanted if name and not spelled(name, names)]:
        cause = _(
            "The column %s is missing. If it was renamed, give it its old name again, in a query"
            " with AS. If it is gone for good, have the source read everything again."
        )
        raise Refusal(cause % quoted(missing[0]))


def _check(names: list[str], source: Source) -> None:
    refuse_missing(source.columns, names)
    if source.cursor and not spelled(source.cursor, names):
        raise Refusal(_("The query has no column %s, which is its cursor.") % quoted(source.cursor))
    if twice := [name for at, name in enumerate(names) if name in names[:at]]:
        raise Refusal(
            _("The query has two columns named %s. Rename one with AS.") % quoted(twice[0])
        )


def _array(values: Sequence[Any]) -> pa.Array:
    """A driver gives Python's own types, and SQLite any of them in one column."""
    if isinstance(values, pa.Array):
        return values
    first = next((value for value in values if value is not None), None)
    try:
        if not isinstance(first, dict | list):
            return pa.array(values)
        if isinstance(first, list):
            return pa.array(values, typed_cells.NAMES)
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        pass
    return pa.array([None if value is None else _text(value) for value in values], pa.string())


def _may_stand_in(values: pa.Array, *, has_booleans: bool) -> bool:
    """SQLite keeps dates as text, and it and MySQL keep yes and no as 1 and 0."""
    if values.type == pa.string():
        return pc.all(pc.match_substring_regex(values, _ISO_DATE), min_count=0).as_py()
    if values.type == pa.int64() and not has_booleans:
        return pc.all(pc.is_in(values.drop_null(), pa.array([0, 1])), min_count=0).as_py()
    return values.type == pa.null()


def _text(value: Any) -> str:
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, default=str)
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def _common(types: set[pa.DataType]) -> pa.DataType:
    types = types - {pa.null()}
    if len(types) <= 1:
        return next(iter(types), pa.null())
    if all(map(pa.types.is_timestamp, types)) and all(each.tz for each in types):
        return pa.timestamp("us", "UTC")
    if all(map(pa.types.is_decimal, types)):
        scale = max(each.scale for each in types)
        if max(each.precision - each.scale for each in types) + scale <= _DIGITS:
            return pa.decimal128(_DIGITS, scale)
    return pa.float64() if types == {pa.int64(), pa.float64()} else pa.string()


def _cast(array: pa.Array, to: pa.Field) -> pa.Array:
    if array.type == to.type or array.type == pa.null() or to.type != pa.string():
        try:
            return array.cast(to.type)
        except pa.ArrowInvalid:
            cause = _(
                "The column %s mixes fractions and very large whole numbers. Cast it to text."
            )
            raise Refusal(cause % quoted(to.name)) from None
    return typed_cells.spelled(array, to.name)


def _read(pieces: Path) -> Iterator[pa.RecordBatch]:
    with pa.OSFile(str(pieces)) as file:
        while file.tell() < file.size():
            yield from pa.ipc.open_stream(file)
