"""The web server's threads, in a pool for each kind of request, so no kind waits for another."""

import logging
import re
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import nullcontext, suppress
from enum import Enum, auto
from queue import Empty, SimpleQueue

from django.conf import settings
from django.db import connections

from core import turns
from core.web import API_ROOT

logger = logging.getLogger(__name__)
Work = Callable[[], None]

BACKLOG = 256  # Places to wait in, in each pool.
PLACE_BYTES = 2 << 20  # A body takes a place for each of these that it holds in memory.
_LOOKUP_BYTES = 4 << 10
_SMALL_WRITE_BYTES = 256 << 10


class Kind(Enum):
    INSTANT = auto()  # The health check, static files and refusals.
    LOOKUP = auto()  # What an application asks about a few users, while one of its own waits.
    READ = auto()
    ROOM = auto()  # Reading a board may first store who timed out, or a tally, under the lock.
    WRITE = auto()
    LONG_WRITE = auto()


# Writes that wait together commit together, so they have the most.
THREADS = {
    Kind.INSTANT: 2,
    Kind.LOOKUP: 4,
    Kind.READ: 10,
    Kind.ROOM: 4,
    Kind.WRITE: 16,
    Kind.LONG_WRITE: 4,
}

_LOOKUPS = re.compile(rf"{API_ROOT}(check|lookup|users/.+(?<!/occurrences)|events/.+/users/.+)")
_ROOMS = (f"{API_ROOT}rooms/", f"{API_ROOT}boards/", "/rooms/", "/boards/", "/screen/")
_POSTED_READS = re.compile(
    rf"{API_ROOT}(check|count|explain|lookup|profile|connections/.+/test)|/builder/|/language/"
)
# Short to ask for, and yet they may take long.
_LONG_WRITES = re.compile(
    rf"{API_ROOT}(erasures|members|snapshots|changes/.+/undo|events/.+/properties/.+)"
    r"|/manage/connections/\d+/test/|/sources/(new|\d+/\w+)/"
    r"|/users/erase/|/activity/(properties/\d+/delete|\d+/expiry)/"
)


def kind_of(method: str, path: str, body_bytes: int) -> Kind:
    if method in ("GET", "HEAD") or _POSTED_READS.fullmatch(path):
        if path == "/healthz" or path.startswith(settings.STATIC_URL):
            return Kind.INSTANT
        if path.startswith("/sign-in/company/"):  # A provider that hangs must stop no page.
            return Kind.LONG_WRITE
        if path.startswith(_ROOMS):
            return Kind.ROOM
        return (
            Kind.LOOKUP if body_bytes <= _LOOKUP_BYTES and _LOOKUPS.fullmatch(path) else Kind.READ
        )
    expiry = method == "PATCH" and path.startswith(f"{API_ROOT}events/")
    if expiry or body_bytes > _SMALL_WRITE_BYTES or _LONG_WRITES.fullmatch(path):
        return Kind.LONG_WRITE
    return Kind.WRITE


def threads_for(kind: Kind, processes: int) -> int:
    """Each holds a database connection, and PostgreSQL allows 100 unless it is told otherwise.

    So any number of processes share the threads of two.
    """
    return max(THREADS[kind] * 2 // max(processes, 2), 1)


def places_for(body_bytes: int) -> int:
    return 1 + min(body_bytes, settings.DATA_UPLOAD_MAX_MEMORY_SIZE) // PLACE_BYTES


class Pool:
    """Runs work in the order of its arrival, on up to `size` threads.

    Unlike in `ThreadPoolExecutor`, the thread that was busy last goes first. So a quiet server
    keeps few connections, and their caches are warm. One that stays idle closes its connection.
    """

    def __init__(
        self,
        name: str,
        size: int,
        backlog: float = BACKLOG,
        *,
        in_turns: bool = False,
        idle_seconds: float = 60,
    ) -> None:
        self._size, self._free_places, self._idle_seconds = size, backlog, idle_seconds
        self._name = name  # That of each of its threads.
        self._turn = turns.turn if in_turns else nullcontext
        self._lock = threading.Lock()
        self._threads = 0
        self._idle: list[SimpleQueue[Work]] = []  # The inbox of each thread without work.
        self._waiting: deque[tuple[Work, int]] = deque()
        self._all_idle = threading.Condition(self._lock)

    def offer(self, work: Work, places: int = 1) -> bool:
        """False if it would have to wait and the backlog has no room for it."""
        with self._lock:
            if self._idle:
                self._idle.pop().put(work)
            elif self._threads < self._size:
                inbox: SimpleQueue[Work] = SimpleQueue()
                inbox.put(work)
                threading.Thread(
                    target=self._serve, name=self._name, args=[inbox], daemon=True
                ).start()
                self._threads += 1
            elif places <= self._free_places:
                self._waiting.append((work, places))
                self._free_places -= places
            else:
                return False
        return True

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    def drop_waiting(self) -> None:
        with self._lock:
            self._waiting.clear()

    def wait_until_idle(self, deadline: float) -> None:
        with self._lock:
            self._all_idle.wait_for(self._is_idle, deadline - time.monotonic())

    def _is_idle(self) -> bool:
        return len(self._idle) == self._threads

    def _serve(self, inbox: SimpleQueue[Work]) -> None:
        work: Work | None
        while work := self._wait_for_work(inbox):
            # One turn ends a write and begins the next, which is then in time for the next commit.
            with self._turn():
                while work is not None:
                    try:
                        work()
                    except BaseException:
                        logger.exception("A request could not be served")
                    work = self._take_waiting_or_rest(inbox)
        connections.close_all()

    def _take_waiting_or_rest(self, inbox: SimpleQueue[Work]) -> Work | None:
        with self._lock:
            if self._waiting:
                work, places = self._waiting.popleft()
                self._free_places += places
                return work
            self._idle.append(inbox)
            if self._is_idle():
                self._all_idle.notify_all()
        return None

    def _wait_for_work(self, inbox: SimpleQueue[Work]) -> Work | None:
        with suppress(Empty):
            return inbox.get(timeout=self._idle_seconds)
        with self._lock:
            if not inbox.empty():
                return inbox.get()
            self._idle.remove(inbox)
            self._threads -= 1
        return None
