import re
import threading
from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from django.core.management import CommandError
from django.db import connection
from django.db.models import F
from django.test import Client

from accounts import staff, tokens
from accounts.models import Account, AuditEntry, Token
from core.errors import Conflict
from tests.helpers import ADMIN, Api, bitsift


def secret_in(response):
    return re.search(r'id="secret".*?>(.*?)<', response.text)[1]


def url_of(name, action):
    return f"/manage/accounts/{Account.objects.get(username=name).pk}/{action}/"


def sign_in(name, password, path="/sign-in/", address="10.0.0.1", **more):
    form = {"username": name, "password": password}
    return Client().post(path, form, REMOTE_ADDR=address, **more)


def lock_out(name, **more):
    statuses = [sign_in(name, "wrong", **more).status_code for _try in range(5)]
    assert statuses == [200, 200, 200, 200, 429]


def age_failures(minutes):
    AccessAttempt.objects.update(attempt_time=F("attempt_time") - timedelta(minutes=minutes))


def test_an_added_account_signs_in_with_the_password_shown_once(admin):
    form = {"name": "kim", "role": "operator", "may_export": "on"}
    shown = admin.post("/manage/accounts/new/", form)
    assert shown["Cache-Control"] == "no-store"
    kim = Client()
    assert kim.login(username="kim", password=secret_in(shown))
    assert kim.get("/exports/").status_code == 200
    listed = admin.get("/manage/accounts/").text
    assert "kim" in listed and secret_in(shown) not in listed


@pytest.mark.parametrize(
    ("name", "role", "said"),
    [
        ("admin", "viewer", "exists"),
        ("ａｄｍｉｎ", "viewer", "exists"),
        ("two words", "viewer", "valid username"),
        ("", "viewer", "blank"),
        ("kim", "app", "not a valid choice"),
    ],
)
def test_a_refused_account_keeps_what_was_typed(admin, name, role, said):
    page = admin.post("/manage/accounts/new/", {"name": name, "role": role}).text
    assert said in page and (not name or f'value="{name}"' in page)
    assert Account.objects.count() == 1 and not AuditEntry.objects.exists()


def test_a_new_role_holds_at_once_and_ends_the_permission_to_export(admin, signed_in):
    operator = signed_in("operator", may_export=True)
    admin.post(url_of("operator", "role"), {"role": "viewer", "may_export": "on"})
    assert operator.get("/history/").status_code == 403
    assert not Account.objects.get(username="operator").may_export


def test_a_deactivated_account_returns_only_with_a_new_password(admin):
    kim, old = Client(), staff.create("kim", "viewer")
    assert kim.login(username="kim", password=old)
    admin.post(url_of("kim", "deactivate"))
    assert kim.get("/tags/").status_code == 302 and sign_in("kim", old).status_code == 200
    new = secret_in(admin.post(url_of("kim", "password")))
    assert kim.get("/tags/").status_code == 302 and sign_in("kim", new).status_code == 302


def test_the_last_active_admin_stays(admin):
    Account.objects.create(username="gone", role="admin", is_active=False)
    for action in ("role", "deactivate"):
        assert "only active admin" in admin.post(url_of("admin", action), {"role": "viewer"}).text
    assert Account.objects.get(username="admin").is_staff
    staff.reset_password("gone")
    assert admin.post(url_of("admin", "role"), {"role": "viewer"}).url == "/"
    assert admin.get("/manage/").status_code == 403


def test_two_admins_cannot_remove_each_other_at_once(store):
    together, refused = threading.Barrier(2), []

    def remove(name):
        together.wait()
        try:
            staff.deactivate(name, by=ADMIN)
        except Conflict:
            refused.append(name)
        connection.close()

    threads = [threading.Thread(target=remove, args=[name]) for name in "ab"]
    for name in "ab":
        staff.create(name, "admin")
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [account.username for account in Account.objects.filter(is_active=True)] == refused
    assert len(refused) == 1


def test_resetting_your_own_password_keeps_this_session(admin):
    password = secret_in(admin.post(url_of("admin", "password")))
    assert admin.get("/manage/accounts/").status_code == 200
    assert Account.objects.get().check_password(password)


def test_a_reset_password_replaces_the_old_one(store):
    first = bitsift("account", "kim", "--role", "operator").strip()
    client = Client()
    assert client.login(username="kim", password=first)
    second = bitsift("reset-password", "kim").strip()
    assert client.get("/tags/").status_code == 302
    assert Account.objects.get().check_password(second) and first != second
    with pytest.raises(CommandError, match="Accounts: kim"):
        bitsift("reset-password", "kin")


def test_a_token_is_shown_once_stored_hashed_and_can_be_revoked(admin):
    shown = admin.post("/manage/tokens/new/", {"name": "shop", "role": "viewer"})
    api = Api(Client(), secret_in(shown))
    assert "Never" in admin.get("/manage/tokens/").text
    api.ok("POST", "/count", {"query": "ALL"})
    listed = admin.get("/manage/tokens/").text
    assert "Never" not in listed and api.token[:9] in listed
    stored = str([*Token.objects.values(), *AuditEntry.objects.values()])
    assert api.token[9:] not in listed + stored
    admin.post(f"/manage/tokens/{Token.objects.get().pk}/revoke/")
    api.refused(401, "POST", "/count", {"query": "ALL"})


@pytest.mark.parametrize(("name", "role"), [(" ", "app"), ("shop", "root")])
def test_a_token_needs_a_name_and_a_role(admin, name, role):
    assert 'role="alert"' in admin.post("/manage/tokens/new/", {"name": name, "role": role}).text
    assert not Token.objects.exists()


def test_the_throttle_costs_the_api_no_query(store, django_assert_num_queries):
    api = Api(Client(), tokens.issue("shop", "app"))
    api.refused(403, "POST", "/count")
    with django_assert_num_queries(1):
        api.refused(403, "POST", "/count")


@pytest.mark.parametrize("path", ["/sign-in/", "/admin/login/"])
def test_five_failures_lock_for_a_time_that_more_tries_do_not_extend(store, path):
    password = staff.create("kim", "admin")
    lock_out("kim", path=path)
    locked = sign_in("kim", password)
    assert "15 minutes" in locked.text and locked["Retry-After"] == "900"
    age_failures(14)
    assert "1 minute<" in sign_in("kim", "wrong", path).text
    age_failures(1)
    assert sign_in("kim", password, path).status_code == 302


def test_a_lock_is_for_one_name_at_one_address(store):
    kim, lee = staff.create("kim", "viewer"), staff.create("lee", "viewer")
    lock_out("kim")
    assert sign_in("lee", lee).status_code == 302
    assert sign_in("kim", kim, address="10.0.0.2").status_code == 302
    assert sign_in("kim", kim).status_code == 429


def test_another_browser_or_spelling_does_not_start_the_count_again(store):
    staff.create("kim", "viewer")
    for number, name in enumerate(["kim", " kim", "ｋｉｍ", "kim "]):
        sign_in(name, "wrong", HTTP_USER_AGENT=f"browser {number}")
        age_failures(1)
    assert "11 minutes" in sign_in("kim", "wrong").text


def test_signing_in_starts_the_count_again(store):
    password = staff.create("kim", "viewer")
    sign_in("kim", "wrong")
    sign_in("kim", password)
    lock_out("kim")


def test_a_reset_lifts_the_lock(admin):
    staff.create("kim", "viewer")
    lock_out("kim")
    assert "Locked out" in admin.get("/manage/accounts/").text
    password = bitsift("reset-password", "kim").strip()
    assert "Locked out" not in admin.get("/manage/accounts/").text
    assert sign_in("kim", password).status_code == 302


def test_an_unknown_name_locks_too_and_is_stored_nowhere(store, caplog):
    lock_out("Hunter2-secret", path="/sign-in/?next=/users/?id=ann", address="not an address")
    stored = str([*AccessAttempt.objects.values(), *AuditEntry.objects.values()]) + caplog.text
    assert not re.search("hunter2|wrong|id=ann", stored, re.IGNORECASE)
    assert AuditEntry.objects.filter(actor="", action="sign_in_failed").count() == 5
