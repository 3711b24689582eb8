"""A table of text cells, whichever kind of file it came from."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.utils.translation import gettext as _
from numpy.typing import NDArray

from core.errors import TooLarge
from tags.bitmaps.bits import Integers
from tags.bitmaps.valued import buffers
from tags.formats import typed_cells
from tags.formats.source import Findings
from tags.store.match_keys import BLANKS, FORMULA

Mask = NDArray[np.bool_]
Arrays = Sequence[pa.Array]  # Some rows to be written, as one array for each column.
Types = Sequence[pa.DataType | None]  # What each column holds. None leaves it to be guessed.
# The quote that CSV export puts before a cell that a spreadsheet would run as a formula.
GUARD = r"^'([' \t\r\n]*[=+\-@])"
BREAK = re.compile(r"(?<!\s)\s*[\t\n\r]\s*")  # From a run's start only, or it is quadratic.
MAX_CELL = 131_072  # Characters. The `csv` module reads no longer one.
MAX_NAMES = 100_000  # Tags in one file.
HEAD_ROWS = 100  # How many rows are looked at to find the header, and kept as a sample.
BATCH_CELLS = 2_000_000  # How many a typed file gives at a time.
LOOSE_CELLS = 500_000  # How many cells to hold as Python objects at a time.
# By byte: whether a cell that begins or ends with it may need tidying.
_DOUBTFUL = np.array([n > 127 or chr(n).isspace() or chr(n) in "='`" for n in range(256)])


class Fraction(str):
    """A workbook's numeric cell that has a decimal point."""

    __slots__ = ()


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell.strip() for cell in self.cells if cell.strip()]


def filled_cells(rows: Iterable[Row], at: int) -> list[str]:
    """The cells of one column that are not blank, trimmed."""
    return [cell for row in rows if at < len(row.cells) and (cell := row.cells[at].strip())]


class Cells:
    """A column as its distinct values, trimmed, and for each row the number of its value."""

    def __init__(self, column: pa.Array, *, guarded: bool = False, unwrap: bool = False) -> None:
        encoded = column.dictionary_encode()
        self.readings: dict[str, Any] = {}  # What a column made of them, if it may need it again.
        self.codes: NDArray[np.int32] = encoded.indices.to_numpy()
        self.distinct = tidied(encoded.dictionary, guarded=guarded, unwrap=unwrap)

    @cached_property
    def values(self) -> list[str]:
        return [value.strip() for value in self.distinct.to_pylist()]

    def of_rows(self, rows: Integers | slice) -> tuple["Cells", Integers | slice]:
        """The cells of some rows, and which of the distinct values those are."""
        if isinstance(rows, slice):
            return self, rows
        some = copy(self)
        used, codes = np.unique(self.codes[rows].astype(np.int64), return_inverse=True)
        some.codes = codes.astype(np.int32)
        some.distinct, some.readings = self.distinct.take(used), {}
        return some, used


def tidied(cells: pa.Array, *, guarded: bool, unwrap: bool) -> pa.Array:
    """Trimmed, and without what a spreadsheet or an export has put around them."""
    first, last = end_bytes(cells)
    if not (_DOUBTFUL[first].any() or _DOUBTFUL[last].any()):
        return cells
    cells = pc.utf8_trim_whitespace(cells)
    if unwrap:
        cells = unwrapped(cells)
    if guarded and (quoted_rows := mask(pc.starts_with(cells, "'"))).any():
        bare = pc.replace_substring_regex(cells.filter(quoted_rows), GUARD, r"\1")
        cells = pc.replace_with_mask(cells, quoted_rows, bare)
    return cells


def end_bytes(cells: pa.Array) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """The first and the last byte of each, or zero if it is empty. They rule out most quickly."""
    edges, data = buffers(cells)
    octets, filled = np.frombuffer(data + b"\0", np.uint8), np.diff(edges) > 0
    return octets.take(edges[:-1]) * filled, octets.take(edges[1:] - 1) * filled


def unwrapped(cells: pa.Array) -> pa.Array:
    """Without invisible ends, and what keeps a spreadsheet from converting them: ="5", or `5."""
    if not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        cells = pc.utf8_trim(cells, BLANKS)
    if pc.any(pc.starts_with(cells, '="')).as_py():
        cells = without_formulas(cells)
    if pc.any(pc.starts_with(cells, "`")).as_py() and (
        pc.all(pc.match_substring_regex(cells, "^(`[^`]*)?$")).as_py()
    ):
        cells = pc.utf8_slice_codeunits(cells, 1)
    return cells


def without_formulas(cells: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(cells, f'{FORMULA}|^=""$', r"\1")


@dataclass
class Batch:
    """Consecutive rows, with the line on which each begins."""

    columns: list[pa.Array]
    lines: Integers
    share: float  # Of the file, read so far.
    guarded: bool = False  # Its cells may begin with `GUARD`.
    sheet: str = ""  # Only for the sheets that continue the first.
    surplus: dict[int, list[str]] = field(default_factory=dict)  # Cells past the header, by row.
    fractions: dict[int, Mask] = field(default_factory=dict)  # Which cells are `Fraction`s.
    typed: bool = False  # Its cells were typed values, so no spreadsheet has wrapped them.
    _cells: dict[int, Cells] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        for column in self.columns:
            if column.nbytes > MAX_CELL and pc.max(pc.binary_length(column)).as_py() > MAX_CELL:
                row = pc.index(pc.greater(pc.utf8_length(column), MAX_CELL), True).as_py()
                if row >= 0:
                    raise cell_too_long(self.place(row))

    @classmethod
    def of(cls, rows: Sequence[Row], width: int, share: float, **fields: Any) -> "Batch":
        """Short rows end in blank cells."""
        surplus = {}
        for index, (line, cells) in enumerate(rows):
            if len(cells) < width:
                cells.extend([""] * (width - len(cells)))
            elif len(cells) > width and Row(line, cells[width:]).filled:
                surplus[index] = cells[width:]
        columns = [pa.array([row.cells[at] for row in rows], pa.string()) for at in range(width)]
        lines = np.array([row.line for row in rows], np.int64)
        fractions = {
            at: np.array([type(row.cells[at]) is Fraction for row in rows]) for at in range(width)
        }
        return cls(columns, lines, share, surplus=surplus, fractions=fractions, **fields)

    @classmethod
    def of_typed(
        cls, columns: list[pa.Array], types: Types, lines: Integers, share: float
    ) -> "Batch":
        fractions = {
            at: with_fraction(columns[at])
            for at, type in enumerate(types)
            if type is not None and (pa.types.is_floating(type) or pa.types.is_decimal(type))
        }
        return cls(columns, lines, share, fractions=fractions, typed=True)

    def __len__(self) -> int:
        return len(self.lines)

    def cells(self, column: int) -> Cells:
        if column not in self._cells:
            cells = Cells(self.columns[column], guarded=self.guarded, unwrap=not self.typed)
            self._cells[column] = cells
        return self._cells[column]

    def texts(self, column: int) -> pa.Array:
        """Each row's value, as `cells` would read it. For a column in which few repeat."""
        return tidied(self.columns[column], guarded=self.guarded, unwrap=not self.typed)

    def number_cells(self, column: int) -> Cells:
        """A workbook's own numbers get an exponent, with which no mark stands for thousands."""
        if column not in self.fractions or not self.fractions[column].any():
            return self.cells(column)
        marked = pc.binary_join_element_wise(self.columns[column], "E+0", "")
        cells = pc.if_else(self.fractions[column], marked, self.columns[column])
        return Cells(cells, guarded=self.guarded, unwrap=True)

    def text(self, column: int, row: int) -> str:
        return self.columns[column][row].as_py().strip()

    def filled_rows(self) -> Mask:
        filled = np.zeros(len(self), np.bool_)
        filled[list(self.surplus)] = True
        for column in self.columns:
            filled |= mask(pc.not_equal(pc.utf8_trim_whitespace(column), ""))
        return filled

    def without(self, rows: list[int]) -> "Batch":
        return self.only(np.isin(np.arange(len(self)), rows, invert=True))

    def replaced(self, column: int, cells: pa.Array) -> "Batch":
        return replace(self, columns=[*self.columns[:column], cells, *self.columns[column + 1 :]])

    def blanked(self, column: int, rows: Mask) -> "Batch":
        """With nothing in these rows of one column."""
        batch = self.replaced(column, pc.if_else(rows, "", self.columns[column]))
        fractions = {at: flags & ~rows for at, flags in self.fractions.items() if at == column}
        return replace(batch, fractions=self.fractions | fractions)

    def only(self, rows: Mask) -> "Batch":
        numbers = np.cumsum(rows) - 1
        surplus = {int(numbers[row]): cell for row, cell in self.surplus.items() if rows[row]}
        columns = [column.filter(rows) for column in self.columns]
        fractions = {at: flags[rows] for at, flags in self.fractions.items()}
        return replace(
            self, columns=columns, lines=self.lines[rows], surplus=surplus, fractions=fractions
        )

    def place(self, row: int) -> str:
        return place(int(self.lines[row]), self.sheet)


def place(line: int, sheet: str) -> str:
    if sheet:
        return _("line %(line)s of the sheet %(sheet)s") % {"line": line, "sheet": sheet}
    return _("line %s") % line


def cell_too_long(where: str) -> TooLarge:
    cause = _("On %(place)s: A cell has over %(limit)s characters. Shorten it.")
    return TooLarge(cause % {"place": where, "limit": f"{MAX_CELL:,}"})


@dataclass
class Table:
    names: list[str]  # Empty for a column that the header leaves unnamed.
    headed: bool
    sample: list[Row]
    batches: Callable[[], Iterator[Batch]]  # Each call reads the file again.
    exact: bool = False  # Its IDs are to be taken as written, however odd.
    record: dict[str, str] | None = None  # Of rejected rows: how their original was read.
    merged: Collection[int] = ()  # The columns in which some cell fills several rows.
    types: Types = ()  # Each column's, if the file says. Text files do not.
    findings: Findings = field(default_factory=Findings)  # Its source's. The importer sets it.

    @classmethod
    def from_arrow(
        cls, schema: pa.Schema, read: Callable[[], Iterable[pa.RecordBatch]], rows: int = 0
    ) -> "Table":
        """Typed values, each in its one plain spelling. `rows`, if known, measures progress."""

        empty = [pa.nulls(0, type) for type in schema.types]
        names, arrays = zip(*typed_cells.columns(schema.names, empty), strict=True)
        untyped = {each.name for each in schema if each.metadata == typed_cells.UNTYPED}
        pairs = zip(names, arrays, strict=True)
        types = [None if name in untyped else typed_cells.type_of(a.type) for name, a in pairs]

        def batches() -> Iterator[Batch]:
            done = 0
            for typed in filter(len, read()):
                flat = typed_cells.columns(schema.names, typed.columns)
                columns = [typed_cells.spelled(values, name) for name, values in flat]
                lines = np.arange(done, done := done + len(typed)) + 1
                yield Batch.of_typed(columns, types, lines, min(done / rows, 1) if rows else 0)

        return cls(list(names), True, sample_of(batches()), batches, exact=True, types=types)


def with_fraction(numbers: pa.Array) -> Mask:
    return mask(pc.match_substring_regex(numbers, r"\.\d+$"))


def sample_of(batches: Iterator[Batch]) -> list[Row]:
    def rows(batch: Batch) -> Iterator[Row]:
        cells = zip(*(column[:HEAD_ROWS].to_pylist() for column in batch.columns), strict=True)
        return map(Row, batch.lines[:HEAD_ROWS].tolist(), map(list, cells))

    return list(islice(chain.from_iterable(map(rows, batches)), HEAD_ROWS))


def mask(flags: pa.Array) -> Mask:
    return flags.to_numpy(zero_copy_only=False)
