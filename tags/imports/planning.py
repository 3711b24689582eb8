"""Deciding which column holds the IDs, and how each of the others is read."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc
from django.conf import settings
from django.utils import translation
from django.utils.translation import gettext as _

from config.errors import Refusal, listing, quoted
from tags.imports import existing, headers, log_signs
from tags.imports.kinds import KINDS
from tags.imports.kinds.base import Column, Setting
from tags.imports.kinds.choice import MAX_GUESSED, ChoiceColumn
from tags.imports.kinds.mask import MaskColumn
from tags.imports.kinds.number import NumberColumn
from tags.imports.kinds.skip import SkippedColumn
from tags.imports.kinds.spelled import Spelled
from tags.imports.kinds.tag import TagColumn
from tags.imports.options import Header, Options
from tags.imports.problems import Problem, Remedy
from tags.imports.report import ColumnReport, Report
from tags.imports.rows import Batch, Table, unwrapped
from tags.imports.spellings.ways import without_nulls
from tags.query.names import name_key
from tags.store import names

_SAMPLE_VALUES, _SAMPLE_ROWS = 3, 5


def describe(table: Table, report: Report) -> None:
    if report.encoding not in ("", "utf-8", "utf-8-sig", report.options.encoding):
        note = _("The text is read as %s. If letters look wrong, name its encoding.")
        report.note(note % report.encoding)
    for index, name in enumerate(table.names):
        cells = (row.cells[index].strip()[:80] for row in table.sample if index < len(row.cells))
        texts = without_nulls(unwrapped(pa.array(cells, pa.string()))).to_pylist()
        values = list(dict.fromkeys(filter(None, texts)))[:_SAMPLE_VALUES]
        report.columns.append(ColumnReport(name or _by_number(index), sample=values))
    for row in [row for row in table.sample if row.filled][:_SAMPLE_ROWS]:
        report.first_rows.append([str(row.line), *(cell.strip()[:80] for cell in row.cells)])


def id_column(table: Table, options: Options, report: Report) -> int:
    shown = [column.name for column in report.columns]
    if options.id_column:
        found = _named(options.id_column, shown)
    elif not (found := [at for at, name in enumerate(table.names) if headers.is_id_name(name)]):
        found = _only_column(table, options)
    elif options.is_log:  # Its `id` may be the order's.
        if all(log_signs.is_bare_id(shown[at]) for at in found):
            found += [at for at, name in enumerate(table.names) if log_signs.names_users(name)]
    elif len(found) > 1:  # An export may carry an attribute named like an ID.
        known = existing.targets([shown[at] for at in found])
        found = [at for at in found if name_key(shown[at]) not in known] or found
    if len(found) == 1:
        report.columns[found[0]].kind = ColumnReport.ID
        return found[0]
    if found:
        _refuse_twins([shown[at] for at in found])
        cause = _("Several columns could hold the IDs: %s.") % listed([shown[at] for at in found])
    elif options.id_column:
        cause = _no_column(options.id_column, shown)
    else:
        cause = _("No column is named like an ID. The columns are: %s.") % listed(shown)
    raise Problem(cause, Remedy.ID_COLUMN)


def free_column(name: str, report: Report, remedy: Remedy | None = None) -> int:
    """The column of this name, which must not hold the IDs, or a log's events or dates."""
    shown = [column.name for column in report.columns]
    found = _named(name, shown)
    _refuse_twins([shown[at] for at in found])
    if found and not report.columns[found[0]].kind:
        return found[0]
    cause = _no_column(name, shown)
    if found:
        cause = _("The column %s already says who, what or when.") % quoted(name)
    raise Problem(cause, remedy) if remedy else Refusal(cause)


def plan(
    table: Table, setting: Setting, survey: Callable[[], Iterator[Batch]], log: Column | None = None
) -> list[Column]:
    """A reader for each column that has no part yet. Calls `survey` only if it must."""
    options, report = setting.options, setting.report
    chosen = {free_column(name, report): kind for name, kind in options.columns.items()}
    into = {free_column(name, report): other for name, other in options.into.items()}
    free = {at: into.get(at, c.name) for at, c in enumerate(report.columns) if not c.kind}
    if not log:
        _refuse_twins([column.name for column in report.columns])
    known = existing.targets(list(free.values()))
    certain: dict[int, Column] = {}
    guesses: dict[int, list[Column]] = {}
    for index, name in free.items():
        column, has = report.columns[index], known.get(name_key(name), {})
        if index in chosen:
            kinds, column.why = [_kind(chosen[index])], _("as you chose")
        elif log:
            kinds, column.why = [SkippedColumn], _("a log needs only who and when")
        elif not table.names[index] and index not in into:
            kinds, column.why = [SkippedColumn], _("it has no name")
        else:
            kinds, column.why = _candidates(name, has)
        readers = [kind.of(column.name, index, setting) for kind in kinds]
        for reader in readers:
            reader.into, reader.argument = name, chosen.get(index, "").partition(":")[2]
            reader.chosen, reader.guessed = index in chosen, not (index in chosen or has)
        if len(readers) > 1 and not has and readers[0].holds_codes:
            readers = [reader for reader in readers if not isinstance(reader, Spelled)]
        if len(readers) == 1:
            certain[index], column.kind = readers[0], readers[0].kind
        else:
            guesses[index] = readers
    filled = _survey([*certain.values(), *filter(None, [log])], guesses, survey)
    for index, readers in guesses.items():
        certain[index] = _best(readers, setting, filled=index in filled)
    columns = [certain[index] for index in sorted(certain)]
    for reader in columns:
        report.columns[reader.index].kind = reader.kind
    votes = [reader.vote.leaders for reader in columns if isinstance(reader, NumberColumn)]
    report.decimal_marks = sorted({leaders[0] for leaders in votes if len(leaders) == 1})
    _refuse_twins([reader.into for reader in columns if reader.target])
    log_signs.ask_if_events(report, [reader.name for reader in columns if reader.guessed])
    log_signs.ask_if_orders(table, report)
    existing.compare(columns, known, report)
    for reader in (columns := [*filter(None, [log]), *columns]):
        if reader.target and reader is not log:
            names.clean_name(reader.into)
        reader.settle()
    return [*setting.set_aside, *columns]  # Of two readers of a column, the last says its kind.


def _candidates(name: str, has: dict[str, str]) -> tuple[list[type[Column]], str]:
    guessable = [kind for kind in KINDS.values() if kind.possible]
    if matching := [kind for kind in guessable if has.get(kind.target) == kind.holds]:
        return matching, _("it already exists")
    return [kind for kind in KINDS.values() if name_key(name) in kind.usual_names] or guessable, ""


def _survey(
    certain: Sequence[Column],
    guesses: dict[int, list[Column]],
    batches: Callable[[], Iterator[Batch]],
) -> set[int]:
    """Show the file to the readers for as long as one wants it. Returns the filled columns."""

    def watching() -> list[Column]:
        possible = [reader for readers in guesses.values() for reader in readers if reader.possible]
        return [*possible, *(reader for reader in certain if reader.curious)]

    filled: set[int] = set()
    for batch in batches() if watching() else ():
        for index in guesses.keys() - filled:
            if pc.any(pc.not_equal(without_nulls(batch.cells(index).distinct), "")).as_py():
                filled.add(index)
        for reader in watching():
            reader.see(batch)
        if not watching():
            break
    return filled


def _best(readers: list[Column], setting: Setting, *, filled: bool) -> Column:
    name, index = readers[0].name, readers[0].index
    column = setting.report.columns[index]
    best = _suited(readers) if filled else None
    if best is None:
        most = next((r.most for r in readers if isinstance(r, ChoiceColumn)), MAX_GUESSED)
        unsuited = _("it has over %s different values, or long text") % f"{most:,}"
        column.why = unsuited if filled else _("it is empty")
    passed_over = readers[: readers.index(best)] if best else readers
    near = (reader for reader in passed_over if reader.tally.fitting > reader.tally.misfits)
    if objection := next((reader.objection for reader in near if reader.objection), ""):
        note = _("The column %(name)s is read as a %(kind)s: %(why)s.")
        details = {"name": quoted(name), "why": objection}
        if best:
            setting.report.note(note % {"kind": str(best.label).lower(), **details})
        else:
            column.why = objection
    return best or SkippedColumn.of(name, index, setting)


def _suited(readers: list[Column]) -> Column | None:
    suited = [reader for reader in readers if reader.suits]
    number = next((reader for reader in suited if isinstance(reader, NumberColumn)), None)
    # Ones and zeros with a rare 2 are counts, not answers with a mistake.
    if (
        number
        and isinstance(suited[0], TagColumn)
        and number.tally.misfits < suited[0].tally.misfits
    ):
        return number
    if not suited and any(reader.possible and reader.tally.mostly for reader in readers):
        # Only a value of another sort spoils it, so it is kept however many values it has.
        suited = [reader for reader in readers if isinstance(reader, ChoiceColumn)]
    return next(iter(suited), None)


def _kind(written: str) -> type[Column]:
    name, colon, _argument = written.partition(":")
    kind = KINDS.get(name_key(name))
    if kind is None or (colon and kind is not MaskColumn):
        raise Refusal(
            _("There is no kind of column %(kind)s. The kinds are: %(kinds)s.")
            % {"kind": quoted(written), "kinds": listing(KINDS)}
        )
    return kind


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
        raise Problem(_("The file has no header, so it is a list of users."), Remedy.TAG)
    return list(used) or [0]


def _named(name: str, shown: list[str]) -> list[int]:
    key = name_key(name)
    found = [index for index, other in enumerate(shown) if name_key(other) == key]
    # A column without a name may have been chosen in another language.
    unnamed = [] if found else [at for at, other in enumerate(shown) if other == _by_number(at)]
    for language, _name in settings.LANGUAGES if unnamed else ():
        with translation.override(language):
            found += [index for index in unnamed if name_key(_by_number(index)) == key]
    return found


def _by_number(index: int) -> str:
    return _("column %s") % (index + 1)


def _refuse_twins(shown: list[str]) -> None:
    counts = Counter(map(name_key, shown))
    for name in shown:
        if counts[name_key(name)] > 1:
            raise Refusal(_("Two columns are named %s. Rename or remove one.") % quoted(name))


def _no_column(name: str, shown: list[str]) -> str:
    details = {"name": quoted(name), "columns": listed(shown)}
    return _("There is no column %(name)s. The columns are: %(columns)s.") % details


def listed(shown: list[str]) -> str:
    return listing([*map(quoted, shown[:30]), *["…"] * (len(shown) > 30)])
