"""What the cells of an ID column mean."""

import pytest
from pyroaring import BitMap

from tags.catalogue import suppression
from tags.imports import id_resolver
from tags.models import Tag
from tests.helpers import ADMIN, bitsift, count, tag, who


@pytest.mark.parametrize(
    ("cells", "meant"),
    [
        (
            ["1001\u200b", "\ufeffab", "\u202a+8613\u202c", " \u200e7 "],
            ["7", "1001", "+8613", "ab"],
        ),
        (['="0123"', "5", '="x"'], ["5", "0123", "x"]),
        (["'0123", "'77", "'ab"], ["77", "0123", "ab"]),
        (["`0123", "`4200000000000000000001"], ["0123", "4200000000000000000001"]),
        (["'a1'", "'b2'"], ["a1", "b2"]),
        (["7", "1001.0", "1002.00", "99999999999.0"], ["7", "1001", "1002", "99999999999"]),
        (["1.0", "1.5"], ["1.0", "1.5"]),
        (["1.0", "abc"], ["1.0", "abc"]),
        (["'tis", "twas"], ["'tis", "twas"]),
        (["999", "5.000"], ["999", "5.000"]),
        (["NA", "Nan", "Total", "DE"], ["DE", "NA", "Nan", "Total"]),
        (["Abc", "abc", "A@b", "a@b"], ["A@b", "Abc", "a@b", "abc"]),
    ],
)
def test_cells_mean_their_ids(load, blocks, cells, meant):
    load("id,city\n" + "".join(f"{cell},Rome\n" for cell in cells))
    assert sorted(who("city = Rome")) == sorted(meant)


def test_an_exact_list_is_only_trimmed(load):
    load('="1"\n2.0\nNULL\n3\u200b\nTotal\n', "--tag", "t", "--format", "txt")
    assert sorted(who("t")) == sorted(['="1"', "2.0", "NULL", "3", "Total"])


def test_a_users_own_spelling_comes_before_any_rule(load):
    odd = ['="1"', "2.0", "NULL", "Total"]
    tag("old", *odd)
    for cell in odd:
        load(f"id\n{cell}\n", "--tag", "t")
    assert who("t") == who("ALL") == who("old")


def test_an_address_keeps_its_first_spelling(load, blocks, monkeypatch):
    monkeypatch.setattr(id_resolver, "PAGE", 1)
    monkeypatch.setattr(id_resolver, "RANGE_PAGES", 1)
    content = "id\nann@x.org\nBo@X.org\nANN@x.org\nbo@x.org\nAnn@x.org\n"
    assert load(content, "--tag", "t", "--dry-run")["new_users"] == 2
    load(content, "--tag", "t")
    assert load("id\nBO@X.ORG\u200b\n", "--tag", "u")["new_users"] == 0
    assert (sorted(who("t")), who("u")) == (["Bo@X.org", "ann@x.org"], ["Bo@X.org"])


def test_two_spellings_of_an_address_must_agree(refused):
    assert "--repeats" in refused("id,city\nann@x.org,Rome\nANN@x.org,Oslo\n")


def test_the_list_tools_follow_the_same_rules(store, tmp_path):
    (path := tmp_path / "a.csv").write_text('id\nBo@x.org\nbo@x.org\n="7"\n7\u200b\nTotal\n')
    assert bitsift("ids", path).splitlines() == ["7", "Bo@x.org"]


@pytest.mark.parametrize(
    "cell",
    ["NULL", "null", "\\N", "#N/A", "nan", "NaN", "undefined", "None", "\u200b", '=""', "#REF!"],
)
def test_a_missing_id_is_a_bad_row(load, refused, blocks, cell):
    content = f"id,city\na,Rome\n{cell},Oslo\nb,Rome\n"
    assert "line 3" in refused(content)
    assert load(content, "--skip-bad-rows")["rejected"] == 1
    assert who("ALL") == ["a", "b"]


@pytest.mark.parametrize("cell", ["NA", "Total", '"1,001"', "12345678901234568.0", "# note"])
def test_a_stray_cell_among_whole_numbers_is_a_bad_row(load, refused, blocks, cell):
    content = f"id,city\n1.0,Rome\n{cell},Oslo\n2.0,Rome\n"
    assert "line 3" in refused(content)
    load(content, "--skip-bad-rows")
    assert who("ALL") == ["1", "2"]


def test_an_id_that_its_column_does_not_settle_is_pointed_out(load):
    [note] = load("id,city\nabc,Paris\n1001.0,Rome\n")["notes"]
    assert "“1001.0”, on line 3" in note


@pytest.mark.parametrize(
    "ending",
    [
        "Total,,30\n",
        "GRAND TOTAL:,,30\n,,\n\n",
        "合计,,30",
        "Total (2 users),,\n",
        "共2条,,\n",
        "Subtotal,,30\n,,\nAverage,,15\n",
        "Итого,x,30,extra\n",
    ],
)
@pytest.mark.parametrize("flags", [(), ("--tag", "t"), ("--event", "e", "--column", "n=sum")])
def test_closing_totals_are_nobodys(load, blocks, ending, flags):
    report = load(f"id,day,n\n1,2024-03-01,10\n2,2024-03-02,20\n{ending}", *flags)
    assert (who("ALL"), report["rows"]) == (["1", "2"], 2)
    assert any("totals" in note for note in report["notes"])
    if "--tag" not in flags:
        assert who("n > 10") == ["2"]


def test_the_label_may_stand_in_another_column(load, refused, blocks):
    load("name,id,n\nAnn,1,10\nTotal,,10\n")
    load("day,id\n2024-03-01,2\nTotal,7\n", "--event", "e")
    assert who("ALL") == ["1", "2"]


def test_a_label_beside_an_id_stops_unless_others_have_it(load, refused):
    assert "line 4" in refused("plan,id\nBasic,7\nPro,8\nTotal,2\n")
    load("plan,id\nTotal,7\nPro,8\nTotal,2\n")
    assert who("plan = Total") == ["2", "7"]


@pytest.mark.parametrize(
    ("stored", "written"),
    [("00123", "123"), ("123", "00123"), ("AbC", "abc"), ("abc", "ABC"), ("1001", "1001.0\nkept")],
)
def test_lookalikes_ask(load, refused, blocks, stored, written):
    tag("old", stored, "kept")
    content = f"id\n{written}\nkept\n"
    assert "--lookalikes" in refused(content, "--tag", "t")
    assert "--lookalikes" in refused(content, "--tag", "t", "--known-only")
    assert "--lookalikes" in refused(content, "--tag", "old", "--mode", "remove")
    load(content, "--tag", "t", "--lookalikes", "same", "--known-only")
    assert who("t") == who("ALL") == who("old")
    load(content, "--tag", "u", "--lookalikes", "new")
    assert count("ALL") == 3
    assert load(content, "--tag", "u")["new_users"] == 0


def test_one_lookalike_among_many_asks_only_for_an_opt_out(load, refused):
    tag("old", "007")
    tag("optout")
    suppression.mark(ADMIN, Tag.objects.get(name="optout"), True)
    assert "--lookalikes" in refused("id\n7\n8\n9\n", "--tag", "optout")
    assert "--lookalikes" in refused("id,optout\n7,yes\n8,no\n9,no\n")
    assert load("id\n7\n8\n9\n", "--tag", "t")["new_users"] == 3


def test_a_newcomer_like_someone_suppressed_asks(load, refused):
    tag("optout", 7)
    suppression.mark(ADMIN, Tag.objects.get(), True)
    assert "--lookalikes" in refused("id,city\n007,Rome\n008,Rome\n009,Rome\n")


def test_a_lookalike_of_two_users_is_a_bad_row(load, refused):
    tag("old", "07", "007", "08")
    flags = ("--tag", "t", "--lookalikes", "same")
    assert "“007”" in refused("id\n8\n7\n", *flags)
    load("id\n8\n7\n", *flags, "--skip-bad-rows")
    assert who("t") == ["08"]


def test_a_bitmap_asks_too(load, refused):
    tag("old", "007", 9)
    content, name = BitMap([7, 9]).serialize(), "a.roaring"
    assert "--lookalikes" in refused(content, "--tag", "t", name=name)
    load(content, "--tag", "t", "--lookalikes", "same", name=name)
    assert who("t") == who("ALL") == ["9", "007"]


@pytest.mark.parametrize(
    ("stored", "written"), [("00123", "123"), ("123", "00123"), ("BOB", "bob")]
)
def test_a_file_of_lookalikes_leaves_the_erased_out(load, stored, written):
    tag("optout")
    suppression.mark(ADMIN, Tag.objects.get(), True)
    tag("all", stored)
    bitsift("erase", stored)
    table, same = f"id,city\n{written},Paris\n", ("--lookalikes", "same")
    assert load(table, *same)["erased"] == 1
    load(f"id\n{written}\n", "--tag", "optout", *same)
    assert who("ALL") == []
    load(table, *same, "--allow-erased")
    assert who("ALL") == who("optout") == [stored]
