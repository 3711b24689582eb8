"""A column of yes and no: a tag named after it."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from config.errors import quoted
from tags import answers
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import Integers
from tags.imports.faults import Fault, rows_holding
from tags.imports.grouping import BLANK
from tags.imports.kinds.base import Setting
from tags.imports.kinds.single import SingleValued
from tags.imports.rows import Batch, mask
from tags.imports.spellings.ways import plain, without_nulls
from tags.models import Kind
from tags.store.drafts import Draft

_NO, _YES = 0, 1
_UNANSWERED = ("na", "n/a", "<na>", "nan", "none")  # As R and Python write a missing answer.


class TagColumn(SingleValued):
    kind = "tag"
    label = gettext_lazy("Tag (yes or no)")
    target = Kind.TAG
    possible = True

    def __init__(self, name: str, index: int, setting: Setting) -> None:
        super().__init__(name, index, setting)
        self._words: set[str] = set()  # The answers that occur, and the missing ones.

    def see(self, batch: Batch) -> None:
        cells = batch.cells(self.index)
        texts = plain(without_nulls(cells.distinct))
        fits = mask(pc.is_in(texts, pa.array(answers.meanings(answers.PAIRED))))
        blank = mask(pc.is_in(texts, pa.array(["", *_UNANSWERED])))
        self._words.update(texts.filter(fits | blank).to_pylist())
        self.tally.count(cells, mask(pc.is_in(texts, pa.array(answers.meanings([])))), blank)
        for word in self._meanings():
            self.tally.accept(word)
        self.possible = not self.tally.hopeless

    @property
    def suits(self) -> bool:
        # NO and NA alone are Norway and Namibia.
        said = {yes for word, yes in self._meanings().items() if word in self._words}
        return super().suits and (len(said) == 2 or self._words.isdisjoint(_UNANSWERED))

    def _meanings(self) -> dict[str, bool]:
        pairs = [pair for pair in answers.PAIRED if not self.guessed or {*pair} <= self._words]
        return answers.meanings(pairs)

    def check(self, batch: Batch) -> Iterable[Fault]:
        cells = batch.cells(self.index)
        keys = plain(without_nulls(cells.distinct)).to_pylist()
        known = dict.fromkeys(["", *_UNANSWERED], BLANK) | self._meanings()
        self.fields = [np.array([known.get(key, BLANK) for key in keys], np.int64)[cells.codes]]
        self.filled = self.fields[0] != BLANK
        reason = _("The column %(name)s is a tag, and %(value)s is neither yes nor no.")
        reasons = {
            code: reason % {"name": quoted(self.name), "value": quoted(cells.values[code])}
            for code, key in enumerate(keys)
            if key not in known
        }
        return rows_holding(cells.codes, reasons, self.name)

    def give(self, draft: Draft, positions: Integers, fields: Integers) -> None:
        yes = fields[0] == _YES
        draft.tag(self.into, add=Bitmap.of(positions[yes]), remove=Bitmap.of(positions[~yes]))

    def shown(self, *fields: int) -> str:
        return _("yes") if fields[0] == _YES else _("no")
