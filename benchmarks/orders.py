"""A year of 20 million orders by 10 million users: imported, measured and ranked, beside DuckDB."""

import itertools
import json
import time
from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from benchmarks import harness
from benchmarks.writers import baseline
from tests.site import Site

USERS, ORDERS, CARTS, DAYS = 10_000_000, 20_000_000, 10_000_000, 365
FIRST = date(2023, 1, 1)
CATEGORIES, CHANNELS = [f"category_{n}" for n in range(20)], ["app", "web", "store"]
ROUNDS = 21
DAYS_ONLY = "85174a0"  # The last commit that keeps no occurrences.
UNFILTERED = ["did(purchase, {})", "days(purchase, {}) >= 2", "streak(purchase, {}) >= 2"]
_DAY = 86_400


class Condition(NamedTuple):
    """Both have the window in place of `{}`. Of several spellings in SQL, the fastest counts."""

    query: str
    spellings: list[str]
    days: int
    lead: float


_SPENT = "SELECT sum(amount) AS spent FROM orders WHERE {0} GROUP BY user_id"
_BOUGHT = "b.user_id = a.user_id AND b.time > a.time AND b.time <= a.time + INTERVAL 1 DAY"
_CARTS_AND_ORDERS = "(FROM carts WHERE {0}) a %s JOIN (FROM orders WHERE {1}) b ON " + _BOUGHT
CONDITIONS = {
    "times": Condition(
        "times(purchase, {}) >= 3",
        [
            "SELECT count_if(n >= 3) FROM "
            "(SELECT count(*) AS n FROM orders WHERE {0} GROUP BY user_id)"
        ],
        days=30,
        lead=4,
    ),
    "sum": Condition(
        "sum(purchase.amount, {}) > 500",
        [f"SELECT count_if(spent > 500) FROM ({_SPENT})"],
        days=90,
        lead=4,
    ),
    "a filtered measure": Condition(
        "times(purchase[category = category_1 AND amount > 20], {}) >= 2",
        [
            "SELECT count_if(n >= 2) FROM (SELECT count(*) AS n FROM orders"
            " WHERE {0} AND category = 'category_1'::category AND amount > 20 GROUP BY user_id)"
        ],
        days=90,
        lead=1,
    ),
    "followed_by": Condition(
        "followed_by(cart, purchase, 24 hours, {})",
        [
            "SELECT count(DISTINCT a.user_id) FROM " + _CARTS_AND_ORDERS % kind
            for kind in ("SEMI", "INNER")
        ],
        days=30,
        lead=1,
    ),
    "top": Condition(
        "top(1000, sum(purchase.amount, {}))",
        [
            f"WITH sums AS MATERIALIZED ({_SPENT}) SELECT count_if(spent >="
            " (SELECT min(spent) FROM (FROM sums ORDER BY spent DESC LIMIT 1000))) FROM sums"
        ],
        days=90,
        lead=1,
    ),
}


def run() -> None:
    print(f"  {harness.versions('duckdb', 'pyarrow')}")
    with harness.installation() as site:
        orders, carts = site.folder / "orders.csv", site.folder / "carts.csv"
        write_logs(orders, carts)
        _importing(site, orders)
        site.run("import", carts, "--event", "cart")
        duck = database(orders, carts)
        with site.serving():
            compare(harness.Client(site), duck)
            print(f"  the server's peak: {harness.peak_memory(site.server.pid) / 1e6:,.0f} MB")
            duck.close()
            _beside_days_only(site, orders)
        with harness.installation() as keyed:
            write_logs(orders, carts, keys=True)
            seconds, peak, stored = _import(keyed, orders, "--key-column", "order_id")
            print(f"  with keys: {seconds:,.1f} s, {peak / 1e6:,.0f} MB, {stored:.1f} bytes a row")


def write_logs(orders: Path, carts: Path, *, keys: bool = False) -> None:
    """In order of time. Some users order often, and two carts in five lead to an order."""
    random = np.random.default_rng(0)
    users = random.permutation(USERS)[(USERS * random.random(ORDERS) ** 2).astype(np.int64)]
    seconds = np.sort(random.integers(DAYS * _DAY, size=ORDERS))
    cents = pa.array(random.lognormal(8.3, 1, ORDERS).clip(100, 999_999).astype(np.int32))
    columns = {
        "amount": cents.cast(pa.decimal128(10, 0)).view(pa.decimal128(10, 2)),
        "category": pa.array(CATEGORIES).take((20 * random.random(ORDERS) ** 2).astype(int)),
        "channel": pa.array(CHANNELS).take(random.integers(3, size=ORDERS)),
    }
    if keys:
        numbers = pa.array(np.arange(ORDERS) + 10**8).cast("utf8")
        columns["order_id"] = pc.binary_join_element_wise("SO", numbers, "-")
    _write(orders, users, seconds, columns)
    bought = random.integers(ORDERS, size=CARTS * 2 // 5)
    left = CARTS - len(bought)
    users = np.concatenate([users[bought], random.integers(USERS, size=left)])
    earlier = (seconds[bought] - random.exponential(_DAY / 2, len(bought)).astype(int)).clip(0)
    seconds = np.concatenate([earlier, random.integers(DAYS * _DAY, size=left)])
    order = seconds.argsort()
    _write(carts, users[order], seconds[order], {})


def _write(path: Path, users: np.ndarray, seconds: np.ndarray, more: dict[str, Any]) -> None:
    table = pa.table({"user_id": users, "time": np.datetime64(FIRST, "s") + seconds, **more})
    pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))


def _importing(site: Site, orders: Path) -> None:
    start = time.perf_counter()
    with duckdb.connect(site.folder / "orders.duckdb") as db:
        db.execute(f"SET enable_progress_bar = false; CREATE TABLE orders AS FROM '{orders}'")
    theirs = time.perf_counter() - start
    seconds, peak, stored = _import(site, orders)
    print(f"  import: {seconds:,.1f} s, and DuckDB's load {theirs:,.1f} s")
    harness.goal("import, over DuckDB's load", seconds / theirs, at_most=5)
    harness.goal("its peak memory, MB", peak / 1e6, at_most=1000)
    harness.goal("bytes a row", stored, at_most=30)


def _import(site: Site, orders: Path, *flags: str) -> tuple[float, int, float]:
    """The whole command's seconds and peak memory, and the database's bytes for each row."""
    start = time.perf_counter()
    output, peak = harness.run_measured(
        site, "import", orders, "--event", "purchase", *flags, "--json"
    )
    seconds = time.perf_counter() - start
    if json.loads(output)["rows"] != ORDERS:
        raise AssertionError(f"The import is not the file's: {output}")
    stored = sum(each.stat().st_size for each in (site.folder / "data").glob("bitsift.sqlite3*"))
    return seconds, peak, stored / ORDERS


def database(orders: Path, carts: Path) -> Any:
    """In memory, with the narrowest types, and in order of time so that it skips other days."""
    duck = duckdb.connect()
    duck.execute(
        f"SET enable_progress_bar = false; CREATE TYPE category AS ENUM {tuple(CATEGORIES)};"
        " CREATE TABLE orders AS SELECT user_id::INT AS user_id, time,"
        f" amount::DECIMAL(9, 2) AS amount, category::category AS category FROM '{orders}';"
        f" CREATE TABLE carts AS SELECT user_id::INT AS user_id, time FROM '{carts}'"
    )
    return duck


def compare(api: harness.Client, duck: Any) -> None:
    start = time.perf_counter()
    api.count(f"sum(purchase.amount, {_window(90)}) > 1")
    print(f"  the first sum after a start: {1000 * (time.perf_counter() - start):,.0f} ms")
    for condition in CONDITIONS.values():  # Now both have their data in memory.
        api.count(condition.query.format(_window(DAYS)))
    for name, condition in CONDITIONS.items():
        print(f"  -- {condition.query.format(f'{condition.days} days')}")
        contenders = {"Bitsift's API": _through(api, condition.query, condition.days)}
        for number, sql in enumerate(condition.spellings, 1):
            contenders[f"DuckDB, spelling {number}"] = _in_sql(duck, sql, condition.days)
        ours, *theirs = harness.race(contenders, ROUNDS).values()
        harness.goal(
            f"{name}, times as fast as DuckDB", min(theirs) / ours, at_least=condition.lead
        )
    for name, condition in CONDITIONS.items():
        few, many = harness.race(
            {f"{days} days": _through(api, condition.query, days) for days in (40, 320)},
            rounds=5,
            agree=False,
        ).values()
        harness.goal(f"{name}, cost of eight times the rows", many / few, at_most=8)


def _beside_days_only(site: Site, orders: Path) -> None:
    with baseline(DAYS_ONLY) as old:
        old.run("import", orders, "--event", "purchase")
        with old.serving():
            apis = {"now": harness.Client(site), f"on {DAYS_ONLY}": harness.Client(old)}
            for query in UNFILTERED:
                now, before = harness.race(
                    {name: _through(api, query, 30) for name, api in apis.items()}, 5 * ROUNDS
                ).values()
                name = f"{query.format('30 days')}, over its time without occurrences"
                harness.goal(name, now / before, at_most=1.1)


def _through(api: harness.Client, query: str, days: int) -> Callable[[], int]:
    """Each call's window is a day earlier than the last one's, so no answer is remembered."""
    back = itertools.count(1)
    return lambda: api.count(query.format(_window(days, next(back))))


def _in_sql(duck: Any, sql: str, days: int) -> Callable[[], int]:
    back = itertools.count(1)

    def ask() -> int:
        end = DAYS - next(back)
        spans = (f"time >= '{_day(end - days)}' AND time < '{_day(end + n)}'" for n in (0, 1))
        return duck.execute(sql.format(*spans)).fetchone()[0]

    return ask


def _window(days: int, back: int = 0) -> str:
    return f"{_day(DAYS - back - days)}..{_day(DAYS - back - 1)}"


def _day(number: int) -> date:
    return FIRST + timedelta(days=number)
