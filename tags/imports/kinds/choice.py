"""A column of values: an attribute named after it."""

import re
from collections.abc import Iterable

from django.utils.translation import gettext_lazy

from tags.imports.faults import Fault, rows_holding
from tags.imports.grouping import Names
from tags.imports.kinds.base import Guess
from tags.imports.kinds.single import SingleValued
from tags.imports.options import Options
from tags.imports.rows import Batch, Cells
from tags.models import Kind
from tags.query.names import name_key
from tags.store.drafts import Draft
from tags.store.names import MAX_LENGTH

MAX_GUESSED = 1000
_BREAK = re.compile(r"\s*[\t\n\r]\s*")


class _FewValues(Guess):
    def __init__(self) -> None:
        self.keys = {""}

    def see(self, cells: Cells) -> None:
        for cell in cells.distinct:
            value = _BREAK.sub(" ", cell.as_py())
            self.keys.add(name_key(value))
            if len(self.keys) > MAX_GUESSED + 1 or len(value) > MAX_LENGTH:
                self.possible = False
                return


class ChoiceColumn(SingleValued):
    kind = "choice"
    label = gettext_lazy("Attribute")
    target = Kind.ATTRIBUTE
    guess = _FewValues

    def __init__(self, name: str, index: int, options: Options) -> None:
        super().__init__(name, index, options)
        self.values = Names(name)

    def check(self, batch: Batch) -> Iterable[Fault]:
        cells = batch.cells(self.index)
        labels, reasons = self.values.labels([_BREAK.sub(" ", value) for value in cells.values])
        self.labels = labels[cells.codes]
        return rows_holding(cells.codes, reasons, self.name)

    def write(self, draft: Draft) -> None:
        spellings = self.values.spellings
        draft.choose(self.name, {spellings[label]: users for label, users in self.held.items()})
