"""Which event each row of a log is of, and what is stored about those events already."""

from collections.abc import Iterable

import numpy as np
from django.utils.translation import gettext as _

from core.errors import quoted
from tags.bitmaps.bits import Integers
from tags.formats.table import Batch
from tags.imports.columns.base import Fault, Reasons, rows_holding
from tags.imports.columns.cells import BLANK, Names, without_nulls
from tags.imports.options import Options
from tags.models import Event
from tags.query.names import name_key
from tags.store import days, properties
from tags.store.properties import Known


class EventNames:
    """An event's label is its place in `names`. Without a column, the one event's is 0."""

    def __init__(self, options: Options, column: int | None) -> None:
        self.column, self._names = column, Names(options.event_column)
        self.names = self._names.spellings
        self._stored: dict[int, tuple[dict[str, Known], int]] = {}
        if column is None:
            self._names.labels([options.event or ""])

    def labels(self, batch: Batch) -> Integers:
        """For each row. BLANK where it names no event."""
        if self.column is None:
            return np.zeros(len(batch), np.int64)
        return self._read(batch, self.column)[0][batch.cells(self.column).codes]

    def faults(self, batch: Batch) -> Iterable[Fault]:
        if self.column is None:
            return ()
        return rows_holding(batch.cells(self.column).codes, self._read(batch, self.column)[1])

    def _read(self, batch: Batch, column: int) -> tuple[Integers, Reasons]:
        if "events" not in (cells := batch.cells(column)).readings:
            labels, reasons = self._names.labels(without_nulls(cells.distinct).to_pylist())
            unnamed = _("The column %s names no event.") % quoted(self._names.column)
            blanks = dict.fromkeys(np.flatnonzero(labels == BLANK).tolist(), unnamed)
            cells.readings["events"] = labels, blanks | reasons
        return cells.readings["events"]

    def properties(self, label: int) -> dict[str, Known]:
        return self._found(label)[0]

    def last_expired_day(self, label: int) -> int:
        """Up to then, the event keeps only who did it on which day."""
        return self._found(label)[1]

    def _found(self, label: int) -> tuple[dict[str, Known], int]:
        if label not in self._stored:
            self._stored[label] = {}, 0
            if event := Event.objects.filter(key=name_key(self.names[label])).first():
                due = days.today().toordinal() - event.detail_days if event.detail_days else 0
                self._stored[label] = properties.known(event.pk), max(due, event.expired_day or 0)
        return self._stored[label]
