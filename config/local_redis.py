"""A private redis-server for `serve --local-redis`."""

import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.utils.translation import gettext as _

from config.errors import Refusal


@contextmanager
def private_redis() -> Iterator[None]:
    """Puts this process and its children on it. It saves nothing: the database has the truth."""
    program = shutil.which("redis-server")
    if not program:
        raise Refusal(
            _(
                "redis-server is not installed. Install it (apt install redis-server, or brew"
                " install redis), or set REDIS_URL, or use `make run`, which needs no Redis."
            )
        )
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ["--bind", "127.0.0.1", "--port", str(port), "--save", "", "--loglevel", "warning"]
    with subprocess.Popen([program, *options], stdout=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None and not _listening(port):
                time.sleep(0.05)
            if server.poll() is not None:
                raise Refusal(_("redis-server did not start. Run it by hand to see why."))
            os.environ["REDIS_URL"] = settings.REDIS_URL = f"redis://127.0.0.1:{port}"
            yield
        finally:
            server.terminate()


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
