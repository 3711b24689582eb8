"""Importing a file, or saying what that would do. Pages, routes and commands all come here."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from pathlib import Path

from django.utils import timezone

from config.accounts.roles import Actor
from config.jobs.running import Progress
from tags.imports import memory
from tags.imports.drafting import draft_file
from tags.imports.identity import Provisional
from tags.imports.options import Options
from tags.imports.rejects import Rejects
from tags.imports.report import Report
from tags.models import Kind, Tag
from tags.query.names import name_key
from tags.store import changes, ids
from tags.store.changes import Outcome


def preview(
    path: Path,
    name: str,
    options: Options,
    report: Report,
    progress: Progress,
    rejects: Rejects | None = None,
) -> None:
    """Fill in `report`, as far as a refusal allows, and store nothing."""
    draft = draft_file(path, name, options, report, Provisional(), progress, rejects)
    _conclude(report, changes.preview(draft))


def apply(
    path: Path,
    name: str,
    options: Options,
    actor: Actor,
    progress: Progress,
    then: Callable[[Report], None] = lambda report: None,
    rejects: Rejects | None = None,
    began: datetime | None = None,
) -> Report:
    """All or nothing. `then` runs inside the transaction that makes the change."""
    report, began = Report(), began or timezone.now()
    locate = partial(ids.assign, began=began, keep_erased=not options.allow_erased)
    draft = draft_file(path, name, options, report, locate, progress, rejects)
    draft.began = began

    def finish(outcome: Outcome) -> None:
        _conclude(report, outcome)
        memory.keep(report)
        then(report)

    changes.apply(draft, actor, "imported", name=name, then=finish)
    return report


def _conclude(report: Report, outcome: Outcome) -> None:
    report.outcome = outcome
    report.users -= outcome.erased
    suppressing = set(Tag.objects.filter(suppress=True).values_list("key", flat=True))
    report.unsuppressed = {
        effect.name: effect.removed
        for effect in outcome.effects
        if effect.removed and effect.kind == Kind.TAG and name_key(effect.name) in suppressing
    }
