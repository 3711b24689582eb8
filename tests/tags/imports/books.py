import io

import openpyxl
import xlsxwriter


def workbook(**sheets):
    """The bytes of a workbook with these sheets, each a list of rows."""
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return out.getvalue()


def formatted(rows, *, formats=(), merged=(), hidden=()):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for cell in formats:
        book.active[cell].number_format = formats[cell]
    for cells in merged:
        book.active.merge_cells(cells)
    for line in hidden:
        book.active.row_dimensions[line].hidden = True
    book.save(out)
    return out.getvalue()
