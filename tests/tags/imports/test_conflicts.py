"""One user's rows that differ: bad rows in a table, and the usual thing in a log."""

import csv
from datetime import timedelta

import pytest

from tags.imports import disk_sort
from tags.store import days
from tests.helpers import run_jobs, tag, who
from tests.tags.imports.test_pages import Visit

ORDERS = "user_id,date,amount\n1,2024-03-01,5\n1,2024-03-02,7\n2,2024-03-02,1\n2,2024-03-03,1\n"


def test_conflicting_rows_are_set_aside_whole(load, refused, blocks, monkeypatch, tmp_path):
    monkeypatch.setattr(disk_sort, "STRIDE", 1)
    monkeypatch.setattr(disk_sort, "RANGE_ROWS", 2)
    content = (
        "id,city,n,tags\nann,Paris,1,a\n2,Nice,2,a\n,Oslo,,\nann,Lyon,1,b\n3,Rome,1,a\n"
        "2,Nice,2,b\nann,Paris,,c\n3,Rome,2.5,a\n3,,,d\n"
    )
    assert "--skip-bad-rows" in refused(content.replace(",Oslo,,\n", ""))
    path = tmp_path / "rejected.csv"
    dry = load(content, "--skip-bad-rows", "--dry-run")
    report = load(content, "--skip-bad-rows", "--rejected", path)
    assert dry == report | {"change": None}
    assert [report[n] for n in ("rows", "applied", "rejected", "users")] == [9, 3, 6, 2]
    assert (who("ALL"), who("a OR b OR city IS SET OR n IS SET"), who("d")) == (
        ["2", "3"],
        ["2"],
        ["3"],
    )
    rejected = list(csv.reader(path.read_text().splitlines()))[1:]
    assert [row[0] for row in rejected] == ["2", "4", "5", "6", "8", "9"]
    assert "“Paris”, and the same user has “Lyon” on line 5" in rejected[0][1]
    load(path.read_text(), "--skip-bad-rows", "--repeats", "last")
    assert (who("city = Paris AND c"), who("n = 2.5")) == (["ann"], ["3"])


def test_a_user_whose_rows_conflict_does_not_retire(load):
    tag("old", 1, 2, 3)
    load("id,city\n1,Paris\n1,Lyon\n2,Rome\n", "--skip-bad-rows", "--retire-absent")
    assert who("ALL") == ["1", "2"]


@pytest.mark.parametrize("flags", [[], ["--skip-bad-rows"], ["--column", "amount=sum"]])
def test_a_log_is_offered_as_one(refused, flags):
    assert "--event NAME" in refused(ORDERS, *flags)


def test_a_log_of_events_is_offered_though_nobody_repeats(load, refused):
    content = "user_id,Event Name,time\n1,login,2024-03-01 10:00\n"
    assert "--event-column" in refused(content)
    assert load(content, "--repeats", "last")["columns"]["time"] == "date"


def test_a_table_with_a_twin_is_no_log(refused):
    assert "--event" not in refused("id,signup_date\n1,2024-03-01\n1,2024-03-02\n")


def test_the_page_offers_to_read_a_log(admin):
    visit = Visit(admin, ORDERS)
    assert "Read it as a log" in visit.page.text
    visit.choose(read_as=["table", "log"], event="buy")
    visit.press_import()
    run_jobs()
    assert who("days(buy) = 2") == ["1", "2"]


@pytest.mark.parametrize("who_", ["email", "Customer Email", "phone", "user_id", "customer"])
def test_a_logs_bare_id_may_be_the_orders(load, refused, who_):
    load("id,user_id\n9,x\n", "--id-column", "id")
    content = f"id,{who_},date\n501,ann,2024-03-01\n"
    assert "--id-column" in refused(content, "--event", "buy")
    load(content, "--event", "buy", "--id-column", who_)
    assert who("did(buy)") == ["ann"]


@pytest.mark.parametrize("header", ["user_id,email", "id,name"])
def test_a_logs_plain_id_column_needs_no_question(load, header):
    load(f"{header},date\n1,x,2024-03-01\n", "--event", "buy")
    assert who("did(buy)") == ["1"]


def test_an_event_is_at_most_two_days_ahead(load, refused):
    near, far = (str(days.today() + timedelta(days=n)) for n in (2, 3))
    content = f"id,date\n1,{near}\n2,{far}\n"
    message = refused(content, "--event", "e")
    assert "line 3" in message and far in message
    assert load(content, "--event", "e", "--skip-bad-rows")["rejected"] == 1
    assert far in refused("3\n", "--event", "e", "--day", far)
    load("3\n", "--event", "e", "--day", near)
    load(content)
    assert who(f"date = {far}") == ["2"]
