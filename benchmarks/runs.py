"""A source of 10 million rows, and deliveries from 100 million users, beside doing each by hand."""

import itertools
import subprocess
import time
from pathlib import Path
from typing import Any

import numpy as np
import psycopg
from pyroaring import BitMap

from benchmarks import harness
from tests import programs, servers
from tests.site import Site

ROWS, USERS, ENTRANTS, ROUNDS = 10_000_000, 100_000_000, 1000, 7
_TABLE = f"""CREATE UNLOGGED TABLE users AS SELECT id, random() < 0.3 AS paid,
    'city ' || (random() * 200)::int AS city, round((random() * 500)::numeric, 2) AS spend,
    date '2020-01-01' + (random() * 1500)::int AS signup FROM generate_series(1, {ROWS}) id"""


def run() -> None:
    _source()
    with harness.installation() as site, servers.Receiver() as receiver:
        _give(site, "member", range(USERS))
        _give(site, "vip", range(0, USERS, 10))
        _give(site, "quiet", range(3, USERS, 50))
        with site.serving("--workers", "0"):
            api = harness.Client(site)
            api("PATCH", "/tags/quiet", {"suppress": True})
            receiver.secret = api("PUT", "/connections/hook", {"url": receiver.url})["secret"]
            _entrants(site, api, receiver)
            _sizes(site, api)


def _source() -> None:
    with programs.postgres_server() as url:
        with psycopg.connect(url, autocommit=True) as shop:
            shop.execute(_TABLE)
            shop.execute("VACUUM users")
        with harness.installation() as site:
            start, file = time.perf_counter(), site.folder / "users.csv"
            copy = f"\\copy users TO '{file}' CSV HEADER"
            subprocess.run([programs.require("psql", "psql"), url, "-qc", copy], check=True)
            copied = time.perf_counter() - start
            site.run("import", file)
            by_hand, expected = time.perf_counter() - start, _figures(site)
        with harness.installation() as site:
            site.run("connection", "shop", url)
            (body := site.folder / "source.json").write_text(
                '{"connection": "shop", "sql": "SELECT * FROM users"}'
            )
            site.run("source", "users", body)
            seconds, peak = _measured(site, "users")
            assert _figures(site) == expected
    print(f"  source: {seconds:,.1f} s. By hand: {by_hand:,.1f} s, of which COPY {copied:,.1f} s")
    harness.goal("a source, over COPY and an import", seconds / by_hand, at_most=2)
    harness.goal("its peak memory, MB", peak / 1e6, at_most=1000)


def _figures(site: Site) -> str:
    return site.run("count", 'paid AND spend > 99.5 AND signup < 2022-01-01 AND city != "city 1"')


def _measured(site: Site, name: str) -> tuple[float, int]:
    start = time.perf_counter()
    peak = harness.run_measured(site, "run", name)[1]
    return time.perf_counter() - start, peak


def _give(site: Site, tag: str, users: range) -> None:
    (path := site.folder / "users.roaring").write_bytes(BitMap(users).serialize())
    site.run("import", path, "--tag", tag)


def _entrants(site: Site, api: harness.Client, receiver: Any) -> None:
    """Both are whole commands. Each round's entrants are scattered over all the users."""
    api("PUT", "/segments/vip", {"query": "vip"})
    body = {"segment": "vip", "connection": "hook", "send": "entered", "backfill": False}
    api("PUT", "/deliveries/welcome", body)
    site.run("run", "welcome")
    site.run("export", "segment(vip)", "--output", site.folder / "all.roaring")
    drawn = np.random.default_rng(0).choice(USERS // 10, ROUNDS * ENTRANTS, replace=False)
    ours, theirs, file = [], [], Path(site.folder, "entrants.txt")
    for users in (10 * drawn + 1).reshape(ROUNDS, -1).tolist():
        api("POST", "/tags/vip/members", {"add": users})
        marks = [time.perf_counter()]
        site.run("run", "welcome")
        marks.append(time.perf_counter())
        site.run("export", "segment(vip)", "--only", "entered", "--output", file)
        api("POST", "/events/sent", {"events": [{"user": u} for u in file.read_text().split()]})
        marks.append(time.perf_counter())
        assert receiver.users()[-ENTRANTS:] == file.read_text().split()
        for times, (start, end) in zip((ours, theirs), itertools.pairwise(marks), strict=True):
            times.append(end - start)
    one, other = np.median(ours), np.median(theirs)
    print(f"  {ENTRANTS:,} entrants: {one:.2f} s, and {other:.2f} s to export them and post events")
    harness.goal("a delivery, over that", one / other, at_most=2)


def _sizes(site: Site, api: harness.Client) -> None:
    site.run("connection", "drop", (site.folder / "out").as_uri())
    for connection, sizes in (("hook", (50_000, 500_000)), ("drop", (2_000_000, 20_000_000))):
        peaks = []
        for size in sizes:
            _give(site, name := f"{connection}{size}", range(0, USERS, USERS // size))
            api("PUT", f"/segments/{name}", {"query": name})
            api(
                "PUT",
                f"/deliveries/{name}",
                {"segment": name, "connection": connection, "send": "all"},
            )
            seconds, peak = _measured(site, name)
            assert api("GET", f"/deliveries/{name}")["last_run"]["sent"] == size
            print(f"  {size:,} users to {connection}: {seconds:,.1f} s, {peak / 1e6:,.0f} MB")
            peaks.append(peak)
        harness.goal(
            f"memory for ten times the users, to {connection}", peaks[1] / peaks[0], at_most=1.5
        )
