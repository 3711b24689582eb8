"""Deciding which column holds the IDs, and how each of the others is read."""

from collections import Counter
from collections.abc import Callable, Iterator

import pyarrow.compute as pc
from django.utils.translation import gettext as _

from config.errors import Refusal, quoted
from tags.imports import headers
from tags.imports.kinds import KINDS
from tags.imports.kinds.base import Column
from tags.imports.kinds.choice import MAX_GUESSED
from tags.imports.kinds.skip import SkippedColumn
from tags.imports.options import Header, Options
from tags.imports.problems import Problem, Remedy
from tags.imports.report import ColumnReport, Report
from tags.imports.rows import Batch, Table
from tags.models import Kind
from tags.query.names import name_key
from tags.store import names
from tags.store.ids import NOT_TEXT

_SAMPLE_VALUES = 3
Decision = tuple[type[Column], str]  # A kind, and why.


def describe(table: Table, report: Report) -> None:
    for index, name in enumerate(table.names):
        cells = (row.cells[index].strip()[:80] for row in table.sample if index < len(row.cells))
        values = list(dict.fromkeys(filter(None, cells)))[:_SAMPLE_VALUES]
        report.columns.append(ColumnReport(name or _("column %s") % (index + 1), sample=values))


def id_column(table: Table, options: Options, report: Report) -> int:
    shown = [column.name for column in report.columns]
    if options.id_column:
        found = _named(options.id_column, shown)
    elif not (found := [at for at, name in enumerate(table.names) if headers.is_id_name(name)]):
        found = _only_column(table, options)
    elif len(found) > 1:  # An export may carry an attribute named like an ID.
        known = _existing([shown[at] for at in found])
        found = [at for at in found if name_key(shown[at]) not in known] or found
    if len(found) == 1:
        report.columns[found[0]].kind = ColumnReport.ID
        return found[0]
    if found:
        _refuse_twins([shown[at] for at in found])
        cause = _("Several columns could hold the IDs: %s.") % _listed([shown[at] for at in found])
    elif options.id_column:
        cause = _no_column(options.id_column, shown)
    else:
        cause = _("No column is named like an ID. The columns are: %s.") % _listed(shown)
    raise Problem(cause, Remedy.ID_COLUMN)


def plan(
    table: Table, ids: int, options: Options, report: Report, survey: Callable[[], Iterator[Batch]]
) -> list[Column]:
    """A reader for each column but the IDs. Calls `survey` only if a kind must be guessed."""
    shown = [column.name for column in report.columns]
    _refuse_twins(shown)
    decided = _chosen(shown, ids, options)
    existing = _existing(shown)
    undecided = {}
    for index, name in enumerate(table.names):
        if index == ids or index in decided:
            continue
        key = name_key(name)
        matching = [kind for kind in KINDS.values() if kind.target in existing.get(key, ())]
        usual = [kind for kind in KINDS.values() if key in kind.usual_names]
        if not name:
            decided[index] = SkippedColumn, _("it has no name")
        elif len(matching) == 1:
            decided[index] = matching[0], _("it already exists")
        elif usual and not matching:
            decided[index] = usual[0], ""
        else:
            undecided[index] = matching or list(KINDS.values())
    if undecided:
        decided |= _guessed(undecided, survey())
    for index, (kind, why) in decided.items():
        report.columns[index].kind, report.columns[index].why = kind.kind, why
    for index, (kind, _why) in decided.items():
        if kind.target:
            names.clean_name(shown[index])
    return [decided[index][0](shown[index], index, options) for index in sorted(decided)]


def _guessed(
    candidates: dict[int, list[type[Column]]], batches: Iterator[Batch]
) -> dict[int, Decision]:
    guesses = {at: {kind: kind.guess() for kind in kinds} for at, kinds in candidates.items()}
    filled = set()
    for batch in batches:
        for index, open_guesses in guesses.items():
            if not open_guesses:
                continue
            cells = batch.cells(index)
            if pc.any(pc.not_equal(cells.distinct, "")).as_py():
                filled.add(index)
            for guess in open_guesses.values():
                guess.see(cells)
            guesses[index] = {kind: g for kind, g in open_guesses.items() if g.possible}
        if not any(guesses.values()):
            break
    unsuited = _("it has over %s different values, or long text") % f"{MAX_GUESSED:,}"
    return {
        index: (next(iter(left)), "")
        if left and index in filled
        else (SkippedColumn, unsuited if index in filled else _("it is empty"))
        for index, left in guesses.items()
    }


def _chosen(shown: list[str], ids: int, options: Options) -> dict[int, Decision]:
    chosen = {}
    for name, kind in options.columns.items():
        if not (found := _named(name, shown)):
            raise Refusal(_no_column(name, shown))
        if found[0] == ids:
            raise Refusal(_("The column %s holds the IDs, so it has no kind.") % quoted(name))
        if name_key(kind) not in KINDS:
            raise Refusal(
                _("There is no kind of column %(kind)s. The kinds are: %(kinds)s.")
                % {"kind": quoted(kind), "kinds": ", ".join(KINDS)}
            )
        chosen[found[0]] = KINDS[name_key(kind)], _("as you chose")
    return chosen


def _only_column(table: Table, options: Options) -> list[int]:
    used = {at for row in table.sample for at, cell in enumerate(row.cells) if cell.strip()}
    used = {at for at, name in enumerate(table.names) if name} or used & {*range(len(table.names))}
    if len(used) > 1:
        return []
    if not table.headed and options.tag is None and options.header != Header.NO:
        raise Problem(_("The file has no header, so it is a list of users."), Remedy.TAG)
    return list(used) or [0]


def _existing(column_names: list[str]) -> dict[str, set[str]]:
    """The kinds of target that have each name."""
    keys = [name_key(name) for name in column_names if not NOT_TEXT.search(name)]
    found: dict[str, set[str]] = {}
    for kind in Kind.values:
        for key in names.find_targets(kind, keys):
            found.setdefault(key, set()).add(kind)
    return found


def _named(name: str, shown: list[str]) -> list[int]:
    return [index for index, other in enumerate(shown) if name_key(other) == name_key(name)]


def _refuse_twins(shown: list[str]) -> None:
    counts = Counter(map(name_key, shown))
    for name in shown:
        if counts[name_key(name)] > 1:
            raise Refusal(_("Two columns are named %s. Rename or remove one.") % quoted(name))


def _no_column(name: str, shown: list[str]) -> str:
    details = {"name": quoted(name), "columns": _listed(shown)}
    return _("There is no column %(name)s. The columns are: %(columns)s.") % details


def _listed(shown: list[str]) -> str:
    return ", ".join([*map(quoted, shown[:30]), *["…"] * (len(shown) > 30)])
