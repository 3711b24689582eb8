"""Profiling an audience and drawing a million of it, at 10 million users, against DuckDB."""

import itertools
from collections.abc import Iterator
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from benchmarks import harness
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SPAN, Bits

USERS, TAGS, DRAWN = 10_000_000, 200, 1_000_000
QUERY = "a AND NOT b"  # It reads the same in SQL.
OTHERS = [f"t{n}" for n in range(TAGS - 2)]
DENSITIES = np.geomspace(0.001, 0.5, len(OTHERS))
BITSIFT = "Bitsift, through the API"

Counts = dict[str, int]


def run() -> None:
    with harness.installation() as site, duckdb.connect(site.folder / "users.duckdb") as db:
        harness.inside(site, _seed)
        _fill(db)
        with site.serving():
            api = harness.Client(site)
            _race_profiles(api, db)
            _race_draws(api, db)


def _race_profiles(api: harness.Client, db: duckdb.DuckDBPyConnection) -> None:
    """DuckDB is spared each tag's size among all users, which it could keep in a table."""

    def profile() -> Counts:
        answer = api("POST", "/profile", {"query": QUERY, "limit": TAGS})
        return {part["query"]: part["count"] for part in answer["over"] + answer["under"]}

    def columns() -> Counts:
        sums = ", ".join(f"sum({name}::TINYINT)" for name in OTHERS)
        [row] = db.execute(f"SELECT {sums} FROM users WHERE {QUERY}").fetchall()
        return dict(zip(OTHERS, row, strict=True))

    def rows(sql: str) -> Counts:
        return {OTHERS[tag]: users for tag, users in db.execute(sql).fetchall()}

    lists = f"SELECT tag, count(*) FROM (SELECT unnest(tags) AS tag FROM lists WHERE {QUERY})"
    pairs = f"SELECT tag, count(*) FROM pairs WHERE id IN (SELECT id FROM users WHERE {QUERY})"
    contenders = {
        BITSIFT: profile,
        "DuckDB, a column per tag": columns,
        "DuckDB, a list of tags per user": lambda: rows(f"{lists} GROUP BY tag"),
        "DuckDB, a row per user and tag": lambda: rows(f"{pairs} GROUP BY tag"),
    }
    seconds = harness.race(contenders, rounds=5)
    ours = seconds.pop(BITSIFT)
    speed = min(seconds.values()) / ours
    harness.goal("profile, times as fast as DuckDB's best layout", speed, at_least=10)


def _race_draws(api: harness.Client, db: duckdb.DuckDBPyConnection) -> None:
    """Each draw has a new seed, so that nothing stored before can be used again."""
    ours, theirs = itertools.count(), itertools.count()

    def snapshot() -> int:
        seed = next(ours)
        body = {"name": f"draw{seed}", "query": QUERY, "size": DRAWN, "seed": seed}
        return api("POST", "/snapshots", body)["count"]

    def sample() -> int:
        seed = next(theirs)
        return db.execute(
            f"CREATE TABLE draw{seed} AS FROM (SELECT id FROM users WHERE {QUERY})"
            f" USING SAMPLE reservoir({DRAWN} ROWS) REPEATABLE ({seed})"
        ).fetchall()[0][0]

    seconds = harness.race({BITSIFT: snapshot, "DuckDB, into a table": sample}, rounds=9)
    stored = api("POST", "/count", {"query": f"snapshot(draw1) AND {QUERY}"})["count"]
    check = f"SELECT count(DISTINCT id) FROM draw1 JOIN users USING (id) WHERE {QUERY}"
    if not stored == db.execute(check).fetchall()[0][0] == DRAWN:
        raise AssertionError("A draw is not a million users of the audience.")
    ratio = seconds[BITSIFT] / seconds["DuckDB, into a table"]
    harness.goal("drawing a million, time against DuckDB's", ratio, at_most=1)


def _chunks() -> Iterator[tuple[int, dict[str, NDArray[np.bool_]]]]:
    """Every tag leans towards the audience or away from it, so the profile lists them all."""
    random = np.random.default_rng(1)
    for number, start in enumerate(range(0, USERS, SPAN)):
        size = min(SPAN, USERS - start)
        flags = {"a": random.random(size) < 0.5, "b": random.random(size) < 0.2}
        leaning = np.where(flags["a"] & ~flags["b"], 1.2, 0.8).astype(np.float32)
        for index, (name, density) in enumerate(zip(OTHERS, DENSITIES.tolist(), strict=True)):
            chance = density * (leaning if index % 2 else 2 - leaning)
            flags[name] = random.random(size, np.float32) < chance
        yield number, flags


def _seed() -> None:
    # These need Django, which only the seeding process sets up.
    from config.accounts.roles import Actor
    from tags.store import changes
    from tags.store.drafts import Draft

    draft = Draft()
    for number, flags in _chunks():
        draft.name_users(Bitmap({number: Bits.of(np.arange(len(flags["a"])))}))
        for name, held in flags.items():
            draft.tag(name, add=Bitmap({number: Bits.of(np.flatnonzero(held))}))
    changes.apply(draft, Actor.at_shell(), "users_edited")


def _fill(db: duckdb.DuckDBPyConnection) -> None:
    for number, flags in _chunks():
        ids = np.arange(len(flags["a"]), dtype=np.uint32) + number * SPAN
        owners, tags = np.nonzero(np.stack([flags[name] for name in OTHERS], axis=1))
        tags, starts = tags.astype(np.uint8), np.searchsorted(owners, np.arange(len(ids) + 1))
        lists = pa.ListArray.from_arrays(starts.astype(np.int32), tags)
        tables: dict[str, dict[str, Any]] = {
            "users": {"id": ids, **flags},
            "lists": {"a": flags["a"], "b": flags["b"], "tags": lists},
            "pairs": {"id": ids[owners], "tag": tags},
        }
        for name, columns in tables.items():
            db.register("part", pa.table(columns))
            db.execute(
                f"INSERT INTO {name} FROM part" if number else f"CREATE TABLE {name} AS FROM part"
            )
    db.execute("CHECKPOINT")
