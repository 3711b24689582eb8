"""Which rows go in, which users stay, and what is pointed out."""

import csv
import random

import pytest

from tags.imports import id_resolver
from tags.models import Identifier
from tests.helpers import count, give, tag, who


def test_every_row_is_applied_or_rejected(load, blocks, tmp_path):
    tag("vip", 9)
    content = (
        "id,vip,n\n1,yes,5\n,no,1\n\nx,=1+1,-2\n1,yes,5\n"
        "id,vip,n\n7.3E+18,no,1\ny,no,3,@a\nz,no,4\n"
    )
    report = load(content, "--skip-bad-rows", "--rejected", tmp_path / "out.csv")
    assert [report[n] for n in ("rows", "applied", "rejected", "repeats", "users")] == [
        8,
        3,
        5,
        1,
        2,
    ]
    assert (who("ALL"), who("n >= 4")) == (["1", "9", "z"], ["1", "z"])
    assert list(Identifier.objects.values_list("text", flat=True)) == ["z"]
    header, *rows = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    assert header[:-1] == ["line", "reason", "id", "vip", "n"]
    assert [row[0] for row in rows] == ["3", "5", "7", "8", "9"]
    assert "neither yes nor no" in rows[1][1]
    assert (rows[1][2:], rows[4][2:]) == (["x", "'=1+1", "-2"], ["y", "no", "3", "'@a"])


def test_rejected_rows_never_overwrite_the_file(refused, tmp_path):
    assert "--rejected" in refused("id\n1\n", "--rejected", tmp_path / "users.csv")
    assert "--rejected" in refused("id\n1\n", "--rejected", tmp_path / "nowhere" / "out.csv")
    assert (tmp_path / "users.csv").read_text() == "id\n1\n"


def test_blank_cells_can_clear(load, blocks):
    load("id,vip,city,n,day\n" + "".join(f"{n},yes,Paris,5,2024-01-01\n" for n in (1, 2, 3)))
    load("id,vip,city,n,day\n1,,,N/A,\n2,yes,Lyon,6,2024-01-02\n2,,,,\n", "--blank", "clear")
    assert who("vip OR city IS SET OR n IS SET OR day IS SET") == ["2", "3"]
    assert who("vip AND city = Lyon AND n = 6") == ["2"]


def test_known_only_leaves_strangers_out(load, refused, blocks):
    tag("vip", 1, "a")
    report = load("id,vip\n1,no\n2,yes\nb,perhaps\na,yes\nb,no\n", "--known-only")
    assert (report["rows"], report["users"], report["rejected"]) == (5, 2, 3)
    assert (who("ALL"), who("vip"), Identifier.objects.count()) == (["1", "a"], ["a"], 1)
    assert "line 2" in refused("id,vip\n,yes\n", "--known-only")


def test_the_absent_retire_but_not_those_with_a_bad_row(load, refused):
    tag("vip", 1, 2, 3)
    content, flags = "id,vip\n1,yes\n2,perhaps\n4,perhaps\n", ["--retire-absent", "--skip-bad-rows"]
    assert load(content, *flags, "--dry-run")["retired"] == 1
    assert count("ALL") == 3
    load(content, *flags)
    assert who("vip") == who("ALL") == ["1", "2"]
    assert "everyone would retire" in refused("id\n", "--retire-absent")


def test_ids_that_nearly_match_are_counted(load, blocks):
    tag("old", 71, "0088", "Ann@x.org", "bo@x.org", "ZOË", "same", "Same")
    content = "id\n0071\n88\nann@x.org\nBO@x.org\nBO@x.org\nzoë\nSame\nnew\nNew\n5\n"
    assert load(content, "--dry-run")["lookalikes"] == 3
    report = load(content)
    assert (report["lookalikes"], report["new_users"]) == (3, 6)
    assert "leading zeros or punctuation: 3" in report["notes"][0]


def test_a_padded_id_matches_without_any_dictionary(load):
    tag("old", 0, 71)
    assert load("id\n0071\n000\n72\n", "--lookalikes", "new")["lookalikes"] == 2


def test_a_column_of_nearly_a_name_is_offered_it(load):
    give(9, lifetime_value=1, spend_2023=1)
    content = "id,Lifetime Valeu,spend_2024\n1,5,6\n"
    assert load(content, "--dry-run")["offers"] == {"Lifetime Valeu": "lifetime_value"}
    assert load(content, "--into", "Lifetime Valeu=lifetime_value")["offers"] == {}
    assert who("lifetime_value = 5") == ["1"]


def test_two_columns_cannot_share_a_target(refused):
    assert "Two columns" in refused("id,a,b\n1,x,y\n", "--into", "a=B")


def test_choices_are_reused_but_never_the_destructive(load, refused):
    flags = ["--id-column=ref", "--date-order=dmy", "--column=note=skip", "--repeats=last"]
    load("ref,day,note\n1,03/04/2024,x\n", *flags, "--retire-absent", "--blank=clear")
    again = "NOTE,Day,ref\ny,05/04/2024,2\ny,,1\n"
    assert "--id-column" in refused(again)
    assert load(again, "--as-before")["columns"]["NOTE"] == "skip"
    assert who("day BETWEEN 2024-04-03 AND 2024-04-05") == ["1", "2"]
    assert "--repeats" in refused(again + "y,06/04/2024,2\n", "--as-before")


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_text_ids_keep_their_rows_through_the_sorted_pass(load, monkeypatch, flags):
    monkeypatch.setattr("tags.formats.text.BLOCK", 200)
    monkeypatch.setattr(id_resolver, "PAGE", 3)
    monkeypatch.setattr(id_resolver, "RANGE_PAGES", 4)
    numbers = random.Random(2).choices(range(150), k=300)
    names = {n: ["é", "", "U", " u"][n % 4] + str(n) for n in numbers}
    report = load("id,n\n" + "".join(f"{names[n]},{n}\n" for n in numbers), *flags)
    assert report["new_users"] == len(names)
    expected = set() if flags else {names[n].strip() for n in numbers if n < 60}
    assert set(who("ALL" if flags else "n < 60")) == expected
