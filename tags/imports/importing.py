"""An import from start to end: stream, table, plan, draft, apply.

Pages, routes and commands all come here. A preview takes the same steps but for the last.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

from django.conf import settings
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.roles import Actor
from core.errors import Conflict
from core.scratch import Spill
from jobs import running
from jobs.models import ANYTHING, Footprint
from jobs.running import Attempt, Progress, Superseded
from tags import changes
from tags.catalogue import suppression
from tags.formats import Locate, detection
from tags.formats.source import Findings, ReadOptions, Source
from tags.formats.table import Table
from tags.imports import drafting, log_signs, planning, saved_options
from tags.imports.drafting import SetAside, UserSets
from tags.imports.id_resolver import Provisional
from tags.imports.integer_ids import IntegerIds
from tags.imports.options import LAYOUT, Mode, Options, check
from tags.imports.rejects import Rejects, without_added_columns
from tags.imports.reports import Counts, Layout, Report, refusals_carry
from tags.models import Installation, Kind
from tags.query.names import name_key
from tags.segments import audiences
from tags.store import ids
from tags.store.drafts import Draft
from tags.store.effects import Outcome
from tags.store.retired import retired_among

LANE = "imports"  # Imports that may meet take effect in the order they were asked for.
_CONTACT = re.compile(r"[^@]*<[^@\s]+@[^@\s]+>|[^@\s]+@[^@\s]+|[+(]*\d[\d ().-]{6,}")


class File(NamedTuple):
    path: Path
    name: str  # What the user calls it.


def preview(
    origin: File | Table,
    options: Options,
    progress: Progress = lambda share: None,
    rejects: Rejects | None = None,
) -> Report:
    """What an import would do now. Stores nothing, and raises `Refused` if it would be refused."""
    draft, report = prepare(origin, options, Provisional(), IntegerIds(), progress, rejects)
    with refusals_carry(lambda: report):
        return _with_outcome(report, changes.preview(draft))


@contextmanager
def applying(
    origin: File | Table,
    options: Options,
    actor: Actor,
    progress: Progress = lambda share: None,
    rejects: Rejects | None = None,
    *,
    name: str = "",
    began: datetime | None = None,
    keep_retired: bool = False,
) -> Iterator[Report]:
    """Import it, all or nothing. The block runs in the change's transaction, to end a job with it.

    `name` is what the history calls a table. Users erased since `began` stay erased. With
    `keep_retired`, retired users get their rows and do not return.
    """
    began, name = began or timezone.now(), origin.name if isinstance(origin, File) else name
    assign = partial(ids.assign, began=began, keep_erased=not options.allow_erased)
    integers = IntegerIds.assigning(began, keep_erased=not options.allow_erased)
    draft, report = prepare(origin, options, assign, integers, progress, rejects)
    saved_options.refuse_list_as_table(report.layout)
    draft.began = began
    if keep_retired and (retired := retired_among(draft.named)):
        draft.named -= retired
        note = _("Retired users who get their rows, and stay retired: %s.") % f"{len(retired):,}"
        notes = [*report.counts.notes, note]
        report = replace(report, counts=replace(report.counts, notes=notes))
    with changes.applying(draft, actor, "imported", name=name) as outcome:
        saved_options.keep(report.layout)
        yield _with_outcome(report, outcome)


def prepare(
    origin: File | Table,
    options: Options,
    locate: Locate,
    integers: IntegerIds,
    progress: Progress,
    rejects: Rejects | None,
) -> tuple[Draft, Report]:
    """All steps but the last. `locate` gives the positions of the IDs that `integers` does not."""
    layout, findings = Layout(options), Findings()  # What a refusal will carry.
    if options.mode == Mode.REMOVE:
        locate, integers = Provisional(), IntegerIds()
    rejected_rows = rejects.opened() if rejects else nullcontext()
    with refusals_carry(lambda: Report(layout, findings)), rejected_rows:
        check(options)
        stream = opened(origin, options) if isinstance(origin, File) else nullcontext(origin)
        # Not in the system's temporary folder, which is often memory.
        with stream as source, TemporaryFile(dir=settings.DATA_DIR) as scratch:
            findings = source.findings
            content = read(source) if isinstance(source, Source) else source
            drafted: tuple[Draft, Counts] | SetAside = SetAside()
            if isinstance(content, Table):
                layout = planning.describe(content, options)
                layout = described = planning.recall(content, layout)
                # Some bad rows show only at the end. The table is then read again without them.
                while isinstance(drafted, SetAside):
                    plan = planning.plan(
                        content,
                        described,
                        Spill(scratch),
                        progress,
                        drafted.outgrown,
                        hasty=drafted.hasty,
                    )
                    layout = plan.layout
                    drafted = drafting.from_plan(plan, drafted, locate, integers, rejects)
            else:
                drafted = drafting.from_sets(content, options, locate, integers, rejects)
    draft, counts = drafted
    return draft, Report(layout, findings, counts)


def opened(file: File, options: Options) -> AbstractContextManager[Source]:
    """The file as a stream, unpacked, with what its reader must know about this installation."""
    reading = ReadOptions(
        **{name: getattr(options, name) for name in (*LAYOUT, "id_column", "tag", "is_log")},
        match_attribute=options.match_attribute,
        is_user=_is_contact if options.match_attribute else _is_user,
        time_zone=Installation.get().zone.key,
    )
    return detection.opened(file.path, file.name, reading)


def _is_user(line: str) -> bool:
    return not ids.NOT_TEXT.search(line) and audiences.exists(line)


def _is_contact(line: str) -> bool:
    """Then it is one value, and neither a header nor columns set apart by spaces."""
    return bool(_CONTACT.fullmatch(line))


def read(source: Source) -> Table | UserSets:
    format = detection.identify(source)
    if format.is_bitmap:
        return UserSets(format, source)
    return without_added_columns(replace(format.read(source), findings=source.findings))


def _with_outcome(report: Report, outcome: Outcome) -> Report:
    log_signs.ask_if_corrections(report.layout, outcome)
    log_signs.ask_if_summed(report.layout, outcome)
    suppressing = suppression.tag_keys()
    unsuppressed = {
        effect.name: effect.removed
        for effect in outcome.effects
        if effect.removed and effect.kind == Kind.TAG and name_key(effect.name) in suppressing
    }
    return replace(report, outcome=outcome, unsuppressed=unsuppressed)


@contextmanager
def turn_at_shell(
    note: Callable[[str], None], footprint: Footprint = ANYTHING
) -> Iterator[Attempt]:
    """A command's place in the lane: it waits for earlier imports, and later ones wait for it."""
    waiting = partial(note, _("Earlier imports have not finished. They go first."))
    try:
        with running.turn("import", LANE, footprint, waiting) as attempt:
            yield attempt
    except Superseded:
        cause = _("This import was paused for so long that it lost its turn. Nothing was changed.")
        raise Conflict(cause) from None
