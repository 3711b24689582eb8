"""Imports take effect in the order they were asked for, whether queued or run at a shell."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from django.utils.translation import gettext as _

from config.accounts.roles import Actor
from config.errors import Conflict
from config.jobs import running
from config.jobs.running import Attempt, Progress, Superseded
from tags.imports import importing
from tags.imports.options import Options
from tags.imports.rejects import Rejects
from tags.imports.report import Report

LANE = "imports"


def apply(
    path: Path,
    name: str,
    options: Options,
    progress: Progress,
    note: Callable[[str], None],
    rejects: Rejects | None,
) -> Report:
    """Import a file in this process, once the earlier imports have ended."""
    with import_at_shell(note) as attempt:

        def finish(report: Report) -> None:
            attempt.finish({})

        actor, asked = Actor.at_shell(), attempt.job.created_at
        return importing.apply(path, name, options, actor, progress, finish, rejects, asked)


@contextmanager
def import_at_shell(note: Callable[[str], None]) -> Iterator[Attempt]:
    """Begins after the earlier imports, and keeps later ones waiting."""

    def waiting() -> None:
        note(_("Earlier imports have not finished. They go first."))

    try:
        with running.turn(import_at_shell, LANE, waiting) as attempt:
            yield attempt
    except Superseded:
        raise Conflict(
            _("This import was paused for so long that it lost its turn. Nothing was changed.")
        ) from None
