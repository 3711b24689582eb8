"""What a file means: a table of users, a list for one tag, or tags as words."""

from collections.abc import Mapping
from pathlib import Path

from django.utils.translation import gettext as _

from config.errors import Refusal
from config.jobs.running import Progress
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SHIFT
from tags.imports import planning, sources, words
from tags.imports.identity import FIRST_PROVISIONAL, Locate, Provisional
from tags.imports.kinds.skip import SkippedColumn
from tags.imports.options import Format, Mode, Options
from tags.imports.problems import Problem, Remedy
from tags.imports.report import Report
from tags.imports.scanning import Scan
from tags.models import Kind
from tags.query.names import name_key
from tags.store import names
from tags.store.drafts import Draft


def draft_file(
    path: Path, name: str, options: Options, report: Report, locate: Locate, progress: Progress
) -> Draft:
    sources.identify(path, name, options, report)
    if options.tag is not None:
        _check_tag(options.tag, options)
    if report.format == Format.INT64_JSON:
        return _from_words(path, options, report)
    table = sources.open_table(path, options, report)
    planning.describe(table, report)
    id_column = planning.id_column(table, options, report)
    scan = Scan(table, report, progress)
    if options.tag is None:
        return _from_table(scan, id_column, options, locate)
    return _from_list(scan, id_column, options.tag, options, locate)


def _from_table(scan: Scan, id_column: int, options: Options, locate: Locate) -> Draft:
    if options.mode != Mode.ADD:
        raise Problem(_("Only a list for one tag can remove or replace."), Remedy.TAG)
    columns = planning.plan(scan.table, id_column, options, scan.report, scan.survey)
    draft = Draft()
    draft.name_users(scan.run(id_column, columns, locate))
    for column in columns:
        column.write(draft)
    scan.report.users = len(draft.named)
    return draft


def _from_list(scan: Scan, id_column: int, tag: str, options: Options, locate: Locate) -> Draft:
    if options.columns:
        raise Problem(_("A list's other columns are ignored, and have no kind."), Remedy.NO_TAG)
    for column in scan.report.columns:
        if not column.kind:
            column.kind, column.why = SkippedColumn.kind, _("a list needs only the IDs")
    users = scan.run(id_column, [], Provisional() if options.mode == Mode.REMOVE else locate)
    scan.report.users = len(users)
    return _tagging({tag: users}, options.mode)


def _from_words(path: Path, options: Options, report: Report) -> Draft:
    if options.columns or options.id_column:
        raise Refusal(_("int64 JSON has no columns to choose."))
    tags = words.read_words(path, options, report)
    everyone = Bitmap()
    for tag, users in tags.items():
        _check_tag(tag, options)
        everyone |= users
    report.rows, report.users = sum(map(len, tags.values())), len(everyone)
    return _tagging(tags, options.mode)


def _tagging(tags: Mapping[str, Bitmap], mode: str) -> Draft:
    draft = Draft()
    for tag, users in tags.items():
        if mode == Mode.REMOVE:
            real = {n: bits for n, bits in users.chunks.items() if n < FIRST_PROVISIONAL >> SHIFT}
            draft.tag(tag, remove=Bitmap(real))
            continue
        draft.name_users(users)
        draft.tag(tag, add=users)
        if mode == Mode.REPLACE:
            draft.clear_others(Kind.TAG, tag)
    return draft


def _check_tag(tag: str, options: Options) -> None:
    try:
        names.clean_name(tag)
        if options.mode == Mode.REMOVE and not names.find_targets(Kind.TAG, [name_key(tag)]):
            raise Refusal(names.unknown(Kind.TAG, tag))
    except Refusal as refusal:
        if options.tag is None:
            raise
        raise Problem(str(refusal), Remedy.OTHER_TAG) from None
