"""Workbooks. XLSX, XLS and ODS are read, and XLSX is written."""

import json
import subprocess
import sys
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from itertools import islice
from typing import Any, BinaryIO

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from core import scratch
from core.database import batches
from core.errors import Refusal, TooLarge, listing, quoted
from tags.formats import Format, headers, workbook_formatting, workbook_probe
from tags.formats.source import MAX_EXPANSION, OLE, ZIP, HiddenRows, NoRows, Problem, Remedy, Source
from tags.formats.table import HEAD_ROWS, LOOSE_CELLS, Arrays, Batch, Fraction, Row, Table, place
from tags.query.names import name_key

SHEET_ROWS = 1_048_576
MAX_CELLS = 100_000_000  # Calamine's own limit.
_SIXTEEN_DIGITS, _EXACT = 1e15, 2.0**53  # Up to the second, a float holds every whole number.
# Loading one may take so many times the file's size in memory, or the floor if that is more.
MAX_IN_MEMORY, MEMORY_FLOOR = 200, 1 << 30
_UNCAUGHT = 1  # Python's exit status after a panic in Calamine.
_SHEET = Remedy(
    "sheet",
    gettext_lazy("Choose one with --sheet NAME."),
    gettext_lazy("Choose one under “Sheet”."),
)
_HIDDEN_ROWS = Remedy(
    "hidden_rows",
    gettext_lazy("Use --hidden-rows skip to leave them out, or --hidden-rows keep to import them."),
    gettext_lazy("Say which under “Hidden rows”."),
)


def _read(source: Source) -> Table:
    _refuse_unsafe(source)
    findings = source.findings
    with _refusing(), source.open() as file:
        book = CalamineWorkbook.from_filelike(file)
    findings.sheets = [s.name for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
    first = _chosen_sheet(book, source)
    findings.sheet = first.name
    shown = _Shown(source, first)
    head = list(islice(shown.rows(), HEAD_ROWS))
    names, headed, start = headers.find_layout(head, source)
    sample = list(islice(shown.data(start), HEAD_ROWS - start))

    def read() -> Iterator[Batch]:
        done: list[str] = []
        later = len(findings.sheets) - findings.sheets.index(first.name)
        for sheet in _continued(book, first, findings.sheets, head[start - 1] if headed else None):
            rows = _Shown(source, sheet).data(1) if done else shown.data(start)
            expected = later if _height(first) >= SHEET_ROWS else 1
            for some in batches(rows, LOOSE_CELLS // len(names)):
                share = (len(done) + some[-1].line / _height(sheet)) / expected
                yield Batch.of(some, len(names), share, sheet=quoted(sheet.name) if done else "")
            done.append(sheet.name)
        if unread := [name for name in findings.sheets if name not in done]:
            findings.notes.append(_("Sheets not read: %s.") % listing(map(quoted, unread)))

    merged = {at for line, merges in shown.merges.items() if line > start for at, _last in merges}
    return Table(names, headed, sample, read, merged=merged)


class _Shown:
    """A sheet as it looks."""

    def __init__(self, source: Source, sheet: CalamineSheet) -> None:
        self._source, self._sheet = source, sheet
        self._formatting = workbook_formatting.read(source, sheet.name, sheet.end or (0, 0))
        self._left = sheet.start[1] if sheet.start else 0

    def rows(self) -> Iterator[Row]:
        paint = self._formatting.painter(self._left)
        for line, cells in _values(self._sheet):
            paint(line - 1, cells)
            yield Row(line, [cell if type(cell) is str else self._text(cell) for cell in cells])

    def data(self, start: int) -> Iterator[Row]:
        """The rows from the header's end on."""
        options, hidden, rows = self._source.options, self._formatting.hidden, self._merged(start)
        if not hidden or options.hidden_rows == HiddenRows.KEEP:
            return rows
        if not (lines := [line for line in self._hidden_lines if line > start]):
            return rows
        details = {"sheet": quoted(self._sheet.name), "count": f"{len(lines):,}", "line": lines[0]}
        if not options.hidden_rows:
            cause = _(
                "Rows that are hidden or filtered out in the sheet %(sheet)s: %(count)s, the first"
                " on line %(line)s. They could be left out or imported."
            )
            raise Problem(cause % details, _HIDDEN_ROWS)
        note = _("Hidden rows left out of the sheet %(sheet)s: %(count)s.")
        self._source.findings.notes.append(note % details)
        return (row for row in rows if row.line - 1 not in hidden)

    @cached_property
    def _hidden_lines(self) -> list[int]:
        hidden = self._formatting.hidden
        return [row.line for row in self.rows() if row.line - 1 in hidden and row.filled]

    @cached_property
    def merges(self) -> dict[int, list[tuple[int, int]]]:
        """By first line, the column and last line of each cell that fills several rows."""
        beginning: dict[int, list[tuple[int, int]]] = {}
        spans = self._sheet.merged_cell_ranges or self._formatting.merged
        for (top, column), (bottom, _right) in spans:
            if bottom > top and 0 <= column - self._left < self._sheet.width:
                beginning.setdefault(top + 1, []).append((column - self._left, bottom + 1))
        return beginning

    def _merged(self, start: int) -> Iterator[Row]:
        """A merged cell's value is in its first row, and goes to the others."""
        running: dict[int, tuple[str, int]] = {}
        for row in islice(self.rows(), start, None):
            if running:
                running = {at: merge for at, merge in running.items() if merge[1] >= row.line}
                for at, (text, _last) in running.items():
                    row.cells[at] = text
            for at, last in self.merges.get(row.line, ()):
                running[at] = row.cells[at], last
            yield row

    def _text(self, cell: object) -> str:
        if type(cell) is float and _SIXTEEN_DIGITS <= abs(cell) < _EXACT and self._keeps_digits:
            return f"{cell:.0f}"
        return _as_text(cell)

    @cached_property
    def _keeps_digits(self) -> bool:
        """Excel turns a sixteenth digit into 0, so any other shows that no number was cut."""
        return any(
            type(cell) is float and _SIXTEEN_DIGITS <= abs(cell) < _EXACT and cell % 10
            for _line, cells in _values(self._sheet)
            for cell in cells
        )


def _chosen_sheet(book: CalamineWorkbook, source: Source) -> CalamineSheet:
    names, options = source.findings.sheets, source.options
    known = _("The workbook has these sheets: %s.") % listing(map(quoted, names))
    if options.sheet:
        for name in names:
            if name_key(name) == name_key(options.sheet):
                return _load(book, name)
        missing = _("There is no sheet %s.") % quoted(options.sheet)
        raise Problem(f"{missing} {known}", _SHEET)
    hidden = {s.name for s in book.sheets_metadata if s.visible != SheetVisibleEnum.Visible}
    passed: list[CalamineSheet] = []
    for sheet in (_load(book, name) for name in names if name not in hidden):
        head = _head(sheet)
        if headers.named_header(head, options) is not None and headers.holds_users(head, options):
            # A list needs no header, so an earlier sheet may be the one that is meant.
            if options.tag is not None and any(_may_be_list(s, source) for s in passed):
                raise Problem(known, _SHEET)
            return sheet
        if _height(sheet):
            passed.append(sheet)
    if not passed:
        raise NoRows(_("The workbook is empty. Check that it is the right one."))
    if len(passed) > 1 and not headers.holds_users(_head(passed[0]), options):
        raise Problem(known, _SHEET)
    return passed[0]


def _may_be_list(sheet: CalamineSheet, source: Source) -> bool:
    """A cover sheet has sentences."""
    head = _head(sheet)
    words = [len(row.filled[0].split()) for row in head if row.filled]
    return headers.holds_users(head, source.options) or 2 * words.count(1) > len(words)


def _continued(
    book: CalamineWorkbook, sheet: CalamineSheet, names: list[str], header: Row | None
) -> Iterator[CalamineSheet]:
    """The sheet, and those that take over from a full one under the same header."""
    yield sheet
    for name in names[names.index(sheet.name) + 1 :]:
        if header is None or _height(sheet) < SHEET_ROWS:
            return
        sheet = _load(book, name)
        if [row.cells for row in _head(sheet, 1)] != [header.cells]:
            return
        yield sheet


def _load(book: CalamineWorkbook, name: str) -> CalamineSheet:
    with _refusing(name):
        return book.get_sheet_by_name(name)


def _height(sheet: CalamineSheet) -> int:
    return sheet.end[0] + 1 if sheet.end else 0


def _head(sheet: CalamineSheet, rows: int = HEAD_ROWS) -> list[Row]:
    first = islice(_values(sheet), rows)
    return [Row(line, list(map(_as_text, cells))) for line, cells in first]


def _values(sheet: CalamineSheet) -> Iterator[tuple[int, list]]:
    line = 0
    try:
        for line, cells in enumerate(sheet.iter_rows() if sheet.end else (), 1):
            yield line, cells
    except BaseException as error:
        if not isinstance(error, OverflowError) and not _is_panic(error):
            raise
        cause = _(
            "On %s: A cell is formatted as a date or time, and its number is out of range for one."
            " Format it as a number or as text."
        )
        raise Refusal(cause % place(line + 1, quoted(sheet.name))) from None


def _as_text(cell: object) -> str:
    if isinstance(cell, bool):
        return "TRUE" if cell else "FALSE"
    if isinstance(cell, int | float):
        if abs(cell) >= _SIXTEEN_DIGITS:  # It may have been cut. No new ID may be like 7.3E+18.
            return f"{Decimal(repr(cell)).normalize():E}"
        text = f"{cell:.15G}"
        return Fraction(text) if "." in text and "E" not in text else text
    return cell.isoformat(" ") if isinstance(cell, datetime) else str(cell)


def _is_panic(error: BaseException) -> bool:
    """Calamine's panic is no `Exception`, and its class cannot be imported."""
    return type(error).__name__ == "PanicException"


@contextmanager
def _refusing(sheet: str = "") -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        if not isinstance(error, CalamineError) and not _is_panic(error):
            raise
        if not (sheet and "Cell limit exceeded" in str(error)):
            raise workbook_formatting.unreadable(error) from None
        cause = _(
            "The sheet %(sheet)s spans over %(limit)s cells. Delete any stray cells far below or"
            " beside its table, or save it as CSV."
        )
        raise TooLarge(cause % {"sheet": quoted(sheet), "limit": f"{MAX_CELLS:,}"}) from None


def _refuse_unsafe(source: Source) -> None:
    """Refuse a workbook whose hidden rows cannot be seen, or that would exhaust the memory."""
    try:
        with source.open() as file, zipfile.ZipFile(file) as archive:
            parts = archive.infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError):
        if source.start.startswith(ZIP):
            cause = _("The workbook %s is cut off or damaged. Fetch it again.")
            raise Refusal(cause % quoted(source.name)) from None
        parts = []  # It may be XLS.
    if any(part.filename.lower().replace("\\", "/") == "xl/workbook.bin" for part in parts):
        raise Refusal(_("Hidden rows cannot be seen in an XLSB workbook. Save it as XLSX."))
    if sum(part.file_size for part in parts) > source.unpacked_limit:
        cause = _("The workbook unpacks to over %s times its size. Save its sheet as CSV.")
        raise TooLarge(cause % MAX_EXPANSION)
    limit = max(MEMORY_FLOOR, MAX_IN_MEMORY * source.size)
    command = [sys.executable, "-P", workbook_probe.__file__, str(limit)]
    with source.open() as file:
        done = subprocess.run(command, input=file.read(), capture_output=True)
    if done.returncode in (0, _UNCAUGHT):
        return
    details = {"limit": f"{limit >> 20:,}"}
    if sheets := done.stdout.splitlines():
        details["sheet"] = quoted(json.loads(sheets[-1]))
        cause = _(
            "The sheet %(sheet)s takes over %(limit)s MiB to read. Delete any stray cells far below"
            " or beside its table, or save it as CSV."
        )
    else:
        cause = _("The workbook takes over %(limit)s MiB to read. Save its sheet as CSV.")
    raise TooLarge(cause % details)


def _write(out: BinaryIO, header: Sequence[str], batches: Iterable[Arrays]) -> None:
    """Rows past a sheet's limit go on further sheets, each with the header."""
    import xlsxwriter  # Late: it takes 80 ms to load, and only this format's export needs it.

    with scratch.folder() as folder:
        options = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        book = xlsxwriter.Workbook(out, options)
        bold = book.add_format({"bold": True})

        def new_sheet() -> xlsxwriter.worksheet.Worksheet:
            sheet = book.add_worksheet()
            sheet.set_column(0, len(header) - 1, 20)
            sheet.freeze_panes(1, 0)
            for column, name in enumerate(header):
                _write_text(sheet, 0, column, name, bold)
            return sheet

        sheet, row = new_sheet(), 1
        for batch in batches:
            for cells in zip(*(array.to_pylist() for array in batch), strict=True):
                if row == SHEET_ROWS:
                    sheet, row = new_sheet(), 1
                for column, cell in enumerate(cells):
                    if isinstance(cell, str):
                        _write_text(sheet, row, column, cell)
                    elif cell is not None:
                        sheet.write_number(row, column, cell)
                row += 1
        book.close()


def _write_text(sheet: Any, row: int, column: int, text: str, *style: object) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter takes such a string for its own markup and would write it unescaped.
        sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:], *style)
    else:
        sheet.write_string(row, column, text, *style)


XLSX = Format(
    name="xlsx",
    import_label=gettext_lazy("Excel workbook"),
    options=("sheet", "hidden_rows", "header"),
    recognises=lambda source: source.start.startswith((ZIP, OLE)) or source.suffix == ".xlsx",
    read=_read,
    export_label=gettext_lazy("Excel"),
    hint=gettext_lazy("Keeps long IDs and leading zeros"),
    extension="xlsx",
    cells_at_once=20_000,
    has_columns=True,
    rounds_numbers=True,
    write=_write,
)
