"""A list of users for one tag, as text or as int64 words."""

import pytest

from tests.helpers import tag, who


@pytest.mark.parametrize(
    ("mode", "members", "everyone"),
    [
        ("add", ["1", "2", "3", "x"], ["1", "2", "3", "x"]),
        ("remove", ["1"], ["1", "2"]),
        ("replace", ["2", "3", "x"], ["1", "2", "3", "x"]),
    ],
)
def test_modes(load, blocks, mode, members, everyone):
    tag("vip", 1, 2)
    load("2\n3\n\nx\n3\n", "--tag", "vip", "--mode", mode, name="list.txt")
    assert (who("vip"), who("ALL")) == (members, everyone)


@pytest.mark.parametrize("name", ["list.txt", "list.csv"])
@pytest.mark.parametrize("header", ["", "email\n", "User ID\n", "手机号\n"])
def test_a_header_is_optional(load, name, header):
    load(f"{header}a@example.com\nb@example.com\n", "--tag", "t", name=name)
    assert who("t") == ["a@example.com", "b@example.com"]


def test_an_unclear_first_line_is_asked_about(load, refused):
    assert "--header" in refused("winners\n11\n12\n", "--tag", "t")
    load("winners\n11\n12\n", "--tag", "with", "--header", "no")
    load("winners\n11\n12\n", "--tag", "without", "--header", "yes")
    assert who("with AND NOT without") == ["winners"]


def test_other_columns_are_ignored(load):
    report = load("city,uid\nParis,1\nLyon,1\n", "--tag", "t")
    assert [effect["name"] for effect in report["effects"]] == ["t"]


def test_lines_that_could_be_a_table_are_asked_about(load, refused):
    assert "--format txt" in refused("a,1\nb,2\n", "--tag", "t", name="list.txt")
    load("a,1\nb,2\n", "--tag", "t", "--format", "txt", name="list.txt")
    assert who("t") == ["a,1", "b,2"]


def test_removing_from_a_mistyped_tag_names_the_nearest(refused):
    tag("premium", 1)
    assert "“premium”" in refused("1\n", "--tag", "premum", "--mode", "remove")


def test_an_empty_file_does_not_empty_a_tag(refused):
    tag("vip", 1)
    assert "empty" in refused("", "--tag", "vip", "--mode", "replace", name="list.txt")


@pytest.mark.parametrize(
    "content", ["[5, -9223372036854775808]", '{"1": "-9223372036854775808", "0": "5"}']
)
def test_words_as_an_array_or_an_object(load, content):
    load(content, "--tag", "t", "--format", "int64-json", name="t.json")
    assert who("t") == ["0", "2", "127"]


def test_words_of_several_tags(load):
    assert load('{"a": [1], "b": {"67108863": 1}}', name="tags.json")["users"] == 2
    assert (who("a"), who("b")) == (["0"], [str(2**32 - 64)])


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("[9223372036854775808]", "word 0"),
        ("[1, 1.5]", "word 1"),
        ("[true]", "word 0"),
        ('{"67108864": 1}', "word number"),
        ('{"0": 1, "0": 2}', "twice"),
        ("[1,\n", "line 2"),
        ('{"a": [1]}', "Leave out --tag"),
    ],
)
def test_bad_words(refused, content, said):
    assert said in refused(content, "--tag", "t", "--format", "int64-json", name="t.json")
