"""Runs the benchmarks: every module here that has a `run`, or those named as arguments."""

import importlib
import os
import pkgutil
import platform
import sys

import benchmarks
from benchmarks import harness


def main() -> None:
    names = [m.name for m in pkgutil.iter_modules(benchmarks.__path__) if m.name != "__main__"]
    modules = {name: importlib.import_module(f"benchmarks.{name}") for name in names}
    known = {name: module for name, module in modules.items() if hasattr(module, "run")}
    if set(sys.argv[1:]) - known.keys():
        sys.exit(f"Choose among: {', '.join(known)}")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    for name in sys.argv[1:] or known:
        print(f"\n== {name}: {known[name].__doc__}", flush=True)
        known[name].run()
    if harness.missed:
        sys.exit(f"\nGoals missed: {len(harness.missed)}")


if __name__ == "__main__":
    main()
