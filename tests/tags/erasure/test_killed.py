"""Erasures whose real process is killed halfway, and what finishes them."""

import http.client
import signal
from contextlib import ExitStack

import pytest
import redis

from tests import programs
from tests.site import Site, dying_command
from tests.tags.erasure.test_data_folder import found_in

GONE = ["7", "2000000", "gone@example.com"]  # Each in a transaction of its own.
IN_THE_SECOND_TRANSACTION = """
from leaderboard.stored_data import Rooms
steps = iter([None, die])
Rooms.erase = lambda *_: (step := next(steps)) and step()
"""


@pytest.fixture(autouse=True)
def sound_afterwards():
    """These tests have an installation of their own."""


def sites(folder, **environment):
    """The same installation, with a sound command and with one that dies while it erases."""
    (folder / "users.csv").write_text("id,tags\n1,vip\n" + "".join(f"{u},vip\n" for u in GONE))
    site = Site(folder, **environment).migrated()
    site.run("import", "users.csv")
    dying = Site(folder, dying_command(IN_THE_SECOND_TRANSACTION), **environment)
    dying.token = site.token
    return site, dying


def test_the_next_command_finishes_what_a_killed_command_and_worker_began(tmp_path):
    site, dying = sites(tmp_path)
    assert dying.attempt("erase", *GONE).returncode == -signal.SIGKILL
    assert dying.attempt("worker").returncode == -signal.SIGKILL
    assert found_in(site, GONE[2])
    assert site.run("count", "ALL") == "1"
    assert not found_in(site, GONE[2]) and site.run("verify") == "No faults found."


def test_a_killed_servers_erasure_finishes_and_waits_for_redis(tmp_path):
    port = programs.free_port()
    with ExitStack() as stack:
        client = redis.Redis.from_url(url := stack.enter_context(programs.redis_server(port)))
        site, dying = sites(tmp_path, REDIS_URL=url)
        with dying.serving("--workers", "0"):
            gift = {"type": "gift", "id": "g", "user": GONE[2], "amount": 5}
            dying.api("POST", "/rooms/r/events", {"events": [gift]})
            dying.api("GET", "/rooms/r/board?view=all")
            [viewers] = client.keys("*:viewers")
            with pytest.raises((OSError, http.client.HTTPException)):
                dying.api("POST", "/erasures", {"ids": GONE})
        client.config_set("requirepass", "closed")  # It refuses Bitsift, and keeps its keys.
        with site.serving():
            [left] = site.api("GET", "/erasures")["unfinished"]
            assert "Redis" in left["left"] and left["users"] == 3
            assert client.exists(viewers) and not found_in(site, GONE[2])
            client.config_set("requirepass", "")
            programs.wait_for(lambda: not site.api("GET", "/erasures")["unfinished"])
            assert not client.exists(viewers)
            assert site.api("POST", "/members", {"query": "ALL"})["ids"] == ["1"]


def test_a_running_worker_finishes_a_killed_commands_erasure(tmp_path):
    site, dying = sites(tmp_path)
    with site.serving():
        site.api("GET", "/erasures")
        assert dying.attempt("erase", *GONE).returncode == -signal.SIGKILL
        assert site.api("POST", "/members", {"query": "ALL"})["ids"] == ["1"]
        programs.wait_for(lambda: not site.api("GET", "/erasures")["unfinished"])
        assert site.api("POST", "/count", {"query": "ALL"})["count"] == 1
