"""A billion users against 100 million, on the embedded engine and on a Cluster of three."""

from contextlib import ExitStack
from functools import partial

import redis

from benchmarks import harness, population
from benchmarks.population import QUERIES, USERS
from tests.programs import redis_cluster
from tests.site import Site

ASKED = ("simple", "window")
CACHE_MB, SMALL_CACHE_MB = 2560, 128
BESIDES_CACHE_MB = 400  # What docs/reference/performance.md allows a web process besides its cache.


def run() -> None:
    with ExitStack() as stack:
        sites = {n: stack.enter_context(harness.installation()) for n in (USERS, 10 * USERS)}
        for users, site in sites.items():
            harness.inside(site, population.seed, users)
        truths = {(q, users): population.truth(q, users) for q in ASKED for users in sites}
        _compare("embedded", sites, truths, CACHE_MB)
        _compare("streamed", {10 * USERS: sites[10 * USERS]}, truths, SMALL_CACHE_MB)
        with redis_cluster() as nodes:
            _compare("Cluster", sites, truths, SMALL_CACHE_MB, f"redis://127.0.0.1:{min(nodes)}")
            used = [redis.Redis(port=port).info("memory")["used_memory"] / 1e6 for port in nodes]
        print(f"  the nodes hold, MB: {', '.join(f'{megabytes:,.0f}' for megabytes in used)}")
        harness.goal("fullest node over the emptiest", max(used) / min(used), at_most=1.25)


def _compare(
    what: str, sites: dict[int, Site], truths: dict[tuple[str, int], int], cache: int, url: str = ""
) -> None:
    with ExitStack() as stack:
        settings = {"BITSIFT_TIME_ZONE": "UTC", "BITSIFT_CACHE_MB": str(cache), "REDIS_URL": url}
        serving = {
            n: stack.enter_context(Site(s.folder, **settings).serving()) for n, s in sites.items()
        }
        apis = {users: harness.Client(site) for users, site in serving.items()}

        def count(query: str, users: int) -> None:
            if (found := apis[users].count(QUERIES[query])) != truths[query, users]:
                raise AssertionError(f"{query}: {found:,}, not {truths[query, users]:,}")

        for query in ASKED:
            asked = {f"{what}, {query}, {n:,} users": partial(count, query, n) for n in sites}
            *fewer, most = harness.race(asked, rounds=11 if len(sites) > 1 else 3).values()
            if fewer:
                harness.goal(
                    f"{what}, {query}, time for ten times the users", most / fewer[0], at_most=12
                )
        peak = harness.peak_memory(serving[10 * USERS].server.pid) / 2**20
        harness.goal(f"{what}, peak memory, MB", peak, at_most=cache + BESIDES_CACHE_MB)
