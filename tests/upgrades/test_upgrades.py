"""What released versions stored opens whole. `make.py` makes the folders beside this file."""

import gzip
import json
from pathlib import Path

import pytest
from django.test import Client

from config.api import api
from tests.helpers import Api, bitsift
from tests.site import Site
from tests.upgrades.make import SECRET_KEY

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/expected.json"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
CENTURY = 36500  # So that the stored change is still in the change record.


def assert_whole(expected, ask, run):
    for method, route, body, answer in expected["answers"]:
        assert answer.items() <= ask(method, route, body).items(), (route, body)
    assert_days_count_once(ask)
    room = ask("GET", "/rooms/live/board?view=all", None)["entries"]
    month = ask("GET", "/boards/givers?period=month&on=2024-03-01", None)["entries"]
    given = [[(e["user"], e["contribution"]) for e in entries] for entries in (room, month)]
    assert given == [[("ann@example.com", 6), ("1", 5)]] * 2
    assert run("count", "sum(bitsift_gift[room = live].amount) = 6").strip() == "1"
    assert run("verify").strip() == "No faults found."
    before = int(run("count", "vip"))
    run("undo", expected["undo"])
    assert int(run("count", "vip")) == before + 1


def assert_days_count_once(ask):
    """User 1 logged in on four days, which are known without occurrences."""

    def who(query):
        return ask("POST", "/check", {"query": query, "ids": [1, 2]})["members"]

    assert who("times(login) = 4 AND times(login, 2024-03) = 3") == [True, False]
    assert who("followed_by(login, login, 1 day, 2024-03-01)") == [True, False]
    order = {"user": 1, "at": "2024-03-09T12:00:00", "properties": {"seconds": 5}}
    assert ask("POST", "/events/login", {"events": [order, order]})["first"] == [False, False]
    assert who("times(login) = 5 AND days(login) = 4 AND sum(login.seconds) = 10") == [True, False]


def test_there_is_a_release_to_open():
    assert RELEASES


@each_release
def test_its_installation_opens(release, tmp_path):
    expected = json.loads((release / "expected.json").read_text())
    (tmp_path / "data").mkdir()
    database = gzip.decompress((release / "bitsift.sqlite3.gz").read_bytes())
    (tmp_path / "data/bitsift.sqlite3").write_bytes(database)
    site = Site(tmp_path, BITSIFT_HISTORY_DAYS=str(CENTURY), BITSIFT_SECRET_KEY=SECRET_KEY)
    with site.serving():
        site.token = expected["token"]
        assert_whole(expected, site.api, site.run)


@each_release
def test_its_backup_restores(release, store, settings):
    settings.BITSIFT_TIME_ZONE, settings.BITSIFT_HISTORY_DAYS = "", CENTURY
    settings.SECRET_KEY = SECRET_KEY
    expected = json.loads((release / "expected.json").read_text())
    bitsift("restore", release / "backup.bak")
    assert_whole(expected, Api(Client(), expected["token"]).ok, bitsift)
    signing_in = {"username": "admin", "password": expected["password"]}
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.PBKDF2PasswordHasher"]
    assert Client().post("/sign-in/", signing_in).status_code == 302


def test_released_routes_keep_their_operation_ids():
    """Generated clients name their methods by them. Ninja derives one from its module's path."""
    paths = api.get_openapi_schema()["paths"]
    for line in Path(__file__).with_name("operations.txt").read_text().splitlines():
        method, path, name = line.split()
        assert paths[path][method.lower()]["operationId"] == name
