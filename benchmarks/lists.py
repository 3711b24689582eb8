"""Counting the distinct among 50 million eight-digit numbers, against sort -u."""

import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks import harness

ROWS = 50_000_000
_PIECE = 1_000_000


def run() -> None:
    with harness.installation() as site:
        file = site.folder / "numbers.txt"
        _generate(file)
        peaks = []

        def bitsift() -> int:
            output, peak = harness.run_measured(site, "ids", file, "--count")
            peaks.append(peak)
            return int(output)

        def sort() -> int:
            script = 'LC_ALL=C sort -u -T "$1" "$2" | wc -l'
            return int(subprocess.check_output(["sh", "-c", script, "sh", site.folder, file]))

        seconds = harness.race({"Bitsift": bitsift, "sort -u": sort}, rounds=1)
    harness.goal("times as fast as sort -u", seconds["sort -u"] / seconds["Bitsift"], at_least=5)
    harness.goal("peak memory, MB", max(peaks) / 1e6, at_most=400)


def _generate(file: Path) -> None:
    random = np.random.default_rng(0)
    options = pyarrow.csv.WriteOptions(include_header=False)
    with file.open("wb") as out:
        for _ in range(ROWS // _PIECE):
            numbers = random.integers(10**7, 10**8, size=_PIECE)
            pyarrow.csv.write_csv(pa.table({"id": numbers}), out, options)
