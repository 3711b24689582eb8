"""Columns that become an attribute named after them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
from django.utils.translation import gettext as _

from core.errors import Refusal, quoted
from tags.attribute_types import CHOICE, TYPES, Values, contacts
from tags.attribute_types.choice import MOST_GUESSED, MOST_VALUES
from tags.bitmaps.bits import Integers
from tags.formats.table import BREAK, Batch, Cells, Mask
from tags.imports.columns.base import Fault, Heading, ImportContext, Owners, SingleValued
from tags.imports.columns.cells import BLANK, UNFIT, Names, Vote, grouped, pairs, without_nulls
from tags.imports.columns.codes import rounded, undressed
from tags.models import Kind
from tags.query.names import name_key
from tags.store.drafts import Draft
from tags.store.names import MAX_LENGTH


class PlainColumn(SingleValued):
    """For any attribute type with no column of its own: the type reads each different cell."""

    target = Kind.ATTRIBUTE

    def __init__(self, heading: Heading, context: ImportContext, holds: str) -> None:
        super().__init__(heading, context)
        self.kind = self.holds = holds
        self._type = TYPES[holds]
        self._values: list[Any] = []
        self._labels: dict[Any, int] = {}  # Each value's place in `_values`.

    @property
    def suits(self) -> bool:
        """It is a candidate only where its attribute exists."""
        return True

    def check(self, batch: Batch) -> Iterable[Fault]:
        cells = batch.cells(self.index)
        labels, reasons = np.full(len(cells.distinct), BLANK), {}
        for code, text in enumerate(without_nulls(cells.distinct).to_pylist()):
            try:
                labels[code] = self._label(self._type.read(text)) if text else BLANK
            except Refusal as refusal:
                reasons[code] = str(refusal)
        return self.labelled(cells, labels, reasons)

    def _label(self, value: Any) -> int:
        if value not in self._labels:
            self._labels[value] = len(self._values)
            self._values.append(value)
        return self._labels[value]

    def give(self, draft: Draft, positions: Integers, fields: Integers) -> None:
        labels, codes = np.unique(fields[0], return_inverse=True)
        distinct = [self._values[label] for label in labels.tolist()]
        self._type.write(draft, self.into, Values(positions, codes, distinct))

    def shown(self, *fields: int) -> str:
        return self._type.show(self._values[fields[0]])


class ChoiceColumn(SingleValued):
    kind = holds = CHOICE.name
    target = Kind.ATTRIBUTE
    possible = True

    def __init__(self, heading: Heading, context: ImportContext) -> None:
        super().__init__(heading, context)
        self.values = Names(self.name)
        self._seen = {"": ""}  # By key.

    @property
    def suits(self) -> bool:
        """Never for a contact field, since every account can read a choice's values."""
        seen = self._seen.values()
        return self.possible and not any(
            contacts.is_contact_field(name, seen) for name in {self.name, self.into}
        )

    def see(self, batch: Batch) -> None:
        for cell in self._texts(batch):
            value = BREAK.sub(" ", cell.as_py())
            self._seen.setdefault(name_key(value), value)
            if len(self._seen) > MOST_GUESSED + 1 or len(value) > MAX_LENGTH:
                self.possible = False
                return

    def _texts(self, batch: Batch) -> pa.Array:
        texts = batch.cells(self.index).distinct
        if self.heading.type is not None:
            return texts
        texts = without_nulls(texts)
        return undressed(texts) if self.holds_codes else texts

    def check(self, batch: Batch) -> Iterable[Fault]:
        if self.outgrown:
            return ()
        cells, texts = batch.cells(self.index), self._texts(batch)
        values = [BREAK.sub(" ", text.strip()) for text in texts.to_pylist()]
        if self.values.would_pass(MOST_VALUES, values):
            self.outgrown = True
            return ()
        labels, reasons = self.values.labels(values)
        if self.holds_codes:
            reasons |= rounded(texts)
        return self.labelled(cells, labels, reasons)

    def take(self, owners: Owners) -> None:
        if not self.outgrown:
            super().take(owners)

    def give(self, draft: Draft, positions: Integers, fields: Integers) -> None:
        held = grouped(pairs(fields[0], positions))
        draft.choose(self.into, {self.shown(label): users for label, users in held.items()})

    def shown(self, *fields: int) -> str:
        return self.values.spellings[fields[0]]


class VotingColumn(SingleValued):
    """Its values may be spelled in several ways, as dates are. Its cells settle which."""

    target: str = Kind.ATTRIBUTE
    ways: ClassVar[list[str]]
    typed_way: ClassVar[str]  # How a typed file's cells are spelled.
    misfit: str  # A message with `name` and `value`.

    def __init__(self, heading: Heading, context: ImportContext) -> None:
        super().__init__(heading, context)
        self.typed = heading.type is not None and not heading.is_text
        named = self.typed_way if self.typed else getattr(self.options, self.option)
        self.vote = Vote([named] if named else self.ways, self.index)

    @property
    def needs_more_rows(self) -> bool:
        return len(self.vote.leaders) > 1

    @property
    def settled(self) -> dict[str, str]:
        return {} if self.vote.leaders[1:] else {self.option: self.vote.leaders[0]}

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
                "kind": TYPES[self.holds].label,
            }

    def misfits(self, batch: Batch, rows: Mask, reason: str = "") -> Iterator[Fault]:
        for row in np.flatnonzero(rows).tolist():
            details = {"name": quoted(self.name), "value": quoted(batch.text(self.index, row))}
            yield Fault(row, (reason or self.misfit) % details, self.name)
