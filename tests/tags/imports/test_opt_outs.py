"""Nobody who opted out is let out again in passing: by a file, an erasure or another spelling."""

import pytest
from django.conf import settings
from django.core.files.uploadedfile import SimpleUploadedFile

from core import stored_data
from tags import changes
from tags.catalogue import suppression, tagging
from tags.history import undo
from tags.imports import importing
from tags.imports.options import Options
from tags.models import Change, Identifier, Tag
from tags.store import upkeep
from tests.helpers import ADMIN, bitsift, count, tag, who

each_shape = pytest.mark.parametrize("user", ["1", "Ann@x.org", "99999999999"])


@pytest.fixture
def optout(store):
    tag("optout")
    return suppression.mark(ADMIN, Tag.objects.get(), True)


def exported():
    bitsift("export", "ALL", "--format", "txt", "--output", path := settings.DATA_DIR / "out.txt")
    return path.read_text().splitlines()


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        ("id,optout\n1,no\n2,yes\n3,no\n", ()),
        ("id,optout\n1,\n2,yes\n3,\n", ("--blank", "clear")),
        ("id,stop\n1,no\n2,yes\n3,no\n", ("--into", "stop=optout")),
        ("id,bits\n1,0\n2,1\n3,0\n", ("--column", "bits=mask:optout")),
        ("id\n2\n", ("--tag", "optout", "--mode", "replace")),
    ],
)
def test_no_import_lifts_an_opt_out_unless_asked(load, optout, content, flags):
    tag("other", 1, 2, 3)
    tag("optout", 1)
    assert load(content, *flags, "--dry-run")["kept_suppressed"] == 1
    report = load(content, *flags)
    assert (report["kept_suppressed"], report["unsuppressed"], exported()) == (1, {}, ["3"])
    undo.undo(ADMIN, report["change"])
    assert exported() == ["2", "3"]
    assert load(content, *flags, "--lift-suppression")["unsuppressed"] == {"optout": 1}
    assert exported() == ["1", "3"]
    tag("optout", 1)
    assert load(content, *flags, "--as-before")["kept_suppressed"] == 1


def test_a_list_to_remove_asks_for_just_that(load, optout):
    tag("optout", 1, 2)
    load("id\n1\n", "--tag", "optout", "--mode", "remove")
    assert exported() == ["1"]


def test_a_mistaken_opt_in_can_be_undone_after_the_nightly_table(load, optout):
    tag("optout", 1)
    mistake = tagging.edit_members(ADMIN, "optout", remove=["1"]).change
    load("id,optout\n1,no\n2,no\n")
    undo.undo(ADMIN, mistake)
    assert exported() == ["2"]


def test_an_opt_out_that_arrives_while_a_file_is_read_stays(optout, tmp_path):
    (path := tmp_path / "a.csv").write_text("id,optout\n1,no\n2,no\n")
    file = importing.File(path, path.name)
    with importing.applying(file, Options(), ADMIN, lambda share: tag("optout", 1)):
        pass
    assert exported() == ["2"]


def test_only_an_admin_is_offered_to_lift_it(signed_in, optout):
    tag("optout", 1)
    for role in ("operator", "admin"):
        client, file = signed_in(role), SimpleUploadedFile("a.csv", b"id,optout\n1,no\n")
        page = client.post("/import/", {"file": file}, follow=True)
        assert "Users who stay suppressed, although the file says otherwise: 1." in page.text
        assert ('name="lift_suppression"' in page.text) == (role == "admin")
        page = client.post(page.request["PATH_INFO"], {"lift_suppression": "on"}, follow=True)
        assert ('name="start"' in page.text) == (role == "admin")
        assert ("1 user leaves “optout”" if role == "admin" else "Only an admin") in page.text


@each_shape
@pytest.mark.parametrize("sifting", [0, 10_000])
def test_imports_leave_the_erased_out(load, optout, user, sifting, monkeypatch):
    monkeypatch.setattr(changes, "SIFT_FROM_USERS", sifting)
    load(f"id,city\n{user},Paris\n2,Rome\n")
    bitsift("erase", user)
    monkeypatch.setattr(upkeep, "HOLD_LIFE", -upkeep.HOLD_LIFE)
    stored_data.expire()
    content = f"id,city\n{user.lower()},Lyon\n2,Oslo\n"
    for flags in (["--dry-run"], [], ["--known-only"], ["--tag", "t"]):
        report = load(content, *flags)
        counts = [report[key] for key in ("erased", "new_users", "users", "repeats", "rejected")]
        assert counts == [1, 0, 1, 0, 0]
    assert (who("ALL"), who("city = Oslo"), Identifier.objects.count()) == (["2"], ["2"], 0)

    change = load(content, "--allow-erased")["change"]
    assert who("city = Lyon") == [user.lower()]
    assert load(content, "--dry-run")["erased"] == 0
    undo.undo(ADMIN, change)
    assert (load(content)["erased"], who("ALL")) == (1, ["2"])
    assert bitsift("verify").strip() == "No faults found."


ROOM_EVENT = {"type": "enter", "at": "2024-03-01T12:00:00Z"}
RETURNS = {
    "users": lambda api, user: api.ok("POST", "/users", {"ids": [user]}),
    "tag": lambda api, user: api.ok("POST", "/tags/t/members", {"add": [user]}),
    "event": lambda api, user: api.ok("POST", "/events/e", {"events": [{"user": user}]}),
    "room": lambda api, user: api.ok(
        "POST", "/rooms/r/events", {"events": [ROOM_EVENT | {"user": user}]}
    ),
}


@each_shape
@pytest.mark.parametrize("way", RETURNS)
def test_whoever_returns_is_suppressed_as_before(api_as, optout, user, way):
    app = api_as("app")
    tag("optout", user)
    tag("other", 2)
    for _again in range(2):
        bitsift("erase", user)
        RETURNS[way](app, user.lower())
        assert (count("ALL"), count("optout"), exported()) == (2, 1, ["2"])
    app.ok("POST", "/tags/optout/members", {"remove": [user]})
    bitsift("erase", user)
    RETURNS[way](app, user)
    assert sorted(exported()) == sorted([user, "2"])
    assert bitsift("verify").strip() == "No faults found."


@each_shape
@pytest.mark.parametrize(
    ("content", "flags"),
    [
        ("id\n{}\n", ("--tag", "optout")),
        ("id\n{}\n", ("--tag", "optout", "--known-only")),
        ("id,optout\n{},yes\n", ()),
    ],
)
def test_an_opt_out_reaches_the_erased(load, optout, user, content, flags):
    tag("other", user)
    bitsift("erase", user)
    assert load(content.format(user), *flags)["erased"] == 1
    assert count("ALL") == 0
    nightly = (f"id,optout\n{user},no\n", "--allow-erased")
    assert load(*nightly, "--lift-suppression", "--dry-run")["unsuppressed"] == {"optout": 1}
    assert load(*nightly, "--dry-run")["kept_suppressed"] == 1
    assert load(*nightly)["kept_suppressed"] == 1
    assert (count("ALL"), exported()) == (1, [])


@each_shape
def test_no_undo_lifts_the_suppression_that_they_returned_with(load, optout, user):
    tag("optout", user)
    bitsift("erase", user)
    everyone = load("id\n5\n", "--tag", "optout", "--mode", "replace", "--lift-suppression")
    returned = load(f"id,optout\n{user},yes\n", "--allow-erased")
    tag("other", user)
    for report in (returned, everyone):
        undo.undo(ADMIN, report["change"])
    assert (count("ALL"), exported()) == (1, [])
    assert undo.obstacle(Change.objects.get(action="suppressed_again"))


def test_twins_are_suppressed_together(store):
    tag("all", 1001, "1001.0", '="1001"', "0123", "'0123", "kept")
    assert suppression.twin_ids(1) == (2, [["'0123", "0123"]])
    first = tag("optout", "1001.0").change
    optout = suppression.mark(ADMIN, Tag.objects.get(name="optout"), True)
    assert (count("optout"), sorted(exported())) == (1, ["'0123", "0123", "kept"])
    tag("optout", "0123")
    tag("all", "`0123")
    assert exported() == ["kept"]
    undo.undo(ADMIN, first)
    suppression.mark(ADMIN, optout, False)
    tagging.edit_members(ADMIN, "optout", add=["1001"], remove=["0123"])
    suppression.mark(ADMIN, optout, True)
    assert sorted(exported()) == ["'0123", "0123", "`0123", "kept"]


@pytest.mark.parametrize("erased", ["7", "7.0"])
def test_erasing_a_twin_lets_neither_out(optout, erased):
    tag("all", "7", "7.0")
    tag("optout", "7.0")
    bitsift("erase", erased)
    assert (count("ALL"), exported()) == (1, [])
    tag("all", erased)
    assert (count("ALL"), exported()) == (2, [])


def test_the_api_matches_an_address_in_any_case(api):
    edits = [{"id": "Ann@x.org", "attributes": {"city": "Rome"}}]
    edits += [{"id": "\u200bANN@x.org", "attributes": {"city": "Oslo"}}]
    assert api.ok("POST", "/users", {"users": edits})["added"] == 1
    assert (who("city = Oslo"), who("city = Rome")) == (["Ann@x.org"], [])
    assert api.ok("GET", "/users/ann@x.org")["id"] == "Ann@x.org"
    assert api.ok("POST", "/check", {"query": "ALL", "ids": ["aNN@X.ORG"]})["members"] == [True]
    both = {"add": ["Ann@x.org"], "remove": ["ann@x.org"]}
    assert "both" in api.refused(400, "POST", "/tags/t/members", both)
    gifts = [
        {"type": "gift", "id": user, "user": user, "amount": 5}
        for user in ("ann@x.org", "ANN@x.org", "Bo@x.org", "bo@x.org")
    ]
    api.ok("POST", "/rooms/r/events", {"events": gifts})
    entries = api.ok("GET", "/rooms/r/board")["entries"]
    assert {e["user"]: e["contribution"] for e in entries} == {"Ann@x.org": 10, "Bo@x.org": 10}
    assert api.ok("GET", "/rooms/r/users/BO@x.org")["contribution"] == 10
