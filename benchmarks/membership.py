"""Counts over 10 million users through the API, against a membership table in PostgreSQL."""

from functools import partial

from benchmarks import harness, peers, population
from tests.programs import postgres_server

USERS = 10_000_000


def run() -> None:
    with postgres_server() as url, harness.installation() as site:
        harness.inside(site, population.seed, USERS)
        peer = peers.postgres(USERS, url)
        with site.serving():
            api = harness.Client(site)
            for name, query in population.QUERIES.items():
                print(f"  -- {name}")
                contenders = {"API": partial(api.count, query), "PostgreSQL": partial(peer, name)}
                ours, theirs = harness.race(contenders, rounds=3).values()
                harness.goal(f"{name}, times as fast as PostgreSQL", theirs / ours, at_least=3)
