"""Finds and runs the real programs that some tests need, on loopback and in scratch folders."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from config import local_redis

CHROMIUM = ("chromium", "chromium-browser", "google-chrome")
LEFT_OUT = set()


def find(*names):
    debian_postgres = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    path = os.pathsep.join([*map(str, debian_postgres), os.environ.get("PATH", "")])
    return next(filter(None, (shutil.which(name, path=path) for name in names)), None)


def require(what, *names):
    """The program's path. Without it the test is left out, or fails under TEST_EVERYTHING=1."""
    if found := find(*names):
        return found
    if os.environ.get("TEST_EVERYTHING"):
        pytest.fail(f"{names[0]} is not installed")
    LEFT_OUT.add(f"{what} ({names[0]} is not installed)")
    return pytest.skip(f"{names[0]} is not installed")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=60):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if value := condition():
                return value
        time.sleep(0.05)
    raise TimeoutError(f"still waiting after {seconds} s")


def listening(port):
    with socket.create_connection(("127.0.0.1", port), timeout=1):
        return True


@contextlib.contextmanager
def redis_server(port=None):
    """Yields its URL."""
    program, port = require("real Redis", "redis-server"), port or free_port()
    arguments = [program, "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL) as server:
        try:
            wait_for(lambda: listening(port))
            yield f"redis://127.0.0.1:{port}"
        finally:
            server.kill()


@contextlib.contextmanager
def redis_cluster():
    """Yields its three processes, by port."""
    with local_redis.servers(require("Redis Cluster", "redis-server"), 3) as nodes:
        yield nodes


@contextlib.contextmanager
def postgres_server():
    """Yields the URL of its `postgres` database."""
    programs = Path(require("PostgreSQL", "initdb")).resolve().parent
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "bitsift", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        options = f"-p {port} -h 127.0.0.1 -k {folder} -c fsync=off"
        run("pg_ctl", "-w", "-l", f"{folder}/log", "-o", options, "start")
        try:
            yield f"postgres://bitsift@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "-m", "immediate", "stop")
