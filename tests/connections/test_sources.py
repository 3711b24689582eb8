"""Sources, from SQLite and from a folder."""

import json
import os
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest

from connections.models import Run, Source
from connections.sources import cursors, files
from connections.systems import database
from core.errors import Conflict
from tags.catalogue import targets
from tags.history import undo
from tags.models import Change, Target
from tests.connections.helpers import run, stops
from tests.helpers import ADMIN, bitsift, count, give, tag, who

USERS = "CREATE TABLE u (id, plan, spend, seen); INSERT INTO u VALUES "
MANY = "WITH RECURSIVE n (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < {}) "


@pytest.fixture
def source(api, shop):
    def save(sql="SELECT * FROM u", **body):
        return api.ok("PUT", "/sources/users", {"connection": "shop", "sql": sql, **body})

    return save


@pytest.fixture
def inbox(api, outside):
    def save(**options):
        body = {"connection": "drop", "path": "*.csv", "options": options}
        return api.ok("PUT", "/sources/daily", body)

    return save


def test_values_have_their_types_and_null_clears(shop, source, monkeypatch):
    monkeypatch.setattr(database, "_FIRST_ROWS", 1)
    shop(USERS + "(1, NULL, 5, '2024-03-01 10:00'), (2, 'pro', 7.5, NULL), (3, '100%', NULL, NULL)")
    source("SELECT * FROM u WHERE plan IS NULL OR plan NOT LIKE ':x %' -- all\n;")
    assert run("users")["new_users"] == 3
    assert (who("spend > 4 AND seen < 2024-04-01"), who("spend = 7.5")) == (["1"], ["2"])
    shop("UPDATE u SET plan = NULL, spend = NULL")
    run("users")
    assert count("plan IS SET OR spend IS SET") == 0
    undo.undo(ADMIN, Run.objects.first().changes[0])
    assert who("plan = pro") == ["2"]


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM u RETURNING id",
        "SELECT id FROM u; DELETE FROM u",
        "ATTACH 'other.db' AS other",
        "VACUUM INTO 'copy.db'",
        "PRAGMA user_version = 1",
    ],
)
def test_a_source_only_reads(shop, source, outside, monkeypatch, sql):
    shop(USERS + "(1, 1, 1, 1)")
    monkeypatch.chdir(outside)
    before = (outside / "shop.db").read_bytes()
    source(sql)
    assert "failed" in stops("users")
    assert (os.listdir(), (outside / "shop.db").read_bytes()) == (["shop.db"], before)  # noqa: PTH208


def test_a_query_has_a_time_limit(shop, source):
    shop(USERS + "(1, 1, 1, 1)")
    source(MANY.format(10**12) + "SELECT max(id) AS id FROM n")
    Source.objects.update(minutes=0)
    assert "time limit" in stops("users")


def test_a_missing_column_fails_the_run_by_name(api, shop, source):
    shop(USERS + "(1, 'pro', 5, NULL)")
    source()
    run("users")
    shop("ALTER TABLE u DROP COLUMN plan; UPDATE u SET spend = 6")
    assert ("“plan” is missing" in stops("users"), who("spend = 5")) == (True, ["1"])
    api.ok("POST", "/sources/users/reset")
    run("users")
    assert who("spend = 6") == ["1"]


@pytest.mark.parametrize("key", [{}, {"key_column": "n"}])
def test_a_cursor_takes_late_rows_and_counts_nothing_twice(shop, source, key):
    shop(
        "CREATE TABLE o (n, user_id, at);"
        " INSERT INTO o VALUES (1, 1, '2024-03-01T10:00'), (2, 1, '2024-03-05T10:00')"
    )
    source("SELECT * FROM o", cursor="AT", options={"event": "buy", **key})
    run("users")
    shop("INSERT INTO o VALUES (3, 1, '2024-03-05T09:30'), (4, 1, '2024-03-09T10:00')")
    assert (run("users")["rows"], run("users")["rows"]) == (3, 1)
    assert who("times(buy) = 4") == ["1"]


def test_a_cursor_moves_only_with_a_run_that_stands(shop, source):
    shop(USERS + "(1, 'a', 1, 10)")
    source(cursor="seen", margin=0)
    run("users")
    shop("INSERT INTO u VALUES (2, 'a', 1, 20), (3, 'a', 'lots', 30), (4, 'a', 1, 40)")
    assert "lots" in stops("users")
    shop("UPDATE u SET spend = 1")
    assert run("users")["new_users"] == 3
    undo.undo(ADMIN, Run.objects.first().changes[0])
    assert (run("users")["new_users"], run("users")["rows"]) == (3, 1)


NOW = datetime.now(UTC).replace(microsecond=0)


@pytest.mark.parametrize(
    ("values", "least"),
    [
        ([5000, None, 7000], 6000),
        ([Decimal("1500.5")], Decimal("500.5")),
        ([int(NOW.timestamp()) * 1000], int(NOW.timestamp() - 3600) * 1000),
        ([NOW, NOW + timedelta(days=400)], NOW - timedelta(hours=1)),
        ([date(2024, 3, 2), date(9999, 12, 31)], date(2024, 3, 1)),
        (["2024-03-02 00:30:00", "9999-12-31"], "2024-03-01"),
        (["b", "a"], "b"),
        ([None], None),
    ],
)
def test_where_a_cursor_goes_on(values, least):
    assert cursors.least(cursors.advanced(None, values), None) == least


@pytest.mark.parametrize(
    "body",
    [
        *(
            {"cursor": "id", "options": each}
            for each in ({"retire_absent": True}, {"absent": "clear"})
        ),
        {"cursor": "id", "options": {"tag": "a", "mode": "replace"}},
        {"cursor": "id", "options": {"totals": "add"}},
        {"options": {"retire": True}},
        {"options": {"tag": "a\0"}},
        {"options": {"event": "bitsift_sent"}},
        {"path": "a.csv"},
        {"schedule": "0 0 31 2 *"},
        {"connection": "nowhere"},
        {"connection": "drop", "sql": None, "path": "../*.csv"},
    ],
)
def test_what_cannot_work_is_refused(api, shop, body):
    api.refused(400, "PUT", "/sources/s", {"connection": "shop", "sql": "SELECT 1"} | body)


@pytest.mark.parametrize(
    ("options", "left"),
    [
        ({"retire_absent": True}, "ALL"),
        ({"absent": "clear"}, "plan IS SET"),
        ({"tag": "paid", "mode": "replace"}, "paid"),
    ],
)
def test_a_large_loss_or_an_empty_answer_is_held(api, shop, source, options, left):
    shop("CREATE TABLE u AS " + MANY.format(600) + "SELECT id, 'pro' AS plan FROM n")
    source(options=options)
    run("users")
    shop("DELETE FROM u WHERE id > 480")  # A fifth, and not over it.
    run("users")
    shop("DELETE FROM u WHERE id > 300")
    assert ("180 of" in stops("users"), count(left)) == (True, 480)
    assert api.ok("GET", "/sources/users/runs")["runs"][0]["state"] == "held"
    run("users", "--force")
    shop("DELETE FROM u")
    assert ("empty" in stops("users"), count(left)) == (True, 300)
    run("users", "--force")
    assert (count(left), run("users")) == (0, {})


def test_a_source_lifts_no_opt_out(api, shop, source):
    tag("quiet", 1)
    api.ok("PATCH", "/tags/quiet", {"suppress": True})
    shop("CREATE TABLE u (id, quiet); INSERT INTO u VALUES (1, NULL), (2, 1)")
    source()
    assert (run("users")["kept_suppressed"], who("quiet")) == (1, ["1", "2"])


def test_each_file_is_taken_once_by_name_and_content(inbox, outside):
    inbox(column={"n": "sum"}, totals="add")
    for name, content in {"a.csv": "1,5", "b.csv": "1,7", "c.csv": "", ".d.csv": "1,9"}.items():
        (outside / name).write_text(f"id,n\n{content}\n")
    (outside / "e.csv").touch()
    assert (run("daily")["files"], run("daily"), who("n = 12")) == (4, {}, ["1"])
    (outside / "a.csv").write_text("id,n\n1,5\n")
    (outside / "b.csv").write_text("id,n\n1,100\n")
    assert (run("daily")["files"], who("n = 112")) == (1, ["1"])


def test_a_bad_file_stops_those_after_it(inbox, outside):
    inbox()
    for name, content in {"1": "id,plan\n1,a", "2": "id,other\n2,b", "3": "id,plan\n3,c"}.items():
        (outside / f"{name}.csv").write_text(content)
    assert "“2.csv”: The column “plan” is missing" in stops("daily")
    assert who("ALL") == ["1"]
    (outside / "2.csv").write_text("id,plan\n2,b")
    assert run("daily")["files"] == 2


def test_a_file_that_is_still_growing_waits(inbox, outside, monkeypatch):
    inbox()
    (path := outside / "a.csv").write_text("id,plan\n1,a\n")
    monkeypatch.setattr(files, "SETTLE_SECONDS", 60)
    with monkeypatch.context() as patch:
        patch.setattr(files.time, "sleep", lambda seconds: path.write_text("id,plan\n1,a\n2,b\n"))
        assert "still being written" in stops("daily")
    assert count("ALL") == 0


def test_a_link_out_of_the_folder_is_refused(inbox, outside, tmp_path):
    inbox()
    (tmp_path / "own").write_text("id\n1\n")
    (outside / "a.csv").symlink_to(tmp_path / "own")
    assert "data folder" in stops("daily")


def test_absent_clears_only_those_whom_the_file_does_not_name(outside):
    (path := outside / "a.csv").write_text(
        "id,n,email,tags\n1,1,a@x.org,a\n2,2,b@x.org,b\n3,3,,\n4,4,,"
    )
    bitsift("import", path)
    give(1, other="x")
    path.write_text("id,n,email,tags\n2,,,\n3,lots,,\n4,5,,c\n")
    bitsift("import", path, "--absent", "clear", "--skip-bad-rows")
    assert who("n IS SET") == ["2", "3", "4"]
    assert (who("email IS SET OR a OR b"), who("other = x")) == (["2"], ["1"])


def test_the_command_saves_and_shows(shop, outside):
    body = {"connection": "shop", "sql": "SELECT 1 AS id", "options": {"column": ["a=skip"]}}
    (path := outside / "body.json").write_text(json.dumps(body))
    assert json.loads(bitsift("source", "users", path)).items() >= body.items()
    bitsift("source", "users", "--delete")
    assert bitsift("source") == ""


@pytest.fixture
def orders(api, shop):
    shop("CREATE TABLE o (no, user_id, at, amount); INSERT INTO o VALUES (1, 2, '2024-03-01', 5)")

    def save(**options):
        options |= {"event": "buy", "id_column": "user_id", "date_column": "at"}
        body = {"connection": "shop", "sql": "SELECT * FROM o", "options": options}
        api.ok("PUT", "/sources/orders", body)

    return save


def test_an_order_does_not_bring_back_a_deleted_customer(api, shop, source, orders):
    shop("CREATE TABLE u (id, plan); INSERT INTO u VALUES (1, 'pro'), (2, 'pro')")
    source(options={"retire_absent": True})
    orders(key_column="no")
    run("users", "orders")
    shop("DELETE FROM u WHERE id = 2")
    shop("INSERT INTO o VALUES (2, 2, '2024-03-02', 7), (3, 3, '2024-03-02', 9)")
    run("users", "orders")
    assert who("ALL") == ["1", "3"]  # A new customer need not wait for the next night.
    assert "stay retired: 1." in str(Run.objects.first().notes)
    shop("INSERT INTO u VALUES (2, 'pro')")
    run("users", "orders")
    assert (who("ALL"), who("sum(buy.amount) = 12")) == (["1", "2"], ["2"])
    api.ok("DELETE", "/sources/users")
    run("orders")
    assert who("ALL") == ["1", "2", "3"]


@pytest.mark.parametrize(("key", "total"), [("no", 0), ("none", 5)])
def test_one_changed_row_of_a_log_without_a_key_is_asked_about(shop, orders, key, total):
    orders()
    run("orders")
    shop("UPDATE o SET amount = 0")
    for _again in range(2):
        assert "would count twice" in stops("orders")
    assert who("times(buy) = 1") == ["2"]
    orders(key_column=key)
    run("orders")
    assert who(f"did(buy) AND sum(buy.amount) = {total}") == ["2"]


def test_a_logs_page_asks_for_its_key(admin, orders):
    orders()
    source = Source.objects.get()
    form = {"connection": "shop", "sql": source.sql, "preview": 1}
    preview = admin.post(f"/sources/{source.pk}/edit/", form, follow=True).text
    assert "Parquet" not in preview and '"/sources/" aria-current' in preview
    form = {"read_as": "log", "event": "buy", "id_column": "user_id", "date_column": "at"}
    page = f"/sources/{source.pk}/options/"
    assert "If none does, choose" in admin.post(page, form, follow=True).text
    assert "Key column: no" in admin.post(page, form | {"key_column": "no"}, follow=True).text


def rename(kind, old, new):
    targets.describe(ADMIN, targets.named(kind, old), new, "", "")


def test_a_source_follows_a_rename_and_its_undo(api, shop, source, orders):
    shop("CREATE TABLE u (id, plan, gone); INSERT INTO u VALUES (1, 'pro', 1), (2, 'pro', 0)")
    source(cursor="id")
    orders(key_column="no")
    run("users", "orders")
    api.ok("PATCH", "/tags/gone", {"suppress": True})
    for names in (("tag", "gone", "left"), ("attribute", "plan", "tier"), ("event", "buy", "pay")):
        rename(*names)
    rename("tag", "left", "no mail")
    assert Source.objects.get(name="users").position
    shop("UPDATE u SET gone = 1, plan = 'free'; INSERT INTO o VALUES (2, 1, '2024-03-02', 7)")
    run("users", "orders")
    assert who('"no mail" AND tier = free AND did(pay)') == ["1", "2"]
    assert not Target.objects.filter(key__in=["gone", "left", "plan", "buy"])
    for change in Change.objects.filter(action="renamed").order_by("-pk"):
        undo.undo(ADMIN, change.pk)
    shop("INSERT INTO u VALUES (3, 'pro', 1)")
    run("users", "orders")
    assert who("gone AND plan = pro") == ["3"]
    assert not Source.objects.get(name="users").options["into"]


def test_a_list_follows_its_tag_and_the_attribute_that_it_matches(shop, source):
    give(1, email="ann@example.com")
    give(2, email="bo@example.com")
    shop("CREATE TABLE u (email); INSERT INTO u VALUES ('ann@example.com')")
    source(options={"tag": "gone", "match": "email"})
    run("users")
    rename("tag", "gone", "left")
    rename("attribute", "email", "address")
    shop("INSERT INTO u VALUES ('bo@example.com')")
    run("users")
    assert who("left") == ["1", "2"]


def test_an_old_name_in_the_rows_holds_the_run(shop, source):
    shop("CREATE TABLE u (id, tags); INSERT INTO u VALUES (1, 'gone, vip')")
    source()
    run("users")
    rename("tag", "gone", "left")
    assert "“gone” has been renamed to “left”" in stops("users")
    shop("UPDATE u SET tags = 'left, vip'; INSERT INTO u VALUES (2, 'left')")
    run("users")
    assert who("left") == ["1", "2"]


def test_an_old_name_that_exists_again_holds_it_too(shop, source):
    shop("CREATE TABLE u (id, tags); INSERT INTO u VALUES (1, 'gone, vip')")
    source()
    run("users")
    rename("tag", "gone", "left")
    tag("gone", 7)
    assert "has been renamed" in stops("users")
    run("users", "--force")
    assert run("users")["rows"] == 1


def test_a_rename_is_followed_after_an_edit_and_the_column_may_follow_it(api, shop, source):
    shop("CREATE TABLE u (id, plan, vip); INSERT INTO u VALUES (1, 'pro', 1)")
    source()
    run("users")
    with pytest.raises(Conflict, match="has another column “plan”"):
        rename("tag", "vip", "plan")
    source("SELECT * FROM u WHERE id > 0")
    rename("attribute", "plan", "tier")
    shop("UPDATE u SET plan = 'free'")
    run("users")
    assert who("tier = free") == ["1"]
    shop("ALTER TABLE u RENAME plan TO tier; UPDATE u SET tier = 'pro'")
    assert "“plan” is missing" in stops("users")
    api.ok("POST", "/sources/users/reset")
    run("users")
    assert who("tier = pro") == ["1"]
