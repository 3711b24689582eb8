"""Django's PostgreSQL backend, made independent of the server's defaults and of its sessions.

Behind a pooler such as PgBouncer each transaction may get another session, so nothing is set or
kept in one.
"""

from collections.abc import Callable
from typing import Any

from django.db.backends.postgresql import base
from psycopg import IsolationLevel


class DatabaseWrapper(base.DatabaseWrapper):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.execute_wrappers.append(self._write_in_transaction)

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        connection = super().get_new_connection(conn_params)
        # A writer that has waited for a lock must see what its holder wrote. Each BEGIN says so.
        connection.isolation_level = IsolationLevel.READ_COMMITTED
        return connection

    def chunked_cursor(self) -> Any:
        """A server-side cursor outside a transaction would live in the session."""
        return super().chunked_cursor() if self.in_atomic_block else self.cursor()

    def _write_in_transaction(self, execute: Callable[..., Any], sql: Any, *rest: Any) -> Any:
        """A statement with no BEGIN would run at the server's default isolation level."""
        if not (self.autocommit and str(sql).startswith(("INSERT", "UPDATE", "DELETE"))):
            return execute(sql, *rest)
        with self.wrap_database_errors, self.connection.transaction():
            return execute(sql, *rest)
