"""Profiling an audience and drawing a million of it, at 10 million users, against DuckDB."""

import itertools
from collections.abc import Iterator
from functools import partial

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
WIDE, LONG = "DuckDB, a column per tag", "DuckDB, a row per user and tag"
PACKED = "DuckDB, a list of bytes per user"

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

    def grouped(held: str) -> Counts:
        rows = db.execute(f"SELECT tag, count(*) FROM ({held}) GROUP BY tag").fetchall()
        return {OTHERS[tag]: users for tag, users in rows}

    def by_column() -> Counts:
        counts = ", ".join(f"count_if({name})" for name in OTHERS)
        [row] = db.execute(f"SELECT {counts} FROM wide WHERE {QUERY}").fetchall()
        return dict(zip(OTHERS, row, strict=True))

    contenders = {
        BITSIFT: profile,
        WIDE: by_column,
        LONG: partial(grouped, f"SELECT tag FROM long JOIN users USING (id) WHERE {QUERY}"),
        PACKED: partial(grouped, f"SELECT unnest(tags) AS tag FROM users WHERE {QUERY}"),
    }
    seconds = harness.race(contenders, rounds=9)
    print(f"  profile, times as fast as {PACKED}: {seconds[PACKED] / seconds[BITSIFT]:.2f}")
    usual = min((WIDE, LONG), key=seconds.__getitem__)
    speed = seconds[usual] / seconds[BITSIFT]
    harness.goal(f"profile, times as fast as {usual}", speed, at_least=10)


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

    seconds = harness.race({BITSIFT: snapshot, "DuckDB, into a table": sample}, rounds=5)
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
    from accounts.roles import Actor
    from tags import changes
    from tags.store.drafts import Draft

    draft = Draft()
    for number, flags in _chunks():
        draft.name_users(Bitmap({number: Bits.of(np.arange(len(flags["a"])))}))
        for name, held in flags.items():
            draft.tag(name, add=Bitmap({number: Bits.of(np.flatnonzero(held))}))
    changes.apply(draft, Actor.at_shell(), "users_edited")


def _fill(db: duckdb.DuckDBPyConnection) -> None:
    """The two usual layouts, and one made for this job: a list of bytes, so at most 256 tags."""
    columns = ", ".join(f"{name} BOOLEAN" for name in ("a", "b", *OTHERS))
    db.execute(f"SET enable_progress_bar = false; CREATE TABLE wide ({columns})")
    db.execute("CREATE TABLE users (id UINTEGER, a BOOLEAN, b BOOLEAN, tags UTINYINT[])")
    for number, flags in _chunks():
        size = len(flags["a"])
        owners, tags = np.nonzero(np.stack([flags[name] for name in OTHERS]).T)
        starts = np.searchsorted(owners, np.arange(size + 1)).astype(np.int32)
        lists = pa.ListArray.from_arrays(starts, tags.astype(np.uint8))
        ids = np.arange(size) + number * SPAN
        db.register("part", pa.table({"id": ids, "a": flags["a"], "b": flags["b"], "tags": lists}))
        db.execute("INSERT INTO users FROM part")
        db.register("part", pa.table(flags))
        db.execute("INSERT INTO wide FROM part")
    db.execute("CREATE TABLE long AS SELECT id, unnest(tags) AS tag FROM users; CHECKPOINT")
