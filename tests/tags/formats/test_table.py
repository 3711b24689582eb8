"""Tables from streams and from typed batches. No test here may use the database."""

import io
import pickle
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from core.errors import Refusal
from tags.formats import detection
from tags.formats.source import Problem, ReadOptions, Source
from tags.formats.table import Table


def source_of(name, data, **options):
    return Source(name, lambda: io.BytesIO(data), ReadOptions(**options))


def read(source):
    return detection.identify(source).read(source)


def cells(table, column):
    return [cell for batch in table.batches() for cell in batch.columns[column].to_pylist()]


def typed(**columns):
    table = pa.table(columns)
    return Table.from_arrow(table.schema, lambda: table.to_batches(2), len(table))


def test_a_stream_becomes_a_table_with_its_findings():
    source = source_of("users.csv", "Report\nid;city\n1;Zürich\n".encode("utf-16"))
    table = read(source)
    assert (table.names, cells(table, 1)) == (["id", "city"], ["Zürich"])
    found = source.findings
    assert (found.format, found.encoding, found.separator) == ("csv", "utf-16", ";")
    assert found.notes == ["The header is on line 2. Left out above it: “Report”."]


@pytest.mark.parametrize("format", ["roaring", "roaring64", "redis-bitmap"])
def test_a_bitmap_s_ending_counts_before_a_workbook_s_first_bytes(format):
    assert detection.identify(source_of(f"users.{format}", b"PK\x03\x04")).name == format


def test_a_workbook_needs_no_path():
    out = io.BytesIO()
    xlsx = detection.identify(source_of("users.xlsx", b"?"))
    xlsx.write(out, ["id"], [[pa.array(["007"])]])
    assert cells(read(source_of("users", out.getvalue())), 0) == ["007"]
    source = source_of("users", out.getvalue(), sheet="other")
    with pytest.raises(Problem, match="no sheet"):
        read(source)
    assert source.findings.sheets == ["Sheet1"]


def test_the_caller_says_who_is_a_user():
    data = b"user_id\n7\n"
    assert cells(read(source_of("a.txt", data)), 0) == ["7"]
    assert cells(read(source_of("a.txt", data, is_user="user_id".__eq__)), 0) == ["user_id", "7"]


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ([2**63 - 1, None, -5], ["9223372036854775807", "", "-5"]),
        ([1.234, 1001.0, None], ["1.234", "1001", ""]),
        ([Decimal("1.250"), None], ["1.250", ""]),
        ([True, False, None], ["true", "false", ""]),
        ([date(2024, 2, 1)], ["2024-02-01"]),
        ([datetime(2024, 2, 1, 23, tzinfo=UTC)], ["2024-02-01 23:00:00.000000Z"]),
        ([None], [""]),
    ],
)
def test_typed_values_keep_their_type_and_get_one_spelling(values, texts):
    table = typed(value=values)
    assert (table.types, cells(table, 0)) == ([pa.array(values).type], texts)


def test_typed_cells_are_not_guessed_at():
    table = typed(code=['="5"', "007", "x"], price=[1.234, 2.0, 3.5])
    first, second = (pickle.loads(pickle.dumps(batch)) for batch in table.batches())
    assert first.cells(0).values == ['="5"', "007"]
    assert first.number_cells(1).values == ["1.234E+0", "2"]
    assert (second.lines.tolist(), second.share, table.sample[1].cells) == ([3], 1, ["007", "2"])


def test_no_typed_rows():
    table = typed(id=pa.array([], pa.int64()))
    assert (table.names, table.sample, cells(table, 0)) == (["id"], [], [])


def test_records_become_columns_and_lists_json():
    table = typed(home=[{"city": "Rome", "rooms": [1, None]}, None], key=[b"\xff", b"a"])
    assert table.names == ["home.city", "home.rooms", "key"]
    assert [row.cells for row in table.sample] == [["Rome", '["1"]', "ff"], ["", "", "a"]]


def test_a_value_without_a_spelling_is_refused_by_its_column():
    with pytest.raises(Refusal, match="The column “odd” has"):
        typed(odd=pa.array([b"\xff"]).view(pa.string()))
