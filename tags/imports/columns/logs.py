"""A log: each row is an occurrence, with its user, its event, its time and its properties."""

from collections.abc import Iterable, Iterator
from heapq import merge

import numpy as np
import pyarrow as pa
from django.utils.translation import gettext as _

from core.errors import TooLarge, quoted
from tags.bitmaps import periods, rows
from tags.bitmaps.bitmap import Bitmap, runs, stable_order
from tags.bitmaps.bits import SHIFT, SPAN, Integers
from tags.events.occurrences import last_day
from tags.formats.table import Batch, Mask
from tags.imports.columns.base import Column, Fault, Haste, Heading, ImportContext, Owners, Written
from tags.imports.columns.cells import UNFIT, grouped, pairs
from tags.imports.columns.dates import DateColumn
from tags.imports.columns.event_names import EventNames
from tags.imports.columns.keys import KeyColumn
from tags.imports.columns.moments import Moments, says_utc
from tags.imports.columns.properties import PropertyColumn, refuse_too_many
from tags.imports.columns.times_of_day import TimesOfDay
from tags.imports.disk_sort import TableLedger
from tags.models import Kind
from tags.store.drafts import Draft

MOST_BLOCK_BYTES = 1 << 30
# A group is one block of rows. Its number is its event's label, its chunk's number and its day.
_GROUP, _OFFSET = TableLedger.GROUP, "offset"
_DAY_BITS = _CHUNK_BITS = 20
_EVENT_SHIFT = _DAY_BITS + _CHUNK_BITS


class Log(DateColumn):
    """Reads the date column, and gathers from the others what they have read of each row."""

    guessed, target = False, ""

    def __init__(self, heading: Heading, context: ImportContext, events: EventNames) -> None:
        super().__init__(heading, context)
        self.events = events
        self.times: TimesOfDay | None = None
        self.keys: KeyColumn | None = None
        self.properties: list[PropertyColumn] = []
        self._expired, self._haste = 0, Haste(context)
        self._rows = TableLedger(context.spill)
        self._last_day = last_day()

    @property
    def columns(self) -> list[Column]:
        """All that read for it, itself first."""
        return [self, *filter(None, (self.times, self.keys)), *self.properties]

    @property
    def needs_more_rows(self) -> bool:
        return super().needs_more_rows and not self._haste.satisfied

    @property
    def is_in_utc(self) -> bool:
        return any(says_utc(column.name) for column in (self, self.times) if column)

    def see(self, batch: Batch) -> None:
        """Standard times say nothing about the order of day and month."""
        if not self.times and Moments.if_standard(batch.columns[self.index], self.context.zone):
            self._haste.saw(len(batch))
        else:
            self._haste.saw_other()
            super().see(batch)

    def check(self, batch: Batch) -> Iterable[Fault]:
        zone, way = self.context.zone, self.vote.leaders[0]
        codes: np.ndarray | slice = slice(None)
        whole = batch
        if self.times:
            whole = batch.replaced(self.index, self.times.added_to(batch, self.index))
        if not (moments := Moments.if_standard(whole.columns[self.index], zone)):
            self._haste.met_other()
            cells = whole.cells(self.index)
            moments, codes = Moments(cells.distinct, zone), cells.codes
        self._moments, self._codes = self.as_headed(moments), codes
        self._days = days = self._moments.days[way][codes]
        outside = (days != UNFIT) & ((days < periods.FIRST_DAY) | (days > periods.LAST_DAY))
        far = _("The day %s is not between 1900 and 2199. Check its year.")
        ahead = _("The day %s is more than two days in the future. Check the clock or the year.")
        faults = merge(
            self.misfits(batch, days == UNFIT),
            self._wrong_days(batch, outside, far),
            self._wrong_days(batch, days > self._last_day, ahead),
            self.events.faults(batch),
            key=lambda fault: fault.row,
        )
        return (fault._replace(column="") for fault in faults)

    def _wrong_days(self, batch: Batch, wrong: Mask, reason: str) -> Iterator[Fault]:
        for row in np.flatnonzero(wrong).tolist():
            yield Fault(row, reason % quoted(batch.text(self.index, row)))

    def take(self, owners: Owners) -> None:
        labels, positions = self.events.labels(owners.batch), owners.positions
        at = self._moments.instants(self.vote.leaders[0])[self._codes]
        columns = {
            _GROUP: labels << _EVENT_SHIFT | positions >> SHIFT << _DAY_BITS | self._days,
            _OFFSET: (positions & (SPAN - 1)).astype(np.int32),
            rows.AT: at,
            rows.TIMED: self._moments.timed[self._codes],
        }
        for each in self.properties:
            columns |= each.taken(owners.batch)
        table = pa.table(columns)
        self._rows.add(self.keys.hold(owners.batch, labels, table) if self.keys else table)

    def write(self, draft: Draft) -> Written:
        for table in self.keys.released() if self.keys else ():
            self._rows.add(table)
            self.context.progress(1)
        written = self.keys.outcome() if self.keys else Written()
        if written.conflicts:
            return written
        ends: list[int] = []
        for table in self._rows.ranges():
            _refuse_if_huge(table)
            for label, own in _by_event(table):
                groups = rows.numbers(own, _GROUP) & (1 << _EVENT_SHIFT) - 1
                positions = groups >> _DAY_BITS << SHIFT | rows.numbers(own, _OFFSET)
                days = groups & (1 << _DAY_BITS) - 1
                self._give(draft, label, positions, days, own)
                ends += int(days.min()), int(days.max())
            self.context.progress(1)
        for label, name in enumerate(self.events.names):
            refuse_too_many(draft, name, self.events.properties(label), self.properties)
        if not ends:
            return written
        note = _("Rows older than the event keeps its details, which count only as days: %s.")
        notes = [*written.notes, *[note % f"{self._expired:,}"] * bool(self._expired)]
        span = {"first": self.shown(min(ends)), "last": self.shown(max(ends))}
        span["zone"] = self.context.zone.key
        return Written(notes, days=_("%(first)s to %(last)s, in %(zone)s") % span)

    def _give(
        self, draft: Draft, label: int, positions: Integers, days: Integers, table: pa.Table
    ) -> None:
        name = self.events.names[label]
        if (expired := days <= self.events.last_expired_day(label)).any():
            for day, users in grouped(pairs(days[expired], positions[expired])).items():
                draft.happened(name, day, _smallest(users))
            self._expired += int(expired.sum())
            positions, days, table = positions[~expired], days[~expired], table.filter(~expired)
        if not len(table):
            return
        columns = {rows.AT: table[rows.AT], rows.TIMED: table[rows.TIMED]}
        assignment = draft.assignment(Kind.EVENT, name)
        if self.keys and rows.keyed(table).any():
            columns[rows.KEY], assignment.key_name = table[rows.KEY], self.keys.name
        declared = assignment.properties
        for each in self.properties:
            if (values := each.values(label, table)) is not None:
                columns[rows.column_of(each.key)] = values
                declared[each.key] = each.declared(label, values, declared.get(each.key))
        draft.occurred(name, positions, days, pa.table(columns))


def _refuse_if_huge(table: pa.Table) -> None:
    """Only a single block makes it so large, and that is stored and read whole."""
    if table.nbytes > MOST_BLOCK_BYTES:
        cause = _(
            "The rows of one event on one day take over %s MB for a million users. Leave out some"
            " columns, or import fewer rows."
        )
        raise TooLarge(cause % f"{MOST_BLOCK_BYTES >> 20:,}")


def _by_event(table: pa.Table) -> Iterator[tuple[int, pa.Table]]:
    labels = rows.numbers(table, _GROUP) >> _EVENT_SHIFT
    if labels.min() == labels.max():
        yield int(labels[0]), table
        return
    order, table = stable_order(labels), table.combine_chunks()
    for label, run in runs(labels[order]):
        yield label, table.take(order[run])


def _smallest(users: Bitmap) -> Bitmap:
    """A log has many days, and few users on each."""
    return Bitmap((number, bits.smallest()) for number, bits in users.chunks.items())
