"""Boards of a million givers in 1,000 rooms, against a small room and the code before them."""

import itertools
import random
import shutil
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import redis

from benchmarks import harness
from benchmarks.rooms import BATCH, callbacks
from benchmarks.writers import baseline
from leaderboard import times
from tests import programs
from tests.site import Site

BEFORE = "598c842"  # The last commit without boards across rooms.
GIVERS, ROOMS, HOSTS = 1_000_000, 1000, 10
RUSH = 20  # Seconds.
_ROOM_NUMBERS = itertools.cycle(range(1, ROOMS))


def _fill(client: harness.Client) -> None:
    """All today, so that the day's, the week's and the month's boards have everyone too."""
    chance, now = random.Random(0), times.now()
    givers = chance.sample(range(GIVERS), GIVERS)
    for room in range(ROOMS):
        gifts = [
            {"type": "gift", "id": user, "user": user, "name": f"Giver {user:x}"}
            | {"amount": int(chance.paretovariate(1)), "at": times.iso(now - user % 60_000)}
            for user in givers[room::ROOMS]
        ]
        if client("POST", f"/rooms/{room}/events", {"events": gifts})["accepted"] != len(gifts):
            raise AssertionError("Gifts were lost")


def _timed(what: str, call: Callable[[], Any]) -> float:
    began = time.perf_counter()
    call()
    print(f"{what} in {(seconds := time.perf_counter() - began):,.1f} s", flush=True)
    return seconds


def add_hosts() -> None:
    from accounts.roles import Actor
    from leaderboard import hosts
    from leaderboard.models import Room

    for room in Room.objects.all()[: ROOMS // 10]:
        hosts.correct(Actor.at_shell(), room, f"host {room.pk % HOSTS}")


def work() -> float:
    """The seconds that the worker's share of the latest events takes."""
    from leaderboard.across import tallies
    from leaderboard.across.scopes import Period, Ranks, Scope
    from tags.store import folding

    began = time.perf_counter()
    folding.fold()
    for ranks, period in itertools.product(Ranks, Period):
        tallies.catch_up(Scope.of(ranks, period))
    return time.perf_counter() - began


def run() -> None:
    if not shutil.which("redis-server"):
        sys.exit("This benchmark needs redis-server.")
    with baseline(BEFORE) as old, harness.installation() as new, programs.redis_server() as url:
        with old.serving():
            _timed(f"Filled {ROOMS:,} rooms on {BEFORE}", partial(_fill, harness.Client(old)))
        shutil.rmtree(new.environment["BITSIFT_DATA"])
        shutil.copytree(old.environment["BITSIFT_DATA"], new.environment["BITSIFT_DATA"])
        _timed("Upgraded them", partial(new.run, "count", "ALL"))
        _timed(f"Gave {ROOMS // 10} of them a host", partial(harness.inside, new, add_hosts))
        _timed("Added up the eight current boards", partial(harness.inside, new, work))
        for ranking, redis_url in (("SQL", ""), ("Redis", url)):
            new.environment["REDIS_URL"] = redis_url
            with new.serving():
                client = harness.Client(new)
                if redis_url:
                    _timed("Filled Redis", partial(_fill_redis, client, redis.Redis.from_url(url)))
                _read(client, ranking)
        new.environment["REDIS_URL"] = ""
        _write(old, new)


def _fill_redis(client: harness.Client, bare: redis.Redis) -> None:
    while max(map(bare.zcard, bare.scan_iter("*tally*:all")), default=0) < GIVERS:
        client("GET", "/boards/givers?period=week")
        time.sleep(1)


def _read(client: harness.Client, ranking: str) -> None:
    board = "/boards/givers?period=week"
    deep = client("GET", f"{board}&offset={GIVERS - 10}&limit=1")["entries"][0]
    rank = f"/boards/givers/users/{deep['user']}?period=week"
    if client("GET", rank)["rank"] != deep["rank"]:
        raise AssertionError("The rank is not that of the page")
    routes = {
        "a small room's top 100": "/rooms/0/board",
        "the week's top 100": board,
        "a rank near the bottom": rank,
        "a host's top 100": f"{board}&host=host+1",
    }
    chance = random.Random(ranking)
    for state in ("at rest", "each just after ten gifts"):
        print(f"\n{ranking}, {state}")
        took = defaultdict(list)
        for _round, (what, route) in itertools.product(range(41), routes.items()):
            if state != "at rest":
                events = callbacks(GIVERS, 12, chance)
                room = 0 if route.startswith("/rooms") else 100
                client("POST", f"/rooms/{room}/events", {"events": events})
            began = time.perf_counter()
            client("GET", route)
            took[what].append(time.perf_counter() - began)
        medians = {what: statistics.median(each) for what, each in took.items()}
        for what, seconds in medians.items():
            print(f"  {what}: {seconds * 1000:,.1f} ms")
        small, top, one, fans = medians.values()
        harness.goal("a board's top 100 over a small room's", max(top, fans) / small, at_most=2)
        harness.goal("one giver's rank over a small room's top 100", one / small, at_most=5)


def _write(old: Site, new: Site) -> None:
    def post(client: harness.Client, size: int, refunds: int, chance: random.Random) -> None:
        room = next(_ROOM_NUMBERS)
        events = callbacks(GIVERS, size - refunds, chance)
        events += [
            {"type": "refund", "gift": key} for key in itertools.islice(gifts_of[room], refunds)
        ]
        if client("POST", f"/rooms/{room}/events", {"events": events})["accepted"] != size:
            raise AssertionError("Events were lost")

    givers = random.Random(0).sample(range(GIVERS), GIVERS)
    gifts_of = [iter(givers[room::ROOMS]) for room in range(ROOMS)]
    loads = {
        "one event": (1, 0, 101),
        f"{BATCH:,} events": (BATCH, 0, 31),
        "one refund": (1, 1, 101),
    }
    with old.serving(), new.serving():
        clients = {f"on {BEFORE}": harness.Client(old), "now": harness.Client(new)}
        for what, (size, refunds, rounds) in loads.items():
            print(f"\n{what}, with the worker running")
            calls = {
                name: partial(post, client, size, refunds, random.Random(what))
                for name, client in clients.items()
            }
            before, now = harness.race(calls, rounds, agree=False).values()
            harness.goal(f"{what}, over the time before", now / before, at_most=2)
        print(f"\nBatches of {BATCH:,}, a hundredth of them refunds, for {RUSH} s on end")
        before, now = (
            _rate(partial(post, client, BATCH, BATCH // 100, random.Random(0)))
            for client in clients.values()
        )
        print(f"  {before:,.0f} events a second before, and {now:,.0f} now")
        harness.goal("an event in a rush, over the time before", before / now, at_most=2)
    left = harness.inside(new, work)
    print(f"       After the rush, the worker had {left / RUSH:.1f} times as long left to do")


def _rate(post: Callable[[], None]) -> float:
    began, sent = time.perf_counter(), 0
    while (taken := time.perf_counter() - began) < RUSH:
        post()
        sent += BATCH
    return sent / taken
