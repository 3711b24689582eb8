"""The web server: waitress, with Bitsift's own admission and pools of threads."""

import ctypes
import gc
import logging
import math
import platform
import socket
import sys
import tempfile
import threading
import time
from typing import Any

from cachetools import TTLCache, cached
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from django.urls import reverse
from django.utils import timezone
from waitress.server import create_server
from waitress.task import WSGITask

from config import admission, pools
from config.pools import Kind, Pool
from core import traffic
from core.web import ARRIVED
from tags.engines import embedded
from tags.query import parser

logger = logging.getLogger(__name__)
_M_ARENA_MAX = -8
_SWITCH_SECONDS = 0.0002
_STOP_SECONDS = 5  # For the requests under way.
_JOINED_BYTES = 64 << 10
_FULL_COLLECTION_AFTER = gc.get_threshold()[2]
_NEVER = 2**31 - 1


def web_server(listener: socket.socket, host: str, processes: int) -> Any:
    if len(settings.ALLOWED_HOSTS) == len(settings.LOOPBACK_HOSTS):
        # Someone who opens the server to the network reaches it by a name we cannot know.
        settings.ALLOWED_HOSTS.append("*" if host in ("0.0.0.0", "::") else host)
    tempfile.tempdir = str(settings.DATA_DIR)  # For uploads: the system's may be small or shared.
    if platform.libc_ver()[0] == "glibc":
        # It gives each thread a heap of its own, and each would grow to the size of the cache.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    # After each SQL statement and socket call, a request waits this long for a busy thread.
    sys.setswitchinterval(_SWITCH_SECONDS)
    connection_created.connect(_shrink_page_cache)
    application = get_wsgi_application()
    # Now, so that the first request does not wait for the routes, the grammar and the count.
    reverse("home")
    parser.parse("ALL")
    embedded.warm_up()
    gc.freeze()  # Nor do later collections walk through all that was loaded.
    server: Any = create_server(
        application,
        sockets=[listener],
        _dispatcher=_Dispatcher(processes),  # type: ignore[arg-type]
        connection_limit=1000,
        asyncore_use_poll=True,
        recv_bytes=64 << 10,
        max_request_body_size=admission.largest_body() + 1,  # The first size it refuses.
        # Only uploads are spooled, so that a full disk stops no other request and no answer.
        inbuf_overflow=settings.DATA_UPLOAD_MAX_MEMORY_SIZE + 1,
        outbuf_overflow=sys.maxsize,
        max_request_header_size=2 << 20,  # The URL holds the query.
        ident="Bitsift",
        **_proxy_options(),
    )
    server.channel_class = _Channel
    return server


def _shrink_page_cache(connection: BaseDatabaseWrapper, **kwargs: Any) -> None:
    """SQLite keeps one for each thread, and only a large write needs more than 2 MB."""
    if connection.vendor == "sqlite" and threading.current_thread().name != Kind.LONG_WRITE.name:
        connection.connection.execute("PRAGMA cache_size=-2048")


def _proxy_options() -> dict[str, Any]:
    """waitress drops the X-Forwarded-* headers of anyone it is not told to trust."""
    if not settings.BITSIFT_TRUSTED_PROXY:
        return {}
    return {
        "trusted_proxy": settings.BITSIFT_TRUSTED_PROXY,
        "trusted_proxy_headers": {"x-forwarded-for", "x-forwarded-host", "x-forwarded-proto"},
    }


class _Task(WSGITask):
    request: Any

    def finish(self) -> None:
        super().finish()
        seconds = (timezone.now() - self.request.arrived).total_seconds()
        traffic.record(self.request.kind.name.lower(), int(self.status[:3]), seconds)

    def get_environment(self) -> Any:
        return {**super().get_environment(), ARRIVED: self.request.arrived}

    def write(self, data: bytes) -> None:
        """A short answer leaves with its headers, in one system call and one packet."""
        whole = self.has_body and not self.wrote_header and self.content_length == len(data)
        if whole and len(data) <= _JOINED_BYTES:
            self.channel.write_soon(self.build_response_header() + data)
            self.wrote_header, self.content_bytes_written = True, len(data)
        else:
            super().write(data)


class _Channel(admission.Channel):
    task_class = _Task
    _sending = False

    def send(self, data: bytes, do_close: bool = True) -> int:
        self._sending = True
        try:
            return super().send(data, do_close)
        finally:
            self._sending = False

    def writable(self) -> bool:
        """waitress would spin until the sending thread got the interpreter back from it."""
        due = self.total_outbufs_len or self.will_close or self.close_when_flushed
        return bool(due) and not self._sending

    def service_large(self) -> None:
        """A full collection would stop every thread for a second, to walk a million entries."""
        young, middle, _old = gc.get_threshold()
        gc.set_threshold(young, middle, _NEVER)
        try:
            self.service()
        finally:
            gc.set_threshold(young, middle, _FULL_COLLECTION_AFTER)


@cached(TTLCache(len(Kind), 60), lock=threading.Lock())  # So once a minute for each.
def _warn_of_backlog(kind: Kind) -> None:
    logger.warning("The backlog is full, so requests get 429 (%s).", kind.name.lower())


class _Dispatcher:
    """Takes the place of waitress's, whose one queue would put reads behind waiting writers."""

    def __init__(self, processes: int) -> None:
        self._pools = {
            kind: Pool(
                kind.name,
                pools.threads_for(kind, processes),
                math.inf if kind is Kind.INSTANT else pools.BACKLOG,
                in_turns=kind is Kind.WRITE,
            )
            for kind in Kind
        }
        traffic.begin(lambda: {kind.name.lower(): p.waiting for kind, p in self._pools.items()})

    def add_task(self, channel: _Channel) -> None:
        request: Any = channel.requests[0]
        request.arrived = timezone.now()
        request.kind = Kind.INSTANT
        if not (request.error or admission.REFUSED in request.headers):
            size = request.body_bytes_received
            request.kind = kind = pools.kind_of(request.command, request.path, size)
            work = channel.service_large if size > pools.PLACE_BYTES else channel.service
            if self._pools[kind].offer(work, pools.places_for(size)):
                return
            request.refuse(admission.Refused.BUSY)
            _warn_of_backlog(kind)
        self._pools[Kind.INSTANT].offer(channel.service)

    def shutdown(self) -> None:
        deadline = time.monotonic() + _STOP_SECONDS
        for pool in self._pools.values():
            pool.drop_waiting()
        for pool in self._pools.values():
            pool.wait_until_idle(deadline)
