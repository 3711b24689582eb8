"""A column of yes and no: a tag named after it."""

from collections.abc import Iterable

import numpy as np
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from config.errors import quoted
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import Integers
from tags.imports.faults import Fault, rows_holding
from tags.imports.grouping import BLANK
from tags.imports.kinds.single import SingleValued
from tags.imports.rows import Batch
from tags.models import Kind
from tags.query.names import name_key
from tags.store.drafts import Draft

_NO, _YES = 0, 1
_ANSWERS = {
    "": BLANK,
    **dict.fromkeys(["yes", "y", "true", "1", "1.0", "是"], _YES),
    **dict.fromkeys(["no", "n", "false", "0", "0.0", "否"], _NO),
}


class TagColumn(SingleValued):
    kind = "tag"
    label = gettext_lazy("Tag (yes or no)")
    target = Kind.TAG
    possible = True

    def see(self, batch: Batch) -> None:
        values = batch.cells(self.index).distinct
        self.possible = all(name_key(value.as_py()) in _ANSWERS for value in values)

    def check(self, batch: Batch) -> Iterable[Fault]:
        cells = batch.cells(self.index)
        keys = [name_key(value) for value in cells.values]
        self.fields = [np.array([_ANSWERS.get(key, BLANK) for key in keys])[cells.codes]]
        self.filled = self.fields[0] != BLANK
        reason = _("The column %(name)s is a tag, and %(value)s is neither yes nor no.")
        reasons = {
            code: reason % {"name": quoted(self.name), "value": quoted(cells.values[code])}
            for code, key in enumerate(keys)
            if key not in _ANSWERS
        }
        return rows_holding(cells.codes, reasons, self.name)

    def give(self, draft: Draft, positions: Integers, fields: Integers) -> None:
        yes = fields[0] == _YES
        draft.tag(self.into, add=Bitmap.of(positions[yes]), remove=Bitmap.of(positions[~yes]))

    def shown(self, *fields: int) -> str:
        return _("yes") if fields[0] == _YES else _("no")
