"""A column of numbers: an attribute named after it."""

from collections.abc import Iterable
from heapq import merge

import numpy as np
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from config.errors import quoted
from tags import values
from tags.bitmaps.bits import Integers
from tags.bitmaps.planes import DECIMALS, UNIT, Numbers
from tags.codes import LOSES_A_SIGN
from tags.imports.faults import Fault
from tags.imports.kinds.base import Owners, Setting
from tags.imports.kinds.spelled import Spelled
from tags.imports.options import DecimalMark
from tags.imports.problems import Problem, Remedy
from tags.imports.rows import Batch
from tags.imports.spellings.moments import SERIAL, is_date_name
from tags.imports.spellings.numbers import Numerals, mix_currencies
from tags.imports.spellings.ways import UNFIT, Vote, matching, plain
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
            self.possible = False

    def settle(self) -> None:
        sample = self.setting.report.columns[self.index].sample
        serial = sample and all(map(SERIAL.fullmatch, sample))
        if serial and self.guessed and is_date_name(self.name):
            cause = _("The column %(name)s holds numbers like %(value)s, as a spreadsheet's days.")
            details = {"name": quoted(self.name), "value": quoted(sample[0])}
            raise Problem(cause % details, Remedy.DAY_NUMBERS, self.name)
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
        if not any(self.vote.against.values()):  # Otherwise it is written in both ways.
            if report.separator == "," and DecimalMark.COMMA not in report.decimal_marks:
                return
            if report.separator not in (",", ";") and len(report.decimal_marks) == 1:
                self.vote = Vote(report.decimal_marks, self.index)
                return
        cause = _(
            "On %(place)s: Nothing in the column %(name)s shows whether %(value)s has decimals"
            " or thousands."
        )
        details = {"place": place, "name": quoted(self.name), "value": quoted(value)}
        raise Problem(cause % details, Remedy.DECIMAL)

    def check(self, batch: Batch) -> Iterable[Fault]:
        cells = batch.number_cells(self.index)
        numerals = Numerals(cells.distinct)
        whole, fraction, rounded = numerals.read(self.vote.leaders[0])
        self.fields = [whole[cells.codes], fraction[cells.codes]]
        self.filled = ~numerals.blank[cells.codes]
        self._rounding = rounded[cells.codes]
        self._signs = numerals.currencies
        misfits = self.misfits(batch, self.filled & (self.fields[0] == UNFIT))
        if not self.holds_codes:
            return misfits
        losing = matching(plain(cells.distinct), LOSES_A_SIGN)[cells.codes] & self.filled
        reason = _("In the column %(name)s, %(value)s would lose its leading 0 or + as a number.")
        return merge(self.misfits(batch, losing, reason), misfits, key=lambda fault: fault.row)

    def take(self, owners: Owners) -> None:
        super().take(owners)
        self._currencies |= self._signs
        if not self._rounded and self._rounding.any():
            self._first_rounded = owners.batch.text(self.index, int(np.argmax(self._rounding)))
        self._rounded += int(self._rounding.sum())

    def write(self, draft: Draft) -> None:
        report, name = self.setting.report, quoted(self.name)
        if mix_currencies(self._currencies) and not (self.chosen and self.kind == "number"):
            cause = _("The column %(name)s mixes currencies (%(signs)s).")
            signs = ", ".join(sorted(self._currencies)).upper()
            raise Problem(cause % {"name": name, "signs": signs}, Remedy.CURRENCIES, self.name)
        super().write(draft)
        if self._rounded:
            note = _(
                "Numbers in the column %(name)s that are rounded to %(decimals)s decimals:"
                " %(count)s, such as %(value)s."
            )
            details = {"count": f"{self._rounded:,}", "value": quoted(self._first_rounded)}
            report.note(note % {"name": name, "decimals": DECIMALS, **details})

    def give(self, draft: Draft, positions: Integers, fields: Integers) -> None:
        whole, fraction = fields
        negative = whole < 0
        borrow, fraction = np.divmod(np.where(negative, -fraction, fraction), UNIT)
        numbers = Numbers(negative, np.abs(whole) + borrow, fraction)
        draft.measure(self.into, self.holds, positions, numbers)

    def shown(self, *fields: int) -> str:
        return values.shown(self.holds, fields[0] * UNIT + fields[1])
