"""Imports that find users by a text attribute, and those that must ask whether to."""

import csv

import pytest

from tags.catalogue import suppression
from tags.history import undo
from tags.imports import match_signs, matching
from tags.models import Attribute, Identifier, Tag
from tags.users import records
from tests.helpers import ADMIN, bitsift, count, give, retire_all_but, tag, who
from tests.tags.imports.books import workbook
from tests.tags.imports.test_api import finished, send
from tests.tags.imports.test_pages import Visit

PEOPLE = """id,email,phone
1,ann@example.com,+86 138 0013 8000
2,bo@example.com,(212) 555-0100
3,ANN@example.com,
4,,
"""
LIST = "Email Address\nAnn@example.com\nstranger@example.com\n"
BY_EMAIL = ("--match", "email")


@pytest.fixture(autouse=True)
def people(load):
    load(PEOPLE)


@pytest.fixture
def optout(people):
    tag("optout")
    suppression.mark(ADMIN, Tag.objects.get(key="optout"), True)


@pytest.fixture(params=["one search", "a search a batch"])
def searches(request, blocks, monkeypatch):
    if request.param != "one search":
        monkeypatch.setattr(matching, "_BYTES_AT_ONCE", 1)
        monkeypatch.setattr(match_signs, "_AT_ONCE", 1)


def figures(report, *names):
    return [report[name] for name in names]


def test_a_list_reaches_every_user_with_a_value(load, searches, tmp_path):
    rows = ["Ann@example.com", "", "x@example.com", "N/A", "<ann@example.com>", "bo@example.com"]
    left = tmp_path / "left.csv"
    report = load("\n".join(["email", *rows]), "--tag", "t", *BY_EMAIL, "--rejected", left)
    assert figures(report, "rows", "applied", "unmatched", "rejected") == [5, 3, 2, 0]
    assert figures(report, "users", "repeats", "new_users") == [3, 1, 0]
    assert (who("t"), count("ALL"), Identifier.objects.count()) == (["1", "2", "3"], 4, 0)
    assert [row[:3] for row in csv.reader(left.read_text().splitlines())][1:] == [
        ["4", "No user has this “email”.", "x@example.com"],
        ["5", "The row has no “email” to match.", "N/A"],
    ]
    give(4, email="x@example.com")
    again = load(left.read_text())  # It knows its tag, and how it was matched.
    assert (who("t"), again["unmatched"]) == (["1", "2", "3", "4"], 1)
    undo.undo(ADMIN, report["change"])
    assert (who("t"), count("ALL")) == (["4"], 4)


@pytest.mark.parametrize(
    ("content", "flags", "users"),
    [
        ("bo@example.com\n", BY_EMAIL, ["2"]),
        ("Bo Wu <BO@example.com>\nmailto:x@example.com\n", BY_EMAIL, ["2"]),
        ('"Wu, Bo" <bo@example.com>\n"Li, X" <x@example.com>\n', BY_EMAIL, ["2"]),
        ("id,Email Address,Phone,Reason\n1,bo@example.com,1,spam\n", BY_EMAIL, ["2"]),
        ("a,b\nann@example.com,bo@example.com\n", (*BY_EMAIL, "--id-column", "b"), ["2"]),
        ("Mobile\n2125550100\n+8613800138000\n", ("--match", "PHONE"), ["1", "2"]),
        ("phone\n'+86 138-0013-8000\n", ("--match", "phone"), ["1"]),
        ("86 138 0013 8000\n212 555 0199\n", ("--match", "phone"), ["1"]),
        ("Email Address\nBo Wu <bo@example.com>\n", BY_EMAIL, ["2"]),
        ("phone,n\n8613800138000.0,1\n", ("--match", "phone"), ["1"]),
        (workbook(Sheet=[["电话"], [8613800138000]]), ("--match", "phone"), ["1"]),
    ],
    ids=lambda given: "workbook" if isinstance(given, bytes) else None,
)
def test_lists_as_tools_write_them(load, content, flags, users):
    load(content, "--tag", "t", *flags, name="a.xlsx" if isinstance(content, bytes) else "a.csv")
    assert who("t") == users


def test_a_header_named_like_the_attribute_is_no_row(load):
    load("id,handle\n1,ann\n", "--column", "handle=text")
    report = load("handle\nAnn\n", "--tag", "t", "--match", "handle")
    assert figures(report, "rows", "unmatched") == [1, 0]


def test_removing_and_replacing(load, refused):
    tag("t", 1, 2, 4)
    load(LIST, "--tag", "t", "--mode", "remove", *BY_EMAIL)
    assert who("t") == ["2", "4"]
    load(LIST, "--tag", "t", "--mode", "replace", *BY_EMAIL)
    assert who("t") == ["1", "3"]
    assert "emptied" in refused(LIST, "--tag", "t", "--mode", "replace", "--match", "phone")
    assert "No row matches" in load(LIST, "--tag", "t", "--match", "phone")["notes"][0]


def test_a_table_gives_each_user_the_row(load, searches):
    table = "id,email,spend,vip\n70,ANN@EXAMPLE.COM,5,yes\n71,,6,no\n72,bo@example.com,7,no\n"
    give(4, spend=1)
    report = load(table + "73,x@example.com,junk,no\n", *BY_EMAIL)
    assert report["columns"] == {"id": "skip", "email": "id", "spend": "number", "vip": "tag"}
    assert (who("spend = 5 AND vip"), who("spend = 7"), count("ALL")) == (["1", "3"], ["2"], 4)
    assert dict(records.profile("1").attributes)[Attribute.objects.get(key="email")][:3] == "ann"
    load("email,spend\nann@example.com,\n", *BY_EMAIL, "--blank", "clear")
    assert who("spend IS SET") == ["2", "4"]


def test_addresses_can_be_changed_by_the_old_ones(load):
    load("old,email\nbo@example.com,b@example.org\n", *BY_EMAIL, "--id-column", "old")
    assert who('email = "b@example.org"') == ["2"]


def test_bad_rows_are_not_unmatched_ones(load, refused, searches):
    table = "email,plan\nann@example.com,a\nAnn@example.com,b\nbo@example.com,c\nx@example.com,d\n"
    assert "--repeats" in refused(table, *BY_EMAIL)
    report = load(table, *BY_EMAIL, "--skip-bad-rows")
    assert figures(report, "applied", "rejected", "unmatched") == [1, 2, 1]
    assert who("plan IS SET") == ["2"]
    assert "rounded" in refused("phone\n8.6138E+12\n", "--tag", "t", "--match", "phone")


def test_a_users_rows_of_tags_fall_together(load):
    load("id,tags,n\n1,a,1\n2,a,1\n", "--column", "n=number")
    table = "email,tags,n\nann@example.com,b,1\nann@example.com,a,x\nbo@example.com,b,1\n"
    assert load(table, *BY_EMAIL, "--tags", "replace", "--skip-bad-rows")["rejected"] == 2
    assert (who("a"), who("b")) == (["1"], ["2"])


def test_a_log(load, searches):
    log = "email,day\nann@example.com,2024-03-01\nx@example.com,?\nbo@example.com,2024-03-02\n"
    assert load(log, "--event", "opened", *BY_EMAIL)["unmatched"] == 1
    assert who("did(opened, 2024-03-01)") == ["1", "3"]
    assert who("did(opened, 2024-03-02)") == ["2"]


def test_an_opt_out_reaches_the_retired_and_leaves_them_so(load, optout):
    load("id\n1\n2\n4\n", "--retire-absent")
    report = load(LIST, "--tag", "optout", *BY_EMAIL)
    assert report["notes"] == ["Retired users who match, and stay retired: 1."]
    assert who("ALL") == ["1", "2", "4"]
    load("id\n3\n")
    assert who("optout") == ["1", "3"]


def test_the_second_night(load, refused, optout, tmp_path):
    header, left = "Email Address,Reason\n", tmp_path / "left.csv"
    first = header + "ann@example.com,spam\nnew@example.com,spam\n"
    load(first, "--tag", "optout", *BY_EMAIL, "--rejected", left)
    load("id,email\n1,moved@example.com\n5,New@example.com\n")
    assert load(left.read_text())["unmatched"] == 0
    second = header + "bo@example.com,spam\n"
    assert "--match email" in refused(second, "--tag", "optout")
    report = load(second, "--tag", "optout", "--mode", "replace", "--as-before")
    assert report["kept_suppressed"] == 3
    assert (who("optout"), count("ALL")) == (["1", "2", "3", "5"], 5)


def test_nobody_retires_for_lack_of_a_value(load, refused):
    assert "would retire: 1" in refused(LIST, *BY_EMAIL, "--retire-absent")
    give(4, email="di@example.com")
    assert load(LIST, *BY_EMAIL, "--retire-absent")["retired"] == 2
    assert who("ALL") == ["1", "3"]


def test_what_cannot_be_matched(refused, monkeypatch):
    give(1, plan="gold")
    assert "nearest name is “email”" in refused(LIST, "--tag", "t", "--match", "emial")
    assert "bitsift convert plan text" in refused(LIST, "--tag", "t", "--match", "plan")
    assert "--id-column" in refused("to,cc\na@example.com,b@example.com\n", *BY_EMAIL)
    assert "--tag" in refused("id,email\n7,bo@example.com\n", *BY_EMAIL)
    assert "only IDs" in refused(b"\x40", "--tag", "t", "--format", "redis-bitmap", *BY_EMAIL)
    monkeypatch.setattr(matching, "MAX_SHARED", 1)
    assert "matches 2 users" in refused("email,n\n" + "ann@example.com,7\n" * 2, *BY_EMAIL)


def test_an_attribute_named_id(load, refused):
    load("user_id,code\n2,x-1\n", "--column", "code=text", "--into", "code=id")
    assert """--match '"id"'""" in refused("x-1\n", "--tag", "t")
    load("x-1\n", "--tag", "t", "--match", '"id"')
    load("x-1\n", "--tag", "u", "--match", "id")
    assert (who("t"), who("u")) == (["2"], ["x-1"])


def test_the_attribute_is_remembered_but_not_the_id(load, refused):
    load(LIST, "--tag", "t", *BY_EMAIL)
    assert load(LIST, "--tag", "u", "--as-before")["unmatched"] == 1
    load("Email Address\ny@example.com\n", "--tag", "v", "--match", "id", "--as-before")
    assert who("v") == ["y@example.com"]
    load("Mail\nz@example.com\n", "--tag", "v", "--match", "id")
    assert "--match" in refused("Mail\nbo@example.com\n", "--tag", "v", "--as-before")
    load("id,email,n\n1,bo@example.com,5\n", *BY_EMAIL)
    load("id,email,n\n4,di@example.com,6\n", "--id-column", "id", "--as-before")
    assert (who("n = 5"), who("n = 6")) == (["2"], ["4"])


@pytest.mark.parametrize(
    ("content", "flags", "attribute"),
    [
        (LIST + "y@example.com\nz@example.com\n", ("--tag", "t"), "email"),
        (LIST, ("--tag", "t", "--known-only"), "email"),
        (LIST, ("--tag", "optout", "--mode", "remove"), "email"),
        ("2125550100\n", ("--tag", "t"), "phone"),
        (
            "To\nBo <bo@example.com>\n",
            ("--header", "yes", "--format", "csv", "--tag", "t"),
            "email",
        ),
        ("id\n1\n2\n3\nbo@example.com\n", ("--tag", "optout"), "email"),
        ("stranger@example.com\n", ("--tag", "optout"), "email"),
        ("Email Address,Reason\nbo@example.com,spam\n", ("--tag", "optout"), "email"),
        ("Contact ID,Email Address\n901,bo@example.com\n", ("--tag", "optout"), "email"),
        ("email,plan\nbo@example.com,pro\n", (), "email"),
        ("email,plan\nbo@example.com,pro\n", ("--id-column", "email"), "email"),
        ("user_id,day\nbo@example.com,2024-03-01\n", ("--event", "opened"), "email"),
    ],
)
def test_addresses_are_not_taken_for_ids(refused, optout, searches, content, flags, attribute):
    assert f"--match {attribute}" in refused(content, *flags)
    assert not Identifier.objects.exists()


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        ("id\n1\n2\n3\nbo@example.com\n", ("--tag", "t")),
        ("stranger@example.com\n", ("--tag", "t")),
        ("id\n7\n8\n", ("--tag", "optout")),
        ("id,email\n2,bo@example.com\n", ("--tag", "optout")),
        ("id,email\n7,bo@example.com\n", ()),
        (LIST, ("--tag", "optout", "--match", "id")),
    ],
)
def test_ids_raise_no_question(load, optout, content, flags):
    assert load(content, *flags)["unmatched"] == 0


def test_users_made_of_an_earlier_lists_addresses_hide_nobody(load, refused, optout):
    tag("optout", "bo@example.com")
    assert "--match email" in refused("bo@example.com\n", "--tag", "optout")
    give("bo@example.com", email="bo@example.com")
    give(2, email="b@example.org")
    assert load("bo@example.com\n", "--tag", "optout")["notes"] == []


def test_addresses_kept_as_choices_must_be_converted(refused):
    records.edit(ADMIN, [records.Edit("4", attributes={"login": "di@example.org"})], "choice")
    said = refused("DI@example.org\n", "--tag", "t")
    assert "bitsift convert login text" in said and "--match login" in said


def test_suppressing_nobody_is_never_silent(load, optout):
    Attribute.objects.filter(key="email").update(key=None)
    assert "nobody who is here" in load(LIST, "--tag", "optout")["notes"][0]


def test_the_command_says_how_many_matched(tmp_path):
    (tmp_path / "a.csv").write_text(LIST)
    said = bitsift("import", tmp_path / "a.csv", "--tag", "t", *BY_EMAIL, "--dry-run")
    assert "Rows that match a user’s “email”: 1. Unmatched: 1." in said


def test_the_api(api):
    done = finished(api, send(api, LIST, tag="t", match="email"))
    assert (done["report"]["unmatched"], who("t")) == (1, ["1", "3"])
    assert b"stranger@example.com" in api("GET", f"/imports/{done['id']}/rejected").getvalue()


def test_the_page_asks_and_shows_before_anything_changes(admin):
    visit = Visit(admin, LIST)
    page = visit.choose(read_as="list", tag="t")
    assert "Under “Find users by”, choose “email”" in page and 'value="id"' in page
    page = visit.choose(match="email")
    assert "Download 1 unmatched row" in page and "Import 2 users" in page
    assert b"stranger@example.com" in admin.get(f"{visit.url}rejected/").getvalue()
    assert not Tag.objects.exists()
    visit.press_import()
    assert "Download 1 unmatched row" in visit.look()
    assert who("t") == ["1", "3"]
    again = Visit(admin, LIST).page.text
    assert "users found by “email”" in again and "Give them “t” again" in again


def test_the_next_list_is_not_read_as_a_table_for_want_of_its_tag(load, refused, optout):
    rows = "Email Address,Reason\n%s,spam\n"
    load(rows % "ann@example.com", "--tag", "optout", *BY_EMAIL)
    assert "a list for the tag “optout”" in refused(rows % "bo@example.com", "--as-before")
    load(rows % "bo@example.com", "--as-before", "--tag", "optout")
    assert who("optout") == ["1", "2", "3"]


def test_pasted_addresses_ask_too(admin, optout):
    text = '1\n"Wu, Bo" <Bo@example.com>; x@example.com\n'
    form = {"tag": "optout", "ids": text, "confirm": "existing"}
    assert admin.post("/tags/paste/", form).context["sign"].attribute == "email"
    assert count("optout") == 0
    shown = admin.post("/tags/paste/", {"tag": "optout", "ids": text, "match": "email"})
    assert shown.context["impact"].changed == 1
    assert shown.context["matched"].unmatched == ["1", "x@example.com"]
    assert 'type="hidden" name="match" value="email"' in shown.text
    admin.post("/tags/paste/", form | {"match": "email"})
    assert (who("optout"), count("ALL")) == (["2"], 4)
    phones = {"tag": "t", "ids": "86 138 0013 8000", "confirm": "new"}
    assert admin.post("/tags/paste/", phones).context["sign"].attribute == "phone"
    admin.post("/tags/paste/", {"tag": "t", "ids": "bo@example.com", "confirm": 1, "match": "id"})
    assert who("t") == ["bo@example.com"]


@pytest.mark.parametrize(
    ("known", "unknown"),
    [("bo@example.com", "x@example.com"), ("+8613800138000", "+8613900139000")],
)
def test_an_application_cannot_take_a_contact_for_the_id_of_an_opt_out(
    api_as, optout, known, unknown
):
    app = api_as("app")
    said = [
        app.refused(409, "POST", "/tags/optout/members", {"add": [4, id]}).replace(id, "")
        for id in (known, unknown)
    ]
    assert said[0] == said[1] and "POST /lookup" in said[0]
    edits = [{"id": 4, "add_tags": ["optout"]}, {"id": known, "add_tags": ["new", "OptOut"]}]
    assert app.refused(409, "POST", "/users", {"users": edits}).replace(known, "") == said[0]
    assert (count("optout"), count("ALL")) == (0, 4)
    app.ok("POST", "/tags/vip/members", {"add": [unknown]})  # Now such IDs are in use.
    app.ok("POST", "/tags/optout/members", {"add": [unknown]})
    assert who("optout") == [unknown]
    app.ok("POST", "/tags/vip/members", {"add": [known]})
    assert who("vip") == [unknown, known]
    for path, body in (
        ("/tags/optout/members", {"add": [known]}),
        ("/users", {"users": [{"id": known, "add_tags": ["optout"]}]}),
    ):
        change = app.ok("POST", path, body)["change"]
        assert count("optout") == 3  # Also the user who has it.
        undo.undo(ADMIN, change)


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/tags/optout/members", {"add": ["bo@example.com"]}),
        ("/users", {"users": [{"id": "bo@example.com", "add_tags": ["optout"]}]}),
    ],
)
def test_an_opt_out_by_address_waits_for_its_retired_owner(api_as, load, optout, path, body):
    retire_all_but("1")
    tag("vip", "x@example.com")
    api_as("app").ok("POST", path, body)
    assert who("ALL") == ["1", "x@example.com", "bo@example.com"]
    load(PEOPLE)
    assert who("optout") == ["2", "bo@example.com"]
