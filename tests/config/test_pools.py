"""Which threads serve a request, and in what order."""

import re
import threading
import time
from queue import SimpleQueue

import pytest

from config import pools
from config.api import api
from config.pools import Kind, Pool
from core.web import API_ROOT

MB = 1 << 20
PATIENCE = 60


def finish(pool):
    pool.wait_until_idle(time.monotonic() + PATIENCE)


def test_work_waits_in_order_until_the_backlog_is_full():
    pool, done = Pool("test", 1, backlog=4), []
    for _again in range(2):
        pool.offer((go := threading.Event()).wait)
        taken = [pool.offer(lambda n=n: done.append(n), places=n) for n in (2, 3, 1, 1, 1)]
        go.set()
        finish(pool)
        assert taken == [True, False, True, True, False]
    assert done == [2, 1, 1] * 2


def test_all_of_a_pools_threads_work_at_once():
    pool, everyone = Pool("test", 3, backlog=0), threading.Barrier(4)
    assert [pool.offer(everyone.wait) for _ in range(4)] == [True, True, True, False]
    everyone.wait(PATIENCE)


def test_a_lone_caller_keeps_to_one_thread():
    pool, everyone, threads = Pool("test", 3), threading.Barrier(3), set()
    for _ in range(3):
        pool.offer(everyone.wait)
    for _ in range(6):
        finish(pool)
        pool.offer(lambda: threads.add(threading.current_thread()))
    finish(pool)
    assert len(threads) == 1


def test_an_idle_thread_ends_and_another_takes_its_place():
    pool, threads = Pool("test", 1, idle_seconds=0), SimpleQueue()
    for _again in range(2):
        pool.offer(lambda: threads.put(threading.current_thread()))
        (thread := threads.get(timeout=PATIENCE)).join(PATIENCE)
        assert not thread.is_alive()


def test_a_fault_costs_no_thread(caplog):
    pool, done = Pool("test", 1), threading.Event()
    pool.offer(lambda: 1 / 0)
    pool.offer(done.set)
    assert done.wait(PATIENCE) and "ZeroDivisionError" in caplog.text


def test_only_routes_that_write_wait_with_the_writers():
    for _prefix, router in api._routers:
        for route, view in router.path_operations.items():
            path = API_ROOT + re.sub(r"{.*?}", "x", route[1:])
            for operation in view.operations:
                # A page of members is recorded as an export.
                writes = hasattr(operation.view_func, "is_write") or route == "/members"
                kind = pools.kind_of(operation.methods[0], path, 0)
                assert (kind in (Kind.WRITE, Kind.LONG_WRITE)) == writes, route


@pytest.mark.parametrize(
    ("method", "path", "size", "kind"),
    [
        ("GET", "/healthz", 0, Kind.INSTANT),
        ("GET", "/static/bitsift/app.css", 0, Kind.INSTANT),
        ("POST", "/api/v1/check", 100, Kind.LOOKUP),
        ("GET", "/api/v1/users/a/b/segments", 0, Kind.LOOKUP),
        ("GET", "/api/v1/events/login/users/7", 0, Kind.LOOKUP),
        ("POST", "/api/v1/check", 8 * MB, Kind.READ),
        ("GET", "/api/v1/rooms/stage/users/7", 0, Kind.ROOM),
        ("GET", "/rooms/1/news/", 0, Kind.ROOM),
        ("GET", "/api/v1/users/1/occurrences", 0, Kind.READ),
        ("POST", "/builder/", 100, Kind.READ),
        ("POST", "/builder/save/", 100, Kind.WRITE),
        ("POST", "/api/v1/events/check", 100, Kind.WRITE),
        ("POST", "/api/v1/events/login", MB, Kind.LONG_WRITE),
        ("POST", "/v1/batch", 40_000, Kind.WRITE),
        ("PATCH", "/api/v1/events/buy", 20, Kind.LONG_WRITE),
        ("DELETE", "/api/v1/events/buy/properties/item", 0, Kind.LONG_WRITE),
        ("POST", "/activity/properties/7/delete/", 100, Kind.LONG_WRITE),
        ("POST", "/api/v1/erasures", 100, Kind.LONG_WRITE),
        ("POST", "/api/v1/members", 100, Kind.LONG_WRITE),
        ("POST", "/api/v1/changes/7/undo", 100, Kind.LONG_WRITE),
        ("POST", "/users/erase/", 100, Kind.LONG_WRITE),
    ],
)
def test_kinds(method, path, size, kind):
    assert pools.kind_of(method, path, size) is kind


@pytest.mark.parametrize("processes", range(1, 9))
def test_the_connections_fit_postgresqls_usual_limit(processes):
    threads = [pools.threads_for(kind, processes) for kind in Kind]
    assert min(threads) >= 1 and processes * (1 + sum(threads)) <= 88


def test_the_backlog_has_room_for_the_largest_upload_but_not_for_much_memory():
    assert pools.places_for(4096 * MB) < pools.BACKLOG < 16 * pools.places_for(32 * MB)
