"""A column of numbers: an attribute named after it."""

from collections.abc import Iterable

import numpy as np
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from config.errors import quoted
from tags import values
from tags.bitmaps.bits import Integers
from tags.bitmaps.planes import DECIMALS, UNIT, Numbers
from tags.imports.faults import Fault
from tags.imports.kinds.base import Owners, Setting
from tags.imports.kinds.spelled import Spelled
from tags.imports.options import DecimalMark
from tags.imports.problems import Problem, Remedy
from tags.imports.rows import Batch
from tags.imports.spellings.moments import SERIAL, is_date_name
from tags.imports.spellings.numbers import Numerals
from tags.imports.spellings.ways import UNFIT, Vote
from tags.models import Holds
from tags.store.drafts import Draft


class NumberColumn(Spelled):
    kind = "number"
    label = gettext_lazy("Number")
    holds = Holds.NUMBER
    way_out = Remedy.REPEATED_NUMBERS
    possible = True

    def __init__(self, name: str, index: int, setting: Setting) -> None:
        super().__init__(name, index, setting)
        named = self.options.decimal
        self.vote = Vote([named] if named else DecimalMark.values, index)
        self._currencies: set[str] = set()
        self._rounded, self._first_rounded = 0, ""

    def see(self, batch: Batch) -> None:
        cells = batch.number_cells(self.index)
        numerals = Numerals(cells.distinct)
        readings = {mark: numerals.read(mark).whole for mark in DecimalMark.values}
        self.weigh(batch, cells, readings, numerals.blank)
        if numerals.like_codes().any():
            self.possible, self.objection = False, ""

    def settle(self) -> None:
        if doubt := self.vote.doubt():
            self._resolve(*doubt)
        comma = self.vote.leaders[0] == DecimalMark.COMMA
        self.misfit = (
            _("In the column %(name)s, %(value)s is not a number like 1234,5, of up to 18 digits.")
            if comma
            else _(
                "In the column %(name)s, %(value)s is not a number like 1234.5, of up to 18 digits."
            )
        )
        self.setting.report.columns[self.index].way = _("with decimal commas") if comma else ""

    def _resolve(self, place: str, value: str) -> None:
        """Where the decimal mark is a comma, spreadsheets separate columns by something else."""
        report = self.setting.report
        details = {"place": place, "name": quoted(self.name), "value": quoted(value)}
        if report.separator == "," and DecimalMark.COMMA not in report.decimal_marks:
            return
        may_infer = report.separator not in (",", ";")
        if may_infer and len(report.decimal_marks) == 1:
            self.vote = Vote(report.decimal_marks, self.index)
        elif may_infer and not report.sheet and "," not in value:
            note = _("In the column %(name)s, the point in %(value)s is read as a decimal point.")
            report.note(note % details)
        else:
            cause = _(
                "On %(place)s: Nothing in the column %(name)s shows whether %(value)s has decimals"
                " or thousands."
            )
            raise Problem(cause % details, Remedy.DECIMAL)

    def check(self, batch: Batch) -> Iterable[Fault]:
        cells = batch.number_cells(self.index)
        numerals = Numerals(cells.distinct)
        whole, fraction, rounded = numerals.read(self.vote.leaders[0])
        self.fields = [whole[cells.codes], fraction[cells.codes]]
        self.filled = ~numerals.blank[cells.codes]
        self._rounding = rounded[cells.codes]
        self._currencies |= numerals.currencies
        return self.misfits(batch, self.filled & (self.fields[0] == UNFIT))

    def take(self, owners: Owners) -> None:
        super().take(owners)
        if not self._rounded and self._rounding.any():
            self._first_rounded = owners.batch.text(self.index, int(np.argmax(self._rounding)))
        self._rounded += int(self._rounding.sum())

    def write(self, draft: Draft) -> None:
        super().write(draft)
        report, name = self.setting.report, quoted(self.name)
        sample = report.columns[self.index].sample
        if is_date_name(self.name) and sample and all(map(SERIAL.fullmatch, sample)):
            note = _(
                "The column %s is read as numbers. If they are a spreadsheet's dates, format them"
                " as dates and save the file again."
            )
            report.note(note % name)
        if self._rounded:
            note = _(
                "Numbers in the column %(name)s that are rounded to %(decimals)s decimals:"
                " %(count)s, such as %(value)s."
            )
            details = {"count": f"{self._rounded:,}", "value": quoted(self._first_rounded)}
            report.note(note % {"name": name, "decimals": DECIMALS, **details})
        if len(self._currencies) > 1:
            note = _("The column %(name)s mixes currencies (%(signs)s). None is converted.")
            report.note(note % {"name": name, "signs": ", ".join(sorted(self._currencies)).upper()})

    def give(self, draft: Draft, positions: Integers, fields: Integers) -> None:
        whole, fraction = fields
        negative = whole < 0
        borrow, fraction = np.divmod(np.where(negative, -fraction, fraction), UNIT)
        numbers = Numbers(negative, np.abs(whole) + borrow, fraction)
        draft.measure(self.into, self.holds, positions, numbers)

    def shown(self, *fields: int) -> str:
        return values.shown(self.holds, fields[0] * UNIT + fields[1])
