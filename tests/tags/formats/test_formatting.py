"""A workbook is read as it looks."""

from pathlib import Path

import pytest

from tests.helpers import bitsift, who
from tests.tags.imports.books import formatted, workbook


def test_sixteen_digits_stay(load):
    load(workbook(S=[["id", "n"], [1234567890123456, 1234567890123456], [1234567890123450, 1]]))
    assert who("n = 1234567890123456") == ["1234567890123456"]
    assert who("n = 1") == ["1234567890123450"]


def test_an_id_that_excel_may_have_cut_is_refused(refused):
    assert "rounded" in refused(workbook(S=[["id"], [1234567890123450]]))


@pytest.mark.parametrize(
    ("code", "number", "shown"),
    [
        ("000000", 71, "000071"),
        ("000", 12345, "12345"),
        ('"C"0000', 71, "C0071"),
        ("00000\\-0000", 21340001, "02134-0001"),
        ("[$-804]0000_);(0000)", 71, "0071"),
        ("0", 71, "71"),
        ("#,##0", 7100, "7100"),
        ("00.00", 7, "7"),
        ('0" kg"', 71, "71"),
    ],
)
def test_a_number_format_keeps_its_zeros(load, code, number, shown):
    load(formatted([[], [None, "id"], [None, number], [None, 5]], formats={"B3": code}))
    assert set(who("ALL")) == {shown, "5"}


def test_a_merged_cell_fills_its_rows(load):
    rows = [["May"], ["id", "city", "tags"], [], [1, "Rome", "a"], [None, None, "b"], [2], [3]]
    load(formatted(rows, merged=["A1:C1", "A2:A3", "B2:B3", "C2:C3", "A4:A5", "B4:B6"]))
    assert (who("city = Rome"), who("a AND b"), who("ALL")) == (["1", "2"], ["1"], ["1", "2", "3"])


def test_hidden_rows_ask(load, refused, tmp_path):
    book = formatted([["id", "city"], [1, "Rome"], [2], [3, "Oslo"]], merged=["B2:B3"], hidden=[2])
    assert (
        "1, the first on line 2. They could be left out or imported. Use --hidden-rows"
        in refused(book)
    )
    load(book, "--hidden-rows", "skip")
    assert (who("ALL"), who("city = Rome")) == (["2", "3"], ["2"])
    listed = bitsift("ids", tmp_path / "users.csv", "--hidden-rows", "skip")
    assert listed.split() == ["2", "3"]
    load(book, "--hidden-rows", "keep")
    assert who("city = Rome") == ["1", "2"]


def test_hidden_rows_that_hold_no_user_do_not_ask(load):
    load(formatted([["May"], ["id", "vip"], [1, "y"], [], [2, "y"]], hidden=[1, 4, 9]))
    assert who("vip") == ["1", "2"]


def test_an_xls_workbook_as_it_looks(load, refused):
    book = Path(__file__).with_name("formatted.xls").read_bytes()
    assert "--hidden-rows" in refused(book)
    load(book, "--hidden-rows", "skip")
    assert who("ALL") == who("city = Rome") == ["000071", "000072"]
