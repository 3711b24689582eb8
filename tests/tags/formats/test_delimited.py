"""CSV as different programs save it."""

import pytest

from tests.helpers import who

PLAIN = "id,city\n1,Zürich\n2,Lyon\n"


@pytest.mark.parametrize(
    "content",
    [
        *(PLAIN.replace(",", separator) for separator in ",;\t|"),
        *(PLAIN.replace("\n", ending) for ending in ("\r\n", "\r", "\n\n", ",\n")),
        *(PLAIN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")),
        PLAIN.rstrip(),
        PLAIN.replace(",", " , "),
        "sep=;\n" + PLAIN.replace(",", ";"),
        "Customers in March\n\n" + PLAIN,
        '"id","city"\n"1","Zürich"\n"2","Lyon"\n',
        "id,city,note\n1,Zürich\n2,Lyon,x\n,,\n",
    ],
)
def test_the_same_table_saved_another_way(load, blocks, content):
    assert load(content)["rows"] == 2
    assert (who("ALL"), who("city = Zürich")) == (["1", "2"], ["1"])


def test_chinese_saved_by_excel(load):
    load("用户ID,城市,会员\n1,北京,是\n2,上海,否\n".encode("gbk"))
    assert who("城市 = 北京 AND 会员") == ["1"]


def test_tag_lists_do_not_outvote_the_separator(load):
    load("id,tags\n1,a;b;c;d\n2,a;b;c;e\n")
    assert who("d") == ["1"]


def test_lines_are_counted_through_a_cell_of_several(refused, blocks):
    assert "line 5" in refused('id,note\n1,"one\ntwo\nthree"\n,x\n')


@pytest.mark.parametrize("plain_rows", [300, 10_000])
@pytest.mark.parametrize(
    ("city", "encoding"), [("Zürich", "cp1252"), ("北京", "gb18030"), ("Zürich", "utf-8")]
)
def test_a_few_letters_in_a_plain_file(load, plain_rows, city, encoding):
    rows = "1000,Yes,Month-to-month\n" * plain_rows + f"2,No,{city}\n" * 20
    notes = load(f"id,vip,city\n{rows}".encode(encoding))["notes"]
    assert who(f"city = {city}") == ["2"]
    assert [encoding in note for note in notes] == ([] if encoding == "utf-8" else [True])


def test_a_late_byte_of_another_encoding_is_placed(refused):
    content = ("id,city\n1,Zürich\n" + "1000,Month-to-month\n" * 30_000).encode() + b"2,K\xf6ln\n"
    message = refused(content)
    assert "line 30003" in message
    assert "--encoding" in message


def test_a_named_encoding_is_used(load, refused):
    content = "id,city\n1,Москва\n".encode("cp1251")
    assert "no encoding" in refused(content, "--encoding", "klingon")
    load(content, "--encoding", "cp1251")
    assert who("city = Москва") == ["1"]


def test_a_binary_file_is_refused(refused):
    assert "not a text file" in refused(b"\x89PNG\x00" + bytes(range(256)) * 4)


def test_a_control_character_is_placed_once_the_file_is_known_to_be_text(refused):
    assert "--encoding" in refused("id\n1\na\x01b\n")
    assert "line 3" in refused("id\n1\na\x01b\n", "--encoding", "utf-8")


@pytest.mark.parametrize(
    ("row", "city"), [('"abc" def', "abc def"), ('5" disk', r"5\" disk"), ('"Rome" ', "Rome")]
)
def test_quotes_that_excel_takes(load, blocks, row, city):
    assert load(f'id,city\n1,{row}\n2,"Oslo"\n')["rows"] == 2
    assert who(f'city = "{city}"') == ["1"]


@pytest.mark.parametrize("rest", ['1,"Rome\n2,"Oslo"\n', '1,"Rome', '1,"a" b,"c\n2,x\n'])
def test_a_quote_left_open_is_refused(refused, blocks, rest):
    assert "line 2" in refused("id,city\n" + rest)


@pytest.mark.parametrize("cell", ['[""a"",""\\u4f1a""]', "['a', '会']", "{a,会}"])
def test_tags_printed_as_an_array(load, cell):
    report = load(f'id,tags\n1,"{cell}"\n2,[]\n3,[b]\n')
    assert {effect["name"] for effect in report["effects"]} == {"a", "会", "[b]"}


def test_a_nul_does_not_stop_the_search_for_the_separator(load):
    rows = "".join(f"{user},Rome,x\n" for user in range(1, 50))
    load(f"user_id,city,a;id\n{rows}50,Oslo,\0\n", "--column", "a;id=skip")
    assert who("city = Oslo") == ["50"]
