"""Runs the web server, with job workers and any further web processes beside it."""

import ctypes
import gc
import logging
import os
import platform
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from typing import Any

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import connection
from django.urls import reverse
from django.utils.translation import gettext as _
from waitress.server import create_server

from config import admission, oversize
from config.accounts import staff
from config.accounts.models import Account
from config.accounts.roles import Role
from config.environment import BASE_DIR
from config.errors import Refusal
from tags.query import parser

logger = logging.getLogger(__name__)
_M_ARENA_MAX = -8


def serve(
    host: str, port: int, say: Callable[[str], None], processes: int = 1, workers: int = 1
) -> None:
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
    server = web_server(listener, host)

    say(_("Bitsift is running at %s (Ctrl-C stops it)") % f"http://{host}:{port}/")
    if settings.BITSIFT_PUBLIC_URL:
        say(_("Open it through its proxy, at %s/") % settings.BITSIFT_PUBLIC_URL)
    if not Account.objects.filter(role=Role.ADMIN).exists():
        names = ("admin", *(f"admin{n}" for n in range(2, Account.objects.count() + 2)))
        name = next(name for name in names if not Account.objects.filter(username=name).exists())
        account = {"name": name, "password": staff.create(name, Role.ADMIN)}
        say(_("\n  Sign in as:  %(name)s\n  Password:    %(password)s\n") % account)
        say(_("It is shown once. For a new one: `make password` or `bitsift reset-password`."))
    connection.close()

    sharing = ["serve", "--host", host, "--listener", str(listener.fileno())]
    children = [Child(["worker", "--attached"]) for _worker in range(workers)]
    children += [Child(sharing, [listener.fileno()]) for _process in range(processes - 1)]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        server.run()  # Returns on Ctrl-C.
    finally:
        for child in children:
            child.stop()


def web_server(listener: socket.socket, host: str) -> Any:
    if len(settings.ALLOWED_HOSTS) == len(settings.LOOPBACK_HOSTS):
        # Someone who opens the server to the network reaches it by a name we cannot know.
        settings.ALLOWED_HOSTS.append("*" if host in ("0.0.0.0", "::") else host)
    tempfile.tempdir = str(settings.DATA_DIR)  # For uploads: the system's may be small or shared.
    _share_one_heap()
    application = get_wsgi_application()
    # Now, so that the first request does not wait for the routes and the grammar to load.
    reverse("home")
    parser.parse("ALL")
    gc.freeze()  # Nor do later collections walk through all that was loaded.
    server: Any = create_server(
        application,
        sockets=[listener],
        threads=8,
        connection_limit=1000,
        asyncore_use_poll=True,
        max_request_body_size=oversize.largest_body() + 1,  # The first size it refuses.
        # Only uploads are spooled, so that a full disk stops no other request and no answer.
        inbuf_overflow=settings.DATA_UPLOAD_MAX_MEMORY_SIZE + 1,
        outbuf_overflow=sys.maxsize,
        max_request_header_size=2 << 20,  # The URL holds the query.
        ident="Bitsift",
        **_proxy_options(),
    )
    server.channel_class = admission.Channel
    return server


def _proxy_options() -> dict[str, Any]:
    """waitress drops the X-Forwarded-* headers of anyone it is not told to trust."""
    if not settings.BITSIFT_TRUSTED_PROXY:
        return {}
    return {
        "trusted_proxy": settings.BITSIFT_TRUSTED_PROXY,
        "trusted_proxy_headers": {"x-forwarded-for", "x-forwarded-host", "x-forwarded-proto"},
    }


def _share_one_heap() -> None:
    """glibc gives each thread its own, and each would grow to the size of the whole cache."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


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
