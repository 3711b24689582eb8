"""SQLite keeps deleted text in its log and in the gaps of its pages, until it is compacted."""

from datetime import timedelta

from django.db import connection
from django.db.models import F
from django.utils import timezone

from config.database import database_bytes, execute
from tags.models import Installation

AT_ONCE_BYTES = 256 << 20  # Compacting holds up writers, so a larger database waits its turn.
INTERVAL = timedelta(days=1)


def note() -> None:
    """Call in the transaction that deletes."""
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
    [(readers_in_the_way, _pages, _copied)] = execute("PRAGMA wal_checkpoint(TRUNCATE)")
    if not readers_in_the_way:
        Installation.objects.filter(residue=installation.residue).update(residue=0)
        Installation.objects.update(compacted_at=now)
