"""JSON and JSON Lines, in the shapes that programs write."""

import gzip
import json
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tags.formats import json_files, json_rows, json_stream, text
from tags.models import Attribute, Tag
from tests.helpers import give, who
from tests.tags.formats.test_table import cells, read, source_of

ROWS = [
    {"user_id": 9007199254740993, "vip": True, "spend": 0.1, "code": "00123", "tags": ["a", "b"]},
    {"code": "yes", "spend": None, "vip": False, "user_id": "zoë", "home": {"city": "Köln"}},
    {"user_id": "7", "spend": 1.234, "home": None, "tags": [], "joined": "2024-03-01"},
    {"user_id": 7, "tags": ["a"]},
]


def lines(*rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


SHAPES = {
    "a.jsonl": lines(*ROWS),
    "windows.ndjson": ("\ufeff" + lines(*ROWS).replace("\n", "\r\n\r\n")),
    "powershell.jsonl": lines(*ROWS).encode("utf-16"),
    "spark.json.gz": gzip.compress(lines(*ROWS).encode(), mtime=0),
    "jq": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "joined.txt": "".join(map(json.dumps, ROWS)),
    "array.json": json.dumps(ROWS),
    "array.jsonl": json.dumps(ROWS, indent=4),
    "answer.json": json.dumps({"total": 4, "ok": [1], "data": ROWS, "next": {"page": None}}),
    "deep": json.dumps({"result": {"users": ROWS}}, indent=1),
}


@pytest.fixture
def in_pieces(monkeypatch):
    """A few characters at a time, and each row a batch of its own."""
    monkeypatch.setattr(text, "BLOCK", 3)
    monkeypatch.setattr(json_files, "_HELD_AT_ONCE", 1)


@pytest.mark.parametrize("name", SHAPES)
def test_every_shape_gives_the_same_users(load, name, request):
    if name in ("jq", "answer.json"):
        request.getfixturevalue("in_pieces")
    report = load(SHAPES[name], "--decimal", "comma", name=name)
    assert who('vip AND a AND b AND spend = 0.1 AND code = "00123"') == ["9007199254740993"]
    assert who('code = yes AND spend IS NOT SET AND "home.city" = Köln') == ["zoë"]
    assert who("spend = 1.234 AND joined = 2024-03 AND a") == ["7"]
    assert report["users"] == 3 and "home" not in report["columns"]


@pytest.mark.parametrize(
    ("values", "kind", "query"),
    [
        ('"yes" "no"', "choice", "x = yes"),
        ('"12" "13"', "choice", 'x = "12"'),
        ("1 0", "number", "x = 1"),
        ("123456789012345678.000000001 1e-3", "number", "x = 123456789012345678.000000001"),
        ("1.5 NaN", "number", "x IS SET"),
        ('1.500 "" "N/A"', "number", "x = 1.5"),
        ('1.500 "2,5"', "number", "x = 1.5"),
        ('"02134" 10001', "choice", 'x = "02134"'),
        ('true "no" 0', "tag", "x"),
        ('"2024-03-01T23:30:00-02:00" "2024-03-01"', "date", "x = 2024-03-02"),
        ('"01/02/2024" "13/02/2024"', "date", "x = 2024-02-01"),
        ('"2024年3月1日" "2024/3/2"', "date", "x = 2024-03-01"),
        ('"1-Mar-2024" "2-Mar-2024"', "date", "x = 2024-03-01"),
        ('"1.2.24" "1.13.24"', "choice", 'x = "1.2.24"'),
    ],
)
def test_a_value_keeps_its_type(load, values, kind, query):
    rows = "".join(f'{{"id": {at}, "x": {value}}}\n' for at, value in enumerate(values.split()))
    assert load(rows, name="a.jsonl")["columns"]["x"] == kind
    assert who(query) == ["0"]


def test_a_string_that_may_be_two_days_is_asked_about(refused):
    assert "--date-order" in refused(lines({"id": 1, "joined": "01/02/2024"}), name="a.jsonl")


def test_amounts_in_strings_are_pointed_out(load):
    rows = lines({"id": "1", "spend": "12.5", "zip": "10001", "sku": "007"})
    [note] = load(rows, name="a.jsonl")["notes"]
    assert "“spend” is read as a choice: the file has its numbers as strings" in note


def test_ids_that_went_through_a_float(load, refused):
    load('{"id": 1001.0}\n{"id": 1e+05}\n{"id": 12345678901234567891}\n', name="a.jsonl")
    assert who("ALL") == ["1001", "100000", "12345678901234567891"]
    assert "rounded" in refused('{"id": 9007199254740992.0}\n', name="a.jsonl")


@pytest.mark.parametrize("missing", [None, "", "undefined"])
def test_a_row_without_an_id_is_placed_by_its_line(refused, missing):
    rows = [{"id": 1, "vip": True}, {"id": missing, "vip": True}]
    assert "line 3:" in refused("\n" + lines(*rows), name="a.jsonl")
    assert "line 6:" in refused(json.dumps(rows, indent=1), name="a.json")
    assert "line 2:" in refused(json.dumps(rows), name="a.json")


def test_a_log(load):
    rows = [
        {"user": {"id": 1}, "event": "login", "at": "2024-03-01T23:30:00-02:00", "p": [{"a": 1}]},
        {"user": {"id": 2}, "event": "buy", "at": 1709251200000},
    ]
    load(lines(*rows), "--event-column", "event", name="log.jsonl")
    assert (who("did(login, 2024-03-02)"), who("did(buy, 2024-03-01)")) == (["1"], ["2"])


def test_each_item_of_a_list_is_one_tag(load):
    load(lines({"id": 1, "tags": ["a, b", "[VIP]", 'x"y', 5, None]}), name="a.jsonl")
    assert {tag.name for tag in Tag.objects.all()} == {"a, b", "[VIP]", 'x"y', "5"}


def test_other_lists_are_left_out_unless_asked_for(load, refused):
    rows = lines({"id": 1, "likes": ["tea"], "tags": [{"name": "vip"}]}, {"id": 2})
    assert load(rows, name="a.jsonl")["columns"] | {"id": ""} == {
        "id": "",
        "likes": "skip",
        "tags": "skip",
    }
    assert not Tag.objects.exists() and not Attribute.objects.exists()
    load(rows, "--column", "likes=tags", name="a.jsonl")
    assert who("tea") == ["1"]
    assert "lists" in refused(lines({"ids": [1, 2]}, {"ids": [3]}), "--tag", "t", name="a.jsonl")


def test_a_list_does_not_become_an_existing_attribute_s_value(load):
    give(1, likes="tea")
    load(lines({"id": 1, "likes": ["rum"]}), name="a.jsonl")
    assert who("likes = tea") == ["1"]


def test_one_id_a_line(load):
    load('"007"\n7\n', "--tag", "t", "--lookalikes", "new", name="a.jsonl")
    assert who("t") == ["7", "007"]


def test_one_object_is_one_user_unless_it_may_be_a_wrapper(load, refused):
    load('{"id": 1, "vip": true}', name="a.json")
    either = json.dumps({"id": 2, "members": [{"id": 3}]})
    assert "--format jsonl" in refused(either, "--tag", "t", name="a.json")
    load(either, "--tag", "row", "--format", "jsonl", name="a.json")
    load(either, "--tag", "inner", "--format", "json", name="a.json")
    assert (who("vip"), who("row"), who("inner")) == (["1"], ["2"], ["3"])


@pytest.mark.parametrize(
    ("content", "name", "said"),
    [
        ('{"id": 1}\n{"id": 2, "city": "Ro', "a.jsonl", "line 2: The JSON is cut off"),
        ('[{"id": 1},\n{"id": 2}', "a.json", "line 2: The JSON is cut off"),
        ('["ann", "bo", ', "a.json", "cut off"),
        ('{"data": [{"id": 1}]', "a.json", "cut off"),
        ('{"id": 1}\n{"id": 2 "a": 1}\n{"id": 3}\n', "a.jsonl", "line 2, at character 10"),
        ('[{"id": 1}]\n[{"id": 2}]', "a.json", "line 2, at character 1"),
        ('{"id": 1}\n[2]\n', "a.jsonl", 'line 2: “["2"]” is not an object'),
        ('{"id": 1, "optout": true, "optout": false}', "a.jsonl", "“optout” occurs twice"),
        ('{"id": 1, "a.b": 1, "a": {"b": 2}}', "a.jsonl", "“a.b” occurs twice"),
        ('{"id": 1, "City": "a"}\n{"id": 2, "city": "b"}', "a.jsonl", "Two columns"),
        ('{"id": 1}\n{"id": 2, "a": "\\ud800"}', "a.jsonl", "line 2: A string has half"),
        ('{"a": [{"id": 1}], "b": [{"id": 2}]}', "a.json", "both “a” and “b”"),
        ('{"user_id": {"0": 1001}, "age": {"0": 30}}', "a.json", 'orient="records"'),
        ('{"user_id": [1001, 1002], "age": [300, 400]}', "a.json", 'orient="records"'),
        ('{"columns": ["id"], "data": [[1]]}', "a.json", "an object for each row"),
        ('{"7": {"age": 30}, "8": {"age": 31}}', "a.json", "its rows under keys"),
        ('```json\n[{"id": 1}]\n```', "a.json", "no comments or code fences"),
        ('{"id": 1}\n// end', "a.jsonl", "no comments or code fences"),
        ('[{"id": 1},\n]', "a.json", "no comma may follow"),
        ('{"id": 1,}', "a.jsonl", "comma"),
        ("[{}]", "a.json", "no rows"),
        ('{"id": 1, "a": ' + '{"a": ' * 21 + "1" + "}" * 22, "a.jsonl", "20 levels"),
        ('{"id": 1, "a": ' + "[" * 21 + "]" * 21 + "}", "a.jsonl", "20 levels"),
        ("[" * 100_000, "a.json", "20 levels"),
        ('{"id": 1, "a": "' + "x" * 1_100_000, "a.jsonl", "1,000,000 characters"),
        (lines(*({f"k{n}": 1} for n in range(5001))), "a.jsonl", "5,000 columns"),
    ],
    ids=lambda value: value[:25],
)
def test_a_refusal_names_its_cause(refused, content, name, said):
    assert said in refused(content, name=name)


def test_rejected_rows_import_as_the_original_did(load, tmp_path):
    rows = lines(
        {"id": 1, "code": "5", "spend": 1},
        {"id": None, "code": "007", "spend": 1.234, "vip": True, "tags": ["a, b"], "all": [1]},
    )
    load(rows, "--skip-bad-rows", "--rejected", tmp_path / "bad.csv", name="a.jsonl")
    load((tmp_path / "bad.csv").read_text().replace(',"",', ',"2",', 1))
    assert who('code = "007" AND spend = 1.234 AND vip AND "a, b"') == ["2"]
    assert {each.name for each in Attribute.objects.all()} == {"code", "spend"}


def test_rows_with_many_different_keys_are_held_a_few_at_a_time(monkeypatch):
    monkeypatch.setattr(json_rows, "LOOSE_CELLS", 4)
    table = read(source_of("a.jsonl", lines(*({"id": n, f"k{n}": n} for n in range(9))).encode()))
    assert cells(table, 0) == [*"012345678"] and cells(table, 9) == [""] * 8 + ["8"]
    assert max(map(len, table.batches())) == 2


@pytest.mark.parametrize("shape", ["[%s]", '{"data": [%s]}'])
def test_a_large_array_is_never_held_whole(monkeypatch, shape):
    monkeypatch.setattr(text, "BLOCK", 1 << 14)
    monkeypatch.setattr(text, "_HEAD_LINE", 1000)
    monkeypatch.setattr(json_stream, "MAX_VALUE", 1 << 14)
    monkeypatch.setattr(json_files, "_HELD_AT_ONCE", 1 << 16)
    rows = ",".join(json.dumps({"id": n, "note": "x" * 4000}) for n in range(4000))
    source = source_of("a.json", (shape % rows).encode(), encoding="utf-8")
    tracemalloc.start()
    try:
        count = sum(map(len, read(source).batches()))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert count == 4000 and peak < len(rows) / 4


_LEAVES = st.none() | st.booleans() | st.integers() | st.text('a,]}"\\\né🙂', max_size=12)
_VALUES = st.recursive(_LEAVES, lambda s: st.lists(s) | st.dictionaries(st.text("a,"), s))


@settings(max_examples=60, deadline=None)
@given(st.lists(_VALUES, max_size=6), st.integers(1, 40), st.sampled_from([None, 1]))
def test_the_stream_agrees_with_parsing_the_whole(values, size, indent):
    written = json.dumps(values, indent=indent)
    source = source_of("a.json", written.encode())
    source.findings.encoding = "utf-8"
    with pytest.MonkeyPatch.context() as patch, json_stream.opened(source) as stream:
        patch.setattr(text, "BLOCK", size)
        found = [value for _item in stream.items() for value in stream.values()]
        assert (found, stream.peek()) == (json.loads(written, parse_int=str.encode), "")
        assert stream.line == written.count("\n") + 1


@pytest.mark.parametrize("content", ["[]", "[ ]\n", "{}\n"])
def test_empty_json_without_an_ending_is_nobody(load, content):
    load(content, "--tag", "t", name="piped")
    assert who("ALL") == []


@pytest.mark.parametrize(
    "whole", ['["a\\"n", "bo"]', "[1001, 1002]", '[\n  {\n    "id": 1\n  }\n]', '{"user_id": 1}']
)
def test_json_without_an_ending_is_refused_wherever_it_is_cut(refused, whole):
    for length in range(1, len(whole)):
        assert "cut off" in refused(whole[:length], "--tag", "t", name="piped")


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ('[null, "ann"]', "missing ID"),
        ("[1001.0, 1002.0]", "--format json"),
        ('[[1, "a"], [2, "b"]]', "an object for each row"),
    ],
)
def test_an_array_without_an_ending_is_never_taken_for_csv(refused, content, said):
    assert said in refused(content, "--tag", "t", name="piped")


@pytest.mark.parametrize("first", ["[VIP]ann", "{7d1e-42}", "[1]ann"])
def test_an_id_may_begin_with_a_bracket(load, first):
    load(f"{first}\nbo\n", "--tag", "t", "--header", "no", name="piped")
    assert who("t") == sorted([first, "bo"])


@pytest.mark.parametrize("name", ["a.json", "a.jsonl", "piped"])
@pytest.mark.parametrize(
    "answer",
    [{"error": "denied"}, {"errors": ["denied"]}, {"errors": [{"message": "no"}], "data": None}],
)
def test_a_failed_download_is_no_list(refused, answer, name):
    assert "server's answer" in refused(json.dumps(answer), "--tag", "t", name=name)


def test_a_message_beside_users_is_no_failure(load):
    load('{"message": "ok", "data": [{"id": 1}]}', "--tag", "t", name="a.json")
    load('{"message": "hello", "id": 2}', "--tag", "t", name="a.json")
    assert who("t") == ["1", "2"]


def test_ids_as_jq_prints_them(load):
    load('"ann"\n1001\n', "--tag", "t", name="ids.json")
    assert who("t") == ["1001", "ann"]


def test_mongoexport_s_wrappers_are_their_values(load):
    rows = [
        {"_id": {"$oid": "65e1"}, "n": 5, "born": {"$date": "1990-01-01T23:30:00-02:00"}},
        {
            "_id": {"$oid": "65e2"},
            "n": {"$numberLong": "9007199254740993"},
            "born": {"$date": {"$numberLong": "-86400000"}},
            "paid": {"sum": {"$numberDecimal": "1.500"}, "tax": {"$numberDouble": "NaN"}},
        },
    ]
    load(lines(*rows), "--decimal", "comma", name="users.json")
    assert who("n = 5 AND born = 1990-01-02") == ["65e1"]
    assert who('n = 9007199254740993 AND born = 1969-12-31 AND "paid.sum" = 1.5') == ["65e2"]
    assert {each.name for each in Attribute.objects.all()} == {"n", "born", "paid.sum"}


def test_a_lone_mongo_document_reaches_an_existing_tag(load):
    load("id,optout\n65e1,no\n")
    load(lines({"_id": {"$oid": "65e1"}, "optout": {"$numberInt": "1"}}), name="users.json")
    assert who("optout") == ["65e1"]
