"""Django's SQLite backend, with a fair write lock and checkpoints that never run beside a write.

A writer that finds SQLite's lock taken sleeps and tries again, so a busy process would keep it out
for good. Here it holds a turnstile while it waits, which the busy one must pass to write again.

Before SQLite 3.51.3, an automatic checkpoint that overlaps another connection's commit can skip
part of the log, which loses writes: https://sqlite.org/wal.html#the_wal_reset_bug. So those are
off, and a writer checkpoints while it holds the write lock.
"""

import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from django.db import OperationalError
from django.db.backends.sqlite3 import base
from filelock import FileLock, Timeout

LOG_BYTES = 8 << 20  # A longer log is checkpointed, and cut back to this when it starts over.
_TAKING_THE_LOCK = ("BEGIN IMMEDIATE", "INSERT", "UPDATE", "DELETE", "VACUUM", "PRAGMA wal_check")
_POLL_SECONDS = 0.003
_PRAGMAS = (
    "page_size=16384",  # A dense chunk is 128 KiB, which pages of the usual 4 KiB are slow to read.
    "journal_mode=WAL",
    "synchronous=FULL",
    "fullfsync=ON",  # On macOS a plain fsync stops at the drive's cache.
    "cache_size=-16384",
    "wal_autocheckpoint=0",
    f"journal_size_limit={LOG_BYTES}",
)


class DatabaseWrapper(base.DatabaseWrapper):
    transaction_mode: str

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.execute_wrappers.append(self._write_in_turn)

    def get_new_connection(self, conn_params: dict[str, Any]) -> sqlite3.Connection:
        connection = super().get_new_connection(conn_params)
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")
        path = connection.execute("PRAGMA database_list").fetchone()[2]
        self._log, self._turnstile = Path(f"{path}-wal"), FileLock(f"{path}-turn")
        return connection

    def _write_in_turn(self, execute: Callable[..., Any], sql: str, *rest: Any) -> Any:
        if self.connection.in_transaction or not sql.startswith(_TAKING_THE_LOCK):
            return execute(sql, *rest)
        [(milliseconds,)] = self.connection.execute("PRAGMA busy_timeout")
        try:
            self._turnstile.acquire(milliseconds / 1000, _POLL_SECONDS)
        except Timeout:
            raise OperationalError("database is locked") from None
        except OSError:  # As on a full disk. Only fairness rests on it.
            return execute(sql, *rest)
        try:
            return execute(sql, *rest)
        finally:
            self._turnstile.release()

    def _start_transaction_under_autocommit(self) -> None:
        if self.transaction_mode != "DEFERRED" and self._log_is_long():
            self._checkpoint()
        self.cursor().execute(f"BEGIN {self.transaction_mode}")

    def _log_is_long(self) -> bool:
        return self._log.exists() and self._log.stat().st_size > LOG_BYTES

    def _checkpoint(self) -> None:
        """From a second connection, since one that is in a transaction cannot checkpoint."""
        self.cursor().execute("BEGIN IMMEDIATE")
        try:
            # As after an automatic checkpoint that fails, the log keeps everything.
            with (
                suppress(sqlite3.OperationalError),
                closing(self.get_new_connection(self.get_connection_params())) as second,
            ):
                second.execute("PRAGMA wal_checkpoint(PASSIVE)")
        finally:
            self.cursor().execute("ROLLBACK")
