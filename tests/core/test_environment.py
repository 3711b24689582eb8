"""What Bitsift takes from the environment and from the machine."""

import json
import sqlite3
import time
import zoneinfo
from datetime import datetime
from urllib.request import Request

import pytest
import tzlocal
from django.core.exceptions import ImproperlyConfigured
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart

from core import environment, machine_zone
from tags.models import Installation
from tests import programs
from tests.site import DIRECT, Site

LATE_IN_LONDON = "user_id,time\n1,2024-12-01T23:30:00Z\n"


def test_the_servers_worker_cuts_days_in_the_machines_zone(tmp_path):
    (log := tmp_path / "log.csv").write_text(LATE_IN_LONDON)
    with Site(tmp_path, TZ="Asia/Shanghai").migrated().serving() as site, log.open("rb") as file:
        headers = {"Authorization": f"Bearer {site.token}", "Content-Type": MULTIPART_CONTENT}
        body = encode_multipart(BOUNDARY, {"file": file, "event": "buy"})
        with DIRECT.open(Request(f"{site.url}/api/v1/imports", body, headers)) as answer:
            job = json.load(answer)["id"]
        programs.wait_for(lambda: site.api("GET", f"/imports/{job}")["state"] == "done")
        assert site.api("POST", "/count", {"query": "did(buy, 2024-12-02)"})["count"] == 1


def test_the_zone_that_the_first_event_fixed_outlives_the_machines(settings):
    settings.BITSIFT_TIME_ZONE, settings.MACHINE_TIME_ZONE = "", "Asia/Shanghai"
    assert Installation().zone.key == "Asia/Shanghai"
    assert Installation(event_zone="UTC").zone.key == "UTC"


@pytest.fixture
def zone_with(monkeypatch):
    def found(tz, configured="Etc/UTC"):
        monkeypatch.setenv("TZ", tz)
        monkeypatch.setattr(tzlocal, "get_localzone_name", lambda: configured)
        time.tzset()
        return machine_zone.name()

    yield found
    monkeypatch.undo()
    time.tzset()


def test_a_zone_is_named_as_the_machine_names_it(zone_with):
    assert zone_with(":Europe/Paris") == "Europe/Paris"
    assert zone_with("Etc/UTC") == zone_with("") == zone_with("nonsense", None) == "UTC"
    assert zone_with("CST-8", "Asia/Shanghai") == "Asia/Shanghai"


def test_a_clock_that_no_configuration_names_is_followed(zone_with):
    assert zone_with("CST-8") == "Etc/GMT-8"
    paris, year = zoneinfo.ZoneInfo(zone_with("CET-1CEST,M3.5.0,M10.5.0/3")), time.gmtime().tm_year
    assert [f"{datetime(year, m, 1, tzinfo=paris):%z}" for m in (1, 7)] == ["+0100", "+0200"]


@pytest.mark.parametrize(
    "url",
    [
        "redis://:s3cret",
        "redis://:s3cret/x@127.0.0.1",
        "redis://u:12/s3cret@127.0.0.1",
        "redis://u:12?s3cret@127.0.0.1",
        "redis://u:12?a=s3cret@127.0.0.1",
        "redis://u:12#s3cret@127.0.0.1",
        "redis://u:[s3cret@127.0.0.1",
        "redis://:s3cret@127.0.0.1:99999",
        "redis://:s3cret@127.0.0..1",
        "redis://:s3cret@127.0.0.1/first",
        "redis://:s3cret@127.0.0.1?socket_timeout=soon",
        "redis://:s3cret@127.0.0.1?decode_responses=1",
        "redis://:s3cret@127.0.0.1?ssl_cert_reqs=none",
        "unix://:s3cret@",
        "postgres://u:s3cret",
        "postgres://u:s3cret/x@127.0.0.1/db",
        "postgres://u:12/s3cret@127.0.0.1/db",
        "postgres://u:12?s3cret@127.0.0.1/db",
        "postgres://u:s3cret@127.0.0.1:port/db",
        "postgres://u:s3cret@127.0.0.1",
        "sqlite://",
        "sqlite://s3cret.db",
    ],
)
def test_a_malformed_url_is_named_and_not_repeated(monkeypatch, tmp_path, url):
    name = "REDIS_URL" if url.startswith(("redis", "unix")) else "DATABASE_URL"
    monkeypatch.setenv(name, url)
    with pytest.raises(ImproperlyConfigured, match=name) as refusal:
        environment.redis_url(), environment.database(tmp_path)
    assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize(
    "url",
    [
        "redis://[::1]:7000/2",
        "redis://u:p%2Fw@my_cache?db=1&socket_timeout=0.5&protocol=2",
        "rediss://:p@ss@cache.example?ssl_cert_reqs=none&ssl_ca_certs=/etc/ca.pem",
        "unix:///run/redis.sock?password=a@b",
    ],
)
def test_a_good_redis_url_is_taken(monkeypatch, url):
    monkeypatch.setenv("REDIS_URL", url)
    assert environment.redis_url() == url


@pytest.mark.parametrize(
    ("written", "password"), [("a%2Fb", "a/b"), ("a#b", "a#b"), ("a@b", "a@b")]
)
def test_a_good_database_url_is_taken(monkeypatch, tmp_path, written, password):
    monkeypatch.setenv("DATABASE_URL", f"postgresql://u:{written}@db.example:6432/bitsift")
    found = environment.database(tmp_path)
    assert (found["PASSWORD"], found["HOST"], found["NAME"]) == (password, "db.example", "bitsift")


@pytest.mark.parametrize("ending", ["", "?colour=red"])
def test_a_database_that_cannot_be_opened_is_one_line(tmp_path, ending):
    url = f"postgres://u:s3cret@127.0.0.1:{programs.free_port()}/db{ending}"
    done = Site(tmp_path, DATABASE_URL=url).attempt("count", "ALL")
    [line] = done.stderr.splitlines()
    assert done.returncode and "DATABASE_URL" in line and "s3cret" not in line


def test_an_old_sqlite_is_refused(monkeypatch, tmp_path):
    monkeypatch.delenv("DATABASE_URL", raising=False)
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(ImproperlyConfigured, match=r"needs 3\.35"):
        environment.database(tmp_path)


def test_a_dollar_sign_is_text(monkeypatch):
    monkeypatch.setenv("BITSIFT_SECRET_KEY", "$PATH")
    assert environment.text("BITSIFT_SECRET_KEY") == "$PATH"


def test_hosts_lose_their_spaces_and_ports(monkeypatch):
    monkeypatch.setenv("BITSIFT_HOSTS", " a.example , b.example:8000,,[::2] c ")
    assert environment.hosts() == ["a.example", "b.example", "[::2]", "c"]
    monkeypatch.setenv("BITSIFT_HOSTS", "https://a.example")
    with pytest.raises(ImproperlyConfigured, match="BITSIFT_HOSTS"):
        environment.hosts()
