"""Transactions and bulk SQL that behave alike on SQLite and PostgreSQL."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, TypeVar

from django.db import (
    DEFAULT_DB_ALIAS,
    InternalError,
    OperationalError,
    connection,
    connections,
    transaction,
)

logger = logging.getLogger(__name__)
T = TypeVar("T")
Row = tuple[Any, ...]
_MAX_PARAMETERS = 20_000  # SQLite allows 32,766.


@contextmanager
def reading() -> Iterator[None]:
    """See one state of the database without blocking writers. Keep it short: it holds the WAL."""
    if connection.in_atomic_block:
        yield
    elif connection.vendor == "postgresql":
        with transaction.atomic():
            execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield
    else:
        sqlite: Any = connection
        sqlite.ensure_connection()  # Connecting resets the mode.
        usual, sqlite.transaction_mode = sqlite.transaction_mode, "DEFERRED"
        try:
            with transaction.atomic():
                yield
        finally:
            sqlite.transaction_mode = usual


@contextmanager
def write_if_possible() -> Iterator[None]:
    """For what a read writes in passing. A full disk or a read-only database does not stop it."""
    try:
        yield
    except (OperationalError, InternalError) as error:
        if connection.in_atomic_block:  # Then it is part of a write, which must fail whole.
            raise
        logger.error("The database cannot be written, so a read goes on without: %s", error)


def database_bytes() -> int:
    if connection.vendor == "postgresql":
        return execute("SELECT pg_database_size(current_database())")[0][0]
    return execute("PRAGMA page_count")[0][0] * execute("PRAGMA page_size")[0][0]


def damaged_pages() -> list[str]:
    """What SQLite's own check finds. PostgreSQL has `pg_amcheck` for this."""
    rows = execute("PRAGMA quick_check") if connection.vendor == "sqlite" else []
    return [fault for (fault,) in rows if fault != "ok"]


def batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def execute(sql: str, parameters: Sequence[Any] = (), using: str = DEFAULT_DB_ALIAS) -> list[Row]:
    with connections[using].cursor() as cursor:
        cursor.execute(sql, parameters)
        return cursor.fetchall() if cursor.description else []


def execute_in(sql: str, values: Iterable[Any], *leading: Any) -> list[Row]:
    """Run `sql`, whose `IN ({})` takes `values`, as often as their number needs."""
    rows = []
    for batch in batches(values, _MAX_PARAMETERS):
        rows += execute(sql.format(",".join(["%s"] * len(batch))), [*leading, *batch])
    return rows


def insert(sql: str, rows: Iterable[Sequence[Any]], using: str = DEFAULT_DB_ALIAS) -> None:
    """Run `sql`, whose `VALUES {}` takes `rows`, as often as their number needs."""
    for batch in batches(rows, _MAX_PARAMETERS // 10):
        places = f"({','.join(['%s'] * len(batch[0]))})"
        values = [value for row in batch for value in row]
        execute(sql.format(",".join([places] * len(batch))), values, using)
