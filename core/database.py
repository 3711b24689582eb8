"""Transactions and bulk SQL that behave alike on SQLite and PostgreSQL."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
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
from django.db.models import QuerySet

logger = logging.getLogger(__name__)
T = TypeVar("T")
Row = tuple[Any, ...]
_MAX_PARAMETERS = 20_000  # SQLite allows 32,766.
_LOCK_NOT_AVAILABLE = "55P03"  # PostgreSQL's code.
_thread = threading.local()


@contextmanager
def reading() -> Iterator[None]:
    """See one state of the database without blocking writers. Keep it short: it holds the WAL."""
    if connection.in_atomic_block:
        yield
        return
    with _snapshot():
        _thread.reading = True
        try:
            yield
        finally:
            _thread.reading = False


def is_reading() -> bool:
    return getattr(_thread, "reading", False)


@contextmanager
def _snapshot() -> Iterator[None]:
    if connection.vendor == "postgresql":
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


def write_unless_busy(sql: str, parameters: Sequence[Any]) -> None:
    """As `write_if_possible`, but it does not wait for a writer either. Not in a transaction."""
    with write_if_possible():
        try:
            with _impatient():
                execute(sql, parameters)
        except OperationalError as error:
            timed_out = getattr(error.__cause__, "sqlstate", "") == _LOCK_NOT_AVAILABLE
            if not (timed_out or str(error) == "database is locked"):
                raise


@contextmanager
def _impatient() -> Iterator[None]:
    if connection.vendor == "postgresql":
        with transaction.atomic():
            execute("SET LOCAL lock_timeout = '1ms'")
            yield
    else:
        [(usual,)] = execute("PRAGMA busy_timeout")
        execute("PRAGMA busy_timeout = 0")
        try:
            yield
        finally:
            execute(f"PRAGMA busy_timeout = {usual}")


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


def batches_by_size(
    items: Iterable[T], size_of: Callable[[T], int], size: int
) -> Iterator[list[T]]:
    """Each ends with the item that brings it to `size`."""
    batch, total = list[T](), 0
    for item in items:
        batch.append(item)
        if (total := total + size_of(item)) >= size:
            yield batch
            batch, total = [], 0
    if batch:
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


def in_pages(rows: QuerySet[Any], *fields: str) -> Iterator[tuple[Any, ...]]:
    """Each row's key and fields. Unlike a cursor, it keeps nothing open between pages."""
    listed = rest = rows.order_by("pk").values_list("pk", *fields)
    while page := list(rest[:5000]):
        yield from page
        rest = listed.filter(pk__gt=page[-1][0])
