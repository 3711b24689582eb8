"""What a file means: a table of users, a log, a list for one tag or day, or tags as words."""

from collections.abc import Iterable, Mapping
from functools import partial, reduce
from operator import or_
from pathlib import Path

from django.utils.translation import gettext as _

from config.errors import Refusal, quoted
from config.jobs.running import Progress
from tags import audiences
from tags.bitmaps.bitmap import Bitmap
from tags.imports import bitmaps, conflicts, corrections, logs, memory, planning, requests, sources
from tags.imports.grouping import MAX_NAMES
from tags.imports.identity import Locate, Provisional, without_provisional
from tags.imports.kinds.base import Column, Setting
from tags.imports.kinds.skip import SkippedColumn
from tags.imports.kinds.tags import TagsColumn
from tags.imports.kinds.totals import SumColumn
from tags.imports.newcomers import Newcomers
from tags.imports.options import Mode, Options, TagLists
from tags.imports.problems import Problem, Remedy
from tags.imports.rejects import Rejects
from tags.imports.report import Report
from tags.imports.rows import Table
from tags.imports.scanning import Scan
from tags.imports.spill import spilling
from tags.models import Kind
from tags.query.names import name_key
from tags.query.tree import HasTag
from tags.store import names
from tags.store.drafts import Draft

_READING = 0.9  # Its part of the progress bar.


def draft_file(
    path: Path,
    name: str,
    options: Options,
    report: Report,
    locate: Locate,
    progress: Progress,
    rejects: Rejects | None = None,
) -> Draft:
    report.options = options
    requests.check(options)
    if options.mode == Mode.REMOVE:
        locate = Provisional()
    with sources.unpacked(path, name, options) as (path, name), spilling() as spill:
        sources.identify(path, name, options, report)
        if report.format in bitmaps.FORMATS:
            newcomers = Newcomers(report)
            lists = bitmaps.read(path, options, report, locate, rejects)
            lists = {tag: newcomers.compare_set(users) for tag, users in lists.items()}
            draft = _listing(lists, options)
            newcomers.settle(draft, reduce(or_, lists.values(), Bitmap()))
        else:
            table = sources.open_table(path, options, report)
            planning.describe(table, report)
            if table.record is None:
                report.options = memory.recall(table, options, report)
            else:
                report.options = corrections.options_for(table.record, options, report)
            setting = Setting(report.options, report, spill, lambda at: progress(_READING * at))
            draft = conflicts.setting_aside(
                setting, lambda s: _from_table(table, s, locate, rejects)
            )
    if sum(kind == Kind.TAG for kind, _key in draft.assignments) > MAX_NAMES:
        raise Refusal(_("The file has over %s tags. Split it.") % f"{MAX_NAMES:,}")
    if options.retire_absent:
        if not report.users:
            raise Refusal(_("The file has no users, so everyone would retire. Check the file."))
        draft.retires_others = True
    draft.keeps_suppression = not (options.lift_suppression or options.mode == Mode.REMOVE)
    draft.keeps_erased = not options.allow_erased
    if rejects:
        rejects.publish()
    return draft


def _from_table(table: Table, setting: Setting, locate: Locate, rejects: Rejects | None) -> Draft:
    options, report = setting.options, setting.report
    id_column = planning.id_column(table, options, report)
    newcomers = Newcomers(report)
    scan = Scan(table, id_column, report, setting.progress, setting.spill, rejects, newcomers)
    if options.tag is None and options.mode != Mode.ADD:
        raise Problem(_("Only a list for one tag can remove or replace."), Remedy.TAG)
    if options.tag is not None or options.day:
        if options.columns or options.into:
            cause = _("A list's other columns are ignored, and have no kind.")
            raise Problem(cause, Remedy.NO_TAG)
        for column in report.columns:
            if not column.kind:
                column.kind, column.why = SkippedColumn.kind, _("a list needs only the IDs")
        users = scan.run([], locate)
        draft = _listing({options.tag or "": users}, options)
        if options.mode == Mode.REPLACE and scan.spared:
            draft.last_steps.append(partial(_keep, draft, options.tag or "", scan.spared - users))
    else:
        log = logs.open_log(table, setting) if options.is_log else None
        columns = planning.plan(table, setting, scan.survey, log)
        _refuse_merged_sums(table, columns)
        lists_tags = any(isinstance(column, TagsColumn) for column in columns)
        incomplete = setting.incomplete if lists_tags and options.tags == TagLists.REPLACE else None
        users, draft = scan.run(columns, locate, incomplete), Draft()
        draft.name_users(users)
        for reader in columns:
            reader.write(draft)
    newcomers.settle(draft, users)
    report.users = len(users)
    if options.mode == Mode.REPLACE and report.rejected and not users:
        raise Refusal(_("Every row is rejected, so the tag would be emptied. Check the file."))
    draft.name_users(scan.spared)
    return draft


def _keep(draft: Draft, tag: str, spared: Bitmap) -> None:
    """A user whose row is rejected is not absent from the list, so their tag stays as it is."""
    if names.find_targets(Kind.TAG, [name_key(tag)]):
        draft.tag(tag, add=audiences.members(HasTag(tag), spared))


def _refuse_merged_sums(table: Table, columns: Iterable[Column]) -> None:
    for column in columns:
        if isinstance(column, SumColumn) and column.index in table.merged:
            cause = _(
                "The column %s has merged cells, which a sum would count once for each of their"
                " rows. Unmerge them, and leave each amount in the rows that it counts for."
            )
            raise Refusal(cause % quoted(column.name))


def _listing(lists: Mapping[str, Bitmap], options: Options) -> Draft:
    """For tags by name, or for one day of an event."""
    draft = Draft()
    for tag, users in lists.items():
        if options.mode == Mode.REMOVE:
            draft.tag(tag, remove=without_provisional(users))
            continue
        draft.name_users(users)
        if options.event is not None:
            draft.happened(options.event, requests.day_of(options), users)
            continue
        draft.tag(tag, add=users)
        if options.mode == Mode.REPLACE:
            draft.clear_others(Kind.TAG, tag)
    return draft
