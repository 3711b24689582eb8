"""A 10-million-row file against DuckDB loading it, and how time grows with rows and text IDs."""

import json
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks import harness

ROWS = 10_000_000
USERS = 10_000_000
TAGS = 200

# Each side is a whole process that leaves a new database on disk.
_DUCKDB = """
import duckdb, sys
with duckdb.connect(sys.argv[1]) as db:
    db.execute("SET enable_progress_bar = false")
    db.execute("CREATE TABLE tags AS SELECT * FROM read_csv(?)", [sys.argv[2]])
    print(db.execute("SELECT count(*) FROM tags").fetchone()[0])
"""


def run() -> None:
    against_duckdb()
    integers = growth("integer IDs", _integers, at_most=12)
    uuids = growth("UUIDs", _uuids, at_most=15)
    harness.goal("import time with UUIDs, in imports with integers", uuids / integers, at_most=2.5)


def growth(what: str, make_ids: Callable[[int], pa.Array], at_most: int) -> float:
    """Users in no order, with a tag, a choice, a number and a date. Returns the larger time."""
    seconds, peak = [], 0
    for rows in (ROWS // 10, ROWS):
        with harness.installation() as site:
            file = site.folder / "users.csv"
            richest = _generate_users(file, make_ids(rows))
            start = time.perf_counter()
            output, peak = harness.run_measured(site, "import", file, "--json")
            seconds.append(time.perf_counter() - start)
            listed = site.run("export", "vip AND spend > 990", "--format", "txt").split()
        if (json.loads(output)["new_users"], sorted(listed)) != (rows, richest):
            raise AssertionError(f"The users imported with {what} are not the file's")
        print(f"  {rows:,} rows with {what}: {seconds[-1]:,.1f} s", flush=True)
    harness.goal(f"time for ten times the rows, {what}", seconds[1] / seconds[0], at_most=at_most)
    harness.goal(f"peak memory with {what}, MB", peak / 1e6, at_most=1000)
    return seconds[1]


def _integers(rows: int) -> pa.Array:
    return pa.array(np.random.default_rng(1).permutation(rows))


def _uuids(rows: int) -> pa.Array:
    letters = np.frombuffer(b"0123456789abcdef", np.uint8)
    text = letters[np.random.default_rng(1).integers(16, size=(rows, 36), dtype=np.uint8)]
    text[:, [8, 13, 18, 23]] = ord("-")
    ends = np.arange(rows + 1, dtype=np.int32) * 36
    return pa.StringArray.from_buffers(rows, pa.py_buffer(ends), pa.py_buffer(text))


def _generate_users(file: Path, ids: pa.Array) -> list[str]:
    """Returns the IDs of those who have the tag and have spent over 990, sorted."""
    random, rows = np.random.default_rng(2), len(ids)
    vip, cents = random.random(rows) < 0.3, random.integers(100_000, size=rows)
    table = {
        "user_id": ids,
        "vip": vip,
        "city": pa.array([f"city_{n}" for n in range(50)]).take(random.integers(50, size=rows)),
        "spend": pa.array([f"{n // 100}.{n % 100:02}" for n in range(100_000)]).take(cents),
        "signup": pa.array(random.integers(18_000, 20_000, rows, np.int32), pa.date32()),
    }
    pyarrow.csv.write_csv(pa.table(table), file, pyarrow.csv.WriteOptions(quoting_style="none"))
    return sorted(map(str, ids.filter(vip & (cents > 99_000)).to_pylist()))


def against_duckdb() -> None:
    with harness.installation() as site:
        file, database = site.folder / "tags.csv", site.folder / "tags.duckdb"
        expected = _generate(file)
        data, empty = site.folder / "data", site.folder / "empty"
        shutil.copytree(data, empty)
        peaks = []

        def bitsift() -> int:
            shutil.rmtree(data)
            shutil.copytree(empty, data)
            output, peak = harness.run_measured(site, "import", file, "--json")
            peaks.append(peak)
            return json.loads(output)["rows"]

        def duckdb() -> int:
            database.unlink(missing_ok=True)
            return int(subprocess.check_output([sys.executable, "-c", _DUCKDB, database, file]))

        seconds = harness.race({"Bitsift": bitsift, "DuckDB": duckdb}, rounds=3)
        counts = {query: int(site.run("count", query)) for query in expected}
    if counts != expected:
        raise AssertionError(f"Counted {counts}, and the file has {expected}")
    harness.goal("import time, in DuckDB loads", seconds["Bitsift"] / seconds["DuckDB"], at_most=3)
    harness.goal("peak memory, MB", max(peaks) / 1e6, at_most=1000)


def _generate(file: Path) -> dict[str, int]:
    """Rows in no order, with a few large tags and many small. Returns some true counts."""
    random = np.random.default_rng(0)
    weights = 1 / np.arange(1, TAGS + 1)
    users = random.integers(USERS, size=ROWS)
    tags = random.choice(TAGS, ROWS, p=weights / weights.sum())
    names = pa.array([f"tag_{number}" for number in range(TAGS)])
    with file.open("wb") as out:
        out.write(b"user_id,tag\n")
        options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
        pyarrow.csv.write_csv(pa.table({"user_id": users, "tag": names.take(tags)}), out, options)
    rows = {"ALL": users, **{f"tag_{n}": users[tags == n] for n in (0, TAGS - 1)}}
    return {query: int(np.count_nonzero(np.bincount(some))) for query, some in rows.items()}
