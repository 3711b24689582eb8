"""What every benchmark uses: a scratch installation, timing, and a verdict on each goal."""

import http.client
import importlib.metadata
import json
import multiprocessing
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import django

from tests.site import Site

missed: list[str] = []
SILENT: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


@contextmanager
def installation(**environment: str) -> Iterator[Site]:
    with tempfile.TemporaryDirectory(prefix="bitsift-bench-") as folder:
        site = Site(folder, BITSIFT_TIME_ZONE="UTC", **environment)
        site.run("count", "ALL")
        yield site


def inside(site: Site, function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a module's function in a process set up for this installation, to seed or inspect it."""
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, _set_up, (site.environment,)) as pool:
        return pool.submit(function, *arguments).result()


def _set_up(environment: dict[str, str]) -> None:
    os.environ.clear()
    os.environ.update(environment, DJANGO_SETTINGS_MODULE="config.settings")
    django.setup()


class Client:
    """The HTTP API over one kept connection, as an application would use it."""

    def __init__(self, site: Site) -> None:
        token = site.run("token", "bench", "--role", "admin")
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._connection = http.client.HTTPConnection(site.url.removeprefix("http://"))

    def __call__(self, method: str, route: str, body: Any = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        self._connection.request(method, f"/api/v1{route}", data, self._headers)
        response = self._connection.getresponse()
        answer = json.load(response)
        if response.status != 200:
            raise RuntimeError(answer)
        return answer

    def count(self, query: str) -> int:
        return self("POST", "/count", {"query": query})["count"]


def race(
    contenders: Mapping[str, Callable[[], Any]],
    rounds: int = 21,
    *,
    agree: bool = True,
    burst: int = 0,
) -> dict[str, float]:
    """Median seconds of each, taking turns after one warm-up. Their answers must `agree`.

    With `burst`, a turn is so many calls after an untimed one, which refills the processor's cache.
    """
    answers = {name: [call()] for name, call in contenders.items()}
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, call in contenders.items():
            for turn in range(burst + 1):
                start = time.perf_counter()
                answer = call()
                if turn or not burst:
                    times[name].append(time.perf_counter() - start)
                if agree:
                    answers[name].append(answer)
    if agree and any(answer != next(iter(answers.values())) for answer in answers.values()):
        raise AssertionError(f"The answers differ: {answers}")
    for name, seconds in times.items():
        low, middle, high = (1000 * f(seconds) for f in (min, statistics.median, max))
        print(f"  {name}: {middle:,.1f} ms ({low:,.1f} to {high:,.1f})", flush=True)
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def run_measured(site: Site, *arguments: object) -> tuple[str, int]:
    """A command's output, and its peak memory in bytes."""
    # A child starts with its parent's peak, so a small process stands between.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        " print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", measure, *site.command, *map(str, arguments)]
    done = subprocess.run(command, env=site.environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    output, _, peak = done.stdout.rstrip().rpartition("\n")
    return output, int(peak) * (1 if sys.platform == "darwin" else 1024)


def peak_memory(process: int) -> int:
    """In bytes, of a running process. Linux only."""
    status = Path(f"/proc/{process}/status").read_text()
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status)[0])


def versions(*packages: str) -> str:
    return ", ".join(f"{package} {importlib.metadata.version(package)}" for package in packages)


def goal(
    what: str, value: float, *, at_least: float | None = None, at_most: float | None = None
) -> None:
    met = (at_least is None or value >= at_least) and (at_most is None or value <= at_most)
    wanted = f"at least {at_least:,g}" if at_most is None else f"at most {at_most:,g}"
    print(f"{'ok    ' if met else 'MISSED'} {what}: {value:,.2f} (goal: {wanted})", flush=True)
    if not met:
        missed.append(what)
