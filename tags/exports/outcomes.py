"""How an export ends: delivered, or failed and so counting for nothing.

An export is under way while its job is, or while a process holds its lock file. The system frees
that lock however the process ends, so a killed export is known at once.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.db import DatabaseError
from django.db.models import QuerySet

from core.errors import Refusal
from jobs import locks
from jobs.models import Job
from tags.models import Export
from tags.store.lock import writing


def under_way() -> QuerySet[Export]:
    return Export.objects.filter(state=Export.State.WRITING)


@contextmanager
def attempt() -> Iterator[Export]:
    """A blank export to fill in. It has failed unless the block delivers it or gives it a job."""
    export = Export(state=Export.State.WRITING)
    try:
        with locks.held(_lock_name(export)):
            yield export
    except (Refusal, OSError) as error:
        with suppress(DatabaseError):  # If the disk is full, `settle` finds it later.
            _fail(export, str(error))
        raise


def settle() -> None:
    """Record the failure of each export that nobody is writing any more."""
    unattended = under_way().exclude(job__state__in=Job.ACTIVE).select_related("job")
    if not unattended.exists():
        return
    with writing():
        for export in unattended:
            if not locks.is_held(_lock_name(export)):
                _fail(export, export.job.error if export.job else "")
                locks.remove(_lock_name(export))


def _fail(export: Export, error: str) -> None:
    under_way().filter(key=export.key).update(state=Export.State.FAILED, error=error)


def _lock_name(export: Export) -> str:
    return f"export-{export.key}"
