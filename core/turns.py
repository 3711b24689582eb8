"""Threads that write take turns at the interpreter, so that a read has only one to compete with.

A read gives up Python's global lock at each SQL statement and socket call, and gets it back only
after every busy thread has had it. Turns decide who runs first, never what is safe: they exclude
nobody for longer than `PATIENCE_SECONDS`.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

PATIENCE_SECONDS = 0.05  # The thread ahead may be slow, or wait for another process.


class _ThisThread(threading.local):
    turn: "threading.Lock | None" = None


_thread = _ThisThread()
_joining = threading.Lock()
_last = threading.Lock()  # The latest turn in line. It is locked until that turn is over.


@contextmanager
def turn() -> Iterator[None]:
    """Begins when the threads that asked earlier have finished or stepped `aside`."""
    _begin()
    try:
        yield
    finally:
        _end()


@contextmanager
def aside() -> Iterator[None]:
    """For a wait on another thread: ends this thread's turn, if any, and then takes a new one."""
    if _thread.turn is None:
        yield
        return
    _end()
    try:
        yield
    finally:
        _begin()


def _begin() -> None:
    global _last
    _thread.turn = mine = threading.Lock()
    mine.acquire()
    with _joining:
        ahead, _last = _last, mine
    ahead.acquire(timeout=PATIENCE_SECONDS)


def _end() -> None:
    mine, _thread.turn = _thread.turn, None
    assert mine
    mine.release()
