"""Every file that `export` writes imports back to the same users."""

import pytest

from tags.formats import workbooks, writable
from tests.helpers import bitsift, give, tag, who

NUMBERS = ["0", "63", "64", "1048576", "4294967295"]
AWKWARD = [
    *("0071", "4294967296", "12345678901234567890", "7.3E+18", "-5", "+5", "1.0", "N/A", "TRUE"),
    *("=1+1", "'=1+1", "''@x", "'", "-a", "@a", "a,b", "a;b", "a|b", 'a"b', '"a"', "a b", "\\"),
    *("user_id", "email", "sep=;", "用户", "zoë", "🙂", "<r>x</r>", "_x0041_", "a\u2028b"),
]


@pytest.fixture
def exported(store, tmp_path):
    def export(query, format, *flags):
        path = tmp_path / f"audience.{writable()[format].extension}"
        bitsift("export", query, "--format", format, "--output", path, *flags)
        return path

    return export


@pytest.mark.parametrize("format", writable())
def test_a_whole_audience(exported, format):
    users = NUMBERS if writable()[format].is_bitmap else NUMBERS + AWKWARD
    tag("out", *users)
    named = ["--format", format] if writable()[format].is_bitmap else []
    bitsift("import", exported("out", format), "--tag", "back", *named)
    assert sorted(who("back")) == sorted(who("ALL")) == sorted(users)


@pytest.mark.parametrize("format", ["csv", "txt", "xlsx", "parquet", "jsonl"])
def test_each_awkward_id_alone(exported, format):
    for number, user in enumerate(AWKWARD):
        tag(f"out{number}", user)
        bitsift("import", exported(f"out{number}", format), "--tag", f"back{number}")
        assert who(f"back{number}") == [user]


@pytest.mark.parametrize("format", writable())
def test_an_empty_audience(exported, format):
    tag("back", 1)
    path = exported("NOT ALL", format)
    bitsift("import", path, "--tag", "back", "--mode", "replace", "--format", format)
    assert who("back") == []


@pytest.mark.parametrize("format", ["csv", "xlsx", "parquet", "jsonl"])
def test_columns_restore_their_values(exported, format):
    tag("=vip", 1)
    give(1, city="=Paris, TX", uid="a")
    give("x", city='"Lyon"')
    columns = ["--column", "=vip", "--column", "city", "--column", "uid"]
    path = exported("ALL", format, *columns)
    tag("=vip", "x")
    give(1, city="Nice", uid="b")
    give("x", city="Nice")
    bitsift("import", path)
    assert who('"=vip"') == who('city = "=Paris, TX"') == who("uid = a") == ["1"]
    assert who(r'city = "\"Lyon\""') == ["x"]


def test_a_workbook_of_several_sheets(exported, monkeypatch):
    monkeypatch.setattr(workbooks, "SHEET_ROWS", 4)
    tag("out", *range(10))
    bitsift("import", exported("out", "xlsx"), "--tag", "back")
    assert who("back") == who("out")
