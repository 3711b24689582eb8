"""A column of dates: an attribute named after it."""

from collections.abc import Iterable
from datetime import date
from functools import cached_property
from zoneinfo import ZoneInfo

import pyarrow as pa
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from config.errors import quoted
from tags.bitmaps.bits import Integers
from tags.bitmaps.planes import Numbers
from tags.imports.faults import Fault
from tags.imports.kinds.base import Setting
from tags.imports.kinds.spelled import Spelled
from tags.imports.options import DateOrder
from tags.imports.problems import Problem, Remedy
from tags.imports.rows import Batch, Mask
from tags.imports.spellings.moments import SERIAL, Moments, is_date_name
from tags.imports.spellings.ways import UNFIT, Vote
from tags.models import Holds, Installation
from tags.query.ranges import EPOCH
from tags.store.drafts import Draft

_GLANCE = 200


class DateColumn(Spelled):
    kind = "date"
    label = gettext_lazy("Date")
    holds = Holds.DATE
    possible = True

    def __init__(self, name: str, index: int, setting: Setting) -> None:
        super().__init__(name, index, setting)
        named = self.options.date_order
        self.vote = Vote([named] if named else DateOrder.values, index)

    @cached_property
    def zone(self) -> ZoneInfo:
        return Installation.get().zone

    def see(self, batch: Batch) -> None:
        cells = batch.cells(self.index)
        if self.guessed and self._plainly_not(cells.distinct[:_GLANCE]):
            self.possible = False
            return
        moments = Moments(cells.distinct, self.zone)
        self.weigh(batch, cells, moments.days, moments.blank, self._unconvincing(moments))

    def _unconvincing(self, moments: Moments) -> Mask:
        return moments.like_numbers() & (not is_date_name(self.name))

    def _plainly_not(self, some: pa.Array) -> bool:
        """Reading many different cells as dates is slow, so a column with none is left early."""
        if self.tally.fitting or len(some) < _GLANCE:
            return False
        moments = Moments(some, self.zone)
        convincing = ~self._unconvincing(moments)
        return all((days[convincing] == UNFIT).all() for days in moments.days.values())

    def settle(self) -> None:
        if doubt := self.vote.doubt():
            days = Moments(pa.array([doubt[1]]), self.zone).days
            readings = sorted({int(days[way][0]) for way in self.vote.leaders} - {UNFIT})
            cause = _(
                "On %(place)s: Nothing in the column %(name)s shows which day %(value)s is:"
                " %(days)s."
            ) % {
                "place": doubt[0],
                "name": quoted(self.name),
                "value": quoted(doubt[1]),
                "days": _(" or ").join(map(self.shown, readings)),
            }
            raise Problem(cause, Remedy.DATE_ORDER)
        self.misfit = _("In the column %(name)s, %(value)s is not a date.")
        if self.options.date_order or any(self.vote.against.values()):
            way = str(DateOrder(self.vote.leaders[0]).label)
            self.setting.report.columns[self.index].way = way
            self.misfit += " " + _("The column is read as “%s”.") % way
        if any(map(SERIAL.fullmatch, self.setting.report.columns[self.index].sample)):
            self.misfit += " " + _("In the spreadsheet, format the column as dates.")

    def check(self, batch: Batch) -> Iterable[Fault]:
        cells = batch.cells(self.index)
        moments = Moments(cells.distinct, self.zone)
        self.fields = [moments.days[self.vote.leaders[0]][cells.codes]]
        self.filled = ~moments.blank[cells.codes]
        return self.misfits(batch, self.filled & (self.fields[0] == UNFIT))

    def give(self, draft: Draft, positions: Integers, fields: Integers) -> None:
        draft.measure(self.into, self.holds, positions, Numbers.scaled(fields[0] - EPOCH))

    def shown(self, *fields: int) -> str:
        return date.fromordinal(fields[0]).isoformat()
