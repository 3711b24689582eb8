"""Exporting 10 million of 100 million users as CSV, against pyarrow writing the same column."""

import filecmp
import io
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from benchmarks import harness, population
from benchmarks.population import USERS


def run() -> None:
    with harness.installation() as site:
        harness.inside(site, population.seed, USERS)
        ours, theirs = harness.inside(site, _race, site.folder)
        harness.goal("export over pyarrow's writing", ours / theirs, at_most=3)
        command = ("--output", site.folder / "users.csv")
        few, all_ = (harness.run_measured(site, "export", q, *command)[1] for q in ("c", "ALL"))
    print(f"  peak memory of the command: {few / 1e6:,.0f} MB, and {all_ / 1e6:,.0f} MB for all")
    harness.goal("memory for ten times the audience", all_ / few, at_most=1.25)


def _race(folder: Path) -> list[float]:
    """In one process, so that neither side's start counts."""
    from django.core.management import call_command

    table = pa.table({"user_id": population.ids("c", USERS)})
    ours, theirs = folder / "ours.csv", folder / "theirs.csv"
    options = pyarrow.csv.WriteOptions(quoting_header="none")
    seconds = harness.race(
        {
            "Bitsift": lambda: call_command("export", "c", output=ours, stderr=io.StringIO()),
            "pyarrow": lambda: pyarrow.csv.write_csv(table, theirs, options),
        },
        rounds=7,
    )
    if not filecmp.cmp(ours, theirs, shallow=False):
        raise AssertionError("The files differ.")
    return list(seconds.values())
