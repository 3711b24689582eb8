"""A column of values: an attribute named after it."""

import re
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from config.errors import quoted
from tags.bitmaps.bits import Integers
from tags.codes import is_postal_name
from tags.imports.faults import Fault, rows_holding
from tags.imports.grouping import BLANK, MAX_NAMES, Names, grouped, pairs
from tags.imports.kinds.base import Setting
from tags.imports.kinds.single import SingleValued
from tags.imports.rows import BREAK, Batch
from tags.imports.spellings.ways import without_nulls
from tags.models import Holds, Kind
from tags.query.names import name_key
from tags.store.drafts import Draft
from tags.store.names import MAX_LENGTH

MAX_GUESSED = 1000
# A code as pandas writes it, and as it is written to keep a spreadsheet from dropping its zeros.
_DRESSED = r"^(?:(\d+)\.0|['`](\d[\d -]*))$"
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d+$")


class ChoiceColumn(SingleValued):
    kind = "choice"
    label = gettext_lazy("Choice")
    target, holds = Kind.ATTRIBUTE, Holds.CHOICE
    possible = True

    def __init__(self, name: str, index: int, setting: Setting) -> None:
        super().__init__(name, index, setting)
        self.values = Names(name)
        self._seen = {""}

    @property
    def most(self) -> int:
        """How many different values a guessed choice may have.

        Not more for phone numbers: every account can read a choice's values.
        """
        return MAX_NAMES if is_postal_name(self.into) else MAX_GUESSED

    @property
    def suits(self) -> bool:
        return self.possible

    def see(self, batch: Batch) -> None:
        for cell in self._texts(batch):
            value = BREAK.sub(" ", cell.as_py())
            self._seen.add(name_key(value))
            if len(self._seen) > self.most + 1 or len(value) > MAX_LENGTH:
                self.possible = False
                return

    def _texts(self, batch: Batch) -> pa.Array:
        texts = without_nulls(batch.cells(self.index).distinct)
        return pc.replace_substring_regex(texts, _DRESSED, r"\1\2") if self.holds_codes else texts

    def check(self, batch: Batch) -> Iterable[Fault]:
        cells, texts = batch.cells(self.index), self._texts(batch).to_pylist()
        labels, reasons = self.values.labels([BREAK.sub(" ", text.strip()) for text in texts])
        if self.holds_codes:
            reason = _("A spreadsheet has rounded %s. Fill it in again from the source.")
            reasons |= {at: reason % quoted(t) for at, t in enumerate(texts) if _ROUNDED.match(t)}
        self.fields = [labels[cells.codes]]
        self.filled = self.fields[0] != BLANK
        return rows_holding(cells.codes, reasons, self.name)

    def give(self, draft: Draft, positions: Integers, fields: Integers) -> None:
        held = grouped(pairs(fields[0], positions))
        draft.choose(self.into, {self.shown(label): users for label, users in held.items()})

    def shown(self, *fields: int) -> str:
        return self.values.spellings[fields[0]]
