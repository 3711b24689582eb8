"""Aligned text, gzip, old workbooks and bitmaps."""

import gzip
from pathlib import Path

import pytest
from pyroaring import BitMap, BitMap64

from tags.formats import source
from tests.helpers import count, tag, who
from tests.tags.imports.books import workbook

TABLE = "id,city,spend\n1,New York,5\n22,,7.5\n3,Lyon,\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", TABLE.replace(",", "\t")),
        (
            "a.txt",
            "User ID  city      spend\n1        New York  5\n"
            "22                 7.5\n3        Lyon\n",
        ),
        (
            "a.txt",
            "Users in May\n\nid     city spend\n-- -------- -----\n"
            " 1 New York     5\n22            7.5\n 3     Lyon\n",
        ),
        ("a.prn", 'id city spend\n1 "New York" 5\n22 "" 7.5\n3 Lyon ""\n'),
        ("a.csv", "id,city,spend,\n1,New York,5,\n22,,7.5,check this\n3,Lyon,,\n"),
        ("a.txt", "Members\n\n" + TABLE.replace(",", ";")),
        ("a.xlsx", workbook(S=[["Members"], [], *(row.split(",") for row in TABLE.splitlines())])),
        ("a.csv.gz", gzip.compress(TABLE.encode("utf-16"))),
        ("a.gz", gzip.compress(workbook(S=[row.split(",") for row in TABLE.splitlines()]))),
    ],
    ids=[
        "tsv",
        "left",
        "right",
        "quoted",
        "stray",
        "title",
        "titled sheet",
        "gzip",
        "gzipped workbook",
    ],
)
def test_the_same_table(load, blocks, name, content):
    assert load(content, name=name)["rows"] == 3
    assert (who('city = "New York" AND spend = 5'), who("spend = 7.5")) == (["1"], ["22"])
    assert (who("city IS NOT SET"), who("spend IS NOT SET")) == (["22"], ["3"])


def test_a_spaced_row_that_fits_no_columns_is_bad(refused):
    assert "line 3" in refused("id city spend\n1 Lyon 5\n22222 7\n4 Nice 1\n", name="a.txt")
    assert "line 3" in refused("id city spend\n1 Lyon 5\n2 New York 7\n4 Nice 1\n", name="a.txt")


def test_ids_with_spaces_stay_a_list(load):
    load("User ID\nAnn Lee\nBo Chen\n", "--tag", "t", name="a.txt")
    assert who("t") == ["Ann Lee", "Bo Chen"]


def test_an_xls_workbook(load):
    load(Path(__file__).with_name("users.xls").read_bytes(), name="users.xls")
    assert who("city = Zürich AND spend = 1.234 AND joined = 2024-03-04") == ["1"]
    assert who("joined = 2024-04-03") == ["007"]


def test_a_gzip_file_that_is_cut_off_or_swells(refused, monkeypatch):
    assert "cut off" in refused(gzip.compress(TABLE.encode())[:-9], name="a.gz")
    monkeypatch.setattr(source, "EXPANSION_FLOOR", 1000)
    assert "100 times" in refused(gzip.compress(b"id\n" + b"1\n" * 500_000), name="a.gz")


def test_roaring_by_flag_or_by_name(load, refused):
    load(BitMap([1, 70_000]).serialize(), "--tag", "a", "--format", "roaring", name="a.bin")
    load(gzip.compress(BitMap64([1, 2**40]).serialize()), "--tag", "b", name="b.roaring64.gz")
    assert who("a XOR b") == ["70000", str(2**40)]
    assert "--tag" in refused(BitMap([1]).serialize(), name="a.roaring")


def test_a_bitmaps_strangers_are_listed(load, tmp_path):
    tag("old", 1, 2**40)
    flags = ["--tag", "t", "--known-only", "--rejected", tmp_path / "out.csv"]
    report = load(BitMap64([1, 2, 2**40, 2**41]).serialize(), *flags, name="a.roaring64")
    assert (report["rows"], report["users"], report["rejected"], count("ALL")) == (4, 2, 2, 2)
    rows = (tmp_path / "out.csv").read_text().splitlines()[1:]
    assert [row.split(",")[2] for row in rows] == ['"2"', f'"{2**41}"']
