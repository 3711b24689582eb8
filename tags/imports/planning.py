"""The plan for a table: which column holds the IDs, and how each of the others is read."""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple
from zoneinfo import ZoneInfo

import pyarrow as pa
from django.utils.translation import gettext as _
from rapidfuzz import process
from rapidfuzz.distance import OSA

from core.errors import Refusal, listing, quoted
from core.scratch import Spill
from jobs.running import Progress
from tags.attribute_types import CHOICE, NUMBER, TEXT, TYPES
from tags.catalogue.targets import tags_and_attributes
from tags.formats import headers, typed_cells
from tags.formats.source import NO_TAG, TAG, Header, Problem, Remedy
from tags.formats.table import Batch, Table, filled_cells, unwrapped
from tags.imports import log_signs, match_signs, rejects, remedies, saved_options
from tags.imports.columns import guessing, properties, times_of_day
from tags.imports.columns.base import Column, Heading, ImportContext, SkippedColumn
from tags.imports.columns.cells import without_nulls
from tags.imports.columns.event_names import EventNames
from tags.imports.columns.keys import KeyColumn
from tags.imports.columns.logs import Log
from tags.imports.columns.moments import is_date_name, mostly_dates
from tags.imports.options import Mode, Options
from tags.imports.reports import ColumnReport, Layout, Report, refusals_carry
from tags.imports.scanning import LOCATED, Rows
from tags.models import Installation, Kind, Tag
from tags.query.names import name_key
from tags.store import names
from tags.store.ids import NOT_TEXT
from tags.users import lookup

Known = dict[str, dict[str, str]]  # By key: the kinds of target so named, and what each holds.

_SAMPLE_VALUES, _SAMPLE_ROWS = 3, 5
_ALIKE = 0.8  # How similar an existing name must be, to be offered.


class Plan(NamedTuple):
    layout: Layout
    rows: Rows
    columns: list[Column]  # A list of users has none.
    spill: Spill


def describe(table: Table, options: Options) -> Layout:
    """Its columns and first rows, with nothing decided about them."""
    columns, notes = [], []
    if (encoding := table.findings.encoding) not in ("", "utf-8", "utf-8-sig", options.encoding):
        notes = [_("The text is read as %s. If letters look wrong, name its encoding.") % encoding]
    for index, name in enumerate(table.names):
        cells = pa.array([cell[:80] for cell in filled_cells(table.sample, index)], pa.string())
        values = dict.fromkeys(filter(None, without_nulls(unwrapped(cells)).to_pylist()))
        columns.append(ColumnReport(name or _by_number(index), sample=[*values][:_SAMPLE_VALUES]))
    filled = [row for row in table.sample if row.filled][:_SAMPLE_ROWS]
    first_rows = [[str(line), *(cell.strip()[:80] for cell in cells)] for line, cells in filled]
    return Layout(options, columns=columns, first_rows=first_rows, notes=notes)


def recall(table: Table, layout: Layout) -> Layout:
    """Fill in the open options from the last such file, or from a rejected row's original."""
    if table.record is None:
        return saved_options.recall(table, layout)
    return replace(layout, options=rejects.recorded_options(table.record, layout))


def plan(
    table: Table,
    layout: Layout,
    spill: Spill,
    progress: Progress,
    outgrown: Collection[int] = (),
    *,
    hasty: bool = False,
) -> Plan:
    """Decide how each column is read. The rows are read only if a kind or spelling is in doubt."""
    # Its own copies, which it fills in as it decides. A refusal carries them as they are then.
    layout = replace(layout, columns=[replace(column) for column in layout.columns])
    options, separator, zone = layout.options, table.findings.separator, Installation.get().zone
    context = ImportContext(
        options, spill, lambda at: progress(LOCATED * at), separator, zone, outgrown, hasty, []
    )
    with refusals_carry(lambda: Report(layout, table.findings)):
        ids = _key_column(table, layout)
        layout.columns[ids].kind = ColumnReport.ID
        if options.tag is None and options.mode != Mode.ADD:
            raise Problem(_("Only a list for one tag can remove or replace."), TAG)
        layout = replace(layout, notes=[*layout.notes, *match_signs.ask(table, layout, ids)])
        if options.is_list:
            _leave_out_others(layout)
            return Plan(layout, Rows(table, ids, progress), [], spill)
        log = _log(table, layout, context) if options.is_log else None
        of_log = log.columns if log else []
        rows = Rows(table, ids, progress, layout.index_of(ColumnReport.WHEN))
        candidates, known = _candidates(table, layout, context)
        idle = all(each.kind in (ColumnReport.ID, SkippedColumn.kind) for each in layout.columns)
        if options.match_attribute and idle and not options.retire_absent:
            raise Problem(_("The file only says who its users are, so nothing would change."), TAG)
        filled = _survey(rows.survey(options), of_log, candidates)
        columns, notes = _choose(candidates, filled, layout)
        every = [*of_log, *columns]
        marks = sorted({each.settled["decimal"] for each in every if "decimal" in each.settled})
        layout = replace(layout, decimal_marks=marks, notes=[*layout.notes, *notes])
        _refuse_twins([column.into for column in columns if column.target])
        log_signs.ask_if_events(layout, [column.name for column in columns if column.guessed])
        log_signs.ask_if_orders(table, layout)
        _compare_with_existing(columns, known, layout)
        _settle(every, marks, layout)
        _refuse_merged_sums(table, columns)
    return Plan(layout, rows, every, spill)


def _settle(columns: Iterable[Column], marks: Sequence[str], layout: Layout) -> None:
    for column in columns:
        shown = layout.columns[column.index]
        if column.target:
            names.clean_name(column.into)
        if isinstance(column, properties.PropertyColumn):
            shown.holds = column.kind
            if not shown.kind:
                shown.kind, shown.why = column.kind, column.why
        shown.way = column.settle(marks) or shown.way


def _key_column(table: Table, layout: Layout) -> int:
    """As `id_column`, with what only the stored attributes can say."""
    options = layout.options
    try:
        if options.match_attribute:
            lookup.attribute_named(options.match_attribute)
    except Refusal as refusal:
        raise Problem(str(refusal), remedies.MATCH) from None
    try:
        return id_column(table, layout)
    except Problem as problem:
        if problem.option != "id_column" or options.match or options.id_column:
            raise
        raise match_signs.instead_of_ids(problem, layout) from None


def _matched_column(table: Table, layout: Layout) -> int:
    name, shown = layout.options.match_attribute, layout.names
    found = _named(name, shown) or _only_column(table, layout.options)
    if not found:
        known = existing_targets(shown)
        alike = match_signs.columns_like(name, layout)
        found = [at for at in alike if name_key(shown[at]) not in known]
    if len(found) == 1:
        return found[0]
    _refuse_twins([shown[at] for at in found])
    cause = _("It is not clear which column holds %(name)s. The columns are: %(columns)s.")
    raise Problem(cause % {"name": quoted(name), "columns": _listed(shown)}, remedies.MATCH_COLUMN)


def id_column(table: Table, layout: Layout) -> int:
    """The column that says whose each row is."""
    shown, options = layout.names, layout.options
    if options.match_attribute and not options.id_column:
        return _matched_column(table, layout)
    if options.id_column:
        found = _named(options.id_column, shown)
    elif not (found := [at for at, name in enumerate(table.names) if headers.is_id_name(name)]):
        found = _only_column(table, options)
    elif options.is_log:  # Its `id` may be the order's.
        if all(log_signs.is_bare_id(shown[at]) for at in found):
            found += [at for at, name in enumerate(table.names) if log_signs.names_users(name)]
        found = [at for at in found if at not in _named(options.key_name, shown)] or found
    elif len(found) > 1:  # An export may carry an attribute named like an ID.
        known = existing_targets([shown[at] for at in found])
        found = [at for at in found if name_key(shown[at]) not in known] or found
    if len(found) == 1:
        return found[0]
    if found:
        _refuse_twins([shown[at] for at in found])
        cause = _("Several columns could hold the IDs: %s.") % _listed([shown[at] for at in found])
    elif options.id_column:
        cause = _no_column(options.id_column, shown)
    else:
        cause = _("No column is named like an ID. The columns are: %s.") % _listed(shown)
    raise Problem(cause, remedies.ID_COLUMN)


def _only_column(table: Table, options: Options) -> list[int]:
    filled = Counter(
        at for row in table.sample for at, cell in enumerate(row.cells) if cell.strip()
    )
    # A few notes beside a list do not make a second column.
    used = {at for at, count in filled.items() if 2 * count > max(filled.values())}
    used = {at for at, name in enumerate(table.names) if name} or used & {*range(len(table.names))}
    if len(used) > 1:
        return []
    is_list = options.tag is not None or options.is_log or options.retire_absent
    if not table.headed and not is_list and options.header != Header.NO:
        raise Problem(_("The file has no header, so it is a list of users."), TAG)
    return list(used) or [0]


def _leave_out_others(layout: Layout) -> None:
    if layout.options.columns or layout.options.into:
        raise Problem(_("A list's other columns are ignored, and have no kind."), NO_TAG)
    for column in layout.columns:
        if not column.kind:
            column.kind, column.why = SkippedColumn.kind, _("a list needs only the IDs")


def _log(table: Table, layout: Layout, context: ImportContext) -> Log:
    options, events, keys = layout.options, None, None
    if options.event_column:
        events = _free_column(options.event_column, layout, remedies.EVENT_COLUMN)
        layout.columns[events].kind = ColumnReport.EVENT
    if options.key_name:
        keys = _free_column(options.key_name, layout, remedies.OTHER_KEY_COLUMN)
        layout.columns[keys].kind = ColumnReport.KEY
    if options.date_column:
        dates = _free_column(options.date_column, layout, remedies.DATE_COLUMN)
    else:
        dates = _date_column(table, layout, context.zone)
    layout.columns[dates].kind = ColumnReport.WHEN
    log = Log(_heading(table, layout, dates), context, EventNames(options, events))
    if keys is not None:
        log.keys = KeyColumn(_heading(table, layout, keys), context)
    if (times := _time_column(table, layout, dates)) is not None:
        layout.columns[times].kind = ColumnReport.TIME
        log.times = times_of_day.TimesOfDay(_heading(table, layout, times), context)
    log.properties = list(_properties(table, layout, context, log.events))
    _refuse_twins([column.into for column in log.properties])
    return log


def _time_column(table: Table, layout: Layout, dates: int) -> int | None:
    cells, chosen = partial(filled_cells, table.sample), set().union(*_choices(layout))
    for at, name in enumerate(table.names):
        free = not layout.columns[at].kind and at not in chosen
        if free and times_of_day.completes(name, cells(at), table.names[dates], cells(dates)):
            return at
    return None


def _properties(
    table: Table, layout: Layout, context: ImportContext, events: EventNames
) -> Iterator[properties.PropertyColumn]:
    """A log's other columns. Those that cannot be properties are marked as left out."""
    chosen, into = _choices(layout)
    spelled = Counter(map(name_key, layout.names))
    for index in [at for at, column in enumerate(layout.columns) if not column.kind]:
        heading, shown = _heading(table, layout, index), layout.columns[index]
        kind = guessing.chosen_kind(chosen[index], layout.options) if index in chosen else ""
        name = heading.name
        if kind == SkippedColumn.kind:
            continue
        # Where it also writes a tag or an attribute, another name is for that.
        if kind in properties.LABELS or (index in into and not kind):
            name = names.clean_name(into.get(index, name))
        elif why := _unfit_as_property(table.names[index], heading, spelled):
            shown.why = why
            continue
        yield guessing.as_property(heading, context, events, into=name, kind=kind)


def _unfit_as_property(name: str, heading: Heading, spelled: Counter[str]) -> str:
    if not name_key(name):
        return _("it has no name")
    if spelled[name_key(name)] > 1:
        return _("another column has the same name")
    if typed_cells.is_opaque(heading.type):
        return _("it holds lists or bytes")
    try:
        names.clean_name(name)
    except Refusal:
        return _("its name is too long, or holds a control character")
    return ""


def _choices(layout: Layout) -> tuple[dict[int, str], dict[int, str]]:
    """By column: the kinds that were chosen, and the other names."""
    options = layout.options
    chosen = {_free_column(name, layout): kind for name, kind in options.columns.items()}
    return chosen, {_free_column(name, layout): other for name, other in options.into.items()}


def _date_column(table: Table, layout: Layout, zone: ZoneInfo) -> int:
    free = [at for at, column in enumerate(layout.columns) if not column.kind]
    named = [at for at in free if is_date_name(table.names[at])]
    cells = partial(filled_cells, table.sample)
    dated = [at for at in free if mostly_dates(cells(at), table.names[at], zone)]
    found = [at for at in named if at in dated] or dated or named
    if len(found) == 1:
        return found[0]
    if found:
        cause = _("Several columns could say when: %s.")
    else:
        cause = _("No column plainly holds dates. The columns are: %s.")
    shown = [layout.columns[at].name for at in found] or layout.names
    raise Problem(cause % _listed(shown), remedies.DATE_COLUMN)


def _candidates(
    table: Table, layout: Layout, context: ImportContext
) -> tuple[list[list[Column]], Known]:
    """The ways to read each column that has no part yet, and what exists under their names."""
    options, (chosen, into) = layout.options, _choices(layout)
    free = {at: into.get(at, c.name) for at, c in enumerate(layout.columns) if not c.kind}
    if not options.is_log:
        _refuse_twins(layout.names)
    known, candidates = existing_targets(list(free.values())), []
    for index, name in free.items():
        column, heading = layout.columns[index], _heading(table, layout, index)
        ways: list[Column] = [SkippedColumn(heading, context)]
        existing = known.get(name_key(name), {})
        if options.is_log and name_key(chosen.get(index, "")) in ("", *properties.LABELS):
            if not column.why:  # It is only a property.
                continue
        elif options.match_attribute and index not in chosen | into and _is_bare_id(name, existing):
            column.why = _("users are found by %s instead") % quoted(options.match_attribute)
        elif not (index in chosen or table.names[index] or index in into):
            column.why = _("it has no name")
        else:
            ways, column.why = guessing.candidates(
                heading, context, into=name, chosen=chosen.get(index, ""), existing=existing
            )
        column.kind = ways[0].kind if len(ways) == 1 else ""
        candidates.append(ways)
    return candidates, known


def _is_bare_id(name: str, existing: dict[str, str]) -> bool:
    return headers.is_id_name(name) and not existing


def _survey(
    batches: Iterable[Batch], log: list[Column], candidates: list[list[Column]]
) -> set[int]:
    """Show the rows to the columns for as long as one wants more. Returns the filled columns."""
    guesses = {ways[0].index: ways for ways in candidates if len(ways) > 1}
    certain = [*(ways[0] for ways in candidates if len(ways) == 1), *log]

    def watching() -> list[Column]:
        possible = [way for ways in guesses.values() for way in ways if way.possible]
        return [*possible, *(column for column in certain if column.needs_more_rows)]

    filled: set[int] = set()
    for batch in batches if watching() else ():
        filled |= {index for index in guesses.keys() - filled if guessing.is_filled(batch, index)}
        for column in watching():
            column.see(batch)
        if not watching():
            break
    return filled


def _choose(
    candidates: list[list[Column]], filled: set[int], layout: Layout
) -> tuple[list[Column], list[str]]:
    """The best way to read each column, and notes on those that were nearly something else."""
    columns, notes = [], []
    for ways in candidates:
        column, shown = ways[0], layout.columns[ways[0].index]
        if len(ways) > 1:
            column, why, note = guessing.best(ways, filled=column.index in filled)
            shown.kind, shown.why = column.kind, why or shown.why
            notes += [note] if note else []
        columns.append(column)
    return columns, notes


def existing_targets(column_names: Sequence[str]) -> Known:
    keys = [name_key(name) for name in column_names if not NOT_TEXT.search(name)]
    known: Known = {key: {Kind.TAG: ""} for key in names.find_targets(Kind.TAG, keys)}
    for key, holds in names.find_holds(keys).items():
        known.setdefault(key, {})[Kind.ATTRIBUTE] = holds
    return known


def _compare_with_existing(columns: Sequence[Column], known: Known, layout: Layout) -> None:
    """Refuse a column that its attribute cannot take, and offer near names to the new ones."""
    new = []
    for column in (column for column in columns if column.target):
        shown = layout.columns[column.index]
        holds = known.get(name_key(column.into), {}).get(column.target)
        if holds is None:
            new.append(column)
        elif holds != column.holds and column.index not in column.context.outgrown:
            cause = _conversion(column.into, holds, column.holds)
            raise Problem(cause, remedies.OTHER_KIND, column.name)
        elif not (holds and (TYPES[holds].lists_values or TYPES[holds].keeps_text)):
            # Some later cell may not fit.
            # Counts of 0 and 1 are taken for a tag, until a later file has a 2.
            counts = not holds and all(map(str.isdigit, shown.sample))
            wider = TEXT if holds and column.holds_codes else NUMBER if counts else CHOICE
            shown.advice = _conversion(column.into, holds, wider.name)
    taken = {name_key(column.into) for column in columns}
    living = tags_and_attributes().values_list("key", "name") if new else []
    others = {headers.squeezed(name): name for key, name in living if key not in taken}
    for column in new:
        layout.columns[column.index].offer = _nearest(column.into, others)


def _conversion(name: str, holds: str, wanted: str) -> str:
    advice = _(
        "%(name)s already exists as a %(kind)s. To change that, press Convert on its page, or run:"
        " bitsift convert %(argument)s %(wanted)s."
    )
    details = {"name": quoted(name), "argument": shlex.quote(name), "wanted": wanted}
    return advice % {"kind": TYPES[holds].label if holds else Kind.TAG.label, **details}


def near_tag(name: str) -> str:
    """The tag that a list's new name may have been meant for, if there is one."""
    tags = dict(Tag.objects.values_list("key", "name"))
    if name_key(name) in tags:
        return ""
    return _nearest(name, {headers.squeezed(tag): tag for tag in tags.values()})


def _nearest(name: str, spellings: dict[str, str]) -> str:
    wanted, scorer = headers.squeezed(name), OSA.normalized_similarity
    for near, *_score in process.extract(wanted, [*spellings], scorer=scorer, score_cutoff=_ALIKE):
        # Names that differ in a number, as spend_2023 and spend_2024 do, differ on purpose.
        if near and re.findall(r"\d+", near) == re.findall(r"\d+", wanted):
            return spellings[near]
    return ""


def _refuse_merged_sums(table: Table, columns: Iterable[Column]) -> None:
    for column in columns:
        if column.adds_rows and column.index in table.merged:
            cause = _(
                "The column %s has merged cells, which a sum would count once for each of their"
                " rows. Unmerge them, and leave each amount in the rows that it counts for."
            )
            raise Refusal(cause % quoted(column.name))


def _heading(table: Table, layout: Layout, index: int) -> Heading:
    column = layout.columns[index]
    return Heading(column.name, index, column.sample, table.types[index] if table.types else None)


def _free_column(name: str, layout: Layout, remedy: Remedy | None = None) -> int:
    """The column of this name, which must not hold the IDs, or a log's events, dates or keys."""
    shown = layout.names
    found = _named(name, shown)
    _refuse_twins([shown[at] for at in found])
    if found and not layout.columns[found[0]].kind:
        return found[0]
    cause = _no_column(name, shown)
    if found:
        cause = _("The column %s already says who, what or when.") % quoted(name)
    if found and layout.columns[found[0]].kind == ColumnReport.KEY:
        cause = _("The column %s already holds the keys.") % quoted(name)
    raise Problem(cause, remedy) if remedy else Refusal(cause)


def _named(name: str, shown: list[str]) -> list[int]:
    key = name_key(name)
    if found := [index for index, other in enumerate(shown) if name_key(other) == key]:
        return found
    # A column without a name may have been chosen in another language.
    forms = headers.translations("column %s")
    unnamed = (at for at, other in enumerate(shown) if other == _by_number(at))
    return [at for at in unnamed if any(name_key(form % (at + 1)) == key for form in forms)]


def _by_number(index: int) -> str:
    return _("column %s") % (index + 1)


def _refuse_twins(shown: list[str]) -> None:
    counts = Counter(map(name_key, shown))
    for name in shown:
        if counts[name_key(name)] > 1:
            raise Refusal(_("Two columns are named %s. Rename or remove one.") % quoted(name))


def _no_column(name: str, shown: list[str]) -> str:
    details = {"name": quoted(name), "columns": _listed(shown)}
    return _("There is no column %(name)s. The columns are: %(columns)s.") % details


def _listed(shown: list[str]) -> str:
    return listing([*map(quoted, shown[:30]), *["…"] * (len(shown) > 30)])
