"""Backing an installation up, and restoring it. docs/reference/formats.md describes the file."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
from blake3 import blake3
from django.core.management.color import no_style
from django.db import DEFAULT_DB_ALIAS, IntegrityError, connection, connections, models, transaction
from django.db.backends.sqlite3.base import DatabaseWrapper
from django.db.models import Value
from django.utils.translation import gettext as _

from accounts import audit
from accounts.models import Account, AuditEntry, Token
from accounts.roles import Actor
from core import scratch
from core.commands import migrate
from core.database import batches, execute, insert, reading
from core.errors import Conflict, Refusal, quoted
from core.files import replacing
from core.stored_data import StoredData, kinds
from tags.models import (
    Installation,
)
from tags.store import chunks, days
from tags.store.lock import writing

FORMAT = 1
_HEAD = re.compile(rb"Bitsift backup, format (\d{1,6})\n")
_DIGEST_BYTES = 32


def pack(database: Path, path: Path) -> None:
    packed = database.with_suffix(".zst")
    with database.open("rb") as plain, pa.output_stream(packed, compression="zstd") as stream:
        shutil.copyfileobj(plain, stream)
    head = b"Bitsift backup, format %d\n" % FORMAT
    # Only for its owner: it holds every user, and the staff's password hashes.
    with replacing(path, 0o600) as out, packed.open("rb") as body:
        out.write(head)
        shutil.copyfileobj(body, out)
        out.write(blake3(head).update_mmap(packed).digest())


def may_replace(path: Path) -> bool:
    """Only an empty file or an earlier backup, so that a slip of the name loses nothing."""
    with path.open("rb") as file:
        return not (start := file.read(40)) or bool(_HEAD.match(start))


def unpack(path: Path, database: Path) -> None:
    with pa.memory_map(str(path)) as file:
        whole = file.read_buffer()
        if not (head := _HEAD.match(whole[:40].to_pybytes())):
            raise Refusal(_("This is not a backup that `bitsift backup` made."))
        if int(head[1]) > FORMAT:
            raise Refusal(_("This backup is from a newer Bitsift. Upgrade, then restore it."))
        digested, digest = whole[:-_DIGEST_BYTES], whole[-_DIGEST_BYTES:].to_pybytes()
        if blake3(memoryview(digested).cast("B")).digest() != digest:
            raise _damaged()
        body = pa.input_stream(digested[head.end() :], compression="zstd")
        with body, database.open("wb") as out:
            while block := _read(body):
                out.write(block)


def _read(stream: pa.NativeFile) -> bytes:
    try:
        return stream.read(1 << 20)
    except OSError:
        raise _damaged() from None


def _damaged() -> Refusal:
    return Refusal(_("This backup is cut off or altered. Copy it again, or use another."))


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
    left_out = [model for kind in kinds() for model in kind.not_backed_up]  # Such as a job.
    nothing = Value(None, models.IntegerField())
    values = rows.order_by().values_list(
        *(nothing if f.related_model in left_out else f.attname for f in fields)
    )
    for batch in batches(map(list, values.iterator(at_once)), at_once):
        for row in batch:
            for at, field in converted:
                row[at] = field.get_db_prep_save(row[at], connection)
        insert(sql, batch, to)


def back_up(actor: Actor, path: Path) -> int:
    """Returns how many users it holds."""
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise Refusal(
            _("Cannot write %s. Name a file in a folder that exists.") % quoted(str(path))
        )
    if path.exists() and not may_replace(path):
        raise Conflict(_("%s exists and is not a backup. Name another file.") % quoted(str(path)))
    scratch.tidy()  # A killed backup's copy, where no worker runs to remove it.
    with scratch.folder() as folder:
        database = folder / "backup.sqlite3"
        with attached(database), transaction.atomic(BACKUP), reading():
            users = chunks.total()
            for model, kind in _backed_up().items():
                execute(f"DELETE FROM {model._meta.db_table}", using=BACKUP)  # A migration's rows.
                copy(kind.backup_rows(model), BACKUP)
        pack(database, path.resolve())
    audit.record(actor, "backed_up")
    return users


def restore(actor: Actor, path: Path) -> int:
    """All or nothing. Accounts, tokens and audit entries made here stay, beside the backup's."""
    _refuse_unless_empty()
    if not path.is_file():
        raise Refusal(_("There is no file %s.") % quoted(str(path)))
    with scratch.folder() as folder:
        database = folder / "backup.sqlite3"
        unpack(path, database)
        with attached(database), writing():
            _refuse_unless_empty()
            key = Installation.get().key  # Two copies may share one Redis.
            local = {
                model: list(model.objects.order_by("pk")) for model in (Account, Token, AuditEntry)
            }
            kept = list(_backed_up())
            for model in (*(m for kind in kinds() for m in kind.not_backed_up), *kept):
                execute(f"DELETE FROM {model._meta.db_table}")
            for model in kept:
                copy(model._base_manager.using(BACKUP).all(), DEFAULT_DB_ALIAS)
            for sql in connection.ops.sequence_reset_sql(no_style(), kept):
                execute(sql)
            Installation.objects.update(key=key)
            days.check_zone(Installation.get())
            _put_back(local)
            for kind in kinds():
                kind.restored()
            audit.record(actor, "restored")
            return chunks.total()


def _backed_up() -> dict[Any, StoredData]:
    """Each model, and the tables of its many-to-many fields."""
    return {
        table: kind
        for kind in kinds()
        for model in kind.backed_up
        for table in (model, *(field.remote_field.through for field in model._meta.many_to_many))
    }


def _refuse_unless_empty() -> None:
    if any(kind.in_use() for kind in kinds()):
        raise Conflict(
            _("This installation is not empty. Restore into a new BITSIFT_DATA or DATABASE_URL.")
        )


def _put_back(local: dict[Any, list[Any]]) -> None:
    for row in (row for rows in local.values() for row in rows):
        row.pk = None
        with suppress(IntegrityError), transaction.atomic():  # The backup has that one too.
            row.save_base(raw=True)  # Raw keeps its timestamps.
