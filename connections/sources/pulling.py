"""A source's run: fetching its rows, and importing them unless that would do harm."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from django.core.files.uploadedfile import UploadedFile
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.roles import Actor, Role, Via
from connections import attempts
from connections.attempts import Held
from connections.models import Run, Source, TakenFile
from connections.sources import answers, cursors, renames
from connections.sources.files import Inbox
from connections.sources.saved import drop_sample, options_of
from core import scratch
from core.errors import Conflict, Refusal, quoted
from jobs.running import Superseded
from tags import changes
from tags.formats.source import NoRows
from tags.formats.table import Table
from tags.imports import importing, uploads
from tags.imports.options import Absent, Mode, Options
from tags.imports.reports import Refused, Report
from tags.models import Change, Kind, Upload
from tags.query.names import name_key
from tags.store import chunks, names
from tags.store.drafts import Draft
from tags.store.effects import Outcome

SAMPLE_ROWS = 1000
_LARGEST_EMPTY = 1 << 20


def pull(run: Run, source: Source) -> None:
    with scratch.folder() as folder:
        (_pull_rows if source.sql else _pull_files)(run, source, folder)


def _pull_rows(run: Run, source: Source, folder: Path) -> None:
    start, undone = _start_of(source)
    began = timezone.now()
    answer = answers.fetch(source, start, folder, lambda answer: _is_wanted(run))
    source.options = renames.for_columns(source, answer.names)
    file = importing.File(answer.path, source.name)
    with _importing(run, source, file, began) if answer.rows else _emptying(run, source):
        Run.objects.filter(pk__in=undone).update(rewind=None)
        Source.objects.filter(pk=source.pk).update(
            position=answer.position, columns=answer.names, options=source.options
        )
        run.set(rewind=[start] if source.cursor else None)
        attempts.end(run, Run.State.DONE)


def _is_wanted(run: Run) -> bool:
    if not Run.objects.filter(pk=run.pk, job=run.job_id or 0).exists():
        raise Superseded
    return True


def _start_of(source: Source) -> tuple[cursors.Position | None, list[int]]:
    """What an undone run had read is read again. Also returns those runs."""
    runs = list(
        source.runs.filter(rewind__isnull=False)
        .order_by("pk")
        .values_list("pk", "changes", "rewind")
    )
    first = min((change for _pk, made, _rewind in runs for change in made), default=None)
    later = Change.objects.filter(pk__gte=first or 0, action="imported", details__has_key="undone")
    gone = set(later.values_list("pk", flat=True)) if first else set()
    undone = [(pk, rewind[0]) for pk, made, rewind in runs if rewind and gone.intersection(made)]
    return undone[0][1] if undone else source.position, [pk for pk, _start in undone]


def _pull_files(run: Run, source: Source, folder: Path) -> None:
    """Each file is a change of its own. The first that fails stops those after it."""
    inbox, path = Inbox(source), folder / "file"
    deadline = time.monotonic() + 60 * source.minutes
    for listed in inbox.changed():
        if time.monotonic() > deadline:
            raise Refusal(_("The run passed its time limit. The next one takes the other files."))
        began = timezone.now()
        taken = {"stamp": listed.stamp, "digest": inbox.fetch(listed, path)}
        if source.files.filter(name=listed.name, digest=taken["digest"]).update(**taken):
            continue
        file = importing.File(path, listed.name[-255:])
        try:
            is_empty = _is_empty(file, options_of(source))
            with _emptying(run, source) if is_empty else _importing(run, source, file, began):
                TakenFile.objects.update_or_create(source=source, name=listed.name, defaults=taken)
                run.set(counts=run.counts | {"files": run.counts.get("files", 0) + 1})
        except Refusal as refusal:
            kind = Held if isinstance(refusal, Held) else Refusal
            raise kind(f"{quoted(listed.name)}: {refusal}") from None
    attempts.end(run, Run.State.DONE)


def _is_empty(file: importing.File, options: Options) -> bool:
    """On a quiet day a file has only its header, or not even that."""
    if file.path.stat().st_size > _LARGEST_EMPTY:
        return False
    try:
        with importing.opened(file, options) as opened:
            return isinstance(table := importing.read(opened), Table) and not table.sample
    except Refusal as refusal:
        return isinstance(refusal, NoRows)


@contextmanager
def _importing(run: Run, source: Source, file: importing.File, began: datetime) -> Iterator[None]:
    """The block runs in the change's transaction."""
    with importing.turn_at_shell(lambda note: None) as turn:
        users, asked = chunks.total(), (file, options_of(source), _actor(source), turn.progress)
        try:
            with importing.applying(*asked, began=began, keep_retired=_defers(source)) as report:
                _refuse_missing(source, report)
                _hold_corrections(run, report)
                _commit(run, source, report.outcome, users, report.figures, report.notes)
                if not source.sql and report.layout.columns_key:
                    source.columns = [name for name in report.layout.names if name]
                    Source.objects.filter(pk=source.pk).update(columns=source.columns)
                yield
                turn.finish({})
        except Refused as refused:
            _refuse_missing(source, refused.report)
            raise


def _defers(source: Source) -> bool:
    """Whether another source says who the users are. An old order then brings nobody back."""
    listing = [each.pk for each in Source.objects.all() if options_of(each).retire_absent]
    return bool(listing) and source.pk not in listing


def _hold_corrections(run: Run, report: Report) -> None:
    """An import only notes a few of them, but nobody reads a run's notes before a delivery goes."""
    changed = report.outcome.rows.resembling
    if changed and not report.layout.options.key_column and not run.force:
        cause = _(
            "Rows that have the user and the time of a stored one, but differ from it: %s. If they"
            " correct those, they would count twice. Give the source a key column, or “No key”."
        )
        raise Held(cause % f"{changed:,}")


def _refuse_missing(source: Source, report: Report) -> None:
    """A query's columns are checked before its rows are fetched."""
    if not source.sql and report.layout.names:
        answers.refuse_missing(source.columns, report.layout.names)


@contextmanager
def _emptying(run: Run, source: Source) -> Iterator[None]:
    """An answer without rows changes only those whom it does not name."""
    if not (options := options_of(source)).is_whole:
        with attempts.committing(run):
            _refuse_if_edited(source)
            run.set(counts={"rows": 0} | run.counts)
            yield
        return
    with importing.turn_at_shell(lambda note: None) as turn:
        users, draft = chunks.total(), _without_anyone(source, options)
        with changes.applying(draft, _actor(source), "imported", name=source.name) as outcome:
            if _lost(outcome) and not run.force:
                cause = _("The answer is empty, which would retire or clear users: %s.")
                raise Held(cause % f"{_lost(outcome):,}")
            _commit(run, source, outcome, users, {"rows": 0, "retired": outcome.retired}, [])
            yield
            turn.finish({})


def _without_anyone(source: Source, options: Options) -> Draft:
    draft = Draft()
    draft.retires_others, draft.keeps_suppression = (
        options.retire_absent,
        not options.lift_suppression,
    )
    if options.mode == Mode.REPLACE and options.tag:
        draft.clear_others(Kind.TAG, options.tag)
    if options.absent == Absent.CLEAR:
        for target in source.targets.exclude(key=None).exclude(kind=Kind.EVENT):
            draft.clear_others(target.kind, target.name)
    return draft


def _commit(
    run: Run,
    source: Source,
    outcome: Outcome,
    users: int,
    figures: dict[str, int],
    notes: list[str],
) -> None:
    attempts.confirm(run)
    _refuse_if_edited(source)
    if not run.force:
        renames.hold_old_names(source, outcome)
    lost = _lost(outcome)
    if lost > source.hold_users and 100 * lost > source.hold_percent * users and not run.force:
        cause = _("It would retire or clear %(lost)s of %(users)s users.")
        raise Held(cause % {"lost": f"{lost:,}", "users": f"{users:,}"})
    for kind in {effect.kind for effect in outcome.effects}:
        keys = [name_key(effect.name) for effect in outcome.effects if effect.kind == kind]
        source.targets.add(*names.find_targets(kind, keys).values())
    counts = Counter(run.counts)
    counts.update(figures)
    notes = list(dict.fromkeys([*run.notes, *notes]))[:20]
    run.set(counts=dict(counts), notes=notes, changes=[*run.changes, outcome.change], force=False)


def _lost(outcome: Outcome) -> int:
    """Those who retire, or who lose the one tag or attribute that the most do."""
    cleared = (each.removed for each in outcome.effects if each.kind != Kind.EVENT)
    return max([outcome.retired, *cleared])


def _refuse_if_edited(source: Source) -> None:
    if not Source.objects.filter(pk=source.pk, revision=source.revision).exists():
        raise Conflict(_("The source was changed while it ran. Run it again."))


def _actor(source: Source) -> Actor:
    return Actor(source.name[:150], Role.ADMIN, Via.RUN)


def sample(actor: Actor, source: Source) -> Upload:
    """Its first rows, or its last file, for the import page to preview."""
    with scratch.folder() as folder:
        if source.sql:
            source.minutes, source.columns = 1, []
            answer = answers.fetch(source, None, folder, lambda answer: answer.rows < SAMPLE_ROWS)
            if not answer.rows:
                raise Refusal(_("The query gives no rows, so there is nothing to preview."))
            source.options = renames.for_columns(source, answer.names)
            path, name = answer.path, source.name[:200] + answer.path.suffix
        elif found := (inbox := Inbox(source)).matching():
            inbox.fetch(found[-1], path := folder / "file")
            name = found[-1].name
        else:
            raise Refusal(
                _("No file matches %s, so there is nothing to preview.") % quoted(source.path)
            )
        with path.open("rb") as content:
            file = UploadedFile(content, name, size=path.stat().st_size)
            upload = uploads.receive(actor, file, options_of(source))
    drop_sample(source)
    Source.objects.filter(pk=source.pk).update(sample=upload)
    return upload
