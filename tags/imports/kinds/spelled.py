"""What number and date columns share: their values may be spelled in more than one way."""

from collections.abc import Iterator, Mapping

import numpy as np
from django.utils.translation import gettext as _

from config.errors import quoted
from tags.bitmaps.bits import Integers
from tags.imports.faults import Fault
from tags.imports.kinds.single import SingleValued
from tags.imports.rows import Batch, Cells, Mask
from tags.imports.spellings.ways import UNFIT, Vote
from tags.models import Kind


class Spelled(SingleValued):
    target = Kind.ATTRIBUTE
    vote: Vote
    misfit: str  # A message with `name` and `value`.
    _any = False

    @property
    def curious(self) -> bool:
        return len(self.vote.leaders) > 1

    @property
    def suits(self) -> bool:
        return self.possible and self._any

    def weigh(
        self, batch: Batch, cells: Cells, readings: Mapping[str, Integers], blank: Mask
    ) -> None:
        """Count a batch's readings towards the way, and towards the guess."""
        fits = self.vote.count(batch, cells.codes, readings)
        # Values that a named way cannot read are bad rows, not a sign of another kind.
        if len(self.vote.against) == 1:
            fits = np.logical_or.reduce([reading != UNFIT for reading in readings.values()])
        elif min(self.vote.against.values()) and self.possible:
            self.possible = False
            self.objection = _("its values are not all written the same way")
        odd = (~fits & ~blank)[cells.codes]
        if odd.any() and (self._any or fits[cells.codes].sum() > odd.sum()):
            row = int(np.argmax(odd))
            self.objection = _("%(value)s on %(place)s is not a %(kind)s like the others") % {
                "value": quoted(batch.text(self.index, row)),
                "place": batch.place(row),
                "kind": self.holds.label,  # type: ignore[attr-defined]
            }
        self._any |= bool(fits.any())
        self.possible &= not odd.any()

    def misfits(self, batch: Batch, rows: Mask) -> Iterator[Fault]:
        for row in np.flatnonzero(rows).tolist():
            details = {"name": quoted(self.name), "value": quoted(batch.text(self.index, row))}
            yield Fault(row, self.misfit % details, self.name)
