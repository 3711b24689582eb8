"""Saving and testing connections, and what becomes of their secrets."""

import socket
import ssl
import subprocess
from datetime import UTC, datetime

import pytest
from django.core.management import CommandError

from accounts.models import AuditEntry
from connections.models import Connection
from connections.systems import addresses, webhook
from core.errors import Refusal
from tests import programs, servers
from tests.helpers import bitsift


@pytest.mark.parametrize(
    ("address", "forbidden"),
    [
        *((a, True) for a in ("169.254.169.254", "169.254.0.1", "2852039166", "0xa9fea9fe")),
        *((a, True) for a in ("fe80::1", "fe80::1%eth0", "::ffff:169.254.1.1", "fd00:ec2::254")),
        *((a, True) for a in ("64:ff9b::a9fe:a9fe", "0251.0376.0251.0376", "100.100.100.200")),
        *((a, False) for a in ("127.0.0.1", "10.0.0.1", "::1", "169.255.0.1", "example.com", "")),
    ],
)
def test_link_local_addresses_are_known_however_spelled(address, forbidden):
    assert addresses.is_forbidden(address) == forbidden


def test_a_name_is_judged_by_all_that_it_stands_for(monkeypatch):
    found = [(0, 0, 0, "", (address, 0)) for address in ("10.0.0.1", "169.254.1.1")]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **more: found)
    with pytest.raises(Refusal, match="link-local"):
        addresses.check("db.example.com")


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("file:///", "bitsift connection"),
        ("sqlite:////etc/a.db", "bitsift connection"),
        ("sqlite+pysqlite://x//etc/a.db", "bitsift connection"),
        ("postgresql:///shop", "bitsift connection"),
        ("postgresql://ann:hunt/er2@db/shop", "%2F"),
        ("postgresql://ann:12/hunter2@db/shop", "%2F"),
        ("s3://KEY:12?hunter2@bucket/x", "%2F"),
        ("mysql://ann:hunt#er2@db/shop", "%2F"),
        ("hunter2", "no URL"),
        ("gopher://ann:hunter2@host", "dialect"),
        ("sftp://host/folder", "USER"),
        ("s3://bucket/x?secret=hunter2", "endpoint"),
    ],
)
def test_a_bad_url_is_refused_and_not_quoted(api, url, said):
    message = api.refused(400, "PUT", "/connections/c", {"url": url})
    assert (said in message, "er2" in message, Connection.objects.count()) == (True, False, 0)


def test_nothing_reaches_the_data_folder(outside, settings):
    (outside / "link").symlink_to(settings.DATA_DIR)
    for url in (
        f"file://{settings.DATA_DIR}/x",
        f"file://{outside}/link",
        f"sqlite:///{outside}/link/a",
    ):
        with pytest.raises(CommandError, match="data folder"):
            bitsift("connection", "own", url)


def test_secrets_are_shown_nowhere(api, admin):
    port = programs.free_port()
    urls = [
        f"{s}://ann:hunter2@127.0.0.1:{port}/0" for s in ("postgresql", "mysql", "redis", "sftp")
    ]
    urls += [f"http://127.0.0.1:{port}/hunter2?k=hunter2"]
    said = []
    for number, url in enumerate(urls):
        said.append(api.ok("PUT", f"/connections/c{number}", {"url": url}))
        said.append(api.refused(502, "POST", f"/connections/c{number}/test"))
        assert "Nothing answers" in said[-1]
    said += [api.ok("GET", "/connections"), admin.get("/manage/connections/").text]
    said += [admin.get(f"/manage/connections/{c.pk}/edit/").text for c in Connection.objects.all()]
    said.append(admin.post("/manage/connections/new/", {"name": "c0", "url": urls[0]}).text)
    said += [*Connection.objects.values(), *AuditEntry.objects.values()]
    assert "hunter2" not in str(said)


def test_a_signing_key_is_given_once_and_outlasts_a_new_url(api, hook):
    assert "secret" not in api.ok("PUT", "/connections/hook", {"url": hook.url + "2"})
    api.ok("POST", "/connections/hook/test")
    assert [each.type for each in hook.taken] == ["connection.test"]
    assert api.ok("PUT", "/connections/hook", {"new_secret": True})["secret"].startswith("whsec_")
    assert "401" in api.refused(502, "POST", "/connections/hook/test")


def test_under_another_secret_key_it_says_what_to_do(api, hook, settings):
    settings.SECRET_KEY = "another"
    assert "BITSIFT_SECRET_KEY" in api.refused(400, "POST", "/connections/hook/test")
    hook.secret = api.ok("PUT", "/connections/hook", {"url": hook.url})["secret"]
    api.ok("POST", "/connections/hook/test")


def test_a_redirect_is_not_followed(api, hook):
    hook.script = [(307, {"location": hook.url})]
    assert "Redirects are not followed" in api.refused(502, "POST", "/connections/hook/test")
    assert len(hook.attempts) == 1


def test_an_unknown_name_is_named(api, monkeypatch):
    def unknown(*arguments, **more):
        raise socket.gaierror

    api.ok("PUT", "/connections/c", {"url": "https://nowhere.invalid/"})
    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    assert "“nowhere.invalid” is not known" in api.refused(502, "POST", "/connections/c/test")


def test_a_certificate_is_checked(api, tmp_path, monkeypatch):
    pem = tmp_path / "own.pem"
    make = [programs.require("OpenSSL", "openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes"]
    make += ["-subj", "/CN=a", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*make, "-keyout", tmp_path / "key", "-out", pem], check=True, **servers.QUIET)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem, tmp_path / "key")
    with servers.Receiver(context) as receiver:
        receiver.secret = api.ok("PUT", "/connections/c", {"url": receiver.url})["secret"]
        assert "Its certificate" in api.refused(502, "POST", "/connections/c/test")
        monkeypatch.setenv("SSL_CERT_FILE", str(pem))
        api.ok("POST", "/connections/c/test")


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("7", 7), ("Fri, 01 Mar 2024 00:01:00 GMT", 60), ("soon", 0), ("", 0), ("9" * 30, 86_400)],
)
def test_retry_after(header, seconds):
    assert webhook.seconds_in(header, datetime(2024, 3, 1, tzinfo=UTC)) == seconds


def test_one_in_use_stays(api, shop):
    api.ok("PUT", "/sources/users", {"connection": "shop", "sql": "SELECT 1"})
    assert "“users”" in api.refused(409, "DELETE", "/connections/shop")
    api.refused(409, "PUT", "/connections/shop", {"url": "http://127.0.0.1/"})
    api.ok("DELETE", "/sources/users")
    api.ok("DELETE", "/connections/shop")
    assert bitsift("connection").split()[0] == "drop"
