"""A real server whose threads would all be taken, by waiting writers or by slow callers."""

import json
import selectors
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection

import pytest

from config.pools import BACKLOG, THREADS, Kind
from tests.programs import wait_for
from tests.site import Site, dying_command

ADMITTED = THREADS[Kind.WRITE] + BACKLOG
BUSY = "too busy to take this"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("backlog")).migrated().serving("--workers", "0") as site:
        site.api("POST", "/tags/vip/members", {"add": [1]})
        yield site
    assert "Traceback" not in site.log.read_text()


def connect(site):
    return closing(HTTPConnection(site.url.removeprefix("http://"), timeout=60))


def send(caller, token, route, body):
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    caller.request("POST", f"/api/v1{route}", json.dumps(body), headers)


@contextmanager
def overloaded(site, route, bodies):
    """Sends them all while the lock is held. Yields the refused body, and its connection."""
    with ExitStack() as stack, selectors.DefaultSelector() as answers:
        callers = [stack.enter_context(connect(site)) for _ in bodies]
        database = stack.enter_context(site.database())
        database.execute("BEGIN IMMEDIATE")
        for caller, body in zip(callers, bodies, strict=True):
            send(caller, site.token, route, body)
            answers.register(caller.sock, selectors.EVENT_READ, (body, caller))
        [(first, _events)] = answers.select(60)
        yield first.data
        database.execute("ROLLBACK")
        assert {each.getresponse().status for each in callers if each is not first.data[1]} == {200}


def test_past_the_backlog_a_write_is_refused_and_all_else_goes_on(site):
    unused = site.run("token", "new", "--role", "app")  # So its first use is due to be noted.
    bodies = [{"add": [user]} for user in range(ADMITTED + 1)]
    with overloaded(site, "/tags/new/members", bodies) as (refused, caller):
        answer = caller.getresponse()
        assert (answer.status, answer.headers["Retry-After"]) == (429, "1")
        assert BUSY in json.load(answer)["error"]

        send(caller, unused, "/check", {"query": "vip", "ids": [1, 2]})
        assert json.load(caller.getresponse()) == {"members": [True, False]}
        assert site.count("vip") == 1 and site.get("/healthz") == b"ok\n"
        assert b"password" in site.get("/sign-in/")

        for headers, kind in ({}, "text/html"), ({"HX-Request": "true"}, "text/plain"):
            caller.request("POST", "/builder/save/", "name=x", headers)
            answer = caller.getresponse()
            assert (answer.status, answer.headers["Retry-After"]) == (429, "1")
            assert answer.headers.get_content_type() == kind and BUSY in answer.read().decode()
    assert site.count("new") == ADMITTED
    assert "The backlog is full" in site.log.read_text()
    assert site.api("POST", "/check", {"query": "new", "ids": refused["add"]})["members"] == [False]
    site.api("POST", "/tags/new/members", refused)
    assert site.count("new") == ADMITTED + 1


def test_callers_that_send_slowly_hold_no_thread(site):
    with ExitStack() as stack:
        for route in ("/check", "/count", "/users") * max(THREADS.values()):
            caller = stack.enter_context(connect(site))
            caller.request("POST", f"/api/v1{route}", b"{", {"Content-Length": "100"})
        site.api("POST", "/users", {"users": [{"id": 2}]})
        assert site.api("POST", "/check", {"query": "vip", "ids": [2]})["members"] == [False]
        assert site.count("vip") == 1


def test_a_write_that_arrived_before_an_erasure_does_not_bring_its_user_back(tmp_path):
    held_up = """
from pathlib import Path; from accounts import tokens; from tests.programs import wait_for
def holder(*given, real=tokens.holder):
    Path("arrived").touch()
    wait_for(Path("erased").exists)
    return real(*given)
tokens.holder = holder"""
    site = Site(tmp_path, dying_command(held_up)).migrated()
    with site.serving("--workers", "0"), connect(site) as caller:
        send(caller, site.token, "/tags/vip/members", {"add": ["ann", "bob"]})
        wait_for((tmp_path / "arrived").exists)
        site.run("erase", "ann")
        (tmp_path / "erased").touch()
        assert caller.getresponse().status == 200
        assert site.members("ALL") == ["bob"]


def test_no_spelling_of_a_path_takes_a_page_past_the_sign_in(site):
    with connect(site) as caller:
        caller.request("GET", "//api%2Fv1/tags/")
        assert caller.getresponse().status == 404
