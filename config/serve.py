"""Runs the web server, with the job worker beside it."""

import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import connection
from django.utils.translation import gettext as _
from waitress.server import create_server

from config.accounts import staff
from config.accounts.models import Account
from config.accounts.roles import Role
from config.environment import BASE_DIR
from config.errors import Refusal

logger = logging.getLogger(__name__)


def serve(host: str, port: int, say: Callable[[str], None]) -> None:
    if len(settings.ALLOWED_HOSTS) == len(settings.LOOPBACK_HOSTS):
        # Someone who opens the server to the network reaches it by a name we cannot know.
        settings.ALLOWED_HOSTS.append("*" if host in ("0.0.0.0", "::") else host)
    try:
        server = create_server(
            get_wsgi_application(),
            host=host,
            port=port,
            threads=8,
            connection_limit=1000,
            asyncore_use_poll=True,
            max_request_body_size=settings.BITSIFT_MAX_UPLOAD_BYTES,
            max_request_header_size=2 << 20,  # The URL holds the query.
            ident="Bitsift",
        )
    except (OSError, ValueError, OverflowError) as error:
        raise Refusal(
            _("Cannot listen on %(host)s:%(port)s (%(error)s). Choose another --host or --port.")
            % {"host": host, "port": port, "error": error}
        ) from error

    say(_("Bitsift is running at %s (Ctrl-C stops it)") % f"http://{host}:{port}/")
    if not Account.objects.filter(role=Role.ADMIN).exists():
        say(_("\n  Sign in as:  admin\n  Password:    %s\n") % staff.create("admin", Role.ADMIN))
        say(_("This password is shown once. `bitsift reset-password` makes a new one."))
    connection.close()

    worker = Worker()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        server.run()  # Returns on Ctrl-C.
    finally:
        worker.stop()


class Worker:
    """A process of its own, because a busy Python thread would slow every count."""

    def __init__(self) -> None:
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
            [sys.executable, "-P", "-m", "config", "worker", "--attached"],
            env=os.environ | {"PYTHONPATH": str(BASE_DIR)},
            stdin=subprocess.PIPE,
            start_new_session=True,
        )

    def _keep_alive(self) -> None:
        while not self._stopping.wait(2):
            if self._process.poll() is not None:
                logger.error("The job worker ended (%s); starting another", self._process.poll())
                self._process = self._spawn()
