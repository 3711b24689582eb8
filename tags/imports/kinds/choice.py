"""A column of values: an attribute named after it."""

from collections.abc import Iterable

from django.utils.translation import gettext_lazy

from tags.bitmaps.bits import Integers
from tags.imports.faults import Fault, rows_holding
from tags.imports.grouping import BLANK, Names, grouped, pairs
from tags.imports.kinds.base import Setting
from tags.imports.kinds.single import SingleValued
from tags.imports.rows import BREAK, Batch
from tags.models import Holds, Kind
from tags.query.names import name_key
from tags.store.drafts import Draft
from tags.store.names import MAX_LENGTH

MAX_GUESSED = 1000


class ChoiceColumn(SingleValued):
    kind = "choice"
    label = gettext_lazy("Choice")
    target, holds = Kind.ATTRIBUTE, Holds.CHOICE
    possible = True

    def __init__(self, name: str, index: int, setting: Setting) -> None:
        super().__init__(name, index, setting)
        self.values = Names(name)
        self._seen = {""}

    def see(self, batch: Batch) -> None:
        for cell in batch.cells(self.index).distinct:
            value = BREAK.sub(" ", cell.as_py())
            self._seen.add(name_key(value))
            if len(self._seen) > MAX_GUESSED + 1 or len(value) > MAX_LENGTH:
                self.possible = False
                return

    def check(self, batch: Batch) -> Iterable[Fault]:
        cells = batch.cells(self.index)
        labels, reasons = self.values.labels([BREAK.sub(" ", value) for value in cells.values])
        self.fields = [labels[cells.codes]]
        self.filled = self.fields[0] != BLANK
        return rows_holding(cells.codes, reasons, self.name)

    def give(self, draft: Draft, positions: Integers, fields: Integers) -> None:
        held = grouped(pairs(fields[0], positions))
        draft.choose(self.into, {self.shown(label): users for label, users in held.items()})

    def shown(self, *fields: int) -> str:
        return self.values.spellings[fields[0]]
