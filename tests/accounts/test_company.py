"""Company accounts, and names that differ only in case. tests/browser has the sign-in itself."""

from importlib import import_module
from types import SimpleNamespace

import httpx
import pytest
from django.apps import apps
from django.core.exceptions import ImproperlyConfigured
from django.db import connection
from django.test import Client
from joserfc.jwk import RSAKey
from oidc_provider_mock import User, run_server_in_thread
from oidc_provider_mock._app import OpenIDCode

from accounts import company, staff, tokens
from accounts.models import Account, AuditEntry
from accounts.roles import Right
from core import environment
from core.errors import Conflict, Forbidden
from tests.helpers import ADMIN

SETTINGS = {
    "ISSUER": "https://id.example.com/realms/a",
    "CLIENT_ID": "bitsift",
    "CLIENT_SECRET": "secret",
    "ROLES": "All staff=viewer, ops = Operator,crm=exporter,cn=it=admin",
}


def configured(monkeypatch, **changed):
    for name, value in (SETTINGS | changed).items():
        monkeypatch.setenv(f"BITSIFT_OIDC_{name}", value)
    return environment.company_sign_in()


@pytest.fixture
def admit(store, settings, monkeypatch):
    settings.BITSIFT_OIDC = configured(monkeypatch)
    return lambda subject, *groups, name="ann", issuer="i": company.admit(
        issuer, subject, name, groups, "?"
    )


@pytest.mark.parametrize(
    "changed",
    [
        {"CLIENT_SECRET": ""},
        {"ISSUER": "http://id.example.com"},
        {"ISSUER": "http://localhost.example.com"},
        {"ROLES": "ops"},
        {"ROLES": "ops=app"},
        {"ROLES": "=admin"},
        {"SESSION_HOURS": "0"},
    ],
)
def test_a_faulty_setting_is_named(monkeypatch, changed):
    with pytest.raises(ImproperlyConfigured, match=f"^BITSIFT_OIDC_{next(iter(changed))}"):
        configured(monkeypatch, **changed)


def test_the_highest_group_gives_the_role_at_each_sign_in(admit):
    groups = [["cn=it", "ops"], ["ops", "crm"], ["ops", "All staff"], ["All staff", "OPS"]]
    assert [(a.role, a.may_export) for a in (admit("1", *each) for each in groups)] == [
        *(("admin", False), ("operator", True), ("operator", False), ("viewer", False))
    ]
    assert AuditEntry.objects.filter(action="role_changed").count() == 2
    with pytest.raises(Forbidden):
        admit("2", "other")
    assert Account.objects.count() == 1


def test_whoever_is_turned_away_may_export_no_longer(admit):
    assert admit("1", "crm").actor.can(Right.EXPORT)
    with pytest.raises(Forbidden):
        admit("1")
    assert not Account.objects.get().actor.can(Right.EXPORT)


def test_an_identity_takes_over_no_name(admit):
    staff.create("Ann", "admin")
    tokens.issue("ann-2", "operator")
    names = [admit("1", "ops"), admit("1", "ops", issuer="j"), admit("1", "ops", name="new")]
    assert [each.username for each in names] == ["ann-3", "ann-4", "ann-3"]
    assert admit("2", "ops", name="<b> 李\0" * 99).username.startswith("b-李-b")


def test_a_company_account_has_no_password_and_is_not_the_admin_that_must_stay(admit, admin):
    account = admit("1", "cn=it")
    for refused in (
        lambda: staff.reset_password("ann"),
        lambda: staff.change("ann", "viewer", False, by=ADMIN),
        lambda: staff.deactivate("admin", by=ADMIN),
    ):
        with pytest.raises(Conflict):
            refused()
    account.set_password("set by a command")
    account.save()
    assert (
        Client().post("/sign-in/", {"username": "ann", "password": "set by a command"}).status_code
        == 200
    )


def test_deactivating_holds_against_the_provider_and_ends_sessions_for_good(admit, admin):
    (client := Client()).force_login(
        account := admit("1", "ops"), "django.contrib.auth.backends.ModelBackend"
    )
    staff.deactivate("ann", by=ADMIN)
    with pytest.raises(Forbidden, match="deactivated"):
        admit("1", "ops")
    assert admin.post(f"/manage/accounts/{account.pk}/password/").url == "/manage/accounts/"
    assert admit("1", "ops") == account and client.get("/tags/").status_code == 302


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        ({}, 302),
        ({"iss": "https://other.example.com"}, 400),
        ({"aud": ["another client"]}, 400),
        ({"exp": -3600}, 400),
        ({"key": "another"}, 400),
    ],
)
def test_an_id_token_is_checked(store, settings, monkeypatch, fault, status):
    usual = OpenIDCode.get_jwt_config

    def faulty(self, grant, client=None):
        config = usual(self, grant, client)
        if "key" in fault:
            other = RSAKey.generate_key(parameters={"kid": config["key"]["kid"]})
            return config | {"key": other.as_dict(private=True)}
        return config | fault

    monkeypatch.setattr(OpenIDCode, "get_jwt_config", faulty)
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    with run_server_in_thread(user_claims=[User(sub="1", claims={"groups": "ops"})]) as provider:
        issuer, client = f"http://127.0.0.1:{provider.server_port}", Client()
        settings.BITSIFT_OIDC = configured(monkeypatch, ISSUER=issuer)
        asked = client.get("/sign-in/company/").url
        back = httpx.post(asked, data={"sub": "1"}, trust_env=False).headers["Location"]
        assert client.get(back).status_code == status
    assert Account.objects.count() == (status == 302)


def sign_in(name, password):
    return Client().post("/sign-in/", {"username": name, "password": password}).status_code


def test_names_that_differ_in_case_are_one_name_also_for_the_lock(store):
    password = staff.create("Émile", "viewer")
    with pytest.raises(Conflict):
        staff.create("éMILE", "admin")
    assert sign_in("émile", password) == 302
    for name in ("émile", "ÉMILE", "Émile", "émilE", "éMile"):
        sign_in(name, "wrong")
    assert sign_in("ÉmilE", password) == 429
    assert sign_in("Émile", staff.reset_password("émile")) == 302


def test_two_such_accounts_of_an_earlier_version_both_stay(store):
    passwords = [staff.create(name, "viewer") for name in ("ann", "other")]
    Account.objects.update(key=None)
    Account.objects.filter(username="other").update(username="Ann")
    migration = import_module("accounts.migrations.0005_account_keys")
    migration.give_keys(apps, SimpleNamespace(connection=connection))
    assert [sign_in(*pair) for pair in zip(("ANN", "Ann"), passwords, strict=True)] == [302, 302]
