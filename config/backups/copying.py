"""Copying rows between the installation's database and the SQLite file inside a backup."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.db import connections, models
from django.db.backends.sqlite3.base import DatabaseWrapper

from config.commands import migrate
from config.database import batches, insert

BACKUP = "backup"
_PLAIN = (models.IntegerField, models.CharField, models.TextField, models.BinaryField)


@contextmanager
def attached(path: Path) -> Iterator[None]:
    """As the database `BACKUP`, migrated, so that an older backup gets today's tables."""
    # It is a scratch file until it is packed, so it needs no journal.
    options = {"init_command": "PRAGMA journal_mode=MEMORY; PRAGMA synchronous=OFF"}
    sqlite = {"ENGINE": "django.db.backends.sqlite3", "NAME": str(path), "OPTIONS": options}
    connections[BACKUP] = DatabaseWrapper(connections["default"].settings_dict | sqlite, BACKUP)
    try:
        migrate(connections[BACKUP])
        yield
    finally:
        connections[BACKUP].close()
        del connections[BACKUP]


def copy(rows: models.QuerySet, to: str) -> None:
    """Exactly as they are: `bulk_create` would renew timestamps, and is slow for millions."""
    options, connection = rows.model._meta, connections[to]
    fields: list[Any] = list(options.concrete_fields)
    columns = ", ".join(connection.ops.quote_name(field.column) for field in fields)
    sql = f"INSERT INTO {options.db_table} ({columns}) VALUES {{}}"
    converted = [(at, field) for at, field in enumerate(fields) if not isinstance(field, _PLAIN)]
    at_once = 50 if any(field.name == "data" for field in fields) else 20_000 // len(fields)
    values = rows.order_by().values_list(*(field.attname for field in fields))
    for batch in batches(map(list, values.iterator(at_once)), at_once):
        for row in batch:
            for at, field in converted:
                row[at] = field.get_db_prep_save(row[at], connection)
        insert(sql, batch, to)
