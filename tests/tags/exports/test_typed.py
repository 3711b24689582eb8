"""Parquet and JSON Lines keep each column's type."""

import io
import json
import zipfile
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from django.core.management import CommandError

from tags.exports import files
from tags.formats import parquet
from tags.users import records
from tests.helpers import ADMIN, bitsift, tag
from tests.tags.exports.pages import Dialog

TABLE = """id,vip,spend,born,code,email,roles
1,yes,-999999999999999999.000000001,1969-12-31,007,"a""\\\u2028@example.com",3
9007199254740993,no,100,,yes,=zoë@example.com,0
x,no,0,,,,1
y,no,0.000000001,,,,0
"""
NAMES = ["user_id", "vip", "spend", "born", "code", "email", "roles"]
ROWS = [
    ["1", True, Decimal("-999999999999999999.000000001"), date(1969, 12, 31), "007"],
    ["9007199254740993", False, 100, None, "yes", "=zoë@example.com", 0],
    ["x", False, 0, None, None, None, 1],
    ["y", False, Decimal("1e-9"), None, None, None, 0],
]
ROWS[0] += ['a"\\\u2028@example.com', 3]
MASK = ("--column", "roles=mask:a,b")
COLUMNS = [*(f"--column={name}" for name in NAMES[1:-1]), *MASK]


@pytest.fixture
def export(store, tmp_path):
    (tmp_path / "in.csv").write_text(TABLE, "utf-8")
    bitsift("import", tmp_path / "in.csv", *MASK)

    def run(name, *flags, query="ALL"):
        bitsift("export", query, "--output", tmp_path / name, *(flags or COLUMNS))
        return tmp_path / name

    return run


def test_parquet(export, monkeypatch):
    monkeypatch.setattr(parquet, "_GROUP_BYTES", 1)
    table = pq.read_table(export("a.parquet"))
    assert table.to_pylist() == [dict(zip(NAMES, row, strict=True)) for row in ROWS]
    assert table.schema.types[:4] == [pa.string(), pa.bool_(), pa.decimal128(27, 9), pa.date32()]
    assert pq.read_table(export("none.parquet", query="NOT ALL")).schema == table.schema


@pytest.mark.parametrize("name", ["a.jsonl", "a.ndjson"])
def test_json_lines(export, name):
    lines = export(name).read_text("utf-8").splitlines()
    expected = [dict(zip(NAMES, row, strict=True)) for row in ROWS]
    expected[0]["born"] = "1969-12-31"
    assert [json.loads(line, parse_float=Decimal) for line in lines] == expected
    assert '"spend":100,' in lines[1] and '"spend":0,' in lines[2]


@pytest.mark.parametrize("name", ["a.parquet", "a.jsonl"])
def test_an_export_imports_to_the_same_data_under_new_names(export, name):
    before = export("before.csv").read_text("utf-8").split("\n")[1:]
    into = [f"--into={each}={each} 2" for each in NAMES[1:-1]]
    kinds = json.loads(bitsift("import", export(name), "--json", *into, *MASK))["columns"]
    assert [kinds[each] for each in NAMES[1:-1]] == ["tag", "number", "date", "choice", "text"]
    again = export("after.csv", *(f"--column={each} 2" for each in NAMES[1:-1]), *MASK)
    assert again.read_text("utf-8").split("\n")[1:] == before


@pytest.mark.parametrize(("query", "sizes"), [("ALL", [3, 1]), ("NOT ALL", [0])])
def test_every_part_has_the_same_types(export, query, sizes):
    path = export("a.zip", "--format", "parquet", "--split", "3", *COLUMNS, query=query)
    with zipfile.ZipFile(path) as archive:
        parts = [pq.read_table(io.BytesIO(archive.read(name))) for name in archive.namelist()]
    assert list(map(len, parts)) == sizes
    assert {part.schema for part in parts} == {pq.read_schema(export("whole.parquet"))}


def test_the_dialog(store, admin):
    tag("vip", 1)
    dialog = Dialog(admin, "q=vip")
    assert files.path_of(dialog.export(format="jsonl")).read_bytes() == b'{"user_id":"1"}\n'
    path = files.path_of(dialog.export(format="parquet"))
    assert pq.read_table(path).to_pylist() == [{"user_id": "1"}]


def test_no_column_takes_the_place_of_the_id(export):
    records.edit(ADMIN, [records.Edit("1", attributes={"user_id": "other"})])
    with pytest.raises(CommandError, match="Two columns are named “user_id”"):
        export("a.jsonl", "--column", "user_id")
