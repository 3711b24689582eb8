"""A SQL database, which is only ever read."""

import sqlite3
import ssl
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import certifi
import psycopg
import sqlalchemy as sa
from django.utils.translation import gettext as _

from connections.systems import addresses, postgres_copy
from connections.systems.base import SECONDS_TO_CONNECT, Failure, System
from connections.systems.paths import outside_data
from core.errors import Refusal, quoted

Columns = Sequence[Any]  # Of some rows. Each is an Arrow array, or a tuple of Python's values.
_DRIVERS = {
    **dict.fromkeys(["postgres", "postgresql"], "postgresql+psycopg"),
    **dict.fromkeys(["mysql", "mariadb"], "mysql+pymysql"),
}
_READING = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)
_FIRST_ROWS, _CELLS_AT_ONCE = 1000, 250_000


class Database(System):
    errors = (sa.exc.SQLAlchemyError, psycopg.Error, OSError, UnicodeError)

    @cached_property
    def _url(self) -> sa.URL:
        url = sa.make_url(self.secrets.url)
        return url.set(drivername=_DRIVERS.get(url.drivername, url.drivername))

    @property
    def _dialect(self) -> str:
        return self._url.get_backend_name().replace("mariadb", "mysql")

    @property
    def is_local(self) -> bool:
        return super().is_local or self._dialect in ("sqlite", "duckdb")

    @property
    def has_booleans(self) -> bool:
        return self._dialect not in ("sqlite", "mysql")

    def check(self) -> None:
        try:
            self._url.get_dialect().import_dbapi()
        except (sa.exc.ArgumentError, ImportError):
            cause = _(
                "No connection begins with %s. Another database needs its SQLAlchemy dialect."
            )
            raise Refusal(cause % quoted(f"{self.url.scheme}://")) from None
        for host in self._hosts():
            addresses.refuse_forbidden(host)
        if self._dialect == "sqlite":
            if self.host or not self._url.database:
                raise Refusal(_("Write a SQLite file as in sqlite:////srv/shop.db."))
            self.allow_parameters()
            # A worker may run in another folder.
            self.secrets = self.secrets._replace(url=f"sqlite:///{self._file()}")

    def test(self) -> None:
        with self._connected(SECONDS_TO_CONNECT):
            pass

    @contextmanager
    def query(
        self,
        sql: str,
        seconds: float,
        cursor: str = "",
        least: Any = None,
        *,
        ordered: bool = False,
    ) -> Iterator[tuple[list[str], Iterator[Columns]]]:
        """Its columns and its rows. With `least`, only those whose `cursor` is that or more."""
        deadline = time.monotonic() + seconds
        statement: Any = sa.text(sql.rstrip("; \t\r\n").replace(":", r"\:") + "\n")
        if cursor and (least is not None or ordered):
            column: Any = sa.column(sa.quoted_name(cursor, quote=True))
            statement = sa.select(sa.text("*")).select_from(statement.columns().subquery("q"))
            if least is not None:
                bound = sa.literal(least, sa.types.NullType())  # For the driver to spell.
                statement = statement.where((column >= bound) | column.is_(None))
            statement = statement.order_by(column) if ordered else statement

        def in_time(batches: Iterator[Columns]) -> Iterator[Columns]:
            for batch in batches:
                if time.monotonic() > deadline:
                    raise _too_slow()
                yield batch

        try:
            with self._connected(seconds) as connection:
                copies = self._url.drivername == _DRIVERS["postgresql"]
                names, batches = (_copied if copies else _fetched)(connection, statement)
                with closing(batches):
                    yield names, in_time(batches)
        except Failure:
            if time.monotonic() > deadline:
                raise _too_slow() from None
            raise

    @contextmanager
    def _connected(self, seconds: float) -> Iterator[sa.Connection]:
        """In a transaction that cannot write, and is never committed."""
        for host in self._hosts():
            addresses.check(host)
        with self.failing():
            connection = self._engine(seconds).connect()
            try:
                if self._dialect == "postgresql":
                    connection.exec_driver_sql("SET TRANSACTION READ ONLY")
                    connection.exec_driver_sql(
                        f"SET LOCAL statement_timeout = {int(seconds * 1000)}"
                    )
                elif self._dialect == "mysql":
                    connection.exec_driver_sql("SET SESSION TRANSACTION READ ONLY")
                    connection.exec_driver_sql("START TRANSACTION READ ONLY")
                elif self._dialect == "sqlite":
                    _restrain(connection.connection.driver_connection, time.monotonic() + seconds)
                yield connection
            finally:
                connection.invalidate()  # Closing politely would first read all that is left.
                connection.close()

    def _engine(self, seconds: float) -> sa.Engine:
        url, arguments = self._url, dict[str, Any]()
        remote = not all(map(addresses.is_loopback, self._hosts()))
        if self._dialect == "sqlite":
            url = url.set(database=self._file().as_uri(), query={"mode": "ro", "uri": "true"})
        elif url.drivername == _DRIVERS["postgresql"]:
            usual = {"connect_timeout": str(SECONDS_TO_CONNECT), "keepalives_idle": "60"}
            if self.parameters.get("sslmode", "verify-full" if remote else "").startswith("verify"):
                authorities = ssl.get_default_verify_paths().cafile or certifi.where()
                usual |= {"sslmode": "verify-full", "sslrootcert": authorities}
            url = url.set(query=usual | dict(url.query))
            arguments = {"prepare_threshold": None}  # For PgBouncer.
        elif url.drivername == _DRIVERS["mysql"]:
            arguments = {"connect_timeout": SECONDS_TO_CONNECT, "read_timeout": seconds + 1}
            arguments["local_infile"] = False
            if self.parameters.get("ssl_disabled") == "true":
                arguments["ssl_disabled"] = True
            elif remote or "ssl_ca" in self.parameters:
                arguments["ssl"] = ssl.create_default_context(cafile=self.parameters.get("ssl_ca"))
            url = url.difference_update_query(["ssl_ca", "ssl_disabled"])
        return sa.create_engine(url, poolclass=sa.NullPool, connect_args=arguments)

    def _hosts(self) -> list[str]:
        """libpq takes more after the "?". One that begins with a slash is a socket's folder."""
        query = self._url.normalized_query
        given = [self._url.host or "", *query.get("host", ()), *query.get("hostaddr", ())]
        hosts = (host for each in given for host in each.split(",") if host and host[0] != "/")
        return [host.partition(":")[0] if host.count(":") == 1 else host for host in hosts]

    def _file(self) -> Path:
        return outside_data(Path(self._url.database or ""))


def _copied(connection: sa.Connection, statement: Any) -> tuple[list[str], Any]:
    own: Any = connection.connection.driver_connection
    compiled = statement.compile(connection)
    sql = psycopg.ClientCursor(own).mogrify(str(compiled), compiled.params)
    return postgres_copy.answer(own, sql)


def _fetched(connection: sa.Connection, statement: Any) -> tuple[list[str], Any]:
    result = connection.execute(statement, execution_options={"stream_results": True})

    def batches() -> Iterator[Columns]:
        size = _FIRST_ROWS
        while rows := result.fetchmany(size):
            yield list(zip(*rows, strict=True))
            size = max(_CELLS_AT_ONCE // len(rows[0]), 1)

    return list(result.keys()), batches()


def _restrain(database: Any, deadline: float) -> None:
    """Even a read-only SQLite could attach another file, or vacuum into one."""
    database.set_authorizer(lambda action, *_: 0 if action in _READING else sqlite3.SQLITE_DENY)
    database.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)


def _too_slow() -> Failure:
    return Failure(_("The query passed its time limit. Make it quicker, or allow more minutes."))
