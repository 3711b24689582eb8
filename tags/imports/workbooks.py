"""Excel workbooks."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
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
from tags.imports import expansion, headers
from tags.imports.options import Options
from tags.imports.problems import Problem, Remedy
from tags.imports.report import Report
from tags.imports.rows import LOOSE_CELLS, Batch, Fraction, Row, Table, place
from tags.query.names import name_key

SHEET_ROWS = 1_048_576
MAX_CELLS = 100_000_000  # Calamine's own limit.


def open_workbook(path: Path, options: Options, report: Report) -> Table:
    expansion.check_workbook(path)
    with _refusing(), path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    report.sheets = [s.name for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
    first = _chosen_sheet(book, options, report)
    report.sheet = first.name
    head = _head(first)
    names, headed, start = headers.find_layout(head, options, report, guarded=False)

    def read() -> Iterator[Batch]:
        done: list[str] = []
        empty: list[int] = []
        later = len(report.sheets) - report.sheets.index(first.name)
        for sheet in _continued(book, first, report.sheets, head[start - 1] if headed else None):
            rows = islice(_rows(sheet), 1 if done else start, None)
            expected = later if _height(first) >= SHEET_ROWS else 1
            for some in batches(rows, LOOSE_CELLS // len(names)):
                empty += [row.line for row in some if not any(row.cells)]
                share = (len(done) + some[-1].line / _height(sheet)) / expected
                yield Batch.of(some, len(names), share, sheet=quoted(sheet.name) if done else "")
            done.append(sheet.name)
        if empty:  # Calamine gives an error cell as an empty one.
            note = _(
                "Rows left out that are empty or hold only errors such as #N/A: %(count)s, the"
                " first on line %(line)s."
            )
            report.note(note % {"count": f"{len(empty):,}", "line": empty[0]})
        if unread := [name for name in report.sheets if name not in done]:
            report.note(_("Sheets not read: %s.") % _listed(unread))

    return Table(names, headed, head[start:], read)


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
    line = 0
    try:
        for line, cells in enumerate(sheet.iter_rows() if sheet.end else (), 1):
            yield Row(line, [cell if type(cell) is str else _as_text(cell) for cell in cells])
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
        # A sheet keeps 15 digits. Longer numbers come out as 7.3E+18, which no ID may be.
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
        raise Refusal(
            _(
                "The file cannot be read as a workbook (%s). If it opens in a spreadsheet, save"
                " it again as XLSX or CSV, with no password."
            )
            % error
        ) from None
