"""A log: who did what, and when."""

from collections.abc import Iterable, Iterator
from heapq import merge

import numpy as np
import pyarrow as pa
from django.utils.translation import gettext as _

from config.errors import quoted
from tags.bitmaps import periods
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SPAN, Bits
from tags.events import last_day
from tags.imports import planning
from tags.imports.faults import Fault, rows_holding
from tags.imports.grouping import BLANK, Names, grouped, pairs
from tags.imports.kinds.base import Owners, Setting
from tags.imports.kinds.date import DateColumn
from tags.imports.problems import Problem, Remedy
from tags.imports.report import ColumnReport, Report
from tags.imports.rows import Batch, Table, unwrapped
from tags.imports.spellings.moments import Moments, is_date_name
from tags.imports.spellings.ways import UNFIT, without_nulls
from tags.imports.spill import Ledger
from tags.models import Installation
from tags.store.drafts import Draft

_DAY_BITS = 20


class Log(DateColumn):
    """Reads the date column, and the event column if there is one."""

    guessed = False

    def __init__(self, index: int, event_column: int | None, setting: Setting) -> None:
        super().__init__(setting.report.columns[index].name, index, setting)
        self._event_column = event_column
        self._events = Names(self.options.event_column)
        self._happenings = Ledger(setting.spill)
        self._last_day = last_day()

    def check(self, batch: Batch) -> Iterable[Fault]:
        super().check(batch)
        days = self.fields[0]
        outside = (days != UNFIT) & ((days < periods.FIRST_DAY) | (days > periods.LAST_DAY))
        faults = merge(
            self.misfits(batch, days == UNFIT),
            self._outside(batch, np.flatnonzero(outside).tolist()),
            self._ahead(batch, np.flatnonzero(days > self._last_day).tolist()),
            self._check_events(batch),
            key=lambda fault: fault.row,
        )
        return (fault._replace(column="") for fault in faults)

    def _outside(self, batch: Batch, rows: list[int]) -> Iterator[Fault]:
        reason = _("The day %s is not between 1900 and 2199. Check its year.")
        return (Fault(row, reason % quoted(batch.text(self.index, row))) for row in rows)

    def _ahead(self, batch: Batch, rows: list[int]) -> Iterator[Fault]:
        reason = _("The day %s is more than two days in the future. Check the clock or the year.")
        return (Fault(row, reason % quoted(batch.text(self.index, row))) for row in rows)

    def _check_events(self, batch: Batch) -> Iterable[Fault]:
        if self._event_column is None:
            self._labels = self._events.labels([self.options.event or ""])[0].repeat(len(batch))
            return ()
        cells = batch.cells(self._event_column)
        labels, reasons = self._events.labels(without_nulls(cells.distinct).to_pylist())
        self._labels = labels[cells.codes]
        blanks = np.flatnonzero(labels == BLANK).tolist()
        unnamed = _("The column %s names no event.") % quoted(self.options.event_column)
        return rows_holding(cells.codes, dict.fromkeys(blanks, unnamed) | reasons)

    def take(self, owners: Owners) -> None:
        what = self._labels << _DAY_BITS | self.fields[0]
        self._happenings.add(owners.positions[owners.order], what[owners.order])

    def write(self, draft: Draft) -> None:
        days: set[int] = set()
        for positions, what in self._happenings.ranges():
            distinct, labels = np.unique(what, return_inverse=True)
            for label, users in grouped(pairs(labels, positions)).items():
                event, day = divmod(int(distinct[label]), 1 << _DAY_BITS)
                draft.happened(self._events.spellings[event], day, _compact(users))
                days.add(day)
            self.setting.progress(1)
        if days:
            span = {"first": self.shown(min(days)), "last": self.shown(max(days))}
            span["zone"] = self.zone.key
            self.setting.report.days = _("%(first)s to %(last)s, in %(zone)s") % span


def _compact(users: Bitmap) -> Bitmap:
    """A log has many days, and few users on each."""
    return Bitmap(
        (number, Bits(bits.as_roaring()) if len(bits) < SPAN // 32 else bits)
        for number, bits in users.chunks.items()
    )


def open_log(table: Table, setting: Setting) -> Log:
    """Marks the columns that it takes in the report."""
    options, report = setting.options, setting.report
    events = None
    if options.event_column:
        events = planning.free_column(options.event_column, report, Remedy.EVENT_COLUMN)
        report.columns[events].kind = ColumnReport.EVENT
    if options.date_column:
        dates = planning.free_column(options.date_column, report, Remedy.DATE_COLUMN)
    else:
        dates = _date_column(table, report)
    report.columns[dates].kind = ColumnReport.WHEN
    return Log(dates, events, setting)


def _date_column(table: Table, report: Report) -> int:
    free = [at for at, column in enumerate(report.columns) if not column.kind]
    named = [at for at in free if is_date_name(table.names[at])]
    dated = [at for at in free if _mostly_dates(table, at)]
    found = [at for at in named if at in dated] or dated or named
    if len(found) == 1:
        return found[0]
    if found:
        cause = _("Several columns could say when: %s.")
    else:
        cause = _("No column plainly holds dates. The columns are: %s.")
    shown = [report.columns[at].name for at in found or range(len(report.columns))]
    raise Problem(cause % planning.listed(shown), Remedy.DATE_COLUMN)


def _mostly_dates(table: Table, column: int) -> bool:
    cells = [row.cells[column].strip() for row in table.sample if column < len(row.cells)]
    moments = Moments(unwrapped(pa.array(cells, pa.string())), Installation.get().zone)
    telling = ~moments.like_numbers() | is_date_name(table.names[column])
    most = max(int(((days != UNFIT) & telling).sum()) for days in moments.days.values())
    return 2 * most > (~moments.blank).sum()
