import io

import pytest
import xlsxwriter

from tests.helpers import who
from tests.tags.imports.books import workbook


def test_numbers_and_booleans_read_as_they_are_shown(load):
    rows = [["id", "vip", "level"], [7, True, 2], ["007", False, 2.5], [13800138000, 1, None]]
    load(workbook(Users=rows), name="users.xlsx")
    assert who("ALL") == ["7", "007", "13800138000"]
    assert (who("vip"), who('level = "2"')) == (["7", "13800138000"], ["7"])


def test_an_id_that_the_sheet_has_rounded_is_refused(refused):
    message = refused(workbook(Users=[[], [], ["id"], [1], [7312345678901234567]]))
    assert "line 5" in message
    assert "as text" in message


def test_the_sheet_with_ids_is_found_and_the_others_are_named(load):
    report = load(workbook(Notes=[["Read me"]], Users=[["id", "vip"], [1, "y"]]))
    assert who("vip") == ["1"]
    assert report["notes"] == ["Sheets not read: “Notes”."]


def test_a_sheet_can_be_chosen(load, refused):
    book = workbook(May=[["id"], [5]], June=[["id"], [6]])
    assert "“May”, “June”" in refused(book, "--sheet", "July")
    load(book, "--sheet", "june")
    assert who("ALL") == ["6"]


def test_damaged_and_empty_workbooks_are_refused(refused):
    assert "cut off" in refused(workbook(Users=[["id"], [1]])[:300], name="a.xlsx")
    assert "cannot be read" in refused("id\n1\n", name="a.xlsx")
    assert "empty" in refused(workbook(Users=[]), name="a.xlsx")


def with_cell(value, shown):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["id", 1, None, 2])
        sheet.write_formula(2, 0, "=B1", book.add_format({"num_format": shown}), value)
    return out.getvalue()


@pytest.mark.parametrize(("value", "shown"), [(1e10, "[h]:mm"), (-1e12, "dd/mm/yyyy")])
def test_a_date_cell_out_of_range(refused, value, shown):
    assert "line 3" in refused(with_cell(value, shown))


def test_an_error_in_place_of_an_id_is_a_bad_row(refused):
    assert "line 3" in refused(with_cell("#REF!", "0"))
