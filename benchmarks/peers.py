"""What an engineer would otherwise build. Each function loads users and returns a counter."""

import multiprocessing
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import redis

from benchmarks import harness, population
from benchmarks.population import DAYS, NAMES

Counter = Callable[[str], int]
_counter: Counter


def plain_words(users: int) -> Counter:
    """The floor: chunk by chunk, so that the results stay in the processor's cache."""
    held = {name: population.words(name, users).reshape(-1, 2**14) for name in NAMES}
    chunks = [{name: held[name][n] for name in NAMES}.get for n in range(len(held["a"]))]
    compute = population.ON_WORDS
    return lambda query: sum(
        int(np.bitwise_count(compute[query](chunk)).sum(dtype=np.uint32)) for chunk in chunks
    )


def redis_keys(users: int, url: str) -> Counter:
    """One key per tag and day. A query is one round trip, in the fewest passes this Redis has."""
    client = redis.Redis.from_url(url)
    for name in NAMES:
        client.set(name, population.words(name, users)[: users // 64].tobytes())
    has_diff = False
    with suppress(redis.ResponseError):
        has_diff = client.bitop("DIFF", "r", "nothing", "nothing") == 0

    def without(kept: list[str], dropped: str) -> list[tuple[str, ...]]:
        if has_diff:
            return [("AND", "r", *kept), ("DIFF", "r", "r", dropped)]
        return [("NOT", "n", dropped), ("AND", "r", *kept, "n")]

    steps = {
        "simple": without(["a", "b"], "c"),
        "window": [("OR", "w", *DAYS), ("OR", "x", "a", "d"), *without(["x", "b", "w"], "e")],
        "clustered": without(["k", "a"], "m"),
    }

    def count(query: str) -> int:
        pipeline = client.pipeline(transaction=False)
        for step in steps[query]:
            pipeline.bitop(*step)
        return pipeline.bitcount("r").execute()[-1]

    return count


def clickhouse(users: int, folder: str, fleeting: bool) -> Counter:
    """A `groupBitmap` column per tag and a row per 2^20 users, in two parts so both cores work.

    The table is an AggregatingMergeTree or, if `fleeting`, a Memory table, which a restart empties.
    """
    import chdb.session
    import pyarrow.parquet

    session = chdb.session.Session(folder)
    state = "AggregateFunction(groupBitmap, UInt32)"
    session.query(f"CREATE TABLE long (bucket UInt32, name String, users {state}) ENGINE = Memory")
    for name in NAMES:
        table = pa.table({"id": population.ids(name, users)})
        pyarrow.parquet.write_table(table, f"{folder}/ids.parquet", use_dictionary=False)
        session.query(
            f"INSERT INTO long SELECT intDiv(id, 1048576) AS bucket, '{name}',"
            f" groupBitmapState(assumeNotNull(id)) FROM file('{folder}/ids.parquet')"
            " GROUP BY bucket"
        )
    columns = ", ".join(f"{name} {state}" for name in NAMES)
    engine = (
        "Memory" if fleeting else "AggregatingMergeTree PARTITION BY bucket % 2 ORDER BY bucket"
    )
    session.query(f"CREATE TABLE tags (bucket UInt32, {columns}) ENGINE = {engine}")
    merged = ", ".join(f"groupBitmapMergeStateIf(users, name = '{name}')" for name in NAMES)
    for half in (0, 1):
        session.query(
            f"INSERT INTO tags SELECT bucket, {merged} FROM long"
            f" WHERE bucket % 2 = {half} GROUP BY bucket"
        )
    session.query("DROP TABLE long")
    did = list(DAYS)
    while len(did) > 1:
        did = [*did[2:], f"bitmapOr({did[0]}, {did[1]})"]
    sums = {
        "simple": "bitmapAndnotCardinality(bitmapAnd(a, b), c)",
        "window": f"bitmapAndCardinality(bitmapAndnot(bitmapAnd(bitmapOr(a, d), b), e), {did[0]})",
        "clustered": "bitmapAndnotCardinality(bitmapAnd(k, a), m)",
    }
    return lambda query: int(session.query(f"SELECT sum({sums[query]}) FROM tags").bytes())


def duck(users: int) -> Counter:
    """A boolean column per tag and day, in memory."""
    import duckdb

    def column(name: str) -> pa.Array:
        bits = pa.py_buffer(population.words(name, users))
        return pa.Array.from_buffers(pa.bool_(), users, [None, bits])

    database = duckdb.connect()
    database.register("given", pa.table({name: column(name) for name in NAMES}))
    database.execute("SET enable_progress_bar = false; CREATE TABLE users AS FROM given")
    tests = population.QUERIES | {"window": f"(a OR d) AND b AND NOT e AND ({' OR '.join(DAYS)})"}
    sql = "SELECT count_if({}) FROM users"
    return lambda query: database.execute(sql.format(tests[query])).fetchall()[0][0]


def postgres(users: int, url: str) -> Counter:
    """A membership table with its primary key on (tag, user), vacuumed and analysed."""
    import psycopg

    database = psycopg.connect(url, autocommit=True)
    database.execute("CREATE TABLE members (tag smallint NOT NULL, id int NOT NULL)")
    with database.cursor().copy("COPY members FROM STDIN") as copy:
        for tag, name in enumerate(NAMES):
            copy.write("".join(f"{tag}\t{id}\n" for id in population.ids(name, users).tolist()))
    database.execute("SET work_mem = '512MB'; SET maintenance_work_mem = '1GB'")
    database.execute("ALTER TABLE members ADD PRIMARY KEY (tag, id)")
    database.execute("VACUUM ANALYZE members")

    def has(*names: str) -> str:
        tags = ", ".join(str(NAMES.index(name)) for name in names)
        return f"EXISTS (SELECT FROM members o WHERE o.id = m.id AND o.tag IN ({tags}))"

    tests = {
        "simple": ("b", f"{has('a')} AND NOT {has('c')}"),
        "window": ("b", f"{has('a', 'd')} AND NOT {has('e')} AND {has(*DAYS)}"),
        "clustered": ("k", f"{has('a')} AND NOT {has('m')}"),
    }

    def count(query: str) -> int:
        first, rest = tests[query]
        sql = f"SELECT count(*) FROM members m WHERE tag = {NAMES.index(first)} AND {rest}"
        return database.execute(sql).fetchall()[0][0]

    return count


@contextmanager
def apart(
    peer: Callable[..., Counter], *arguments: Any
) -> Iterator[tuple[Counter, Callable[[], int]]]:
    """The peer in a process of its own: its counter, and what gives that process's peak bytes."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(_load, partial(peer, *arguments)).result()
        yield lambda query: pool.submit(_count, query).result(), lambda: pool.submit(_peak).result()


def _load(peer: Callable[[], Counter]) -> None:
    global _counter
    _counter = peer()


def _count(query: str) -> int:
    return _counter(query)


def _peak() -> int:
    return harness.peak_memory(os.getpid())
