"""The write lock, under which changes take turns."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from django.db import connection, transaction

from core.database import execute, is_reading
from core.turns import aside

# The advisory lock is granted strictly in order, where a newcomer can snatch a row's lock.
_LOCK_POSTGRESQL = (
    "SELECT pg_advisory_xact_lock(tableoid::bigint) FROM tags_installation FOR UPDATE"
)


class ThreadQueue:
    """A process's writers wait here in order, so that only one of them waits at the database."""

    def __init__(self) -> None:
        self._joining = threading.Lock()
        self._last = threading.Event()
        self._last.set()

    @contextmanager
    def turn(self) -> Iterator[Callable[[], None]]:
        """Gives a function that ends the turn early."""
        over = threading.Event()
        try:
            with self._joining:
                ahead, self._last = self._last, over
            with aside():
                ahead.wait()
            yield over.set
        finally:
            over.set()


thread_queue = ThreadQueue()


class _ThisThread(threading.local):
    depth = 0  # Of `writing` blocks.
    extension: tuple[ExitStack, Callable[[], None]] | None = None


_thread = _ThisThread()


@contextmanager
def writing(*, ahead: bool = False, savepoint: bool = True) -> Iterator[None]:
    """A transaction during which nobody else changes bitmaps, their bytes or the catalogue.

    One that only works `ahead` of a change, such as storing its bytes, is safe to repeat, and
    `extended_write` passes over it. Inside another, one with no `savepoint` fails that one too.
    """
    if is_reading():
        raise RuntimeError("`writing` cannot begin inside `reading`.")
    with ExitStack() as stack:
        extension = None if ahead or _thread.depth else _thread.extension
        if extension and connection.in_atomic_block:
            raise RuntimeError("A write inside another transaction cannot be extended.")
        stack.enter_context(_locked(savepoint))
        if extension:
            extension[1]()
        yield
        if extension:
            extension[0].enter_context(stack.pop_all())


@contextmanager
def extended_write(first: Callable[[], None]) -> Iterator[None]:
    """The next write inside this block lasts until the block ends, and begins by calling `first`.

    So what follows the write commits with it, and what comes before it keeps no writer waiting.
    """
    with ExitStack() as stack:
        _thread.extension = stack, first
        try:
            yield
        finally:
            _thread.extension = None


def assert_writing() -> None:
    if not _thread.depth:
        raise RuntimeError("This must be called inside `writing`.")


@contextmanager
def _locked(savepoint: bool) -> Iterator[None]:
    with transaction.atomic(savepoint=savepoint) if connection.in_atomic_block else _in_turn():
        # SQLite's write transactions exclude each other.
        if not _thread.depth and connection.vendor == "postgresql":
            execute(_LOCK_POSTGRESQL)
        _thread.depth += 1
        try:
            yield
        finally:
            _thread.depth -= 1


@contextmanager
def _in_turn() -> Iterator[None]:
    with thread_queue.turn() as end_turn, transaction.atomic():
        transaction.on_commit(end_turn)  # Before other hooks, such as the work of an erasure.
        yield
