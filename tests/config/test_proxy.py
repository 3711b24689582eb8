"""A real server, spoken to as a TLS proxy on this machine would."""

import re
from contextlib import closing
from http.client import HTTPConnection
from http.cookies import SimpleCookie
from urllib.parse import urlencode

import pytest
from django.core.exceptions import ImproperlyConfigured

from core import environment
from tests.programs import wait_for
from tests.site import Site

HOST = "bitsift.example"
PUBLIC = f"https://{HOST}"


class Visitor:
    def __init__(self, site, address="203.0.113.7"):
        self.site, self.cookies = site, SimpleCookie()
        # The proxy adds the address it saw to whatever the browser claimed.
        forwarded = {"X-Forwarded-Proto": "https", "X-Forwarded-For": f"192.0.2.1, {address}"}
        self.headers = {"Host": HOST, "Origin": PUBLIC, **forwarded}

    def ask(self, path, form=None):
        cookie = "; ".join(f"{name}={morsel.value}" for name, morsel in self.cookies.items())
        headers = {"Cookie": cookie, "Content-Type": "application/x-www-form-urlencoded"}
        with closing(HTTPConnection(self.site.url.removeprefix("http://"), timeout=30)) as server:
            method, body = ("POST", urlencode(form)) if form else ("GET", None)
            server.request(method, path, body, headers | self.headers)
            response = server.getresponse()
            response.text = response.read().decode()
        for given in response.headers.get_all("Set-Cookie", []):
            self.cookies.load(given)
        return response

    def sign_in(self, password):
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', self.ask("/sign-in/").text)
        form = {"username": "admin", "password": password, "csrfmiddlewaretoken": token[1]}
        return self.ask("/sign-in/", form)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    proxied = Site(tmp_path_factory.mktemp("proxied"), BITSIFT_PUBLIC_URL=PUBLIC)
    with proxied.migrated().serving() as running:
        yield running
    assert "Traceback" not in running.log.read_text()


def test_djangos_deployment_checks_are_clean(site):
    assert "no issues" in site.run("check", "--deploy", "--fail-level", "WARNING")


def test_signing_in_through_the_proxy(site):
    visitor = Visitor(site)
    response = visitor.sign_in(site.password)
    assert response.status == 302 and "max-age" in response.headers["Strict-Transport-Security"]
    assert (
        visitor.cookies["bitsift_session"]["secure"] and visitor.cookies["bitsift_csrf"]["secure"]
    )
    assert "Signed in from 203.0.113.7" in visitor.ask("/manage/audit/").text
    wait_for(lambda: "Alive" in visitor.ask("/manage/").text)  # The worker's own process beats.


def test_a_lock_spares_others_behind_the_proxy(site):
    guesser = Visitor(site, "203.0.113.8")
    assert [guesser.sign_in("wrong").status for _try in range(5)][-1] == 429
    assert Visitor(site, "2001:db8::9").sign_in(site.password).status == 302


def test_plain_http_is_sent_to_the_public_address_except_for_health(site):
    direct = Visitor(site)
    direct.headers = {}
    assert direct.ask("/tags/?page=2").headers["Location"] == f"{PUBLIC}/tags/?page=2"
    direct.headers = {"Host": "10.1.2.3:8000"}
    assert direct.ask("/healthz").text == "ok\n"


def test_only_the_named_proxy_is_believed(tmp_path):
    site = Site(tmp_path, BITSIFT_PUBLIC_URL=PUBLIC, BITSIFT_TRUSTED_PROXY="192.0.2.2")
    with site.migrated().serving("--workers", "0"):
        assert Visitor(site).ask("/sign-in/").status == 301


@pytest.mark.parametrize(
    ("given", "origin"),
    [("https://Bitsift.Example:443/", PUBLIC), ("https://[::1]:8443", "https://[::1]:8443")],
)
def test_the_public_url_becomes_an_origin(monkeypatch, given, origin):
    monkeypatch.setenv("BITSIFT_PUBLIC_URL", given)
    assert (environment.public_url(), environment.trusted_proxy()) == (origin, "127.0.0.1")


def test_no_proxy_is_believed_unless_asked():
    assert environment.trusted_proxy() == ""


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("BITSIFT_PUBLIC_URL", HOST),
        ("BITSIFT_PUBLIC_URL", f"http://{HOST}"),
        ("BITSIFT_PUBLIC_URL", f"{PUBLIC}/bitsift"),
        ("BITSIFT_TRUSTED_PROXY", "10.0.0.0/8"),
    ],
)
def test_a_wrong_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(ImproperlyConfigured, match=name):
        environment.trusted_proxy()
