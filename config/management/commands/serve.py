"""Runs the web server, with job workers and any further web processes beside it."""

import logging
import os
import signal
import socket
import subprocess
import sys
import threading
from argparse import SUPPRESS, ArgumentParser
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

from django.conf import settings
from django.db import connection
from django.utils.translation import gettext as _

from accounts import staff
from accounts.models import Account
from accounts.roles import Role
from config.local_redis import private_redis
from config.server import web_server
from core.commands import BitsiftCommand, end_with_parent
from core.environment import BASE_DIR
from core.errors import Refusal

logger = logging.getLogger(__name__)


def serve(host: str, port: int, say: Callable[[str], None], processes: int, workers: int) -> None:
    if processes < 1 or workers < 0 or (processes > 1 and os.name != "posix"):
        raise Refusal(_("Ask for 0 or more workers and 1 or more processes, on Windows just 1."))
    try:
        family = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)[0][0]
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, ValueError, OverflowError) as error:
        raise Refusal(
            _("Cannot listen on %(host)s:%(port)s (%(error)s). Choose another --host or --port.")
            % {"host": host, "port": port, "error": error}
        ) from error
    server = web_server(listener, host, processes)

    say(_("Bitsift is running at %s (Ctrl-C stops it)") % f"http://{host}:{port}/")
    if settings.BITSIFT_PUBLIC_URL:
        say(_("Open it through its proxy, at %s/") % settings.BITSIFT_PUBLIC_URL)
    if not Account.objects.filter(role=Role.ADMIN, issuer="").exists():
        names = ("admin", *(f"admin{n}" for n in range(2, Account.objects.count() + 2)))
        name = next(name for name in names if not Account.objects.named(name))
        account = {"name": name, "password": staff.create(name, Role.ADMIN)}
        say(_("\n  Sign in as:  %(name)s\n  Password:    %(password)s\n") % account)
        say(_("It is shown once. For a new one: `make password` or `bitsift reset-password`."))
    connection.close()

    sharing = ["serve", "--host", host, "--processes", str(processes)]
    sharing += ["--listener", str(listener.fileno())]
    children = [Child(["worker", "--attached"]) for _worker in range(workers)]
    children += [Child(sharing, [listener.fileno()]) for _process in range(processes - 1)]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        server.run()  # Returns on Ctrl-C.
    finally:
        for child in children:
            child.stop()


class Child:
    """A command kept running in a process of its own: a busy Python thread would slow counts."""

    def __init__(self, arguments: list[str], inherits: Sequence[int] = ()) -> None:
        self._arguments, self._inherits = arguments, inherits
        self._stopping = threading.Event()
        self._process = self._spawn()
        threading.Thread(target=self._keep_alive, daemon=True).start()

    def stop(self) -> None:
        """A job cut short changes nothing, and is run again after the next start."""
        self._stopping.set()
        self._process.kill()
        self._process.wait()

    def _spawn(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            # -P, or a `config` in the user's current folder would be taken for ours.
            [sys.executable, "-P", "-m", "config", *self._arguments],
            # Django has put its own zone in TZ, which the child would take for the machine's.
            env=os.environ | {"PYTHONPATH": str(BASE_DIR), "TZ": settings.MACHINE_TIME_ZONE},
            stdin=subprocess.PIPE,
            pass_fds=self._inherits,
        )

    def _keep_alive(self) -> None:
        while not self._stopping.wait(2):
            if (code := self._process.poll()) is not None:
                logger.error("%s ended (%s); starting another", self._arguments[0], code)
                self._process = self._spawn()


class Command(BitsiftCommand):
    help = "Run the web server and the job worker."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", default=8000, type=int)
        parser.add_argument("--processes", default=1, type=int, help="web processes on this port")
        parser.add_argument("--workers", default=1, type=int, help="jobs that run at once")
        for flag, nodes, says in (
            ("--local-redis", 1, "start a private redis-server and use it"),
            ("--local-cluster", 3, "start a private Redis Cluster of three and use it"),
        ):
            parser.add_argument(flag, dest="nodes", action="store_const", const=nodes, help=says)
        parser.add_argument("--listener", type=int, help=SUPPRESS)

    def handle(self, *, host: str, port: int, nodes: int | None, **options: Any) -> None:
        if options["listener"]:
            end_with_parent()
            web_server(socket.socket(fileno=options["listener"]), host, options["processes"]).run()
            return
        with private_redis(nodes) if nodes else nullcontext():
            serve(host, port, self.note, options["processes"], options["workers"])
