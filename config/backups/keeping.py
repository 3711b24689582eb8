"""Backing an installation up, and restoring it. docs/operations.md describes the file."""

from pathlib import Path
from typing import Any

from django.apps import apps
from django.core.management.color import no_style
from django.db import DEFAULT_DB_ALIAS, connection, transaction
from django.db.models import Exists, Model, OuterRef, QuerySet
from django.utils.translation import gettext as _

from config import scratch
from config.accounts import audit
from config.accounts.models import Account, AuditEntry, Token
from config.accounts.roles import Actor
from config.backups import archive
from config.backups.copying import BACKUP, attached, copy
from config.database import execute, reading
from config.errors import Conflict, Refusal, quoted
from config.jobs.models import Job
from leaderboard.models import Room
from tags.models import (
    Blob,
    Chunk,
    Export,
    Hold,
    Installation,
    Pin,
    Segment,
    Target,
    Trace,
    Upload,
)
from tags.store import chunks, days, fence, orphans
from tags.store.lock import writing

_APPS = ("accounts", "tags", "leaderboard")
_UNDER_WAY: list[type[Model]] = [Pin, Hold, Upload]  # Left out of a backup.


def back_up(actor: Actor, path: Path) -> int:
    """Returns how many users it holds."""
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise Refusal(
            _("Cannot write %s. Name a file in a folder that exists.") % quoted(str(path))
        )
    if path.exists() and not archive.may_replace(path):
        raise Conflict(_("%s exists and is not a backup. Name another file.") % quoted(str(path)))
    scratch.tidy()  # A killed backup's copy, where no worker runs to remove it.
    with scratch.folder() as folder:
        database = folder / "backup.sqlite3"
        with attached(database), transaction.atomic(BACKUP):
            with reading():
                users = chunks.total()
                for model in _kept():
                    copy(_rows(model), BACKUP)
            Export.objects.using(BACKUP).update(job=None)
        archive.pack(database, path.resolve())
    audit.record(actor, "backed_up")
    return users


def restore(actor: Actor, path: Path) -> int:
    """All or nothing. Accounts, tokens and audit entries made here stay, beside the backup's."""
    _refuse_unless_empty()
    if not path.is_file():
        raise Refusal(_("There is no file %s.") % quoted(str(path)))
    with scratch.folder() as folder:
        database = folder / "backup.sqlite3"
        archive.unpack(path, database)
        with attached(database), writing():
            _refuse_unless_empty()
            key = Installation.get().key  # Two copies may share one Redis.
            local = {
                model: list(model.objects.order_by("pk")) for model in (Account, Token, AuditEntry)
            }
            for model in _UNDER_WAY + _kept():
                execute(f"DELETE FROM {model._meta.db_table}")
            for model in _kept():
                copy(model._base_manager.using(BACKUP).all(), DEFAULT_DB_ALIAS)
            for sql in connection.ops.sequence_reset_sql(no_style(), _kept()):
                execute(sql)
            Installation.objects.update(key=key)
            days.check_zone(Installation.get())
            _put_back(local)
            audit.record(actor, "restored")
            return chunks.total()


def _kept() -> list[type[Model]]:
    every = (m for app in _APPS for m in apps.get_app_config(app).get_models(True))
    return [model for model in every if not model._meta.proxy and model not in _UNDER_WAY]


def _rows(model: type[Model]) -> QuerySet:
    lasting = Chunk.objects.exclude(target__in=[fence.ERASED.target, orphans.MARKED.target])
    if model is Chunk:
        return lasting
    if model is Blob:
        own = OuterRef("digest")
        users = (lasting.filter(digest=own), Trace.objects.filter(digest=own))
        patches = Blob.objects.filter(base=own)
        return Blob.objects.filter(Exists(users[0]) | Exists(users[1]) | Exists(patches))
    return model._base_manager.all()


def _refuse_unless_empty() -> None:
    busy = Job.objects.filter(state__in=Job.ACTIVE)
    held = (Target.objects.exclude(key=None), Segment.objects.all(), Room.objects.all(), busy)
    if chunks.total() or any(each.exists() for each in held):
        raise Conflict(
            _("This installation is not empty. Restore into a new BITSIFT_DATA or DATABASE_URL.")
        )


def _put_back(local: dict[Any, list[Any]]) -> None:
    for model, unique in ((Account, "username"), (Token, "digest"), (AuditEntry, None)):
        taken = set(model.objects.values_list(unique, flat=True)) if unique else set()
        for row in local[model]:
            if not unique or getattr(row, unique) not in taken:
                row.pk = None
                row.save_base(raw=True)  # Raw keeps its timestamps.
