"""Room events against bare ZINCRBY, and boards of a thousand viewers against a million."""

import itertools
import random
import shutil
import sys
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import redis

from benchmarks import harness
from leaderboard import times
from tests import programs

SMALL, LARGE, BATCH = 1000, 1_000_000, 1000
_gift_numbers = itertools.count()


def callbacks(viewers: int, count: int, chance: random.Random) -> list[dict[str, Any]]:
    """Four gifts to each enter or leave, from viewers spread over the whole room."""
    batch, now = [], times.now()
    for kind in chance.choices(["gift", "enter", "leave"], [8, 1, 1], k=count):
        at = times.iso(now - chance.randrange(3000))
        event = {"type": kind, "user": str(chance.randrange(viewers)), "at": at}
        if kind == "gift":
            event |= {"id": f"order-{next(_gift_numbers)}", "amount": chance.randint(1, 500)}
        batch.append(event)
    return batch


def fill(viewers: int) -> None:
    """Through the real write path. Everyone is online, and one in ten has given something."""
    from leaderboard import feed

    chance, start = random.Random(0), times.now() - 2 * LARGE
    for first in range(0, viewers, 50_000):
        batch = []
        for user in range(first, min(viewers, first + 50_000)):
            event = {"type": "enter", "user": user, "at": times.iso(start + user)}
            if user % 10 == 0:
                event |= {"type": "gift", "id": user, "amount": int(chance.paretovariate(1))}
            batch.append(event)
        if feed.receive(str(viewers), batch).accepted != len(batch):
            raise AssertionError("Events were lost")


def run() -> None:
    if not shutil.which("redis-server"):
        sys.exit("This benchmark needs redis-server.")
    with harness.installation() as site, programs.redis_server() as url:
        began = time.perf_counter()
        for viewers in (SMALL, LARGE):
            harness.inside(site, fill, viewers)
        print(f"Filled both rooms in {time.perf_counter() - began:,.0f} s", flush=True)
        bare = redis.Redis.from_url(url)
        for ranking, redis_url in (("SQL", ""), ("Redis", url)):
            site.environment["REDIS_URL"] = redis_url
            with site.serving():
                client = harness.Client(site)
                if redis_url:
                    _fill_redis(client, bare)
                _read(client, ranking)
                _write(client, bare, ranking)


def _fill_redis(client: harness.Client, bare: redis.Redis) -> None:
    began, reads, held = time.perf_counter(), 0, -1
    client("GET", f"/rooms/{SMALL}/board")
    while held != (held := sum(map(bare.zcard, bare.scan_iter("*room*:all")))):
        client("GET", f"/rooms/{LARGE}/board")
        reads += 1
    if held != SMALL + LARGE:
        raise AssertionError(f"Redis holds {held} viewers")
    seconds, megabytes = time.perf_counter() - began, bare.info()["used_memory"] >> 20
    print(f"\nRedis filled over {reads} reads in {seconds:,.0f} s, using {megabytes} MB")


def _read(client: harness.Client, ranking: str) -> None:
    routes = {
        "top 100": lambda viewers: f"/rooms/{viewers}/board",
        "a rank near the bottom": lambda viewers: f"/rooms/{viewers}/users/{viewers - 9}?view=all",
    }
    for what, route in routes.items():
        print(f"\n{ranking}, {what}")
        calls = {f"{n:,} viewers": partial(client, "GET", route(n)) for n in (SMALL, LARGE)}
        small, large = harness.race(calls, agree=False).values()
        if ranking == "Redis" or what == "top 100":
            harness.goal(f"{ranking}, {what}: million over thousand", large / small, at_most=2)


def _write(client: harness.Client, bare: redis.Redis, ranking: str) -> None:
    chance, rounds = random.Random(ranking), 15

    def prepared(viewers: int) -> Iterator[list[dict[str, Any]]]:
        return iter([callbacks(viewers, BATCH, chance) for _ in range(rounds + 1)])

    def post(viewers: int, batches: Iterator[list[dict[str, Any]]]) -> None:
        receipt = client("POST", f"/rooms/{viewers}/events", {"events": next(batches)})
        if receipt["accepted"] != BATCH:
            raise AssertionError(receipt)
        # It is a read that brings Redis up to date, and that work belongs in the figure.
        client("GET", f"/rooms/{viewers}/board?limit=1")

    def increment(batches: Iterator[list[dict[str, Any]]]) -> None:
        for event in next(batches):
            bare.zincrby("bare", event.get("amount", 0), event["user"])

    print(f"\n{ranking}, {BATCH:,} durable events and the next read of the board")
    calls = {"one ZINCRBY each": partial(increment, prepared(SMALL))}
    calls |= {f"{n:,} viewers": partial(post, n, prepared(n)) for n in (SMALL, LARGE)}
    plain, small, large = harness.race(calls, rounds, agree=False).values()
    harness.goal(f"{ranking}, events over ZINCRBY, thousand viewers", small / plain, at_most=2)
    print(f"       {ranking}, events over ZINCRBY, million viewers: {large / plain:,.2f}")
