"""Rejected rows as a CSV file: each with its line and reason, and its cells as they were.

A few rows seldom show how the whole file was read, so the header's last cell records that.
`corrections` reads such a file back.
"""

import csv
import re
import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO
from urllib.parse import quote

from django.utils.translation import gettext as _

from tags.imports.kinds.base import Column
from tags.imports.kinds.date import DateColumn
from tags.imports.kinds.number import NumberColumn
from tags.imports.kinds.skip import SkippedColumn
from tags.imports.options import DecimalMark, Options
from tags.imports.report import ColumnReport, Report
from tags.imports.rows import GUARD, Batch, Table

# What a spreadsheet changes by opening and saving it: 007, a long number, 1.200 and a date.
FRAGILE = re.compile(
    r"0\d+|\+\d+|\d{12,40}|-?\d{1,3}[.,]\d{3}|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}( [\d:]+)?", re.ASCII
)
RECORDED = ("tag", "mode", "event", "event_column", "day", "repeats", "blank", "tags")
_FORMULA = re.compile(r"\s*'*[=+\-@]")
_SIGNED = re.compile(r"[+-][0-9]+(\.[0-9]+)?")
_SPREADSHEET_CELL = 32_767  # Characters.


class Rejects:
    def __init__(self, file: TextIO, path: Path) -> None:
        self._file, self._path = file, path
        self._decimal_commas: list[int] = []  # The columns that are read so.

    def _begin(self, names: list[str], separator: str) -> None:
        """Start the file, or start it again."""
        self._file.seek(0)
        self._file.truncate()
        # Quoted throughout, since some spreadsheets split at a semicolon and run what follows.
        self._writer = csv.writer(self._file, delimiter=separator, quoting=csv.QUOTE_ALL)
        self.row(_("line"), _("reason"), names)

    def begin_bitmap(self, options: Options) -> None:
        self._begin(["user_id", "tag", _record({"id_column": "user_id", **_chosen(options)})], ",")

    def begin_table(self, table: Table, report: Report, columns: Sequence[Column]) -> None:
        """Call once it is settled how each column is read."""
        numbers = [column for column in columns if isinstance(column, NumberColumn)]
        marks = _settled(numbers)
        commas = DecimalMark.COMMA in marks
        self._decimal_commas = [column.index for column in numbers if commas]
        separator = ";" if commas or report.separator == ";" else ","
        parts = {column.kind: column.name for column in report.columns}
        choices = {
            "id_column": parts[ColumnReport.ID],
            "date_column": parts.get(ColumnReport.WHEN, ""),
            "decimal": _only(marks),
            "date_order": _only(_settled(c for c in columns if isinstance(c, DateColumn))),
            "semicolons": "yes" * (separator == ";"),
            "header": "no" * (not table.headed),
            "exact": "yes" * table.exact,
            **_chosen(report.options),
        }
        record = _record(choices | _guessed(table, report, columns) | choices)
        if len(record) > _SPREADSHEET_CELL:  # The import leaves tags and attributes of those kinds.
            record = _record(choices)
        self._begin([*(column.name for column in report.columns), record], separator)

    def add(self, batch: Batch, reasons: Mapping[int, str]) -> None:
        rows = sorted(reasons)
        columns = (column.take(rows).to_pylist() for column in batch.columns)
        for row, *cells in zip(rows, *columns, strict=True):
            line = batch.place(row) if batch.sheet else str(batch.lines[row])
            for at in self._decimal_commas:
                if at in batch.fractions and batch.fractions[at][row]:
                    cells[at] = cells[at].replace(".", ",")
            cells += batch.surplus.get(row, [])
            if batch.guarded:
                cells = [re.sub(GUARD, r"\1", cell) if "'" in cell else cell for cell in cells]
            self.row(line, reasons[row], cells)

    def row(self, line: str, reason: str, cells: list[str]) -> None:
        """The reason ends with a copy of the fragile cells, other than one that it complains of."""
        fragile = [
            f"{number}={text}"
            for number, cell in enumerate(cells, 1)
            if line and FRAGILE.fullmatch(text := cell.strip()) and f"“{text}”" not in reason
        ]
        copies = f" [{'&'.join(fragile)}]" if fragile else ""
        self._writer.writerow(map(_as_text, [line, reason + copies, *cells]))

    def publish(self) -> None:
        self._file.close()
        Path(self._file.name).replace(self._path)


def _settled(columns: Iterable[NumberColumn | DateColumn]) -> set[str]:
    return {column.vote.leaders[0] for column in columns if len(column.vote.leaders) == 1}


def _only(ways: set[str]) -> str:
    """Where the columns differ, the corrected file must settle each, or is asked about."""
    return next(iter(ways)) if len(ways) == 1 else ""


def _chosen(options: Options) -> dict[str, str]:
    usual = Options()
    return {
        **{n: getattr(options, n) for n in RECORDED if getattr(options, n) != getattr(usual, n)},
        **{f"columns:{name}": kind for name, kind in options.columns.items()},
        **{f"into:{name}": other for name, other in options.into.items()},
    }


def _guessed(table: Table, report: Report, columns: Sequence[Column]) -> dict[str, str]:
    """The kinds that the file's cells settled. An empty column settled nothing."""
    return {
        f"columns:{column.name}": column.kind
        for column in columns
        if table.names[column.index] and not report.options.is_log
        if column.kind != SkippedColumn.kind or report.columns[column.index].sample
    }


def _record(choices: Mapping[str, str]) -> str:
    """A query string with nothing in it that could separate cells. It begins `headers.RECORD`."""

    def escaped(text: str) -> str:
        return re.sub(r"[^\w:.-]", lambda found: quote(found[0], safe=""), text)

    return "bitsift:" + "&".join(f"{escaped(n)}={escaped(v)}" for n, v in choices.items() if v)


def _as_text(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) and not _SIGNED.fullmatch(cell) else cell


@contextmanager
def writing_to(path: Path | None, encoding: str = "utf-8") -> Iterator[Rejects | None]:
    """The file appears whole, and only once it is published."""
    if path is None:
        yield None
        return
    unfinished = path.with_name(f".rejected-{secrets.token_hex(8)}")
    try:
        with unfinished.open("x", encoding=encoding, newline="") as file:
            yield Rejects(file, path)
    finally:
        unfinished.unlink(missing_ok=True)
