"""A 10-million-row user_id,tag file, against DuckDB loading it into a table."""

import json
import shutil
import subprocess
import sys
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
    harness.goal("import time, in DuckDB loads", seconds["Bitsift"] / seconds["DuckDB"], at_most=5)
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
