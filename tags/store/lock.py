import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from django.db import connection, transaction

from config.database import execute

# Threads queue here, rather than poll SQLite's lock with long sleeps. It is re-entrant because
# `on_commit` hooks run while it is held, and may write.
_turn = threading.RLock()


@contextmanager
def writing() -> Iterator[None]:
    """A transaction during which nobody else changes bitmaps, their bytes or the catalogue."""
    with nullcontext() if connection.in_atomic_block else _turn, transaction.atomic():
        if connection.vendor == "postgresql":  # SQLite's write transactions exclude each other.
            execute("SELECT 1 FROM tags_installation FOR UPDATE")
        yield
