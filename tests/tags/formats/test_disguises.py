"""Files that are not what they seem, and rows with something around them."""

import gzip
import json

import pytest

from tags.erasure.requests import ids_in
from tags.imports.options import Options
from tests.helpers import bitsift, who

PAGE = "<html>\n<body>\n<table>\n<tr><td>1001</td></tr>\n</table>\n</body>\n</html>\n"
ROWS = "id,city\n1,Rome\n2,Oslo\n"


@pytest.mark.parametrize("name", ["a.json", "a.txt"])
def test_an_array_of_numbers_asks(load, refused, name):
    message = refused("[1001, 1002]", "--tag", "t", name=name)
    assert "--format json" in message
    assert "--format int64-json" in message
    load("[5, 1]", "--tag", "ids", "--format", "json", name=name)
    load("[5, 1]", "--tag", "words", "--format", "int64-json", name=name)
    assert (who("ids"), who("words")) == (["1", "5"], ["0", "2", "64"])


def test_json_ids_stay_exact(load):
    load('["ann", "007", 12345678901234567891, 3]', "--tag", "t", name="a.json")
    assert set(who("t")) == {"ann", "007", "12345678901234567891", "3"}


def test_arrays_of_ids_under_tags_ask(load, refused):
    content = '{"a b": [1001, 1002], "新": [1002, 1003]}'
    assert "--format json" in refused(content, name="a.json")
    load(content, "--format", "json", name="a.json")
    assert who('"a b" AND 新') == ["1002"]
    assert "a, b" in refused('{"a, b": [1]}', "--format", "json", name="a.json")


@pytest.mark.parametrize("content", ['[1, {"id": 1}]', "[[1]]", "[1, true]", "5"])
def test_other_json_is_no_list_of_ids(refused, content):
    assert "only IDs" in refused(content, "--tag", "t", "--format", "json", name="a.json")


@pytest.mark.parametrize("name", ["a.xls", "a.xlsx", "a.csv"])
@pytest.mark.parametrize(
    "content",
    [
        PAGE,
        PAGE.encode("utf-16"),
        gzip.compress(PAGE.encode(), mtime=0),
        '\ufeff\n<?xml version="1.0"?>\n<Workbook/>\n',
        "<TABLE border=1><TR><TD>1001</TD></TR></TABLE>",
        "<users>\n<id>1</id>\n</users>\n",
        "MIME-Version: 1.0\nX-Document-Type: Workbook\n",
    ],
)
def test_a_web_page_or_xml_is_refused_as_that(refused, name, content):
    message = refused(content, "--tag", "t", name=name)
    assert "web page or XML" in message
    assert "XLSX" in message


@pytest.mark.parametrize(
    "content",
    [
        f"```csv\n{ROWS}```\n",
        f"```\r\n{ROWS}```",
        f"~~~\n{ROWS}~~~\n\n",
        f"{ROWS}```\n",
        f"{ROWS}```\nAnything else?\n",
        f"Result\n```\n{ROWS}```\n",
        "┌───────┬─────────┐\n│  id   │  city   │\n│ int64 │ varchar │\n├───────┼─────────┤\n"
        "│     1 │ Rome    │\n│     2 │ Oslo    │\n└───────┴─────────┘\n",
        f"Sure, here are the 2 users, by ID:\n\n```csv\n{ROWS}```\n\nAnything else?\nThanks\n",
        "| id | city |\n|---|---|\n| 1 | Rome |\n| 2 | Oslo |\n\nAnything else?\n",
        "id | city\n:-- | --:\n1 | Rome\n2 | Oslo\n",
        "| id | city |\n|:-:|:-:|\n| 1 | Rome |\n| 2 | Oslo |\n",
        "```\n| id | city |\n| -- | ---- |\n| 1 | Rome |\n| 2 | Oslo |\n```\n",
        "┌────┬──────┐\n│ id │ city │\n├────┼──────┤\n"
        "│ 1  │ Rome │\n│ 2  │ Oslo │\n└────┴──────┘\n",
        f"{ROWS}(2 rows)\nTime: 0.412 ms\nshop=# \n",
        f"{ROWS}\n(2 rows affected)\n\nCompletion time: 2024-03-01T10:00:00\n",
        f"{ROWS}(2 Zeilen)\n",
        f"{ROWS}Time taken: 0.1 seconds, Fetched: 2 row(s)\n",
        f"{ROWS}\\.\n",
        f"{ROWS}ann@host:~$ \n",
    ],
)
def test_what_surrounds_the_rows_is_nobody(load, blocks, content):
    load(content)
    assert (who("ALL"), who("city = Oslo")) == (["1", "2"], ["2"])


@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
@pytest.mark.parametrize(
    "content",
    [
        "The winners:\n```text\n1\n2\n```\nGood luck!\n",
        "1\n2\n```\n",
        "| id |\n|----|\n| 1 |\n| 2 |\n",
    ],
)
def test_a_list_in_markdown(load, tmp_path, name, content):
    load(content, "--tag", "t", name=name)
    assert who("ALL") == ids_in(tmp_path / name, Options())[0] == ["1", "2"]


@pytest.mark.parametrize("more", ["3,Lyon\n", "```\n3,Lyon\n```\n"])
def test_rows_after_the_fence_are_not_dropped(refused, blocks, more):
    assert "line 6" in refused(f"```\n{ROWS}```\n{more}")


def test_two_stray_quotes_do_not_swallow_rows(load, refused, blocks):
    assert "line 2" in refused('id,city\n1,"Rome\n2,Oslo\n3,Lyon"\n4,Nice\n')
    assert load('id,street\n1,"Flat 2\n14, High Street"\n')["rows"] == 1


@pytest.mark.parametrize("note", ["Ran:\n```\nls\n```\nok", "Call\nTime: 3pm", "a\n(2 rows)\nb"])
def test_a_quoted_cell_keeps_lines_that_look_like_a_footer(load, note, tmp_path):
    load(f'id,note\n1,"{note}"\n(1 row)\n', "--column", "note=text")
    bitsift("export", "ALL", "--column", "note", "--output", out := tmp_path / "out.jsonl")
    assert json.loads(out.read_text()) == {"user_id": "1", "note": note}
