"""Segment's and RudderStack's own clients, against a real server on loopback."""

import json
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal
from http.client import HTTPConnection

import pytest
from rudderstack.analytics.client import Client as RudderStack
from segment.analytics.client import Client as Segment

from tests.site import Site

NOON = datetime(2024, 3, 1, 12, tzinfo=UTC)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("clients")).migrated().serving("--workers", "0") as site:
        site.key = site.run("token", "shop", "--role", "app")
        site.api("POST", "/tags/unsubscribed/members", {"add": []})
        site.api("PATCH", "/tags/unsubscribed", {"suppress": True})
        yield site
    assert "Traceback" not in site.log.read_text()


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.mark.parametrize("gzip", [False, True])
@pytest.mark.parametrize("kind", [Segment, RudderStack])
def test_a_client(site, kind, gzip):
    errors, name = [], f"{kind.__module__[:6]}{gzip}"
    client = kind(site.key, host=site.url, gzip=gzip, on_error=lambda *error: errors.append(error))
    for _again in range(2):
        for n in range(150):
            held = {"total": Decimal("19.99"), "products": [{"sku": n}], "cart": {"size": 2}}
            client.track(f"{name}-{n % 50}", name, held, timestamp=NOON, message_id=f"m{n}")
    traits = {name: True, "birthday": date(1990, 5, 1), "unsubscribed": True}
    client.identify(f"{name}-1", traits)
    client.identify(f"{name}-1", {"unsubscribed": False, "plan": name})
    client.track(anonymous_id="visitor", event=name)
    client.page(f"{name}-1", name="Home")
    client.screen(f"{name}-1", name="Home")
    client.group(f"{name}-1", "firm")
    client.alias("visitor", f"{name}-1")
    client.shutdown()
    assert errors == []
    assert site.count(f"sum({name}[cart.size = 2].total, 2024-03-01) = 59.97") == 50
    assert site.count(f"{name} AND plan = {name} AND birthday = 1990-05-01") == 1
    assert len(site.members(f"did({name})")) == 49


@pytest.mark.parametrize("kind", [Segment, RudderStack])
def test_a_wrong_key_is_reported_and_not_retried(site, kind):
    errors = []
    client = kind("bs_wrong", host=site.url, on_error=lambda error, _batch: errors.append(error))
    client.track("1", "never")
    client.shutdown()
    assert [(error.status, "write key" in error.message) for error in errors] == [(401, True)]


@pytest.mark.parametrize(
    ("kilobytes", "in_header", "status"), [(480, False, 200), (1100, False, 401), (4000, True, 200)]
)
def test_the_largest_batches(site, kilobytes, in_header, status):
    """Node's and Java's clients name the key only in the body."""
    body = json.dumps({"batch": [], "writeKey": site.key}).ljust(kilobytes << 10)
    headers = {"Authorization": f"Bearer {site.key}"} if in_header else {}
    with closing(HTTPConnection(site.url.removeprefix("http://"), timeout=30)) as server:
        server.request("POST", "/v1/batch", body, headers)
        answer = server.getresponse()
        assert (answer.status, json.load(answer)["success"]) == (status, status == 200)
