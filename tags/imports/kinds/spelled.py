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

    @property
    def curious(self) -> bool:
        return len(self.vote.leaders) > 1

    def weigh(
        self,
        batch: Batch,
        cells: Cells,
        readings: Mapping[str, Integers],
        blank: Mask,
        unconvincing: Mask | None = None,
    ) -> None:
        """Count a batch's readings towards the way, and towards the guess."""
        self.vote.count(batch, cells.codes, readings)
        # Values that only another way can read are bad rows, not a sign of another kind.
        fits = np.logical_or.reduce([reading != UNFIT for reading in readings.values()])
        if unconvincing is not None:
            fits &= ~unconvincing
        self.tally.count(cells, fits, blank)
        self.possible &= not self.tally.hopeless
        if not self.objection and (odd := (~fits & ~blank)[cells.codes]).any():
            row = int(np.argmax(odd))
            self.objection = _("%(value)s on %(place)s is not a %(kind)s like the others") % {
                "value": quoted(batch.text(self.index, row)),
                "place": batch.place(row),
                "kind": self.holds.label,  # type: ignore[attr-defined]
            }

    def misfits(self, batch: Batch, rows: Mask, reason: str = "") -> Iterator[Fault]:
        for row in np.flatnonzero(rows).tolist():
            details = {"name": quoted(self.name), "value": quoted(batch.text(self.index, row))}
            yield Fault(row, (reason or self.misfit) % details, self.name)
