"""Behaviour and ranges over 10 million users, through the API, against DuckDB in this process."""

import math
from collections.abc import Iterator
from datetime import date, timedelta
from functools import partial
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from benchmarks import harness
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import Integers
from tags.bitmaps.planes import Numbers

USERS, WEEKS, GRID = 10_000_000, 24, 12
DAYS, MASK_DAYS = 7 * WEEKS, 56  # Three masks of eight weeks each hold every day.
MONDAY = date(2024, 1, 1)
API, LOG, MASK = "Bitsift's API", "DuckDB, (user, day) table", "DuckDB, day masks"

_RECENT = f"FROM log WHERE day >= {DAYS - 30}"
_LAST_30 = f"(SELECT m2 >> {MASK_DAYS - 30} AS m FROM masks)"
_SEVEN = " & ".join(f"(m >> {shift})" for shift in range(7))
# Each is the query, then SQL for the log, then SQL for the masks.
CONDITIONS = {
    "30-day did": (
        "did(login, {})",
        f"SELECT count(DISTINCT id) {_RECENT}",
        f"SELECT count(*) FROM {_LAST_30} WHERE m != 0",
    ),
    "days >= 5": (
        "days(login, {}) >= 5",
        f"SELECT count(*) FROM (SELECT id {_RECENT} GROUP BY id HAVING count(*) >= 5)",
        f"SELECT count(*) FROM {_LAST_30} WHERE bit_count(m) >= 5",
    ),
    "streak >= 7": (
        "streak(login, {}) >= 7",
        f"SELECT count(*) FROM (SELECT bit_or(1 << (day - {DAYS - 30})::INT) AS m {_RECENT}"
        f" GROUP BY id) WHERE {_SEVEN} != 0",
        f"SELECT count(*) FROM {_LAST_30} WHERE {_SEVEN} != 0",
    ),
}


def run() -> None:
    with harness.installation() as site:
        harness.inside(site, _seed)
        duck = _database()
        print(f"  DuckDB {duckdb.__version__}, {_one(duck, 'SELECT count(*) FROM log'):,} rows")
        with site.serving():
            api = harness.Client(site)
            for name, (query, on_log, on_masks) in CONDITIONS.items():
                contenders = {
                    API: partial(api.count, query.format(_window(30))),
                    LOG: partial(_one, duck, on_log),
                    MASK: partial(_one, duck, on_masks),
                }
                _judge(name, harness.race(contenders, rounds=7))
            _retention(api, duck)
            _range(api, duck)
            _growth(api)


def _judge(name: str, seconds: dict[str, float]) -> None:
    print(f"  {name}, times as fast as {MASK}: {seconds[MASK] / seconds[API]:.2f}")
    harness.goal(f"{name}, times as fast as {LOG}", seconds[LOG] / seconds[API], at_least=5)


def _retention(api: harness.Client, duck: Any) -> None:
    route = f"/events/login/retention?from={MONDAY}&to={_day(7 * GRID - 1)}&by=week&later={GRID}"

    def through_api() -> list[list[int]]:
        cohorts = api("GET", route)["cohorts"]
        return [[each["users"] for each in (cohort, *cohort["later"])] for cohort in cohorts]

    def grid(weeks_of_each_user: str) -> list[list[int]]:
        cells = ", ".join(f"sum((w >> cohort >> {later}) & 1)" for later in range(GRID + 1))
        first = "bit_count(xor(w, w - 1)) - 1"
        users = f"SELECT w, {first} AS cohort FROM ({weeks_of_each_user}) WHERE w != 0"
        sql = f"SELECT {cells} FROM ({users}) WHERE cohort < {GRID} GROUP BY cohort ORDER BY cohort"
        return list(map(list, duck.execute(sql).fetchall()))

    weeks = " + ".join(
        f"((m{week // 8} & {127 << 7 * (week % 8)}) != 0)::INT * {1 << week}"
        for week in range(WEEKS)
    )
    contenders = {
        API: through_api,
        LOG: partial(grid, "SELECT bit_or(1 << (day // 7)::INT) AS w FROM log GROUP BY id"),
        MASK: partial(grid, f"SELECT {weeks} AS w FROM masks"),
    }
    _judge(f"{GRID} by {GRID} weekly retention", harness.race(contenders, rounds=3))


def _range(api: harness.Client, duck: Any) -> None:
    test, column = "spend BETWEEN 20.05 AND 70.35", "DuckDB, unsorted column"
    seconds = harness.race(
        {
            API: partial(api.count, test),
            column: partial(_one, duck, f"SELECT count(*) FROM people WHERE {test}"),
        }
    )
    speed = seconds[column] / seconds[API]
    harness.goal(f"number range, times as fast as {column}", speed, at_least=1)


def _growth(api: harness.Client) -> None:
    short, long = 20, 160
    allowed = long * math.log(long) / (short * math.log(short))
    for name, (query, *_) in CONDITIONS.items():
        asked = (query.format(_window(length)) for length in (short, long))
        few, many = harness.race({q: partial(api.count, q) for q in asked}, agree=False).values()
        what = f"{name.removeprefix('30-day ')}, cost of {long} days over {short}"
        harness.goal(what, many / few, at_most=round(allowed, 1))


def _one(duck: Any, sql: str) -> int:
    return duck.execute(sql).fetchone()[0]


def _day(number: int) -> date:
    return MONDAY + timedelta(days=number)


def _window(length: int) -> str:
    return f"{_day(DAYS - length)}..{_day(DAYS - 1)}"


def _logins() -> Iterator[tuple[int, Integers]]:
    """Each day's users. Most come rarely and a few nearly always, so that there are streaks."""
    random = np.random.default_rng(1)
    odds = (230 * random.random(USERS, np.float32) ** 12 + 2).astype(np.uint8)
    joined = random.integers(0, 7 * GRID, USERS, np.uint8)
    for day in range(DAYS):
        dice = random.bit_generator.random_raw(USERS // 8).view(np.uint8)
        yield day, np.flatnonzero((dice < odds) & (joined <= day))


def _cents() -> Integers:
    return np.minimum(np.random.default_rng(2).lognormal(8, 1, USERS), 999_999).astype(np.int64)


def _seed() -> None:
    # These need Django, which only the seeding process sets up.
    from config.accounts.roles import Actor
    from tags.store import changes
    from tags.store.drafts import Draft

    draft, everyone = Draft(), np.arange(USERS)
    draft.name_users(Bitmap.of(everyone))
    draft.measure("spend", "number", everyone, Numbers.scaled(_cents(), 2))
    for day, users in _logins():
        draft.happened("login", _day(day).toordinal(), Bitmap.of(users))
    changes.apply(draft, Actor.at_shell(), "users_edited")


def _database() -> Any:
    """In memory, with the log in the order of its days, which lets DuckDB skip the others."""
    duck, masks = duckdb.connect(), np.zeros((DAYS // MASK_DAYS, USERS), np.int64)
    duck.execute("SET enable_progress_bar = false; CREATE TABLE log (id INTEGER, day SMALLINT)")
    for day, users in _logins():
        duck.register("given", pa.table({"id": users}))
        duck.execute(f"INSERT INTO log SELECT id, {day} FROM given")
        masks[day // MASK_DAYS, users] |= 1 << day % MASK_DAYS
    duck.register("given", pa.table({f"m{index}": mask for index, mask in enumerate(masks)}))
    duck.execute("CREATE TABLE masks AS FROM given")
    duck.register("given", pa.table({"cents": _cents()}))
    duck.execute("CREATE TABLE people AS SELECT (cents * 0.01)::DECIMAL(9, 2) AS spend FROM given")
    return duck
