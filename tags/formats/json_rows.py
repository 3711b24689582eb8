"""JSON objects as a table, with a column for each key.

Only the last row settles which columns there are and what each holds. So the file is parsed once,
and its cells wait on disk for the importer's passes.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.utils.translation import gettext as _

from core.errors import Refusal
from core.scratch import Spill
from tags.formats import extended_json, headers, json_stream, typed_cells
from tags.formats.table import (
    BATCH_CELLS,
    LOOSE_CELLS,
    Batch,
    Table,
    mask,
    sample_of,
    with_fraction,
)

Object = dict[str, Any]

# A year beside a day and a month, such as 2024-03-01T09:30, 1.3.2024 or Mar 1, 2024.
_DATE_LIKE = (
    r"^\s*(\d{4}[-/.年]\d\d?[-/.月]\d\d?"
    r"|(\d\d?[-/. ](\d\d?|\pL{3,9}\.?)|\pL{3,9}\.? \d\d?,?)[-/. ]\d{4})(\D|$)"
)
_DATES, _RECORDS = "dates", "records"  # Counted beside the types of a column's values.
_TYPES = {bool: pa.bool_(), bytes: pa.float64(), str: pa.string()}
# A number's point is a decimal point, however the strings in its column are spelled.
_CELLS = pa.struct([("text", pa.string()), ("is_fraction", pa.bool_())])


class _Part(NamedTuple):
    """Where some rows are in the spill. Their columns are their lines, and `_CELLS` by name."""

    offset: int
    size: int
    names: list[str]
    share: float


class Spool:
    """Takes objects, and then is their table."""

    def __init__(self) -> None:
        self._spill = Spill.lasting()
        self._parts: list[_Part] = []
        self._held: dict[str, Counter[Any]] = {}  # By column, how many values of each type.

    def add(self, rows: Sequence[Object], lines: Sequence[int], share: float) -> None:
        try:
            columns = self._columns(rows)
            if columns is None:
                for half in (slice(len(rows) // 2), slice(len(rows) // 2, None)):
                    self.add(rows[half], lines[half], share)
            else:
                self.add_columns(columns, lines, share)
        except RecursionError:
            raise typed_cells.too_deep() from None

    def add_columns(self, columns: dict[str, list], lines: Sequence[int], share: float) -> None:
        cells = [self._cells(name, values, lines) for name, values in columns.items()]
        headers.check_width(len(self._held))
        batch = pa.record_batch([pa.array(lines, pa.int64()), *cells], [""] * (1 + len(cells)))
        data = batch.serialize()
        self._parts.append(_Part(self._spill.put(data), len(data), list(columns), share))

    def table(self, *, typed: bool = True) -> Table:
        # A key that is null in some rows and an object in the others is no column of its own.
        parents = {name.rpartition(".")[0] for name in self._held if "." in name}
        keys = [name for name, held in self._held.items() if held or name not in parents] or [""]
        types = [_type_of(self._held.get(key, Counter())) for key in keys]

        def batches() -> Iterator[Batch]:
            for lines, columns, share in self._read(keys):
                texts = [column.field("text") for column in columns]
                fractions = dict(enumerate(mask(each.field("is_fraction")) for each in columns))
                yield Batch(texts, lines, share, fractions=fractions, typed=typed)

        names = [headers.column_name(key, guarded=False) for key in keys]
        return Table(names, any(names), sample_of(batches()), batches, types=types if typed else ())

    def _read(self, keys: list[str]) -> Iterator[tuple[np.ndarray, list[pa.Array], float]]:
        size = BATCH_CELLS // len(keys)
        for part in self._parts:
            schema = pa.schema([("", pa.int64()), *[("", _CELLS)] * len(part.names)])
            data = pa.py_buffer(self._spill.get(part.offset, part.size))
            whole = pa.ipc.read_record_batch(data, schema)
            for start in range(0, len(whole), size):
                lines, *cells = whole.slice(start, size).columns
                found = dict(zip(part.names, cells, strict=True))
                blank = pa.repeat(pa.scalar(("", False), _CELLS), len(lines))
                yield lines.to_numpy(), [found.get(key, blank) for key in keys], part.share

    def _columns(self, rows: Sequence[Object]) -> dict[str, list] | None:
        """None if these rows have too many different keys to be held at once."""
        columns: dict[str, list] = {}
        for name, values in _flattened(rows, "", 1):
            if name in columns:  # Written both as "a.b" and as "a": {"b": …}.
                pairs = list(zip(columns[name], values, strict=True))
                if any(None not in pair for pair in pairs):
                    raise json_stream.repeated_key(name)
                values = [other if one is None else one for one, other in pairs]
            columns[name] = values
            headers.check_width(len(columns))
            if len(columns) * len(rows) > 2 * LOOSE_CELLS:
                return None
        return columns

    def _cells(self, name: str, values: list, lines: Sequence[int]) -> pa.Array:
        held: Counter[Any] = Counter(map(type, values))
        del held[type(None)]
        numbers = np.zeros(len(values), bool)
        if held[bytes]:
            numbers[:] = [type(value) is bytes for value in values]
        if held[list]:
            held[_RECORDS] = sum(type(v) is list and not _are_names(v) for v in values)
        if held[list] or held[bool]:
            values = [_spelled(value) for value in values]
        try:
            name.encode()
            cells = pa.array(values, pa.string()).fill_null("")
        except UnicodeEncodeError:
            broken = (n for n, v in zip(lines, values, strict=True) if _is_broken(name, v))
            cause = _("On line %s: A string has half of a \\u surrogate pair. Correct it.")
            raise Refusal(cause % next(broken, lines[0])) from None
        if held[str]:
            held[str] -= values.count("")
            held[_DATES] = pc.match_substring_regex(cells, _DATE_LIKE).true_count
        self._held[name] = self._held.get(name, Counter()) + held
        fractions = numbers & with_fraction(cells) if held[bytes] else numbers
        return pa.StructArray.from_arrays([cells, pa.array(fractions)], fields=list(_CELLS))


def _flattened(rows: Sequence[Object], prefix: str, depth: int) -> Iterator[tuple[str, list]]:
    if depth > typed_cells.MAX_DEPTH:
        raise typed_cells.too_deep()
    for key in dict.fromkeys(chain.from_iterable(rows)):
        values = [row.get(key) for row in rows]
        if dict in set(map(type, values)):
            values = list(map(extended_json.unwrapped, values))
        if dict in set(map(type, values)):
            inner = [value if type(value) is dict else {} for value in values]
            yield from _flattened(inner, f"{prefix}{key}.", depth + 1)
            values = [None if type(value) is dict else value for value in values]
            if values.count(None) == len(values):
                continue
        yield prefix + key, values


def _type_of(held: Counter[Any]) -> pa.DataType | None:
    """None leaves it to be guessed: JSON has no type for dates, and a column may mix types."""
    if held[list]:
        return pa.list_(pa.struct([])) if held[_RECORDS] else typed_cells.NAMES
    found = [arrow for python, arrow in _TYPES.items() if held[python]]
    return found[0] if len(found) == 1 and 2 * held[_DATES] <= held[str] else None


def _are_names(items: list) -> bool:
    return all(item is None or type(item) in (str, bytes) for item in items)


def _spelled(value: Any) -> Any:
    if type(value) is list:
        return typed_cells.listed([plain(item, 3) for item in value if item is not None])
    return "true" if value is True else "false" if value is False else value


def plain(value: Any, depth: int = 1) -> Any:
    """With its numbers as strings."""
    if type(value) not in (list, dict):
        return value.decode() if type(value) is bytes else value
    if depth > typed_cells.MAX_DEPTH:
        raise typed_cells.too_deep()
    if type(value) is list:
        return [plain(item, depth + 1) for item in value]
    return {key: plain(item, depth + 1) for key, item in value.items()}


def _is_broken(name: str, value: Any) -> bool:
    return value is not None and any("\ud800" <= char <= "\udfff" for char in f"{name}{value}")
