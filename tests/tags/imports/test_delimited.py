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


def test_an_accent_far_into_a_plain_file(load, refused):
    content = "id,vip,city\n" + "1000,Yes,Month-to-month\n" * 10_000 + "2,No,Zürich\n"
    message = refused(content.encode("cp1252"))
    assert "line 10002" in message
    assert "--encoding" in message
    load(content)
    assert who("city = Zürich") == ["2"]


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
