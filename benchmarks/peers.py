"""What an engineer would otherwise build. Each function loads users and returns a counter.

A peer that has several programs for a query tries them all, and keeps the fastest.
"""

import multiprocessing
import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import redis

from benchmarks import harness, population
from benchmarks.population import NAMES, window

Counter = Callable[[str, int], int]  # A query's name, and the day on which its window starts.
Program = Callable[[int], int]
Step = tuple[str, ...]
_counter: Counter


def _fastest(programs: dict[str, Sequence[Program]]) -> Counter:
    def best_time(program: Program) -> float:
        times = []
        for start in range(4):
            began = time.perf_counter()
            program(start)
            times.append(time.perf_counter() - began)
        return min(times)

    chosen = {}
    for query, rivals in programs.items():
        if len({program(0) for program in rivals}) > 1:
            raise AssertionError(f"The programs for {query} disagree")
        chosen[query] = min(rivals, key=best_time) if rivals[1:] else rivals[0]
    return lambda query, start: chosen[query](start)


def plain_words(users: int) -> Counter:
    """The floor: chunk by chunk, so that the results stay in the processor's cache."""
    held = {name: population.words(name, users).reshape(-1, 2**14) for name in NAMES}
    chunks = [{name: held[name][n] for name in NAMES}.get for n in range(len(held["a"]))]
    compute = population.ON_WORDS
    return lambda query, start: sum(
        int(np.bitwise_count(compute[query](chunk, start)).sum(dtype=np.uint32)) for chunk in chunks
    )


def redis_keys(users: int, url: str) -> Counter:
    """One key per tag and day. A query is one round trip."""
    client = redis.Redis.from_url(url)
    for name in NAMES:
        client.set(name, population.words(name, users)[: users // 64].tobytes())
    has_diff = False  # And ANDOR, both since Redis 8.2.
    with suppress(redis.ResponseError):
        has_diff = client.bitop("DIFF", "r", "nothing", "nothing") == 0

    def count(steps: list[Step]) -> int:
        pipeline = client.pipeline(transaction=False)
        for step in steps:
            pipeline.bitop(*step)
        return pipeline.bitcount("r").execute()[-1]

    def by_not(kept: list[str], dropped: str) -> list[Step]:
        return [("NOT", "n", dropped), ("AND", "r", *kept, "n")]

    def by_diff(kept: list[str], dropped: str) -> list[Step]:
        return [("AND", "r", *kept), ("DIFF", "r", "r", dropped)]

    def tags(without: Callable[..., list[Step]], *names: Any) -> Program:
        return lambda start: count(without(*names))

    def by_unions(without: Callable[..., list[Step]], width: int, start: int) -> int:
        """Beyond 16 keys, a BITOP may leave its fast path."""
        days, steps = window(start), [("OR", "x", "a", "d")]
        while len(days) > 1:
            steps.append(("OR", "w", *days[:width]))
            days = ["w", *days[width:]]
        return count([*steps, *without(["x", "b", "w"], "e")])

    def by_andor(first: int, start: int) -> int:
        days = window(start)
        steps = [("ANDOR", "x", "b", "a", "d"), ("DIFF", "x", "x", "e")]
        if first:
            steps, days = [*steps, ("OR", "w", *days[:first])], ["w", *days[first:]]
        return count([*steps, ("ANDOR", "r", "x", *days)])

    ways = [by_not, by_diff] if has_diff else [by_not]
    unions = [partial(by_unions, ways[-1], width) for width in (30, 16, 11, 9, 6)]
    return _fastest(
        {
            "simple": [tags(way, ["a", "b"], "c") for way in ways],
            "window": unions + [partial(by_andor, first) for first in (0, 16) if has_diff],
            "clustered": [tags(way, ["k", "a"], "m") for way in ways],
        }
    )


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

    def total(*sums: str) -> list[Program]:
        def run(sql: str, start: int) -> int:
            did = window(start)
            while len(did) > 1:
                did = [*did[2:], f"bitmapOr({did[0]}, {did[1]})"]
            return int(session.query(f"SELECT sum({sql.format(did[0])}) FROM tags").bytes())

        return [partial(run, sql) for sql in sums]

    def both_but(first: str, second: str, dropped: str) -> list[Program]:
        return total(
            f"bitmapAndnotCardinality(bitmapAnd({first}, {second}), {dropped})",
            f"bitmapAndCardinality(bitmapAndnot({second}, {dropped}), {first})",
        )

    rest = "bitmapAndnot(bitmapAnd(bitmapOr(a, d), b), e)"
    return _fastest(
        {
            "simple": both_but("a", "b", "c"),
            "window": total(f"bitmapAndCardinality({rest}, {{}})"),
            "clustered": both_but("k", "a", "m"),
        }
    )


def duck(users: int) -> Counter:
    """A boolean column per tag and day, in memory."""
    import duckdb

    def column(name: str) -> pa.Array:
        bits = pa.py_buffer(population.words(name, users))
        return pa.Array.from_buffers(pa.bool_(), users, [None, bits])

    database = duckdb.connect()
    database.register("given", pa.table({name: column(name) for name in NAMES}))
    database.execute("SET enable_progress_bar = false; CREATE TABLE users AS FROM given")

    def run(sql: str, test: str, start: int) -> int:
        asked = sql.format(test.format(" OR ".join(window(start))))
        return database.execute(asked).fetchall()[0][0]

    tests = population.QUERIES | {"window": "(a OR d) AND b AND NOT e AND ({})"}
    forms = "SELECT count_if({}) FROM users", "SELECT count(*) FROM users WHERE {}"
    return _fastest({name: [partial(run, sql, tests[name]) for sql in forms] for name in tests})


def duck_words(users: int, file: str) -> Counter:
    """Bitmaps built by hand in a file: a row holds 64 users, and a column one word of each tag."""
    import duckdb

    database = duckdb.connect(file)
    database.register("given", pa.table({name: population.words(name, users) for name in NAMES}))
    database.execute("SET enable_progress_bar = false; SET force_compression = 'uncompressed'")
    database.execute("CREATE TABLE words AS FROM given; CHECKPOINT")
    words = {
        "simple": "a & b & (~c)",
        "window": "(a | d) & b & (~e) & ({})",
        "clustered": "k & a & (~m)",
    }

    def count(query: str, start: int) -> int:
        word = words[query].format(" | ".join(window(start)))
        return database.execute(f"SELECT sum(bit_count({word})) FROM words").fetchall()[0][0]

    return count


def postgres(users: int, url: str) -> Callable[[str], int]:
    """A membership table with its primary key on (tag, user), vacuumed and analysed."""
    import psycopg

    database = psycopg.connect(url, autocommit=True)
    database.execute("CREATE TABLE members (tag smallint NOT NULL, id int NOT NULL)")
    with database.cursor().copy("COPY members FROM STDIN") as copy:
        for tag, name in enumerate(NAMES[: NAMES.index(window(0)[-1]) + 1]):
            copy.write("".join(f"{tag}\t{id}\n" for id in population.ids(name, users).tolist()))
    database.execute("SET work_mem = '512MB'; SET maintenance_work_mem = '1GB'")
    database.execute("ALTER TABLE members ADD PRIMARY KEY (tag, id)")
    database.execute("VACUUM ANALYZE members")

    def has(*names: str) -> str:
        tags = ", ".join(str(NAMES.index(name)) for name in names)
        return f"EXISTS (SELECT FROM members o WHERE o.id = m.id AND o.tag IN ({tags}))"

    tests = {
        "simple": ("b", f"{has('a')} AND NOT {has('c')}"),
        "window": ("b", f"{has('a', 'd')} AND NOT {has('e')} AND {has(*window(0))}"),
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
        yield (
            lambda *asked: pool.submit(_count, *asked).result(),
            lambda: pool.submit(_peak).result(),
        )


def _load(peer: Callable[[], Counter]) -> None:
    global _counter
    _counter = peer()


def _count(query: str, start: int) -> int:
    return _counter(query, start)


def _peak() -> int:
    return harness.peak_memory(os.getpid())
