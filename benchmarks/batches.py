"""Batches of 100 events among 100 million users, against the version that merges each at once."""

import itertools
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import numpy as np
from pyroaring import BitMap

from benchmarks import harness
from benchmarks.writers import BASELINE, baseline
from tests.programs import wait_for
from tests.site import Site

USERS, BATCH, SECONDS = 100_000_000, 100, 20
ACTIVE = range(0, USERS, 20)
_random = np.random.default_rng(0)


def run() -> None:
    print(f"  {USERS:,} users, of whom {len(ACTIVE):,} have logged in today", flush=True)
    with baseline() as old, harness.installation() as new:
        rates = []
        for site in (old, new):
            _seed(site)
            with site.serving():
                rates.append(_rate(site, "login", lambda user: {"user": user}, ACTIVE))
        before, now = rates
        print(f"  events a second: {before:,.0f} on {BASELINE}, and {now:,.0f} now")
        harness.goal(f"batches of {BATCH}, times as fast as before", now / before, at_least=5)
        with new.serving():
            orders = _rate(new, "purchase", _orders(), range(0))
        print(f"  with a key and two properties: {orders:,.0f}, or {orders / before:.1f} times")


def _seed(site: Site) -> None:
    today = str(datetime.now(UTC).date())
    for users, flags in (
        (range(USERS), ["--tag", "member"]),
        (ACTIVE, ["--event", "login", "--day", today]),
    ):
        (path := site.folder / "users.roaring").write_bytes(BitMap(users).serialize())
        site.run("import", path, *flags)


def _orders() -> Callable[[int], dict[str, Any]]:
    numbers = itertools.count()
    return lambda user: {
        "user": user,
        "id": f"order-{next(numbers)}",
        "properties": {"amount": user % 10_000 / 100, "category": f"category_{user % 20}"},
    }


def _rate(site: Site, event: str, made: Callable[[int], dict[str, Any]], had: range) -> float:
    """Events a second from one caller, until the last is folded. Each `first` must be right."""
    api, seen, day = harness.Client(site), set[int](), datetime.now(UTC).date()

    def send() -> None:
        users = _random.integers(USERS, size=BATCH).tolist()
        answer = api("POST", f"/events/{event}", {"events": list(map(made, users))})
        for user, first in zip(users, answer["first"], strict=True):
            assert first != (user in had or user in seen) or day != datetime.now(UTC).date()
            if user not in had:
                seen.add(user)

    for _warming in range(10):
        send()
    start, sent = time.perf_counter(), 0
    while time.perf_counter() < start + SECONDS:
        send()
        sent += BATCH
    assert api.count(f"did({event})") == len(had) + len(seen)
    with site.database() as database:
        tails = "SELECT COUNT(*) FROM tags_chunk WHERE number < 0"
        wait_for(lambda: database.execute(tails).fetchone() == (0,))
    seconds = time.perf_counter() - start
    assert api.count(f"did({event})") == len(had) + len(seen)
    return sent / seconds
