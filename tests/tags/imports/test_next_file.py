"""Files that meet what earlier ones left: totals, and columns of tags."""

import random
from decimal import Decimal

import pytest
from django.core.management import CommandError

from core.errors import Conflict
from tags.catalogue import targets
from tags.history import undo
from tags.imports import importing
from tags.imports.options import Options
from tags.models import Kind
from tags.store import upkeep
from tests.helpers import ADMIN, bitsift, give, run_jobs, tag, who
from tests.tags.imports.test_numbers import held
from tests.tags.imports.test_pages import Visit

SUM = ("--column", "n=sum")
ADD = (*SUM, "--totals", "add")
REPLACE = ("--tags", "replace")


@pytest.fixture
def meanwhile(monkeypatch):
    """Makes another write land between the next import's reading and its applying."""

    def arrange(write):
        prepare = importing.prepare

        def interrupted(*arguments):
            draft = prepare(*arguments)
            write()
            return draft

        monkeypatch.setattr(importing, "prepare", interrupted)

    return arrange


def test_totals_ask_only_where_users_have_a_value(load, refused):
    load("id,n\n1,60\n", *SUM)
    load("id,n\n1,\n2,10\n", *SUM)
    assert "--totals" in refused("id,n\n1,50\n", *SUM, "--dry-run")
    load("id,n\n1,50\n", *ADD)
    assert "--totals" in refused("id,n\n1,50\n", "--as-before")
    load("id,n\n2,3\n2,4\n", *SUM, "--totals", "replace")
    assert held() == ["110", "7"]


@pytest.mark.parametrize(("kind", "fold"), [("sum", sum), ("min", min), ("max", max)])
def test_added_totals_agree_with_decimals(load, kind, fold):
    draw, amounts = random.Random(2), {}
    for _month in range(3):
        rows = [
            (
                draw.choice([str(draw.randrange(9) * 500_000), f"u{draw.randrange(9)}"]),
                Decimal(draw.randrange(-(10**12), 10**12)).scaleb(-draw.choice([0, 9, 9])),
            )
            for _ in range(14)
        ]
        for user, amount in rows:
            amounts.setdefault(user, []).append(amount)
        content = "id,n\n" + "".join(f"{user},{n:f}\n" for user, n in rows)
        load(content, "--column", f"n={kind}", "--totals", "add")
    found = dict(zip(who("ALL"), map(Decimal, held()), strict=True))
    assert found == {user: fold(some) for user, some in amounts.items()}


def test_a_total_that_grows_too_large_is_refused(load, refused):
    content = f"id,n\n1,{'9' * 18}\n"
    load(content, *SUM)
    assert "18 digits" in refused(content, *ADD)


def test_totals_add_to_a_write_that_lands_meanwhile(load, meanwhile):
    first = load("id,n\n1,60\n2,10\n", *SUM)["change"]
    meanwhile(lambda: (undo.undo(ADMIN, first), give(1, n=100), give(3, n=7)))
    load("id,n\n1,5\n2,5\n3,5\n", *ADD)
    assert held() == ["105", "5", "12"]


def test_totals_ask_about_a_write_that_lands_meanwhile(load, meanwhile):
    meanwhile(lambda: give(1, n=100))
    with pytest.raises(CommandError, match="--totals"):
        load("id,n\n1,5\n", *SUM)
    assert held() == ["100"]


def test_a_month_is_undone_only_after_those_added_to_it(load):
    other, october, november = (
        load(f"id,n\n{row}\n", *ADD)["change"] for row in ("2,1", "1,60", "1,50")
    )
    with pytest.raises(Conflict, match=f"Change {november} "):
        undo.undo(ADMIN, october)
    undo.undo(ADMIN, other)
    undo.undo(ADMIN, november)
    assert held() == ["60"]
    undo.undo(ADMIN, october)
    assert who("ALL") == []


def test_the_page_asks_about_totals_each_time(admin):
    give(1, n=1)
    for amount in (4, 6):
        visit = Visit(admin, f"id,n\n1,{amount}\n")
        assert 'name="start"' not in visit.choose(column="n=sum")
        assert [s.value() for s in visit.page.context["meaning"] if s.name == "totals"] == [""]
        visit.choose(totals="add")
        visit.press_import()
        visit.press_import()
        run_jobs()
    assert held() == ["11"]


def test_replacing_takes_only_this_columns_tags_from_this_files_users(load):
    load("id,tags,likes\n1,vip;at risk,golf\n2,at risk,\n3,at risk;new,\n", "--column=likes=tags")
    tag("manual", 1)
    tag("new", 1)
    load("id,tags\n1,vip\n")
    assert who('"at risk"') == ["1", "2", "3"]
    change = load("id,TAGS\n1,vip\n2,\n", *REPLACE)["change"]
    assert (who('"at risk" OR new'), who("vip AND manual AND golf")) == (["3"], ["1"])
    undo.undo(ADMIN, change)
    assert who('"at risk"') == ["1", "2", "3"]


def test_replacing_spares_what_another_row_or_column_gives(load):
    load("id,tags\n1,a;b;c\n2,a;b;c\n")
    load("id,b,tags,c\n1,yes,a,yes\n1,,d,\n2,,,\n", *REPLACE)
    assert (who("a AND b AND c AND d"), who("a OR b OR c")) == (["1"], ["1"])


def test_a_columns_tags_are_followed_through_renames_and_deletions(load):
    load("id,tags\n1,old;gone\n2,old;gone\n")
    targets.describe(ADMIN, targets.named(Kind.TAG, "old"), "renamed", "", "")
    deletion = targets.delete(ADMIN, targets.named(Kind.TAG, "gone")).change
    report = load("id,tags\n1,\n", *REPLACE)
    assert [(e["name"], e["removed"]) for e in report["effects"]] == [("renamed", 1)]
    undo.undo(ADMIN, deletion)
    load("id,tags\n2,old\n", *REPLACE)
    assert (who("renamed"), who("gone")) == (["2"], ["1"])


def test_an_undone_import_gave_no_tag(load):
    tag("manual", 1)
    undo.undo(ADMIN, load("id,tags\n2,manual\n")["change"])
    load("id,tags\n1,vip\n", *REPLACE)
    assert who("manual") == ["1"]


def test_replacing_follows_a_rename_that_lands_meanwhile(load, meanwhile):
    load("id,tags\n1,old\n")
    meanwhile(lambda: targets.describe(ADMIN, targets.named(Kind.TAG, "old"), "new", "", ""))
    report = load("id,tags\n1,\n", *REPLACE)
    assert [(e["name"], e["removed"]) for e in report["effects"]] == [("new", 1)]


def test_the_page_asks_about_tags_when_it_matters_and_remembers(admin):
    for content in ("id,tags\n1,a\n2,a\n", "id,tags\n1,a;b\n3,\n"):
        Visit(admin, content).press_import()
        run_jobs()
    visit = Visit(admin, "id,tags\n1,b\n")
    assert 'name="start"' not in visit.page.text
    assert [s.value() for s in visit.page.context["meaning"] if s.name == "tags"] == [""]
    assert "takes 1 tag" in visit.choose(tags="replace")
    visit.press_import()
    run_jobs()
    visit = Visit(admin, "id,tags\n2,b\n")
    assert "tags that a cell omits are taken away" in visit.page.text
    visit.press_import(tags="replace")
    run_jobs()
    assert (who("a"), who("b")) == ([], ["1", "2"])


def test_the_command_replaces_as_before_only_when_asked(load):
    load("id,tags\n1,a\n", *REPLACE)
    assert load("id,tags\n1,b\n", "--dry-run", "--as-before")["effects"][1]["removed"] == 1
    load("id,tags\n1,b\n")
    assert who("a") == ["1"]


def test_a_columns_tags_survive_a_backup(load, tmp_path):
    load("id,tags\n1,a\n")
    bitsift("backup", tmp_path / "b.bak")
    upkeep.empty()
    bitsift("restore", tmp_path / "b.bak")
    load("id,tags\n1,b\n", *REPLACE)
    assert who("a") == []


@pytest.mark.parametrize("first", [SUM, ADD, (*SUM, "--totals", "replace")])
def test_the_same_rows_are_added_again_only_when_asked(load, refused, blocks, first):
    log, flags = "id,day,n\n1,2024-03-01,5\nann,2024-03-01,2\n", ("--event", "buy")
    change = load(log, *flags, *first)["change"]
    saved_again = log.replace(",", ";").replace("\n", "\r\n")
    for more in ((), ("--dry-run",)):
        message = refused(saved_again, *flags, *ADD, *more, name="copy.csv")
        assert f"Change {change} " in message and "--totals add-again" in message
    load(log, *flags, *ADD, "--into", "n=other")
    load(log.replace("03-01", "04-01"), *flags, *ADD)
    load(log, *flags, *SUM, "--totals", "add-again")
    assert held() == ["15", "6"]


def test_undone_rows_may_be_added_again(load):
    give(1, n=1)
    undo.undo(ADMIN, load("id,n\n1,5\n", *ADD)["change"])
    load("id,n\n1,5\n", *ADD)
    assert held() == ["6"]


def test_the_same_rows_at_once_are_added_once(load, meanwhile, monkeypatch, tmp_path):
    def other():
        monkeypatch.undo()
        options = Options(columns={"n": "sum"}, totals="add")
        with importing.applying(
            importing.File(tmp_path / "users.csv", "users.csv"), options, ADMIN
        ):
            pass

    meanwhile(other)
    with pytest.raises(CommandError, match="add-again"):
        load("id,n\n1,5\n", *ADD)
    assert held() == ["5"]


def test_the_page_asks_before_adding_the_same_rows(load, admin):
    load("id,n\n1,5\n", *SUM)
    visit = Visit(admin, "id,n\n1,5\n")
    assert "add-again" not in visit.choose(column="n=sum")
    assert 'name="start"' not in visit.choose(totals="add")
    assert [s.value() for s in visit.page.context["meaning"] if s.name == "totals"] == [""]
    visit.choose(totals="add-again")
    visit.press_import()
    run_jobs()
    assert held() == ["10"]


def test_a_users_rows_replace_their_tags_together_or_not_at_all(load, blocks, tmp_path):
    load("id,tags\nann@x.org,a;b;old\n2,old\n3,a;b\n")
    content = "id,tags,n\nann@x.org,a,\n2,a,\nANN@x.org,b,x\n3,a,1\n3,a,2\n3,b,\n"
    path, flags = tmp_path / "rejected.csv", (*REPLACE, "--column", "n=number", "--skip-bad-rows")
    dry, report = load(content, *flags, "--dry-run"), load(content, *flags, "--rejected", path)
    assert dry == report | {"change": None}
    assert (report["rejected"], who("old"), who("a AND b")) == (
        5,
        ["ann@x.org"],
        ["3", "ann@x.org"],
    )
    load(path.read_text().replace('"x"', '"1"').replace('"a","2"', '"a","1"'))
    assert (who("old"), who("a AND b")) == ([], ["3", "ann@x.org"])


def test_a_rejected_row_keeps_its_user_in_a_replaced_tag(load):
    tag("t", 1, 2, 3)
    tag("other", 4)
    content, flags = "id,x\n1,a\n2,a,b\n4,a,b\n", ("--mode", "replace", "--skip-bad-rows")
    load(content, "--tag", "t", *flags)
    load(content, "--tag", "new", *flags)
    assert (who("t"), who("new")) == (["1", "2"], ["1"])


def test_a_json_object_of_ids_is_the_column_of_tags_and_loses_them_only_on_request(load):
    load('{"vip": ["ann", "bob"]}', "--format", "json", name="tags.json")
    load("id,tags\nann,new\n")
    load("id,labels\nann,new\n", "--column", "labels=tags", *REPLACE)
    assert who("vip") == ["ann", "bob"]
    load("id,tags\nann,new\n", *REPLACE)
    assert who("vip") == ["bob"]
