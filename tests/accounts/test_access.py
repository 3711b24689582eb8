"""What guards every page. Who may open which is in test_rules.py."""

import re

from django.test import Client

from tests.helpers import tag


def test_the_api_reference_loads_nothing_from_elsewhere(admin):
    assert not re.search(r'(src|href)="(https?:)?//', admin.get("/api/v1/docs").text)


def test_an_expired_sign_in_takes_the_whole_page_there_and_back(store):
    headers = {"HX-Request": "true", "HX-Current-URL": "http://testserver/builder/?q=vip"}
    for client in (Client(), Client(enforce_csrf_checks=True)):
        response = client.post("/builder/", headers=headers)
        assert response["HX-Redirect"] == "/sign-in/?next=/builder/%3Fq%3Dvip"
        assert not response.content


def test_a_link_to_a_long_query_still_leads_to_the_sign_in(store):
    assert Client().get("/builder/", {"q": "a OR " * 5000}).url == "/sign-in/?next=/"


def test_a_post_needs_its_csrf_token(admin):
    admin.handler.enforce_csrf_checks = True
    assert admin.post("/users/?id=1").status_code == 403


def test_pages_carry_a_strict_policy(admin):
    policy = admin.get("/tags/")["Content-Security-Policy"]
    assert "default-src 'self'" in policy and "unsafe" not in policy


def test_a_viewer_sees_no_id(signed_in):
    tag("vip", "ann@example.com")
    assert "ann@" in signed_in("operator").get("/builder/?q=vip").text
    assert "ann@" not in signed_in("viewer").get("/builder/?q=vip").text
