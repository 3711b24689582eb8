"""A property's cells as values. They are read as an attribute's would be."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tags.attribute_types.number import MAX_DIGITS
from tags.attribute_types.vocabulary import is_code_property
from tags.bitmaps import rows
from tags.bitmaps.bits import Integers
from tags.bitmaps.valued import buffers
from tags.formats.table import Batch, Cells, Mask, mask
from tags.imports.columns.base import Column, Fault, Haste, Heading, ImportContext, rows_holding
from tags.imports.columns.cells import MAX_TRACKED, UNFIT, Tally, absent, among, may_be_blank, plain
from tags.imports.columns.clocks import DAY
from tags.imports.columns.dates import DateColumn
from tags.imports.columns.moments import Moments
from tags.imports.columns.numbers import NumberColumn, Numerals, signed
from tags.imports.columns.texts import TextColumn
from tags.imports.options import DecimalMark

Values = tuple[pa.Array, Iterable[Fault]]  # Null for the rows that have none, or are not wanted.
# Adds some of a batch's rows to a tally. False if they cannot be numbers, however many fit.
Count = Callable[[Tally, Integers | slice], bool]
_BOOLEANS = pa.array(["true", "false"])


class _Property(Column):
    @cached_property
    def holds_codes(self) -> bool:
        return any(map(is_code_property, (self.name, self.into)))


class NumberValues(_Property, NumberColumn):
    """Amounts like 12.50 are nearly all different, so Arrow reads those directly."""

    guessed = False  # So a spreadsheet's numbers of days are kept as they are.

    def __init__(self, heading: Heading, context: ImportContext) -> None:
        super().__init__(heading, context)
        self.haste = Haste(context)
        self._oddities = False  # The batch just checked may have some.

    def weighed(self, batch: Batch) -> Count:
        """Count the batch towards the decimal mark."""
        if (numbers := self._plain(batch, self.vote.leaders)) is not None:
            self.haste.saw(len(numbers) - numbers.null_count)
            return partial(_count_plain, mask(numbers.is_valid()))
        cells = batch.number_cells(self.index)
        numerals = Numerals(cells.distinct)
        readings = {mark: numerals.read(mark).whole for mark in DecimalMark.values}
        self.vote.count(batch, cells.codes, readings)
        # Its first decimals may just have settled the mark.
        if (numbers := self._plain(batch, self.vote.leaders)) is not None:
            self.haste.saw(len(numbers) - numbers.null_count)
        else:
            self.haste.saw_other()
        fits = np.logical_or.reduce([reading != UNFIT for reading in readings.values()])
        return partial(_count, cells, fits, numerals.blank, numerals.like_codes())

    def values(self, batch: Batch, wanted: Mask | None) -> Values:
        if wanted is not None:
            batch = batch.blanked(self.index, ~wanted)
        marks = self.vote.leaders[: None if self.haste.satisfied else 1]
        self._oddities = (numbers := self._plain(batch, marks)) is None
        if not self._oddities:
            return numbers, ()
        self.haste.met_other()
        faults = self.check(batch)
        missing = ~self.filled | (self.fields[0] == UNFIT)
        whole, fraction = (np.where(missing, 0, field) for field in self.fields)
        return rows.decimals(signed(whole, fraction), missing), faults

    def _plain(self, batch: Batch, marks: list[str]) -> pa.Array | None:
        """If each is empty or like 12 or -0.50, and these marks read them alike."""
        edges, data = buffers(cells := batch.columns[self.index])
        lengths, allowed = np.diff(edges), b"0123456789-" + b"." * (marks == [DecimalMark.POINT])
        if data.translate(None, allowed) or lengths.max(initial=0) > MAX_DIGITS:
            return None
        octets = np.frombuffer(data + bytes(3), np.uint8)
        starts = edges[:-1] + (octets[edges[:-1]] == ord("-"))
        zeros = np.flatnonzero((octets[starts] == ord("0")) & (starts + 1 < edges[1:]))
        if self.holds_codes or (octets[starts[zeros] + 1] != ord(".")).any():
            return None
        try:
            filled = cells if lengths.all() else pc.if_else(lengths == 0, None, cells)
            return filled.cast(rows.number_type())
        except pa.ArrowInvalid:
            return None

    def note_oddities(self, batch: Batch) -> None:
        if self._oddities:
            super().note_oddities(batch)


def _count_plain(filled: Mask, tally: Tally, own: Integers | slice) -> bool:
    tally.fitting += int(filled[own].sum())
    return True


def _count(
    cells: Cells, fits: Mask, blank: Mask, coded: Mask, tally: Tally, own: Integers | slice
) -> bool:
    some, used = cells.of_rows(own)
    tally.count(some, fits[used], blank[used])
    return not coded[used].any()


class TextValues(_Property, TextColumn):
    """Dates, and true and false, get one spelling, so that a row is the same in any format."""

    def __init__(self, heading: Heading, context: ImportContext, given: str) -> None:
        super().__init__(heading, context)
        self._dates = DateColumn(heading, context)
        self._dates.guessed = given != DateColumn.holds
        self._dates.possible = given in ("", DateColumn.holds)

    @property
    def needs_more_rows(self) -> bool:
        dates = self._dates
        return dates.possible and (dates.guessed or dates.needs_more_rows)

    @property
    def are_dates(self) -> bool:
        return self._dates.suits or not self._dates.guessed

    def filled_rows(self, batch: Batch) -> Mask:
        cells = batch.cells(self.index)
        return self.read(cells.distinct)[1][cells.codes]

    def see(self, batch: Batch) -> None:
        self._dates.see(batch)
        tally = self._dates.tally
        self._dates.possible &= not self._dates.guessed or tally.misfits <= max(
            tally.fitting, MAX_TRACKED
        )

    def settle(self, decimal_marks: Sequence[str]) -> str:
        return self._dates.settle(decimal_marks) if self.are_dates else ""

    def values(self, batch: Batch, wanted: Mask | None) -> Values:
        if wanted is not None:
            batch = batch.blanked(self.index, ~wanted)
        cells = batch.cells(self.index)
        texts, filled, reasons = self.read(cells.distinct)
        if self.are_dates:
            filled &= ~among(texts, may_be_blank(texts), lambda some: absent(plain(some)))
            texts = self._in_iso(texts)
        elif (booleans := mask(pc.is_in(lower := pc.ascii_lower(texts), _BOOLEANS))).any():
            texts = pc.if_else(booleans, lower, texts)
        values = pc.if_else(filled, texts, None).take(cells.codes)
        return values, rows_holding(cells.codes, reasons, self.name)

    def _in_iso(self, texts: pa.Array) -> pa.Array:
        """In local time, and with no more of it than they have. What is no date stays as it is."""
        moments = self._dates.as_headed(Moments(texts, self.context.zone))
        times = moments.local_times(way := self._dates.vote.leaders[0])
        full = pa.array(times, pa.timestamp("ms")).cast(pa.string())
        for unit, length in ((1000, 19), (DAY, 10)):
            full = pc.if_else(times % unit == 0, pc.utf8_slice_codeunits(full, 0, length), full)
        return pc.if_else(moments.days[way] != UNFIT, full, texts)
