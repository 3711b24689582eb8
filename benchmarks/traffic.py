"""How long reads take while 64 callers write, on SQLite and on PostgreSQL."""

import http.client
import itertools
import json
import multiprocessing
import random
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Any

from benchmarks import harness, population
from tests.programs import postgres_server
from tests.site import Site

USERS = 10_000_000
CALLERS = 64
ROUNDS = 3
_SECONDS = 0.7  # Of each kind of read in each round, idle and again beside the writers.
Read = tuple[Callable[[], None], float]  # With the mean pause before each, in seconds.


def run() -> None:
    _measure("SQLite")
    with postgres_server() as url:
        _measure("PostgreSQL", DATABASE_URL=url)


def _measure(database: str, **environment: str) -> None:
    print(f"  -- {database}")
    with harness.installation(**environment) as site:
        harness.inside(site, population.seed, USERS)
        with site.serving():
            idle, busy, rate = _rounds(site)
    print(f"  {rate:,.0f} events a second from {CALLERS} callers")
    for name in idle:
        before, during = (1000 * statistics.median(times[name]) for times in (idle, busy))
        worst = 1000 * statistics.quantiles(busy[name], n=20)[-1]
        print(f"  {name}: {before:.1f} ms idle, {during:.1f} ms busy, 95% under {worst:.1f} ms")
        harness.goal(f"{name} on {database}, times the idle one", during / before, at_most=5)


def _reads(api: harness.Client) -> dict[str, Read]:
    query, matches = population.QUERIES["simple"], population.truth("simple", USERS)
    words = population.ON_WORDS["simple"](lambda name: population.words(name, USERS))

    def check() -> None:
        user = random.randrange(USERS)
        member = bool(int(words[user // 64]) >> user % 64 & 1)
        assert api("POST", "/check", {"query": query, "ids": [user]})["members"] == [member]

    def count() -> None:
        assert api.count(query) == matches

    # Without pauses an idle server is at its quickest. With them, reads fall at any moment.
    return {"/check": (check, 0), "/check with pauses": (check, 0.005), "/count": (count, 0)}


def _rounds(site: Site) -> tuple[dict[str, list[float]], dict[str, list[float]], float]:
    """The seconds that each read took, idle and busy, and the rate of the writes."""
    idle: dict[str, list[float]] = defaultdict(list)
    busy: dict[str, list[float]] = defaultdict(list)
    rates = []
    api, token = harness.Client(site), site.run("token", "writers", "--role", "app")
    reads = _reads(api)
    for number in range(ROUNDS):
        for name, read in reads.items():
            idle[name] += _timed(*read)
        with _writers(site.url, token, f"event{number}") as written:
            start, before = time.perf_counter(), written.value
            for name, read in reads.items():
                busy[name] += _timed(*read)
            rates.append((written.value - before) / (time.perf_counter() - start))
        assert api.count(f"did(event{number})") == written.value
    return idle, busy, statistics.median(rates)


def _timed(read: Callable[[], None], pause: float) -> list[float]:
    read()
    times, end = [], time.perf_counter() + _SECONDS
    while time.perf_counter() < end:
        if pause:
            time.sleep(random.expovariate(1 / pause))
        start = time.perf_counter()
        read()
        times.append(time.perf_counter() - start)
    return times


@contextmanager
def _writers(url: str, token: str, event: str) -> Iterator[Any]:
    """Yields the number of events so far. The callers have a process, apart from the reader."""
    spawn = multiprocessing.get_context("spawn")
    written, stop = spawn.Value("q"), spawn.Event()
    callers = spawn.Process(target=_write, args=(url, token, event, written, stop))
    callers.start()
    try:
        while written.value < 2 * CALLERS and callers.is_alive():
            time.sleep(0.05)
        yield written
    finally:
        stop.set()
        callers.join()
    assert callers.exitcode == 0


def _write(url: str, token: str, event: str, written: Any, stop: Any) -> None:
    users = (n * 7_654_321 % USERS for n in itertools.count())  # Each once, all over the range.
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def call(_caller: int) -> None:
        with closing(http.client.HTTPConnection(url.removeprefix("http://"))) as server:
            while not stop.is_set():
                with written.get_lock():
                    body = json.dumps({"events": [{"user": next(users)}]}).encode()
                server.request("POST", f"/api/v1/events/{event}", body, headers)
                answer = json.load(server.getresponse())
                assert answer.get("first") == [True], answer
                with written.get_lock():
                    written.value += 1

    with ThreadPoolExecutor(CALLERS) as callers:
        list(callers.map(call, range(CALLERS)))
