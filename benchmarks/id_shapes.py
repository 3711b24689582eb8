"""The same users under consecutive, UUID and scattered integer IDs, at 200,000 and 2 million."""

import json
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks import harness
from benchmarks.browser import Browser
from tests.site import Site

SIZES = (200_000, 2_000_000)
DAYS, ACTIVE, ERASED = 7, 0.05, 100
QUERY = "vip AND spend > 200 AND did(login, last 30 days) AND NOT plan = plan_0"
EXPORTED = ("vip", "city", "plan", "spend", "age", "signup")
CONSECUTIVE, UUIDS, SCATTERED = "consecutive", "UUIDs", "scattered"


class Users:
    """Ten attributes, two tags and a week of logins. Only the IDs differ between installations."""

    def __init__(self, size: int) -> None:
        random = np.random.default_rng(1)
        uuids = np.frombuffer(random.bytes(16 * size), "V16").tolist()
        self.ids = {
            CONSECUTIVE: pa.array(random.permutation(size)),
            UUIDS: pa.array(str(uuid.UUID(bytes=each)) for each in uuids),
            SCATTERED: pa.array(10**8 + random.choice(2**32 - 10**8, size, replace=False)),
        }
        choices = {"city": 50, "plan": 4, "device": 6, "channel": 12, "language": 20}
        codes = {name: random.integers(values, size=size) for name, values in choices.items()}
        vip, spend = random.random(size) < 0.3, random.integers(1000, size=size)
        today = (datetime.now(UTC) - datetime.fromtimestamp(0, UTC)).days
        self.columns = {
            "vip": vip,
            "paid": random.random(size) < 0.6,
            **{
                name: pa.array(f"{name}_{n}" for n in range(values)).take(codes[name])
                for name, values in choices.items()
            },
            "spend": spend,
            "age": random.integers(18, 90, size),
            "orders": random.integers(40, size=size),
            "signup": _dates(today - random.integers(2000, size=size)),
            "birthday": _dates(today - random.integers(7000, 30_000, size)),
        }
        ago, self.visitors = np.nonzero(random.random((DAYS, size), np.float32) < ACTIVE)
        self.days = _dates(today - 1 - ago)
        active = np.isin(np.arange(size), self.visitors)
        self.matching = int(np.count_nonzero(vip & (spend > 200) & active & (codes["plan"] != 0)))

    def write(self, shape: str, site: Site) -> None:
        ids, options = self.ids[shape], pyarrow.csv.WriteOptions(quoting_style="none")
        tables = {
            "users": {"user_id": ids, **self.columns},
            "logins": {"user_id": ids.take(self.visitors), "day": self.days},
            "erased": {"user_id": ids[:: len(ids) // ERASED]},
        }
        for name, table in tables.items():
            pyarrow.csv.write_csv(pa.table(table), site.folder / f"{name}.csv", options)

    def check_export(self, shape: str, site: Site) -> None:
        """Every cell is its user's, and integers ascend."""
        found = pyarrow.csv.read_csv(site.folder / "export.csv")
        columns = {name: self.columns[name] for name in EXPORTED}
        columns["vip"] = pa.array(["no", "yes"]).take(self.columns["vip"].astype(np.int8))
        expected = pa.table({"user_id": self.ids[shape], **columns}).sort_by("user_id")
        if not expected.equals(found.sort_by("user_id") if shape == UUIDS else found):
            raise AssertionError(f"The export is wrong, with {shape} IDs.")


def run() -> None:
    for size in SIZES:
        compare(size)


def compare(size: int) -> None:
    users = Users(size)
    with ExitStack() as stack:
        sites = {shape: stack.enter_context(harness.installation()) for shape in users.ids}
        for shape, site in sites.items():
            users.write(shape, site)
        _judge("import", size, _seconds_once(sites, partial(_import, size)), "s")
        _judge("database", size, {shape: _bytes(s) / 1e6 for shape, s in sites.items()}, "MB")
        _judge("export with six columns", size, _seconds_once(sites, _export), "s")
        for shape, site in sites.items():
            users.check_export(shape, site)
        with ExitStack() as servers:
            for site in sites.values():
                servers.enter_context(site.serving())
            _served(users, size, sites)
        _judge(f"erasure of {ERASED}", size, _seconds_once(sites, _erase), "s")
        if {int(site.run("count", "ALL")) for site in sites.values()} != {size - ERASED}:
            raise AssertionError("An erasure missed someone.")


def _served(users: Users, size: int, sites: Mapping[str, Site]) -> None:
    apis = {shape: harness.Client(site) for shape, site in sites.items()}

    def race(what: str, call_for: Callable[[str], Callable[[], Any]], rounds: int = 21) -> None:
        seconds = harness.race({f"{what}, {shape}": call_for(shape) for shape in sites}, rounds)
        _judge(what, size, dict(zip(sites, seconds.values(), strict=True)))

    if {api.count(QUERY) for api in apis.values()} != {users.matching}:
        raise AssertionError(f"A count is not {users.matching}.")
    race("count", lambda shape: partial(apis[shape].count, QUERY))
    before = QUERY.replace("NOT ", "")
    race("builder edit", lambda shape: Browser(sites[shape]).builder_edit(before, "negate:3:"))
    race("profile", lambda shape: partial(apis[shape], "POST", "/profile", {"query": QUERY}), 9)


def _import(size: int, site: Site) -> None:
    if json.loads(site.run("import", "users.csv", "--json"))["new_users"] != size:
        raise AssertionError("The import missed someone.")
    site.run("import", "logins.csv", "--event", "login")


def _export(site: Site) -> None:
    site.run("export", "ALL", "--output", "export.csv", *(f"--column={name}" for name in EXPORTED))


def _erase(site: Site) -> None:
    """The command compacts every database. The API would put that off for just the largest."""
    site.run("erase", "--file", "erased.csv")


def _bytes(site: Site) -> int:
    with site.database() as database:
        sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return database.execute(sql).fetchone()[0]


def _seconds_once(sites: Mapping[str, Site], work: Callable[[Site], None]) -> dict[str, float]:
    """For whole commands, which are too long to repeat."""
    seconds = {}
    for shape, site in sites.items():
        start = time.perf_counter()
        work(site)
        seconds[shape] = time.perf_counter() - start
    return seconds


def _judge(what: str, size: int, figures: Mapping[str, float], unit: str = "") -> None:
    if unit:
        for shape, figure in figures.items():
            print(f"  {what}, {shape}: {figure:,.1f} {unit}")
    ratio = figures[SCATTERED] / figures[UUIDS]
    harness.goal(f"{what} at {size:,} users, scattered over UUIDs", ratio, at_most=2)


def _dates(days: np.ndarray) -> pa.Array:
    return pa.array(days.astype(np.int32), pa.date32())
