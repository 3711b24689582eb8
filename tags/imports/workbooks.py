"""Excel workbooks."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from itertools import islice
from pathlib import Path

from django.utils.translation import gettext as _
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from config.database import batches
from config.errors import Refusal, TooLarge, listing, quoted
from tags.imports import expansion, formatting, headers
from tags.imports.options import HiddenRows, Options
from tags.imports.problems import Problem, Remedy
from tags.imports.report import Report
from tags.imports.rows import LOOSE_CELLS, Batch, Fraction, Row, Table, place
from tags.query.names import name_key

SHEET_ROWS = 1_048_576
MAX_CELLS = 100_000_000  # Calamine's own limit.
_SIXTEEN_DIGITS, _EXACT = 1e15, 2.0**53  # Up to the second, a float holds every whole number.


def open_workbook(path: Path, options: Options, report: Report) -> Table:
    formatting.refuse_xlsb(path)
    expansion.check_workbook(path)
    with _refusing(), path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    report.sheets = [s.name for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
    first = _chosen_sheet(book, options, report)
    report.sheet = first.name
    shown = _Shown(path, first)
    head = list(islice(shown.rows(), headers.HEAD_ROWS))
    names, headed, start = headers.find_layout(head, options, report, guarded=False)
    sample = list(islice(shown.data(start, options, report), headers.HEAD_ROWS - start))

    def read() -> Iterator[Batch]:
        done: list[str] = []
        later = len(report.sheets) - report.sheets.index(first.name)
        for sheet in _continued(book, first, report.sheets, head[start - 1] if headed else None):
            rows = (_Shown(path, sheet) if done else shown).data(
                1 if done else start, options, report
            )
            expected = later if _height(first) >= SHEET_ROWS else 1
            for some in batches(rows, LOOSE_CELLS // len(names)):
                share = (len(done) + some[-1].line / _height(sheet)) / expected
                yield Batch.of(some, len(names), share, sheet=quoted(sheet.name) if done else "")
            done.append(sheet.name)
        if unread := [name for name in report.sheets if name not in done]:
            report.note(_("Sheets not read: %s.") % _listed(unread))

    merged = {at for line, merges in shown.merges.items() if line > start for at, _last in merges}
    return Table(names, headed, sample, read, merged=merged)


class _Shown:
    """A sheet as it looks."""

    def __init__(self, path: Path, sheet: CalamineSheet) -> None:
        self._sheet = sheet
        self._formatting = formatting.read(path, sheet.name, sheet.end or (0, 0))
        self._left = sheet.start[1] if sheet.start else 0

    def rows(self) -> Iterator[Row]:
        paint = self._formatting.painter(self._left)
        for line, cells in _values(self._sheet):
            paint(line - 1, cells)
            yield Row(line, [cell if type(cell) is str else self._text(cell) for cell in cells])

    def data(self, start: int, options: Options, report: Report) -> Iterator[Row]:
        """The rows from the header's end on."""
        hidden, rows = self._formatting.hidden, self._merged(start)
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
            raise Problem(cause % details, Remedy.HIDDEN_ROWS)
        report.note(_("Hidden rows left out of the sheet %(sheet)s: %(count)s.") % details)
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


def _chosen_sheet(book: CalamineWorkbook, options: Options, report: Report) -> CalamineSheet:
    known = _("The workbook has these sheets: %s.") % _listed(report.sheets)
    if options.sheet:
        for name in report.sheets:
            if name_key(name) == name_key(options.sheet):
                return _load(book, name)
        raise Problem(f"{_('There is no sheet %s.') % quoted(options.sheet)} {known}", Remedy.SHEET)
    hidden = {s.name for s in book.sheets_metadata if s.visible != SheetVisibleEnum.Visible}
    passed: list[CalamineSheet] = []
    for sheet in (_load(book, name) for name in report.sheets if name not in hidden):
        head = _head(sheet)
        if headers.named_header(head, options) is not None and headers.holds_users(head, options):
            # A list needs no header, so an earlier sheet may be the one that is meant.
            if options.tag is not None and any(_may_be_list(s, options) for s in passed):
                raise Problem(known, Remedy.SHEET)
            return sheet
        if _height(sheet):
            passed.append(sheet)
    if not passed:
        raise Refusal(_("The workbook is empty. Check that it is the right one."))
    if len(passed) > 1 and not headers.holds_users(_head(passed[0]), options):
        raise Problem(known, Remedy.SHEET)
    return passed[0]


def _may_be_list(sheet: CalamineSheet, options: Options) -> bool:
    """A cover sheet has sentences."""
    head = _head(sheet)
    words = [len(row.filled[0].split()) for row in head if row.filled]
    return headers.holds_users(head, options) or 2 * words.count(1) > len(words)


def _continued(
    book: CalamineWorkbook, sheet: CalamineSheet, names: list[str], header: Row | None
) -> Iterator[CalamineSheet]:
    """The sheet, and those that take over from a full one under the same header."""
    yield sheet
    for name in names[names.index(sheet.name) + 1 :]:
        if header is None or _height(sheet) < SHEET_ROWS:
            return
        sheet = _load(book, name)
        if [row.cells for row in islice(_rows(sheet), 1)] != [header.cells]:
            return
        yield sheet


def _load(book: CalamineWorkbook, name: str) -> CalamineSheet:
    with _refusing():
        try:
            return book.get_sheet_by_name(name)
        except CalamineError as error:
            if "Cell limit exceeded" not in str(error):
                raise
    cause = _(
        "The sheet %(sheet)s spans over %(limit)s cells. Delete any stray cells far below or beside"
        " its table, or save it as CSV."
    )
    raise TooLarge(cause % {"sheet": quoted(name), "limit": f"{MAX_CELLS:,}"})


def _height(sheet: CalamineSheet) -> int:
    return sheet.end[0] + 1 if sheet.end else 0


def _head(sheet: CalamineSheet) -> list[Row]:
    return list(islice(_rows(sheet), headers.HEAD_ROWS))


def _rows(sheet: CalamineSheet) -> Iterator[Row]:
    return (Row(line, list(map(_as_text, cells))) for line, cells in _values(sheet))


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


def _listed(names: list[str]) -> str:
    return listing(map(quoted, names))


def _is_panic(error: BaseException) -> bool:
    """Calamine's panic is no `Exception`, and its class cannot be imported."""
    return type(error).__name__ == "PanicException"


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        if not isinstance(error, CalamineError) and not _is_panic(error):
            raise
        raise formatting.unreadable(error) from None
