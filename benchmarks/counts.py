"""Counts over 100 million users through the API, against Redis, ClickHouse, DuckDB and numpy."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import cycle

import redis

from benchmarks import harness, peers, population
from benchmarks.population import QUERIES, STARTS, USERS
from tests.programs import redis_server
from tests.site import Site

EMBEDDED, ON_REDIS = "API, embedded engine", "API, Redis engine"
KEYS, CLICKHOUSE, DUCKDB = "Redis, one key per tag", "ClickHouse", "DuckDB"
FLOOR, FLEETING = "numpy words in process", "ClickHouse, Memory table"
PACKED = "DuckDB, 64 users packed into a row"
GOALS = {"simple": 5, "window": 4}


def run() -> None:
    with ExitStack() as stack:
        url, site = stack.enter_context(redis_server()), stack.enter_context(harness.installation())
        harness.inside(site, population.seed, USERS)
        server = redis.Redis.from_url(url)
        version = server.info("server")["redis_version"]
        print(f"  Redis {version}, {harness.versions('chdb', 'duckdb')}")
        counters, peaks = {}, {}
        on_redis = Site(site.folder, BITSIFT_TIME_ZONE="UTC", REDIS_URL=url)
        for name, each in {EMBEDDED: site, ON_REDIS: on_redis}.items():
            api = harness.Client(stack.enter_context(each.serving()))
            counters[name] = lambda *asked, api=api: api.count(population.query(*asked))
            peaks[name] = partial(harness.peak_memory, each.server.pid)
        counters[KEYS] = peers.redis_keys(USERS, url)
        peaks["Redis server, for both"] = lambda: server.info("memory")["used_memory_peak"]
        apart = {
            CLICKHOUSE: (peers.clickhouse, USERS, str(site.folder / "disk"), False),
            FLEETING: (peers.clickhouse, USERS, str(site.folder / "memory"), True),
            DUCKDB: (peers.duck, USERS),
            PACKED: (peers.duck_words, USERS, str(site.folder / "words.duckdb")),
            FLOOR: (peers.plain_words, USERS),
        }
        for name, peer in apart.items():
            counters[name], peaks[name] = stack.enter_context(peers.apart(*peer))

        for query in QUERIES:
            print(f"  -- {query}: {QUERIES[query]}")
            contenders = {name: _moving(counter, query) for name, counter in counters.items()}
            seconds = harness.race(contenders, rounds=7, burst=3)
            fastest = min((KEYS, CLICKHOUSE, DUCKDB), key=seconds.__getitem__)
            holds = [_longest_call(server, contenders[name]) for name in (ON_REDIS, KEYS)]
            print(f"  longest call in Redis: {holds[0]:.2f} ms, and the peer's {holds[1]:.2f} ms")
            embedded, by_redis = (
                seconds[fastest] / seconds[EMBEDDED],
                seconds[KEYS] / seconds[ON_REDIS],
            )
            for name in (KEYS, CLICKHOUSE, DUCKDB, FLEETING, PACKED):
                print(
                    f"  embedded, times as fast as {name}: {seconds[name] / seconds[EMBEDDED]:.2f}"
                )
            if query not in GOALS:
                continue
            harness.goal(
                f"{query}, embedded, times as fast as {fastest}", embedded, at_least=GOALS[query]
            )
            harness.goal(f"{query}, Redis engine, times as fast as {KEYS}", by_redis, at_least=1.5)
            harness.goal(f"{query}, longest call over the peer's", holds[0] / holds[1], at_most=1)
        for name, peak in peaks.items():
            print(f"  peak memory, loading included, {name}: {peak() / 1e6:,.0f} MB")


def _moving(counter: peers.Counter, query: str) -> Callable[[], int]:
    """Each call's window starts a day later than the last one's. Each has been asked once."""
    starts = range(STARTS if query == "window" else 1)
    for start in starts:
        counter(query, start)
    turns = cycle(starts)
    return lambda: counter(query, next(turns))


def _longest_call(server: redis.Redis, count: Callable[[], int]) -> float:
    """In milliseconds. It also fails if the engine fell back, which it does in silence."""
    server.config_set("slowlog-max-len", 100_000, "slowlog-log-slower-than", 0)
    server.slowlog_reset()
    count()
    server.config_set("slowlog-log-slower-than", -1)
    calls = server.slowlog_get(-1)
    return max(c["duration"] for c in calls if c["command"].startswith((b"EVAL", b"BIT"))) / 1000
