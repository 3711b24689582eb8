"""Behaviour and ranges over 10 million users, through the API, against DuckDB in this process."""

import math
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from functools import partial
from itertools import count
from typing import Any, NamedTuple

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
TAILORED = "DuckDB, masks cut for these 31 days"
WINDOW, ROUNDS = 30, 25
STARTS = 7  # Each call's window starts a day before the last one's, and so many come round again.


class Condition(NamedTuple):
    """In `on_masks` a bit is a day: `days` has the window's, `starts` where a run may start."""

    query: str
    on_log: str
    on_masks: str
    lead: float | None = None  # The goal against the masks.


_RECENT = "FROM log WHERE day BETWEEN {first} AND {last}"
_SEVEN = " & ".join(f"(m >> {shift})" for shift in range(7))
# The fastest of the spellings tried: `count_if` beats WHERE, and signed types beat unsigned ones.
CONDITIONS = {
    "30-day did": Condition(
        "did(login, {})",
        f"SELECT count(DISTINCT id) {_RECENT}",
        "SELECT count_if(m & {days} != 0) FROM {table}",
    ),
    "days >= 5": Condition(
        "days(login, {}) >= 5",
        f"SELECT count(*) FROM (SELECT id {_RECENT} GROUP BY id HAVING count(*) >= 5)",
        "SELECT count_if(bit_count(m & {days}) >= 5) FROM {table}",
        lead=2,
    ),
    "streak >= 7": Condition(
        "streak(login, {}) >= 7",
        f"SELECT count(*) FROM (SELECT bit_or(1 << (day - {{first}})::INT) AS m {_RECENT}"
        f" GROUP BY id) WHERE {_SEVEN} != 0",
        "SELECT count_if(four & (four >> 3) & {starts} != 0) FROM"
        " (SELECT two & (two >> 2) AS four FROM (SELECT m & (m >> 1) AS two FROM {table}))",
        lead=2,
    ),
}


def run() -> None:
    with harness.installation() as site:
        harness.inside(site, _seed)
        duck = _database()
        print(f"  DuckDB {duckdb.__version__}, {_one(duck, 'SELECT count(*) FROM log'):,} rows")
        with site.serving():
            api = harness.Client(site)
            api.count(f"days(login, {_window(DAYS)}) >= 2")  # Now both have their data in memory.
            for name, condition in CONDITIONS.items():
                _condition(name, condition, api, duck)
            _retention(api, duck)
            _range(api, duck)
            _growth(api)


def _condition(name: str, condition: Condition, api: harness.Client, duck: Any) -> None:
    def through_api(back: int) -> int:
        return api.count(condition.query.format(_window(WINDOW, back)))

    def on_log(back: int) -> int:
        last = DAYS - 1 - back
        return _one(duck, condition.on_log.format(first=last + 1 - WINDOW, last=last))

    def on_masks(table: str, length: int, back: int) -> int:
        days, starts = ((1 << bits) - 1 << length - WINDOW - back for bits in (WINDOW, WINDOW - 6))
        return _one(duck, condition.on_masks.format(table=table, days=days, starts=starts))

    def race(peer: str, ask: Callable[[int], int], rounds: int, windows: int) -> float:
        contenders = {API: _sliding(through_api, windows), peer: _sliding(ask, windows)}
        seconds = harness.race(contenders, rounds)
        return seconds[peer] / seconds[API]

    print(f"  -- {name}")
    on_recent = partial(on_masks, "recent", MASK_DAYS)
    lead = race(MASK, on_recent, ROUNDS, windows=ROUNDS + 1)
    print(f"  {name}, each window new to both, times as fast as {MASK}: {lead:.2f}")
    lead = race(MASK, on_recent, ROUNDS, windows=STARTS)
    if condition.lead:
        harness.goal(f"{name}, times as fast as {MASK}", lead, at_least=condition.lead)
    else:
        print(f"  {name}, times as fast as {MASK}: {lead:.2f}")
    lead = race(TAILORED, partial(on_masks, "tailored", 31), ROUNDS, windows=2)
    print(f"  {name}, times as fast as {TAILORED}: {lead:.2f}")
    harness.goal(f"{name}, times as fast as {LOG}", race(LOG, on_log, 2, STARTS), at_least=5)


def _sliding(ask: Callable[[int], int], windows: int) -> Callable[[], int]:
    calls = count()
    return lambda: ask(next(calls) % windows)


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
    name, seconds = f"{GRID} by {GRID} weekly retention", harness.race(contenders, rounds=2)
    print(f"  {name}, times as fast as {MASK}: {seconds[MASK] / seconds[API]:.2f}")
    harness.goal(f"{name}, times as fast as {LOG}", seconds[LOG] / seconds[API], at_least=5)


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


def _window(length: int, back: int = 0) -> str:
    return f"{_day(DAYS - back - length)}..{_day(DAYS - back - 1)}"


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
    from accounts.roles import Actor
    from tags import changes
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
    # Users without a day in a mask need no row, and 32 bits are quicker, but hold just two windows.
    duck.execute("CREATE TABLE recent AS SELECT m2 AS m FROM masks WHERE m != 0")
    last_31 = f"(m2 >> {MASK_DAYS - 31})::INT"
    duck.execute(f"CREATE TABLE tailored AS SELECT {last_31} AS m FROM masks WHERE m != 0")
    duck.register("given", pa.table({"cents": _cents()}))
    duck.execute("CREATE TABLE people AS SELECT (cents * 0.01)::DECIMAL(9, 2) AS spend FROM given")
    return duck
