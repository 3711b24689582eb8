"""Everyday work at 100 million users: builder edits, restarts, writes, and counts under load."""

import itertools
import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks import harness, population
from benchmarks.browser import Browser
from benchmarks.population import QUERIES, USERS
from tests.site import Site

SIMPLE = QUERIES["simple"]
TEN = "f AND g AND h AND a AND NOT c AND NOT d AND NOT e AND b AND k AND NOT m"
_random = np.random.default_rng(0)


def run() -> None:
    with harness.installation() as site, harness.installation() as small:
        harness.inside(site, population.seed, USERS)
        harness.inside(small, population.seed, USERS // 100)
        with site.serving(), small.serving():
            api = harness.Client(site)
            _builder(site, api)
            _writes(api, harness.Client(small))
            _under_load(site, api)
        _restarts(site)


def _builder(site: Site, api: harness.Client) -> None:
    before = TEN.removesuffix(" AND NOT m") + " AND m"
    contenders = {
        "builder edit, ten conditions": Browser(site).builder_edit(before, "negate:9:"),
        "its plain count": partial(api.count, TEN),
    }
    edit, plain = harness.race(contenders).values()
    harness.goal("builder edit over the plain count", edit / plain, at_most=3)


def _writes(api: harness.Client, small: harness.Client) -> None:
    def tag(client: harness.Client, users: int) -> None:
        """Always a real change."""
        user = [int(_random.integers(users))]
        for edit in ("remove", "add"):
            if client("POST", "/tags/a/members", {edit: user})["removed"]:
                break

    def check_in(client: harness.Client, users: int, size: int = 1) -> None:
        events = [{"user": user} for user in _random.integers(users, size=size).tolist()]
        client("POST", "/events/login", {"events": events})

    warm = _seconds(partial(api.count, SIMPLE), 21)
    after = [(tag(api, USERS), *_seconds(partial(api.count, SIMPLE), 1))[1] for _ in range(21)]
    harness.goal("count after a write over a warm one", _ratio(after, warm), at_most=2)

    for client, users in ((api, USERS), (small, USERS // 100)):  # Today as it is by the evening.
        for _ in range(0, users // 20, 500_000):
            check_in(client, users, min(users // 20, 500_000))
    for name, write in {"tag write": tag, "check-in": check_in}.items():
        at = {
            "100 million": partial(write, api, USERS),
            "1 million": partial(write, small, USERS // 100),
        }
        large, few = harness.race({f"{name} at {n}": call for n, call in at.items()}, 41).values()
        harness.goal(f"{name}, over its cost at a million users", large / few, at_most=2)
    for size in (100, 10_000):
        seconds = statistics.median(_seconds(partial(check_in, api, USERS, size), 9))
        print(f"  check-ins in batches of {size:,}: {size / seconds:,.0f} a second")


def _under_load(site: Site, api: harness.Client) -> None:
    rows, file = 10_000_000, site.folder / "tags.csv"
    names = pa.array([f"tag_{n}" for n in range(50)]).take(_random.integers(50, size=rows))
    pyarrow.csv.write_csv(pa.table({"id": _random.integers(USERS, size=rows), "tag": names}), file)
    count = partial(api.count, SIMPLE)
    idle, busy = _seconds(count, 400), []
    commands = [["import", file], ["export", "ALL", "--output", site.folder / "all.csv"]]
    running = [
        subprocess.Popen([*site.command, *each], env=site.environment, **harness.SILENT)
        for each in commands
    ]
    while all(process.poll() is None for process in running):
        busy += _seconds(count, 1)
    if sum(abs(process.wait()) for process in running):
        raise AssertionError("The import or the export failed.")
    quiet, loaded = (1000 * np.percentile(each, 95) for each in (idle, busy))
    print(f"  95th percentile: idle {quiet:.1f} ms, under load {loaded:.1f} ms of {len(busy)}")
    harness.goal("count during an import and an export over an idle one", loaded / quiet, at_most=4)


def _restarts(site: Site) -> None:
    first, warm = [], []
    for _ in range(5):
        with site.serving():
            count = partial(harness.Client(site).count, SIMPLE)
            first += _seconds(count, 1)
            warm += _seconds(count, 11)
    harness.goal("first count after a restart over a warm one", _ratio(first, warm), at_most=10)


def _seconds(call: Callable[[], object], times: int) -> list[float]:
    moments = [time.perf_counter()]
    for _ in range(times):
        call()
        moments.append(time.perf_counter())
    return [end - start for start, end in itertools.pairwise(moments)]


def _ratio(some: list[float], others: list[float]) -> float:
    ours, theirs = statistics.median(some), statistics.median(others)
    print(f"  {1000 * ours:.1f} ms against {1000 * theirs:.1f} ms")
    return ours / theirs
