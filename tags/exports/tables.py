"""Writing rows as CSV or as a workbook, such that users' text stays text."""

from collections.abc import Iterable, Sequence
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter

from config import scratch

SHEET_ROWS = 1_048_576
Batches = Iterable[Sequence[pa.Array]]  # Each batch has one array for each column.


def write_csv(out: BinaryIO, header: Sequence[str], batches: Batches) -> None:
    def write(batch: Sequence[pa.Array]) -> None:
        cells = [_csv_cells(array) for array in batch]
        write_lines(out, pc.binary_join_element_wise(*cells, ",") if cells[1:] else cells[0])

    write([pa.array([name]) for name in header])
    for batch in batches:
        write(batch)


def write_lines(out: BinaryIO, texts: pa.Array) -> None:
    lines = pc.binary_join_element_wise(texts.cast(pa.string()), "", "\n")
    if len(lines):
        _validity, offsets, data = lines.buffers()
        out.write(data[: np.frombuffer(offsets, np.int32)[len(lines)]])


def _csv_cells(array: pa.Array) -> pa.Array:
    """Not pyarrow's writer, which quotes either every string or none."""
    text = array.cast(pa.string()).fill_null("")
    if not pa.types.is_string(array.type):
        return text
    # A cell that already starts with ' gets one more, so that importing can always take one off.
    formula = pc.match_substring_regex(text, r"^'*[=+\-@]")
    if pc.any(formula).as_py():
        number = pc.match_substring_regex(text, r"^[+-][0-9]+(\.[0-9]+)?$")
        guarded = pc.binary_join_element_wise("'", text, "")
        text = pc.if_else(pc.and_not(formula, number), guarded, text)
    # Some spreadsheets split at a semicolon, and would run what follows it.
    special = pc.match_substring_regex(text, '[",;|\t\r\n]')
    if pc.any(special).as_py():
        escaped = pc.replace_substring(text, '"', '""')
        text = pc.if_else(special, pc.binary_join_element_wise('"', escaped, '"', ""), text)
    return text


def write_xlsx(out: BinaryIO, header: Sequence[str], batches: Batches) -> None:
    """Rows past a sheet's limit go on further sheets, each with the header."""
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


def _write_text(
    sheet: xlsxwriter.worksheet.Worksheet, row: int, column: int, text: str, *style: object
) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter takes such a string for its own markup and would write it unescaped.
        sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:], *style)
    else:
        sheet.write_string(row, column, text, *style)
