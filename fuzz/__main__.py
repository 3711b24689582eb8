"""`make fuzz`: fails if any input ends in something other than an answer or a refusal."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tests.site import Site

# Runs in the short form and in the long one. For the API, a run is one request to each route.
RUNS = {
    "query": (8_000, 100_000),
    "csv": (400, 4_000),
    "aligned": (300, 3_000),
    "list": (300, 2_000),
    "int64-json": (500, 5_000),
    "json": (200, 2_000),
    "jsonl": (200, 4_000),
    "parquet": (200, 4_000),
    "zip": (100, 2_000),
    "roaring": (500, 5_000),
    "redis-bitmap": (200, 1_000),
    "workbook": (60, 600),
    "backup": (1_000, 10_000),
    "tracking": (500, 8_000),
    "schedule": (500, 20_000),
    "connection": (300, 10_000),
    "column": (500, 20_000),
    "api": (15, 100),
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="make fuzz ARGS=", description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"default: all of {', '.join(RUNS)}")
    parser.add_argument("--short", action="store_true", help="the few runs that CI makes")
    parser.add_argument("--seed", type=int, default=1, help="from 1; another tries other inputs")
    asked = parser.parse_args()
    if unknown := set(asked.targets) - set(RUNS):
        parser.error(f"there is no target {min(unknown)}")
    names = asked.targets or list(RUNS)
    runs = [RUNS[name][0 if asked.short else 1] for name in names]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = list(pool.map(partial(_run, seed=asked.seed), names, runs))
    return 0 if all(passed) else 1


def _run(name: str, runs: int, seed: int) -> bool:
    """Each in a process of its own, since libFuzzer ends the one it runs in."""
    module, began = "fuzz.api" if name == "api" else "fuzz.guided", time.monotonic()
    with tempfile.TemporaryDirectory(prefix="bitsift-fuzz-") as folder:
        fixed = {"BITSIFT_TIME_ZONE": "UTC", "PYTHONHASHSEED": "0", "TMPDIR": folder}
        environment = Site(folder, **fixed).environment
        environment["DJANGO_SETTINGS_MODULE"] = "config.settings"
        environment["PYTHONPATH"] = os.fspath(Path(__file__).parent.parent)
        done = subprocess.run(
            [sys.executable, "-m", module, name, str(runs), str(seed)],
            cwd=folder,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )
    lines = [line for line in done.stdout.splitlines() if not line.startswith(("INFO:", "#"))]
    if done.returncode:
        print(*lines[-80:], f"{name}: FAILED", sep="\n", flush=True)
    else:
        summary = next(line for line in reversed(lines) if line.startswith("Done"))
        print(f"{name}: {summary.split(' in ')[0]} in {time.monotonic() - began:.0f} s", flush=True)
    return not done.returncode


sys.exit(main())
