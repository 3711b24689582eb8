"""Finds and runs the real programs that some tests need, on loopback and in scratch folders."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from config import local_redis

# The headless shell is Chromium without the window around the page, and takes half the time.
CHROMIUM = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
QUICK = bool(os.environ.get("TEST_QUICK"))
LEFT_OUT = "Left out: "  # A skip whose reason begins so is counted at the end of the run.


def find(*names):
    debian_postgres = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    path = os.pathsep.join([*map(str, debian_postgres), os.environ.get("PATH", ""), "/usr/sbin"])
    return next(filter(None, (shutil.which(name, path=path) for name in names)), None)


def leave_out_if_quick(what):
    if QUICK:
        pytest.skip(f"{LEFT_OUT}{what} (the quick form)")


def require(what, *names):
    """The program's path. Without it the test is left out, or fails under TEST_EVERYTHING=1."""
    leave_out_if_quick(what)
    if found := find(*names):
        return found
    if os.environ.get("TEST_EVERYTHING"):
        pytest.fail(f"{names[0]} is not installed")
    return pytest.skip(f"{LEFT_OUT}{what} ({names[0]} is not installed)")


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


class Postgres:
    def __init__(self, folder):
        self._programs, self._folder = (
            Path(require("PostgreSQL", "initdb")).resolve().parent,
            folder,
        )
        self.user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
        self._port = free_port()
        self.url = f"postgres://bitsift@127.0.0.1:{self._port}/postgres"
        if self.user:
            shutil.chown(folder, self.user)
        self._run(
            "initdb", "-U", "bitsift", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"
        )

    def start(self):
        options = f"-p {self._port} -h 127.0.0.1 -k {self._folder} -c fsync=off"
        self._run("pg_ctl", "-w", "-l", f"{self._folder}/log", "-o", options, "start")

    def crash(self):
        self._run("pg_ctl", "-m", "immediate", "stop")

    def children(self):
        """The process IDs of its sessions and writers."""
        parent = Path(self._folder, "data/postmaster.pid").read_text().split()[0]
        found = subprocess.run(["pgrep", "-P", parent], capture_output=True, check=True)
        return list(map(int, found.stdout.split()))

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", f"{self._folder}/data", *arguments]
        subprocess.run(
            command, user=self.user, cwd=self._folder, check=True, stdout=subprocess.DEVNULL
        )


@contextlib.contextmanager
def postgres():
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(folder)
        server.start()
        try:
            yield server
        finally:
            server.crash()


@contextlib.contextmanager
def pgbouncer(server):
    """Yields the URL of that PostgreSQL behind a pool in transaction mode.

    Consecutive transactions get different sessions, each wiped, so nothing can rest on one.
    """
    program, port = require("PgBouncer", "pgbouncer"), free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        (settings := Path(folder, "pgbouncer.ini")).write_text(
            "[databases]\n"
            f"postgres = host=127.0.0.1 port={urlsplit(server.url).port} user=bitsift\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\n"
            "server_round_robin = 1\nserver_reset_query_always = 1\n"
        )
        with subprocess.Popen([program, "-q", settings], user=server.user) as pool:
            try:
                wait_for(lambda: listening(port))
                yield f"postgres://bitsift@127.0.0.1:{port}/postgres"
            finally:
                pool.kill()


@contextlib.contextmanager
def postgres_server():
    """Yields the URL of its `postgres` database."""
    with postgres() as server:
        yield server.url
