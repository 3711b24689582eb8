import getpass

import fakeredis
import pytest
import redis
from django.test import Client

from accounts import audit, staff
from accounts.models import Account, AuditEntry, Token
from accounts.roles import Actor
from core.commands import system_user
from core.errors import Forbidden
from leaderboard import feed
from leaderboard.models import Room
from tags.catalogue import suppression, tagging, targets
from tags.history import undo
from tags.models import Export, Tag, Upload
from tags.segments import saved
from tags.users import records
from tests.helpers import ADMIN, bitsift, run_jobs, tag

ANN, BOB = "ann@example.com", "bob@example.com"


def news():
    """What was logged since the last call, as (who, sentence, users). None of it names a user."""
    entries = list(AuditEntry.objects.order_by("pk"))
    assert "example.com" not in str([*AuditEntry.objects.values()])
    AuditEntry.objects.all().delete()
    return [(entry.actor, audit.sentence(entry), entry.details.get("users")) for entry in entries]


def said():
    return [sentence for _who, sentence, _users in news()]


@pytest.fixture
def opted_out(store):
    tag("Out", ANN, BOB)
    marked = suppression.mark(ADMIN, Tag.objects.get(), True)
    assert news() == [("tester", "Kept the users of “Out” out of exports", 2)]
    return marked


def test_sign_ins(store):
    password = staff.create("kim", "viewer")
    news()
    for attempt in [password, "", *["wrong"] * 7, password]:
        Client().post("/sign-in/", {"username": "kim", "password": attempt})
    assert news() == [
        ("kim", "Signed in from 127.0.0.1", None),
        *[("kim", "Failed to sign in from 127.0.0.1", None)] * 5,
        ("kim", "Locked out at 127.0.0.1 for 15 minutes", None),
    ]


def test_access_changed_on_pages(admin):
    admin.post("/manage/accounts/new/", {"name": "kim", "role": "viewer"})
    kim = f"/manage/accounts/{Account.objects.get(username='kim').pk}"
    admin.post(f"{kim}/role/", {"role": "operator", "may_export": "on"})
    for _twice in range(2):
        admin.post(f"{kim}/role/", {"role": "operator"})
        admin.post(f"{kim}/deactivate/")
    admin.post(f"{kim}/password/")
    admin.post("/manage/tokens/new/", {"name": "shop", "role": "app"})
    token = Token.objects.get()
    for _twice in range(2):
        admin.post(f"/manage/tokens/{token.pk}/revoke/")
    assert set(AuditEntry.objects.values_list("actor", "via")) == {("admin", "page")}
    assert said() == [
        "Added the account “kim” as viewer",
        "Changed the role of “kim” from viewer to operator",
        "Allowed “kim” to export",
        "Withdrew the permission of “kim” to export",
        "Deactivated the account “kim”",
        "Reactivated the account “kim”",
        "Reset the password of “kim”",
        f"Created the token “shop” ({token.prefix}…) as app",
        f"Revoked the token “shop” ({token.prefix}…)",
    ]


def test_access_changed_by_commands(store, monkeypatch):
    monkeypatch.setattr(getpass, "getpass", lambda prompt: "a long new password")
    bitsift("account", "kim", "--role", "operator", "--may-export")
    bitsift("reset-password", "kim")
    bitsift("changepassword", "kim")
    bitsift("token", "crm", "--role", "operator", "--may-export")
    entries = AuditEntry.objects.order_by("pk")
    assert set(entries.values_list("actor", "via")) == {(system_user(), "command")}
    assert [entry.action for entry in entries] == [
        *("account_added", "export_allowed", "password_reset", "password_changed"),
        *("token_created", "token_export_allowed"),
    ]


@pytest.mark.parametrize("path", ["/password/", "/admin/password_change/"])
def test_a_changed_password(store, path):
    client, old, new = Client(), staff.create("kim", "admin"), "a long new password"
    client.login(username="kim", password=old)
    news()
    client.post(path, {"old_password": old, "new_password1": new, "new_password2": new})
    assert news() == [("kim", "Changed the password of “kim”", None)]
    assert Account.objects.get().check_password(new) and client.get("/tags/").status_code == 200


def test_exports_and_downloads(admin, api):
    tag("vip", ANN, BOB)
    segment = saved.save(ADMIN, "s", "vip")
    news()
    admin.post("/exports/new/?q=vip", {"format": "csv"})
    number = Export.objects.get().pk
    b"".join(admin.get(f"/exports/{number}/download/"))
    form = {"action": "export_txt", "_selected_action": segment.pk}
    b"".join(admin.post("/admin/tags/segment/", form))
    api.ok("POST", "/members", {"query": "vip"})
    assert news() == [
        ("admin", f"Took export {number} as csv", 2),
        ("admin", f"Downloaded the file of export {number}", 2),
        ("admin", f"Took export {number + 1} as txt", 2),
        ("admin", f"Downloaded the file of export {number + 1}", 2),
        ("admin-token", f"Began export {number + 2}, reading IDs through the API", None),
    ]


def test_publishing(store, monkeypatch):
    tag("vip", 1, 2)
    server = fakeredis.FakeRedis()
    monkeypatch.setattr(redis.Redis, "from_url", lambda *given, **more: server)
    bitsift("publish", "vip", "vips", "--redis", "redis://:hunter2@fake")
    taken, published = said()
    assert "as redis-bitmap" in taken and "to Redis at" in published and "hunter2" not in published


def test_standings(admin):
    feed.receive(BOB, [{"type": "gift", "id": "g", "user": ANN, "amount": 1}])
    admin.post(f"/rooms/{Room.objects.get().pk}/export/")
    number = Export.objects.get().pk
    said = f"Took export {number}, a board’s standings, as csv, with the text of “name”"
    assert news() == [("admin", said, 1)]


def test_rejected_rows(api, tmp_path):
    (path := tmp_path / "users.csv").write_text(f"id,city\n{ANN},Nice\n,Lyon\n")
    with path.open("rb") as file:
        form, token = {"file": file, "skip_bad_rows": "true"}, f"Bearer {api.token}"
        api.client.post("/api/v1/imports", form, headers={"Authorization": token})
    run_jobs()
    news()
    assert b"Lyon" in b"".join(api("GET", f"/imports/{Upload.objects.get().key}/rejected"))
    assert said() == ["Downloaded the rows that an import rejected"]


def test_unmarking_deleting_and_bringing_back_a_suppressing_tag(opted_out):
    undo.undo(ADMIN, targets.delete(ADMIN, opted_out).change)
    suppression.mark(ADMIN, opted_out, False)
    targets.delete(ADMIN, opted_out)
    assert news() == [
        ("tester", "Deleted the suppressing tag “Out”", 2),
        ("tester", "Kept the users of “Out” out of exports", 2),
        ("tester", "Let the users of “Out” into exports again", 2),
    ]


@pytest.mark.parametrize("way", ["by hand", "on the user", "import", "undo", "app"])
def test_taking_a_user_out_of_a_suppressing_tag(opted_out, api_as, tmp_path, way):
    app, added = api_as("app"), tag("out", "cy@example.com").change
    (path := tmp_path / "out.txt").write_text(f"{ANN}\n{BOB}\n")
    assert len(news()) == 1  # The token alone: adding users lifts nothing.
    {
        "by hand": lambda: tagging.edit_members(ADMIN, "OUT", remove=[ANN, "stranger"]),
        "on the user": lambda: records.edit(ADMIN, [records.Edit(ANN, remove_tags=["out"])]),
        "import": lambda: bitsift(
            "import", path, "--tag", "out", "--mode", "replace", "--lift-suppression"
        ),
        "undo": lambda: undo.undo(ADMIN, added),
        "app": lambda: app.ok("POST", "/tags/out/members", {"remove": [ANN]}),
    }[way]()
    [(_who, sentence, count)] = news()
    assert (sentence, count) == (f"Took users out of “Out” in change {added + 1}", 1)


def test_what_lifts_no_suppression_is_not_logged(opted_out):
    tag("vip", ANN)
    tagging.edit_members(ADMIN, "vip", remove=[ANN])
    with pytest.raises(Forbidden):
        tagging.edit_members(Actor("op", "operator", "page"), "out", remove=[ANN])
    assert news() == []


def test_the_page_is_searched_filtered_and_paged(admin):
    audit.record(Actor("Élodie", "admin", "page"), "password_reset", name="<kim>")
    for _many in range(50):
        audit.record(ADMIN, "erased", users=1234)

    def listed(**asked):
        page = admin.get("/manage/audit/", asked).text
        return page.count(">1,234<"), page.count("Reset the password of “&lt;kim&gt;”")

    assert listed() == listed(kind="data") == listed(kind="no such") == (50, 0)
    assert listed(page=2) == listed(kind="access") == listed(search="éLODIE  reset") == (0, 1)
    assert listed(search="kim", kind="data") == listed(search="%") == (0, 0)
    assert listed(search="a " * 5000) == (50, 0)
