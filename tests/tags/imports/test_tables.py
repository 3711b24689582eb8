"""What a table's columns become."""

import random

import pytest

from tags.imports.columns import tags
from tags.models import Identifier, Target
from tests.helpers import count, give, tag, who


def test_each_column_gets_its_kind(load, blocks):
    report = load("user_id,vip,city,tags,empty\n1,Yes,Paris,a;b,\n2,否,PARIS,b，c,\nx,,Lyon,,\n")
    assert report["columns"] == {
        "user_id": "id",
        "vip": "tag",
        "city": "choice",
        "tags": "tags",
        "empty": "skip",
    }
    assert (report["rows"], report["users"], report["new_users"]) == (3, 3, 3)
    assert [who(q) for q in ("vip", "city = Paris", "b", "c")] == [
        ["1"],
        ["1", "2"],
        ["1", "2"],
        ["2"],
    ]


@pytest.mark.parametrize(("values", "kind"), [(1000, "choice"), (1001, "text")])
def test_a_column_of_many_values_is_text(load, values, kind):
    rows = "".join(f"{n},v{n}\n" for n in range(values))
    assert load(f"id,note\n{rows}")["columns"]["note"] == kind


def test_a_late_value_decides_the_kind(load, blocks):
    assert load("id,plan\n" + "1,yes\n" * 30 + "2,maybe\n" * 2)["columns"]["plan"] == "choice"


def test_an_existing_name_keeps_its_kind(load):
    give(9, level="high")
    load("id,LEVEL\n1,1\n2,0\n")
    assert who('level = "0"') == ["2"]


def test_a_kind_can_be_chosen(load):
    report = load("id,a,b\n1,yes,x|y\n", "--column", "A=skip", "--column", "b=tags")
    assert [effect["name"] for effect in report["effects"]] == ["x", "y"]


def test_no_clears_and_blank_changes_nothing(load):
    load("id,vip,city\n1,yes,Paris\n2,yes,Paris\n3,yes,Paris\n")
    report = load("id,vip,city\n1,no,\n2,,Lyon\n")
    assert (who("vip"), who("city = Paris")) == (["2", "3"], ["1", "3"])
    assert [(e["name"], e["added"], e["removed"]) for e in report["effects"]] == [
        ("vip", 0, 1),
        ("city", 1, 0),
    ]


def test_ids_are_exact(load):
    load("id\n71\n0071\n 71 \naB\nab\n+71\n4294967295\n4294967296\n0\n")
    assert sorted(who("ALL")) == ["+71", "0", "0071", "4294967295", "4294967296", "71", "aB", "ab"]
    assert Identifier.objects.count() == 5


def test_differing_rows_need_a_decision(load, refused, blocks):
    content = "id,city,tag\n1,Paris,a\n2,Nice,a\n1,paris,b\n1,Lyon,c\n1,,d\n"
    message = refused(content)
    assert all(part in message for part in ("line 5", "“city”", "--repeats last"))
    assert load(content, "--repeats", "last")["users"] == 2
    assert who("city = Lyon AND a AND b AND c AND d") == ["1"]
    assert who("city = Paris") == []


def test_a_dry_run_reports_the_same_and_stores_nothing(load, blocks):
    tag("vip", 1, "old")
    content = "id,vip,city\n1,no,Paris\nnew,yes,Lyon\nold,yes,\nnew,yes,Lyon\n"
    dry = load(content, "--dry-run")
    assert (count("ALL"), Identifier.objects.count(), Target.objects.count()) == (2, 1, 1)
    assert dry == load(content) | {"change": None}


@pytest.mark.parametrize("name", ["id", "UID", "user_id", "customerID", "用户ID", "Member No."])
def test_the_id_column_is_known_by_its_name(load, name):
    load(f"city,{name}\nParis,7\n")
    assert who("city = Paris") == ["7"]


@pytest.mark.parametrize("header", ["who,ref", "id,user_id"])
def test_an_unclear_id_column_is_asked_for(load, refused, header):
    assert "--id-column" in refused(f"{header}\n1,2\n")
    load(f"{header}\n1,2\n", "--id-column", header.split(",")[1])
    assert who("ALL") == ["2"]


@pytest.mark.parametrize(
    ("row", "said"),
    [
        (",yes", "An ID is empty"),
        ("3,yes,extra", "“extra”"),
        ("3,perhaps", "“perhaps”"),
        ("7.3E+18,yes", "rounded"),
        ("a\tb,yes", "control character"),
        ("x" * 256 + ",yes", "longer than 255"),
        ('"3,yes', "quote"),
        ("id,vip", "comes again"),
    ],
)
def test_a_bad_row_is_named_and_stops_everything(refused, blocks, row, said):
    message = refused(f"id,vip\n1,yes\n\n{row}\n4,no\n", "--column", "vip=tag")
    assert "line 4" in message
    assert said in message
    assert count("ALL") == 0


@pytest.mark.parametrize(
    ("content", "flags", "said"),
    [
        ("", [], "empty"),
        ("id,a,A\n1,2,3\n", [], "Two columns"),
        ("id,a\n1,2\n", ["--column", "b=tag"], "no column “b”"),
        ("id,a\n1,2\n", ["--column", "a=colour"], "no kind"),
        ("id,a\n1,2\n", ["--column", "a"], "NAME=KIND"),
        ("id,a\n1,2\n", ["--mode", "replace"], "--tag"),
        ("id,a\n1,2\n", ["--sheet", "One"], "workbook"),
        ("1\n2\n", [], "--tag"),
    ],
)
def test_a_mistaken_request_says_why(refused, content, flags, said):
    assert said in refused(content, *flags)


def test_a_random_table_agrees_with_plain_sets(load, blocks, monkeypatch):
    monkeypatch.setattr(tags, "FOLD_AT", 50)
    pick = random.Random(4).choice
    people = [str(n * 300_007) for n in range(25)] + [f"u{n}" for n in range(25)]
    rows = [
        (pick(people), pick(["y", "n", ""]), pick(["p", "q", "r", ""]), pick(["a", "b", "a|b", ""]))
        for _ in range(200)
    ]
    load("id,vip,city,tags\n" + "\n".join(map(",".join, rows)), "--repeats", "last")
    vip, city = ({row[0]: row[at] for row in rows if row[at]} for at in (1, 2))
    assert set(who("ALL")) == {row[0] for row in rows}
    assert set(who("vip")) == {user for user in vip if vip[user] == "y"}
    for value in "pqr":
        assert set(who(f"city = {value}")) == {user for user in city if city[user] == value}
    for name in "ab":
        assert set(who(name)) == {row[0] for row in rows if name in row[3]}
