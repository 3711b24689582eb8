import re

import pytest
from django.test import Client
from django.urls import URLResolver, get_resolver
from django.utils import timezone

from config.accounts import tokens
from config.accounts.models import Account, Token
from tests.helpers import Api, bitsift, tag

OPEN = {"healthz", "sign-in/", "admin/login/"}


def pages(patterns=None):
    """Each of our own pages' route and view."""
    for pattern in patterns or get_resolver().url_patterns:
        if not isinstance(pattern, URLResolver):
            yield str(pattern.pattern), pattern.callback
        elif not pattern.namespace:
            yield from pages(pattern.url_patterns)


def test_every_page_needs_a_sign_in_and_states_its_right(store):
    for route, view in pages():
        if route in OPEN or "<str:secret>" in route:
            continue
        response = Client().get("/" + re.sub("<.*?>", "1", route))
        assert response.status_code == 302 and response.url.startswith("/sign-in/"), route
        assert hasattr(view, "right") or route == "sign-out/", route


@pytest.mark.parametrize("path", ["/admin/", "/api/v1/docs", "/api/v1/openapi.json"])
def test_the_admin_site_and_the_api_reference_need_a_sign_in(store, admin, path):
    assert Client().get(path).status_code == 302
    assert admin.get(path).status_code == 200


def test_the_api_reference_loads_nothing_from_elsewhere(admin):
    assert not re.search(r'(src|href)="(https?:)?//', admin.get("/api/v1/docs").text)


def test_an_expired_sign_in_takes_the_whole_page_there_and_back(store):
    headers = {"HX-Request": "true", "HX-Current-URL": "http://testserver/builder/?q=vip"}
    for client in (Client(), Client(enforce_csrf_checks=True)):
        response = client.post("/builder/", headers=headers)
        assert response["HX-Redirect"] == "/sign-in/?next=/builder/%3Fq%3Dvip"
        assert not response.content


def test_a_post_needs_its_csrf_token(admin):
    admin.handler.enforce_csrf_checks = True
    assert admin.post("/users/?id=1").status_code == 403


def test_pages_carry_a_strict_policy(admin):
    policy = admin.get("/tags/")["Content-Security-Policy"]
    assert "default-src 'self'" in policy and "unsafe" not in policy


@pytest.mark.parametrize(
    ("path", "allowed"),
    [
        ("/builder/", "viewer operator admin"),
        ("/users/?id=4711", "operator admin"),
        ("/history/", "operator admin"),
        ("/import/", "operator admin"),
        ("/builder/save/?q=ALL", "operator admin"),
        ("/exports/new/?q=ALL", "admin"),
        ("/admin/tags/segment/", "admin"),
    ],
)
def test_who_may_open_a_page(signed_in, path, allowed):
    tag("vip", 4711)
    roles = ("viewer", "operator", "admin")
    assert [r for r in roles if signed_in(r).get(path).status_code == 200] == allowed.split()


def test_a_viewer_sees_no_id(signed_in):
    tag("vip", "ann@example.com")
    assert "ann@" in signed_in("operator").get("/builder/?q=vip").text
    assert "ann@" not in signed_in("viewer").get("/builder/?q=vip").text


def test_an_operator_exports_when_allowed(signed_in, api_as):
    assert signed_in("operator", may_export=True).get("/exports/").status_code == 200
    assert signed_in("viewer", may_export=True).get("/exports/").status_code == 403
    assert api_as("operator", may_export=True).ok("POST", "/members", {"query": "ALL"})["ids"] == []


@pytest.mark.parametrize(
    ("method", "route", "body", "allowed"),
    [
        ("POST", "/count", {"query": "ALL"}, "viewer operator admin"),
        ("POST", "/check", {"query": "ALL", "ids": [1]}, "app operator admin"),
        ("POST", "/members", {"query": "ALL"}, "admin"),
        ("POST", "/users", {"ids": [1]}, "app operator admin"),
        ("GET", "/users/1", None, "operator admin"),
        ("POST", "/tags/vip/members", {"add": [1]}, "app operator admin"),
        ("DELETE", "/tags/vip", None, "operator admin"),
        ("PUT", "/segments/all", {"query": "ALL"}, "operator admin"),
    ],
)
def test_who_may_call_a_route(api_as, method, route, body, allowed):
    assert Api(Client(), "bs_unknown")(method, route, body).status_code == 401
    for role in ("viewer", "app", "operator", "admin"):
        tag("vip", 1)
        expected = 200 if role in allowed else 403
        assert api_as(role)(method, route, body).status_code == expected, role


def test_a_token_is_stored_hashed_and_can_be_revoked(store):
    api = Api(Client(), tokens.issue("shop", "viewer"))
    api.ok("POST", "/count", {"query": "ALL"})
    assert api.token[9:] not in str(Token.objects.values().get())
    assert Token.objects.get().last_used_at
    Token.objects.update(revoked_at=timezone.now())
    api.refused(401, "POST", "/count", {"query": "ALL"})


def test_a_reset_password_replaces_the_old_one(store):
    first = bitsift("account", "kim", "--role", "operator").strip()
    client = Client()
    assert client.login(username="kim", password=first)
    second = bitsift("reset-password", "kim").strip()
    assert client.get("/tags/").status_code == 302
    assert Account.objects.get().check_password(second) and first != second
