"""Columns of dates, date-times and Unix times, cut into days."""

import re
from collections.abc import Iterable, Sequence
from datetime import date

import pyarrow as pa
from django.utils.translation import gettext as _

from core.errors import quoted
from tags.attribute_types.date import DATE
from tags.bitmaps.bits import Integers
from tags.bitmaps.planes import Numbers
from tags.formats.source import Problem
from tags.formats.table import Batch
from tags.imports import remedies
from tags.imports.columns.attributes import VotingColumn
from tags.imports.columns.base import Fault
from tags.imports.columns.cells import UNFIT
from tags.imports.columns.moments import Moments, says_utc
from tags.imports.options import DateOrder
from tags.query.ranges import EPOCH
from tags.store.drafts import Draft

SERIAL = re.compile(r"[2-5]\d{4}([.,]\d+)?")  # How a spreadsheet counts the days of our time.
_GLANCE = 200


class DateColumn(VotingColumn):
    kind = holds = DATE.name
    option, ways, typed_way = "date_order", DateOrder.values, DateOrder.YMD.value
    possible = True

    def see(self, batch: Batch) -> None:
        cells = batch.cells(self.index)
        if self.guessed and self._plainly_not(cells.distinct[:_GLANCE]):
            self.possible = False
            return
        moments = Moments(cells.distinct, self.context.zone)
        self.weigh(batch, cells, moments.days, moments.blank, moments.unconvincing(self.name))

    def _plainly_not(self, some: pa.Array) -> bool:
        """Reading many different cells as dates is slow, so a column with none is left early."""
        if self.tally.fitting or len(some) < _GLANCE:
            return False
        moments = Moments(some, self.context.zone)
        convincing = ~moments.unconvincing(self.name)
        return all((days[convincing] == UNFIT).all() for days in moments.days.values())

    def settle(self, decimal_marks: Sequence[str]) -> str:
        if doubt := self.vote.doubt():
            days = Moments(pa.array([doubt[1]]), self.context.zone).days
            readings = sorted({int(days[way][0]) for way in self.vote.leaders} - {UNFIT})
            cause = _(
                "On %(place)s: Nothing in the column %(name)s shows which day %(value)s is:"
                " %(days)s."
            )
            details = {"place": doubt[0], "name": quoted(self.name), "value": quoted(doubt[1])}
            details["days"] = _(" or ").join(map(self.shown, readings))
            raise Problem(cause % details, remedies.DATE_ORDER)
        self.misfit = _("In the column %(name)s, %(value)s is not a date.")
        way = ""
        if self.options.date_order or any(self.vote.against.values()):
            way = str(DateOrder(self.vote.leaders[0]).label)
            self.misfit += " " + _("The column is read as “%s”.") % way
        if any(map(SERIAL.fullmatch, self.heading.sample)):
            self.misfit += " " + _("In the spreadsheet, format the column as dates.")
        return way

    def check(self, batch: Batch) -> Iterable[Fault]:
        cells = batch.cells(self.index)
        moments = self.as_headed(Moments(cells.distinct, self.context.zone))
        self.fields = [moments.days[self.vote.leaders[0]][cells.codes]]
        self.filled = ~moments.blank[cells.codes]
        return self.misfits(batch, self.filled & (self.fields[0] == UNFIT))

    @property
    def is_in_utc(self) -> bool:
        return says_utc(self.name)

    def as_headed(self, moments: Moments) -> Moments:
        return moments.in_utc() if self.is_in_utc else moments

    def give(self, draft: Draft, positions: Integers, fields: Integers) -> None:
        draft.measure(self.into, self.holds, positions, Numbers.scaled(fields[0] - EPOCH))

    def shown(self, *fields: int) -> str:
        return date.fromordinal(fields[0]).isoformat()
