"""Parquet, as pandas, Polars, Spark and warehouses write it."""

import io
import json
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tags.formats import parquet, source
from tags.models import Attribute
from tests.helpers import who
from tests.tags.formats.test_table import read, source_of

LATE = datetime(2024, 3, 1, 23, 30, tzinfo=UTC)


def written(columns, metadata=None, **options):
    pq.write_table(pa.table(columns, metadata=metadata), out := io.BytesIO(), **options)
    return out.getvalue()


def test_each_column_keeps_its_type(load, settings):
    settings.BITSIFT_TIME_ZONE = "Asia/Shanghai"
    values = {
        "vip": ([True, None], "vip"),
        "tags": (pa.array([["a, b", None], None], pa.large_list(pa.large_string())), '"a, b"'),
        "code": (pa.array(["00123", "1"], pa.large_string()), 'code = "00123"'),
        "reply": (pa.array(["yes", "no"], pa.string_view()), "reply = yes"),
        "day": (pa.array(["2024-03-01", None]).dictionary_encode(), 'day = "2024-03-01"'),
        "big": ([9007199254740993, 9007199254740992], "big = 9007199254740993"),
        "share": (pa.array([0.1, np.nan], pa.float32()), "share = 0.1"),
        "price": ([Decimal("1.234"), Decimal("0")], "price = 1.234"),
        "born": ([date(1969, 12, 31), None], "born = 1969-12-31"),
        "seen": (pa.array([LATE, None], pa.timestamp("ns", "-05:00")), "seen = 2024-03-02"),
        "local": ([LATE.replace(tzinfo=None), None], "local = 2024-03-01"),
        "wait": ([timedelta(minutes=1.5), None], "wait = 90"),
        "alarm": ([time(7), None], "alarm IS SET"),
        "home": ([{"geo": {"city": "Rome"}}, None], '"home.geo.city" = Rome'),
    }
    left_out = {"shape": [b"\xff", b"\0"], "vector": [[0.5], None], "orders": [[{"a": 1}], []]}
    columns = {"user_id": [1, 2], **{name: each[0] for name, each in values.items()}, **left_out}
    kinds = load(written(columns), "--decimal", "comma", name="users")["columns"]
    assert {name: who(query) for name, (_, query) in values.items()} == {n: ["1"] for n in values}
    assert {kinds[name] for name in ("code", "reply", "day")} == {"choice"}
    assert who("share IS NOT SET") == ["2"]
    assert {kinds[name] for name in left_out} == {"skip"}


def test_spark_s_timestamps_are_instants(load, settings):
    settings.BITSIFT_TIME_ZONE = "Asia/Shanghai"
    columns = {"id": [1, 2], "at": [LATE, datetime(9999, 12, 31, tzinfo=UTC)]}
    columns["last"] = [{"at": LATE}, None]
    load(written(columns, use_deprecated_int96_timestamps=True, store_schema=False))
    assert (who("at = 2024-03-02"), who("at = 9999-12-31")) == (["1"], ["2"])
    assert who('"last.at" = 2024-03-02') == ["1"]


@pytest.mark.parametrize(
    ("ids", "users"),
    [
        ([1001.0, 13800138000.0, 2.0**53 - 1], ["1001", "13800138000", "9007199254740991"]),
        (pa.array([0, 7], pa.decimal128(38, 9)), ["0", "7"]),
        (pa.array([2**64 - 1], pa.uint64()), ["18446744073709551615"]),
        (pa.array([uuid.UUID(int=1).bytes], pa.uuid()), [str(uuid.UUID(int=1))]),
        ([b"ann"], ["ann"]),
    ],
)
def test_ids_of_any_type(load, ids, users):
    load(written({"user_id": ids}), "--tag", "t")
    assert who("t") == users


@pytest.mark.parametrize("ids", [pa.array([1, 2.0**53]), pa.array([1, 2.0**24], pa.float32())])
def test_an_id_that_a_float_may_have_rounded_is_a_bad_row(refused, ids):
    message = refused(written({"user_id": ids}), "--tag", "t")
    assert "line 2" in message and "rounded" in message


def test_pandas_index(load, tmp_path):
    columns = {"id": [1, np.nan], "vip": [True, True], "__index_level_0__": [5, 9]}
    report = load(written(columns), "--skip-bad-rows", "--rejected", tmp_path / "bad.csv")
    assert report["rejected"] == 1
    load((tmp_path / "bad.csv").read_text().replace(',"",', ',"2",', 1))
    assert who("vip") == ["1", "2"] and not Attribute.objects.exists()
    index = {"kind": "range", "name": "user_id", "start": 10, "stop": 14, "step": 2}
    notes = {"pandas": json.dumps({"index_columns": [index]})}
    load(written({"paid": [False, True]}, notes, row_group_size=1))
    assert who("paid") == ["12"]


def test_a_damaged_file_changes_nothing(refused):
    columns = {"id": range(300), "city": ["Rome", "Oslo", "Lyon"] * 100}
    whole = written(columns, row_group_size=100, write_page_checksum=True, compression="none")
    at = whole.rindex(b"Oslo")
    for broken in (whole[:-9], whole[:200], whole[:at] + b"Bern" + whole[at + 4 :]):
        assert "cut off, damaged" in refused(broken, name="a")
    assert "not Parquet" in refused("id\n1\n", name="a.parquet")
    unchecked = written(columns, compression="none").replace(b"Oslo", b"\xff" * 4)
    assert "cut off, damaged" in refused(unchecked)


def test_a_footer_that_contradicts_itself_ends_no_process(refused):
    whole = written({"id": [1], "vip": [True]})
    optional = b"%\x02\x18\x03vip"
    assert "cut off, damaged" in refused(whole.replace(optional, b"%\x00" + optional[2:]))


def test_limits(refused, monkeypatch):
    assert "5,000 columns" in refused(written({f"c{n}": [1] for n in range(5001)}))
    nested = 1
    for _level in range(21):
        nested = {"a": nested}
    assert "20 levels" in refused(written({"id": [1], "a": [nested]}))
    monkeypatch.setattr(source, "EXPANSION_FLOOR", 1000)
    assert "100 times" in refused(written({"id": np.ones(500_000, np.int8)}), "--tag", "t")


@pytest.mark.parametrize("as_dictionary", [True, False])
def test_a_long_value_in_every_row_is_read_in_small_batches(refused, monkeypatch, as_dictionary):
    note = pa.DictionaryArray.from_arrays(np.zeros(2000, np.int8), ["x" * 20_000])
    data = written({"id": range(2000), "note": note}, store_schema=as_dictionary)
    monkeypatch.setattr(parquet, "_BATCH_BYTES", 1 << 20)
    assert len(next(read(source_of("a", data)).batches())) < 60
    monkeypatch.setattr(parquet, "DECODED_FLOOR", 1)
    assert "1,000 times" in refused(data, "--tag", "t")


def test_pandas_periods_are_not_read_as_counts(refused):
    notes = {"ARROW:extension:name": "pandas.period", "ARROW:extension:metadata": '{"freq": "M"}'}
    schema = pa.schema([("id", pa.int64()), pa.field("cohort", pa.int64(), metadata=notes)])
    pq.write_table(pa.table([[1], [650]], schema=schema), out := io.BytesIO())
    assert "“cohort” holds pandas' periods" in refused(out.getvalue())


@pytest.mark.parametrize("block", [3, 1 << 20])
def test_files_joined_end_to_end_are_refused(refused, monkeypatch, block):
    monkeypatch.setattr(parquet, "_SEARCHED_AT_ONCE", block)
    assert "joined end to end" in refused(written({"id": [1, 2]}) + written({"id": [3, 4]}))


@pytest.mark.parametrize("name", ["phone", "zip"])
@pytest.mark.parametrize("code", [pa.array([13800138001.0], pa.float32()), [1e17]])
def test_a_code_that_a_float_has_rounded_is_a_bad_row(refused, name, code):
    assert "rounded" in refused(written({"id": [1], name: code}))
