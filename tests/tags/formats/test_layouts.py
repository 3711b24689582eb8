"""Finding the users among titles, rules, footers and stray cells."""

import pytest

from tests.helpers import tag, who
from tests.tags.imports.books import workbook

IDS = ["1001", "1002", "1003"]
LIST = "1001\n1002\n1003\n"
TITLES = [
    "Members\n",
    "Q1-2024\n",
    "User IDs\n",
    "Customer IDs\nExported 2024-03-01\n",
    "Members\nMarch 2024\nConfidential\n",
    "Report,March\n",
    "Members,March 2024\n",
    "Account ID:,12345\nCreated,2024-03-01\n\n",
    "会员名单\n",
]


def sheet(text):
    return [line.split(",") for line in text.splitlines()]


@pytest.mark.parametrize("title", TITLES)
@pytest.mark.parametrize(
    "table", ["user_id\n" + LIST, "user_id,city\n1001,Rome\n1002,Oslo\n1003,Nice\n"]
)
def test_titles_are_left_out(load, title, table):
    files = {
        "a.csv": title + table,
        "a.txt": title + table,
        "semicolons.csv": title + table.replace(",", ";"),
        "a.xlsx": workbook(S=sheet(title + table)),
    }
    for name, content in files.items():
        assert load(content, name=name)["rows"] == 3, name
        assert who("ALL") == IDS


@pytest.mark.parametrize("title", ["Members\n", "Members\nMarch 2024\n", "Q1-2024\n"])
def test_titles_above_addresses(load, title):
    load(title + "email\na@x.org\nb@x.org\n", "--tag", "t")
    assert who("t") == ["a@x.org", "b@x.org"]


@pytest.mark.parametrize(
    "rows",
    ["email,state\na@x.org,ID\n", "name,land\nAnn,ID\nBo,US\n", "login,by\nann,uid\nbo,mail\n"],
)
def test_a_value_such_as_idaho_is_no_header(refused, rows):
    assert f"“{rows.split(',')[0]}”" in refused(rows)


def test_years_may_name_columns(load):
    assert load("Report\nid,2024\nann,5\n", name="a.txt")["columns"]["2024"] == "number"


@pytest.mark.parametrize("cover", ["Members\nMade by Ann\n", "Customer ID,77\nMade by,Ann\n"])
def test_a_cover_sheet(load, refused, cover):
    assert "--sheet" in refused(workbook(Cover=sheet(cover), Data=sheet(LIST)), "--tag", "t")
    load(workbook(Cover=sheet(cover), Data=sheet("user_id\n" + LIST)))
    assert who("ALL") == IDS


@pytest.mark.parametrize(
    "rows",
    ["1001,new\n1002,\n1003,\n", "1001,\n1002,user\n1003,\n", "1001,\n1002,\n\n1003,call back\n"],
)
def test_a_list_with_a_stray_cell(load, rows):
    for content in rows, workbook(S=sheet(rows)):
        assert load(content, "--tag", "t")["rows"] == 3
        assert who("t") == IDS


def test_what_is_unclear_in_a_list_is_named(refused):
    assert "line 2: The cell “1003”" in refused("1001\n1002,1003\n1004\n", "--tag", "t")
    assert "Line 3, “user_id”" in refused("1\n2\nuser_id\n3\n", "--tag", "t")
    assert "“Q1-2024”" in refused("Q1-2024\n" + LIST, "--tag", "t")


@pytest.mark.parametrize("header", ["email_sha256", "md5", "phone1", "Name"])
def test_other_headers_of_a_list(load, header):
    load(f"{header}\nab12\ncd34\n", "--tag", "t", name="a.txt")
    assert who("t") == ["ab12", "cd34"]


@pytest.mark.parametrize("name", ["a.txt", "a.out"])
@pytest.mark.parametrize(
    "content",
    [
        " id | city\n----+----------\n  1 | New York\n 22 |\n(2 rows)\n\nTime: 0.4 ms\n",
        "id|city\n1|New York\n22|\n(2 rows)\n",
        "mysql> select city, id, 1;\n+----+----------+\n| id | city     |\n+----+----------+\n"
        "|  1 | New York |\n| 22 |          |\n+----+----------+\n2 rows in set (0.00 sec)\n",
        "id          city\n----------- --------\n          1 New York\n         22\n\n"
        "(2 rows affected)\n",
        "id,city\n--,----\n1,New York\n22,\n\n(2 rows affected)\n",
        "Members\nid  city\n1   New York\n22\n",
        "id,city\r\n1,New York\r\n22,\r\n\x1a",
    ],
)
def test_what_shells_print(load, blocks, name, content):
    assert load(content, name=name)["rows"] == 2
    assert (who("ALL"), who('city = "New York"')) == (["1", "22"], ["1"])


def test_one_column_from_a_shell(load):
    load(" user_id\n---------\n" + LIST + "(3 rows)\n", name="a.txt")
    assert who("ALL") == IDS


def test_a_user_who_looks_like_a_footer_is_kept(load):
    tag("old", "(3 rows)")
    assert load("id\n1\n(3 rows)\n")["rows"] == 2


@pytest.mark.parametrize(
    "content",
    [
        "user_id city spend\n1 Rome 5\n2 Oslo\n3 Nice 7\n",
        "user_id  city  spend\n1        Rome  5\n2 Oslo\n3        Nice  7\n",
        "id city spend\n1 Rome 5\nOslo\n3 Nice 7\n",
        "name id city\nBo 1 Oslo\nAnna Rome\nCy 3 Nice\n",
    ],
)
def test_a_short_spaced_row_gives_no_wrong_id(refused, content):
    assert "line 3" in refused(content, name="a.txt")


@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
def test_spaced_lines_with_no_header_are_asked_about(load, refused, name):
    content = "1001 Rome\n1002 Oslo\n1003 Nice\n"
    assert "--format aligned" in refused(content, "--tag", "t", name=name)
    load(content, "--tag=t", "--format=aligned", "--header=no", "--id-column=column 1", name=name)
    assert who("t") == IDS


@pytest.mark.parametrize(
    "content",
    [
        "用户ID  城市      等级  积分\n1       乌鲁木齐  金卡  5\n2       北京            7\n"
        "3                 银卡\n",
        "用户ID  城市    等级  积分\n1     乌鲁木齐  金卡  5\n2     北京        7\n"
        "3           银卡\n",
    ],
    ids=["by width", "by length"],
)
def test_aligned_chinese(load, content):
    load(content, name="a.txt")
    assert (who("城市 = 北京 AND 积分 = 7"), who("等级 = 银卡")) == (["2"], ["3"])


def test_a_repeated_header_with_its_byte_order_mark(refused, blocks):
    assert "comes again" in refused("id\n1\n".encode("utf-8-sig") * 2)
