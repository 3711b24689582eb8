"""Thirty nightly imports of a table in which 2% of the rows change, and an erasure after them."""

import io
import statistics
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks import harness

NIGHTS, CHANGING = 30, 0.02


def run() -> None:
    for users in (200_000, 1_000_000):
        print(f"  -- {users:,} users, ten columns")
        with harness.installation() as site:
            figures = harness.inside(site, _nights, users, site.folder / "users.csv")
        (first, last), erasures = figures
        print(f"  database: {first / 1e6:,.1f} MB, then {last / 1e6:,.1f} MB")
        print("  an erasure: {:,.0f} ms, then {:,.0f} ms".format(*(1000 * s for s in erasures)))
        print(f"  an erasure, times the first night's: {erasures[1] / erasures[0]:.2f}")
        harness.goal(f"{users:,} users, database over its first size", last / first, at_most=4)


def _drawn(random: np.random.Generator, rows: int) -> dict[str, np.ndarray]:
    """Codes for each column. A negative one is a blank."""
    return {
        "plan": random.integers(0, 4, rows),
        "country": np.minimum(random.geometric(0.1, rows), 60),
        "city": random.integers(-100, 400, rows),
        "channel": random.integers(-2, 8, rows),
        "age": random.integers(18, 80, rows),
        "orders": random.geometric(0.2, rows),
        "spend": random.integers(-50_000, 200_000, rows),
        "signup": random.integers(17_000, 20_000, rows),
        "last_seen": random.integers(19_500, 20_000, rows),
        "vip": random.integers(0, 5, rows),
    }


def _write(codes: dict[str, np.ndarray], file: Path) -> None:
    columns = {"id": pa.array(np.arange(1, len(codes["plan"]) + 1))}
    for name, values in codes.items():
        if name in ("signup", "last_seen"):
            columns[name] = pa.array(values.astype("datetime64[D]"))
        elif name in ("age", "orders", "spend"):
            columns[name] = pa.array(values / 100 if name == "spend" else values, mask=values < 0)
        elif name == "vip":
            columns[name] = pa.array(values == 0)
        else:
            words = pa.array([f"{name} {chr(97 + n % 26)}{n}" for n in range(values.max() + 1)])
            columns[name] = words.take(pa.array(values, mask=values < 0))
    pyarrow.csv.write_csv(pa.table(columns), file)


def _nights(users: int, file: Path) -> tuple[list[int], list[float]]:
    """The database's size and an erasure's time, after the first night and after the last."""
    # These need Django, which only this process sets up.
    from django.core.management import call_command

    from accounts.roles import Actor
    from core.database import database_bytes
    from tags.erasure import requests
    from tags.segments import audiences
    from tags.store.catalogue import parse

    def erasure(user: int) -> float:
        start = time.perf_counter()
        requests.erase(Actor.at_shell(), [str(user)])
        return time.perf_counter() - start

    random = np.random.default_rng(0)
    codes, sizes, erasures, erased = _drawn(random, users), [], [], []
    for night in range(NIGHTS):
        _write(codes, file)
        call_command("import", file, stdout=io.StringIO(), stderr=io.StringIO())
        vips = np.setdiff1d(np.flatnonzero(codes["vip"] == 0) + 1, erased)
        assert audiences.count(parse("vip")) == len(vips)
        if night in (0, NIGHTS - 1):
            sizes.append(database_bytes())  # Before an erasure compacts it.
            erased += range(1000 + 10 * night, 1003 + 10 * night)
            erasures.append(statistics.median(map(erasure, erased[-3:])))
        rows = random.choice(users, round(CHANGING * users), replace=False)
        for name, values in _drawn(random, len(rows)).items():
            codes[name][rows] = values
    return sizes, erasures
