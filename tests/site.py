"""A whole installation in real processes, driven as a user would drive it."""

import contextlib
import functools
import json
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

from tests.programs import free_port, leave_out_if_quick, wait_for

ROOT = Path(__file__).parent.parent
MANAGE = [sys.executable, str(ROOT / "manage.py")]
COMMAND = [os.environ["TEST_COMMAND"]] if "TEST_COMMAND" in os.environ else MANAGE
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def dying_command(preparation):
    """The command, after some code that arranges for `die` to be called: a real `kill -9`."""
    script = f"""
import django, os, runpy, signal
os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
django.setup()
die = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)
{preparation}
runpy.run_path({MANAGE[1]!r}, run_name="__main__")
"""
    return [sys.executable, "-c", f"import sys; sys.path[0] = {str(ROOT)!r}{script}"]


def _heed_ctrl_c():
    """A suite that runs as a background job ignores that signal, and so would its children."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@functools.cache
def _template():
    scratch = tempfile.TemporaryDirectory(prefix="bitsift-template-")  # Removed at exit.
    site = Site(scratch.name)
    site.token = site.run("token", "test", "--role", "admin")
    return site, scratch


class Site:
    patience = None  # Seconds after which a command has hung. The benchmarks' take minutes.

    def __init__(self, folder, command=COMMAND, **environment):
        leave_out_if_quick("commands and servers in real processes")
        self.folder, self.command = Path(folder), command
        # Without cached bytecode, every command would compile the product again.
        unset = ("BITSIFT_", "DATABASE_URL", "REDIS_URL", "DJANGO_", "PYTHONDONTWRITEBYTECODE")
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith(unset)}
        self.environment |= {"BITSIFT_DATA": str(self.folder / "data"), **environment}
        self.log = self.folder / f"server-{id(self)}.log"
        self.token = None

    def migrated(self):
        """Copies in an empty SQLite database with a token, for a test that is not about those."""
        template, _scratch = _template()
        data = Path(self.environment["BITSIFT_DATA"])
        shutil.copytree(template.folder / "data", data, ignore=shutil.ignore_patterns("secret-*"))
        self.token = template.token
        return self

    def attempt(self, *arguments):
        return subprocess.run(
            [*self.command, *map(str, arguments)],
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            encoding="utf-8",
            timeout=self.patience,
        )

    def run(self, *arguments):
        done = self.attempt(*arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    @contextlib.contextmanager
    def serving(self, *flags):
        """Sets `url`, `server` and, on a first start, `password`."""
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        command = [*self.command, "serve", "--port", str(port), *flags]
        self.log.write_text("")
        with (
            self.log.open("a") as log,
            subprocess.Popen(
                command, cwd=self.folder, env=self.environment, stderr=log, preexec_fn=_heed_ctrl_c
            ) as server,
        ):
            self.server = server
            try:
                wait_for(lambda: server.poll() is not None or self.get("/healthz"))
                assert server.poll() is None, self.log.read_text()
                if shown := re.search(r"Password: +(\S+)", self.log.read_text()):
                    self.password = shown[1]
                yield self
            finally:
                server.send_signal(signal.SIGTERM)

    def database(self):
        """A connection to its SQLite file, for a `with`."""
        opened = sqlite3.connect(self.folder / "data/bitsift.sqlite3", 60, isolation_level=None)
        opened.execute("PRAGMA wal_autocheckpoint = 0")  # The product's writers see to that.
        return contextlib.closing(opened)

    def get(self, path):
        with DIRECT.open(self.url + path, timeout=30) as response:
            return response.read()

    def api(self, method, route, body=None):
        data = None if body is None else json.dumps(body).encode()
        return self._ask(method, route, data, "application/json")

    def count(self, query):
        return self.api("POST", "/count", {"query": query})["count"]

    def members(self, query):
        """As in an export, without the suppressed."""
        return self.api("POST", "/members", {"query": query})["ids"]

    def upload(self, content):
        part = f'Content-Disposition: form-data; name="file"; filename="a.csv"\r\n\r\n{content}'
        data = f"--edge\r\n{part}\r\n--edge--\r\n".encode()
        return self._ask("POST", "/imports", data, "multipart/form-data; boundary=edge")

    def _ask(self, method, route, data, kind):
        self.token = self.token or self.run("token", "test", "--role", "admin")
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": kind}
        request = urllib.request.Request(f"{self.url}/api/v1{route}", data, headers, method=method)
        with DIRECT.open(request, timeout=120) as response:
            return json.load(response)
