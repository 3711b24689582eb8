"""SQLite keeps deleted text in its log and in the gaps of its pages, until it is compacted."""

import time
from datetime import timedelta

from django.db import connection
from django.db.models import F
from django.utils import timezone

from core.database import database_bytes, execute
from tags.models import Installation

AT_ONCE_BYTES = 256 << 20  # Compacting holds up writers, so a larger database waits its turn.
INTERVAL = timedelta(days=1)
_TRY_MILLISECONDS = 100


def note() -> None:
    """Call in the transaction that deletes personal data."""
    Installation.objects.update(residue=F("residue") + 1)


def clear(*, whatever_its_size: bool = False) -> None:
    """Compact the database if that is due. Call outside any transaction."""
    installation, now = Installation.get(), timezone.now()
    if connection.vendor != "sqlite" or not installation.residue:
        return
    lately = installation.compacted_at > now - INTERVAL
    if database_bytes() > AT_ONCE_BYTES and lately and not whatever_its_size:
        return
    execute("VACUUM")
    if _empty_log():
        Installation.objects.filter(residue=installation.residue).update(residue=0)
        Installation.objects.update(compacted_at=now)


def _empty_log() -> bool:
    """SQLite would keep writers out while it waits for readers, such as a backup. This does not."""
    [(patience,)] = execute("PRAGMA busy_timeout")
    deadline = time.monotonic() + patience / 1000
    execute(f"PRAGMA busy_timeout = {_TRY_MILLISECONDS}")
    try:
        while execute("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:  # Someone is in the way.
            if time.monotonic() > deadline:
                return False
            time.sleep(2 * _TRY_MILLISECONDS / 1000)
        return True
    finally:
        execute(f"PRAGMA busy_timeout = {patience}")
