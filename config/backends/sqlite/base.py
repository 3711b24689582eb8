"""Django's SQLite backend, with checkpoints that never run beside a write.

Before SQLite 3.51.3, an automatic checkpoint that overlaps another connection's commit can skip
part of the log, which loses writes: https://sqlite.org/wal.html#the_wal_reset_bug. So those are
off, and a writer checkpoints while it holds the write lock.
"""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from django.db.backends.sqlite3 import base

LOG_BYTES = 8 << 20  # A longer log is checkpointed, and cut back to this when it starts over.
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

    def get_new_connection(self, conn_params: dict[str, Any]) -> sqlite3.Connection:
        connection = super().get_new_connection(conn_params)
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")
        self._log = Path(connection.execute("PRAGMA database_list").fetchone()[2] + "-wal")
        return connection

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
